import gc
import os
import signal

import pytest

from cornered.engine.jit import compiler
from cornered.engine.jit.fingerprint import UnknownValueError
from cornered.experiments.cli import main
from cornered.experiments.common import plotting

# The tests already run on every core, where the spare threads of NumPy and PyTorch only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Numba raises and catches thousands of errors as it compiles, and would colour each one.
os.environ.setdefault("NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING", "1")

# Imported libraries leave millions of objects, which makes the usual collections slow.
gc.set_threshold(100_000)

# A shell starts background jobs with Ctrl-C ignored, and every child would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


# These compile the network's kernels into different entries, which is quickest in one process.
NETWORK_TESTS = {
    "test_net",
    "test_transfer",
    "test_selfplay",
    "test_selfplay_examples",
    "test_batches",
    "test_ladder",
}
# These begin, so that no worker is left alone with one of them at the end.
LONGEST = [
    *("network", "test_every_agent", "test_training", "test_notebooks", "test_compiling"),
    *("test_ppo_learner", "test_training_report", "test_batch_search", "test_exploit"),
    *("test_positions", "test_entrants", "test_fairness", "test_pages", "test_examples"),
    *("test_simulations", "test_openspiel", "test_random_play", "test_solver", "test_minimax"),
    *("test_manual", "test_tournament_bench", "test_lockstep", "test_custom_games"),
]


def group_of(item):
    return "network" if item.path.stem in NETWORK_TESTS else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests of one file share a worker, and so their fixtures and compiled kernels."""
    items.sort(key=lambda item: [*LONGEST, group_of(item)].index(group_of(item)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))


def pytest_ignore_collect(collection_path, config):
    """The quick tests need not wait for the imports of a file that has only slow ones."""
    if config.option.markexpr.startswith("not slow") and collection_path.match("test_*.py"):
        text = collection_path.read_text("utf-8")
        if "\npytestmark = pytest.mark.slow\n" in text and "mark.representative" not in text:
            return True
    return None


@pytest.fixture
def cornered(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(autouse=True, scope="session")
def _no_game_is_saved_among_the_users_own(tmp_path_factory):
    os.environ["CORNERED_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(autouse=True)
def _plots_are_rough_unless_they_are_tested(request, monkeypatch):
    """Hundreds of runs save a plot. Each is drawn, but once, with no layout and few pixels."""

    def without_layout(draw, size, drawn=plotting.drawn):
        figure = drawn(draw, size)
        figure.set_layout_engine("none")
        figure.draw_without_rendering = lambda: None
        return figure

    def small(figure, kind="png", dpi=None, save=plotting.as_image):
        return save(figure, kind, 30)

    if not any(word in request.node.nodeid for word in ("report", "plot")):
        monkeypatch.setattr(plotting, "drawn", without_layout)
        monkeypatch.setattr(plotting, "as_image", small)


@pytest.fixture(autouse=True)
def _our_own_code_can_be_cached(monkeypatch):
    def checked(values, bodies, fingerprint=compiler.fingerprint):
        try:
            return fingerprint(values, bodies)
        except UnknownValueError as kind:
            if str(values[0].__module__).startswith("cornered.") and "not imported" not in str(
                kind
            ):
                pytest.fail(f"{values[0]} cannot be cached: it uses a {kind}")
            raise

    monkeypatch.setattr(compiler, "fingerprint", checked)
