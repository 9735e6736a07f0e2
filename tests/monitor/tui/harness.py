"""A dashboard on a feed of one's choosing, and what its screen says."""

import asyncio
import queue
import time
from contextlib import asynccontextmanager
from datetime import datetime

import numpy as np

from feeds.batch import NO_ZONE, SITE, Batch, CountBatch, Key, Offsets, Rows, key_id
from feeds.feed import Controls, Feed
from feeds.periods import HOUR, to_seconds
from feeds.simulator.site import SimulatedSite
from feeds.simulator.traffic import Simulator
from monitor.models import ModelOptions
from monitor.pipeline import Pipeline
from monitor.remarks import Remarks
from monitor.tui.app import Dashboard
from monitor.tui.bars import StatusBar
from monitor.tui.player import Player

MONDAY = datetime(2026, 3, 2)
ALL = 10**9


def hourly(counts, first=0, *, last_hours=1.0, timeless=False):
    """A batch of the site's counts from that hour on, or of each key's if they come as a dict. None is unknown."""
    by_key = {key_id(name): each for name, each in counts.items()} if isinstance(counts, dict) else {}
    names = {key_id(name): Key("key", name) for name in counts} if by_key else {}
    site = np.sum(list(by_key.values()), axis=0) if by_key else [count or 0 for count in counts]
    times = (0 if timeless else to_seconds(MONDAY)[0]) + 3600 * (first + np.arange(len(site)))
    seconds = np.full(len(site), 3600) if by_key else np.array([3600 * (count is not None) for count in counts])
    seconds[-1] *= last_hours
    series = {SITE: site, **by_key}
    values = np.concatenate(list(series.values()))[:, None]
    return CountBatch(
        rows=Rows(np.tile(times, len(series)), np.repeat(list(series), len(site)), values),
        seconds=np.tile(seconds, len(series)),
        offsets=Offsets(times[:1], np.array([NO_ZONE]), np.array([1])),
        names=lambda ids: names,
        period=HOUR,
        timeless=timeless,
    )


def whole_site(hours, *incidents):
    return SimulatedSite(Simulator(seed=1, average=200, hours=hours, incidents=incidents))


class Recorded(Feed):
    def __init__(self, *batches):
        self._batches = batches or [Batch()]

    def batches(self):
        yield from self._batches


class Followed(Feed):
    """A live feed that gives whatever is sent to it, and raises what is an exception. Its clock is set by hand."""

    def __init__(self, hour=0.0, last=None):
        self.hour = hour
        self.controls = Controls(follow=True, now=lambda: (MONDAY + self.hour * HOUR).astimezone())
        self._sent = queue.Queue()
        self._last = last or Batch()
        self.send = self._sent.put

    def batches(self):
        while not self.controls.stop.is_set():
            try:
                item = self._sent.get(timeout=0.05)
            except queue.Empty:
                item = Batch()
            if isinstance(item, Exception):
                raise item
            yield item
        yield self._last


def pipeline_of(feed, **model):
    controls = feed.controls if isinstance(feed, Followed) else Controls(whole_site=True)
    return Pipeline(feed, ModelOptions(**model), controls=controls)


async def until(condition, patience=10):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "it never came to pass"
        await asyncio.sleep(0.01)


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.state = app, pilot, app.state

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def status(self):
        return self.app.query_one(StatusBar).text().plain.strip()

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.pilot.pause()
        return self.text

    async def shows(self, text):
        await until(lambda: text in self.text, patience=10)
        return self.text


@asynccontextmanager
async def dashboard(source, size=(140, 40), remarks=None, failures=(), title="site", **options):
    """A replay is played to its end first, unless it is given a shorter head start."""
    pipeline = source if isinstance(source, Pipeline) else pipeline_of(source)
    options = {"level": 0.95, "speed": 4.0, "head_start": ALL, **options}
    app = Dashboard(Player(pipeline, **options), remarks or Remarks(), title)
    try:
        async with app.run_test(size=size) as pilot:
            if options["speed"] and options["head_start"] == ALL:
                await until(lambda: app.player.finished, patience=300)
            await pilot.pause()
            yield Screen(app, pilot)
    finally:
        app.player.close()
        if (error := app.player.error) and error not in failures:
            raise error
