"""Plays a rollout on several threads."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import torch

from cornered.agents.network.policy import PolicyWorkspace
from cornered.engine.envs.batch_runner import BatchRunner
from cornered.engine.envs.options import ANY_SEAT
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.util.threads import result_of, split_rows
from cornered.experiments.training.ppo.net.rollouts import Rollout, act, assign_targets
from cornered.experiments.training.ppo.settings import CURRENT, PpoSettings

T = TypeVar("T")


class Threads:
    """The caller's own thread is one of them."""

    def __init__(self, count: int) -> None:
        self._others = None
        if count > 1:
            # PyTorch's count is for each thread. A second OpenMP team would slow the whole process.
            self._others = ThreadPoolExecutor(
                count - 1, "cornered-ppo", torch.set_num_threads, (1,)
            )

    def run(self, jobs: Iterable[Callable[[], T]]) -> list[T]:
        own, *others = jobs
        if self._others is None:
            return [job() for job in (own, *others)]
        futures = [self._others.submit(job) for job in others]
        return [own(), *map(result_of, futures)]

    def close(self) -> None:
        if self._others:
            self._others.shutdown()


class Actor:
    """Plays a range of the rollout's environments, with a thread for each workspace."""

    def __init__(
        self, game: Game, whole: Rollout, envs: range, works: Sequence[PolicyWorkspace]
    ) -> None:
        own = slice(envs.start, envs.stop)
        steps = slice(envs.start * whole.length, envs.stop * whole.length)
        self._first = envs.start
        self._parts = list(zip(works, split_rows(len(envs), len(works)), strict=True))
        self._rollout = whole._replace(
            transitions=whole.transitions[steps],
            states=whole.states[steps],
            rngs=whole.rngs[own],
            episode_steps=whole.episode_steps[own],
            actions=whole.actions[own],
        )
        self.runner = BatchRunner(game, len(envs), ANY_SEAT, 0, True, len(works))

    def prepare(self) -> None:
        """Compile, once the opponents are seated."""
        self.runner.start_all(0)
        arguments = self.runner.batch, self._rollout, self._parts[0][0]
        self._act = act.bind(*arguments, 0, 0, 0)
        self._assign_targets = assign_targets.bind(*arguments, 1.0, 1.0, 0, 0)

    def deal(self, seed: int, opening_turns: int) -> None:
        self.runner.batch.envs["opening_turns"] = opening_turns
        self.runner.start_all(seed + self._first)

    def play(self, threads: Threads, settings: PpoSettings, opening_turns: Array) -> float:
        """Returns the environments' share of the time. `opening_turns` are by step."""

        def on_parts(function: Callable[..., None], *arguments: object) -> None:
            threads.run(
                partial(
                    function, runner.batch, self._rollout, work, *arguments, part.start, part.stop
                )
                for work, part in self._parts
            )

        runner, start, seconds = self.runner, time.perf_counter(), 0.0
        for step, turns in enumerate(opening_turns.tolist()):
            on_parts(self._act, step)
            before = time.perf_counter()
            runner.batch.envs["opening_turns"] = turns
            refused = runner.accept(self._rollout.actions, True, False)
            assert refused == NOBODY
            runner.play()
            seconds += time.perf_counter() - before
        on_parts(self._assign_targets, float(settings.gamma), float(settings.gae_lambda))
        return seconds / (time.perf_counter() - start)


def actors_for(
    game: Game, settings: PpoSettings, rollout: Rollout, works: Sequence[PolicyWorkspace]
) -> list[Actor]:
    """In pure self-play each thread has an actor, and never waits for another between steps.

    With opponents there is one, since a user's agent must be called from the user's thread.
    """
    if set(settings.opponents) != {CURRENT}:
        return [Actor(game, rollout, range(settings.envs), works)]
    parts = zip(split_rows(settings.envs, len(works)), works, strict=True)
    return [Actor(game, rollout, part, [work]) for part, work in parts]
