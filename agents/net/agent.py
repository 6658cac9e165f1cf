"""The options of `net`, and its search from Python."""

from functools import partial
from typing import Any, Self

from cornered.agents.net.compiled import NetState, NetWorkspace, keep_tree
from cornered.agents.net.external.evaluator import Evaluate, find_evaluate
from cornered.agents.net.external.single import SingleSearch
from cornered.agents.net.search import NetSearch, new_search, simulate
from cornered.agents.network.weights import Weights, trained_weights
from cornered.agents.search.budget import MOST_WORK, bytes_a_thread, run_in_slices
from cornered.agents.search.options import AUTO, is_auto
from cornered.agents.search.tree import Tree
from cornered.agents.search.treesearch import TreeSearcher, begin_search, new_search_workspace
from cornered.engine.game import Game
from cornered.engine.internal import rules_array, start_array, state_array
from cornered.engine.jit.rng import rng_cell
from cornered.engine.players.compiled import AgentState
from cornered.engine.util.checks import flag, real, whole
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.engine.view import View

# `c` and `blend`, by game and survey. The first survey of TrapMove needs the help of playouts.
_NETWORK_ALONE = 0.7, 0.0
_CONSTANTS = {("trapmove", 1): (1.0, 0.5), ("trapmove", 2): (0.5, 0.0)}
_LEAVES, _MOST_LEAVES = 8, 4096


def _unless_auto(name: str, value: float | str, most: float) -> float | None:
    return None if is_auto(value) else real(name, value, 0, most)


class Net(TreeSearcher):
    """docs/reference/agents.md explains each option."""

    _transfer = False
    _evaluate: Evaluate | str | None = None
    _external: SingleSearch | None = None

    def __init__(
        self,
        *,
        path: PathLike | None = None,
        sims: int | None = None,
        ms: float | None = None,
        c: float | str = AUTO,
        blend: float | str = AUTO,
        mb: float = 256,
        sample: float = 0,
        evaluate: Evaluate | str | None = None,
        leaves: int | None = None,
        transfer: bool = False,
    ) -> None:
        is_raw = sims is not None and whole("sims", sims, 0, MOST_WORK) == 0
        super().__init__(None if is_raw else sims, ms, mb, sample)
        if is_raw:
            self._sims, self._has_budget = 0, True
        self._c, self._blend = _unless_auto("c", c, 100), _unless_auto("blend", blend, 1)
        self._transfer = flag("transfer", transfer)
        if evaluate is None and leaves is not None:
            raise CorneredError("leaves is for a network of your own: give evaluate too")
        if evaluate is not None:
            if path is not None or self._blend or self._transfer:
                raise CorneredError("with evaluate, net takes neither path nor blend nor transfer")
            find_evaluate(evaluate)
        self._evaluate = evaluate
        self._leaves = _LEAVES if leaves is None else whole("leaves", leaves, 1, _MOST_LEAVES)
        self._weights = None if path is None else Weights.read(as_path(path))

    @classmethod
    def from_weights(cls, weights: Weights, sims: int, mb: float) -> Self:
        """For weights that are in no file."""
        net = cls(sims=sims, mb=mb)
        net._weights = weights
        return net

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._chosen: int | None = None  # by the search that grew the tree

    @property
    def has_own_network(self) -> bool:
        """Whether it was given one, in place of those that come with Cornered."""
        return self._weights is not None or self._evaluate is not None

    def _weights_for(self, game: Game) -> Weights:
        return self._weights or trained_weights(game, self._transfer)

    def _new_search(self, game: Game, size: int) -> NetSearch:
        network = self._weights_for(game).network_for(game, self._transfer)
        return new_search(game, network, *self._constants(game), size)

    def _constants(self, game: Game) -> tuple[float, float]:
        survey = self._weights_for(game).header.survey if self._evaluate is None else 0
        c, blend = _CONSTANTS.get((game.name, survey), _NETWORK_ALONE)
        return c if self._c is None else self._c, blend if self._blend is None else self._blend

    def _load(self, game: Game) -> list[Tree]:
        search: Any
        if self._evaluate is None:
            search = self._new_search(game, self._bytes)
            simulate.bind(rules_array(game), search, False, 0)
        else:
            evaluate, c = find_evaluate(self._evaluate), self._constants(game)[0]
            rows = max(1, min(self._leaves, self._sims))
            self._external = SingleSearch(game, evaluate, c, self._bytes, rows)
            search = self._external.search
        self._work = search
        self._holder = [id(self)]  # which of the copies that share the tree grew it
        self._compile_shared(search.tree)
        self._touch(
            search.tree.nodes, *(each.reshape(-1) for each in search.cache._asdict().values())
        )
        keep_tree.bind(rules_array(game), search, 0, start_array(game))
        return [search.tree]

    def _compiled(
        self, game: Game, copies: int, threads: int
    ) -> tuple[type[AgentState], Any] | None:
        if self._clock is not None or self._evaluate is not None:
            return None
        search = self._new_search(game, bytes_a_thread(self._bytes, threads))
        common = new_search_workspace(game, search.tree, self._sims, self._sample)
        return NetState, NetWorkspace(common, search)

    def _start_turn(self) -> None:
        super()._start_turn()
        self._chosen = None

    def _eagerness(self, view: View) -> float:
        return 3  # the later actions inherit this one's tree

    def _search(self, view: View, deadline: float | None, in_full: bool) -> int:
        rules, search = rules_array(view.game), self._work
        is_kept = False
        if self._chosen is not None and self._holder[0] == id(self):
            is_kept = keep_tree(rules, search, self._chosen, state_array(view))
        self._chosen, self._holder[0] = None, id(self)
        begin_search(search.tree, state_array(view), rng_cell(self._seed, self._searches), is_kept)
        sims = self._work_limit(self._sims, deadline)
        if self._external is not None:
            self._external.run(sims, deadline, in_full)
        else:
            run = partial(simulate.bind(rules, search, False, 0), rules, search, in_full)
            if sims:
                run_in_slices(run, sims, deadline)
            else:
                run(0)
        self._chosen = self._choose(view.game, view.legal_actions())
        return self._chosen

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_work": None, "_external": None}
