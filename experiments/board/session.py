"""A game in progress among humans and agents, and what the one screen may show of it."""

import random
import secrets
import shlex
from collections.abc import Sequence
from concurrent.futures import Future

from msgspec.structs import replace

from cornered.engine.game import Game
from cornered.engine.positions import OUT
from cornered.engine.records import RESIGNED, Forfeit, GameRecord, is_resignation, unchecked_record
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.board.advice import Advice, Adviser
from cornered.experiments.board.catalogue import Player
from cornered.experiments.board.commentary import Moment
from cornered.experiments.board.seated import BackgroundAgent, Decision, ForegroundAgent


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
        self._holder: int | None = None  # the human to whom the screen was handed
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
        """The seat whose hand is in sight. Humans who share a screen have it in turn."""
        still_in = [seat for seat in self.humans if self.moment.position["pawns"][seat] != OUT]
        if len(self.humans) == 1:
            return self.humans[0]
        is_theirs = self._holder == self.moment.player or still_in == [self._holder]
        return self._holder if is_theirs else None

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
        return self._last_human_step is not None

    @property
    def can_cover(self) -> bool:
        return self._holder is not None and self.waits_for is not None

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
        self.version += 1

    def cover(self) -> None:
        if not self.can_cover:
            raise NotNowError("no hand has been uncovered")
        self._holder = None
        self.version += 1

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
                    f"--agent {shlex.quote(player.own_spec)}"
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
        if self._last_human_step is None:
            raise NotNowError("there is nothing to undo")
        holder = self._holder
        self.restart(self._steps[: self._last_human_step])
        self._holder = holder if holder == self.moment.player else None

    def think(self) -> Advice | None:
        """Advice for a human, or the analysis behind an agent's next action, if it has any."""
        if not self.can_think:
            raise NotNowError("the game is over, or a hidden hand is to play")
        if self.waits_for == "agent":
            return self.decision().result().advice
        if self._adviser is None:
            self._adviser = Adviser.usual(self.game)
        return self._adviser.consider(self._state)

    def record(self) -> GameRecord:
        if self.moment.player is not None:
            raise NotNowError("a record holds a whole game and shows every hand: finish it first")
        labels = [player.label for player in self.players]
        return unchecked_record(self._state, self.id, labels, self.forfeits)

    def restart(self, steps: Sequence[int | Forfeit]) -> None:
        """The seed brings the same draws again. Agents start afresh, as at a new game."""
        self.dismiss_agents()
        self._state = self.game.new_state(derive_seed(self._seed, "draws"))
        self.moment = Moment(self.game, [p.label for p in self.players], self._state.position())
        self._steps: list[int | Forfeit] = []
        self._holder = self._last_human_step = None
        self.version += 1
        for step in steps:
            self._apply(step)

    def dismiss_agents(self) -> None:
        """Even one that is thinking. They are built again if they are needed."""
        for agent in self._agents.values():
            agent.dismiss()
        self._agents = {}
        self._decision = None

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
        state, seat = self._state, self._state.player
        if not isinstance(step, Forfeit):
            state.apply(step)
            self.moment = self.moment.after(step, state)
        elif is_resignation(state, step):
            state.resign()
            self.moment = self.moment.after(self._public(step), state)
        else:
            self.moment = self.moment._replace(stopped_by=self._public(step))
        if seat in self.humans:
            self._last_human_step = len(self._steps)
        self._steps.append(step)
        if self.viewer is None:
            self._holder = None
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
