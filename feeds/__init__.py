"""Where counts come from: a simulator, count files and access logs. Each feed is a plain iterable of observations."""

# Lazy, so that `visitmon --help` does not pay for numpy and scipy.
lazy from feeds.errors import FeedError
lazy from feeds.feed import Controls, Feed
lazy from feeds.observation import Observation
lazy from feeds.options import FeedOptions
lazy from feeds.simulator.traffic import Incident, Simulator
lazy from feeds.sources import Sources

__all__ = ["Controls", "Feed", "FeedError", "FeedOptions", "Incident", "Observation", "Simulator", "Sources"]
