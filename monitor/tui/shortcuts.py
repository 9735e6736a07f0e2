"""Every key, once: for the bindings, the footer and the help."""

from collections.abc import Mapping
from dataclasses import dataclass

from textual.binding import Binding, BindingType

TABS = ("live", "posterior", "fit", "alerts", "week", "site")


@dataclass(frozen=True)
class Shortcut:
    shown: str
    word: str  # in the footer; empty to appear only in the help
    meaning: str
    actions: Mapping[str, str]  # by Textual's names of the keys
    need: int = 0  # a narrow footer drops the keys with the lowest first
    live: bool | None = None  # whether it is only for `watch`, or only for a replay


KEYS = (
    Shortcut("space", "pause", "Pause or go on. When live, only the view freezes", {"space,p": "pause"}, 8),
    Shortcut("s", "step", "Take one period", {"s,full_stop": "step"}, 3, live=False),
    Shortcut(
        "+-",
        "speed",
        "Play faster or slower",
        {"plus,equals_sign": "speed(2)", "minus": "speed(0.5)"},
        5,
        live=False,
    ),
    Shortcut("e", "end", "Jump to the end", {"e,end": "end"}, 4),
    Shortcut("z", "zoom", "Show a week, all, a day, or the last hours by the minute", {"z": "zoom"}, 7),
    Shortcut("←→", "time", "Move through time, or click the timeline", {"left,h": "move(-1)", "right,l": "move(1)"}, 6),
    Shortcut(
        "pgup pgdn", "", "Move half a screen", {"pageup,shift+left": "leap(-1)", "pagedown,shift+right": "leap(1)"}
    ),
    Shortcut("home", "", "Move to the first period", {"home": "choose(0)"}),
    Shortcut("esc", "", "Return to the latest period, and then to the whole site", {"escape": "latest"}),
    Shortcut("i", "level", "Change the level of the intervals", {"i": "level"}, 2),
    Shortcut("o", "swap", "Lead with the overall rate, or the rate now", {"o": "swap"}, 1),
    Shortcut(
        "1-6 tab",
        "",
        "Choose a tab",
        {**{str(n): f"show('{tab}')" for n, tab in enumerate(TABS, 1)}, "tab": "turn(1)", "shift+tab": "turn(-1)"},
    ),
    Shortcut(
        "↑↓ enter",
        "",
        "Choose an incident, or the series that leads",
        {"up,k": "select(-1)", "down,j": "select(1)", "enter": "open"},
    ),
    Shortcut("/", "", "Search the Site tab", {"slash": "search"}),
    Shortcut("c r", "", "Sort it by the next column, or in reverse", {"c": "sort(1)", "r": "sort(0)"}),
    Shortcut("m", "mute", "Plan an event or maintenance, or end it", {"m": "mute"}, 5, live=True),
    Shortcut("t", "theme", "Switch between dark and light", {"t": "switch_theme"}),
    Shortcut("n", "", "Read the notes about the source", {"n": "notes"}),
    Shortcut("?", "help", "Show this help", {"question_mark,f1": "help"}, 9),
    Shortcut("q", "quit", "Quit", {"q,ctrl+c": "quit"}, 10),
)


def bindings() -> list[BindingType]:
    # The search has priority so that its box is open before the next key, however soon that comes.
    actions = [pair for key in KEYS for pair in key.actions.items()]
    return [Binding(names, action, show=False, priority=action == "search") for names, action in actions]


def footer_keys(live: bool, width: int) -> list[Shortcut]:
    keys = [key for key in KEYS if key.word and key.live in (None, live)]
    while len(keys) > 1 and sum(len(key.shown) + len(key.word) + 2 for key in keys) - 1 > width:
        keys.remove(min(keys, key=lambda key: key.need))
    return keys
