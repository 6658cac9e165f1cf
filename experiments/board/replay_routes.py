"""The routes behind the page of `cornered replay`."""

import functools

from flask import Flask, Response, request

from cornered.engine.game import Game
from cornered.engine.util.errors import CorneredError, shown
from cornered.experiments.board.advice import Adviser
from cornered.experiments.board.archive import RESULTS, Archive, Filter
from cornered.experiments.board.catalogue import Player, built_in, strongest
from cornered.experiments.board.frames import Json, advice_frame, frame_of
from cornered.experiments.board.replays import Replay
from cornered.experiments.board.server import download, new_app
from cornered.experiments.board.session import NotNowError

_ADVISER_LEVEL = 4
_TURNS_A_REQUEST = 12


def replay_app(archive: Archive, player: Player | None = None) -> Flask:
    app = new_app("replay.html")
    chosen = player and Adviser(player)

    @functools.lru_cache(maxsize=4)
    def replay_at(place: int) -> Replay:
        return Replay(archive.record(place))

    @functools.lru_cache(maxsize=2)
    def adviser_for(game: Game) -> Adviser:
        return chosen or Adviser(built_in(strongest(game), _ADVISER_LEVEL, game))

    @app.get("/api/run")
    def run() -> Json:
        name = "/".join(archive.path.absolute().parts[-2:])
        return {"name": name, "agents": archive.labels, "results": RESULTS}

    @app.get("/api/records")
    def records() -> Json:
        wanted = Filter(*(request.args.get(field, "").strip() for field in Filter._fields))
        page = archive.page(wanted, _start())
        games = [
            {
                "place": place,
                "id": game.id,
                "agents": game.agents,
                "results": [game.result_of(seat) for seat in range(len(game.agents))],
                "forfeit": game.forfeit and game.forfeit.seat,
            }
            for place, game in page.games.items()
        ]
        return page._asdict() | {"games": games}

    @app.get("/api/records/<int:place>")
    def record(place: int) -> Json:
        replay = replay_at(place)
        return {"id": replay.record.id, "steps": len(replay.moments), "stops": replay.stops}

    @app.get("/api/records/<int:place>/chances")
    def chances(place: int) -> Json:
        replay = replay_at(place)
        adviser = adviser_for(replay.game)
        found = replay.chances(adviser, _start(), _TURNS_A_REQUEST)
        return {"agent": adviser.label, "chances": found}

    @app.get("/api/records/<int:place>/<int:step>")
    def frame(place: int, step: int) -> Json:
        replay = replay_at(place)
        return frame_of(replay.at(step), range(replay.game.num_players))

    @app.get("/api/records/<int:place>/<int:step>/thought")
    def thought(place: int, step: int) -> Json:
        moment = replay_at(place).at(step)
        if moment.player is None:
            raise NotNowError("the game is over")
        found = adviser_for(moment.game).consider(moment.state())
        return {"thought": advice_frame(moment.game, found)}

    @app.get("/api/records/<int:place>/<int:step>/svg")
    def svg(place: int, step: int) -> Response:
        return download(replay_at(place).svg(step), "position.svg", "image/svg+xml")

    @app.get("/api/records/<int:place>/gif")
    def gif(place: int) -> Response:
        return download(replay_at(place).gif(), "game.gif", "image/gif")

    return app


def _start() -> int:
    text = request.args.get("start", "0")
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise CorneredError(f"start must be a whole number, not {shown(text)}")
    return int(text)
