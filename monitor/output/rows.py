"""A reading as one flat row, for CSV, JSON lines and DataFrames."""

from monitor.incidents.incident import Incident
from monitor.output.records import Value
from monitor.reading import Reading

FIELDS = (
    *("time", "count", "hours", "mean", "map", "low", "high", "shape", "rate"),
    *("expected", "expected_low", "expected_high", "alert", "cause", "usual", "where"),
)


def row_of(reading: Reading, incident: Incident | None, level: float) -> tuple[Value, ...]:
    posterior, forecast = reading.posterior, reading.forecast
    return (
        *(reading.time, reading.count, reading.hours),
        *(posterior.mean, posterior.map, *posterior.interval(level), posterior.shape, posterior.rate),
        *(forecast.mean, *forecast.interval(level)),
        *((incident.kind, incident.cause or None) if incident else (None, None)),
        *(reading.usual, incident.where or None if incident else None),
    )
