import pickle
from pathlib import Path

import pytest

from monitor import Gamma, Monitor, snapshot
from tests.monitor.sites import trained


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data.replace(b"adaptive", b"adaptivf"),
        lambda data: pickle.dumps(Monitor()),
        lambda data: snapshot.dump(Gamma(1, 1)),
        lambda data: snapshot.dump(pytest.approx(1)),
    ],
)
def test_anything_but_a_whole_snapshot_of_a_monitor_is_refused(damage):
    with pytest.raises(ValueError, match="snapshot"):
        Monitor.restore(damage(trained(hours=30).snapshot()))


def test_a_snapshot_from_other_code_is_refused(monkeypatch):
    data = Monitor().snapshot()
    monkeypatch.setattr(snapshot, "_model_digest", lambda: 12345)
    with pytest.raises(ValueError, match="another version"):
        Monitor.restore(data)


def test_the_model_code_that_dates_a_snapshot_exists():
    assert all((Path(snapshot.__file__).parent / name).exists() for name in snapshot._MODEL_CODE)


def test_a_snapshot_is_small():
    assert len(trained(hours=2000).snapshot()) < 15_000
