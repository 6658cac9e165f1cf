"""Every kind of run keeps its folder whole, whatever happens at whichever write."""

import contextlib
import errno
import itertools
import os
import shutil
import signal
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from cornered import experiments
from cornered.engine import CorneredError
from cornered.experiments.common import plotting

from support.paths import SAMPLES

GAME, AGENTS = "brainy:size=3", ["random", "random:label=b"]
QUIET = {"seed": 1, "progress": False}
PPO = {"steps": 1, "envs": 16, "threads": 1, **QUIET}
OUT = Path("runs/mine")


def tournament():
    return list(experiments.run_tournament(GAME, AGENTS, games=4, out=OUT, **QUIET).records())


def sprt():
    return experiments.run_sprt(GAME, AGENTS, games=4, out=OUT, **QUIET).figures()


def rating():
    return experiments.rate_agent("trapmove", "random", games=4, out=OUT, **QUIET).summary()


def tuning():
    options = {"games": 4, "trials": 1, "match_games": 2, **QUIET}
    return experiments.tune_agent(GAME, "uct:sims=2", ["sims=1:4"], out=OUT, **options).summary()


def dataset():
    try:
        experiments.write_dataset(SAMPLES / "searches-1", OUT, test=0.5, **QUIET)
    except CorneredError as error:
        if "exists already" not in str(error):
            raise
    return {path.name: path.read_bytes() for path in OUT.glob("[!.]*")}


def dataset_in_a_folder_that_exists():
    with contextlib.suppress(FileExistsError):
        OUT.mkdir(parents=True)
    return dataset()


def ppo():
    options = {"opponents": "random", "evaluate": "random", "evaluation_games": 2}
    experiments.train_ppo(GAME, out=OUT, **options, **PPO)
    return (OUT / "policy.safetensors").read_bytes()


def selfplay():
    options = {"sims": 2, "width": 64, "decisions": 1024, "evaluation_games": 1, "workers": 1}
    experiments.train_selfplay(GAME, out=OUT, rounds=2, **options, **QUIET)
    return (OUT / "net.safetensors").read_bytes()


def exploit():
    results = experiments.train_exploiter(GAME, "random", out=OUT, games=2, **PPO)
    return results.summary() | {"seconds": None}


@pytest.fixture(
    params=[
        *(tournament, sprt, tuning, dataset, dataset_in_a_folder_that_exists),
        *(pytest.param(kind, marks=pytest.mark.slow) for kind in (rating, ppo, selfplay, exploit)),
    ]
)
def run(request, tmp_path, monkeypatch):
    """Gives what must not depend on mishaps. Its plots are blank, which saves most of the time."""
    monkeypatch.chdir(tmp_path)
    blank = Figure((0.2, 0.2))
    blank.subplots().set_axis_off()
    monkeypatch.setattr(plotting, "drawn", lambda *_: blank)
    return request.param


@pytest.fixture
def unbroken(run):
    expected = run(), files()
    shutil.rmtree("runs")
    return expected


def files():
    """With any drafts. TensorBoard gets a new file at each start."""
    found = (path for path in Path("runs").rglob("*") if path.is_file())
    return {path for path in found if path.name != ".lock" and "tfevents" not in path.name}


@contextlib.contextmanager
def before_each(event, calls=("mkdir", "write", "fsync", "replace")):
    """Of a run's calls that need room on the disk. Those that the event makes do not count."""
    is_busy = False

    def hooked(call):
        def hook(target, *args, **options):
            nonlocal is_busy
            if isinstance(target, int):
                is_ours = any(os.path.samestat(path.stat(), os.fstat(target)) for path in files())
            else:
                is_ours = Path(target).absolute().is_relative_to(Path("runs").absolute())
            if is_ours and not is_busy:
                is_busy = True
                try:
                    event()
                finally:
                    is_busy = False
            return call(target, *args, **options)

        return hook

    with pytest.MonkeyPatch.context() as patch:
        for name in calls:
            patch.setattr(os, name, hooked(getattr(os, name)))
        yield


def test_the_same_call_finishes_after_a_kill_at_any_write(run, unbroken):
    """A kill leaves the files as they are at that moment, so copies of them stand for it."""

    def copy():
        if Path("runs").exists():
            copies.append(shutil.copytree("runs", f"killed-{len(copies)}"))

    copies = []
    with before_each(copy):
        run()
    assert any(Path().glob("killed-*/**/.*.part"))
    for killed in copies:
        shutil.rmtree("runs")
        Path(killed).rename("runs")
        assert (run(), files()) == unbroken, killed


@pytest.mark.slow
def test_the_same_call_finishes_after_a_full_disk_at_any_write(run, unbroken):
    def write():
        nonlocal left
        if (left := left - 1) < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    for room in itertools.count():
        shutil.rmtree("runs", ignore_errors=True)
        left = room
        with before_each(write), contextlib.suppress(OSError):
            run()
        assert not any(Path("runs").rglob(".*.part"))
        if left >= 0:
            break
        assert (run(), files()) == unbroken, room
    assert room > 6


def test_a_second_run_is_refused_at_any_write(run, unbroken):
    """Each run opens the lock anew, so one in this process is kept out as another process is."""

    def intrude():
        with pytest.raises(CorneredError, match=r"another process is running .*mine;"):
            run()
        refusals.append(True)

    refusals = []
    with before_each(intrude, ["replace"]):
        assert (run(), files()) == unbroken
    assert refusals


def test_a_file_that_windows_holds_for_a_moment_is_waited_for(run, unbroken):
    def hold():
        if next(attempts) % 2 == 0:
            raise PermissionError(errno.EACCES, "Access is denied")

    attempts = itertools.count()
    with before_each(hold, ["replace"]):
        assert (run(), files()) == unbroken
    assert next(attempts) > 4


def test_a_folder_with_only_hidden_files_is_empty_and_keeps_them(run, unbroken):
    names = ".gitkeep", ".gitignore", ".git/HEAD", ".DS_Store", "._x", ".ipynb_checkpoints/a.json"
    hidden = {OUT / name for name in names}
    for path in hidden:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert (run(), files()) == (unbroken[0], unbroken[1] | hidden)


@pytest.mark.parametrize(
    "name", ["notes.txt", "games.jsonl", "train-00000.npz", "level-1/notes.txt", "rating.json", ""]
)
def test_other_files_are_refused_and_left_alone(run, name):
    (file := OUT / name).parent.mkdir(parents=True)
    file.write_text("mine")
    before = set(Path().rglob("*"))
    with pytest.raises(CorneredError, match="choose a new or empty folder" if name else "a file"):
        run()
    assert (set(Path().rglob("*")), file.read_text()) == (before, "mine")


@pytest.mark.parametrize(
    ("command", "word"),
    [
        ("tournament --game trapmove --agent random --agent random:label=b --games 2", "resumes"),
        pytest.param(
            "rate --game trapmove --agent random --games 2", "resumes", marks=pytest.mark.slow
        ),
        ("dataset source", ""),
        pytest.param(
            f"train ppo --game {GAME} --steps 1 --envs 16 --opponent random --evaluate random",
            "resumes",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_command_stops_in_good_order(cornered, command, word):
    def fill():
        raise OSError(errno.ENOSPC, "No space left on device")

    def terminate():
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL  # which would end the tests
        signal.raise_signal(signal.SIGTERM)

    shutil.copytree(SAMPLES / "searches-1", "source")
    for event, expected, message in (fill, 1, "No space left"), (terminate, 130, "Stopped"):
        with before_each(event, ["fsync"]):
            status, _, errors = cornered(f"{command} --out {OUT} --no-progress")
        assert (status, message in errors, word in errors) == (expected, True, True), errors
        assert not Path("runs").exists()
