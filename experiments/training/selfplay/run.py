"""`train_selfplay`."""

from contextlib import nullcontext
from typing import Any

from cornered.agents.ladder.levels import ratings_of
from cornered.engine.game import Game
from cornered.engine.registry import load_game
from cornered.engine.util.checks import multiple, squeeze
from cornered.engine.util.extras import needing
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.common.terminal import compile_notice
from cornered.experiments.tournament.config import MAX_WORKERS, TournamentConfig
from cornered.experiments.training.budget import Budget
from cornered.experiments.training.network.start import Start
from cornered.experiments.training.selfplay.config import MCTS_GAMES, MINUTES, WIDTH, SelfplayConfig
from cornered.experiments.training.selfplay.folder import SelfplayFolder
from cornered.experiments.training.selfplay.results import SelfplayResults
from cornered.experiments.training.selfplay.settings import CHUNK, SelfplaySettings
from cornered.experiments.training.selfplay.workers import on_threads

_MOST_DECISIONS = 128 * CHUNK  # which keeps a checkpoint within the limit on a file's size


def train_selfplay(
    game: str | PathLike | Game, *, out: PathLike, **options: Any
) -> SelfplayResults:
    """Train a network for the agent `net`, by playing it against itself.

    Args:
        game: Anything that `load_game` takes.
        out: A folder for the network, checkpoint and ratings. The same call again resumes there.
        options: Those of `cornered train selfplay`, such as `minutes=30`, `seed=1`, `sims=32` and
            `init="shipped"`. docs/reference/training.md lists them all.
    """
    config, game, path = SelfplayConfig.checked(**options), load_game(game), as_path(out)
    budget = Budget.of(config.minutes, "rounds", config.rounds, MINUTES)
    workers = min(usable_cores(), MAX_WORKERS) if config.workers is None else config.workers
    players = TournamentConfig.checked(workers=workers, cluster=config.cluster, out=out)
    folder = SelfplayFolder(path, game)
    start = Start.of(game, config.init, config.width, WIDTH, folder.stored, folder.has_checkpoint)
    settings = SelfplaySettings(
        game=game.spec,
        seed=config.seed,
        sims=config.sims,
        width=start.width,
        survey=start.survey,
        init=start.digest,
        mcts_games=MCTS_GAMES.get(game.name, 0.0)
        if config.mcts_games is None
        else config.mcts_games,
        decisions=multiple("decisions", config.decisions, CHUNK, _MOST_DECISIONS),
        learning_rate=config.learning_rate,
        evaluation_games=config.evaluation_games,
        ladder=config.ladder,
    )
    if settings.ladder:
        ratings_of(game)  # which refuses rules that have none
    folder.check(settings)
    with needing("train", "Training"):
        from cornered.experiments.training.devices import torch_threads
        from cornered.experiments.training.selfplay.trainer import Trainer
    if players.cluster is None:
        executor = on_threads(game, settings, players.workers)
    else:
        from cornered.experiments.training.selfplay.cluster import on_cluster

        executor = on_cluster(game, settings, players.cluster)
    # The folder comes last, so that a wrong device or address leaves none behind.
    trainer = Trainer(
        game, settings, budget, start.weights(settings.seed), squeeze(str(config.device))
    )
    notice = compile_notice() if config.progress else nullcontext()
    with notice, torch_threads(config.threads), executor as start_round, folder.opened(settings):
        return SelfplayResults(game, path, trainer.train(folder, start_round, config.progress))
