"""The judge: minutes and periods go in, and the log of incidents is kept up to date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from feeds.batch import LOG_METRICS, SITE, Rows
from feeds.periods import HOUR, HOUR_SECONDS, MINUTE_SECONDS
from feeds.table import CountTable
from monitor.formatting import format_duration
from monitor.incidents.by_minute import ByMinute, Minutes
from monitor.incidents.by_period import LEAST_CROWD, ByPeriod
from monitor.incidents.cases import Cases, incident_id
from monitor.incidents.incident import Incident
from monitor.incidents.log import IncidentLog
from monitor.incidents.recent import LEAD, Due
from monitor.incidents.severity import Muting
from monitor.incidents.state import State
from monitor.incidents.thresholds import REQUESTS_A_CLUMP
from monitor.incidents.wording import Wording
from monitor.model.alerting import STRICTNESS
from monitor.models import Models
from monitor.monitor import Sensitivity
from monitor.planned import Planned

_GAP_DOUBT = 9.0  # half the limit: a rate that wanders makes a long gap likelier, as in the negative binomial
_PREVIEW_FROM = 3.0  # standard deviations above a whole period's usual count; no spike is raised below that


@dataclass(slots=True)
class _Expected:
    """Of one period, by key."""

    start: int
    rates: dict[int, float]  # visitors an hour
    excess: dict[int, float]
    sure_rates: dict[int, float]
    preview_from: dict[int, float]
    by_requests: bool = False  # the site's silence is judged by all its requests


class Judge:
    """The incidents depend neither on how minutes are grouped into calls, nor on restarts through `dump`."""

    def __init__(
        self,
        table: CountTable,
        models: Models,
        log: IncidentLog,
        *,
        metric: str,
        sensitivity: Sensitivity = "normal",
        planned: Sequence[Planned] = (),
        state: bytes | None = None,
    ) -> None:
        self.addresses: dict[int, str] = {}  # the busiest client of each machine's key
        self._table, self._models, self._log, self._lead = table, models, log, metric
        self._modelled = "sessions" if metric in ("pages", "visitors") else metric
        self._is_on = models.options.model != "steady"
        self._state = State.load(state)
        self._muting = Muting(table, self._state, planned)
        self._cases = Cases(
            table, self._state, log, Wording(table, self._state, models.noun, self._muting, self.addresses)
        )
        self._by_period = ByPeriod(table, models, self._state, self._cases, STRICTNESS[sensitivity])
        self._by_minute = ByMinute(table, self._state, self._cases, STRICTNESS[sensitivity], models.is_planned)
        self._expected: _Expected | None = None
        self._dumped = b""
        self._settled: object = None
        self._planned = planned
        followed = {case.id for case in self._cases.open if self._is_on and log.get(case.id)}
        self._state.cases = [case for case in self._state.cases if case.end is not None or case.id in followed]
        for incident in log.open:
            if incident.kind != "blind" and incident.id not in followed:
                end = max(self._state.now, table.edges.item(table.closed))
                self._end(incident, end, f"{incident.message}. It is no longer followed")

    @property
    def keys(self) -> list[int]:
        """The caller's keys that are followed."""
        return list(self._state.keys.tolist())

    def see(self, index: int, start: int, end: int, rows: Rows) -> None:
        """The whole minutes from `start` to `end` within a period, with their rows in order of time."""
        if not self._begin_judging():
            return
        expected = self._expect(index)
        while start < end:
            stop = min(end, start + HOUR_SECONDS)
            part = rows if stop == end else rows.take(slice(rows.time.searchsorted(stop)))
            # A preview is judged in its turn among the minutes, since each may explain the other.
            stop, counts = self._next_preview(expected, part, start, stop)
            cut = rows.time.searchsorted(stop)
            part, rows = rows.take(slice(cut)), rows.take(slice(cut, None))
            due = Due(start, stop, expected.rates, expected.excess)
            self._by_minute.see(Minutes(due, part, expected.sure_rates, expected.by_requests))
            self._state.so_far, self._state.seconds, start = counts, self._state.seconds + stop - start, stop
            if any(count >= expected.preview_from[key] for key, count in counts.items()):
                self._preview_spike(index)

    def catch_up(self) -> None:
        """The log is up to date only after this, since minutes may wait to be judged together."""
        self._by_minute.catch_up()

    def preview(self, index: int) -> None:
        """The running period of ready-made counts has a new count. This opens incidents, and never ends one."""
        table = self._table
        if table.observation(self._modelled, SITE, index).count is not None and self._begin_judging():
            self._state.now = table.edges.item(index) + table.seconds.item(index)
            readings = {SITE: self._models.preview(self._modelled, SITE, index)}
            if readings[SITE].alert:  # which a few keys may explain
                readings |= {key: self._models.preview(self._modelled, key, index) for key in self.keys}
            self._by_period.preview(self._modelled, index, readings)

    def close(self, index: int) -> None:
        table, state, models = self._table, self._state, self._models
        self._expected, state.so_far, state.seconds, self._dumped = None, {}, 0, b""
        if not self._begin_judging():
            return
        metric, hosts = self._modelled, state.places.hosts() if self._modelled == "sessions" else []
        keys = self._by_period.keys(index) if self._lead == "count" else hosts
        readings = {key: models.reading(metric, key, index) for key in (SITE, *keys)}
        accepted, drops = [key for key, reading in readings.items() if reading.ended], True
        # What 0.1 stored has no sessions. It counted machines too, so a fall from its counts to ours means nothing.
        if readings[SITE].learning and not (lead := models.reading(self._lead, SITE, index)).learning:
            metric, readings, drops = self._lead, {SITE: lead}, readings[SITE].count is None
        if self._cases.open or any(reading.alert for reading in readings.values()):
            self.catch_up()
        state.now = table.edges.item(index + 1)
        self._cases.forget_old()
        self._by_period.close(metric, index, readings, drops=drops)
        if self._lead != "count":
            self._by_minute.close(index, accepted)
            for key in hosts:
                if state.places.column(key) is None:
                    models.forget(self._modelled, key)

    def withdraw_refuted(self, late: Rows) -> list[Incident]:
        """Those whose missing visitors were only in a log that came late. `late` has its rows, in order of time."""
        self._dumped = b""
        return self._by_minute.withdraw_refuted(late)

    def blind(self, reason: str, since: int, now: int) -> None:
        """The source cannot be seen. Call it for as long as that lasts."""
        shown = self._table.clock.shown
        incident = self._blindness() or Incident(
            id=incident_id(since, "blind", str(now)),
            kind="blind",
            severity="note",
            start=shown(since),
            raised=shown(now),
        )
        if not any(each.maintenance and each.start <= now < each.end for each in self._planned):
            incident = replace(incident, severity="critical")
        self._log.put(replace(incident, message=f"visitmon cannot see: {reason}"))

    def sighted(self, now: int) -> None:
        if incident := self._blindness():
            start = self._table.clock.seconds(incident.start) if incident.start else now
            lasted = format_duration(timedelta(seconds=now - start))
            self._end(
                incident, max(now, start), incident.message.replace("cannot see", f"could not see for {lasted}", 1)
            )

    def settle(self, present: int | None = None) -> None:
        """Bring the open incidents' figures and words up to date. A live run gives the present, to tell a mute by."""
        self.catch_up()
        now = self._muting.present = present or 0
        plans = [(each, each.start <= now < each.end) for each in self._planned]
        if self._settled != (settled := (plans, dict(self.addresses))):
            self._settled = settled
            for case in self._cases.open:
                self._cases.tell(case)

    def dump(self) -> bytes:
        if not self._dumped:
            self.catch_up()
            self._by_minute.shrink(closing=False)
            self._dumped = self._state.dump()
        return self._dumped

    def _begin_judging(self) -> bool:
        self._dumped, self._settled = b"", None
        return self._is_on and not self._blindness()

    def _blindness(self) -> Incident | None:
        return next((each for each in self._log.open if each.kind == "blind"), None)

    def _end(self, incident: Incident, time: int, message: str) -> None:
        end = self._table.clock.shown(time)
        end = max(end, incident.start) if end and incident.start else end
        self._log.put(replace(incident, end=end, over=not end, message=message))

    def _expect(self, index: int) -> _Expected:
        table, models = self._table, self._models
        start, end = table.edges[index : index + 2].tolist()
        if self._expected and self._expected.start == start:
            return self._expected
        time, hours, is_short = table.time(index), (end - start) / HOUR_SECONDS, table.period <= HOUR
        expected = self._expected = _Expected(start, {}, {}, {}, {})
        for key in (SITE, *self._state.places.hosts()):
            usual = models.monitor("sessions", key, index).usual(time, hours)
            expected.rates[key], expected.excess[key] = usual.forecast.mean / hours, usual.forecast.excess
            # A long period shows nothing of the rhythm within it, so a quiet stretch may be just the night.
            expected.sure_rates[key] = is_short * usual.sure_rate / (1.0 + min(_GAP_DOUBT * usual.forecast.excess, 0.2))
            if self._modelled != "sessions" and key == SITE:
                usual = models.monitor(self._lead, SITE, index).usual(time, hours)
                expected.rates[LEAD], expected.excess[LEAD] = usual.forecast.mean / hours, usual.forecast.excess
                clumps = usual.sure_rate * is_short / REQUESTS_A_CLUMP
                if self._lead == "requests" and clumps > expected.sure_rates[SITE]:
                    expected.sure_rates[SITE], expected.by_requests = clumps, True
            if not usual.learning and (key == SITE or self._modelled == "sessions"):
                forecast = usual.forecast
                high = forecast.mean * (1.0 + _PREVIEW_FROM * forecast.relative_variance**0.5)
                expected.preview_from[key] = max(high, LEAST_CROWD) if self._modelled == "sessions" else high
        is_new = not expected.sure_rates[SITE] and SITE not in expected.preview_from
        if is_new and is_short and index and self._modelled == "sessions":
            # Sessions are not known yet, but the series that leads may be, from 0.1.
            sure = models.monitor(self._lead, SITE, index).usual(time, hours).sure_rate
            before = table.observation("sessions", SITE, index - 1)
            expected.sure_rates[SITE] = min(sure, (before.count or 0) / before.hours) / 3.0
        return expected

    def _next_preview(self, expected: _Expected, rows: Rows, start: int, end: int) -> tuple[int, dict[int, int]]:
        """The end of the first minute with a count high enough to preview, or else `end`, and the counts by then."""
        column, so_far = LOG_METRICS.index(self._modelled), self._state.so_far
        sums = {
            key: so_far.get(key, 0) + (rows.values[:, column] * (rows.key == key)).cumsum()
            for key in expected.preview_from
        }
        if not any(case.kind == "spike" and case.key == SITE for case in self._cases.open):
            for key, least in expected.preview_from.items():
                if so_far.get(key, 0) >= least:
                    end = start + MINUTE_SECONDS
                elif len(rows.time) and sums[key][-1] >= least:
                    end = min(end, rows.time.item(sums[key].searchsorted(least)) + MINUTE_SECONDS)
        taken = rows.time.searchsorted(end)
        return end, {key: sums[key].item(taken - 1) if taken else so_far.get(key, 0) for key in sums}

    def _preview_spike(self, index: int) -> None:
        self.catch_up()
        state, time, planned = self._state, self._table.time(index), self._models.is_planned(index)
        readings = {}
        for key, count in state.so_far.items():
            monitor = self._models.monitor(self._modelled, key, index)
            reading = monitor.preview(count, time, state.seconds / HOUR_SECONDS, planned=planned)
            readings[key] = reading if reading.alert and reading.alert.kind == "spike" else replace(reading, alert=None)
        if SITE in readings:
            self._by_period.preview(self._modelled, index, readings)
