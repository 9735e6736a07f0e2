"""Turns the models' alerts for the site, its hosts and the caller's keys into as few cases as explain them."""

import math
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from feeds.batch import SITE, dimension_of
from feeds.periods import HOUR
from feeds.table import CountTable
from monitor.incidents.cases import RETIRED_AFTER, Cases
from monitor.incidents.places import NEARLY_ALL, VIEWS_EACH
from monitor.incidents.recent import Turn
from monitor.incidents.state import FAILING, FALLING, Case, State
from monitor.models import Models
from monitor.reading import Alert, Reading

_TOGETHER = 5  # this many keys that move at once are one incident
_MUCH_OF_IT = 0.1  # of the whole's usual count; parts that change by less explain nothing
_PART_LIMIT = 10.0  # nats of evidence for one of several series, and more by the log of their number
LEAST_CROWD = 30  # extra visitors, for a spike to be news
_UNUSUAL = 4.5  # nats, or three standard deviations


class ByPeriod:
    def __init__(self, table: CountTable, models: Models, state: State, cases: Cases, strictness: float) -> None:
        self._table, self._models, self._state, self._cases = table, models, state, cases
        self._strictness = strictness

    def keys(self, index: int) -> list[int]:
        """The caller's keys, with those that this period brings, and without those long silent."""
        state, (start, end) = self._state, self._table.edges[index : index + 2].tolist()
        block = self._table.keyed(index).only("key")
        heard = block.key[block.values[:, 0] > 0]
        if not len(heard) and not len(state.keys):
            return []
        keys = np.union1d(state.keys, heard)
        silent = np.zeros(len(keys), np.int64)
        silent[keys.searchsorted(state.keys)] = state.silent + self._table.seconds.item(index)
        silent[keys.searchsorted(heard)] = 0
        kept = silent < max(RETIRED_AFTER, 4 * (end - start))
        state.keys, state.silent = keys[kept], silent[kept]
        for key in keys[~kept].tolist():
            self._models.forget("count", key)
        return list(state.keys.tolist())

    def close(self, metric: str, index: int, readings: Mapping[int, Reading], *, drops: bool = True) -> None:
        start, end = self._table.edges[index : index + 2].tolist()
        if readings[SITE].count is None or not readings[SITE].whole:
            return
        for case in self._cases.open:
            if case.test is None:
                self._follow(case, readings, start, end)
        if drops or not (alert := readings[SITE].alert) or alert.kind != "drop":
            self._look(metric, index, readings, running=False)

    def preview(self, metric: str, index: int, readings: Mapping[int, Reading]) -> None:
        """Of a period that is still running, which may open a case and never ends one."""
        for case in self._cases.open:
            if case.previewed and case.key in readings and not case.members:
                _recount(case, readings[case.key], self._state.now)
        self._look(metric, index, readings, running=True)

    def _look(self, metric: str, index: int, readings: Mapping[int, Reading], *, running: bool) -> None:
        alerts = {key: reading.alert for key, reading in readings.items() if reading.alert}
        for rising in sorted({alert.kind == "spike" for alert in alerts.values()}):
            known = [case for case in self._cases.open if case.test is None and (case.kind == "spike") == rising]
            if any(case.key == SITE and not case.members for case in known):
                continue
            followed = {key for case in known for key in case.members or [case.key]}
            groups, found = [case for case in known if case.members], {}
            for key, alert in alerts.items():
                if (alert.kind == "spike") != rising or key in followed:
                    continue
                case = self._case(metric, key, alert, readings[key], index)
                if case and self._is_news(case, readings[key], index, len(readings)):
                    if groups and key != SITE and case.start <= groups[-1].raised:
                        groups[-1].members.append(key)
                    else:
                        found[key], case.previewed = case, running
            parts = [readings[key] for key in {*found, *followed} if key != SITE and key in readings]
            whole, start = found.pop(SITE, None), self._table.edges.item(index)
            if whole and whole.start < start and any(case.raised <= start for case in known):
                whole = self._in_latest_period(whole, readings[SITE], start)
            if whole and (len(found) > 1 or not _explain(parts, readings[SITE])):
                self._begin(whole, [case for case in known if case.start >= whole.start])
            elif len(found) >= _TOGETHER:
                self._begin_group(list(found.values()), [case for case in known if not case.members])
            else:
                for case in found.values():
                    self._begin(case, [])

    def _in_latest_period(self, whole: Case, reading: Reading, start: int) -> Case | None:
        """Its parts have explained the earlier periods, so only this one can show a wider fault."""
        rising, whole.start, whole.lead_up = whole.kind == "spike", start, (0, 0.0)
        _recount(whole, reading, self._state.now)
        if not rising:
            whole.kind = "drop" if whole.observed else "silence"
        is_clear = _evidence(whole.observed, whole.usual, whole.excess) > _UNUSUAL
        return whole if is_clear and (whole.observed > whole.usual) == rising else None

    def _begin_group(self, found: list[Case], known: list[Case]) -> None:
        start = min(case.start for case in found)
        parts = [case for case in known if case.start >= start]
        cases = sorted(found + parts, key=lambda case: (-abs(case.observed - case.usual), self._table.name(case.key)))
        group = replace(found[0], key=SITE, start=start, kind="spike" if found[0].kind == "spike" else "drop")
        group.members = [case.key for case in cases]
        group.observed, group.usual = sum(case.observed for case in cases), sum(case.usual for case in cases)
        self._begin(group, parts)

    def _begin(self, case: Case, parts: list[Case]) -> None:
        ends = [each.end for each in self._state.cases if each.end and each.test in (None, FAILING, FALLING)]
        case.onset = self._turn(case, case.start, max(ends, default=0), 1)
        self._cases.begin(case, parts)

    def _turn(self, case: Case, near: int, earliest: int, sign: int) -> Turn | None:
        if case.metric != "sessions" or self._table.period > HOUR:
            return None
        ratio = (case.observed + 0.5) / (case.usual + 0.5)
        return self._state.recent.turn(case.key, near, ratio, earliest, self._state.now, sign)

    def _follow(self, case: Case, readings: Mapping[int, Reading], start: int, end: int) -> None:
        parts = [readings[key] for key in case.members or [case.key] if key in readings]
        if not parts:
            self._cases.end(case, start, "retired")
            return
        rising = case.kind == "spike"
        alerts = [each.alert for each in parts if each.alert and (each.alert.kind == "spike") == rising]
        ended = None if case.members else parts[0].ended
        if case.previewed:
            _recount(case, parts[0], end)
            case.previewed = False
            if not alerts:
                self._end(case, end)
        elif case.key == SITE and not case.members and _explain(self._older_parts(case, readings), parts[0]):
            self._end(case, start)
        elif ended or len(alerts) < (max(len(parts) // 4, 2) if case.members else 1):
            self._end(case, start, is_accepted=bool(ended and ended.new_level))
        else:
            count, usual = sum(each.count or 0 for each in parts), sum(each.usual for each in parts)
            case.observed, case.usual, case.counted = case.observed + count, case.usual + usual, end
            if (count > usual) == rising and _evidence(count, usual, case.excess) > _UNUSUAL:
                case.last, case.kind = end, case.kind if case.members else alerts[0].kind

    def _older_parts(self, whole: Case, readings: Mapping[int, Reading]) -> list[Reading]:
        alike = [each for each in self._cases.open if (each.kind == "spike") == (whole.kind == "spike")]
        older = [each for each in alike if each.test is None and each.start < whole.start]
        return [readings[key] for each in older for key in each.members or [each.key] if key in readings]

    def _end(self, case: Case, time: int, *, is_accepted: bool = False) -> None:
        index, is_planned = self._table.index_at(time), self._models.is_planned
        is_cut_off = is_planned(index - 1) and not is_planned(index)  # what outlasts a plan is another incident
        case.recovery = None if is_accepted or is_cut_off else self._turn(case, time, case.raised, -1)
        self._cases.end(case, time, "accepted" if is_accepted else "recovered")

    def _case(self, metric: str, key: int, alert: Alert, reading: Reading, index: int) -> Case | None:
        """What of the alert no other case explains."""
        start, now = self._table.edges.item(index), self._state.now
        began = self._table.clock.seconds(alert.start) if alert.start else start
        case = Case(kind=alert.kind, key=key, start=began, raised=now, last=now, metric=metric)
        if began < start or not alert.start:
            case.lead_up = alert.observed - (reading.count or 0), max(alert.usual - reading.usual, 0.0)
        _recount(case, reading, now)
        others = [each for each in self._state.cases if each.explains_until >= began and self._bears_on(each, case)]
        if not others:
            return case
        # Other cases account for its earlier periods, and perhaps for a part of this one.
        left = 1.0 - sum(self._part(each.key, key) for each in others if each.explains_until > start)
        case.start, case.lead_up = start, (0, 0.0)
        if left == 1.0 and alert.kind == "silence":
            case.start = max(each.end or start for each in others)
            case.lead_up = 0, alert.usual * (start - case.start) / (now - began)
        _recount(case, reading, now)
        usual = left * case.usual
        if left <= 0.0 or (case.observed > usual) != (alert.kind == "spike"):
            return None
        return case if _evidence(case.observed, usual, case.excess) > _UNUSUAL else None

    def _is_news(self, case: Case, reading: Reading, index: int, series: int) -> bool:
        if case.metric == "sessions" and case.kind == "spike" and case.observed - case.usual < LEAST_CROWD:
            return False
        if case.metric == "sessions" and case.kind == "drop":
            # Fewer visitors who view as many pages as ever are more likely a change in their addresses.
            views = self._table.observation("active", case.key, index).count or 0
            if views > 0.8 * reading.usual * self._state.places.usual(VIEWS_EACH, case.key) > 0:
                return False
        periods = max(case.usual / max(reading.usual, 1e-9), 1.0)
        least = (_PART_LIMIT + 1.5 * math.log(series)) * self._strictness
        return case.key == SITE or _evidence(case.observed, case.usual, case.excess / periods) > least

    def _bears_on(self, other: Case, case: Case) -> bool:
        if other.test is None:
            same_way = (other.kind == "spike") == (case.kind == "spike")
            return same_way and other.end is not None and self._cases.related(other.key, case.key)
        if case.kind == "spike":
            return case.metric == "errors" and other.test == FAILING
        is_referrer = dimension_of(other.key) == "referrer"
        return other.test in (FAILING, FALLING) and (is_referrer or self._cases.related(other.key, case.key))

    def _part(self, place: int, key: int) -> float:
        """How much of the key's count a fault at that place could account for."""
        return 1.0 if self._cases.holds(place, key) else 1.5 * self._state.places.part(place, key)


def _recount(case: Case, reading: Reading, now: int) -> None:
    """For a case that only its latest period has shown."""
    case.observed, case.usual = case.lead_up[0] + (reading.count or 0), case.lead_up[1] + reading.usual
    case.excess = _excess(reading)
    case.counted = case.last = now


def _explain(parts: list[Reading], whole: Reading) -> bool:
    """Whether they hold much of the whole's change, while a real rest moved little, or far less for its size."""
    count, usual = sum(each.count or 0 for each in parts), sum(each.usual for each in parts)
    rest, usual_rest = max((whole.count or 0) - count, 0), whole.usual - usual
    if usual >= NEARLY_ALL * whole.usual or abs(count - usual) < _MUCH_OF_IT * whole.usual:
        return False
    is_mild = abs(rest / usual_rest - 1.0) < 0.5 * min(abs(count / max(usual, 1e-9) - 1.0), 0.5)
    return is_mild or _evidence(rest, usual_rest, _excess(whole)) < _UNUSUAL


def _excess(reading: Reading) -> float:
    return max(reading.usual_variance - 1.0 / max(reading.usual, 1e-9), 0.0)


def _evidence(count: int, usual: float, excess: float) -> float:
    """In nats, that the count's mean is not the usual one: the negative binomial's log likelihood ratio."""
    usual, size = max(usual, 1e-9), 1.0 / max(excess, 1e-6)
    return (count and count * math.log(count / usual)) - (count + size) * math.log((count + size) / (usual + size))
