"""What a state file holds. Changes are staged in memory, and committed together or not at all."""

import json
from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any
from zlib import crc32

import msgspec
import numpy as np

from feeds.batch import NO_ZONE, UNKNOWN, Key, Keyed
from feeds.clock import Clock
from feeds.feed import Changes
from feeds.options import FeedOptions
from feeds.packing import pack_rows, unpack_keyed
from feeds.periods import HOUR_SECONDS, format_period, parse_period
from feeds.table import CountTable, Unsaved, starts_with_gaps
from monitor.incidents.incident import Incident
from monitor.models import SeriesId, Snapshot
from monitor.planned import PlannedEvent
from monitor.store.database import TABLES, Database, StateError

type StoredSettings = Mapping[str, object]


def settings_of(options: FeedOptions) -> StoredSettings:
    """The options that change what a count means, so that two runs must agree on them."""
    return {
        "metric": options.metric,
        "path": sorted(set(options.path)),
        "exclude": sorted(set(options.exclude)),
        "host": sorted(set(options.host)),
        "exclude-client": _digest(options.exclude_client),
        "column": options.column and options.column.casefold(),
        "by": options.by and options.by.casefold(),
        "tz": options.tz and options.tz.key,
        **({"every": format_period(options.every)} if options.every else {}),
    }


def _digest(networks: Iterable[str]) -> list[str]:
    """No address is stored. So short a hash tells two lists apart, and fits too many addresses to give one away."""
    return [f"(list {crc32(' '.join(sorted(set(networks))).encode()) & 0xFFFF:04x})"] if networks else []


def encode_incident(incident: Incident) -> str:
    return json.dumps(msgspec.to_builtins(replace(incident, address=""), str_keys=True))


def decode_incident(text: str) -> Incident:
    return msgspec.convert(json.loads(text), Incident, str_keys=True)


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._block = lru_cache(maxsize=8)(self._read_block)  # every key's model asks for the same few
        self._staged: defaultdict[str, dict[object, tuple[object, ...] | None]] = defaultdict(dict)
        self._load()

    def _load(self) -> None:
        self.settings: dict[str, Any] = {
            name: json.loads(value) for name, value in self.database.rows("SELECT name, value FROM settings")
        }
        self.checkpoints: dict[str, bytes] = dict(self.database.rows("SELECT key, value FROM checkpoints"))

    @contextmanager
    def as_last_committed(self) -> Generator[None]:
        """For a reader beside a writer: the checkpoints, counts and incidents that it loads are of one commit."""
        with self.database.transaction(write=False):
            self._load()
            yield

    @property
    def period(self) -> timedelta:
        return parse_period(self.settings.get("every", "1h"))

    @property
    def has_staged(self) -> bool:
        return any(self._staged.values())

    def require(self, settings: StoredSettings) -> None:
        for name, wanted in settings.items():
            if (stored := self.settings.get(name, wanted)) != wanted:
                raise StateError(
                    f"{self.database.path} was made with {_as_typed(name, stored)}, "
                    f"but this run has {_as_typed(name, wanted)}: use the same, or another state file"
                )

    def stage(self, table: str, key: object, *values: object) -> None:
        """A row by its first column. With no values, it is deleted."""
        self._staged[table][key] = (key, *values) if values else None

    def commit(self) -> None:
        """If it fails, all stays staged."""
        database = self.database
        with database.transaction():
            for table, rows in self._staged.items():
                first_column, marks = TABLES[table].split()[0], ",".join("?" * (TABLES[table].count(",") + 1))
                deleted = [(key,) for key, row in rows.items() if row is None]
                database.each(f"DELETE FROM {table} WHERE {first_column} = ?", deleted)
                database.each(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", list(filter(None, rows.values())))
        self._staged.clear()

    def stage_settings(self, settings: StoredSettings) -> None:
        self.require(settings)
        for name in settings.keys() - self.settings.keys():
            self.settings[name] = settings[name]
            self.stage("settings", name, json.dumps(settings[name]))

    def stage_checkpoints(self, changes: Changes) -> None:
        for key, value in changes.items():
            if value is None and key in self.checkpoints:
                del self.checkpoints[key]
                self.stage("checkpoints", key)
            elif value is not None and value != self.checkpoints.get(key):
                self.checkpoints[key] = value
                self.stage("checkpoints", key, value)

    def load_table(self, table: CountTable) -> None:
        table.load = self._block
        for key, dimension, name, parent, first_seen in self.database.rows("SELECT * FROM keys"):
            table.keys[key] = Key(dimension, name.decode(errors="surrogatepass"), parent)
            if first_seen is not None:
                table.first_seen[key] = first_seen
        query = (
            "SELECT start, coalesce(utc_offset, ?), iif(count IS NULL, 0, hours), metrics FROM counts ORDER BY start"
        )
        if not (rows := self.database.rows(query, NO_ZONE)):
            return
        *columns, metrics = zip(*rows, strict=True)
        starts, offsets, hours = map(np.array, columns)
        changes = np.flatnonzero(np.diff(offsets, prepend=offsets[0] - 1))
        table.clock.changes = list(zip(starts[changes].tolist(), offsets[changes].tolist(), strict=True))
        if offsets[0] == NO_ZONE:
            table.clock.zone = None
        all_starts, length = starts_with_gaps(starts, table.period), int(table.period.total_seconds())
        first, end = table.clock.edges(starts[-1], starts[-1]).tolist()
        table.edges = np.append(all_starts, end if first == starts[-1] else starts[-1] + length)
        places = all_starts.searchsorted(starts)
        table.seconds = np.zeros(len(all_starts), np.int64)
        table.site = np.zeros((len(all_starts), len(table.site_metrics)), np.int64)
        table.seconds[places] = np.ceil(hours * HOUR_SECONDS - 1e-6)
        table.site[places] = np.frombuffer(b"".join(metrics), "<i8").reshape(len(rows), -1)

    def stage_table(self, table: CountTable, metric: str) -> None:
        if table.clock.timeless:
            raise StateError(
                f"{self.database.path}: counts need times to be stored, or a second run would add them again"
            )
        unsaved, table.unsaved = table.unsaved, Unsaved()
        if unsaved.since is not None:
            first = max(table.index_at(unsaved.since), 0)
            starts, seconds, metrics = table.edges[first:-1], table.seconds[first:], table.site[first:].astype("<i8")
            counts = table.series(metric, first=first, stop=len(table.seconds))
            hours = np.where(seconds > 0, seconds, np.diff(table.edges[first:])) / HOUR_SECONDS
            columns = (column.tolist() for column in (starts, table.clock.offsets_at(starts), counts, hours))
            for start, offset, count, length, own in zip(*columns, metrics, strict=True):
                offset, count = None if table.clock.zoneless else offset, None if count == UNKNOWN else count
                self.stage("counts", start, offset, count, length, own.tobytes())
        for start in unsaved.blocks:
            self._block.cache_clear()
            self.stage("keyed_counts", start, pack_rows(table.blocks[start]))
        for key in unsaved.keys & table.keys.keys():
            dimension, name, parent = table.keys[key]
            self.stage("keys", key, dimension, name.encode(errors="surrogatepass"), parent, table.first_seen.get(key))

    def _read_block(self, start: int) -> Keyed | None:
        row = self._row("keyed_counts", start)
        return unpack_keyed(row[1]) if row else None

    def incidents(self, clock: Clock) -> list[Incident]:
        """With their times as that clock shows them."""

        def shown(time: datetime | None) -> datetime | None:
            return time and clock.shown(clock.seconds(time))

        stored = (decode_incident(text) for (text,) in self.database.rows("SELECT incident FROM incidents"))
        incidents = [replace(e, start=shown(e.start), end=shown(e.end), raised=shown(e.raised)) for e in stored]
        return sorted(incidents, key=lambda each: (each.raised or each.start, each.id))

    def stage_incidents(self, changed: Iterable[Incident], withdrawn: Iterable[Incident] = ()) -> None:
        for incident in withdrawn:
            self.stage("incidents", incident.id)
        for incident in changed:
            self.stage("incidents", incident.id, encode_incident(incident))

    def snapshot(self, series: SeriesId) -> Snapshot | None:
        row = self._row("snapshots", _name_of(series))
        return Snapshot(*row[1:]) if row else None

    def stage_snapshots(self, snapshots: dict[SeriesId, Snapshot | None]) -> None:
        """It empties them."""
        for series, snapshot in snapshots.items():
            self.stage("snapshots", _name_of(series), *(snapshot or ()))
        snapshots.clear()

    def drop_snapshots_after(self, time: int) -> None:
        """And all that are still staged, which costs only the time to make them again."""
        stored = [name for (name,) in self.database.rows("SELECT series FROM snapshots WHERE until > ?", time)]
        for name in [*stored, *self._staged["snapshots"]]:
            self.stage("snapshots", name)

    def planned(self) -> list[PlannedEvent]:
        return [
            PlannedEvent(datetime.fromisoformat(start), datetime.fromisoformat(end), bool(maintenance), reason, number)
            for number, start, end, maintenance, reason in self.database.rows("SELECT * FROM planned")
        ]

    def plan(self, event: PlannedEvent) -> PlannedEvent:
        """It is stored at once, also beside a writer. One with a number takes that one's place."""
        values = event.number, event.start.isoformat(), event.end.isoformat(), event.maintenance, event.reason
        [(number,)] = self.database.rows("INSERT OR REPLACE INTO planned VALUES (?,?,?,?,?) RETURNING number", *values)
        return replace(event, number=number)

    def cancel(self, event: PlannedEvent, now: datetime) -> None:
        """What has passed of it stays planned, so that it is never learned from."""
        if ended := event.cut_short(now):
            self.plan(ended)
        else:
            self.database.rows("DELETE FROM planned WHERE number = ?", event.number)

    def _row(self, table: str, key: object) -> Any:
        """The row with that first column, staged or stored, or else None."""
        if key in self._staged[table]:
            return self._staged[table][key]
        rows = self.database.rows(f"SELECT * FROM {table} WHERE {TABLES[table].split()[0]} = ?", key)
        return rows[0] if rows else None


def _name_of(series: SeriesId) -> str:
    return f"{series[0]} {series[1]}"


def _as_typed(name: str, value: object) -> str:
    if name == "kind":
        return "access logs" if value == "logs" else "ready-made counts"
    values = value if isinstance(value, list) else [value]
    return " ".join(f"--{name} {each}" for each in values if each) or f"no --{name}"
