"""What a notification says."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol
from urllib.parse import quote

from monitor.formatting import format_time, printable
from monitor.incidents.incident import FIELDS, Incident
from monitor.output.incident_list import values_of

Occasion = Literal["opened", "ended", "test"]
Tone = Literal["info", "success", "warning", "failure"]  # as Apprise has them

_CHAT_SYNTAX = re.compile(r"[@<>\[\]`*|&~\\#]")  # mentions, links and markup


class Notice(Protocol):
    """What a target can send."""

    @property
    def id(self) -> str: ...

    @property
    def tone(self) -> Tone: ...

    @property
    def title(self) -> str: ...

    @property
    def body(self) -> str: ...

    def json(self) -> bytes: ...


@dataclass(frozen=True)
class Message:
    event: Occasion
    incident: Incident
    source: str

    @property
    def id(self) -> str:
        return self.incident.id

    @property
    def tone(self) -> Tone:
        if self.event == "opened":
            return "failure" if self.incident.severity == "critical" else "warning"
        return "success" if self.event == "ended" else "info"

    @property
    def title(self) -> str:
        kind, where = self.incident.kind, self.incident.where
        what = {"opened": kind, "ended": f"{kind} ended", "test": "test"}[self.event]
        return inert(f"visitmon: {what} on {f'{where} in ' if where else ''}{self.source}")

    @property
    def body(self) -> str:
        incident = self.incident
        lines = [inert(incident.message), inert(incident.cause)]
        if incident.start:
            start, end = format_time(incident.start), format_time(incident.end)
            lines.append(f"From {start} to {end} {incident.start:%z}" if end else f"Since {start} {incident.start:%z}")
        return "\n".join(filter(None, map(str.strip, lines)))

    def json(self) -> bytes:
        fields = dict(zip(FIELDS, values_of(self.incident), strict=True))
        return json.dumps({"event": self.event, **fields, "source": self.source}, default=datetime.isoformat).encode()


def inert(text: str) -> str:
    """Spell as in a URL whatever a chat service would act on."""
    return _CHAT_SYNTAX.sub(lambda match: quote(match[0]).replace("~", "%7E"), printable(text))
