"""A grid of text cells to draw on: lines in braille dots, and areas as background with edges of blocks.

Positions are in cells, from the bottom left corner, and may be fractions. Text goes by row, from the top.
Colours go by their names in the theme.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rich.color import Color as RichColor
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip

from monitor.bayes.poisson import Floats

_SPACE, _BRAILLE = ord(" "), 0x2800
_DOT_BITS = np.array([[0x40, 0x80], [0x04, 0x20], [0x02, 0x10], [0x01, 0x08]], np.uint32)  # bottom row first
_NO_EIGHTHS = ord("▁") - 1  # the blocks follow this code point in order
_PACKING = np.array([1 << 16, 1 << 8, 1])


@dataclass(frozen=True)
class Canvas:
    glyphs: NDArray[np.uint32]  # rows by columns; each must be one cell wide
    ink: Floats  # rows by columns by red, green and blue
    paper: Floats
    colours: dict[str, str]

    @classmethod
    def blank(cls, width: int, height: int, colours: dict[str, str]) -> Self:
        paper = np.full((height, width, 3), Color.parse(colours["background"]).rgb, float)
        return cls(np.full((height, width), _SPACE, np.uint32), paper.copy(), paper, colours)

    @property
    def width(self) -> int:
        return int(self.glyphs.shape[1])

    @property
    def height(self) -> int:
        return int(self.glyphs.shape[0])

    def rgb(self, colour: str) -> tuple[int, int, int]:
        return Color.parse(self.colours[colour]).rgb

    def part(self, left: int, top: int, width: int, height: int) -> Canvas:
        """A part of this canvas, which draws on the same cells."""
        cells = np.s_[top : top + max(height, 0), left : left + width]
        return Canvas(self.glyphs[cells], self.ink[cells], self.paper[cells], self.colours)

    def inset(self, left: int = 0, top: int = 0, bottom: int = 0) -> Canvas:
        return self.part(left, top, self.width - left, self.height - top - bottom)

    def text(self, column: int, row: int, text: str, colour: str) -> None:
        """The text is moved, or else cut, to fit."""
        text = text[: self.width]
        column = min(max(column, 0), self.width - len(text))
        if 0 <= row < self.height:
            self._write(np.s_[row, column : column + len(text)], [ord(letter) for letter in text], colour)

    def notice(self, text: str) -> None:
        self.text((self.width - len(text)) // 2, (self.height - 1) // 2, text, "muted")

    def mark(self, x: float, y: float, text: str, colour: str) -> None:
        self.text(int(x), self.height - 1 - int(min(max(y, 0), self.height - 1)), text, colour)

    def grid_line(self, row: int) -> None:
        """It passes behind all that has been drawn."""
        bare = (self.glyphs[row] == _SPACE) & (self.paper[row] == self.rgb("background")).all(axis=1)
        self.glyphs[row, bare], self.ink[row, bare] = ord("┈"), self.rgb("rule")

    def upright(self, column: int, colour: str) -> None:
        """A line from top to bottom, behind what has been drawn."""
        bare = self.glyphs[:, column] == _SPACE
        self.glyphs[bare, column], self.ink[bare, column] = ord("│"), self.rgb(colour)

    def tint(self, strengths: Floats, colour: str) -> None:
        """Blend that share of the colour into each column."""
        for layer in (self.paper, self.ink):
            layer += strengths[:, None] * (self.rgb(colour) - layer)

    def highlight(self, columns: NDArray[np.bool_], colour: str) -> None:
        """Tint those columns, and give the lines in them that colour."""
        self.tint(np.where(columns, 0.16, 0.0), colour)
        self.ink[(self.glyphs >= _BRAILLE) & columns] = self.rgb(colour)

    def band(self, lows: Floats, highs: Floats, colour: str) -> None:
        """Shade each column between two heights, or not at all for NaN."""
        # However narrow, a band stays visible.
        spare = np.maximum(0.5 - (highs - lows), 0) / 2
        below, upto = self._eighths(lows - spare), self._eighths(highs + spare)
        # A block can show one edge. With both in its cell, the one nearer to the cell's border gives way.
        hanging = (below > 0) & (upto > below) & (below > 8 - upto)
        self._fill(np.where(hanging | (upto <= below), 0, upto), colour)
        self.glyphs[hanging] = _NO_EIGHTHS + below[hanging]
        self.ink[hanging], self.paper[hanging] = self.paper[hanging], self.rgb(colour)

    def bars(self, heights: Floats, colour: str) -> None:
        """Fill each column up to a height."""
        eighths = self._eighths(heights)
        self._fill(eighths, colour)
        # Solid glyphs as well, for a terminal that shows no backgrounds.
        self.glyphs[eighths == 8], self.ink[eighths == 8] = ord("█"), self.rgb(colour)

    def line(self, xs: Floats, ys: Floats, colour: str, dotted: bool = False, behind: bool = False) -> None:
        """Join the points. A NaN breaks the line. A cell has one colour, so it can hold only one line."""
        known = np.isfinite(ys)
        dots = np.array([xs * 2, np.clip(ys * 4, 0, self.height * 4 - 0.5)])
        starts, moves = dots[:, known], np.nan_to_num(np.diff(dots, append=np.nan))[:, known]
        moves[:, ~np.append(known[1:], False)[known]] = 0
        steps = np.maximum(np.ceil(np.abs(moves).max(axis=0)), 1).astype(int)
        owner = np.repeat(np.arange(len(steps)), steps)
        along = (np.arange(len(owner)) - (np.cumsum(steps) - steps)[owner]) / steps[owner]
        x, y = np.floor(starts[:, owner] + moves[:, owner] * along).astype(int)
        keep = np.flatnonzero((x >= 0) & (x < self.width * 2) & (np.diff(x, prepend=-1) | np.diff(y, prepend=-1) != 0))
        x, y = (each[keep[:: 2 if dotted else 1]] for each in (x, y))
        bits = np.zeros_like(self.glyphs)
        np.bitwise_or.at(bits, (self.height - 1 - y // 4, x // 2), _DOT_BITS[y % 4, x % 2])
        if behind:
            bits[self.glyphs >= _BRAILLE] = 0
        self._write(bits > 0, _BRAILLE | bits[bits > 0], colour)

    def strips(self) -> tuple[Strip, ...]:
        ink, paper = (np.rint(colours).astype(np.int64) @ _PACKING for colours in (self.ink, self.paper))
        # A blank takes the ink of the glyph before it, so that runs of one style are long.
        inked = np.maximum.accumulate(np.where(self.glyphs == _SPACE, 0, np.arange(self.width)), axis=1)
        styles = np.take_along_axis(ink, inked, axis=1) << 24 | paper
        return tuple(_strip(*row) for row in zip(self.glyphs, styles, strict=True))

    def _eighths(self, heights: Floats) -> NDArray[np.int64]:
        """How much of each cell lies below its column's height."""
        cover = np.clip(np.nan_to_num(heights) - np.arange(self.height)[::-1, None], 0.0, 1.0)
        return np.rint(cover * 8).astype(np.int64)

    def _fill(self, eighths: NDArray[np.int64], colour: str) -> None:
        tips = (eighths > 0) & (eighths < 8)
        self.glyphs[tips], self.ink[tips] = _NO_EIGHTHS + eighths[tips], self.rgb(colour)
        self.paper[eighths == 8] = self.rgb(colour)

    def _write(self, cells: tuple[int, slice] | NDArray[np.bool_], glyphs: ArrayLike, colour: str) -> None:
        """A block that is written over leaves its share of colour as the background."""
        eighths = self.glyphs[cells].astype(int) - _NO_EIGHTHS
        share = np.where((eighths > 0) & (eighths < 8), eighths / 8, 0.0)
        self.paper[cells] += share[:, None] * (self.ink[cells] - self.paper[cells])
        self.glyphs[cells], self.ink[cells] = glyphs, self.rgb(colour)


def _strip(glyphs: NDArray[np.uint32], styles: NDArray[np.int64]) -> Strip:
    text = glyphs.astype("<u4").tobytes().decode("utf-32-le")
    starts = np.flatnonzero(np.diff(styles, prepend=-1)).tolist()
    runs = zip(starts, [*starts[1:], len(text)], styles[starts].tolist(), strict=True)
    return Strip([Segment(text[start:end], _style(style)) for start, end, style in runs], len(text))


@lru_cache(maxsize=4096)
def _style(packed: int) -> Style:
    channels = packed.to_bytes(6)
    return Style.from_color(RichColor.from_rgb(*channels[:3]), RichColor.from_rgb(*channels[3:]))
