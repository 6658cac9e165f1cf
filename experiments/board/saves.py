"""Keeps each game in a file of its own. The file is the truth, so servers can share a folder."""

import atexit
import contextlib
import logging
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Self

import msgspec
import platformdirs
from filelock import FileLock

from cornered.agents.network.weights import has_trained_weights
from cornered.engine.game import Game
from cornered.engine.records import Forfeit, in_order
from cornered.engine.registry import game_from_spec
from cornered.engine.util.checks import check_choice, check_int, normalise
from cornered.engine.util.errors import CorneredError, damaged, short_repr
from cornered.engine.util.files import PathLike, as_path
from cornered.experiments.board.catalogue import (
    HUMAN,
    LADDER,
    Catalogue,
    Player,
    built_in,
    ladder_player,
    player_of,
)
from cornered.experiments.board.session import NotNowError, Session
from cornered.experiments.common.text import checked_label
from cornered.experiments.runs.folder import LOCK, write_json
from cornered.experiments.runs.migrations import read_json

FORMAT = 3
MAX_GAMES = 1000

_GAMES_IN_MEMORY = 32
_SECONDS_TO_LOCK = 10
_KEY = re.compile(r"\w{1,64}", re.ASCII)
MOVED_ON = "the game has moved on elsewhere meanwhile"

_log = logging.getLogger("cornered.files")


class NoSuchGameError(CorneredError):
    pass


class TooManyGamesError(CorneredError):
    pass


class NotSavedError(CorneredError):
    pass


class SavedSeat(msgspec.Struct, frozen=True, omit_defaults=True):
    label: str
    player: str  # "human", or an agent's name in the catalogue
    level: int
    spec: str = ""  # of an agent from the command line. It is only compared, and never run


class SavedGame(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    game: str
    seed: int  # which fixes the draws
    seats: Annotated[list[SavedSeat], msgspec.Meta(min_length=2, max_length=4)]
    actions: list[str]
    forfeits: list[Forfeit] = []
    forfeit: Forfeit | None = None  # in their place, in format 1
    reseeds: dict[int, int] = {}  # as in Session
    final_steps: int = 0
    version: int  # counts every change
    # So that the list of games needs no replaying:
    turns: int
    is_over: bool
    started: Annotated[datetime, msgspec.Meta(tz=True)]
    played: Annotated[datetime, msgspec.Meta(tz=True)]


def _saved(session: Session, before: SavedGame | None) -> SavedGame:
    now = datetime.now(UTC)
    return SavedGame(
        format=FORMAT,
        game=session.game.spec,
        seed=session.seed,
        seats=[
            SavedSeat(each.label, each.name, each.level, each.own_spec) for each in session.players
        ],
        actions=[session.game.action_name(action) for action in session.actions],
        forfeits=session.forfeits,
        reseeds=dict(session.reseeds),
        final_steps=session.final_steps,
        version=session.version,
        turns=session.moment.position["turn"],
        is_over=session.waits_for is None,
        started=now if before is None else before.started,
        played=now,
    )


def _named_agent(seat: SavedSeat, game: Game) -> Player:
    """Up to 0.1.0, a seat could name a built-in agent, and one of five strengths."""
    budgets = {
        "net": ("sims", (0, 20, 200, 2000, 20_000)),
        "mcts": ("sims", (5, 30, 200, 2000, 20_000)),
        "minimax": ("nodes", (200, 2000, 20_000, 200_000, 2_000_000)),
        "uct": ("sims", (30, 300, 2000, 20_000, 200_000)),
    }
    if (name := check_choice("agent", seat.player, [*budgets, "greedy", "random"])) not in budgets:
        return player_of(name)
    option, values = budgets[name]
    spec = f"{name}:{option}={values[check_int('level', seat.level, 1, len(values)) - 1]}"
    transfer = ",transfer=true" * (name == "net" and not has_trained_weights(game))
    return built_in(spec + transfer)._replace(label=spec, level=seat.level)


def _restored(key: str, saved: SavedGame, catalogue: Catalogue, in_foreground: bool) -> Session:
    game = game_from_spec(saved.game)

    def player_in(seat: SavedSeat) -> Player:
        label = checked_label(seat.label)
        if seat.spec:
            return catalogue.own_agent(label, seat.spec)
        if seat.player == HUMAN:
            return Player(label)
        is_ladder = seat.player == LADDER
        player = ladder_player(seat.level, game) if is_ladder else _named_agent(seat, game)
        return player._replace(label=label)

    players = [player_in(seat) for seat in saved.seats]
    session = Session(game, players, saved.seed, shuffle=False, in_foreground=in_foreground)
    session.reseeds, session.final_steps = dict(saved.reseeds), saved.final_steps
    steps = in_order(saved.actions, [saved.forfeit] if saved.forfeit else saved.forfeits)
    session.restart([game.parse_action(s) if isinstance(s, str) else s for s in steps])
    session.id, session.version = key, saved.version
    return session


class SaveFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path).absolute()
        with self._locked():  # which shows at once whether games can be saved
            pass

    @classmethod
    def usual(cls) -> Self:
        data = os.environ.get("CORNERED_DATA_DIR") or platformdirs.user_data_dir("cornered", False)
        try:
            return cls(Path(data, "games"))
        except NotSavedError as error:
            _log.warning("Warning: %s. They last only until this command ends; see --saves.", error)
            return cls.temporary()

    @classmethod
    def temporary(cls) -> Self:
        path = tempfile.mkdtemp(prefix="cornered-games-")
        atexit.register(shutil.rmtree, path, ignore_errors=True)
        return cls(path)

    def ids(self) -> list[str]:
        return [file.stem for file in self.path.glob("*.json") if _KEY.fullmatch(file.stem)]

    def file_of(self, key: str) -> Path:
        if not _KEY.fullmatch(key) or not (file := self.path / f"{key}.json").exists():
            raise NoSuchGameError("there is no such game; it may have been closed")
        return file

    def find(self, name: str) -> str:
        """The id of the game that a user names by its id, or as `last`."""
        if (key := normalise(name)) == "last" and (keys := self.ids()):
            return max(keys, key=lambda each: self.file_of(each).stat().st_mtime_ns)
        if key not in self.ids():
            raise NoSuchGameError(f"{self.path} has no saved game {short_repr(name)}")
        return key

    def read(self, key: str) -> SavedGame:
        return read_json(self.file_of(key), SavedGame, FORMAT)

    def write(self, key: str, saved: SavedGame, before: SavedGame | None) -> None:
        """Only if the file still holds `before`: another server may have played meanwhile."""
        with self._locked():
            if before is None and len(self.ids()) >= MAX_GAMES:
                raise TooManyGamesError(
                    f"{MAX_GAMES:,} games are open, which is the limit; close some on the start "
                    f"page of `cornered play`, or delete their files in {self.path}"
                )
            if before is not None and self.read(key) != before:
                raise NotNowError(MOVED_ON)
            write_json(self.path / f"{key}.json", saved)

    def delete(self, key: str) -> None:
        with self._locked():
            self.file_of(key).unlink()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / LOCK, timeout=_SECONDS_TO_LOCK):
                yield
        except (OSError, NotImplementedError) as error:
            why = getattr(error, "strerror", None) or error
            raise NotSavedError(f"games cannot be saved in {self.path} ({why})") from None


@dataclass
class _Loaded:
    session: Session | None = None
    saved: SavedGame | None = None  # what the session was last known to equal
    lock: threading.Lock = field(default_factory=threading.Lock)

    def unload(self) -> None:
        if self.session is not None:
            self.session.dismiss_agents()
        self.session = self.saved = None


class OpenGames:
    """The games of a folder. Those used most recently are also in memory, with their agents."""

    def __init__(
        self, folder: SaveFolder, catalogue: Catalogue, in_foreground: bool = False
    ) -> None:
        self.folder, self._catalogue, self._in_foreground = folder, catalogue, in_foreground
        self._loaded: dict[str, _Loaded] = {}  # the one used longest ago first
        self._lock = threading.Lock()

    def add(self, session: Session) -> None:
        self.folder.write(session.id, _saved(session, None), None)

    def close(self, key: str) -> None:
        self.folder.delete(key)
        loaded = self._entry(key)
        with loaded.lock:
            loaded.unload()

    @contextlib.contextmanager
    def using(self, key: str, version: int | None = None) -> Iterator[Session]:
        """A change to the session is saved, or else it is undone."""
        loaded = self._entry(key)
        with loaded.lock:
            session, before = self._load(key, loaded)
            if version not in (None, session.version):
                raise NotNowError(MOVED_ON)
            yield session
            if session.version != before.version:
                # If it fails, this no longer equals the file, which is then read again.
                loaded.saved = _saved(session, before)
                self.folder.write(key, loaded.saved, before)

    def _load(self, key: str, loaded: _Loaded) -> tuple[Session, SavedGame]:
        try:
            saved = self.folder.read(key)
        except CorneredError:
            loaded.unload()
            raise
        if loaded.session is None or loaded.saved != saved:
            loaded.unload()
            try:
                loaded.session = _restored(key, saved, self._catalogue, self._in_foreground)
                loaded.saved = saved
            except CorneredError as error:
                raise damaged(self.folder.file_of(key), error) from None
        return loaded.session, saved

    def _entry(self, key: str) -> _Loaded:
        """The agents of one that is dropped are dismissed once nothing uses it."""
        with self._lock:
            loaded = self._loaded[key] = self._loaded.pop(key, _Loaded())
            if len(self._loaded) > _GAMES_IN_MEMORY:
                del self._loaded[next(iter(self._loaded))]
        return loaded
