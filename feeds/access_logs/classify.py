"""What kind of request each line is, and whether it counts: the rules of each metric, once for every format."""

import numpy as np
import polars as pl

from feeds.access_logs.agents import are_machines, short_names
from feeds.access_logs.dimensions import Texts, key_ids, places
from feeds.access_logs.filters import left_out
from feeds.access_logs.groups import SCATTER, Columns, distinct, take
from feeds.access_logs.lines import Lines
from feeds.access_logs.requests import ACTION, EXCLUDED, MACHINE, OTHER, PAGE, Account, Rules, is_error, is_served
from feeds.access_logs.texts import Coded, ascii_only, either, hash_texts, only
from feeds.batch import Ints, Mask, changes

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
_PRIVATE = ascii_only(
    r"^(?:$|(?:0|10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\.\d"
    r"|(?i-u:::1?$|f[cd]\w\w:|fe80:|::ffff:(?:10|127|172|192\.168)\.|unix|localhost$))"
)
_LOGIN = r"(?i)(?:^|[/_.-])(?:log[_-]?[io]n|sign[_-]?in|xmlrpc|j_security_check)(?:$|[/_.-])"


def classify(lines: Lines, rules: Rules, account: Account, texts: Texts) -> Columns:
    """The `Parsed.requests` of some lines, with their `line`. It adds to the account and the texts."""
    metric, rows = (
        rules.options.metric,
        {name: lines.table[name].to_numpy() for name in ("line", "time", "offset", "status")},
    )
    status, counted, views = rows["status"], np.ones(len(lines), bool), metric in ("pages", "visitors")

    def leave_out(reason: str, which: Mask) -> None:
        if number := int(np.count_nonzero(counted & which)):
            account.filtered[reason] += number
            np.logical_and(counted, ~which, out=counted)

    for reason, which in left_out(lines, rules.options):
        leave_out(reason, which)
    rows["kind"] = kind = np.uint8(EXCLUDED) - counted * np.uint8(EXCLUDED - OTHER)
    if views or rules.whole_site:
        gets = lines.requests.holds(lambda each: each.str.starts_with("GET "))
        assets = lines.requests.holds(lambda each: each.str.contains(_ASSET))
        prefetches = lines.field("purpose").holds(lambda each: each.str.contains(_PREFETCH))
        asked = counted & ~assets & ~prefetches & (status != 206) & (gets | rules.whole_site)
        kind -= asked * (np.uint8(OTHER - ACTION) + gets * np.uint8(ACTION - PAGE))
    if views:
        leave_out("not GET", ~gets)
        leave_out("not 2xx or 304", ~is_served(status))
        leave_out("static assets", assets)
        leave_out("prefetches and ranges", ~asked)
    elif metric == "errors":
        leave_out("not 5xx", ~is_error(status))

    hosts = key_ids(lines.hosts, "host", rules.hash_key, texts) if rules.whole_site else None
    kept, rows = _summed(rows if hosts is None else rows | {"host": hosts})
    if views or rules.whole_site:
        lines = lines.filter(kept)
        agents = lines.agents
        if metric != "requests":
            machines = (rows["kind"] < OTHER) & agents.holds(lambda each: are_machines(each) & each.is_not_null())
            rows["kind"][machines] = MACHINE
            if views:
                counted = counted[kept]
                leave_out("bots and scripts", machines)
        rows |= _clients(lines, agents, rules.hash_key, texts if rules.whole_site else None)
        if rules.whole_site:
            rows |= _details(lines, agents, rows, rules.hash_key, texts)
    else:
        agents = Lines(lines.table.head(100), "").agents
    account.agents_seen |= agents.texts.count() > 0
    account.requests += len(status)
    account.counted += int(np.count_nonzero(counted))
    return rows


def _summed(rows: Columns) -> tuple[Mask, Columns]:
    """Which rows are kept, and those rows. Of the lines that only add to totals, one stands for all that are like it.

    That is only within an unbroken run of one minute, so that an hour which the clock repeats stays apart.
    """
    time, kept = rows["time"], rows["kind"] < OTHER
    kept[time.argmin()] = True  # the earliest line keeps its time, which is where the log begins
    runs = np.cumsum(changes(time // 60) | changes(rows["offset"]))
    others = np.flatnonzero(~kept)
    alike = (runs.take(others) << 13 | rows["status"].take(others) << 3 | rows["kind"].take(others)) * SCATTER
    lasts, places = distinct(alike ^ rows["host"].take(others) if "host" in rows else alike)
    kept[lasts := others[lasts]] = True
    rows = take(rows, chosen := np.flatnonzero(kept))
    rows["requests"], sums = np.ones(len(chosen), np.uint32), chosen.searchsorted(lasts)
    rows["requests"][sums] = np.bincount(places)
    np.maximum.at(rows["time"], sums.take(places), time.take(others))
    return kept, rows


def _clients(lines: Lines, agents: Coded, key: int | None, texts: Texts | None) -> Columns:
    """The hashes are part of the stored format, so they cannot change."""
    peers, named = lines.peers, only(agents.texts, agents.texts != "-")
    address = peers.spread(hashes := hash_texts(peers.texts, key))
    if texts:
        texts.add(hashes, peers.texts)
    return {
        "address": address,
        "client": address ^ agents.spread(hash_texts(named, None if key is None else key + 1)),
        "private": peers.holds(lambda each: each.str.contains(_PRIVATE)),
        "anonymous": agents.missing(),
        "page": lines.paths.spread(hash_texts(lines.paths.texts, key)),
        "target": lines.targets.spread(hash_texts(lines.targets.texts, key)),
    }


def _details(lines: Lines, agents: Coded, rows: Columns, key: int | None, texts: Texts) -> Columns:
    names = Coded(either(only(short_names(agents.texts), agents.texts.is_not_null()), "unknown agent"), agents.codes)
    took, posts = lines.field("took"), lines.requests.holds(lambda each: each.str.starts_with("POST "))
    return places(lines.paths, rows["page"], rows["host"], key, texts) | {
        "referrer": key_ids(lines.referrers, "referrer", key, texts),
        "agent": key_ids(names.merged(), "machine", key, texts),
        "took": took.spread(took.texts.cast(pl.Float32)),
        "post": posts,
        "denied": _failed_logins(lines.paths, rows["status"], np.flatnonzero(posts)),
        # The root answers any query, so a miss on one, such as a scanner's /?author=9, says nothing of the root.
        "probe": lines.paths.holds(lambda each: each == "/") & (rows["target"] != rows["page"]),
    }


def _failed_logins(paths: Coded, statuses: Ints, posts: Ints) -> Mask:
    denied, status = np.zeros(len(statuses), bool), statuses[posts]
    # A login form that fails is usually shown again, where one that succeeds redirects.
    shown_again = (status // 100 == 2) | (status == 400) | (status == 422)
    is_login = paths.take(posts).holds(lambda each: each.str.contains(_LOGIN))
    denied[posts] = np.isin(status, (401, 403, 429)) | shown_again & is_login
    return denied
