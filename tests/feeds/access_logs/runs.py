"""Logs on disk, and ways to read them: once, again and again with a state file, or followed under a test's clock."""

import os
from collections import Counter
from contextlib import contextmanager
from threading import Event, Thread

from feeds import Controls, FeedOptions, Sources
from feeds.batch import REQUESTS, SITE
from monitor.pipeline import Pipeline
from monitor.store.database import Database
from monitor.store.store import Store
from tests.feeds.access_logs.hits import START, Hit, at, text


def write(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text(lines))
    return path


def append(path, lines):
    with path.open("ab") as file:
        file.write(lines if isinstance(lines, bytes) else text(lines))


def views(first, last, step=1):
    """A page view each `step` minutes, each by another visitor."""
    return [Hit(at(minute), f"10.0.{minute // 250 % 250}.{minute % 250}") for minute in range(first, last, step)]


@contextmanager
def piped(lines):
    """The name of a pipe that gives these lines, and ends."""
    source, sink = os.pipe()

    def send():
        with os.fdopen(sink, "wb") as writer:
            writer.write(text(lines))

    Thread(target=send, daemon=True).start()
    with os.fdopen(source, "rb"):
        yield f"/dev/fd/{source}"


def read(*sources, controls=None, **options):
    return list(Sources(*sources, options=FeedOptions(**options), controls=controls))


def counts(*sources, **options):
    return [each.count for each in read(*sources, **options)]


def notes(*sources, **options):
    said = []
    read(*sources, controls=Controls(note=said.append), **options)
    return "\n".join(said)


class _Impatient(Event):
    def wait(self, timeout=None):
        return self.is_set()


class Memory:
    """Checkpoints in a dict, and the requests of each hour as a plain sum of the batches."""

    def __init__(self, checkpoints=()):
        self.checkpoints, self.hours, self.notes, self.now = dict(checkpoints), Counter(), [], START

    def batches(self, *sources, live=False, follow=False, **options):
        """Those that have caught up."""
        self.stop = _Impatient()
        how = {"live": live, "follow": follow, "stop": self.stop, "note": self.notes.append, "now": lambda: self.now}
        controls = Controls(checkpoints=dict(self.checkpoints), **how)
        feed = Sources(*sources, options=FeedOptions(**{"metric": "requests"} | options), controls=controls)
        for batch in feed.batches():
            if batch.rows is not None:
                rows = batch.rows.take(batch.rows.key == SITE)
                for time, requests in zip(rows.time.tolist(), rows.values[:, REQUESTS].tolist(), strict=True):
                    self.hours[time // 3600] += requests
            if batch.caught_up:
                self.changes = feed.checkpoints()
                self.checkpoints = {k: v for k, v in (self.checkpoints | self.changes).items() if v is not None}
                yield batch

    def run(self, *sources, now=None, **options):
        self.now = now or at(days=4000)
        [batch] = self.batches(*sources, live=bool(now), **options)
        return batch

    def watch(self, *sources, now, **options):
        self.now = now
        return self.batches(*sources, follow=True, **options)

    def pipe(self, lines):
        with piped(lines) as name:
            return self.run(name)

    @property
    def total(self):
        return self.hours.total()


def stored(state, *sources, now=None, **how):
    """Add these to a state file, and return its counts."""
    options = FeedOptions(metric=how.pop("metric", "pages"))
    with Database(state, write=True) as database:
        store = Store(database)
        clock = {"live": True, "now": lambda: now} if now else {}
        controls = Controls(checkpoints=dict(store.checkpoints), whole_site=True, **clock, **how)
        pipeline = Pipeline(Sources(*sources, options=options, controls=controls), store=store)
        list(pipeline.events(steps=False))
        return [each.count for each in pipeline.table.observations(options.metric)]
