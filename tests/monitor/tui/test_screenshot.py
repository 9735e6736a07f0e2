import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree


def test_the_script_draws_the_real_dashboard_as_a_self_contained_picture(tmp_path):
    picture = tmp_path / "screenshot.svg"
    subprocess.run([sys.executable, Path(__file__).parents[3] / "docs" / "screenshot.py", picture], check=True)
    words = " ".join(ElementTree.parse(picture).getroot().itertext()).split()
    assert {"posterior", "credible", "MAP", "▲", "■", "FAILING", "/checkout"} <= set(words)
    assert "url(" not in picture.read_text(encoding="utf-8")
