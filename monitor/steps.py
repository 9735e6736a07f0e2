"""Pairs each period's reading with the incidents that it overlaps."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from feeds.table import CountTable
from monitor.events import Step
from monitor.incidents.incident import Incident
from monitor.incidents.log import IncidentLog, worst_first
from monitor.reading import Reading


class _Waiting(NamedTuple):
    start: int
    end: int
    reading: Reading
    incidents: list[str]


class Steps:
    """A period waits here until its incidents are final, so that it reads the same now and from the state file."""

    def __init__(self, table: CountTable, log: IncidentLog) -> None:
        self.true_rates: dict[int, float] = {}
        self._table, self._log = table, log
        self._to_come = deque(sorted(log, key=self._raised))  # stored incidents that no period has reached yet
        self._at_hand: set[str] = set()  # those that the next period may overlap
        self._waiting: deque[_Waiting] = deque()

    def note(self, changed: Iterable[Incident]) -> None:
        self._at_hand.update(each.id for each in changed)

    def add(self, index: int, reading: Reading) -> None:
        self._waiting.append(waiting := self._paired(index, reading))
        self._at_hand = {id for id in self._at_hand if id in waiting.incidents or self._lasts_past(id, waiting.end)}

    def release(self) -> Iterator[tuple[Step, int]]:
        """Each with its end."""
        while self._waiting:
            waiting = self._waiting.popleft()
            yield self._step(waiting), waiting.end

    def running(self, index: int, reading: Reading) -> Step:
        return self._step(self._paired(index, reading))

    def _paired(self, index: int, reading: Reading) -> _Waiting:
        start, end = self._table.edges[index : index + 2].tolist()
        while self._to_come and self._raised(self._to_come[0]) <= end:
            self._at_hand.add(self._to_come.popleft().id)
        return _Waiting(start, end, reading, [id for id in self._at_hand if self._lasts_past(id, start)])

    def _step(self, waiting: _Waiting) -> Step:
        seconds, found = self._table.clock.seconds, filter(None, map(self._log.get, waiting.incidents))
        incidents = worst_first(
            each
            for each in found
            if not (each.start and seconds(each.start) >= waiting.end)
            and not (each.end and seconds(each.end) <= waiting.start)
        )
        return Step(waiting.reading, incidents, waiting.start, self.true_rates.pop(waiting.start, None))

    def _lasts_past(self, id: str, time: int) -> bool:
        incident = self._log.get(id)
        return bool(
            incident and (incident.is_open or (incident.end and self._table.clock.seconds(incident.end) > time))
        )

    def _raised(self, incident: Incident) -> int:
        time = incident.raised or incident.start
        return self._table.clock.seconds(time) if time else 0
