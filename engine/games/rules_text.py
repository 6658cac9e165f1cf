"""The three games' rules in words, under the options in force. The board adds pictures to them."""

from collections.abc import Iterator, Sequence

from cornered.engine.game import Game
from cornered.engine.util.printing import counted

Sections = Iterator[tuple[str, str]]  # a title and a paragraph

_SQUARES = "A square's name is its column's letter and its row's number: a1 is at the bottom left."
_TRAP = (
    "Be the last pawn on the board. A pawn is trapped, and leaves the board at once, when its "
    "square has a wall or the board's rim on all four sides."
)
_STEP = "A step goes up, down, left or right. Walls and pawns block the way."
_DOUBLE_TRAPS = {
    "draw": "the game is a draw",
    "mover_wins": "whoever placed it wins",
    "mover_loses": "whoever placed it loses",
}
_INSTRUCTIONS = {
    "wall": (
        "wall red, wall any",
        "Put a wall in an empty groove beside a square of that colour, or in any empty groove. You "
        "must, even if it traps you. If no groove fits, skip this.",
    ),
    "move": ("move 2", f"Take up to so many steps, or stay. {_STEP}"),
    "ghost": (
        "ghost 2",
        f"Take up to so many steps, or stay. {_STEP} But one step may pass a wall.",
    ),
    "remove": ("remove", "Take any one wall off the board, or keep them all."),
}
_CHIP2 = {
    "walk": (
        "An L: two squares one way and one across, in either order. It cannot jump, so both "
        "squares that it crosses must be free."
    ),
    "jump": "An L: two squares one way and one across, over anything.",
    "rook": "Straight, for any distance, over free squares.",
}


def brainy(game: Game) -> Sections:
    rim = "counts as a wall here" if game.options["edge_counts"] else "adds no step"
    yield "The goal", _TRAP
    yield (
        "Your turn",
        "Put a wall in any empty groove. Then move your pawn, or stay. You may take one step, and "
        f"one more for each wall around your square. The rim {rim}. {_STEP}",
    )
    yield from _grooves_and_endings(game, game.options["size"])


def bright(game: Game) -> Sections:
    deck, mosaic = game.options["deck"], game.options["mosaic"]
    verbs = {step.split()[0] for _, copies, steps in deck if copies for step in steps}
    yield "The goal", _TRAP
    yield (
        "Your turn",
        f"You hold {_hand(game, 'card')}. Play one, and do what it says, in order. Then draw a new "
        "card. When the deck is empty, the discards are shuffled into a new one.",
    )
    yield from (section for verb, section in _INSTRUCTIONS.items() if verb in verbs)
    yield from _grooves_and_endings(game, len(mosaic), "card NAME, ")
    yield (
        "Colours",
        "R is red, Y yellow, G green and B blue, and a dot has no colour. A diagram has them in "
        "small letters. From the top row:\n" + "\n".join(mosaic),
    )
    yield "Cards", _listed(cards(game))


def trapmove(game: Game) -> Sections:
    yield (
        "The goal",
        "Be the last pawn on the board. You are out when your turn comes and none of your chips "
        "has a move. There are no draws.",
    )
    yield (
        "Your turn",
        f"First, everyone puts a pawn on a free square. You then hold {_hand(game, 'chip')}. In "
        "your turn, choose a chip and move as it says. The chip stays on the square that you "
        "left, and blocks it for good. Then draw a new chip, if the bag has any. You cannot pass.",
    )
    yield "Names", f"{_SQUARES} So chip3 c2 means a move to c2 with chip 3."
    yield (
        "Board and actions",
        f"{_board(game, game.options['width'], game.options['height'])} A # is a blocked square, "
        "and a dot a free one. A move must end on a free square, and a diagonal may pass between "
        "two blocked ones. Actions are written as start b2 "
        "and chip3 c2.",
    )
    yield "Chips", _listed(chips(game))


def cards(game: Game) -> list[tuple[str, int, str]]:
    """Each one's name, its copies and what it does."""
    return [(name, n, f"{in_words(steps)}.") for name, n, steps in game.options["deck"] if n]


def chips(game: Game) -> list[tuple[str, int, str]]:
    moves = (
        "One step in any of the 8 directions.",
        _CHIP2[game.options["chip2"]],
        _CHIP2["jump"],
        "Diagonally, for any distance, over free squares.",
        "Straight or diagonally, for any distance, over free squares.",
    )
    return [chip for chip in zip(game.items, game.options["chips"], moves, strict=True) if chip[1]]


def in_words(instructions: Sequence[str]) -> str:
    text = ", then ".join(map(_one_in_words, instructions))
    return text[0].upper() + text[1:]


def _one_in_words(instruction: str) -> str:
    verb, _, detail = instruction.partition(" ")
    if verb == "wall":
        return "place a wall" if detail == "any" else f"place a wall beside a {detail} square"
    if verb == "remove":
        return "remove a wall or keep them all"
    reach = f" up to {counted(int(detail), 'step')}" if detail else " your pawn, or stay"
    return f"move{reach}{', through one wall if you like' * (verb == 'ghost')}"


def _grooves_and_endings(game: Game, size: int, more_actions: str = "") -> Sections:
    yield (
        "Names",
        f"{_SQUARES} Walls stand in the grooves between squares. b2n is the groove north of b2, "
        "which is above it, and b2e the one east of it. So b2n lies between b2 and b3.",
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
    )
    removing = ", remove b2n, keep" * bool(bonus or more_actions)
    yield (
        "Board and actions",
        f"{_board(game, size, size)} Walls are | and ---. A turn is several actions, which are "
        f"written as {more_actions}wall b2n, move c3{removing}. A move names the square where it "
        "ends, so to stay, name your own.",
    )


def _board(game: Game, width: int, height: int) -> str:
    return (
        f"The board has {width} columns and {height} rows. The {game.num_players} seats take "
        "turns, from seat 0. In a diagram, (0) is the pawn of seat 0."
    )


def _hand(game: Game, noun: str) -> str:
    seen = "everyone sees" if game.options["open_hands"] else "only you see"
    return f"{counted(game.options['hand'], noun)}, which {seen}"


def _listed(items: list[tuple[str, int, str]]) -> str:
    return "\n".join(f"{name} ({copies:,} in all): {text}" for name, copies, text in items)
