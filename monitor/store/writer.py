"""When a run commits, and how a reader can tell that the state file's writer has stopped."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from monitor.formatting import format_duration
from monitor.store.database import StateError
from monitor.store.store import Store

_HEARTBEAT = "writer/heartbeat"
_IDLE_SECONDS = 10  # between commits when nothing happens
_BUSY_SECONDS = 0.5
_SHARE_OF_TIME = 0.1  # the most that commits may take
_RETRY_SECONDS = 10
_WATCH_PATIENCE_SECONDS = 180
_RUNS_MISSED = 2.5


@dataclass
class Heartbeat:
    time: float  # by the machine's clock
    patience: float  # how long after it the writer must have stopped


def writer_has_stopped(stored: Mapping[str, bytes], now: datetime) -> str:
    """In words, or else nothing."""
    if _HEARTBEAT in stored:
        heartbeat = msgspec.json.decode(stored[_HEARTBEAT], type=Heartbeat)
        if (age := now.timestamp() - heartbeat.time) > heartbeat.patience:
            return f"the state file's writer has stopped: it last wrote {format_duration(timedelta(seconds=age))} ago"
    return ""


def has_live_writer(stored: Mapping[str, bytes]) -> bool:
    return _HEARTBEAT in stored


class Writer:
    """A live run outlasts a full disk: it goes on from memory, and stores everything once it can."""

    def __init__(
        self, store: Store, stored: Mapping[str, bytes], note: Callable[[str], None], *, follows: bool
    ) -> None:
        self._store = store
        self._note = note
        self._follows = follows
        self._last = msgspec.json.decode(stored[_HEARTBEAT], type=Heartbeat).time if _HEARTBEAT in stored else None
        self._rested_at = 0.0
        self._failing = self._has_news = False

    def is_due(self, now: datetime | None, *, news: bool, urgent: bool) -> bool:
        self._has_news |= news
        if not self._follows or now is None or (urgent and not self._failing):
            return True
        is_overdue = self._last is None or abs(now.timestamp() - self._last) >= _IDLE_SECONDS
        if is_overdue and not self._failing:
            return True
        return (is_overdue or self._has_news) and time.monotonic() >= self._rested_at

    def commit(self, stage: Callable[[], None], now: datetime | None, period: timedelta) -> None:
        """`now` is given when live."""
        began = time.monotonic()
        stage()
        if now is None:
            self._store.commit()
            return
        # A `check` from cron comes back at its own pace.
        pace = max(_RUNS_MISSED * (now.timestamp() - self._last), 900) if self._last else float("inf")
        patience = _WATCH_PATIENCE_SECONDS if self._follows else min(pace, max(2 * period.total_seconds(), 7200))
        self._store.stage_checkpoints({_HEARTBEAT: msgspec.json.encode(Heartbeat(now.timestamp(), patience))})
        self._last, self._has_news = now.timestamp(), False
        self._try_commit()
        rest = _RETRY_SECONDS if self._failing else max(_BUSY_SECONDS, (time.monotonic() - began) / _SHARE_OF_TIME)
        self._rested_at = time.monotonic() + rest

    def _try_commit(self) -> None:
        try:
            self._store.commit()
        except StateError as error:
            if not self._failing:
                self._note(f"{error}; going on from memory")
            self._failing = True
        else:
            if self._failing:
                self._note("the state file can be written again, and nothing was lost")
            self._failing = False
