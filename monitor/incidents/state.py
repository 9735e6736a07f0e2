"""All that the judge remembers, and its stored form."""

import math
import zlib
from typing import Any, Literal

import numpy as np
from msgspec import MsgspecError, Struct, field, msgpack

from feeds.batch import SITE, Ints
from feeds.periods import DAY_SECONDS, WEEK_SECONDS
from feeds.table import CountTable
from monitor.incidents.cusums import Cusums
from monitor.incidents.incident import Kind
from monitor.incidents.places import Places, lineage
from monitor.incidents.recent import Recent, Turn

# The tests that are made of each minute.
TESTS = FAILING, FALLING, SLOW, LOGINS, CRAWLING = range(5)

Ending = Literal["recovered", "accepted", "retired", "merged"]


class Case(Struct, kw_only=True):
    """What an incident's words and figures are made from. Times are in seconds, as the table has them."""

    id: str = ""
    kind: Kind
    key: int
    test: int | None = None  # None where a model of whole periods found it
    start: int
    raised: int
    last: int  # up to when it is known to have gone on
    end: int | None = None
    ending: Ending = "recovered"
    is_old: bool = False  # it had lasted a day by the last period's end
    came_back: bool = False  # its place had been failing within the hour before
    failure_share: float = 0.0  # when it was last measured
    failure_rate: float = 0.0  # visitors a minute

    # For one that a model found, in the model's own metric:
    metric: str = ""
    observed: int = 0
    usual: float = 0.0
    excess: float = 0.0
    lead_up: tuple[int, float] = (0, 0.0)  # the part of those before the period that raised it
    counted: int = 0  # up to when those figures go
    previewed: bool = False  # no finished period has shown it yet
    onset: Turn | None = None  # where its minutes show a better start and end than its periods
    recovery: Turn | None = None
    members: list[int] = field(default_factory=list)  # the keys that moved together, where the whole did not

    @property
    def explains_until(self) -> float:
        """The models take days longer to accept a fall than a place does."""
        if self.end is None:
            return math.inf
        return self.end + (DAY_SECONDS if self.key == SITE else WEEK_SECONDS) * (
            self.test == FALLING and self.ending in ("accepted", "retired")
        )


class State(Struct):
    version: Literal[1] = 1
    now: int = 0  # the end of the time that has been judged
    cases: list[Case] = field(default_factory=list)  # the open ones, and those that ended lately

    places: Places = field(default_factory=Places.empty)
    cusums: Cusums = field(default_factory=lambda: Cusums.empty(len(TESTS), 1))
    recent: Recent = field(default_factory=Recent)
    chosen: int = 0  # when the places were
    learned: int = 0  # up to when they have learned
    so_far: dict[int, int] = field(default_factory=dict)  # the running period's count, by key
    seconds: int = 0  # that it covers

    keys: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # the caller's own, in order of id
    silent: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # for how many known seconds each has been

    def end_of(self, case: Case) -> int:
        """So far."""
        return self.now if case.end is None else case.end

    def usual_visitors(self, table: CountTable, key: int, start: int, end: int) -> tuple[float, float]:
        """Those that were due at a place, and that figure's excess variance. A part has its share of a whole's."""
        for whole in lineage(table, key):
            visitors, excess = self.recent.usual(whole, start, end)
            if visitors and whole != key:
                return visitors * self.places.part(key, whole), excess
            if visitors:
                break
        return visitors, excess

    def dump(self) -> bytes:
        return zlib.compress(msgpack.encode(self, enc_hook=_from_array), 1)

    @staticmethod
    def load(stored: bytes | None) -> State:
        """A fresh one, in place of one that is damaged or from another version."""
        try:
            return msgpack.decode(zlib.decompress(stored or b""), type=State, dec_hook=_to_array)
        except MsgspecError, zlib.error:
            return State()


def _from_array(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _to_array(_: type, stored: Any) -> np.ndarray:
    dtype, shape, content = stored
    return np.frombuffer(content, dtype).reshape(shape).copy()
