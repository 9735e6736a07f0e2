"""Counts for every key of a site, with the evidence for incidents. docs/people.md defines each column."""

from collections.abc import Mapping
from functools import partial
from math import gcd

import numpy as np
import polars as pl

from feeds.access_logs.behaviour import Flag, Window, has, proxied
from feeds.access_logs.counted import Counted, Metrics, column, summed
from feeds.access_logs.dimensions import (
    CERTAIN,
    NO_KEY,
    PLACES,
    OwnNames,
    PathNames,
    WorkingPaths,
    ids_of,
    keys_named,
    places,
    text_ids,
)
from feeds.access_logs.groups import NEVER, Groups, among
from feeds.access_logs.requests import MACHINE, PAGE, Rules
from feeds.access_logs.stored_rows import Columns, take
from feeds.batch import (
    ACTIVE,
    DENIED,
    ERRORS,
    FAILED,
    LOG_TIME,
    MACHINES,
    PAGES,
    REQUESTS,
    SESSIONS,
    TIMED,
    Ints,
    Key,
    Mask,
    Rows,
)
from feeds.periods import HOUR, HOUR_SECONDS

KEY_COLUMNS = (*PLACES, "referrer")
SESSION_SECONDS = 30 * 60
PROXIED_SECONDS = 15  # behind a proxy, a client counts once in each stretch this long
SCAN_MISSES, SCAN_REQUESTS = 3, 4  # a client with that many misses among its last few requests is scanning
_LOGIN = r"(?i)(?:^|[/_.-])(?:log[_-]?[io]n|sign[_-]?in|xmlrpc|j_security_check)(?:$|[/_.-])"


class WholeSite:
    def __init__(self, rules: Rules, checkpoints: Mapping[str, bytes] | None) -> None:
        self._hash_key = rules.hash_key
        self._scripts_count = rules.options.metric == "requests"
        self._page_seconds = gcd(int((rules.options.every or HOUR).total_seconds()), 15 * 60)
        self._names, self._paths, self._own = PathNames(checkpoints), WorkingPaths(checkpoints), OwnNames(checkpoints)
        self.tables = (self._names.stored, self._paths.served, self._paths.missing, self._own.stored)

    def wanted(self, requests: pl.DataFrame) -> Mask:
        """The requests that may be people's, or failed logins."""
        kind = column(requests, "kind")
        wanted: Mask = (kind < MACHINE) | (kind == MACHINE) & (self._scripts_count | _posts(requests))
        return wanted

    def keys(self, requests: pl.DataFrame, chosen: Ints, new: Columns) -> Columns:
        """The chosen rows' KEY_COLUMNS, and their flags with how each was answered."""
        host, referrer = (
            text_ids(requests[name].gather(chosen), name, self._hash_key) for name in ("host", "referrer")
        )
        keys = places(requests["path"].gather(chosen), new["page"], host, self._hash_key)
        kind, status = column(requests, "kind")[chosen], column(requests, "status")[chosen]
        served = has(new["flags"], Flag.VIEW)
        if self._scripts_count:
            served = (status // 100 == 2) | (status == 304)
        missed = ((status == 403) | (status == 404) | (status == 410)) & ((kind == PAGE) | self._scripts_count)
        broken = self._paths.broken(new | keys, served, missed)
        facts = {
            Flag.SERVED: served,
            Flag.MISS: missed & ~broken,
            Flag.FAILURE: broken | (status >= 500),
            Flag.SCRAPER: (kind == MACHINE) & (not self._scripts_count),
        }
        for flag, fact in facts.items():
            new["flags"][fact] |= flag
        return keys | {"referrer": referrer}

    def count(self, requests: pl.DataFrame, chosen: Ints, window: Window, pages: Ints, totals: Metrics) -> Counted:
        rows, new, first_new = window.rows, window.new, window.first_new
        flags, time = rows["flags"], rows["time"]
        _excuse_machines(window, self._scripts_count)
        people, behind_proxy = ~has(flags, Flag.KNOWN), proxied(window)
        served, failures = (np.flatnonzero(people & has(flags, flag)) for flag in (Flag.SERVED, Flag.FAILURE))

        def first_in(seconds: int, among_rows: Ints, key: Ints | None) -> Mask:
            """For each new row, whether it is one of those rows, and its client's first at its key for that long."""
            who, when = rows["client"][among_rows], time[among_rows]
            before = Groups(who if key is None else who ^ key[among_rows]).earlier(when)
            first = when - before > seconds
            if (shared := behind_proxy[among_rows]).any():
                first |= shared & (when // PROXIED_SECONDS > before // PROXIED_SECONDS)
            result = np.zeros(len(time), bool)
            result[among_rows] = first
            return result[first_new:]

        took = requests["took"].gather(chosen).to_numpy()
        timed = took >= 0
        log_time = np.rint(100 * np.log1p(1000 * np.where(timed, took, 0).clip(max=86400))).astype(np.int32)
        status = column(requests, "status")[chosen]
        everywhere = {
            PAGES: pages[first_new:] > 0,
            ACTIVE: has(new["flags"], Flag.VIEW) & people[first_new:],
            DENIED: _failed_logins(requests, chosen),
        }
        below_hosts = {REQUESTS: np.ones(len(chosen), bool), ERRORS: status >= 500}
        parts = []
        for place in (None, *PLACES):
            key = rows[place] if place else None
            if key is not None and not key.any():
                continue
            metrics: dict[int, Ints | Mask] = {**everywhere, FAILED: first_in(HOUR_SECONDS, failures, key)}
            if place != "path":
                sessions = first_in(SESSION_SECONDS, served, key)
                metrics |= {SESSIONS: sessions, TIMED: sessions & timed, LOG_TIME: sessions * log_time}
            if place is None:
                self._flag_outside(requests, chosen, window, served, metrics[SESSIONS], behind_proxy)
            elif place != "host":
                metrics |= below_hosts
            if place == "section":
                statuses = ids_of(status.astype(np.int64) * 0x2545F4914F6CDD1D, "status", new[place]) * metrics[FAILED]
                parts.append(summed(new["time"], statuses, {FAILED: metrics[FAILED]}))
            seconds = self._page_seconds if place == "path" else 60
            parts.append(summed(new["time"], new[place] if place else None, metrics, seconds))
            if len(back := np.flatnonzero(pages[:first_new])):
                parts.append(summed(time[back], None if key is None else key[back], {PAGES: pages[back]}, seconds))

        referrers = rows["referrer"] * has(flags, Flag.REFERRED)
        referred = first_in(SESSION_SECONDS, served[referrers[served] != 0], referrers)
        parts.append(summed(time, referrers, {PAGES: pages, SESSIONS: np.append(np.zeros(first_new, bool), referred)}))

        machines = (column(requests, "kind") == MACHINE) & (not self._scripts_count)
        machines[chosen] = ~people[first_new:]
        every_time, totals = column(requests, "time"), {**totals, MACHINES: machines}
        parts.append(summed(every_time, None, totals))
        parts.append(summed(every_time, text_ids(requests["host"], "host", self._hash_key), totals))
        by_machines = requests.select("time", "address", "peer", pl.col("agent").fill_null("no agent")).filter(machines)
        agents = text_ids(by_machines["agent"], "machine", self._hash_key)
        parts.append(summed(every_time[machines], agents, {MACHINES: machines[machines]}))

        def names(ids: Ints) -> dict[int, Key]:
            if not len(ids):
                return {}
            named = partial(keys_named, wanted=ids)
            visited = new["host"] * (has(new["flags"], Flag.SERVED) & people[first_new:])
            return (
                self._names.of(ids, new, requests["path"].gather(chosen))
                | named(visited, "host", requests["host"].gather(chosen))
                | named(referrers[first_new:], "referrer", requests["referrer"].gather(chosen))
                | named(agents, "machine", by_machines["agent"])
                | (named(statuses, "status", pl.Series(status), parents=new["section"]) if new["section"].any() else {})
            )

        return Counted(Rows.joined(parts), names=names, addresses=_busiest(by_machines, agents))

    def _flag_outside(
        self, requests: pl.DataFrame, chosen: Ints, window: Window, served: Ints, sessions: Ints | Mask, shared: Mask
    ) -> None:
        """Flags the new views that came from another site."""
        rows, first_new = window.rows, window.first_new
        moved_on = Groups(rows["client"][served]).earlier(rows["path"][served]) != rows["path"][served]
        moved_on, served = moved_on[served >= first_new], served[served >= first_new]
        score = np.where(sessions[served - first_new], -2, moved_on) * ~shared[served]
        referred = rows["referrer"][served] != NO_KEY
        # Each of the log's hosts is voted in at its first view, with and without its "www.".
        firsts = served[Groups(rows["host"][served]).firsts()]
        hosts = requests["host"].gather(chosen[firsts - first_new]).str.strip_prefix("www.")
        own = text_ids(pl.concat([hosts, "www." + hosts]), "referrer", self._hash_key)
        voters = np.concatenate((firsts, firsts, served[referred]))
        votes = {
            "key": np.append(own, rows["referrer"][served[referred]]),
            "score": np.append(np.full(len(own), CERTAIN), score[referred]),
            "time": rows["time"][voters],
        }
        order = np.argsort(voters, kind="stable")
        rows["flags"][voters[order][self._own.outside(take(votes, order))]] |= Flag.REFERRED


def _posts(requests: pl.DataFrame) -> Mask:
    if "post" not in requests.columns:
        return column(requests, "kind") == 1
    return requests["post"].fill_null(False).to_numpy()


def _failed_logins(requests: pl.DataFrame, chosen: Ints) -> Mask:
    denied = _posts(requests)[chosen]
    status = pl.col("status")
    # A login form that fails is usually shown again, where one that succeeds redirects.
    shown_again = (status.is_between(200, 299) | status.is_in([400, 422])) & pl.col("path").str.contains(_LOGIN)
    posts = requests.select("status", "path")[chosen[denied]]
    denied[denied] = posts.select((status.is_in([401, 403, 429]) | shown_again).fill_null(False)).to_series().to_numpy()
    return denied


def _excuse_machines(window: Window, scripts_count: bool) -> None:
    """A failure is not a person's if its client is trying paths that do not exist, or posts without viewing a page."""
    rows = window.rows
    failures = np.flatnonzero(has(window.new["flags"], Flag.FAILURE)) + window.first_new
    theirs = np.flatnonzero(among(rows["client"], rows["client"][failures]))
    clients, time, flags = Groups(rows["client"][theirs]), rows["time"][theirs], rows["flags"][theirs]
    missed = np.where(has(flags, Flag.MISS), time, NEVER)
    misses = np.sum([time - clients.earlier(missed, back + 1) < HOUR_SECONDS for back in range(SCAN_REQUESTS)], axis=0)
    excused = misses >= SCAN_MISSES
    if not scripts_count:
        excused |= ~has(flags, Flag.ASKED) & (time - clients.latest(has(flags, Flag.VIEW), time) > 2 * HOUR_SECONDS)
    rows["flags"][theirs[excused & (theirs >= window.first_new)]] &= ~Flag.FAILURE


def _busiest(by_machines: pl.DataFrame, agents: Ints) -> dict[int, str]:
    """For each agent, the address that made most of its requests, if one did."""
    clients, by_agent = Groups(agents ^ column(by_machines, "address")), Groups(agents)
    firsts = clients.firsts()
    firsts = firsts[2 * clients.sizes() > by_agent.sizes()[by_agent.labels()[firsts]]]
    peers = zip(agents[firsts].tolist(), by_machines["peer"].gather(firsts), strict=True)
    return {agent: peer for agent, peer in peers if peer}
