"""A run's learning curve."""

from typing import Annotated, Any

import msgspec

from cornered.experiments.tournament.display import printable
from cornered.experiments.training.evaluation import Score


class Point(msgspec.Struct, frozen=True):
    steps: Annotated[int, msgspec.Meta(ge=0)]
    seconds: Annotated[float, msgspec.Meta(ge=0)]
    scores: dict[str, Score]  # by opponent; a slow one is missing at some points
    diagnostics: dict[str, float]  # of the last update

    def __str__(self) -> str:
        scores = (f"{s.win_rate:.1%} against {printable(name)}" for name, s in self.scores.items())
        return ", ".join([f"{self.seconds / 60:.1f} minutes", f"{self.steps:,} steps", *scores])


def rows_of(curve: list[Point]) -> list[dict[str, Any]]:
    return [
        {"steps": point.steps, "seconds": round(point.seconds, 1), "opponent": opponent}
        | msgspec.structs.asdict(score)
        | point.diagnostics
        for point in curve
        for opponent, score in point.scores.items()
    ]
