from .game import Game
from .perft import perft
from .players.agent import Agent
from .playouts import Playouts, playouts
from .records import GameRecord, read_records
from .registry import load_game, register_game
from .state import State
from .util.errors import CorneredError, IllegalActionError, PositionError, RecordError
from .view import View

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
