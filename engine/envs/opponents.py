"""What `opponent=` may be, and the copies of one that plays from Python."""

import copy
import pickle
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from cornered.engine.envs.deals import MOST_OPENING_TURNS
from cornered.engine.game import Game
from cornered.engine.players.agent import Adapter, Agent, Policy, PolicyAgent, is_policy
from cornered.engine.players.compiled import is_built_in_agent
from cornered.engine.players.imports import pickled
from cornered.engine.players.spec import AgentSpec, is_ours
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, short_repr

Opponent: TypeAlias = str | Agent | Policy
Opponents: TypeAlias = Opponent | Sequence[Opponent] | None


def with_places(game: Game, opponents: Opponents) -> list[tuple[Any, list[int]]]:
    """Each distinct opponent and its places, which number the seats without the learner's."""
    others = game.num_players - 1
    if opponents is None:
        return []
    places = list(opponents) if isinstance(opponents, list | tuple) else [opponents] * others
    if len(places) != others:
        raise CorneredError(
            f"with {game.num_players} players a list of opponents must have {others}, "
            f"one for each other seat, not {len(places)}"
        )
    for opponent in places:
        if isinstance(opponent, type):
            raise CorneredError(f"an opponent is an object, not a class: {opponent.__name__}()")
        if not (isinstance(opponent, str) or hasattr(opponent, "act") or is_policy(opponent)):
            raise CorneredError(
                "an opponent is an agent, an agent's name, or a function from observations and "
                f"masks to actions, not {short_repr(opponent)}"
            )
    return grouped(enumerate(places))


def grouped(numbered: Iterable[tuple[int, Any]]) -> list[tuple[Any, list[int]]]:
    """Each distinct opponent, with the numbers that it came with."""
    groups: dict[object, tuple[Any, list[int]]] = {}
    for number, opponent in numbered:
        identity = opponent if isinstance(opponent, str) else id(opponent)
        groups.setdefault(identity, (opponent, []))[1].append(number)
    return list(groups.values())


def originals_of(opponent: Any, count: int) -> list[Any]:
    """The agent to make copies of. A user's spec builds so many instead, and runs its file once."""
    if isinstance(opponent, str):
        spec = AgentSpec.parse(opponent)
        return spec.build_many(1 if spec.is_built_in else count)
    if is_policy(opponent):
        return [PolicyAgent(opponent, "the opponent")]
    is_copied = is_built_in_agent(opponent) and is_ours(opponent)
    return [copy.deepcopy(opponent) if is_copied else opponent]


def is_users_spec(opponent: Any) -> bool:
    return isinstance(opponent, str) and not AgentSpec.parse(opponent).is_built_in


def opening_turns_against(game: Game, opponents: Opponents, given: int | None) -> int:
    """By default, enough that a learner cannot repeat one won game."""
    if given is not None:
        return check_int("opening_turns", given, 0, MOST_OPENING_TURNS)
    is_random = all(_is_random(opponent) for opponent, _ in with_places(game, opponents))
    return 0 if is_random or game.has_chance else 2


def _is_random(opponent: Any) -> bool:
    if isinstance(opponent, str):
        return AgentSpec.parse(opponent).head == "random"
    return type(opponent) is AgentSpec("random", {}).entry_point().load()


class Copies:
    """An opponent's independent copies, by number.

    In a single environment the first is the original, so that a user can watch their object play.
    In a batch, the copies of a built-in agent share its memory.
    """

    def __init__(
        self, game: Game, originals: list[Any], numbers: Sequence[int], may_play: bool
    ) -> None:
        """`may_play` says whether the originals play themselves."""
        agents = originals.copy() if may_play else []
        agents += [_copy(game, originals[0], not may_play) for _ in numbers[len(agents) :]]
        self._agents = dict(zip(numbers, map(Adapter, agents), strict=True))
        for agent in self._agents.values():
            agent.prepare(game)

    def __getitem__(self, number: int) -> Adapter:
        return self._agents[number]

    @property
    def has_finish(self) -> bool:
        return any(agent.has_finish for agent in self._agents.values())

    def close(self) -> None:
        for agent in self._agents.values():
            agent.close()

    def __getstate__(self) -> bytes:
        return pickled(self._agents)

    def __setstate__(self, state: bytes) -> None:
        self._agents = pickle.loads(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Copies":
        twin = object.__new__(Copies)
        twin._agents = copy.deepcopy(self._agents, memo)
        return twin


def _copy(game: Game, original: Any, in_batch: bool) -> Any:
    if in_batch and is_built_in_agent(original):
        return original._shared_copy(game)
    try:
        return copy.deepcopy(original)
    except (TypeError, copy.Error) as error:
        raise CorneredError(f"each seat needs its own copy of the opponent: {error}") from None
