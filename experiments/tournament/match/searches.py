"""What `--record-search` keeps of an agent's analysis."""

from cornered.agents.minimax.agent import Minimax
from cornered.agents.search.searcher import analysis_for
from cornered.engine.records import SearchRecord
from cornered.engine.util.checks import check_float, check_int
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.view import View

_DIGITS = 4  # which keep a record short


def search_record(agent: object, view: View) -> SearchRecord | None:
    """For the action that it has just chosen. A user's agent may report anything."""
    if (analysis := analysis_for(agent, view)) is None:
        return None
    best, legal = analysis.candidates[0], set(view.legal_actions())
    if strangers := [each.action for each in analysis.candidates if each.action not in legal]:
        raise CorneredError(f"its candidate {short_repr(strangers[0])} is not a legal action")
    visits = {e.action: check_int("visits", e.visits, 0, 2**63) for e in analysis.candidates}
    is_won = best.proven and best.value == 1  # the search stops there, however few its visits
    if is_won or isinstance(agent, Minimax) or not any(visits.values()):
        visits = {best.action: 1}
    total, name = sum(visits.values()), view.game.action_name
    shares = {name(action): round(count / total, _DIGITS) for action, count in visits.items()}
    value = None if best.value is None else round(float(best.value), _DIGITS)
    return SearchRecord(
        policy={action: share for action, share in shares.items() if share},
        value=None if value is None else check_float("its value", value, -1, 1),
    )
