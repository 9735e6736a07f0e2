"""The look that all the figures share."""

import io
from collections.abc import Generator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from monitor.formatting import shortened

# After Okabe and Ito's palette, which readers with any colour vision can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY, PALE = "#22272e", "#6b7480", "#d9dde3"

_SETTINGS = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # a `$` in a user's label is a dollar
    "text.usetex": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}


class NotebookFigure(Figure):
    """A figure that a notebook shows even when pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


@contextmanager
def new_sheet(width: float, height: float, title: str) -> Generator[NotebookFigure]:
    """Draw within this, so that the settings apply. Sizes are in inches."""
    with matplotlib.rc_context(_SETTINGS):  # type: ignore[arg-type, unused-ignore]
        sheet = NotebookFigure(figsize=(width, height), dpi=150, layout="constrained")
        sheet.set_layout_engine("constrained", w_pad=0.1, h_pad=0.1)
        if title:
            sheet.suptitle(shortened(title, int(7 * width)), x=0.1 / width, ha="left", size=13, weight="bold")
        yield sheet


def heading(axes: Axes, title: str, finding: str = "") -> None:
    """What the panel shows, and under that what it found."""
    axes.set_title(title, loc="left", size=10.5, weight="bold", pad=20)
    note = axes.annotate(finding, (0, 1), (0, 7), xycoords="axes fraction", textcoords="offset points", color=GREY)
    note.set_in_layout(False)


def nothing_to_draw(axes: Axes, title: str, reason: str) -> None:
    heading(axes, title)
    axes.text(0.5, 0.5, reason, ha="center", va="center", color=GREY, transform=axes.transAxes)
    axes.set(xticks=[], yticks=[], facecolor="#f4f5f7")
    axes.spines[:].set_visible(False)


def plain_numbers(axis: Axis, most: int = 5, whole: bool = False) -> None:
    """Ticks written out in full, with no offset or exponent in a corner."""
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter("{x:,.14g}")
