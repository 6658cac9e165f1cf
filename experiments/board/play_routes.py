"""The routes behind the page of `cornered play`."""

import math
import time
from collections.abc import Callable
from concurrent import futures
from typing import Annotated

from flask import Flask, Response
from msgspec import Meta, Struct

from cornered.engine.records import GameRecord
from cornered.experiments.board.catalogue import DEFAULT_LEVEL, HUMAN, Catalogue, people
from cornered.experiments.board.frames import advice_frame, listing_of, session_frame
from cornered.experiments.board.guide import Json, guide_of
from cornered.experiments.board.replay_routes import add_replay_routes
from cornered.experiments.board.saves import OpenGames, SaveFolder
from cornered.experiments.board.server import body_as, download, new_app
from cornered.experiments.board.session import Session

_SECONDS_BETWEEN_LOOKS = 0.5  # at a game whose agent is thinking, which may be undone or closed

_COMMANDS: dict[str, Callable[[Session], None]] = {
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


class _ForAgent(_Command):
    wait: Annotated[float, Meta(ge=0)] = math.inf  # seconds


def play_app(catalogue: Catalogue, folder: SaveFolder | None = None) -> Flask:
    """Without a folder, the games last as long as the process."""
    app = new_app({"/": "play.html", "/review": "replay.html"})
    games = OpenGames(folder or SaveFolder.temporary(), catalogue)

    def record_of(key: str) -> GameRecord:
        with games.using(key) as session, session.showing_record() as record:
            return record

    def humans_of(key: str) -> list[int]:
        with games.using(key) as session:
            return session.humans

    def once_decided(
        key: str, needs_agent: Callable[[Session], bool], answer: Callable[[Session], Json]
    ) -> tuple[Json, int]:
        """It waits for an agent without holding the game. If time runs out, the status is 202."""
        asked = body_as(_ForAgent)
        deadline = time.monotonic() + asked.wait
        while True:
            with games.using(key, asked.version) as session:
                if not needs_agent(session) or (decision := session.decision()).done():
                    return answer(session), 200
            if (left := deadline - time.monotonic()) <= 0:
                return {"is_thinking": True}, 202
            futures.wait([decision], min(left, _SECONDS_BETWEEN_LOOKS))

    @app.get("/api/catalogue")
    def offer() -> Json:
        return catalogue.as_json()

    @app.post("/api/guide")
    def guide() -> Json:
        rules = body_as(_Rules)
        return guide_of(catalogue.game(rules.game, rules.options))

    @app.get("/api/games")
    def open_games() -> list[Json]:
        listings = [listing_of(games.folder, key) for key in games.folder.ids()]
        return sorted(listings, key=lambda each: each["played"] or "", reverse=True)

    @app.post("/api/games")
    def start() -> tuple[Json, int]:
        asked = body_as(_NewGame)
        game = catalogue.game(asked.game, {"players": str(len(asked.seats))} | asked.options)
        humans = iter(people([seat.name.strip() for seat in asked.seats if seat.player == HUMAN]))
        players = [
            next(humans) if seat.player == HUMAN else catalogue.agent(seat.player, seat.level, game)
            for seat in asked.seats
        ]
        session = Session(game, players, asked.seed, shuffle=asked.shuffle)
        games.add(session)
        return session_frame(session), 201

    @app.get("/api/games/<key>")
    def show(key: str) -> Json:
        with games.using(key) as session:
            session.cover()
            return session_frame(session)

    @app.delete("/api/games/<key>")
    def close(key: str) -> Json:
        games.close(key)
        return {}

    @app.get("/api/games/<key>/guide")
    def own_guide(key: str) -> Json:
        with games.using(key) as session:
            game = session.game
        return guide_of(game)

    @app.post("/api/games/<key>/play")
    def play(key: str) -> Json:
        asked = body_as(_Action)
        with games.using(key, asked.version) as session:
            session.play(session.game.parse_action(asked.action))
            return session_frame(session)

    @app.post("/api/games/<key>/advance")
    def advance(key: str) -> tuple[Json, int]:
        def after_action(session: Session) -> Json:
            session.advance()
            return session_frame(session)

        return once_decided(key, lambda _: True, after_action)

    @app.post("/api/games/<key>/think")
    def think(key: str) -> tuple[Json, int]:
        def thought(session: Session) -> Json:
            advice = session.think()
            return {"thought": advice and advice_frame(session.game, advice)}

        return once_decided(key, lambda s: s.can_think and s.waits_for == "agent", thought)

    @app.post(f"/api/games/<key>/<any({', '.join(map(repr, _COMMANDS))}):name>")
    def command(key: str, name: str) -> Json:
        with games.using(key, body_as(_Command).version) as session:
            _COMMANDS[name](session)
            return session_frame(session)

    @app.get("/api/games/<key>/record")
    def record(key: str) -> Response:
        line = f"{record_of(key).to_json()}\n".encode()
        return download(line, f"cornered-{key}.jsonl", "application/x-ndjson")

    add_replay_routes(app, "/api/games/<key>/review", record_of, humans_of)
    return app
