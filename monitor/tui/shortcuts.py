"""Every key, once: for the bindings, the footer and the help."""

from typing import NamedTuple

from textual.binding import Binding, BindingType

TABS = ("live", "posterior", "fit", "alerts", "week", "site")


class Shortcut(NamedTuple):
    shown: str
    word: str  # in the footer; empty to appear only in the help
    meaning: str
    actions: dict[str, str]  # by Textual's names of the keys
    live: bool | None = None  # whether it is only for `watch`, or only for a replay


_TAB_KEYS = {str(number): f"show('{tab}')" for number, tab in enumerate(TABS, 1)}
KEYS = (
    Shortcut("space", "pause", "Pause or go on. When live, only the view freezes", {"space,p": "pause"}),
    Shortcut("s", "step", "Take one period", {"s,full_stop": "step"}, live=False),
    Shortcut("+-", "speed", "Play faster or slower", {"plus,equals_sign": "speed(2)", "minus": "speed(.5)"}, False),
    Shortcut("e", "end", "Jump to the end", {"e,end": "end"}),
    Shortcut("z", "zoom", "Show a week, all, a day, or the last hours by the minute", {"z": "zoom"}),
    Shortcut("←→", "time", "Move through time, or click the timeline", {"left,h": "move(-1)", "right,l": "move(1)"}),
    Shortcut("pgup", "", "Move back half a screen", {"pageup,shift+left": "leap(-1)"}),
    Shortcut("pgdn", "", "Move on half a screen", {"pagedown,shift+right": "leap(1)"}),
    Shortcut("home", "", "Move to the first period", {"home": "choose(0)"}),
    Shortcut("esc", "", "Return to the latest period, and then to the whole site", {"escape": "escape"}),
    Shortcut("i", "level", "Change the level of the intervals", {"i": "level"}),
    Shortcut("o", "swap", "Lead with the overall rate, or the rate now", {"o": "swap"}),
    Shortcut("1-6 tab", "", "Choose a tab", {**_TAB_KEYS, "tab": "turn(1)", "shift+tab": "turn(-1)"}),
    Shortcut("↑↓", "", "Choose an incident or a series", {"up,k": "select(-1)", "down,j": "select(1)"}),
    Shortcut("enter", "", "Go to that incident, or let that series lead", {"enter": "open"}),
    Shortcut("/", "", "Search the Site tab", {"slash": "search"}),
    Shortcut("c r", "", "Sort it by the next column, or in reverse", {"c": "sort(1)", "r": "sort(0)"}),
    Shortcut("m", "mute", "Plan an event or maintenance, or end it", {"m": "mute"}, live=True),
    Shortcut("t", "", "Switch between dark and light", {"t": "switch_theme"}),
    Shortcut("n", "", "Read the notes about the source", {"n": "notes"}),
    Shortcut("?", "help", "Show this help", {"question_mark,f1": "help"}),
    Shortcut("q", "quit", "Quit", {"q,ctrl+c": "quit"}),
)

# The search has priority so that its box is open before the next key, however soon that comes.
BINDINGS: list[BindingType] = [
    Binding(names, action, priority=action == "search") for key in KEYS for names, action in key.actions.items()
]
