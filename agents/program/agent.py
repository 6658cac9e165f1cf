"""The agent `program`, which asks another process for each action."""

import contextlib
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cornered.agents.program import protocol
from cornered.agents.program.process import Process, ProgramError
from cornered.engine.game import Game
from cornered.engine.internal import action_names, is_later_view
from cornered.engine.players.agent import ProcessAgent
from cornered.engine.util.checks import check_float
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import as_path
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed
from cornered.engine.util.specs import format_value
from cornered.engine.view import View, choices_in

_TIMEOUT, _MOST_SECONDS = 60, 1_000_000
_SECONDS_TO_READ = 1.0  # the last lines of a game
_FIRST_LINE_BYTES = 512
_GRACE = 0.01  # so that whoever keeps the time sees that it has run out


def words_of(command: object) -> list[str]:
    """Text is split as a shell would split it, and `~` is expanded. Nothing else is."""
    try:
        given = command if isinstance(command, list | tuple) else _split(_text(command))
    except ValueError as error:
        raise CorneredError(f"cannot split the command {short_repr(command)}: {error}") from None
    words = [os.path.expanduser(_text(word)) for word in given]  # noqa: PTH111 (Path drops `./`)
    if command is None or not words or "\0" in "".join(words):
        raise CorneredError(f"expected a command such as './bot --fast', not {short_repr(command)}")
    return words


def _split(text: str) -> list[str]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":  # where a backslash parts folders
        lexer.escape = ""
    return list(lexer)


def _text(value: object) -> str:
    """A spec reads a word such as `3` or `true` as a value."""
    return os.fspath(value) if isinstance(value, str | os.PathLike) else format_value(value)


def _print_log(line: str) -> None:
    print(line, file=sys.stderr)


class Program(ProcessAgent):
    """docs/guides/programs.md explains each option."""

    def __init__(
        self,
        *,
        command: str | Sequence[str],
        timeout: float = _TIMEOUT,
        files: str | Sequence[str] = (),
    ) -> None:
        self._words = words_of(command)
        self._timeout = check_float("timeout", timeout, 0.001, _MOST_SECONDS)
        _check_runnable(self._words[0])
        names = tuple(map(_text, files if isinstance(files, list | tuple) else [files]))
        for name in names:
            if not os.path.isfile(as_path(name)):  # noqa: PTH113 (Path refuses some text)
                raise CorneredError(f"files: there is no file {short_repr(name)}")
        self.options: dict[str, Any] = {"command": shlex.join(self._words)}  # for a run's settings
        self.options |= {"files": names} if names else {}
        self.options |= {"timeout": timeout} if timeout != _TIMEOUT else {}
        self._process: Process | None = None
        self.log: Callable[[str], None] = _print_log  # gets each printed line that is no answer
        self.reset()

    @property
    def pid(self) -> int | None:
        """The id of its process and of that process's group, or None if it has none."""
        return self._process.pid if self._process and self._process.is_running else None

    def prepare(self, game: Game) -> None:
        """Start the process and wait for `ready`, unless it is running."""
        self._started(game)

    def reset(self, seed: int | None = None) -> None:
        is_plain = isinstance(seed, int) and 0 <= seed < AGENT_SEEDS
        self._seed = seed if seed is not None and is_plain else derive_seed(seed) % AGENT_SEEDS
        self._told: View | None = None  # all that the process knows of this game

    def act(self, view: View) -> int:
        legal, process = choices_in(view), self._started(view.game)
        lines, left = self._news(process, view) + self._question(view, legal), view.time_left()
        try:
            answer = process.ask(lines, self._timeout if left is None else left + _GRACE)
        except BaseException:
            process.kill()  # or after Ctrl-C a late answer would pass for the next
            raise
        word, name, *_ = *answer.split(maxsplit=1), ""
        if word.lower() != "action":
            raise process.failure(
                f"answered {short_repr(answer)} to go; expected 'action' and a name, or 'info'"
            )
        try:
            action = view.game.parse_action(name)
        except CorneredError:
            raise process.failure(f"chose {short_repr(name)}, which is no action's name") from None
        if action not in legal:
            raise process.failure(f"chose {short_repr(name)}, which is not legal now")
        return action

    def finish(self, view: View) -> None:
        if (process := self._process) and process.is_running and view.is_over:
            lines = self._news(process, view) + protocol.result(view.returns())
            with contextlib.suppress(ProgramError):  # the next game starts another process
                process.tell(lines, _SECONDS_TO_READ)
            self._told = None

    def close(self) -> None:
        """Send `quit`, end its input, wait up to a second, and kill the process group."""
        if self._process is not None:
            self._process.end(protocol.QUIT)

    def _started(self, game: Game) -> Process:
        if self._process is None or not self._process.is_running:
            if any("," in name or "\n" in name for name in action_names(game)):
                raise CorneredError("a program cannot play a game whose actions' names have commas")
            try:
                process = Process(self._words, {protocol.RULES_VARIABLE: game.spec}, self.log)
                process.ask(protocol.GREETING, self._timeout)
            except ProgramError as error:  # `#!/usr/bin/env` exits
                if fault := _fault_in_first_line(self._words[0]):
                    reason = f"cannot start {short_repr(self._words[0])}: its first line {fault}"
                    raise ProgramError(reason, error.last_lines) from None
                raise
            self._process, self._told = process, None
        self._process.log = self.log
        return self._process

    def _news(self, process: Process, view: View) -> str:
        earlier = self._told if self._told and is_later_view(self._told, view) else None
        if earlier is None:
            process.last_lines.clear()  # so that a record does not depend on earlier games
        self._told = view
        return "".join(protocol.news(earlier, view, self._seed))

    def _question(self, view: View, legal: list[int]) -> str:
        return protocol.question(view, legal)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_process": None, "_told": None, "log": _print_log}


def _check_runnable(name: str) -> None:
    found = shutil.which(name)
    if found and (sys.platform != "win32" or found.lower().endswith((".exe", ".bat", ".cmd"))):
        return
    if not os.path.isfile(name):  # noqa: PTH113 (Path refuses some text)
        raise CorneredError(f"there is no program {short_repr(name)}")
    if sys.platform == "win32":
        raise CorneredError(f"cannot run {short_repr(name)}; put its interpreter first")
    how = f"run chmod +x {shlex.quote(name)}" if "/" in name else f"write ./{name}"
    raise CorneredError(f"cannot run {short_repr(name)}; {how}, or put its interpreter first")


def _fault_in_first_line(name: str) -> str | None:
    """Why the system cannot run this script. Its own errors blame the script's name."""
    if sys.platform == "win32":  # which reads no first line
        return None
    try:
        with Path(shutil.which(name) or name).open("rb") as file:
            line = os.fsdecode(file.readline(_FIRST_LINE_BYTES))
    except OSError:
        return None
    if "\0" in line:  # a compiled program
        return None
    if line.startswith("\ufeff#!"):
        return "begins with a byte order mark; save the file as UTF-8 without one"
    if not line.startswith("#!") or not (words := line[2:].split()):
        return "must name its interpreter, as #!/usr/bin/env python3 does"
    if line.endswith("\r\n"):
        return "has a Windows line ending (CRLF); save the file with LF"
    is_through_env = words[0].endswith("/env") and len(words) == 2 and words[1][0] != "-"
    interpreter = words[1] if is_through_env else words[0]
    if shutil.which(interpreter) is None:
        return f"names the interpreter {short_repr(interpreter)}, which is not installed"
    return None
