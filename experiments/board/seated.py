"""An agent in one seat of one game. Behind a server, it can be dismissed while it thinks."""

import contextlib
import pickle
import queue
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from cornered.agents.search.analysis import Analysis
from cornered.engine.players import spawned
from cornered.engine.players.process_agent import ProcessAgent, ProgramError, close_agent
from cornered.engine.records import Forfeit
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.pipes import command_for, connect_to_parent, kill_group, send
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed
from cornered.engine.view import View
from cornered.experiments.board.advice import Advice, advice_of
from cornered.experiments.board.catalogue import Player
from cornered.experiments.common.text import one_line
from cornered.experiments.tournament.match.errors import described, forfeit_for, traceback_of

_SECONDS_TO_FINISH = 3  # in which a program may read its result


class Decision(NamedTuple):
    action: int | Forfeit
    advice: Advice | None = None  # its analysis, if that gives no hand away


class _Local:
    """The agent itself. It is built when it is first asked."""

    def __init__(self, player: Player, seed: int) -> None:
        self._player, self._seed = player, seed
        self._agent: Any = None
        self._turn: int | None = None  # of its latest action

    def decide(self, view: View) -> Decision:
        with self._player.import_scope():
            try:
                return self._ask(view)
            except ProgramError as error:
                return Decision(forfeit_for(view.seat, "act", error))
            except (Exception, SystemExit) as error:
                why = one_line(str(error)) if isinstance(error, CorneredError) else described(error)
                return Decision(Forfeit(view.seat, why, traceback_of(error)))

    def finish(self, view: View, returns: Sequence[float]) -> None:
        if isinstance(self._agent, ProcessAgent):
            self._agent.finish(view, returns)
        close_agent(self._agent)

    def kill(self) -> None:
        """A built-in agent's budget ends its search."""

    def reap(self) -> None:
        close_agent(self._agent)
        self._agent = None

    def _ask(self, view: View) -> Decision:
        if self._agent is None:
            self._agent = self._player.build()
            if hasattr(self._agent, "prepare"):
                self._agent.prepare(view.game)
            if hasattr(self._agent, "reset"):
                self._agent.reset(self._seed % AGENT_SEEDS)
        agent = self._agent
        if self._player.is_built_in and self._turn != view.turn:
            # So a restart or an undo changes none of its luck.
            agent.reset(derive_seed(self._seed, view.turn))
        self._turn, trial = view.turn, view.sample(0)
        trial.apply(agent.act(view))  # which refuses an illegal action in the usual words
        action, analysis = trial.history[0][1], getattr(agent, "analysis", None)
        if view.game.has_secrets or not isinstance(analysis, Analysis):
            return Decision(action)
        return Decision(action, advice_of(self._player.label, agent, view, analysis))


class _Remote:
    """A user's agent, in a process of its own. No other way can stop one that hangs."""

    def __init__(self, player: Player, seed: int) -> None:
        self._arguments = player, seed
        self._process: Any = None
        self._is_killed = False

    def decide(self, view: View) -> Decision:
        try:
            if self._process is None:
                self._start()
            decision: Decision = self._call("decide", view)
        except (OSError, EOFError, pickle.UnpicklingError):
            return Decision(Forfeit(view.seat, "its process has ended"))
        return decision

    def finish(self, view: View, returns: Sequence[float]) -> None:
        if self._process is None:
            return
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            self._call("finish", view, returns)
        self.kill()

    def kill(self) -> None:
        """Any thread may call this."""
        self._is_killed = True
        if (process := self._process) is not None and process.poll() is None:
            kill_group(process)

    def reap(self) -> None:
        self.kill()
        if self._process is not None:
            with contextlib.suppress(OSError):
                self._process.stdin.close()
            self._process.stdout.close()
            self._process.wait()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            command_for(host, ""),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # so that it does not see the terminal's Ctrl-C
        )
        if self._is_killed:
            self.kill()
        send(self._process.stdin, self._arguments)

    def _call(self, *order: object) -> Any:
        send(self._process.stdin, order)
        return pickle.load(self._process.stdout)


def host(_: str) -> None:
    """The process of a `_Remote`."""
    orders, replies = connect_to_parent()
    sys.modules["__main__"].__spec__ = spawned.__spec__  # which `multiprocessing` runs in children
    agent = _Local(*orders.get())
    while True:
        method, *arguments = orders.get()
        send(replies, getattr(agent, method)(*arguments))


_Jobs = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]


class BackgroundAgent:
    """It has a thread of its own, so a slow or hung agent holds up nothing else."""

    def __init__(self, player: Player, seed: int) -> None:
        self._agent = (_Local if player.is_built_in else _Remote)(player, seed)
        self._jobs = _Jobs()
        threading.Thread(target=_work, args=(self._agent, self._jobs), daemon=True).start()
        self.dismiss = weakref.finalize(self, _dismiss, self._agent, self._jobs)

    def decide(self, view: View) -> Future[Decision]:
        return self._submit(partial(self._agent.decide, view))

    def finish(self, view: View, returns: Sequence[float]) -> None:
        with contextlib.suppress(TimeoutError):
            self._submit(partial(self._agent.finish, view, returns)).result(_SECONDS_TO_FINISH)
        self.dismiss()

    def _submit(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, job))
        return future


class ForegroundAgent:
    """For a terminal, where Ctrl-C stops an agent, and where it may use the keyboard."""

    def __init__(self, player: Player, seed: int) -> None:
        self._agent = _Local(player, seed)
        self.finish, self.dismiss = self._agent.finish, self._agent.reap

    def decide(self, view: View) -> Future[Decision]:
        future: Future[Decision] = Future()
        future.set_result(self._agent.decide(view))
        return future


def _work(agent: _Local | _Remote, jobs: _Jobs) -> None:
    for future, job in iter(jobs.get, None):
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
    agent.reap()


def _dismiss(agent: _Local | _Remote, jobs: _Jobs) -> None:
    agent.kill()
    jobs.put(None)
