"""OpenSpiel's policies as agents, and agents as OpenSpiel's policies."""

import functools
import math
import random
from collections import Counter
from typing import Any, Self

import pyspiel
from open_spiel.python.policy import Policy

from cornered.engine.envs.openspiel_adapter import SpielGame, replayed, spiel_game
from cornered.engine.envs.opponents import originals_of
from cornered.engine.events import Event
from cornered.engine.game import Game
from cornered.engine.players.agent import Adapter
from cornered.engine.redealing import redealt
from cornered.engine.util.errors import CorneredError, IllegalActionError, short_repr
from cornered.engine.util.seeds import derive_seed
from cornered.engine.view import View

Probabilities = dict[int, float]

_REMEMBERED = 2**17  # information states
_ROUNDING = 1e-4  # in a sum of probabilities


class OpenSpielAgent:
    """Draws each action from a policy. A state for the policy is dealt afresh from the view."""

    def __init__(self, policy: Any) -> None:
        if not callable(getattr(policy, "action_probabilities", None)):
            raise CorneredError(
                "expected an OpenSpiel policy, such as a solver's average_policy(), "
                f"not {short_repr(policy)}"
            )
        self.policy = policy
        self._known: dict[tuple[Game, tuple[Event, ...]], Probabilities] = {}
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        self._rng = random.Random(derive_seed(seed))

    def prepare(self, game: Game) -> None:
        theirs = getattr(self.policy, "game", None)  # a policy written in C++ does not say
        if isinstance(theirs, pyspiel.Game) and getattr(theirs, "game", None) != game:
            raise CorneredError(f"the policy is for {theirs}, not for {game.spec}")

    def act(self, view: View) -> int:
        probabilities = self._action_probabilities(view)
        return self._rng.choices(list(probabilities), list(probabilities.values()))[0]

    def _action_probabilities(self, view: View) -> Probabilities:
        if not view.legal_actions():
            raise CorneredError(f"seat {view.seat} is not to act")
        events = view._events()
        if (key := (view.game, tuple(events))) not in self._known:
            if len(self._known) == _REMEMBERED:
                self._known.clear()
            self._known[key] = self._ask(view, events)
        return self._known[key]

    def _ask(self, view: View, events: list[Event]) -> Probabilities:
        game = view.game
        self.prepare(game)
        if view.resignations:  # which OpenSpiel's game lacks, so no policy knows this state
            legal = view.legal_actions()
            return dict.fromkeys(legal, 1 / len(legal))
        if game.has_secrets:
            history = redealt(game, events, view.seat, random.Random(0))
        else:
            history = [event.number for event in events if event.kind != "shows"]
        answer = dict(self.policy.action_probabilities(replayed(_spiel_game(game), history)))
        found = {action: float(answer[action]) for action in sorted(answer) if answer[action] > 0}
        is_whole = math.isclose(sum(found.values()), 1, abs_tol=_ROUNDING)
        if not is_whole or not set(found) <= set(view.legal_actions()):
            raise CorneredError(
                f"the policy must give the legal actions probabilities that sum to 1, "
                f"not {short_repr(answer)}"
            )
        return found

    def __deepcopy__(self, memo: object) -> Self:
        """Copies share the policy, which may be large."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.reset()
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}


_spiel_game = functools.lru_cache(maxsize=8)(spiel_game)


class AgentPolicy(Policy):  # type: ignore[misc]
    """An agent's choices, counted over seeds in each information state."""

    def __init__(self, game: SpielGame, agent: Any, samples: int, seed: int) -> None:
        super().__init__(game, list(range(game.num_players())))
        self._agent, self._samples, self._seed = Adapter(originals_of(agent, 1)[0]), samples, seed
        self._agent.prepare(game.game)
        self._known: dict[str, Probabilities] = {}

    def action_probabilities(self, state: Any, player_id: int | None = None) -> Probabilities:
        view = state.inner.view(state.current_player() if player_id is None else player_id)
        if (key := view.information_state()) not in self._known:
            found = self._choices(view, key)
            self._known[key] = {action: found.get(action, 0.0) for action in view.legal_actions()}
        return self._known[key].copy()

    def _choices(self, view: View, key: str) -> Probabilities:
        agent, legal = self._agent.agent, view.legal_actions()
        if len(legal) < 2:
            return dict.fromkeys(legal, 1.0)
        if "_action_probabilities" in vars(type(agent)):  # a subclass may act in another way
            exact: Probabilities = agent._action_probabilities(view)
            return exact
        counts: Counter[int] = Counter()
        for sample in range(self._samples):
            self._agent.reset(derive_seed(self._seed, key, sample))
            if (action := agent.act(view)) not in legal:
                raise IllegalActionError(
                    f"the agent chose {short_repr(action)}, which is not legal"
                )
            counts[int(action)] += 1
        return {action: count / self._samples for action, count in counts.items()}
