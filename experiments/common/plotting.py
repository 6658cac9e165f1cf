"""What all plots share: their look, their fonts and their files.

Labels stay plain text, and no meaning rests on colour alone. Matplotlib is slow to import, so
modules that only sometimes draw import this one where they do.
"""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from cornered.engine.render.fonts import fonts_for, letters_not_in
from cornered.experiments.common.text import short, wrapped

Inches = tuple[float, float]

# Okabe and Ito's palette, without the yellow that fades on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, SKY_BLUE = COLOURS[0], COLOURS[5]
MARKERS = "os^DvPX*<>"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.45", "linestyle": "--", "linewidth": 0.9, "zorder": 1}
WIDTH = 6.5  # inches: a page's text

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


def label_rows(
    ax: Axes, places: Sequence[float], labels: Sequence[str], figures: Sequence[str]
) -> None:
    """A label to the left of each row, and its figure to the right."""
    ax.set_yticks(places, labels, **LITERAL)
    for place, figure in zip(places, figures, strict=True):
        text = figure.replace("-", "−")
        ax.text(1.03, place, text, transform=ax.get_yaxis_transform(), va="center", **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)


def draw_interval(
    ax: Axes, place: float, x: float, low: float, high: float, marker: str = "o"
) -> None:
    ax.plot([low, high], [place, place], color=BLUE, linewidth=1.6, solid_capstyle="butt")
    ax.plot([x], [place], marker, color=BLUE, markersize=5.5, clip_on=False, zorder=3)


def draw_win_rates(
    ax: Axes,
    places: Sequence[float],
    labels: Sequence[str],
    rows: Sequence[Any],
    players: int,
    *,
    as_bars: bool = False,
) -> None:
    """Each row has a `win_rate`, a `low` and a `high`. A dashed line marks an even share."""
    label_rows(ax, places, labels, [f"{row.win_rate:.1%}" for row in rows])
    figures = 100 * np.reshape([(row.win_rate, row.low, row.high) for row in rows], (-1, 3))
    if as_bars:
        errors = abs(figures.T[1:] - figures.T[0])
        ax.barh(places, figures.T[0], height=0.6, color=SKY_BLUE, xerr=errors, capsize=3)
    else:
        for place, (rate, low, high) in zip(places, figures, strict=True):
            draw_interval(ax, place, rate, low, high)
    ax.axvline(100 / players, **GUIDE)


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
