"""Makes a book of unbalanced openings, from which fewer games between strong agents are ties."""

import contextlib
import itertools
import random
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from cornered.agents import Analysis
from cornered.agents.network.weights import strongest_spec
from cornered.engine.game import Game
from cornered.engine.internal import peeking_view, symmetries_of
from cornered.engine.players.agent import Adapter, Agent
from cornered.engine.players.spec import make_agent
from cornered.engine.registry import load_game, short_spec
from cornered.engine.state import State
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import PathLike, as_path
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed, fresh_seed
from cornered.experiments.common.position_files import FORMAT
from cornered.experiments.common.terminal import progress_bar
from cornered.experiments.runs.folder import write_new
from cornered.experiments.tournament.config import BookConfig
from cornered.experiments.tournament.openings import play_random_turns

_SIMS = 1_000
_MOST_FAILURES = 1_000  # random games in a row that give no new opening


def make_openings(game: str | PathLike | Game, **options: Any) -> list[dict[str, Any]]:
    """Positions in which one side leads and has not yet won, without repeats or mirror images.

    Args:
        game: Anything that `load_game` takes.
        options: Those of `cornered openings`, such as `count=1000` and `out="book.jsonl"`.

    Give the result, or the file, to a tournament as `openings`.
    """
    config, game = BookConfig.checked(**options), load_game(game)
    if config.low >= config.high:
        raise CorneredError(f"low must be below high, not {config.low:g} and {config.high:g}")
    if (out := config.out and as_path(config.out)) and out.exists():
        raise CorneredError(f"{out} exists already; choose another name")
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
    agent = make_agent(config.agent or strongest_spec(game, _SIMS))
    if not callable(getattr(agent, "analyse", None)):
        raise CorneredError(f"the agent {short_repr(config.agent)} has no method analyse(view)")
    positions = []
    with (
        contextlib.closing(Adapter(agent)) as adapter,
        progress_bar("Openings", config.count, is_shown=config.progress) as advance,
    ):
        adapter.prepare(game)
        for state in itertools.islice(_openings(game, adapter, config), config.count):
            positions.append(state.position())
            advance()
    if out and positions:
        head = {"format": FORMAT, "game": short_spec(game)}
        entries = [head | {"position": position} for position in positions]
        write_new(out, msgspec.json.Encoder().encode_lines(entries))
    if len(positions) < config.count:
        saved = f", which are in {out}" if out and positions else ""
        raise CorneredError(
            f"found only {len(positions):,} such openings{saved}; for more, widen the range from "
            "--low to --high, or choose fewer --turns"
        )
    return positions


def _openings(game: Game, adapter: Adapter, config: BookConfig) -> Iterator[State]:
    """At most one from each random game: the first position whose lead is large enough."""
    rng = random.Random(derive_seed(fresh_seed() if config.seed is None else config.seed, "book"))
    images = [np.argsort(each.observation) for _, each in symmetries_of(game)]
    seen: set[bytes] = set()
    failures = 0
    while failures < _MOST_FAILURES:
        state, failures = game.new_state(rng.getrandbits(63)), failures + 1
        while play_random_turns(state, 1, rng):
            if state.turn < config.turns or (key := _key(state, images)) in seen:
                continue
            adapter.reset(rng.randrange(AGENT_SEEDS))
            if (lead := _lead(adapter.agent, state)) >= config.low:
                if lead <= config.high:
                    seen.add(key)
                    failures = 0
                    yield state
                break


def _lead(agent: Agent, state: State) -> float:
    """The expected return of the seat to act, or with two seats of the better one. The hands are
    part of an opening, so the agent sees them all."""
    analysis = agent.analyse(peeking_view(state, state.player or 0))  # type: ignore[attr-defined]
    if not isinstance(analysis, Analysis) or analysis.value is None:
        raise CorneredError(
            f"analyse(view) must give an Analysis with a value: {short_repr(analysis)}"
        )
    if analysis.proven and analysis.value:
        return np.inf
    return abs(analysis.value) if state.game.num_players == 2 else analysis.value


def _key(state: State, images: list[Any]) -> bytes:
    """The same for mirror images, and whichever seat is to act."""
    seats = np.roll(range(state.game.num_players), -(state.player or 0)).tolist()
    observations = np.stack([state.view(seat).observation() for seat in seats])
    return min(observations[:, image].tobytes() for image in images or [slice(None)])
