"""Turns the incident log's changes into one opening and one end for each incident and target."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from feeds.periods import WEEK
from monitor.incidents.incident import Incident, Severity
from monitor.incidents.log import IncidentLog
from monitor.notify.outbox import Outbox
from monitor.store.store import Store

_LOOKED = "announcer/until"
_RANKS = {"note": 0, "warning": 1, "critical": 2}


class Announcer:
    def __init__(
        self, outbox: Outbox, store: Store | None, note: Callable[[str], None], least: Severity = "warning"
    ) -> None:
        self.outbox = outbox
        self._store = store
        self._note = note
        self._least = _RANKS[least]
        self._noted: set[str] = set()  # the open incidents that this run has remarked on
        self._is_first_look = True
        stored = store.checkpoints.get(_LOOKED) if store else None
        # Every incident raised by then has been considered. None in a first run, which announces no old history.
        self._until = datetime.fromisoformat(stored.decode()) if stored else None

    def follow(
        self, log: IncidentLog, changed: Sequence[Incident], withdrawn: Sequence[Incident], newest: datetime | None
    ) -> bool:
        """Queue what there is to tell, and say whether there was anything."""
        if self._is_first_look:
            if not (newest or len(log)):
                return False
            # An earlier run that tells nobody may have withdrawn some. Their time has been judged again.
            withdrawn = [each for each in (*self.outbox.told().values(), *withdrawn) if not log.get(each.id)]
            self._until = self._until and min([self._until, *(each.start for each in withdrawn if each.start)])
            changed, self._is_first_look = self._missed(log, newest), False
        gone = {each.id: _as_withdrawn(each, log) for each in withdrawn if not log.get(each.id)}
        # An end goes first, so that whoever is told is never left thinking that all is over.
        news = sorted([*gone.values(), *changed], key=lambda each: each.is_open)
        has_queued = [self._tell(incident) for incident in news]
        times = [time for time in (self._until, newest, *(each.raised for each in changed)) if time]
        if times and (changed or self._until is None):
            self._until = max(times)
            if self._store:
                self._store.stage_checkpoints({_LOOKED: self._until.isoformat().encode()})
        return any(has_queued)

    def _missed(self, log: IncidentLog, newest: datetime | None) -> list[Incident]:
        """What is open, what the targets think is open, and what came and went while visitmon was stopped."""
        told, until = {id for id, _ in self.outbox.told()}, self._until
        is_blind = any(each.kind == "blind" for each in log.open)

        def is_news(incident: Incident) -> bool:
            was_missed = bool(until and incident.raised and incident.raised > until)
            if incident.is_open:  # what was going on when a stale source ended is old history
                return was_missed or incident.kind == "blind" or not is_blind
            return was_missed and bool(newest and incident.end and incident.end > newest - WEEK)

        return [each for each in log if each.id in told or is_news(each)]

    def _tell(self, incident: Incident) -> bool:
        outbox, rank, has_queued = self.outbox, _RANKS[incident.severity], False
        told = {target: each for (id, target), each in outbox.told().items() if id == incident.id}
        is_new = incident.is_open or not (told or incident.id in self._noted)
        if is_new and rank >= self._least:
            for target in outbox.targets:
                if target.key not in told or _RANKS[told[target.key].severity] < rank:
                    outbox.queue(target.key, "opened", incident)
                    told[target.key], has_queued = incident, True
        if not incident.is_open:
            for key in told:
                outbox.queue(key, "ended", incident)
                has_queued = True
        self._remark(incident)
        return has_queued

    def _remark(self, incident: Incident) -> None:
        words = incident.message + (f". {incident.cause}" if incident.cause else "")
        if not incident.is_open and (incident.id in self._noted or incident.severity != "note"):
            self._noted.discard(incident.id)
            self._note(f"{incident.kind} ended: {words}")
        elif incident.is_open and incident.id not in self._noted and incident.severity != "note":
            self._noted.add(incident.id)
            self._note(f"{incident.kind}: {words}")


def _as_withdrawn(incident: Incident, log: IncidentLog) -> Incident:
    message = "A false alarm: the log's lines came late, or this machine's clock was wrong"
    for other in (each for each in log if (each.kind, each.where) == (incident.kind, incident.where)):
        if (raised := incident.raised) and other.start and other.start <= raised <= (other.end or raised):
            message = f"Lines that came late have moved its start, so it is now incident {other.id}"
    nothing = replace(incident, observed=None, usual=None, lost=None, lost_low=None, lost_high=None)
    return replace(nothing, severity="note", end=incident.end or incident.raised, message=message, cause="", over=True)
