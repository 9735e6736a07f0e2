import shlex

from monitor.cli import stderr
from tests.monitor.tui.terminal import Terminal
from tests.support import COMMAND


def test_the_dashboard_draws_and_takes_keys_with_data_piped_in_and_notes_sent_to_a_file(tmp_path):
    notes = tmp_path / "notes"
    # Opening the terminal makes it the shell's own, as at a login.
    script = (
        f": < $(tty); printf '7\\n4\\n' | {shlex.join(COMMAND)} watch - --model steady 2> {shlex.quote(str(notes))}"
    )
    with Terminal("sh", "-c", script) as terminal:
        terminal.seconds_until("STEADY")
        assert terminal.exit_code("q") == 0
        assert terminal.echoes
    assert notes.read_text() == ""


def test_progress_is_for_a_terminal_alone_and_leaves_nothing_behind(monkeypatch, capsys):
    monkeypatch.setattr(stderr, "_QUIET_UNTIL", 0)
    stderr.show_progress(1, 4)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    stderr.show_progress(1, 4)
    stderr.show_progress(4, 4)
    assert capsys.readouterr().err == "Reading 25%\x1b[K\r\x1b[K\r"
