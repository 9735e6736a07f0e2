"""What is closed to us is named as such, and never taken for missing or empty."""

import os
import shutil
import subprocess

import pytest

from tests.support import COMMAND, HOUR, START, write_counts

# Root may read anything, until it gives up these two capabilities.
AS_A_USER = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
if AS_A_USER and not (shutil.which("setpriv") and subprocess.run([*AS_A_USER, "true"]).returncode == 0):
    pytest.skip("nothing is closed to root", allow_module_level=True)


def count(*arguments):
    return subprocess.run([*AS_A_USER, *COMMAND, "count", *arguments], capture_output=True, text=True, timeout=120)


@pytest.fixture
def closed(tmp_path):
    folder = tmp_path / "closed"
    folder.mkdir()
    write_counts(tmp_path / "first.csv", [5, 6])
    write_counts(folder / "second.csv", [7, 8], START + 2 * HOUR)
    yield folder
    folder.chmod(0o700)


@pytest.mark.parametrize(("mode", "named"), [(0o000, "closed"), (0o400, "second.csv")])
def test_counts_that_cannot_be_reached_are_named(closed, mode, named):
    closed.chmod(mode)
    done = count(closed.parent)
    assert [line.split(",")[1] for line in done.stdout.splitlines()] == ["count", "5", "6"]
    assert done.stderr.endswith(f"{named}: Permission denied; skipping it\n")


def test_a_state_file_in_a_closed_folder_is_not_said_to_be_missing(closed):
    state = closed / "site.db"
    assert count(closed.parent / "first.csv", "--state", state).returncode == 0
    closed.chmod(0o000)
    assert count("--state", state).stderr == f"visitmon: {state}: Permission denied\n"
