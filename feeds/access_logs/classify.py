"""What kind of request each line is, and whether it counts: the rules of each metric, once for every format."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import lru_cache
from ipaddress import ip_address, ip_network
from urllib.parse import unquote

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from feeds.access_logs import common_log
from feeds.access_logs.agents import are_machines, short_names
from feeds.access_logs.fields import ascii_only, first_match, only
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
_ASSET = rf"^[^?#;]*(?:\.(?i-u:{_EXTENSIONS.replace(' ', '|')})(?:[?#;]| HTTP/[0-9.]+$|$)|/(?:{_ASSET_FOLDERS}))"
_PREFETCH = "(?i-u)prefetch|^1$"
_SITE_IN_REQUEST = r"^([^ ]+ )[A-Za-z]+://[^/ ?]*/?"  # as proxies log it
_PRIVATE = ascii_only(
    r"^(?:$|(?:0|10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\.\d"
    r"|(?i-u:::1?$|f[cd]\w\w:|fe80:|::ffff:(?:10|127|172|192\.168)\.|unix|localhost$))"
)
_WITHOUT_PORT = r"^\[?(\d+\.[\d.]+|[^\], ]+)"
_HOST = r"(?:[\w+-]+://)(?:[^/?#@]*@)?{}((?:[\w-]+\.)*[A-Za-z][\w-]*)\.?(?::\d*)?(?:[/?#]|$)"
_NOT_A_NAME = r"[0-9]+[.-][0-9]+[.-][0-9]+[.-][0-9]+|^.{254}"

_COMMON = {"line": pl.UInt32, "time": pl.Int64, "offset": pl.Int32, "kind": pl.UInt8, "requests": pl.UInt32, "status": pl.UInt16}
_CLIENT = {"address": pl.UInt64, "client": pl.UInt64, "private": pl.Boolean, "anonymous": pl.Boolean, "page": pl.UInt64, "target": pl.UInt64}
_SITE = {**dict.fromkeys(("host", "path", "referrer", "agent", "peer"), pl.String), "took": pl.Float32, "post": pl.Boolean}


def no_requests(rules: Rules) -> pl.DataFrame:
    return pl.DataFrame(schema={**_COMMON, **_CLIENT, **(_SITE if rules.whole_site else {})})


def hash_texts(texts: pl.Series, key: int | None) -> pl.Series:
    """XXH3-64 seeded with the key. With no key, a quicker hash that holds only for this run."""
    texts = texts.fill_null("")
    if key is None:
        return texts.hash()
    distinct = texts.unique()
    hashes = [xxh3_64_intdigest(text, key) for text in distinct.cast(pl.Binary).to_list()]
    return texts.replace_strict(distinct, pl.Series(hashes, dtype=pl.UInt64), return_dtype=pl.UInt64)


def classify(table: pl.DataFrame, host: str, rules: Rules, account: Account) -> pl.DataFrame:
    """The rows of `Parsed.requests`, with their `line`, for a table of one format."""
    options, status = rules.options, table["status"].to_numpy()
    counted = np.ones(len(table), np.bool_)

    def leave_out(reason: str, lines: Mask) -> None:
        account.filtered[reason] += int(np.count_nonzero(counted & lines))
        np.logical_and(counted, ~lines, out=counted)

    judged = rules.whole_site or options.metric in ("pages", "visitors")
    if judged or options.path or options.exclude:
        table = _without_sites(table)
    if rules.whole_site or options.host:
        table = table.with_columns(site=_per_value(_field(table, "host"), _host_names).fill_null(pl.lit(host.lower() or None, pl.String)))
    for reason, lines in _filters(table, options).items():
        leave_out(reason, lines)
    kind = np.where(counted, np.uint8(OTHER), np.uint8(EXCLUDED))

    agents = _field(table if judged else table.head(100), "agent")
    account.agents_seen |= agents.null_count() < len(agents)
    if judged:
        request = table["request"].str
        gets, assets = request.starts_with("GET ").to_numpy(), request.contains(_ASSET).to_numpy()
        prefetches = (request.contains("_rsc=", literal=True) | _field(table, "purpose").str.contains(_PREFETCH).fill_null(False)).to_numpy()
        rows = np.flatnonzero(counted & ~assets & ~prefetches & (status != 206) & (gets | rules.whole_site))
        kind[rows] = np.where(gets[rows], PAGE, ACTION)
        if options.metric != "requests":
            kind[rows[are_machines(agents[rows]).to_numpy()]] = MACHINE
    if options.metric == "errors":
        leave_out("not 5xx", status // 100 != 5)
    elif options.metric != "requests":
        leave_out("not GET", ~gets)
        leave_out("not 2xx or 304", (status // 100 != 2) & (status != 304))
        leave_out("static assets", assets)
        leave_out("prefetches and ranges", kind == OTHER)
        leave_out("bots and scripts", kind == MACHINE)
    account.requests += len(table)
    account.counted += int(np.count_nonzero(counted))

    if not rules.whole_site:
        kind[kind == MACHINE] = OTHER
    table = table.with_columns(kind=kind)
    parts = [no_requests(rules), _summed(table, kind >= OTHER, rules)]
    if len(rows := np.flatnonzero(kind < OTHER)):
        parts.append(_in_full(table[rows], agents[rows], rules))
    return _merged(parts)


def _merged(parts: list[pl.DataFrame]) -> pl.DataFrame:
    table = pl.concat(parts, how="diagonal", rechunk=True)
    table = table.with_columns(_FILLED)
    return table[np.argsort(table["line"].to_numpy(), kind="stable")]


_FILLED = [pl.col(name).fill_null(pl.lit(0, dtype)) for name, dtype in _CLIENT.items()]
_ONE = pl.lit(1, pl.UInt32)


def _summed(table: pl.DataFrame, lines: Mask, rules: Rules) -> pl.DataFrame:
    """Only within an unbroken run of one minute, so that an hour which the clock repeats stays apart."""
    runs = np.cumsum(np.diff(table["time"].to_numpy() // 60 + (table["offset"].to_numpy().astype(np.int64) << 34), prepend=0) != 0)
    keys = runs << 13 | table["status"].to_numpy() << 3 | table["kind"].to_numpy()
    table = table.select("line", "time", "offset", "kind", "status", key=keys, **({"host": "site"} if rules.whole_site else {}))
    groups = table.filter(lines).group_by("key", *["host"] * rules.whole_site)
    return groups.agg(pl.col("line", "time").max(), pl.col("offset", "kind", "status").first(), requests=pl.len()).drop("key")


def _in_full(table: pl.DataFrame, agents: pl.Series, rules: Rules) -> pl.DataFrame:
    key, peers = rules.hash_key, _peers(table)
    target, path = _targets(table["request"])
    address = hash_texts(peers, key)
    # Part of the stored format, so it cannot change.
    client = address ^ hash_texts(only(agents, agents.str.len_bytes() > 1), None if key is None else key + 1)
    columns = {
        "address": address,
        "client": client,
        "private": peers.str.contains(_PRIVATE),
        "anonymous": agents.is_null(),
        "page": hash_texts(path, key),
        "target": hash_texts(target, key),
    }
    if rules.whole_site:
        columns |= {
            "host": table["site"],
            "path": path + "",  # a copy, or it would keep whole lines alive
            "referrer": _per_value(_field(table, "referrer"), _referring_names),
            "agent": short_names(agents),
            "peer": only(peers, peers != "") + "",
            "took": _field(table, "took").cast(pl.Float32),
            "post": table["request"].str.starts_with("POST "),
        }
    return table.select("line", "time", "offset", "kind", "status", requests=_ONE, **columns)


def _field(table: pl.DataFrame, name: str) -> pl.Series:
    if name in table.columns:
        return table[name]
    return common_log.find(table, name) if "head" in table.columns else table["request"].clear(len(table))


def _without_sites(table: pl.DataFrame) -> pl.DataFrame:
    request = table["request"]
    if not only(request, ~request.str.starts_with("GET /")).str.contains(_SITE_IN_REQUEST).any():
        return table
    return table.with_columns(request.str.replace(_SITE_IN_REQUEST, "$1/"))


def _targets(requests: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each path with its query, and without."""
    targets = requests.str.strip_prefix("GET ").str.strip_suffix(" HTTP/1.1").str.strip_suffix(" HTTP/2.0")
    if (unusual := targets.str.contains(" ", literal=True)).any():
        targets = only(requests, unusual).str.extract(r"^[^ ]* (.*?)(?: HTTP/[0-9.]+)?$").fill_null(targets)
    ends = targets.str.find("[?#;]").fill_null(1 << 30)
    return targets, pl.select(pl.lit(targets).cast(pl.Binary).bin.head(ends).cast(pl.String)).to_series()


def _peers(table: pl.DataFrame) -> pl.Series:
    """The forwarded client where there is one, and "" for none."""
    peers, forwarded = _field(table, "client"), _field(table, "forwarded")
    if forwarded.null_count() < len(forwarded):
        peers = only(forwarded, forwarded.str.contains(ascii_only(rf"^\[?{common_log.ADDRESS}"))).fill_null(peers)
    if (longer := peers.str.contains("[:,]")).any():
        peers = first_match(only(peers, longer), _WITHOUT_PORT).fill_null(peers)
    return only(peers, peers.str.len_bytes() > 1).fill_null("")


def _per_value(texts: pl.Series, function: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = texts.unique()
    values = function(distinct)
    return texts.replace_strict(distinct, values, return_dtype=values.dtype)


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
        return _per_value(texts.fill_null(""), lambda each: pl.Series([bool(holds(text)) for text in each.to_list()])).to_numpy()

    def matching(texts: pl.Series, globs: tuple[str, ...]) -> Mask:
        """A path matches as it was logged, or as a browser shows it."""
        matches = re.compile("|".join(map(translate, globs))).match
        return test(texts, lambda text: matches(text) or matches(unquote(text)))

    left_out = {}
    if options.path:
        left_out["outside --path"] = ~matching(_targets(table["request"])[1], options.path)
    if options.exclude:
        left_out["in --exclude"] = matching(_targets(table["request"])[1], options.exclude)
    if options.host:
        left_out["outside --host"] = ~matching(table["site"], tuple(glob.lower() for glob in options.host))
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
