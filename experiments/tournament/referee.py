"""Plays a tournament's games, one at a time. No user's code runs in its process, objects aside."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

import msgspec

from cornered.agents.host.instance import AgentError, Instance
from cornered.agents.host.processes import ForkServer
from cornered.agents.minimax.agent import Minimax
from cornered.agents.search.searcher import analysis_for
from cornered.engine.internal import peeking_view
from cornered.engine.players.compiled import Autoplayer
from cornered.engine.records import (
    ON_TIME,
    Forfeit,
    GameRecord,
    SearchRecord,
    format_for,
    unchecked_record,
)
from cornered.engine.state import State
from cornered.engine.util.checks import check_float, check_int
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.printing import one_line
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed
from cornered.engine.view import View
from cornered.experiments.tournament.entrants import Entrant, with_values
from cornered.experiments.tournament.pool import (
    BuiltInInstance,
    GameResult,
    MatchConfig,
    News,
    Pool,
)
from cornered.experiments.tournament.schedule import Fixture

_DIGITS = 4  # which keep a record short

_REPLAY_SECONDS = 2  # for each agent, after which no more of its games are begun

_Limit = tuple[float, bool]  # the seconds for a call, and whether they are all of the seat's bank


def search_record(agent: object, view: View) -> SearchRecord | None:
    """For the action that it has just chosen. A user's agent may report anything."""
    if (analysis := analysis_for(agent, view)) is None:
        return None
    best, legal = analysis.candidates[0], set(view.legal_actions())
    if strangers := [each.action for each in analysis.candidates if each.action not in legal]:
        raise CorneredError(f"its candidate {short_repr(strangers[0])} is not a legal action")
    visits = {e.action: check_int("visits", e.visits, 0, 2**63) for e in analysis.candidates}
    is_won = best.proven and best.value == 1  # the search stops there, however few its visits
    if is_won or isinstance(agent, Minimax) or not any(visits.values()):
        visits = {best.action: 1}
    total, name = sum(visits.values()), view.game.action_name
    shares = {name(action): round(count / total, _DIGITS) for action, count in visits.items()}
    value = None if best.value is None else round(float(best.value), _DIGITS)
    return SearchRecord(
        policy={action: share for action, share in shares.items() if share},
        value=None if value is None else check_float("its value", value, -1, 1),
    )


class Trial(NamedTuple):
    """Games between variants of one entrant, which last only as long as the games."""

    label: str
    variants: dict[str, dict[str, float]]  # by their labels, the options that differ
    fixtures: list[Fixture]


class Referee:
    """`load`, `play`, `play_trial` and `replay` are its orders. Each answer comes with the news."""

    def __init__(
        self, config: MatchConfig, entrants: Mapping[str, Entrant], server: ForkServer | None = None
    ) -> None:
        self._config, self._entrants, self._server = config, entrants, server
        self._pool = Pool(config, entrants, server)
        self._autoplayer = Autoplayer(config.game)
        self._latest_deal: tuple[int, State] | None = None
        self._in_python = {label for label, each in entrants.items() if each.is_users_python}
        self._viewers: defaultdict[str, Callable[..., View]] = defaultdict(lambda: State.view)
        self._viewers |= {label: peeking_view for label, each in entrants.items() if each.peeks}
        bank, limit = (config.time_control or [math.inf])[0], config.turn_limit or math.inf
        self._first_limit: _Limit = min(bank, limit), bank < limit
        if config.needs_own_core or not self._pool.has_only_built_in:
            state = config.game.new_state(0)  # so that no agent's clock waits for the compiler
            state.apply(state.view(state.player or 0).legal_actions()[0])

    def load(self, label: str) -> tuple[AgentError | None, News]:
        """Why the agent cannot play, if it cannot."""
        try:
            self._pool.seat(label, None)
        except AgentError as error:
            return error, self._pool.take_news()
        return None, self._pool.take_news()

    def play(self, fixtures: Sequence[Fixture]) -> tuple[list[GameResult], News]:
        return [self._play(self._pool, each) for each in fixtures], self._pool.take_news()

    def play_trial(self, trial: Trial) -> tuple[tuple[AgentError | None, list[GameRecord]], News]:
        """Why a variant cannot be loaded, if one cannot, and the games."""
        own = self._entrants[trial.label]
        variants = {
            label: replace(own, label=label, spec=with_values(own.spec, values))
            for label, values in trial.variants.items()
        }
        with contextlib.closing(Referee(self._config, variants, self._server)) as referee:
            failures, loading = zip(*map(referee.load, variants), strict=True)
            results, playing = referee.play(trial.fixtures)
        heard: list[News] = [*loading, playing]
        files = [(trial.label, *file[1:]) for news in heard for file in news.files]
        answer = next(filter(None, failures), None), [result.record for result in results]
        return answer, News("".join(news.printed for news in heard), files, 0)

    def replay(self, order: tuple[str, list[GameRecord]]) -> tuple[str | None, News]:
        """Where a new instance of the agent first departs from these games, if it does."""
        label, records = order
        pool = Pool(self._config, self._entrants, self._server, may_use_objects=False)
        departure, deadline = None, math.inf
        with contextlib.closing(pool):
            for record in records:
                if departure or perf_counter() > deadline:
                    break
                was = record.actions[: record.forfeit.after if record.forfeit else None]
                fixture = Fixture(record.id, record.deal or 0, tuple(record.agents))
                now = self._play(pool, fixture, (label, _Script(was))).record
                departure = _departure(was, now)
                deadline = min(deadline, perf_counter() + _REPLAY_SECONDS)
        return departure, pool.take_news()._replace(printed="", reloading=0)

    def close(self, _: object = None) -> tuple[None, News]:
        self._pool.close()
        return None, self._pool.take_news()

    def _play(
        self, pool: Pool, fixture: Fixture, only: tuple[str, Instance] | None = None
    ) -> GameResult:
        """With `only`, that label alone plays, and the instance stands in for all others."""
        start, labels = self._start_of(fixture.deal), fixture.labels
        seats: list[Instance | AgentError] = []  # an error forfeits when its seat is first to act
        for label in labels:
            try:
                stand_in = only[1] if only and label != only[0] else None
                seats.append(stand_in or pool.seat(label, fixture.deal, seats))
            except AgentError as error:  # it has loaded before, so it only forfeits
                seats.append(error)
        if compiled := self._play_compiled(fixture, start, seats):
            return compiled
        state = start.clone()
        ready = [self._reset(fixture, seat, each) for seat, each in enumerate(seats)]
        result = self._play_out(pool, fixture, ready, state)
        for seat, instance in enumerate(seats):
            if isinstance(instance, Instance):
                if instance.has_finish and instance.is_alive:
                    view = self._viewers[labels[seat]](state, seat)
                    self._try(pool, labels[seat], instance, "finish", view)
                pool.collect(labels[seat], instance)
        return result

    def _reset(
        self, fixture: Fixture, seat: int, instance: Instance | AgentError
    ) -> Instance | Forfeit:
        """It may take as long as a first turn, and costs nothing of the bank."""
        if isinstance(instance, AgentError):
            return Forfeit(seat, instance.reason, instance.traceback)
        if isinstance(instance, BuiltInInstance):
            instance.prepare_to_act()
        order = self._seed_for(fixture, seat), 0, False
        if fixture.labels[seat] in self._in_python:  # each seat's global generators differ
            users = [place for place, each in enumerate(fixture.labels) if each in self._in_python]
            purpose = "everyone" if seat == users[0] else f"global {seat}"
            order = order[0], self._seed_for(fixture, purpose), len(users) > 1
        answer = self._ask(instance, seat, "reset", order, self._first_limit)
        return answer if isinstance(answer, Forfeit) else instance

    def _play_out(
        self, pool: Pool, fixture: Fixture, seats: list[Instance | Forfeit], state: State
    ) -> GameResult:
        config, opening = self._config, len(state.history)
        first_bank, increment = config.time_control or (math.inf, 0.0)
        seconds, turns = [0.0] * len(seats), [0] * len(seats)
        searches: list[SearchRecord | None] = [None] * opening
        forfeits: list[Forfeit] = []
        latest_turn, left = None, math.inf
        while (seat := state.player) is not None:
            instance = action = seats[seat]
            if not isinstance(instance, Forfeit):
                if (seat, state.turn) != latest_turn:
                    latest_turn, left = (seat, state.turn), config.turn_limit or math.inf
                    turns[seat] += 1
                bank = first_bank + increment * (turns[seat] - 1) - seconds[seat]
                view = self._viewers[fixture.labels[seat]](
                    state,
                    seat,
                    time_limit=config.turn_limit and left,
                    bank=config.time_control and bank,
                    increment=increment,
                )
                action = self._ask(instance, seat, "act", view, (min(left, bank), bank < left))
                seconds[seat] += instance.seconds
                left -= instance.seconds
            if not isinstance(action, Forfeit):
                try:
                    state.apply(action)  # type: ignore[arg-type]
                except CorneredError as error:
                    action = Forfeit(seat, f"illegal action: {one_line(str(error))}")
            if isinstance(action, Forfeit):
                forfeits.append(action)
                state.resign()
            elif config.record_search:
                label = fixture.labels[seat]
                searches.append(self._try(pool, label, instance, "examine", search_record))  # type: ignore[arg-type]
        record = unchecked_record(
            state,
            fixture.id,
            list(fixture.labels),
            forfeits,
            deal=fixture.deal,
            start_position=config.deals.start_position(fixture.deal),
            opening=opening,
        )
        if any(searches):
            record = msgspec.structs.replace(record, search=searches)
        return GameResult(record, seconds, turns)

    def _ask(
        self, instance: Instance, seat: int, step: str, argument: object, limit: _Limit
    ) -> Any:
        """The answer, or the seat's forfeit."""
        (seconds, is_bank), traceback = limit, ""
        try:
            answer = instance.call(step, argument, seconds)
        except AgentError as error:
            answer, traceback = Forfeit(seat, error.reason, error.traceback), error.traceback
        if instance.seconds <= seconds:
            return answer
        if is_bank:
            reason = f"it lost on time, with a clock of {self._config.time_control}"
            return Forfeit(seat, reason, traceback, ON_TIME)
        reason = f"it passed the turn limit of {self._config.turn_limit:g} s"
        return Forfeit(seat, reason, traceback)

    def _try(self, pool: Pool, label: str, instance: Instance, step: str, argument: object) -> Any:
        """A step that is no part of the game, and so cannot lose it. It is not charged."""
        limit = self._first_limit[0] if step == "finish" else self._config.load_limit or math.inf
        try:
            return instance.call(step, argument, limit)
        except AgentError as error:
            pool.log(label, f"{error.reason}\n{error.traceback}")
            return None

    def _play_compiled(
        self, fixture: Fixture, start: State, seats: Sequence[object]
    ) -> GameResult | None:
        """The same game as through `act`, in compiled code. None if it needs Python."""
        built_in = [each for each in seats if isinstance(each, BuiltInInstance)]
        if len(built_in) < len(seats):
            return None
        agents = [agent for each in built_in if (agent := each.compiled())]
        if len(agents) < len(seats):
            return None
        seeds = [self._seed_for(fixture, seat) for seat in range(len(seats))]
        played = self._autoplayer.finish(start, agents, seeds)
        if max(played.seconds) > self._first_limit[0]:  # a seat may have run out of time
            return None
        position = self._config.deals.start_position(fixture.deal)
        record = GameRecord(
            format=format_for(position),
            id=fixture.id,
            game=start.game.spec,
            agents=list(fixture.labels),
            actions=played.actions,
            draws=played.draws,
            returns=played.returns,
            deal=fixture.deal,
            start_position=position,
            opening=played.opening,
        )
        return GameResult(record, played.seconds, played.turns)

    def _seed_for(self, fixture: Fixture, seat: int | str) -> int:
        return derive_seed(self._config.deals.seed, "agent", fixture.id, seat) % AGENT_SEEDS

    def _start_of(self, deal: int) -> State:
        if self._latest_deal is None or self._latest_deal[0] != deal:
            self._latest_deal = deal, self._config.deals.state(deal)
        return self._latest_deal[1]


class _Script(Instance):
    """Plays the stored actions of a game, and gives up where they end."""

    def __init__(self, actions: list[str]) -> None:
        super().__init__()
        self._actions = actions

    def call(self, step: str, argument: Any, limit: float = math.inf) -> Any:
        if step == "act":
            with contextlib.suppress(IndexError, CorneredError):
                return argument.game.parse_action(self._actions[len(argument.history)])
            raise AgentError("the stored game ends here")
        return None


def _departure(was: list[str], now: GameRecord) -> str | None:
    actions = now.actions[: now.forfeit.after if now.forfeit else None]
    for place, old in enumerate(was):
        if actions[place : place + 1] != [old]:
            why = f"forfeits ({now.forfeit.reason})" if now.forfeit else "does not act"
            new = f"plays {short_repr(actions[place])}" if place < len(actions) else why
            return f"now {new} where it played {short_repr(old)}, in the game {short_repr(now.id)}"
    return None
