"""Turns a drawing into files that a paper can use: real text, embedded fonts and no dates."""

import io
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from cornered.experiments.report.drawing import Inches

_METADATA: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"Date": None, "Creator": None, "Type": None, "Format": None},
    "pdf": {"CreationDate": None},
}
# For letters that Matplotlib's own font lacks, as far as the machine has them.
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")


def images(draw: Callable[[Axes], None], size: Inches, formats: Iterable[str]) -> dict[str, bytes]:
    """One drawing in each of the formats."""
    installed = {font.name for font in fontManager.ttflist}
    fallbacks = [name for name in _FALLBACK_FONTS if name in installed]
    style: Any = {
        "font.family": [*matplotlib.rcParams["font.family"], *fallbacks],
        "text.usetex": False,
        "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        "svg.fonttype": "none",
        "svg.hashsalt": "cornered",
    }
    files = {}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # it is drawn as a box
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.subplots())
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # one layout serves all formats
        for kind in formats:
            file = io.BytesIO()
            dpi = 300 if max(size) < 12 else 150
            figure.savefig(file, format=kind, dpi=dpi, metadata=_METADATA[kind])
            files[kind] = file.getvalue()
    return files
