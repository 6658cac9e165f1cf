"""A `Searcher`'s count of its turns and searches, for its copies in compiled code."""

from cornered.engine.compiled import Memo, Sight, Trail
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Int64, UInt64
from cornered.engine.kernels.seeds import NONE, derive_word


class SearcherMemo(Memo):
    seed: UInt64
    searches: Int64
    turns: Int64
    latest_turn: Int64  # the game's turn at its latest action,
    latest_place: Int64  # and that action's place in the trail


@kernel
def restart_searcher(memo: SearcherMemo, seed: UInt64) -> None:
    memo.seed = derive_word(seed, NONE, NONE, NONE)
    memo.searches = memo.turns = 0
    memo.latest_turn = NONE


@kernel
def must_search(memo: SearcherMemo, sight: Sight, count: int, trail: Trail) -> bool:
    """Note that the copy is to act, and say whether it has a choice."""
    turn = sight.seen[0].turn
    memo.turns += memo.latest_turn != turn or memo.latest_place + 1 != trail.length
    memo.latest_turn, memo.latest_place = turn, trail.length
    memo.searches += count > 1
    return count > 1
