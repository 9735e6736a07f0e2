import subprocess
import sys
from annotationlib import get_annotations
from importlib import import_module
from inspect import isfunction

import pytest

from tests.support import ROOT


def loaded_by(code):
    listing = subprocess.check_output([sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], text=True)
    return set(listing.split())


def test_feeds_never_imports_monitor():
    everything = (
        "import feeds, importlib, pkgutil\n"
        "for module in pkgutil.walk_packages(feeds.__path__, 'feeds.'): importlib.import_module(module.name)"
    )
    assert "monitor" not in loaded_by(everything)
    for path in (ROOT / "feeds").rglob("*.py"):
        assert "from monitor" not in path.read_text(encoding="utf-8")


def test_the_library_loads_neither_pandas_nor_textual_nor_scipy_stats():
    used = "import monitor; monitor.Monitor().update(3).forecast.interval(); monitor.Gamma.between(4, 8).hdi()"
    assert not loaded_by(used) & {"pandas", "textual", "scipy.stats", "matplotlib"}


def test_the_command_line_alone_loads_nothing_heavy():
    assert not loaded_by("import monitor.cli") & {"numpy", "pandas", "scipy", "textual", "rich", "apprise"}


@pytest.mark.parametrize("package", ["feeds", "monitor"])
def test_every_public_name_exists(package):
    module = import_module(package)
    assert all(getattr(module, name).__name__ == name for name in module.__all__)
    assert not hasattr(module, "Nothing")


@pytest.mark.parametrize("package", ["feeds", "monitor", "monitor.compare", "monitor.plots"])
def test_the_annotations_of_every_public_name_can_be_evaluated(package):
    """As `help` and notebooks do."""
    module = import_module(package)
    public = [getattr(module, name) for name in module.__all__]
    functions = [*filter(isfunction, [each, *vars(each).values()]) for each in public]
    assert [get_annotations(each) for each in functions + public]
