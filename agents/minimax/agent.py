"""The options and reports of `minimax` and `greedy`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from cornered.agents.minimax.search import (
    FINISHED,
    NEEDS_VALUES,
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
from cornered.agents.search.budget import (
    UNLIMITED,
    bytes_a_thread,
    checked_bytes,
    checked_count,
)
from cornered.agents.search.searcher import Analysis, Candidate, Searcher
from cornered.engine.game import Game
from cornered.engine.internal import start_array
from cornered.engine.jit.compiler import Kernel
from cornered.engine.jit.record import copy_of
from cornered.engine.kernels.play import win_shares
from cornered.engine.players.agent import can_take
from cornered.engine.players.imports import function_named
from cornered.engine.registry import has_default_rules
from cornered.engine.state import State
from cornered.engine.util.checks import check_choice, check_int
from cornered.engine.util.errors import CorneredError, short_repr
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

    _work: MinimaxSearch
    _brief_work = _MOST_GREEDY_NODES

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
        self._depth = MAX_DEPTH if depth is None else check_int("depth", depth, 1, MAX_DEPTH)
        self._bytes = checked_bytes(mb)
        self._deals = None if deals is None else check_int("deals", deals, 1, MAX_DETERMINIZATIONS)
        self._max_n = check_choice("opponents", opponents, ("paranoid", "maxn")) == "maxn"
        self._evaluate = evaluate
        self._most_work = self._nodes or UNLIMITED
        self._in_python = not _is_compiled(_find_evaluation(evaluate))
        self._needs_python |= self._in_python
        self._first_slice = 1 if self._in_python else _LEAST_NODES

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

    def _workspace(self, game: Game, copies: int = 1, threads: int = 1) -> MinimaxSearch:
        search, function = self._new_search(game, bytes_a_thread(self._bytes, threads)), 0
        evaluate = self._function = _find_evaluation(self._evaluate)
        if self._in_python:
            if not can_take(evaluate, 1):
                raise CorneredError(
                    "an evaluation in Python is evaluate(state); a compiled one needs @kernel"
                )
            search_to_leaf.bind(search, False, 0, start_array(game))
        elif len(inspect.signature(getattr(evaluate, "py_func", evaluate)).parameters) != 3:
            raise CorneredError("a compiled evaluation is evaluate(rules, state, values)")
        else:
            function = search_with(evaluate, self._evaluate is None).address(search, 0)
        limit = self._node_limit(game) or UNLIMITED
        return search._replace(function=function, limit=limit)

    def _node_limit(self, game: Game) -> int | None:
        return self._nodes

    def _load(self, game: Game) -> None:
        super()._load(game)
        if self._clock is not None:
            self._work.table.view(np.uint8).fill(0)  # or the first turns pay for the page faults

    def _eagerness(self, view: View) -> float:
        return len(view.legal_actions()) / _USUAL_LATER_CHOICES

    def _run(self, work: Any, view: View, amount: int) -> bool:
        if self._in_python:
            return _run_in_python(view.game, work, self._function, amount)
        return super()._run(work, view, amount)

    def _report(self, seconds: float) -> Analysis:
        work, control = self._work, self._work.control[0]
        if control.multi_pv and control.completed:
            work.completed_roots["nodes"] = work.roots["nodes"]
            work.roots[:] = work.completed_roots
            control.best_action = control.completed_best
        legal = work.legal[: work.choice.count]
        shares, is_exact, nodes = (work.roots[key][legal] for key in ("value", "is_exact", "nodes"))
        keys = -np.where(is_exact, shares, nodes), ~is_exact, legal != control.best_action
        ranked = legal[np.lexsort(keys)]
        rows = (work.roots[key][ranked].tolist() for key in ("is_exact", "nodes"))
        return Analysis(
            candidates=tuple(map(self._candidate, ranked.tolist(), *rows)),
            depth=int(control.completed),
            nodes=int(control.nodes),
            seconds=seconds,
        )

    def _candidate(self, action: int, is_exact: bool, visits: int) -> Candidate:
        if not is_exact:
            return Candidate(action=action, value=None, visits=visits, line=(action,), proven=False)
        assert self._game is not None
        game, control, root = self._game, self._work.control[0], self._work.roots[action]
        is_decisive = not DECISIVE < root.value < 1 - DECISIVE
        share = round(root.value) if is_decisive else float(root.value)
        is_whole_tree = control.completed == control.depth and not control.estimates
        is_exact_search = game.num_players == 2 and not game.has_chance
        return Candidate(
            action=action,
            value=(game.num_players * share - 1) / (game.num_players - 1),
            visits=visits,
            line=tuple(root.line.actions[: root.line.length].tolist()),
            proven=bool(is_exact_search and (is_decisive or is_whole_tree)),
        )

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_function": None}


class Greedy(Minimax):
    """Plays the whole turn after which the game's evaluation is highest."""

    def __init__(self) -> None:
        super().__init__(depth=1, mb=1, deals=_DETERMINIZATIONS)
        self._most_work = _MOST_GREEDY_NODES

    def _new_search(self, game: Game, size: int) -> MinimaxSearch:
        return with_score_cache(game, super()._new_search(game, size))

    def _node_limit(self, game: Game) -> int | None:
        """A card with four instructions can be played in hundreds of millions of ways."""
        return None if has_default_rules(game) else _MOST_GREEDY_NODES


def _find_evaluation(evaluate: object) -> Callable[..., Any]:
    return win_shares if evaluate is None else function_named("evaluate", evaluate)


def _is_compiled(evaluate: object) -> bool:
    return isinstance(evaluate, Kernel) or hasattr(evaluate, "py_func")


def _run_in_python(
    game: Game, search: MinimaxSearch, evaluate: Callable[..., Any], nodes: int
) -> bool:
    last_node = search.control["nodes"].item() + nodes
    leaf = copy_of(start_array(game))
    advance = search_to_leaf.bind(search, False, 0, leaf)
    status = advance(search, False, last_node, leaf)
    while status == NEEDS_VALUES:
        search.values[:] = _checked_values(
            game, evaluate(State(game, copy_of(leaf), 0, draw=False))
        )
        status = advance(search, True, last_node, leaf)
    return status == FINISHED


def _checked_values(game: Game, result: Any) -> Any:
    try:
        values = np.asarray(result, float)
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if values.shape != (game.num_players,) or np.isnan(values).any():
        raise CorneredError(
            f"an evaluation must return {game.num_players} numbers, one a seat, not "
            f"{short_repr(result)}"
        )
    return values
