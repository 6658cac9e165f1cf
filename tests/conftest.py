import gc
import os
import signal

import pytest

from cornered.experiments.cli import main

# The tests already run on every core, where the spare threads of NumPy and PyTorch only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Numba makes many small objects as it compiles, and the usual collections add a sixth to that.
gc.set_threshold(100_000)

# A shell starts background jobs with Ctrl-C ignored, and every child would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def cornered(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return stop.value.code, *capsys.readouterr()

    return run
