"""Each seat's chances, by a searching agent or the solver, and from them the review of a game.

A review judges what the player did in each turn, and apart from that what luck did.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from cornered.agents import Analysis, Solution, make_agent, solve
from cornered.agents.network.weights import strongest_spec
from cornered.engine.game import Game
from cornered.engine.players.agent import Adapter
from cornered.engine.records import GameRecord, steps_of
from cornered.engine.state import State
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.seeds import derive_seed
from cornered.engine.view import View
from cornered.experiments.stats.outcomes import shares_in

_SIMS, _SIMS_WITH_CHANCE = 2000, 600  # with chance, a turn takes many searches
_MB = 32
# Only on a small board can the solver see far, and there a search often misjudges a tie.
_SMALL_BOARD_ACTIONS, _NODES_ON_SMALL_BOARD, _NODES = 100, 5_000_000, 30_000
_FEWEST_DEALS, _MOST_DEALS = 8, 64
_MISTAKE, _SMOOTHING = 0.15, 0.005  # shares of the win
_STANDARD_ERROR, _LEAST_FALL = 0.05, 0.1  # fractions of an equal share


class Evaluation(NamedTuple):
    """From what the seat to act may know."""

    chances: list[float]  # each seat's expected share of the win
    line: tuple[int, ...]  # the best actions of this turn, as far as they are known
    is_proven: bool = False


class Analyst:
    """An agent that can analyse. Each position is searched afresh, with the same seed."""

    def __init__(self, agent: Any, label: str, seed: int = 1) -> None:
        self.agent, self.label, self._seed = agent, label, seed
        if not callable(getattr(self.agent, "analyse", None)):
            raise CorneredError(
                f"the agent {short_repr(label)} cannot analyse; choose mcts, minimax, net, uct or "
                "greedy, or give yours a method analyse(view)"
            )

    def analyse(self, state: State) -> Analysis:
        if state.player is None:
            raise CorneredError("the game is over, so there is nothing to analyse")
        adapter = Adapter(self.agent)
        adapter.reset(self._seed)
        adapter.prepare(state.game)
        analysis = self.agent.analyse(state.view(state.player))
        if not isinstance(analysis, Analysis):
            raise CorneredError(
                f"analyse(view) must return an Analysis, not {short_repr(analysis)}"
            )
        return analysis

    def evaluate(self, state: State) -> Evaluation:
        analysis = self.analyse(state)
        assert state.player is not None
        return Evaluation(chances_in(analysis, state.view(state.player)), (analysis.action,))


@dataclass(frozen=True)
class Prover:
    """The solver, with its limits for each position."""

    nodes: int | None
    ms: float | None
    mb: float

    def solve(self, state: State) -> Solution:
        return solve(state, nodes=self.nodes, ms=self.ms, mb=self.mb)

    def evaluate(self, state: State) -> Evaluation | None:
        if (solution := self.solve(state)).value is None:
            return None
        value = solution.value if state.player == 0 else -solution.value
        return Evaluation(shares_in([value, -value]), solution.line, is_proven=True)


def chances_in(analysis: Analysis, view: View) -> list[float]:
    """If a search values only its own seat, the game's evaluation shares out the rest."""
    if analysis.returns is not None:
        return shares_in(analysis.returns)
    state = view.sample(0)
    state.apply(analysis.action)
    returns = state.evaluate()
    estimates = shares_in(returns)
    if analysis.value is not None:
        returns[view.seat] = min(max(analysis.value, -1), 1)
    own = max(shares_in(returns)[view.seat], 0)
    rivals = [seat for seat, rank in enumerate(state.ranks()) if rank == 1 and seat != view.seat]
    weights = {seat: max(estimates[seat], 1e-9) for seat in rivals}
    chances = {seat: (1 - own) * each / sum(weights.values()) for seat, each in weights.items()}
    chances[view.seat] = own if rivals else 1
    return [chances.get(seat, 0) for seat in range(len(returns))]


@dataclass
class Turn:
    step: int  # the number of actions and forfeits before it
    start: State
    seat: int
    is_random: bool  # part of a tournament's random opening
    actions: list[int] = field(default_factory=list)
    is_forfeit: bool = False

    @property
    def number(self) -> int:
        """From 1, as diagrams count."""
        return self.start.turn + 1


class Verdict(NamedTuple):
    """Each seat's chances. Whether a turn is a mistake depends only on what its seat knew."""

    turn: Turn
    before: list[float]
    after: list[float]
    after_luck: list[float]  # the next turn's `before`
    better: tuple[int, ...]  # a whole turn, if the one that was played is a mistake


class _Choice(NamedTuple):
    before: list[float]
    after: list[float] | None = None  # if luck follows
    better: tuple[int, ...] = ()


def turns_of(record: GameRecord) -> list[Turn]:
    turns: list[Turn] = []
    steps = (each for each in steps_of(record) if not isinstance(each[1], str | None))
    for place, (state, step) in enumerate(steps):
        assert state.player is not None
        if not turns or turns[-1].start.turn != state.turn:
            start = state._lazy_clone()  # noqa: SLF001
            turns.append(Turn(place, start, state.player, place < record.opening))
        if isinstance(step, int):
            turns[-1].actions.append(step)
        else:
            turns[-1].is_forfeit = True
    return turns


class Review:
    """Where the solver gives no value, the agent does. One of them may be missing."""

    def __init__(
        self,
        record: GameRecord,
        analyst: Analyst | None,
        prover: Prover | None = None,
        swing: float | None = None,
    ) -> None:
        self.analyst, self._prover = analyst, prover
        self.turns, self._end = turns_of(record), record.replay()
        self.verdicts: list[Verdict | None] = []  # so far; None where the solver gave up
        self._results = shares_in(record.returns)
        self._swing = swing  # the least fall in a seat's return that is a mistake
        self._choices: dict[int, _Choice | None] = {}
        self._known: dict[int, Evaluation | None] = {}

    @classmethod
    def usual(
        cls, record: GameRecord, game: Game, seed: int = 1, swing: float | None = None
    ) -> Self:
        spec = strongest_spec(game, _SIMS_WITH_CHANCE if game.has_chance else _SIMS)
        nodes = _NODES_ON_SMALL_BOARD if game.num_actions < _SMALL_BOARD_ACTIONS else _NODES
        can_solve = game.num_players == 2 and not game.has_chance
        analyst = Analyst(make_agent(f"{spec},mb={_MB}"), spec, seed)
        return cls(record, analyst, Prover(nodes, None, _MB) if can_solve else None, swing)

    @property
    def is_complete(self) -> bool:
        return len(self.verdicts) == len(self.turns)

    def judge_next_turn(self) -> None:
        self.verdicts.append(self._judge(len(self.verdicts)))

    def decisive(self, seats: Collection[int] = ()) -> tuple[Verdict, int] | None:
        """The turn in which a loser gave up the most that it never won back, and that seat.

        A mistake comes before bad luck, and a loser among `seats` before the others.
        """
        losers = [seat for seat, share in enumerate(self._results) if share < 1]
        highest = np.array(self._results)  # of each seat's chances from here on
        falls: list[tuple[tuple[bool, float], tuple[Verdict, int]]] = []
        for verdict in filter(None, reversed(self.verdicts)):
            highest, turn = np.maximum(highest, verdict.after_luck), verdict.turn
            for seat in [each for each in losers if each in seats] or losers:
                fall = verdict.before[seat] - highest[seat]
                is_mistake = bool(verdict.better) and seat == turn.seat and not turn.is_random
                has_lost = self._results[seat] < max(self._results)  # and not shared a draw
                if fall >= _LEAST_FALL / len(highest) and (is_mistake or has_lost):
                    falls.append(((is_mistake, fall), (verdict, seat)))
        return max(falls, key=lambda each: each[0])[1] if falls else None

    def _judge(self, place: int) -> Verdict | None:
        turn, choice = self.turns[place], self._choice(place)
        if place + 1 < len(self.turns):
            following = (later := self._choice(place + 1)) and later.before
        else:
            following = (end := self._evaluate(self._end)) and end.chances
        if choice is None or following is None:
            return None
        after, better = choice.after or following, choice.better
        if not turn.start.game.has_chance and not turn.is_forfeit:
            better = self._better(turn, choice.before[turn.seat], after[turn.seat])
        return Verdict(turn, choice.before, after, following, better)

    def _choice(self, place: int) -> _Choice | None:
        if place not in self._choices:
            turn = self.turns[place]
            search = self._evaluate(turn.start)
            if search is not None and turn.start.game.has_chance:
                self._choices[place] = self._choice_with_chance(turn, search.chances)
            else:
                self._choices[place] = search and _Choice(search.chances)
        return self._choices[place]

    def _choice_with_chance(self, turn: Turn, searched: list[float]) -> _Choice:
        """The turn that was played and the best one are compared on the same deals."""
        best, seat = self._best_turn(turn), turn.seat
        most = self._chances_after(turn, best) or searched
        played = None if turn.is_forfeit else self._chances_after(turn, turn.actions)
        if played is not None and played[seat] >= most[seat]:
            best, most = tuple(turn.actions), played
        # A seat's search overrates it, in Bright by 10 to 20 points. The next seat's search, with
        # the hand that it really held, errs the other way.
        state = _after(turn.start, best) if turn.start.game.has_secrets else None
        answer = state and self._evaluate(state)
        before = np.mean([searched, answer.chances if answer else most], axis=0)
        if played is None or played is most:
            return _Choice(before.tolist(), played and before.tolist())
        after = (before + _SMOOTHING) * played / np.add(most, _SMOOTHING)
        better = best if self._is_mistake(most[seat], played[seat]) else ()
        return _Choice(before.tolist(), (after / after.sum()).tolist(), better)

    def _better(self, turn: Turn, before: float, after: float) -> tuple[int, ...]:
        """A fall may only show that the search now sees further. So the best turn is tested too."""
        if not self._is_mistake(before, after):
            return ()
        best, search = self._best_turn(turn), self._evaluate(turn.start)
        if search and search.is_proven:
            return () if list(best) == turn.actions else best
        chances = self._chances_after(turn, best)
        return best if chances and self._is_mistake(chances[turn.seat], after) else ()

    def _best_turn(self, turn: Turn) -> tuple[int, ...]:
        state, best = turn.start.clone(0), list[int]()
        while state.turn == turn.start.turn and (found := self._evaluate(state)) and found.line:
            for action in found.line:
                best.append(action)
                state.apply(action)
        return tuple(best)

    def _is_mistake(self, before: float, after: float) -> bool:
        players = self._end.game.num_players
        if self._swing is not None:
            return before - after >= self._swing * (players - 1) / players
        # A seat that is behind has little to lose, so it also counts to lose half of that.
        return before - after >= (_LEAST_FALL / players if after <= before / 2 else _MISTAKE)

    def _chances_after(self, turn: Turn, actions: Sequence[int]) -> list[float] | None:
        """The mean of the next seat's searches, over the hands and draws that it may meet."""
        state, game = _after(turn.start, actions[:-1]), turn.start.game
        if state is None or actions[-1] not in state.legal_actions():
            return None
        view, samples = state.view(turn.seat), []
        for deal in range(_MOST_DEALS if game.has_chance else 1):
            state = view.sample(derive_seed(deal, turn.number))
            state.apply(actions[-1])
            if (evaluation := self._evaluate(state)) is None:
                return None
            samples.append(evaluation.chances)
            error = np.std(samples, axis=0).max() / math.sqrt(len(samples))
            if len(samples) >= _FEWEST_DEALS and error < _STANDARD_ERROR / game.num_players:
                break
        mean: list[float] = np.mean(samples, axis=0).tolist()
        return mean

    def _evaluate(self, state: State) -> Evaluation | None:
        if state.is_over:
            return Evaluation(shares_in(state.returns()), (), is_proven=True)
        if (key := state.key()) not in self._known:
            proven = self._prover.evaluate(state) if self._prover else None
            self._known[key] = proven or (self.analyst.evaluate(state) if self.analyst else None)
        return self._known[key]


def _after(start: State, actions: Sequence[int]) -> State | None:
    """None if an action is illegal, as it may be in a user's game that draws within a turn."""
    state = start.clone(0)
    for action in actions:
        if action not in state.legal_actions():
            return None
        state.apply(action)
    return state
