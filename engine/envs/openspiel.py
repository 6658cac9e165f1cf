"""The games for OpenSpiel, which is imported only when they are registered."""

from typing import Any

from cornered.engine.envs.opponents import Opponent, with_places
from cornered.engine.game import Game
from cornered.engine.players.agent import Agent
from cornered.engine.registry import load_game
from cornered.engine.util.checks import check_int
from cornered.engine.util.extras import needing
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.textfiles import PathLike

_MOST_SAMPLES = 10**6


def register_openspiel() -> None:
    """Let `pyspiel.load_game` find cornered_brainy, cornered_bright and cornered_trapmove."""
    with needing("openspiel", "OpenSpiel"):
        from cornered.engine.envs.spiel.game import register
    register()


def openspiel_game(game: str | PathLike | Game, /, **options: Any) -> Any:
    """The `pyspiel.Game` for whatever `load_game` takes. It registers the games first."""
    register_openspiel()
    from cornered.engine.envs.spiel.game import spiel_game

    return spiel_game(load_game(game, **options))


def openspiel_agent(policy: Any) -> Agent:
    """An agent that plays an OpenSpiel policy, such as a CFR solver's `average_policy()`."""
    with needing("openspiel", "OpenSpiel"):
        from cornered.engine.envs.spiel.policies import OpenSpielAgent
    return OpenSpielAgent(policy)


def openspiel_policy(game: Any, agent: Opponent, *, samples: int = 100, seed: int = 1) -> Any:
    """An agent as an OpenSpiel policy, for its exact best responses and exploitability.

    Args:
        game: One from `openspiel_game`, or anything that `load_game` takes.
        agent: A spec, an agent, or a function `policy(observations, masks)`.
        samples: How often the agent is asked in each information state, each time with a new seed.
        seed: Fixes those seeds.
    """
    register_openspiel()
    from cornered.engine.envs.spiel.game import SpielGame
    from cornered.engine.envs.spiel.policies import AgentPolicy

    game = game if isinstance(game, SpielGame) else openspiel_game(game)
    with_places(game.game, [agent] * (game.num_players() - 1))  # refuses what is no agent
    samples = check_int("samples", samples, 1, _MOST_SAMPLES)
    return AgentPolicy(game, agent, samples, derive_seed(seed))
