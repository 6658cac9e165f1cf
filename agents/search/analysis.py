"""What a search found: a value and a line of play for each action."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One legal action, as the search saw it."""

    action: int
    value: float | None  # the expected return of the seat to act; None if not worked out
    visits: int  # simulations, or for minimax nodes, that began with it
    line: tuple[int, ...]  # the play expected from here, this action first
    proven: bool  # whether the value is exact
    probability: float | None = None  # by the policy, if a network guides the search


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """One search. Its `action`, `value`, `line` and `proven` are those of the best candidate."""

    candidates: tuple[Candidate, ...]  # every legal action, best first
    depth: int  # in turns: the last depth that minimax completed, or the deepest simulation
    nodes: int  # positions for minimax, simulations for tree search
    seconds: float
    returns: tuple[float, ...] | None = None  # expected after the best action, by seat

    @property
    def action(self) -> int:
        return self.candidates[0].action

    @property
    def value(self) -> float | None:
        return self.candidates[0].value

    @property
    def line(self) -> tuple[int, ...]:
        return self.candidates[0].line

    @property
    def proven(self) -> bool:
        return self.candidates[0].proven

    @property
    def visits(self) -> dict[int, int]:
        return {candidate.action: candidate.visits for candidate in self.candidates}
