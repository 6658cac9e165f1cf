"""Draws a position as text: the game's own diagram, then the seats and whose turn it is."""

from collections import Counter

from cornered.engine.positions import OUT, Position


def render(diagram: list[str], position: Position) -> str:
    lines = [*diagram, ""]
    for seat, pawn in enumerate(position["pawns"]):
        hand = position["hands"][seat] if "hands" in position else []
        cards = ", ".join(card or "?" for card in hand)
        lines.append(f"seat {seat}: {pawn or 'not placed':<4} {cards}")
    discard: Counter[str] = Counter(position.get("discard", ()))
    if discard:
        lines.append("discards: " + ", ".join(f"{card} x{n}" for card, n in discard.items()))
    return "\n".join(line.rstrip() for line in [*lines, _status(position)])


def _status(position: Position) -> str:
    if position["player"] is None:
        still_in = [seat for seat, pawn in enumerate(position["pawns"]) if pawn != OUT]
        winners = still_in or position["went_out"][-1]
        if len(winners) == 1:
            return f"game over: seat {winners[0]} wins"
        return f"game over: seats {', '.join(map(str, winners))} draw"
    verb = "draw" if position.get("drawing") else "play"
    steps = ["remove"] * position.get("bonus", 0) + position.get("instructions", [])
    card = f" {position['playing']}" if position.get("playing") else ""
    to_do = f": {', '.join(steps)}" if steps else ""
    return f"turn {position['turn'] + 1}, seat {position['player']} to {verb}{card}{to_do}"
