"""`train_selfplay`."""

from contextlib import nullcontext

from cornered.agents.ladder.levels import ratings_of
from cornered.engine.game import Game
from cornered.engine.registry import load_game
from cornered.engine.util.checks import MAX_THREADS, flag, multiple, real, squeeze, whole
from cornered.engine.util.extras import needing
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.common.terminal import compile_notice
from cornered.experiments.tournament.config import MAX_WORKERS, TournamentConfig
from cornered.experiments.training.budget import Budget
from cornered.experiments.training.network.start import Start
from cornered.experiments.training.selfplay import defaults
from cornered.experiments.training.selfplay.folder import SelfplayFolder
from cornered.experiments.training.selfplay.results import SelfplayResults
from cornered.experiments.training.selfplay.settings import CHUNK, SelfplaySettings
from cornered.experiments.training.selfplay.workers import on_threads

_MOST_ROUNDS = 10**9
_MOST_SIMS = _MOST_EVALUATION_GAMES = 4096
_MOST_DECISIONS = 128 * CHUNK  # which keeps a checkpoint within the limit on a file's size


def train_selfplay(
    game: str | PathLike | Game,
    *,
    out: PathLike,
    minutes: float | None = None,
    rounds: int | None = None,
    seed: int = 1,
    sims: int = defaults.SIMS,
    width: int | None = None,
    init: PathLike | None = None,
    decisions: int = defaults.DECISIONS,
    learning_rate: float = defaults.LEARNING_RATE,
    mcts_games: float | None = None,
    evaluation_games: int = defaults.EVALUATION_GAMES,
    ladder: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    device: str = "auto",
    threads: int = 1,
    progress: bool = True,
) -> SelfplayResults:
    """Train a network for the agent `net`, by playing it against itself.

    Args:
        game: Anything that `load_game` takes.
        out: A folder for the network, checkpoint and ratings. The same call again resumes there.
        minutes: For the whole run, resumed or not: 30 if `rounds` is not given either.
        rounds: Of play and learning. Alone, it makes a run on a CPU repeatable.
        seed: Fixes the first weights and the games.
        sims: Simulations for each decision, but no more than 8 for each legal action.
        width: Of the network's layers: a multiple of 64. By default 128, or that of `init`.
        init: A network to start from: a run of either trainer, its weights, or "shipped".
        decisions: In each round: a multiple of 1,024.
        learning_rate: At first. It falls slowly, round by round.
        mcts_games: The share of games in which `mcts` plays one seat's first turns. By default
            0.5 in Bright, and otherwise 0.
        evaluation_games: Against each baseline, for each rating.
        ladder: Whether to rate the network on the ladder too, and plot the curve on its scale.
        workers: Threads that play; by default one for each core. The games do not depend on it.
        cluster: The address of a Dask scheduler, whose workers then play the same games.
        device: PyTorch's name for it; "auto" is CUDA if there is a GPU, else the CPU.
        threads: PyTorch's, which learn while the workers play.
        progress: Whether to show a progress bar and each rating's matches, on stderr.
    """
    game, path = load_game(game), as_path(out)
    rounds = None if rounds is None else whole("rounds", rounds, 2, _MOST_ROUNDS)
    budget = Budget.of(minutes, "rounds", rounds, defaults.MINUTES)
    cores = min(usable_cores(), MAX_WORKERS)
    options = TournamentConfig.checked(
        workers=cores if workers is None else workers, cluster=cluster, out=out, progress=progress
    )
    threads = whole("threads", threads, 1, MAX_THREADS)
    if mcts_games is None:
        mcts_games = defaults.MCTS_GAMES.get(game.name, 0.0)
    folder = SelfplayFolder(path, game)
    start = Start.of(game, init, width, defaults.WIDTH, folder.stored, folder.has_checkpoint)
    settings = SelfplaySettings(
        game=game.spec,
        seed=whole("seed", seed, 0, 2**63 - 1),
        sims=whole("sims", sims, 2, _MOST_SIMS),
        width=start.width,
        survey=start.survey,
        init=start.digest,
        mcts_games=real("mcts_games", mcts_games, 0, 1),
        decisions=multiple("decisions", decisions, CHUNK, _MOST_DECISIONS),
        learning_rate=real("learning_rate", learning_rate, 1e-7, 0.1),
        evaluation_games=whole("evaluation_games", evaluation_games, 1, _MOST_EVALUATION_GAMES),
        ladder=flag("ladder", ladder),
    )
    if settings.ladder:
        ratings_of(game)  # which refuses rules that have none
    folder.check(settings)
    with needing("train", "Training"):
        from cornered.experiments.training.devices import torch_threads
        from cornered.experiments.training.selfplay.trainer import Trainer
    if options.cluster is None:
        executor = on_threads(game, settings, options.workers)
    else:
        from cornered.experiments.training.selfplay.cluster import on_cluster

        executor = on_cluster(game, settings, options.cluster)
    # The folder comes last, so that a wrong device or address leaves none behind.
    trainer = Trainer(game, settings, budget, start.weights(settings.seed), squeeze(str(device)))
    notice = compile_notice() if options.progress else nullcontext()
    with notice, torch_threads(threads), executor as start_round, folder.opened(settings):
        return SelfplayResults(game, path, trainer.train(folder, start_round, options.progress))
