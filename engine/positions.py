"""Positions, the JSON form of a state: the keys that all games share, and the names of squares."""

from collections.abc import Mapping
from itertools import compress
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

from cornered.engine.jit.record import Array
from cornered.engine.kernels.seats import NOBODY, BaseState
from cornered.engine.util.checks import Names, check_int, keyed, normalise, sequence
from cornered.engine.util.errors import CorneredError, PositionError, join, short_repr

if TYPE_CHECKING:
    from cornered.engine.game import Game

_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")

Position = Mapping[str, Any]
OUT = "out"
MAX_TURN = 1_000_000


def square_names(width: int, height: int, stride: int) -> dict[str, int]:
    """Each square's name and bit index, from a1 eastward and then northward."""
    return {
        f"{ascii_lowercase[column]}{row + 1}": row * stride + column
        for row in range(height)
        for column in range(width)
    }


class BitNames:
    """From bits back to their names. Positions are written for every action of a program."""

    def __init__(self, names: dict[str, int]) -> None:
        self.of_bit = {1 << index: name for name, index in names.items()}
        self._all = sum(self.of_bit)
        self._by_index = [
            self.of_bit.get(1 << index, "") for index in range(self._all.bit_length())
        ]

    def names_in(self, bits: int) -> list[str]:
        """Sorted."""
        is_set = f"{bits & self._all:b}"[::-1].encode().translate(_DIGIT_VALUES)
        return sorted(compress(self._by_index, is_set))


def start_record(game: "Game") -> Array:
    """An array of one record: the first position, before any deal."""
    cell = game._state_type.array(1)
    _seat_players(cell[0], game.num_players, [])
    game._set_up(cell[0])
    return cell


def seats_in(record: BaseState, players: int) -> list[int]:
    bits = int(record.seats_in)
    return [seat for seat in range(players) if bits >> seat & 1]


def write_position(game: "Game", record: BaseState) -> dict[str, Any]:
    still_in, player = seats_in(record, game.num_players), int(record.player)
    out = {seat: record.ranks[seat] for seat in range(game.num_players) if seat not in still_in}
    return {
        "player": None if player == NOBODY else player,
        "turn": int(record.turn),
        **game._describe(record),
        "went_out": [
            [seat for seat in out if out[seat] == rank]
            for rank in sorted(set(out.values()), reverse=True)
        ],
    }


def read_position(game: "Game", position: Position) -> Array:
    """An array of one record, after every check that kernels rely on."""
    try:
        if not isinstance(position, Mapping):
            raise CorneredError(f"a position is a dict, not {short_repr(position)}")
        required = ("player", "pawns", *game._position_keys)
        optional = ("turn", "went_out", "name", *game._optional_keys)
        position = keyed("key", position, (*required, *optional))
        if missing := [key for key in required if key not in position]:
            raise CorneredError(f"missing {join(missing)}; {game.name} needs {join(required)}")
        cell = game._state_type.array(1)
        _read_seats(position, game, cell[0])
        game._restore(position, cell[0])
    except CorneredError as error:
        raise PositionError(f"bad position: {error}") from None
    return cell


def per_seat(position: Position, key: str, players: int) -> list[Any]:
    values = sequence(key, position[key])
    if len(values) != players:
        raise CorneredError(f"{key} needs an entry for each of {players} seats, not {len(values)}")
    return values


def read_pawns(position: Position, record: BaseState, squares: Names[int]) -> dict[int, int]:
    """The square of each seat whose pawn is on the board."""
    pawns: dict[int, int] = {}
    for seat, name in enumerate(position["pawns"]):
        if name is not None and record.seats_in >> seat & 1:
            if squares[name] in pawns.values():
                raise CorneredError(f"two pawns stand on {normalise(name)}")
            pawns[seat] = squares[name]
    return pawns


def read_set(position: Position, key: str, names: Names[int]) -> int:
    """The union of the bits that the listed names stand for."""
    bits = 0
    for name in sequence(key, position[key]):
        if bits >> names[name] & 1:
            raise CorneredError(f"{key} lists {normalise(name)} twice")
        bits |= 1 << names[name]
    return bits


def _read_seats(position: Position, game: "Game", record: BaseState) -> None:
    players = game.num_players
    pawns = per_seat(position, "pawns", players)
    out = [
        seat for seat, pawn in enumerate(pawns) if isinstance(pawn, str) and normalise(pawn) == OUT
    ]
    groups = [
        [
            check_int("a seat in went_out", seat, 0, players - 1)
            for seat in sequence("a group", group)
        ]
        for group in sequence("went_out", position.get("went_out", []))
    ]
    ordered = [seat for group in groups for seat in group]
    if len(set(ordered)) < len(ordered) or not set(ordered) <= set(out):
        raise CorneredError(f"went_out may list only the seats that are out, once each: {out}")
    groups = [group for group in ([s for s in out if s not in ordered], *groups) if group]
    can_win_when_out = game.options.get("double_trap", "draw") != "draw"
    if len(out) == players and len(groups[-1]) == 1 and not can_win_when_out:
        raise CorneredError("every seat is out, but the last one left would have won and stayed in")
    _seat_players(record, players, groups)
    record.turn = check_int("turn", position.get("turn", 0), 0, MAX_TURN)
    if position["player"] is None:
        record.player = NOBODY
        return
    record.player = check_int("player", position["player"], 0, players - 1)
    if players - len(out) < 2:
        raise CorneredError("fewer than two seats are in, so the game is over and player is null")
    if record.player in out:
        raise CorneredError(f"seat {record.player} is out, so it cannot be the player")


def _seat_players(record: BaseState, players: int, went_out: list[list[int]]) -> None:
    still_in = set(range(players))
    record.ranks[:players] = [1] * players
    for group in went_out:
        still_in -= set(group)
        for seat in group:
            record.ranks[seat] = 1 + len(still_in)
    record.seats_in = sum(1 << seat for seat in still_in)
