"""Where a position comes from: a file, opening actions, or a recorded game.

Opening a file runs no code: it names its game by a spec, and its agents are only labels.
"""

import re
from collections.abc import Iterable

from cornered.engine.records import GameRecord, numbered_records, steps_of
from cornered.engine.registry import load_game
from cornered.engine.state import State
from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.files import as_path
from cornered.experiments.common.position_files import read_position_file
from cornered.experiments.tournament.store import GAMES


def first_state(game: str | None, position_file: str | None, seed: int) -> State:
    """The position in the file if there is one, and otherwise the start of the game."""
    if position_file is not None:
        return read_position_file(position_file, seed)
    return load_game(game or "").new_state(seed)


def play_actions(state: State, texts: Iterable[str]) -> None:
    """Play the named actions. Commas or semicolons may part them, or nothing but spaces."""
    game = state.game
    names = {normalise(game.action_name(action)) for action in range(game.num_actions)}
    most_words = max(len(game.action_name(action).split()) for action in range(game.num_actions))
    before = len(state.history)
    for part in re.split("[,;\n]", " ".join(texts)):
        words = part.split()
        while words:
            sizes = range(min(most_words, len(words)), 0, -1)
            size = next((n for n in sizes if normalise("".join(words[:n])) in names), most_words)
            try:
                state.apply(game.parse_action(" ".join(words[:size])))
            except CorneredError as error:
                number = len(state.history) - before + 1
                raise CorneredError(f"action {number}: {error}") from None
            del words[:size]


def find_record(path: str, record_id: str | None, line: int | None) -> GameRecord:
    """The verified game with this id or on this line, or else the file's only game."""
    file = as_path(path)
    file = file / GAMES if file.is_dir() else file
    ids: list[str] = []
    found = None
    for _, record in numbered_records(file, line):
        if record_id is not None and record.id == record_id.strip():
            found = record
            break
        ids.append(record.id)
        if record_id is None:
            if found is not None:
                raise CorneredError(f"{file} has several games; choose one with --id or --line")
            found = record
    if found is not None:
        found.verify()
        return found
    if ids:
        raise CorneredError(
            f"{file} has no game with the id {short_repr(record_id)}; it has "
            f"{join(map(short_repr, ids))}"
        )
    raise CorneredError(f"{file} has no game" + ("" if line is None else f" on line {line}"))


def state_at(record: GameRecord, turn: int, seed: int) -> tuple[State, list[int]]:
    """The start of a turn, counted from 1, and the actions that were played in it."""
    start, played = None, []
    for state, step in steps_of(record):
        if state.turn + 1 == turn and not (state.is_over or state.is_chance):
            start = start or state.clone(seed)
            played += [step] if isinstance(step, int) else []  # not a forfeit
    if start is not None:
        return start, played
    last = state.turn + (not state.is_over)
    raise CorneredError(f"--turn must be from 1 to {last} in this game, not {short_repr(turn)}")
