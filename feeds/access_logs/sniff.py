"""Tell an access log from other files by its content. Importing this loads nothing heavy."""

import re


def looks_like_log(head: bytes, pattern: str | None) -> bool:
    return bool(pattern or re.search(rb'\] "[A-Z]+ [^"]*" \d{3} ', head))
