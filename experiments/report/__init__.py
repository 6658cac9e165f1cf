"""Pages, plots and tables from tournaments' folders."""

from typing import TYPE_CHECKING

from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.experiments.report.plots import (
        plot_head_to_head,
        plot_lengths,
        plot_ratings,
        plot_seats,
        plot_sweep,
        plot_times,
        plot_win_rates,
    )
    from cornered.experiments.report.results import Report, read_report

__all__ = [
    "Report",
    "plot_head_to_head",
    "plot_lengths",
    "plot_ratings",
    "plot_seats",
    "plot_sweep",
    "plot_times",
    "plot_win_rates",
    "read_report",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "plots": [name for name in __all__ if name.startswith("plot_")],
        "results": ["Report", "read_report"],
    },
)
