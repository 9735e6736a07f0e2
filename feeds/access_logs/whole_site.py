"""Counts every metric for every key of a site."""

from collections.abc import Mapping
from math import gcd

import numpy as np
import polars as pl

from feeds import batch
from feeds.access_logs.behaviour import Flag, Window, has
from feeds.access_logs.counted import Amounts, Counted, Sums
from feeds.access_logs.dimensions import NO_KEY, PLACES, Texts, rows_of, status_ids, text_ids
from feeds.access_logs.evidence import People, WorkingPaths
from feeds.access_logs.groups import Columns, Groups
from feeds.access_logs.naming import OwnNames, PathNames, keys_named
from feeds.access_logs.requests import MACHINE, PAGE, Rules, is_error, is_served
from feeds.batch import Ints, Key, Mask
from feeds.periods import DAY_SECONDS, HOUR, MINUTE_SECONDS, QUARTER_SECONDS


class WholeSite:
    def __init__(self, rules: Rules, checkpoints: Mapping[str, bytes] | None) -> None:
        self._hash_key = rules.hash_key
        self._all_requests = rules.options.metric == "requests"
        self._page_seconds = gcd(int((rules.options.every or HOUR).total_seconds()), QUARTER_SECONDS)
        self._names, self._paths, self._own = PathNames(checkpoints), WorkingPaths(checkpoints), OwnNames(checkpoints)
        self.tables = (self._names.stored, self._paths.served, self._paths.missing, self._own.stored)

    def flag_answers(self, new: Columns) -> None:
        """Adds to the new rows' flags how each was answered."""
        kind, status, flags = new["kind"], new["status"], new["flags"]
        counts = (kind == PAGE) | self._all_requests
        served = counts & is_served(status)
        missed = counts & ((status == 403) | (status == 404) | (status == 410))
        broken = self._paths.broken(new, served, missed & ~new["probe"])
        flags |= served * Flag.SERVED
        flags[missed & ~broken] |= Flag.MISS
        flags[broken | is_error(status)] |= Flag.FAILURE
        flags[kind == MACHINE] |= Flag.SCRAPER

    def count(
        self, sums: Sums, every: Columns, totals: Amounts, chosen: Ints, requests: Columns, window: Window, texts: Texts
    ) -> Counted:
        """`totals` are those of every request. The `chosen` among them are `requests`, and the window's new rows."""
        people, new, first_new = People(window, self._all_requests), window.new, window.first_new
        known, pages = has(new["flags"], Flag.KNOWN), window.page_changes()
        landed = self._by_place(sums, requests, window, people, pages)

        failed = people.failures(window.rows["section"])
        statuses = status_ids(requests["status"][failed], sections := new["section"][failed])
        sums.add(new["time"][failed], statuses, {batch.FAILED: failed[failed]})

        self._flag_referred(window, people, landed, texts)
        referrers = window.rows["referrer"] * has(window.rows["flags"], Flag.REFERRED)
        sessions = np.pad(people.sessions(referrers), (first_new, 0))
        sums.add(window.rows["time"], referrers, {batch.PAGES: pages, batch.SESSIONS: sessions})

        machines = every["kind"] == MACHINE
        machines[chosen] = known
        time, agents = every["time"][machines], every["agent"][machines]
        for key in None, agents:
            sums.add(time, key, {batch.MACHINES: machines[machines]})
        if every["host"].any():
            sums.add(every["time"], every["host"], {**totals, batch.MACHINES: machines})

        def names(ids: Ints) -> dict[int, Key]:
            visited, failures = new["host"] * (has(new["flags"], Flag.SERVED) & ~known), rows_of(ids, statuses)
            answers = (each[failures].tolist() for each in (statuses, requests["status"][failed], sections))
            return (
                self._names.of(ids, new, texts)
                | keys_named(ids, visited, "host", texts)
                | keys_named(ids, referrers[first_new:], "referrer", texts)
                | keys_named(ids, agents, "machine", texts)
                | {key: Key("status", str(status), section) for key, status, section in zip(*answers, strict=True)}
            )

        addresses = _busiest_addresses(agents, every["address"][machines], texts)
        return Counted(sums.rows(), names=names, addresses=addresses)

    def _by_place(self, sums: Sums, requests: Columns, window: Window, people: People, pages: Ints) -> Mask:
        """Returns which of the new rows begin a visit to the site."""
        rows, new, first_new = window.rows, window.new, window.first_new
        taken_back = np.flatnonzero(pages[:first_new])
        took = requests["took"]
        timed = took >= 0
        log_time = np.rint(100 * np.log1p(1000 * np.where(timed, took, 0).clip(max=DAY_SECONDS))).astype(np.int32)
        everywhere = {
            batch.PAGES: pages[first_new:] > 0,
            batch.ACTIVE: new["flags"] & (Flag.VIEW | Flag.KNOWN) == Flag.VIEW,
            batch.DENIED: requests["denied"],
        }
        # The site's and the hosts' own requests are counted with the assets and the machines.
        by_path = {batch.REQUESTS: np.ones(len(took), bool), batch.ERRORS: is_error(requests["status"])}
        landed = people.sessions(np.zeros_like(pages))
        for place in ("site", *(place for place in PLACES if rows[place].any())):
            key = np.zeros(len(pages), np.int64) if place == "site" else rows[place]
            metrics: dict[int, Ints | Mask] = {**everywhere, batch.FAILED: people.failures(key)}
            if place not in ("site", "host"):
                metrics |= by_path
            if place != "path":
                sessions = landed if place == "site" else people.sessions(key)
                metrics |= {
                    batch.SESSIONS: sessions,
                    batch.TIMED: sessions & timed,
                    batch.LOG_TIME: sessions * log_time,
                }
            seconds = self._page_seconds if place == "path" else MINUTE_SECONDS
            for part, added in (slice(first_new, None), metrics), (taken_back, {batch.PAGES: pages[taken_back]}):
                sums.add(rows["time"][part], None if place == "site" else key[part], added, seconds)
        return landed

    def _flag_referred(self, window: Window, people: People, landed: Mask, texts: Texts) -> None:
        """Flags the new views that came from another site."""
        rows, first_new, served = window.rows, window.first_new, people.served
        moved_on = Groups(rows["client"][served]).earlier(rows["path"][served]) != rows["path"][served]
        moved_on, served = moved_on[served >= first_new], served[served >= first_new]
        landed = landed[served - first_new]
        # Behind a proxy nobody can be seen to land, so only the log's hosts tell the site's own names.
        score = np.where(people.proxied[served], -1 * (rows["host"][served] != NO_KEY), np.where(landed, -2, moved_on))
        votes = {"key": rows["referrer"][served], "score": score, "time": rows["time"][served]}
        firsts = np.sort(Groups(rows["host"][served]).firsts())
        hosts = [host.removeprefix("www.") or None for host in texts.of(rows["host"][served[firsts]])]
        own = text_ids(pl.Series(hosts, dtype=pl.String), "referrer", self._hash_key)
        rows["flags"][served[self._own.outside(votes, own, firsts)]] |= Flag.REFERRED


def _busiest_addresses(agents: Ints, addresses: Ints, texts: Texts) -> dict[int, str]:
    """For each agent, the address that made most of its requests, if one did."""
    clients, by_agent = Groups(agents ^ addresses), Groups(agents)
    firsts = clients.firsts()
    firsts = firsts[2 * clients.sizes() > by_agent.sizes()[by_agent.labels()[firsts]]]
    return {
        agent: peer for agent, peer in zip(agents[firsts].tolist(), texts.of(addresses[firsts]), strict=True) if peer
    }
