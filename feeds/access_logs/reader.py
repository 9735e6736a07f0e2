"""Where the blocks of every log come together: drop the lines that were read before, parse the rest, and spool them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import groupby

import numpy as np

from feeds.access_logs import blocks
from feeds.access_logs.checkpoints import Checkpoints
from feeds.access_logs.fingerprints import Checkpoint
from feeds.access_logs.groups import Columns
from feeds.access_logs.repeats import Hashes, line_hashes
from feeds.access_logs.requests import Account, Block, Parsed, Rules
from feeds.access_logs.sniff import how_to_read
from feeds.batch import NO_ZONE, Mask, Stretch
from feeds.daylight import to_instants
from feeds.errors import FeedError
from feeds.feed import Controls
from feeds.periods import HOUR_SECONDS
lazy from feeds.access_logs.parse import parse
lazy from feeds.access_logs.spool import Spool

GARBLED_LINES = 10  # so many unreadable ones at a log's end, and its format has changed

_THREADS = 2  # each holds a block and its columns, so more would cost memory
_ENOUGH_TO_JUDGE = 100  # new lines of a log that was readable before
_STEP_BACK_SECONDS = 1800
_HEAD_BYTES = 4096

type Result = tuple[Parsed, bool]  # and whether the block's last lines are all unreadable


@dataclass(eq=False)
class Log:
    """A file or a pipe, while it is being read."""

    name: str
    checkpoint: Checkpoint
    named: bool = True  # by the user, and not merely found
    piped: bool = False
    head: bytes = b""
    account: Account = field(default_factory=Account)


@dataclass
class _Pending:
    logs: list[Log]
    results: Callable[[], list[Result]]  # one for each log, or else one for them all
    lines_before: int = 0  # repeated ones, which were dropped


class Reader:
    def __init__(self, checkpoints: Checkpoints, rules: Rules, controls: Controls, *, alone: bool) -> None:
        """`alone` says that there is one log, so that its lines can repeat only those of other runs."""
        self.checkpoints = checkpoints
        self.rules = rules
        self.account = Account()
        self.spool: Spool | None = None  # the requests read since it was last taken
        self.repeated: list[int] = []  # times without a zone that were written well after later ones
        self.new_lines: dict[str, Stretch] = {}  # what each log's have spanned, since they were last taken
        self.matched: dict[Checkpoint, set[int]] = {}  # for each log, the others whose lines it has repeated
        self.may_grow = controls.follow or controls.checkpoints is not None  # what is left now can be counted later
        self.hashes_lines = self.may_grow or not alone
        self._controls = controls
        # Once glibc has seen memory this large freed, it keeps a block's buffer for the next and maps no other.
        bytes(30 << 20)
        self._threads = ThreadPoolExecutor(_THREADS)
        self._pending: deque[_Pending] = deque()
        self._small: list[tuple[Log, Block]] = []  # waiting to be parsed together
        self._small_bytes = 0
        self._logs: dict[Log, None] = {}  # since the last `finish`
        self._strict = not (checkpoints.resumed and (controls.live or controls.follow))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        if self.spool is not None:
            self.spool.close()

    def add(self, log: Log, block: Block, known_bytes: int = 0) -> None:
        """The log's checkpoint already has these lines. Those in the first `known_bytes` were counted before."""
        known = self.enter(log, line_hashes(block.text) if self.hashes_lines else None)
        known[: block.text.count(b"\n", 0, known_bytes)] = True
        self.parse(log, block, known)

    def enter(self, log: Log, hashes: Hashes | None) -> Mask:
        """Record a block's lines, and return which of them were read before."""
        checkpoint = log.checkpoint
        self.checkpoints.record(checkpoint)
        self._logs[log] = None
        if hashes is None or not len(hashes):
            return np.zeros(0, np.bool_)
        # A shell loop may start `kubectl logs -f` again into the same pipe.
        own = log.piped and self._controls.follow
        known, others = self.checkpoints.repeats.take(checkpoint.number, checkpoint.lines, hashes, own=own)
        if others:
            self.matched.setdefault(checkpoint, set()).update(others)
        return known

    def parse(self, log: Log, block: Block, known: Mask) -> None:
        log.head = log.head or block.text[:_HEAD_BYTES]
        if known.any():
            self._flush()
            for lines_before, part in _unknown_parts(block, known):
                self._submit([(log, part)], lines_before)
            return
        # Small files are quicker parsed together, where no checkpoint need have the exact times of each.
        if self._small and (self._small[0][1].fields, self._small[0][1].host) != (block.fields, block.host):
            self._flush()
        self._small.append((log, block))
        self._small_bytes += len(block.text)
        if self.may_grow or self._small_bytes >= blocks.BLOCK_BYTES * 3 // 4:
            self._flush()

    def add_parsed(self, log: Log, result: Result) -> None:
        """A block that was entered, and parsed elsewhere."""
        self._flush()
        self._pending.append(_Pending([log], lambda: [result]))
        self._collect(0)

    def finish(self) -> None:
        """Wait for every block."""
        self._flush()
        self._collect(0)
        for log in self._logs:
            self._check_readable(log)
            if log.named and log.account.lines and not (log.checkpoint.times or log.piped or self._controls.follow):
                self._controls.note(f"skipped {log.name}: it holds no access-log lines")
            log.account = Account()
        self._logs = {}
        self._strict &= not (self._controls.follow and self.account.requests)

    def _flush(self) -> None:
        if self._small:
            self._submit(self._small)
            self._small, self._small_bytes = [], 0

    def _submit(self, parts: Sequence[tuple[Log, Block]], lines_before: int = 0) -> None:
        future: Future[list[Result]] = self._threads.submit(parse_blocks, [block for _, block in parts], self.rules)
        self._pending.append(_Pending([log for log, _ in parts], future.result, lines_before))
        self._collect(_THREADS)

    def _collect(self, most_left: int) -> None:
        while len(self._pending) > most_left:
            pending = self._pending.popleft()
            results, logs = pending.results(), pending.logs
            if pending.lines_before:
                logs[0].checkpoint.lines += pending.lines_before
                self.account.lines += pending.lines_before
                self.account.filtered["counted before"] += pending.lines_before
            for log, (parsed, garbled) in zip(logs, results, strict=False):
                self._take(log, parsed, garbled, logs if len(results) == 1 else [log])

    def _take(self, log: Log, parsed: Parsed, garbled: bool, sharing: Sequence[Log]) -> None:
        account, checkpoint = parsed.account, log.checkpoint
        if bad := account.first_unreadable:
            account.first_unreadable = replace(bad, source=log.name, number=checkpoint.lines + bad.number)
        checkpoint.lines += account.lines if len(sharing) == 1 else 0
        checkpoint.garbled = GARBLED_LINES * garbled if account.requests else checkpoint.garbled + account.unreadable
        self.account.add(account)
        log.account.add(account)
        if parsed.requests:
            self.spool = Spool(self.rules.options) if self.spool is None else self.spool
            self._place_in_zone(parsed.requests, checkpoint)
            times = self.spool.add(parsed.requests, parsed.texts)
            for each in sharing:
                each.checkpoint.widen(times)
                first, end = self.new_lines.get(each.name, times)
                self.new_lines[each.name] = min(first, times[0]), max(end, times[1] + 1)
        elif self._strict and log.account.unreadable > 100 * _ENOUGH_TO_JUDGE:
            self._check_readable(log)

    def _place_in_zone(self, requests: Columns, checkpoint: Checkpoint) -> None:
        """Only the order in which a log was written tells the two passes of a doubled hour apart."""
        if not (zoneless := requests["offset"] == NO_ZONE).any():
            return
        wall = requests["time"][zoneless]
        before, last_step = checkpoint.wall or (wall[0], 0)
        steps = np.diff(wall, prepend=before) < -_STEP_BACK_SECONDS
        since = np.append(last_step, wall[steps])[steps.cumsum()]
        checkpoint.wall = [int(wall[-1]), int(since[-1])]
        if zone := self.rules.options.tz:
            requests["time"][zoneless] = to_instants(wall, zone, abs(wall - since) < HOUR_SECONDS).time
            requests["offset"][zoneless] = 0
        else:
            self.repeated += wall[steps].tolist()

    def _check_readable(self, log: Log) -> None:
        """A monitor that is under way carries on, and says that it is blind."""
        account = log.account
        enough = account.lines >= min(log.checkpoint.lines, _ENOUGH_TO_JUDGE)
        if self._controls.follow and not (log.checkpoint.times or account.lines >= _ENOUGH_TO_JUDGE):
            return  # a server may have given only its start-up messages
        if self._strict and log.named and enough and account.unreadable > account.requests:
            problem = f"{account.unreadable:,} of {account.lines:,} lines are unreadable"
            if account.requests or 2 * account.unreadable > account.lines:
                raise FeedError(f"{problem}, such as {account.first_unreadable}: {how_to_read(log.head)}")


def parse_blocks(parts: Sequence[Block], rules: Rules) -> list[Result]:
    """As one, unless it then matters which a line was in. It runs on any thread or machine."""
    parsed = parse(replace(parts[0], text=b"".join(part.text for part in parts)), rules)
    if len(parts) > 1 and (parsed.account.unreadable or NO_ZONE in parsed.requests.get("offset", ())):
        return [*parse_blocks([part], rules) for part in parts]
    if parsed.account.unreadable < GARBLED_LINES:
        return [(parsed, False)]
    last_lines = b"\n".join(parts[0].text.rsplit(b"\n", GARBLED_LINES + 1)[-GARBLED_LINES - 1 :])
    return [(parsed, parse(replace(parts[0], text=last_lines), rules).account.unreadable >= GARBLED_LINES)]


def _unknown_parts(block: Block, known: Mask) -> Iterator[tuple[int, Block]]:
    """Each with how many known lines come before it. The last may be empty."""
    fields, dropped = block.fields, 0
    for is_known, group in groupby(zip(known.tolist(), BytesIO(block.text), strict=True), lambda each: each[0]):
        text = b"".join(lines := [line for _, line in group])
        if not is_known:
            yield dropped, Block(text, fields, block.host)
        fields, dropped = blocks.fields_after(text, fields), len(lines) * is_known
    if dropped:
        yield dropped, Block(b"")
