"""All that a page is told. A hand that is not among `shown` goes no further than here."""

import functools
from collections.abc import Collection

from cornered.engine.game import Game
from cornered.engine.internal import look_of
from cornered.engine.positions import Position
from cornered.engine.registry import changed_options, game_from_spec
from cornered.engine.render.scene import PAWNS, SIDE, Grid, Look, board_of
from cornered.engine.render.shapes import as_svg
from cornered.engine.util.errors import CorneredError
from cornered.experiments.analysis.review import Verdict
from cornered.experiments.board.advice import Advice
from cornered.experiments.board.commentary import Moment, action_in_words
from cornered.experiments.board.guide import Json, card_of, title_of
from cornered.experiments.board.saves import SaveFolder
from cornered.experiments.board.session import Session
from cornered.experiments.common.text import name_with

_TURNS_LISTED = 12


def frame_of(moment: Moment, shown: Collection[int]) -> Json:
    game, seat = moment.game, moment.player
    look, winners = look_of(game), moment.winners()
    return {
        "title": title_of(game),
        "board": _board(moment, shown),
        "summary": _summary(moment.position) if look else "The board",
        "player": seat,
        "turn": moment.turn_number,
        "headline": moment.headline(),
        "task": moment.task(),
        "seats": [
            {
                "name": name,
                "colours": PAWNS[number],
                "out": moment.why_out(number),
                "has_won": number in winners,
                "hand": _hand(moment, look, number, number in shown) if look else [],
                "shown_hand": [card_of(look, each) for each in moment.shown_hand(number)]
                if look
                else [],
            }
            for number, name in enumerate(moment.names)
        ],
        "turns": [
            {"number": turn.number, "seat": turn.seat, "actions": turn.actions}
            | ({"is_random": True} if turn.is_random else {})
            for turn in moment.latest_turns(_TURNS_LISTED)
        ],
    }


def session_frame(session: Session) -> Json:
    game, viewer = session.game, session.viewer
    in_sight = [] if viewer is None else [viewer]
    frame = frame_of(session.moment, in_sight if game.has_secrets else range(game.num_players))
    return frame | {
        "task": "The computer is thinking" if session.waits_for == "agent" else frame["task"],
        "id": session.id,
        "version": session.version,
        "waits_for": session.waits_for,
        "choices": [choice_of(game, action) for action in session.legal_actions()],
        "can_undo": session.can_undo,
        "can_think": session.can_think,
        "can_cover": session.can_cover,
        "viewer": viewer,
        "has_secrets": game.has_secrets,
    }


def listing_of(folder: SaveFolder, key: str) -> Json:
    """A row of the list of open games. One whose file cannot be read has the `problem`."""
    blank: Json = {"id": key, "title": "A damaged game", "names": [], "turns": 0, "is_over": False}
    try:
        saved = folder.read(key)
        title, options = _rules_in_words(saved.game)
    except CorneredError as error:
        return blank | {"options": "", "started": None, "played": None, "problem": str(error)}
    return blank | {
        "title": title,
        "names": [seat.label for seat in saved.seats],
        "turns": saved.turns,
        "is_over": saved.is_over,
        "options": options,
        "started": saved.started.isoformat(),
        "played": saved.played.isoformat(),
    }


@functools.lru_cache(maxsize=256)
def _rules_in_words(spec: str) -> tuple[str, str]:
    game = game_from_spec(spec)
    changed = {key: value for key, value in changed_options(game.spec).items() if key != "players"}
    return title_of(game), name_with("", changed).removeprefix(":")


def advice_frame(game: Game, advice: Advice) -> Json:
    return {
        "agent": advice.agent,
        "best": choice_of(game, advice.action),
        "words": action_in_words(game, advice.action),
        "heat": [choice_of(game, a) | {"heat": round(h, 4)} for a, h in advice.heat.items()],
        "chances": [round(chance, 4) for chance in advice.chances],
    }


def verdict_frame(verdict: Verdict) -> Json:
    turn, game = verdict.turn, verdict.turn.start.game
    better = () if turn.is_random else verdict.better  # nobody chose a random opening
    return verdict._asdict() | {
        "turn": turn.number,
        "seat": turn.seat,
        "step": turn.step,
        "is_forfeit": turn.is_forfeit,
        "played": [choice_of(game, action) for action in turn.actions],
        "better": [choice_of(game, action) for action in better],
    }


def choice_of(game: Game, action: int) -> Json:
    """An action, with the card or chip to click for it and the spot on the board, if any."""
    name, look = game.action_name(action), look_of(game)
    verb, _, place = name.partition(" ")
    if look is None or not place:
        return {"action": name, "item": None, "spot": None}
    if verb == "card":
        return {"action": name, "item": place, "spot": None}
    grid = Grid(look)
    (x, y), shape = grid.centre(place), {"n": "north", "e": "east"}.get(place[-1], "square")
    spot = {"x": x / SIDE, "y": y / SIDE, "size": grid.cell / SIDE, "shape": shape}
    return {"action": name, "item": verb if verb in game.items else None, "spot": spot}


def _board(moment: Moment, shown: Collection[int]) -> str | None:
    game, state = moment.game, moment.state()
    if look_of(game) is not None or len(shown) == game.num_players:
        return as_svg(board_of(state, moment.notes()))
    # A user's game draws its own diagram, which may have hands in it.
    return as_svg(board_of(state.view(min(shown)), moment.notes())) if shown else None


def _summary(position: Position) -> str:
    """The board in words, for a screen reader."""
    pawns = [f"seat {seat} {at or 'not placed'}" for seat, at in enumerate(position["pawns"])]
    lists = [(key, position[key]) for key in ("walls", "blocked") if position.get(key)]
    return "; ".join([*pawns, *(f"{key}: {', '.join(each)}" for key, each in lists)])


def _hand(moment: Moment, look: Look, seat: int, is_shown: bool) -> list[Json | None]:
    def card(name: str, is_played: bool = False) -> Json:
        return card_of(look, name) | {"is_played": is_played}

    position = moment.position
    held = position["hands"][seat] if "hands" in position else []
    hand = [card(name) if is_shown else None for name in held]
    playing = position.get("playing") if seat == position["player"] else None
    return [*hand, card(playing, is_played=True)] if playing else hand
