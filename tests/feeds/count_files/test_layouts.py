import json
from datetime import timedelta
from pathlib import Path

import pytest

from feeds.errors import FeedError
from feeds.observation import Observation
from tests.feeds.count_files.reading import CLEAN, COUNTS, HOUR, START, TIMES, on_own_clock, table

HERE = Path(__file__).parent
SAMPLES = json.loads((HERE / "samples.json").read_text())
GA_TITLE = "# ----------\n# All Web Site Data\n# Audience Overview\n# 20260317-20260317\n# ----------\n\n"


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_gives_its_counts_or_its_refusal(read, name):
    if "counts" in SAMPLES[name]:
        observations = on_own_clock(read(HERE / "samples" / name))
        assert [each.count for each in observations] == SAMPLES[name]["counts"]
        assert observations[0].time == START
        return
    with pytest.raises(FeedError) as refusal:
        read(HERE / "samples" / name)
    assert all(word in str(refusal.value).replace(str(HERE), "") for word in SAMPLES[name]["refusal"])


LAYOUTS = {
    "bars": table(header="time|count", row="{time}|{count}"),
    "spaces after commas": table(header='"time", "count"', row='"{time}", "{count:,}"'),
    "one space": table(header="time count", row="{time} {count}"),
    "one space, no header": table(header="", row="{time} {count}"),
    "one space, date and time apart": table(header="date time count", row="{time} {count}"),
    "uniq -c": table(header="", row="{count:>7} {time:%d/%b/%Y:%H}"),
    "colon": table(header="", row="{time:%Y-%m-%d %H:%M}: {count}"),
    "lined up": table(header="time                 Page views", row="{time}  {count:>10}"),
    "psql": table(header="   date_trunc   | count \n----------------+-------", row=" {time}+00 | {count:>5}")
    + "(6 rows)\n\n",
    "psql with timing": table(header="hour|count", row="{time}|{count}") + "(6 rows)\nTime: 0.532 ms\n",
    "mysql": table(header="+---+---+\n| hour | COUNT(*) |\n+---+---+", row="| {time} | {count} |")
    + "+---+---+\n6 rows in set (0.00 sec)\n",
    "markdown": table(header="| Time | Visits |\n|:--|--:|", row="| {time} | {count} |"),
    "duckdb": table(
        header="┌──┬──┐\n│ hour │ count_star() │\n│ timestamp │ int64 │\n├──┼──┤", row="│ {time} │ {count} │"
    )
    + "└──┴──┘\n",
    "old mac line ends": table().replace("\n", "\r"),
    "no last newline": table().rstrip(),
    "blank rows": table(row="{time},{count}\n,\n"),
    "comments between rows": table(row="{time},{count}\n# checked, twice"),
    "trailing separators": table(header="time,count", row="{time},{count},,"),
    "titles with dates": "Traffic report\nExported,2026-03-20 09:00\nSite,example.org\n\n" + table(),
    "footer": table() + "\nSource: our analytics\nGenerated on 20 March\n",
    "total first": table(header="time,count\nTotals,5995"),
    "total in German": table(header="Zeit;Anzahl", row="{time};{count}") + "Gesamtergebnis;5995\n",
    "total without a label": table() + ",5995\n",
    "row numbers": table(header="#,time,north", row="{n},{time},{count}"),
    "row numbers, no header": table(header="", row="{n},{time},{count}"),
    "R row names": table(header='"","time","n"', row='"{n}","{time}",{count}'),
    "pandas series": table(header=",0"),
    "labels that start with #": table(header="channel,time,count", row="#general,{time},{count}"),
    "numbers like epoch times": table(header="count,expected,when", row="{count},99999999{n}.5,{time}"),
    "each hour's last second": table(row="{time:%F %H}:59:59,{count}"),
    "count first": table(header="hits,when", row="{count},{time}"),
    "start and end": table(header="end,start,count", row="{time:%F %H}:59:59,{time},{count}"),
    "date and clock": table(header="Datum;Uhrzeit;Besuche", row="{time:%d.%m.%Y;%H:%M};{count}"),
    "date and hour, no header": table(header="", row="{time:%F,%H},{count}"),
    "date and hour with AM": table(header="Day,Hour of day,Users", row="{time:%F,%I %p},{count}"),
    "date and range of hours": table(header="date,slot,count", row="{time:%F,%H:00-%H:59},{count}"),
    "date, time and weekday": table(header="date,weekday,datetime,count", row="{time:%F,%a},{time},{count}"),
    "year, month, day and hour": table(header="year,month,day,hour,n", row="{time:%Y,%m,%d,%H},{count}"),
    "notes of several lines": table(header="time,count,note", row='{time},{count},"one,\ntwo"'),
    "rates beside the count": table(header="date,visitors,bounce_rate,visit_duration", row="{time},{count},41,93"),
    "Universal Analytics": GA_TITLE
    + 'Page,Pageviews\n/,"4,000"\n/a,1995\n,"5,995"\n\nHour Index,Sessions\n'
    + "".join(f'{n + 10:06},"{visits:,}"\n' for n, visits in enumerate(COUNTS))
    + ',"5,995"\n',
    "Universal Analytics segments": GA_TITLE
    + table(header="Hour of Day,Segment,Sessions", row="{time:%Y%m%d%H},All Users,{count}\n{time:%Y%m%d%H},Mobile,0"),
    "GA4 snapshot": "# ----------\n# Reports snapshot\n# ----------\n#\n"
    + "\n".join(
        f"# All Users\n# Start date: 20260317\n# End date: 20260317\nNth hour,{name}\n"
        + "".join(f"{n + 10:04},{visits // share}\n" for n, visits in enumerate(COUNTS))
        for name, share in (("Users", 2), ("Sessions", 1), ("New users", 3))
    )
    + "\n# Start date: 20260317\n# End date: 20260317\nCountry ID,Users\nDE,5\n",
    "other tables first": "Page,Views\n/,5\n\nCountry,Users\nDE,3\n\n" + table(),
    "GA4 date and hour": GA_TITLE + table(header="Date,Hour,Active users,Views", row="{time:%Y%m%d,%H},3,{count}"),
    "GA4 in German": "# Startdatum: 20260317\n# Enddatum: 20260317\nN-te Stunde,Sitzungen\n"
    + "".join(f"{n + 10:04},{visits}\n" for n, visits in enumerate(COUNTS)),
    "Matomo": table(header="Date,Unique visitors,Visits,Actions,Bounce Rate", row="{time},3,{count},9,41%"),
    "Grafana by series": table(header="sep=;\nSeries;Time;Value", row='"web";"{time:%FT%T}+00:00";{count}'),
    "Grafana with a query for a name": table(start=TIMES[1], header='"Time","sum(increase(http_requests_total[1h]))"'),
    "InfluxDB": table(
        header="#datatype,string,long\n,result,table,_start,_time,_value", row=",,0,2026-03-01T00:00:00Z,{time},{count}"
    ),
    "Matomo by server time": table(header="Date,Label,Visits", row="{time:%F,%H}h,{count}"),
    "psql with extract": table(header="date|extract|count", row="{time:%F|%H}|{count}"),
    "hours of the day called hours": table(header="date,hours,visits", row="{time:%F,%H},{count}"),
    "a long preamble": "# note\n" * 150 + table(),
    "a row for each metric": table(header="time,metric,value", row="{time},users,3\n{time},sessions,{count}"),
    "a total in any language": table() + "Yhteensä,5995\n",
    "compact times, no header": table(header="", row="{time:%Y%m%d%H},{count}"),
    "serial times, no header": "".join(f"{46098 + (10 + n) / 24:.5f},{c}\n" for n, c in enumerate(COUNTS)),
    "a row commented out": table() + "#2026-03-17 16:00,9\n",
    "a dated total": table() + "Total 2026-03-17,5995\n",
    "a dated footer": table() + "Generated 2026-03-20\n",
    "many empty rows": table() + ",\n" * 20_000,
    "full-width digits": table(header="date,hour,count", row="{time:%F,%H},{count}").replace(",10,", ",１０,"),
    "a total among the channels": table(header="time,channel,count", row="{time},Total,{count}\n{time},Direct,{count}"),
    "exports joined end to end": table([1204, 987, 0, 700]) + table(COUNTS[2:], TIMES[2]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_same_as_a_clean_file(read, layout):
    assert on_own_clock(read(LAYOUTS[layout])) == CLEAN


def test_a_clean_file_gets_no_note(read):
    assert (read(table()), read.notes) == (CLEAN, [])


def test_the_column_taken_among_several_is_named_and_can_be_changed(read):
    content = table(header="time,Page views,Sessions", row="{time},7,{count}")
    assert read(content) == CLEAN
    assert "'Sessions', not 'Page views'" in read.notes[0]
    assert read.counts(content, column="page views") == read.counts(content, column="2") == [7] * 6


@pytest.mark.parametrize(
    ("content", "counts"),
    [
        ("7\n0\n\n12\n", [7, 0, 12]),
        ("visits\n1,204\n987\nNA\n", [1204, 987, None]),
        ("7\r\n", [7]),
        ("# sampled hourly\n7\n9\n0\nTotal 16\n", [7, 9, 0]),
        (",count\n0,120\n1,204\n", [120, 204]),
        ("hour,visits\n0,120\n1,204\n", [120, 204]),
        ("time,count,hours\n,7,1.0\n,,1.0\n,9,1.0\n", [7, None, 9]),
    ],
)
def test_counts_without_times_are_taken_in_order(read, content, counts):
    assert read(content) == [Observation(visits) for visits in counts]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (table([1] * 6, step=timedelta(seconds=1111), header="", row="{time}"), {}),
        (table([1] * 6, step=timedelta(seconds=1111), header="id,at,path", row="{n},{time},/"), {}),
        (table([1] * 6, step=timedelta(seconds=1111), header="at,scroll,path", row="{time},3,/"), {"column": "none"}),
    ],
)
def test_times_without_counts_are_visits(read, content, options):
    assert read.counts(content, **options) == [4, 2]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("time,count\n", "it starts 'time,count'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d", "neither counts"),
        ("2026-03-17 10:00:01 INFO started\n2026-03-17 10:00:02 INFO listening on 80\n", "--pattern"),
        ("2026-03-17 10:00:01,123 INFO started\n2026-03-17 10:00:02,456 WARN slow\n", "--pattern"),
        ('{"time":"2026-03-17T10:00:01Z","level":"info","msg":"up","pid":7}\n' * 2, "--pattern"),
        ("10.0.0.1 2026-03-17T10:00:01Z GET / 200 512\n10.0.0.2 2026-03-17T10:00:09Z GET /a 200 80\n", "--pattern"),
        ("page,views\n/,5\n/a,7\n", "neither counts"),
        (table(row="{time},{count:,}"), "line 2: .*1,204.* needs quotes"),
        (table().replace("17 12:00:00", "17 1112:00"), "line 4: '2026-03-17 1112:00' is not a time"),
        (table().replace("2026-03-17 12", "2026-03-17 32"), "line 4: '2026-03-17 32:00:00' is not a time"),
        (table().replace("2026-03-17 15", "2026-13-17 15"), "line 7"),
        (table().replace("2026-03-17 12:00:00", ""), "line 4: .*has no time"),
        (table().replace("2026-03-17 15:00:00", ""), "line 7: .*has no time"),
        (table(header="time,segment,count", row="{time},All Users,{count}").replace("03-17 12", "13-17 12"), "line 4"),
        (table(header="time,count,note", row="{time},{count},x").replace("987,x", '987,"x'), "quote"),
        ('time,count,note\n2026-03-17 10:00,1,"a\nb"\n2026-03-17 11:00,-1,c\n', "line 4: '-1'"),
        (table() + table(header="Aika,Uudet"), "line 8: .*may start a table of something else"),
        ("7\n8\noops\n9\n", "line 3: 'oops'"),
        ("time,count\n10:00,5\n11:00,6\n", "not a time with a full date"),
        ("Nth hour,Sessions\n0003,5\n0001,6\n", "not a time with a full date"),
        (GA_TITLE.replace("-20260317", "-20260324") + "Hour,Sessions\n00,5\n01,6\n", "full date"),
        (table(header="time,bounce_rate"), "has no counts.*--column"),
        (table(step=timedelta(seconds=1111), header="at,scroll,path", row="{time},3,/"), "--column none"),
        (table(header="time,count,count", row="{time},1,2"), "'2', '3'.*--column"),
        (table() + "x" * (3 << 20), "limit"),
        (table(header="time" + ",a" * 5000, row="{time}" + ",1" * 5000), "limit of 500 columns"),
        (table(range(24), row="2026-03-17 {time:%I:%M},{count}"), "without AM or PM"),
        ("at,width\n2026-03-17 10:01:22,5512\n2026-03-17 10:41:29,56\n2026-03-17 10:43:39,77\n", "--column none"),
        ("time,count\n1901-01-01 10:00,5\n2126-01-01 10:00,5\n", "limit of 200 years"),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_what_cannot_be_read_surely_is_refused_in_one_line(read, content, words):
    with pytest.raises(FeedError, match=rf"^.*counts1.csv.*{words}.*\Z"):
        read(content)


def test_a_running_total_is_remarked_on(read):
    read(table(range(1000, 9000, 100)))
    assert "running total" in read.notes[0]


def test_the_dates_in_a_title_settle_day_or_month(read):
    assert read("# 20260301-20260302\n\nDay Index,Sessions\n3/1/26,5\n3/2/26,6\n,11\n")[1].time.day == 2


def test_the_length_of_a_visit_is_not_taken_for_a_time_of_day(read):
    assert read.counts("Datum,Besuche,Dauer\n2026-03-17,5,00:03:11\n2026-03-18,6,00:04:11\n") == [5, 6]


def test_an_unknown_column_lists_the_known_ones(read):
    with pytest.raises(FeedError, match="no column 'hits'; --column takes 'time', 'count'"):
        read(table(), column="hits")


def test_a_message_carries_no_control_characters(read):
    with pytest.raises(FeedError) as refusal:
        read(table([1, "\x1b[2J", 3]))
    assert str(refusal.value).isprintable()


def test_a_folder_is_read_without_the_files_that_are_no_counts(read):
    read.save(table(COUNTS[:3]))
    read.save(table(COUNTS[3:], TIMES[3]))
    read.save("Exported by hand.\nSee the wiki.\n", "README.txt")
    read.save("name,visitors,time_on_page\n/,5,31\n/a,2,77\n", "pages.csv")
    read.save(table([9, 9]), "counts1.csv.tmp")
    read.save("5\n", "version")
    assert read(read.folder) == CLEAN
    assert [note.split("/")[-1].split(":")[0] for note in read.notes] == ["README.txt", "pages.csv", "version"]


def test_a_folder_without_counts_is_refused(read):
    with pytest.raises(FeedError, match="holds no count file"):
        read(read.folder)


@pytest.mark.parametrize("zone", ["", "Z", "+05:30"])
def test_a_long_plain_file_is_read_as_a_short_one_is(read, zone):
    counts = [n % 977 for n in range(12_000)]
    content = table(counts, row=f"{{time:%FT%T}}{zone},{{count}}")
    observations = read(content)
    assert on_own_clock(observations) == [Observation(visits, START + n * HOUR) for n, visits in enumerate(counts)]
    assert observations[0].time.isoformat() == read(content[:200].rpartition("\n")[0])[0].time.isoformat()
    assert read(content + "Total,1\n") == observations
    for fault in ("-3", "1.5", "5,6"):
        with pytest.raises(FeedError, match="line 12002"):
            read(f"{content}2030-01-01T00:00:00{zone},{fault}\n")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (table() + f"{TIMES[-1]},99\n", "has two rows for"),
        (table([5] * 6, START.replace(hour=0)) + f"{START:%F},30\n", "has two rows for"),
        (table(header="")[2:], "is not spelled as the other times"),
        (table().replace(str(TIMES[3]), "########"), "is not a time"),
        (table([940, "1,204", 942], header="time,visits,source", row="{time},{count},web"), "needs quotes"),
    ],
    ids=["overlap", "subtotal", "cut year", "narrow cell", "bare thousands"],
)
def test_a_damaged_row_that_would_change_a_count_is_refused(read, content, reason):
    with pytest.raises(FeedError, match=reason):
        read(content)


def test_a_table_of_another_metric_is_not_joined_on(read):
    first, second = table(header="time,visits"), table(start=TIMES[-1] + HOUR, header="time,pageviews")
    assert read(f"{first}# Page views\n{second}") == CLEAN and "not the table of 'pageviews'" in read.notes[0]
    with pytest.raises(FeedError, match="line 8: 'time, pageviews' is another header"):
        read(first + second)


@pytest.mark.parametrize("blank", ["", "\n"])
@pytest.mark.parametrize("stray", ["Date,Sessions", "Page,Sessions", "Hour Index,Views", "Day Index,Bounce rate"])
def test_a_stray_header_does_not_cut_off_a_reports_rows(read, stray, blank):
    rows = [f"{n + 10:06},{visits}\n" for n, visits in enumerate(COUNTS)]
    above, below = f"{GA_TITLE}Hour Index,Sessions\n" + "".join(rows[:3]) + blank, "".join(rows[3:])
    with pytest.raises(FeedError, match=r"line 1[12]: .* is another header amid the rows; remove it"):
        read(f"{above}{stray}\n{below}")
    assert read(f"{above}Hour Index,Sessions\n{below}") == CLEAN


def with_an_odd_row(header, row, odd):
    return table(header=header, row="{time}," + row).replace(f"{TIMES[1]},{row.format(count=987)}", f"{TIMES[1]},{odd}")


@pytest.mark.parametrize(
    ("header", "row", "odd", "options"),
    [
        ("time,sessions,users", "{count},3", "3", {}),
        ("time,users,sessions,views", "3,{count},9", "987,9", {}),
        ("time,channel,count", "web,{count}", "987", {}),
        ("time,sessions,users,note", "{count},3,", "3,", {}),
        ("time,count,shop,page", "{count},acme,/", "987,/", {"by": "shop"}),
    ],
)
def test_a_row_that_may_lack_a_middle_cell_is_refused(read, header, row, odd, options):
    with pytest.raises(FeedError, match=r"line 3: .* lacks a cell"):
        read(with_an_odd_row(header, row, odd), **options)


@pytest.mark.parametrize(
    ("header", "row", "odd"),
    [
        ("time,count,note", "{count},fine", "987"),
        ("time,sessions,users,note", "{count},3,fine", "987,3"),
        ("time,count,note,author", "{count},fine,ann", "987,ann"),
        ("time,count", "{count},,", "987"),
        ("time,count", "{count}", "987,launch day"),
        ("time,users,sessions", "3,{count}", ",987,launch day"),
    ],
)
def test_an_odd_row_whose_count_is_in_its_place_is_read(read, header, row, odd):
    assert read(with_an_odd_row(header, row, odd)) == CLEAN


def test_a_separator_within_quotes_neither_hides_a_short_row_nor_makes_one(read):
    content = table(header="time,sessions,users", row='{time},"{count:,}",3')
    assert read(content) == CLEAN
    with pytest.raises(FeedError, match=r"line 2: .* lacks a cell"):
        read(content.replace('"1,204",3', '"1,204"'))


@pytest.mark.parametrize("count", ["6", ""])
def test_a_stray_header_within_a_day_is_refused(read, count):
    rows = f"20260317,10,5\nDate,Hour,Users\n20260317,11,{count}\n20260317,12,7\n"
    with pytest.raises(FeedError, match="another header"):
        read(f"{GA_TITLE}Date,Hour,Sessions\n{rows}")


@pytest.mark.parametrize("header", ["timestamp,visits", "Zeit,count"])
def test_exports_of_one_metric_are_joined_whatever_their_headers(read, header):
    later = {"start": TIMES[-1] + HOUR}
    assert read(table(header="time,visits") + table(header=header, **later)) == read(table() + table(**later))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("header", "row", "odd"),
    [
        ("time,count", "{count}", ",987"),
        ("time,count,note", "{count},fine", ",987,fine"),
        ("time,users,sessions", "3,{count}", ",3,987"),
    ],
)
def test_a_row_with_a_doubled_separator_is_refused(read, separator, header, row, odd):
    with pytest.raises(FeedError, match=r"line 3: .* has too many cells"):
        read(with_an_odd_row(header, row, odd).replace(",", separator))


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_row_with_a_number_too_many_is_refused(read, separator):
    with pytest.raises(FeedError, match=r"line 3: .* has too many numbers"):
        read(with_an_odd_row("time,count", "{count}", "9,87").replace(",", separator))


def test_a_number_in_a_remark_moves_no_count(read):
    remarked = with_an_odd_row("time,count,note", "{count},fine", "987,deploy,14").replace(",", ";")
    assert read(remarked)[1].count == 987
