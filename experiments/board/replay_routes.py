"""The routes behind the page of `cornered replay`, and behind the review of a played game."""

import functools
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Flask, Response, request

from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.util.errors import CorneredError, shown
from cornered.experiments.board.advice import Adviser, Judge
from cornered.experiments.board.archive import RESULTS, Archive, Filter
from cornered.experiments.board.catalogue import Player
from cornered.experiments.board.frames import advice_frame, frame_of, mistake_frame
from cornered.experiments.board.guide import Json, guide_of
from cornered.experiments.board.replays import Replay
from cornered.experiments.board.server import download, new_app
from cornered.experiments.board.session import NotNowError

_TURNS_A_REQUEST = 12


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

    add_replay_routes(app, "/api/records/<int:key>", archive.record, player and Adviser(player))
    return app


def add_replay_routes(
    app: Flask, prefix: str, record_at: Callable[[Any], GameRecord], chosen: Adviser | None = None
) -> None:
    """Those of one recorded game, which the `key` in the prefix names."""
    routes = Blueprint("replay", __name__, url_prefix=prefix)

    @functools.lru_cache(maxsize=4)
    def replay_of(line: str) -> Replay:
        return Replay(GameRecord.from_json(line))

    def replay_at(key: object) -> Replay:
        return replay_of(record_at(key).to_json())  # an undo gives the same key another game

    @functools.lru_cache(maxsize=2)
    def adviser_for(game: Game) -> Adviser:
        return chosen or Adviser.usual(game)

    @functools.lru_cache(maxsize=2)
    def judge_for(game: Game) -> Judge:
        return Judge(game, chosen)

    @routes.get("")
    def outline(key: object) -> Json:
        replay = replay_at(key)
        return {
            "id": replay.record.id,
            "steps": len(replay.moments),
            "stops": replay.stops,
            "first_turn": replay.moments[0].turn_number,
            "opening": replay.record.opening,
        }

    @routes.get("/guide")
    def guide(key: object) -> Json:
        return guide_of(replay_at(key).game)

    @routes.get("/chances")
    def chances(key: object) -> Json:
        replay = replay_at(key)
        judge = judge_for(replay.game)
        return {"agent": judge.label, "chances": replay.chances(judge, _start(), _TURNS_A_REQUEST)}

    @routes.get("/mistakes")
    def mistakes(key: object) -> Json:
        replay, start = replay_at(key), _start()
        adviser, end = adviser_for(replay.game), start + _TURNS_A_REQUEST
        found = replay.mistakes(adviser, start, _TURNS_A_REQUEST)
        return {
            "agent": adviser.label,
            "mistakes": [mistake_frame(replay.game, each) for each in found],
            "next": end if end < len(replay.stops) - 1 else None,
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
        raise CorneredError(f"start must be a whole number, not {shown(text)}")
    return int(text)
