"""The games and agents on offer. It is fixed at the start, so a request can only pick from it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

from cornered.agents.ladder.levels import has_ladder, ladders, spec_of_level
from cornered.agents.network.weights import has_trained_weights
from cornered.engine.game import Game
from cornered.engine.players.agent import Agent
from cornered.engine.registry import game_names, load_game
from cornered.engine.util.checks import check_choice, check_int
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.specs import parse_value
from cornered.experiments.board.guide import options_of, sample_board, title_of
from cornered.experiments.common.text import checked_label
from cornered.experiments.tournament.entrants import Entrant, enrol, entrants_of

HUMAN, LADDER = "human", "ladder"
DEFAULT_LEVEL = 2

_MB = 32
# A game's levels get the first two, and an even sample of the rest.
_LADDER_NAMES = (
    *("Novice", "Beginner", "Learner", "Casual", "Amateur", "Regular", "Competent", "Skilled"),
    *("Strong", "Advanced", "Expert", "Master", "Champion"),
)
# The levels under rules that no network can read.
_WITHOUT_NETWORK = (
    *("uct:sims=4", "uct:sims=30", "uct:sims=200", "mcts:sims=5", "mcts:sims=30"),
    *("mcts:sims=200", "mcts:sims=2000"),
)


class Player(NamedTuple):
    label: str
    name: str = HUMAN  # in the catalogue
    level: int = 0  # of the ladder
    entrant: Entrant | None = None  # None for a human, and for an agent that is not on offer
    own_spec: str = ""  # of an agent from the command line

    @property
    def is_human(self) -> bool:
        return self.name == HUMAN and not self.own_spec

    def build(self) -> Agent:
        assert self.entrant is not None
        return self.entrant.spec.build()


def player_of(spec: str, label: str | None = None, level: int = 0) -> Player:
    entrant = next(entrants_of(spec, label))
    return Player(entrant.label, entrant.spec.head, level, entrant)


def built_in(spec: str) -> Player:
    """A search agent with the board's limit on memory."""
    return player_of(f"{spec},mb={_MB}", spec)


def level_names(game: Game) -> list[str]:
    """Of the ladder, from level 1."""
    count = len(ladders()[game.name].levels if game.name in ladders() else _WITHOUT_NETWORK)
    return [
        _LADDER_NAMES[0],
        *(_sampled(_LADDER_NAMES[1:], n, count - 1) for n in range(count - 1)),
    ]


def ladder_player(level: int, game: Game) -> Player:
    """Under other rules than the ladder's, an agent that plays much like that level."""
    names = level_names(game)
    index = check_int("level", level, 1, len(names)) - 1
    if has_ladder(game):
        spec = spec_of_level(level)
    elif has_trained_weights(game, transfer=True):
        like = ladders()[game.name].levels[index]
        spec = f"net:sims={like.sims},sample={like.sample},transfer=true,mb={_MB}"
    else:
        spec = f"{_sampled(_WITHOUT_NETWORK, index, len(names))},mb={_MB}"
    return player_of(spec, f"{names[index]} bot", level)._replace(name=LADDER)


def _sampled(items: Sequence[str], index: int, count: int) -> str:
    """One of so many, which are spread evenly from the first item to the last."""
    return items[round(index * (len(items) - 1) / (count - 1))]


def people(names: Sequence[str]) -> list[Player]:
    """Several who give no name get a letter each."""
    letters = iter([" A", " B", " C", " D"] if names.count("") > 1 else [""])
    return [Player(checked_label(name or f"Human{next(letters)}")) for name in names]


class Catalogue:
    def __init__(self, game: str | None, agents: Iterable[str]) -> None:
        first = [] if game is None else [load_game(game)]
        # The rules of the command line take the place of that game's defaults.
        rest = [load_game(name) for name in game_names() if not first or name != first[0].name]
        self._games = {each.name: each for each in [*first, *rest]}
        self._own = {
            label: Player(label, label, entrant=entrant, own_spec=entrant.text)
            for label, entrant in enrol(list(dict.fromkeys(agents))).items()
        }
        for player in self._own.values():
            player.build()  # which shows a slip at once
        if HUMAN in self._own:
            raise CorneredError(f"an agent cannot have the label {HUMAN!r}")

    def game(self, name: str, options: Mapping[str, str]) -> Game:
        """The options are as a user types them. A field holds one, so a list needs no brackets."""
        game, values = self._games[check_choice("game", name, self._games)], {}
        for key, text in options.items():
            parts = parse_value(f"({text})") if "," in text else [parse_value(text.strip())]
            values[key] = parts[0] if len(parts) == 1 else parts
        return load_game(game, **values)

    def table(self, game: Game, humans: int, specs: Sequence[str]) -> list[Player]:
        """The humans, then these agents in turn until the table is full."""
        agents = [self._own[label] for spec in specs for label in enrol([spec])]
        if humans + len(agents) > game.num_players:
            raise CorneredError(
                f"{humans} humans and {len(agents)} agents do not fit {game.num_players} seats; "
                f"ask for more, as in --game {game.name}:players=4"
            )
        opponents = cycle(agents or [ladder_player(DEFAULT_LEVEL, game)])
        return [*people([""] * humans), *islice(opponents, game.num_players - humans)]

    def agent(self, name: str, level: int, game: Game) -> Player:
        name = name if name in self._own else check_choice("agent", name, [*self._own, LADDER])
        return self._own.get(name) or ladder_player(level, game)

    def own_agent(self, label: str, spec: str) -> Player:
        """That of a saved game. It can play only if the command line names it again."""
        found = next((each for each in self._own.values() if each.own_spec == spec), None)
        return Player(label, label, entrant=found and found.entrant, own_spec=spec)

    def as_json(self) -> dict[str, Any]:
        return {
            "games": [_form_of(game) for game in self._games.values()],
            "own": list(self._own),
            "level": DEFAULT_LEVEL,
        }


def _form_of(game: Game) -> dict[str, Any]:
    return {
        "name": game.name,
        "title": title_of(game),
        "board": sample_board(game),
        "players": game.num_players,
        "options": options_of(game),
        "ladder": level_names(game),
    }
