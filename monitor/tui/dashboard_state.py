"""All that the screen shows: the data so far, and the user's choices. It knows no widget."""

import math
from collections.abc import Sequence

import numpy as np

from feeds.batch import SITE
from feeds.periods import DAY, HOUR, HOUR_SECONDS, MINUTE_SECONDS, WEEK
from monitor.bayes.gamma import Gamma
from monitor.events import Status
from monitor.formatting import format_time, shortened
from monitor.incidents.log import worst_first
from monitor.planned import Planned
from monitor.tui.history import ShownPeriod
from monitor.tui.labels import TOO_QUIET, WAITING
from monitor.tui.overview import Overview
from monitor.tui.shown_incidents import ShownIncident

_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
_ZOOMS = {"day": DAY, "week": WEEK, "month": 31 * DAY, "year": 366 * DAY, "decade": 3653 * DAY}
_FEWEST_IN_VIEW = 24
_WHILE = {"silence": "silent", "drop": "down", "failing": "failing"}


class DashboardState:
    def __init__(self, overview: Overview) -> None:
        self.overview, self.history = overview, overview.history
        self.status = Status()
        self.tab = "live"
        self.key = SITE  # of the series that is to lead. The overview follows.
        self.level = overview.history.level
        self.overall_leads = False
        self.cursor: int | None = None  # the period chosen; None follows the latest
        self._zoom = 1  # the place among the zooms, or -1 for minutes

    def absorb(self, overview: Overview, status: Status) -> None:
        # The cursor keeps its time, since another series may begin at another.
        has_cursor = self.cursor is not None and len(overview.history) > 0
        self.cursor = overview.history.index_at(self.period.start) if has_cursor else None
        self.overview, self.history, self.status = overview, overview.history, status

    @property
    def unit(self) -> str:
        return self.overview.unit

    @property
    def is_learning(self) -> bool:
        """Of the whole site's model, whichever series leads."""
        site, period = self.overview.site, self.period
        return (site[site.index_at(period.start)] if self.overview.name and len(site) else period).reading.learning

    def titled(self, title: str) -> str:
        """With the name of the series that leads, unless that is the whole site."""
        return f"{shortened(self.overview.name, 24)} · {title}" if self.overview.name else title

    @property
    def index(self) -> int:
        """Of the period whose numbers are shown."""
        return len(self.history) - 1 if self.cursor is None else self.cursor

    @property
    def period(self) -> ShownPeriod:
        return self.history[self.index]

    @property
    def shown(self) -> ShownPeriod | None:
        """That period, or None until there is a count, since the prior alone says nothing about this site."""
        first = self.history.first_known
        is_informed = first is not None and first <= self.index
        return self.period if len(self.history) and (is_informed or self.period.count is not None) else None

    @property
    def why_empty(self) -> str:
        return TOO_QUIET if self.overview.name and len(self.history) else WAITING

    @property
    def is_running(self) -> bool:
        """Whether the period shown is the one that is still open."""
        return bool(self.history.running) and self.index == len(self.history) - 1

    @property
    def is_now(self) -> bool:
        """Whether the screen describes the present moment, and not a whole period of the past."""
        return self.cursor is None and self.overview.is_latest

    @property
    def _span(self) -> tuple[int, int]:
        if self.is_now or not len(self.history):
            return self.overview.now, self.overview.now + 1
        return self.period.start, self.period.end

    @property
    def incidents(self) -> list[ShownIncident]:
        """Those open now, or else those of the period shown, anywhere on the site. The worst is first."""
        span, is_now = self._span, self.is_now
        found = {
            each.incident.id: each
            for each in self.overview.incidents
            if (each.end is None if is_now else each.overlaps(*span))
        }
        return [found[incident.id] for incident in worst_first(each.incident for each in found.values())]

    @property
    def own_incidents(self) -> Sequence[ShownIncident]:
        """Of any time, for the timeline of the series that leads."""
        overview = self.overview
        return [each for each in overview.incidents if not overview.name or each.incident.key in overview.lineage]

    @property
    def planned(self) -> Planned | None:
        start, end = self._span
        return next((each for each in self.overview.planned if each.start < end and each.end > start), None)

    def bears_on_series(self, shown: ShownIncident) -> bool:
        """Whether it changes the count of the series that leads."""
        return shown.incident.key in self.overview.lineage and shown.incident.changes_counts

    @property
    def outage(self) -> ShownIncident | None:
        return next((e for e in self.incidents if self.bears_on_series(e) and e.incident.kind != "spike"), None)

    def beliefs(self, period: ShownPeriod) -> list[tuple[str, Gamma]]:
        """The rates with their names, the leading one first."""
        overall = ("Overall rate", period.reading.overall)
        if self.overview.steady:
            return [overall]
        now = ("Rate now" if self.cursor is None and not self.status.blind else "Rate then", period.reading.posterior)
        if (outage := self.outage) and period.count is not None and (rate := self._rate_during(outage, period)):
            now = (f"Rate while {_WHILE[outage.incident.kind]}", rate)
        return [overall, now] if self.overall_leads else [now, overall]

    def _rate_during(self, outage: ShownIncident, period: ShownPeriod) -> Gamma | None:
        """From its own counts alone, in the last hour or period. The model's rate rests on the good times before."""
        end = min(period.end, outage.end or period.end, self.overview.now)
        start, minutes = max(outage.start, min(period.start, end - HOUR_SECONDS)), self.overview.minutes
        if minutes and minutes.metric != "sessions" and minutes.start <= start:
            first, stop = -((minutes.start - start) // MINUTE_SECONDS), (end - minutes.start) // MINUTE_SECONDS
            if len(counts := minutes.values[first:stop]):
                return Gamma(float(np.sum(counts)) + 0.5, len(counts) / 60)
        if outage.incident.kind == "silence" and (outage.start > period.start or end < period.end):
            return Gamma(0.5, max(end - start, MINUTE_SECONDS) / HOUR_SECONDS)
        if outage.start > period.start or (outage.end or period.end) < period.end:
            return None  # its minutes are gone, and the period's count includes good times
        return Gamma((period.count or 0) + 0.5, period.hours)

    def today(self) -> tuple[int, float | None] | None:
        """The count from midnight to the end of the period shown, and what is usual if that is known yet."""
        time, history = self.period.reading.time, self.history
        if time is None or self.overview.period > DAY:
            return None
        midnight = self.overview.clock.seconds(time.replace(hour=0, minute=0, second=0, tzinfo=None))
        periods = [history[index] for index in range(history.index_at(midnight), self.index + 1)]
        known = [period for period in periods if period.count is not None]
        is_learned = all(period.foreseen and not period.reading.learning for period in known)
        usual = sum(period.reading.usual for period in known) if is_learned else None
        return (sum(period.count or 0 for period in known), usual) if known else None

    @property
    def period_hours(self) -> float:
        return self.overview.period / HOUR

    def totals_at(self, index: int) -> tuple[int, float]:
        """The visits and hours that the steady model had seen by then."""
        overall, prior = self.history[index].reading.overall, self.overview.prior
        return round(overall.shape - prior.shape), overall.rate - prior.rate

    def label_at(self, index: int) -> str:
        time = self.history[index].reading.time
        if time is None:
            return f"#{index + 1:,}"
        return f"{time:%a} {format_time(time)[: 10 if self.overview.period >= DAY else None]}"

    def next_level(self) -> None:
        levels = sorted({*_LEVELS, self.history.level})
        self.level = levels[(levels.index(self.level) + 1) % len(levels)]

    @property
    def zoom(self) -> tuple[str, int]:
        """Its name, and how many periods it spans: a day, a week or all, unless the periods are too long for those."""
        spans = [(name, math.ceil(span / self.overview.period)) for name, span in _ZOOMS.items()]
        fitting = [(name, span) for name, span in spans if span >= _FEWEST_IN_VIEW]
        name, span = [*fitting[:2], ("all", len(self.history))][max(self._zoom, 0)]
        return name, max(min(span, len(self.history)), _FEWEST_IN_VIEW)

    @property
    def _has_minutes(self) -> bool:
        return bool((minutes := self.overview.minutes) and minutes.start < self._span[1])

    @property
    def shows_minutes(self) -> bool:
        return self._zoom < 0 and self._has_minutes

    def next_zoom(self) -> None:
        """A week, all, a day, and then the minutes where there are any."""
        self._zoom = -1 if self._zoom == 0 and self._has_minutes else (max(self._zoom, 0) + 1) % 3

    @property
    def window(self) -> range:
        """The periods on the timeline: around the one shown, as far as there are any."""
        span = self.zoom[1]
        start = max(min(self.index - span // 2, len(self.history) - span), 0)
        return range(start, start + span)

    def choose(self, index: int) -> None:
        """Move the cursor. Moving past the latest period follows it again."""
        self.cursor = max(index, 0) if max(index, 0) < len(self.history) else None
