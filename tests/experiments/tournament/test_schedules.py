"""Gauntlets, samples of tables, and shards."""

import csv
import itertools
import math
from collections import Counter

import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cornered.engine import CorneredError
from cornered.experiments import run_tournament
from cornered.experiments.tournament.schedule import round_robin


def play(labels, game="brainy:size=5", **options):
    agents = [f"random:label={label}" for label in labels]
    return run_tournament(game, agents, **{"games": 4, "seed": 1, "progress": False, **options})


def tables_of(results):
    return Counter("".join(sorted(record.agents)) for record in results.records())


@pytest.mark.parametrize("players", [2, 3, 4])
def test_a_gauntlet_has_a_table_and_a_row_for_each_agent(players, tmp_path):
    results = play("cab", f"brainy:players={players}", against="random:label=z", out=tmp_path)
    games = players * math.ceil(4 / players)
    assert tables_of(results) == {label + "z" * (players - 1): games for label in "abc"}
    with (tmp_path / "gauntlet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["agent"], float(row["win_rate"])) for row in csv.DictReader(file)]
    rates = {row["agent"]: row["win_rate"] for row in results.standings()}
    assert rows == [(label, pytest.approx(rates[label], abs=1e-5)) for label in "abc"]


def test_a_gauntlet_takes_several_opponents_and_one_more_later(tmp_path):
    assert set(tables_of(play("abx", against="x", out=tmp_path))) == {"ax", "bx"}
    results = play("abx", against=["x", "random:label=y"], out=tmp_path)
    assert tables_of(results) == dict.fromkeys(["ax", "bx", "ay", "by"], 4)
    assert set(tables_of(play("abxy", against=["x", "y"], tables=2))) == {"ax", "by"}


def test_a_sample_depends_on_the_seed_and_not_on_the_order_of_agents():
    def sample(labels, seed):
        return tables_of(play(labels, "brainy:players=3", tables=7, games=1, seed=seed))

    assert len(sample("abcdefg", 1)) == 7
    assert sample("abcdefg", 1) == sample("gfedcba", 1) != sample("abcdefg", 2)


@pytest.mark.parametrize("seats", [2, 3, 4])
@pytest.mark.parametrize("agents", [5, 6, 8, 9])
def test_a_sample_of_any_size_is_balanced(agents, seats):
    labels = [str(number) for number in range(agents)]
    for count in range(math.ceil(agents / seats), math.comb(agents, seats) + 1):
        tables = round_robin(labels, seats, count, seed=count)
        assert len(set(tables)) == len(tables) == count
        assert {len(set(table)) for table in tables} == {seats}
        seated = Counter(itertools.chain.from_iterable(tables))
        assert len(seated) == agents
        assert max(seated.values()) - min(seated.values()) <= 1
        if count >= agents:
            links = [(int(table[0]), int(label)) for table in tables for label in table]
            graph = coo_array(([1] * len(links), tuple(zip(*links, strict=True))), (agents, agents))
            assert connected_components(graph, directed=False)[0] == 1


@pytest.mark.parametrize(
    ("players", "labels", "tables", "against", "share"),
    [(2, "abcdefghijkl", 18, None, 3), (3, "abcdefg", 7, None, 3), (3, "abcxyz", 6, [*"xyz"], 2)],
)
def test_a_newcomer_adds_its_share_to_a_sample(players, labels, tables, against, share, tmp_path):
    def sample(labels, tables):
        options = {"tables": tables, "against": against, "games": 1, "out": tmp_path}
        return set(tables_of(play(labels, f"brainy:players={players}", **options)))

    first, second = sample(labels, tables), sample(labels + "N", tables)
    assert ["N" in table for table in second - first] == [True] * share
    third = sample(labels + "N", tables + share + 2)
    assert len(third - second) == 2
    with pytest.raises(CorneredError, match="the number of tables was"):
        sample(labels + "N", tables)


def test_a_sample_stays_as_it_is_and_takes_one_more_opponent(tmp_path):
    def sample(against):
        return tables_of(play("a" + against, against=[*against], tables=1, out=tmp_path))

    assert sample("xy") == sample("xy") == {"ax": 4}
    assert sample("xyz") == {"ax": 4, "az": 4}


def test_a_sample_of_a_class_spreads_who_meets_whom():
    tables = round_robin([str(number) for number in range(60)], 4, 300, seed=1)
    met = Counter(pair for table in tables for pair in itertools.combinations(table, 2))
    assert len(met) > 0.7 * math.comb(60, 2)  # tables drawn at random would reach 64%
    assert max(met.values()) <= 3


@pytest.mark.parametrize("players", [3, 4])
def test_everyone_follows_everyone_equally_often(players):
    results = play("abcde", f"brainy:players={players}", games=math.factorial(players))
    seatings = [record.agents for record in results.records()]
    follows = Counter((each[seat - 1], each[seat]) for each in seatings for seat in range(players))
    assert len(follows) == 20
    assert len(set(follows.values())) == 1


@pytest.mark.parametrize("parts", [1, 3, 20])
def test_shards_share_out_whole_rotations(parts, tmp_path):
    whole = play("abc", games=12)
    shards = [play("abc", games=12, shard=f" {n} / {parts} ") for n in range(1, parts + 1)]
    games = [record for shard in shards for record in shard.records()]
    assert sorted(map(str, games)) == sorted(map(str, whole.records()))
    assert max(shard.games for shard in shards) <= 3 * 2 * math.ceil(6 / parts)
    for shard in shards:
        rotations = Counter((r.deal, *sorted(r.agents)) for r in shard.records())
        assert set(rotations.values()) <= {2}


def test_a_shard_with_nothing_to_play_is_saved(tmp_path):
    shards = [play("ab", games=2, shard=f"{n}/2", out=tmp_path / str(n)) for n in (1, 2)]
    assert sorted(shard.games for shard in shards) == [0, 2]
