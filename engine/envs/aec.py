"""The games for PettingZoo, which is imported only when an environment is made."""

from typing import Any, Literal

from cornered.engine.envs.options import game_with
from cornered.engine.game import Game
from cornered.engine.util.extras import needing
from cornered.engine.util.textfiles import PathLike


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

        from cornered.engine.envs.pettingzoo_env import GameAecEnv
    env = GameAecEnv(game_with(game, options), render_mode, illegal, terminate, inputs)
    return OrderEnforcingWrapper(env)
