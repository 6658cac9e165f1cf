"""Lets an agent's file import the modules beside it, without meeting another agent's.

Two students may each have a `helpers.py`, and Python would give both whichever came first.
"""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_added_by_files: set[str] = set()  # entries of `sys.path`


@contextmanager
def own_neighbours(folder: Path) -> Iterator[None]:
    """Meanwhile the folder is searched last. What is found there is forgotten afterwards."""
    path, known = sys.path.copy(), set(sys.modules)
    common = [entry for entry in path if entry not in _added_by_files]
    sys.path[:] = [*common, str(folder)]
    importlib.invalidate_caches()
    try:
        yield
    finally:
        added = [entry for entry in sys.path if entry not in common]
        if folder not in {Path(entry).resolve() for entry in common}:
            new = sys.modules.keys() - known
            own = {name for name in new if "." not in name and _lies_in(folder, name)}
            for name in new:
                if name.partition(".")[0] in own:
                    del sys.modules[name]
        if str(folder) in added:
            added.remove(str(folder))
        # What the file itself put on the path stays there, for imports inside its functions.
        _added_by_files.update(added)
        sys.path[:] = [*(entry for entry in added if entry not in path), *path]


def _lies_in(folder: Path, name: str) -> bool:
    spec = getattr(sys.modules[name], "__spec__", None)
    if spec is None:
        return False
    places = spec.submodule_search_locations or ([spec.origin] if spec.has_location else [])
    return any(Path(place).parent.resolve() == folder for place in places)
