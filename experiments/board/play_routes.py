"""The routes behind the page of `cornered play`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated

from flask import Flask, Response, abort
from msgspec import Meta, Struct

from cornered.engine.game import Game
from cornered.experiments.board.catalogue import (
    DEFAULT_LEVEL,
    HUMAN,
    Catalogue,
    Player,
    strongest,
    title_of,
)
from cornered.experiments.board.frames import Json, advice_frame, session_frame
from cornered.experiments.board.server import body_as, download, new_app
from cornered.experiments.board.session import NotNowError, Session
from cornered.experiments.common.text import checked_label

MAX_GAMES = 32

_COMMANDS: dict[str, Callable[[Session], None]] = {
    "advance": Session.advance,
    "hand-over": Session.hand_over,
    "undo": Session.undo,
    "resign": Session.resign,
}


class _Seat(Struct, forbid_unknown_fields=True):
    player: str  # "human", or an agent of the catalogue
    level: int = DEFAULT_LEVEL
    name: Annotated[str, Meta(max_length=40)] = ""


class _Rules(Struct, forbid_unknown_fields=True):
    game: str
    options: dict[str, str] = {}


class _NewGame(Struct, forbid_unknown_fields=True):
    game: str
    seats: Annotated[list[_Seat], Meta(min_length=2, max_length=4)]
    options: dict[str, str] = {}
    shuffle: bool = True
    seed: int | None = None


class _Command(Struct, forbid_unknown_fields=True):
    version: int  # of the game as the page last saw it, so that a second click does nothing


class _Action(_Command):
    action: str


@dataclass
class _Open:
    session: Session
    frame: Json  # the latest, so that a reload need not wait for an agent that is thinking
    lock: threading.Lock = field(default_factory=threading.Lock)


class _OpenGames:
    """The open games, the one used longest ago first."""

    def __init__(self) -> None:
        self._games: dict[str, _Open] = {}
        self._lock = threading.Lock()

    def sessions(self) -> list[Session]:
        with self._lock:
            return [game.session for game in self._games.values()]

    def add(self, session: Session) -> Json:
        game = _Open(session, session_frame(session))
        with self._lock:
            if len(self._games) >= MAX_GAMES:
                over = [key for key, each in self._games.items() if each.session.waits_for is None]
                if not over:
                    abort(429, f"{MAX_GAMES} games are open, which is the limit; close one first")
                del self._games[over[0]]
            self._games[session.id] = game
        return game.frame

    def find(self, key: str, *, closes: bool = False) -> _Open:
        with self._lock:
            if key not in self._games:
                abort(404, "there is no such game: it was closed, or the server was restarted")
            game = self._games.pop(key)
            if not closes:
                self._games[key] = game
        return game

    @contextmanager
    def using(self, key: str, version: int | None = None) -> Iterator[Session]:
        game = self.find(key)
        with game.lock:
            if version not in (None, game.session.version):
                raise NotNowError("the game has moved on since this page last saw it")
            yield game.session
            if game.frame["version"] != game.session.version:
                game.frame = session_frame(game.session)


def play_app(catalogue: Catalogue) -> Flask:
    app, games = new_app("play.html"), _OpenGames()

    def player_in(seat: _Seat, game: Game) -> Player:
        if seat.player == HUMAN:
            return Player(checked_label(seat.name.strip() or "Human"))
        return catalogue.agent(seat.player, seat.level, game)

    @app.get("/api/catalogue")
    def offer() -> Json:
        return catalogue.as_json()

    @app.post("/api/strongest")
    def strongest_agent() -> Json:
        rules = body_as(_Rules)
        return {"agent": strongest(catalogue.game(rules.game, rules.options))}

    @app.get("/api/games")
    def open_games() -> list[Json]:
        return [
            {
                "id": session.id,
                "title": title_of(session.game),
                "names": session.moment.names,
                "turns": session.moment.position["turn"],
                "is_over": session.waits_for is None,
            }
            for session in reversed(games.sessions())
        ]

    @app.post("/api/games")
    def start() -> tuple[Json, int]:
        asked = body_as(_NewGame)
        game = catalogue.game(asked.game, {"players": str(len(asked.seats))} | asked.options)
        players = [player_in(seat, game) for seat in asked.seats]
        session = Session(game, players, asked.seed, shuffle=asked.shuffle)
        return games.add(session), 201

    @app.get("/api/games/<key>")
    def show(key: str) -> Json:
        return games.find(key).frame

    @app.delete("/api/games/<key>")
    def close(key: str) -> Json:
        games.find(key, closes=True)
        return {}

    @app.post("/api/games/<key>/play")
    def play(key: str) -> Json:
        asked = body_as(_Action)
        with games.using(key, asked.version) as session:
            session.play(session.game.parse_action(asked.action))
        return games.find(key).frame

    @app.post("/api/games/<key>/think")
    def think(key: str) -> Json:
        with games.using(key, body_as(_Command).version) as session:
            advice = session.think()
            return {"thought": advice and advice_frame(session.game, advice)}

    @app.post(f"/api/games/<key>/<any({', '.join(map(repr, _COMMANDS))}):name>")
    def command(key: str, name: str) -> Json:
        with games.using(key, body_as(_Command).version) as session:
            _COMMANDS[name](session)
        return games.find(key).frame

    @app.get("/api/games/<key>/record")
    def record(key: str) -> Response:
        with games.using(key) as session:
            line = f"{session.record().to_json()}\n".encode()
            return download(line, f"cornered-{session.id}.jsonl", "application/x-ndjson")

    return app
