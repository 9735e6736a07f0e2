"""How much time each row of a table stands for."""

import numpy as np

from feeds.batch import NO_ZONE, Ints
from feeds.count_files import names
from feeds.count_files.entries import Entries
from feeds.count_files.times import monthly
from feeds.errors import FeedError
from feeds.options import FeedOptions
from feeds.periods import DAY_SECONDS as DAY
from feeds.periods import HOUR_SECONDS as HOUR
from feeds.periods import WEEK_SECONDS as WEEK

IRREGULAR = 0  # the rows fall at any moment, as visits do
_STEPS = np.array(
    [*(s for s in range(1, HOUR) if HOUR % s == 0), *(s for s in range(HOUR, DAY + 1, HOUR) if DAY % s == 0), WEEK]
)
_ODDS = 40  # sparse hours can fall on a coarser grid by chance; the odds against that must be this long


def find_step(entries: Entries, options: FeedOptions) -> int:
    """In seconds. Rows whose count has a doubtful name must look like periods, or they may be single visits."""
    frame, source = entries.frame, entries.source
    every = int(options.every.total_seconds()) if options.every else None
    if entries.timeless:
        return every or _nearest(float(frame.seconds.fillna(HOUR).max()), tolerance=1) or HOUR
    wall, offset = frame.wall.to_numpy(), frame.offset.to_numpy()
    gaps = np.diff(np.sort(wall - np.where(offset == NO_ZONE, 0, offset), kind="stable"))
    repeats, gaps = not gaps.all(), gaps[gaps > 0]
    gaps = gaps[:: 1 + len(gaps) // 20_011]
    typical = int(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 0
    is_daily = not entries.has_clock or (len(gaps) > 0 and not np.any(wall % DAY))
    if not entries.count_title:
        if (
            entries.label_titles
            and entries.rank
            and not repeats
            and len(gaps) > 1
            and typical >= HOUR
            and _fits(gaps, HOUR)
        ):
            raise FeedError(f"{source}: has no counts; name them with --column, or count the rows with --column none")
        return DAY if is_daily else IRREGULAR if np.any(wall % HOUR) else HOUR

    if frame.seconds.notna().any():
        return _stated(frame.seconds.dropna().to_numpy(), wall, typical, every)
    step = _spacing(source, gaps, typical, DAY if is_daily else HOUR, every)
    if every and every < step and not is_daily and (every >= HOUR or options.gaps):
        step = every
    is_dense = step >= HOUR or (step and _nearest(typical) == step)
    if entries.rank >= names.LIKELY and (
        not is_dense or (entries.rank > names.LIKELY and repeats and _clashes(entries))
    ):
        raise FeedError(
            f"{source}: {entries.count_title} may not be a count; pass --column {entries.count_title} to add it up, "
            "or --column none to count each row as a visit"
        )
    return step


def _clashes(entries: Entries) -> bool:
    """More rows share a time and a key than the clocks going back could explain."""
    clashes = entries.frame.duplicated(["wall", "offset", "key"])
    return bool(clashes.mean() > 0.01)


def _spacing(source: str, gaps: Ints, typical: int, base: int, every: int | None) -> int:
    if not len(gaps):
        return base if base == DAY else min(every or HOUR, HOUR)
    step = _nearest(typical)
    fits = _fits(gaps, step or typical)
    if 28 * DAY <= typical <= 31 * DAY + HOUR and len(gaps) > 1 and gaps.min() > 27 * DAY:
        raise monthly(source)
    if typical > 1.1 * base:
        is_sure = len(gaps) * np.log(typical / base) > np.log(_ODDS) or (step == WEEK and base == DAY)
        if step and fits and (is_sure or step == every) and not (every == base < step):
            return step
        if is_sure and every is None and len(gaps) > 3 and np.all(gaps == typical):
            unit, option = ("day", "1d") if base == DAY else ("hour", "1h")
            raise FeedError(
                f"{source}: its rows are {typical / base:g} {unit}s apart, which is no period; "
                f"if each holds one {unit}'s count, pass --every {option}"
            )
    if base == DAY or _fits(gaps, HOUR):
        return base
    if step and step < HOUR and fits:
        return step
    grid = int(np.gcd.reduce(gaps, initial=HOUR))
    return grid if grid >= 60 else IRREGULAR


def _stated(seconds: Ints, wall: Ints, typical: int, every: int | None) -> int:
    """The step that a column of hours implies. The first and last rows may be parts."""
    if typical:
        spacing, usual = _nearest(typical, tolerance=0.5), _nearest(float(np.median(seconds)))
        return min(usual, spacing or usual) if usual and spacing != every and usual in (HOUR, DAY) else spacing or HOUR
    least = every if every and seconds.max() <= 1.1 * every else max(HOUR, seconds.max() / 1.1)
    return next((int(step) for step in _STEPS if step >= least and (step == WEEK or wall[0] % step == 0)), HOUR)


def _nearest(seconds: float, tolerance: float = 0.05) -> int | None:
    step = int(_STEPS[np.argmin(np.abs(_STEPS - seconds))])
    return step if abs(step - seconds) <= tolerance * step else None


def lateness(step: int) -> int:
    """How far from its period's start a scheduled job's row may be."""
    return min(step // 20, 120)


def _fits(gaps: Ints, step: int) -> bool:
    """Nearly all and nearly exactly, to allow for a stray row, a late job and daylight saving."""
    is_near = np.abs(gaps - np.maximum(np.round(gaps / step), 1) * step) <= (HOUR if step >= DAY else lateness(step))
    is_near[0] |= step == WEEK and len(gaps) > 3  # a weekly export starts on the day that was asked for
    return bool(np.mean(is_near) >= 0.9)
