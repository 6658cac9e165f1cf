"""The games and agents on offer. It is fixed at the start, so a request can only pick from it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

from cornered.agents.net.file import has_trained_weights, trained_weights_beat_mcts
from cornered.engine.game import Game
from cornered.engine.games.gotem.game import DOUBLE_TRAPS
from cornered.engine.games.trapmove.game import READINGS
from cornered.engine.internal import look_of
from cornered.engine.players.import_isolation import import_scope_of
from cornered.engine.players.loader import Agent, build_agent
from cornered.engine.registry import game_names, load_game, short_spec
from cornered.engine.render.board import SIDE, board_shapes
from cornered.engine.render.look import BACKGROUND, NO_NOTES
from cornered.engine.render.shapes import Scene
from cornered.engine.render.svg import as_svg
from cornered.engine.util.checks import choice, whole
from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.util.specs import format_value, parse_value
from cornered.experiments.tournament.entrants.entrant import Entrant, entrants_of
from cornered.experiments.tournament.entrants.labels import enrol

HUMAN = "human"
LEVELS = ("beginner", "easy", "medium", "hard", "expert")
DEFAULT_LEVEL = 3

_MB = 32
_BUDGETS = {
    "net": ("sims", (0, 20, 200, 2000, 20_000)),
    "mcts": ("sims", (5, 30, 200, 2000, 20_000)),
    "minimax": ("nodes", (200, 2000, 20_000, 200_000, 2_000_000)),
    "uct": ("sims", (30, 300, 2000, 20_000, 200_000)),
}
_CHOICES = {"chip2": READINGS, "double_trap": DOUBLE_TRAPS}
_SAMPLE_WALLS = {"walls": ["a1e", "a2n", "b2n", "b2e", "c1n"]}  # these fit the smallest boards
_SAMPLE_CHIPS = {"blocked": ["a1", "b3", "c2"], "pawns": ["b2", "c3"]}


class Player(NamedTuple):
    label: str
    entrant: Entrant | None = None  # None for a human

    def build(self) -> Agent:
        assert self.entrant is not None
        return build_agent(self.entrant.head, self.entrant.options)

    def import_scope(self) -> AbstractContextManager[None]:
        """A user's agent finds the modules beside its file."""
        file = self.entrant and self.entrant.file
        return import_scope_of(Path(file)) if file else nullcontext()


def player_of(spec: str, label: str | None = None) -> Player:
    entrant = next(entrants_of(spec, label))
    return Player(entrant.label, entrant)


def strongest(game: Game) -> str:
    return "net" if trained_weights_beat_mcts(game) else "mcts"


def built_in(name: str, level: int, game: Game) -> Player:
    if name not in _BUDGETS:
        return player_of(name)
    option, budgets = _BUDGETS[name]
    spec = f"{name}:{option}={budgets[whole('level', level, 1, len(LEVELS)) - 1]}"
    if name == "net" and not has_trained_weights(game):
        spec += ",transfer=true"
    return player_of(f"{spec},mb={_MB}", spec)


def own_players(specs: Iterable[str]) -> list[Player]:
    """Those of the command line. Building each shows a slip at once."""
    players = [Player(label, entrant) for label, entrant in enrol(list(specs)).items()]
    for player in players:
        player.build()
    return players


def seated(game: Game, humans: int, specs: Sequence[str]) -> list[Player]:
    """The humans, then these agents in turn until the table is full."""
    agents = [own_players([spec])[0] for spec in specs]
    if humans + len(agents) > game.num_players:
        raise CorneredError(
            f"{humans} humans and {len(agents)} agents do not fit {game.num_players} seats; "
            f"ask for more, as in --game {game.name}:players=4"
        )
    people = [Player("Human" if humans == 1 else f"Human {'ABCD'[n]}") for n in range(humans)]
    opponents = cycle(agents or [built_in(strongest(game), DEFAULT_LEVEL, game)])
    return [*people, *islice(opponents, game.num_players - humans)]


class Catalogue:
    def __init__(self, game: str | None, agents: Iterable[str]) -> None:
        first = [] if game is None else [load_game(game)]
        # The rules of the command line take the place of that game's defaults.
        rest = [load_game(name) for name in game_names() if not first or name != first[0].name]
        self._games = {each.name: each for each in [*first, *rest]}
        self._own = {player.label: player for player in own_players(agents)}
        if HUMAN in self._own:
            raise CorneredError(f"an agent cannot have the label {HUMAN!r}")
        self._agents = [*dict.fromkeys([*self._own, *_BUDGETS, "greedy", "random"])]

    def game(self, name: str, options: Mapping[str, str]) -> Game:
        """The options are as a user types them."""
        values = {key: parse_value(text.strip()) for key, text in options.items()}
        return load_game(self._games[choice("game", name, self._games)], **values)

    def agent(self, name: str, level: int, game: Game) -> Player:
        if name in self._own:
            return self._own[name]
        name = choice("agent", name, self._agents)
        if name == "net" and not has_trained_weights(game, transfer=True):
            raise CorneredError(f"net has no network for {shown(short_spec(game))}; choose mcts")
        return self._own.get(name) or built_in(name, level, game)

    def as_json(self) -> dict[str, Any]:
        return {
            "games": [_form_of(game) for game in self._games.values()],
            "agents": [
                {"name": name, "has_levels": name in _BUDGETS and name not in self._own}
                for name in self._agents
            ],
            "own": list(self._own),
            "levels": LEVELS,
            "level": DEFAULT_LEVEL,
        }


def title_of(game: Game) -> str:
    look = look_of(game)
    return game.name if look is None else look.title


def _sample_board(game: Game) -> str | None:
    """A few walls or chips show what kind of game it is. Setting them needs no compiling."""
    if (look := look_of(game)) is None:
        return None
    start = game.new_state(draw=False).position()
    pieces = _SAMPLE_WALLS if "walls" in start else _SAMPLE_CHIPS
    return as_svg(Scene(SIDE, SIDE, BACKGROUND, list(board_shapes(look, start | pieces, NO_NOTES))))


def _form_of(game: Game) -> dict[str, Any]:
    options = [
        {"name": name, "value": format_value(value), "choices": _CHOICES.get(name)}
        for name, value in game.options.items()
        if name != "players"
    ]
    return {
        "name": game.name,
        "title": title_of(game),
        "board": _sample_board(game),
        "players": game.num_players,
        "options": options,
        "agent": strongest(game),
    }
