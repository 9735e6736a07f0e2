"""The chapters on a site's parts: its pages, referrers, hosts or keys, its failures, and the machines left out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from http.client import responses

from feeds.batch import FAILED, SITE, Dimension, dimension_of
from feeds.periods import WEEK
from feeds.table import CountTable
from monitor.breakdown import KeySummary, breakdown
from monitor.formatting import plural
from monitor.incidents.causes import can_be_added, statuses_at
from monitor.incidents.places import lineage
from monitor.report.document import Chapter, Listing
from monitor.report.scope import Scope

_MOST_ROWS = 8
_FEWEST_FOR_PERCENT = 30
_BURST_SIGMAS = 6.0
_FAILURE = "met a server error, or found that a working page had gone"
_NAMES: dict[Dimension, str] = {"host": "Host", "key": "Key", "page": "Page", "referrer": "Referring site"}


def part_chapters(scope: Scope, place: int = SITE) -> Iterator[Chapter]:
    """Of the parts within a place. A chapter with nothing to list is left out."""
    earlier = scope.week_before
    rows = breakdown(scope.table, scope.periods, earlier, scope.pipeline.metric)
    rows = [row for row in rows if _is_within(scope.table, row.key, place)]
    before = ""
    if earlier and rows and rows[0].earlier is not None:
        weeks = round((scope.periods.start - earlier.start) * scope.table.period / WEEK)
        before = "a week before" if weeks <= 1 else f"{weeks} weeks before"
    groups = [[row for row in rows if row.dimension == dimension] for dimension in _NAMES]
    groups = [group for group in groups if group and (len(group) > 1 or group[0].dimension != "host")]
    if busiest := [_ranking(scope, group, bool(before)) for group in groups if group[0].total]:
        yield Chapter("Busiest", before and f"Each change is against the same time {before}.", listings=busiest)
    if before and groups:
        changed = [_changes(moved) for group in groups if (moved := list(filter(_has_moved, group)))]
        text = "These are the largest rises and falls," if changed else "Nothing clearly rose or fell,"
        yield Chapter("Fastest changing", f"{text} against the same time {before}.", listings=changed)
    if (failed := scope.total("failed", place)) is not None:
        yield _failures(scope, place, failed, {row.key: row.left_out for row in rows})
    if place == SITE and (machines := scope.total("machines")) is not None:
        yield _machines(scope, machines, [row for row in rows if row.dimension == "machine" and row.total])


def change_of(ratio: float) -> str:
    """`+12%`, or `×3.5` from a doubling on."""
    if ratio >= 2:
        return f"×{ratio:,.{int(ratio < 10)}f}"
    return f"{ratio - 1:+.0%}".replace("-", "−") if round(100 * ratio) != 100 else "0%"


def _is_within(table: CountTable, key: int, place: int) -> bool:
    """A page's parent is its host, so only its name tells its section."""
    if (dimension_of(key), dimension_of(place)) == ("page", "section"):
        return f"{table.name(key)}/".startswith(f"{table.name(place)}/")
    return place in lineage(table, key)


def _has_moved(row: KeySummary) -> bool:
    """One burst says little about a rate, so it is not `changed`, but a reader wants to know of a large one."""
    now = row.total + row.left_out * (row.gain < 0)
    low, high = sorted((now, max(now - row.gain, 0)))
    return row.changed or (high >= 2 * low and high - low > _BURST_SIGMAS * (high + low) ** 0.5)


def _count(count: int, left_out: int) -> str:
    return f"at least {count:,}" if left_out else f"{count:,}"


def _change(row: KeySummary) -> str:
    """A percentage of a handful would look like news."""
    if row.is_rough:
        return ("rose" if row.gain > 0 else "fell") if _has_moved(row) else "unclear"
    if row.change is None or max(row.total, row.earlier or 0) < _FEWEST_FOR_PERCENT:
        return f"was {row.earlier}"
    return change_of(row.change)


def _ranking(scope: Scope, group: Sequence[KeySummary], with_change: bool) -> Listing:
    rows, columns = [row for row in group[:_MOST_ROWS] if row.total], 3 if with_change else 2
    heads = _NAMES[group[0].dimension], scope.unit(group[0].metric).capitalize(), "Change"
    cells = [(row.name, _count(row.total, row.left_out), _change(row))[:columns] for row in rows]
    return Listing(heads[:columns], cells, [row.total / rows[0].total for row in rows])


def _changes(group: Sequence[KeySummary]) -> Listing:
    def span(count: int, left_out: int) -> str:
        return f"{count:,} to {count + left_out:,}" if left_out else f"{count:,}"

    cells = []
    for row in sorted(group, key=lambda row: -abs(row.gain))[:_MOST_ROWS]:
        change = _change(row) if row.is_rough else "new" if row.change is None else change_of(row.change)
        cells.append((row.name, span(row.earlier or 0, row.left_out_earlier), span(row.total, row.left_out), change))
    return Listing((_NAMES[group[0].dimension], "Before", "Now", "Change"), cells)


def _failures(scope: Scope, place: int, failed: int, left_out: Mapping[int, int]) -> Chapter:
    if not failed:
        return Chapter("Failures", f"No visitor {_FAILURE}.")
    table, served = scope.table, scope.total("sessions", place) or 0
    totals = table.totals(scope.periods.start, scope.periods.stop)
    share = f" ({_share(failed / (failed + served))})" * (can_be_added(failed, served) and not left_out.get(place))
    text = f"{'At least ' * bool(left_out.get(place))}{plural(failed, 'visitor')}{share} {_FAILURE}."
    keys, values = totals.only("page")
    pages = [
        (table.name(key), count, left_out.get(key, 0))
        for key, count in zip(keys.tolist(), values[:, FAILED].tolist(), strict=True)
        if key in table.keys and _is_within(table, key, place)
    ]
    got: Counter[int] = Counter()
    by_period = table.series("failed", place, scope.periods.start, scope.periods.stop).tolist()
    for index, visitors in zip(scope.periods, by_period, strict=True):
        if visitors > 0:
            got += statuses_at(table, table.keyed(index), place, visitors)
    statuses = [(f"{code} {responses.get(code, '')}", count, 0) for code, count in got.items()]
    listings = [_counts(("Page", "Visitors"), pages), _counts(("What they got", "Visitors"), statuses)]
    return Chapter("Failures", text, listings=[each for each in listings if each.rows])


def _machines(scope: Scope, machines: int, rows: Sequence[KeySummary]) -> Chapter:
    if not machines:
        return Chapter("Machines left out", "No crawler, uptime check or other machine was seen.")
    share = _share(machines / max(scope.total("requests") or 0, machines))
    text = f"Crawlers, uptime checks and other machines made {plural(machines, 'request')}, {share} of all requests."
    listing = _counts(("What it calls itself", "Requests"), [(row.name, row.total, row.left_out) for row in rows])
    return Chapter("Machines left out", f"{text} They are not counted as page views.", listings=[listing] * bool(rows))


def _counts(heads: Sequence[str], counts: Sequence[tuple[str, int, int]]) -> Listing:
    """Of names, each with its count and the most that was left out of it."""
    top = sorted((each for each in counts if each[1] > 0), key=lambda each: (-each[1], each[0]))[:_MOST_ROWS]
    return Listing(heads, [(name, _count(*count)) for name, *count in top], [each[1] / top[0][1] for each in top])


def _share(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.{int(share < 0.1)}%}"
