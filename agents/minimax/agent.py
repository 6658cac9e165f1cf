"""The options and reports of `minimax` and `greedy`."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cornered.agents.minimax.compiled import MinimaxState, MinimaxWorkspace
from cornered.agents.minimax.search import (
    FINISHED,
    NEEDS_VALUES,
    begin_search,
    search_to_leaf,
    search_with,
)
from cornered.agents.minimax.stack import (
    DECISIVE,
    MAX_DETERMINIZATIONS,
    MinimaxSearch,
    new_search,
    with_score_cache,
)
from cornered.agents.search.analysis import Analysis, Candidate
from cornered.agents.search.budget import (
    UNLIMITED,
    bytes_a_thread,
    checked_bytes,
    checked_count,
    run_in_slices,
)
from cornered.agents.search.searcher import Searcher
from cornered.engine.game import Game
from cornered.engine.internal import rules_array, start_array, state_array
from cornered.engine.jit.compiler import Kernel
from cornered.engine.jit.record import copy_of
from cornered.engine.jit.rng import Rng, rng_cell
from cornered.engine.kernels.play import win_shares
from cornered.engine.players.agent import can_take
from cornered.engine.players.compiled import AgentState
from cornered.engine.players.imports import function_named
from cornered.engine.registry import has_default_rules
from cornered.engine.state import State
from cornered.engine.util.checks import choice, whole
from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.view import View

DEFAULT_NODES = 50_000
MAX_DEPTH = 100
_DETERMINIZATIONS = 8
_DETERMINIZATIONS_BY_GAME = {"bright": 3}  # more would cost a turn of depth
_USUAL_LATER_CHOICES = 6
_MOST_GREEDY_NODES = 1_000_000
_LEAST_NODES = 64  # some microseconds, which save the last action of a late turn from being blind


class Minimax(Searcher):
    """docs/reference/agents.md explains each option."""

    _memory: MinimaxSearch

    def __init__(
        self,
        *,
        nodes: int | None = None,
        depth: int | None = None,
        ms: float | None = None,
        mb: float = 16,
        deals: int | None = None,
        opponents: str = "paranoid",
        evaluate: Callable[..., Any] | str | None = None,
    ) -> None:
        super().__init__(ms, has_budget=not (nodes is None and depth is None and ms is None))
        self._nodes = checked_count("nodes", nodes) if self._has_budget else DEFAULT_NODES
        self._depth = MAX_DEPTH if depth is None else whole("depth", depth, 1, MAX_DEPTH)
        self._bytes = checked_bytes(mb)
        self._deals = None if deals is None else whole("deals", deals, 1, MAX_DETERMINIZATIONS)
        self._max_n = choice("opponents", opponents, ("paranoid", "maxn")) == "maxn"
        self._evaluate = evaluate
        _find_evaluation(evaluate)

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._table_turn = 0  # the turn whose results are in the table

    def _new_search(self, game: Game, size: int) -> MinimaxSearch:
        deals = (
            (self._deals or _DETERMINIZATIONS_BY_GAME.get(game.name, _DETERMINIZATIONS))
            if game.has_chance
            else 1
        )
        search = new_search(game, deals, size)
        control = search.control[0]
        control.determinizations, control.max_depth = deals, self._depth
        control.max_n = self._max_n and game.num_players > 2
        return search

    def _compiled(
        self, game: Game, copies: int, threads: int
    ) -> tuple[type[AgentState], Any] | None:
        if self._clock is not None or self._evaluate is not None:
            return None
        search = self._new_search(game, bytes_a_thread(self._bytes, threads))
        return MinimaxState, MinimaxWorkspace(
            search, Rng.array(1), self._node_limit(game) or UNLIMITED
        )

    def _node_limit(self, game: Game) -> int | None:
        return self._nodes

    def _load(self, game: Game) -> MinimaxSearch:
        search = self._new_search(game, self._bytes)
        if self._clock is not None:
            search.table.view(np.uint8).fill(0)  # or the first turns pay for the page faults
        begin_search.bind(rules_array(game), search, start_array(game), rng_cell(0))
        self._run, self._most_nodes = self._bind(game, search), self._node_limit(game)
        return search

    def _bind(self, game: Game, search: MinimaxSearch) -> Callable[[int], bool]:
        evaluate = _find_evaluation(self._evaluate)
        if not isinstance(evaluate, Kernel) and not hasattr(evaluate, "py_func"):
            if not can_take(evaluate, 1):
                raise CorneredError(
                    "an evaluation in Python is evaluate(state); a compiled one needs @kernel"
                )
            search_to_leaf.bind(rules_array(game), search, False, 0, start_array(game))
            self._least_nodes = 1
            return partial(_run_in_python, game, search, evaluate)
        function = getattr(evaluate, "py_func", evaluate)
        if len(inspect.signature(function).parameters) != 3:
            raise CorneredError("a compiled evaluation is evaluate(rules, state, values)")
        run = search_with(evaluate, self._evaluate is None).bind(rules_array(game), search, 0)
        self._least_nodes = _LEAST_NODES
        return partial(run, rules_array(game), search)

    def _eagerness(self, view: View) -> float:
        return len(view.legal_actions()) / _USUAL_LATER_CHOICES

    def _search(self, view: View, deadline: float | None, in_full: bool) -> int:
        control = self._memory.control
        if self._table_turn != self._turns:
            self._table_turn = self._turns
            control["stamp"] += 1
        control["in_full"] = in_full
        # A turn keeps its determinizations, so that its later actions can use the table.
        begin_search(
            rules_array(view.game),
            self._memory,
            state_array(view),
            rng_cell(self._seed, self._turns),
        )
        nodes = self._work_limit(self._most_nodes, deadline)
        run_in_slices(self._run, nodes, deadline, self._least_nodes)
        self._view = view
        if in_full and control["completed"].item():
            self._memory.completed_roots["nodes"] = self._memory.roots["nodes"]
            self._memory.roots[:] = self._memory.completed_roots
            control["best_action"] = control["completed_best"]
        best: int = control["best_action"].item()
        return best

    def _report(self, seconds: float) -> Analysis:
        control = self._memory.control[0]
        candidates = sorted(
            map(self._candidate, self._view.legal_actions()),
            key=lambda each: (
                each.action != control.best_action,
                each.value is None,
                -self._memory.roots[each.action].value if each.value is not None else -each.visits,
            ),
        )
        return Analysis(
            candidates=tuple(candidates),
            depth=int(control.completed),
            nodes=int(control.nodes),
            seconds=seconds,
        )

    def _candidate(self, action: int) -> Candidate:
        game, control, root = self._view.game, self._memory.control[0], self._memory.roots[action]
        visits = int(root.nodes)
        if not root.is_exact:
            return Candidate(action=action, value=None, visits=visits, line=(action,), proven=False)
        is_decisive = not DECISIVE < root.value < 1 - DECISIVE
        share = round(root.value) if is_decisive else float(root.value)
        is_whole_tree = control.completed == control.depth and not control.guesses
        is_exact_search = game.num_players == 2 and not game.has_chance
        return Candidate(
            action=action,
            value=(game.num_players * share - 1) / (game.num_players - 1),
            visits=visits,
            line=tuple(root.line.actions[: root.line.length].tolist()),
            proven=bool(is_exact_search and (is_decisive or is_whole_tree)),
        )

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_run": None, "_view": None}


class Greedy(Minimax):
    """Plays the whole turn after which the game's evaluation is highest."""

    def __init__(self) -> None:
        super().__init__(depth=1, mb=1, deals=_DETERMINIZATIONS)

    def _new_search(self, game: Game, size: int) -> MinimaxSearch:
        return with_score_cache(game, super()._new_search(game, size))

    def _node_limit(self, game: Game) -> int | None:
        """A card with four instructions can be played in hundreds of millions of ways."""
        return None if has_default_rules(game) else _MOST_GREEDY_NODES


def _find_evaluation(evaluate: object) -> Callable[..., Any]:
    return win_shares if evaluate is None else function_named("evaluate", evaluate)


def _run_in_python(
    game: Game, search: MinimaxSearch, evaluate: Callable[..., Any], nodes: int
) -> bool:
    last_node = search.control["nodes"].item() + nodes
    leaf = copy_of(start_array(game))
    advance = search_to_leaf.bind(rules_array(game), search, False, 0, leaf)
    status = advance(rules_array(game), search, False, last_node, leaf)
    while status == NEEDS_VALUES:
        search.values[:] = _checked_values(
            game, evaluate(State(game, copy_of(leaf), 0, draw=False))
        )
        status = advance(rules_array(game), search, True, last_node, leaf)
    return status == FINISHED


def _checked_values(game: Game, result: Any) -> Any:
    try:
        values = np.asarray(result, float)
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if values.shape != (game.num_players,) or np.isnan(values).any():
        raise CorneredError(
            f"an evaluation must return {game.num_players} numbers, one a seat, not {shown(result)}"
        )
    return values
