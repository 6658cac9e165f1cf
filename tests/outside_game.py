"""The smallest game that a user might add: take one or two stones, and the last stone wins."""

from cornered.engine import Game, register_game
from cornered.engine.checks import sequence, whole
from cornered.engine.jit.record import Int8
from cornered.engine.kernels import interface
from cornered.engine.kernels.seats import NOBODY, BaseRules, BaseState, put_out


class Rules(BaseRules):
    pass


class State(BaseState):
    stones: Int8


@interface.legal_actions.register(Rules)
def legal_actions(rules, state, actions):
    actions[0], actions[1] = 0, 1
    return min(state.stones, 2)


@interface.apply.register(Rules)
def apply(rules, state, action):
    state.stones -= action + 1
    state.turn += 1
    state.player = 1 - state.player
    if state.stones == 0:
        put_out(state, 1 << state.player)
        state.player = NOBODY


@interface.observe.register(Rules)
def observe(rules, state, seat, observation):
    observation[0] = state.stones


@register_game
class Pile(Game):
    name = "pile"
    _state_type = State
    _position_keys = ("stones",)

    def __init__(self, *, players=2, heaps=(3, 4)):
        heaps = [whole("a heap", heap, 1, 9) for heap in sequence("heaps", heaps)]
        options = {"players": whole("players", players, 2, 2), "heaps": heaps}
        actions = ["take 1", "take 2"]
        super().__init__(options, Rules.new(), actions=actions, planes=(1, 1, 1), counts=0)

    def _set_up(self, record):
        record.stones = sum(self.options["heaps"])

    def _describe(self, record):
        pawns = [None if record.seats_in >> seat & 1 else "out" for seat in range(2)]
        return {"pawns": pawns, "stones": int(record.stones)}

    def _restore(self, position, record):
        record.stones = whole("stones", position["stones"], int(record.player != NOBODY), 99)

    def _diagram(self, record):
        return ["o" * record.stones]
