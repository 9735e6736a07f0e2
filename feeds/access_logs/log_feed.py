"""Access logs as a feed: read what is new, count it in order of time, and wait."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from time import monotonic

from feeds.access_logs.checkpoints import Checkpoints
from feeds.access_logs.fingerprints import Checkpoint
from feeds.access_logs.fragments import Fragments
from feeds.access_logs.pipes import PipeTail
from feeds.access_logs.reader import Reader
from feeds.access_logs.requests import EXCLUDED, PAGE, Rules
from feeds.access_logs.tail import FileTail, source_id
from feeds.batch import LOG_METRICS, LogBatch, Rows, Stretch
from feeds.coverage import joined
from feeds.errors import FeedError
from feeds.feed import Changes, Controls, Feed
from feeds.folders import unrotated
from feeds.options import FeedOptions
from feeds.periods import HOUR_SECONDS, MINUTE_SECONDS, to_seconds
from feeds.streams import Pipe, Source
lazy from feeds.access_logs.audience import Audience
lazy from feeds.access_logs.spool import Spool, offsets_of

_POLL_SECONDS = 0.3
_POLLS_BETWEEN_BATCHES = 3
_BACKLOG_SECONDS = 2.0  # a pipe whose lines have hardly moved on in this time has no more history to give
_ENOUGH_TO_TELL = 100  # requests, to say what a whole log is like
_ENOUGH_MISSED = 1000  # requests, before a filter that has matched none of a followed log is taken to be wrong


class LogFeed(Feed):
    """The counts in log files, folders of them, and pipes. Loop over it once."""

    def __init__(self, sources: Sequence[Source], options: FeedOptions, controls: Controls) -> None:
        self.options, self.controls = options, controls
        self._checkpoints = checkpoints = Checkpoints(controls.checkpoints)
        self._summary = checkpoints.summary
        self._rules = Rules(options, controls.whole_site, checkpoints.hash_key)
        self._paths = [source for source in sources if isinstance(source, Path)]
        self._names = [source if isinstance(source, Path) else source.name for source in sources]
        alone = len(sources) == 1 and not any(path.is_dir() or controls.live for path in self._paths)
        self._reader = reader = Reader(checkpoints, self._rules, controls, alone=alone)
        self._fragments = fragments = Fragments(reader, controls)
        self._files = FileTail(self._paths, reader, fragments, controls)
        self._pipes = [PipeTail(each, reader, fragments, controls) for each in sources if isinstance(each, Pipe)]
        self._kinds: set[int] = set()  # of the requests so far
        self._missed_before = self._summary.missed or 0
        self._last = LogBatch()
        self._expired_at = 0
        self._first, self._stopped, self._told = True, False, False

    @cached_property
    def _audience(self) -> Audience:
        """A run with nothing new never loads it."""
        return Audience(self._rules, self.controls.checkpoints)

    def checkpoints(self) -> Changes:
        return self._checkpoints.changes() | (self._audience.checkpoints() if self._kinds else {})

    def batches(self) -> Iterator[LogBatch]:
        with closing(self._files), closing(self._reader):
            self._read()
            if self.controls.follow and self._pipes:
                yield from self._gather_backlog()
            yield from self._count(changed=True)
            while self.controls.follow and not (self._has_ended() or self._stopped):
                for _ in range(_POLLS_BETWEEN_BATCHES):
                    self.controls.stop.wait(_POLL_SECONDS * (not any(pipe.busy for pipe in self._pipes)))
                    if (changed := self._read()) or self._has_ended() or self._stopped:
                        break
                yield from self._count(changed=changed)
        account = self._reader.account
        self.controls.note(str(account) if account.lines or not self._checkpoints.resumed else "no new lines")

    def _read(self) -> bool:
        changed = any([self._files.read(), *(pipe.read() for pipe in self._pipes)])
        self._fragments.count()
        self._reader.finish()
        self._stopped = self.controls.stop.is_set()
        return changed

    def _has_ended(self) -> bool:
        return not self._paths and all(pipe.ended for pipe in self._pipes)

    def _gather_backlog(self) -> Iterator[LogBatch]:
        """A pipe's history may come in any order, and the clock must not overtake it."""
        span, since = 0, monotonic()
        while not (self._stopped or all(pipe.ended for pipe in self._pipes)):
            first, end = (self._reader.spool and self._reader.spool.extent) or (0, 0)
            busy = any(pipe.busy for pipe in self._pipes)
            if busy or end - first > span + 5 * _BACKLOG_SECONDS:
                span, since = end - first, monotonic()
            if not busy:
                now = self.controls.now().timestamp()
                if abs(now - end) < MINUTE_SECONDS or monotonic() - since > _BACKLOG_SECONDS:
                    return
                self.controls.stop.wait(_POLL_SECONDS / 3)
            yield LogBatch(caught_up=False, piped=True)
            self._read()

    def _count(self, *, changed: bool) -> Iterator[LogBatch]:
        """Everything that has been read, as batches of which the last has caught up."""
        reader = self._reader
        spool, reader.spool = reader.spool, None
        if changed:
            self._last = self._describe()
        lost, by_log = self._first and self._has_lost_lines(), dict[int, Stretch]()
        if self.controls.live or self.controls.follow:
            for name, span in sorted(reader.new_lines.items(), key=lambda each: each[1][1]):  # the current log prevails
                by_log[source_id(Path(name).parent / unrotated(Path(name).name))] = span
        batch = replace(self._last, repeated=reader.repeated, lost=lost, lines_by_log=by_log)
        reader.repeated, reader.new_lines = [], {}
        if spool is not None:
            with closing(spool):
                batch = yield from self._counted(spool, batch)
        blind = self._files.blind() or next(filter(None, (pipe.blind() for pipe in self._pipes)), "")
        if not self._stopped:
            blind = self._check_found(blind)
            if changed:
                self._expire()
        self._first = False
        yield replace(batch, blind=blind, ended=self.controls.follow and self._has_ended())

    def _counted(self, spool: Spool, batch: LogBatch) -> Generator[LogBatch, None, LogBatch]:
        """Yield all but the last, which is returned."""
        controls = self.controls
        now = int(controls.now().timestamp()) if controls.live or controls.follow else None
        spool.check_times(self._summary.known, self._summary.zoneless, now, self._summary.expired)
        self._summary.zoneless = spool.zoneless
        # Of the time between logs that were half read, nothing is known.
        apart = joined(self._stretches()) if self._stopped else []
        at_hand = batch.at_hand
        account = self._reader.account
        for requests, texts in spool.chunks(account, [first for first, _ in apart]):
            if batch.lines:
                yield replace(batch, caught_up=False)
                batch = replace(batch, repeated=(), lost=False, lines_by_log={})
            counted = self._audience.count(requests, texts)
            account.take_back("clients that behave like machines", counted.machines)
            self._kinds.update(kind for kind in range(EXCLUDED + 1) if kind in requests["kind"])
            lines = requests["time"].item(0), requests["time"].item(-1) + 1
            first, end = self._summary.known or lines
            self._summary.known = min(first, lines[0]), max(end, lines[1])
            batch = replace(
                batch,
                rows=counted.rows,
                visitors=counted.visitors,
                names=counted.names,
                addresses=counted.addresses,
                offsets=None if self.options.tz else offsets_of(requests),
                lines=lines,
                at_hand=next((each for each in apart if each[0] <= lines[0] < each[1]), at_hand),
            )
        return batch

    def _at_hand(self) -> set[Checkpoint]:
        """A log whose lines another has repeated is at hand too."""
        logs = {*(checkpoint for _, checkpoint in self._files.logs.values()), *(p.log.checkpoint for p in self._pipes)}
        self._reader.matched = matched = {log: others for log, others in self._reader.matched.items() if log in logs}
        known = self._checkpoints.by_number
        for log, others in matched.items():
            log.widen([*known[number].times for number in others if number in known])
        return logs | {known[number] for others in matched.values() for number in others if number in known}

    def _stretches(self) -> list[Stretch]:
        return [(log.times[0], log.times[1] + 1) for log in self._at_hand() if log.times]

    def _describe(self) -> LogBatch:
        """What holds until the logs change again."""
        files = [file for file, log in self._files.logs.values() if log.times or not log.lines]
        stretches = self._stretches()
        written = max((file.stat.st_mtime for file in files if file.stat.st_size), default=None)
        if not stretches and (emptied := [file.stat.st_mtime for file in files if file.named]):
            # An empty log still shows that nothing has come since it was last written.
            since = int(max(emptied)) + bool(self._summary.zoneless) * (to_seconds(self.controls.now())[1] or 0)
            stretches = [(since, since + 1)]
        return LogBatch(
            rows=Rows.empty(len(LOG_METRICS)),
            at_hand=(min(stretches)[0], max(end for _, end in stretches)) if stretches else None,
            written=written,
            piped=bool(self._pipes),
            unreadable=self._reader.account.unreadable,
        )

    def _has_lost_lines(self) -> bool:
        """Whether the log that last had a name has gone where it cannot be found, as with logrotate's olddir."""
        if self._stopped or not (self.controls.live or self.controls.follow):
            return False
        at_hand, current = {log.number for log in self._at_hand()}, self._summary.current
        named = [file.path for file, _ in self._files.logs.values() if file.named]
        lost = [path for path in named if current.get(str(source_id(path)), -1) not in {-1, *at_hand}]
        for path in lost:
            self.controls.note(
                f"{path} was rotated to where it cannot be found, so its last lines are lost and that time is unknown; "
                "name the folder of old logs too"
            )
        return bool(lost)

    def _expire(self) -> None:
        self._summary.current |= {str(source_id(f.path)): log.number for f, log in self._files.logs.values() if f.named}
        newest = min((self._summary.known or (0, 0))[1], int(self.controls.now().timestamp()))
        if self._reader.may_grow and newest > self._expired_at + HOUR_SECONDS:
            self._checkpoints.expire(self._at_hand(), set(map(source_id, self._names)), newest)
            self._expired_at = newest

    def _check_found(self, blind: str) -> str:
        """No log, or a mistyped filter, must not pass for a site with no traffic. Return why the feed is blind."""
        account, checkpoints, options = self._reader.account, self._checkpoints, self.options
        over = not self.controls.follow or self._has_ended()
        if over and not (account.requests or checkpoints.resumed):
            names = ", ".join(map(str, self._names))
            hint = "; if it is an access log, describe its lines with --pattern" * bool(account.lines)
            raise FeedError(self._files.refusal or f"no access-log lines in {names}{hint}")
        if self._kinds - {EXCLUDED} and not self._told:
            self._told, self._summary.missed = True, None
            people = options.metric in ("pages", "visitors")
            if people and not account.agents_seen:
                self.controls.note("the log has no user agents, so bots and scripts are counted too")
            enough = account.requests >= _ENOUGH_TO_TELL or (over and not checkpoints.resumed)
            if people and enough and account.filtered["bots and scripts"] and PAGE not in self._kinds:
                self.controls.note("all the traffic is from apps, bots or scripts: count it with --metric requests")
        if self._summary.missed is None or not account.requests + self._missed_before:
            return blind
        self._summary.missed = missed = self._missed_before + account.requests
        given = {"path": options.path, "host": options.host, "exclude": options.exclude}
        filters = [f"--{name} {each}" for name, values in given.items() for each in values]
        filters += [f"--exclude-client {each}" for each in options.exclude_client]
        problem = f"no request is left by {' and '.join(filters)}"
        if filters and (over or (self._first and missed >= _ENOUGH_TO_TELL)):
            raise FeedError(f"{problem}, of {missed:,} in the logs")
        return blind or problem * (bool(filters) and missed >= _ENOUGH_MISSED)
