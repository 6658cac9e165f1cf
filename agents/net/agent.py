"""The agent `net`: its options, and its calls to a user's network."""

import threading
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple, Self

import numpy as np

from cornered.agents.net import callback
from cornered.agents.net.belief import (
    Belief,
    can_infer,
    catch_up,
    chances_of_hands,
    determinize_by_belief,
    new_belief,
)
from cornered.agents.net.callback import Evaluate, find_evaluate
from cornered.agents.net.search import (
    NetNode,
    evaluate_by_network,
    evaluate_root,
    expand_best_first,
    is_unevaluated,
    search_fields,
    select_by_puct,
)
from cornered.agents.network.model import Network, new_eval_cache
from cornered.agents.network.module import AnyWeights, read_any_weights
from cornered.agents.network.weights import Weights, trained_weights
from cornered.agents.search.budget import MOST_WORK
from cornered.agents.search.reuse import GAME, NEVER
from cornered.agents.search.searcher import AUTO, Candidate, is_auto
from cornered.agents.search.tree import Search
from cornered.agents.search.treesearch import TreeSearcher
from cornered.engine.game import Game
from cornered.engine.inputs import FEATURES, checked_inputs
from cornered.engine.jit.record import Array
from cornered.engine.players.compiled import ANALYSE
from cornered.engine.redealing import views_so_far
from cornered.engine.util.checks import check_float, check_int, flag
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.files import PathLike
from cornered.engine.view import View, choices_in


class Constants(NamedTuple):
    c: float
    temperature: float = 1
    blend: float = 0


_RANGES = {"c": (0, 100), "temperature": (1, 100), "blend": (0, 1)}
_TUNED = Constants(0.35, temperature=1.5)
_FOR_A_USERS_NETWORK = Constants(0.7)
_WITH_PLAYOUTS = Constants(1.0, blend=0.5)  # which the first feature set of TrapMove needs
# For each thread. A tree that explores more only dilutes the others.
_C_FACTORS = 1, 0.6, 0.8, 0.5, 0.7, 0.9
_LEAVES, _MOST_LEAVES = 8, 4096


class Net(TreeSearcher):
    """The agent `net`. A subclass may replace its kernels: see docs/guides/own-search.md."""

    Node = NetNode
    determinize, select, evaluate = determinize_by_belief, select_by_puct, evaluate_by_network
    _expand, _is_leaf, _open_root = expand_best_first, is_unevaluated, evaluate_root

    _nodes_a_slot, _stretches_time = 12, True
    _network: tuple[Game, Network] | None = None
    _pickled_memory: tuple[Game, list[Array]] | None = None

    def __init__(
        self,
        *,
        path: PathLike | None = None,
        model: Any = None,
        sims: int | None = None,
        ms: float | None = None,
        c: float | str = AUTO,
        temperature: float | str = AUTO,
        blend: float | str = AUTO,
        belief: bool = True,
        mb: float = 256,
        sample: float = 0,
        evaluate: Evaluate | str | None = None,
        leaves: int | None = None,
        inputs: str | None = None,
        transfer: bool = False,
        quantised: bool = True,
        reuse: bool = True,
        threads: int = 1,
    ) -> None:
        is_raw = sims is not None and check_int("sims", sims, 0, MOST_WORK) == 0
        super().__init__(None if is_raw else sims, ms, mb, sample, threads)
        if is_raw:
            self._most_work, self._has_budget = 0, True
        given = {"c": c, "temperature": temperature, "blend": blend}
        self._given = {
            k: check_float(k, v, *_RANGES[k]) for k, v in given.items() if not is_auto(v)
        }
        self._belief = flag("belief", belief)
        self._transfer, self._quantised = flag("transfer", transfer), flag("quantised", quantised)
        self._reuse = GAME if flag("reuse", reuse) and not is_raw else NEVER
        self._leaves = None if leaves is None else check_int("leaves", leaves, 1, _MOST_LEAVES)
        self._inputs = checked_inputs("observation" if inputs is None else inputs)
        self._evaluate = evaluate
        if evaluate is not None:
            if path is not None:
                raise CorneredError("with evaluate, net takes no path")
            find_evaluate(evaluate)
        if model is not None and path is None:
            raise CorneredError("model is the class of a run's weights: give its path too")
        self._take(None if path is None else read_any_weights(path, model))
        if (inputs is not None and evaluate is None) or (leaves and not self._is_called):
            name = "leaves" if inputs is None else "inputs"
            raise CorneredError(f"{name} is for a network of your own: give evaluate too")

    @classmethod
    def from_weights(cls, weights: AnyWeights, sims: int, mb: float) -> Self:
        """For weights that are in no file."""
        net = cls(sims=sims, mb=mb)
        net._take(weights)
        return net

    def _take(self, weights: AnyWeights | None) -> None:
        self._weights, self._is_module = weights, not isinstance(weights, Weights | None)
        self._maker = getattr(weights, "maker", None)  # by which a tournament sees a user's code
        self._is_called = self._is_module or self._evaluate is not None  # from Python
        self._needs_python |= self._is_called
        self._inputs = FEATURES if self._is_module else self._inputs
        if self._is_called and (self._given.get("blend") or self._transfer):
            raise CorneredError("blend and transfer are only for Cornered's own network")
        if self._is_called and type(self).evaluate is not Net.evaluate:
            raise CorneredError(
                f"{type(self).__name__} has its own evaluate kernel, so it cannot take the option "
                "evaluate, or a module's weights"
            )

    @property
    def has_own_network(self) -> bool:
        """Whether it was given one, in place of those that come with Cornered."""
        return self._weights is not None or self._evaluate is not None

    def auto_options(self, game: Game) -> dict[str, Any]:
        """What `auto` stands for in this game."""
        return self._constants(game)._asdict()

    def beliefs(self, view: View) -> dict[int, dict[tuple[str, ...], float]]:
        """For each seat whose hand is hidden, the probability of each hand, the likeliest first.

        It depends on the view alone, whose seat must be to act, and it changes nothing.
        """
        choices_in(view)
        if not view.game.has_secrets:
            return {}
        if self._is_called or not can_infer(view.game):
            raise CorneredError(
                "beliefs are only for Cornered's own network, in Bright and TrapMove"
            )
        with self._lock:
            self.prepare(view.game)
            belief = new_belief(view.game, self._work.network)
            catch_up(belief, views_so_far(view))
        return chances_of_hands(belief, view.game)

    def _weights_for(self, game: Game) -> Weights:
        assert isinstance(self._weights, Weights | None)
        return self._weights or trained_weights(game, self._transfer)

    def _constants(self, game: Game) -> Constants:
        usual = _FOR_A_USERS_NETWORK if self._is_called and not self._is_module else _TUNED
        if not self._is_called and game.name == "trapmove":
            usual = _WITH_PLAYOUTS if self._weights_for(game).header.feature_set == 1 else usual
        return usual._replace(**self._given)

    def _fields(self, game: Game, size: int) -> dict[str, Any]:
        network: Any
        cache: Any
        sims = self._most_work
        # Leaves that wait cost strength, so a module would lose to our network at equal `sims`.
        usual = 1 if self._is_module and sims < MOST_WORK else _LEAVES
        rows = max(1, min(self._leaves or usual, sims))
        if not self._is_called:
            if self._network is None or self._network[0] != game:
                weights = self._weights_for(game)
                self._network = game, weights.network_for(game, self._transfer, self._quantised)
            network = self._network[1].copy()  # threads share its weights
            cache = partial(new_eval_cache, network)
        else:
            network = callback.new_callback(game, rows, self._inputs, self._is_module)
            cache = partial(callback.new_logit_cache, game)
        a_slot = sum(each[:1].nbytes for each in cache(1)._asdict().values()) + 16  # with its key
        slots = max(2, size // (a_slot + self._nodes_a_slot * self.Node.dtype.itemsize))
        constants = self._constants(game)._asdict()
        ranks_root = sims > 0 and self._expand is expand_best_first
        fields = search_fields(network, cache, slots, sims, **constants, ranks_root=ranks_root)
        return fields | {"nodes": slots * self._nodes_a_slot, "leaves": rows}

    def _workspace(self, game: Game, copies: int = 1, threads: int = 1) -> Search:
        search = super()._workspace(game, copies, threads)
        if self._belief and search.limit and not self._is_called and can_infer(game):
            return search._replace(belief=new_belief(game, search.network, copies))
        return search

    def _shared_copy(self, game: Game) -> Self:
        copy = super()._shared_copy(game)
        if isinstance(self._work.belief, Belief):
            own = [each._replace(belief=new_belief(game, each.network)) for each in self._searches]
            vars(copy).update(_searches=own, _work=own[0])
        return copy

    def _begin(self, view: View, steps: int) -> int:
        if steps & ANALYSE and isinstance(self._work.belief, Belief):
            views = views_so_far(view)
            for search in self._searches:
                catch_up(search.belief, views)
        return super()._begin(view, steps)

    def _load(self, game: Game) -> None:
        super()._load(game)
        pickled, self._pickled_memory = self._pickled_memory, None
        if pickled and pickled[0] == game:
            for search in self._searches:
                for array, values in zip(search.memory(), pickled[1], strict=True):
                    array[:] = values
        # Without chance, the threads would all grow one and the same tree.
        for thread, search in enumerate(self._searches[1:], 1):
            c = search.settings.c * np.float32(_C_FACTORS[thread % len(_C_FACTORS)])
            self._searches[thread] = search._replace(settings=search.settings._replace(c=c))
        if self._is_called:  # the first call is made now, in case the network compiles
            weights: Any = self._weights
            self._function = weights.evaluator(game) if weights else find_evaluate(self._evaluate)
            search = self._work
            self._calling = threading.Lock()  # the function may not be safe for threads
            arguments = callback.new_arguments(game, search.leaves, self._inputs)
            self._show = callback.show_leaves.bind(search, arguments)
            self._answer = callback.answer_leaves.bind(search, callback.blank_outputs(game, 1))
            state = game.new_state(0)
            view = state.view(state.player or 0)
            arguments.inputs[:] = self._inputs.of(view)
            arguments.masks[:] = view.action_mask()
            callback.ask(self._function, game, arguments)

    def _grow(
        self,
        search: Search,
        view: View,
        sims: int,
        deadline: float | None,
        stop: threading.Event | None,
    ) -> None:
        """It makes no call that would end after the deadline, if it takes as long as the last."""
        if not self._is_called:
            super()._grow(search, view, sims, deadline, stop)
            return
        progress: Any = search.progress
        before, is_searched = perf_counter(), False
        while True:
            if progress["waiting"]:
                arguments = callback.new_arguments(view.game, search.leaves, self._inputs)
                self._show(search, arguments)
                with self._calling:
                    outputs = callback.ask(self._function, view.game, arguments)
                self._answer(search, outputs)
            elif is_searched:
                return
            now, left = perf_counter(), sims - int(progress["simulations"])
            is_late = deadline is not None and now + (now - before) > deadline
            if left <= 0 or is_late or (stop and stop.is_set()):
                return
            before, is_searched = now, self._run(search, view, min(left, search.leaves))

    def _candidates(self, actions: Any) -> list[Candidate]:
        """With no search, the best action has the network's value of the position."""
        best, *others = super()._candidates(actions)
        if not any(search.progress.simulations for search in self._searches):
            search = self._work
            share = search.cache.shares[search.nodes[search.progress.root].slot, search.seen.player]
            best = replace(best, value=self._return_of(float(share)))
        return [best, *others]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self._game is not None and (memory := self._work.memory()):
            state["_pickled_memory"] = self._game, memory
        return state | dict.fromkeys(["_network", "_function", "_calling", "_show", "_answer"])
