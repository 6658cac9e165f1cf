"""The same work in OpenSpiel, Pgx and mctx. None has our games, so each has a stand-in.

Quoridor on 7x7 has Brainy's board, pawns and walls. Connect Four and Hex are Pgx's nearest
in size to Got 'Em! and TrapMove.
"""

import functools
import itertools
import time
from importlib.util import find_spec
from typing import Any

from cornered.experiments.bench.measuring import Workload, timed
from cornered.experiments.bench.playouts import stepping

QUORIDOR = "quoridor(board_size=7)"
PGX_GAMES = {"brainy": "connect_four", "bright": "connect_four", "trapmove": "hex"}

_MODULES = {"open_spiel": "pyspiel", "pgx": "pgx"}
_TAPE_LENGTH = 200
_HEX_OPENING = 30  # random moves


def installed_peers() -> dict[str, bool]:
    """By the name of the distribution."""
    return {name: find_spec(module) is not None for name, module in _MODULES.items()}


def spiel_steps(seed: int) -> Workload:
    import pyspiel

    game = pyspiel.load_game(QUORIDOR)
    return stepping(lambda _: game.new_initial_state(), pyspiel.State.apply_action, seed)[0]


def spiel_search(sims: int, seed: int) -> Workload:
    """The C++ search from the first position, with one random playout a simulation."""
    import pyspiel

    game, seed = pyspiel.load_game(QUORIDOR), seed % 2**31
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    bot = pyspiel.MCTSBot(game, evaluator, 2**0.5, sims, 256, False, seed, False)
    start = game.new_initial_state()
    return timed(lambda times: sum(bot.mcts_search(start).explore_count for _ in range(times)))


@functools.lru_cache(maxsize=2)
def pgx_steps(name: str, envs: int, seed: int) -> Workload:
    """One compiled call a step, with Pgx's own resets. Only the last step is waited for."""
    import jax
    import pgx
    from pgx.experimental import act_randomly, auto_reset

    env = pgx.make(name)
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    cpu = jax.devices("cpu")[0]
    with jax.default_device(cpu):
        first, *keys = jax.random.split(jax.random.PRNGKey(seed % 2**31), 1 + _TAPE_LENGTH)
        state = start = jax.vmap(env.init)(jax.random.split(first, envs))
        tape: list[Any] = []
        for key in keys:
            tape.append((act_randomly(key, state.legal_action_mask), jax.random.split(key, envs)))
            state = step(state, *tape[-1])
    start, tape = jax.device_put((start, tape), cpu)  # which binds every later step to it
    places = itertools.cycle(range(_TAPE_LENGTH))

    def workload(times: int) -> tuple[float, float]:
        nonlocal state
        began = time.perf_counter()
        for place in itertools.islice(places, times):
            state = step(state if place else start, *tape[place])
        jax.block_until_ready(state)
        return times * envs, time.perf_counter() - began

    return workload


def mctx_search(positions: int, sims: int, seed: int) -> Workload:
    """Gumbel search in Hex, as one compiled call, with a network that does no work."""
    import jax
    import jax.numpy as jnp
    import mctx
    import pgx
    from pgx.experimental import act_randomly

    env = pgx.make("hex")
    step = jax.jit(jax.vmap(env.step))

    def logits_of(state: Any) -> Any:
        return jnp.where(state.legal_action_mask, 0.0, jnp.finfo(jnp.float32).min)

    def recurrent(_params: None, _key: Any, action: Any, before: Any) -> tuple[Any, Any]:
        state = step(before, action)
        reward = state.rewards[jnp.arange(positions), before.current_player]
        discount = jnp.where(state.terminated, 0.0, -1.0)
        output = mctx.RecurrentFnOutput(
            reward=reward, discount=discount, prior_logits=logits_of(state), value=0 * reward
        )
        return output, state

    def search(key: Any, state: Any) -> tuple[Any, Any]:
        values, illegal = jnp.zeros(positions), ~state.legal_action_mask
        root = mctx.RootFnOutput(prior_logits=logits_of(state), value=values, embedding=state)
        found = mctx.gumbel_muzero_policy(None, key, root, recurrent, sims, illegal)
        return found.action, found.action_weights

    cpu, compiled = jax.devices("cpu")[0], jax.jit(search)
    with jax.default_device(cpu):
        key, *keys = jax.random.split(jax.random.PRNGKey(seed % 2**31), 1 + _HEX_OPENING)
        state = jax.vmap(env.init)(jax.random.split(key, positions))
        for each in keys:
            state = step(state, act_randomly(each, state.legal_action_mask))
    key, state = jax.device_put((key, state), cpu)

    def run(times: int) -> int:
        for _ in range(times):
            jax.block_until_ready(compiled(key, state))
        return times * positions * sims

    return timed(run)
