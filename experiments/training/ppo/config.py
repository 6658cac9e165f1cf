"""The options of `train_ppo` and `train_exploiter`, beside those that all trainers have."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from cornered.engine.util.errors import CorneredError
from cornered.experiments.runs.config import about
from cornered.experiments.tournament.config import MAX_GAMES
from cornered.experiments.training.config import MAX_ENVS, MAX_OPPONENTS, MAX_STEPS, TrainingConfig

CURRENT = "current"  # no opponent: the policy plays every seat, and learns from them all
POOL = "pool"  # the opponent that stands for earlier versions of the policy
MAX_ROLLOUT = 2**20  # steps, in all environments together
NOT_IN_EXPLOIT = "opponents", "evaluate", "evaluation_sims", "pool_size", "pool_seats"


# fmt: off
class PpoConfig(TrainingConfig, frozen=True, kw_only=True):
    method = "ppo"
    settings_file = "training.json", 5
    not_stored = (*TrainingConfig.not_stored, "steps", "games")
    defaults: ClassVar[dict[str, dict[str, Any]]] = {
        "": {
            "minutes": 10, "opponents": [CURRENT], "evaluate": ["random", "greedy"],
            "weight_decay": 0.25, "value_weight": 10.0, "z_loss": 0.001, "leaf_share": 0.125,
            "opening_turns": 8, "averaged_updates": 64, "blocks": 2, "recycling_interval": 8,
        },
        "chance": {"opening_turns": 0, "gae_lambda": 0.65},
        "trapmove": {"gae_lambda": 0.4},
        "bright": {
            # Against itself alone, it does well in self-play but loses to `greedy`.
            "opponents": [CURRENT, POOL],
            # Walls can be removed, so games can drag on. A discount favours a quick win.
            "gamma": 0.99,
            "blocks": 1, "value_weight": 5.0, "weight_decay": 0.15,
            "entropy": 0.15, "final_entropy": 0.6,
        },
        "conv": {
            "opponents": ["random", POOL], "envs": 256, "batch_size": 512, "entropy": 0.01,
            "gae_lambda": 0.9, "value_weight": 0.5, "advantage_filter": 0.0, "weight_decay": 0.0,
            "final_entropy": 1.0, "optimizer": "adamw", "gamma": 1.0,
            "stage_updates": 32, "evaluation_interval": 32,
        },
    }

    steps: Annotated[int, about(
        "The learner's actions. Alone, it makes a run repeatable.", 1, MAX_STEPS)] | None = None
    opponents: Annotated[list[str], about(
        "Once for each. `current` is self-play, and `pool` has earlier versions.",
        metavar="SPEC", flag="--opponent")] = []  # noqa: RUF012
    pool_size: Annotated[int, about("The earlier versions that are kept.", 2, 64)] = 16
    pool_seats: Annotated[int, about("Those of them that play in one stage.", 1, 16)] = 4
    stage_updates: Annotated[int, about(
        "The most updates in a stage, which deals new games and adds to the pool.", 1, 10**6)] = 128
    envs: Annotated[int, about("Games played side by side.", MAX_OPPONENTS, MAX_ENVS)] = 1024
    rollout_steps: Annotated[int, about("Steps in each of them for one update.", 1, 4096)] = 32
    epochs: Annotated[int, about("Passes over each rollout.", 1, 100)] = 1
    gamma: Annotated[float, about("The discount for each step.", 0, 1)] = 1.0
    gae_lambda: Annotated[float, about(
        "The lambda of generalised advantage estimation.", 0, 1)] = 0.75
    clip: Annotated[float, about("The range of PPO's clipping.", 0.001, 10)] = 0.2
    entropy: Annotated[float, about(
        "The weight of the bonus for keeping choices open, at first.", 0, 1)] = 0.35
    final_entropy: Annotated[float, about(
        "The share of that weight at the end of the run.", 0, 1)] = 0.3
    final_learning_rate: Annotated[float, about(
        "The share of the learning rate at the end of the run.", 0, 1)] = 0.02
    kl: Annotated[float, about("The weight of the penalty KL(new, old).", 0, 100)] = 0.0
    advantage_filter: Annotated[float, about(
        "The share of steps, of the smallest advantages, to skip.", 0, 0.99)] = 0.75
    leaf_weight: Annotated[float, about(
        "The weight of the loss for guessing a leaf's action.", 0, 100)] = 0.25

    def check(self, given: Mapping[str, Any]) -> None:
        super().check(given)
        if (steps := self.steps_an_update) > MAX_ROLLOUT:
            raise CorneredError(
                f"envs × rollout_steps must be at most {MAX_ROLLOUT:,}, not {steps:,}")
        if given.get("batch_size", 0) > steps:
            raise CorneredError(
                f"batch_size must be at most envs × rollout_steps, which is {steps:,}")

    @property
    def most_steps(self) -> int | None:
        return self.steps

    @property
    def steps_an_update(self) -> int:
        return self.envs * self.rollout_steps


class ExploitConfig(PpoConfig, frozen=True, kw_only=True):
    defaults: ClassVar[dict[str, dict[str, Any]]] = PpoConfig.defaults | {
        # Its opponent may be slow, so its updates are smaller and come sooner.
        "": PpoConfig.defaults[""] | {
            "minutes": 5, "envs": 256, "batch_size": 512, "opening_turns": 2,
            "weight_decay": 0.6, "recycling_interval": 0},
        # A best response wins most often, however long that takes.
        "bright": PpoConfig.defaults["bright"] | {"gamma": 1.0},
        # The usual steps would undo what a trained network knows, long before they taught it more.
        "init": {"learning_rate": 0.0003, "entropy": 0.02, "final_entropy": 1.0},
    }

    games: Annotated[int, about("In the final match.", 1, MAX_GAMES)] = 2000
# fmt: on
