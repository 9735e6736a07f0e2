"""The thread that reads a pipeline at the user's pace, and hands the screen an overview for each frame."""

import math
import threading
import time
from collections.abc import Callable
from datetime import timedelta

from monitor.events import Status, Step
from monitor.pipeline import Pipeline
from monitor.planned import PlannedEvent
from monitor.store.database import StateError
from monitor.tui.overview import Focus, Overviews

_FRAME_SECONDS = 0.07
_NAP_SECONDS = 0.01  # between looks at what the screen has asked for
_FLUSH_SECONDS = 2.0


class Player:
    """Only its own thread touches the pipeline. The screen steers it by setting attributes, so no lock is needed."""

    def __init__(self, pipeline: Pipeline, level: float, speed: float | None, head_start: int = 0) -> None:
        # For the screen to set:
        self.speed = speed or math.inf
        self.paused = self.rushing = False  # a live pipeline goes on regardless: it stores counts and sends alerts
        self.focus = Focus()
        self.steps = head_start  # how many periods, in all, are to be taken at once, even while paused
        self.plans: list[tuple[timedelta, bool]] = []  # from now: how long, and whether it is maintenance
        self.drawn = threading.Event()
        # For the screen to read:
        self.live = speed is None
        self.stop = pipeline.stop
        self.finished = False
        self.error: Exception | None = None
        self._overviews = Overviews(pipeline, level, self.live)
        self.latest = self._overviews.latest, Status()

        self._pipeline = pipeline
        self._stepped = 1 if head_start else 0  # the first period needs no turn
        self._offered_focus = self.focus
        self._offered_at = self._taken_at = self._held_until = 0.0
        self._abandoned = False
        # A daemon, since a read from an idle pipe must not keep the program from ending.
        self._thread = threading.Thread(target=self._run, name="player", daemon=True)

    def start(self, wake: Callable[[], object]) -> None:
        """`wake` is called when there is something new to show. The screen answers by setting `drawn`."""
        self._wake = wake
        self._thread.start()

    def give_way(self) -> None:
        """Rest for a moment: the two threads share one interpreter, and the user is waiting for the other."""
        self._held_until = time.monotonic() + _FRAME_SECONDS

    def close(self) -> None:
        """Stop the pipeline, and give a live feed time to flush what it has counted."""
        self.stop.set()
        if self._thread.is_alive():
            self._thread.join(_FLUSH_SECONDS if self.live else 0)
            self._abandoned = True
            self._thread.join(_FLUSH_SECONDS)

    def _run(self) -> None:
        for work in (self._play, self._serve):
            try:
                work()
            except Exception as error:
                self.error = self.error or error
        self.finished = True
        self._wake()

    def _play(self) -> None:
        for event in self._pipeline.events():
            while self.plans:
                self._plan(*self.plans.pop(0))
            if self.stop.is_set():
                if self._abandoned or not self.live:
                    return
                continue
            self._overviews.take(event)
            if isinstance(event, Step):
                self._wait_for_turn()
            elif isinstance(event, Status) and (self.live or self._stepped >= self.steps):
                self._offer()  # at once, since the feed may now fall quiet

    def _serve(self) -> None:
        """The source has ended, but the user may still choose what to look at."""
        self._offer()
        self.finished = True
        self._wake()
        while not self.stop.wait(_NAP_SECONDS):
            if self.focus != self._offered_focus:
                self._offer()

    def _plan(self, length: timedelta, maintenance: bool) -> None:
        """No time at all ends what is planned."""
        now = self._pipeline.controls.now().replace(microsecond=0)
        try:
            if length:
                self._pipeline.plan(PlannedEvent(now, now + length, maintenance))
            else:
                self._pipeline.cancel(now)
        except StateError as error:  # the watch must go on
            self._pipeline.controls.note(f"the plan was not stored: {error}")

    def _wait_for_turn(self) -> None:
        """Keep the screen up to date until the next period may be taken."""
        is_shown = False
        while not self.stop.is_set():
            is_frame_due = not is_shown and time.monotonic() >= self._offered_at + _FRAME_SECONDS
            if is_frame_due or self.focus != self._offered_focus:
                self._offer()
                is_shown = True
            now, is_step = time.monotonic(), self._stepped < self.steps
            due = math.inf if self.paused else self._taken_at + 1 / self.speed
            if now >= self._held_until and (now >= due or is_step or self.rushing or self.live):
                self._stepped += is_step
                # Time lost to drawing is made up, but a pause is not.
                self._taken_at = due if 0 <= now - due < 0.5 else now
                return
            time.sleep(_NAP_SECONDS)

    def _offer(self) -> None:
        if self.stop.is_set():
            return
        self._offered_focus = self.focus
        self.latest = self._overviews.update(self._offered_focus), self._overviews.status
        self.drawn.clear()
        self._wake()
        # Back-pressure. A stuck terminal may hold up a replay, but not a live pipeline's alerts.
        while not (self.drawn.wait(0.2) or self.live or self.stop.is_set()):
            pass
        self._offered_at = time.monotonic()
