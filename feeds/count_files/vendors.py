"""The shapes of analytics tools' exports, and what their makers say that the rows mean.

A path leads into a JSON document. Dots part its steps, `*` takes every child, and spaces part several paths.
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Response:
    """A document has this shape if `sign` leads somewhere. Most paths start at a series, and `cells` at a row."""

    sign: str
    series: str = ""
    rows: str
    cells: str = "*"
    names: str = ""  # the path to the columns' names
    columns: tuple[str, ...] = ()  # or else the names themselves
    by_column: bool = False  # each of the `rows` is really a column
    labels: str = ""  # what tells one series from another
    row_count: str = ""  # how many rows there are in all the pages
    zone: str = ""
    listed: str = ""
    asked_until: str = ""
    query: str = ""  # from the top of the document
    omits_zeros: bool = False
    increase: bool = False


RESPONSES = (
    # Google Analytics 4, RunReportResponse. Rows whose metrics are all 0 come only with keepEmptyRows.
    Response(
        sign="dimensionHeaders",
        rows="rows.*",
        cells="dimensionValues.*.value metricValues.*.value",
        names="dimensionHeaders.*.name metricHeaders.*.name",
        row_count="rowCount",
        zone="metadata.timeZone",
        omits_zeros=True,
    ),
    # Universal Analytics, versions 3 and 4.
    Response(sign="columnHeaders", rows="rows.*", names="columnHeaders.*.name", row_count="totalResults"),
    Response(
        sign="reports.*.columnHeader",
        series="reports.*",
        rows="data.rows.*",
        cells="dimensions.* metrics.0.values.*",
        names="columnHeader.dimensions.* columnHeader.metricHeader.metricHeaderEntries.*.name",
        row_count="data.rowCount",
    ),
    # Plausible's Stats API, version 2. It returns nothing for an empty period, but may list them all.
    Response(
        sign="query.dimensions.0",
        rows="results.*",
        cells="dimensions.* metrics.*",
        names="query.dimensions.* query.metrics.*",
        row_count="meta.total_rows",
        listed="meta.time_labels.*",
        asked_until="query.date_range.1",
        omits_zeros=True,
    ),
    # Umami groups its events by period, so an empty one has no row.
    Response(sign="sessions.0.x", rows="sessions.*", cells="x y", columns=("time", "sessions"), omits_zeros=True),
    Response(sign="pageviews.0.x", rows="pageviews.*", cells="x y", columns=("time", "pageviews"), omits_zeros=True),
    # Prometheus' query_range.
    Response(
        sign="data.result.0.values",
        series="data.result.*",
        rows="values.*",
        columns=("time", "count"),
        labels="metric",
        increase=True,
    ),
    # Graphite's render API.
    Response(sign="0.datapoints", series="*", rows="datapoints.*", columns=("count", "time"), labels="target"),
    # Grafana's data frames.
    Response(
        sign="results.*.frames",
        series="results.*.frames.*",
        rows="data.values.*",
        names="schema.fields.*.name",
        by_column=True,
        labels="schema.fields.1.labels",
        query="results.*.frames.*.schema.meta.executedQueryString",
    ),
    # Elasticsearch's date_histogram. The hits beside it are only a sample.
    Response(
        sign="aggregations.*.buckets",
        series="aggregations.*",
        rows="buckets.*",
        cells="key doc_count",
        columns=("time", "doc_count"),
    ),
)

INCREASE = re.compile(r"\bincrease\(")  # in a query, or in a column that Grafana named after one
COUNTER = re.compile(r"\w+_(total|count|sum|bucket)")  # a function drops the name, so one that has it is raw

# Plausible's zip holds the site's table, and breakdowns in which one visit has several rows.
PLAUSIBLE_TOTALS = re.compile(r"(^|/)(imported_)?visitors(_\d{8}_\d{8})?\.csv$")

# Raw exports, known by their columns, and the cells that a page view has.
EVENT_TABLES = (
    ({"website id", "event type", "created at"}, {"event type": "1"}),  # Umami
    ({"event", "bot", "first visit", "date"}, {"event": "false|0", "bot": "0"}),  # GoatCounter
)

# Columns that only an access log has: CloudFront's, Cloudflare's and a load balancer's.
LOG_COLUMNS = {"sc bytes", "sc status", "edge response status", "elb status code"}

# Tables in which the rows with a certain label are the whole site's.
SITE_ROWS = (
    ({"time", "count", "hours", "key"}, "key", ""),  # visitmon's own
    ({"segment"}, "segment", "All Users"),  # Google Analytics, whose segments overlap
)
