"""`visitmon mute`"""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import click

from monitor.cli import values
from monitor.cli.shared_options import config_option
from monitor.formatting import format_time, printable
from monitor.time_range import is_before
lazy from monitor.planned import PlannedEvent
lazy from monitor.store.database import Database
lazy from monitor.store.store import Store


@click.command()
@click.argument("when", type=values.PLANNED, required=False, metavar="[[START/]LENGTH]")
@click.option("--state", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The state file.")
@click.option("--maintenance", is_flag=True, help="Failures are expected too.")
@click.option("--reason", default="", help="What it is, for the list and the screen.")
@click.option("--list", "listing", is_flag=True, help="List the planned events. So does giving no time.")
@click.option("--cancel", type=int, metavar="NUMBER", help="Cancel that event, or end it now if it has begun.")
@config_option
def mute(
    when: PlannedEvent | None, state: Path, maintenance: bool, reason: str, listing: bool, cancel: int | None
) -> None:
    """Mark a planned event, also beside a running watch.

    The model does not learn from it, and nobody is told of its incidents. Failures still alert, unless it is
    maintenance. Without a START it begins now.

    \b
    Examples:
      visitmon mute 2h --maintenance --state site.db
      visitmon mute 2026-11-27/4d --reason 'Black Friday' --state site.db
      visitmon mute --cancel 2 --state site.db
    """
    if not when and (maintenance or reason):
        raise click.UsageError("say for how long, such as 2h or 2026-11-27T09:00/4h")
    with Database(state, write=False) as database:
        needs_upgrade = database.is_copy and bool(when or cancel)
    with Database(state, write=needs_upgrade) as database:
        store, now = Store(database), datetime.now().astimezone()
        if cancel is not None:
            if not (event := next((each for each in store.planned() if each.number == cancel), None)):
                raise click.UsageError(f"there is no planned event {cancel}; see --list")
            store.cancel(event, now)
        if when:
            click.echo(
                _line(store.plan(replace(when, maintenance=maintenance or when.maintenance, reason=reason)), now)
            )
        if listing or not when:
            click.echo("\n".join(_line(event, now) for event in store.planned()) or "Nothing is planned.")


def _line(event: PlannedEvent, now: datetime) -> str:
    stage = "over" if not is_before(now, event.end) else "to come" if is_before(now, event.start) else "now"
    span = f"{format_time(event.start)} to {format_time(event.end)} {event.start:%z}".strip()
    kind = "maintenance" if event.maintenance else "event"
    return printable(f"{event.number:>3}  {span}  {stage:<7}  {kind:<11}  {event.reason}".rstrip())
