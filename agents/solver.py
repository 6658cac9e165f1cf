"""`solve`: the exact value of a position, for two players and no chance, and a turn that gets it.

A depth-first proof shows that one seat can, or cannot, reach a target value. It is a null-window
test (Pearl, 1980) with enhanced transposition cutoffs (Plaat et al., 1996). A frame branches on
pairs of actions where a seat acts twice in a row. Whole turns can be ordered far better than half
turns, and one that leads to a known position saves a new proof.
"""

from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple

import numpy as np

from cornered.agents.search.budget import (
    LONGEST_MS,
    UNLIMITED,
    allocating,
    checked_bytes,
    run_in_slices,
)
from cornered.engine.game import Game
from cornered.engine.internal import new_states, rules_array, state_array
from cornered.engine.jit.bits import NOTHING, ONE, bit_length, select, signed, unsigned
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import assign, local_copy, prefetch, words
from cornered.engine.jit.record import Array, Bool, Float32, Int16, Int64, Record, UInt64
from cornered.engine.jit.rng import Rng, hash_word, scale_below
from cornered.engine.kernels.interface import (
    apply,
    canonicalise,
    legal_actions,
    promise,
    take_plain_win,
)
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import BaseRules, BaseState, is_over
from cornered.engine.state import State
from cornered.engine.util.checks import check_float, check_int
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.view import View

LOSS, DRAW, WIN = -1, 0, 1
_WAYS = 8
_DATA_BITS = 10
_SECOND_HASH = unsigned(0x9E3779B97F4A7C15)
MAX_PLY = 256  # more turns than the longest game of Brainy or TrapMove
OPEN, REACHED, MISSED, TOO_DEEP = range(4)
_MOST_BRANCHES = 1 << 20  # on the whole stack; the pages that are never reached cost nothing
_NO_LEAD = -1


class Address(Record):
    line: Int64  # the index of its first entry
    check: UInt64


def new_table(size: int) -> Array:
    """Of proven bounds: one word an entry, eight entries a cache line.

        check: 54 bits | effort: 6 | upper + 1: 2 | lower + 1: 2

    The line and the check come from separate hashes, so the chance that a lookup finds another
    position's entry is about 2**-50, however large the table is.
    """
    entries = np.zeros(size // 8, np.uint64)
    aligned = entries[-entries.ctypes.data // 8 % _WAYS :]
    return aligned[: len(aligned) // _WAYS * _WAYS]


@kernel
def locate(rules: BaseRules, state: BaseState, table: Array, address: Address) -> None:
    canonical = local_copy(state)
    canonicalise(rules, canonical)
    first, second = NOTHING, _SECOND_HASH
    for word in words(canonical):
        first, second = hash_word(first, word), hash_word(second, word)
    address.line = _WAYS * scale_below(first, len(table) // _WAYS)
    address.check = second >> _DATA_BITS | ONE  # never zero, which marks a free entry
    prefetch(table, address.line)


@kernel
def bounds(table: Array, address: Address) -> tuple[int, int]:
    """The least and the most that the position can be worth."""
    data = WIN + 1 << 2 | LOSS + 1
    for way in range(_WAYS):
        entry = table[unsigned(address.line + way)]  # unsigned spares the test for a negative index
        data = select(entry >> _DATA_BITS == address.check, signed(entry), data)
    return (data & 3) - 1, (data >> 2 & 3) - 1


@kernel
def narrow(table: Array, address: Address, lower: int, upper: int, nodes: int) -> None:
    """Add to what is known, in place of the entry that took the least effort to prove."""
    known_lower, known_upper = bounds(table, address)
    victim, least = address.line, 64
    for slot in range(address.line, address.line + _WAYS):
        if table[slot] >> _DATA_BITS == address.check:
            victim = slot
            break
        if signed(table[slot]) >> 4 & 63 < least:
            victim, least = slot, signed(table[slot]) >> 4 & 63
    data = bit_length(nodes) << 4 | min(upper, known_upper) + 1 << 2 | max(lower, known_lower) + 1
    table[victim] = address.check << _DATA_BITS | unsigned(data)


class Branch(Record):
    address: Address  # of the position that it leads to
    promise: Float32  # for the seat that plays it
    action: Int16
    lead: Int16  # the place among the frame's leads of the action before it, or _NO_LEAD
    unsettled: Int16  # for a lead: the branches that follow it and have no verdict
    ends_turn: Bool


class Frame(Record):
    first: Int64  # its untried branches run from here to just before `end`
    end: Int64
    verdict: Int64
    action: Int64  # the last one tried, which settled the verdict if any did
    nodes_before: Int64
    tried: Branch  # the one that is being proven


class Goal(Record):
    seat: Int64
    target: Int64  # DRAW or WIN
    top: Int64
    nodes: Int64
    rng: Rng  # a draw from a bag of one kind needs one all the same


class Proof(NamedTuple):
    goal: Array  # one Goal
    frames: Array  # (MAX_PLY,)
    states: Array  # (MAX_PLY + 1,)
    leads: Array  # (MAX_PLY, actions) each frame's first actions
    branches: Array
    children: Array  # (actions,) scratch states
    actions: Array  # (actions,) scratch
    table: Array  # values for `goal.seat`


def new_proof(game: Game, size: int) -> Proof:
    """`size` is the table's, in bytes."""
    return Proof(
        goal=Goal.array(1),
        frames=Frame.array(MAX_PLY),
        states=new_states(game, MAX_PLY + 1),
        leads=Branch.array(MAX_PLY * game.num_actions).reshape(MAX_PLY, -1),
        branches=Branch.array(_MOST_BRANCHES + game.num_actions**2),
        children=new_states(game, game.num_actions),
        actions=np.zeros(game.num_actions, np.int16),
        table=new_table(size),
    )


@kernel
def play(rules: BaseRules, state: BaseState, action: int, goal: Goal) -> None:
    apply(rules, state, action)
    draw_all(rules, state, goal.rng)


@kernel
def verdict_between(goal: Goal, lower: int, upper: int) -> int:
    return REACHED if lower >= goal.target else MISSED if upper < goal.target else OPEN


@kernel
def look_up(proof: Proof, address: Address) -> int:
    lower, upper = bounds(proof.table, address)
    return verdict_between(proof.goal[0], lower, upper)


@kernel
def record(proof: Proof, address: Address, verdict: int, nodes: int) -> None:
    target = proof.goal[0].target
    lower, upper = (target, WIN) if verdict == REACHED else (LOSS, target - 1)
    narrow(proof.table, address, lower, upper, nodes)


@kernel
def wanted_verdict(goal: Goal, state: BaseState) -> int:
    """The verdict that the seat to act plays for."""
    return REACHED if state.player == goal.seat else MISSED


@kernel
def opposite(verdict: int) -> int:
    return MISSED if verdict == REACHED else REACHED


@kernel
def is_listed(address: Address, branches: Array, first: int, end: int) -> bool:
    """Whether another action leads to what is in effect the same position."""
    found = False
    for place in range(first, end):
        other = branches[place].address
        found |= (other.check == address.check) & (other.line == address.line)
    return found


@routine
def scan(rules: BaseRules, proof: Proof, state: BaseState, out: Array, first: int) -> int:
    """List the actions that are still open, from `out[first]` on, and return their end.

    If one gets the seat its verdict straight away, it alone is listed, and the result is -1. The
    cheap checks come first: finished games, then the table, and only then the promise.
    """
    goal, wanted = proof.goal[0], wanted_verdict(proof.goal[0], state)
    goal.nodes += 1
    count = 0
    for place in range(legal_actions(rules, state, proof.actions)):
        child = proof.children[count]
        out[first + count].action = proof.actions[place]
        assign(child, state)
        play(rules, child, proof.actions[place], goal)
        take_plain_win(rules, child)
        if is_over(child):
            value = child.ranks[1 - goal.seat] - child.ranks[goal.seat]
            if verdict_between(goal, value, value) == wanted:
                out[first].action = proof.actions[place]
                return -1
        else:
            count += 1
    for place in range(count):
        locate(rules, proof.children[place], proof.table, out[first + place].address)
    end = first
    for place in range(count):
        verdict = look_up(proof, out[first + place].address)
        if verdict == wanted:
            assign(out[first], out[first + place])
            return -1
        if verdict == OPEN and not is_listed(out[first + place].address, out, first, end):
            assign(out[end], out[first + place])
            proof.actions[end - first] = place
            end += 1
    for place in range(first, end):
        branch, child = out[place], proof.children[proof.actions[place - first]]
        branch.lead, branch.ends_turn = _NO_LEAD, child.player != state.player
        branch.promise = promise(rules, child, state.player) if branch.ends_turn else 0.0
    return end


@kernel
def open_frame(rules: BaseRules, proof: Proof, top: int) -> None:
    goal, frame, state = proof.goal[0], proof.frames[top], proof.states[top]
    leads, midway, wanted = proof.leads[top], proof.states[top + 1], wanted_verdict(goal, state)
    frame.first = frame.end = proof.frames[top - 1].end if top else 0
    frame.nodes_before = goal.nodes
    count = scan(rules, proof, state, leads, 0)
    frame.verdict, frame.action = wanted if count < 0 else OPEN, leads[0].action
    for place in range(count):
        lead = leads[place]
        if lead.ends_turn:
            assign(proof.branches[frame.end], lead)
            frame.end += 1
            continue
        assign(midway, state)
        play(rules, midway, lead.action, goal)
        end = scan(rules, proof, midway, proof.branches, frame.end)
        if end < 0:
            record(proof, lead.address, wanted, 1)
            frame.verdict, frame.action = wanted, lead.action
            return
        lead.unsettled = end - frame.end
        if lead.unsettled == 0:
            record(proof, lead.address, opposite(wanted), 1)
        for index in range(frame.end, end):
            proof.branches[index].lead = place
        frame.end = end


@kernel
def take_most_promising(proof: Proof, top: int) -> None:
    frame, branches = proof.frames[top], proof.branches
    best, highest = frame.first, branches[frame.first].promise
    for index in range(frame.first + 1, frame.end):
        if branches[index].promise > highest:
            best, highest = index, branches[index].promise
    assign(frame.tried, branches[best])
    frame.end -= 1
    assign(branches[best], branches[frame.end])
    has_lead = frame.tried.lead != _NO_LEAD
    frame.action = proof.leads[top, frame.tried.lead].action if has_lead else frame.tried.action


@kernel
def settle(proof: Proof, top: int, verdict: int, nodes: int) -> None:
    """Count the verdict of the branch being tried, for its frame and for its lead."""
    frame = proof.frames[top]
    is_wanted = verdict == wanted_verdict(proof.goal[0], proof.states[top])
    if is_wanted:
        frame.verdict = verdict
    if frame.tried.lead != _NO_LEAD:
        lead = proof.leads[top, frame.tried.lead]
        lead.unsettled -= 1
        if is_wanted or lead.unsettled == 0:
            record(proof, lead.address, verdict, nodes)


@entry
def prove(rules_cell: Array, proof: Proof, nodes: int) -> int:
    """Search about so many more nodes, and return the verdict. `goal.top` is -1 at the start."""
    rules, goal = rules_cell[0], proof.goal[0]
    last_node = goal.nodes + nodes
    while goal.nodes < last_node:
        top = goal.top
        if top >= 0:
            frame, state = proof.frames[top], proof.states[top]
            if frame.verdict == OPEN and frame.end == frame.first:
                frame.verdict = opposite(wanted_verdict(goal, state))
            if frame.verdict != OPEN:
                if top == 0:
                    return int(frame.verdict)
                effort = goal.nodes - frame.nodes_before
                record(proof, proof.frames[top - 1].tried.address, frame.verdict, effort)
                settle(proof, top - 1, frame.verdict, effort)
                goal.top -= 1
                continue
            if top + 1 == MAX_PLY or frame.end > _MOST_BRANCHES:
                return TOO_DEEP
            take_most_promising(proof, top)
            # An elder sibling's proof may have settled it since it was listed.
            verdict = look_up(proof, frame.tried.address)
            if verdict != OPEN:
                settle(proof, top, verdict, goal.nodes - frame.nodes_before)
                continue
            assign(proof.states[top + 1], state)
            play(rules, proof.states[top + 1], frame.action, goal)
            if frame.tried.lead != _NO_LEAD:
                play(rules, proof.states[top + 1], frame.tried.action, goal)
        goal.top += 1
        open_frame(rules, proof, goal.top)
    return OPEN


@dataclass(frozen=True, kw_only=True)
class Solution:
    """Get one from `solve`."""

    value: float | None  # the return of the seat to act: 1, 0 or -1; None if a limit ran out
    line: tuple[int, ...]  # a best action, then the rest of that turn as far as the limits allowed
    nodes: int
    seconds: float

    @property
    def action(self) -> int | None:
        return self.line[0] if self.line else None

    @property
    def outcome(self) -> str:
        """`value` as a word: win, draw, loss or unknown."""
        return {1.0: "win", 0.0: "draw", -1.0: "loss", None: "unknown"}[self.value]


def solve(
    state: State | View, *, nodes: int | None = None, ms: float | None = None, mb: float = 256
) -> Solution:
    """Solve a two-player game without chance, within `nodes` and `ms` and a table of `mb`."""
    position = _solvable(state)
    solver = _Solver(
        position,
        UNLIMITED if nodes is None else check_int("nodes", nodes, 1, UNLIMITED),
        None if ms is None else check_float("ms", ms, 1, 365 * LONGEST_MS) / 1000,
        checked_bytes(mb),
    )
    value = solver.find_value(position)
    line: list[int] = []
    turn = position.turn
    while value is not None:
        line.append(solver.action)
        position.apply(solver.action)
        if position.is_over or position.turn != turn:
            break
        if solver.ask(position, max(value, DRAW)) == OPEN:
            break
    return Solution(
        value=None if value is None else float(value),
        line=tuple(line),
        nodes=solver.nodes,
        seconds=perf_counter() - solver.started,
    )


def _solvable(state: State | View) -> State:
    """A copy to play on."""
    if not isinstance(state, State | View):
        raise CorneredError(f"solve needs a state, not {short_repr(state)}")
    game = state.game
    if game.num_players != 2 or game.has_chance:
        reason = "chance" if game.has_chance else f"{game.num_players} players"
        raise CorneredError(
            f"cannot solve {game.name} with {reason}: the solver takes two-player games without "
            "chance, such as brainy, or trapmove with one kind of chip"
        )
    position = state.sample(0) if isinstance(state, View) else state.clone()
    while position.is_chance:
        position.draw()
    if position.is_over:
        raise CorneredError("the game is over, so there is nothing to solve")
    return position


class _Solver:
    """Asks questions for one seat, with one table and one budget."""

    def __init__(self, position: State, nodes: int, seconds: float | None, size: int) -> None:
        self._rules = rules_array(position.game)
        with allocating():
            self._proof = new_proof(position.game, size)
        self._proof.goal["seat"] = position.player
        self._prove = prove.bind(self._rules, self._proof, 0)
        self._most_nodes = nodes
        self.started = perf_counter()
        self._deadline = None if seconds is None else self.started + seconds

    @property
    def nodes(self) -> int:
        return int(self._proof.goal[0].nodes)

    @property
    def action(self) -> int:
        """The action that reached the last target; if it was missed, one as good as any."""
        return int(self._proof.frames[0].action)

    def find_value(self, position: State) -> int | None:
        for target in (WIN, DRAW):
            verdict = self.ask(position, target)
            if verdict != MISSED:
                return target if verdict == REACHED else None
        return LOSS

    def ask(self, position: State, target: int) -> int:
        """The verdict on whether the seat can get at least this value."""
        goal = self._proof.goal[0]
        goal.target, goal.top = target, -1
        self._proof.states[0] = state_array(position)[0]
        verdict = OPEN

        def work(nodes: int) -> bool:
            nonlocal verdict
            # A slice can overrun, so the limit goes by the true count and not by the slices' sum.
            nodes = min(nodes, self._most_nodes - self.nodes)
            verdict = self._prove(self._rules, self._proof, nodes)
            return verdict != OPEN or self.nodes >= self._most_nodes

        run_in_slices(work, None, self._deadline)
        if verdict == TOO_DEEP:
            raise CorneredError(f"cannot solve {position.game.name}: its games run too long")
        return verdict
