"""Place a table's rows in time, and say what time they cover."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from feeds.batch import NO_ZONE, SITE, UNKNOWN, Ints, Key, Mask
from feeds.clock import Clock
from feeds.count_files.cells import Table
from feeds.count_files.entries import Entries
from feeds.count_files.spacing import IRREGULAR, lateness
from feeds.count_files.times import read_times
from feeds.daylight import common_changes, to_instants
from feeds.errors import FeedError
from feeds.limits import MAX_COUNT
from feeds.options import FeedOptions
from feeds.periods import DAY_SECONDS as DAY
from feeds.periods import HOUR_SECONDS as HOUR
from feeds.periods import SHORTEST_PART_SECONDS, floor_to_period, from_seconds, to_seconds
from feeds.periods import WEEK_SECONDS as WEEK

_NO_LABEL = "as they are; if the clocks went back then, name the zone with --tz"


@dataclass
class Series:
    source: str
    step: int
    site: pd.DataFrame  # time, offset, count and seconds, once for each time and in order
    keyed: pd.DataFrame  # time, key and count
    keys: dict[int, Key]
    covered: Ints  # a start and an end for each stretch in which an absent row is 0
    timeless: bool
    subjects: pd.DataFrame | None  # time and subject, where rows are of different things


def make_series(
    entries: Entries, step: int, options: FeedOptions, written: datetime | None, note: Callable[[str], None]
) -> Series:
    """`written` is when a live source was."""
    zone = None if entries.timeless else entries.conventions.zone or options.tz
    frame = entries.frame
    frame = frame.assign(time=frame.wall * step) if entries.timeless else _placed(entries, step, zone, options)
    site = (frame if frame.in_site.all() else frame[frame.in_site])[["time", "offset", "count", "seconds"]]
    if not np.all(np.diff(site.time) > 0):
        if entries.count_title and not options.by and site.time.duplicated().any():
            advice = f"over {entries.label_titles}; --by keeps them apart" if entries.label_titles else _NO_LABEL
            note(f"{entries.source}: summing the rows of each time {advice}")
        site = _summed(site, entries.source)
    _check_not_cumulative(site["count"].to_numpy(), entries, note)
    site["seconds"], covered = _coverage(site, step, entries, options, note)
    keyed = frame[(frame.key != SITE) & (frame["count"] > 0)][["time", "key", "count"]]
    subjects = frame[["time", "subject"]] if "subject" in frame else None
    series = Series(entries.source, step, site, keyed, entries.keys, covered, entries.timeless, subjects)

    now = None
    if written and not entries.timeless:
        now = to_seconds(written.replace(tzinfo=None) if site.offset.iloc[-1] == NO_ZONE else written)[0]
    if entries.conventions.omits_zeros and len(covered):
        _cover_the_report(series, entries, zone, now)
    return series if now is None else _as_written(series, now, bool(step and entries.frame.wall.max() % step))


def _check_not_cumulative(count: Ints, entries: Entries, note: Callable[[str], None]) -> None:
    if len(count) >= 24 and count[-1] > count[0] and np.all(count[1:] >= count[:-1]):
        if entries.conventions.increase:
            raise FeedError(f"{entries.source}: only ever rises, like a counter; query its increase() instead")
        note(f"{entries.source}: only ever rises; if it is a running total, give the differences instead")


def _coverage(
    site: pd.DataFrame, step: int, entries: Entries, options: FeedOptions, note: Callable[[str], None]
) -> tuple[Ints, Ints]:
    """The seconds that each row covers, and the stretches in which an absent row is 0."""
    time, count, stated = (site[name].to_numpy() for name in ("time", "count", "seconds"))
    is_sure = entries.conventions.omits_zeros or not entries.count_title or step == IRREGULAR
    is_sparse = not entries.timeless and np.isnan(stated).all() and count.all() and np.mean(count == 1) >= 0.05
    omits_zeros = options.gaps == "zero" if options.gaps else bool(is_sure or is_sparse)
    gaps, lengths = np.diff(time), np.full(len(time), step)
    if step > HOUR:  # the clocks may change within a row
        lengths[:-1] = np.where(np.abs(gaps - step) <= HOUR, gaps, step)
    elif IRREGULAR < step < HOUR and not omits_zeros:  # older rows may be by the hour
        hourly = np.append(gaps == HOUR, False)
        lengths[hourly & np.append(True, hourly[:-1])] = HOUR
    seconds, absent = np.where(np.isnan(stated), lengths, stated).astype(np.int64), gaps - lengths[:-1]

    is_zero = np.full(len(gaps), omits_zeros) | (absent < HOUR if step == IRREGULAR else False)
    if not (is_sure or options.gaps) and absent.any():
        is_zero = is_zero & (absent <= _longest_plausible(absent, step))
        for rows, reading, other in (is_zero, "0", "unknown"), (~is_zero, "unknown", "zero"):
            if number := absent[rows].clip(0).sum() // step:
                note(f"{entries.source}: taking {number:,} absent rows as {reading}; --gaps {other} says otherwise")
    if not omits_zeros and step != IRREGULAR:
        return seconds, np.zeros((0, 2), np.int64)
    return seconds, _runs(time, time + np.minimum(seconds, lengths).clip(1), is_zero, count != UNKNOWN)


def _placed(entries: Entries, step: int, zone: ZoneInfo | None, options: FeedOptions) -> pd.DataFrame:
    """The rows with a `time`, which is the start of each one's step, and a `stamp`, which is their own time."""
    wall, offset = entries.frame.wall.to_numpy(), entries.frame.offset.to_numpy()
    if entries.conventions.increase:
        wall = wall - step
    if zone and (offset != NO_ZONE).all() and (step < DAY or entries.is_epoch):
        instants = wall - offset
        offset = Clock(zone=zone).offsets_at(instants)
        wall = instants + offset
    if zone and step >= DAY:  # a date is the zone's date, whatever its offset
        offset = np.full(len(wall), NO_ZONE)
    start, ahead = _step_starts(wall, step, entries), np.where(offset == NO_ZONE, 0, offset)
    frame = entries.frame.assign(time=start - ahead, stamp=wall - ahead, offset=offset)
    if zone and NO_ZONE in offset:
        frame = _in_zone(frame, step, zone, entries.source)
    if entries.count_title and step != IRREGULAR and not options.sum and not np.all(np.diff(frame.stamp) > 0):
        _check_repeats(frame, entries.source)
    return frame


def _step_starts(wall: Ints, step: int, entries: Entries) -> Ints:
    if step == IRREGULAR or HOUR < step < DAY:
        return wall
    unit = min(step, DAY)
    # A job may run a little early. But where most rows come late in their step, as at 10:59:59, they mark its end.
    early = lateness(step) if np.median(wall[:1000] % unit) < unit / 2 else 0
    to_nearest = entries.is_epoch if step >= DAY else entries.conventions.increase
    start = (wall + (unit // 2 if to_nearest else early)) // unit * unit
    if step == WEEK:  # one that starts on another day goes to the week that holds most of it
        after_thursday = (int(start.max()) + 3 * DAY) % WEEK >= 4 * DAY
        return floor_to_period(start + 3 * DAY * after_thursday, timedelta(weeks=1))
    return start


def _in_zone(frame: pd.DataFrame, step: int, zone: ZoneInfo, source: str) -> pd.DataFrame:
    """Make instants of the times that have no offset."""
    frame = frame.reset_index(drop=True)
    wall, is_naive = frame.time.to_numpy(), frame.offset.to_numpy() == NO_ZONE
    first, is_short = to_instants(wall, zone), IRREGULAR < step <= HOUR
    doubled, skipped = first.doubled & is_naive, first.skipped & is_naive & is_short
    if (lost := skipped & (frame["count"].to_numpy() > 0)).any():
        at = from_seconds(wall.item(lost.argmax()), None)
        raise FeedError(f"{source}: has visits at {at}, which {zone} skipped; is --tz the file's own zone?")
    if skipped.all():
        raise FeedError(f"{source}: has only times that {zone} skipped")
    again = doubled & _second_passes(frame, doubled, step)
    ahead = (wall - to_instants(wall, zone, again).time) * is_naive
    frame = frame.assign(time=wall - ahead, stamp=frame.stamp - ahead, offset=np.where(is_naive, ahead, frame.offset))
    if step >= DAY:
        frame["seconds"] = frame.seconds.fillna(to_instants(wall + step, zone).time - frame.time)
    # A time that the clock showed twice, and that has one row, was counted over both passes.
    both = doubled & is_short & ~np.isin(wall, wall[again]) & (wall < wall.max())
    if both.any():
        second = to_instants(wall[both], zone, doubled[both]).time
        later = frame[both].assign(time=second, offset=wall[both] - second, count=frame["count"][both] // 2)
        later["stamp"] += later.time - frame.time[both]
        frame.loc[both, "count"] -= later["count"].clip(0)
        frame = pd.concat([frame, later], ignore_index=True)
    return frame.drop(np.flatnonzero(skipped).tolist())


def _second_passes(frame: pd.DataFrame, doubled: Mask, step: int) -> Mask:
    """In a doubled hour, the rows that come after the clock has gone back."""
    if not doubled.any():
        return doubled
    order = slice(None, None, 1 if frame.wall.iloc[0] <= frame.wall.iloc[-1] else -1)
    if step == IRREGULAR:
        wall = frame.wall.to_numpy()[order]
        return np.asarray(wall < np.maximum.accumulate(np.where(doubled[order], wall, 0)) - HOUR // 4)[order]
    repeated = frame[order].duplicated(["wall", "key", "label"]).to_numpy()[order]
    return np.zeros_like(doubled) if repeated[~doubled].any() else repeated


def _check_repeats(frame: pd.DataFrame, source: str) -> None:
    same = frame.duplicated(["stamp", "key", "label"])
    hours = frame.wall % DAY // HOUR
    if same.any() and (hours.min(), hours.max()) == (1, 12):
        raise FeedError(f"{source}: its hours run from 1 to 12 without AM or PM; export them on a 24-hour clock")
    if same.any() and (copies := frame.duplicated(["stamp", "key", "label", "count"]) & (frame["count"] > 0)).any():
        raise FeedError(
            f"{source}: has the row for {from_seconds(int(frame.wall[copies].iloc[0]), None)} more than once; remove "
            "the copies, or pass --sum if they count different visits, or --tz if the clocks went back then"
        )
    # A few times with two rows, and nothing to tell them apart, may be a subtotal or an export that overlaps.
    if "subject" not in frame and 0 < (twice := frame.duplicated("stamp")).mean() < 1 / 3:
        walls = frame.wall[twice]
        for start, end in common_changes(walls.min(), walls.max() + 1, skipped=False):
            walls = walls[(walls < start) | (walls >= end)]
        if len(walls):
            raise FeedError(
                f"{source}: has two rows for {from_seconds(int(walls.iloc[0]), None)}; remove the wrong one, or pass "
                "--sum if they count different visits, or --tz if the clocks went back then"
            )


def _summed(site: pd.DataFrame, source: str) -> pd.DataFrame:
    """A sum that lacks one of its terms is unknown."""
    if site["count"].to_numpy().sum(dtype=float) > 1000 * MAX_COUNT:
        raise FeedError(f"{source}: its counts add up to more than the limit of {MAX_COUNT:,} visits")
    groups = site.groupby("time", as_index=False)
    summed = groups.agg({"offset": "first", "count": "sum", "seconds": "max"})
    return summed.assign(count=summed["count"].where(groups["count"].min()["count"] != UNKNOWN, UNKNOWN))


def _longest_plausible(absent: Ints, step: int) -> float:
    """The longest run of zeros that the file's other runs make plausible, by chance or as its nights and weekends."""
    chance = (np.count_nonzero(absent > 0) + 1) / (len(absent) + 2)
    by_chance = step * np.log(0.01 / (len(absent) + 1)) / np.log(chance)
    recurring = np.sort(absent)[: -max(2, (int(absent.sum()) + step * len(absent)) // (2 * WEEK))]
    return float(max(by_chance, 1.5 * recurring.max(initial=0)))


def _runs(starts: Ints, ends: Ints, is_zero: Mask, known: Mask) -> Ints:
    """The known rows and the gaps of zeros between rows, joined where they touch."""
    following: Ints = np.append(starts[1:], ends[-1])
    ends = np.minimum(ends, following)
    bounds: Ints = np.column_stack((starts, ends)).ravel()
    is_covered = np.column_stack((known, np.append(is_zero, False))).ravel()
    runs: Ints = bounds[np.diff(is_covered, prepend=False)].reshape(-1, 2)
    is_run: Mask = runs[:, 0] < runs[:, 1]
    return runs[is_run]


def _cover_the_report(series: Series, entries: Entries, zone: ZoneInfo | None, now: int | None) -> None:
    """A tool that leaves out empty periods leaves them out at both ends too."""
    stated = np.array([*entries.conventions.listed, entries.conventions.asked_until], object)
    times = read_times(Table(series.source, [], [], np.zeros(0, np.int64)), stated, [], True)
    offset = series.site.offset.iloc[-1]
    bounds = to_instants(times.wall, zone).time if zone else times.wall - (offset != NO_ZONE) * offset
    end = series.covered[-1, 1]
    if len(stated) > 1 and times.valid[:2].all():
        series.covered[0, 0], end = min(bounds[0], series.covered[0, 0]), max(bounds[1] + series.step, end)
    elif now is not None:
        end = max(min(bounds[-1] + 1, now) if times.valid[-1] else now, end)
    series.covered[-1, 1] = end


def _as_written(series: Series, written: int, is_stamped_within: bool) -> Series:
    """The last count covers only the time before the file was written, and zeros for later periods are left out."""
    site = series.site
    if (site["count"][site.time > written] > 0).any() or site.time.iloc[0] > written:  # it runs ahead of this clock
        return series
    site = site[site.time <= written].copy()
    time, count, seconds = (site[name].to_numpy() for name in ("time", "count", "seconds"))
    elapsed = max(written - time[-1], SHORTEST_PART_SECONDS)
    part = elapsed / max(seconds[-1], 1)
    may_be_whole = series.step <= HOUR and (is_stamped_within or part <= 0.1)
    if part < 1 and not _is_whole(count[-2:] / seconds[-2:], part, may_be_whole):
        site.loc[site.index[-1], "seconds"] = elapsed
    covered = series.covered.clip(max=max(written, time[-1] + site.seconds.iloc[-1]))
    return replace(series, site=site, covered=covered[covered[:, 0] < covered[:, 1]])


def _is_whole(rates: NDArray[np.float64], part: float, may_be_whole: bool) -> bool:
    """A job that stamps the past period's count with the present time must not look like a spike every time."""
    share = rates[1] / rates[0] if len(rates) == 2 and rates[0] > 0 else 0
    return bool((may_be_whole and part**0.5 <= share <= 2) or (part < 0.05 and share > 0.25))
