"""Paints a scene with Pillow, in the font that Pillow carries if that has the letters.

Pillow draws curves with jagged edges and text slowly, so each outline is made once, as a smooth
stencil, and paint goes through it.
"""

import functools
import itertools
import unicodedata

from PIL import Image, ImageDraw, ImageFont

from cornered.engine.render.shapes import Box, Disc, Label, Scene

_OVERSAMPLING = 4
_SMALLEST_TEXT = 9
_ALIGNMENTS = {"left": 0, "centre": 1, "right": 2}  # halves of the width that lie left of x

_Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def paint(scene: Scene) -> Image.Image:
    image = Image.new("RGB", (scene.width, scene.height), scene.background)
    for shape in scene.shapes:
        match shape:
            case Box(x, y, width, height, colour, 0):
                image.paste(colour, (x, y, x + width, y + height))
            case Box(x, y, width, height, colour, radius):
                image.paste(colour, (x, y), _rounded(width, height, radius))
            case Disc(x, y, radius, colour):
                stencil = _rounded(2 * radius, 2 * radius, radius)
                image.paste(colour, (x - radius, y - radius), stencil)
            case Label(x, y, text, size, colour, align, room, is_bold):
                stencil = _lettering(text, size, room, is_bold)
                left = x - stencil.width * _ALIGNMENTS[align] // 2
                image.paste(colour, (left, y - stencil.height // 2), stencil)
    return image


@functools.lru_cache(maxsize=256)
def _rounded(width: int, height: int, radius: int) -> Image.Image:
    stencil = Image.new("L", (width * _OVERSAMPLING, height * _OVERSAMPLING))
    corners = (0, 0, stencil.width - 1, stencil.height - 1)
    ImageDraw.Draw(stencil).rounded_rectangle(corners, radius * _OVERSAMPLING, fill=255)
    return stencil.reduce(_OVERSAMPLING)


@functools.lru_cache(maxsize=2048)
def _lettering(text: str, size: int, room: int | None, is_bold: bool) -> Image.Image:
    text = unicodedata.normalize("NFC", text)
    files = _font_files(text)
    text = "".join(c if text.isascii() or c in files else "?" for c in text)
    if room is not None:
        text, size = _fitted(text, size, room, files)
    length, large = _width(text, size, files), size * _OVERSAMPLING
    stencil = Image.new("L", ((int(length) + 2) * _OVERSAMPLING, 2 * large))
    x, stroke = (stencil.width - length * _OVERSAMPLING) / 2, max(1, large // 40) if is_bold else 0
    for run, font in _runs(text, large, files):
        ImageDraw.Draw(stencil).text((x, large), run, 255, font, "lm", stroke_width=stroke)
        x += font.getlength(run)
    return stencil.reduce(_OVERSAMPLING)


def _font_files(text: str) -> dict[str, str]:
    """By letter. Pillow's own font has little but ASCII, and needs no file."""
    if text.isascii():
        return {}
    from cornered.engine.render.fonts import fonts_for  # slow to import

    return {letter: font.fname for letter, font in fonts_for(frozenset(f"{text}?.")).items()}


def _runs(text: str, size: int, files: dict[str, str]) -> list[tuple[str, _Font]]:
    """The text, cut wherever the font changes."""
    return [("".join(run), _font(file, size)) for file, run in itertools.groupby(text, files.get)]


def _fitted(text: str, size: int, room: int, files: dict[str, str]) -> tuple[str, int]:
    """Shrink the text, then cut out its middle, since names often differ only at the end."""
    while size > _SMALLEST_TEXT and _width(text, size, files) > room:
        size -= 1
    cut, kept = text, len(text) // 2
    while kept and _width(cut, size, files) > room:
        kept -= 1
        cut = f"{text[:kept]}...{text[len(text) - kept :]}"
    return cut, size


def _width(text: str, size: int, files: dict[str, str]) -> float:
    runs = _runs(text, size * _OVERSAMPLING, files)
    return sum(font.getlength(run) for run, font in runs) / _OVERSAMPLING


@functools.cache
def _font(file: str | None, size: int) -> _Font:
    return ImageFont.load_default(size) if file is None else ImageFont.truetype(file, size)
