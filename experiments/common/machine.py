"""The machine, as results record it."""

import contextlib
import os
import platform
from importlib.metadata import version
from pathlib import Path


def cpu_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def usable_cores() -> int:
    """Fewer than the machine has, under `taskset`, a cluster's scheduler or a container's quota."""
    import joblib  # type: ignore[import-untyped]

    return int(joblib.cpu_count())


def machine() -> dict[str, str]:
    return {"system": platform.platform(), "cpu": cpu_name(), "cores": str(os.cpu_count())}


def versions(*further_packages: str) -> dict[str, str]:
    packages = {name: version(name) for name in ("cornered", "numba", "numpy", *further_packages)}
    return packages | {"python": platform.python_version()}
