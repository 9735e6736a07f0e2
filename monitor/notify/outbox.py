"""Delivers waiting messages in the background, and retries those that fail. It needs no disk to do so."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from threading import Thread

from monitor.formatting import format_duration
from monitor.incidents.incident import Incident
from monitor.notify.message import Message, Notice, Occasion
from monitor.notify.targets import DeliveryError, Target
from monitor.store.database import StateError
from monitor.store.store import Store, decode_incident, encode_incident

_LONGEST_PAUSE_SECONDS = 900


@dataclass
class Delivery:
    target: str
    event: Occasion
    incident: Incident
    attempts: int = 0
    due: float | None = 0.0  # seconds since 1970; None once it is delivered


class Outbox:
    """Each target has one message in flight at most, so one that hangs holds up no other."""

    def __init__(
        self, store: Store | None, targets: Sequence[Target], source: str, note: Callable[[str], None]
    ) -> None:
        self.targets = targets
        self._store = store
        self._source = source
        self._note = note
        self._in_flight: dict[Target, tuple[int, Future[str | None]]] = {}
        # By number, in order. A delivered opening stays until its end is delivered too.
        self._deliveries: dict[int, Delivery] = {}
        stored = store.database.rows("SELECT * FROM deliveries ORDER BY number") if store else []
        for number, target, event, incident, attempts, due in stored:
            self._deliveries[number] = Delivery(target, event, decode_incident(incident), attempts, due)

    def told(self) -> dict[tuple[str, str], Incident]:
        """The incidents that each target knows, or is about to know, as open. By the incident's id and the target."""
        latest = {(each.incident.id, each.target): each for each in self._deliveries.values()}
        return {key: each.incident for key, each in latest.items() if each.event == "opened"}

    def queue(self, target: str, event: Occasion, incident: Incident) -> None:
        number = max(self._deliveries, default=0) + 1
        self._deliveries[number] = Delivery(target, event, incident)
        self._stage(number)

    def pump(self) -> None:
        """Record the attempts that have finished, and start those that are due. Never waits."""
        for target in self.targets:
            self._record(target)
            self._start(target)

    def drain(self, seconds: float) -> None:
        """Before exit, see the due messages through. Each failing target gets one try."""
        deadline = time.monotonic() + seconds
        while self._in_flight and (left := deadline - time.monotonic()) > 0:
            wait([attempt for _, attempt in self._in_flight.values()], left, FIRST_COMPLETED)
            for target in list(self._in_flight):
                if self._record(target):
                    self._start(target)
        for target in self._in_flight:
            self._note(f"{target.name} had not answered by the time of exit")
        if self._store and self._store.has_staged:
            with suppress(StateError):  # it was said when the writing first failed
                self._store.commit()

    def _start(self, target: Target) -> None:
        """Its oldest message, so that an end never overtakes its opening."""
        if target in self._in_flight:
            return
        for number, delivery in self._deliveries.items():
            if delivery.target == target.key and delivery.due is not None:
                # A retry that is further off than any pause was set by a clock that was wrong.
                if not 0 < delivery.due - time.time() <= _LONGEST_PAUSE_SECONDS:
                    message = Message(delivery.event, delivery.incident, self._source)
                    self._in_flight[target] = number, attempt(target, message)
                return

    def _record(self, target: Target) -> bool:
        """Whether an attempt has just ended in delivery."""
        if target not in self._in_flight or not self._in_flight[target][1].done():
            return False
        number, finished = self._in_flight.pop(target)
        delivery, failure = self._deliveries[number], finished.result()
        pause = min(2**delivery.attempts, _LONGEST_PAUSE_SECONDS)
        delivery.attempts, delivery.due = delivery.attempts + 1, time.time() + pause if failure else None
        self._stage(number)
        if failure:
            wait_text = format_duration(timedelta(seconds=pause))
            self._note(f"could not deliver to {target.name}: {failure}; trying again after {wait_text}")
        elif delivery.event == "ended":
            for earlier, each in list(self._deliveries.items()):
                if earlier <= number and (each.target, each.incident.id) == (delivery.target, delivery.incident.id):
                    del self._deliveries[earlier]
                    self._stage(earlier)
        return not failure

    def _stage(self, number: int) -> None:
        if self._store:
            each = self._deliveries.get(number)
            row = (each.target, each.event, encode_incident(each.incident), each.attempts, each.due) if each else ()
            self._store.stage("deliveries", number, *row)


def attempt(target: Target, notice: Notice) -> Future[str | None]:
    """Resolves to the reason for a failure, or to None. A daemon thread, unlike a pool's, cannot block the exit."""
    outcome: Future[str | None] = Future()

    def send() -> None:
        try:
            target.send(notice)
        except Exception as error:
            # Another library's message might quote the address.
            outcome.set_result(str(error) if isinstance(error, DeliveryError) else type(error).__name__)
        else:
            outcome.set_result(None)

    Thread(target=send, daemon=True).start()
    return outcome
