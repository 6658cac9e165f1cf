"""Move generation and trap detection: the kernels beside plain Python, or a user's generator."""

import inspect
import json
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from cornered.engine.game import Game
from cornered.engine.games.gotem.board import BoardState, closed_squares
from cornered.engine.games.trapmove import rules as trapmove
from cornered.engine.games.trapmove.moves import Rules as TrapMoveRules
from cornered.engine.jit.bits import popcount
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.record import Array
from cornered.engine.kernels import MAX_ACTIONS, legal_actions
from cornered.engine.kernels.seats import BaseRules
from cornered.engine.players.agent import can_take
from cornered.engine.players.imports import function_named
from cornered.engine.registry import load_game, short_spec
from cornered.engine.state import State
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.bench.config import MovegenConfig
from cornered.experiments.bench.measuring import Timer, Workload, timed
from cornered.experiments.bench.peers.plain import PlainGotEm, PlainTrapMove
from cornered.experiments.bench.positions import Case, mid_game_states, movegen_case, trap_case
from cornered.experiments.bench.report import (
    OWN_PEER,
    BenchReport,
    Measurement,
    game_names,
)
from cornered.experiments.bench.runner import benchmark
from cornered.experiments.common.position_files import FORMAT
from cornered.experiments.common.text import rules_name

Generator = str | Callable[..., Any]


class OwnGenerator:
    """It has `read` and `legal_actions`, as the plain Python peer does."""

    read: Callable[[Any], Any]
    legal_actions: Callable[[Any], Iterable[Any]]

    def __init__(self, game: Game, given: Generator) -> None:
        self._game, found = game, function_named("mine", given)
        if not inspect.isclass(found):
            if not can_take(found, 2):
                raise CorneredError("a move generator is a function of (game, position)")
            self.read, self.legal_actions = dict, partial(found, game)
            return
        if not (hasattr(found, "read") and hasattr(found, "legal_actions") and can_take(found, 1)):
            raise CorneredError(
                "a move generator's class takes (game), and has the methods read(position) and "
                "legal_actions(what_read_returned)"
            )
        make: Callable[[Game], Any] = found
        with self.reporting():
            generator = make(game)
        self.read, self.legal_actions = generator.read, generator.legal_actions

    def check(self, states: Iterable[State]) -> None:
        """Raise an error at the first state in which it differs from the engine."""
        for state in states:
            with self.reporting(state):
                answer = self.legal_actions(self.read(state.position()))
                if isinstance(answer, str) or not isinstance(answer, Iterable):
                    raise CorneredError(
                        f"it must return a list of actions, not {short_repr(answer)}"
                    )
                theirs = Counter(map(self._number, islice(answer, 2 * MAX_ACTIONS)))
                legal = set(state.legal_actions())
                faults = {
                    "leaves out": legal - set(theirs),
                    "adds": set(theirs) - legal,
                    "repeats": {action for action in theirs if theirs[action] > 1},
                }
                if words := [
                    f"{fault} {join(map(self._game.action_name, sorted(actions)))}"
                    for fault, actions in faults.items()
                    if actions
                ]:
                    raise CorneredError(f"it {'; it '.join(words)}")

    @contextmanager
    def reporting(self, state: State | None = None) -> Iterator[None]:
        """Whatever goes wrong becomes a plain error, with the position in its notes."""
        try:
            yield
        except Exception as error:
            is_ours = isinstance(error, CorneredError)
            cause = (
                error if is_ours else f"it raised {type(error).__name__}: {short_repr(str(error))}"
            )
            failure = CorneredError(f"your generator fails in {short_spec(self._game)}: {cause}")
            if state is not None:
                file = {
                    "format": FORMAT,
                    "game": short_spec(self._game),
                    "position": state.position(),
                }
                failure.add_note(f"\n{state}\n\nAs a position file:\n{json.dumps(file)}")
            raise failure from (None if is_ours else error)

    def _number(self, action: object) -> int:
        if isinstance(action, str):
            return self._game.parse_action(action)
        return check_int("an action", action, 0, self._game.num_actions - 1)


def states_of_random_games(game: Game, count: int, seed: int) -> Iterator[State]:
    """Every position in turn, so that the first fault is found in a simple one."""
    rng = random.Random(derive_seed(seed, "whole games"))
    state = game.new_state(rng.getrandbits(64))
    for _ in range(count):
        yield state
        state.apply(rng.choice(state.legal_actions()))
        if state.is_over:
            state = game.new_state(rng.getrandbits(64))


@benchmark(MovegenConfig)
def bench_movegen(config: MovegenConfig, report: BenchReport) -> list[Measurement]:
    positions, timer, seed = config.positions, config.timer, config.seed
    names = game_names(config.games, any_rules=config.mine is not None)
    games = dict.fromkeys(map(load_game, names))
    if config.mine is None:
        return [row for game in games for row in movegen_rows(game, positions, timer, seed)]
    report.peer, checked = OWN_PEER, []
    for game in games:
        own, states = OwnGenerator(game, config.mine), list(mid_game_states(game, positions, seed))
        own.check(chain(states_of_random_games(game, positions, seed), states))
        checked.append((game, own, states))
    return [row for each in checked for row in _own_rows(*each, timer)]


def _own_rows(
    game: Game, own: OwnGenerator, states: list[State], timer: Timer
) -> list[Measurement]:
    """Their generator is called from Python, so ours is timed in that way too."""
    records = [state.kernel_state() for state in states]
    compiled = np.array(records, records[0].dtype), np.empty(game.num_actions, np.int16)
    found = generate_moves(game.rules, *compiled, 1)

    def calling(generate: Callable[[Any], Iterable[Any]], inputs: list[Any]) -> Workload:
        def work(passes: int) -> int:
            for _ in range(passes):
                if sum(len(tuple(generate(each))) for each in inputs) != found:
                    raise CorneredError("it gave other answers later; does it change its input?")
            return passes * len(inputs)

        return timed(work)

    with own.reporting():
        theirs, from_python, in_kernels = timer.compare(
            [
                calling(own.legal_actions, [own.read(state.position()) for state in states]),
                calling(State.legal_actions, states),
                timed(lambda n: generate_moves(game.rules, *compiled, n) / found * len(states)),
            ]
        )
    return [
        Measurement(rules_name(game.spec), task, found / len(states), ours, theirs)
        for task, ours in (("move generation", in_kernels), ("called from Python", from_python))
    ]


def movegen_rows(game: Game, positions: int, timer: Timer, seed: int) -> list[Measurement]:
    rng = random.Random(derive_seed(seed, "traps"))
    plain = PlainTrapMove(game) if game.name == "trapmove" else PlainGotEm(game)
    moves, traps = [], []
    for state in mid_game_states(game, positions, seed):
        moves.append(movegen_case(state))
        traps.append(trap_case(state, rng))
    return [_time_moves(game, plain, moves, timer), _time_traps(game, plain, traps, timer)]


def _time_moves(game: Game, plain: Any, cases: list[Case], timer: Timer) -> Measurement:
    states, inputs = _both_forms(plain, cases)
    actions = np.empty(game.num_actions, np.int16)
    expected = [plain.legal_actions(position) for position in inputs]
    for index, answer in enumerate(expected):
        count = generate_moves(game.rules, states[index : index + 1], actions, 1)
        _require(actions[:count].tolist() == answer, game, cases[index][1])
    return _compare(
        game,
        "move generation",
        lambda passes: generate_moves(game.rules, states, actions, passes),
        lambda: sum(map(len, map(plain.legal_actions, inputs))),
        len(cases),
        timer,
    )


def _time_traps(game: Game, plain: Any, cases: list[Case], timer: Timer) -> Measurement:
    states, inputs = _both_forms(plain, cases)
    answers = np.empty(len(cases), np.int8)
    detect_traps(game.rules, states, answers, 1)
    for answer, position, case in zip(answers, inputs, cases, strict=True):
        _require(answer == plain.trapped(position), game, case[1])
    return _compare(
        game,
        "trap detection",
        lambda passes: detect_traps(game.rules, states, answers, passes),
        lambda: sum(map(plain.trapped, inputs)),
        len(cases),
        timer,
    )


def _both_forms(plain: Any, cases: list[Case]) -> tuple[Array, list[Any]]:
    records, positions = zip(*cases, strict=True)
    return np.array(list(records), records[0].dtype), [plain.read(p) for p in positions]


def _compare(
    game: Game,
    task: str,
    compiled: Callable[[int], int],
    plain_pass: Callable[[], int],
    positions: int,
    timer: Timer,
) -> Measurement:
    found = plain_pass()

    def checked(total: int, passes: int) -> int:
        _require(total == passes * found, game, f"the total of {task}")
        return passes * positions

    ours, peer = timer.compare(
        [
            timed(lambda passes: checked(compiled(passes), passes)),
            timed(lambda passes: checked(sum(plain_pass() for _ in range(passes)), passes)),
        ]
    )
    return Measurement(
        game.name,
        task,
        found / positions,
        ours,
        peer,
        unit="positions",
        against=str(MovegenConfig.peer),
    )


def _require(is_same: bool, game: Game, where: object) -> None:
    if not is_same:
        raise RuntimeError(f"in {game.name}, the kernels and plain Python disagree on {where}")


@entry
def generate_moves(rules: BaseRules, states: Array, actions: Array, passes: int) -> int:
    total = 0
    for _ in range(passes):
        for index in range(len(states)):
            total += legal_actions(rules, states[index], actions)
    return total


@kernel
def count_trapped(rules: BaseRules, state: BoardState) -> int:
    return popcount(state.occupied & closed_squares(state))


@count_trapped.register(TrapMoveRules)
def _count_stuck(rules: TrapMoveRules, state: trapmove.State) -> int:
    return 0 if trapmove.has_move(rules, state) else 1


@entry
def detect_traps(rules: BaseRules, states: Array, answers: Array, passes: int) -> int:
    total = 0
    for _ in range(passes):
        for index in range(len(states)):
            # The compiler must assume that this store changes the states, so it skips no pass.
            answers[index] = count_trapped(rules, states[index])
            total += answers[index]
    return total
