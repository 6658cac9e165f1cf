"""The sentence that opens a run's results or a report: who leads, by how much and how surely."""

from collections.abc import Callable
from typing import NamedTuple

from cornered.experiments.common.text import escaped
from cornered.experiments.stats.paired import Difference
from cornered.experiments.tournament.store.schema import Standing, Summary


class Headline(NamedTuple):
    text: str
    leader: str = ""
    lead: float = 0  # in points of win rate
    is_sure: bool = False


def headline(
    summary: Summary,
    paired: Callable[[str, str], Difference | None] = lambda *_: None,
    met_the_same: Callable[[str, str], bool] = lambda *_: True,
) -> Headline:
    """A lead is sure if its interval is above 0 against every other agent that is ranked."""
    rows = [r for r in summary.standings if not r.is_opponent and r.agent not in summary.withdrawn]
    if not rows:
        return Headline("No agent leads: there are no games to rank by.")
    best, *others = rows
    name, rate = escaped(best.agent), f"a win rate of {best.win_rate:.1%}"
    if not others:
        even = 1 / summary.players
        side = "above" if best.low > even else "below" if best.high < even else None
        verdict = f"surely {side}" if side else "not surely above or below"
        interval = f"95% interval: {best.low:.1%} to {best.high:.1%}"
        return Headline(f"{name} has {rate} ({interval}), which is {verdict} an even share.")
    if other := next((row for row in others if not met_the_same(best.agent, row.agent)), None):
        return Headline(
            f"{name} has the best win rate, {best.win_rate:.1%}, but met other opponents than "
            f"{escaped(other.agent)}, so that shows no sure lead. See the ratings."
        )
    gaps = [(row, paired(best.agent, row.agent) or _unpaired(best, row)) for row in others]
    rival, gap = next((each for each in gaps if each[1].low <= 0), gaps[0])
    lead, first = 100 * gap.difference, (name, 100 * _unpaired(best, others[0]).difference)
    margin = (
        f"{abs(lead):.1f} points {'below' if lead < 0 else 'above'} {escaped(rival.agent)}"
        f"{' on the same deals' if gap.deals else ''} "
        f"(95% interval: {100 * gap.low:+.1f} to {100 * gap.high:+.1f})"
    )
    if gap.low > 0:
        return Headline(f"{name} surely leads, with {rate}: {margin}.", *first, is_sure=True)
    return Headline(f"No agent surely leads: {name}, with {rate}, is {margin}.", *first)


def _unpaired(one: Standing, other: Standing) -> Difference:
    """One's wins are often the other's losses. The margins' sum holds for any such correlation."""
    lead = round(one.win_rate - other.win_rate, 12)
    return Difference(0, lead, one.low - other.high, one.high - other.low)
