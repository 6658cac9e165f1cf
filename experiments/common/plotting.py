"""What all plots share: their look, their fonts and their files.

Labels stay plain text, and no meaning rests on colour alone. Matplotlib is slow to import, so
modules that only sometimes draw import this one where they do.
"""

import contextlib
import io
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from cornered.engine.render.fonts import fonts_for, letters_not_in
from cornered.experiments.common.text import fit_labels, short, wrapped

Inches = tuple[float, float]

# Okabe and Ito's palette, without the yellow that fades on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, SKY_BLUE = COLOURS[0], COLOURS[5]
MARKERS = "os^DvPX*<>"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.45", "linestyle": "--", "linewidth": 0.9, "zorder": 1}
WIDTH = 6.5  # inches: a page's text
ROW_HEIGHT = 0.26  # inches
MAX_ROWS = 100

_LEGEND_WIDTH = 60  # letters
_METADATA: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"Date": None, "Creator": None, "Type": None, "Format": None},
    "pdf": {"CreationDate": None},
}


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


def row_edges(labels: Sequence[str]) -> list[float]:
    """Of rows that are 1 high, or higher where a label takes more lines."""
    heights = (1 + 0.7 * label.count("\n") for label in fit_labels(labels))
    return list(itertools.accumulate(heights, initial=0.0))


def row_middles(labels: Sequence[str]) -> list[float]:
    return [(top + bottom) / 2 for top, bottom in itertools.pairwise(row_edges(labels))]


def rows_size(labels: Sequence[str]) -> Inches:
    return WIDTH, 1.3 + ROW_HEIGHT * row_edges(labels[:MAX_ROWS])[-1]


def label_rows(ax: Axes, labels: Sequence[str], figures: Sequence[str]) -> list[float]:
    """A label to the left of each row, and its figure to the right. Returns the rows' places."""
    places = row_middles(labels)
    ax.set_yticks(places, fit_labels(labels), **LITERAL)
    ax.set_ylim(max(row_edges(labels)[-1], 1), 0)
    for place, figure in zip(places, figures, strict=True):
        text = figure.replace("-", "−")
        ax.text(1.03, place, text, transform=ax.get_yaxis_transform(), va="center", **LITERAL)
    ax.tick_params(axis="y", length=0, pad=6)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return places


def draw_interval(
    ax: Axes, place: float, x: float, low: float, high: float, marker: str = "o"
) -> None:
    ax.plot([low, high], [place, place], color=BLUE, linewidth=1.6, solid_capstyle="butt")
    ax.plot([x], [place], marker, color=BLUE, markersize=5.5, clip_on=False, zorder=3)


def draw_win_rates(ax: Axes, labels: Sequence[str], rows: Sequence[Any], players: int) -> None:
    """Each row has a `win_rate`, a `low` and a `high`."""
    places = label_rows(ax, labels, [f"{row.win_rate:.1%}" for row in rows])
    for place, row in zip(places, rows, strict=True):
        draw_interval(ax, place, 100 * row.win_rate, 100 * row.low, 100 * row.high)
    ax.axvline(100 / players, **GUIDE)
    ax.set_xlabel("Win rate (%), with 95% interval\nDashed: an even share", **LITERAL)


class Curve(NamedTuple):
    label: str
    x: ArrayLike
    figures: ArrayLike  # [point, (value, low, high)]
    style: int = 0  # picks its colour and marker


def draw_curves(ax: Axes, curves: Sequence[Curve], *, by_time: bool) -> None:
    """Learning curves with their bands, against minutes or steps."""
    for curve in curves:
        x, (values, lows, highs) = np.array(curve.x), np.array(curve.figures, float).T
        colour, marker = COLOURS[curve.style % len(COLOURS)], MARKERS[curve.style % len(MARKERS)]
        ax.fill_between(x, lows, highs, color=colour, alpha=0.2, linewidth=0)
        ax.plot(x, values, color=colour, marker=marker, markersize=4, markevery=1 + len(x) // 15)
    add_legend(ax, ax.lines[len(ax.lines) - len(curves) :], [curve.label for curve in curves])
    if not by_time:
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_xlim(left=0)
    ax.set_xlabel("Minutes of training" if by_time else "Steps of training")
    ax.spines[["top", "right"]].set_visible(False)


def add_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Under the plot, where it hides nothing, if the figure's layout can make room there."""
    place: dict[str, Any] = {"edgecolor": "none", "framealpha": 0.9}
    if ax.figure.get_layout_engine():
        below = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
        place |= {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": below}
    # Matplotlib drops an entry that begins with an underscore, so the text is put in afterwards.
    legend = ax.legend(handles, ["line"] * len(labels), **place)
    for text, label in zip(legend.get_texts(), fit_labels(labels, _LEGEND_WIDTH), strict=True):
        text.set(text=label, **LITERAL)


def legend_size(labels: Sequence[str]) -> Inches:
    """Of a plot with this legend."""
    return WIDTH, 3.4 + 0.21 * sum(1 + x.count("\n") for x in fit_labels(labels, _LEGEND_WIDTH))


def fit_win_rates(ax: Axes, players: int | None, label: str = ", with 95% interval") -> None:
    """The vertical axis spans what is drawn, so that a few points of difference can be seen."""
    bottom, top = ax.get_ylim()
    if players:
        ax.axhline(100 / players, **GUIDE)
    ax.set_ylim(max(bottom, -2), min(top, 102))
    ax.set_ylabel(f"Win rate (%){label}", **LITERAL)
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)


def add_fallback_fonts(ax: Axes) -> None:
    """Find installed fonts for the letters that Matplotlib's own font lacks."""
    texts = ax.findobj(Text)
    lacking = _lacking("".join(text.get_text() for text in texts))
    families = dict.fromkeys(font.name for font in fonts_for(lacking).values())
    for text in texts:
        if not lacking.isdisjoint(text.get_text()):
            text.set_fontfamily([*matplotlib.rcParams["font.family"], *families])


def undrawable(text: str) -> str:
    """The letters that no installed font has."""
    lacking = _lacking(text)
    return "".join(sorted(lacking - fonts_for(lacking).keys()))


def _lacking(text: str) -> frozenset[str]:
    return letters_not_in(findfont(FontProperties()), frozenset(filter(str.isprintable, text)))


def new_axes(inches: Inches) -> Axes:
    from matplotlib import pyplot  # which chooses a backend, so only if it is needed

    return pyplot.subplots(figsize=inches, layout="constrained")[1]


def drawn(draw: Callable[[Axes], object], size: Inches) -> Figure:
    """Unlike a figure of pyplot's, it opens no window."""
    figure = Figure(figsize=size, layout="constrained")
    draw(figure.subplots())
    return figure


def as_png(draw: Callable[[Axes], object], size: Inches) -> bytes:
    with file_settings():
        return as_image(drawn(draw, size))


def as_image(figure: Figure, kind: str = "png", dpi: int = 150) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=dpi, metadata=_METADATA[kind])
    return file.getvalue()


def images(
    draw: Callable[[Axes], object], size: Inches, formats: Iterable[str]
) -> dict[str, bytes]:
    """One drawing in each format, fit for a paper: real text, embedded fonts and no dates."""
    with file_settings():
        figure = drawn(draw, size)
        add_fallback_fonts(figure.axes[0])
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # one layout serves all formats
        return {kind: as_image(figure, kind, 300 if max(size) < 12 else 150) for kind in formats}


@contextlib.contextmanager
def file_settings() -> Iterator[None]:
    """For making a figure and saving it. The user's style stays, but LaTeX may not be installed."""
    settings: Any = {
        "text.usetex": False,
        "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        "svg.fonttype": "none",
        "svg.hashsalt": "cornered",
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # it is drawn as a box
        yield
