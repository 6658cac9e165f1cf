"""Programs for the protocol, in shell."""

import os
import time
from pathlib import Path

SCRIPT = """#!/bin/sh
{start}
while read -r word rest; do
    {each}
    case $word in
    cornered) {ready} ;;
    legal) first=${{rest%%,*}} ;;
    go) {go} ;;
    esac
done
"""
ANSWER = 'echo "action $first"'
LOGS = 'printf "%s\\n" "$word $rest" >> "$0.log"'


def write_program(path, go=ANSWER, ready="echo ready", start="", each=""):
    """It plays the first legal action, unless told otherwise. Returns its spec."""
    path = Path(path)
    path.write_text(SCRIPT.format(go=go, ready=ready, start=start, each=each))
    path.chmod(0o755)
    return f"program:command={path if path.is_absolute() else f'./{path}'}"


def heard_by(path):
    """The lines that a program with `each=LOGS` has read."""
    return [line.strip() for line in Path(f"{path}.log").read_text().splitlines()]


def is_running(pid):
    try:
        os.kill(pid, 0)
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except ProcessLookupError:
        return False
    except FileNotFoundError:  # it has just gone, or this system has no /proc
        return not Path("/proc").exists()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


class FirstLegal:
    def act(self, view):
        return view.legal_actions()[0]
