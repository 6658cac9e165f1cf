"""`cornered serve` and `cornered check`."""

import os
import sys
import textwrap
from typing import Annotated

import typer
from typer import Argument, Option

_MAX_LINE_LENGTH = 8_000_000


def serve(
    agent: Annotated[str, Option(metavar="SPEC", help="Such as mcts:sims=1000.")],
    game: Annotated[
        str | None,
        Option(metavar="SPEC", help="Prepare for this game before answering ready."),
    ] = None,
) -> None:
    """Offer an agent as a program that speaks the protocol on standard input and output."""
    from cornered.agents import make_agent
    from cornered.agents.program.protocol import RULES_VARIABLE, answers
    from cornered.engine import CorneredError, load_game
    from cornered.engine.players.imports import keep_next_file
    from cornered.engine.registry import game_from_spec

    # Standard input and output, moved out of the way of an agent that reads or prints.
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    keep_next_file()
    given = os.fdopen(requests, encoding="utf-8", errors="replace")
    output = os.fdopen(replies, "w", encoding="utf-8")

    def read_line() -> str:
        if len(line := given.readline(_MAX_LINE_LENGTH + 1)) > _MAX_LINE_LENGTH:
            raise CorneredError(f"a line may have {_MAX_LINE_LENGTH:,} characters")
        return line

    rules = os.environ.get(RULES_VARIABLE)
    first_game = load_game(game) if game else game_from_spec(rules) if rules else None
    with output, given:
        for answer in answers(make_agent(agent), iter(read_line, ""), first_game):
            print(answer, file=output, flush=True)


def check(
    command: Annotated[
        list[str], Argument(metavar="COMMAND...", help="As in ./bot --fast, or 'node bot.js'.")
    ],
    games: Annotated[
        list[str] | None,
        Option(
            "--game",
            metavar="SPEC",
            help="Try only this game; repeat for more.  [default: all three, with 2 and 4 players]",
        ),
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="How long to wait for an answer.")
    ] = 60,
) -> None:
    """Run a program, and say where it breaks the protocol. Put our options before the command."""
    from cornered.agents.program.agent import words_of
    from cornered.agents.program.conformance import check_program
    from cornered.engine import load_game
    from cornered.engine.util.printing import as_log

    usual = [f"{name}:players={n}" for n in (2, 4) for name in ("brainy", "bright", "trapmove")]
    is_one_text = len(command) == 1 and not os.path.isfile(command[0])  # noqa: PTH113
    words, failures = words_of(command[0] if is_one_text else command), 0
    for found in check_program(words, [load_game(each) for each in games or usual], timeout):
        verdict = "ok" if not found.problem else "FAILED" if found.is_required else "note"
        failures += verdict == "FAILED"
        print(f"{verdict:<8}{as_log(found.check)}", flush=True)
        if found.problem:
            ending = f". Its last lines:\n{textwrap.indent(found.last_lines, '  ')}"
            print(textwrap.indent(found.problem + ending * bool(found.last_lines), " " * 8))
    print("\nIt breaks the protocol." if failures else "\nIt follows the protocol.")
    raise typer.Exit(1 if failures else 0)
