"""Read a log from a pipe, which cannot be wound back."""

from time import monotonic

from feeds.access_logs import blocks
from feeds.access_logs.blocks import Cutter
from feeds.access_logs.fingerprints import OPENING_BYTES, WINDOW_BYTES, Checkpoint, overlap, recognise
from feeds.access_logs.fragments import Fragments
from feeds.access_logs.reader import GARBLED_LINES, Log, Reader
from feeds.access_logs.tail import source_id
from feeds.feed import Controls
from feeds.streams import Pipe

_PAUSE_SECONDS = 0.02  # a shorter gap is a writer that is still busy
_WAIT_SECONDS = 0.2
_READ_SECONDS = 0.5
_OPENING_SECONDS = 1.0  # a repeat is known only by a run of lines, so the first are gathered for this long
_CHECKPOINT_LINES = 1 << 22  # an endless pipe then starts another, so that the old one can expire


class PipeTail:
    def __init__(self, pipe: Pipe, reader: Reader, fragments: Fragments, controls: Controls) -> None:
        self.ended = False
        self.busy = False  # the last read left more in the pipe
        self.log = Log(pipe.name, Checkpoint(source=source_id(pipe.name)), piped=True)
        self._pipe = pipe
        self._reader = reader
        self._fragments = fragments
        self._controls = controls
        self._cutter = Cutter(self.log.checkpoint)
        self._known_bytes: int | None = None if reader.checkpoints.resumed else 0  # how many at its start are repeats

    def read(self) -> bool:
        """When following, what has come; or else everything. Return whether there was any."""
        follow, any_read = self._controls.follow, False
        if follow and self.log.checkpoint.lines >= _CHECKPOINT_LINES and not self._cutter.unfinished:
            before = self.log.checkpoint
            self.log.checkpoint = Checkpoint(fields=before.fields, source=before.source, wall=before.wall)
            self._cutter, self._known_bytes = Cutter(self.log.checkpoint), 0
        deadline = monotonic() + _READ_SECONDS
        while not self.ended and (chunk := self._take()):
            any_read = True
            if self._known_bytes is None:
                self._known_bytes = self._repeated_bytes(chunk)
            start = self.log.checkpoint.length
            for block in self._cutter.cut(chunk):
                self.log.checkpoint.packed = b""  # no file is to resume from it
                self._reader.add(self.log, block, max(self._known_bytes - start, 0))
                start = self.log.checkpoint.length
            if follow and (not self.busy or monotonic() > deadline):
                break
        if self.ended:
            self._fragments.add(self.log, self._cutter, settled=True)
            self._cutter = Cutter(self.log.checkpoint)
        return any_read

    def blind(self) -> str:
        return f"the new lines of {self.log.name} are unreadable" * (self.log.checkpoint.garbled >= GARBLED_LINES)

    def _take(self) -> bytes:
        """Gather chunks, which are small, into a block."""
        follow, opening = self._controls.follow, self._known_bytes is None
        chunks, size, deadline = list[bytes](), 0, monotonic() + (_OPENING_SECONDS if opening else _READ_SECONDS)
        self.busy = True
        while size < blocks.BLOCK_BYTES and not self._controls.stop.is_set():
            patient = not follow or (opening and size)
            chunk = self._pipe.take(_WAIT_SECONDS if patient else _PAUSE_SECONDS * bool(size))
            self.ended = chunk is None
            chunks.append(chunk or b"")
            size += len(chunks[-1])
            if self.ended or not (chunk or patient) or (follow and monotonic() > deadline):
                self.busy = False
                break
        return b"".join(chunks)

    def _repeated_bytes(self, opening: bytes) -> int:
        """What samples cannot show: a repeat of one last line, or of a log that 0.1 read and so kept no samples of."""
        checkpoints = self._reader.checkpoints
        unsampled = [
            each
            for each in checkpoints.candidates(opening[:OPENING_BYTES])
            if each.number < checkpoints.summary.sampled_from
        ]

        def window(offset: int) -> bytes | None:
            return opening[max(0, offset - WINDOW_BYTES) : offset] if offset <= len(opening) else None

        known = recognise(window, unsampled)[0]
        length, earlier = (known.length, known) if known.length else overlap(opening, [*checkpoints.by_number.values()])
        if earlier:
            self.log.checkpoint.fields = earlier.fields
            self._reader.matched.setdefault(self.log.checkpoint, set()).add(earlier.number)
        return length
