"""The options of `train_selfplay`, each declared once."""

from typing import Annotated

from cornered.engine.util.checks import MAX_THREADS
from cornered.experiments.runs.config import about
from cornered.experiments.training.config import TrainingConfig

MINUTES = 30
WIDTH = 128
# Left to themselves, Bright's players stop attacking early, and then forget how to defend.
MCTS_GAMES = {"bright": 0.5}


# fmt: off
class SelfplayConfig(TrainingConfig, frozen=True, kw_only=True):
    minutes: Annotated[float, about(
        "For the whole run.", usual=f"{MINUTES}, without --rounds")] | None = None
    rounds: Annotated[int, about(
        "Of play and learning. Alone, it makes a CPU run repeatable.", 2, 10**9)] | None = None
    sims: Annotated[int, about("Simulations a decision, at most.", 2, 4096)] = 32
    width: Annotated[int, about(
        "Of the network: a multiple of 64.", usual=str(WIDTH))] | None = None
    decisions: Annotated[int, about("In a round: a multiple of 1024.")] = 16_384
    learning_rate: Annotated[float, about(
        "At first. It falls slowly, round by round.", 1e-7, 0.1)] = 0.003
    mcts_games: Annotated[float, about(
        "The share of games with an mcts seat.", 0, 1, usual="0; in Bright 0.5")] | None = None
    evaluation_games: Annotated[int, about("Against each baseline, for each rating.", 1, 4096)] = 60
    ladder: Annotated[bool, about("Rate it on the ladder too, and plot that rating.")] = False
    workers: Annotated[int, about("Threads that play.", usual="one for each core")] | None = None
    cluster: Annotated[str, about(
        "Play on this Dask scheduler's workers instead.", metavar="ADDRESS")] | None = None
    device: Annotated[str, about("cpu, cuda, mps; auto is cuda if there is one.")] = "auto"
    threads: Annotated[int, about(
        "PyTorch's, which learn while the workers play.", 1, MAX_THREADS)] = 1
    progress: Annotated[bool, about("Show a progress bar and each evaluation.")] = True
# fmt: on
