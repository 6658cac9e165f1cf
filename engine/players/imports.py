"""Runs a user's file, and the modules beside it, as they are on disk now."""

import contextlib
import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from cornered.engine.jit.cache import cache_folder
from cornered.engine.players.agent import is_policy
from cornered.engine.util.errors import CorneredError, short_repr, unknown

FILE_MODULES = "cornered_agent_"  # how the name of a module that was made from a file begins
NEVER_LOCAL_MODULES = sys.stdlib_module_names | {"__main__", "cornered", "numba", "numpy"}

_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/proc", "/sys", "/usr/bin", "/usr/lib", "/usr/share")
_INSTALLED = re.compile(r"((site|dist)-packages|__pycache__|\.(egg|dist)-info)[/\\]")

_next_file_stays = False


def keep_next_file() -> None:
    """For a process that has one agent. Its file is then imported as any module is, so that its
    neighbours can be imported at any time, and `multiprocessing` finds its functions."""
    global _next_file_stays
    _next_file_stays = True


def is_users_file(path: str) -> bool:
    """As opposed to one of the system's, Python's, Cornered's or an installed package's."""
    return not (path.startswith(_installed_folders()) or _INSTALLED.search(path))


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    roots = Path(__file__).parents[2], Path(__file__).resolve().parents[2]
    ours = [root / part for root in roots for part in ("engine", "agents", "experiments")]
    folders = *_SYSTEM, Path(os.__file__).parent, cache_folder().absolute(), *ours
    return tuple(f"{folder}{os.sep}" for folder in folders)


def split_reference(text: object) -> tuple[str, str] | None:
    """The two parts of `my_file.py::name`, or None for any other value."""
    if not isinstance(text, str) or "::" not in text:
        return None
    file, _, name = text.rpartition("::")
    return file.strip(), name.strip()


def function_named(option: str, value: object) -> Callable[..., Any]:
    """An option's value, which is a function or `my_file.py::name`."""
    if reference := split_reference(value):
        with opened_reference(*reference) as function:
            return function
    if not callable(value):
        raise CorneredError(
            f"{option} must be a function, or my_file.py::my_function, not {short_repr(value)}"
        )
    return value


@contextlib.contextmanager
def opened_reference(path: str, name: str) -> Iterator[Callable[..., Any]]:
    """Gives a class or a function of a file. Meanwhile, the modules beside that file come first."""
    global _next_file_stays
    stays, _next_file_stays = _next_file_stays, False
    if not (file := Path(path).expanduser().resolve()).is_file():
        raise CorneredError(f"there is no file {short_repr(path)}")
    module_name, finder = file.stem, _Finder(file.parent)
    is_taken = module_name in NEVER_LOCAL_MODULES or module_name in sys.modules
    if not stays or is_taken or "." in module_name:
        module_name = FILE_MODULES + hashlib.sha256(bytes(file)).hexdigest()[:16]
    if stays:
        sys.argv[:] = [str(file)]
    finder.install()
    imported = set() if stays else set(sys.modules)  # which would copy many pages of a fork
    try:
        module = _run(file, module_name)
        found: Any = getattr(module, name, None)
        if not (callable(found) or is_policy(found)):
            own = [k for k, v in vars(module).items() if getattr(v, "__module__", 0) == module_name]
            raise CorneredError(f"{path}: {unknown('name', name, own)}")
        yield found
    finally:
        if not stays:
            finder.uninstall(imported)


def pickled(value: object, modules: Iterable[str] = ()) -> bytes:
    with pickled_by_value(modules):
        return bytes(cloudpickle.dumps(value))


@contextlib.contextmanager
def pickled_by_value(modules: Iterable[str] = ()) -> Iterator[None]:
    """Pickles have the code of these modules, and of those made from files, which lack a name."""
    modules = [*modules, *(name for name in sys.modules if name.startswith(FILE_MODULES))]
    with contextlib.ExitStack() as stack:
        for name in set(modules) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module := sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _run(file: Path, name: str) -> ModuleType:
    loader = _SourceLoader(name, str(file))
    spec = spec_from_file_location(name, file, loader=loader, submodule_search_locations=None)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        exec(loader.get_code(name), vars(module))
    except Exception as error:
        del sys.modules[name]
        raise CorneredError(f"cannot load {file}: {type(error).__name__}: {error}") from error
    return module


class _SourceLoader(SourceFileLoader):
    """A `.pyc` file would hide an edit that was made within a second of the last."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(Path(self.path).read_bytes(), self.path, "exec", dont_inherit=True)


class _Finder:
    """Two students may each have a `helpers.py`, and Python would give both the first."""

    def __init__(self, folder: Path) -> None:
        # The final slash tells it from the same folder as the file itself may add it.
        self._folder = f"{folder}{os.sep}"

    def install(self) -> None:
        for folder in [
            each for each in sys.path_importer_cache if f"{each}{os.sep}".startswith(self._folder)
        ]:
            del sys.path_importer_cache[folder]  # whose list of files may be out of date
        names = (name.removesuffix(".py") for name in os.listdir(self._folder))  # noqa: PTH208
        self._hidden = _forget(set(filter(self._is_in_the_way, names)))
        self._path = set(sys.path)
        sys.path.insert(0, self._folder)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def uninstall(self, imported: set[str]) -> None:
        """What the file added to the path stays, for its later imports."""
        sys.meta_path.remove(self)
        homes = tuple(map(str, {self._folder, *sys.path} - self._path | {self._folder}))
        new = [name for name in sys.modules.keys() - imported if "." not in name]
        own = (
            name for name in new if (at := _place_of(name)).startswith(homes) and is_users_file(at)
        )
        _forget({name for name in own if not name.startswith(FILE_MODULES)})
        sys.modules.update(self._hidden)
        with contextlib.suppress(ValueError):
            sys.path.remove(self._folder)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if fullname in NEVER_LOCAL_MODULES:
            path = [entry for entry in sys.path if Path(entry) != Path(self._folder)]
        spec = PathFinder.find_spec(fullname, path)
        if spec and isinstance(spec.loader, SourceFileLoader) and is_users_file(spec.loader.path):
            spec.loader = _SourceLoader(fullname, spec.loader.path)
        return spec

    def _is_in_the_way(self, name: str) -> bool:
        """A plain folder yields to any module or package, and so vies only with its like."""
        if name not in sys.modules or name in NEVER_LOCAL_MODULES:
            return False
        spec = PathFinder.find_spec(name, [self._folder])
        return bool(spec and (spec.origin or not getattr(sys.modules[name], "__file__", None)))


def _place_of(name: str) -> str:
    module = sys.modules[name]
    return str(getattr(module, "__file__", "") or next(iter(getattr(module, "__path__", ())), ""))


def _forget(packages: set[str]) -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] in packages] if packages else []
    return {name: sys.modules.pop(name) for name in names}
