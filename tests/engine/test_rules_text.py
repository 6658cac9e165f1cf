"""`rules_text` follows the options."""

import pytest

from cornered.engine import load_game


@pytest.mark.parametrize(
    ("game", "option", "words"),
    [
        ("brainy", "size=5", "5 columns and 5 rows"),
        ("brainy", "players=3", "you may remove one wall"),
        ("brainy", "edge_counts=false", "The rim adds no step"),
        ("brainy", "double_trap=mover_loses", "whoever placed it loses"),
        ("brainy", "max_turns=1234", "After 1,234 turns"),
        ("bright", "hand=1", "You hold 1 card,"),
        ("bright", "open_hands=true", "which everyone sees"),
        ("bright", "mosaic=(RYG,B.R,YGB)", "RYG\nB.R\nYGB"),
        ("bright", "deck=((dash,9,(wall any,move 3)))", "dash (9 in all): Place a wall, then"),
        ("trapmove", "width=4", "4 columns and 10 rows"),
        ("trapmove", "chip2=rook", "chip2 (20 in all): Straight, for any distance"),
        ("trapmove", "chips=(0,0,99,0,0)", "Chips\nchip3 (99 in all)"),
    ],
)
def test_each_option_changes_the_text(game, option, words):
    assert words in load_game(f"{game}:{option}").rules_text()
    assert words not in load_game(game).rules_text()
