"""The files behind an agent: those that a glob names, those that it needs, and their digests."""

import ast
import glob
import hashlib
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePath

from cornered.engine.errors import CorneredError, shown
from cornered.engine.textfiles import as_path

_WILDCARD = re.compile(r"[*?]|\[.+\]")
_LONGEST_SCANNED = 10_000_000  # bytes of source


def is_pattern(name: str) -> bool:
    return bool(_WILDCARD.search(name)) and not as_path(name).is_file()


def matches(pattern: str) -> Iterator[tuple[str, str]]:
    """The path and the label of each file that a glob names.

    The label is the part of the path that the wildcards span, so no other file can change it.
    """
    parts = as_path(pattern).parts
    wild = [index for index, part in enumerate(parts) if _WILDCARD.search(part)] or [0]
    found = glob.iglob(str(as_path(pattern)), recursive=True)  # noqa: PTH207 (it may be absolute)
    files = sorted({PurePath(name) for name in found if Path(name).is_file()})
    if not files:
        raise CorneredError(f"no file matches {shown(pattern)}")
    for file in files:
        spanned = file.parts[wild[0] : len(file.parts) - (len(parts) - 1 - wild[-1])]
        yield file.as_posix(), ("/".join(spanned) or file.name).removesuffix(".py")


def weight_files(path: Path) -> list[Path]:
    """What `path=` stands for. A training run's folder also holds logs, which do not count."""
    files = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
    return [file for file in files if file.is_file()]


def helper_files(file: Path) -> list[Path]:
    """The modules and packages beside a source file that it imports, directly or not."""
    found = [file]
    for source in found:
        for name in sorted(_imported_names(source) - sys.stdlib_module_names - {"cornered"}):
            beside = [file.parent / f"{name}.py"]
            if (file.parent / name / "__init__.py").is_file():
                beside = sorted((file.parent / name).rglob("*.py"))
            found += [each for each in beside if each.is_file() and each not in found]
    return found[1:]


def _imported_names(file: Path) -> set[str]:
    try:
        if file.stat().st_size > _LONGEST_SCANNED:
            return set()
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return set()  # loading it will say what is wrong
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def digest_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


def below(root: Path, path: str) -> Path:
    """Where the copy of another machine's file lies. Neighbours stay neighbours."""
    return root.joinpath(*(part for part in re.split(r"[/\\:]", path) if part != ".."))
