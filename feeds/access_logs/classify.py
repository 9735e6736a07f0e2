"""What kind of request each line is, and whether it counts: the rules of each metric, once for every format."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import cache, lru_cache
from ipaddress import ip_address, ip_network
from urllib.parse import unquote

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from feeds.access_logs import common_log
from feeds.access_logs.agents import are_machines, short_names
from feeds.access_logs.fields import ascii_only, either, first_match, nulls, only, per_value
from feeds.access_logs.requests import ACTION, EXCLUDED, MACHINE, OTHER, PAGE, Account, Rules
from feeds.errors import FeedError
from feeds.options import FeedOptions

Mask = NDArray[np.bool_]

_EXTENSIONS = (
    "css js mjs cjs map wasm json geojson xml txt webmanifest rss atom ics pbf mvt glb gltf bin "
    "png jpg jpeg gif svg svgz ico webp avif bmp tif tiff heic heif jxl apng cur woff woff2 ttf otf eot "
    "mp3 mp4 m4a m4v m4s m3u8 mpd ts aac opus webm mkv ogg ogv wav flac mov avi flv swf vtt "
    "pdf epub csv doc docx xls xlsx ppt pptx zip gz tgz bz2 xz zst tar rar 7z dmg exe msi iso apk deb rpm jar whl"
)
# Frameworks and CDNs serve images and their own files from these, often with no extension.
_ASSET_FOLDERS = r"_next/(?:image|static)|_vercel/|_nuxt/|_ipx/|_image\?|cdn-cgi/|\.netlify/images"
_ASSET = (
    rf"^[^?#;]*(?:\.(?i-u:{_EXTENSIONS.replace(' ', '|')})(?:[?#;]| HTTP/[0-9.]+$|$)|/(?:{_ASSET_FOLDERS})"
    r"|\?(?:.*&)?_rsc=)"  # Next.js fetches a page's data like this, mostly for links that nobody has followed
)
_PREFETCH = "(?i-u)prefetch|^1$"  # Next-Router-Prefetch is 1
_SITE_IN_REQUEST = r"^([^ ]+ )[A-Za-z]+://[^/ ?]*/?"  # as proxies log it
_PRIVATE = ascii_only(
    r"^(?:$|(?:0|10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\.\d"
    r"|(?i-u:::1?$|f[cd]\w\w:|fe80:|::ffff:(?:10|127|172|192\.168)\.|unix|localhost$))"
)
_FORWARDED = ascii_only(rf"^\[?{common_log.ADDRESS}")
_REQUEST, _TO_THE_END = pl.col("request"), 1 << 30
_PLACES = [
    _REQUEST,
    (_REQUEST.str.find(" ", literal=True) + 1).fill_null(0).alias("start"),
    _REQUEST.str.find(" HTTP/", literal=True).fill_null(_TO_THE_END).alias("end"),
]
_LENGTH = pl.col("end").cast(pl.Int64) - pl.col("start")
_TARGET = _REQUEST.str.slice("start", _LENGTH.clip(0))
_PATH = _REQUEST.str.head(_REQUEST.str.find("[?#;]").fill_null(_TO_THE_END))
_WITHOUT_PORT = r"^\[?(\d+\.[\d.]+|[^\], ]+)"
_HOST = r"[\w+-]+://(?:[^/?#@]*@)?{}((?:[\w-]+\.)*[A-Za-z][\w-]*)\.?(?::\d*)?(?:[/?#]|$)"
_NOT_A_NAME = r"[0-9]+[.-][0-9]+[.-][0-9]+[.-][0-9]+|^.{254}"

_SCHEMA = {
    "line": pl.UInt32,
    "time": pl.Int64,
    "offset": pl.Int32,
    "kind": pl.UInt8,
    "requests": pl.UInt32,
    "status": pl.UInt16,
}
_CLIENT_SCHEMA = {
    **dict.fromkeys(("address", "client"), pl.UInt64),
    **dict.fromkeys(("private", "anonymous"), pl.Boolean),
    **dict.fromkeys(("page", "target"), pl.UInt64),
}
_SITE_SCHEMA = {
    **dict.fromkeys(("host", "path", "referrer", "agent", "peer"), pl.String),
    "took": pl.Float32,
    "post": pl.Boolean,
}
_SUMS = [pl.col("line", "time").max(), pl.col("offset", "kind", "status").first(), pl.len().alias("requests")]
_NO_CLIENT = [pl.lit(0, dtype).alias(name) for name, dtype in _CLIENT_SCHEMA.items()]


@cache
def no_requests(whole_site: bool) -> pl.DataFrame:
    return pl.DataFrame(schema={**_SCHEMA, **_CLIENT_SCHEMA, **(_SITE_SCHEMA if whole_site else {})})


def hash_texts(texts: pl.Series, key: int | None) -> pl.Series:
    """XXH3-64 seeded with the key. With no key, a quicker hash that holds only for this run. A null is as ""."""
    if key is None:
        return either(texts, "").hash()

    def keyed(distinct: pl.Series) -> pl.Series:
        return pl.Series([xxh3_64_intdigest(text, key) for text in distinct.cast(pl.Binary).to_list()], dtype=pl.UInt64)

    return per_value(either(texts, ""), keyed)


def classify(table: pl.DataFrame, host: str, rules: Rules, account: Account) -> list[pl.DataFrame]:
    """The rows of `Parsed.requests` for a table of one format, in parts that `line` puts in order."""
    options, status = rules.options, table["status"].to_numpy()
    counted = np.ones(len(table), np.bool_)

    def leave_out(reason: str, lines: Mask) -> None:
        if number := int(np.count_nonzero(counted & lines)):
            account.filtered[reason] += number
            np.logical_and(counted, ~lines, out=counted)

    views = options.metric in ("pages", "visitors")
    if views or rules.whole_site or options.path or options.exclude:
        table = _without_sites(table)
    if rules.whole_site or options.host:
        names = per_value(_field(table, "host"), _host_names)
        table = table.with_columns(host=either(names, host.lower()) if host else names)
    for reason, lines in _filters(table, options).items():
        leave_out(reason, lines)

    kind, parts = np.where(counted, np.uint8(OTHER), np.uint8(EXCLUDED)), []
    if views or rules.whole_site:
        gets, assets, prefetches = _request_kinds(table)
        asked = counted & ~assets & ~prefetches & (status != 206) & (gets | rules.whole_site)
        some = table.filter(asked)
        some = some.with_columns(agent=_field(some, "agent"))
        account.agents_seen |= some["agent"].count() > 0
        kinds = np.where(gets[asked], np.uint8(PAGE), np.uint8(ACTION))
        if options.metric != "requests":
            kinds[(are_machines(some["agent"]) & some["agent"].is_not_null()).to_numpy()] = MACHINE
        kind[asked] = kinds
        some = some.hstack([pl.Series("kind", kinds)])
        parts.append(_in_full(some if rules.whole_site else some.filter(kinds == PAGE), rules))
    account.agents_seen = account.agents_seen or _field(table.head(100), "agent").count() > 0

    if views:
        leave_out("not GET", ~gets)
        leave_out("not 2xx or 304", (status // 100 != 2) & (status != 304))
        leave_out("static assets", assets)
        leave_out("prefetches and ranges", kind == OTHER)
        leave_out("bots and scripts", kind == MACHINE)
    elif options.metric == "errors":
        leave_out("not 5xx", status // 100 != 5)
    account.requests += len(table)
    account.counted += int(np.count_nonzero(counted))
    if not rules.whole_site:
        kind[kind == MACHINE] = OTHER
    parts.append(_summed(table, kind, rules.whole_site))
    return parts


def _request_kinds(table: pl.DataFrame) -> tuple[Mask, Mask, Mask]:
    """Which are GETs, which are for assets, and which are prefetches."""
    request, purposes = table["request"].str, _field(table, "purpose")
    prefetches = purposes.is_not_null()
    if purposes.count():
        prefetches &= purposes.str.contains(_PREFETCH)
    return request.starts_with("GET ").to_numpy(), request.contains(_ASSET).to_numpy(), prefetches.to_numpy()


def _summed(table: pl.DataFrame, kind: NDArray[np.uint8], whole_site: bool) -> pl.DataFrame:
    """Only within an unbroken run of one minute, so that an hour which the clock repeats stays apart."""
    minutes, offsets = table["time"].to_numpy() // 60, table["offset"].to_numpy()
    runs = np.zeros(len(table), np.int64)
    np.cumsum((minutes[1:] != minutes[:-1]) | (offsets[1:] != offsets[:-1]), out=runs[1:])
    runs[table["time"].arg_min()] = -1  # the earliest line keeps its time, which is where the log begins
    keys = pl.Series("key", runs << 13 | table["status"].to_numpy() << 3 | kind)
    hosts = ["host"] if whole_site else []
    lines = pl.DataFrame(
        [keys, pl.Series("kind", kind), *map(table.get_column, ["line", "time", "offset", "status", *hosts])]
    )
    return lines.filter(kind >= OTHER).group_by("key", *hosts).agg(_SUMS).select_seq(pl.exclude("key"), *_NO_CLIENT)


def _in_full(table: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    key, peers, agents = rules.hash_key, _peers(table), table["agent"]
    target, path = _targets(table)
    address = hash_texts(peers, key)
    # Part of the stored format, so it cannot change.
    client = address ^ hash_texts(only(agents, agents != "-"), None if key is None else key + 1)
    columns = {
        **{name: table[name] for name in ("line", "time", "offset", "kind", "status")},
        "requests": pl.Series(np.ones(len(table), np.uint32)),
        "address": address,
        "client": client,
        "private": peers.str.contains(_PRIVATE),
        "anonymous": agents.is_null(),
        "page": hash_texts(path, key),
        "target": hash_texts(target, key),
    }
    if rules.whole_site:
        columns |= {
            "host": table["host"],
            "path": path + "",  # a copy, or it would keep whole lines alive
            "referrer": per_value(_field(table, "referrer"), _referring_names),
            "agent": short_names(agents),
            "peer": only(peers, peers != "") + "",
            "took": _field(table, "took").cast(pl.Float32),
            "post": table["request"].str.starts_with("POST "),
        }
    return pl.DataFrame(columns)


def _field(table: pl.DataFrame, name: str) -> pl.Series:
    if name in table.columns:
        return table[name]
    return common_log.find(table, name) if "head" in table.columns else nulls(len(table))


def _without_sites(table: pl.DataFrame) -> pl.DataFrame:
    request = table["request"]
    if not request.filter(~request.str.starts_with("GET /")).str.contains(_SITE_IN_REQUEST).any():
        return table
    return table.with_columns(request.str.replace(_SITE_IN_REQUEST, "$1/"))


def _targets(table: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Each path with its query, and without."""
    targets = table.select_seq(_PLACES).select_seq(_TARGET)
    return targets.to_series(), targets.select_seq(_PATH).to_series()


def _peers(table: pl.DataFrame) -> pl.Series:
    """The forwarded client where there is one, and "" for none."""
    peers, forwarded = _field(table, "client"), _field(table, "forwarded")
    if forwarded.count():
        peers = either(only(forwarded, forwarded.str.contains(_FORWARDED)), peers)
    peers = either(first_match(only(peers, peers.str.contains("[:,]")), _WITHOUT_PORT), peers)
    return either(only(peers, peers != "-"), "")


def _names(urls: pl.Series, skipped: str) -> pl.Series:
    """They are stored, so an address is not one."""
    names = first_match(urls, "^" + _HOST.format(skipped)).str.to_lowercase()
    return only(names, ~names.str.contains(_NOT_A_NAME))


def _host_names(hosts: pl.Series) -> pl.Series:
    return _names(hosts.zip_with(hosts.str.contains("://", literal=True), "http://" + hosts), "")


def _referring_names(urls: pl.Series) -> pl.Series:
    return _names(urls, r"(?i-u:www\.)?")


def _filters(table: pl.DataFrame, options: FeedOptions) -> dict[str, Mask]:
    """The lines that each leaves out."""

    def test(texts: pl.Series, holds: Callable[[str], object]) -> Mask:
        return per_value(
            either(texts, ""), lambda each: pl.Series([bool(holds(text)) for text in each.to_list()])
        ).to_numpy()

    def matching(texts: pl.Series, globs: tuple[str, ...]) -> Mask:
        """A path matches as it was logged, or as a browser shows it."""
        matches = re.compile("|".join(map(translate, globs))).match
        return test(texts, lambda text: matches(text) or matches(unquote(text)))

    left_out = {}
    if options.path:
        left_out["outside --path"] = ~matching(_targets(table)[1], options.path)
    if options.exclude:
        left_out["in --exclude"] = matching(_targets(table)[1], options.exclude)
    if options.host:
        left_out["outside --host"] = ~matching(table["host"], tuple(glob.lower() for glob in options.host))
    if options.exclude_client:
        left_out["in --exclude-client"] = test(_peers(table), _in_networks(options.exclude_client))
    return left_out


@lru_cache(maxsize=8)
def _in_networks(texts: tuple[str, ...]) -> Callable[[str], bool]:
    try:
        networks = [ip_network(text, strict=False) for text in texts]
    except ValueError as error:
        raise FeedError(f"--exclude-client takes an address or a range such as 10.0.0.0/8: {error}") from error

    @lru_cache(maxsize=100_000)
    def holds(peer: str) -> bool:
        try:
            address = ip_address(peer.removeprefix("::ffff:") if "." in peer else peer)
        except ValueError:
            return False
        return any(address in network for network in networks)

    return holds
