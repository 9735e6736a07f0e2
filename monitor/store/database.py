"""Opening a state file safely, and its format."""

import os
import sqlite3
import stat
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

lazy from filelock import FileLock, Timeout

lazy from monitor.store.format_1 import upgrade

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"VMON")
_BUSY_SECONDS = 30

# docs/state.md describes each table. A change to them needs a new version and a migration.
TABLES = {
    "settings": "name TEXT PRIMARY KEY, value TEXT NOT NULL",
    "counts": "start INTEGER PRIMARY KEY, utc_offset INTEGER, count INTEGER, hours REAL NOT NULL, metrics BLOB",
    "keyed_counts": "start INTEGER PRIMARY KEY, content BLOB NOT NULL",
    "keys": "id INTEGER PRIMARY KEY, dimension TEXT NOT NULL, name BLOB NOT NULL, parent INTEGER, first_seen INTEGER",
    "checkpoints": "key TEXT PRIMARY KEY, value BLOB NOT NULL",
    "incidents": "id TEXT PRIMARY KEY, incident TEXT NOT NULL",
    "deliveries": "number INTEGER PRIMARY KEY, target TEXT, event TEXT, incident TEXT, attempts INTEGER, due REAL",
    "planned": "number INTEGER PRIMARY KEY AUTOINCREMENT, start TEXT, end TEXT, maintenance INTEGER, reason TEXT",
    "snapshots": "series TEXT PRIMARY KEY, until INTEGER NOT NULL, settings TEXT NOT NULL, content BLOB NOT NULL",
}


class StateError(ValueError):
    """A state file cannot be used. It is left as it was."""


class Database(ExitStack):
    """One state file, open until it is closed. It has one writer at a time, and any readers, who may plan events."""

    def __init__(self, path: Path, *, write: bool) -> None:
        super().__init__()
        self.path = path
        self.is_copy = False  # of an older format, which a reader upgrades in memory
        try:
            with self._explained():
                self._open(write)
        except BaseException:
            self.close()
            raise

    def _open(self, write: bool) -> None:
        if write:
            self._lock()
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, self._mode()))
        else:
            self._require(self.path, "no such state file; name a source to start one")
        # Even a reader opens it for writing where it may, since it may have to roll back what a killed writer left.
        self._connection = self._connect(f"{self.path.resolve().as_uri()}?mode=rw")
        if (version := self._checked_version(write)) == FORMAT_VERSION:
            return
        if not write:
            copy = self._connect(":memory:")
            self._connection.backup(copy)
            self._connection, self.is_copy = copy, True
        elif self.path.stat().st_uid == os.geteuid():
            self.path.chmod(self._mode())
        self._upgrade(version)

    def _require(self, path: Path, problem: str) -> None:
        """Not `Path.exists`, which takes what is closed to us for missing."""
        try:
            path.stat()
        except FileNotFoundError, NotADirectoryError:
            raise StateError(f"{self.path}: {problem}") from None

    def _mode(self) -> int:
        """Only its owner may read it, and its group too where the folder is set up to be shared."""
        return 0o640 if self.path.resolve().parent.stat().st_mode & stat.S_ISGID else 0o600

    def _connect(self, address: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            address, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        return self.enter_context(closing(connection))

    def _lock(self) -> None:
        path = self.path
        self._require(path.resolve().parent, "its folder does not exist")
        try:
            self.enter_context(FileLock(f"{path.resolve()}.lock", blocking=False, thread_local=False))
        except Timeout:
            raise StateError(
                f"{path}: another visitmon is writing to it; without sources you can still read it"
            ) from None

    def _checked_version(self, write: bool) -> int:
        """0 for an empty file."""
        [(application,)], [(version,)] = self.rows("PRAGMA application_id"), self.rows("PRAGMA user_version")
        if not application and not self.rows("SELECT 1 FROM sqlite_master") and write:
            return 0
        if application != _APPLICATION_ID:
            raise StateError(f"{self.path}: not a visitmon state file")
        if version > FORMAT_VERSION:
            raise StateError(f"{self.path}: its format ({version}) is newer than this visitmon reads; upgrade visitmon")
        if self.rows("PRAGMA quick_check(1)") != [("ok",)]:
            raise StateError(f"{self.path}: the state file is damaged; restore it from a backup, or start a new one")
        return int(version)

    def _upgrade(self, version: int) -> None:
        with self.transaction():
            if version == 1:
                upgrade(self)
            else:
                self.create_tables()
            self.rows(f"PRAGMA application_id = {_APPLICATION_ID}")
            self.rows(f"PRAGMA user_version = {FORMAT_VERSION}")

    def create_tables(self) -> None:
        for name, columns in TABLES.items():
            self.rows(f"CREATE TABLE {name} ({columns})")

    def rows(self, query: str, *values: object) -> list[Any]:
        """All at once, so that a slow reader never holds up the writer."""
        with self._explained():
            return self._connection.execute(query, values).fetchall()

    def each(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with self._explained():
            self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self, *, write: bool = True) -> Generator[None]:
        """Even one that only reads makes the writer wait, so keep it short."""
        if self._connection.in_transaction:
            yield
            return
        with self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield

    @contextmanager
    def _explained(self) -> Generator[None]:
        try:
            yield
        except sqlite3.Error as error:
            problem = _PROBLEMS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "cannot use the state file")
            raise StateError(f"{self.path}: {problem} ({error})") from error


_PROBLEMS = {
    sqlite3.SQLITE_FULL: "no room to write the state file, which is left as it was",
    sqlite3.SQLITE_IOERR: "the disk is full or failing, and the state file is left as it was",
    sqlite3.SQLITE_CANTOPEN: "the state file cannot be opened; see who may read it",
    sqlite3.SQLITE_CORRUPT: "the state file is damaged; restore it from a backup, or start a new one",
    sqlite3.SQLITE_NOTADB: "damaged, or not a visitmon state file",
}
