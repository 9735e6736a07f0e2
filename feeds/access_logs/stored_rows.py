"""Small tables of hashes and times that outlast a run, as checkpoints."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from feeds.access_logs.groups import Columns, join, take
from feeds.batch import Ints, among
from feeds.feed import Changes


def by_key(rows: Columns) -> Ints:
    return rows["key"] >> 8 & 255


class StoredRows:
    """They are stored in parts, so that only the parts that have changed are written again."""

    def __init__(
        self,
        name: str,
        columns: Sequence[str],
        most: int,
        checkpoints: Mapping[str, bytes] | None,
        part_of: Callable[[Columns], Ints] = by_key,
    ) -> None:
        self._prefix, self._most, self._part_of = f"audience/{name}/", most, part_of
        self._changed: set[int] | None = None if checkpoints is None else set()
        parts = {key: data for key, data in (checkpoints or {}).items() if key.startswith(self._prefix)}
        data = b"".join(parts[key] for key in sorted(parts, key=lambda key: int(key.removeprefix(self._prefix))))
        values = np.frombuffer(data, "<i8").reshape(-1, len(columns)).T.astype(np.int64, order="C")
        self.rows: Columns = dict(zip(columns, values, strict=True))

    def pop(self, keys: Ints) -> Columns:
        """Take out the rows of those keys, and perhaps of a few others."""
        chosen = among(self.rows["key"], keys)
        rows, self.rows = take(self.rows, chosen), take(self.rows, ~chosen)
        self.touch(rows)
        return rows

    def add(self, rows: Columns, since: int | None = None) -> None:
        """Also drops the rows from before `since`, and the oldest of too many."""
        self.touch(rows)
        self.rows = join(self.rows, rows)
        time = self.rows["time"]
        kept = np.ones(len(time), bool) if since is None else time >= since
        if np.count_nonzero(kept) > self._most:
            kept[np.argsort(time, kind="stable")[: -self._most * 7 // 8]] = False
        if not kept.all():
            self.touch(take(self.rows, ~kept))
            self.rows = take(self.rows, kept)

    def touch(self, rows: Columns) -> None:
        if self._changed is not None:
            self._changed.update(np.unique(self._part_of(rows)).tolist())

    def checkpoints(self) -> Changes:
        if not self._changed:
            return {}
        changed, self._changed = self._changed, set()
        rows = take(self.rows, np.isin(self._part_of(self.rows), list(changed)))
        order = np.argsort(self._part_of(rows), kind="stable")
        parts, values = self._part_of(rows)[order], np.stack(list(rows.values()), axis=1)[order].astype("<i8")
        return {
            f"{self._prefix}{part}": values[slice(*parts.searchsorted([part, part + 1]))].tobytes() or None
            for part in changed
        }
