"""A last line with no newline counts as soon as it looks whole, and not again when its newline comes."""

from collections.abc import Iterator
from dataclasses import replace

from feeds.access_logs.blocks import Cutter
from feeds.access_logs.fingerprints import Fingerprint, fingerprint
from feeds.access_logs.reader import Log, Reader, parse_blocks
from feeds.access_logs.requests import Block
from feeds.feed import Controls

_QUOTES_OF_COMBINED = 6


class Fragments:
    def __init__(self, reader: Reader, controls: Controls) -> None:
        self._reader = reader
        self._controls = controls
        self._waiting: list[tuple[Log, Cutter, int, bool]] = []

    def cut(self, log: Log, cutter: Cutter, chunk: bytes) -> Iterator[Block]:
        """The blocks, less a first line that was counted before it had its newline."""
        start, window = log.checkpoint.length, cutter.window
        for block in cutter.cut(chunk):
            if end := self._counted(start, window, block.text):
                self._reader.checkpoints.record_fragment(start, end, counted=False)
                block = replace(block, text=block.text[block.text.index(b"\n", end[0] - start) + 1 :])
            start, window = log.checkpoint.length, cutter.window
            yield block

    def add(self, log: Log, cutter: Cutter, *, settled: bool) -> None:
        """The log has been read to its end. `settled` says that nothing is writing to it."""
        if cutter.unfinished.strip():
            self._waiting.append((log, cutter, log.checkpoint.length, settled))

    def count(self) -> None:
        """After all whole lines, and longest first, because another copy of the log may hold more of the same line."""
        reader, counted = self._reader, list[bytes]()
        for log, cutter, start, settled in sorted(self._waiting, key=lambda each: -len(each[1].unfinished)):
            text, window = cutter.unfinished, cutter.window
            if log.checkpoint.length != start or self._counted(start, window, text):
                continue
            if any(other.startswith(window + text) for other in counted):
                continue
            block = Block(b"\n".join([*text.splitlines(), b""]), log.checkpoint.fields, cutter.host)
            if reader.may_grow and not (
                _looks_whole(text, window, settled) and parse_blocks([block], reader.rules)[0][0].account.requests
            ):
                if settled or not self._controls.follow:
                    self._controls.note(f"the last line of {log.name} is unfinished, and will count once it is whole")
                continue
            reader.add(log, block)
            if not log.piped:
                reader.checkpoints.record_fragment(start, fingerprint(start + len(text), window + text), counted=True)
            counted.append(window + text)
        self._waiting = []

    def _counted(self, start: int, window: bytes, text: bytes) -> Fingerprint | None:
        """The end of the counted fragment that this text begins with."""
        ends = self._reader.checkpoints.fragments(start)
        return next((end for end in ends if fingerprint(end[0], window + text[: end[0] - start]) == end), None)


def _looks_whole(line: bytes, before: bytes, settled: bool) -> bool:
    """A line cut before the end of its agent would still be readable, but a bot would pass for a person."""
    quotes, usual = (each.count(b'"') - each.count(b'\\"') for each in (line, before[:-1].rpartition(b"\n")[2]))
    if line.rstrip().endswith(b"}") and line.count(b"{") == line.count(b"}") and quotes:
        return True
    if usual:
        return quotes >= min(usual, _QUOTES_OF_COMBINED) and quotes % 2 == 0 and (quotes >= usual or settled)
    return settled if quotes < _QUOTES_OF_COMBINED else quotes % 2 == 0
