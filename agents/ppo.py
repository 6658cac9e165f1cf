"""Plays the action that a trained policy likes best, with no search."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from cornered.agents.network.model import (
    PolicyWorkspace,
    choose_place,
    find_logits,
    new_policy_workspace,
)
from cornered.agents.network.module import AnyWeights, read_any_weights
from cornered.agents.network.weights import Weights
from cornered.agents.search.searcher import RemembersOptions
from cornered.agents.weights import digest_of
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.players.compiled import (
    ActionHistory,
    AgentState,
    BuiltInAgent,
    Workspace,
    begin,
)
from cornered.engine.util.checks import check_float, flag
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.files import PathLike
from cornered.engine.util.seeds import derive_seed
from cornered.engine.view import View, choices_in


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
        model: Any = None,
        transfer: bool = False,
        quantised: bool = True,
    ) -> None:
        self._start(check_float("temperature", temperature, 0, 100), read_any_weights(path, model))
        self._transfer, self._quantised = flag("transfer", transfer), flag("quantised", quantised)
        if self._transfer and self._needs_python:
            raise CorneredError(f"transfer is for the network 'net', but {path} has another")

    @classmethod
    def from_weights(cls, weights: AnyWeights, temperature: float, quantised: bool) -> Self:
        """For weights that are in no file."""
        agent = object.__new__(cls)
        agent.given_options, agent._quantised = {}, quantised
        agent._start(temperature, weights)
        return agent

    def _start(self, temperature: float, file: AnyWeights) -> None:
        self._temperature, self._file = float(temperature), file
        self._needs_python = not isinstance(file, Weights)
        self._maker = getattr(file, "maker", None)  # by which a tournament sees a user's code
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
        scores = self._work(view.features()[None], view.action_mask()[None])[0][0, legal]
        if self._temperature:
            # The largest of logits plus Gumbel noise is a sample of their softmax.
            scores = scores + self._temperature * self._rng.gumbel(size=len(legal))
        return legal[int(scores.argmax())]

    def _workspace(self, game: Game, copies: int = 1, threads: int = 1) -> PpoWorkspace:
        assert isinstance(self._file, Weights)
        policy = new_policy_workspace(self._file.network_for(game, self._transfer, self._quantised))
        return PpoWorkspace.of(game, policy=policy, temperature=self._temperature)

    def _load(self, game: Game) -> None:
        if isinstance(self._file, Weights):
            super()._load(game)
        else:
            self._work = self._file.evaluator(game)
            game.new_state(0).view(0).features()  # compiles it, off the clock

    def _reads_features(self, game: Game) -> bool:
        return True

    def _policy_for(self, game: Game) -> Callable[[Array, Array], Array] | None:
        """A module's choices for a whole batch at once, if they need no seed."""
        file = self._file
        if type(self) is not Ppo or self._temperature or isinstance(file, Weights):
            return None
        identity = digest_of(file.tensors), self._maker
        return _BestActions(identity, file.evaluator(game))


@dataclass(frozen=True)
class _BestActions:
    identity: object  # by which a batch knows that it has seated this network already
    evaluate: Callable[[Array, Array], tuple[Array, Array]] = field(compare=False)

    def __call__(self, features: Array, masks: Array) -> Array:
        actions: Array = np.where(masks, self.evaluate(features, masks)[0], -np.inf).argmax(axis=1)
        return actions
