"""What the tests of count files share."""

from datetime import datetime, timedelta
from itertools import count

from feeds.count_files.count_feed import CountFeed
from feeds.feed import Controls
from feeds.observation import Observation
from feeds.options import FeedOptions
from feeds.sources import Sources
from feeds.streams import Pipe

HOUR = timedelta(hours=1)
START = datetime(2026, 3, 17, 10)
COUNTS = [1204, 987, 0, 1530, 2210, 64]
TIMES = [START + n * HOUR for n in range(len(COUNTS))]
CLEAN = [Observation(visits, time) for time, visits in zip(TIMES, COUNTS, strict=True)]


class Reader:
    """Saves contents as files and reads them, keeping the notes."""

    def __init__(self, folder):
        self.folder = folder
        self._numbers = count(1)

    def save(self, content, name=None):
        path = self.folder / (name or f"counts{next(self._numbers)}.csv")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def __call__(self, *contents, controls=None, **options):
        self.notes = []
        sources = [self.save(each) if isinstance(each, str | bytes) else each for each in contents]
        options, controls = FeedOptions(**options), Controls(note=self.notes.append, **controls or {})
        if any(isinstance(source, Pipe) for source in sources):
            return list(CountFeed(sources, options, controls))
        return list(Sources(*sources, options=options, controls=controls))

    def counts(self, *contents, **options):
        return [each.count for each in self(*contents, **options)]


def table(counts=COUNTS, start=START, step=HOUR, header="time,count", row="{time},{count}"):
    rows = [
        row.format(time=start + n * step, count=visits, n=n) for n, visits in enumerate(counts) if visits != "absent"
    ]
    return "\n".join([header, *rows] if header else rows) + "\n"


def on_own_clock(observations):
    return [Observation(each.count, each.time.replace(tzinfo=None), each.hours) for each in observations]
