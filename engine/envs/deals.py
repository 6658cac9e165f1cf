"""One number, an episode's deal, fixes its draws, the seats and the opponents' seeds."""

from cornered.engine.jit.bits import signed, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import UInt64
from cornered.engine.kernels.seeds import NONE, derive_word, packed
from cornered.engine.util.checks import integer
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import derive_seed

MOST_REDEALS = 1000
MOST_OPENING_TURNS = 32

_LOW_HALF = 2**32 - 1  # all that numpy.random.seed accepts
_NEXT, _DRAWS, _SEAT, _AGENT, _OPENING = map(packed, ("next", "draws", "seat", "agent", "opening"))


def first_deal(seed: int) -> int:
    if (seed := integer("seed", seed)) < 0:
        raise CorneredError(f"seed must not be negative, as {seed} is")
    return seed if seed < 2**64 else derive_seed(seed)


@kernel
def next_deal_word(deal: UInt64) -> UInt64:
    return derive_word(deal, _NEXT, NONE, NONE)


@kernel
def draws_word(deal: UInt64) -> UInt64:
    """The generator of `game.new_state(deal)`."""
    return derive_word(deal, _DRAWS, NONE, NONE)


@kernel
def random_seat_word(deal: UInt64, players: int) -> int:
    return signed(derive_word(deal, _SEAT, NONE, NONE) & unsigned(_LOW_HALF)) % players


@kernel
def opening_pick_word(deal: UInt64, played: int, choices: int) -> int:
    """Which of the legal actions a random opening takes, after so many actions."""
    return signed(derive_word(deal, _OPENING, played, NONE) & unsigned(_LOW_HALF)) % choices


def agent_seed(deal: int, seat: int) -> int:
    return derive_seed(deal, "agent", seat) & _LOW_HALF


@kernel
def agent_seed_word(deal: UInt64, seat: int) -> UInt64:
    return derive_word(deal, _AGENT, seat, NONE) & unsigned(_LOW_HALF)


def never_to_act() -> CorneredError:
    return CorneredError(
        f"in {MOST_REDEALS:,} deals running, the learner was out or the game over before its first "
        "action; choose another seat, fewer opening turns, other opponents or other rules"
    )
