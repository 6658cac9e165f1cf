"""Plays a few games with a program, to find where it breaks the protocol."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from cornered.agents.program import protocol
from cornered.agents.program.agent import Program
from cornered.agents.program.process import ProgramError
from cornered.engine.game import Game
from cornered.engine.registry import short_spec
from cornered.engine.state import State
from cornered.engine.view import View

_MOST_ACTIONS = 12  # of the program, in all but its whole games
_UNKNOWN_LINES = "weather sunny\ngoodness 1\n"  # the second begins like `go`


class Finding(NamedTuple):
    check: str
    problem: str | None
    is_required: bool = True
    last_lines: str = ""


class _Candidate(Program):
    extra_lines = ""

    def ends_after(self, game: Game, lines: str) -> bool:
        return self._started(game).end(lines, closes_input=not lines)

    def _question(self, view: View, legal: list[int]) -> str:
        return self.extra_lines + super()._question(view, legal)


def check_program(
    command: Sequence[str], games: Sequence[Game], timeout: float
) -> Iterator[Finding]:
    """The checks after a failed one are skipped if they would only fail for the same cause."""
    program, first = _Candidate(command=command, timeout=timeout), games[0]
    try:
        yield (
            start := _tried("answers 'cornered 1' with 'ready'", partial(program.prepare, first))
        )
        if start.problem:
            return
        playable = []
        for game in games:
            check = f"plays {short_spec(game)} in every seat, with no restart"
            yield (found := _tried(check, partial(_play_every_seat, program, game)))
            playable += [] if found.problem else [game]
        if crowd := next((game for game in playable if game.num_players > 2), None):
            state = crowd.new_state(1)
            state.resign()
            play = partial(_play, program, state, 1, _MOST_ACTIONS, {})
            yield _tried("plays on after another seat resigns", play)
        if playable:
            yield from _further_checks(program, playable[0])
    finally:
        program.close()


def _further_checks(program: _Candidate, game: Game) -> Iterator[Finding]:
    def play(state: State | None = None, **times: float) -> list[int]:
        return _play(program, state or game.new_state(1), 0, _MOST_ACTIONS, times)

    def with_unknown_lines() -> None:
        program.extra_lines = _UNKNOWN_LINES
        try:
            play()
        finally:
            program.extra_lines = ""

    def repeat() -> None:
        if play() != play():
            raise ProgramError("it played otherwise the second time, so runs will not repeat")

    def end(lines: str) -> None:
        if not program.ends_after(game, lines):
            raise ProgramError("it was still running after a second, and was killed")

    opened = game.new_state(2)
    for _ in range(2 * game.num_players):
        opened.apply(opened.legal_actions()[-1])
    yield _tried("ignores lines that it does not know", with_unknown_lines)
    yield _tried("takes over after an opening", partial(play, opened.clone()))
    yield _tried("keeps to a clock of 2+0.1", partial(play, bank=2, increment=0.1))
    yield _tried("keeps to a turn limit of 1 s", partial(play, time_limit=1))
    yield _tried("ends after 'quit'", partial(end, protocol.QUIT), is_required=False)
    yield _tried("ends when its input ends", partial(end, ""), is_required=False)
    position = game.from_position(opened.position(), 1)
    yield _tried("plays from a position, as --openings needs", partial(play, position), False)
    yield _tried("repeats its actions with the same seed", repeat, is_required=False)


def _tried(check: str, attempt: Callable[[], object], is_required: bool = True) -> Finding:
    try:
        attempt()
    except ProgramError as error:
        return Finding(check, error.reason, is_required, error.last_lines)
    return Finding(check, None, is_required)


def _play_every_seat(program: Program, game: Game) -> None:
    for seat in range(game.num_players):
        _play(program, game.new_state(seat), seat, None, {})


def _play(
    program: Program, state: State, seat: int, most_actions: int | None, times: dict[str, Any]
) -> list[int]:
    """Against random seats. Returns the program's actions."""
    rng, actions = random.Random(seat), list[int]()
    program.prepare(state.game)
    program.reset(1234 + seat)
    while not state.is_over and len(actions) != most_actions:
        if state.player == seat:
            actions.append(program.act(state.view(seat, **times)))
        state.apply(actions[-1] if state.player == seat else rng.choice(state.legal_actions()))
    if state.is_over:
        program.finish(state.view(seat))
    return actions
