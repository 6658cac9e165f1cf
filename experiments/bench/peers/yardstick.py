"""Builds and runs the hand-written C programs that playouts and perft are measured against."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import as_file, files
from pathlib import Path

import llvmlite.binding

from cornered.engine.state import State
from cornered.engine.util.errors import CorneredError, short_repr

YARDSTICK_GAMES = ("brainy", "trapmove")  # of playouts.c
PEER = "hand-written C"
_FLAGS = ("-O3", "-march=native")


class Yardstick:
    def __init__(self, folder: Path, compiler: str) -> None:
        self._folder = folder
        self.compiler = compiler

    def play(self, game: str, games: int) -> tuple[float, float]:
        """The steps of so many random games, and the seconds that the program itself measured."""
        figures = json.loads(_run("run", self._folder / "playouts", game, str(games)))
        steps = figures["steps_per_game"] * games
        return steps, steps / figures["steps_per_second"]

    def perft(self, states: Sequence[State], depth: int, times: int) -> tuple[list[int], float]:
        """Each state's count, and the seconds that it took to find them all so many times."""
        positions = " ".join(f"{word:x}" for state in states for word in _words_of(state))
        command = self._folder / "perft", states[0].game.name, str(depth), str(times)
        *counts, seconds = _run("run", *command, given=positions).split()
        return list(map(int, counts)), float(seconds)


def _words_of(state: State) -> list[int]:
    """A position as perft.c reads it. Both seats are on the board, and no draw is due."""
    game, record = state.game, state.kernel_state()
    seats = record.player, 1 - record.player
    pawns = [record.pawns[seat] for seat in seats]
    if game.name == "trapmove":
        words = [record.free.low, record.free.high, *pawns]
    else:
        words = [record.open_north, record.open_east, *pawns]
        is_bright = game.name == "bright"
        words += (
            [record.to_do, game.rules.max_turns - state.turn] if is_bright else [record.has_walled]
        )
    for item in range(len(game.items)):
        discarded = record.discard[item] + (game.name == "bright" and record.playing == item)
        words += [
            *(list(record.hands[seat]).count(item) for seat in seats),
            record.deck[item],
            discarded,
        ]
    return list(map(int, words))


@contextmanager
def built_yardstick() -> Iterator[Yardstick]:
    if not _has_bmi2():
        raise CorneredError("the yardstick needs an x86 CPU with BMI2, and this CPU has none")
    compiler = _find_compiler()
    with tempfile.TemporaryDirectory() as folder:
        for name in ("playouts", "perft"):
            with as_file(files(__package__) / f"{name}.c") as source:
                _run("build", *compiler, *_FLAGS, source, "-o", Path(folder) / name)
        version = _run("build", *compiler, "--version").partition("\n")[0]
        yield Yardstick(Path(folder), " ".join([version, *_FLAGS]))


def _has_bmi2() -> bool:
    try:
        return bool(llvmlite.binding.get_host_cpu_features().get("bmi2"))
    except RuntimeError:  # LLVM cannot tell on some ARM systems
        return False


def _find_compiler() -> list[str]:
    if chosen := os.environ.get("CC", "").strip():
        command = [chosen] if shutil.which(chosen) else chosen.split()  # as in `ccache gcc`
        if not shutil.which(command[0]):
            raise CorneredError(
                f"CC names the C compiler {short_repr(chosen)}, which is not installed"
            )
        return command
    for name in ("cc", "gcc", "clang"):
        if shutil.which(name):
            return [name]
    raise CorneredError("the yardstick needs a C compiler: install gcc or clang, or name one in CC")


def _run(purpose: str, *command: str | Path, given: str = "") -> str:
    done = subprocess.run(
        command, input=given, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[0])
        raise CorneredError(f"cannot {purpose} the yardstick: {cause}")
    return done.stdout
