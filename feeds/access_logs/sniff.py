"""Tell an access log from other files by its content. Importing this loads nothing heavy."""

import re

from feeds.access_logs.requests import Account, Block
lazy from feeds.access_logs.parse import read

HEAD_BYTES = 256 << 10
_START_BYTES = 8192

_METHOD = rb"\b(?:GET|POST|HEAD)\b"
# Nearly every log shows one of these, and then nothing need be loaded. An error log quotes requests after a colon.
_PLAINLY_A_LOG = re.compile(
    rb'"(?<=[^:] ")%b [^"\n]{0,2000} HTTP/[\d.]+" (?:\d{3}|-) |#Fields:[^\n]{0,4000} (?:sc-status|cs-uri)' % _METHOD
)
_MAYBE_A_LOG = re.compile(rb'GET|POST|HEAD|HTTP/|" \d{3} |[sS]tatus|response|"code"')
# In a layout that is not known: a method with a path or an agent, or columns for a status and one of those.
_REQUEST = re.compile(
    rb'%b(?:["\t |,;]{1,3}(?:path=)?"?/|.*Mozilla/\d)|Mozilla/\d.*%b|(?i:method)" ?: ?"%b' % ((_METHOD,) * 3)
)
_ERROR_LOG = re.compile(rb"\[(?:\w+:)?(?:debug|info|notice|warn|error|crit|alert|emerg)\]")
_COLUMN = rb'(?im)(?:^|[",;\t])(?:[a-z]{1,20}[_.-])?(?:%b)(?:[",;\t\r]|$)'
_REQUEST_COLUMNS = (_COLUMN % rb"status(?:_?code)?", _COLUMN % rb"path|ur[il]|agent", rb'[:,;\t] ?"?(?:200|304)\b')
_TOTALS = _COLUMN % rb"count|visits|visitors|views|pageviews|sessions|hits|requests|values?|total"
_PARQUET_LOG = re.compile(rb"sc[-_]status|EdgeResponseStatus|elb_status_code|HTTP/[12]\.[01]")


def looks_like_log(head: bytes, pattern: str | None) -> bool:
    """Whether some content starts as an access log does, even one that cannot be read. It may end mid-line."""
    if head.startswith(b"PAR1"):
        return bool(_PARQUET_LOG.search(head))
    text = head.replace(b"\0", b"")
    if _PLAINLY_A_LOG.search(text):
        return True
    if not pattern and not _MAYBE_A_LOG.search(text):
        return False
    start = text[:_START_BYTES]
    requests = (line for line in start.splitlines() if _REQUEST.search(line) and not _ERROR_LOG.search(line))
    if not re.search(_TOTALS, start) and (any(requests) or all(re.search(each, start) for each in _REQUEST_COLUMNS)):
        return True
    return bool(read(Block(text + b"\n"), pattern, Account()))


def how_to_read(head: bytes) -> str:
    """The cure for content that looks like a log, but whose lines cannot be read."""
    if head.startswith(b"PAR1"):
        return "it is a log in Parquet: write it as JSON lines, with the names that its maker uses in JSON"
    if re.match(rb"(?:\xef\xbb\xbf)?\s*\[\s*\{", head):
        return "it is a log in one JSON array: put each entry on a line, as `jq -c '.[]'` does"
    if b'"deploymentId"' in head:
        return "Vercel writes several lines for a request: keep one for each requestId, and pass --pattern"
    return "pass --pattern with groups for its time, path and status"
