"""What a state and a view have in common: a game, and a record of one moment in it."""

from typing import TYPE_CHECKING, Any

from cornered.engine.jit.record import Array, copy_of, fields_of
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.positions import write_position
from cornered.engine.render.scene import scene_of
from cornered.engine.render.shapes import as_svg
from cornered.engine.render.text import render

if TYPE_CHECKING:
    from cornered.engine.game import Game


class Snapshot:
    __slots__ = ("_cell", "_draws_due", "_game", "_player", "_turn")

    _game: "Game"
    _cell: Array  # an array of one state record
    # Copies of the record's fields, which are slow to read from Python.
    _player: int
    _turn: int
    _draws_due: int

    @property
    def game(self) -> "Game":
        return self._game

    @property
    def player(self) -> int | None:
        """The seat to act or to draw; None once the game is over."""
        return None if self._player == NOBODY else self._player

    @property
    def turn(self) -> int:
        """How many turns are complete."""
        return self._turn

    @property
    def is_over(self) -> bool:
        return self._player == NOBODY

    @property
    def is_chance(self) -> bool:
        """Whether `player` must draw before anyone acts."""
        return self._draws_due > 0

    def returns(self) -> list[float]:
        """Each seat's result, from -1 / (players - 1) to 1; all zero until the game is over."""
        players = self._game.num_players
        if not self.is_over:
            return [0.0] * players
        ranks = self.ranks()
        return [(players * (rank == 1) / ranks.count(1) - 1) / (players - 1) for rank in ranks]

    def ranks(self) -> list[int]:
        """For each seat, 1 plus the number of seats that outlasted it. Those still in have 1."""
        ranks: list[int] = self._cell["ranks"][0, : self._game.num_players].tolist()
        return ranks

    def position(self) -> dict[str, Any]:
        """A JSON-ready description, in which a card that a view cannot see is None."""
        game, cell = self._game, self._cell
        return write_position(game, fields_of(cell) if game._describes_fields else cell[0])

    def kernel_state(self) -> Any:
        """A copy of the record that kernels work on. A view's needs `resample` before use."""
        return copy_of(self._cell)[0]

    def __str__(self) -> str:
        return render(self._game._diagram(self._cell[0]), self.position())

    def _repr_svg_(self) -> str:
        """How Jupyter shows it."""
        return as_svg(scene_of(self))

    def __repr__(self) -> str:
        status = "over" if self.is_over else f"seat {self._player} to play"
        return f"<{type(self).__name__} of {self._game.name}: turn {self._turn}, {status}>"
