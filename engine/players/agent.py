"""What an agent is, and the adapter that gives any agent every method.

A policy is a function from a batch of observations and masks to actions. It is an agent too.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from cornered.engine.util.errors import CorneredError, IllegalActionError, short_repr

if TYPE_CHECKING:
    from cornered.engine.game import Game
    from cornered.engine.view import View

Policy: TypeAlias = Callable[[NDArray[Any], NDArray[Any]], Any]


class Agent(Protocol):
    """Any object with `act` is an agent. It may also have `prepare(game)`, called once and off the
    clock, `reset(seed)`, called before each game, and `finish(view)`, called after each."""

    def act(self, view: "View") -> int:
        """One of `view.legal_actions()`."""


class ProcessAgent(ABC):
    """One that plays through a process of its own."""

    @abstractmethod
    def close(self) -> None:
        """End its process. If it plays again, it starts another."""


class Adapter:
    """A method that the agent lacks does nothing."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent
        finish = getattr(agent, "finish", None)
        self.has_finish = callable(finish) and can_take(finish, 1)  # the name has other uses too

    def prepare(self, game: "Game") -> None:
        if hasattr(self.agent, "prepare"):
            self.agent.prepare(game)

    def reset(self, seed: int | None) -> None:
        if hasattr(self.agent, "reset"):
            self.agent.reset(seed)

    def act(self, view: "View") -> Any:
        return self.agent.act(view)

    def finish(self, view: "View") -> None:
        if self.has_finish:
            self.agent.finish(view)

    def close(self) -> None:
        """End a program's process."""
        if isinstance(self.agent, ProcessAgent):
            self.agent.close()


def can_take(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        return False
    except ValueError:  # a function written in C may have no signature
        pass
    return True


def is_policy(value: object) -> bool:
    is_function = callable(value) and not isinstance(value, type)
    return (is_function or _is_sb3(value)) and not hasattr(value, "act")


def as_function(policy: Any) -> Policy:
    """A Stable-Baselines3 model as a function of observations and masks. Others are so already."""
    if not _is_sb3(policy):
        return cast(Policy, policy)
    network, label = getattr(policy, "policy", policy), type(policy).__name__
    is_actor = hasattr(network, "get_distribution") and not hasattr(network, "lstm_actor")
    if not (is_actor or hasattr(network, "q_net")):
        raise CorneredError(
            f"{label} cannot play as it is; give a function policy(observations, masks) that "
            "returns its actions"
        )
    return Sb3Policy(network, label, getattr(policy, "_vec_normalize_env", None))


def _is_sb3(value: object) -> bool:
    packages = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return hasattr(value, "predict") and "stable_baselines3" in packages


@dataclass
class Sb3Policy:
    """Plays the legal action that the network ranks first, whether or not it learnt with masks."""

    network: Any
    label: str
    normalizer: Any = field(compare=False)  # the model's `VecNormalize`, or None

    def __call__(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        network = self.network
        sizes = network.observation_space.shape, getattr(network.action_space, "n", None)
        if sizes != (observations.shape[1:], masks.shape[1]):
            raise CorneredError(
                f"this {self.label} was trained for other rules: it has observations of shape "
                f"{sizes[0]} and {sizes[1]} actions, not {observations.shape[1:]} and "
                f"{masks.shape[1]}"
            )
        if self.normalizer is not None:
            observations = self.normalizer.normalize_obs(observations)
        network.set_training_mode(False)
        inputs = network.obs_to_tensor(observations)[0]
        if hasattr(network, "q_net"):
            scores = network.q_net(inputs)
        else:
            scores = network.get_distribution(inputs).distribution.logits
        actions: NDArray[Any] = np.where(masks, scores.detach().cpu().numpy(), -np.inf).argmax(1)
        return actions


def takes_two_arrays(function: Any, options: Any) -> bool:
    """Tells a policy from a function that builds an agent, which needs nothing but its options."""
    function = as_function(function)
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except ValueError:  # a function written in C may have no signature
        return False
    first = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD][:2]
    return sum(each.default is each.empty and each.name not in options for each in first) == 2


def ask_policy(
    policy: Policy, observations: NDArray[Any], masks: NDArray[Any], who: str = "the opponent"
) -> NDArray[Any]:
    """Its actions, checked."""
    answer = policy(observations, masks.copy())
    if isinstance(answer, tuple) and any(map(np.ndim, answer[:1])):
        raise CorneredError(
            f"{who} must return its actions alone, not a tuple; for an SB3 model, give the model "
            "itself"
        )
    actions = np.asarray(answer)
    if actions.shape != (len(masks),) or actions.dtype.kind not in "iu":
        raise CorneredError(
            f"given {len(masks)} observations, {who} must return {len(masks)} whole "
            f"numbers, not {short_repr(answer)}"
        )
    in_range = np.clip(actions, 0, masks.shape[1] - 1)
    is_illegal = (in_range != actions) | (masks[np.arange(len(masks)), in_range] == 0)
    if is_illegal.any():
        raise IllegalActionError(
            f"{who} chose action {actions[is_illegal][0]}, which its mask does not allow"
        )
    return actions


class PolicyAgent:
    """Asks a policy about one position at a time."""

    def __init__(self, policy: Policy, who: str = "the policy") -> None:
        self.policy, self._who = as_function(policy), who

    def act(self, view: "View") -> int:
        row = view.features() if self._reads_features(view.game) else view.observation()
        return int(ask_policy(self.policy, row[None], view.action_mask()[None], self._who)[0])

    def _reads_features(self, game: "Game") -> bool | None:
        """Whether it was trained on features. None if the policy does not tell."""
        if not isinstance(self.policy, Sb3Policy):
            return None
        shape = self.policy.network.observation_space.shape
        return bool(shape == (game.feature_size,) != (game.observation_size,))

    def _policy_for(self, game: "Game") -> Policy:
        return self.policy

    def __deepcopy__(self, memo: object) -> Self:
        """In a batch too, one policy serves every seat."""
        return self
