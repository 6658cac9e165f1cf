"""Plays the action that a trained policy likes best, with no search."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from cornered.agents.network import weights as net
from cornered.agents.network.policy import new_policy_workspace
from cornered.agents.ppo.compiled import PpoState, PpoWorkspace, act_once
from cornered.agents.ppo.network import KIND, PolicyFile, PolicyHeader, PolicyNetwork
from cornered.agents.search.options import RemembersOptions
from cornered.agents.search.searcher import choices_in
from cornered.agents.weights import NET_FILE, POLICY_FILE, file_in, read_weights
from cornered.engine.game import Game
from cornered.engine.internal import rules_array, start_array, state_array
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import rng_cell
from cornered.engine.players.compiled import AgentState, BuiltInAgent
from cornered.engine.util.checks import flag, real
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.engine.view import View


class Ppo(RemembersOptions, BuiltInAgent):
    """`path` is a training run's folder or its weights. `temperature=1` samples the policy."""

    _is_slow = _transfer = False
    _network: PolicyNetwork | PpoWorkspace  # for `_game`

    def __init__(self, path: PathLike, temperature: float = 0, *, transfer: bool = False) -> None:
        self._start(real("temperature", temperature, 0, 100), _read(as_path(path)))
        self._transfer = flag("transfer", transfer)
        if self._transfer and isinstance(self._file, PolicyFile):
            raise CorneredError(f"transfer is for the network 'net', but {path} has 'conv'")

    @classmethod
    def from_weights(cls, weights: net.Weights, temperature: float) -> Self:
        """For weights that are in no file."""
        agent = object.__new__(cls)
        agent.given_options = {}
        agent._start(temperature, weights)
        return agent

    def _start(self, temperature: float, file: PolicyFile | net.Weights) -> None:
        self._temperature, self._file = float(temperature), file
        self._game: Game | None = None
        self._lock = threading.Lock()  # the kernels release the GIL, and there is one workspace
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        is_conv = isinstance(self._file, PolicyFile)
        self._rng: Any = np.random.default_rng(derive_seed(seed)) if is_conv else rng_cell(seed)

    def prepare(self, game: Game) -> None:
        if game is self._game or game == self._game:
            return
        if isinstance(self._file, PolicyFile):
            self._network = self._file.network_for(game)
        else:
            self._network, legal = self._workspace(self._file, game), np.zeros(1, np.int16)
            act_once.bind(rules_array(game), start_array(game), self._network, legal, self._rng)
        self._game, view = game, game.new_state(0).view(0)
        view.legal_actions(), view.observation()  # compiles them, off the clock

    def act(self, view: View) -> int:
        legal = choices_in(view)
        self.prepare(view.game)
        if isinstance(self._network, PpoWorkspace):
            rules, actions = rules_array(view.game), np.array(legal, np.int16)
            with self._lock:
                return act_once(rules, state_array(view), self._network, actions, self._rng)
        scores = self._network.scores(view.observation()[None])[0, legal]
        if self._temperature:
            # The largest of logits plus Gumbel noise is a sample of their softmax.
            scores = scores + self._temperature * self._rng.gumbel(size=len(legal))
        return legal[scores.argmax()]

    def _workspace(self, weights: net.Weights, game: Game) -> PpoWorkspace:
        network = weights.network_for(game, self._transfer)
        return PpoWorkspace(new_policy_workspace(network), self._temperature)

    def _compiled(
        self, game: Game, copies: int, threads: int
    ) -> tuple[type[AgentState], Any] | None:
        if isinstance(self._file, PolicyFile):
            return None
        return PpoState, self._workspace(self._file, game)

    def _shared_copy(self, game: Game) -> Self:
        self.prepare(game)
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        copy.reset()
        return copy

    def _policy_for(self, game: Game) -> Callable[[Array, Array], Array] | None:
        """A convolutional network's choices for a whole batch at once, if they need no seed."""
        if type(self) is not Ppo or self._temperature or not isinstance(self._file, PolicyFile):
            return None
        return _BestActions(self._file.digest, self._file.network_for(game))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(["_game", "_lock", "_network"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())


def _read(path: Path) -> PolicyFile | net.Weights:
    path = file_in(path, POLICY_FILE, NET_FILE)
    kinds: dict[str, Any] = {KIND: PolicyHeader, net.KIND: net.NetHeader}
    header, tensors = read_weights(path, kinds)
    return (PolicyFile if header.kind == KIND else net.Weights)(path, header, tensors)


@dataclass(frozen=True)
class _BestActions:
    digest: str  # by which a batch knows that it has seated these weights already
    network: PolicyNetwork = field(compare=False)

    def __call__(self, observations: Array, masks: Array) -> Array:
        actions: Array = np.where(masks, self.network.scores(observations), -np.inf).argmax(axis=1)
        return actions
