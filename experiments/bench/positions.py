"""The seeded positions on which move generation and trap detection are timed."""

import random
from collections.abc import Iterator
from typing import Any

from cornered.engine.game import Game
from cornered.engine.games.gotem import board
from cornered.engine.positions import write_position
from cornered.engine.state import State
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import derive_seed
from cornered.engine.view import View

# The record for the kernels, and the same moment as a position for plain Python.
Case = tuple[Any, dict[str, Any]]

_MOST_MISSES = 1000


def mid_game_states(game: Game, count: int, seed: int) -> Iterator[State]:
    """From each of so many random games, one moment after its first quarter."""
    rng, misses = random.Random(derive_seed(seed, "bench")), 0
    while count:
        if (misses := misses + 1) > _MOST_MISSES:
            raise CorneredError("games under these rules are too short to have a middle")
        state = game.new_state(rng.getrandbits(64))
        ending = state.clone()
        while not ending.is_over:
            ending.apply(rng.choice(ending.legal_actions()))
        history = ending.history
        if (quarter := len(history) // 4) >= game.num_players:  # so every piece is placed
            for _, action in history[: rng.randrange(quarter, len(history))]:
                state.apply(action)
            yield state
            count, misses = count - 1, 0


def mid_game_views(game: Game, seed: int) -> list[View]:
    """For searches: those of 100 such states that leave a choice."""
    states = mid_game_states(game, 100, seed)
    return [state.view(state.player or 0) for state in states if len(state.legal_actions()) > 1]


def movegen_case(state: State) -> Case:
    return state.kernel_state(), state.position()


def trap_case(state: State, rng: random.Random) -> Case:
    """The moment before a trap is detected; in a state, nobody is ever trapped and still in.

    In TrapMove the turn passes with no move made. In Got 'Em! a wall lands beside a pawn.
    """
    game, record = state.game, state.kernel_state()
    if game.name == "trapmove":
        record.player = 1 - record.player
    else:
        pawn = int(rng.choice(record.pawns[: game.num_players]))
        sides = [("open_north", pawn), ("open_north", pawn >> board.STRIDE)]
        sides += [("open_east", pawn), ("open_east", pawn >> 1)]
        field, groove = rng.choice([side for side in sides if int(record[side[0]]) & side[1]])
        record[field] = int(record[field]) ^ groove
    return record, write_position(game, record)
