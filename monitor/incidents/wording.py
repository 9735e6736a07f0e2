"""Gives a case its figures and its sentences."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from feeds.batch import (
    ACTIVE,
    DENIED,
    ERRORS,
    FAILED,
    LOG_TIME,
    MACHINES,
    REQUESTS,
    SESSIONS,
    SITE,
    TIMED,
    Keyed,
    dimension_of,
    milliseconds_of,
)
from feeds.periods import DAY
from feeds.table import CountTable
from monitor.formatting import format_duration, format_response_time, format_time, noun_of, plural
from monitor.incidents.causes import (
    can_be_added,
    cause_of_change,
    failing_parts,
    largest,
    listed,
    mostly,
    name_of,
    statuses_at,
)
from monitor.incidents.cost import Cost, Visit, against_usual, of_failures
from monitor.incidents.incident import Incident
from monitor.incidents.places import (
    DENIED_RATE,
    FAILURE_SHARE,
    MACHINE_RATE,
    REQUEST_RATE,
    RESPONSE_TIME,
)
from monitor.incidents.recent import LEAD
from monitor.incidents.severity import Muting, machines_matter, severity_of
from monitor.incidents.state import CRAWLING, FAILING, FALLING, LOGINS, SLOW, Case, State

_ENDINGS = {
    "accepted": ". It is now accepted as the new level",
    "retired": ". It is no longer followed",
    "merged": ". It goes on as part of a wider incident",
}
_TRICKLE = 0.05  # of the usual visitors, which is still silence
_EDGE_SECONDS = 30
_PEOPLE_LEFT = 0.25  # page views for each of a spike's extra visitors; with fewer, machines' were taken back


class Wording:
    def __init__(
        self, table: CountTable, state: State, noun: str, muting: Muting, addresses: Mapping[int, str]
    ) -> None:
        self._table, self._state, self._noun, self._muting, self._addresses = table, state, noun, muting, addresses

    def __call__(self, case: Case) -> Incident:
        shown, (start, end) = self._table.clock.shown, _span(case)
        incident = Incident(
            id=case.id,
            kind=case.kind,
            severity=severity_of(case),
            where=self._where(case.key),
            start=shown(start),
            end=None if end is None else shown(end),
            raised=shown(case.raised),
            key=case.key,
            over=case.end is not None and self._table.clock.timeless,
        )
        if case.test is None:
            incident = self._change(case, incident)
        else:
            describe = {
                FAILING: self._failing,
                FALLING: self._falling,
                SLOW: self._slow,
                LOGINS: self._logins,
                CRAWLING: self._crawling,
            }[case.test]
            incident = describe(case, incident, self._state.recent.totals(case.start, self._state.end_of(case)))
        message = incident.message + _ENDINGS.get(case.ending, "")
        if self._muting.covers(case):
            return replace(incident, severity="note", message=f"{message}. It is within a planned event")
        return replace(incident, message=message)

    def _change(self, case: Case, incident: Incident) -> Incident:
        table, rising = self._table, case.kind == "spike"
        until = min(case.counted, case.end or case.counted)
        first, stop = max(table.index_at(case.start), 0), table.index_at(until - 1) + 1
        noun, observed, visit, cause = self._noun, case.observed, Visit(), ""
        if case.metric == "sessions":
            noun, visit = noun_of("pages", logs=True), Visit.at(self._state.places, case.key)
            observed = int(table.series("pages", case.key, first, stop).clip(0).sum())
        turns = [turn for turn in (case.onset, case.recovery) if turn]
        observed = max(observed + sum(turn.views for turn in turns), 0)
        usual = max(case.usual + sum(turn.usual for turn in turns), 0.0)
        cost = against_usual(observed, usual, case.excess, stop - first, visit)
        if rising and case.metric == "sessions" and observed - cost.usual < _PEOPLE_LEFT * (case.observed - case.usual):
            message = (
                f"{plural(case.observed, 'visitor')} came {self._when(case)}, but the extra ones proved to be machines"
            )
            return replace(incident, severity="note", observed=observed, usual=round(cost.usual, 1), message=message)
        subject = self._subject(case.key)
        if case.members:
            subject = plural(len(case.members), "key")
            cause = f"Among them are {listed(name_of(table, key) for key in case.members[:3])}"
        elif case.metric in ("sessions", "pages") and case.kind != "silence":
            cause = cause_of_change(table, case.key, first, stop, case.usual * visit.mean, rising)
        figures = f"{_some(observed, noun)} {self._when(case)}, {_usually(cost.usual)}"
        if case.key == SITE and not case.members:
            message = figures[0].upper() + figures[1:]
        else:
            message = f"{subject} {'had' if case.end or case.members else 'has had'} {figures}"
        return replace(_with_cost(incident, cost), unit=f"{noun}s", message=message, cause=cause)

    def _failing(self, case: Case, incident: Incident, totals: Keyed) -> Incident:
        table, places, counts = self._table, self._state.places, totals.at(case.key)
        failed, visitors = counts[FAILED], counts[FAILED] + counts[SESSIONS]
        statuses = statuses_at(table, totals, case.key, failed)
        common = [str(status) for status, count in statuses.most_common(2) if count >= 0.2 * statuses.total()]
        error = " or ".join(common) or "an error"
        got = f"{failed:,} of {plural(visitors, 'visitor')} got {error} {self._when(case)}"
        if is_partial := not can_be_added(failed, served := counts[SESSIONS]):
            others = f"{served:,} {'was' if served == 1 else 'were'} served a page"
            got = f"{plural(failed, 'visitor')} got {error} {self._when(case)}, and {others}"
        visit = Visit.at(places, case.key)
        anyway = places.usual(FAILURE_SHARE, case.key) * visitors
        cost = of_failures(
            counts[ACTIVE], round(max(failed - anyway, 0)), counts[ERRORS] if is_partial else None, visit
        )
        is_known = self._state.places.hours.item(0) > 168 and dimension_of(case.key) in ("site", "host")
        if is_known and failed > 0.9 * visitors:
            # An outage keeps some visitors away unseen, but in a crowd far more than the usual ones were seen.
            usual = against_usual(counts[ACTIVE], *self._due(case), self._periods(case), visit)
            cost = cost if cost.low > usual.high else usual
        return replace(
            _with_cost(incident, cost),
            message=f"{self._subject(case.key)} {_is(case)} failing: {got}",
            cause=failing_parts(table, totals, case.key),
            statuses=dict(statuses),
        )

    def _falling(self, case: Case, incident: Incident, totals: Keyed) -> Incident:
        table, places, counts = self._table, self._state.places, totals.at(case.key)
        dimension, noun, came = dimension_of(case.key), "visitor", counts[SESSIONS]
        due, excess = self._due(case)
        visit, views = Visit.at(places, case.key), counts[ACTIVE]
        if dimension == "referrer":  # it brings whole visits, though only their first views name it
            visit = Visit.at(places, SITE)
            views = round(came * visit.mean)
        elif dimension == "site" and self._noun == "request" and not counts[ACTIVE] + counts[SESSIONS]:
            usual = self._state.recent.usual(LEAD, case.start, self._state.end_of(case))
            if 2 * counts[REQUESTS] <= usual[0]:  # or else they come as ever, and are refused
                incident, (due, excess) = replace(incident, unit="requests"), usual
                noun, visit, came, views = "request", Visit(), counts[REQUESTS], counts[REQUESTS]
        incident = _with_cost(incident, against_usual(views, due, excess, self._periods(case), visit))
        verb = f"{'' if case.end else 'has '}{'sent' if dimension == 'referrer' else 'had'}"
        message = f"{self._subject(case.key)} {verb} {_some(came, noun)} {self._when(case)}, {_usually(due)}"
        # A silence begins and ends within a minute, and those two minutes' visitors do not make it a drop.
        at_edges = _EDGE_SECONDS / max(case.end - case.start, 60) if case.end else 0.0
        if dimension not in ("site", "host") or counts[SESSIONS] > (_TRICKLE + at_edges) * due:
            return replace(incident, message=message)
        requests, were = counts[REQUESTS], "were" if case.end else "are"
        if requests <= counts[ACTIVE] + 2:
            cause = "Requests stopped" if case.end else "Requests have stopped"
        elif 2 * counts[ERRORS] >= requests:
            statuses = statuses_at(table, totals, case.key, requests)
            status = next(iter(statuses.most_common(1)), ("with a server error",))[0]
            cause = f"Requests {were} still arriving, and {were} answered {status}"
        elif 2 * counts[MACHINES] >= requests:
            cause = f"Only machines {were} still making requests"
        else:
            cause = f"Requests {were} still arriving, but nobody {_is(case)} being served a page"
        return replace(incident, kind="silence", message=message, cause=cause)

    def _slow(self, case: Case, incident: Incident, totals: Keyed) -> Incident:
        counts = totals.at(case.key)
        took = _response_time(counts[LOG_TIME] / max(counts[TIMED], 1))
        usual = _response_time(self._state.places.usual(RESPONSE_TIME, case.key))
        waited = f"{plural(counts[TIMED], 'visitor')} waited about {took} {self._when(case)}, where {usual} is usual"
        message = f"{self._subject(case.key)} {_is(case)} slow: {waited}"
        return replace(incident, observed=counts[ACTIVE], message=message)

    def _logins(self, case: Case, incident: Incident, totals: Keyed) -> Incident:
        count, usual = totals.at(case.key)[DENIED], self._usual(case, DENIED_RATE)
        had = f"{'had' if case.end else 'has had'} {plural(count, 'failed login')}"
        agent, address, _ = self._busiest_machine(totals) if CRAWLING in self._beside(case) else ("", "", 0.0)
        where = mostly(self._table, largest(self._table, totals, DENIED, case.key, "section"), count)
        return replace(
            incident,
            observed=count,
            usual=round(usual, 1),
            message=f"{self._subject(case.key)} {had} {self._when(case)}, {_usually(usual)}",
            cause=". ".join(filter(None, (where, agent))),
            address=address,
        )

    def _crawling(self, case: Case, incident: Incident, totals: Keyed) -> Incident:
        count, usual, beside = totals.at(SITE)[MACHINES], self._usual(case, MACHINE_RATE), self._beside(case)
        cause, address, share = self._busiest_machine(totals)
        minutes = self._state.recent.minutes(case.start, self._state.end_of(case))
        matters = machines_matter(count, self._usual(case, REQUEST_RATE), minutes, share, beside)
        made = f"{'made' if case.end else 'have made'} {plural(count, 'request')}"
        return replace(
            incident,
            severity="warning" if matters else "note",
            observed=count,
            usual=round(usual, 1),
            message=f"Machines {made} {self._when(case)}, {_usually(usual)}",
            cause=cause,
            address=address,
        )

    def _beside(self, case: Case) -> set[int | None]:
        """The tests of the cases that overlap it."""
        return {
            each.test
            for each in self._state.cases
            if case.start < (each.end or math.inf) and each.start < self._state.end_of(case)
        }

    def _busiest_machine(self, totals: Keyed) -> tuple[str, str, float]:
        """A sentence about it, its address if it has just one, and its share of the machines' requests."""
        site = totals.at(SITE)
        for key, count in largest(self._table, totals, MACHINES, SITE, "machine")[:1]:
            share = count / max(site[MACHINES], count)
            sentence = f"{name_of(self._table, key)} made {count / max(site[REQUESTS], count):.0%} of all requests"
            return f"The agent {sentence}", self._addresses.get(key, "") if share > 0.5 else "", share
        return "", "", 0.0

    def _due(self, case: Case) -> tuple[float, float]:
        return self._state.usual_visitors(self._table, case.key, case.start, self._state.end_of(case))

    def _periods(self, case: Case) -> float:
        return (self._state.end_of(case) - case.start) / self._table.period.total_seconds()

    def _usual(self, case: Case, rate: int) -> float:
        return self._state.places.usual(rate, case.key) * self._state.recent.minutes(
            case.start, self._state.end_of(case)
        )

    def _where(self, key: int) -> str:
        """A section has its host before it only if another host has one of that name."""
        keys = self._table.keys
        if dimension_of(key) != "section" or key not in keys:
            return self._table.name(key)
        names = [keys[each].name for each in self._state.places.keys.tolist() if each in keys]
        return keys[key].name if names.count(keys[key].name) < 2 else self._table.name(key)

    def _subject(self, key: int) -> str:
        return "The site" if key == SITE else name_of(self._table, key) or "One part of the site"

    def _when(self, case: Case) -> str:
        start, end = _span(case)
        lasted = timedelta(seconds=(end or case.counted or self._state.now) - start)
        time = format_time(self._table.clock.shown(start))
        if self._table.period >= DAY and case.test is None:
            time = time[:10]
        elif lasted < DAY / 2:
            time = time[11:]
        if time and not end:
            return f"since {time}"
        return f"in {format_duration(lasted)}" + (time and f" from {time}")


def _span(case: Case) -> tuple[int, int | None]:
    return case.onset.time if case.onset else case.start, case.recovery.time if case.recovery else case.end


def _with_cost(incident: Incident, cost: Cost) -> Incident:
    lost, low, high = (round(each - cost.observed, 1) for each in (cost.usual, cost.low, cost.high))
    return replace(
        incident, observed=cost.observed, usual=round(cost.usual, 1), lost=lost, lost_low=low, lost_high=high
    )


def _some(count: int, noun: str) -> str:
    return plural(count, noun) if count else f"no {noun}s"


def _is(case: Case) -> str:
    return "was" if case.end else "is"


def _usually(count: float) -> str:
    return f"where {f'about {count:,.0f}' if count >= 0.5 else 'none'} would be usual"


def _response_time(log_time: float) -> str:
    return format_response_time(float(milliseconds_of(log_time)) / 1000)
