"""`solve`: the exact value of a position, and a turn that achieves it."""

from dataclasses import dataclass
from time import perf_counter

from cornered.agents.search.budget import (
    LONGEST_MS,
    UNLIMITED,
    allocating,
    checked_bytes,
    run_in_slices,
)
from cornered.agents.solver.proof import (
    DRAW,
    LOSS,
    MISSED,
    OPEN,
    REACHED,
    TOO_DEEP,
    WIN,
    new_proof,
    prove,
)
from cornered.engine.internal import rules_array, state_array
from cornered.engine.state import State
from cornered.engine.util.checks import check_float, check_int
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.view import View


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
