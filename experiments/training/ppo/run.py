"""`train_ppo`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cornered.engine.game import Game
from cornered.engine.registry import load_game
from cornered.engine.util.checks import MAX_THREADS, flag, squeeze, whole
from cornered.engine.util.extras import needing
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.common.terminal import compile_notice
from cornered.experiments.training.budget import Budget
from cornered.experiments.training.network.start import Start
from cornered.experiments.training.ppo import defaults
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


def train_ppo(
    game: str | PathLike | Game,
    *,
    out: PathLike,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 1,
    network: str | None = None,
    init: PathLike | None = None,
    width: int | None = None,
    inputs: str | None = None,
    channels: int | None = None,
    layers: int | None = None,
    opponents: str | Sequence[str] | None = None,
    opening_turns: int | None = None,
    evaluate: str | Sequence[str] = defaults.EVALUATE,
    evaluation_games: int = defaults.EVALUATION_GAMES,
    evaluation_interval: int | None = None,
    envs: int | None = None,
    rollout_steps: int | None = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    gamma: float | None = None,
    gae_lambda: float | None = None,
    clip: float | None = None,
    entropy: float | None = None,
    kl: float | None = None,
    advantage_filter: float | None = None,
    value_weight: float | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: bool = True,
) -> TrainingResults:
    """Train a policy with masked PPO. docs/reference/training.md has each network's defaults.

    Args:
        game: Anything that `load_game` takes.
        out: A folder for the policy, checkpoint, curve and logs. The same call again resumes there.
        minutes: For the whole run, resumed or not: 10 if `steps` is not given either.
        steps: The learner's actions, rounded up to whole updates. Alone, it makes a run repeatable.
        seed: Fixes the first weights and the games.
        network: "net", or "conv", which `channels` or `layers` implies.
        init: A network to start from: a run of either trainer, its weights, or "shipped".
        width: Of the layers of "net": a multiple of 64.
        inputs: "survey" includes hand-made features, and "observation" does not.
        channels: The width of "conv".
        layers: Its 3×3 layers after the first.
        opponents: Specs, which share the environments equally. "current" is self-play, and "self"
            is a pool of past selves.
        opening_turns: Random turns at the start of each training game.
        evaluate: Specs of the opponents in the learning curve.
        evaluation_games: Against each of those, for each point of the curve.
        evaluation_interval: The most updates between two evaluations and checkpoints.
        envs: Games played side by side.
        rollout_steps: Steps in each of them for one update.
        batch_size: Steps in a minibatch, of those that the filter keeps.
        epochs: Passes over each rollout.
        learning_rate: At first. It falls as the budget runs out.
        weight_decay: Decoupled, as in AdamW.
        gamma: The discount for each step.
        gae_lambda: The λ of generalised advantage estimation.
        clip: How far from 1 the ratio of new to old probability is rewarded.
        entropy: The weight of the bonus for keeping choices open.
        kl: The weight of the penalty KL(new, old), as in magnetic mirror descent.
        advantage_filter: The share of steps, of the smallest advantages, that an update leaves out.
        value_weight: The weight of the value loss.
        device: PyTorch's name for it. "auto" is the CPU, or for "conv" CUDA if there is a GPU.
        threads: By default one for each core.
        progress: Whether to show a progress bar and each evaluation, on stderr.
    """
    options = {k: v for k, v in locals().items() if k in PpoSettings.__struct_fields__}
    given = {
        k: v for k, v in options.items() if v is not None and k not in ("game", "seed", "network")
    }
    game, path, is_shown = load_game(game), as_path(out), flag("progress", progress)
    budget = Budget.of(minutes, "steps", steps, defaults.MINUTES)
    curve = run_ppo(game, path, budget, seed, network, given, device, threads, is_shown)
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
