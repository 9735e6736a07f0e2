"""Why a live run can say nothing about now."""

from collections.abc import Mapping

from feeds.aggregator import STALE, Aggregator
from feeds.batch import Batch
from feeds.feed import Controls
from monitor.formatting import format_time
from monitor.store.writer import has_live_writer, writer_has_stopped


def why_blind(aggregator: Aggregator, controls: Controls, batch: Batch | None, stored: Mapping[str, bytes]) -> str:
    """Empty if it can see. A run that only reads a state file has no batch, and has its clock read here."""
    if not (controls.live or controls.follow):
        return ""
    table, blind, newest = aggregator.table, aggregator.progress.blind, aggregator.progress.arrivals.newest
    if batch:
        blind = blind or ("" if table.begun else batch.blind)
    else:
        aggregator.present = aggregator.seconds(now := controls.now())
        if has_live_writer(stored):
            blind = blind or writer_has_stopped(stored, now)
        else:
            blind = STALE if newest and aggregator.present - newest >= 2 * table.period.total_seconds() else ""
    if blind == STALE and newest is not None:
        return f"{STALE}: its data ends at {format_time(table.clock.shown(newest))}"
    return blind
