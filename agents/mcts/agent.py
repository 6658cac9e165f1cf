"""The options of `mcts`, and its work between simulations."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from cornered.agents.mcts.compiled import MctsState, new_workspace
from cornered.agents.mcts.settings import settings_for
from cornered.agents.mcts.simulation import simulate
from cornered.agents.search.budget import bytes_a_thread, run_in_slices
from cornered.agents.search.options import AUTO
from cornered.agents.search.reuse import SPARE_PART, actions_between, reuse_tree
from cornered.agents.search.tree import Node, Tree, new_tree
from cornered.agents.search.treesearch import TreeSearcher, begin_search
from cornered.engine.game import Game
from cornered.engine.internal import rules_array, state_array
from cornered.engine.jit.rng import rng_cell
from cornered.engine.players.compiled import AgentState
from cornered.engine.util.checks import MAX_THREADS, flag, whole
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.threads import result_of
from cornered.engine.view import View


class Mcts(TreeSearcher):
    """docs/reference/agents.md explains each option."""

    def __init__(
        self,
        *,
        sims: int | None = None,
        ms: float | None = None,
        mb: float = 256,
        threads: int = 1,
        c: float | str = AUTO,
        bias: float = 3,
        temperature: float | str = AUTO,
        rave: float = 0,
        cutoff: int | str | None = AUTO,
        samples: int = 4,
        blend: float | str = AUTO,
        solver: bool = True,
        reuse: bool = True,
        sample: float = 0,
    ) -> None:
        super().__init__(sims, ms, mb, sample)
        self._threads = whole("threads", threads, 1, MAX_THREADS)
        if self._bytes < self._threads * 2**20:
            raise CorneredError(f"{threads} threads need mb={threads} or more")
        self._reuse = flag("reuse", reuse)
        self._tuning = {
            "c": c,
            "bias": bias,
            "temperature": temperature,
            "rave": rave,
            "cutoff": cutoff,
            "samples": samples,
            "blend": blend,
            "solver": solver,
        }
        self._settings = settings_for("", self._tuning)  # so that a bad value is refused now

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._root: View | None = None  # where the trees begin

    def _load(self, game: Game) -> list[Tree]:
        self._root = None
        self._holder = [id(self)]  # which of the copies that share the trees grew them
        self._settings = settings_for(game.name, self._tuning)
        nodes = self._nodes_in(self._bytes // self._threads)
        spare = nodes // SPARE_PART if self._reuse else 0
        self._spare = Node.array(spare)
        trees = [new_tree(game, nodes - spare) for _ in range(self._threads)]
        self._compile_shared(trees[0])
        self._touch(self._spare, *(tree.nodes for tree in trees))
        simulate.bind(rules_array(game), trees[0], self._settings, False, 0)
        if self._reuse:
            reuse_tree.bind(trees[0], self._spare, np.zeros(1, np.int16), False)
            state = game.new_state(0)  # `actions_between` steps through a sample
            state.view(0).sample(0).apply(state.legal_actions()[0])
        return trees

    def _compiled(
        self, game: Game, copies: int, threads: int
    ) -> tuple[type[AgentState], Any] | None:
        if self._clock is not None or self._threads > 1:
            return None
        settings = settings_for(game.name, self._tuning)
        nodes = self._nodes_in(bytes_a_thread(self._bytes, threads))
        return MctsState, new_workspace(
            game, settings, self._sims, self._sample, nodes, copies, self._reuse
        )

    def _eagerness(self, view: View) -> float:
        return 3 if self._reuse else 1  # the later actions inherit this one's tree

    def _search(self, view: View, deadline: float | None, in_full: bool) -> int:
        earlier = self._root if self._holder[0] == id(self) else None
        self._root, self._holder[0] = None, id(self)
        actions = actions_between(earlier, view) if earlier and not in_full else []
        since = np.array(actions, np.int16), earlier is None or earlier.turn != view.turn
        for number, tree in enumerate(self._memory):
            is_kept = bool(actions) and reuse_tree(tree, self._spare, *since)
            begin_search(
                tree, state_array(view), rng_cell(self._seed, self._searches, number), is_kept
            )
        self._run_threads(view.game, deadline, in_full)
        self._root = view if self._reuse else None
        return self._choose(view.game, view.legal_actions())

    def _run_threads(self, game: Game, deadline: float | None, in_full: bool) -> None:
        """Root parallelization (Chaslot et al., 2008): a tree for each thread stays repeatable."""
        run = simulate.bind(rules_array(game), self._memory[0], self._settings, False, 0)
        stop, most = threading.Event(), self._work_limit(self._sims, deadline)

        def grow(number: int) -> None:
            tree = self._memory[number]
            sims = (most + self._threads - 1 - number) // self._threads
            run_in_slices(
                lambda count: (
                    run(rules_array(game), tree, self._settings, in_full, count) or stop.is_set()
                ),
                sims,
                deadline,
            )

        if self._threads == 1:
            grow(0)
            return
        with ThreadPoolExecutor(self._threads) as pool:
            try:
                for future in [pool.submit(grow, number) for number in range(self._threads)]:
                    result_of(future)
            finally:
                stop.set()

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_spare": None, "_root": None}
