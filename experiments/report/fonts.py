"""Finds installed fonts for the letters that Matplotlib's own font lacks."""

import functools

import matplotlib
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text


def add_fallback_fonts(ax: Axes) -> None:
    texts = ax.findobj(Text)
    lacking = _lacking("".join(text.get_text() for text in texts))
    for text in texts:
        if not lacking.isdisjoint(text.get_text()):
            text.set_fontfamily([*matplotlib.rcParams["font.family"], *_fallbacks(lacking)[0]])


def undrawable(text: str) -> str:
    """The letters that no installed font has."""
    return "".join(sorted(_fallbacks(_lacking(text))[1]))


def _lacking(text: str) -> frozenset[str]:
    return _not_in(findfont(FontProperties()), frozenset(filter(str.isprintable, text)))


def _not_in(font_file: str, letters: frozenset[str]) -> frozenset[str]:
    font = get_font(font_file)
    return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))


@functools.lru_cache(maxsize=64)
def _fallbacks(letters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Families that have these letters, and the letters that are left."""
    families = []
    for font in sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        is_regular = font.style == "normal" and font.weight in (400, 500, "normal")
        # "Last Resort" has a box for every letter.
        if letters and is_regular and "LastResort" not in font.name.replace(" ", ""):
            try:
                left = _not_in(font.fname, letters)
            except (OSError, RuntimeError):  # removed or damaged since Matplotlib listed it
                continue
            if left != letters:
                families.append(font.name)
            letters = left
    return families, letters
