"""The options of `train_selfplay`, beside those that all trainers have."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from cornered.engine.util.checks import multiple
from cornered.engine.util.errors import CorneredError
from cornered.experiments.runs.config import about
from cornered.experiments.tournament.config import MAX_WORKERS
from cornered.experiments.training.config import TrainingConfig

MAX_SIMS = 4096
MAX_BUFFER = 2**23  # decisions


# fmt: off
class SelfplayConfig(TrainingConfig, frozen=True, kw_only=True):
    method, is_rated = "selfplay", True
    settings_file = "selfplay.json", 5
    not_stored = (*TrainingConfig.not_stored, "rounds", "workers", "cluster")
    defaults: ClassVar[dict[str, dict[str, Any]]] = {
        "": {
            "minutes": 30, "width": 128, "learning_rate": 0.0025,
            "evaluation_games": 60, "evaluation_sims": 32,
            # With simulation limits, a rating does not depend on the machine.
            "evaluate": ["random", "uct:sims=200", "greedy", "mcts:sims=400"],
        },
        "chance": {"td_lambda": 0.92},
        # Left to themselves, its players stop attacking early, and then forget how to defend.
        "bright": {"mcts_games": 0.5},
        "trapmove": {"peek": True, "td_lambda": 0.95},
        "sims": {"sims_growth": 0.0},
        # The first steps of a new run would undo what a trained network knows.
        "init": {
            "learning_rate": 0.0006, "slowing_rounds": 300.0, "averaging": 1.0, "window_share": 1.0,
        },
    }

    rounds: Annotated[int, about(
        "Of play and learning. Alone, it makes a CPU run repeatable.", 2, 10**9)] | None = None
    decisions: Annotated[int, about(
        "In a round: a multiple of --chunk.", 16, 2**17)] = 8192
    chunk: Annotated[int, about(
        "Decisions that are played one after another. The last game is cut.", 16, 2**17)] = 1024
    sims: Annotated[int, about("Simulations a decision at first, at most.", 2, MAX_SIMS)] = 16
    sims_growth: Annotated[float, about("What each round adds to --sims.", 0, 100)] = 0.02
    sims_an_action: Annotated[int, about(
        "At most so many for each legal action.", 1, 4096)] = 8
    considered: Annotated[int, about(
        "Actions at the root, which sequential halving narrows to one.", 1, 1024)] = 8
    sharpness: Annotated[float, about(
        "How much a logit of the target rises between a loss and a win.", 0, 1000)] = 400.0
    c: Annotated[float, about("PUCT's exploration constant, below the root.", 0, 100)] = 0.4
    peek: Annotated[bool, about(
        "Let the search see every hand. The network never does.")] = False
    exploration: Annotated[float, about(
        "The chance of a random action, where nothing is hidden.", 0, 1)] = 0.02
    mcts_games: Annotated[float, about(
        "The share of games in which mcts plays one seat's first turns.", 0, 1)] = 0.0
    mcts_turns: Annotated[int, about(
        "The most first turns, of all seats, in which it plays.", 0, 10**6)] = 50
    mcts_sims: Annotated[int, about("The simulations of that mcts.", 1, 10_000)] = 100
    td_lambda: Annotated[float, about(
        "Of the value target: 0 is the search's value, and 1 the result.", 0, 1)] = 0.96
    replay_ratio: Annotated[float, about(
        "How often a decision is learnt from, on average.", 0.01, 1000)] = 2.0
    window_share: Annotated[float, about(
        "The share of all rounds, the newest, that are learnt from.", 0, 1)] = 0.5
    least_window: Annotated[int, about("The fewest rounds that are learnt from.", 1, 8192)] = 4
    window: Annotated[int, about("The most rounds that are learnt from.", 1, 8192)] = 32
    slowing_rounds: Annotated[float, about(
        "The learning rate is divided by sqrt(1 + rounds / this).", 0.01, 10**9)] = 25.0
    workers: Annotated[int, about(
        "Threads that play.", 1, MAX_WORKERS, usual="one for each core")] | None = None
    cluster: Annotated[str, about(
        "Play on this Dask scheduler's workers instead.", metavar="ADDRESS")] | None = None
    # fmt: on

    def check(self, given: Mapping[str, Any]) -> None:
        super().check(given)
        multiple("decisions", self.decisions, self.chunk, 2**17)
        if (size := self.window * self.decisions) > MAX_BUFFER:
            raise CorneredError(f"window × decisions must be at most {MAX_BUFFER:,}, not {size:,}")

    def sims_in(self, round_: int) -> int:
        return min(self.sims + int(self.sims_growth * round_), MAX_SIMS)

    @property
    def most_steps(self) -> int | None:
        return self.rounds and self.rounds * self.decisions

    @property
    def steps_an_update(self) -> int:
        return self.decisions
