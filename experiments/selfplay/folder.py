"""The files of a self-play run."""

from collections.abc import Mapping

from cornered.agents.net.file import FILE_NAME, Weights
from cornered.engine.jit.record import Array
from cornered.experiments.report.images import images
from cornered.experiments.report.tables import csv_bytes
from cornered.experiments.selfplay.checkpoint import Progress, encode_checkpoint
from cornered.experiments.selfplay.plot import PLOT_INCHES, draw_ratings
from cornered.experiments.selfplay.ratings import Point, rows_of
from cornered.experiments.storage import write_whole
from cornered.experiments.training.resuming import ResumableFolder

SETTINGS, CSV, PLOT = "selfplay.json", "rating.csv", "rating.png"


class SelfplayFolder(ResumableFolder):
    _kind, _settings_file = "a self-play job", SETTINGS
    _weights_file, _weights_noun = FILE_NAME, "network"
    _packages = ("torch",)

    def save_state(self, progress: Progress, memory: Mapping[str, Array], decisions: Array) -> None:
        self._write_checkpoint(encode_checkpoint(progress, memory, decisions))

    def save_results(self, weights: Weights, curve: list[Point]) -> None:
        write_whole(self.path / self._weights_file, weights.encode())
        write_whole(self.path / CSV, csv_bytes(rows_of(curve)))
        plot = images(lambda ax: draw_ratings(ax, self._game, curve), PLOT_INCHES, ["png"])
        write_whole(self.path / PLOT, plot["png"])
