"""The options that both trainers have."""

from typing import Annotated, Any

from cornered.experiments.runs.config import Config, about

INIT = "Start from the network of a run of either trainer, or `shipped`."


class TrainingConfig(Config, frozen=True, kw_only=True):
    seed: Annotated[int, about("Fixes the first weights and the games.", 0, 2**63 - 1)] = 1
    init: Annotated[Any, about(INIT, metavar="FOLDER")] = None
