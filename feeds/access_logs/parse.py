"""A block of lines in, a table of requests out."""

from collections import Counter

import polars as pl

from feeds.access_logs.classify import hash_texts
from feeds.access_logs.requests import ACTION, MACHINE, OTHER, PAGE, Account, BadLine, Block, Parsed, Rules

_COMBINED = (
    r'^(?:(?P<host>[^ :]+)(?::\d+)? )?(?P<peer>\S+) \S+ \S+ \[(?P<stamp>[^\]]+)\] "(?P<method>\S+) (?P<target>\S+)[^"]*" '
    r'(?P<status>\d{3}) \S+(?: "(?P<referrer>[^"]*)" "(?P<agent>[^"]*)")?(?: (?P<took>[\d.]+))?'
)


def parse(block: Block, rules: Rules) -> Parsed:
    c, metric, key = pl.col, rules.options.metric, rules.hash_key
    lines = pl.Series(block.text.decode(errors="replace").splitlines(), dtype=pl.String)
    found = lines.str.extract_groups(_COMBINED).struct.unnest()
    rows = found.drop_nulls("stamp").with_columns(
        time=c("stamp").str.to_datetime("%d/%b/%Y:%H:%M:%S %z").dt.epoch("s"),
        wall=c("stamp").str.head(20).str.to_datetime("%d/%b/%Y:%H:%M:%S").dt.epoch("s"),
        status=c("status").cast(pl.UInt16),
        path=c("target").str.extract(r"^([^?#;]*)"),
    )
    address = hash_texts(rows["peer"], key)
    asset = c("path").str.contains(r"(?i)\.(?:css|js|png|jpe?g|gif|svg|ico|woff2?|json|txt|xml)$") | (c("status") == 206)
    machine = ~c("agent").str.starts_with("Mozilla/") | c("agent").str.contains("(?i)bot|spider|crawl")
    rows = rows.select(
        "time",
        offset=(c("wall") - c("time")).cast(pl.Int32),
        kind=pl.when(asset).then(OTHER).when(machine & (metric != "requests")).then(MACHINE)
        .when(c("method") == "GET").then(PAGE).otherwise(ACTION).cast(pl.UInt8),
        requests=pl.lit(1, pl.UInt32),
        status="status",
        address=address,
        client=address ^ hash_texts(rows["agent"], None if key is None else key + 1),
        private=c("peer").str.contains(r"^(?:10|127|192\.168)\."),
        anonymous=c("agent").is_null(),
        page=hash_texts(rows["path"], key),
        target=hash_texts(rows["target"], key),
        host=c("host").str.to_lowercase().fill_null(pl.lit(block.host or None, pl.String)),
        path="path",
        referrer=c("referrer").str.extract(r"://(?:www\.)?([^/:?#]+)"),
        agent=c("agent").str.extract(r"(\w+bot|Chrome/\d+|Firefox/\d+|^curl/[\d.]+)"),
        peer="peer",
        took=c("took").cast(pl.Float32),
    )
    served = (c("kind") == PAGE) & ((c("status") // 100 == 2) | (c("status") == 304))
    counted = len(rows.filter({"requests": True, "errors": c("status") // 100 == 5}.get(metric, served)))
    bad = found["stamp"].is_null().arg_true()
    account = Account(
        len(lines), len(rows), counted, Counter({"not pages": len(rows) - counted}), len(bad),
        BadLine("", bad[0] + 1, "") if len(bad) else None, not rows["anonymous"].all(),
    )
    return Parsed(rows if rules.whole_site else rows[:, :11], account)
