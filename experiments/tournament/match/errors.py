"""Words for what an agent did wrong. They are the same in every process and on every machine."""

import re
import traceback

from cornered.engine.players.process_agent import ProgramError
from cornered.engine.records import ON_TIME, Forfeit
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.printing import as_log
from cornered.experiments.common.text import one_line, without_addresses
from cornered.experiments.tournament.match.config import MatchConfig

_CALLERS = ("cornered.experiments.tournament.match.referee", "cornered.engine.players.loader")
_MAX_TRACEBACK_LENGTH = 4_000
_FOLDER = re.compile(r'(?<=File ")[^"\n]*[/\\]')
_OWN_FRAME = re.compile(r'(?ms)^ *File "[^"\n]*[/\\]tournament[/\\](match|workers)[/\\]\w+\.py".*')


def is_ctrl_c(error: BaseException | None) -> bool:
    """In compiled code, Ctrl-C can surface as the cause of a SystemError."""
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)


def described(error: BaseException) -> str:
    return one_line(" ".join(traceback.format_exception_only(error)))


def traceback_of(error: BaseException) -> str:
    """From the agent's own code down. Files go by their names, without their folders."""
    if isinstance(error, CorneredError) and error.__cause__:
        error = error.__cause__
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in _CALLERS:
        frames = frames.tb_next
    return _tidied("".join(traceback.format_exception(type(error), error, frames)))


def ran_users_code(error: BaseException) -> bool:
    """Whether its traceback has anything to show but Cornered's own frames."""
    frames = traceback.walk_tb(error.__traceback__)
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in frames)
    return error.__cause__ is not None or not all(name.startswith("cornered.") for name in modules)


def stack_of(dump: str) -> str:
    """The agent's part of a stack that `faulthandler` wrote, which has the innermost call first."""
    return _tidied(_OWN_FRAME.sub("", dump))


def overtime(config: MatchConfig, seat: int, is_bank: bool, traceback: str = "") -> Forfeit:
    if is_bank:
        reason = f"it lost on time, with a clock of {config.time_control}"
        return Forfeit(seat, reason, traceback, ON_TIME)
    return Forfeit(seat, f"it passed the turn limit of {config.turn_limit:g} s", traceback)


def forfeit_for(seat: int, what: str, error: BaseException) -> Forfeit:
    if isinstance(error, ProgramError):
        return Forfeit(seat, one_line(error.reason), error.last_lines)
    return Forfeit(seat, f"{what} raised {described(error)}", traceback_of(error))


def _tidied(text: str) -> str:
    if len(text) > _MAX_TRACEBACK_LENGTH * 4:
        text = f"{text[: _MAX_TRACEBACK_LENGTH * 2]}\n{text[-_MAX_TRACEBACK_LENGTH * 2 :]}"
    text = without_addresses(_FOLDER.sub("", text)).strip()
    if len(text) > _MAX_TRACEBACK_LENGTH:
        text = f"{text[: _MAX_TRACEBACK_LENGTH // 2]}\n...\n{text[-_MAX_TRACEBACK_LENGTH // 2 :]}"
    return as_log(text)
