"""A pipeline's readings as text, one row for each period."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

from feeds.batch import SITE
from monitor.events import Event, Status, Step, steps_of
from monitor.formatting import printable
from monitor.incidents.incident import Incident
from monitor.output.reading_table import heading, summary, table_row
from monitor.output.records import record_writer
from monitor.output.rows import FIELDS, row_of
from monitor.pipeline import Pipeline
from monitor.reading import Reading

type Row = tuple[str, Reading, Incident | None]  # the key is empty for the whole site


def write_readings(pipeline: Pipeline, events: Iterable[Event], style: str, level: float, out: TextIO) -> None:
    rest = steps_of(_flushed_when_idle(events, out))
    steps = chain(list(islice(rest, 1)), rest)  # a source that cannot be read leaves not even a header
    by_key = bool(pipeline.table.first_seen)
    rows = _keyed_rows(pipeline, steps) if by_key else (("", step.reading, _alert(step.incidents)) for step in steps)
    if style == "table":
        out.writelines(printable(line.rstrip()) + "\n" for line in _table(pipeline, rows, level, out.isatty()))
        return
    write = record_writer(style, (*FIELDS, "key") if by_key else FIELDS, out)
    for key, reading, incident in rows:
        write((*row_of(reading, incident, level), key) if by_key else row_of(reading, incident, level))


def _table(pipeline: Pipeline, rows: Iterable[Row], level: float, on_terminal: bool) -> Iterator[str]:
    by_key, last = bool(pipeline.table.first_seen), None
    line = "{key:<16} {cells}" if by_key else "{cells}"
    for number, (key, last, incident) in enumerate(rows, 1):
        if number == 1:
            yield line.format(key="key", cells=heading(pipeline.unit, level))
        yield line.format(key=key, cells=table_row(number, last, incident, level))
    if whole_site := pipeline.status.latest if by_key else last:
        yield ""
        yield from summary(whole_site, pipeline.incidents(), pipeline.unit, level, on_terminal)


def _alert(incidents: Iterable[Incident]) -> Incident | None:
    return next((each for each in incidents if each.severity != "note"), None)


def _keyed_rows(pipeline: Pipeline, steps: Iterable[Step]) -> Iterator[Row]:
    table, models = pipeline.table, pipeline.shown_models
    for step in steps:
        index = table.index_at(step.start)
        for key in sorted(table.first_seen, key=table.name):
            if table.index_at(table.first_seen[key]) <= index:
                reading = models.so_far("count", key, index)
                yield table.name(key), reading, _alert(each for each in step.incidents if each.key in (SITE, key))


def _flushed_when_idle(events: Iterable[Event], out: TextIO) -> Iterator[Event]:
    for event in events:
        if isinstance(event, Status):
            out.flush()
        yield event
