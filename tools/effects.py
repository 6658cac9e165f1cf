"""What a seat, a starting square or a drawn card is worth, from recorded games, and its plots.

Squares and cards are handed out at random, so their effects are causes, not mere correlations.
The games of one deal share their luck, so the deal is the unit of every interval.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cornered.engine.records import GameRecord, steps_of
from cornered.experiments.common.plotting import BLUE, GUIDE, as_image, file_settings
from cornered.experiments.stats.outcomes import Z95, shares_in


class Estimate(NamedTuple):
    value: float
    error: float  # half the width of the 95% interval; NaN if it is unknown


class Contribution(NamedTuple):
    """One game's part in the figure `sum(total) / sum(weight)` that has this name."""

    name: str
    total: float
    weight: float = 1


Observer = Callable[[GameRecord], Iterable[Contribution]]


def estimates(records: Iterable[GameRecord], observe: Observer) -> dict[str, Estimate]:
    """Each figure that the observer reports, in the order of the names."""
    sums: defaultdict[str, defaultdict[int | None, list[float]]]
    sums = defaultdict(lambda: defaultdict(lambda: [0.0, 0.0]))
    for record in records:
        for name, total, weight in observe(record):
            sums[name][record.deal][0] += total
            sums[name][record.deal][1] += weight
    return {name: _ratio(list(sums[name].values())) for name in sorted(sums)}


def _ratio(by_deal: list[list[float]]) -> Estimate:
    """The ratio estimator for a sample of clusters (Cochran, 1977)."""
    totals, weights = np.array(by_deal).T
    value, deals = totals.sum() / weights.sum(), len(by_deal)
    if deals < 2:
        return Estimate(float(value), math.nan)
    spread = np.sum((totals - value * weights) ** 2) * deals / (deals - 1)
    if spread == 0:  # deals that all agree give no measure of the error
        return Estimate(float(value), math.nan)
    return Estimate(float(value), float(Z95 * math.sqrt(spread) / weights.sum()))


def draw_worth(record: GameRecord, kind_of: Callable[[str], str] = str) -> Iterator[Contribution]:
    """The share of the win that a seat gains by drawing each kind, in place of a random item.

    A draw's surprise is 1 if the kind came, less its chance. Nothing earlier can foretell that, so
    surprise times result isolates what the draw did, however long the game or empty the deck.
    """
    gains = [share - 1 / len(record.returns) for share in shares_in(record.returns)]
    for state, step in steps_of(record):
        if state.player is not None and state.is_chance:
            for item, chance in state.chance_outcomes():
                surprise = (item == step) - chance
                yield Contribution(kind_of(item), surprise * gains[state.player], chance)


class Finding(NamedTuple):
    title: str
    unit: str
    estimates: Mapping[str, Estimate]
    even: float | None  # the value that means no effect


def findings_text(findings: Sequence[Finding]) -> str:
    lines = []
    for title, unit, estimates, _ in findings:
        lines.append(f"{title}: {unit}")
        lines += [f"  {name:<28}{v:6.1f} +- {error:.1f}" for name, (v, error) in estimates.items()]
    return "\n".join(lines)


@file_settings()
def findings_png(findings: Sequence[Finding]) -> bytes:
    columns = 3 if len(findings) % 3 == 0 else 2
    rows = math.ceil(len(findings) / columns)
    height = 1 + 0.24 * max(len(finding.estimates) for finding in findings)
    figure = Figure(figsize=(10, rows * height), layout="constrained")
    has_one_unit = len({finding.unit for finding in findings}) == 1
    grid = figure.subplots(rows, columns, sharex=has_one_unit, squeeze=False)
    for finding, ax in zip(findings, grid.flat, strict=False):
        ax.tick_params(labelbottom=True)
        _draw(finding, ax)
    for ax in grid.flat[len(findings) :]:
        ax.remove()
    return as_image(figure)


def _draw(finding: Finding, ax: Axes) -> None:
    values, errors = zip(*finding.estimates.values(), strict=True)
    ax.errorbar(values, range(len(values)), xerr=errors, fmt="o", color=BLUE, capsize=3)
    if finding.even is not None:
        ax.axvline(finding.even, **GUIDE)
    ax.set_yticks(range(len(values)), list(finding.estimates))
    ax.set(ylim=(len(values) - 0.5, -0.5), xlabel=finding.unit)
    ax.set_title(finding.title, size="medium")
    ax.spines[["top", "right"]].set_visible(False)
