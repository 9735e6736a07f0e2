"""Running the real command, and making its inputs."""

import csv
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "monitor"]
HOUR = timedelta(hours=1)
START = datetime(2026, 3, 2, tzinfo=UTC)
FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"


def visitmon(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def output_of(*arguments, **options):
    done = visitmon(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows_of(*arguments, **options):
    return list(csv.DictReader(output_of(*arguments, **options).splitlines()))


def refusal_of(*arguments, **options):
    """The one line that a mistake gets."""
    done = visitmon(*arguments, **options)
    assert done.returncode != 0
    [line] = done.stderr.splitlines()
    return line


@contextmanager
def running(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.05)
    return result


def this_hour():
    return datetime.now(UTC).replace(minute=0, second=0, microsecond=0)


def write_counts(path, counts, start=START):
    rows = (
        f"{(start + index * HOUR).isoformat()},{'' if count is None else count}\n" for index, count in enumerate(counts)
    )
    path.write_text("time,count\n" + "".join(rows))
    return path


def log_line(when, path="/", client="192.0.2.1", referrer="-", status=200):
    return f'{client} - - [{when:%d/%b/%Y:%H:%M:%S %z}] "GET {path} HTTP/1.1" {status} 512 "{referrer}" "{FIREFOX}"\n'


def even_log(start, end, per_hour, **fields):
    """Each line is another client's, since one that kept such steady time would be a machine."""
    step = HOUR / per_hour
    return "".join(
        log_line(start + index * step, **{"client": f"2001:db8::{index % 60_000:x}", **fields})
        for index in range(int((end - start) / step))
    )
