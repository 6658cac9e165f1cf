from .plots import (
    plot_head_to_head,
    plot_heat_map,
    plot_lengths,
    plot_ratings,
    plot_seats,
    plot_sweep,
    plot_times,
    plot_win_rates,
)
from .results import Report, read_report

__all__ = [
    "Report",
    "plot_head_to_head",
    "plot_heat_map",
    "plot_lengths",
    "plot_ratings",
    "plot_seats",
    "plot_sweep",
    "plot_times",
    "plot_win_rates",
    "read_report",
]
