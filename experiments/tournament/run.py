"""`run_tournament`."""

from collections.abc import Iterable

from cornered.engine.game import Game
from cornered.engine.util.textfiles import PathLike
from cornered.experiments.tournament.entrants.entrant import Source, Sources
from cornered.experiments.tournament.plan import GAMES, SEED, RunOptions, make_plan
from cornered.experiments.tournament.results.results import TournamentResults
from cornered.experiments.tournament.runner import StopRule, run_plan
from cornered.experiments.tournament.schedule.openings import Openings


def run_tournament(
    game: str | PathLike | Game,
    agents: Sources = (),
    *,
    games: int = GAMES,
    seed: int = SEED,
    workers: int = 1,
    out: PathLike | None = None,
    table: Iterable[Source] | None = None,
    against: Source | Sources | None = None,
    tables: int | None = None,
    opening_turns: int | None = None,
    openings: Openings | None = None,
    turn_limit: float | None = None,
    clock: str | float | None = None,
    load_limit: float | None = None,
    shard: str | None = None,
    cluster: str | None = None,
    record_search: bool = False,
    progress: bool = True,
) -> TournamentResults:
    """Play a round robin, a gauntlet or one table, with every deal in every rotation of the seats.

    Args:
        game: Anything that `load_game` takes.
        agents: A list of specs and agent objects, or a dict of them by label. A spec that names a
            file runs that file, and one with a glob runs each file that matches.
        games: For each table, rounded up to whole rotations.
        seed: Fixes the draws, the openings and the agents' seeds.
        workers: How many processes play. The games do not depend on it.
        out: A folder for the games, results and plot. The same call again resumes there.
        table: One agent for each seat, in place of a round robin. A repeat is an independent copy.
        against: An opponent or several, for a gauntlet: each agent plays these and no others.
        tables: Play a balanced sample of so many tables.
        opening_turns: Random turns that begin each deal: by default 2 without chance, else 0.
        openings: A file of positions, or a list. The deals begin from them in turn, by default with
            no random turns.
        turn_limit: Seconds for a turn, past which an agent forfeits the game.
        clock: Each seat's seconds for a game, and more after each of its turns, as in "10+0.1".
        load_limit: Seconds in which a user's agent must load: by default 300 in timed games.
        shard: The part of the schedule to play, as in "2/8".
        cluster: The address of a Dask scheduler, whose workers then play the same games.
        record_search: Whether to keep each search's policy and value in the games' records.
        progress: Whether to show a progress bar, and a notice when compiling, on stderr.
    """
    options = RunOptions.checked(workers, cluster, out, progress)
    plan = make_plan(
        game,
        agents,
        games=games,
        seed=seed,
        table=table,
        against=against,
        tables=tables,
        opening_turns=opening_turns,
        openings=openings,
        turn_limit=turn_limit,
        clock=clock,
        load_limit=load_limit,
        shard=shard,
        record_search=record_search,
    )
    return TournamentResults(*run_plan(plan, options, StopRule()))
