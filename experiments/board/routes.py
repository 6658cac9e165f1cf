"""The routes behind the pages of `cornered play` and `cornered replay`."""

import functools
import math
import threading
import time
from collections.abc import Callable, Collection
from concurrent import futures
from typing import Annotated, Any

from flask import Blueprint, Flask, Response, request
from msgspec import Meta, Struct

from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.experiments.analysis.review import Analyst, Review
from cornered.experiments.board.advice import Adviser
from cornered.experiments.board.catalogue import DEFAULT_LEVEL, HUMAN, Catalogue, Player, people
from cornered.experiments.board.frames import (
    advice_frame,
    frame_of,
    listing_of,
    session_frame,
    verdict_frame,
)
from cornered.experiments.board.guide import Json, guide_of
from cornered.experiments.board.replays import RESULTS, Archive, Filter, Replay
from cornered.experiments.board.saves import OpenGames, SaveFolder
from cornered.experiments.board.server import body_as, download, new_app
from cornered.experiments.board.session import NotNowError, Session

_SECONDS_BETWEEN_LOOKS = 0.5  # at a game whose agent is thinking, which may be undone or closed

_COMMANDS: dict[str, Callable[[Session], None]] = {
    "hand-over": Session.hand_over,
    "undo": Session.undo,
    "resign": Session.resign,
}

_SECONDS_A_REQUEST = 0.3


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


# A replay, which is also the review of a game that was played here.


def replay_app(archive: Archive, player: Player | None = None) -> Flask:
    app = new_app({"/": "replay.html"})

    @app.get("/api/run")
    def run() -> Json:
        name = "/".join(archive.path.absolute().parts[-2:])
        return {"name": name, "agents": archive.labels, "results": RESULTS}

    @app.get("/api/records")
    def records() -> Json:
        fields = "agent", "result", "id_part"
        wanted = Filter(**{field: request.args.get(field, "").strip() for field in fields})
        page = archive.page(wanted, _start())
        games = [
            {
                "place": place,
                "id": game.id,
                "agents": game.agents,
                "results": [game.result_of(seat) for seat in range(len(game.agents))],
                "forfeited": game.forfeited,
            }
            for place, game in page.games.items()
        ]
        return page._asdict() | {"games": games}

    add_replay_routes(app, "/api/records/<int:key>", archive.record, chosen=player)
    return app


def add_replay_routes(
    app: Flask,
    prefix: str,
    record_at: Callable[[Any], GameRecord],
    humans_at: Callable[[Any], Collection[int]] = lambda key: (),
    chosen: Player | None = None,
) -> None:
    """Those of one recorded game, which the `key` in the prefix names."""
    routes = Blueprint("replay", __name__, url_prefix=prefix)
    chosen_adviser, reviewing = chosen and Adviser(chosen), threading.Lock()

    @functools.lru_cache(maxsize=4)
    def replay_of(line: str) -> Replay:
        return Replay(GameRecord.from_json(line))

    def replay_at(key: object) -> Replay:
        return replay_of(record_at(key).to_json())  # an undo gives the same key another game

    @functools.lru_cache(maxsize=2)
    def adviser_for(game: Game) -> Adviser:
        return chosen_adviser or Adviser.usual(game)

    @functools.lru_cache(maxsize=4)
    def review_of(replay: Replay) -> Review:
        if chosen is None:
            return Review.usual(replay.record, replay.game)
        return Review(replay.record, Analyst(chosen.build(), chosen.label))

    @routes.get("")
    def outline(key: object) -> Json:
        replay = replay_at(key)
        return {
            "id": replay.record.id,
            "steps": len(replay.moments),
            "stops": replay.stops,
            "first_turn": replay.moments[0].turn_number,
            "opening": replay.record.opening,
            "has_luck": replay.game.has_chance,
        }

    @routes.get("/guide")
    def guide(key: object) -> Json:
        return guide_of(replay_at(key).game)

    @routes.get("/verdicts")
    def verdicts(key: object) -> Json:
        """Those from `start` on, after a little more work. The last answer has `decisive`."""
        replay, start = replay_at(key), _start()
        with reviewing:
            review, deadline = review_of(replay), time.monotonic() + _SECONDS_A_REQUEST
            while not review.is_complete and time.monotonic() < deadline:
                review.judge_next_turn()
            found, is_complete = review.verdicts[start:], review.is_complete
        decisive = review.decisive(humans_at(key)) if is_complete else None
        return {
            "agent": review.analyst and review.analyst.label,
            "verdicts": [verdict_frame(each) for each in found if each],
            "is_complete": is_complete,
            "decisive": decisive and {"turn": decisive[0].turn.number, "seat": decisive[1]},
        }

    @routes.get("/<int:step>")
    def frame(key: object, step: int) -> Json:
        replay = replay_at(key)
        return frame_of(replay.at(step), range(replay.game.num_players))

    @routes.get("/<int:step>/thought")
    def thought(key: object, step: int) -> Json:
        moment = replay_at(key).at(step)
        if moment.player is None:
            raise NotNowError("the game is over")
        found = adviser_for(moment.game).consider(moment.state())
        return {"thought": advice_frame(moment.game, found)}

    @routes.get("/<int:step>/svg")
    def svg(key: object, step: int) -> Response:
        replay = replay_at(key)
        return download(replay.svg(step), f"{replay.file_name(step)}.svg", "image/svg+xml")

    @routes.get("/gif")
    def gif(key: object) -> Response:
        replay = replay_at(key)
        return download(replay.gif(), f"{replay.file_name()}.gif", "image/gif")

    app.register_blueprint(routes)


def _start() -> int:
    text = request.args.get("start", "0")
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise CorneredError(f"start must be a whole number, not {short_repr(text)}")
    return int(text)
