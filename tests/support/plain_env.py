"""The reference for an environment's episodes: a plain loop over a `State`, with `act`."""

import numpy as np

from cornered.engine.records import forfeit_returns
from cornered.engine.util.seeds import derive_seed


def draw(deal, *purpose):
    return derive_seed(deal, *purpose) % 2**32


class PlainEnv:
    """`agents` has one for each other seat, or none for self-play."""

    def __init__(self, game, agents, seat=None, opening_turns=0):
        self.game, self._agents, self._given_seat, self._turns = game, agents, seat, opening_turns

    def reset(self, seed=None):
        self._deal = derive_seed(self._deal, "next") if seed is None else seed
        deal, players = self._deal, self.game.num_players
        state = self.state = self.game.new_state(deal)
        while state.turn < self._turns and (legal := state.legal_actions()):
            state.apply(legal[draw(deal, "opening", len(state.history)) % len(legal)])
        self._seat = draw(deal, "seat") % players if self._given_seat is None else self._given_seat
        others = [seat for seat in range(players) if seat != self._seat]
        self._seated = dict(zip(others, self._agents, strict=False))
        for seat, agent in self._seated.items():
            agent.reset(draw(deal, "agent", seat))
        return self._shown(True, False) if self._play_on() else self.reset()

    def step(self, action):
        state = self.state
        if is_illegal := action not in state.legal_actions():
            state.resign()
        else:
            state.apply(action)
        observation, info = self._shown(is_running := self._play_on(), is_illegal)
        if is_running:
            return observation, 0.0, False, False, info
        returns = state.returns() if state.is_over else forfeit_returns(state, self._seat)
        info |= {} if self._agents else {"returns": np.array(returns)}
        return observation, returns[self._seat], True, False, info

    def _play_on(self):
        """Returns whether the learner is to act."""
        state = self.state
        while (seat := state.player) is not None:
            if seat not in self._seated:
                self._seat = seat
                return True
            if state.ranks()[self._seat] != 1:
                break
            state.apply(self._seated[seat].act(state.view(seat)))
        return False

    def _shown(self, is_running, was_illegal):
        view = self.state.view(self._seat)
        mask = view.action_mask() * is_running
        info = {"action_mask": mask, "player": self._seat, "illegal_action": was_illegal}
        return view.observation(), info
