"""A tournament's options, each declared once.

The flags, the keys of an experiment file, the checks, `settings.json`, the comparison on resuming
and the manual's tables all come from these structs.
"""

import os
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import as_path
from cornered.experiments.runs.config import Config, about

MAX_AGENTS = 1_000
MAX_GAMES = 1_000_000_000
MAX_OPENINGS = 100_000
MAX_TABLES = 100_000
MAX_WORKERS = 256
MAX_SECONDS = 1_000_000
LOAD_LIMIT = 300.0  # seconds, in a run with a turn limit or a clock

# Every other option of tournaments is also one of these commands.
NOT_IN_SPRT = ("against", "table", "tables", "shard", "record_search")
NOT_IN_RATE = (*NOT_IN_SPRT, "opening_turns", "openings", "peek")
NOT_IN_TUNE = (*NOT_IN_SPRT, "peek", "agents")


def _about(title: str, description: str, *bounds: float, **more: str) -> Meta:
    return about(description, *bounds, title=title, **more)


def _seconds(title: str, description: str, usual: str) -> Meta:
    return _about(title, description, 0.001, MAX_SECONDS, metavar="SECONDS", usual=usual)


# fmt: off
class StoredOptions(Config, frozen=True, kw_only=True):
    """These decide a run's games. Its folder keeps them, and only `games` and `tables` may grow."""

    games: Annotated[int, _about(
        "the number of games", "The games at each table, rounded up to whole rotations.",
        1, MAX_GAMES)] = 200
    tables: Annotated[int, _about(
        "the number of tables", "Play a balanced sample of so many tables.",
        1, MAX_TABLES, metavar="N", usual="all")] | None = None
    seed: Annotated[int, _about(
        "the seed", "Fixes the draws, the openings and the agents' seeds.",
        -(2**63), 2**64 - 1, usual="a fresh one")] | None = None
    opening_turns: Annotated[int, _about(
        "the number of opening turns", "The random turns at the start of each deal.",
        0, 1_000, usual="2 without chance or openings, else 0")] | None = None
    openings: Annotated[Any, _about(
        "the list of openings",
        "A file of starting positions, or `unbalanced`, which sprt and tune use in Brainy.",
        metavar="FILE", usual="none")] = None
    clock: Annotated[Any, _about(
        "the clock", "Each seat's seconds for a game, and more after each turn, as in 10+0.1.",
        metavar="BANK+INCREMENT", usual="none")] = None
    turn_limit: Annotated[float, _seconds(
        "the turn limit", "The seconds for a turn. An agent that takes longer forfeits.",
        usual="none")] | None = None
    shard: Annotated[Any, _about(
        "the shard", "Play part I of N of the schedule. Give every shard the same seed.",
        metavar="I/N", usual="the whole schedule")] = None
    record_search: Annotated[bool, _about(
        "record_search", "Keep each search's policy and value in the records.")] = False


class TournamentConfig(StoredOptions, frozen=True, kw_only=True):
    game: Any = None
    agents: Any = ()
    against: Any = None
    table: Any = None
    peek: Annotated[list[str], _about(
        "peek", "Let this agent see every hand, and say so in its label. Repeat it for more.",
        metavar="LABEL", usual="nobody")] | None = None
    load_limit: Annotated[float, _seconds(
        "the load limit", "The seconds in which a user's agent must load.",
        usual=f"{LOAD_LIMIT:g} in timed games, else none")] | None = None
    workers: Annotated[int, _about(
        "workers", "How many games are played at once. The games do not depend on it.",
        1, MAX_WORKERS)] = 1
    cluster: Annotated[Any, _about(
        "cluster", "Play on the workers of this Dask scheduler.",
        metavar="ADDRESS", usual="none")] = None
    out: Annotated[Any, _about(
        "out", "The run's folder. The same command again resumes there.",
        metavar="FOLDER", usual="nothing is saved")] = None
    assume_same: Annotated[bool, _about(
        "assume_same", "On resuming, vouch for the agents that cannot be checked.")] = False
    progress: Annotated[bool, _about(
        "progress", "Whether to show a progress bar.")] = True
# fmt: on

    @classmethod
    def checked(cls, /, *, without: tuple[str, ...] = (), **given: Any) -> Self:
        config = super().checked(without=without, **given)
        out, cluster = config.out, config.cluster
        if out is not None and (not isinstance(out, str | os.PathLike) or out == ""):
            raise CorneredError(f"out must be the path of a folder, not {short_repr(out)}")
        if cluster is not None and (not isinstance(cluster, str) or not cluster.strip()):
            raise CorneredError(
                f"cluster must be an address such as tcp://host:8786, not {short_repr(cluster)}"
            )
        out = out and as_path(out).absolute()
        return msgspec.structs.replace(config, out=out, cluster=cluster and cluster.strip())

    @property
    def folder(self) -> Path | None:
        return self.out  # type: ignore[no-any-return]


# fmt: off
class SprtConfig(TournamentConfig, frozen=True, kw_only=True):
    elo0: Annotated[float, about("The first agent's lead under H0.")] = 0
    elo1: Annotated[float, about("Its lead under H1.")] = 10
    alpha: Annotated[float, about("The chance of accepting H1 when H0 is true.")] = 0.05
    beta: Annotated[float, about("The chance of accepting H0 when H1 is true.")] = 0.05
    model: Annotated[str, about(
        "The kind of Elo in the hypotheses: normalized or logistic.")] = "normalized"
    games: Annotated[int, _about(
        "the number of games", "The most games. More carry on a test that is undecided.",
        1, MAX_GAMES)] = 100_000


class RateConfig(TournamentConfig, frozen=True, kw_only=True):
    margin: Annotated[float, about(
        "Play until both ends of the 95% interval are within so many Elo.",
        1, 1_000, metavar="ELO")] = 40
    games: Annotated[int, about("The most games.", 2, MAX_GAMES)] = 20_000


class TuneConfig(TournamentConfig, frozen=True, kw_only=True):
    minutes: Annotated[float, _about(
        "minutes", "For the whole run, resumed or not, with about a sixth for the final match.",
        0.001, 525_600, usual="10, without --games")] | None = None
    games: Annotated[int, _about(
        "the number of games", "The games of the tuning. Alone, it makes a run repeatable.",
        1, MAX_GAMES, usual="no limit")] | None = None  # type: ignore[assignment]
    match_games: Annotated[int, _about(
        "match_games", "The games of the final match.",
        1, MAX_GAMES, usual="a fifth of the tuning's, and at least 100")] | None = None
    trials: Annotated[int, _about(
        "trials", "Pairs of settings that play for one update. No more workers can be busy.",
        1, 10_000, usual="8, or the workers if they are more")] | None = None
    rotations: Annotated[int, _about(
        "rotations", "Of each such pair. Raise it for an agent that is slow to load.",
        1, 1_000)] = 2


class BookConfig(Config, frozen=True, kw_only=True):
    count: Annotated[int, about("The number of openings.", 1, MAX_OPENINGS)] = 1_000
    seed: Annotated[int, about(
        "Fixes the openings.", -(2**63), 2**64 - 1, usual="a fresh one")] | None = None
    turns: Annotated[int, about("The fewest random turns in an opening.", 1, 1_000)] = 2
    # Smaller leads bring more ties. With larger ones, even a weaker agent wins from them.
    low: Annotated[float, about("The smallest lead, as an expected return.", 0, 1)] = 0.35
    high: Annotated[float, about("The largest lead.", 0, 1)] = 0.47
    agent: Annotated[Any, about(
        "Values the positions, by its method analyse.",
        metavar="SPEC", usual="net where it is the strongest, else mcts")] = None
    out: Any = None
    progress: Annotated[bool, about("Whether to show a progress bar.")] = True
# fmt: on
