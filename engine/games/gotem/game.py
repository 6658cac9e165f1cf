"""The names, positions and diagram of a Got 'Em! board."""

from typing import Any

from cornered.engine.games.gotem.board import STRIDE, BoardRules, BoardState
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.positions import (
    OUT,
    BitNames,
    Position,
    read_pawns,
    read_set,
    seats_in,
    square_names,
)
from cornered.engine.util.checks import Names, check_choice, check_int
from cornered.engine.util.errors import CorneredError

MIN_SIZE, MAX_SIZE = 3, 8
MOST_TURNS = 100_000
DOUBLE_TRAPS = ("draw", "mover_wins", "mover_loses")  # as board.py numbers them
_EAST = 64  # in a set of walls, the eastern grooves follow the northern ones


class Board:
    """What Brainy and Bright have in common on the Python side."""

    def __init__(self, size: int, players: int, max_turns: int, double_trap: str) -> None:
        self.size = check_int("size", size, MIN_SIZE, MAX_SIZE)
        self.players = check_int("players", players, 2, 4)
        self.max_turns = check_int("max_turns", max_turns, 1, MOST_TURNS)
        self.double_trap = check_choice("double_trap", double_trap, DOUBLE_TRAPS)
        self.squares = square_names(self.size, self.size, STRIDE)
        last = self.size - 1
        self._north = {f"{s}n": bit for s, bit in self.squares.items() if bit // STRIDE < last}
        self._east = {f"{s}e": bit for s, bit in self.squares.items() if bit % STRIDE < last}
        self._grooves = self._north | {name: _EAST + bit for name, bit in self._east.items()}
        self._square_names, self._groove_names = BitNames(self.squares), BitNames(self._grooves)
        self.actions = [
            *(f"wall {groove}" for groove in self._grooves),
            *(f"move {square}" for square in self.squares),
            *(f"remove {groove}" for groove in self._grooves),
            "keep",
        ]

    def fill(self, rules: BoardRules) -> None:
        rules.side, rules.max_turns = self.size, self.max_turns
        rules.double_trap = DOUBLE_TRAPS.index(self.double_trap)
        rules.squares = _union(self.squares)
        rules.north_grooves, rules.east_grooves = _union(self._north), _union(self._east)
        rules.first_move = len(self._grooves)
        rules.first_remove = len(self._grooves) + len(self.squares)
        rules.keep = len(self.actions) - 1

    def set_up(self, record: BoardState) -> None:
        low, high = (self.size - 2) // 2, (self.size + 1) // 2
        clockwise = [(low, high), (high, high), (high, low), (low, low)]
        starts = clockwise[::2] if self.players == 2 else clockwise[: self.players]
        self._lay_out(record, dict(enumerate(row * STRIDE + column for column, row in starts)), 0)

    def describe(self, record: BoardState) -> dict[str, Any]:
        is_open = int(record.open_north) | int(record.open_east) << _EAST
        pawns = map(int, record.pawns[: self.players])
        return {
            "pawns": [self._square_names.of_bit.get(pawn, OUT) for pawn in pawns],
            "walls": self._groove_names.names_in(~is_open),
            "bonus": int(record.bonus),
        }

    def restore(self, position: Position, record: BoardState) -> None:
        pawns = read_pawns(position, record, Names("square", self.squares))
        still_in = seats_in(record, self.players)
        if not still_in and self.double_trap != "draw" and list(record.ranks).count(1) > 1:
            raise CorneredError(
                f"with double_trap={self.double_trap}, went_out must end with the winner alone"
            )
        if len(pawns) < len(still_in):
            raise CorneredError(f"every pawn needs a square or {OUT!r}, not null")
        self._lay_out(record, pawns, read_set(position, "walls", Names("groove", self._grooves)))
        up, across = int(record.open_north), int(record.open_east)
        for seat, square in pawns.items():
            if not (up | across | up << STRIDE | across << 1) >> square & 1:
                raise CorneredError(f"seat {seat} is walled in, so its pawn must be {OUT!r}")
        record.bonus = check_int("bonus", position.get("bonus", 0), 0, 2)
        if record.bonus and (record.player == NOBODY or record.bonus > self.players - len(pawns)):
            raise CorneredError("a bonus needs a player, and a trapped pawn for each remove")
        is_called_off = record.player == NOBODY and len(still_in) > 1
        if is_called_off and "turn" not in position:
            record.turn = self.max_turns
        if is_called_off and record.turn != self.max_turns:
            raise CorneredError(f"player is null, but seats {still_in} are in and turns are left")
        check_int("turn", record.turn, 0, self.max_turns - (0 if record.player == NOBODY else 1))

    def diagram(self, record: BoardState, marks: dict[int, str]) -> list[str]:
        """`marks` has what to show on each square that has no pawn."""
        pawns = {int(pawn).bit_length() - 1: f"({seat})" for seat, pawn in enumerate(record.pawns)}
        up, across = int(record.open_north), int(record.open_east)
        lines = []
        for row in reversed(range(self.size)):
            squares = range(row * STRIDE, row * STRIDE + self.size)
            lines.append("  +" + "".join("   +" if up >> s & 1 else "---+" for s in squares))
            cells = (
                pawns.get(s, f" {marks.get(s, ' ')} ") + (" " if across >> s & 1 else "|")
                for s in squares
            )
            lines.append(f"{row + 1} |" + "".join(cells))
        columns = "   ".join(name[0] for name in list(self.squares)[: self.size])
        return [*lines, "  +" + "---+" * self.size, f"    {columns}"]

    def _lay_out(self, record: BoardState, pawns: dict[int, int], walls: int) -> None:
        record.open_north = _union(self._north) & ~walls
        record.open_east = _union(self._east) & ~(walls >> _EAST)
        for seat, square in pawns.items():
            record.pawns[seat] = 1 << square
        record.occupied = sum(1 << square for square in pawns.values())


def _union(bits: dict[str, int]) -> int:
    return sum(1 << bit for bit in bits.values())
