"""Each benchmark's name and options, which give its command and its function."""

from typing import Annotated, Any, ClassVar

from cornered.engine.util.checks import MAX_THREADS
from cornered.experiments.bench.measuring import Timer
from cornered.experiments.runs.config import Config, about
from cornered.experiments.tournament.config import MAX_AGENTS, MAX_GAMES, MAX_WORKERS

Rounds = Annotated[int, about("Timings of each side, of which the median counts.", 1, 1000)]
Seconds = Annotated[float, about("About how long one timing takes.", 0.001, 60)]
Games = Annotated[int, about("The games at each table.", 1, MAX_GAMES)]
Yardstick = Annotated[bool, about("Build and time the hand-written C programs too.")]
Chosen = Annotated[
    list[str],
    about("Only this game. Repeat it for more.", flag="--game", metavar="SPEC", usual="all three"),
]


class BenchConfig(Config, frozen=True, kw_only=True):
    name: ClassVar[str]
    unit: ClassVar[str]  # rates are so many of these a second
    peer: ClassVar[str | None] = None

    seed: Annotated[int, about("Fixes the positions and the games.", 0, 2**62)] = 1
    out: Any = None


class TimedConfig(BenchConfig, frozen=True, kw_only=True):
    rounds: Rounds = 5
    seconds: Seconds = 0.2

    @property
    def timer(self) -> Timer:
        return Timer(self.rounds, self.seconds)


class AllConfig(TimedConfig, frozen=True, kw_only=True):
    """Time the engine, agents, environments, tournaments and datasets, and take peaks of memory."""

    name, unit = "all", "units"
    games: Chosen | None = None
    peers: Annotated[bool, about("Time OpenSpiel and Pgx too, where they are installed.")] = False
    yardstick: Yardstick = False
    compare: Annotated[Any, about("Show what changed since this JSON file.", metavar="FILE")] = None
    progress: Annotated[bool, about("Whether to show a progress bar.")] = True


class MovegenConfig(TimedConfig, frozen=True, kw_only=True):
    """Time move generation and trap detection, beside plain Python or your own generator."""

    name, unit, peer = "movegen", "positions", "plain Python"
    games: Chosen | None = None
    mine: Annotated[
        Any, about("Check and time your own generator, under any rules.", metavar="FILE::NAME")
    ] = None
    positions: Annotated[int, about("Mid-game positions in each game.", 1, 100_000)] = 2000


class PlayoutsConfig(TimedConfig, frozen=True, kw_only=True):
    """Time one thread of random games."""

    name, unit = "playouts", "steps"
    seconds: Seconds = 0.5
    yardstick: Yardstick = False


class EnvsConfig(TimedConfig, frozen=True, kw_only=True):
    """Time a batch of environments on one thread, beside Gymnasium's SyncVectorEnv."""

    name, unit, peer = "envs", "steps", "SyncVectorEnv"
    seconds: Seconds = 0.5
    envs: Annotated[int, about("Environments in the batch.", 1, 16_384)] = 1024


class NetConfig(TimedConfig, frozen=True, kw_only=True):
    """Time the search of net on one thread, beside that of mcts."""

    name, unit, peer = "net", "simulations", "mcts"
    seconds: Seconds = 1.0
    sims: Annotated[int, about("Simulations in each search.", 1, 100_000)] = 1000


class SearchConfig(TimedConfig, frozen=True, kw_only=True):
    """Time BatchSearch on one core, beside mctx on Pgx's Hex where those are installed."""

    name, unit = "search", "simulations"
    seconds: Seconds = 1.0
    positions: Annotated[int, about("Positions that are searched at once.", 1, 4096)] = 1024
    sims: Annotated[int, about("Simulations in each position.", 2, 256)] = 32


class TrainConfig(TimedConfig, frozen=True, kw_only=True):
    """Time PPO with its default settings, beside the MaskablePPO of sb3-contrib."""

    name, unit, peer = "train", "steps", "sb3"
    seconds: Seconds = 2.0
    threads: (
        Annotated[int, about("Of each learner.", 1, MAX_THREADS, usual="one for each core")] | None
    ) = None
    device: Annotated[str, about("cpu, cuda or mps.")] = "cpu"


class RecordingConfig(BenchConfig, frozen=True, kw_only=True):
    """Time tournaments of random against random, saved to disk by one worker."""

    name, unit, peer = "tournament", "games", "through act"
    rounds: Rounds = 3
    games: Games = 20_000


class WorkersConfig(BenchConfig, frozen=True, kw_only=True):
    """Time a match of search agents on several workers, beside one."""

    name, unit, peer = "workers", "games", "one worker"
    rounds: Rounds = 3
    games: Games = 200
    workers: Annotated[int, about("How many to set beside one.", 2, MAX_WORKERS)] = 2


class ClassConfig(BenchConfig, frozen=True, kw_only=True):
    """Time a class of agent files in a gauntlet and a round robin, with their peak of memory."""

    name, unit = "class", "games"
    agents: Annotated[int, about("The number of agent files.", 2, MAX_AGENTS)] = 60
    games: Games = 40
    workers: Annotated[int, about("How many games are played at once.", 1, MAX_WORKERS)] = 2


class ScaleConfig(BenchConfig, frozen=True, kw_only=True):
    """Run, resume and report a long tournament, beside one with a tenth of the games."""

    name, unit, peer = "scale", "games", "a tenth as many"
    games: Annotated[int, about("A million take 1.5 GB of disk.", 20, MAX_GAMES)] = 1_000_000


PARTS: tuple[type[BenchConfig], ...] = (
    *(MovegenConfig, PlayoutsConfig, EnvsConfig, NetConfig, SearchConfig, TrainConfig),
    *(RecordingConfig, WorkersConfig, ClassConfig, ScaleConfig),
)
