"""`visitmon notify-test`"""

lazy import socket

import click

from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import config_option, notify_options
from monitor.cli.stderr import say
lazy from monitor.incidents.incident import Incident
lazy from monitor.notify.message import Message
lazy from monitor.notify.outbox import attempt
lazy from monitor.notify.targets import targets_of


@click.command("notify-test")
@notify_options
@config_option
@with_settings
def notify_test(settings: Settings) -> None:
    """Send a test message to each --notify and --exec.

    \b
    Examples:
      visitmon notify-test --notify ntfy://my-topic
      visitmon notify-test --config visitmon.toml
    """
    targets = targets_of(settings.notify, settings.exec)
    if not targets:
        raise click.UsageError("give --notify URL or --exec COMMAND, or set VISITMON_NOTIFY")
    incident = Incident(id="test", kind="spike", severity="warning", message="A test: alerts can reach you.")
    message = Message("test", incident, socket.gethostname())
    outcomes = [attempt(target, message) for target in targets]
    for target, outcome in zip(targets, outcomes, strict=True):
        failure = outcome.result()
        say(f"could not deliver to {target.name}: {failure}" if failure else f"delivered to {target.name}")
    if any(outcome.result() for outcome in outcomes):
        raise click.exceptions.Exit(1)
