"""Brainy's kernels. A turn is a wall, any removes that it earns, and then a move."""

from cornered.engine.games.gotem import board
from cornered.engine.games.gotem.board import BoardRules, BoardState, Maze
from cornered.engine.games.gotem.features import observe_board, observe_turn
from cornered.engine.jit.bits import Bitboard, popcount
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array, Bool
from cornered.engine.jit.rng import Rng
from cornered.engine.kernels import interface
from cornered.engine.kernels.seats import is_over


class Rules(BoardRules):
    edge_counts: Bool


class State(BoardState):
    has_walled: Bool  # whether this turn's wall is placed


@kernel
def stride(rules: Rules, state: Maze, pawn: Bitboard) -> int:
    """How far a pawn may move: 1 plus the walls around its square."""
    if rules.edge_counts:
        return 5 - board.exits(state, pawn)
    return 1 + popcount(board.step(pawn, board.walls(rules, state)))


@kernel
def destinations(rules: Rules, state: State, seat: int) -> Bitboard:
    pawn = state.pawns[seat]
    # No pawn that is in has a longer stride, and the cap lets the compiler drop a loop.
    return board.walk(state, pawn, min(stride(rules, state, pawn), 4))


@kernel
def end_turn(rules: Rules, state: State) -> None:
    state.has_walled = False
    board.end_turn(rules, state)


@kernel
def after_wall(rules: Rules, state: State) -> None:
    state.has_walled = True
    if board.trap(rules, state) and board.is_turn_cut_short(state):
        end_turn(rules, state)


@interface.legal_actions.register(Rules)
def legal_actions(rules: Rules, state: State, actions: Array) -> int:
    if not state.has_walled:
        return board.list_grooves(rules, board.open_grooves(state), 0, actions)
    if state.bonus:
        return board.list_removes(rules, state, actions)
    return board.list_moves(rules, destinations(rules, state, state.player), actions)


@interface.mark_legal.register(Rules)
def mark_legal(rules: Rules, state: State, words: Array) -> None:
    if not state.has_walled:
        board.mark_grooves(rules, board.open_grooves(state), 0, words)
    elif state.bonus:
        board.mark_removes(rules, state, words)
    else:
        board.mark_moves(rules, destinations(rules, state, state.player), words)


@interface.apply.register(Rules)
def apply(rules: Rules, state: State, action: int) -> None:
    board.change_board(rules, state, action)
    if not state.has_walled:
        after_wall(rules, state)
    elif state.bonus:
        state.bonus -= 1
    else:
        end_turn(rules, state)


@interface.resign.register(Rules)
def resign(rules: Rules, state: State) -> None:
    board.put_player_out(state)
    end_turn(rules, state)


@interface.play_random.register(Rules)
def play_random(rules: Rules, state: State, rng: Rng) -> int:
    if not state.has_walled:
        action = board.random_wall(rules, state, board.open_grooves(state), rng)
        after_wall(rules, state)
    elif state.bonus:
        action = board.random_remove(rules, state, rng)
        state.bonus -= 1
    else:
        action = board.random_move(rules, state, destinations(rules, state, state.player), rng)
        end_turn(rules, state)
    return action


@interface.actions_left.register(Rules)
def actions_left(rules: Rules, state: State) -> int:
    return 2 - state.has_walled + state.bonus


@interface.observe.register(Rules)
def observe(rules: Rules, state: State, seat: int, out: Array) -> None:
    at = observe_turn(rules, state, seat, out, observe_board(rules, state, seat, out))
    out[at] = not is_over(state) and not state.has_walled
    out[at + 1] = not is_over(state)
