"""A batch for Stable-Baselines3, which is imported only when one is made."""

from typing import TYPE_CHECKING, Any

from cornered.engine.envs.ids import GAMES_BY_ID
from cornered.engine.game import Game
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.extras import needing
from cornered.engine.util.textfiles import PathLike

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

_NOT_OPTIONS = {
    "n_envs": "it is called num_envs",
    "seed": "give it to the algorithm, or call seed() on the result",
    "copy": "SB3 reads an observation again after the next step",
    "autoreset_mode": "SB3 always resets in the same step",
}


def sb3_env(game: str | PathLike | Game, num_envs: int = 1, **options: Any) -> "VecEnv":
    """An SB3 `VecEnv`, for a game or an environment's id. The options are `GameVectorEnv`'s."""
    with needing("train", "sb3_env"):
        from cornered.engine.envs.sb3_adapter import Adapter, OneSeatVectorEnv
    for name in _NOT_OPTIONS.keys() & options.keys():
        raise CorneredError(f"sb3_env has no option {name}: {_NOT_OPTIONS[name]}")
    if isinstance(game, str):
        game = GAMES_BY_ID.get(game.removeprefix("cornered.engine.envs:"), game)
    return Adapter(OneSeatVectorEnv(game, num_envs, autoreset_mode="SameStep", **options))
