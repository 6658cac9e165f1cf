"""Plays the action that a trained policy likes best, with no search."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from cornered.agents.network import weights as net
from cornered.agents.network.policy import (
    PolicyWorkspace,
    choose_place,
    find_logits,
    new_policy_workspace,
)
from cornered.agents.ppo.network import KIND, PolicyFile, PolicyHeader, PolicyNetwork
from cornered.agents.search.options import RemembersOptions
from cornered.agents.weights import NET_FILE, POLICY_FILE, file_in, read_weights
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.players.compiled import (
    ActionHistory,
    AgentState,
    BuiltInAgent,
    Workspace,
    begin,
    choices_in,
)
from cornered.engine.util.checks import flag, real
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.engine.view import View


class PpoWorkspace(Workspace):
    policy: PolicyWorkspace
    temperature: float


@begin.register(PpoWorkspace)
def choose_by_policy(work: PpoWorkspace, agent: AgentState, history: ActionHistory) -> int:
    legal = work.legal[: work.choice.count]
    if len(legal) == 1:
        return int(legal[0])
    find_logits(work.rules, work.seen, work.seen.player, work.policy, legal)
    return int(legal[choose_place(work.policy, len(legal), work.temperature, agent.rng)])


class Ppo(RemembersOptions, BuiltInAgent):
    """`path` is a training run's folder or its weights. `temperature=1` samples the policy."""

    _transfer = _quantised = False

    def __init__(
        self,
        path: PathLike,
        temperature: float = 0,
        *,
        transfer: bool = False,
        quantised: bool = True,
    ) -> None:
        self._start(real("temperature", temperature, 0, 100), _read(as_path(path)))
        self._transfer, self._quantised = flag("transfer", transfer), flag("quantised", quantised)
        if self._transfer and isinstance(self._file, PolicyFile):
            raise CorneredError(f"transfer is for the network 'net', but {path} has 'conv'")

    @classmethod
    def from_weights(cls, weights: net.Weights, temperature: float) -> Self:
        """For weights that are in training, which keeps them in floats."""
        agent = object.__new__(cls)
        agent.given_options = {}
        agent._start(temperature, weights)
        return agent

    def _start(self, temperature: float, file: PolicyFile | net.Weights) -> None:
        self._temperature, self._file = float(temperature), file
        self._needs_python = isinstance(file, PolicyFile)  # `conv` is written in NumPy
        super().__init__()

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        if self._needs_python:
            self._rng = np.random.default_rng(derive_seed(seed))

    def act(self, view: View) -> int:
        if not self._needs_python:
            return super().act(view)
        legal = choices_in(view)
        self.prepare(view.game)
        scores = self._work.scores(view.observation()[None])[0, legal]
        if self._temperature:
            # The largest of logits plus Gumbel noise is a sample of their softmax.
            scores = scores + self._temperature * self._rng.gumbel(size=len(legal))
        return legal[int(scores.argmax())]

    def _workspace(self, game: Game, copies: int = 1, threads: int = 1) -> PpoWorkspace:
        assert isinstance(self._file, net.Weights)
        policy = new_policy_workspace(self._file.network_for(game, self._transfer, self._quantised))
        return PpoWorkspace.of(game, policy=policy, temperature=self._temperature)

    def _load(self, game: Game) -> None:
        if isinstance(self._file, PolicyFile):
            self._work = self._file.network_for(game)
            game.new_state(0).view(0).observation()  # compiles it, off the clock
        else:
            super()._load(game)

    def _policy_for(self, game: Game) -> Callable[[Array, Array], Array] | None:
        """A convolutional network's choices for a whole batch at once, if they need no seed."""
        if type(self) is not Ppo or self._temperature or not isinstance(self._file, PolicyFile):
            return None
        return _BestActions(self._file.digest, self._file.network_for(game))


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
