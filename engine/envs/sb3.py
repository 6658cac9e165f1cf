"""A batch for Stable-Baselines3, which is imported only when one is made."""

from typing import Any

from cornered.engine.envs.ids import GAMES_BY_ID
from cornered.engine.envs.vector import GameVectorEnv
from cornered.engine.extras import needing
from cornered.engine.game import Game
from cornered.engine.textfiles import PathLike


def sb3_env(game: str | PathLike | Game, num_envs: int = 1, **options: Any) -> Any:
    """An SB3 `VecEnv`, for a game or an environment's id. The options are `GameVectorEnv`'s."""
    with needing("train", "sb3_env"):
        from cornered.engine.envs.sb3_adapter import Adapter
    game = GAMES_BY_ID.get(game, game) if isinstance(game, str) else game
    return Adapter(GameVectorEnv(game, num_envs, autoreset_mode="SameStep", **options))
