"""One game as a PettingZoo environment, in which every seat is an agent."""

import warnings
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from cornered.engine.envs.options import RENDER_FPS, RENDER_MODES, IllegalActions, Renderer
from cornered.engine.game import Game
from cornered.engine.inputs import checked_inputs
from cornered.engine.jit.record import Array
from cornered.engine.state import State
from cornered.engine.util.checks import check_choice, check_int
from cornered.engine.util.errors import CorneredError, IllegalActionError
from cornered.engine.util.seeds import derive_seed

_ENDINGS = "when_out", "together"


class GameAecEnv(AECEnv):  # type: ignore[misc]
    """A seat gets its whole return, and is terminated, in one step."""

    game_state: State  # PettingZoo has its own meaning for `state`

    def __init__(
        self, game: Game, render_mode: str | None, illegal: str, terminate: str, inputs: str
    ) -> None:
        super().__init__()
        self.game, self._inputs = game, checked_inputs(inputs)
        self._renderer = Renderer(render_mode)
        self.render_mode = self._renderer.mode
        self._must_raise = IllegalActions(illegal).must_raise
        self._ends_when_out = check_choice("terminate= setting", terminate, _ENDINGS) == "when_out"
        self._has_warned = False
        self._next_seed: int | None = None
        self.metadata = {
            "name": f"cornered_{game.name}_v0",
            "render_modes": list(RENDER_MODES),
            "render_fps": RENDER_FPS,
            "is_parallelizable": False,
        }
        self.possible_agents = [f"player_{seat}" for seat in range(game.num_players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.action_spaces: dict[str, spaces.Discrete[Any]] = {
            agent: spaces.Discrete(game.num_actions) for agent in self._seats
        }
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=self._inputs.space(game),
                action_mask=spaces.Box(0, 1, (game.num_actions,), np.int8),
            )
            for agent in self._seats
        }
        rows = self._inputs.empty(game, game.num_players)
        self.state_space = spaces.Box(0, 255, (rows.size,), rows.dtype.type)

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.Discrete[Any]":
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        seed = self._next_seed if seed is None else seed
        self.game_state = self.game.new_state(seed)
        self._next_seed = derive_seed(seed, "next")
        self.agents = self.possible_agents.copy()
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._skip_agent_selection = None
        self._move_on()

    def observe(self, agent: str) -> dict[str, Array]:
        if agent not in self._seats:
            agent = check_choice("agent", agent, self._seats)
        view = self.game_state.view(self._seats[agent])
        return {"observation": self._inputs.of(view), "action_mask": view.action_mask()}

    def state(self) -> Array:
        """Every seat's observation in turn, for a critic that may see all hands."""
        views = map(self.game_state.view, range(self.game.num_players))
        return np.concatenate([self._inputs.of(view) for view in views])

    def step(self, action: Any) -> None:
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            if action is not None:
                raise CorneredError(f"{agent} has finished, so its last step takes None")
            self._was_dead_step(None)
            return
        action = check_int(f"{agent}'s action", action, 0, self.game.num_actions - 1)
        try:
            self.game_state.apply(action)
        except IllegalActionError as error:
            if self._must_raise:
                raise
            self._forfeit(agent, str(error))
        self._move_on()

    def render(self) -> str | Array | None:
        return self._renderer.render(self.game_state)

    def close(self) -> None:
        self._renderer.close()

    def _move_on(self) -> None:
        state = self.game_state
        if state.player is None:
            returns = state.returns()
            self._pay(dict(enumerate(returns)), {"returns": tuple(returns)})
        else:
            self.agent_selection: str = self.possible_agents[state.player]
            if self._ends_when_out:  # whoever goes out before the end has no share of the win
                out = [seat for seat, rank in enumerate(state.ranks()) if rank > 1]
                self._pay(dict.fromkeys(out, -1 / (self.game.num_players - 1)), {})
        if self.render_mode == "human":
            self.render()

    def _forfeit(self, agent: str, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f'{agent} forfeits the game: {reason}. Choose among observation["action_mask"]',
                stacklevel=5,  # past `step` and the two levels of PettingZoo's wrapper
            )
        self.game_state.resign()
        first = {"forfeit": self.game_state.resignations[0][0]}
        self.infos = {each: info | first for each, info in self.infos.items()}
        self.infos[agent]["illegal_action"] = True

    def _pay(self, returns: dict[int, float], info: dict[str, Any]) -> None:
        """Terminate these seats, and let them take their last step before play goes on."""
        self.rewards = {agent: returns.get(self._seats[agent], 0.0) for agent in self.agents}
        for agent in self.agents:
            if self._seats[agent] in returns:
                self.terminations[agent] = True
                self.infos[agent] = self.infos[agent] | info
        self._accumulate_rewards()
        self._deads_step_first()
