"""The few shapes of which every picture is made, and their SVG, which needs no script or font.

Lengths are pixels from the top left, and colours are `#rrggbb`. Later shapes cover earlier ones.
"""

from html import escape
from typing import Literal, NamedTuple

_ANCHORS = {"left": "start", "centre": "middle", "right": "end"}
_LETTER_WIDTH = 0.52  # of the size: a guess, since the viewer chooses the font
_MOST_SQUEEZE = 1.5


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    colour: str
    radius: int = 0  # of the corners


class Disc(NamedTuple):
    x: int  # of the centre
    y: int
    radius: int
    colour: str


class Label(NamedTuple):
    """One line of text, which may be a user's: a painter must never read it as markup."""

    x: int
    y: int  # of the line's middle
    text: str
    size: int
    colour: str
    align: Literal["left", "centre", "right"] = "centre"
    room: int | None = None  # the greatest width; a painter cuts what is wider
    is_bold: bool = False


Shape = Box | Disc | Label


class Scene(NamedTuple):
    width: int
    height: int
    background: str
    shapes: list[Shape]


def as_svg(scene: Scene) -> str:
    size = f'width="{scene.width}" height="{scene.height}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {scene.width} {scene.height}" '
        f'{size} font-family="Helvetica, Arial, sans-serif">'
        f'<rect {size} fill="{scene.background}"/>{"".join(map(_element, scene.shapes))}</svg>'
    )


def _element(shape: Shape) -> str:
    match shape:
        case Box(x, y, width, height, colour, radius):
            size = f'width="{width}" height="{height}" rx="{radius}"'
            return f'<rect x="{x}" y="{y}" {size} fill="{colour}"/>'
        case Disc(x, y, radius, colour):
            return f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{colour}"/>'
        case Label():
            return _text(shape)


def _text(label: Label) -> str:
    text = "".join(filter(str.isprintable, label.text))  # XML cannot hold control characters
    extras = ' font-weight="bold"' if label.is_bold else ""
    if label.room is not None and len(text) > (fit := label.room / (_LETTER_WIDTH * label.size)):
        kept = int(fit * _MOST_SQUEEZE) // 2
        if len(text) > 2 * kept + 1:  # names often differ only at the end
            text = f"{text[:kept]}…{text[len(text) - kept :]}"
        extras += f' textLength="{label.room}" lengthAdjust="spacingAndGlyphs"'
    return (
        f'<text x="{label.x}" y="{label.y + round(0.35 * label.size)}" font-size="{label.size}" '
        f'fill="{label.colour}" text-anchor="{_ANCHORS[label.align]}"{extras}>{escape(text)}</text>'
    )
