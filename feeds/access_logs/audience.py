"""Turns requests into counts by minute and key: of people, of machines, and of what went wrong."""

from collections.abc import Mapping

import numpy as np

from feeds.access_logs.behaviour import HISTORY_SECONDS, Flag, Window, has, judge
from feeds.access_logs.counted import Counted, Sums
from feeds.access_logs.dimensions import PLACES, Texts
from feeds.access_logs.groups import Columns, Groups, in_order, join, take
from feeds.access_logs.requests import ACTION, EXCLUDED, MACHINE, PAGE, Rules, is_error, is_served
from feeds.access_logs.stored_rows import StoredRows
from feeds.access_logs.whole_site import WholeSite
from feeds.batch import ERRORS, LOG_METRICS, PAGES, REQUESTS, Ints, Rows, among
from feeds.feed import Changes

MOST_RECENT = 300_000  # requests that are kept to judge later ones by
PROXY_ADDRESSES = 2  # a log that has shown no more than this many is behind a proxy
_COLUMNS = ("time", "address", "client", "page", "target")


class Audience:
    """Counts requests in chunks, each in order of time. The sums are the same however the requests are cut up."""

    def __init__(self, rules: Rules, checkpoints: Mapping[str, bytes] | None = None) -> None:
        self._metric = rules.options.metric
        self._whole_site = WholeSite(rules, checkpoints) if rules.whole_site else None
        columns = (*_COLUMNS, "flags", *((*PLACES, "referrer") if rules.whole_site or checkpoints is not None else ()))
        self._recent = StoredRows("recent", columns, MOST_RECENT, checkpoints, lambda rows: rows["time"] // 10)
        self._first_addresses = StoredRows("addresses", ("key", "time"), PROXY_ADDRESSES + 1, checkpoints)

    def checkpoints(self) -> Changes:
        tables = [self._recent, self._first_addresses, *(self._whole_site.tables if self._whole_site else ())]
        return {**table.checkpoints() for table in tables}

    def count(self, requests: Columns, texts: Texts) -> Counted:
        if requests["kind"].max() == EXCLUDED:
            requests = take(requests, requests["kind"] != EXCLUDED)
        time, kind, number = requests["time"], requests["kind"], requests["requests"]
        if not len(time):
            return Counted(Rows.empty(len(LOG_METRICS)))
        totals = {REQUESTS: number, ERRORS: number * is_error(requests["status"])}
        sums = Sums()
        sums.add(time, None, totals)
        if not self._whole_site and self._metric in ("requests", "errors"):
            return Counted(sums.rows())

        wanted = kind == PAGE
        if self._whole_site:  # a machine's request may be a failed login
            wanted |= (kind == ACTION) | (kind == MACHINE) & requests["post"]
        new = take(requests, chosen := np.flatnonzero(wanted))
        new["flags"] = _flags(new)
        new["flags"] |= self._only_addresses(new)
        if self._whole_site:
            self._whole_site.flag_answers(new)
            window = self._judged(new)
            counted = self._whole_site.count(sums, requests, totals, chosen, new, window, texts)
        else:
            window = self._judged(new)
            sums.add(window.rows["time"], None, {PAGES: window.page_changes()})
            counted = Counted(sums.rows())

        pages = window.page_changes()
        counted.machines = int(np.count_nonzero(has(new["flags"], Flag.VIEW)) - pages.sum())
        if self._whole_site or self._metric == "visitors":
            changed = np.flatnonzero(pages)
            minutes, clients = window.rows["time"][changed] // 60 * 60, window.rows["client"][changed]
            counted.visitors = Rows(minutes, clients, pages[changed, None])
        self._remember(window.new, int(time[-1]) - HISTORY_SECONDS)
        return counted

    def _judged(self, new: Columns) -> Window:
        recent = self._recent.rows
        new = {name: new.get(name, np.zeros(len(new["time"]), np.int64)) for name in recent}
        earlier = np.flatnonzero(among(recent["address"], new["address"]))
        old = take(recent, earlier)
        window = Window(join(old, new), old["flags"], recent)
        if self._metric != "requests" and len(new["time"]):
            judge(window)
            recent["flags"][earlier] = window.rows["flags"][: len(earlier)]
            self._recent.touch(take(old, old["flags"] != recent["flags"][earlier]))
        return window

    def _remember(self, new: Columns, since: int) -> None:
        self._recent.add(take(new, slice(new["time"].searchsorted(since), None)), since)
        self._recent.rows = in_order(self._recent.rows)

    def _only_addresses(self, new: Columns) -> Ints | int:
        """Flags the rows that come before the log has shown more addresses than a proxy would have."""
        known = self._first_addresses.rows["key"]
        if len(known) > PROXY_ADDRESSES:
            return 0
        others = np.flatnonzero(has(new["flags"], Flag.ASKED) & ~np.isin(new["address"], known))
        firsts = np.sort(others[Groups(new["address"][others]).firsts()])[: PROXY_ADDRESSES + 1 - len(known)]
        self._first_addresses.add({"key": new["address"][firsts], "time": new["time"][firsts]})
        end = firsts[-1] if len(known) + len(firsts) > PROXY_ADDRESSES else len(new["time"])
        flags: Ints = (np.arange(len(new["time"])) < end) * Flag.ONLY_ADDRESS
        return flags


def _flags(requests: Columns) -> Ints:
    """What each request says of itself."""
    status = requests["status"]
    asked = (requests["kind"] == PAGE) & ((status // 100 != 3) | (status == 304))
    facts = {
        Flag.ASKED: asked,
        Flag.VIEW: asked & is_served(status),
        Flag.PRIVATE: requests["private"],
        Flag.ANONYMOUS: requests["anonymous"],
    }
    flags: Ints = np.bitwise_or.reduce([fact * np.uint8(flag) for flag, fact in facts.items()]).astype(np.int64)
    return flags
