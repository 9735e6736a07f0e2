"""Who needs to know of a case."""

from collections.abc import Collection, Sequence

from feeds.batch import dimension_of
from feeds.table import CountTable
from monitor.incidents.incident import Severity
from monitor.incidents.state import FAILING, FALLING, LOGINS, SLOW, Case, State
from monitor.planned import Planned

_MUTE_SECONDS = 180  # even a prompt log is judged that far behind the clock
_SURELY_MISSED = 10.0  # visitors
_LONE = 0.8  # of the machines' requests, from one agent
_HEAVY, _LEAST_HEAVY = 10.0, 100.0  # machines matter at that many times all usual requests, and that many a minute


def severity_of(case: Case) -> Severity:
    is_outage = case.kind in ("drop", "silence") and dimension_of(case.key) in ("site", "host") and not case.members
    return "critical" if case.kind == "failing" or is_outage else "warning"


def machines_matter(count: int, usual: float, minutes: float, share: float, beside: Collection[int | None]) -> bool:
    """Of their requests, against all the `usual` ones. The busiest agent made that `share` of them."""
    is_heavy = count >= max(_HEAVY * usual, _LEAST_HEAVY * minutes)
    return is_heavy and ((share < _LONE and LOGINS not in beside) or FAILING in beside or SLOW in beside)


class Muting:
    def __init__(self, table: CountTable, state: State, planned: Sequence[Planned]) -> None:
        self._table, self._state, self._planned = table, state, planned
        self.present = 0  # the time by the clock, in a live run

    def covers(self, case: Case) -> bool:
        """Whether it lies in a planned event, and has not been seen to outlast it."""
        if case.test is None:
            seen = case.last - int(self._table.period.total_seconds())
        elif case.test == FALLING:
            end = self._state.end_of(case)
            rate = self._state.usual_visitors(self._table, case.key, case.start, end)[0] / max(end - case.start, 1)
            seen = case.last - round(_SURELY_MISSED / max(rate, 1e-4))
        else:
            seen = case.last - 120
        events = [each for each in self._planned if each.maintenance or case.kind != "failing"]
        # One that was raised before an event is quiet just while that runs, and keeps its severity in the record.
        now = max(self._state.now + _MUTE_SECONDS, self.present)
        is_muted = not case.end and any(each.start <= now < each.end for each in events)
        return is_muted or any(each.start < case.raised and max(seen, case.start) < each.end for each in events)
