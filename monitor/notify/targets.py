"""Where a message can go: a service that Apprise knows, or a command."""

import hashlib
import os
import signal
import subprocess
from abc import ABC, abstractmethod
from functools import cached_property
from subprocess import DEVNULL, PIPE

lazy import apprise
lazy import requests
lazy from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP, NotifyOpsgenie
lazy from apprise.plugins.pagerduty import NotifyPagerDuty

from monitor.notify.message import Notice

COMMAND_SECONDS = 30
_REFUSED = "it refused the message, or did not answer"


class DeliveryError(Exception):
    """Its text never holds the address, which may be a secret."""


class Target(ABC):
    def __init__(self, address: str, name: str) -> None:
        self._address = address
        self.name = name

    @cached_property
    def key(self) -> str:
        """What the state file knows it by. A slow hash, as the address may hold a short password."""
        return hashlib.scrypt(os.fsencode(self._address), salt=b"visitmon target", n=1 << 14, r=8, p=1, dklen=16).hex()

    @abstractmethod
    def send(self, notice: Notice) -> None:
        """Wait until it is delivered, or raise DeliveryError."""


class Service(Target):
    """PagerDuty and Opsgenie know an incident by its id, so that its end resolves it there."""

    def __init__(self, url: str, number: int) -> None:
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(app_id="visitmon", async_mode=False))
        if not self._apprise.add(url):
            raise ValueError(f"notification URL {number} is not one that Apprise accepts, such as ntfy://TOPIC")
        super().__init__(url, f"notification URL {number} ({next(iter(self._apprise)).service_name})")

    def send(self, notice: Notice) -> None:
        service, tone = next(iter(self._apprise)), notice.tone
        if isinstance(service, NotifyPagerDuty):
            service.dedup, service.action = notice.id, "map"
        elif isinstance(service, NotifyOpsgenie):
            if tone == "success":
                return _close_in_opsgenie(service, notice)
            # It takes information for a note on an earlier alert, and sends nothing where there is none.
            service.alias, tone = notice.id, "warning" if tone == "info" else tone
        elif service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # a report is too long for some services
            service.overflow_mode = apprise.OverflowMode.SPLIT
        if not self._apprise.notify(notice.body, notice.title, tone, body_format=apprise.NotifyFormat.TEXT):
            raise DeliveryError(_REFUSED)
        return None


def _close_in_opsgenie(service: NotifyOpsgenie, notice: Notice) -> None:
    """By its alias. Apprise can close only what the same process opened."""
    answer = requests.post(
        f"{OPSGENIE_API_LOOKUP[str(service.region_name)]}/{notice.id}/close",
        params={"identifierType": "alias"},
        json={"source": "visitmon", "note": notice.body},
        headers={"Authorization": f"GenieKey {service.apikey}"},
        verify=service.verify_certificate,
        timeout=service.request_timeout,
    )
    if not answer.ok:
        raise DeliveryError(_REFUSED)


class Command(Target):
    """The user's own command line runs in a shell. The alert reaches it only on stdin."""

    def __init__(self, command: str, number: int) -> None:
        super().__init__(command, f"command {number}")

    def send(self, notice: Notice) -> None:
        with subprocess.Popen(
            self._address, shell=True, stdin=PIPE, stdout=DEVNULL, stderr=PIPE, start_new_session=True
        ) as process:
            try:
                _, complaints = process.communicate(notice.json() + b"\n", timeout=COMMAND_SECONDS)
            except subprocess.TimeoutExpired:
                if process.poll() == 0:  # it left something running that holds its stderr
                    return
                os.killpg(process.pid, signal.SIGKILL)
                raise DeliveryError(f"it was still running after {COMMAND_SECONDS} seconds") from None
        if process.returncode:
            said = complaints.split(b"\n")[0][:200].decode(errors="replace").strip()
            raise DeliveryError(f"it exited with {process.returncode}" + (f": {said}" if said else ""))


def targets_of(urls: tuple[str, ...], commands: tuple[str, ...]) -> list[Target]:
    return [
        *(Service(url, number) for number, url in enumerate(dict.fromkeys(urls), 1)),
        *(Command(command, number) for number, command in enumerate(dict.fromkeys(commands), 1)),
    ]
