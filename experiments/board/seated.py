"""An agent in one seat of one game. Behind a server, it can be dismissed while it thinks."""

import contextlib
import math
import queue
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from cornered.agents.host.hosted import HostedInstance
from cornered.agents.host.instance import AgentError, Instance, LocalInstance
from cornered.agents.host.processes import kill_group
from cornered.agents.search.searcher import analysis_for
from cornered.engine.records import Forfeit
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.printing import as_log, one_line
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed
from cornered.engine.view import View
from cornered.experiments.board.advice import Advice, advice_of
from cornered.experiments.board.catalogue import Player

_SECONDS_TO_FINISH = 3  # in which an agent may hear its result


class Decision(NamedTuple):
    action: int | Forfeit
    advice: Advice | None = None  # its analysis, if that gives no hand away


class _Seated:
    """The agent is loaded when it is first asked."""

    def __init__(self, player: Player, seed: int, may_host: bool) -> None:
        assert player.entrant is not None
        self._entrant, self._label, self._seed = player.entrant, player.label, seed
        self._may_host, self._is_killed = may_host, False
        self._instance: Instance | None = None
        self._turn: int | None = None  # of its latest action

    def decide(self, view: View) -> Decision:
        try:
            instance = self._instance or self._load(view)
            if self._entrant.is_built_in and self._turn != view.turn:
                # So a restart or an undo changes none of its choices.
                instance.call("reset", (derive_seed(self._seed, view.turn), 0, False))
            self._turn, action = view.turn, instance.call("act", view)
            view.sample(0).apply(action)  # which refuses an illegal action in the usual words
        except AgentError as error:
            return Decision(Forfeit(view.seat, error.reason, error.traceback))
        except CorneredError as error:
            return Decision(Forfeit(view.seat, one_line(str(error))))
        finally:
            self._show_output()
        with contextlib.suppress(AgentError):
            return Decision(action, instance.call("examine", partial(_advice, self._label)))
        return Decision(action)

    def finish(self, view: View) -> None:
        if self._instance is not None and self._instance.has_finish:
            with contextlib.suppress(AgentError):
                self._instance.call("finish", view)
        self.close()

    def kill(self) -> None:
        """Any thread may call this. A built-in agent's budget ends its search."""
        self._is_killed = True
        if (instance := self._instance) and (pid := instance.pid):
            kill_group(pid)

    def close(self) -> None:
        if self._instance is not None:
            self._instance.close()
            self._show_output()
        self._instance = None

    def _load(self, view: View) -> Instance:
        in_python = self._entrant.is_users_python
        is_hosted = in_python and self._may_host
        instance = self._instance = (
            HostedInstance(view.game) if is_hosted else LocalInstance(in_python)
        )
        if self._is_killed:
            self.kill()
        seed = self._seed % AGENT_SEEDS
        instance.load(self._entrant.builder, view.game, seed, math.inf)
        instance.call("reset", (seed, seed, False))
        return instance

    def _show_output(self) -> None:
        if self._instance is not None:
            print(as_log(self._instance.take_output()), end="", file=sys.stderr)


def _advice(label: str, agent: Any, view: View) -> Advice | None:
    analysis = None if view.game.has_secrets else analysis_for(agent, view)
    return None if analysis is None else advice_of(label, agent, view, analysis)


_Jobs = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]


class BackgroundAgent:
    """It has a thread of its own, so a slow or hung agent holds up nothing else."""

    def __init__(self, player: Player, seed: int) -> None:
        self._agent = _Seated(player, seed, may_host=True)
        self._jobs = _Jobs()
        threading.Thread(target=_work, args=(self._agent, self._jobs), daemon=True).start()
        self.dismiss = weakref.finalize(self, _dismiss, self._agent, self._jobs)

    def decide(self, view: View) -> Future[Decision]:
        return self._submit(partial(self._agent.decide, view))

    def finish(self, view: View) -> None:
        with contextlib.suppress(TimeoutError):
            self._submit(partial(self._agent.finish, view)).result(_SECONDS_TO_FINISH)
        self.dismiss()

    def _submit(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, job))
        return future


class ForegroundAgent:
    """For a terminal, where Ctrl-C stops an agent, and where it may use the keyboard."""

    def __init__(self, player: Player, seed: int) -> None:
        self._agent = _Seated(player, seed, may_host=False)
        self.finish, self.dismiss = self._agent.finish, self._agent.close

    def decide(self, view: View) -> Future[Decision]:
        future: Future[Decision] = Future()
        future.set_result(self._agent.decide(view))
        return future


def _work(agent: _Seated, jobs: _Jobs) -> None:
    for future, job in iter(jobs.get, None):
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
    agent.close()


def _dismiss(agent: _Seated, jobs: _Jobs) -> None:
    agent.kill()
    jobs.put(None)
