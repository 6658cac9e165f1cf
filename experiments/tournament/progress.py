"""`progress.json`: what a run knows that its games do not say. It is rewritten as play goes on."""

from collections.abc import Iterable

import msgspec

from cornered.experiments.tournament.summary import Standing

FORMAT = 1


class Time(msgspec.Struct):
    """How long an agent thought, over how many turns."""

    seconds: float = 0.0
    turns: int = 0


class Progress(msgspec.Struct, kw_only=True):
    format: int
    times: dict[str, Time] = {}  # by label
    withdrawn: dict[str, str] = {}  # the reason, by label


def times_in(standings: Iterable[Standing]) -> dict[str, Time]:
    """For a run that has only its results."""
    return {
        row.agent: Time((row.ms_per_turn or 0) * row.timed_turns / 1000, row.timed_turns)
        for row in standings
    }
