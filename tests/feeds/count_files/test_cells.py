from datetime import UTC, datetime, timedelta

import pytest

from feeds.errors import FeedError
from tests.feeds.count_files.reading import CLEAN, COUNTS, TIMES, on_own_clock, table


def with_times(spell):
    return "time\tcount\n" + "".join(f"{spell(time)}\t{visits}\n" for time, visits in zip(TIMES, COUNTS, strict=True))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%FT%T", "%FT%T.000", "%F %T,000", "%Y/%m/%d %H:%M", "%Y.%m.%d. %H:%M", "%F %H", "%FT%H", "%F_%H", "%F-%H"),
        *("%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "%Y%m%d %H:%M", "%Y%m%d %H"),
        *(
            "%d/%m/%Y %H:%M",
            "%m/%d/%y %H:%M",
            "%d-%m-%Y %H:%M",
            "%d.%m.%y, %H:%M Uhr",
            "%d.%m.%Y %H.%M",
            "%d/%m/%Y %Hh%M",
        ),
        *("%m/%d/%Y, %I:%M:%S %p", "%m/%d/%Y %I:%M\u202f%p", "%m/%d/%Y %I%p", "%b %d, %Y, %I %p", "%H:%M %d/%m/%Y"),
        *("%d-%b-%y %H:%M", "%A, %B %dth, %Y at %I:%M %p", "%a %b %d %T %Y", "%b %d, %Y @ %T.000", "%F %H:00 - %H:59"),
        *("%d. März %Y %H:%M", "mar. %d mars %Y %H:%M", "%d de marzo de %Y, %H:%M", "%Y年%m月%d日 %H:%M"),
    ],
)
def test_a_spelling_of_local_time_is_read(read, spelling):
    assert read(with_times(lambda time: time.strftime(spelling))) == CLEAN


@pytest.mark.parametrize(
    ("spelling", "hours"),
    [
        ("%FT%TZ", 0),
        ("%Y%m%dT%H%M%SZ", 0),
        ("%FT%T.000000+05:30", 5.5),
        ("%F %T-08", -8),
        ("%F %T UTC", 0),
        ("%F %T +0100 CET", 1),
        ("%F %H:%M UTC+2", 2),
        ("%m/%d/%Y %I:%M %p EDT", -4),
        ("[%d/%b/%Y:%T -0400]", -4),
        ("%a, %d %b %Y %T GMT", 0),
        ("%a %b %d %T CET %Y", 1),
        ("%a %b %d %Y %T GMT+0100 (Central European Standard Time)", 1),
    ],
)
def test_a_time_keeps_its_offset(read, spelling, hours):
    observations = read(with_times(lambda time: time.strftime(spelling)))
    assert on_own_clock(observations) == CLEAN
    assert {each.time.utcoffset() for each in observations} == {timedelta(hours=hours)}


@pytest.mark.parametrize("suffix", ["", ".0", ".250", "000", "000000", "000000000"])
def test_epoch_times_are_instants(read, suffix):
    observations = read(with_times(lambda time: f"{time.replace(tzinfo=UTC).timestamp():.0f}{suffix}"))
    assert [each.time for each in observations] == [time.replace(tzinfo=UTC) for time in TIMES]


def test_a_spreadsheets_serial_numbers_are_times(read):
    assert read(with_times(lambda time: f"{(time - datetime(1899, 12, 30)) / timedelta(days=1):.5f}")) == CLEAN


def test_midnight_and_noon_are_told_apart(read):
    content = "time,count\n3/17/2026 12:00 AM,1\n3/17/2026 12:00 p.m.,2\n3/17/2026 24:00,3\n"
    known = [each.time for each in read(content, gaps="unknown") if each.count]
    assert known == [datetime(2026, 3, 17), datetime(2026, 3, 17, 12), datetime(2026, 3, 18)]


def test_day_or_month_is_decided_once_for_the_whole_file(read):
    content = table([5] * 13, datetime(2026, 3, 1), timedelta(days=1), row="{time:%d/%m/%Y},{count}")
    assert [each.time for each in read(content)] == [datetime(2026, 3, day) for day in range(1, 14)]


def test_hours_that_run_past_midnight_show_which_is_the_day(read):
    for spelling in ("%d/%m/%Y", "%m/%d/%Y"):
        content = table([5, 6, 7], datetime(2026, 4, 3, 22), row=f"{{time:{spelling} %H:%M}},{{count}}")
        assert read(content)[-1].time == datetime(2026, 4, 4)


def test_an_option_settles_day_or_month(read):
    content = "date,count\n03/04/2026,5\n"
    with pytest.raises(FeedError, match=r"line 2: '03/04/2026'.*--day-first or --month-first"):
        read(content)
    assert [read(content, day_first=choice)[0].time.month for choice in (True, False)] == [4, 3]


@pytest.mark.parametrize(
    ("dates", "words"),
    [
        (["13/03/2026", "14/03/2026", "03/15/2026"], "line 4: '03/15/2026' is not a time"),
        (["26/03/17", "26/03/18", "26/03/19"], "may start with its year"),
        (["2026-03-17 10:00Z", "2026-03-17 11:00"], "line 3.*has no offset"),
        (["2026-02-28", "2026-02-30"], "line 3"),
        (["1.77374E+12", "1.77375E+12"], "is not a time"),
    ],
)
def test_doubtful_times_are_refused(read, dates, words):
    with pytest.raises(FeedError, match=words):
        read("time,count\n" + "".join(f"{date},5\n" for date in dates))


def column(cells, separator):
    return table([f'"{cell}"' for cell in cells], header=f"time{separator}count", row=f"{{time}}{separator}{{count}}")


@pytest.mark.parametrize(
    ("cells", "separator", "counts"),
    [
        (["1,204", "987"], ",", [1204, 987]),
        (["1.204", "2.210"], ";", [1204, 2210]),
        (["1,204", "2,210"], ",", [1204, 2210]),
        (["1.204", "1.204.000"], ",", [1204, 1204000]),
        (["1 204", "1\u00a0205", "1\u202f206", "1'207", "1’208"], ";", [1204, 1205, 1206, 1207, 1208]),
        (["1204.0", "1,204.00", "1.2e3", "+5"], ",", [1204, 1204, 1200, 5]),
        (["1204,0", "1.204,00"], ";", [1204, 1204]),
        (["12.000", "7.000", "0.000"], ";", [12, 7, 0]),
        (["12.000", "7.000"], ",", [12, 7]),
        (["1,20,400", "5"], ",", [120400, 5]),
        (["5", "NaN", "null", "N/A", "-", "undefined", "6"], ",", [5, None, None, None, None, None, 6]),
    ],
)
def test_numbers_are_decided_for_the_whole_column(read, cells, separator, counts):
    assert read.counts(column(cells, separator)) == counts


@pytest.mark.parametrize(
    ("cells", "separator", "words"),
    [
        (["0.250", "1.204", "12.000"], ",", "line 2: '0.250' is not a whole"),
        (["1.204", "12.000", "0.250"], ";", "line 2: '1.204' is not a whole"),
        (["1.204", "12.000", "3.500"], ",", "line 2: '1.204' may have decimals or a thousands mark"),
        (["120", "99,500", "101,250"], ";", "line 3: '99,500' may have decimals"),
        (["987", "1.204"], ",", "line 3: '1.204' may have decimals"),
        (["987", "12.000"], ",", "line 3: '12.000' may have decimals"),
        (["7.000", "12.000"], ";", "line 2: '7.000' may have decimals"),
        (["987", "1.20 K"], ",", "line 3: '1.20 K' is not a number"),
        (["5", "12%"], ",", "line 3: '12%'"),
        (["5", "1e16"], ",", "line 3: '1e16' is past the limit"),
        (["5", "inf"], ",", "line 3: 'inf'"),
        (["5", "−2"], ",", "line 3: '−2' is negative"),
    ],
)
def test_what_is_no_count_is_refused_with_its_line_and_value(read, cells, separator, words):
    with pytest.raises(FeedError, match=words):
        read(column(cells, separator))
