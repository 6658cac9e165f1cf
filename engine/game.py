"""A game with its options fixed: the names of its actions, and the source of its states."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from cornered.engine.jit.record import Array, copy_of
from cornered.engine.kernels.interface import MAX_ACTIONS, MAX_ITEMS, FeatureSet
from cornered.engine.kernels.seats import BaseRules, BaseState
from cornered.engine.positions import Position, read_position, start_record
from cornered.engine.render.scene import Look
from cornered.engine.state import State
from cornered.engine.steps import Steps
from cornered.engine.symmetry import BoardSymmetry, Images
from cornered.engine.util.checks import Names, check_int, normalise, numbered
from cornered.engine.util.errors import CorneredError, join, short_repr, unknown
from cornered.engine.util.specs import format_spec, format_value, parse_spec, without_implied


class Game(ABC):
    """Immutable, and equal to any game with the same `spec`. Get one from `load_game`.

    A subclass takes its options as keyword arguments, and supplies the abstract methods.
    """

    # Those that each action reads, since Python finds a slot more quickly.
    __slots__ = (
        "__dict__",
        "__weakref__",
        "_rules",
        "_steps",
        "has_secrets",
        "items",
        "num_actions",
    )

    name: ClassVar[str]
    _state_type: ClassVar[type[BaseState]]
    _position_keys: ClassVar[tuple[str, ...]]  # that a position must have
    _optional_keys: ClassVar[tuple[str, ...]] = ()
    # Oldest first. Stored networks rely on each, so none may ever change.
    _feature_sets: ClassVar[tuple[FeatureSet, ...]] = (FeatureSet(planes=0, scalars=0),)
    _has_item_features: ClassVar[bool] = False  # a byte for `keep` and for each item
    _shows_hands: ClassVar[bool] = False  # of the seats that go out; it needs `_spent_by`
    _describes_fields: ClassVar[bool] = False  # whether `_describe` needs only `fields_of`
    _counts_before_hands = 0  # in an observation

    def __init__(
        self,
        options: Mapping[str, Any],
        rules: BaseRules,
        *,
        actions: Sequence[str],
        items: Sequence[str] = (),
        planes: tuple[int, int, int],
        counts: int,
    ) -> None:
        if len(actions) > MAX_ACTIONS or len(items) > MAX_ITEMS:
            raise CorneredError(f"a game may have {MAX_ACTIONS} actions and {MAX_ITEMS} items")
        self.options: Mapping[str, Any] = MappingProxyType(dict(options))
        self.spec = format_spec(self.name, without_implied(self.name, options))
        self.num_players: int = options["players"]
        self.num_actions = len(actions)
        self.items = tuple(items)
        self.has_chance = bool(rules.has_chance)
        self.has_secrets = bool(rules.has_secrets)
        self.observation_size = int(np.prod(planes)) + counts
        self._planes = planes
        self._action_names = tuple(actions)
        self._action_numbers = {normalise(name): number for number, name in enumerate(actions)}
        rules.players, rules.num_actions, rules.num_items = (
            self.num_players,
            len(actions),
            len(items),
        )
        own, scalars = self._feature_sets[-1]
        plane_bytes = (1 + own) * planes[1] * planes[2] + self._has_item_features * (1 + len(items))
        rules.observation_bytes = self.observation_size
        rules.seat_plane_bytes, rules.seat_scalars = plane_bytes if own else 0, scalars
        a_seat = int(rules.seat_plane_bytes) + scalars
        self.feature_size = self.observation_size + self.num_players * a_seat
        self._rules = np.array([rules], rules.dtype)
        self._steps = Steps(self._rules, self._state_type.array(1))

    @property
    def rules(self) -> Any:
        """The record that kernels take as their first argument. Never write to it."""
        return self._rules[0]

    def new_state(self, seed: int | None = None, *, draw: bool = True) -> State:
        """The start of a game. The seed fixes its draws; `draw=False` leaves the deal due."""
        return State(self, copy_of(self._start), seed, draw=draw, is_start=True)

    def from_position(self, position: Position, seed: int | None = None) -> State:
        """The state that a position describes, with no history."""
        return State(self, read_position(self, position), seed, draw=False)

    def action_name(self, action: int) -> str:
        return self._action_names[check_int("an action", action, 0, self.num_actions - 1)]

    def parse_action(self, name: str) -> int:
        """The number of an action, named in any letter case and spacing."""
        if isinstance(name, str) and (key := normalise(name)) in self._action_numbers:
            return self._action_numbers[key]
        raise CorneredError(self._unknown_action(name))

    def rules_text(self) -> str:
        """The rules in force, as plain text: for a prompt, or a terminal."""
        look = self._look()
        sections = (f"{title}\n{text}" for title, text in self._rule_sections())
        return "\n\n".join([look.title if look else self.name, *sections])

    def planes(self, observation: Array) -> Array:
        """An observation, or a batch of them, as (planes, rows, columns) for a CNN.

        Row 0 is the bottom one. Each count that follows the board fills a plane of its own.
        """
        observation = np.asarray(observation)
        if observation.shape[-1:] != (self.observation_size,):
            raise CorneredError(
                f"an observation of this game has {self.observation_size} values, "
                f"not the shape {observation.shape}"
            )
        board, counts = np.split(observation, [int(np.prod(self._planes))], axis=-1)
        filled = np.broadcast_to(counts[..., None, None], counts.shape + self._planes[1:])
        return np.concatenate([board.reshape(board.shape[:-1] + self._planes), filled], axis=-3)

    @abstractmethod
    def _set_up(self, record: Any) -> None:
        """Complete the first position, in which every seat is in and seat 0 is to act."""

    @abstractmethod
    def _describe(self, record: Any) -> dict[str, Any]:
        """The game's own keys of a position."""

    @abstractmethod
    def _restore(self, position: Position, record: Any) -> None:
        """Check the game's own keys, and write them into a record whose seats are filled in."""

    @abstractmethod
    def _diagram(self, record: Any) -> list[str]:
        """The board, as lines of text."""

    def _look(self) -> Look | None:
        """What a picture needs besides a position. Without it, the picture is the diagram."""
        return None

    def _rule_sections(self) -> Iterator[tuple[str, str]]:
        """Titles and paragraphs. A user's game has the docstring of its class."""
        if text := type(self).__doc__:
            yield "Rules", inspect.cleandoc(text)
        yield "Options", ", ".join(f"{k}={format_value(v)}" for k, v in self.options.items())

    def _spent_by(self, action: int) -> tuple[int, ...]:
        """The items that an action takes from the hand, for all to see."""
        return ()

    def _with_any_hidden(self, position: Position) -> Position:
        """A view's position, with any items that are possible in place of those it cannot see."""
        return position

    def _symmetries(self) -> Iterator[tuple[BoardSymmetry, Images]]:
        """The symmetries that leave the rules as they are, each with all that it moves."""
        return iter(())

    @functools.cached_property
    def _start(self) -> Array:
        return start_record(self)

    @functools.cached_property
    def _item_numbers(self) -> Names[int]:
        return numbered("card or chip", self.items)

    def _unknown_action(self, name: object) -> str:
        verbs = dict.fromkeys(action.split()[0] for action in self._action_names)
        text = normalise(name) if isinstance(name, str) else ""
        for verb in verbs:
            if text.startswith(verb):
                alike = [action for action in self._action_names if action.split()[0] == verb]
                return unknown("action", name, alike)
        return f"unknown action {short_repr(name)}; an action starts with one of {join(verbs)}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Game) and other.spec == self.spec

    def __hash__(self) -> int:
        return hash(self.spec)

    def __repr__(self) -> str:
        return f"load_game({self.spec!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self.spec)

    def __deepcopy__(self, memo: object) -> Self:
        return self


@functools.lru_cache(maxsize=64)  # every pickled state carries its game
def _rebuild(kind: Any, spec: str) -> Game:
    game: Game = kind(**parse_spec(spec)[1])
    return game
