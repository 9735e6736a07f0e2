"""What a request shows of the site's health: a visitor, a failure or a failed login. docs/people.md has the rules."""

from collections.abc import Mapping

import numpy as np

from feeds.access_logs.behaviour import Flag, Window, has, proxied
from feeds.access_logs.groups import NEVER, Columns, Groups, join, take
from feeds.access_logs.naming import MOST_PATH_ROWS, latest_clients, sighting
from feeds.access_logs.stored_rows import StoredRows
from feeds.batch import Ints, Mask, among
from feeds.periods import DAY_SECONDS, HOUR_SECONDS

SESSION_SECONDS = 30 * 60
PROXIED_SECONDS = 15  # behind a proxy, a client counts once in each stretch this long
LATELY_SECONDS = 14 * DAY_SECONDS
GONE_SECONDS = DAY_SECONDS  # a page that has been missing for this long is gone, and no longer failing
SCAN_MISSES, SCAN_REQUESTS = 3, 4  # an address with that many misses among its last few requests is scanning


class People:
    """The rows of a window that are not known to be machines'. Each answer is about the new rows."""

    def __init__(self, window: Window, posts_count: bool) -> None:
        self._window = window
        self.proxied = proxied(window)
        self._excuse_machines(posts_count)
        flags = window.rows["flags"]
        self.served = np.flatnonzero(flags & (Flag.SERVED | Flag.KNOWN) == Flag.SERVED)
        self._failed = np.flatnonzero(flags & (Flag.FAILURE | Flag.KNOWN) == Flag.FAILURE)

    def sessions(self, key: Ints) -> Mask:
        return self._firsts(self.served, key, SESSION_SECONDS)

    def failures(self, key: Ints) -> Mask:
        return self._firsts(self._failed, key, HOUR_SECONDS)

    def _excuse_machines(self, posts_count: bool) -> None:
        """A failure is no person's if it comes among tries of paths that do not exist, or is a post with no view."""
        rows, first_new = self._window.rows, self._window.first_new
        failures = np.flatnonzero(has(rows["flags"][first_new:], Flag.FAILURE)) + first_new
        theirs = np.flatnonzero(among(rows["address"], rows["address"][failures]))
        client, time, flags = (rows[name][theirs] for name in ("client", "time", "flags"))
        senders = Groups(
            np.where(self.proxied[theirs], client, rows["address"][theirs])
        )  # scanners change their agents
        missed = np.where(has(flags, Flag.MISS), time, NEVER)
        misses = [time - senders.earlier(missed, back + 1) < HOUR_SECONDS for back in range(SCAN_REQUESTS)]
        excused = np.sum(misses, axis=0) >= SCAN_MISSES
        if not posts_count:
            last_view = Groups(client).latest(has(flags, Flag.VIEW), time)
            excused |= ~has(flags, Flag.ASKED) & (time - last_view > 2 * HOUR_SECONDS)
        rows["flags"][theirs[excused & (theirs >= first_new)]] &= ~Flag.FAILURE

    def _firsts(self, chosen: Ints, key: Ints, seconds: int) -> Mask:
        """The chosen rows that are their client's first at their key for that long."""
        rows = self._window.rows
        time = rows["time"][chosen]
        before = Groups(rows["client"][chosen] ^ key[chosen]).earlier(time)
        first = time - before > seconds
        if (shared := self.proxied[chosen]).any():
            first |= shared & (time // PROXIED_SECONDS > before // PROXIED_SECONDS)
        result = np.zeros(len(key), bool)
        result[chosen] = first
        return result[self._window.first_new :]


class WorkingPaths:
    """The paths that have lately been served to two clients. A 404 on any other is a scanner's, or an old link."""

    def __init__(self, checkpoints: Mapping[str, bytes] | None) -> None:
        self.served = StoredRows("served", ("key", "client", "time"), MOST_PATH_ROWS, checkpoints)
        self.missing = StoredRows("missing", ("key", "client", "time"), MOST_PATH_ROWS, checkpoints)  # first misses

    def broken(self, rows: Columns, served: Mask, missed: Mask) -> Mask:
        """Which of the missed rows ask for a path that was working."""
        used = np.flatnonzero(served | missed)
        if not len(used):
            return missed
        new = sighting(rows, "path", used)
        seen, missing = self.served.pop(new["key"]), self.missing.pop(new["key"])
        both, since = join(join(seen, missing), new), new["time"].item(-1) - LATELY_SECONDS
        worked = np.append(np.repeat([True, False], [len(seen["key"]), len(missing["key"])]), served[used])
        self.served.add(latest_clients(take(both, worked), 2), since)

        working = np.zeros(len(worked), bool)
        chosen = np.flatnonzero(among(both["key"], both["key"][~worked]))
        working[chosen] = self._were_working(take(both, chosen), worked[chosen], since)
        broken = missed.copy()
        broken[used] &= working[-len(used) :]
        return broken

    def _were_working(self, rows: Columns, worked: Mask, since: int) -> Mask:
        paths, time = Groups(rows["key"]), rows["time"]
        another_client = worked & (paths.earlier(paths.latest(worked, rows["client"])) != rows["client"])
        served_to_two = paths.latest(another_client, paths.earlier(paths.latest(worked, time)))
        first_miss = ~worked & (paths.earlier(worked.astype(np.int64)) == 1)
        missing_since = paths.latest(first_miss, time)
        lasts = paths.last()
        self.missing.add(take(rows | {"time": missing_since}, lasts[~worked[lasts]]), since)
        working: Mask = (time - served_to_two <= LATELY_SECONDS) & (time - missing_since <= GONE_SECONDS)
        return working
