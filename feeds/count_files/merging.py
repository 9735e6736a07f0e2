"""Join the series of several exports into one batch."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from feeds.batch import NO_ZONE, SITE, UNKNOWN, CountBatch, Ints, Mask, Offsets, Rows, Stretch
from feeds.count_files.cells import check_limit
from feeds.count_files.series import Series
from feeds.count_files.spacing import IRREGULAR
from feeds.coverage import joined, seconds_between
from feeds.errors import FeedError
from feeds.periods import HOUR_SECONDS, check_span, floor_to_period, format_period, from_seconds


def make_batch(parts: Sequence[Series], period: timedelta, add: bool) -> CountBatch:
    for part in parts:
        _check_fit(part, parts[0], period)
    site = pd.concat([part.site.assign(part=number) for number, part in enumerate(parts)], ignore_index=True)
    covered: list[Stretch] = [(start, end) for part in parts for start, end in part.covered.tolist()]
    if len(parts) > 1:
        site, covered = _merged(site, parts, period, covered, add)
    keyed = pd.concat([part.keyed.assign(part=number) for number, part in enumerate(parts)])
    if len(keyed):  # a key's row counts only where its own part's count of the site does
        keyed = keyed.merge(site.loc[site["count"] != UNKNOWN, ["time", "part"]])
    keys = {**part.keys for part in parts}
    check_limit(parts[-1].source, len(keys), "keys")

    time, offset, count, seconds = (site[name].to_numpy() for name in ("time", "offset", "count", "seconds"))
    changes = np.diff(offset) != 0
    ends = np.flatnonzero(np.append(True, changes) | np.append(changes, True))
    # Where a row is longer than an hour, the clocks went back before the next one began, and may have before the first.
    went_back = np.append(True, np.diff(offset[ends]) < 0) & (parts[0].step > HOUR_SECONDS)
    rows = Rows(
        np.append(time, keyed.time),
        np.append(np.full(len(time), SITE), keyed.key),
        np.append(count.clip(0), keyed["count"])[:, None],
    )
    return CountBatch(
        rows=rows,
        seconds=np.pad(np.where(count == UNKNOWN, 0, seconds), (0, len(keyed))),
        offsets=Offsets(time[ends] - HOUR_SECONDS * went_back, offset[ends], np.diff(ends, prepend=-1)),
        names=lambda ids: {each: keys[each] for each in ids.tolist() if each in keys},
        covered=covered,
        period=period,
        timeless=parts[0].timeless,
    )


def _check_fit(part: Series, first: Series, period: timedelta) -> None:
    if part.step > period.total_seconds() or (part.step and period.total_seconds() % part.step):
        step = format_period(timedelta(seconds=max(part.step, 60)))
        raise FeedError(
            f"{part.source}: each row covers {step}, which cannot be split into {format_period(period)}; "
            f"use --every {step}"
        )
    if part is not first and (part.timeless or first.timeless):
        raise FeedError(f"{first.source} and {part.source} cannot be joined, for counts without times have no order")
    if (part.site.offset.iloc[0] == NO_ZONE) != (first.site.offset.iloc[0] == NO_ZONE):
        raise FeedError(f"{first.source} and {part.source} are not on the same clock; name its zone with --tz")
    if not part.timeless:
        start, end = (from_seconds(int(time), None) for time in part.site.time.iloc[[0, -1]])
        check_span(start, end, period, part.source)


def _merged(
    site: pd.DataFrame, parts: Sequence[Series], period: timedelta, covered: list[Stretch], add: bool
) -> tuple[pd.DataFrame, list[Stretch]]:
    """The parts are compared over slots, which are as long as the longest of their steps."""
    site = site if add else _without_overlaps(site, parts)
    steps = [part.step for part in parts]
    length = period if IRREGULAR in steps else timedelta(seconds=int(np.lcm.reduce(steps)))
    wall = site.time.to_numpy() + (offset := np.where(site.offset == NO_ZONE, 0, site.offset))
    site["slot"] = floor_to_period(wall, length) - offset
    known = site[site["count"] != UNKNOWN]
    slots = known.groupby(["slot", "part"], as_index=False).agg(
        count=("count", "sum"), seconds=("seconds", "sum"), first=("time", "min"), last=("time", "max")
    )
    slots = slots.sort_values(["slot", "count", "seconds"], ignore_index=True)
    slots["is_own"] = ~slots.slot.isin(_slots_with_a_shared_subject(parts, site))
    repeated = slots[slots.slot.duplicated()]
    are_pages = parts[0].keys and len(repeated) and repeated.is_own.all()
    if add or are_pages:
        unknown = np.concatenate([_unknown_slots(part, site, number) for number, part in enumerate(parts)])
        if not add:  # a key with no row is 0
            unknown = unknown[np.isin(unknown, site.slot[site["count"] == UNKNOWN])]
        covered = _without(covered, np.unique(unknown), int(length.total_seconds()))
        # The time is covered once, however many parts count it.
        longest = slots.sort_values("seconds").drop_duplicates("slot", keep="last")
        site = site.assign(seconds=site.seconds.where(_among(site, longest), 0))
        kept = ~site.slot.isin(unknown).to_numpy()
    else:
        kept = _among(site, _agreed(slots, parts, length.total_seconds())) | ~site.slot.isin(slots.slot).to_numpy()
    site["count"] = site["count"].where(kept, UNKNOWN)
    return site.sort_values("time", kind="stable"), covered


def _without_overlaps(site: pd.DataFrame, parts: Sequence[Series]) -> pd.DataFrame:
    """Where a list of visits begins with some of another's, each keeps its side of a cut."""
    lists = {number: part.site[["time", "count"]] for number, part in enumerate(parts) if part.step == IRREGULAR}
    first, last = ({number: rows.time.iloc[end] for number, rows in lists.items()} for end in (0, -1))
    order = sorted(lists, key=first.__getitem__)
    for place, later in enumerate(order[1:], 1):
        earlier = max(order[:place], key=last.__getitem__)
        cut, end = first[later], min(last[earlier], last[later])
        if not first[earlier] < cut < end or cut not in lists[earlier].time.values:
            continue
        # Either may have only some of the visits of its own first or last second.
        one, other = (rows[rows.time.between(cut, end, "neither")] for rows in (lists[earlier], lists[later]))
        if np.array_equal(one, other):
            is_past_the_cut = (site.time > cut) & (last[later] > end)
            site = site[site.part != np.where(is_past_the_cut, earlier, later)]
    return site.copy()


def _slots_with_a_shared_subject(parts: Sequence[Series], site: pd.DataFrame) -> pd.Series[int]:
    """In any other, the parts have rows for different things, as when an export is cut into pages."""
    subjects = [part.subjects.assign(part=number) for number, part in enumerate(parts) if part.subjects is not None]
    if len(subjects) < len(parts):
        return site.slot
    rows = pd.concat(subjects).merge(site[["time", "part", "slot"]]).drop_duplicates(["slot", "subject", "part"])
    return rows.slot[rows.duplicated(["slot", "subject"])]


def _among(site: pd.DataFrame, slots: pd.DataFrame) -> Mask:
    return pd.MultiIndex.from_frame(site[["slot", "part"]]).isin(pd.MultiIndex.from_frame(slots[["slot", "part"]]))


def _agreed(slots: pd.DataFrame, parts: Sequence[Series], length: float) -> pd.DataFrame:
    """The slots to keep: the highest count of each, or all where one export takes up where another left off."""
    shared = slots.assign(
        is_first=slots.slot == slots.groupby("part").slot.transform("min"),
        # An export's last count may be of a period still running, and some list the rest of the day as zeros.
        is_last=~(slots.slot < slots.slot.where(slots["count"] > 0).groupby(slots.part).transform("max")),
        is_irregular=slots.part.isin([number for number, part in enumerate(parts) if part.step == IRREGULAR]),
    )[slots.slot.duplicated(keep=False)]
    best = shared.groupby("slot")[["part", "count", "seconds"]].transform("last")
    is_unfinished = shared.is_last | (shared.is_first & shared.is_irregular) | (shared.seconds < best.seconds)
    is_of_the_same = ~shared.is_own | (shared.part == best.part) | (shared["count"] == 0)
    gives_way = is_of_the_same & (is_unfinished | (shared["count"] == best["count"]))
    carries_on = _carries_on(shared, length)
    for row in shared.index[~(gives_way | carries_on)][:1]:
        one, other = parts[shared.part[row]], parts[best.part[row]]
        offset = one.site.offset[one.site.time == shared["first"][row]].tolist()[0]
        at = from_seconds(int(shared.slot[row]), None if offset == NO_ZONE else offset)
        raise FeedError(
            f"{one.source} has {shared['count'][row]} for {at}, but {other.source} has {best['count'][row]}; "
            "if they count different visits, pass --sum to add them up"
        )
    return slots.drop(shared.index[(shared.part != best.part) & ~carries_on])


def _carries_on(shared: pd.DataFrame, length: float) -> pd.Series[bool]:
    """Whether the parts that share a slot each end or begin in it, and count different stretches of it."""
    before = shared.sort_values("first").groupby("slot")["last"].shift().reindex(shared.index)
    is_cut_in_a_second = shared.is_irregular & (shared["first"] == before) & (shared["last"] > before)
    slot = shared.assign(
        is_apart=~(shared["first"] <= before) | is_cut_in_a_second,
        only_begins=shared.is_first & ~shared.is_last,
        only_ends=shared.is_last & ~shared.is_first,
        is_at_an_end=shared.is_first | shared.is_last,
    ).groupby("slot")
    # Two rows for one time can still be apart, if their `hours` fit into the slot together.
    are_halves = slot.only_begins.transform("any") & slot.only_ends.transform("any") & ~shared.is_irregular
    are_apart = slot.is_apart.transform("all") | (are_halves & slot.part.transform("size").eq(2))
    return are_apart & slot.is_at_an_end.transform("all") & (slot.seconds.transform("sum") <= 1.02 * length)


def _unknown_slots(part: Series, site: pd.DataFrame, number: int) -> Ints:
    """Among all the slots with rows, those within the part's span that it knows nothing of."""
    own = site[site.part == number]
    slots = np.unique(site.slot[site.slot.between(own.slot.min(), own.slot.max())])
    edges = np.column_stack((slots, slots + 1)).ravel()
    is_covered = seconds_between([(start, end) for start, end in part.covered.tolist()], edges)[::2] > 0
    return slots[~(is_covered | np.isin(slots, own.slot[own["count"] != UNKNOWN]))]


def _without(covered: list[Stretch], slots: Ints, length: int) -> list[Stretch]:
    pieces: list[Stretch] = []
    for start, end in joined(covered, seam=0):
        within = slots[slots.searchsorted(start - length, "right") : slots.searchsorted(end)].tolist()
        pieces += zip([start, *(slot + length for slot in within)], [*within, end], strict=True)
    return [(start, end) for start, end in pieces if start < end]
