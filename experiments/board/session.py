"""A game in progress among humans and agents, and what the one screen may show of it."""

import random
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager

from msgspec.structs import replace

from cornered.engine.game import Game
from cornered.engine.records import RESIGNED, Forfeit, GameRecord, is_resignation, unchecked_record
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.printing import for_shell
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
