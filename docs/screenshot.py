"""Redraw screenshot.svg from the real dashboard, on seeded simulated traffic: python docs/screenshot.py [FILE]

Dots, blocks and rules are drawn as shapes, as a terminal draws them, so the charts do not depend on the reader's fonts.
"""

import asyncio
import html
import itertools
import os
import re
import sys
import unicodedata
from collections import defaultdict
from pathlib import Path

from textual.strip import Strip

from feeds.simulator.site import SimulatedSite
from feeds.simulator.traffic import Incident, Simulator
from monitor.pipeline import Pipeline
from monitor.remarks import Remarks
from monitor.tui.app import Dashboard
from monitor.tui.player import Player
from monitor.tui.themes import DARK

HOURS = 4 * 168 + 86
INCIDENTS = (
    Incident(at=HOURS - 125, hours=4, factor=2.3),
    Incident(at=HOURS - 51, hours=5, factor=0),
    Incident(at=HOURS - 2.5, hours=5, kind="failing", where="/checkout"),
)
COLUMNS, ROWS = 132, 41
WIDTH, HEIGHT, MARGIN = 8, 16, 10  # pixels

DOTS = (0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)  # in the order of a braille code's bits
ARMS = {"LEFT": [(-1, 0)], "RIGHT": [(1, 0)], "UP": [(0, -1)], "DOWN": [(0, 1)]}
ARMS |= {"HORIZONTAL": ARMS["LEFT"] + ARMS["RIGHT"], "VERTICAL": ARMS["UP"] + ARMS["DOWN"]}


async def screen() -> list[Strip]:
    pipeline = Pipeline(SimulatedSite(Simulator(seed=1, hours=2 * HOURS, incidents=INCIDENTS)))
    app = Dashboard(Player(pipeline, level=0.95, speed=1, head_start=HOURS), Remarks(), "simulated site")
    async with app.run_test(size=(COLUMNS, ROWS)) as pilot:
        while app.state.history.finished < HOURS:
            await asyncio.sleep(0.01)
        await pilot.pause(0.1)
        strips = app.screen._compositor.render_strips()
    app.player.close()
    return strips


def shape(letter: str, x: int, y: int) -> tuple[str, str] | None:
    """The class and the path of a letter that is a drawing."""
    code, words = ord(letter), unicodedata.name(letter).split()
    if "BRAILLE" in words:
        return "dots", "".join(
            f"M{x + 2 + 4 * i} {y + 2 + 4 * j}h.1" for bit, (i, j) in enumerate(DOTS) if code >> bit & 1
        )
    if "▁" <= letter <= "█":
        return "area", f"M{x} {y + HEIGHT}h{WIDTH}v-{(code - ord('▁') + 1) * HEIGHT // 8}h-{WIDTH}z"
    if "BOX" not in words:
        return None
    middle_x, middle_y = x + WIDTH // 2, y + HEIGHT // 2
    ends = [
        f"{middle_x + i * WIDTH // 2} {middle_y + j * HEIGHT // 2}" for word in words for i, j in ARMS.get(word, ())
    ]
    if "ARC" in words:
        return "light", f"M{ends[0]}Q{middle_x} {middle_y} {ends[1]}"
    weight = "heavy" if "HEAVY" in words else "dashed" if "DASH" in words else "light"
    return weight, "".join(f"M{middle_x} {middle_y}L{end}" for end in ends)


def picture(strips: list[Strip]) -> str:
    papers, drawings, texts = defaultdict(str), defaultdict(str), []
    for row, strip in enumerate(strips):
        y, starts = row * HEIGHT, itertools.accumulate((segment.cell_length * WIDTH for segment in strip), initial=0)
        for (text, style, _), x in zip(strip, starts, strict=False):
            ink, paper = (c.get_truecolor().hex for c in (style.color or style.bgcolor, style.bgcolor))
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            papers[paper] += f"M{x} {y}h{len(text) * WIDTH}v{HEIGHT}h-{len(text) * WIDTH}z"
            shapes = [shape(letter, x + column * WIDTH, y) for column, letter in enumerate(text)]
            for kind, path in filter(None, shapes):
                drawings[kind, ink] += path
            letters = "".join(" " if drawn else letter for letter, drawn in zip(text, shapes, strict=True))
            for word in re.finditer(r"[!-~]+|\S", letters):
                place = f'x="{x + word.start() * WIDTH}" y="{y + 12}" textLength="{len(word[0]) * WIDTH}"'
                weight = ' font-weight="bold"' if style.bold else ""
                texts.append(f'<text {place} fill="{ink}"{weight}>{html.escape(word[0])}</text>')
    width, height = strips[0].cell_length * WIDTH + 2 * MARGIN, len(strips) * HEIGHT + 2 * MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-{MARGIN} -{MARGIN} {width} {height}">',
            "<title>The visitmon dashboard</title>",
            "<style>text{font:13.3px 'DejaVu Sans Mono',Menlo,Consolas,monospace}",
            "text[font-weight]{font-weight:bold}.area{fill:currentColor;shape-rendering:crispEdges}",
            ".dots,.heavy,.light,.dashed{fill:none;stroke:currentColor;stroke-linecap:round}",
            ".dots{stroke-width:2.8}.heavy{stroke-width:3}.dashed{stroke-dasharray:1 3}</style>",
            f'<rect x="-{MARGIN}" y="-{MARGIN}" width="{width}" height="{height}" rx="{MARGIN}" fill="{DARK.panel}"/>',
            *(f'<path class="area" color="{colour}" d="{path}"/>' for colour, path in papers.items()),
            *(f'<path class="{kind}" color="{colour}" d="{path}"/>' for (kind, colour), path in drawings.items()),
            *texts,
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    os.environ["COLORTERM"] = "truecolor"
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_suffix(".svg")
    target.write_text(picture(asyncio.run(screen())), encoding="utf-8")
