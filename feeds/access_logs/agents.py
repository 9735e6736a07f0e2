"""Which user agents are browsers, and what to call each."""

from collections.abc import Callable
from functools import cache
from typing import Any

import polars as pl
lazy from crawleruseragents import CRAWLER_USER_AGENTS_DATA

from feeds.access_logs.texts import ascii_only, either, first_match, only

_AGENT_CHARACTERS = 1024
_MOST_REMEMBERED = 100_000

_BROWSER = ascii_only(
    r"^Mozilla/\d\.\d.*(?:AppleWebKit|Gecko|KHTML|Trident/|MSIE \d|Firefox/|Chrome/|Safari/)"
    r"|^Mozilla/4\.\d\d? [^/]*\((?:Win|Mac|X11)"
    r"|^(?:Opera/|Lynx/|w3m/|E?Links[ /]|Dillo/|NetSurf/|UCWEB/)"
)
# What a browser sends with nothing added. The list of crawlers need not be loaded for these.
_PLAIN_BROWSER = ascii_only(
    r"^Mozilla/5\.0 \((?:Windows NT|Win64|WOW64|x64|Macintosh|Intel Mac OS X|X11|Linux|Ubuntu|x86_64|CrOS|Android|K"
    r"|Mobile|iPhone|iPad|CPU (?:iPhone )?OS|like Mac OS X|rv:|[\d._; ])+\)"
    r"(?: \(KHTML, like Gecko\)| Mobile"
    r"| (?:AppleWebKit|Gecko|Firefox|Chrome|Safari|Version|Mobile|Edg|OPR|CriOS)/[\d.E]+)+$"
)
# Parts of real browsers' agents that would pass for a crawler's: phones' models and builds, and apps that show pages.
_HARMLESS = ascii_only(
    r"Android [\d.]+; [^;)]*(?:; wv)?\)|Build/[\w.]+|(?i:cubot)|Sogou(?:M|S)\w+|MetaIAB Facebook|libwww-FM"
    r"|Ecosia (?:android|ios)@"
    r"| (?:Code|Trae|Fluid|Notion|Viber|Tumblr)/[\d.]+"
)
_SAYS_MACHINE = (
    r"(?i-u)bot\b|crawl|spider|scrap|https?:|@|compatible; ?[a-jln-z]|headless|phantomjs|powershell|monitor|uptime"
    r"|health[ _-]?(?:check|probe)|synthetic|statuscake|nikto|nuclei|\b(?:curl|wget|python)"
)

_ADDRESSES = r"(?:\w+://|www\.)\S*|\S*@\S*|\?.*|\d{1,3}(?:\.\d{1,3}){3}(?:[^.\d]|$)"
_NAMES = (
    r"([A-Za-z][A-Za-z_.-]{0,24}\d{0,2}(?i-u:bot|spider|crawler)[A-Za-z-]{0,16})",
    r"compatible; ?([A-Za-z][A-Za-z _-]{0,30}[A-Za-z])",
    r"^Mozilla.*?((?:HeadlessChrome|Edg|OPR|SamsungBrowser|Firefox|CriOS)/\d{1,4})",
    r"^Mozilla.*?((?:Chrome|Safari)/\d{1,4})",
    r"^((?:[A-Za-z]\d{0,2}[ _-]?){1,28}(?-u:\b)(?:/\d{1,4}(?:\.\d{1,4}){0,2})?)",
)


class _Remembered:
    """A function of agents that is run on each one once, however many blocks it is in. Threads may share it."""

    def __init__(self, function: Callable[[pl.Series], pl.Series], dtype: pl.DataType) -> None:
        self._function, self._dtype = function, dtype
        self._known: dict[int, Any] = {}

    def __call__(self, agents: pl.Series) -> pl.Series:
        agents = either(agents, "")
        if len(self._known) > _MOST_REMEMBERED:
            self._known = {}
        known, keys = self._known, agents.hash().to_list()
        if None in (values := list(map(known.get, keys))):
            new = agents.filter([value is None for value in values])
            known.update(
                zip(new.hash().to_list(), self._function(new.str.head(_AGENT_CHARACTERS)).to_list(), strict=True)
            )
            values = list(map(known.get, keys))
        return pl.Series(values, dtype=self._dtype)


def _are_machines(agents: pl.Series) -> pl.Series:
    unusual = ~agents.str.contains(_PLAIN_BROWSER)
    texts = only(agents, unusual).str.replace_all(_HARMLESS, "")
    machines = unusual & (~texts.str.contains(_BROWSER) | texts.str.contains(_SAYS_MACHINE))
    doubtful = unusual & ~machines
    return machines | (doubtful & only(texts, doubtful).str.contains(_crawlers())) if doubtful.any() else machines


@cache
def _crawlers() -> str:
    return ascii_only("|".join(crawler["pattern"] for crawler in CRAWLER_USER_AGENTS_DATA))


def _short_names(agents: pl.Series) -> pl.Series:
    """They are stored, so they hold no address, URL or query."""
    # A browser's version looks like an address.
    texts = agents.str.replace_all(r"(Chrome|Edg|OPR|CriOS)/([0-9]+)[0-9.]*", "$1/$2")
    names = first_match(texts.str.replace_all(ascii_only(_ADDRESSES), " "), *_NAMES)
    return either(names.str.strip_chars_end(" _-"), "other").zip_with(
        agents.str.len_bytes() > 1, pl.Series(["no agent"])
    )


are_machines = _Remembered(_are_machines, pl.Boolean())
short_names = _Remembered(_short_names, pl.String())
