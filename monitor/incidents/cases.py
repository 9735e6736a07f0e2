"""The cases that are being followed, each of which is one incident in the log."""

import zlib
from collections.abc import Callable, Iterable

import numpy as np

from feeds.batch import Mask
from feeds.periods import DAY_SECONDS, WEEK_SECONDS, from_seconds
from feeds.table import CountTable
from monitor.incidents.incident import Incident
from monitor.incidents.log import IncidentLog
from monitor.incidents.places import lineage
from monitor.incidents.state import Case, Ending, State

RETIRED_AFTER = 2 * WEEK_SECONDS  # of silence, for a host or a key


def incident_id(start: int, *what: str) -> str:
    """Its start in UTC, and a hash of what it first was."""
    return f"{from_seconds(start, None):%Y%m%dT%H%M}-{zlib.crc32(ascii(what).encode()) >> 12:05x}"


class Cases:
    def __init__(self, table: CountTable, state: State, log: IncidentLog, describe: Callable[[Case], Incident]) -> None:
        self._table, self._state, self._log, self._describe = table, state, log, describe

    @property
    def open(self) -> list[Case]:
        return [case for case in self._state.cases if case.end is None]

    def since(self, time: int) -> list[Case]:
        """Those that were going on at some time after that."""
        return [case for case in self._state.cases if case.end is None or case.end > time]

    def holds(self, place: int, key: int) -> bool:
        return place in lineage(self._table, key)

    def related(self, one: int, other: int) -> bool:
        return self.holds(one, other) or self.holds(other, one)

    def around(self, place: int) -> Mask:
        """Which of the followed places hold it, or lie within it."""
        return np.array([self.related(place, key) for key in self._state.places.keys.tolist()])

    def begin(self, case: Case, parts: Iterable[Case] = ()) -> None:
        """Open it. If open cases turn out to be parts of it, it goes on as the first of them, and the rest end."""
        first, *others = sorted(parts, key=lambda part: part.raised) or [case]
        if first is case:
            names = (self._table.keys[key].name for key in lineage(self._table, case.key) if key in self._table.keys)
            case.id = incident_id(case.start, case.kind, str(case.test), *names)
            while any(each.id == case.id for each in self._state.cases):
                case.id = incident_id(case.start, case.id)
        else:
            case.id, case.raised = first.id, first.raised
            self._state.cases.remove(first)
        for part in others:
            self.end(part, case.last, "merged")
        self._state.cases.append(case)
        self.tell(case)

    def end(self, case: Case, time: int, ending: Ending = "recovered") -> None:
        case.end, case.ending = max(time, case.start), ending
        self.tell(case)

    def withdraw(self, case: Case) -> Incident:
        """It never was."""
        self._state.cases.remove(case)
        return self._log.withdraw(case.id)

    def tell(self, case: Case) -> None:
        self._log.put(self._describe(case))

    def forget_old(self) -> None:
        kept = max(2 * DAY_SECONDS, 3 * int(self._table.period.total_seconds()))
        self._state.cases = [case for case in self._state.cases if case.explains_until > self._state.now - kept]
