"""The files that a program's command names, and the same command on another machine."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from cornered.agents.program.agent import words_of
from cornered.experiments.tournament.entrants import files
from cornered.experiments.tournament.entrants.digests import modules_and_weights

# A path may be part of a word, as in `--weights=best.bin` or `my_bot.py::MyBot`.
_JOINTS = re.compile(r"(=|,|::)")


def files_named(command: object) -> dict[str, str]:
    """The full path of each, by its name. A Python file brings the modules beside it."""
    program, *arguments = words_of(command)
    names = [program] if "/" in program and not _is_installed(Path(program)) else []
    names += [part for word in arguments for part in (word, *_JOINTS.split(word)) if part]
    found: dict[str, str] = {}
    for name in names:
        path = Path(os.path.abspath(name))  # noqa: PTH100 (a link keeps its own name)
        if os.path.isfile(path):  # noqa: PTH113 (Path refuses some text)
            found[name] = str(path)
            folder, base = Path(name).parent, path.parent
            needed = modules_and_weights(path)[0] if path.suffix == ".py" else []
        else:  # a training run's folder
            folder, base = Path(name), path
            needed = files.weight_files(path) if os.path.isdir(path) else []  # noqa: PTH112
            needed = [file for file in needed if file.suffix == ".safetensors"]
        found |= {str(folder / file.relative_to(base)): str(file) for file in needed}
    return found


def moved_below(command: object, named: Mapping[str, str], root: Path) -> list[str]:
    """Relative paths need no change, since the working folder moves too."""
    sent = {*named, *(str(Path(name).parent) for name in named if name.endswith(".safetensors"))}

    def moved(name: str) -> str:
        return str(files.below(root, name)) if name in sent and Path(name).is_absolute() else name

    return [
        moved(word) if word in sent else "".join(map(moved, _JOINTS.split(word)))
        for word in words_of(command)
    ]


def _is_installed(program: Path) -> bool:
    """An interpreter, say, which a copy of its one file could not replace."""
    folder = program.absolute().parent
    is_in_environment = any(
        (folder.parent / sign).exists() for sign in ("pyvenv.cfg", "conda-meta")
    )
    return is_in_environment or (program.is_absolute() and str(folder) in os.get_exec_path())
