"""A tournament's folder: the layouts of its JSON files, and how it is written and read.

Its list of games only grows. Reading writes nothing, and loads no agent.
"""

import contextlib
import mmap
import os
import string
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from cornered.engine.players.imports import split_reference
from cornered.engine.records import GameRecord, TornRecordError, numbered_records
from cornered.engine.util.errors import CorneredError, RecordError, short_repr
from cornered.engine.util.files import is_utf8, read_text, text_of
from cornered.engine.util.specs import format_spec, parse_spec
from cornered.experiments.runs.folder import RunFolder, write_json
from cornered.experiments.runs.migrations import MAX_JSON_LENGTH, read_json
from cornered.experiments.tournament.config import StoredOptions

SETTINGS_FORMAT = 1
WRITTEN = "written"  # in place of the digest of a file that the agent writes itself

RESULTS_FORMAT = 2
RESULT_COUNTS = ("wins", "ties", "losses")
LOW_DISTINCT_SHARE = 0.75

PROGRESS_FORMAT = 1

SETTINGS, GAMES, RESULTS, PLOT = "settings.json", "games.jsonl", "results.json", "win_rates.png"
PROGRESS, LOG, GAUNTLET, SPRT = "progress.json", "agents.log", "gauntlet.csv", "sprt.json"

MAX_LOG_BYTES = 100_000_000

_LINE_START = '{"format"'

MAX_SEATS = 8
MAX_DEALS = 2**40

_TEST_FORMAT = 1


class AgentSettings(msgspec.Struct, frozen=True):
    spec: str
    digest: str | None = None  # those of the files of its code and weights, joined by `+`
    digested: tuple[str, ...] = ()  # the options that name files whose digests are here
    inputs: tuple[tuple[str, str], ...] = ()  # each other file that it names or opens, and a digest
    pickle: str | None = None  # a digest of an agent object
    release: str | None = None  # a digest of Cornered, for a built-in agent that is not frozen
    is_observed: bool = False  # whether the files that it opens were noted; 0.1 guessed them

    def pathless_spec(self) -> str:
        """The digests tell files apart, so where they lie and how that is spelt are no matter."""
        try:
            head, options = parse_spec(self.spec)
        except CorneredError:  # an object's options need not read back
            return self.spec
        if self.digest is None and not self.inputs:
            return self.spec
        rest = {k: "" if k in self.digested else _without_file(v) for k, v in options.items()}
        return format_spec(str(_without_file(head)), rest)

    def digests(self) -> list[str]:
        """Of the files that it reads: first its code and weights, then those that options name."""
        own = self.digest.split("+") if self.digest else []
        return own + [digest for _, digest in self.inputs if digest != WRITTEN]


class Hypotheses(msgspec.Struct, frozen=True, kw_only=True):
    """What a sequential test decides between, for the first agent of the table."""

    elo0: float
    elo1: float
    alpha: float
    beta: float
    model: str


class RunSettings(StoredOptions, frozen=True, kw_only=True):
    """`settings.json`: all that decides a run's games."""

    games: int = 0  # the most that were asked for, if that is known
    seed: int
    opening_turns: int
    openings: str | None = None  # how many positions were given, their digest, and if shuffled
    clock: str | None = None
    shard: str | None = None
    format: int
    version: str  # of Cornered, when the run began
    game: str
    agents: dict[str, AgentSettings]  # by label
    table: tuple[str, ...] | None  # None for a round robin
    against: tuple[str, ...] = ()  # the labels of a gauntlet's opponents
    sample: tuple[tuple[str, ...], ...] = ()  # the sampled tables, and any added for newcomers
    sprt: Hypotheses | None = None
    rating_seed: int | None = None  # from which `seed` was derived, for a match of a rating
    # Of the machine on which the run began. They are kept for the record, and never compared.
    versions: dict[str, str] = msgspec.field(default_factory=dict)
    machine: dict[str, str] = msgspec.field(default_factory=dict)


def _without_file(value: object) -> object:
    file, name = split_reference(value) or ("", "")
    return f"::{name}" if file.lower().endswith(".py") else value


class AgentRate(msgspec.Struct, frozen=True, kw_only=True):
    agent: str
    games: int
    win_rate: float  # the mean share of the win, for each seat that the agent took
    low: float
    high: float
    forfeits: int
    # For each seat that the agent took. None in a file of format 1 that is without its games.
    wins: int | None = None
    ties: int | None = None
    losses: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.low <= self.win_rate <= self.high <= 1:
            raise ValueError("a win rate must lie in its interval, and that within 0 to 1")


class Standing(AgentRate, frozen=True, kw_only=True):
    ms_per_turn: float | None
    timed_turns: int
    is_opponent: bool = False  # in a gauntlet


class Matchup(AgentRate, frozen=True, kw_only=True):
    table: list[str]
    distinct_games: int | None = None  # None in a file that was written without it


class Summary(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`results.json`: the figures of a run."""

    format: int
    game: str
    players: Annotated[int, msgspec.Meta(ge=1)]
    seed: int
    opening_turns: int
    openings: str | None = None
    clock: str | None = None
    turn_limit: float | None = None
    games: Annotated[int, msgspec.Meta(ge=0)]
    distinct_games: int
    standings: list[Standing]  # as `ranked` orders them
    matchups: list[Matchup]
    first_forfeits: dict[str, str]  # the reason, by label
    withdrawn: dict[str, str] = msgspec.field(default_factory=dict)  # the reason, by label
    against: tuple[str, ...] = ()  # the labels of a gauntlet's opponents
    losses_on_time: dict[str, int] = msgspec.field(default_factory=dict)  # by label
    agents: dict[str, AgentSettings] = msgspec.field(default_factory=dict)  # by label

    def __post_init__(self) -> None:
        if bool(self.games) != bool(self.standings):
            raise ValueError("it must have both games and standings, or neither")

    @property
    def distinct_share(self) -> float:
        return self.distinct_games / self.games if self.games else 1.0


class Time(msgspec.Struct):
    """How long an agent thought, over how many turns."""

    seconds: float = 0.0
    turns: int = 0


class RunProgress(msgspec.Struct, kw_only=True):
    """`progress.json`: what a run knows that its games do not say. It is rewritten during play."""

    format: int
    times: dict[str, Time] = {}  # by label
    withdrawn: dict[str, str] = {}  # the reason, by label


def ranked(standings: Iterable[Standing], opponents: Collection[str]) -> list[Standing]:
    """Best first. A gauntlet's opponents come last, as they met other agents than the entrants."""
    rows = (replace(row, is_opponent=row.agent in opponents) for row in standings)
    return sorted(rows, key=lambda row: (row.is_opponent, -row.win_rate, row.agent))


def times_in(standings: Iterable[Standing]) -> dict[str, Time]:
    """For a run that has only its results."""
    return {
        row.agent: Time((row.ms_per_turn or 0) * row.timed_turns / 1000, row.timed_turns)
        for row in standings
    }


def stored_progress(folder: Path) -> RunProgress | None:
    """None if there is none, or if a crash has left it blank."""
    path = folder / PROGRESS
    if not path.exists() or not read_text(path, MAX_JSON_LENGTH).strip(f"\0{string.whitespace}"):
        return None
    try:
        return read_json(path, RunProgress, PROGRESS_FORMAT)
    except CorneredError as error:
        raise CorneredError(f"{error}; delete it, which loses no game") from None


def stored_results(file: Path) -> Summary:
    summary = read_json(file, Summary, RESULTS_FORMAT)
    return msgspec.structs.replace(summary, standings=ranked(summary.standings, summary.against))


def append_to_log(folder: Path, text: str) -> None:
    with (folder / LOG).open("ab") as file:
        if (room := MAX_LOG_BYTES - file.tell()) > 0:
            file.write(text.encode(errors="backslashreplace")[:room])


class TournamentFolder(RunFolder[RunSettings]):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "a tournament", SETTINGS, (RunSettings, SETTINGS_FORMAT))

    @contextlib.contextmanager
    def opened(self, settings: RunSettings) -> Iterator[None]:
        with self.claimed(settings):
            _mend_last_line(self.path / GAMES)
            with (self.path / GAMES).open("ab", buffering=0) as games:
                self._settings, self._games = settings, games.fileno()
                yield

    def times(self) -> dict[str, Time]:
        """How long the agents have thought so far."""
        if progress := stored_progress(self.path):
            return progress.times
        if not (self.path / RESULTS).exists():
            return {}
        return times_in(stored_results(self.path / RESULTS).standings)

    def update_settings(self) -> None:
        """To those that it was opened with, whose agents' files may have become known since."""
        if self._read() != self._settings:
            write_json(self.path / SETTINGS, self._settings)

    def add(self, record: GameRecord) -> None:
        line = msgspec.json.encode(record) + b"\n"
        try:
            while line:
                line = line[os.write(self._games, line) :]
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path / GAMES)) from None

    def save(self, now: RunProgress) -> None:
        """Put the games so far beyond the reach of a power cut."""
        os.fsync(self._games)
        write_json(self.path / PROGRESS, now)


def _mend_last_line(path: Path) -> None:
    """Drop a record that a crash cut short, or end the line of one that is whole."""
    if not path.exists() or not path.stat().st_size:
        return
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if not is_utf8(content[:4]):
                raise CorneredError(f"games cannot be added to {path} as UTF-16; save it as UTF-8")
            start = content.rfind(b"\n") + 1
            start = max(start, content.rfind(b"\r", start) + 1)
            tail = content[start:]
        if tail and _is_torn(text_of(tail)):
            file.truncate(start)
        elif tail:
            file.seek(0, os.SEEK_END)
            file.write(b"\n")


def _is_torn(line: str) -> bool:
    try:
        GameRecord.from_json(line)
    except RecordError:
        # A power cut can leave zeros. Text that we did not write stays, for the reader to report.
        return _LINE_START.startswith(line.rstrip("\0")[: len(_LINE_START)])
    return False


class _Test(msgspec.Struct):
    """The part of `sprt.json` that a report repeats."""

    agent: str
    elo0: float
    elo1: float
    model: str
    decision: str | None
    llr: float

    def __str__(self) -> str:
        verdict = f"{self.decision} accepted" if self.decision else "undecided"
        return (
            f"{verdict} (LLR {self.llr:.2f}); {self.agent} leads by {self.elo0:g} {self.model} Elo "
            f"under H0, and by {self.elo1:g} under H1"
        )


class Run:
    """A run in a folder."""

    test: _Test | None = None

    def __init__(self, folder: Path) -> None:
        self.name, self._games = str(folder), folder / GAMES
        self.settings = read_json(folder / SETTINGS, RunSettings, SETTINGS_FORMAT)
        self.times: dict[str, Time] = {}
        self.withdrawn: dict[str, str] = {}
        self.games_at_finish: int | None = None
        self.has_torn_line = False
        if (folder / RESULTS).exists():
            self._take(stored_results(folder / RESULTS))
        if latest := stored_progress(folder):
            self.times, self.withdrawn = latest.times, latest.withdrawn
        if (folder / SPRT).exists():
            self.test = read_json(folder / SPRT, _Test, _TEST_FORMAT)

    def _take(self, ending: Summary) -> None:
        self.games_at_finish, self.withdrawn = ending.games, ending.withdrawn
        self.times = times_in(ending.standings)

    def count_games(self) -> int:
        """Roughly, for a progress bar: no line is parsed."""
        if not self._games.exists():
            return 0
        with self._games.open("rb") as file:
            return sum(piece.count(b"\n") for piece in iter(lambda: file.read(2**20), b""))

    def records(self, players: int | None = None) -> Iterator[GameRecord]:
        if not self._games.exists():
            return
        try:  # a tear can split a letter, so bytes that are not text spoil only their own line
            for number, record in numbered_records(self._games, errors="backslashreplace"):
                if problem := _problem(record, self.settings, players):
                    raise RecordError(f"{self._games}, line {number}: {problem}")
                yield record
        except TornRecordError:
            self.has_torn_line = True


def _problem(record: GameRecord, settings: RunSettings, players: int | None) -> str | None:
    """Why the game cannot be one of this run's. It is not replayed."""
    seats, returns = len(record.agents), record.returns
    if record.game != settings.game:
        return f"its rules, {short_repr(record.game)}, are not those in {SETTINGS}"
    for label in record.agents:
        if label not in settings.agents:
            return f"its agent {short_repr(label)} is not in {SETTINGS}"
    if record.deal is None or not 0 <= record.deal < MAX_DEALS:
        return "it lacks the number of a tournament's deal"
    if not 2 <= seats <= MAX_SEATS or len(returns) != seats:
        return f"it has {seats} agents and {len(returns)} returns"
    if players not in (None, seats):
        return f"it has {seats} seats, and other games with its rules have {players}"
    if abs(sum(returns)) > 1e-5 or min(returns) < -1 / (seats - 1) - 1e-5:
        return f"no game ends with the returns {short_repr(returns)}"
    for forfeit in record.forfeits:
        if not 0 <= forfeit.seat < seats:
            return f"it has no seat {forfeit.seat} to forfeit"
    return None
