"""Know a log by its content, so that no line counts twice whatever happens to the file's name.

A fingerprint is an offset at a line's end, and a hash of the bytes just before it. A checkpoint has them close together
at first, so that logs which open alike are told apart, and then ever further apart.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from itertools import accumulate
from struct import Struct
from typing import Self

from xxhash import xxh3_64_digest, xxh3_64_intdigest

WINDOW_BYTES = 4096
OPENING_BYTES = 16 << 10

type Fingerprint = tuple[int, int]
type ReadBefore = Callable[[int], bytes | None]  # the bytes before an offset; None if the content is shorter

_PACKED = Struct("<QQ")
_PLAIN_FIELDS = ("end", "lines", "fields", "times", "source", "seen", "garbled", "wall")


def fingerprint(offset: int, before: bytes) -> Fingerprint:
    return offset, xxh3_64_intdigest(before[-WINDOW_BYTES:])


@dataclass(slots=True, eq=False)
class Checkpoint:
    """What has been read of one log."""

    number: int = -1  # given once it has a line
    packed: bytes = b""  # its fingerprints
    end: Fingerprint = (0, 0)
    endings: bytes = b""  # the hash of its last line; 0.1 also has those of the last two, three and so on
    lines: int = 0
    fields: str = ""  # the W3C header in force at its end
    times: list[int] = field(default_factory=list)  # of its earliest and latest requests
    source: int = 0  # the hash of the name that it was found under
    seen: int = 0  # the time of the newest line in any log, when this one was last at hand
    garbled: int = 0  # unreadable lines at its end
    wall: list[int] = field(default_factory=list)  # its last time without a zone, and the last that stepped back

    @classmethod
    def decode(cls, number: int, value: bytes) -> Self:
        facts = json.loads(value)
        facts["end"] = tuple(facts["end"])
        packed, endings = bytes.fromhex(facts.pop("marks")), bytes.fromhex(facts.pop("endings"))
        return cls(number, packed, endings=endings, **facts)

    def encode(self) -> bytes:
        values = self.end, self.lines, self.fields, self.times, self.source, self.seen, self.garbled, self.wall
        facts = dict(zip(_PLAIN_FIELDS, values, strict=True), marks=self.packed.hex(), endings=self.endings.hex())
        return json.dumps(facts, separators=(",", ":")).encode()

    @property
    def length(self) -> int:
        return self.end[0]

    def fingerprints(self) -> Iterator[Fingerprint]:
        return _PACKED.iter_unpack(self.packed)

    def opening(self) -> list[int]:
        """The hashes of its fingerprints, up to the first that has a full window."""
        hashes = []
        for offset, digest in self.fingerprints():
            hashes.append(digest)
            if offset >= WINDOW_BYTES:
                break
        return hashes

    def extend(self, window: bytes, gap: int, lines: bytes) -> None:
        """By whole lines that come `gap` bytes after its end. `window` comes just before them."""
        base = self.length + gap

        def at(place: int) -> Fingerprint:
            start = place - WINDOW_BYTES
            return fingerprint(base + place, lines[start:place] if start >= 0 else window + lines[:place])

        last = _PACKED.unpack(self.packed[-_PACKED.size :])[0] if self.packed else 0
        while place := lines.find(b"\n", max(0, last + last // (16 if last < WINDOW_BYTES else 3) - base)) + 1:
            self.packed += _PACKED.pack(*at(place))
            last = base + place
        self.end, self.endings = at(len(lines)), xxh3_64_digest(lines[lines.rfind(b"\n", 0, -1) + 1 :])

    def widen(self, times: Sequence[int]) -> None:
        if times:
            self.times = [min(*times, *self.times), max(*times, *self.times)]


def recognise(window: ReadBefore, candidates: Sequence[Checkpoint]) -> tuple[Checkpoint, bytes | None]:
    """The checkpoint that this content follows, and the content's bytes at its end; a new one if there is none.

    The bytes are None if the content stops short of the end, and so is a copy with nothing new in it.
    """
    checks = sorted((each, place) for place, log in enumerate(candidates) for each in {*log.fingerprints(), log.end})
    possible = dict(enumerate(candidates))
    for expected, place in checks:  # in order of offset, since compressed content is slow to wind back
        if place not in possible:
            continue
        if (before := window(expected[0])) is None:
            return next(iter(possible.values())), None
        if fingerprint(expected[0], before) != expected:
            del possible[place]
        elif expected == possible[place].end:
            return possible[place], before
    return Checkpoint(), b""


def overlap(text: bytes, checkpoints: Sequence[Checkpoint]) -> tuple[int, Checkpoint | None]:
    """How many of these bytes repeat the last lines of a log, as `tail -f` does on a restart, and that log."""
    known = {log.end[1]: log for log in checkpoints}
    for log in checkpoints:
        known |= {int.from_bytes(log.endings[place : place + 8]): log for place in range(0, len(log.endings), 8)}
    for end in reversed(list(accumulate(map(len, BytesIO(text))))):
        found = known.get(xxh3_64_intdigest(text[max(0, end - WINDOW_BYTES) : end]))
        if found and end <= found.length:  # any more would be older lines, which that log never had
            return end, found
    return 0, None
