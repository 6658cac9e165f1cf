"""The defaults of `train_ppo`, apart from it so that `--help` can show them without Numba."""

from typing import Any

MINUTES = 10
EVALUATE = ("random", "greedy")
EVALUATION_GAMES = 400

# Each network has only the settings that are listed for it.
BY_NETWORK: dict[str, dict[str, Any]] = {
    "net": {
        "opponents": ("current",),
        "envs": 1024,
        "learning_rate": 0.003,
        "entropy": 0.1,
        "rollout_steps": 32,
        "batch_size": 1024,
        "epochs": 1,
        "gamma": 1.0,
        "gae_lambda": 0.65,
        "clip": 0.2,
        "value_weight": 2.0,
        "evaluation_interval": 128,
        "advantage_filter": 0.75,
        "kl": 0.0,
        "weight_decay": 0.25,
        "inputs": "features",
        "width": 64,
    },
    "conv": {
        "opponents": ("random", "self"),  # `random` alone teaches nothing more once it always loses
        "envs": 256,
        "learning_rate": 0.003,
        "entropy": 0.01,
        "rollout_steps": 32,
        "batch_size": 512,
        "epochs": 1,  # new games cost far less than the network's passes, so none is used twice
        "gamma": 1.0,  # a late win is worth as much as an early one
        "gae_lambda": 0.9,
        "clip": 0.2,
        "value_weight": 0.5,
        "evaluation_interval": 32,
        "channels": 16,
        "layers": 2,
    },
}

# In Bright, the usual settings give a policy that does well in self-play but loses to `greedy`.
NET_BY_GAME: dict[str, dict[str, Any]] = {
    "bright": {"opponents": ("current", "self"), "weight_decay": 0.05}
}

# For `train_exploiter`. Its opponent may be slow, so its updates are smaller and come sooner.
EXPLOIT_MINUTES = 5
EXPLOIT_GAMES = 2000
EXPLOIT: dict[str, Any] = {"envs": 256, "batch_size": 512}
# The usual steps would undo what a trained network knows, long before they taught it more.
EXPLOIT_FROM_INIT: dict[str, Any] = {"learning_rate": 0.0003, "entropy": 0.02}
