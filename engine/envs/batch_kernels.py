"""A batch's kernels. Each environment plays on until it needs someone's action.

    DEALING -> OPENING -> READY <-> PLAYING -> ENDED
       ^----------' (the learner never acted)    |
       '-----------------------------------------'

Every action is first added to the environment's history, whoever chose it, and is played from
there. So an environment can wait for an opponent in Python, and go on in the next call.
"""

from typing import Annotated, NamedTuple

import numpy as np

from cornered.engine.envs import deals
from cornered.engine.envs.options import ANY_SEAT
from cornered.engine.game import Game
from cornered.engine.inputs import Inputs, write_inputs
from cornered.engine.jit.compiler import entry, kernel, quick_entry, routine
from cornered.engine.jit.direct import python_list
from cornered.engine.jit.memory import assign, local_array, prefetch
from cornered.engine.jit.record import (
    Array,
    Bool,
    Float64,
    Int8,
    Int32,
    Int64,
    Record,
    UInt64,
    copy_of,
)
from cornered.engine.jit.rng import Rng
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.bitsets import has_bit, words_for, write_mask
from cornered.engine.kernels.interface import MAX_ACTIONS, MAX_WORDS, apply, resign
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import (
    MAX_SEATS,
    NOBODY,
    BaseRules,
    BaseState,
    is_in,
    is_over,
    returns,
)
from cornered.engine.players.compiled import (
    HISTORY_LENGTH,
    ActionHistory,
    CompiledAgent,
    action_at,
    decide,
    extend,
    reset,
)
from cornered.engine.steps import find_legal

DEALING, OPENING, READY, PLAYING, ENDED, STUCK = range(6)
# What else than an opponent an environment may wait for, from Python: to have its full history
# read, to have `finish` called, or to be given up as STUCK.
READING, FINISHING, GIVING_UP = -2, -3, -4
_AHEAD = 4
RESIGN = MAX_ACTIONS  # in a history. No opponent sees it, since it ends the learner's episode.


class EnvState(Record):
    phase: Int8
    deal: UInt64
    is_seeded: Bool  # whether `deal` is still to be used
    episodes: Int64  # deals so far
    redeals: Int32
    opening_turns: Int8
    rng: Rng
    played: Int64  # actions of the history
    is_replayed: Bool  # whether Python must read each of them
    read: Int64  # of them, so far
    calls_finish: Bool
    seat: Int8  # the learner's; in self-play, that of whoever is to act or has just acted
    # Opponents' numbers by place, or NOBODY in self-play.
    lineup: Annotated[list[int], np.int32, MAX_SEATS - 1]
    next_lineup: Annotated[list[int], np.int32, MAX_SEATS - 1]
    restarted: Int8  # one bit for each place whose agent has begun this episode
    waits_for: Int32  # an opponent's number, NOBODY, or one of the three above
    # The results of this step.
    is_shown: Bool
    reward: Float64
    has_ended: Bool
    was_illegal: Bool
    was_self_play: Bool
    final_seat: Int8
    returns: Annotated[Array, np.float64, MAX_SEATS]


class Batch(Struct):
    inputs: Inputs
    rules: Array
    envs: Array
    states: Array
    histories: Array
    legal: Array  # a row of bits for each learner's actions; none once the episode is over
    # Written only if `resets_at_once`:
    final_observations: Array  # (environments, size)
    final_states: Array
    start: Array  # one state record
    stop: Array  # one flag, which another thread may raise
    num_actions: int
    seat: int  # or ANY_SEAT
    resets_at_once: bool


def new_batch(
    game: Game, inputs: Inputs, size: int, seat: int, opening_turns: int, resets_at_once: bool
) -> Batch:
    """With no opponents yet."""
    envs = EnvState.array(size)
    envs["lineup"] = envs["next_lineup"] = NOBODY
    envs["opening_turns"] = opening_turns
    return Batch(
        inputs=inputs,
        rules=game._rules,
        envs=envs,
        states=game._state_type.array(size),
        histories=ActionHistory.array(size),
        legal=np.zeros((size, words_for(game.num_actions)), np.uint64),
        final_observations=np.zeros_like(inputs.empty(game, size if resets_at_once else 0)),
        final_states=game._state_type.array(size if resets_at_once else 0),
        start=copy_of(game._start),
        stop=np.zeros(1, np.bool_),
        num_actions=game.num_actions,
        seat=seat,
        resets_at_once=resets_at_once,
    )


class Step(NamedTuple):
    """What a step returns, with a row for each environment. The caller owns these arrays."""

    observations: Array
    masks: Array
    seats: Array
    rewards: Array
    ended: Array
    illegal: Array
    returns: Array  # (environments, players), in the rows that have them
    has_returns: Array  # whether a game of self-play has ended


def empty_step(game: Game, inputs: Inputs, rows: int, reused: Step | None = None) -> Step:
    """With `reused`, it shares that step's two large arrays."""
    return Step(
        reused.observations if reused else inputs.empty(game, rows),
        reused.masks if reused else np.empty((rows, game.num_actions), np.int8),
        np.empty(rows, np.int64),
        np.empty(rows),
        np.empty(rows, np.bool_),
        np.empty(rows, np.bool_),
        np.zeros((rows, game.num_players)),
        np.empty(rows, np.bool_),
    )


@entry
def accept_actions(batch: Batch, actions: Array, must_be_legal: bool, resets_now: bool) -> int:
    for index, action in enumerate(actions):
        if batch.envs[index].phase == ENDED:
            if not resets_now:
                return index
        elif not 0 <= action < batch.num_actions or (
            must_be_legal and not has_bit(batch.legal[index], action)
        ):
            return index
    for index, action in enumerate(actions):
        is_legal = must_be_legal or batch.envs[index].phase == ENDED
        is_legal = is_legal or has_bit(batch.legal[index], action)
        take_action(batch.envs[index], batch.histories[index], action if is_legal else RESIGN)
    return NOBODY


@kernel
def take_action(env: EnvState, history: ActionHistory, action: int) -> None:
    """The learner's. After the end of an episode, it only starts the next."""
    env.is_shown = env.has_ended = False
    env.reward, env.was_illegal = 0.0, env.phase != ENDED and action == RESIGN
    if env.phase == ENDED:
        env.phase = DEALING
    else:
        env.phase = PLAYING
        extend(history, action)


@routine
def deal(
    rules: BaseRules, batch: Batch, env: EnvState, state: BaseState, history: ActionHistory
) -> None:
    if not env.is_seeded:
        env.deal = deals.next_deal_word(env.deal)
    env.phase, env.is_seeded = OPENING, False
    env.episodes += 1
    env.played = env.read = env.restarted = history.length = 0
    for place in range(MAX_SEATS - 1):
        env.lineup[place] = env.next_lineup[place]
    env.seat = batch.seat
    if batch.seat == ANY_SEAT and env.lineup[0] != NOBODY:
        env.seat = deals.random_seat_word(env.deal, rules.players)
    assign(state, batch.start[0])
    if rules.num_items:
        env.rng.counter = deals.draws_word(env.deal)
        draw_all(rules, state, env.rng)


@routine
def opening_action(rules: BaseRules, env: EnvState, state: BaseState) -> int:
    words = local_array(MAX_WORDS, np.uint64)
    find_legal(rules, state, True, words)
    choices = 0
    for action in range(rules.num_actions):
        choices += has_bit(words, action)
    action, left = -1, deals.opening_pick_word(env.deal, env.played, choices)
    while left >= 0:
        action += 1
        left -= has_bit(words, action)
    return action


@routine
def forfeit(rules: BaseRules, state: BaseState) -> None:
    resign(rules, state)


@kernel
def end_episode(rules: BaseRules, env: EnvState, state: BaseState) -> None:
    returns(rules, state, env.returns)
    env.reward, env.final_seat = env.returns[env.seat], env.seat
    env.phase, env.has_ended, env.was_self_play = ENDED, True, env.lineup[0] == NOBODY


@kernel
def play_env(batch: Batch, index: int, agent: CompiledAgent, number: int, first_copy: int) -> int:
    """Play on, with `agent` as opponent `number`. Returns the opponent waited for, or NOBODY."""
    rules = batch.rules[0]
    env, state, history = batch.envs[index], batch.states[index], batch.histories[index]
    while env.phase in (PLAYING, DEALING, OPENING):
        if env.phase == DEALING:
            deal(rules, batch, env, state, history)
        while env.played < history.length:
            action = action_at(history, env.played)
            if action == RESIGN:
                forfeit(rules, state)
            else:
                apply(rules, state, action)
            draw_all(rules, state, env.rng)
            env.played += 1
        if env.is_replayed and history.length - env.read >= HISTORY_LENGTH:
            return READING
        is_self_play = env.lineup[0] == NOBODY
        is_finished = is_over(state) or not (is_self_play or is_in(state, env.seat))
        if env.phase == OPENING and is_finished:
            env.redeals += 1
            env.phase = DEALING if env.redeals < deals.MOST_REDEALS else STUCK
        elif env.phase == PLAYING and is_finished:
            end_episode(rules, env, state)
            if batch.resets_at_once:
                write_inputs(batch.inputs, rules, state, env.seat, batch.final_observations[index])
                assign(batch.final_states[index], state)
                env.phase = DEALING
            if env.calls_finish:
                return FINISHING
        elif env.phase == OPENING and state.turn < env.opening_turns:
            extend(history, opening_action(rules, env, state))
        elif is_self_play or state.player == env.seat:
            env.phase, env.seat, env.redeals = READY, state.player, 0
        else:
            place = state.player - (state.player > env.seat)
            if env.lineup[place] != number:
                return int(env.lineup[place])
            if not env.restarted >> place & 1:
                env.restarted |= 1 << place
                seed = deals.agent_seed_word(env.deal, state.player)
                reset(agent, first_copy + place, state, history, seed)
            decide(agent, first_copy + place, state, history)
    return GIVING_UP if env.phase == STUCK else NOBODY


@kernel
def show(rules: BaseRules, batch: Batch, index: int, step: Step) -> None:
    env, state, legal = batch.envs[index], batch.states[index], batch.legal[index]
    words = local_array(MAX_WORDS, np.uint64)  # which is quicker to clear than a row of any length
    find_legal(rules, state, env.phase == READY, words)
    write_inputs(batch.inputs, rules, state, env.seat, step.observations[index])
    write_mask(words, step.masks[index])
    for word in range(len(legal)):
        legal[word] = words[word]
    step.seats[index], step.rewards[index] = env.seat, env.reward
    step.ended[index], step.illegal[index] = env.has_ended, env.was_illegal
    step.has_returns[index] = env.has_ended and env.was_self_play
    if step.has_returns[index]:
        for seat in range(rules.players):
            step.returns[index, seat] = env.returns[seat]


@entry
def play_envs(
    batch: Batch, agent: CompiledAgent, number: int, first: int, end: int, step: Step
) -> int:
    return play_all(batch, agent, number, first, end, step)  # a kernel counts no references


@kernel
def play_all(
    batch: Batch, agent: CompiledAgent, number: int, first: int, end: int, step: Step
) -> int:
    """Play one thread's environments, and show those that are done. Returns how many are not."""
    rules, unfinished = batch.rules[0], 0
    for index in range(max(first, 0), end):  # so that no negative index is looked for
        env = batch.envs[index]
        if env.is_shown or batch.stop[0]:
            continue
        first_copy = (index - first) * (rules.players - 1)
        # A large batch is not in the cache, and the processor cannot foresee these.
        ahead = min(index + _AHEAD, end - 1)
        prefetch(batch.histories, ahead)
        prefetch(batch.histories[ahead].actions, batch.envs[ahead].played & HISTORY_LENGTH - 1)
        prefetch(batch.states, ahead)
        if env.waits_for != FINISHING:
            env.waits_for = play_env(batch, index, agent, number, first_copy)
        env.is_shown = env.waits_for == NOBODY
        if env.is_shown:
            show(rules, batch, index, step)
        unfinished += not env.is_shown
    return unfinished


@entry
def write_masks(legal: Array, masks: Array) -> None:
    for index in range(len(legal)):
        write_mask(legal[index], masks[index])


@entry
def show_opponents(batch: Batch, inputs: Inputs, indices: Array, rows: Array, masks: Array) -> None:
    """Write what the seat to act sees at each of these environments."""
    words = local_array(MAX_WORDS, np.uint64)
    for row, index in enumerate(indices):
        rules, state = batch.rules[0], batch.states[index]
        write_inputs(inputs, rules, state, state.player, rows[row])
        find_legal(rules, state, True, words)
        write_mask(words, masks[row])


@quick_entry
def add_actions(batch: Batch, indices: Array, actions: Array) -> None:
    for row, index in enumerate(indices):
        extend(batch.histories[index], actions[row])


@quick_entry
def add_action(batch: Batch, index: int, action: int) -> None:
    """One that Python need not read."""
    extend(batch.histories[index], action)
    batch.envs[index].read += 1


@quick_entry
def read_history(batch: Batch, index: int, numbers: Array) -> tuple[int, int, int, list[int]]:
    """The episode's number, its deal, the learner's seat, and the actions not read so far."""
    env, history = batch.envs[index], batch.histories[index]
    actions = local_array(HISTORY_LENGTH, np.int16)
    count = min(history.length - env.read, HISTORY_LENGTH)
    for place in range(count):
        actions[place] = action_at(history, env.read + place)
    env.read = history.length
    return env.episodes, env.deal, env.seat, python_list(numbers, actions, count)
