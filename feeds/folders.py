"""The files that a folder or a log's name stands for."""

import os
import re
from collections.abc import Callable, Iterator
from glob import escape
from pathlib import Path
from stat import S_ISREG

_ARCHIVE = r"(?:\.(?:gz|bz2|xz|zst))?"
_ROTATION = r"[._-]\d[\dT._:-]*(?:-size|-time)?"  # a number or a date
_ROTATED = re.compile(rf"(?:{_ROTATION}|\.old)?{_ARCHIVE}$|(?:\.\d+|(?=.\d{{4}}){_ROTATION})(?=\.[a-z]+{_ARCHIVE}$)")

type OnError = Callable[[Path, OSError], None]


def files_under(top: Path, on_error: OnError = lambda folder, error: None) -> Iterator[Path]:
    """To any depth, as load balancers file their logs by date. Hidden ones are left out."""
    for folder, folders, names in os.walk(top, onerror=lambda error: on_error(Path(error.filename), error)):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def stat_of_file(path: Path, on_error: OnError) -> os.stat_result | None:
    """None unless it is a regular file. `Path.is_file` would not tell a file that is closed to us from no file."""
    try:
        stat = path.stat()
    except OSError as error:
        on_error(path, error)
        return None
    return stat if S_ISREG(stat.st_mode) else None


def rotated_siblings(path: Path) -> list[Path]:
    """What rotation has made of a log: access.log.1, access.log-20260317.gz, access-2026-03-17.log, access.log.old."""
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    rotated = re.compile(
        rf"(?:{stem}{suffix}(?:{_ROTATION}|\.old)?|{stem}(?:\.\d+|(?=.\d{{4}}){_ROTATION}){suffix}){_ARCHIVE}"
    )
    found = path.parent.glob(escape(path.stem) + "*")
    return sorted(each for each in found if each.name != path.name and rotated.fullmatch(each.name) and each.is_file())


def unrotated(name: str) -> str:
    """The name that a log had before it was rotated."""
    return _ROTATED.sub("", name)
