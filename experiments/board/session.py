"""A game in progress among humans and agents, and what the one screen may show of it."""

import random
import secrets
import shlex
from collections.abc import Sequence
from concurrent.futures import Future

from cornered.engine.game import Game
from cornered.engine.positions import OUT
from cornered.engine.records import Forfeit, GameRecord, forfeit_returns, unchecked_record
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.board.advice import Advice, Adviser
from cornered.experiments.board.catalogue import Player
from cornered.experiments.board.commentary import RESIGNED, Moment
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
        self.forfeit: Forfeit | None = None  # in full, as the record has it
        self._new_agent = ForegroundAgent if in_foreground else BackgroundAgent
        self._agents: dict[int, ForegroundAgent | BackgroundAgent] = {}
        self._decision: Future[Decision] | None = None
        self._adviser: Adviser | None = None
        self._holder: int | None = None  # the human to whom the screen was handed
        self._last_human_action: int | None = None
        self.restart([])

    @property
    def actions(self) -> list[int]:
        return [action for _, action in self._state.history]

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
        return self._last_human_action is not None or self._has_resigned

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
        if isinstance(action := self.decision().result().action, Forfeit):
            self._end(action)
        else:
            self._apply(action)

    def resign(self) -> None:
        self._end(Forfeit(self._seat_due("human"), RESIGNED))

    def undo(self) -> None:
        """Take back a human's last action, and all that followed it."""
        if self._has_resigned:
            self._end(None)
        elif self._last_human_action is None:
            raise NotNowError("there is nothing to undo")
        else:
            holder = self._holder
            self.restart(self.actions[: self._last_human_action])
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
            raise NotNowError("a record holds a whole game and shows every hand: finish or resign")
        labels = [player.label for player in self.players]
        return unchecked_record(self._state, self.id, labels, self.forfeit)

    def restart(self, actions: Sequence[int], forfeit: Forfeit | None = None) -> None:
        """The seed brings the same draws again. Agents start afresh, as at a new game."""
        self.dismiss_agents()
        self._state = self.game.new_state(derive_seed(self._seed, "draws"))
        self.moment = Moment(self.game, [p.label for p in self.players], self._state.position())
        self._holder = self.forfeit = self._last_human_action = None
        self.version += 1
        for action in actions:
            self._apply(action)
        if forfeit is not None:
            if forfeit.seat != self._state.player:
                raise CorneredError(f"seat {forfeit.seat} forfeits, but is not to act")
            self._end(forfeit)

    def dismiss_agents(self) -> None:
        """Even one that is thinking. They are built again if they are needed."""
        for agent in self._agents.values():
            agent.dismiss()
        self._agents = {}
        self._decision = None

    @property
    def _has_resigned(self) -> bool:
        return self.moment.forfeit is not None and self.moment.forfeit.seat in self.humans

    def _seat_due(self, kind: str) -> int:
        if self.moment.player is None:
            raise NotNowError("the game is over")
        if self.waits_for != kind:
            wait = {"agent": "an agent's action", "human": "a human's action"}
            raise NotNowError(f"the game waits for {wait.get(self.waits_for or '', 'a hand-over')}")
        return self.moment.player

    def _apply(self, action: int) -> None:
        seat, number = self._state.player, len(self._state.history)
        self._state.apply(action)
        self.moment = self.moment.after(action, self._state)
        if seat in self.humans:
            self._last_human_action = number
        if self.viewer is None:
            self._holder = None
        if self._state.is_over:
            self._tell_result(self._state.returns())
        self._decision = None
        self.version += 1

    def _end(self, forfeit: Forfeit | None) -> None:
        self.forfeit = forfeit
        if forfeit:
            self._tell_result(forfeit_returns(self._state, forfeit.seat))
        if forfeit and forfeit.seat not in self.humans and self.game.has_secrets:
            # The reason may name its cards, and an undo may follow.
            forfeit = Forfeit(forfeit.seat, "the agent failed, and the record says how")
        self.moment = self.moment._replace(forfeit=forfeit)
        self.version += 1

    def _tell_result(self, returns: list[float]) -> None:
        for seat, agent in self._agents.items():
            agent.finish(self._state.view(seat), returns)
        self._agents, self._adviser = {}, None
