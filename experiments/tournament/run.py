"""`run_tournament`."""

from typing import Any

from cornered.engine.game import Game
from cornered.engine.util.textfiles import PathLike
from cornered.experiments.tournament.config import TournamentConfig
from cornered.experiments.tournament.entrants.entrant import Sources
from cornered.experiments.tournament.plan import make_plan
from cornered.experiments.tournament.results.results import TournamentResults
from cornered.experiments.tournament.runner import StopRule, run_plan


def run_tournament(
    game: str | PathLike | Game, agents: Sources = (), **options: Any
) -> TournamentResults:
    """Play a round robin, a gauntlet or one table, with every deal in every rotation of the seats.

    Args:
        game: Anything that `load_game` takes.
        agents: A list of specs and agent objects, or a dict of them by label. A spec that names a
            file runs that file, and one with a glob runs each file that matches.
        options: Those of `cornered tournament`, such as `games=1000`, `against="mcts"`, `seed=1`,
            `workers=2` and `out="runs/mine"`. docs/guides/tournament.md lists them all.
    """
    plan = make_plan(TournamentConfig.checked(game=game, agents=agents, **options))
    return TournamentResults(*run_plan(plan, StopRule()))
