"""Incidents as text."""

from collections.abc import Sequence
from operator import attrgetter
from typing import TextIO

from monitor.formatting import format_time, printable
from monitor.incidents.incident import FIELDS, Incident
from monitor.output.records import record_writer

values_of = attrgetter(*FIELDS)


def write_incidents(incidents: Sequence[Incident], style: str, out: TextIO) -> None:
    if style == "table":
        lines = [line for incident in incidents for line in (*incident_lines(incident, out.isatty()), "")]
        out.writelines(f"{printable(line)}\n" for line in lines[:-1] or ["No incidents."])
        return
    write = record_writer(style, FIELDS, out)
    for incident in incidents:
        write(values_of(incident))


def incident_lines(incident: Incident, on_terminal: bool) -> list[str]:
    """A client's address is for the terminal alone."""
    span = f"{span_of(incident)}  ".lstrip()
    client = f"The client is {incident.address}" if on_terminal and incident.address else ""
    details = filter(None, (incident.message, incident.cause, client, cost_of(incident)))
    return [f"{span}{incident.severity} {incident.kind}  [{incident.id}]", *(f"  {line}" for line in details)]


def span_of(incident: Incident) -> str:
    start, end = format_time(incident.start), format_time(incident.end)
    return f"{start} to {end.removeprefix(start[:11])}" if end else start and f"{start} and still open"


def cost_of(incident: Incident) -> str:
    lost, low, high, unit = incident.lost, incident.lost_low, incident.lost_high, incident.unit
    if lost is None or low is None or high is None or not round(lost):
        return ""
    if lost < 0:
        return f"Gained about {-lost:,.0f} {unit} ({max(-high, 0):,.0f} to {-low:,.0f})"
    return f"Lost about {lost:,.0f} {unit} ({max(low, 0):,.0f} to {high:,.0f})"
