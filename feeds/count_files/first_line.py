"""Tell counts from a server's start-up chatter, without loading a parser."""

import re

_NUMBER = rb'"?\d+(?:[.,]\d{3})*(?:[.,]\d+)?"?'
_TIME = rb'"?(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T]\d\d?:[\d:.]+(?: ?[ap]m)? ?(?:z|[-+][\d:]+)?)?|\d{8,19})"?'
_COUNT_NAME = rb'"?(?:count|visits|sessions|page ?views|views|hits)"?'
_COUNT_LINE = re.compile(
    b"|".join(
        [
            _NUMBER,
            rb"(?:%b)?[,;\t| ]+%b(?:[,;\t](?:[\d.,;\t+-][\w.,;\t+-]*)?)?" % (_TIME, _NUMBER),
            rb'(?:[\w "]*[,;\t])*%b(?:[,;\t][\w "]*)*' % _COUNT_NAME,
            rb'\{(?!.*"(?:msg|message|level)").*"%b\s*:\s*(?:\d|null).*\}' % _COUNT_NAME,
        ]
    ),
    re.IGNORECASE,
)


def looks_like_counts(head: bytes) -> bool:
    """Whether the first complete line, comments aside, is a count, a row of counts or their header."""
    lines = (line.strip() for line in head[:65_536].removeprefix(b"\xef\xbb\xbf").split(b"\n")[:-1])
    first = next((line for line in lines if line and not line.startswith(b"#")), b"")
    return len(first) < 1000 and bool(_COUNT_LINE.fullmatch(first))
