"""Runs a tournament: checks the set-up, plays what is still to play, and saves the results."""

import contextlib
import math
import os
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from cornered.engine.checks import flag, whole
from cornered.engine.errors import CorneredError, shown
from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.registry import load_game
from cornered.engine.textfiles import PathLike
from cornered.experiments.storage import write_json, write_whole
from cornered.experiments.terminal import compile_notice, progress_bar
from cornered.experiments.tournament.display import win_rates_png
from cornered.experiments.tournament.entrants import Entrant, Source, Sources, enrol, enrol_table
from cornered.experiments.tournament.folder import GAMES, PLOT, RESULTS, check_folder, claimed
from cornered.experiments.tournament.referee import Referee
from cornered.experiments.tournament.results import TournamentResults
from cornered.experiments.tournament.resume import recount
from cornered.experiments.tournament.schedule import Table, fixtures, round_robin
from cornered.experiments.tournament.settings import FORMAT, AgentSettings, Settings
from cornered.experiments.tournament.tally import Tally
from cornered.experiments.tournament.workers import playing

MAX_GAMES = 1_000_000_000
MAX_WORKERS = 256
MAX_OPENING_TURNS = 1_000


def run_tournament(
    game: str | PathLike | Game,
    agents: Sources = (),
    *,
    games: int = 200,
    seed: int = 1,
    workers: int = 1,
    out: PathLike | None = None,
    table: Iterable[Source] | None = None,
    opening_turns: int | None = None,
    progress: bool = True,
) -> TournamentResults:
    """Play a round robin, or one given table, with every deal in every rotation of the seats.

    Args:
        game: Anything that `load_game` takes.
        agents: A list of specs and agent objects, or a dict of them by label. A spec that names a
            file runs that file.
        games: For each table, rounded up to whole rotations.
        seed: Fixes the draws, the openings and the agents' seeds.
        workers: How many processes play. The games do not depend on it.
        out: A folder for the games, results and plot. The same call again resumes there.
        table: One agent for each seat, in place of a round robin. A repeat is an independent copy.
        opening_turns: Random turns that begin each deal: by default 2 without chance, else 0.
        progress: Whether to show a progress bar, and a notice when compiling, on stderr.
    """
    games = whole("games", games, 1, MAX_GAMES)
    seed = whole("seed", seed, -(2**63), 2**64 - 1)
    workers = whole("workers", workers, 1, MAX_WORKERS)
    progress = flag("progress", progress)
    folder = _as_folder(out)
    with contextlib.ExitStack() as stack:
        if progress:
            stack.enter_context(compile_notice())
        game = load_game(game)
        if opening_turns is None:
            opening_turns = 0 if game.has_chance else 2
        opening_turns = whole("opening turns", opening_turns, 0, MAX_OPENING_TURNS)
        entrants, tables = _seat(game, agents, table)
        settings = Settings(
            format=FORMAT,
            version=version("cornered"),
            game=game.spec,
            agents={label: AgentSettings(e.spec, e.digest) for label, e in entrants.items()},
            table=None if table is None else tables[0],
            seed=seed,
            opening_turns=opening_turns,
        )
        if folder is not None:
            check_folder(folder, settings)
        deals = math.ceil(games / game.num_players)
        total = deals * game.num_players * len(tables)
        referee = Referee(game, entrants, tables, seed, opening_turns)
        play = stack.enter_context(playing(referee, min(workers, total)))

        # The set-up is known to work: only now is anything written.
        tally = Tally(settings, game.num_players)
        records: list[GameRecord] = []
        keep = records.append if folder is None else stack.enter_context(claimed(folder, settings))
        played = {} if folder is None else recount(folder, game.spec, tables, tally)
        to_play = (each for each in fixtures(game.spec, tables, deals) if each.id not in played)
        done = sum(deal < deals for deal in played.values())
        with progress_bar(game.name, total, done, is_shown=progress) as advance:
            for record, seconds, turns in play(to_play):
                keep(record)
                tally.add(record)
                for seat, label in enumerate(record.agents):
                    tally.add_time(label, seconds[seat], turns[seat])
                advance()

        summary = tally.summary()
        if folder is None:
            return TournamentResults(summary, records)
        write_json(folder / RESULTS, summary)
        write_whole(folder / PLOT, win_rates_png(summary))
        return TournamentResults(summary, folder.absolute() / GAMES)


def _as_folder(out: PathLike | None) -> Path | None:
    if out is None:
        return None
    if not isinstance(out, str | os.PathLike) or out == "":
        raise CorneredError(f"out must be the path of a folder, not {shown(out)}")
    return Path(out).expanduser()


def _seat(
    game: Game, agents: Sources, table: Iterable[Source] | None
) -> tuple[dict[str, Entrant], list[Table]]:
    entrants = enrol(agents)
    if table is None:
        return entrants, round_robin(entrants, game.num_players)
    entrants, labels = enrol_table(table, entrants)
    if len(labels) != game.num_players:
        raise CorneredError(
            f"the table needs an agent for each of {game.num_players} seats, and has "
            f"{len(labels)}; a spec such as {game.name}:players=3 sets the number of seats"
        )
    return entrants, [labels]
