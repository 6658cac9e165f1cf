"""`progress.json`: what a run knows that its games do not say. It is rewritten as play goes on."""

import msgspec

FORMAT = 1


class Time(msgspec.Struct):
    """How long an agent thought, over how many turns."""

    seconds: float = 0.0
    turns: int = 0


class Progress(msgspec.Struct, kw_only=True):
    format: int
    times: dict[str, Time] = {}  # by label
    withdrawn: dict[str, str] = {}  # the reason, by label
