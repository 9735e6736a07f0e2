"""The Site tab: a row for each host, section, top page, referrer, machine or key."""

from collections.abc import Callable, Hashable

import numpy as np
from textual.widgets import DataTable

from feeds.batch import SITE
from monitor.breakdown import KeySummary
from monitor.formatting import format_duration, format_rate, format_response_time, percent, printable
from monitor.tui.charts.axes import short_number
from monitor.tui.labels import MARKS, WAITING, colour_of, incident_name
from monitor.tui.views.lists import Cell, Column, ListPanel

_ROOM_FOR_ALL = 110
_FEWEST_TO_COMPARE = 10
_SHORT_KINDS = {"section": "sect", "referrer": "ref", "machine": "bot"}
_ONLY_OF_LOGS = "Kind", "Fails", "Time"

# What comes first when a column leads. Ties stay busiest first.
_ORDERS: dict[str, Callable[[KeySummary], tuple[float | str, ...]]] = {
    "State": lambda row: (row.key != SITE,),  # after the rows with an incident
    "Name": lambda row: (row.name.casefold(),),
    "Kind": lambda row: (row.dimension,),
    "Count": lambda row: (-row.total,),
    "Change": lambda row: (not row.changed, -abs(row.gain)),  # real ones, by how many were gained or lost
    "Fails": lambda row: (-(row.failing or 0.0),),
    "Time": lambda row: (-(row.seconds or 0.0),),
}


class KeyList(ListPanel[KeySummary]):
    order, is_reversed, wanted = "State", False, ""

    def sort_by(self, order: str) -> None:
        """Choosing the same order again reverses it."""
        self.is_reversed = order == self.order and not self.is_reversed
        self.order, self.chosen_id = order, None

    def sort_by_next(self, columns: int) -> None:
        orders = [order for order in _ORDERS if self._is_log or order not in _ONLY_OF_LOGS]
        self.sort_by(orders[(orders.index(self.order) + columns) % len(orders)])

    def search(self, wanted: str) -> None:
        self.wanted, self.chosen_id = wanted, None
        self.redraw()

    def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        title = self._columns()[event.column_index].title
        self.sort_by(title if title in _ORDERS else "Count")
        self.redraw()

    @property
    def _is_log(self) -> bool:
        return any(row.metric != "count" for row in self.state.overview.keys[:1])

    @property
    def _is_wide(self) -> bool:
        return self.size.width >= _ROOM_FOR_ALL

    def redraw(self) -> None:
        rows, columns = self.items(), self._columns()
        self._name_room = self.width_left(columns) - 1
        self._write_captions(len(rows), any(column.title == "Change" for column in columns))
        why_empty = WAITING if self.state.cursor is None else "No counts by key are kept for this time"
        columns = [column._replace(title=self._heading(column)) for column in columns]
        self.show(rows, columns, "Nothing has that name" if self.state.overview.keys else why_empty)

    def _write_captions(self, count: int, shows_change: bool) -> None:
        overview, span = self.state.overview, format_duration(self.state.overview.keys_span)
        title = f"{overview.site_unit.capitalize()} in {span.replace('1 day', '24 hours')}"
        if shows_change and overview.keys and overview.keys[0].earlier is not None:
            title += f", against {format_duration(overview.keys_earlier)} before"
        share = f"{count:,} of {len(overview.keys):,}" if self.wanted else f"{count:,}"
        if len(overview.keys) > 1:
            self.caption(f"{title} · {share} rows", "enter lead · / search · c sort · r reverse")
        else:
            self.caption(title, "access logs, or counts with --by, give more rows")

    def items(self) -> dict[Hashable, KeySummary]:
        incidents = [each.incident for each in self.state.incidents if each.incident.kind != "blind"]
        self._worst = {each.key: each for each in reversed(incidents)}
        rows = sorted(self.state.overview.keys, key=_ORDERS[self.order])
        for word in self.wanted.casefold().split():
            rows = [row for row in rows if word in (row.dimension, _short_kind(row)) or word in row.name.casefold()]
        if self.order == "State":
            ranks = {key: -rank for rank, key in enumerate(self._worst, 1)}
            rows.sort(key=lambda row: ranks.get(row.key, 0))
        return {row.key: row for row in (reversed(rows) if self.is_reversed else rows)}

    def _columns(self) -> list[Column[KeySummary]]:
        wide = self._is_wide
        columns: list[Column[KeySummary]] = [
            Column("State", 10 if wide else 2, self._state),
            Column("Name", 0, self._row_name),
            Column("Kind", 9 if wide else 6, lambda row: (row.dimension if wide else _short_kind(row), "muted")),
            Column("Count", 8, lambda row: (_total(row.total) + _more(row), self._ink(row)), is_number=True),
            Column("An hour", 8, lambda row: (_brief(row.rate.mean) + _more(row), "primary"), is_number=True),
            Column(f"{percent(self.state.level)} range", 14 if wide else 12, self._range, is_number=True),
            Column("Change", 9, _change, is_number=True),
            Column("Recent", 26 if wide else 9, lambda row: _sparkline(row, 24 if wide else 8), is_number=True),
            Column("Fails", 7, _failing, is_number=True),
            Column("Time", 7, _time, is_number=True),
        ]
        if not self._is_log:
            return [column for column in columns if column.title not in _ONLY_OF_LOGS]
        no_room_for = "Recent" if self.order == "Change" else "Change"
        return [column for column in columns if wide or column.title != no_room_for]

    def _heading(self, column: Column[KeySummary]) -> str:
        arrow = "▾▴"[self.is_reversed] if column.title == self.order else ""
        return column.title + arrow if column.width != 2 else arrow

    def _ink(self, row: KeySummary) -> str:
        if incident := self._worst.get(row.key):
            return colour_of(incident)
        return "muted" if row.dimension == "machine" else "foreground"

    def _state(self, row: KeySummary) -> Cell:
        if incident := self._worst.get(row.key):
            return incident_name(incident) if self._is_wide else MARKS[incident.kind], colour_of(incident)
        return "", "muted"

    def _row_name(self, row: KeySummary) -> Cell:
        name = printable(row.name) if row.key != SITE else "Whole site"
        if len(name) > self._name_room and row.dimension in ("section", "page"):  # paths differ at their ends
            name = f"…{name[1 - self._name_room :]}"
        return name, "accent" if row.key == self.state.key != SITE else self._ink(row)

    def _range(self, row: KeySummary) -> Cell:
        return "" if row.left_out else "–".join(map(_brief, row.rate.interval(self.state.level))), "muted"


def _short_kind(row: KeySummary) -> str:
    return _SHORT_KINDS.get(row.dimension, row.dimension)


def _more(row: KeySummary) -> str:
    return "+" if row.left_out else ""


def _total(count: int) -> str:
    return f"{count:,}" if count < 100_000 else short_number(count)


def _brief(rate: float) -> str:
    if rate >= 1000:
        return short_number(rate)
    return format_rate(rate) if rate >= 1 else f"{rate:.2f}" if rate > 0.005 else "0"


def _change(row: KeySummary) -> Cell:
    """It is marked only where chance does not explain it."""
    if row.is_rough:
        return ("", "muted") if not row.changed else ("▲ rose", "warning") if row.gain > 0 else ("▼ fell", "error")
    if row.change is None or (not row.changed and (row.earlier or 0) < _FEWEST_TO_COMPARE):
        return ("▲ new", "warning") if row.changed else ("", "muted")
    words = f"{row.change - 1:+z.0%}" if row.change < 3 else f"×{short_number(round(row.change))}"
    if not row.changed:
        return words, "muted"
    return (f"▲ {words}", "warning") if row.change > 1 else (f"▼ {words}", "error")


def _failing(row: KeySummary) -> Cell:
    if not (share := row.failing):
        return "" if share is None else "·", "muted"
    return f"{share:.{int(share < 0.1)}%}", "error" if share >= 0.05 else "muted"


def _time(row: KeySummary) -> Cell:
    return "" if row.seconds is None else format_response_time(row.seconds), "muted"


def _sparkline(row: KeySummary, width: int) -> Cell:
    """Unlike Textual's, it starts from zero. Nothing at all is a blank, so that the lowest block means a few."""
    edges = np.linspace(0, len(row.counts), min(width, len(row.counts)) + 1).astype(int)
    means = np.add.reduceat(np.nan_to_num(row.counts), edges[:-1]) / np.diff(edges)
    heights = np.ceil(6 * means / (means.max() or 1)).astype(int).tolist()
    return "".join(" ▁▂▃▄▅▆▇"[height] for height in heights), "spark"
