"""What a report holds, and its two forms. All text here is plain, and is escaped as it is written out."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from monitor.formatting import printable
from monitor.report.drawing import Drawing

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"})


class Headline(NamedTuple):
    figure: str
    label: str
    remark: str = ""


class Card(NamedTuple):
    """An incident. It has no field for a client's address, so none can be shown."""

    number: int
    severity: str
    title: str
    when: str
    account: str
    cost: str
    id: str


class Listing(NamedTuple):
    """A table: names in the first column, and figures in the others."""

    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    bars: Sequence[float] = ()  # drawn under the names, from 0 to 1


@dataclass(frozen=True)
class Chapter:
    title: str
    text: str = ""
    drawings: Sequence[Drawing] = ()
    cards: Sequence[Card] = ()
    listings: Sequence[Listing] = ()


@dataclass(frozen=True)
class Report:
    title: str
    source: str
    dates: str
    opening: list[str]
    headlines: Sequence[Headline]
    chapters: Sequence[Chapter]
    footnote: str = ""  # to the headlines

    def html(self) -> str:
        return self._render("report.html", printable, autoescape=True)

    def markdown(self, defuse: Callable[[str], str] = printable) -> str:
        """`defuse` is applied to all text before it is escaped."""

        def escape(text: str) -> str:
            return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", defuse(text)).translate(_ENTITIES)

        return self._render("report.md", escape, autoescape=False)

    def _render(self, template: str, clean: Callable[[str], str], *, autoescape: bool) -> str:
        environment = Environment(
            loader=PackageLoader("monitor.report"),
            autoescape=autoescape,
            finalize=lambda value: value if isinstance(value, Markup) else clean(str(value)),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return environment.get_template(template).render(report=self)
