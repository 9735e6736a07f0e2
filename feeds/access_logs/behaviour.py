"""Which clients with a browser's agent behave like machines. docs/people.md gives the rules."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from feeds.access_logs.groups import NEVER, SCATTER, Columns, Groups, distinct_before, take
from feeds.batch import Ints, Mask, among
from feeds.periods import HOUR_SECONDS

MOST_PAGES = 100  # that a person asks for in an hour
MOST_REPEATS = 15  # of one target in an hour
STEADY_GAPS = 4  # this many equal gaps between requests for one page show a timer
SHORTEST_GAP, LONGEST_GAP = 20, 31 * 60  # seconds; shorter gaps are equal too often by chance
QUICK_GAPS, SHORTEST_QUICK_GAP = 12, 8  # so it takes more of those
BURST, BURST_SECONDS = 4, 5  # more queries to one path than this, so quickly, come from a page and not its reader
VERDICT_SECONDS = 30 * 60  # how long a verdict outlasts the behaviour
HISTORY_SECONDS = STEADY_GAPS * LONGEST_GAP + 600  # all that the rules look back on, and a margin for late lines
SHARED_AGENTS = 3  # an address with this many is shared
LIGHT_ADDRESSES, LIGHT_PAGES = 10, 5  # a log with that many addresses, of so few pages an hour, is not behind a proxy


class Flag(IntEnum):
    """What is known of a browser's request, as bits."""

    ASKED = 1  # it asks for a page, and is not redirected
    VIEW = 2  # and gets it
    SERVED = 4  # it shows a visitor: a view, or whatever succeeds when all requests are counted
    MISS = 8  # 403, 404 or 410 on a path that has not worked
    FAILURE = 16
    PRIVATE = 32
    ANONYMOUS = 64
    ONLY_ADDRESS = 128  # the log has shown no more than two addresses so far
    ON_TIMER = 256  # it ends a run at steady gaps
    REPEAT = 512  # it is one repeat too many
    EXCESS = 1024  # it is one page too many
    POLLER = 2048  # it is on a timer or a repeat, or soon follows one
    SCRAPER = 4096  # it is in excess, or soon follows one that is
    MACHINE = 8192  # it is a poller's or a scraper's, or led up to one
    REFERRED = 16384  # by another site
    IN_BURST = 32768
    OVER_LIMIT = ON_TIMER | REPEAT | EXCESS | IN_BURST
    KNOWN = POLLER | SCRAPER  # the lines before it are enough to show a machine


def has(flags: Ints, wanted: int) -> Mask:
    found: Mask = flags & wanted != 0
    return found


class Window(NamedTuple):
    """New requests, after the recent ones from the same addresses."""

    rows: Columns
    old_flags: Ints  # of the recent ones, as they were
    recent: Columns  # from all addresses

    @property
    def first_new(self) -> int:
        return len(self.old_flags)

    @property
    def new(self) -> Columns:
        return take(self.rows, slice(self.first_new, None))

    def page_changes(self) -> Ints:
        """1 for a new page view by a person, and -1 for an earlier one that has turned out to be a machine's."""
        changes: Ints = (self.rows["flags"] & (Flag.VIEW | Flag.MACHINE) == Flag.VIEW).astype(np.int64)
        changes[: self.first_new] -= self.old_flags & (Flag.VIEW | Flag.MACHINE) == Flag.VIEW
        return changes


def judge(window: Window) -> None:
    """Adds the verdicts to the rows' flags. A verdict is never withdrawn."""
    rows = window.rows
    flags, time, client = rows["flags"], rows["time"], rows["client"]
    pages: Ints = rows["page"]
    # Few addresses come near any limit, so the rules run on those alone.
    near = has(flags, Flag.OVER_LIMIT)
    near[Groups(client).beyond(MOST_PAGES)] = near[Groups(client ^ pages).beyond(min(STEADY_GAPS, BURST))] = True
    if near.any():
        suspects = np.flatnonzero(among(rows["address"], rows["address"][near]))
        suspects = suspects[np.argsort(time[suspects], kind="stable")]
        flags[suspects] = _verdicts(take(rows, suspects), window)


def _verdicts(rows: Columns, window: Window) -> Ints:
    flags, time, client = rows["flags"], rows["time"], rows["client"]
    asked = has(flags, Flag.ASKED)
    # Each rule counts some rows only. The rest get hashes of their own, and so are alone in their groups.
    alone = np.arange(1, len(time) + 1) * SCATTER
    pages, targets = (Groups(np.where(asked, client ^ rows[column], alone)) for column in ("page", "target"))
    quick_start = _timer_start(pages, time, QUICK_GAPS, SHORTEST_QUICK_GAP, SHORTEST_GAP + 2)
    timer_start = np.where(
        quick_start != NEVER, quick_start, _timer_start(pages, time, STEADY_GAPS, SHORTEST_GAP, LONGEST_GAP)
    )
    timed, repeated = timer_start != NEVER, _too_many(targets, time, MOST_REPEATS)
    burst = (time - pages.earlier(time, BURST) <= BURST_SECONDS) & (pages.earlier(rows["target"]) != rows["target"])
    clients, hour_ago = Groups(client), time - HOUR_SECONDS
    if not (timed | repeated | burst | _too_many(clients, time, MOST_PAGES) | has(flags, Flag.OVER_LIMIT)).any():
        return flags

    def marks(groups: Groups, limit: Flag, began: Ints, verdict: Flag, lasts: int = VERDICT_SECONDS) -> Ints:
        """A row over the limit marks its group's rows for a while after it, and back to when the behaviour began."""
        over = has(flags, limit)
        known = time - groups.latest(over, time) <= lasts
        reached = time >= groups.least_to_come(np.where(over, began, time + 1))
        return known * verdict | (known | reached) * Flag.MACHINE

    judged = (time >= window.new["time"][0]) & ~_shared(rows, window)
    flags |= (judged & timed) * Flag.ON_TIMER | (judged & repeated) * Flag.REPEAT | (judged & burst) * Flag.IN_BURST
    flags |= marks(pages, Flag.IN_BURST, time - BURST_SECONDS, Flag.POLLER, BURST_SECONDS)
    flags |= marks(pages, Flag.ON_TIMER, np.where(timed, timer_start, time), Flag.POLLER)
    flags |= marks(targets, Flag.REPEAT, hour_ago, Flag.POLLER)
    # A page that polls in the background does not make its reader a machine.
    unpolled = Groups(np.where(asked & ~has(flags, Flag.POLLER), client, alone))
    flags |= (judged & _too_many(unpolled, time, MOST_PAGES)) * Flag.EXCESS
    return flags | marks(clients, Flag.EXCESS, hour_ago, Flag.SCRAPER)


def _too_many(groups: Groups, time: Ints, most: int) -> Mask:
    over: Mask = time - groups.earlier(time, most) < HOUR_SECONDS
    return over


def _timer_start(pages: Groups, time: Ints, run: int, least: int, most: int) -> Ints:
    """For a request that ends a run at steady gaps, when the run began. Otherwise NEVER."""
    times = np.array([pages.earlier(time, rows) for rows in range(run, 0, -1)] + [time])
    gaps = np.diff(times, axis=0)
    shortest, longest = gaps.min(axis=0), gaps.max(axis=0)
    steady = (shortest >= least) & (longest <= most) & (longest - shortest <= 2 + shortest // 15)
    began: Ints = np.where(steady, times[0], NEVER)
    return began


def proxied(window: Window) -> Mask:
    """Whether each row comes through the site's own proxy, so that its client cannot be told from others."""
    flags = window.rows["flags"]
    result = has(flags, Flag.ONLY_ADDRESS)
    private = np.flatnonzero(has(flags, Flag.PRIVATE) & ~result)
    private = private[np.argsort(window.rows["time"][private], kind="stable")]
    result[private] = _shared(take(window.rows, private), window, Flag.ANONYMOUS)
    return result


def _shared(rows: Columns, window: Window, unsure: int = Flag.PRIVATE | Flag.ANONYMOUS) -> Mask:
    """Whether many people may be behind each row's address. The rows are in order of time."""
    flags, time = rows["flags"], rows["time"]
    addresses = Groups(rows["address"])
    apart = time + (addresses.labels() << 39)  # gives each address a stretch of time to itself
    asked = has(flags, Flag.ASKED)
    agents = distinct_before(rows["client"][asked], apart[asked], apart[addresses.order], HOUR_SECONDS)
    result = (addresses.unsorted(agents) >= SHARED_AGENTS) | has(flags, Flag.ONLY_ADDRESS)
    if (doubtful := has(flags, unsure) & ~result).any():
        result[doubtful] = ~_shows_visitors(window, time[doubtful])
    return result


def _shows_visitors(window: Window, at: Ints) -> Mask:
    """Whether the hour before each time had mostly light addresses, which a log behind a proxy or a CDN does not."""
    rows = {name: np.append(window.recent[name], window.new[name]) for name in ("time", "address", "flags")}
    asked = np.flatnonzero(has(rows["flags"], Flag.ASKED))
    asked = asked[np.argsort(rows["time"][asked], kind="stable")]
    address, time = rows["address"][asked], rows["time"][asked]
    busy = _too_many(Groups(address), time, LIGHT_PAGES)
    heavy = distinct_before(address[busy], time[busy], at, HOUR_SECONDS)
    light = distinct_before(address, time, at, HOUR_SECONDS) - heavy
    many: Mask = light >= np.maximum(LIGHT_ADDRESSES, heavy)
    return many
