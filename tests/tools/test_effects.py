"""The study's estimates find effects that were planted, and none where there are none."""

import random

import msgspec
import pytest

from cornered.engine import GameRecord, load_game
from effects import Contribution, draw_worth, estimates


def test_a_draw_is_credited_with_what_it_causes():
    game, rng, records = load_game("trapmove", width=3, height=3), random.Random(1), []
    draws = 0
    for deal in range(3000):
        state = game.new_state(deal)
        while not state.is_over:
            state.apply(rng.choice(state.legal_actions()))
        # Seat 0 wins just if its first chip is a queen: 80 points more than at random.
        won = 1 if state.draws[0] == "chip5" else -1
        record = GameRecord.from_state(state, agents=["a", "b"])
        records.append(msgspec.structs.replace(record, returns=[won, -won], deal=deal))
        draws += len(record.draws)
    worth = estimates(records, draw_worth)
    for chip, first_draw in {"chip1": -0.2, "chip3": -0.2, "chip5": 0.8}.items():
        assert worth[chip].value == pytest.approx(first_draw * 3000 / draws, abs=0.02)
        assert 0.005 < worth[chip].error < 0.02


def test_games_of_one_deal_count_once():
    def record(deal):
        lists = {"agents": [], "actions": [], "draws": [], "returns": []}
        return GameRecord(format=1, id="", game="", deal=deal, **lists)

    def observe(record):
        yield Contribution("odd", record.deal % 2)

    once = estimates(map(record, range(100)), observe)["odd"]
    assert once == pytest.approx((0.5, 1.96 * 0.5 / 99**0.5), rel=1e-4)
    assert estimates(map(record, [*range(100)] * 2), observe)["odd"] == pytest.approx(once)
