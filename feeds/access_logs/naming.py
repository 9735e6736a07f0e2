"""Which keys may have their names stored."""

import re
from collections.abc import Mapping

import numpy as np

from feeds.access_logs.dimensions import PARTS, Texts, rows_of
from feeds.access_logs.groups import Columns, Groups, join, take
from feeds.access_logs.stored_rows import StoredRows
from feeds.batch import Dimension, Ints, Key, Mask

PUBLIC_CLIENTS = 3  # a path that this many have asked for is nobody's secret
MOST_PATH_ROWS = 200_000
MOST_REFERRERS = 20_000
LONGEST_NAME = 200
_CERTAIN = 1 << 40  # a score that no run of votes outweighs


def keys_named(wanted: Ints, ids: Ints, dimension: Dimension, texts: Texts) -> dict[int, Key]:
    """The keys of those wanted ids that are among these."""
    found = np.unique(ids[rows_of(wanted, ids)])
    return {key: Key(dimension, name[:LONGEST_NAME]) for key, name in zip(found.tolist(), texts.of(found), strict=True)}


def sighting(rows: Columns, place: str, chosen: Ints) -> Columns:
    """Who asked for which key, and when. These are kept for long, so the hash has too few bits to identify anyone."""
    return {"key": rows[place][chosen], "client": rows["client"][chosen] & -(1 << 44), "time": rows["time"][chosen]}


def latest_clients(rows: Columns, clients: int) -> Columns:
    """For each key, the last row of each of its last few clients."""
    rows = take(rows, Groups(np.bitwise_xor(rows["key"], rows["client"])).last())
    return take(rows, Groups(rows["key"]).last(clients))


class PathNames:
    """Gives a section or a page its name once several clients have asked for it, since names are stored."""

    def __init__(self, checkpoints: Mapping[str, bytes] | None) -> None:
        self.stored = StoredRows("asked", ("key", "client", "time"), MOST_PATH_ROWS, checkpoints)

    def of(self, wanted: Ints, rows: Columns, texts: Texts) -> dict[int, Key]:
        named: dict[int, Key] = {}
        for place, part in PARTS.items():
            if not len(chosen := rows_of(wanted, rows[place])):
                continue
            asked = sighting(rows, place, chosen)
            latest = latest_clients(join(self.stored.pop(asked["key"]), asked), PUBLIC_CLIENTS)
            self.stored.add(latest)
            public = latest["key"][Groups(latest["key"]).beyond(PUBLIC_CLIENTS - 1)]
            chosen = chosen[Groups(asked["key"]).firsts()]
            chosen = chosen[np.isin(rows[place][chosen], public)]
            keys, parents = (
                rows[name][chosen].tolist() for name in (place, "section" if place == "subsection" else "host")
            )
            for key, parent, path in zip(keys, parents, texts.of(rows["path"][chosen]), strict=True):
                name = found[0] if (found := re.match(part, path)) else ""
                named[key] = Key("page" if place == "path" else "section", name[:LONGEST_NAME], parent)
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
