"""The thread that reads a pipeline at the user's pace, and hands the screen an update for each frame."""

import math
import threading
import time
from collections.abc import Callable

from monitor.events import Status, Step
from monitor.pipeline import Pipeline
from monitor.tui.overview import Focus, Overviews, ScreenUpdate

FRAME_SECONDS = 0.07
_FLUSH_SECONDS = 2.0
_SLOWEST, _FASTEST = 0.25, 4096.0


class Player:
    """Only its own thread touches the pipeline. The public methods are for the screen's thread."""

    def __init__(self, pipeline: Pipeline, level: float, speed: float | None, head_start: int = 0) -> None:
        self.live = speed is None
        self.speed = speed or math.inf
        self.paused = self.rushing = self.finished = False
        self.error: Exception | None = None
        self._pipeline = pipeline
        self._overviews = Overviews(pipeline, level, self.live)
        self.first_overview = self._overviews.latest
        self._focus = self._offered_focus = Focus()
        self._errands: list[Callable[[Pipeline], object]] = []
        self._owed = max(head_start - 1, 0)  # periods to take at once, even while paused. The first needs no turn.
        self._offered = ScreenUpdate()  # waiting for the screen
        self._drawn = True
        self._missed = False  # an update was offered while the screen was drawing
        self._offer_due = self._period_due = self._held_until = 0.0
        self._abandoned = False
        self._changed = threading.Condition()
        self._wake: Callable[[], object] = lambda: None
        # A daemon, since a read from an idle pipe must not keep the program from ending.
        self._thread = threading.Thread(target=self._run, name="player", daemon=True)

    def start(self, wake: Callable[[], object]) -> None:
        """`wake` is called when there is an update to take, and not again until `drawn` has been."""
        self._wake = wake
        self._thread.start()

    def take(self) -> ScreenUpdate:
        with self._changed:
            update, self._offered = self._offered, ScreenUpdate()
        return update

    def drawn(self) -> None:
        with self._changed:
            self._drawn = True
            self._changed.notify()
            if self._missed:
                self._call_screen()

    def pause(self, paused: bool = True) -> None:
        """A live pipeline goes on regardless: it stores counts and sends alerts."""
        with self._changed:
            self.paused, self.rushing = paused, False
            self._changed.notify()

    def step(self) -> None:
        with self._changed:
            self._owed += 1
            self.pause()

    def rush(self) -> None:
        with self._changed:
            self.pause(False)
            self.rushing = True

    def change_speed(self, factor: float) -> None:
        with self._changed:
            self.speed = min(max(self.speed * factor, _SLOWEST), _FASTEST)
            self.rushing, self._period_due = False, 0.0
            self._changed.notify()

    def focus_on(self, focus: Focus) -> None:
        with self._changed:
            self._focus = focus
            self._changed.notify()

    def ask(self, errand: Callable[[Pipeline], object]) -> None:
        """Have that done to a live pipeline, in its own thread."""
        self._errands.append(errand)

    def give_way(self) -> None:
        """Rest for a moment: the two threads share one interpreter, and the user is waiting for the other."""
        self._held_until = time.monotonic() + FRAME_SECONDS

    def close(self) -> None:
        """Stop the pipeline, and give a live feed time to flush what it has counted."""
        self._pipeline.stop.set()
        self.pause()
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
        self._finish()

    def _finish(self) -> None:
        with self._changed:
            self.finished = True
            self._call_screen()

    def _play(self) -> None:
        for event in self._pipeline.events():
            while self._errands:
                self._errands.pop(0)(self._pipeline)
            if self._pipeline.stop.is_set():
                if self._abandoned or not self.live:
                    return
                continue
            self._overviews.take(event)
            if isinstance(event, Step):
                self._wait_for_turn()
            elif isinstance(event, Status) and (self.live or not self._owed):
                self._offer()  # at once, since the feed may now fall quiet

    def _serve(self) -> None:
        """The source has ended, but the user may still choose what to look at."""
        self._offer()
        self._finish()
        while not self._pipeline.stop.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._focus != self._offered_focus or self._pipeline.stop.is_set())
            self._offer()

    def _wait_for_turn(self) -> None:
        """Return when the next period may be taken."""
        while True:
            if self._focus != self._offered_focus or (self._overviews.fresh and time.monotonic() >= self._offer_due):
                self._offer()
            with self._changed:
                now = time.monotonic()
                paced = not (self._owed or self.rushing or self.live)
                due = max(self._held_until, (math.inf if self.paused else self._period_due) if paced else 0.0)
                if now >= due or self._pipeline.stop.is_set():
                    self._owed = max(self._owed - 1, 0)
                    # Time lost to drawing is made up, but a pause is not.
                    behind = now - self._period_due
                    self._period_due = (self._period_due if 0 <= behind < 0.5 else now) + 1 / self.speed
                    return
                if self._overviews.fresh:
                    due = min(due, self._offer_due)
                if self._focus == self._offered_focus:
                    self._changed.wait(min(due - now, 1.0))

    def _offer(self) -> None:
        focus = self._offered_focus = self._focus
        if self._pipeline.stop.is_set():
            return
        update = self._overviews.update(focus)
        with self._changed:
            self._offered.extend(update)
            self._call_screen()
            # Back-pressure. A stuck terminal may hold up a replay, but not a live pipeline's alerts.
            self._changed.wait_for(lambda: self._drawn or self._pipeline.stop.is_set(), 0.2 if self.live else None)
        self._offer_due = time.monotonic() + FRAME_SECONDS

    def _call_screen(self) -> None:
        self._missed = not self._drawn
        if self._drawn:
            self._drawn = False
            self._wake()
