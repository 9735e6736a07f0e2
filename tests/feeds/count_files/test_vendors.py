"""What a vendor's rows mean, and tables that could be misread as something else."""

import io
import json
import zipfile
from datetime import UTC, timedelta

import pytest

from feeds.errors import FeedError
from tests.feeds.count_files.reading import HOUR, START, TIMES, table

EPOCH = int(START.replace(tzinfo=UTC).timestamp())


def prometheus(values, **labels):
    samples = [[EPOCH + 3600 * n, str(value)] for n, value in enumerate(values, 1)]
    return json.dumps({"data": {"resultType": "matrix", "result": [{"metric": labels, "values": samples}]}})


def ga4(hours, **more):
    rows = [{"dimensionValues": [{"value": f"20260317{hour}"}], "metricValues": [{"value": "500"}]} for hour in hours]
    headers = {"dimensionHeaders": [{"name": "dateHour"}], "metricHeaders": [{"name": "sessions"}]}
    return json.dumps(headers | {"rows": rows} | more)


def plausible(hours, **meta):
    query = {"metrics": ["visits"], "dimensions": ["time:hour"]}
    query["date_range"] = ["2026-03-17T00:00:00+00:00", "2026-03-17T14:59:59+00:00"]
    results = [{"metrics": [500], "dimensions": [f"2026-03-17 {hour}:00:00"]} for hour in hours]
    return json.dumps({"results": results, "meta": meta, "query": query})


def test_a_prometheus_sample_ends_its_window_and_is_rounded(read):
    observations = read(prometheus([1224.4067, 1003.729, 0]))
    assert [(each.time.hour, each.count) for each in observations] == [(10, 1224), (11, 1004), (12, 0)]


@pytest.mark.parametrize(
    "content",
    [prometheus([5, 9], __name__="http_requests_total"), prometheus(range(500, 5000, 100)), prometheus([0.21, 0.3])],
    ids=["a counter", "a sum of counters", "a rate"],
)
def test_what_prometheus_has_not_counted_is_refused(read, content):
    with pytest.raises(FeedError, match="increase"):
        read(content)


def test_hours_that_a_vendor_leaves_out_are_zeros(read):
    umami = json.dumps({"pageviews": [{"x": str(TIMES[n]), "y": 500} for n in (0, 3)]})
    for content in (ga4([10, 13]), plausible([10, 13]), umami):
        assert read.counts(content) == [500, 0, 0, 500]
    assert read.counts(plausible([11], time_labels=[str(time) for time in TIMES[:3]])) == [0, 500, 0]


@pytest.mark.parametrize(("hours_later", "zeros"), [(3, 1), (9, 3)])
def test_a_live_export_has_zeros_up_to_its_range_or_its_writing(read, hours_later, zeros):
    now = (START + hours_later * HOUR).replace(tzinfo=UTC)
    assert read.counts(plausible([10, 11]), controls={"live": True, "now": lambda: now}) == [500, 500, *[0] * zeros]


def test_ga4_states_its_zone_and_how_many_rows_there_are(read):
    assert read(ga4([10, 11], metadata={"timeZone": "America/New_York"}))[0].time.utcoffset() == timedelta(hours=-4)
    with pytest.raises(FeedError, match="holds 2 of the report's 12 rows"):
        read(ga4([10, 11], rowCount=12))


@pytest.mark.parametrize("add", [False, True])
def test_plausibles_zip_gives_the_sites_table_alone(read, add):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("imported_pages_20260317_20260317.csv", "date,page,visits\n2026-03-17,/,80\n2026-03-17,/a,80")
        archive.writestr("imported_visitors_20260317_20260317.csv", "date,visitors,visits\n2026-03-17,90,100")
    assert read.counts(content.getvalue(), sum=add) == [100]


@pytest.mark.parametrize(
    ("header", "page_view", "others"),
    [
        ("website_id,event_type,screen,created_at", "a,1,390", ["a,2,390"]),
        ("2Path,Event,Session,Bot,FirstVisit,Date", "/,false,41,0,1", ["buy,true,41,0,0", "/,false,42,5,1"]),
    ],
    ids=["Umami", "GoatCounter"],
)
def test_only_the_page_views_of_a_raw_export_count(read, header, page_view, others):
    rows = [f"{cells},2026-03-17T10:{n:02}:07Z" for n, cells in enumerate([page_view, *others, page_view])]
    assert read.counts("\n".join([header, *rows])) == [2]


def test_other_mixed_events_are_refused_with_advice_that_works(read):
    content = "at,event\n2026-03-17 10:01:05,view\n2026-03-17 10:02:41,click\n2026-03-17 10:09:13,view\n"
    with pytest.raises(FeedError, match=r"not every row is a page view.*--column"):
        read(content)
    assert (read.counts(content, column="view"), read.counts(content, column="none")) == ([2], [3])


@pytest.mark.parametrize("name", ["screen_width", "value"])
@pytest.mark.parametrize("times", [["10:01:51", "10:07:37", "10:20:46"], ["10:01", "10:07", "10:20"]])
def test_a_number_beside_each_visit_is_never_summed(read, name, times):
    content = f"at,page,{name}\n" + "".join(f"2026-03-17 {time},/,4100\n" for time in times)
    with pytest.raises(FeedError, match="--column none"):
        read(content)
    assert read.counts(content, column="none") == [3]


def test_a_column_of_session_ids_is_no_count(read):
    assert read.counts("at,session\n2026-03-17 10:01:51,4100\n2026-03-17 10:07:37,4101\n") == [2]


@pytest.mark.parametrize("page", ["/all", "all", "Total", "/sessions", "sessions"])
def test_a_page_is_not_taken_for_a_total_or_a_metric_by_its_name(read, page):
    rows = f"{{time}},/,500\n{{time}},{page},3\n{{time}},/pricing,40"
    assert read.counts(table([1, 1], header="time,page,count", row=rows)) == [543, 543]
    assert "'page'" in read.notes[0]


def test_a_total_that_is_not_the_sum_is_refused(read):
    with pytest.raises(FeedError, match=r"line 2: .*may be a total"):
        read(table([1], header="time,channel,count", row="{time},Total,9\n{time},Direct,5\n{time},Search,6"))


def test_rows_for_each_metric_are_never_added_unasked(read):
    content = table([7], header="time,name,value", row="{time},pageviews,20\n{time},sessions,{count}")
    with pytest.raises(FeedError, match="name one with --column"):
        read(content)
    assert read.counts(content, column="sessions") == [7]


@pytest.mark.parametrize("row", ["{time},10.0.0.1,GET,/,200,5", "{time},10.0.0.1,x,/,200,5"])
def test_an_access_log_is_not_read_as_counts(read, row):
    with pytest.raises(FeedError, match="--pattern"):
        read(table(header="time,ip,verb,path,status,took", row=row))


def test_a_report_gives_the_table_that_has_the_column(read):
    report = (
        "Nth day,Average time\n0000,11.5\n\n# Start date: 20260317\n# End date: 20260318\nNth day,Views\n0,12\n1,9\n"
    )
    assert read.counts(report, column="Views") == [12, 9]


def test_a_folders_subfolders_are_read(read):
    (read.folder / "old").mkdir()
    read.save(table([5, 6]), "old/a.csv")
    read.save(table([7, 8], TIMES[2]))
    assert read.counts(read.folder) == [5, 6, 7, 8]


@pytest.mark.parametrize("option", ["path", "exclude", "host", "exclude_client"])
def test_options_for_logs_are_refused(read, option):
    with pytest.raises(FeedError, match="need access logs"):
        read(table(), **{option: ("10.0.0.1",)})
