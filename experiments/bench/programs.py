"""The round trip to a program: all that the agent `program` does for one action."""

import contextlib
import random
import subprocess
import sys
from typing import Any

from cornered.agents.program import protocol
from cornered.agents.program.agent import Program
from cornered.engine.game import Game
from cornered.experiments.bench.report import ROUND_TRIP, Measurement
from cornered.experiments.bench.timing import Timer, timed

_PLAYS_FIRST_LEGAL = """
import sys
for line in sys.stdin:
    if line.startswith("legal"):
        first = line[6:-1].partition(",")[0]
    elif line.startswith(("go", "cornered")):
        sys.stdout.write(f"action {first}\\n" if line[0] == "g" else "ready\\n")
        sys.stdout.flush()
"""
_COMMAND = sys.executable, "-I", "-S", "-c", _PLAYS_FIRST_LEGAL
_PEER = "a bare pipe"


def round_trip_row(game: Game, timer: Timer, seed: int) -> Measurement:
    """The peer sends ready-made questions to the same program, and does not parse the answers."""
    state, views, program = game.new_state(seed), [], Program(command=_COMMAND)
    rng = random.Random(seed)
    while state.player is not None:
        views += [state.view(0)] * (state.player == 0)
        state.apply(rng.choice(state.legal_actions()))
    questions = [protocol.question(view, view.legal_actions()).encode() for view in views]

    def play(games: int) -> int:
        for _ in range(games):
            program.reset(seed)
            for view in views:
                program.act(view)
        return games * len(views)

    def exchange(games: int) -> int:
        for question in questions * games:
            bare.stdin.write(question)
            bare.stdin.flush()
            bare.stdout.readline()
        return games * len(questions)

    pipe = subprocess.PIPE
    bare: Any = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe)
    with contextlib.closing(program), bare:
        ours, peer = timer.compare([timed(play), timed(exchange)])
    return Measurement(game.name, ROUND_TRIP, len(views), ours, peer, unit="actions", against=_PEER)
