"""Teaches a game under the options in force. The engine finds the choices in each picture."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cornered.engine.game import Game
from cornered.engine.games.bright.components import MAX_DISTANCE
from cornered.engine.games.gotem.game import DOUBLE_TRAPS, MAX_SIZE, MIN_SIZE, MOST_TURNS
from cornered.engine.games.hands import MAX_COPIES
from cornered.engine.games.trapmove.game import READINGS
from cornered.engine.games.trapmove.moves import MAX_SIDE
from cornered.engine.internal import look_of
from cornered.engine.positions import Position
from cornered.engine.registry import load_game
from cornered.engine.render.board import SIDE, Grid, board_shapes
from cornered.engine.render.look import BACKGROUND, CHALK, INK, NO_NOTES, Look, Notes
from cornered.engine.render.shapes import Box, Disc, Label, Scene, Shape
from cornered.engine.render.svg import as_svg
from cornered.engine.state import State
from cornered.engine.util.specs import format_value
from cornered.experiments.board.commentary import in_words
from cornered.experiments.common.text import counted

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
_DOUBLE_TRAPS = {
    "draw": "the game is a draw",
    "mover_wins": "whoever placed it wins",
    "mover_loses": "whoever placed it loses",
}
_CHIP_MOVES = {
    "king's step": "One step in any of the 8 directions.",
    "knight's walk": (
        "An L: two squares one way and one across, in either order. It cannot jump, so both "
        "squares that it crosses must be free."
    ),
    "knight's jump": "An L: two squares one way and one across, over anything.",
    "rook's slide": "Straight, for any distance, over free squares.",
    "bishop's slide": "Diagonally, for any distance, over free squares.",
    "queen's slide": "Straight or diagonally, for any distance, over free squares.",
}
_SQUARES = "A square's name is its column's letter and its row's number: a1 is at the bottom left."


def title_of(game: Game) -> str:
    look = look_of(game)
    return game.name if look is None else look.title


def card_of(look: Look, name: str) -> Json:
    face = look.faces[name]
    return {"name": name, "lines": face.lines, "colour": face.paper}


def options_of(game: Game) -> list[Json]:
    is_ours = game.name in _SECTIONS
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
    sections = _SECTIONS[game.name](game) if game.name in _SECTIONS else ()
    items = {"bright": _cards, "trapmove": _chips}.get(game.name)
    return {
        "title": title_of(game),
        "sections": [dict(zip(("title", "text", "picture"), s, strict=True)) for s in sections],
        "noun": getattr(look_of(game), "noun", ""),
        "items": list(items(game)) if items else [],
        "options": options_of(game),
    }


_Section = tuple[str, str, str | None]


def _brainy(game: Game) -> Iterator[_Section]:
    small = load_game("brainy", size=5)
    rim = "counts as a wall here" if game.options["edge_counts"] else "adds no step"
    yield _trap()
    yield (
        "Your turn",
        "Put a wall in any empty groove. Then move your pawn, or stay. You may take one step, and "
        f"one more for each wall around your square. The rim {rim}. A step goes up, down, left or "
        "right. Walls and pawns block the way. In the picture, one wall gives two steps.",
        _choices(_set_up(small, pawns=["c3", "d3"]), "wall c3n"),
    )
    yield from _grooves_and_endings(game)


def _bright(game: Game) -> Iterator[_Section]:
    verbs = {
        step.split()[0] for _, copies, steps in game.options["deck"] if copies for step in steps
    }
    yield _trap()
    yield (
        "Your turn",
        f"You hold {_hand(game, 'card')}. Play one, and do what it says, in order. Then draw a new "
        "card. When the deck is empty, the discards are shuffled into a new one.",
        None,
    )
    for verb, title, text, instruction in (
        ("wall", "wall red, wall any", _WALL, "wall red"),
        ("move", "move 2", _MOVE, "move 2"),
        (
            "ghost",
            "ghost 2",
            "Move in the same way, but one step may pass through a wall.",
            "ghost 2",
        ),
        ("remove", "remove", "Take any one wall off the board, or keep them all.", "remove"),
    ):
        if verb in verbs:
            yield title, text, _instruction(instruction)
    yield from _grooves_and_endings(game)


_WALL = (
    "Put a wall in an empty groove beside a square of that colour, or in any empty groove. You "
    "must, even if it traps you."
)
_MOVE = (
    "Take up to so many steps, or stay. A step goes up, down, left or right. Walls and pawns "
    "block the way."
)


def _trapmove(game: Game) -> Iterator[_Section]:
    small = load_game("trapmove", width=3, height=3)
    start = small.new_state(draw=False).position()
    stuck = start | {"pawns": ["c3", "a1"], "blocked": ["a2", "b2", "b1", "b3", "c2"]}
    yield (
        "The goal",
        "Be the last pawn on the board. You are out when your turn comes and none of your chips "
        "has a move. There are no draws.",
        _picture(small, stuck),
    )
    moved = start | {"pawns": ["b2", "c3"], "blocked": ["a1"]}
    yield (
        "Your turn",
        f"First, everyone puts a pawn on a free square. You then hold {_hand(game, 'chip')}. In "
        "your turn, choose a chip and move as it says. The chip stays on the square that you "
        "left, and blocks it for good. Then draw a new chip, if the bag has any. You cannot pass.",
        _picture(small, moved, notes=Notes(start | {"pawns": ["a1", "c3"]})),
    )
    yield (
        "Names",
        f"{_SQUARES} So chip3 f7 means a move to f7 with chip 3.",
        _picture(small, start, _names(small, ["a1", "b2", "c1", "c3"])),
    )


_SECTIONS = {"brainy": _brainy, "bright": _bright, "trapmove": _trapmove}


def _trap() -> _Section:
    small = load_game("brainy", size=3)
    before = small.new_state().position() | {"pawns": ["a3", "c2"], "walls": ["b2e", "c1n"]}
    return (
        "The goal",
        "Be the last pawn on the board. A pawn is trapped, and is out at once, when its square "
        "has a wall or the board's rim on all four sides.",
        _picture(small, before | {"walls": ["b2e", "c1n", "c2n"]}, notes=Notes(before)),
    )


def _grooves_and_endings(game: Game) -> Iterator[_Section]:
    small = load_game("brainy", size=3)
    walled = small.new_state().position() | {"pawns": [None, None], "walls": ["b2n", "b2e"]}
    yield (
        "Names",
        f"{_SQUARES} Walls stand in the grooves between squares. b2n is the groove north of b2, "
        "which is above it, and b2e the one east of it. So c3n lies between c3 and c4.",
        _picture(small, walled, _names(small, ["a1", "b2", "b2n", "b2e"])),
    )
    options = game.options
    bonus = "For each pawn that you trap, you may remove one wall at once. " * (
        game.num_players > 2
    )
    yield (
        "Traps and endings",
        f"You can trap yourself. Pawns do not count as walls, and a pawn that is shut in two or "
        f"more squares is still in. {bonus}If one wall traps the last two pawns, "
        f"{_DOUBLE_TRAPS[options['double_trap']]}. After {counted(options['max_turns'], 'turn')}, "
        "the game is a draw among the pawns that are left.",
        None,
    )


def _cards(game: Game) -> Iterator[Json]:
    for name, copies, instructions in game.options["deck"]:
        if copies:
            text = f"{in_words(instructions)}."
            yield card_of(_look(game), name) | {"copies": copies, "text": text, "picture": None}


def _chips(game: Game) -> Iterator[Json]:
    small = load_game("trapmove", width=5, height=5, hand=1, chip2=game.options["chip2"])
    for name, copies in zip(game.items, game.options["chips"], strict=True):
        if copies:
            card, hands = card_of(_look(game), name), [[name], ["chip1"]]
            state = _set_up(small, pawns=["c3", "e1"], blocked=["c4", "d4"], hands=hands)
            text = _CHIP_MOVES[card["lines"][0]]
            yield card | {"copies": copies, "text": text, "picture": _choices(state)}


def _hand(game: Game, noun: str) -> str:
    seen = "everyone sees" if game.options["open_hands"] else "only you see"
    return f"{counted(game.options['hand'], noun)}, which {seen}"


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
