"""The posterior mean, credible interval and MAP, in large type."""

from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.renderables.digits import Digits

from monitor.bayes.gamma import Gamma
from monitor.formatting import format_rate, percent
from monitor.tui.labels import colour_of
from monitor.tui.panel import Panel

_SCALES = {1.0: "", 1e3: "thousand ", 1e6: "million ", 1e9: "billion ", 1e12: "trillion "}
_GAP = 3
_ROOM_FOR_TODAY = 110


class Figure(NamedTuple):
    label: str
    colour: str
    numbers: list[str]  # one, or an interval's two

    def large(self) -> list[str]:
        segments = Digits("-".join(self.numbers)).render(Style(bold=True))
        return [segment.text for segment in segments if isinstance(segment, Segment) and segment.text != "\n"]

    @property
    def width(self) -> int:
        return max(Digits.get_width("-".join(self.numbers)), len(self.label))


class Figures(Panel):
    def text(self) -> Content:
        state = self.state
        self.set_class(any(each.incident.severity == "critical" for each in state.incidents), "-critical")
        if state.shown is None:
            self.caption("Rate")
            return Content.styled("\n" + state.why_empty.center(self.size.width), "$muted")
        name, belief = state.beliefs(state.shown)[0]
        figures, unit = self._figures(belief, 1.0), state.unit
        asides = [] if state.shown.true_rate is None else [f"true rate {format_rate(state.shown.true_rate)}"]
        if today := state.today():
            count, usual = today
            day = "today" if state.cursor is None and not state.status.blind else "that day"
            days_total = Figure(day + _against(count, usual), self._colour("$secondary"), [f"{count:,}"])
            if self.size.width >= _ROOM_FOR_TODAY and self._can_be_large([*figures, days_total]):
                figures.append(days_total)
            else:
                asides.append(f"{day} {count:,}{_against(count, usual)}")
        # In full if that fits, else in thousands or millions, else in ordinary type.
        scale = max(scale for scale in _SCALES if scale <= max(belief.mean, 1))
        if not self._can_be_large(figures) and self._can_be_large(scaled := self._figures(belief, scale)):
            figures, unit = scaled, _SCALES[scale] + unit
        self.caption(state.titled(f"{name}, in {unit} an hour"), " · ".join(asides))
        return self._side_by_side(figures) if self._can_be_large(figures) else _one_to_a_line(figures)

    def _colour(self, usual: str) -> str:
        """In an outage no number looks well, and when blind none looks current."""
        if self.state.status.blind and self.state.cursor is None:
            return "$muted"
        return f"${colour_of(outage.incident)}" if (outage := self.state.outage) else usual

    def _figures(self, belief: Gamma, scale: float) -> list[Figure]:
        def figure(label: str, colour: str, *rates: float) -> Figure:
            # A bound that is all but zero would take ten digits to say so.
            numbers = [format_rate(rate / scale * (rate > belief.mean / 100), belief.std / scale) for rate in rates]
            return Figure(label, self._colour(colour), numbers)

        level = self.state.level
        return [
            figure("posterior mean", "$primary", belief.mean),
            figure(f"{percent(level)} credible interval", "$foreground", *belief.interval(level)),
            figure("MAP", "$accent", belief.map),
        ]

    def _can_be_large(self, figures: list[Figure]) -> bool:
        fits = sum(figure.width + _GAP for figure in figures) - _GAP <= self.size.width and self.size.height >= 4
        low, high = figures[1].numbers
        return fits and low != high and not any("e" in number for figure in figures for number in figure.numbers)

    def _side_by_side(self, figures: list[Figure]) -> Content:
        spare = self.size.width - sum(figure.width for figure in figures)
        shares = [figure.width + spare // len(figures) for figure in figures]
        columns = [
            [*((line.center(share), figure.colour) for line in figure.large()), (figure.label.center(share), "$muted")]
            for figure, share in zip(figures, shares, strict=True)
        ]
        return Content("\n").join(Content.assemble(*row) for row in zip(*columns, strict=True))


def _one_to_a_line(figures: list[Figure]) -> Content:
    return Content("\n").join(
        Content.assemble((f"{label:>21}  ", "$muted"), (" to ".join(numbers), f"bold {colour}"))
        for label, colour, numbers in figures
    )


def _against(count: int, usual: float | None) -> str:
    if usual is None:
        return ""
    # A share of a handful says nothing.
    return f", usual {usual:,.0f}" + (f" ({count / usual - 1:+z.0%})" if usual >= 20 else "")
