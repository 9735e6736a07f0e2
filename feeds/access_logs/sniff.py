"""Tell an access log from other files by its content. Importing this loads nothing heavy."""

import re

from feeds.access_logs.requests import Account, Block

HEAD_BYTES = 256 << 10

_METHOD = rb"(?:GET|POST|HEAD)"
# Nearly every log shows this, and then nothing need be loaded. An error log quotes requests too, after a colon.
_REQUEST_LINE = re.compile(rb'[^:,;] \\?"' + _METHOD + rb' [^"\n]{0,2000} HTTP/[\d.]+\\?" (?:\d{3}|-) ')
_W3C_HEADER = re.compile(rb"#Fields:[^\n]{0,4000} (?:sc-status|cs-uri|cs-method)")
# Every format that needs no --pattern has a status after a separator, and a path or a quote.
_STATUS = re.compile(rb'[ \t":=|](?:\d{3}|0|-1?)\b')
# A method with a path, or a browser's agent with a method, is a request in any layout.
_REQUEST = re.compile(
    rb'\b%b\b(?:["\t |,;]{1,3}(?:path=)?"?/|.{0,2000}Mozilla/\d)|Mozilla/\d.{0,2000}\b%b\b|(?i:method)" ?: ?"%b"'
    % (_METHOD, _METHOD, _METHOD)
)
_ERROR_LOG = re.compile(rb"\[(?:\w+:)?(?:debug|info|notice|warn|error|crit|alert|emerg)\]")
_TOTALS = re.compile(
    rb'(?i)(?:^|[",;\t])(?:\w+_)?(?:count|visits|views|pageviews|hits|requests|values?|total)(?:[",;\t\r]|$)', re.M
)
_PARQUET_LOG = re.compile(rb"sc[-_]status|EdgeResponseStatus|elb_status_code|HTTP/[12]\.[01]")


def looks_like_log(head: bytes, pattern: str | None) -> bool:
    """Whether some content starts as an access log does, even one that cannot be read. It may end mid-line."""
    if head.startswith(b"PAR1"):
        return bool(_PARQUET_LOG.search(head))
    text = head.replace(b"\0", b"")
    if _REQUEST_LINE.search(text) or _W3C_HEADER.search(text):
        return True
    requests = (line for line in text.splitlines() if _REQUEST.search(line[:4000]) and not _ERROR_LOG.search(line))
    if any(requests) and not _TOTALS.search(text[:4000]):
        return True
    if not pattern and not (_STATUS.search(text) and re.search(rb'[/"]', text)):
        return False
    from feeds.access_logs.parse import read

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
