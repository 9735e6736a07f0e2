"""Where a message can go: a service that Apprise knows, or a command."""

import hashlib
import os
import signal
import subprocess
from abc import ABC, abstractmethod
from functools import cached_property
from tempfile import TemporaryFile

from monitor.notify.message import Message

COMMAND_SECONDS = 30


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
    def send(self, message: Message) -> None:
        """Wait until it is delivered, or raise DeliveryError."""


class Service(Target):
    def __init__(self, url: str, number: int) -> None:
        import apprise

        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(app_id="visitmon", async_mode=False))
        if not self._apprise.add(url):
            raise ValueError(f"notification URL {number} is not one that Apprise accepts, such as ntfy://TOPIC")
        super().__init__(url, f"notification URL {number} ({next(iter(self._apprise)).service_name})")

    def send(self, message: Message) -> None:
        import apprise

        severity = {"opened": "failure" if message.incident.severity == "critical" else "warning", "ended": "success"}
        kind = apprise.NotifyType(severity.get(message.event, "info"))
        if not self._apprise.notify(message.body, message.title, kind, body_format=apprise.NotifyFormat.TEXT):
            raise DeliveryError("it refused the message, or did not answer")


class Command(Target):
    """The user's own command line runs in a shell. The alert reaches it only on stdin."""

    def __init__(self, command: str, number: int) -> None:
        super().__init__(command, f"command {number}")

    def send(self, message: Message) -> None:
        with TemporaryFile() as complaints:
            process = subprocess.Popen(
                self._address,
                shell=True,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=complaints,
                start_new_session=True,
            )
            try:
                process.communicate(message.json() + b"\n", timeout=COMMAND_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                raise DeliveryError(f"it was still running after {COMMAND_SECONDS} seconds") from None
            if process.returncode:
                complaints.seek(0)
                said = complaints.readline(200).decode(errors="replace").strip()
                raise DeliveryError(f"it exited with {process.returncode}" + (f": {said}" if said else ""))


def targets_of(urls: tuple[str, ...], commands: tuple[str, ...]) -> list[Target]:
    return [
        *(Service(url, number) for number, url in enumerate(dict.fromkeys(urls), 1)),
        *(Command(command, number) for number, command in enumerate(dict.fromkeys(commands), 1)),
    ]
