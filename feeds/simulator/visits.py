"""The requests of a made-up site, whose page views are the simulated counts."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from feeds.access_logs.requests import ACTION, MACHINE, OTHER, PAGE
from feeds.batch import Ints, Mask, Stretch
from feeds.errors import FeedError
from feeds.periods import DAY_SECONDS, HOUR_SECONDS, to_seconds
from feeds.simulator.traffic import Incident, SimulatedObservation

# Each section's share of the page views, and how many pages it has.
_SECTIONS = {"/": (20, 0), "/products": (28, 400), "/blog": (16, 400), "/docs": (12, 200), "/pricing": (6, 0)}
_SECTIONS |= {"/search": (6, 0), "/cart": (6, 0), "/checkout": (4, 3), "/login": (2, 0)}
_PAGES = {
    f"{section}/{number}" if number else section: share / (number + 1) / sum(1 / np.arange(1, pages + 2))
    for section, (share, pages) in _SECTIONS.items()
    for number in range(pages + 1)
}
_SPIKE_PAGE, _SPIKE_REFERRER, _OWN_NAME = "/blog/launch", "news.example.org", "www.example.com"
_SOURCES = {None: 50, "search.example.org": 32, "social.example.net": 12, "forum.example.net": 6}
_MISSING = ["/old-home", "/blog/draft", "/wp-login.php"]
PATHS = [*_PAGES, _SPIKE_PAGE, *_MISSING]
_WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
_BROWSERS = {
    f"Mozilla/5.0 {agent}": f"{name}/{version}"
    for version in range(140, 110, -1)
    for name, agent in (
        ("Chrome", f"(Windows NT 10.0; Win64; x64) {_WEBKIT} Chrome/{version}.0.0.0 Safari/537.36"),
        ("Chrome", f"(Linux; Android 10; K) {_WEBKIT} Chrome/{version}.0.0.0 Mobile Safari/537.36"),
        ("Firefox", f"(X11; Linux x86_64) Gecko/20100101 Firefox/{version}.0"),
    )
}
_BOTS = {
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)": "Googlebot",
    "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)": "bingbot",
    "curl/8.5.0": "curl/8.5.0",
    "python-requests/2.32.3": "python-requests/2.32.3",
}
AGENTS = _BROWSERS | _BOTS  # with their short names

_ADDRESSES = 1 << 17  # the size of 198.18.0.0/15, which is set aside for tests
_VIEWS_AT_ONCE = 50_000
_LONGEST_SESSION = 4  # page views; too few for any rule to take a visitor for a machine
_SESSION_SECONDS = 240
_SLOWER, _FLOOD = 30, 10


class Visits(NamedTuple):
    """A day or so of requests, in order of time.

    The columns are time, offset, kind, requests and status, as a parsed log has them, then `visitor` (a number for the
    address), `agent` and `path` (places in AGENTS and PATHS), `referrer` and `took`. A page's assets share one row.
    """

    requests: pl.DataFrame
    stretch: Stretch
    periods: list[SimulatedObservation]  # those that it has a part of


class _Piece(NamedTuple):
    """A part of a period, in which no incident begins or ends."""

    start: int
    end: int
    offset: int
    views: int
    incidents: list[Incident]
    period: SimulatedObservation


def visits(traffic: Iterable[SimulatedObservation], seed: int | None) -> Iterator[Visits]:
    random = np.random.default_rng(seed)
    pieces: list[_Piece] = []
    views = visitors = 0
    for piece in (*_pieces(period, random) for period in traffic):
        if pieces and (views >= _VIEWS_AT_ONCE or piece.start - pieces[0].start >= DAY_SECONDS):
            yield _visits(pieces, visitors, random)
            pieces, views, visitors = [], 0, visitors + views
        pieces.append(piece)
        views += piece.views
    if pieces:
        yield _visits(pieces, visitors, random)


def peers(visitor: pl.Expr) -> pl.Expr:
    number = visitor * 81_007 % _ADDRESSES  # an odd multiplier scatters them, and repeats none
    return pl.format("198.{}.{}.{}", 18 + number // 65536, number // 256 % 256, number % 256)


def _pieces(period: SimulatedObservation, random: np.random.Generator) -> Iterator[_Piece]:
    (start, offset), seconds = to_seconds(period.time), round(period.hours * HOUR_SECONDS)
    spans = [(round(each.at * HOUR_SECONDS), round((each.at + each.hours) * HOUR_SECONDS)) for each in period.incidents]
    slices = min(period.count // _VIEWS_AT_ONCE + 1, seconds)  # to bound the memory
    cuts = {seconds * index // slices for index in range(slices + 1)}
    cuts |= {cut for span in spans for cut in span if 0 < cut < seconds}
    pieces, weights = [], []
    for begin, end in pairwise(sorted(cuts)):
        incidents = [each for each, span in zip(period.incidents, spans, strict=True) if span[0] <= begin < span[1]]
        pieces.append(_Piece(start + begin, start + end, offset or 0, 0, incidents, period))
        weights.append((end - begin) * math.prod(each.factor for each in incidents if each.changes_counts) + 1e-12)
    shares = np.array(weights) / np.sum(weights)
    for piece, views in zip(pieces, random.multinomial(period.count, shares).tolist(), strict=True):
        yield piece._replace(views=views)


def _visits(pieces: list[_Piece], first_visitor: int, random: np.random.Generator) -> Visits:
    starts, ends, offsets, views = np.array([piece[:4] for piece in pieces]).T
    time = np.sort(random.integers(starts.repeat(views), ends.repeat(views)))
    session = _sessions(time, random)
    sources = pl.Series(list(_SOURCES), dtype=pl.String).gather(_choose(_SOURCES.values(), len(time), random))
    pages = pl.DataFrame(
        {
            "time": time,
            "visitor": session + first_visitor + len(_BOTS),
            "agent": random.integers(len(_BROWSERS), size=len(time))[session],
            "path": _choose(_PAGES.values(), len(time), random),
            "source": sources.gather(session),
            "status": np.where(random.random(len(time)) < 0.1, 304, 200),
            "chance": random.random(len(time))[session],  # decides which sessions an incident touches
        }
    ).with_columns(kind=PAGE, requests=1, lands=pl.col("visitor").is_first_distinct())
    under_way = [(piece, incident) for piece in pieces for incident in piece.incidents]
    for piece, incident in under_way:
        if incident.changes_counts and incident.factor > 1:
            pages = _with_spike(pages, piece, incident)
    requests = pl.concat([pages, *_other_requests(pages, random)], how="vertical_relaxed")
    requests = requests.with_columns(took=random.lognormal(-2.5, 0.7, len(requests)))
    for piece, incident in under_way:
        if not incident.changes_counts:
            requests = _with_fault(requests, piece, incident, random)
    requests = requests.sort("time", maintain_order=True)
    requests = requests.with_columns(
        offset=offsets[starts.searchsorted(requests["time"].to_numpy(), "right") - 1],
        referrer=pl.when("lands").then("source").otherwise(pl.lit(_OWN_NAME)),
    )
    return Visits(requests, (pieces[0].start, pieces[-1].end), [piece.period for piece in pieces])


def _choose(weights: Iterable[float], size: int, random: np.random.Generator) -> Ints:
    bounds = np.cumsum(list(weights))
    chosen: Ints = bounds.searchsorted(random.random(size) * bounds[-1])
    return chosen


def _sessions(time: Ints, random: np.random.Generator) -> Ints:
    """Each view's session. Views are shuffled among those a few minutes around them, and then cut into short runs."""
    order = np.argsort(time + random.integers(_SESSION_SECONDS, size=len(time)), kind="stable")
    cut: Mask = (random.random(len(time)) < 0.2) | (np.diff(time[order], prepend=0) > 2 * _SESSION_SECONDS)
    cut[::_LONGEST_SESSION] = True
    session = np.empty_like(time)
    session[order] = np.cumsum(cut) - 1
    return session


def _other_requests(pages: pl.DataFrame, random: np.random.Generator) -> Iterator[pl.DataFrame]:
    def some(share: float, **values: int | pl.Expr) -> pl.DataFrame:
        return pages.filter(random.random(len(pages)) < share).with_columns(**{"lands": False, **values})

    bot = pl.col("time") % len(_BOTS)
    yield pages.filter("lands").with_columns(kind=OTHER, requests=3 + pl.col("time") % 2, lands=False)
    yield some(0.35, kind=MACHINE, visitor=bot, agent=len(_BROWSERS) + bot, source=pl.lit(None, pl.String), lands=True)
    yield some(0.05, status=404, path=PATHS.index(_MISSING[0]) + pl.col("time") % len(_MISSING))
    yield some(0.05, status=301)
    yield some(0.002, status=500)
    yield some(0.02, kind=ACTION, status=302, path=PATHS.index("/login"))
    yield some(0.002, kind=ACTION, status=401, path=PATHS.index("/login"))


def _paths_in(section: str) -> list[int]:
    if section not in _SECTIONS:
        raise FeedError(f"the simulated site has no {section}: its sections are {', '.join(_SECTIONS)}")
    return [index for index, path in enumerate(PATHS) if section in (path, path.rpartition("/")[0])]


def _with_spike(pages: pl.DataFrame, piece: _Piece, spike: Incident) -> pl.DataFrame:
    """The extra visitors come from one site, for one page."""
    extra = pl.col("time").is_between(piece.start, piece.end, "left") & (pl.col("chance") > 1 / spike.factor)
    to_section = spike.where.startswith("/")
    page = _paths_in(spike.where)[0] if to_section else PATHS.index(_SPIKE_PAGE)
    source = spike.where if spike.where and not to_section else _SPIKE_REFERRER
    return pages.with_columns(
        path=pl.when(extra).then(page).otherwise("path"), source=pl.when(extra).then(pl.lit(source)).otherwise("source")
    )


def _with_fault(requests: pl.DataFrame, piece: _Piece, fault: Incident, random: np.random.Generator) -> pl.DataFrame:
    if fault.kind == "flood":
        size = random.poisson(piece.views * (fault.factor if fault.factor > 1 else _FLOOD))
        logins = pl.DataFrame({"time": random.integers(piece.start, piece.end, size)}).with_columns(
            visitor=_ADDRESSES - 1 - pl.Series(random.integers(500, size=size)),
            path=_paths_in(fault.where or "/login")[0],
            **{"agent": 0, "status": 401, "kind": ACTION, "requests": 1, "lands": True, "took": 0.05},
        )
        return pl.concat([requests, logins], how="diagonal_relaxed")
    struck = pl.col("time").is_between(piece.start, piece.end, "left")
    if fault.where.startswith("/"):
        struck &= pl.col("path").is_in(_paths_in(fault.where)) & (pl.col("kind") != OTHER)
    elif fault.where in _SOURCES:
        struck &= pl.col("source").eq_missing(fault.where)
    elif fault.where:
        raise FeedError(
            f"{fault.where} is no section or referrer: try /checkout or {', '.join(filter(None, _SOURCES))}"
        )
    if fault.kind == "failing":
        return requests.with_columns(status=pl.when(struck).then(500 if fault.where else 502).otherwise("status"))
    if fault.kind == "slow":
        slower = fault.factor if fault.factor > 1 else _SLOWER
        return requests.with_columns(took=pl.col("took") * pl.when(struck).then(slower).otherwise(1))
    return requests.remove(struck & (pl.col("chance") >= fault.factor))
