"""The Gymnasium environment: one game, with a learner in one seat or in all of them.

Against `random` and in self-play, an episode runs in compiled code, with no `State`. If one is
needed, the episode is replayed in Python, and goes on there.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from cornered.engine.envs import deals
from cornered.engine.envs.batch_kernels import READY
from cornered.engine.envs.compiled_episode import REFUSED, CompiledEpisode
from cornered.engine.envs.opponents import (
    Copies,
    Opponents,
    mask_of,
    opening_turns_against,
    play_agent,
    with_places,
)
from cornered.engine.envs.options import (
    ANY_SEAT,
    IllegalActions,
    NotResetError,
    checked_seat,
    game_with,
    observation_space,
)
from cornered.engine.envs.rendering import RENDER_FPS, RENDER_MODES, Renderer
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.players.spec import make_agent
from cornered.engine.records import forfeit_returns
from cornered.engine.state import State
from cornered.engine.util.checks import flag, integer, keyed
from cornered.engine.util.errors import IllegalActionError
from cornered.engine.util.textfiles import PathLike

Info = dict[str, Any]


class GameEnv(gymnasium.Env[Array, Any]):
    """docs/reference/environments.md explains the options. Any others are the game's."""

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012
    _compiled: CompiledEpisode | None = None
    _compiled_for: bool | None = None  # whether against `random`
    _actions: list[int] | None = None  # the learner's so far, while the episode is compiled

    def __init__(
        self,
        game: str | PathLike | Game,
        *,
        opponent: Opponents = "random",
        seat: int | str = "random",
        illegal: str = "forfeit",
        render_mode: str | None = None,
        opening_turns: int | None = None,
        fixed_info: bool = False,
        **options: Any,
    ) -> None:
        self.game = game_with(game, options)
        self.fixed_info = flag("fixed_info", fixed_info)
        self._given_turns = opening_turns
        self.observation_space = observation_space(self.game)
        self.action_space = spaces.Discrete(self.game.num_actions)
        self._renderer = Renderer(render_mode)
        self.render_mode = self._renderer.mode
        self._illegal = IllegalActions(illegal)
        self._given_seat = checked_seat(self.game, seat)
        self._deal: int | None = None
        self._state: State | None = None
        self._seat = 0  # whose side the observations are from
        self._is_running = False
        self._lineup: dict[int, Copies] = {}  # this episode's opponents, by place
        self._turns = 0  # this episode's opening turns
        self.set_opponent(opponent)

    @property
    def state(self) -> State:
        """The game in progress, hidden cards and all."""
        if self._actions is not None:
            self._replay(self._actions)
        if self._state is None:
            raise NotResetError("there is no game yet: call reset() first")
        return self._state

    @property
    def opponent(self) -> Opponents:
        """Whom the next episode is played against."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: Opponents) -> None:
        self.set_opponent(opponent)

    def set_opponent(self, opponent: Opponents) -> None:
        """Play against this opponent from the next episode on."""
        turns = opening_turns_against(self.game, opponent, self._given_turns)
        lineup: dict[int, Copies] = {}
        for each, places in with_places(self.game, opponent):
            lineup |= dict.fromkeys(places, Copies(self.game, each, places, in_batch=False))
        self._opponent, self._next_lineup, self._next_turns = opponent, lineup, turns

    def action_masks(self) -> Array:
        """1 for each legal action, as in `info["action_mask"]`."""
        if self._compiled and self._actions is not None:
            mask: Array = self._compiled.mask.copy()
            return mask
        return mask_of(self.game, self.state.legal_actions() if self._is_running else [])

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Deal until the learner gets to act. `options={"opponent": ...}` swaps it first."""
        deal = None if seed is None else deals.first_deal(seed)
        super().reset(seed=None if seed is None else int(seed))
        if options and "opponent" in (options := keyed("reset option", options, ["opponent"])):
            self.set_opponent(options["opponent"])
        if deal is None and self._deal is None:
            deal = int(self.np_random.integers(2**63))
        self._lineup, self._turns = self._next_lineup, self._next_turns
        self._is_running, self._actions = False, None
        if compiled := self._compiled_episode():
            first = (self._deal or 0) if deal is None else deal
            self._seat, self._deal = compiled.begin(first, takes_next=deal is None)
            self._is_running, self._actions = True, []
            return compiled.observation.copy(), self._info(compiled.mask.copy(), False)
        for _ in range(deals.MOST_REDEALS):
            self._deal = deals.next_deal(self._deal or 0) if deal is None else deal
            self._begin(self._deal)
            if self._is_running:
                return self._observe(was_illegal=False)
            deal = None
        raise deals.never_to_act()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        compiled, actions = self._compiled, self._actions
        if compiled is None or actions is None or not self._is_running:
            return self._step_in_python(action)
        if type(action) is not int:
            action = integer("an action", action)
        if not 0 <= action < self.game.num_actions:
            return self._step_in_python(action)
        phase, self._seat, reward, _ = compiled.call(compiled.parts, action, 0)
        if phase == REFUSED:
            return self._step_in_python(action)
        actions.append(action)
        observation, info = compiled.observation.copy(), self._info(compiled.mask.copy(), False)
        if phase == READY:
            return observation, 0.0, False, False, info
        self._is_running = False
        if self.fixed_info or not self._lineup:
            info["returns"] = compiled.returns.copy()
        return observation, reward, True, False, info

    def render(self) -> Any:
        """The game as the learner sees it."""
        return self._renderer.render(self.state.view(self._seat))

    def close(self) -> None:
        self._renderer.close()
        for copies in (*self._lineup.values(), *self._next_lineup.values()):
            copies.close()

    def _compiled_episode(self) -> CompiledEpisode | None:
        """None if the next episode needs Python."""
        opponent = self._opponent
        is_random = isinstance(opponent, str) and opponent == "random"
        if self.render_mode is not None or not (opponent is None or is_random):
            return None
        if self._compiled_for != is_random:
            agent = make_agent("random") if is_random else None
            self._compiled = CompiledEpisode(self.game, agent, self._given_seat, self._turns)
            self._compiled_for = is_random
        return self._compiled

    def _replay(self, actions: list[int]) -> None:
        self._actions, self._is_running = None, False
        self._begin(self._deal or 0)
        for action in actions:
            self._is_running = False
            self.state.apply(action)
            self._play_on()

    def _step_in_python(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        state = self.state
        if not self._is_running:
            raise NotResetError("the episode is over: call reset() first")
        action = integer("an action", action)
        is_illegal = action not in state.legal_actions()
        if is_illegal and (self._illegal.must_raise or not 0 <= action < self.game.num_actions):
            raise IllegalActionError(state._why_illegal(action))
        self._is_running = False
        if is_illegal:
            self._illegal.count_forfeits(1)
            state.resign()
        else:
            state.apply(action)
        self._play_on()
        observation, info = self._observe(was_illegal=is_illegal)
        if self._is_running:
            return observation, 0.0, False, False, info
        # A learner that is out has the same return whether or not the others play on.
        returns = state.returns() if state.is_over else forfeit_returns(state, self._seat)
        for place, copies in self._lineup.items():
            copies[place].finish(state.view(place + (place >= self._seat)))
        if self.fixed_info or not self._lineup:
            info["returns"] = np.array(returns)
        return observation, returns[self._seat], True, False, info

    def _begin(self, deal: int) -> None:
        state = self._state = self.game.new_state(deal)
        while state.turn < self._turns and (legal := state.legal_actions()):
            state.apply(legal[deals.opening_pick(deal, len(state.history), len(legal))])
        is_random = self._given_seat == ANY_SEAT
        self._seat = (
            deals.random_seat(deal, self.game.num_players) if is_random else self._given_seat
        )
        for place, copies in self._lineup.items():
            copies[place].reset(deals.agent_seed(deal, place + (place >= self._seat)))
        self._play_on()

    def _play_on(self) -> None:
        """Let the opponents play until the learner is to act, or its episode is over."""
        state = self.state
        while (seat := state.player) is not None:
            if not self._lineup or seat == self._seat:
                self._seat, self._is_running = seat, True
                return
            if state.ranks()[self._seat] != 1:
                return
            place = seat - (seat > self._seat)
            play_agent(self._lineup[place][place], state, seat, self._seat)

    def _observe(self, *, was_illegal: bool) -> tuple[Array, Info]:
        if self.render_mode == "human":
            self.render()
        info = self._info(self.action_masks(), was_illegal)
        return self.state.view(self._seat).observation(), info

    def _info(self, mask: Array, was_illegal: bool) -> Info:
        info: Info = {"action_mask": mask, "player": self._seat, "illegal_action": was_illegal}
        if self.fixed_info:
            # Gymnasium's vector environments would gather `np.bool_` in an array of objects.
            info["player"], info["illegal_action"] = np.int64(self._seat), np.array(was_illegal)
            info["returns"] = np.zeros(self.game.num_players)
        return info
