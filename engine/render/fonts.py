"""Finds installed fonts for letters that a picture's own font lacks. It imports Matplotlib."""

import functools

from matplotlib.font_manager import FontEntry, fontManager, get_font


def letters_not_in(font_file: str, letters: frozenset[str]) -> frozenset[str]:
    font = get_font(font_file)
    return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))


@functools.lru_cache(maxsize=64)
def fonts_for(letters: frozenset[str]) -> dict[str, FontEntry]:
    """The first font that has each letter. A letter that none has is left out."""
    found: dict[str, FontEntry] = {}
    for font in sorted(fontManager.ttflist, key=_preference):
        is_regular = font.style == "normal" and font.weight in (400, 500, "normal")
        # "Last Resort" has a box for every letter.
        if letters and is_regular and "LastResort" not in font.name.replace(" ", ""):
            try:
                left = letters_not_in(font.fname, letters)
            except (OSError, RuntimeError):  # removed or damaged since Matplotlib listed it
                continue
            found |= dict.fromkeys(letters - left, font)
            letters = left
    return found


def _preference(font: FontEntry) -> tuple[bool, bool, bool, str]:
    """Matplotlib's own font comes first, because it is the same on every machine."""
    return font.name != "DejaVu Sans", "Sans" not in font.name, font.stretch != "normal", font.name
