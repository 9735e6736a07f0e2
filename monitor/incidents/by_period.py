"""Turns the models' alerts for the site, its hosts and the caller's keys into as few cases as explain them."""

import math
from collections.abc import Mapping

import numpy as np

from feeds.batch import SITE, dimension_of
from feeds.periods import WEEK_SECONDS
from feeds.table import CountTable
from monitor.incidents.cases import Cases
from monitor.incidents.state import FAILING, FALLING, Case, State
from monitor.models import Models
from monitor.reading import Alert, Reading

RETIRED_AFTER = 2 * WEEK_SECONDS
_TOGETHER = 5  # this many keys that move at once are one incident
_MOST_OF_IT = 0.7  # parts that hold this much of the whole's change explain it
_PART_LIMIT = 10.0  # nats of evidence for one of several series, and more by the log of their number


class ByPeriod:
    def __init__(self, table: CountTable, models: Models, state: State, cases: Cases, strictness: float) -> None:
        self._table, self._models, self._state, self._cases = table, models, state, cases
        self._strictness = strictness

    def keys(self, index: int) -> list[int]:
        """The caller's keys, with those that this period brings, and without those long silent."""
        state, end = self._state, self._table.edges.item(index + 1)
        block = self._table.keyed(index).only("key")
        heard = block.key[block.values[:, 0] > 0]
        if not len(heard) and not len(state.keys):
            return []
        keys = np.union1d(state.keys, heard)
        last = np.full(len(keys), end)
        last[keys.searchsorted(state.keys)] = state.last_heard
        if not self._table.seconds[index]:
            last += end - self._table.edges.item(index)  # unknown time is no silence
        last[keys.searchsorted(heard)] = end
        kept = end - last < max(RETIRED_AFTER, 4 * self._table.period.total_seconds())
        state.keys, state.last_heard = keys[kept], last[kept]
        retired = set(keys[~kept].tolist())
        for key in retired:
            self._models.forget("count", key)
        for case in self._cases.open:
            if case.key in retired:
                self._cases.end(case, end, "retired")
        return list(state.keys.tolist())

    def close(self, metric: str, index: int, readings: Mapping[int, Reading], *, only_spikes: bool = False) -> None:
        start, end = self._table.edges[index : index + 2].tolist()
        if readings[SITE].count is None or not readings[SITE].whole:
            return
        for case in self._cases.open:
            if case.test is None:
                self._follow(case, readings, start, end)
        if only_spikes and (alert := readings[SITE].alert) and alert.kind == "drop":
            return
        self.look(metric, index, readings, end, running=False)

    def look(self, metric: str, index: int, readings: Mapping[int, Reading], now: int, *, running: bool) -> None:
        """Open what the readings show."""
        if not (alerts := {key: reading.alert for key, reading in readings.items() if reading.alert}):
            return
        start, series = self._table.edges.item(index), len(readings)
        for rising in (False, True):
            known = [case for case in self._cases.open if case.test is None and (case.kind == "spike") == rising]
            followed = {key for case in known for key in (case.key, *case.members)}
            found = {
                key: case
                for key, alert in alerts.items()
                if (alert.kind == "spike") == rising and (key == SITE or self._is_clear(alert, readings[key], series))
                if (case := self._case(metric, key, alert, readings[key], start, now))
            }
            for case in found.values():
                case.previewed = running
            if whole := next((case for case in known if case.key == SITE), None):
                self._join(whole, found, readings)
            else:
                self._open({key: case for key, case in found.items() if key not in followed}, known, readings)

    def _open(self, found: dict[int, Case], known: list[Case], readings: Mapping[int, Reading]) -> None:
        whole = found.pop(SITE, None)
        keys = [*found, *(case.key for case in known if case.key in readings)]
        if whole and (
            len(found) >= _TOGETHER
            or sum(_change(readings[key]) for key in keys) / _change(readings[SITE]) < _MOST_OF_IT
        ):
            self._cases.begin(whole, [case for case in known if case.start >= whole.start])
        elif len(found) >= _TOGETHER:
            first = min(found.values(), key=lambda case: case.start)
            parts = [case for case in known if case.start >= first.start]
            first.key, first.members = SITE, [*found, *(case.key for case in parts)]
            first.kind = "spike" if first.kind == "spike" else "drop"
            first.observed = sum(case.observed for case in found.values())
            first.usual = sum(case.usual for case in found.values())
            self._cases.begin(first, parts)
        else:
            for case in found.values():
                self._cases.begin(case)

    def _join(self, case: Case, found: dict[int, Case], readings: Mapping[int, Reading]) -> None:
        """What is found while the whole, or a group of keys, has a case open is part of that."""
        if case.members and SITE in found:
            self._cases.begin(found[SITE], [case])
        elif case.members:
            case.members = list(dict.fromkeys([*case.members, *found]))
        elif case.previewed and SITE in found:
            case.observed, case.usual, case.counted = found[SITE].observed, found[SITE].usual, found[SITE].counted

    def _follow(self, case: Case, readings: Mapping[int, Reading], start: int, end: int) -> None:
        parts = [readings[key] for key in case.members or [case.key] if key in readings]
        if not parts:
            self._cases.end(case, start, "retired")
            return
        rising = case.kind == "spike"
        alerts = [each.alert for each in parts if each.alert and (each.alert.kind == "spike") == rising]
        ended = None if case.members or case.previewed else parts[0].ended
        if case.previewed and not case.members:
            case.observed, case.usual = (
                (alerts[0].observed, alerts[0].usual) if alerts else (parts[0].count or 0, parts[0].usual)
            )
        elif len(alerts) < (max(len(parts) // 4, 2) if case.members else 1) or ended:
            last = self._table.clock.seconds(ended.end) if ended and ended.end else start
            self._cases.end(case, last, "accepted" if ended and ended.new_level else "recovered")
            return
        else:
            case.observed += sum(each.count or 0 for each in parts)
            case.usual += sum(each.usual for each in parts)
        if case.previewed or any(_is_outside(each, rising) for each in parts):
            case.last = end
        case.counted, case.previewed = end, False
        if not alerts:
            self._cases.end(case, end)
        elif not case.members:
            case.kind = alerts[0].kind if case.kind != "silence" or _is_outside(parts[0], rising) else case.kind

    def _is_clear(self, alert: Alert, reading: Reading, series: int) -> bool:
        """Whether it stands out among that many series: by the negative binomial's likelihood ratio."""
        count, usual = alert.observed, max(alert.usual, 1e-9)
        periods = max(usual / max(reading.usual, 1e-9), 1.0)
        size = periods / max(_excess(reading), 1e-6)
        nats = (count and count * math.log(count / usual)) - (count + size) * math.log((count + size) / (usual + size))
        return nats > (_PART_LIMIT + math.log(series)) * self._strictness

    def _case(self, metric: str, key: int, alert: Alert, reading: Reading, start: int, now: int) -> Case | None:
        """The alert's case, unless others explain it."""
        rising = alert.kind == "spike"
        began = self._table.clock.seconds(alert.start) if alert.start else start
        case = Case(kind=alert.kind, key=key, start=began, raised=now, last=now, metric=metric, counted=now)
        case.observed, case.usual, case.excess = alert.observed, alert.usual, _excess(reading)
        if not (others := [each for each in self._cases.since(began - 1) if self._bears_on(each, case)]):
            return case
        # Other cases account for its earlier periods, so this one must show it alone.
        part = min(sum(self._part(each.key, key) for each in others if each.end is None or each.end > start), 1.0)
        if part == 1.0 or not _is_outside(reading, rising, 1.0 - part):
            return None
        case.start, case.observed, case.usual = start, reading.count or 0, reading.usual
        return case

    def _bears_on(self, other: Case, case: Case) -> bool:
        if other.test is None:
            same_way = (other.kind == "spike") == (case.kind == "spike")
            return same_way and other.end is not None and self._cases.related(other.key, case.key)
        if case.kind == "spike":
            return case.metric == "errors" and other.test == FAILING
        is_referrer = dimension_of(other.key) == "referrer"
        return other.test in (FAILING, FALLING) and (is_referrer or self._cases.related(other.key, case.key))

    def _part(self, place: int, key: int) -> float:
        """How much of the key's traffic a fault at that place could take."""
        if self._cases.holds(place, key):
            return 1.0
        return 1.5 * self._state.places.part(place, key)


def _excess(reading: Reading) -> float:
    return max(reading.usual_variance - 1.0 / max(reading.usual, 1e-9), 0.0)


def _change(reading: Reading) -> float:
    return (reading.count or 0) - reading.usual or 1e-9


def _is_outside(reading: Reading, rising: bool, part: float = 1.0) -> bool:
    """Whether the period is unusual by itself, against that part of its usual count."""
    usual = max(part * reading.usual, 1e-9)
    # The square root steadies the variance, and lets a zero stand out.
    score = 2.0 * (math.sqrt((reading.count or 0) / usual) - 1.0) / math.sqrt(1.0 / usual + _excess(reading))
    return (score if rising else -score) > 3.0
