"""A game in progress among humans and agents, and what the one screen may show of it."""

import contextlib
import math
import queue
import random
import secrets
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from cornered.agents.host.hosted import HostedInstance
from cornered.agents.host.instance import AgentError, Instance, LocalInstance
from cornered.agents.host.processes import kill_group
from cornered.agents.search.searcher import analysis_for
from cornered.engine.game import Game
from cornered.engine.records import RESIGNED, Forfeit, GameRecord, is_resignation, unchecked_record
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.printing import as_log, for_shell, one_line
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed
from cornered.engine.view import View
from cornered.experiments.board.advice import Advice, Adviser, advice_of
from cornered.experiments.board.catalogue import Player
from cornered.experiments.board.commentary import Moment

_SECONDS_TO_FINISH = 3  # in which an agent may hear its result


# An agent in one seat. Behind a server, it can be dismissed while it thinks.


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


class NotNowError(CorneredError):
    """A request that would be fine at another point of the game."""


class Session:
    """A method that raises leaves the game as it was."""

    def __init__(
        self,
        game: Game,
        players: Sequence[Player],
        seed: int | None,
        *,
        shuffle: bool,
        in_foreground: bool = False,
    ) -> None:
        if len(players) != game.num_players:
            raise CorneredError(f"this game has {game.num_players} seats, not {len(players)}")
        self.id = secrets.token_hex(8)
        self.version = 0  # counts every change
        self.game, self.players = game, list(players)
        self.seed = secrets.randbits(53) if seed is None else seed
        self._seed = derive_seed(self.seed)
        if shuffle:
            random.Random(derive_seed(self._seed, "seats")).shuffle(self.players)
        self.humans = [seat for seat, each in enumerate(self.players) if each.is_human]
        self._new_agent = ForegroundAgent if in_foreground else BackgroundAgent
        self._agents: dict[int, ForegroundAgent | BackgroundAgent] = {}
        self._decision: Future[Decision] | None = None
        self._adviser: Adviser | None = None
        self._holder: int | None = None  # the human who has asked for their hand
        self.final_steps = 0  # which cannot be undone, because hands have been shown
        # After so many steps the draws were seeded anew, with this number. An undo does that.
        self.reseeds: dict[int, int] = {}
        self._last_human_step: int | None = None
        self.restart([])

    @property
    def actions(self) -> list[int]:
        return [action for _, action in self._state.history]

    @property
    def forfeits(self) -> list[Forfeit]:
        """In full, as the record has them."""
        return [step for step in self._steps if isinstance(step, Forfeit)]

    @property
    def viewer(self) -> int | None:
        """The seat whose hand is in sight.

        People who share the screen each ask for theirs. It is covered when their turn ends, and by
        `cover`. The hand of a seat that goes out is shown when the next asks, and that is final.
        """
        return self.humans[0] if len(self.humans) == 1 else self._holder

    @property
    def moment(self) -> Moment:
        """On a shared screen, without the hands of seats that an undo could bring back."""
        moment, hidden = self._moment, self._may_come_back
        held = Counter(card for each in moment.exits if each.seat in hidden for card in each.hand)
        if not held:
            return moment
        discard = sorted((Counter[str](moment.position["discard"]) - held).elements())
        exits = tuple(e._replace(hand=()) if e.seat in hidden else e for e in moment.exits)
        return moment._replace(exits=exits, position={**moment.position, "discard": discard})

    @property
    def _may_come_back(self) -> dict[int, int]:
        """Those seats, with the number of steps after which each was out."""
        is_shared = len(self.humans) > 1 and self.game.has_secrets
        out_after = self._out_after.items() if is_shared else ()
        return {seat: steps for seat, steps in out_after if steps > self.final_steps}

    @property
    def waits_for(self) -> str | None:
        """`agent`, `hand-over` or `human`; None once the game is over."""
        if (seat := self.moment.player) is None:
            return None
        if seat not in self.humans:
            return "agent"
        return "hand-over" if self.game.has_secrets and self.viewer != seat else "human"

    @property
    def can_undo(self) -> bool:
        return self._last_human_step is not None and self._last_human_step >= self.final_steps

    @property
    def can_cover(self) -> bool:
        return self._holder is not None

    @property
    def can_think(self) -> bool:
        """An agent's analysis would give its hand away."""
        return self.waits_for == "human" or (
            self.waits_for == "agent" and not self.game.has_secrets
        )

    def legal_actions(self) -> list[int]:
        return self._state.legal_actions() if self.waits_for == "human" else []

    def hand_over(self) -> None:
        self._holder = self._seat_due("hand-over")
        self.final_steps = max(self._may_come_back.values(), default=self.final_steps)
        self.version += 1

    def cover(self) -> None:
        """Whenever someone else may be looking, as when the game is opened."""
        self._holder = None

    def play(self, action: int) -> None:
        self._seat_due("human")
        self._apply(action)

    def decision(self) -> Future[Decision]:
        """That of the agent to act. It is asked once, even if its analysis is shown first."""
        seat = self._seat_due("agent")
        if self._decision is None:
            if (player := self.players[seat]).entrant is None:
                raise CorneredError(
                    f"{player.label} is to act, but is not on offer; start the server again with "
                    f"--agent {for_shell(player.own_spec)}"
                )
            if seat not in self._agents:
                self._agents[seat] = self._new_agent(player, derive_seed(self._seed, "agent", seat))
            self._decision = self._agents[seat].decide(self._state.view(seat))
        return self._decision

    def advance(self) -> None:
        """Let the agent that is to act play one action."""
        self._play(self.decision().result().action)

    def resign(self) -> None:
        self._play(Forfeit(self._seat_due("human"), RESIGNED))

    def undo(self) -> None:
        """Take back a human's last action or resignation, and all that followed it."""
        if (kept := self._last_human_step) is None:
            raise NotNowError("there is nothing to undo")
        if not self.can_undo:
            raise NotNowError("hands have been shown since, so that cannot be undone")
        holder, draws, reseeds = self._holder, len(self._state.draws), self.reseeds
        turn = self._state.turn
        self.reseeds = {steps: each for steps, each in reseeds.items() if steps <= kept}
        self.restart(self._steps[:kept])
        if len(self._state.draws) < draws or self.reseeds != reseeds:
            self.reseeds[kept] = self.version
            self._reseed()
        self._holder = holder if self._state.turn == turn else None

    def think(self) -> Advice | None:
        """Advice for a human, or the analysis behind an agent's next action, if it has any."""
        if not self.can_think:
            raise NotNowError("the game is over, or a hidden hand is to play")
        if self.waits_for == "agent":
            return self.decision().result().advice
        if self._adviser is None:
            self._adviser = Adviser.usual(self.game)
        return self._adviser.consider(self._state)

    @contextmanager
    def showing_record(self) -> Iterator[GameRecord]:
        """It has every hand, so unless the block fails, no undo can follow."""
        if self.moment.player is not None:
            raise NotNowError("a record holds a whole game and shows every hand: finish it first")
        labels = [player.label for player in self.players]
        yield unchecked_record(self._state, self.id, labels, self.forfeits)
        if self.game.has_secrets and self.final_steps < len(self._steps):
            self.final_steps, self.version = len(self._steps), self.version + 1

    def restart(self, steps: Sequence[int | Forfeit]) -> None:
        """The seed brings the same draws again. Agents start afresh, as at a new game."""
        self.dismiss_agents()
        self._state = self.game.new_state(derive_seed(self._seed, "draws"))
        self._moment = Moment(self.game, [p.label for p in self.players], self._state.position())
        self._out_after: dict[int, int] = {}  # so many steps, for each seat that is out
        self._steps: list[int | Forfeit] = []
        self._holder = self._last_human_step = None
        self.version += 1
        self._reseed()
        for step in steps:
            self._apply(step)

    def dismiss_agents(self) -> None:
        """Even one that is thinking. They are built again if they are needed."""
        for agent in self._agents.values():
            agent.dismiss()
        self._agents = {}
        self._decision = None

    def _reseed(self) -> None:
        if (number := self.reseeds.get(len(self._steps))) is not None:
            self._state = self._state.clone(derive_seed(self._seed, "draws", number))

    def _seat_due(self, kind: str) -> int:
        if self.moment.player is None:
            raise NotNowError("the game is over")
        if self.waits_for != kind:
            wait = {"agent": "an agent's action", "human": "a human's action"}
            raise NotNowError(f"the game waits for {wait.get(self.waits_for or '', 'a hand-over')}")
        return self.moment.player

    def _play(self, step: int | Forfeit) -> None:
        after = len(self._state.history)
        self._apply(replace(step, after=after) if isinstance(step, Forfeit) else step)

    def _apply(self, step: int | Forfeit) -> None:
        state, seat, turn = self._state, self._state.player, self._state.turn
        if not isinstance(step, Forfeit):
            state.apply(step)
            self._moment = self._moment.after(step, state)
        elif is_resignation(state, step):
            state.resign()
            self._moment = self._moment.after(self._public(step), state)
        else:
            self._moment = self._moment._replace(stopped_by=self._public(step))
        if seat in self.humans:
            self._last_human_step = len(self._steps)
        self._steps.append(step)
        self._reseed()
        for each in self._moment.exits:
            self._out_after.setdefault(each.seat, len(self._steps))
        if state.turn != turn:
            self.cover()
        if state.is_over:
            for seat, agent in self._agents.items():
                agent.finish(state.view(seat))
            self._agents, self._adviser = {}, None
        self._decision = None
        self.version += 1

    def _public(self, forfeit: Forfeit) -> Forfeit:
        if forfeit.seat in self.humans or not self.game.has_secrets:
            return forfeit
        # The reason may name its cards, and an undo may follow.
        return Forfeit(forfeit.seat, "the agent failed, and the record says how")
