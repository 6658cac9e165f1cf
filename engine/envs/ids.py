"""The names under which `gymnasium.make` and `gymnasium.make_vec` find the games."""

import gymnasium

GAMES_BY_ID = {"GotEmBrainy-v0": "brainy", "GotEmBright-v0": "bright", "TrapMove-v0": "trapmove"}


def register_ids() -> None:
    for name, game in GAMES_BY_ID.items():
        if name not in gymnasium.registry:
            gymnasium.register(
                name,
                entry_point="cornered.engine.envs:GameEnv",
                vector_entry_point="cornered.engine.envs:GameVectorEnv",
                kwargs={"game": game},
            )
