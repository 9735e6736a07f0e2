"""Incidents and planned stretches, as they are marked on a timeline."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from monitor.formatting import shortened
from monitor.incidents.incident import Incident, Kind
from monitor.output.incident_list import cost_of, span_of
from monitor.planned import PlannedEvent
from monitor.plots.style import GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY
from monitor.plots.track import Track, day_number
from monitor.reading import Reading

_MOST_CAPTIONS = 5
_STYLES: dict[Kind, tuple[str, str]] = {
    "spike": (ORANGE, "^"),
    "drop": (PURPLE, "v"),
    "silence": (RED, "X"),
    "failing": (RED, "s"),
    "slow": (SKY, "D"),
    "flood": (GREEN, "P"),
    "blind": (GREY, "o"),
}


class Mark(NamedTuple):
    incident: Incident
    start: float  # as a track has it
    end: float

    @property
    def place(self) -> tuple[float, float]:
        """Of its sign. Each kind has a height of its own, so that signs do not hide one another."""
        return (self.start + self.end) / 2, 0.975 - 0.035 * (list(_STYLES).index(self.incident.kind) % 4)


def marks_of_incidents(incidents: Sequence[Incident], track: Track) -> Iterator[Mark]:
    first, last = track.start[0], track.end[-1]
    for each in incidents:
        start, end = day_number(each.start) if each.start else last, day_number(each.end) if each.end else last
        if start < last and end > first:
            yield Mark(each, max(start, first), min(end, last))


def marks_of_alerts(readings: Sequence[Reading], track: Track) -> Iterator[Mark]:
    """A monitor's own alerts, which need no times."""
    alerts = ((index, reading.alert) for index, reading in enumerate(readings) if reading.alert)
    ends = {reading.ended.id: reading.ended for reading in readings if reading.ended}
    for id, run in groupby(alerts, lambda each: each[1].id):
        indexes, stages = zip(*run, strict=True)
        alert = ends.get(id, stages[-1])
        kind = mode(each.kind for each in stages)  # a silence may pass through a drop on its way in or out
        incident = Incident(
            id=id, kind=kind, severity="warning", start=alert.start, end=alert.end, message=alert.message
        )
        start = max(day_number(alert.start), track.start[0]) if alert.start else track.start[indexes[0]]
        yield Mark(incident, start, track.end[indexes[-1]])


def touched(track: Track, marks: Sequence[Mark]) -> NDArray[np.bool_]:
    """The periods in which an incident changed the counts."""
    found = np.zeros(len(track.start), bool)
    for incident, start, end in marks:
        if incident.changes_counts:
            found |= (track.start < end - 1e-6) & (track.end > start + 1e-6)
    return found


def draw_marks(axes: Axes, marks: Sequence[Mark]) -> None:
    """Shade each, and put a sign above it, which shows however short it is. The costliest get captions."""
    place = axes.get_xaxis_transform()
    for kind, (colour, sign) in _STYLES.items():
        if found := [mark for mark in marks if mark.incident.kind == kind]:
            spans = [(start, end - start) for incident, start, end in found if incident.severity != "note"]
            axes.broken_barh(spans, (0, 1), transform=place, color=colour, alpha=0.22, linewidth=0, zorder=0.8)
            signs = np.transpose([mark.place for mark in found])
            axes.plot(*signs, sign, ms=6 if len(marks) < 30 else 3, color=colour, transform=place, label=kind.title())
    costliest = sorted(marks, key=lambda mark: (mark.incident.severity == "note", -abs(mark.incident.lost or 0)))
    captions = []
    for number, mark in enumerate(sorted(costliest[:_MOST_CAPTIONS], key=lambda mark: mark.start), 1):
        axes.annotate(
            str(number), mark.place, (0, -13), xycoords=place, textcoords="offset points", ha="center", size=8
        )
        captions.append(f"{number}.  {_caption(mark.incident)}")
    if len(marks) > _MOST_CAPTIONS:
        captions.append(f"and {len(marks) - _MOST_CAPTIONS:,} more")
    under = axes.transAxes, axes.xaxis.label
    axes.annotate("\n".join(captions), (0, 0), (0, -4), xycoords=under, textcoords="offset points", va="top", color=INK)


def draw_planned(axes: Axes, planned: Sequence[PlannedEvent]) -> None:
    first, last = axes.get_xlim()
    spans = [(max(day_number(each.start), first), min(day_number(each.end), last)) for each in planned]
    if spans := [(start, end - start) for start, end in spans if start < end]:
        style: dict[str, Any] = {"facecolor": "none", "edgecolor": GREY, "hatch": "///", "alpha": 0.35, "linewidth": 0}
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), zorder=0.7, label="Planned", **style)


def _caption(incident: Incident) -> str:
    what = incident.kind.title() + (f" at {shortened(incident.where, 40)}" if incident.where else "")
    head = ", ".join(filter(None, (what, "a note" * (incident.severity == "note"), span_of(incident))))
    return shortened(f"{head}. {cost_of(incident) or incident.message}", 170)
