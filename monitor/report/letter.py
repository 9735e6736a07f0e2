"""A report as a notification."""

import json
from dataclasses import dataclass
from hashlib import sha256

from monitor.notify.message import Tone, inert
from monitor.report.document import Report


@dataclass(frozen=True)
class Letter:
    report: Report
    tone: Tone = "info"

    @property
    def id(self) -> str:
        return sha256(self.body.encode()).hexdigest()[:16]

    @property
    def title(self) -> str:
        return inert(f"visitmon: {self.report.title} ({self.report.source})")

    @property
    def body(self) -> str:
        return self.report.markdown(inert)

    def json(self) -> bytes:
        fields = {"event": "report", "title": self.title, "message": self.body, "source": self.report.source}
        return json.dumps(fields).encode()
