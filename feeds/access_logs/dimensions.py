"""The keys that a request counts under: its host, section, page and referrer. Also their names."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from feeds.access_logs.classify import hash_texts
from feeds.access_logs.groups import SCATTER, Groups, among
from feeds.access_logs.stored_rows import Columns, StoredRows, join, take
from feeds.batch import DIMENSION_BITS, DIMENSIONS, SITE, Dimension, Ints, Key, Mask

NO_KEY = SITE  # so a section with no host has the site for its parent
PLACES = ("host", "section", "subsection", "path")  # the columns of ids that say where a request went
PUBLIC_CLIENTS = 3  # a path that this many have asked for is nobody's secret
MOST_PATH_ROWS = 200_000
MOST_REFERRERS = 20_000
LONGEST_NAME = 200
_PARTS = {"section": r"^/[^/]*", "subsection": r"^/[^/]*/[^/]+", "path": r".*"}
_CERTAIN = 1 << 40  # a score that no run of votes outweighs


def _ids(hashes: Ints, dimension: Dimension, parents: Ints | int) -> Ints:
    """A section and a page of one name differ in their high bits too, since `Groups` ignores the low ones."""
    index = DIMENSIONS.index(dimension)
    ids: Ints = (hashes ^ (parents * 31 ^ index << 56)) & (1 << 63) - 1 - DIMENSION_BITS | index
    return ids


def text_ids(texts: pl.Series, dimension: Dimension, hash_key: int | None, parents: Ints | int = SITE) -> Ints:
    if texts.null_count() == len(texts):
        return np.full(len(texts), NO_KEY)
    ids = _ids(hash_texts(texts, hash_key).to_numpy().view(np.int64), dimension, parents)
    return ids * texts.is_not_null().to_numpy() if texts.null_count() else ids


def status_ids(status: Ints, section: Ints) -> Ints:
    return _ids(status.astype(np.int64) * SCATTER, "status", section)


def places(paths: pl.Series, page: Ints, host: Ints, hash_key: int | None) -> Columns:
    """The ids of each row's PLACES. Each distinct path is cut up once."""
    ids = {"host": host, "path": _ids(page, "page", host)}
    distinct = Groups(ids["path"])
    firsts, labels = distinct.firsts(), distinct.labels()
    for place in "section", "subsection":
        ids[place] = text_ids(paths.gather(firsts).str.extract(_PARTS[place], 0), "section", hash_key, host[firsts])[
            labels
        ]
    return ids


def keys_named(
    wanted: Ints, ids: Ints, dimension: Dimension, texts: pl.Series, parents: Ints | None = None
) -> dict[int, Key]:
    """The keys of the wanted ids, each named from its first row."""
    rows = _rows_of(wanted, ids)
    rows = rows[Groups(ids[rows]).firsts()]
    names = texts.gather(rows).cast(pl.String).str.head(LONGEST_NAME)
    above = [SITE] * len(rows) if parents is None else parents[rows].tolist()
    return {
        key: Key(dimension, name, parent) for key, name, parent in zip(ids[rows].tolist(), names, above, strict=True)
    }


def _rows_of(wanted: Ints, ids: Ints) -> Ints:
    rows = np.flatnonzero(among(ids, wanted) & (ids != NO_KEY))
    return rows[np.isin(ids[rows], wanted)]


def sighting(rows: Columns, place: str, chosen: Ints) -> Columns:
    """Who asked for which key, and when. These are kept for long, so the hash has too few bits to identify anyone."""
    return {"key": rows[place][chosen], "client": rows["client"][chosen] & -(1 << 44), "time": rows["time"][chosen]}


def latest_clients(rows: Columns, clients: int) -> Columns:
    """For each key, the last row of each of its last few clients."""
    rows = take(rows, Groups(rows["key"] ^ rows["client"]).last())
    return take(rows, Groups(rows["key"]).last(clients))


class PathNames:
    """Gives a section or a page its name once several clients have asked for it, since names are stored."""

    def __init__(self, checkpoints: Mapping[str, bytes] | None) -> None:
        self.stored = StoredRows("asked", ("key", "client", "time"), MOST_PATH_ROWS, checkpoints)

    def of(self, wanted: Ints, rows: Columns, paths: pl.Series) -> dict[int, Key]:
        named: dict[int, Key] = {}
        for place, part in _PARTS.items():
            if not len(chosen := _rows_of(wanted, rows[place])):
                continue
            asked = sighting(rows, place, chosen)
            latest = latest_clients(join(self.stored.pop(asked["key"]), asked), PUBLIC_CLIENTS)
            self.stored.add(latest)
            public = latest["key"][Groups(latest["key"]).beyond(PUBLIC_CLIENTS - 1)]
            chosen = chosen[Groups(asked["key"]).firsts()]
            texts, parents = (
                paths.gather(chosen).str.extract(part, 0),
                rows["section" if place == "subsection" else "host"],
            )
            named |= keys_named(
                public, rows[place][chosen], "page" if place == "path" else "section", texts, parents[chosen]
            )
        return named


class OwnNames:
    """Tells the site's own names from outside referrers, in a log that may not say what they are.

    An outside referrer mostly starts a session, which is a vote below zero. The site's own name mostly comes later.
    """

    def __init__(self, checkpoints: Mapping[str, bytes] | None) -> None:
        self.stored = StoredRows("referrers", ("key", "score", "time"), MOST_REFERRERS, checkpoints)

    def outside(self, votes: Columns, hosts: Ints, firsts: Ints) -> Mask:
        """Whether each vote leaves its key with a score below zero. Each host is the site's own from its first row."""
        certain = {"key": hosts, "score": np.full(len(hosts), _CERTAIN), "time": votes["time"][firsts]}
        stored = self.stored.pop(np.append(votes["key"], hosts))
        both = join(stored, {name: np.insert(column, firsts, certain[name]) for name, column in votes.items()})
        referrers = Groups(both["key"])
        both["score"] = referrers.running_sum(both["score"]).clip(max=_CERTAIN)
        self.stored.add(take(both, referrers.last()))
        outside: Mask = np.delete(both["score"][len(stored["key"]) :] < 0, firsts + np.arange(len(firsts)))
        return outside
