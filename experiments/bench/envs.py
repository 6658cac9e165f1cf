"""The native batch's steps, beside the same environments in Gymnasium's `SyncVectorEnv`."""

import itertools
import time
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv

from cornered.engine.envs import GameEnv, GameVectorEnv
from cornered.engine.jit.record import Array
from cornered.engine.registry import load_game
from cornered.experiments.bench.config import EnvsConfig
from cornered.experiments.bench.measuring import Workload, repeating, timed
from cornered.experiments.bench.report import GAMES, BenchReport, Measurement
from cornered.experiments.bench.runner import benchmark

_OPPONENTS = {"self-play": None, "against random": "random"}
_TAPE_LENGTH = 400  # several games in each environment
_EPISODES = 100


class _Step(NamedTuple):
    actions: Array
    played: int  # those not ignored by an environment that resets in this step
    endings: int


@benchmark(EnvsConfig)
def bench_envs(config: EnvsConfig, report: BenchReport) -> list[Measurement]:
    return [_time_game(name, task, config) for name in GAMES for task in _OPPONENTS]


def _time_game(name: str, task: str, config: EnvsConfig) -> Measurement:
    envs, timer, seed = config.envs, config.timer, config.seed
    # An illegal action raises, so a side that strays from the taped games cannot be timed.
    game, options = load_game(name), dict[str, Any](opponent=_OPPONENTS[task], illegal="raise")
    native = GameVectorEnv(game, envs, **options)
    tape = record_tape(native, seed)
    peer = SyncVectorEnv([partial(GameEnv, game, **options)] * envs)
    ours, theirs = timer.compare([replaying(each, tape, seed) for each in (native, peer)])
    return Measurement(name, task, steps_an_episode(tape), ours, theirs)


def single_steps(name: str, seed: int, **options: Any) -> tuple[Workload, float]:
    """Episodes of `gymnasium.make(name)` with their resets, and the steps in a mean one."""
    env, episodes = gymnasium.make(name, **options), list[list[Any]]()
    env.action_space.seed(seed)
    for number in range(_EPISODES):
        info, has_ended = env.reset(seed=None if number else seed)[1], False
        episodes.append([])
        while not has_ended:
            episodes[-1].append(env.action_space.sample(info.get("action_mask")))
            _, _, is_over, is_cut, info = env.step(episodes[-1][-1])
            has_ended = is_over or is_cut

    def replay() -> int:
        steps = 0
        for number, actions in enumerate(episodes):
            env.reset(seed=None if number else seed)
            for action in actions:
                result = env.step(action)
            steps += len(actions) * (result[2] or result[3])  # only if it ended as before
        return steps

    workload, steps = repeating(replay)
    if steps != sum(map(len, episodes)):
        raise RuntimeError(f"the same actions gave other episodes in {name}")
    return workload, steps / _EPISODES


def writing(envs: GameVectorEnv) -> Workload:
    """The limit of a batch: only filling arrays as large as its observations and masks."""
    size = envs.game.observation_size + envs.game.num_actions
    memory = np.empty(envs.num_envs * size, np.uint8)

    def fill(times: int) -> int:
        for _ in range(times):
            memory.fill(1)
        return times * envs.num_envs

    return timed(fill)


def steps_an_episode(tape: list[_Step]) -> float:
    return sum(step.played for step in tape) / max(1, sum(step.endings for step in tape))


def record_tape(envs: GameVectorEnv, seed: int) -> list[_Step]:
    """Choose the actions beforehand, so that choosing is not timed."""
    envs.action_space.seed(seed)
    _, info = envs.reset(seed=seed)
    tape, endings = [], 0
    for _ in range(_TAPE_LENGTH):
        actions, played = envs.action_space.sample(info["action_mask"]), envs.num_envs - endings
        _, _, ended, _, info = envs.step(actions)
        endings = int(np.count_nonzero(ended))
        tape.append(_Step(actions, played, endings))
    return tape


def replaying(envs: Any, tape: list[_Step], seed: int) -> Workload:
    steps = itertools.cycle(tape)

    def workload(times: int) -> tuple[float, float]:
        played, seconds = 0, 0.0
        for step in itertools.islice(steps, times):
            if step is tape[0]:
                envs.reset(seed=seed)
            start = time.perf_counter()
            envs.step(step.actions)
            seconds += time.perf_counter() - start
            played += step.played
        return played, seconds

    return workload
