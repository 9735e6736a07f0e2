"""Prometheus metrics of the latest reading."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from monitor.events import Status
from monitor.formatting import printable
from monitor.incidents.incident import Kind
from monitor.reading import Reading


class Metrics(Collector):
    """A pipeline's listener. Each scrape sees one whole `Status`, and nothing until history is caught up with."""

    def __init__(self, level: float) -> None:
        self._level = level
        self._status: Status | None = None

    def __call__(self, status: Status) -> None:
        self._status = status

    def serve(self, host: str, port: int) -> None:
        """In the background, until the process ends."""
        registry = CollectorRegistry()
        registry.register(self)
        try:
            start_http_server(port, host, registry)
        except OSError as error:
            raise OSError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from error

    def collect(self) -> Iterator[Metric]:
        if (status := self._status) is None:
            return
        yield _gauge("feed_stale", "1 if the source cannot tell anything about now", bool(status.blind))
        if status.age is not None:
            yield _gauge("feed_age_seconds", "Time since the source's newest data", status.age.total_seconds())
        yield CounterMetricFamily("visitmon_unreadable_lines", "Log lines that could not be read", status.unreadable)
        yield from _of_incidents(status)
        if status.latest:
            yield from self._of_reading(status.latest)

    def _of_reading(self, reading: Reading) -> Iterator[Metric]:
        rate = reading.posterior
        low, high = rate.interval(self._level)
        expected_low, expected_high = reading.forecast.interval(self._level)
        yield _gauge("rate_mean", "Posterior mean of the rate now, per hour", rate.mean)
        yield _gauge("rate_map", "Most probable rate now, per hour", rate.map)
        yield _gauge("rate_low", "Lower bound of the rate's credible interval, per hour", low)
        yield _gauge("rate_high", "Upper bound of the rate's credible interval, per hour", high)
        yield _gauge("interval_level", "Probability that the intervals hold", self._level)
        if reading.count is not None:
            yield _gauge("observed", "Count of the latest period, so far", reading.count)
        yield _gauge("expected", "Count expected of the latest period, so far", reading.forecast.mean)
        yield _gauge("expected_low", "Lower bound of the expected count", expected_low)
        yield _gauge("expected_high", "Upper bound of the expected count", expected_high)
        yield _gauge("learning", "1 while too little has been seen to raise alerts", reading.learning)


def _of_incidents(status: Status) -> Iterator[Metric]:
    current = [each for each in status.incidents if each.kind == "blind" or not status.blind]
    alert = GaugeMetricFamily("visitmon_alert", "1 while an incident of this kind is open anywhere", labels=["kind"])
    for kind in get_args(Kind):
        alert.add_metric([kind], any(each.kind == kind and each.severity != "note" for each in current))
    yield alert
    incident = GaugeMetricFamily("visitmon_incident", "1 for each open incident", labels=["kind", "severity", "where"])
    for labels in sorted({(each.kind, each.severity, printable(each.where)) for each in current}):
        incident.add_metric(labels, 1)
    yield incident


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"visitmon_{name}", meaning, value)
