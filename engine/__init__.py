"""The rules of the three games: states, views, records and fast random play."""

from typing import TYPE_CHECKING

from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.engine.agent import Agent
    from cornered.engine.counting import Playouts, perft, playouts
    from cornered.engine.errors import (
        CorneredError,
        IllegalActionError,
        PositionError,
        RecordError,
    )
    from cornered.engine.game import Game
    from cornered.engine.records import GameRecord, read_records
    from cornered.engine.registry import load_game, register_game
    from cornered.engine.state import State
    from cornered.engine.view import View

__all__ = [
    "Agent",
    "CorneredError",
    "Game",
    "GameRecord",
    "IllegalActionError",
    "Playouts",
    "PositionError",
    "RecordError",
    "State",
    "View",
    "load_game",
    "perft",
    "playouts",
    "read_records",
    "register_game",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "agent": ["Agent"],
        "counting": ["Playouts", "perft", "playouts"],
        "errors": ["CorneredError", "IllegalActionError", "PositionError", "RecordError"],
        "game": ["Game"],
        "records": ["GameRecord", "read_records"],
        "registry": ["load_game", "register_game"],
        "state": ["State"],
        "view": ["View"],
    },
)
