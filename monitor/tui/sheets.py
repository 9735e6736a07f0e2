"""The sheets that open over the dashboard: help, the notes about the source, and the choice of a planned event."""

from collections.abc import Callable
from datetime import timedelta
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Static

from feeds.periods import DAY, HOUR, WEEK
from monitor.formatting import format_duration, printable
from monitor.remarks import Remarks
from monitor.tui.shortcuts import KEYS

_TERMS = {
    "rate now": "The rate behind the latest count, with rhythm and drift",
    "overall rate": "One constant rate for all the hours seen",
    "mean, MAP": "The average of the belief, and its most probable rate",
    "interval": "Where the rate lies, with the probability shown",
    "expected": "The range for a count, worked out before it was seen",
    "usual": "What the weeks before suggest. Incidents are judged by it",
    "▲ ▼ ■ ✗ ◔ ≈": "Spike, drop, silence, failing, slow, flood",
    "◌ ◷": "Blind: the source cannot be seen. A planned event",
    "○": "The running period, at its pace so far",
}
# By key: how long, and whether it is maintenance. No time at all ends what is planned.
_PLANS = {"1": (HOUR / 2, True), "2": (2 * HOUR, True), "3": (4 * HOUR, False), "4": (DAY, False), "5": (WEEK, False)}
_EFFECT = "It is not learned from, and only failures alert. In maintenance, nothing does."


class Sheet(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape,q,question_mark,n,enter,space", "dismiss"),
        ("ctrl+c", "app.quit"),
    ]
    AUTO_FOCUS = "VerticalScroll"

    def __init__(self, title: str, text: Content) -> None:
        super().__init__()
        self._heading, self._text = title, text

    def compose(self) -> ComposeResult:
        with VerticalScroll() as sheet:
            sheet.border_title, sheet.border_subtitle = self._heading, "↑↓ scroll · esc close"
            yield Static(self._text)


class MuteSheet(Sheet):
    def __init__(self, is_planned: bool, plan: Callable[[tuple[timedelta, bool]], None]) -> None:
        self._plan = plan
        lines = {
            key: f"{'Maintenance' if maintenance else 'An event'}, for {format_duration(length)}"
            for key, (length, maintenance) in _PLANS.items()
        } | ({"0": "End what is planned now"} if is_planned else {})
        choices = [Content.assemble((f"{key:>3}  ", "bold $primary"), line) for key, line in lines.items()]
        super().__init__("Plan from now", Content("\n").join([*choices, Content(), Content.styled(_EFFECT, "$muted")]))

    def on_key(self, event: Key) -> None:
        if event.key in (*_PLANS, "0"):
            event.stop()
            self._plan(_PLANS.get(event.key, (timedelta(), False)))
            self.dismiss()


def help_sheet() -> Sheet:
    keys = [Content.assemble((f"{key.shown:>12}  ", "bold $primary"), key.meaning) for key in KEYS]
    terms = [Content.assemble((f"{term:>12}  ", "$secondary"), meaning) for term, meaning in _TERMS.items()]
    return Sheet("Help", Content("\n").join([*keys, Content(), *terms]))


def notes_sheet(remarks: Remarks) -> Sheet:
    # A copy, since the reading thread may add to them meanwhile.
    return Sheet("Notes", Content("\n".join(map(printable, remarks.notes.copy())) or "No notes so far"))
