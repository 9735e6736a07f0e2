"""Counts every metric for every key of a site."""

from collections.abc import Iterator, Mapping
from math import gcd

import numpy as np
import polars as pl

from feeds import batch
from feeds.access_logs.behaviour import Flag, Window, has
from feeds.access_logs.counted import Counted, Metrics, column, summed
from feeds.access_logs.dimensions import NO_KEY, PLACES, OwnNames, PathNames, keys_named, places, status_ids, text_ids
from feeds.access_logs.evidence import People, WorkingPaths, failed_logins
from feeds.access_logs.groups import Groups
from feeds.access_logs.requests import MACHINE, PAGE, Rules
from feeds.access_logs.stored_rows import Columns
from feeds.batch import Ints, Key, Mask, Rows
from feeds.periods import DAY_SECONDS, HOUR, MINUTE_SECONDS


class WholeSite:
    def __init__(self, rules: Rules, checkpoints: Mapping[str, bytes] | None) -> None:
        self._hash_key = rules.hash_key
        self._all_requests = rules.options.metric == "requests"
        self._page_seconds = gcd(int((rules.options.every or HOUR).total_seconds()), 15 * MINUTE_SECONDS)
        self._names, self._paths, self._own = PathNames(checkpoints), WorkingPaths(checkpoints), OwnNames(checkpoints)
        self.tables = (self._names.stored, self._paths.served, self._paths.missing, self._own.stored)

    def keys(self, requests: pl.DataFrame, new: Columns) -> Columns:
        """The new rows' ids, and their flags with how each was answered."""
        keys = places(requests["path"], new["page"], text_ids(requests["host"], "host", self._hash_key), self._hash_key)
        kind, status = column(requests, "kind"), column(requests, "status")
        counts = (kind == PAGE) | self._all_requests
        served = counts & ((status // 100 == 2) | (status == 304))
        missed = counts & ((status == 403) | (status == 404) | (status == 410))
        # The root answers any query, so a miss on one, such as a scanner's /?author=9, says nothing of the root.
        probes = (requests["path"] == "/").fill_null(False).to_numpy() & (new["target"] != new["page"])
        broken = self._paths.broken(new | keys, served, missed & ~probes)
        flags = new["flags"] | served * Flag.SERVED
        flags[missed & ~broken] |= Flag.MISS
        flags[broken | (status >= 500)] |= Flag.FAILURE
        flags[kind == MACHINE] |= Flag.SCRAPER
        return keys | {"referrer": text_ids(requests["referrer"], "referrer", self._hash_key), "flags": flags}

    def count(
        self, every: pl.DataFrame, totals: Metrics, chosen: Ints, requests: pl.DataFrame, window: Window
    ) -> Counted:
        """`totals` are those of every request. The `chosen` among them are `requests`, and the window's new rows."""
        people, new, first_new = People(window, self._all_requests), window.new, window.first_new
        known = has(new["flags"], Flag.KNOWN)
        parts = list(self._by_place(requests, window, people))

        failed = people.failures(window.rows["section"])
        statuses = status_ids(column(requests, "status"), new["section"]) * failed
        parts.append(summed(new["time"], statuses, {batch.FAILED: failed}))

        self._flag_referred(requests["host"], window, people)
        referrers = window.rows["referrer"] * has(window.rows["flags"], Flag.REFERRED)
        sessions = np.pad(people.sessions(referrers), (first_new, 0))
        parts.append(
            summed(window.rows["time"], referrers, {batch.PAGES: window.page_changes(), batch.SESSIONS: sessions})
        )

        machines = column(every, "kind") == MACHINE
        machines[chosen] = known
        time, totals = column(every, "time"), {**totals, batch.MACHINES: machines}
        by_machines = every.select("address", "peer", pl.col("agent").fill_null("unknown agent")).filter(machines)
        agents = text_ids(by_machines["agent"], "machine", self._hash_key)
        parts.append(summed(time, None, totals))
        parts.append(summed(time, text_ids(every["host"], "host", self._hash_key), totals))
        parts.append(summed(time[machines], agents, {batch.MACHINES: machines[machines]}))

        def names(ids: Ints) -> dict[int, Key]:
            visited = new["host"] * (has(new["flags"], Flag.SERVED) & ~known)
            return (
                self._names.of(ids, new, requests["path"])
                | keys_named(ids, visited, "host", requests["host"])
                | keys_named(ids, referrers[first_new:], "referrer", requests["referrer"])
                | keys_named(ids, agents, "machine", by_machines["agent"])
                | keys_named(ids, statuses, "status", requests["status"], new["section"])
            )

        return Counted(Rows.joined(parts), names=names, addresses=_busiest_addresses(by_machines, agents))

    def _by_place(self, requests: pl.DataFrame, window: Window, people: People) -> Iterator[Rows]:
        rows, new, first_new, pages = window.rows, window.new, window.first_new, window.page_changes()
        taken_back = np.flatnonzero(pages[:first_new])
        took = requests["took"].to_numpy()
        timed = took >= 0
        log_time = np.rint(100 * np.log1p(1000 * np.where(timed, took, 0).clip(max=DAY_SECONDS))).astype(np.int32)
        everywhere = {
            batch.PAGES: pages[first_new:] > 0,
            batch.ACTIVE: new["flags"] & (Flag.VIEW | Flag.KNOWN) == Flag.VIEW,
            batch.DENIED: failed_logins(requests),
        }
        # The site's and the hosts' own requests are counted with the assets and the machines.
        by_path = {batch.REQUESTS: np.ones(len(took), bool), batch.ERRORS: column(requests, "status") >= 500}
        for place in ("site", *(place for place in PLACES if rows[place].any())):
            key = np.zeros(len(pages), np.int64) if place == "site" else rows[place]
            metrics: dict[int, Ints | Mask] = {**everywhere, batch.FAILED: people.failures(key)}
            if place not in ("site", "host"):
                metrics |= by_path
            if place != "path":
                sessions = people.sessions(key)
                metrics |= {
                    batch.SESSIONS: sessions,
                    batch.TIMED: sessions & timed,
                    batch.LOG_TIME: sessions * log_time,
                }
            seconds = self._page_seconds if place == "path" else MINUTE_SECONDS
            for part, added in (slice(first_new, None), metrics), (taken_back, {batch.PAGES: pages[taken_back]}):
                yield summed(rows["time"][part], None if place == "site" else key[part], added, seconds)

    def _flag_referred(self, hosts: pl.Series, window: Window, people: People) -> None:
        """Flags the new views that came from another site."""
        rows, first_new, served = window.rows, window.first_new, people.served
        moved_on = Groups(rows["client"][served]).earlier(rows["path"][served]) != rows["path"][served]
        moved_on, served = moved_on[served >= first_new], served[served >= first_new]
        landed = people.sessions(np.zeros_like(rows["time"]))[served - first_new]
        # Behind a proxy nobody can be seen to land, so only the log's hosts tell the site's own names.
        score = np.where(people.proxied[served], -1 * (rows["host"][served] != NO_KEY), np.where(landed, -2, moved_on))
        votes = {"key": rows["referrer"][served], "score": score, "time": rows["time"][served]}
        firsts = np.sort(Groups(rows["host"][served]).firsts())
        own = text_ids(hosts.gather(served[firsts] - first_new).str.strip_prefix("www."), "referrer", self._hash_key)
        rows["flags"][served[self._own.outside(votes, own, firsts)]] |= Flag.REFERRED


def _busiest_addresses(by_machines: pl.DataFrame, agents: Ints) -> dict[int, str]:
    """For each agent, the address that made most of its requests, if one did."""
    clients, by_agent = Groups(agents ^ column(by_machines, "address")), Groups(agents)
    firsts = clients.firsts()
    firsts = firsts[2 * clients.sizes() > by_agent.sizes()[by_agent.labels()[firsts]]]
    peers = zip(agents[firsts].tolist(), by_machines["peer"].gather(firsts), strict=True)
    return {agent: peer for agent, peer in peers if peer}
