"""Turns a drawing into files that a paper can use: real text, embedded fonts and no dates."""

import io
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cornered.experiments.report.fonts import add_fallback_fonts
from cornered.experiments.report.style import Inches

_METADATA: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"Date": None, "Creator": None, "Type": None, "Format": None},
    "pdf": {"CreationDate": None},
}


def images(draw: Callable[[Axes], None], size: Inches, formats: Iterable[str]) -> dict[str, bytes]:
    """One drawing in each of the formats."""
    style: Any = {
        "text.usetex": False,
        "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        "svg.fonttype": "none",
        "svg.hashsalt": "cornered",
    }
    files = {}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # it is drawn as a box
        figure = Figure(figsize=size, layout="constrained")
        ax = figure.subplots()
        draw(ax)
        add_fallback_fonts(ax)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # one layout serves all formats
        for kind in formats:
            file = io.BytesIO()
            dpi = 300 if max(size) < 12 else 150
            figure.savefig(file, format=kind, dpi=dpi, metadata=_METADATA[kind])
            files[kind] = file.getvalue()
    return files
