"""Plays an agent against one of another release, which is installed in an environment of its own.

    python -m cornered.experiments.against_release OLD/bin/python trapmove net:ms=20 mcts:ms=20

It runs that Python. Use a quiet machine. The same command again resumes.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

import typer

from cornered.engine import CorneredError, Game, View, load_game
from cornered.experiments.common.terminal import plain_errors
from cornered.experiments.tournament.run import run_tournament

# It uses only names that every release has. Where it can, it goes on from its last state, so that
# the agent keeps its tree and its clock as it would in its own tournaments.
_SERVER = """
import json, sys
from cornered.agents import make_agent
from cornered.engine import load_game

game, agent, state = load_game(sys.argv[1]), make_agent(sys.argv[2]), None
getattr(agent, "prepare", lambda _: None)(game)
print(0, flush=True)
for line in sys.stdin:
    seed, seat, actions, seen, sample = json.loads(line)
    if seed is not None:
        agent.reset(seed)
        state = None
    for action in actions:
        if state is not None and action in state.legal_actions():
            state.apply(action)
    if state is None or json.loads(json.dumps(state.view(seat).position())) != seen:
        state = game.from_position(sample, 0)
    print(agent.act(state.view(seat)), flush=True)
"""


class Released:
    """An agent of the Cornered that another Python has. It is sent only what its seat may know."""

    def __init__(self, python: str, spec: str) -> None:
        self.python, self.spec = python, spec
        self._process: Any = None
        self.reset(0)

    def prepare(self, game: Game) -> None:
        if self._process is None:  # it ends when its input closes
            command = [self.python, "-I", "-c", _SERVER, game.spec, self.spec]
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
            self._answer()

    def reset(self, seed: int | None = None) -> None:
        self._seed: int | None = seed or 0
        self._actions_sent = 0

    def act(self, view: View) -> int:
        self.prepare(view.game)
        actions = [action for _, action in view.history[self._actions_sent :]]
        message = self._seed, view.seat, actions, view.position(), view.sample(0).position()
        self._seed, self._actions_sent = None, len(view.history)
        print(json.dumps(message), file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> int:
        if not (line := self._process.stdout.readline()):
            raise CorneredError(f"{self.python} has stopped playing {self.spec}")
        return int(line)

    def __del__(self) -> None:
        if self._process is not None:
            self._process.communicate()


def main(
    python: Path,
    game: str,
    agent: str,
    opponent: str,
    games: int = 1000,
    seed: int = 2002,
    opening_turns: int = 2,
    workers: int = 1,
    out: Path = Path("runs/release"),
) -> None:
    others = ["released"] * (load_game(game).num_players - 1)
    results = run_tournament(
        game,
        {"new": agent, "released": Released(str(python), opponent)},
        table=["new", *others],
        games=games,
        seed=seed,
        opening_turns=opening_turns,
        workers=workers,
        out=out,
    )
    print(results)


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
