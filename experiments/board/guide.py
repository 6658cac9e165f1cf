"""Teaches a game under the options in force. The engine finds the choices in each picture."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cornered.engine.game import Game
from cornered.engine.games import rules_text
from cornered.engine.games.bright.components import MAX_DISTANCE
from cornered.engine.games.gotem.game import DOUBLE_TRAPS, MAX_SIZE, MIN_SIZE, MOST_TURNS
from cornered.engine.games.hands import MAX_COPIES
from cornered.engine.games.trapmove.game import READINGS
from cornered.engine.games.trapmove.moves import MAX_SIDE
from cornered.engine.internal import look_of, rule_sections
from cornered.engine.positions import Position
from cornered.engine.registry import load_game
from cornered.engine.render.scene import (
    BACKGROUND,
    CHALK,
    INK,
    NO_NOTES,
    SIDE,
    Grid,
    Look,
    Notes,
    board_shapes,
)
from cornered.engine.render.shapes import Box, Disc, Label, Scene, Shape, as_svg
from cornered.engine.state import State
from cornered.engine.util.specs import format_value

Json = dict[str, Any]

_LEGAL = "#0a8f83"  # as on the page
_CHOICES = {"chip2": READINGS, "double_trap": DOUBLE_TRAPS}
_OPTIONS = {
    "size": f"The squares along each side of the board: {MIN_SIZE} to {MAX_SIZE}.",
    "edge_counts": "Whether the rim beside your square adds a step to your move, as a wall does.",
    "max_turns": f"The game ends as a draw after so many turns: 1 to {MOST_TURNS:,}.",
    "double_trap": (
        "What happens if one wall traps the last two pawns: a draw, or whoever placed it wins, "
        "or loses."
    ),
    "open_hands": "Whether everyone sees every hand.",
    "hand": "How many cards or chips you hold: 1 to 3.",
    "mosaic": (
        f"The squares' colours, from the top row: {MIN_SIZE} to {MAX_SIZE} rows, each with as many "
        "letters. They are R, Y, G, B, or a dot for no colour."
    ),
    "deck": (
        f"Each card's name, its copies (0 to {MAX_COPIES:,}) and 1 to 4 instructions. These are "
        "wall any, wall red and the other colours, remove, move N and ghost N, with N from 0 to "
        f"{MAX_DISTANCE}."
    ),
    "width": f"The board's columns: 3 to {MAX_SIDE}.",
    "height": f"The board's rows: 3 to {MAX_SIDE}.",
    "chips": (
        f"How many of chips 1 to 5 are in the bag: 0 to {MAX_COPIES:,} each, and enough to fill "
        "every hand."
    ),
    "chip2": (
        "How chip 2 moves. With walk it is a knight that cannot jump, with jump a knight, and with "
        "rook it slides straight."
    ),
}


def title_of(game: Game) -> str:
    look = look_of(game)
    return game.name if look is None else look.title


def card_of(look: Look, name: str) -> Json:
    face = look.faces[name]
    return {"name": name, "lines": face.lines, "colour": face.paper}


def options_of(game: Game) -> list[Json]:
    is_ours = game.name in _PICTURES
    return [
        {
            "name": name,
            "value": format_value(value),
            "choices": _CHOICES.get(name),
            "help": _OPTIONS[name] if is_ours else "",
        }
        for name, value in game.options.items()
        if name != "players"
    ]


def sample_board(game: Game) -> str | None:
    """A few walls or chips show what kind of game it is. Setting them needs no compiling."""
    if look_of(game) is None:
        return None
    start = game.new_state(draw=False).position()
    if "walls" in start:  # these fit the smallest boards
        return _picture(game, start | {"walls": ["a1e", "a2n", "b2n", "b2e", "c1n"]})
    return _picture(game, start | {"blocked": ["a1", "b3", "c2"], "pawns": ["b2", "c3"]})


@functools.lru_cache(maxsize=16)
def guide_of(game: Game) -> Json:
    """A user's own game has only its options."""
    pictures = _PICTURES[game.name]() if game.name in _PICTURES else {}
    items = {"bright": _cards, "trapmove": _chips}.get(game.name)
    captions = {("brainy", "Your turn"): " In the picture, one wall gives two steps."}
    return {
        "title": title_of(game),
        "sections": [
            {
                "title": title,
                "text": text + captions.get((game.name, title), ""),
                "picture": pictures[title],
            }
            for title, text in rule_sections(game)
            if title in pictures
        ],
        "noun": getattr(look_of(game), "noun", ""),
        "items": list(items(game)) if items else [],
        "options": options_of(game),
    }


_Pictures = dict[str, str | None]  # by the title of each section of the rules that the page shows


def _got_em() -> _Pictures:
    small = load_game("brainy", size=3)
    start = small.new_state().position()
    before = start | {"pawns": ["a3", "c2"], "walls": ["b2e", "c1n"]}
    walled = start | {"pawns": [None, None], "walls": ["b2n", "b2e"]}
    return {
        "The goal": _picture(small, before | {"walls": ["b2e", "c1n", "c2n"]}, notes=Notes(before)),
        "Your turn": None,
        "Names": _picture(small, walled, _names(small, ["a1", "b2", "b2n", "b2e"])),
        "Traps and endings": None,
    }


def _brainy() -> _Pictures:
    state = _set_up(load_game("brainy", size=5), pawns=["c3", "d3"])
    return _got_em() | {"Your turn": _choices(state, "wall c3n")}


def _bright() -> _Pictures:
    titles = "wall red, wall any", "move 2", "ghost 2", "remove"
    return _got_em() | {title: _instruction(title.partition(",")[0]) for title in titles}


def _trapmove() -> _Pictures:
    small = load_game("trapmove", width=3, height=3)
    start = small.new_state(draw=False).position()
    stuck = start | {"pawns": ["c3", "a1"], "blocked": ["a2", "b2", "b1", "b3", "c2"]}
    moved = start | {"pawns": ["b2", "c3"], "blocked": ["a1"]}
    return {
        "The goal": _picture(small, stuck),
        "Your turn": _picture(small, moved, notes=Notes(start | {"pawns": ["a1", "c3"]})),
        "Names": _picture(small, start, _names(small, ["a1", "b2", "c1", "c3"])),
    }


_PICTURES = {"brainy": _brainy, "bright": _bright, "trapmove": _trapmove}


def _cards(game: Game) -> Iterator[Json]:
    for name, copies, text in rules_text.cards(game):
        yield card_of(_look(game), name) | {"copies": copies, "text": text, "picture": None}


def _chips(game: Game) -> Iterator[Json]:
    small = load_game("trapmove", width=5, height=5, hand=1, chip2=game.options["chip2"])
    for name, copies, text in rules_text.chips(game):
        state = _set_up(small, pawns=["c3", "e1"], blocked=["c4", "d4"], hands=[[name], ["chip1"]])
        more = {"copies": copies, "text": text, "picture": _choices(state)}
        yield card_of(_look(game), name) | more


def _instruction(instruction: str) -> str:
    mosaic = ("YBGYB", "GYBRY", "BGYBG", "YRGYB", "GBYBG")
    small = load_game("bright", mosaic=mosaic, hand=1, deck=[("card", 2, [instruction])])
    walls = [] if instruction.startswith("wall") else ["c3n", "b3e"]
    return _choices(_set_up(small, pawns=["c3", "e1"], walls=walls), "card card")


def _look(game: Game) -> Look:
    look = look_of(game)
    assert look is not None
    return look


def _set_up(game: Game, **changes: object) -> State:
    return game.from_position({**game.new_state(0).position(), **changes}, 0)


def _choices(state: State, *actions: str) -> str:
    """The position after these actions, with a mark on the place of each legal action."""
    game = state.game
    for name in actions:
        state.apply(game.parse_action(name))
    position, grid = state.position(), Grid(_look(game))
    places = {game.action_name(action).partition(" ")[2] for action in state.legal_actions()}
    marks = [
        Disc(*grid.centre(place), grid.cell // 5 + rim, colour)
        for place in sorted(places - {"", *position["pawns"]})
        for rim, colour in ((3, CHALK), (0, _LEGAL))
    ]
    return _picture(game, position, marks)


def _names(game: Game, places: Sequence[str]) -> Iterator[Shape]:
    for place in places:
        x, y = Grid(_look(game)).centre(place)
        if place[-1] in "ne":  # beside the groove, on the side that is away from its square
            x, y = (x, y - 44) if place.endswith("n") else (x + 72, y)
            yield Box(x - 58, y - 32, 116, 64, INK, 10)
        yield Label(x, y, place, 48, CHALK if place[-1] in "ne" else INK, is_bold=True)


def _picture(
    game: Game, position: Position, marks: Iterable[Shape] = (), notes: Notes = NO_NOTES
) -> str:
    return as_svg(
        Scene(SIDE, SIDE, BACKGROUND, [*board_shapes(_look(game), position, notes), *marks])
    )
