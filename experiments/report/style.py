"""The look that all plots share. Labels stay plain text, and no meaning rests on colour alone."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from cornered.experiments.report.lettering import short, wrapped

Inches = tuple[float, float]

# Okabe and Ito's palette, without the yellow that fades on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, SKY_BLUE = COLOURS[0], COLOURS[5]
MARKERS = "os^DvPX*<>"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.45", "linestyle": "--", "linewidth": 0.9, "zorder": 1}
WIDTH = 6.5  # inches: a page's text


def set_title(ax: Axes, *lines: str) -> None:
    text = "\n".join(wrapped(short(line, 120), 48) for line in lines if line)
    ax.set_title(text, size="medium", **LITERAL)


def log_scale(ax: Axes, low: float, high: float) -> None:
    ax.set_xscale("log")
    ax.set_xlim(low, high)
    if high / low < 100:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
