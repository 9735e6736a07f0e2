"""The keys that a request counts under: its host, section, page and referrer. Also their names."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from feeds.access_logs.classify import hash_texts
from feeds.access_logs.groups import NEVER, Groups, among
from feeds.access_logs.stored_rows import Columns, StoredRows, join, take
from feeds.batch import DIMENSION_BITS, DIMENSIONS, SITE, Dimension, Ints, Key, Mask

NO_KEY = SITE  # so a section with no host has the site for its parent
PLACES = ("host", "section", "subsection", "path")  # the columns of ids that say where a request went
PUBLIC_CLIENTS = 3  # a path that this many have asked for is nobody's secret
LATELY_SECONDS = 14 * 86400
GONE_SECONDS = 86400  # a page that has been missing for this long is gone, and no longer failing
MOST_REMEMBERED = 200_000  # rows about paths
MOST_REFERRERS = 20_000
NAME_LENGTH = 200
CERTAIN = 1 << 40  # a score that no run of votes outweighs
_SECTION, _SUBSECTION = r"^/[^/]*", r"^/[^/]*/[^/]+"


def ids_of(hashes: Ints, dimension: Dimension, parents: Ints | int = SITE) -> Ints:
    """A section and a page of one name differ in their high bits too, since `Groups` ignores the low ones."""
    index = DIMENSIONS.index(dimension)
    ids: Ints = (hashes ^ (parents * 31 ^ index << 56)) & (1 << 63) - 1 - DIMENSION_BITS | index
    return ids


def hashes_of(texts: pl.Series, hash_key: int | None) -> Ints:
    return hash_texts(texts, hash_key).to_numpy().view(np.int64)


def text_ids(texts: pl.Series, dimension: Dimension, hash_key: int | None, parents: Ints | int = SITE) -> Ints:
    if texts.null_count() == len(texts):
        return np.full(len(texts), NO_KEY)
    ids = ids_of(hashes_of(texts, hash_key), dimension, parents)
    return ids * texts.is_not_null().to_numpy() if texts.null_count() else ids


def places(paths: pl.Series, page: Ints, host: Ints, hash_key: int | None) -> Columns:
    """The ids of each row's PLACES. Each distinct path is cut up once."""
    path = ids_of(page, "page", host)
    distinct = Groups(path)
    firsts, labels = distinct.firsts(), distinct.labels()
    paths = paths.gather(firsts)
    section, subsection = (
        text_ids(paths.str.extract(part, 0), "section", hash_key, host[firsts])[labels]
        for part in (_SECTION, _SUBSECTION)
    )
    return {"host": host, "section": section, "subsection": subsection, "path": path}


def keys_named(
    ids: Ints, dimension: Dimension, texts: pl.Series, wanted: Ints, parents: Ints | None = None
) -> dict[int, Key]:
    """The keys of the wanted ids, each named from its first row."""
    rows = np.flatnonzero(among(ids, wanted) & (ids != NO_KEY))
    rows = rows[Groups(ids[rows]).firsts()]
    rows = rows[np.isin(ids[rows], wanted)]
    names = texts.gather(rows).cast(pl.String).str.slice(0, NAME_LENGTH)
    above = [SITE] * len(rows) if parents is None else parents[rows].tolist()
    return {
        key: Key(dimension, name, parent) for key, name, parent in zip(ids[rows].tolist(), names, above, strict=True)
    }


def _latest_clients(rows: Columns, clients: int) -> Columns:
    """For each key, the last row of each of its last few clients."""
    rows = take(rows, Groups(rows["key"] ^ rows["client"]).last())
    return take(rows, Groups(rows["key"]).last(clients))


class PathNames:
    """Gives a section or a page its name once several clients have asked for it, since names are stored."""

    def __init__(self, checkpoints: Mapping[str, bytes] | None) -> None:
        self.stored = StoredRows("asked", ("key", "client", "time"), MOST_REMEMBERED, checkpoints)

    def of(self, wanted: Ints, rows: Columns, paths: pl.Series) -> dict[int, Key]:
        named: dict[int, Key] = {}
        for place, above, part in (
            ("section", "host", _SECTION),
            ("subsection", "section", _SUBSECTION),
            ("path", "host", ""),
        ):
            chosen = np.flatnonzero(among(rows[place], wanted))
            chosen = chosen[np.isin(rows[place][chosen], wanted)]
            if not len(chosen):
                continue
            asked = {"key": rows[place][chosen], "client": rows["client"][chosen], "time": rows["time"][chosen]}
            latest = _latest_clients(join(self.stored.pop(asked["key"]), asked), PUBLIC_CLIENTS)
            self.stored.add(latest)
            public = latest["key"][Groups(latest["key"]).beyond(PUBLIC_CLIENTS - 1)]
            chosen = chosen[Groups(asked["key"]).firsts()]
            texts = paths.gather(chosen).str.extract(part, 0) if part else paths.gather(chosen)
            named |= keys_named(rows[place][chosen], "section" if part else "page", texts, public, rows[above][chosen])
        return named


class WorkingPaths:
    """The paths that have lately been served to two clients. A 404 on any other is a scanner's, or an old link."""

    def __init__(self, checkpoints: Mapping[str, bytes] | None) -> None:
        self.served = StoredRows("served", ("key", "client", "time"), MOST_REMEMBERED, checkpoints)
        self.missing = StoredRows("missing", ("key", "time"), MOST_REMEMBERED, checkpoints)

    def broken(self, rows: Columns, served: Mask, missed: Mask) -> Mask:
        """Which of the missed rows ask for a path that was working."""
        used = np.flatnonzero(served | missed)
        new = {"key": rows["path"][used], "client": rows["client"][used], "time": rows["time"][used]}
        seen, first_misses = self.served.pop(new["key"]), self.missing.pop(new["key"])
        first_misses["client"] = np.full(len(first_misses["key"]), NEVER)
        both = join(join(seen, first_misses), new)
        worked = np.concatenate(
            (np.ones(len(seen["key"]), bool), np.zeros(len(first_misses["key"]), bool), served[used])
        )
        self.served.add(_latest_clients(take(both, worked), 2))

        result = np.zeros(len(worked), bool)
        chosen = np.flatnonzero(among(both["key"], both["key"][~worked]))
        result[chosen] = self._were_working(take(both, chosen), worked[chosen])
        missed = missed.copy()
        missed[used] &= result[len(result) - len(used) :]
        return missed

    def _were_working(self, rows: Columns, worked: Mask) -> Mask:
        paths, time = Groups(rows["key"]), rows["time"]
        last_client, last_served = paths.latest(worked, rows["client"]), paths.latest(worked, time)
        another = worked & (paths.earlier(last_client) != rows["client"])
        working = time - paths.latest(another, paths.earlier(last_served)) <= LATELY_SECONDS
        first_miss = ~worked & (paths.earlier(worked.astype(np.int64)) == 1)
        missing_since = paths.latest(first_miss, time)
        lasts = paths.last()
        lasts = lasts[~worked[lasts] & working[lasts]]
        self.missing.add({"key": rows["key"][lasts], "time": missing_since[lasts]})
        return working & (time - missing_since <= GONE_SECONDS)


class OwnNames:
    """Tells the site's own names from outside referrers, in a log that may not say what they are.

    An outside referrer mostly starts a session. The site's own name mostly follows on within one.
    """

    def __init__(self, checkpoints: Mapping[str, bytes] | None) -> None:
        self.stored = StoredRows("referrers", ("key", "score", "time"), MOST_REFERRERS, checkpoints)

    def outside(self, votes: Columns) -> Mask:
        """Whether each vote leaves its key with no score above zero."""
        both = join(self.stored.pop(votes["key"]), votes)
        referrers = Groups(both["key"])
        both["score"] = referrers.running_sum(both["score"]).clip(max=CERTAIN)
        self.stored.add(take(both, referrers.last()))
        return both["score"][len(both["score"]) - len(votes["key"]) :] <= 0
