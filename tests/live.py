"""A live run on real files, with a clock that the test moves."""

import random
from contextlib import ExitStack
from datetime import UTC, datetime
from threading import Event

from feeds import Controls, FeedOptions, Sources
from monitor.events import Status, Step
from monitor.notify.announcer import Announcer
from monitor.notify.outbox import Outbox
from monitor.notify.targets import Target
from monitor.output.nagios import verdict_on
from monitor.pipeline import Pipeline
from monitor.store.database import Database
from monitor.store.store import Store
from tests.support import log_line

MINUTE, HOUR, DAY = 60, 3600, 86_400
NOON = 1781092800  # on Wednesday 2026-06-10, in UTC


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


class Inbox(Target):
    key = "inbox"

    def __init__(self):
        super().__init__("", "the inbox")
        self.messages = []

    def send(self, notice):
        self.messages.append(notice)


class Unhurried(Event):
    """Simulated time does not wait."""

    def wait(self, timeout=None):
        return self.is_set()


class Stage(ExitStack):
    def __init__(self, folder, seed=1):
        super().__init__()
        self.folder, self.log, self.state = folder, folder / "access.log", folder / "state.db"
        self.now, self.random, self.inbox = NOON, random.Random(seed), Inbox()
        self.notes, self.steps = [], []

    def times(self, start, end, per_hour=600):
        while (start := start + self.random.expovariate(per_hour / HOUR)) < end:
            yield start

    def address(self):
        return f"11.0.{self.random.randrange(250)}.{self.random.randrange(250)}"

    def put(self, start, end, per_hour=600, log=None, line=None):
        line = line or (lambda time: log_line(at(time), client=self.address()))
        with (log or self.log).open("a") as file:
            file.writelines(map(line, self.times(start, end, per_hour)))

    def _pipeline(self, held, sources, *, state, follow, live=True, **options):
        store = Store(held.enter_context(Database(self.state, write=bool(sources)))) if state else None
        controls = Controls(
            live=live,
            follow=follow,
            stop=Unhurried(),
            checkpoints=dict(store.checkpoints) if store else None,
            whole_site=True,
            note=self.notes.append,
            now=lambda: at(self.now),
        )
        feed = Sources(*sources, options=FeedOptions(**options), controls=controls) if sources else None
        announcer = None
        if sources and live and (state or follow):
            announcer = Announcer(outbox := Outbox(store, [self.inbox], "site", print), store, print)
            held.callback(outbox.drain, 10)
            self._outbox = outbox
        return Pipeline(feed, controls=controls, store=store, announcer=announcer)

    def check(self, *sources, state=True, **options):
        """The exit code of `check`. With no sources, it reads the state."""
        with ExitStack() as held:
            self.checked = self._pipeline(held, sources, state=state, follow=False, **options)
            *_, status = self.checked.events(steps=False)
        return verdict_on(status, 0.95, "views").code

    def watch(self, *sources, state=False, **options):
        self._watching = self.enter_context(ExitStack())
        self.pipeline = self._pipeline(self._watching, sources or [self.log], state=state, follow=True, **options)
        self._events = self.pipeline.events()
        self._watching.callback(self._events.close)
        return self.look()

    def stop(self):
        self.pipeline.stop.set()
        list(self._events)
        self._watching.close()

    def look(self, now=None):
        """Move the clock, and let the watch take in what there is."""
        self.now = now or self.now
        for event in self._events:
            if isinstance(event, Step):
                self.steps.append(event)
            elif isinstance(event, Status):
                self._outbox.drain(10)
                return event
        return None

    def run(self, seconds, step=20, per_hour=600, **how):
        for now in range(self.now + step, self.now + seconds + 1, step):
            if per_hour:
                self.put(now - step, now, per_hour, **how)
            status = self.look(now)
        return status

    def told(self):
        return [f"{each.event} {each.incident.kind}" for each in self.inbox.messages]

    def stored(self):
        """Each stored period's count, by its start."""
        self.check()
        table = self.checked.table
        return {each.time.timestamp(): each.count for each in table.observations(self.checked.metric)}
