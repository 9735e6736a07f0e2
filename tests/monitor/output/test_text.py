import io
from datetime import timedelta

import pytest

from monitor.formatting import format_duration, format_rate, printable
from monitor.output.nagios import Verdict
from monitor.output.records import record_writer


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1"])
def test_a_spreadsheet_takes_no_text_for_a_formula(text):
    out = io.StringIO()
    record_writer("csv", ["cause"], out)([text])
    assert out.getvalue() == f"cause\n'{text}\n"


def test_control_characters_are_spelled_out():
    assert printable("/café\x1b[2J\n\u202e") == r"/café\x1b[2J\n\u202e"


def test_text_cannot_pass_for_nagios_performance_data():
    assert str(Verdict(1, "/a|b=1\nOK", "rate=2")) == r"VISITMON WARNING - /a%7Cb=1\nOK | rate=2"


@pytest.mark.parametrize(
    ("rate", "spread", "text"),
    [
        (0, None, "0"),
        (0.258333, None, "0.258"),
        (5.0123, 0.007, "5.012"),
        (1234.56, 30, "1,235"),
        (1e-9, None, "1e-09"),
    ],
)
def test_rates_have_sensible_digits(rate, spread, text):
    assert format_rate(rate, spread) == text


@pytest.mark.parametrize(
    ("seconds", "text"), [(1, "1 second"), (90, "90 seconds"), (3600, "1 hour"), (1e9, "32 years")]
)
def test_durations_are_rough(seconds, text):
    assert format_duration(timedelta(seconds=seconds)) == text
