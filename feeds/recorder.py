"""A feed of the events that a caller records, counted by key. The caller's clock says how far they run."""

import json
from collections.abc import Iterator, Mapping
from datetime import timedelta
from math import gcd
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from feeds.batch import SITE, CountBatch, Ints, Key, Offsets, Rows, key_id
from feeds.daylight import offset_changes
from feeds.event_times import LATEST, all_seconds_of, seconds_of
from feeds.feed import Changes, Feed
from feeds.limits import MAX_KEYS
from feeds.packing import pack_rows, unpack_rows
from feeds.periods import DAY_SECONDS, QUARTER_SECONDS, WEEK_SECONDS

_EARLY, _POSITION = "recorder/early", "recorder/position"
_FURTHEST_AHEAD_SECONDS = 400 * DAY_SECONDS  # an event further ahead waits outside the table
_LONGEST_PAUSE_SECONDS = 5 * WEEK_SECONDS  # events that long before all the others are no part of the history


class Recorder(Feed):
    def __init__(self, period: timedelta, stored: Mapping[str, bytes]) -> None:
        # How many events came too late, and the stretch that the batches so far have covered.
        self.too_late, *self._covered = json.loads(stored.get(_POSITION, "[0]"))
        self.changes: Changes = {}
        self._period = period
        self._slot = gcd(int(period.total_seconds()), QUARTER_SECONDS)  # short enough to make up a period in any zone
        self._places: dict[str | None, int] = {None: 0}  # of the keys that are followed, or about to be
        self._ids = [SITE]  # in those places
        self._counts: dict[tuple[float, str | None], int] = {}  # of single events, by slot and key
        self._parts = [unpack_rows(stored[_EARLY]) if _EARLY in stored else Rows.empty(1)]
        self._names: dict[int, Key] = {}  # of keys that the table may not know yet
        self._batch: CountBatch | None = None

    def follow(self, keys: Mapping[str, int]) -> None:
        """These are the keys in use. The others are retired, and no longer count toward the limit."""
        self._places, self._ids = {name: place for place, name in enumerate([None, *keys])}, [SITE, *keys.values()]

    def record(self, time: Any, key: str | None = None) -> None:
        if type(time) is not float or not 0 <= time < LATEST:
            time = time if type(time) is int and 0 <= time < LATEST else seconds_of(time)
        place = time // self._slot, key
        try:
            self._counts[place] += 1
        except KeyError, TypeError:
            self._admit([key])
            self._counts[place] = 1

    def record_many(self, times: Any, keys: Any = None) -> None:
        slots = all_seconds_of(times) // self._slot
        if keys is None or isinstance(keys, str):
            self._admit([keys])
            places = np.full(len(slots), self._places[keys])
        else:
            names = keys.tolist() if hasattr(keys, "tolist") else list(keys)
            if len(names) != len(slots):
                raise ValueError(f"there are {len(slots)} times but {len(names)} keys")
            try:
                places = self._places_of(names)
            except KeyError, TypeError:
                self._admit(names)
                places = self._places_of(names)
        cells, counts = np.unique(slots * len(self._ids) + places, return_counts=True)
        slots, places = np.divmod(cells, len(self._ids))
        ids = np.fromiter(map(self._ids.__getitem__, places.tolist()), np.int64, len(places))
        self._parts.append(Rows(slots * self._slot, ids, counts[:, None]))

    def _places_of(self, names: list[Any]) -> Ints:
        return np.fromiter(map(self._places.__getitem__, names), np.int64, len(names))

    def _admit(self, names: list[Any]) -> None:
        """All the new keys among these, or none."""
        if not all(issubclass(kind, str | None) for kind in set(map(type, names))):
            place, name = next(each for each in enumerate(names) if not isinstance(each[1], str | None))
            raise TypeError(f"{f'event {place}: ' if len(names) > 1 else ''}a key must be a string, not {name!r}")
        new = [str.__str__(name) for name in dict.fromkeys(names) if name not in self._places]  # an enum's value
        if (room := MAX_KEYS + 1 - len(self._ids)) < len(new):
            raise ValueError(f"the key {new[room]!r} is past the limit of {MAX_KEYS:,} keys; use several streams")
        for name in new:
            self._places[name] = len(self._ids)
            self._ids.append(key_id(name))
            self._names[self._ids[-1]] = Key("key", name)

    def prepare(self, now: int, offset: int, zone: ZoneInfo | None, grace: int) -> None:
        """Make the next batch, of all that was recorded."""
        since, until = self._covered or (now, now)
        now, rows = max(now, until), self._take_recorded(max(now, until) + _FURTHEST_AHEAD_SECONDS)
        times = np.unique(rows.time[rows.time <= now])
        if self._covered:
            oldest = until - max(WEEK_SECONDS, 2 * int(self._period.total_seconds()))
        else:
            oldest = times[1:][np.diff(times) > _LONGEST_PAUSE_SECONDS].max(initial=0)
        self.too_late += int(rows.values[rows.time < oldest].sum())
        rows, first = rows.take(rows.time >= oldest), int(times[times >= oldest].min(initial=since))
        names, self._names = self._names, {}
        # The clocks may change long before the caller next gives the time. The last change before `begin` holds.
        begin = until if self._covered else first
        changes = offset_changes(zone, begin, now) if zone else []
        offsets = {max(start, begin): each for start, each in changes if start < now} | {now: offset}
        self._batch = CountBatch(
            rows=Rows.joined([rows._replace(key=np.full_like(rows.key, SITE)), rows.take(rows.key != SITE)]),
            offsets=Offsets(*np.array([(*each, 1) for each in offsets.items()]).T),
            names=lambda ids: names,
            period=self._period,
            covered=[(first, since), (until, now)],
            totals=False,
            clock=(now, now - grace),
        )
        if len(rows.time) or self._covered:  # a stream begins with its first event
            self._covered = [first, now]
        self.changes[_POSITION] = json.dumps([self.too_late, *self._covered]).encode()

    def _take_recorded(self, until: int) -> Rows:
        single = [
            (int(slot) * self._slot, self._ids[self._places[key]], count) for (slot, key), count in self._counts.items()
        ]
        columns = np.array(single, np.int64).reshape(-1, 3)
        rows = Rows.joined([*self._parts, Rows(columns[:, 0], columns[:, 1], columns[:, 2:])])
        early = rows.take(rows.time > until)
        if len(early.time) or len(self._parts[0].time):
            self.changes[_EARLY] = pack_rows(early)
        self._counts, self._parts = {}, [early]
        return rows.take(rows.time <= until)

    def batches(self) -> Iterator[CountBatch]:
        if self._batch:
            batch, self._batch = self._batch, None
            yield batch

    def checkpoints(self) -> Changes:
        changes, self.changes = self.changes, {}
        return changes
