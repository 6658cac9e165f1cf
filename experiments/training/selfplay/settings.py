"""`selfplay.json`: all that decides what a run learns, apart from how long it trains."""

import msgspec

FORMAT = 2
CHUNK = 1024  # decisions that one worker plays at a time


class SelfplaySettings(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    game: str
    seed: int
    sims: int  # for each decision
    width: int
    survey: int  # the version that the network reads
    decisions: int  # in a round
    learning_rate: float
    evaluation_games: int
    ladder: bool = False  # whether each rating is also made on the ladder
    init: str | None = None  # the digest of the network that it started from
    # Play.
    c: float = 0.4  # how much to explore below the root
    considered: int = 16  # actions at the root, which sequential halving narrows to one
    sharpness: float = 400  # logits that an action gains by a whole win
    opening_turns: int = 3  # up to so many are random
    exploration: float = 0.02  # the chance of a random action later, where nothing is hidden
    mcts_games: float = 0.0  # the share of games in which `mcts` plays one seat's first turns
    mcts_turns: int = 50  # of all seats: up to so many are such first turns
    mcts_sims: int = 100
    td_lambda: float = 0.92  # how much a value's target trusts later searches, over its own
    # Learning.
    window: int = 32  # rounds in the replay buffer
    reuse: int = 4  # how often a decision is learnt from, on average
    batch_size: int = 1024
    weight_decay: float = 0.05
    value_weight: float = 2.0
    # Where the run began. They are kept for the record, and never compared.
    versions: dict[str, str] = {}
    machine: dict[str, str] = {}
