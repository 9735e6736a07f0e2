"""What every feed does, and what it asks of its caller."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from threading import Event

from feeds.observation import Observation
from feeds.options import FeedOptions
lazy from feeds.aggregator import observations_of
lazy from feeds.batch import Batch

type Changes = dict[str, bytes | None]  # of checkpoints: None deletes


def local_now() -> datetime:
    return datetime.now().astimezone()


@dataclass(frozen=True, kw_only=True)
class Controls:
    """How the caller runs a feed."""

    live: bool = False  # the data runs up to now, so the clock closes periods
    follow: bool = False  # keep reading as the sources grow; implies live
    stop: Event = field(default_factory=Event)  # once set, the feed gives what it has read, and ends
    checkpoints: Mapping[str, bytes] | None = None  # what earlier runs stored; None where nothing is stored
    whole_site: bool = False  # count every key and all the evidence, and not just the site's chosen metric
    note: Callable[[str], None] = lambda text: None  # a remark for the user
    progress: Callable[[int, int], None] = lambda done, total: None  # in bytes
    now: Callable[[], datetime] = local_now
    executor: Executor | None = None  # parses each log file elsewhere, such as on a cluster


class Feed(ABC):
    """A source of counts. Loop over it for the site's count in each period."""

    options = FeedOptions()

    @cached_property
    def controls(self) -> Controls:
        return Controls()

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """First all the history at hand, then, when following, a batch at least once a second."""

    def checkpoints(self) -> Changes:
        """What has changed since the last call, to be stored with the counts. Ask only after a batch that caught up."""
        return {}

    def __iter__(self) -> Iterator[Observation]:
        return observations_of(self)
