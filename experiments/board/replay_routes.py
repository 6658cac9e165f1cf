"""The routes behind the page of `cornered replay`, and behind the review of a played game."""

import functools
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

from flask import Blueprint, Flask, Response, request

from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.experiments.analysis.review import Analyst, Review
from cornered.experiments.board.advice import Adviser
from cornered.experiments.board.catalogue import Player
from cornered.experiments.board.frames import advice_frame, frame_of, verdict_frame
from cornered.experiments.board.guide import Json, guide_of
from cornered.experiments.board.replays import RESULTS, Archive, Filter, Replay
from cornered.experiments.board.server import download, new_app
from cornered.experiments.board.session import NotNowError

_SECONDS_A_REQUEST = 0.3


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
