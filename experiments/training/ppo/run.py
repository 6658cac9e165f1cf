"""`train_ppo`."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from cornered.engine.game import Game
from cornered.engine.registry import load_game
from cornered.engine.util.checks import MAX_THREADS, squeeze, whole
from cornered.engine.util.extras import needing
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.common.terminal import compile_notice
from cornered.experiments.training.budget import Budget
from cornered.experiments.training.network.start import Start
from cornered.experiments.training.ppo import defaults
from cornered.experiments.training.ppo.config import PpoConfig
from cornered.experiments.training.ppo.evaluation import CurvePoint
from cornered.experiments.training.ppo.folder import TrainingFolder
from cornered.experiments.training.ppo.results import TrainingResults
from cornered.experiments.training.ppo.settings import (
    PpoSettings,
    checked_settings,
    network_of,
)

if TYPE_CHECKING:
    from cornered.experiments.training.ppo.trainer import Learner


def train_ppo(game: str | PathLike | Game, *, out: PathLike, **options: Any) -> TrainingResults:
    """Train a policy with masked PPO.

    Args:
        game: Anything that `load_game` takes.
        out: A folder for the policy, checkpoint, curve and logs. The same call again resumes there.
        options: Those of `cornered train ppo`, such as `minutes=10`, `seed=1`, `init="shipped"`
            and `opponents=["current", "greedy"]`. docs/reference/training.md lists them all.
    """
    config, game, path = PpoConfig.checked(**options), load_game(game), as_path(out)
    names = set(PpoSettings.__struct_fields__) - {"seed", "network"}
    given = {k: v for k, v in asdict(config).items() if k in names and v is not None}
    budget = Budget.of(config.minutes, "steps", config.steps, defaults.MINUTES)
    where = config.device, config.threads
    curve = run_ppo(game, path, budget, config.seed, config.network, given, *where, config.progress)
    return TrainingResults(game, path, curve)


def run_ppo(
    game: Game,
    path: Path,
    budget: Budget,
    seed: int,
    network: str | None,
    given: Mapping[str, Any],
    device: str,
    threads: int | None,
    is_shown: bool,
    evaluation_turns: int | None = None,
) -> list[CurvePoint]:
    """Evaluations begin with `evaluation_turns` random turns, or else as tournaments do."""
    threads = None if threads is None else whole("threads", threads, 1, MAX_THREADS)
    folder = TrainingFolder(path, game)
    settings, start = checked_settings(
        game, seed, network_of(network, given), given, folder.stored, folder.has_checkpoint
    )
    folder.check(settings)
    with needing("train", "Training"):
        from cornered.experiments.training.ppo.trainer import Trainer
    # The folder comes last, so that a misspelt opponent leaves none behind.
    with (
        compile_notice() if is_shown else nullcontext(),
        learner_for(game, settings, start, squeeze(str(device)), threads) as learner,
        closing(Trainer(game, settings, budget, learner, evaluation_turns)) as trainer,
        folder.opened(settings),
    ):
        return trainer.train(folder, is_shown)


@contextmanager
def learner_for(
    game: Game, settings: PpoSettings, start: Start | None, device: str, threads: int | None
) -> Iterator["Learner"]:
    with needing("train", "Training"):
        from cornered.experiments.training.devices import checked_device, torch_threads

        if start is None:
            from cornered.experiments.training.ppo.conv.learner import ConvLearner
        else:
            from cornered.experiments.training.ppo.net.learner import NetLearner
    learner: Learner
    with torch_threads(threads):
        if start is None:
            learner = ConvLearner(game, settings, checked_device(device))
        else:
            other = None if device in ("auto", "cpu") else checked_device(device)
            first, cores = start.weights(settings.seed), min(usable_cores(), MAX_THREADS)
            learner = NetLearner(game, settings, first, other, threads or cores)
        with closing(learner):
            yield learner
