from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from feeds.errors import FeedError
from feeds.observation import Observation
from feeds.periods import DAY, MINUTE, WEEK, parse_period
from monitor import Monitor
from tests.feeds.count_files.reading import CLEAN, COUNTS, HOUR, START, TIMES, table

MIDNIGHT = datetime(2026, 3, 15)  # a Sunday
DATES = "{time:%F},{count}"


def test_a_daily_file_is_monitored_by_the_day(read):
    for row in (DATES, "{time},{count}"):
        observations = read(table([50, 60], MIDNIGHT, DAY, row=row))
        assert observations == [Observation(50, MIDNIGHT, 24), Observation(60, MIDNIGHT + DAY, 24)]


def test_days_in_epoch_time_keep_their_dates_when_the_clocks_change(read):
    days = pd.date_range("2026-03-27", periods=6, tz="Europe/London")
    content = "time,count\n" + "".join(f"{day.timestamp():.0f},50\n" for day in days)
    assert [(each.time.day, each.count) for each in read(content)] == [(day.day, 50) for day in days]


def test_a_week_from_sunday_goes_to_the_week_that_holds_most_of_it(read):
    observations = read(table([50, 60, 70], MIDNIGHT, WEEK, row=DATES))
    assert observations[1] == Observation(60, MIDNIGHT + WEEK + DAY, 168)
    assert read('Date,Visits\n"2026-03-16,2026-03-22",5\n"2026-03-23,2026-03-29",6\n')[1].hours == 168


@pytest.mark.parametrize("spelling", ["%F", "%Y-%m", "%b %Y", "%Y%m%d"])
def test_a_monthly_file_is_refused(read, spelling):
    with pytest.raises(FeedError, match="one row a month"):
        read("month,count\n" + "".join(f"{datetime(2026, month, 1):{spelling}},5\n" for month in (1, 2, 3)))


def test_a_period_finer_than_the_rows_is_refused(read):
    with pytest.raises(FeedError, match="covers 1d, which cannot be split into 1h; use --every 1d"):
        read(table([50, 60], MIDNIGHT, DAY, row=DATES), every=HOUR)
    with pytest.raises(FeedError, match="covers 1h"):
        read(table(), every=5 * MINUTE)


def test_a_few_rows_on_a_coarse_grid_are_sparse_hours_and_many_are_not(read):
    assert read.counts(table([50, 60, 70], step=2 * HOUR)) == [50, None, 60, None, 70]
    assert read(table([50] * 12, step=2 * HOUR))[1] == Observation(50, START + 2 * HOUR, 2)
    with pytest.raises(FeedError, match=r"5 hours apart.*--every 1h"):
        read(table([50] * 12, step=5 * HOUR))


def test_finer_rows_that_cover_part_of_a_period_give_part_hours(read):
    observations = read(table([10, 10, 10, "absent", 10, "", 10], START + 45 * MINUTE, 15 * MINUTE))
    assert [(each.count, each.hours) for each in observations] == [(10, 0.25), (30, 0.75), (10, 0.25)]
    assert read(table(), every=DAY) == [Observation(sum(COUNTS), datetime(2026, 3, 17), 6)]


def test_rows_from_a_late_or_early_cron_job_keep_to_their_hours(read):
    rows = zip(TIMES, [1, 2, -1, 40, 0, 3], COUNTS, strict=True)
    assert read("".join(f"{time + timedelta(seconds=late)},{visits}\n" for time, late, visits in rows)) == CLEAN


def test_older_rows_by_the_hour_are_whole_hours_beside_newer_ones_by_the_minute(read):
    content = table([600] * 3) + table([10] * 60, TIMES[3], MINUTE, header="")
    assert [(each.count, each.hours) for each in read(content)] == [(600, 1)] * 4


def test_a_list_of_visits_has_part_hours_at_its_ends_and_zeros_between(read):
    visits = table([1] * 30, START + 30 * MINUTE, MINUTE, "at", "{time}") + f"{TIMES[2]}\n"
    observations = read(visits)
    assert [each.count for each in observations] == [30, 0, 1]
    assert 0.5 <= observations[0].hours < 0.6
    assert 1 / 60 <= observations[2].hours < 0.1


def test_absent_hours_are_zeros_only_where_zeros_seem_left_out(read):
    small, large = table([1, "absent", *[2] * 19]), table([1, "absent", *[2] * 20])
    assert (read.counts(small)[1], "as 0" in read.notes[0]) == (0, True)
    assert (read.counts(large)[1], "as unknown" in read.notes[0]) == (None, True)
    assert read.counts(table([1, "absent", 0]))[1] is None
    assert read.counts(table([1, "", 1]))[1] is None
    assert (read.counts(small, gaps="unknown")[1], read.counts(large, gaps="zero")[1], read.notes) == (None, 0, [])


def test_rows_of_one_time_are_summed_unless_they_look_pasted_twice(read):
    assert read.counts(table([5, 9]) + table([7], header="")) == [12, 9]
    pasted = table([5, 9]) + table([5], header="")
    with pytest.raises(FeedError, match=r"more than once.*--sum"):
        read(pasted)
    assert read.counts(pasted, sum=True) == [10, 9]


def test_files_that_agree_count_their_shared_hours_once(read):
    assert read(table(COUNTS[2:], TIMES[2]), table([1204, 987, 0, 700]), table([1204, "", 0])) == CLEAN
    assert read(table([1204, 500, 0, 0, 0, 0]), table()) == CLEAN


def test_lists_of_visits_that_overlap_from_within_an_hour_are_one_site(read):
    visits = [f"{START + minutes * MINUTE}\n" for minutes in (5, 62, 70, 130, 200)]
    assert read.counts("".join(visits[:4]), "".join(visits[2:])) == [1, 2, 1, 1]


@pytest.mark.parametrize("seed", range(8))
def test_lists_of_visits_that_overlap_within_a_period_lose_none(read, seed):
    random = np.random.default_rng(seed)
    seconds = np.sort(random.integers(4 * 3600, size=2000))
    visits = [f"{START + timedelta(seconds=each)}\n" for each in seconds.tolist()]
    one, other = sorted(random.choice(range(100, 1900, 50), 2, replace=False))
    exports = ["".join(each) for each in (visits[: one + 30], visits[one : other + 30], visits[other:])]
    exports.append("".join(visits[one + 5 : one + 20]))
    assert read.counts(*random.permutation(exports).tolist()) == np.bincount(seconds // 3600).tolist()


def test_files_that_disagree_are_refused_or_summed(read):
    with pytest.raises(FeedError, match=r"counts1.csv has 5 for 2026-03-17 10:00:00, but .*counts2.csv has 6.*--sum"):
        read(table([5, 5, 5]), table([6, 5, 5]))
    assert read.counts(table([5, 5, 5]), table([6, "", 5, 2]), sum=True) == [11, None, 10, 2]


def test_a_file_named_twice_is_read_once(read):
    path = read.save(table())
    assert read(path, path, read.folder, sum=True) == CLEAN


def test_two_parts_of_one_hour_are_joined(read):
    earlier, later = (
        "2026-03-17 10:00,9,1\n2026-03-17 11:00,4,0.25\n",
        "2026-03-17 11:00,6,0.75\n2026-03-17 12:00,9,1\n",
    )
    assert read("time,count,hours\n" + earlier, "time,count,hours\n" + later)[1] == Observation(10, TIMES[1], 1)


def test_files_on_different_clocks_need_a_zone(read):
    files = table(COUNTS[:3]), table(COUNTS[3:], TIMES[3].replace(tzinfo=UTC))
    with pytest.raises(FeedError, match="--tz"):
        read(*files)
    assert read.counts(*files, tz=ZoneInfo("UTC")) == COUNTS


def test_the_zone_places_local_times_and_shows_instants(read):
    zone = ZoneInfo("America/New_York")
    assert read(table(), tz=zone)[0].time.isoformat() == "2026-03-17T10:00:00-04:00"
    assert read(table(start=START.replace(tzinfo=UTC)), tz=zone)[0].time.isoformat() == "2026-03-17T06:00:00-04:00"


def test_shuffled_minutes_sum_as_pandas_sums_them(read):
    random = np.random.default_rng(1)
    minutes = pd.Series(random.poisson(3, 5000), pd.date_range("2026-10-23 07:13", periods=5000, freq="min", tz="UTC"))
    for every in ("15min", "1h", "1D"):
        sums = minutes.tz_convert("Europe/Berlin").resample(every).agg(["sum", "count"])
        observations = read(minutes.sample(frac=1).to_csv(), every=parse_period(every), tz=ZoneInfo("Europe/Berlin"))
        assert [(each.time.isoformat(), each.count, round(each.hours * 60)) for each in observations] == [
            (time.isoformat(), total, number) for time, total, number in sums.itertuples()
        ]


def printed(observations):
    rows = [(o.time.isoformat() if o.time else "", "" if o.count is None else o.count, o.hours) for o in observations]
    return "time,count,hours\n" + "".join(f"{time},{visits},{hours!r}\n" for time, visits, hours in rows)


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize("every", ["5m", "20m", "1h", "2h", "6h", "1d", "1w"])
@pytest.mark.parametrize("first", ["2026-03-01 07:13", "2026-10-25 07:13"])
def test_printed_counts_read_back_to_the_same_observations(read, first, every, zone):
    minutes = pd.Series(1, pd.date_range(first, periods=20_000, freq="min", tz=zone and "UTC"))
    period = parse_period(every)
    original = read(
        minutes.drop(minutes.index[3000:6000]).to_csv(), every=period, gaps="unknown", tz=zone and ZoneInfo(zone)
    )
    for part in (original, original[:2], original[:1], original[-1:]):
        assert printed(read(printed(part), every=period)) == printed(part)
        if period >= HOUR:
            assert printed(read(printed(part))) == printed(part)


def test_the_rows_of_a_replay_read_back(read):
    frame = pd.DataFrame({"time": TIMES, "count": COUNTS, "hours": 1.0, "mean": 0.25, "rate": 2.5, "expected": 7})
    frame["alert"] = [None, None, "silence", None, None, None]
    untimed = frame.assign(time=None)
    for write in (
        lambda f: f.to_csv(index=False),
        lambda f: f.to_json(orient="records", lines=True, date_format="iso"),
    ):
        assert (read(write(frame)), read.notes) == (CLEAN, [])
        assert read(write(untimed)) == [Observation(visits) for visits in COUNTS]


def local_export(zone, change, shape):
    """Five weeks of a busy site on the local clock, with the changed hour written one way or another."""
    instants = pd.date_range(end=pd.Timestamp(change, tz=zone) + 3 * DAY, periods=840, freq="h")
    rate = 2000 * (1.5 + np.sin((instants.hour.to_numpy() - 9) / 24 * 2 * np.pi))
    visits = pd.Series(np.random.default_rng(2).poisson(rate), instants.tz_localize(None))
    if shape != "as counted":
        visits = visits.groupby(level=0).sum()
    return visits.asfreq("h", fill_value=0) if shape == "with a zero" else visits


@pytest.mark.parametrize(
    ("zone", "change", "shape"),
    [
        ("America/Chicago", "2026-11-01", "as counted"),
        ("Europe/Berlin", "2026-10-25", "as counted"),
        ("Europe/Berlin", "2026-10-25", "summed"),
        ("Australia/Sydney", "2026-04-05", "summed"),
        ("America/Chicago", "2026-03-08", "as counted"),
        ("Europe/London", "2026-03-29", "with a zero"),
    ],
)
def test_a_daylight_saving_hour_raises_no_alert_and_loses_no_visit(read, zone, change, shape):
    visits = local_export(zone, change, shape)
    observations = read(visits.to_csv(), tz=ZoneInfo(zone))
    known = [each for each in observations if each.count is not None]
    assert (sum(each.count for each in known), sum(each.hours for each in known)) == (visits.sum(), 840)
    monitor = Monitor()
    assert not any([monitor.update(each.count, each.time, each.hours).alert for each in observations][-100:])


def test_two_rows_of_a_doubled_hour_are_two_hours_in_a_named_zone(read):
    content = "time,count\n2026-10-25 03:00,4\n2026-10-25 02:00,3\n2026-10-25 02:00,2\n2026-10-25 01:00,9\n"
    observations = read(content, tz=ZoneInfo("Europe/Berlin"))
    assert [(f"{each.time:%H%z}", each.count) for each in observations] == [
        *(("01+0200", 9), ("02+0200", 2), ("02+0100", 3), ("03+0100", 4))
    ]


@pytest.mark.parametrize("rate", [0.5, 8, 2000])
def test_a_file_kept_in_utc_is_unchanged_by_other_zones_clocks(read, rate):
    counts = np.random.default_rng(3).poisson(rate, 3 * 8760).tolist()
    assert read(table(counts)) == [Observation(visits, START + n * HOUR) for n, visits in enumerate(counts)]


def test_a_real_spike_or_outage_at_such_an_hour_is_kept(read):
    spike, outage = [100, 100, 900, 100, 100], [100, 0, 0, 0, 100]
    assert {each.hours for each in read(table(spike, datetime(2026, 10, 25)))} == {1}
    assert read.counts(table(outage, datetime(2026, 3, 8))) == outage


def test_a_real_zero_in_march_is_kept(read):
    for zone in (None, ZoneInfo("UTC")):
        assert read.counts(table([500, 500, 0, 500], datetime(2026, 3, 8)), tz=zone) == [500, 500, 0, 500]


def test_visits_in_an_hour_that_the_zone_skipped_are_refused(read):
    with pytest.raises(FeedError, match=r"02:00:00, which America/Chicago skipped"):
        read(table([5, 5, 5, 5], datetime(2026, 3, 8)), tz=ZoneInfo("America/Chicago"))


@pytest.mark.parametrize("by_day", [1, 4])
def test_a_sparse_file_that_lacks_a_day_has_zeros_by_night_and_that_day_unknown(read, by_day):
    rate = np.tile([0.05 if by_day > 1 else 1] * 8 + [by_day] * 16, 28)
    counts = np.random.default_rng(4).poisson(rate)
    counts[[0, -1, 239, 264]], counts[240:264] = 1, 0
    right = [None if 240 <= hour < 264 else visits for hour, visits in enumerate(counts.tolist())]
    assert read.counts(table([visits or "absent" for visits in counts])) == right


def test_the_callers_period_holds_for_rows_that_lie_further_apart(read):
    assert read.counts(table([50] * 12, step=2 * HOUR), every=HOUR)[:3] == [50, None, 50]


@pytest.mark.parametrize("cuts", [[100, 200], [101]], ids=["three files", "within a second"])
def test_visits_that_are_cut_into_files_within_a_period_all_count(read, cuts):
    visits = [f"{START + timedelta(seconds=7 + number // 2 * 11)}\n" for number in range(300)]
    files = ["time\n" + "".join(visits[start:end]) for start, end in zip([0, *cuts], [*cuts, 300], strict=True)]
    assert read.counts(*files) == [300]
