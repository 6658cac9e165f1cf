"""A match of two agents that stops as soon as a sequential probability ratio test is decided."""

from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.util.checks import check_choice, check_float
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.files import PathLike
from cornered.experiments.runs.folder import write_json
from cornered.experiments.stats.outcomes import share_of_win
from cornered.experiments.stats.pairs import MAX_ELO, SCORES, llr_of, sprt_bounds, stats_of
from cornered.experiments.tournament.config import NOT_IN_SPRT, SprtConfig
from cornered.experiments.tournament.display import elo_interval, standings_text
from cornered.experiments.tournament.entrants import Sources
from cornered.experiments.tournament.plan import make_plan
from cornered.experiments.tournament.results import TournamentResults
from cornered.experiments.tournament.runner import StopRule, run_plan
from cornered.experiments.tournament.scoreboard import fingerprint
from cornered.experiments.tournament.store import SPRT, Hypotheses, Summary

FORMAT = 1

_MOST_REPEATS = 100  # rotations in a row that bring no new game, after which a test gives up
_PARTS = 12  # of a win, which up to four seats share equally


class SprtStatus(msgspec.Struct, frozen=True, kw_only=True):
    """`sprt.json`: where a test stands. Every figure is the first agent's."""

    format: int
    agent: str
    baseline: str
    elo0: float
    elo1: float
    alpha: float
    beta: float
    model: str
    decision: str | None  # "H1" or "H0"
    rotations: int
    pairs: int | None  # this and the next are for two seats
    pentanomial: list[int] | None
    llr: float
    lower: float
    upper: float
    elo: float | None = None  # logistic, whatever the model
    elo_low: float | None = None  # an infinite end is null in the file
    elo_high: float | None = None
    los: float | None = None
    is_repeating: bool = False  # whether it gave up


class SprtResults(TournamentResults):
    """Get one from `run_sprt`. Printing it shows the standings and the decision."""

    def __init__(
        self, summary: Summary, games: Path | list[GameRecord], finding: SprtStatus
    ) -> None:
        super().__init__(summary, games)
        self._status = finding

    @property
    def decision(self) -> str | None:
        """It is "H1" if the test accepted `elo1`, "H0" if `elo0`, and None if it is undecided."""
        return self._status.decision

    def figures(self) -> dict[str, Any]:
        """The counts, the ratio, its bounds and the Elo, as in `sprt.json`."""
        figures: dict[str, Any] = msgspec.to_builtins(self._status)
        del figures["format"]
        return figures

    def __repr__(self) -> str:
        standings = standings_text(self._summary)  # the test's decision says who leads
        return "\n".join([standings, "", *_in_words(self._status, bool(self.withdrawn))])


def run_sprt(game: str | PathLike | Game, agents: Sources, **options: Any) -> SprtResults:
    """Test whether the first of two agents leads the second by `elo0` (H0) or by `elo1` (H1).

    With three or four seats, copies of the second agent fill the table. The options are those of
    `cornered sprt`, such as `elo1=30`, `workers=2` and `out="runs/test"`.
    """
    config = SprtConfig.checked(without=NOT_IN_SPRT, game=game, agents=agents, **options)
    hypotheses = _hypotheses_in(config)
    plan = make_plan(config, hypotheses)
    test = _Sprt(hypotheses, *plan.tables[0])
    return SprtResults(*run_plan(plan, test), test.figures())


class _Sprt(StopRule):
    """Counts rotations by the number of their deal. Quick games first would bias the test."""

    def __init__(self, hypotheses: Hypotheses, agent: str, *baselines: str) -> None:
        self._hypotheses, self._agent, self._baseline = hypotheses, agent, baselines[0]
        self._players = 1 + len(baselines)
        self._lower, self._upper = sprt_bounds(hypotheses.alpha, hypotheses.beta)
        self._counts, self._llr = Counter[float](), 0.0
        self._uncounted: dict[int | None, list[GameRecord]] = {}  # by deal
        self._lines: set[tuple[int, int]] = set()  # the different games, with the agent's seat
        self._repeats_in_a_row = 0

    def see(self, record: GameRecord) -> None:
        self._uncounted.setdefault(record.deal, []).append(record)
        counts, tested, players = self._counts, self._hypotheses, self._players
        while not self.is_decided and len(self._uncounted.get(counts.total(), ())) == players:
            self._count(self._uncounted.pop(counts.total()))
            llr = llr_of(counts, tested.elo0, tested.elo1, tested.model, players)
            self._llr = llr * self._evidence
            self.is_decided = self._decision is not None or self.is_repeating

    @property
    def is_repeating(self) -> bool:
        return self._repeats_in_a_row == _MOST_REPEATS

    @property
    def _decision(self) -> str | None:
        return "H1" if self._llr >= self._upper else "H0" if self._llr <= self._lower else None

    @property
    def _evidence(self) -> float:
        """The share of the games that are new, as for a win rate."""
        return len(self._lines) / (self._players * self._counts.total())

    def _count(self, rotation: list[GameRecord]) -> None:
        seats = [(game, game.agents.index(self._agent)) for game in rotation]
        wins = sum(share_of_win(game.returns[seat], self._players) for game, seat in seats)
        self._counts[round(wins * _PARTS) / (_PARTS * self._players)] += 1
        lines = {(fingerprint(game), seat) for game, seat in seats}
        self._repeats_in_a_row = self._repeats_in_a_row + 1 if lines <= self._lines else 0
        self._lines |= lines

    def status(self) -> str:
        return f"LLR {self._llr:.2f} ({self._lower:.2f}, {self._upper:.2f})"

    def save(self, folder: Path) -> None:
        write_json(folder / SPRT, self.figures())

    def figures(self) -> SprtStatus:
        is_paired = self._players == 2
        return SprtStatus(
            format=FORMAT,
            agent=self._agent,
            baseline=self._baseline,
            **msgspec.structs.asdict(self._hypotheses),
            decision=self._decision,
            rotations=self._counts.total(),
            pairs=self._counts.total() if is_paired else None,
            pentanomial=[self._counts[score] for score in SCORES] if is_paired else None,
            llr=self._llr,
            lower=self._lower,
            upper=self._upper,
            is_repeating=self.is_repeating,
            **self._elo(),
        )

    def _elo(self) -> dict[str, Any]:
        if not (counts := dict(sorted(self._counts.items()))):
            return {}
        new = stats_of({score: n * self._evidence for score, n in counts.items()}, self._players)
        return new._replace(elo=stats_of(counts, self._players).elo)._asdict()


def _hypotheses_in(config: SprtConfig) -> Hypotheses:
    sprt_bounds(config.alpha, config.beta)
    elo0 = check_float("elo0", config.elo0, -MAX_ELO, MAX_ELO)
    elo1 = check_float("elo1", config.elo1, -MAX_ELO, MAX_ELO)
    if elo0 >= elo1:
        raise CorneredError(f"elo0 must be below elo1, but they are {elo0:g} and {elo1:g}")
    model = check_choice("model", config.model, ["normalized", "logistic"])
    alpha, beta = float(config.alpha), float(config.beta)
    return Hypotheses(elo0=elo0, elo1=elo1, alpha=alpha, beta=beta, model=model)


def _in_words(found: SprtStatus, has_withdrawal: bool) -> list[str]:
    lines = [f"{found.agent} among copies of {found.baseline}, {found.rotations:,} rotations"]
    if found.pentanomial is not None:
        lines = [
            f"{found.agent} against {found.baseline}, {found.pairs:,} pairs",
            f"Pairs that scored 0, 0.5, 1, 1.5 and 2: {found.pentanomial}",
        ]
    if found.elo_low is not None and found.elo_high is not None:
        ends = elo_interval(found.elo_low, found.elo_high)
        lines.append(f"Elo {found.elo:+.1f} (95% interval: {ends}), LOS {found.los:.1%}")
    lines.append(f"LLR {found.llr:.2f}, with bounds {found.lower:.2f} and {found.upper:.2f}")
    if found.decision is None:
        why = "an agent was withdrawn" if has_withdrawal else "a larger --games carries on"
        if found.is_repeating:
            why = "the agents only repeat their games, so try more --opening-turns"
        return [*lines, f"Undecided; {why}."]
    likely, other = (found.elo1, found.elo0) if found.decision == "H1" else (found.elo0, found.elo1)
    verdict = f"a lead of {likely:g} {found.model} Elo fits better than one of {other:g}"
    return [*lines, f"{found.decision} accepted: {verdict}."]
