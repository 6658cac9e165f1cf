"""Schedules, luck, forfeits and figures of `run_tournament`."""

import itertools
import re
import threading
from collections import Counter, defaultdict

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest

from cornered.agents import make_agent
from cornered.engine import CorneredError, load_game
from cornered.experiments import read_results, run_tournament
from cornered.experiments.stats.rates import win_rate

from support.small_agents import Faulty, First

SMALL = "brainy:size=4"


def randoms(labels):
    return [f"random:label={label}" for label in labels]


def play(game=SMALL, agents=("random:label=a", "random:label=b"), **options):
    return run_tournament(game, agents, **{"games": 4, "seed": 1, "progress": False, **options})


def rows(results):
    return {row["agent"]: row for row in results.standings()}


@pytest.mark.parametrize("game", ["brainy", "bright:players=3", "trapmove:players=4"])
def test_every_record_replays(game):
    records = list(play(game, randoms("abc")).records())
    assert len({record.id for record in records}) == len(records) > 0
    for record in records:
        record.verify()


@pytest.mark.parametrize(
    ("players", "labels", "tables"),
    [
        (2, "cab", ["ab", "ac", "bc"]),
        (3, "abcd", ["abc", "abd", "acd", "bcd"]),
        (3, "ab", ["aab", "abb"]),
        (4, "ab", ["aaab", "aabb", "abbb"]),
        (4, "abc", ["aabc", "abbc", "abcc"]),
    ],
)
def test_each_table_plays_whole_rotations(players, labels, tables):
    results = play(f"brainy:players={players}", randoms(labels), games=2 * players - 1)
    played = Counter("".join(sorted(record.agents)) for record in results.records())
    assert played == dict.fromkeys(tables, 2 * players)
    seats = Counter(seat for record in results.records() for seat in enumerate(record.agents))
    assert len(seats) == players * len(labels)
    assert len(set(seats.values())) == 1
    assert sorted({"".join(row["table"]) for row in results.matchups()}) == tables


def test_six_deals_give_every_seating_of_four():
    records = list(play("brainy:players=4", [], table=randoms("dcba"), games=24).records())
    assert records[0].agents == list("dcba")
    assert sorted(tuple(r.agents) for r in records) == sorted(itertools.permutations("abcd"))


def test_a_table_that_repeats_itself_still_has_distinct_ids():
    results = play("brainy:players=4", randoms("ab"), table=list("abab"))
    assert len({record.id for record in results.records()}) == 4
    assert results.distinct_share == 1


def test_copies_at_a_table_are_independent():
    class OneSeat(First):
        def reset(self, seed):
            self.seat = None

        def act(self, view):
            assert self.seat in (None, view.seat)
            self.seat = view.seat
            return super().act(view)

    results = play("brainy:players=3", [], table=["random", OneSeat(), OneSeat()])
    assert rows(results)["OneSeat"]["forfeits"] == 0
    assert rows(results)["OneSeat"]["timed_turns"] > 0


def test_a_deal_has_one_opening_at_every_table():
    openings = defaultdict(set)
    for record in play("brainy", randoms("abc"), games=10).records():
        assert record.opening == 4  # two turns, each a wall and a move
        openings[record.deal].add(tuple(record.actions[:4]))
    assert [len(found) for found in openings.values()] == [1] * 5
    assert len(set.union(*openings.values())) == 5


def test_draws_depend_on_the_seed_and_the_deal_alone():
    def hands(agents, **options):
        return {(r.deal, *r.draws[:6]) for r in play("bright", agents, **options).records()}

    dealt = hands(randoms("ab"))
    assert len(dealt) == len({hand[1:] for hand in dealt}) == 2
    assert dealt == hands(["random", First()], opening_turns=3)
    assert dealt.isdisjoint(hands(randoms("ab"), seed=2))


@pytest.mark.parametrize(
    ("game", "opening"), [("bright", 0), ("trapmove", 0), ("trapmove:chips=(0,0,100,0,0)", 2)]
)
def test_only_games_without_chance_open_at_random(game, opening):
    assert {record.opening for record in play(game).records()} == {opening}


def test_an_opening_leaves_every_seat_in():
    for record in play("brainy:size=3,players=3", games=90, opening_turns=4).records():
        state = list(record.states())[record.opening]
        assert (state.turn, state.ranks(), state.is_over) == (4, [1, 1, 1], False)


def test_games_keep_their_ids_and_moves_among_other_agents():
    few = list(play(agents=randoms("ab")).records())
    many = list(play(agents=randoms("cba"), games=8).records())
    assert all(record in many for record in few)
    assert {r.id for r in few}.isdisjoint(r.id for r in play("brainy:size=5").records())


@pytest.mark.slow
def test_workers_do_not_change_the_games(tmp_path):
    class Local(First):
        def act(self, view):
            print("noise on stdout")
            return np.int64(super().act(view))

    file = tmp_path / "bot.py"
    file.write_text("class Last:\n    def act(self, view): return view.legal_actions()[-1]\n")
    agents = ["random", "mcts:sims=20", "minimax:nodes=50", Local(), Faulty("raise")]
    agents += [f"{file}::Last", make_agent(f"{file}::Last")]
    for workers in (1, 2):
        play("bright", agents, games=6, workers=workers, out=tmp_path / str(workers))
    one, two = ((tmp_path / name / "games.jsonl").read_bytes() for name in "12")
    assert one == two
    assert (
        one.count(b"\n") == 15 * 6 + 12
    )  # Faulty is withdrawn after ten, and one on two more deals


def test_agents_are_prepared_once_and_get_small_distinct_seeds():
    class Spy(First):
        def prepare(self, game):
            calls.append(game)

        def reset(self, seed):
            calls.append(seed)

    calls = []
    play(agents=["random", Spy()])
    game, *seeds = calls
    assert game == load_game(SMALL)
    assert len(set(seeds)) == 4
    assert all(0 <= seed < 2**32 for seed in seeds)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("raise", "act raised RuntimeError: lost"),
        ("exit", "act raised SystemExit: 3"),
        ("reset", "reset raised KeyError"),
        ("none", "illegal action: an action must be a whole number"),
        ("float", "illegal action: an action must be a whole number"),
        ("name", "illegal action: an action is a number"),
        ("huge", "illegal action: actions are numbered"),
    ],
)
def test_a_fault_forfeits_the_game(fault, reason, tmp_path):
    agents = {"a": "random", "b": "random", "bad": Faulty(fault)}
    results = play("brainy:players=3", agents, games=3, out=tmp_path)
    for record in results.records():
        record.verify()
        assert record.agents[record.forfeit.seat] == "bad"
        assert record.forfeit.reason.startswith(reason)
        assert record.forfeit.reason.isprintable()
        assert record.replay().is_over  # the others played on
    assert {label: row["forfeits"] for label, row in rows(results).items() if row["forfeits"]} == {
        "bad": 3
    }
    assert rows(results)["bad"]["win_rate"] == 0
    assert f"First forfeit of bad: {reason}" in str(results)


def test_a_third_agents_forfeits_hand_out_no_wins():
    agents = {"strong": "greedy", "weak": "random", "bad": Faulty("raise")}
    results = play("brainy:players=3", agents, games=9)
    assert {label: row["win_rate"] for label, row in rows(results).items()} == {
        "strong": 1,
        "weak": 0,
        "bad": 0,
    }


def test_with_no_seed_a_run_draws_one_shows_it_and_resumes_with_it(tmp_path):
    first, second = (play("bright", seed=None, out=tmp_path / name) for name in "ab")
    assert {tuple(r.draws) for r in first.records()}.isdisjoint(
        tuple(r.draws) for r in second.records()
    )
    seed = int(str(first).rpartition("Seed: ")[2])
    longer = play("bright", seed=None, games=8, out=tmp_path / "a")
    assert list(longer.records()) == list(play("bright", seed=seed, games=8).records())


def test_ctrl_c_without_a_folder_brings_the_standings_so_far():
    class Stops(First):
        games = itertools.count(1)

        def reset(self, seed):
            if next(self.games) > 500:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stop:
        play(agents=["random", Stops()], games=10_000)
    assert re.search(r"2 players, [345]\d\d games\n.*Win rate", stop.value.__notes__[0])


def test_ctrl_c_in_compiled_code_is_not_a_forfeit():
    with pytest.raises(KeyboardInterrupt):
        play(agents=["random", Faulty("interrupt")])


def test_standings_follow_from_the_records():
    results = play("brainy:players=3,size=4", games=30)
    for label, row in rows(results).items():
        shares = [
            (2 * result + 1) / 3
            for record in results.records()
            for agent, result in zip(record.agents, record.returns, strict=True)
            if agent == label
        ]
        assert row["games"] == 60
        assert row["low"] < row["win_rate"] == pytest.approx(np.mean(shares))
        assert row["high"] > row["win_rate"]
        assert row["ms_per_turn"] > 0


def test_time_is_counted_by_turns_not_actions():
    results = play("brainy:max_turns=6", games=2)  # four turns a game follow the opening
    assert [row["timed_turns"] for row in results.standings()] == [4, 4]


def test_repeated_games_show_in_the_distinct_share():
    results = play(agents={"a": First(), "b": First()}, games=10, opening_turns=0)
    assert results.distinct_share == 0.1


@pytest.mark.parametrize("deals", [1, 5])
def test_a_sweep_has_the_interval_of_its_rotations(deals):
    results = play(agents=["random", Faulty("none")], games=2 * deals)
    winner, loser = results.standings()
    low = binomtest(deals, deals).proportion_ci(method="wilson").low
    assert (winner["low"], winner["high"]) == pytest.approx((low, 1))
    assert (loser["low"], loser["high"]) == pytest.approx((0, 1 - low))


def test_rotations_won_whole_give_wilsons_interval():
    wilson = binomtest(7, 30).proportion_ci(method="wilson")
    assert win_rate({(2, 2.0): 7, (2, 0.0): 23}) == pytest.approx((7 / 30, *wilson))


def test_one_split_rotation_says_little():
    _, low, high = win_rate({(2, 1.0): 1})
    assert 0 < low < 0.1 < 0.9 < high < 1


@pytest.mark.parametrize("deals", [10, 100])
@pytest.mark.parametrize("odds", [(1, 2, 1), (1, 18, 1), (1, 0, 1), (1, 10, 39), (1, 8, 1, 0, 1)])
def test_intervals_cover_the_true_rate(odds, deals):
    seats, chances = len(odds) - 1, np.array(odds) / sum(odds)
    truth = chances @ np.arange(seats + 1) / seats
    covered = 0
    for counts in np.random.default_rng(1).multinomial(deals, chances, 2000):
        _, low, high = win_rate({(seats, wins): n for wins, n in enumerate(counts)})
        covered += low <= truth <= high
    assert 0.93 <= covered / 2000 <= (0.985 if deals == 100 else 1)


def test_labels_stay_text(tmp_path):
    labels = ["$x_1", r"$\oops$", "[red]", "[/b]", "_a", ":smile:", "棋"]
    results = play(agents=dict.fromkeys(labels, "random"), games=2, out=tmp_path)
    assert all(label in str(results) for label in labels)
    ax = Figure().subplots()
    assert results.plot(ax) is ax
    assert [tick.get_text() for tick in ax.get_yticklabels()] == list(rows(results))
    dots = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "o"]
    assert dots == [100 * row["win_rate"] for row in results.standings()]
    assert (tmp_path / "win_rates.png").read_bytes().startswith(b"\x89PNG")
    assert read_results(tmp_path).standings() == results.standings()


def test_default_labels_show_the_options():
    agents = [" Random ", "MCTS: Sims = 5", make_agent("uct:sims=5"), make_agent("uct:sims=6")]
    labels = set(rows(play("bright", agents, games=2)))
    assert labels == {"random", "mcts:sims=5", "Uct:sims=5", "Uct:sims=6"}


class Unready(First):
    def prepare(self, game):
        raise FileNotFoundError("weights")


class Locked(First):
    def __init__(self):
        self.lock = threading.Lock()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": "chess"}, "unknown game"),
        ({"agents": ["random", "mtcs"]}, "did you mean 'mcts'"),
        ({"agents": ["random", "mcts:sims=-1"]}, "sims"),
        ({"agents": ["random", "RANDOM"]}, "two agents have the label 'random'"),
        ({"agents": ["random"]}, "two or more agents"),
        ({"agents": "random"}, "must be a list"),
        ({"agents": ["random", First]}, r"write First\(\)"),
        ({"agents": ["random", 7]}, "not an agent"),
        ({"agents": ["random", "random:label="]}, "printable text"),
        ({"agents": {"a\nb": "random", "c": "random"}}, "printable text"),
        ({"agents": ["random", Unready()]}, "cannot prepare the agent 'Unready'.*weights"),
        ({"agents": ["random", Locked()], "workers": 2}, "cannot send an agent"),
        ({"agents": randoms(range(1001))}, "at most 1,000 agents"),
        ({"agents": randoms(range(60)), "game": "brainy:players=4"}, "487,635 tables"),
        ({"table": ["a", "b", "b"]}, "each of 2 seats, and has 3"),
        ({"table": ["a", "a"]}, "'b' has no seat"),
        ({"agents": [], "table": ["random:label=a", "uct:label=a"]}, "two agents have"),
        ({"agents": [], "table": [Faulty([1]), Faulty([2])]}, "two agents have"),
        ({"games": 0}, "games must be from 1"),
        ({"games": 2.5}, "games must be a whole number"),
        ({"workers": 0}, "workers must be from 1"),
        ({"seed": 1.5}, "seed must be a whole number"),
        ({"seed": None, "shard": "1/2"}, "give each the same --seed"),
        ({"gmaes": 2}, "unknown option 'gmaes'; did you mean 'games'"),
        ({"opening_turns": -1}, "opening turns must be from 0"),
        ({"opening_turns": 50}, "choose fewer opening turns"),
        ({"game": "brainy:max_turns=2"}, "choose fewer opening turns"),
        ({"tables": 0}, "tables must be from 1"),
        ({"agents": randoms("abcde"), "tables": 2}, "at least 3 tables to seat everyone"),
        ({"game": "brainy:players=4", "tables": 2}, "need all of their 3 tables"),
        ({"table": ["a", "b"], "against": "a"}, "neither --against nor --tables"),
        ({"against": []}, "needs an opponent"),
        ({"against": ["a", "b"]}, "needs an agent"),
        ({"against": "uct:label=a"}, "two agents have the label 'a'"),
        ({"turn_limit": 0}, "turn limit, in seconds, must be a number from 0.001"),
        ({"turn_limit": float("nan")}, "turn limit"),
        ({"shard": "3/2"}, "own number must be from 1 to 2"),
        ({"shard": "0/2"}, "own number must be from 1 to 2"),
        ({"shard": 2}, "written as in '2/8'"),
        ({"cluster": ""}, "must be an address"),
        ({"agents": ["random", "nowhere/*.py::Bot"]}, "no file matches"),
        ({"out": ""}, "path of a folder"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(options, message, tmp_path):
    with pytest.raises(CorneredError, match=message):
        play(**{"out": tmp_path / "run", **options})
    assert not list(tmp_path.iterdir())
