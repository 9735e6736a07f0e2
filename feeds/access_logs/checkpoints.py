"""The checkpoint of every log: found by how a log opens, stored with the counts, and dropped once the log is gone.

docs/logs.md describes what is stored. It holds no address, agent or path, and every later release must read it.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from feeds.access_logs.fingerprints import OPENING_BYTES, WINDOW_BYTES, Checkpoint, Fingerprint
from feeds.access_logs.repeats import Repeats
from feeds.batch import Stretch
from feeds.coverage import SEAM_SECONDS, joined
from feeds.feed import Changes
from feeds.periods import DAY_SECONDS, WEEK_SECONDS

_CHECKPOINT, _ARCHIVE, _FRAGMENT, _SAMPLES = "log/trail/", "log/seal/", "log/fragment/", "log/samples/"
_SUMMARY, _HASH_KEY = "log/summary", "log/visitor-key"

_KEPT_SECONDS = 5 * WEEK_SECONDS
_DELETED_KEPT = 50
_LATE_SECONDS = 2 * DAY_SECONDS  # another server's lines may still come for a time this recent
_MOST_EXPIRED = 200


@dataclass
class LogsSummary:
    """What is known of the logs as a whole."""

    next: int  # the number for a new checkpoint
    sampled_from: int  # those before it are from 0.1, which kept no samples
    known: Stretch | None  # what has been counted
    missed: int | None  # how many requests the filters have left out, or None once they have let one through
    expired: list[Stretch] = field(default_factory=list)
    current: dict[str, int] = field(default_factory=dict)  # by the hash of a name, the log that last had it
    by_host: bool = False  # there is one log for each site
    zoneless: bool | None = None


class Checkpoints:
    def __init__(self, stored: Mapping[str, bytes] | None) -> None:
        self.hash_key = None if stored is None else int(stored.get(_HASH_KEY) or secrets.randbits(62))
        stored = stored or {}
        self._changes: Changes = {} if _HASH_KEY in stored else {_HASH_KEY: b"%d" % (self.hash_key or 0)}
        self._touched: set[Checkpoint] = set()
        self._by_opening: defaultdict[int, set[Checkpoint]] = defaultdict(set)
        self._openings: dict[Checkpoint, list[int]] = {}
        self.by_number = {int(name): Checkpoint.decode(int(name), value) for name, value in _under(_CHECKPOINT, stored)}
        for checkpoint in self.by_number.values():
            self._index(checkpoint, checkpoint.opening())
        self._archives = {name: int(number) for name, number in _under(_ARCHIVE, stored)}
        self._fragments = {tuple(map(int, name.split("/"))) for name, _ in _under(_FRAGMENT, stored)}
        self.repeats = Repeats(dict(_under(_SAMPLES, stored)))

        self._stored_summary = stored.get(_SUMMARY)
        self.resumed = bool(self.by_number or self._fragments)
        if self._stored_summary:
            self.summary = msgspec.json.decode(self._stored_summary, type=LogsSummary)
        else:  # nothing is stored, or 0.1 stored it
            times = [*checkpoint.times for checkpoint in self.by_number.values()]
            known, count = (min(times), max(times) + 1) if times else None, len(self.by_number)
            self.summary = LogsSummary(next=count, sampled_from=count, known=known, missed=None if self.resumed else 0)
        self.resumed |= bool(self.summary.next)

    def candidates(self, opening: bytes) -> list[Checkpoint]:
        """Those that content which opens with these bytes may follow."""
        own = Checkpoint()
        own.extend(b"", 0, opening[: opening.find(b"\n", WINDOW_BYTES * 9 // 8) + 1 or opening.rfind(b"\n") + 1])
        if hashes := own.opening():
            keys = [hashes[-1], *(~digest for digest in hashes)]
            found = {*self._by_opening.get(key, ()) for key in keys}
        else:  # a first line as long as this is rare, and all are then tried
            found = {each for each in self.by_number.values() if each.packed and len(opening) == OPENING_BYTES}
        return sorted(found, key=lambda checkpoint: checkpoint.number)

    def record(self, checkpoint: Checkpoint) -> None:
        """It is new, or has changed."""
        if checkpoint.number < 0:
            checkpoint.number = self.summary.next
            self.summary.next += 1
        self.by_number[checkpoint.number] = checkpoint
        self._touched.add(checkpoint)
        self._index(checkpoint, checkpoint.opening())

    def of_archive(self, archive: str) -> Checkpoint | None:
        """That of an archive which was read to its end."""
        return self.by_number.get(self._archives.get(archive, -1))

    def record_archive(self, archive: str, checkpoint: Checkpoint) -> None:
        self._archives[archive] = checkpoint.number
        self._changes[_ARCHIVE + archive] = b"%d" % checkpoint.number

    def fragments(self, start: int) -> list[Fingerprint]:
        """The ends of the last lines, starting at this offset, that were counted before they had a newline."""
        return [(end, digest) for first, end, digest in self._fragments if first == start]

    def record_fragment(self, start: int, end: Fingerprint, *, counted: bool) -> None:
        (self._fragments.add if counted else self._fragments.discard)((start, *end))
        self._changes[f"{_FRAGMENT}{start}/{end[0]}/{end[1]}"] = b"1" if counted else None

    def expire(self, at_hand: Collection[Checkpoint], sources: Collection[int], newest: int) -> None:
        """Keep only the times of logs that are long gone. The logs tell the time, so a wrong clock does no harm."""
        absent = []
        for checkpoint in self.by_number.values():
            if not checkpoint.seen or (checkpoint in at_hand and checkpoint.seen < newest - WEEK_SECONDS):
                checkpoint.seen = newest
                self._touched.add(checkpoint)
            if checkpoint not in at_hand and max(checkpoint.times, default=0) < newest - _LATE_SECONDS:
                absent.append(checkpoint)
        deleted = sorted((each for each in absent if each.source in sources), key=lambda each: each.times[-1:])
        gone = {*deleted[:-_DELETED_KEPT], *(each for each in absent if each.seen < newest - _KEPT_SECONDS)}
        for checkpoint in gone:
            del self.by_number[checkpoint.number]
            self._index(checkpoint, [])
            self.repeats.forget(checkpoint.number)
        self._touched |= gone
        lengths = {0, *(checkpoint.length for checkpoint in self.by_number.values())}
        for start, end, digest in [each for each in self._fragments if each[0] not in lengths]:
            self.record_fragment(start, (end, digest), counted=False)
        for archive in [name for name, number in self._archives.items() if number not in self.by_number]:
            del self._archives[archive]
            self._changes[_ARCHIVE + archive] = None
        expired = [*self.summary.expired, *((each.times[0], each.times[1] + 1) for each in gone if each.times)]
        seam = SEAM_SECONDS
        while len(expired := joined(expired, seam)) > _MOST_EXPIRED:
            seam *= 2
        self.summary.expired = expired

    def changes(self) -> Changes:
        """Since the last call."""
        changes, summary = self._changes, msgspec.json.encode(self.summary)
        for each in self._touched:
            changes[f"{_CHECKPOINT}{each.number}"] = each.encode() if each.number in self.by_number else None
        if summary != self._stored_summary:
            changes[_SUMMARY] = self._stored_summary = summary
        self._changes, self._touched = {}, set()
        return changes | {_SAMPLES + name: value for name, value in self.repeats.changes().items()}

    def _index(self, checkpoint: Checkpoint, opening: list[int]) -> None:
        """Under each of its first hashes, and under the complement of the last of those, where a short log stops."""
        before, keys = self._openings.pop(checkpoint, []), [*opening, *(~digest for digest in opening[-1:])]
        if keys != before:
            for key in before:
                self._by_opening[key].discard(checkpoint)
                if not self._by_opening[key]:
                    del self._by_opening[key]
            for key in keys:
                self._by_opening[key].add(checkpoint)
        self._openings |= {checkpoint: keys} if keys else {}


def _under(prefix: str, stored: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    return ((key.removeprefix(prefix), value) for key, value in stored.items() if key.startswith(prefix))
