"""The ways in to the adapters. Each imports its library only when it is called."""

from typing import TYPE_CHECKING, Any, Literal

from cornered.engine.envs.ids import GAMES_BY_ID
from cornered.engine.envs.opponents import Opponent, with_places
from cornered.engine.envs.options import game_with
from cornered.engine.game import Game
from cornered.engine.players.agent import Agent
from cornered.engine.registry import load_game
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, needing
from cornered.engine.util.files import PathLike
from cornered.engine.util.seeds import derive_seed

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

_NOT_OPTIONS = {
    "n_envs": "it is called num_envs",
    "seed": "give it to the algorithm, or call seed() on the result",
    "copy": "SB3 reads an observation again after the next step",
    "autoreset_mode": "SB3 always resets in the same step",
}

_MOST_SAMPLES = 10**6


def aec_env(
    game: str | PathLike | Game,
    /,
    *,
    render_mode: str | None = None,
    illegal: Literal["forfeit", "raise"] = "forfeit",
    terminate: Literal["when_out", "together"] = "together",
    inputs: Literal["observation", "features"] = "observation",
    **options: Any,
) -> Any:
    """A PettingZoo `AECEnv`, in which `player_0` has seat 0. The options are the game's."""
    with needing("pettingzoo", "aec_env"):
        from pettingzoo.utils.wrappers import OrderEnforcingWrapper

        from cornered.engine.envs.pettingzoo import GameAecEnv
    env = GameAecEnv(game_with(game, options), render_mode, illegal, terminate, inputs)
    return OrderEnforcingWrapper(env)


def sb3_env(game: str | PathLike | Game, num_envs: int = 1, **options: Any) -> "VecEnv":
    """An SB3 `VecEnv`, for a game or an environment's id. The options are `GameVectorEnv`'s."""
    with needing("train", "sb3_env"):
        from cornered.engine.envs.sb3 import Adapter, OneSeatVectorEnv
    for name in _NOT_OPTIONS.keys() & options.keys():
        raise CorneredError(f"sb3_env has no option {name}: {_NOT_OPTIONS[name]}")
    if isinstance(game, str):
        game = GAMES_BY_ID.get(game.removeprefix("cornered.engine.envs:"), game)
    return Adapter(OneSeatVectorEnv(game, num_envs, autoreset_mode="SameStep", **options))


def register_openspiel() -> None:
    """Let `pyspiel.load_game` find cornered_brainy, cornered_bright and cornered_trapmove."""
    with needing("openspiel", "OpenSpiel"):
        from cornered.engine.envs.openspiel import register
    register()


def openspiel_game(game: str | PathLike | Game, /, **options: Any) -> Any:
    """The `pyspiel.Game` for whatever `load_game` takes. It registers the games first."""
    register_openspiel()
    from cornered.engine.envs.openspiel import spiel_game

    return spiel_game(load_game(game, **options))


def openspiel_agent(policy: Any) -> Agent:
    """An agent that plays an OpenSpiel policy, such as a CFR solver's `average_policy()`."""
    with needing("openspiel", "OpenSpiel"):
        from cornered.engine.envs.openspiel import OpenSpielAgent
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
    from cornered.engine.envs.openspiel import AgentPolicy, SpielGame

    game = game if isinstance(game, SpielGame) else openspiel_game(game)
    with_places(game.game, [agent] * (game.num_players() - 1))  # refuses what is no agent
    samples = check_int("samples", samples, 1, _MOST_SAMPLES)
    return AgentPolicy(game, agent, samples, derive_seed(seed))
