"""The one log of incidents, which every output reads."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from feeds.periods import to_seconds
from monitor.incidents.incident import Incident


class IncidentLog:
    def __init__(self, stored: Iterable[Incident] = ()) -> None:
        self._incidents = {incident.id: incident for incident in stored}  # in the order that they were raised
        self._open = {id for id, incident in self._incidents.items() if incident.is_open}
        self._changed: dict[str, None] = {}

    def __iter__(self) -> Iterator[Incident]:
        """Oldest first."""
        return iter(sorted(self._incidents.values(), key=_age))

    def __len__(self) -> int:
        return len(self._incidents)

    def get(self, id: str) -> Incident | None:
        return self._incidents.get(id)

    @property
    def open(self) -> list[Incident]:
        return worst_first(self._incidents[id] for id in self._open) if self._open else []

    def put(self, incident: Incident) -> None:
        """Open it, or alter or end the one that has its id."""
        if incident != self._incidents.get(incident.id):
            self._changed[incident.id] = None
        self._incidents[incident.id] = incident
        (self._open.add if incident.is_open else self._open.discard)(incident.id)

    def take_changed(self) -> list[Incident]:
        """Those opened, altered or ended since the last call."""
        changed, self._changed = self._changed, {}
        return [self._incidents[id] for id in changed]

    def withdraw(self, id: str) -> Incident:
        self._open.discard(id)
        self._changed.pop(id, None)
        return self._incidents.pop(id)

    def withdraw_after(self, time: datetime) -> list[Incident]:
        """Forget those raised after that time and return them, and reopen those that ended after it."""
        withdrawn = [self.withdraw(each.id) for each in self if each.raised and each.raised > time]
        for incident in self:
            if incident.end and incident.end > time:
                self.put(replace(incident, end=None, over=False))
        return withdrawn


def worst_first(incidents: Iterable[Incident]) -> list[Incident]:
    """Critical, blind, warning, then note."""
    return sorted(incidents, key=lambda each: (_rank(each), _age(each), each.id))


def _rank(incident: Incident) -> int:
    return 1 if incident.kind == "blind" else {"critical": 0, "warning": 2, "note": 3}[incident.severity]


def _age(incident: Incident) -> int:
    return to_seconds(incident.start)[0] if incident.start else 0
