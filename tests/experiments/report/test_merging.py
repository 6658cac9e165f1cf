"""Reading runs into a report: what is merged, what is kept apart, and what is refused."""

import codecs
import json
import random
from collections import Counter

import pytest

from cornered.engine import CorneredError
from cornered.experiments import read_results, run_experiment, run_tournament
from cornered.experiments.report import read_report

from support.made_up import all_drawn, by_alphabet, edit_games, write_run
from support.paths import SAMPLES

SAMPLE = SAMPLES / "tournament-1"
TABLES = ["standings", "matchups", "ratings", "head_to_head", "seats", "lengths", "sweeps"]


def tables(report):
    return {name: getattr(report, name)() for name in TABLES}


def games(report):
    return {row["agent"]: row["games"] for row in report.standings()}


def warns(report, words):
    return any(words in warning for warning in report.warnings)


def test_a_released_run_gives_its_own_standings():
    stored = read_results(SAMPLE).standings()
    for source in SAMPLE, str(SAMPLE / "games.jsonl"), [SAMPLE], read_results(SAMPLE):
        report = read_report(source)
        assert report.standings() == [pytest.approx({"rules": "trapmove"} | row) for row in stored]
        assert not warns(report, "Unfinished")


def test_unsaved_results_merge_too():
    agents = {"a": "random", "b": "random"}
    runs = [run_tournament("brainy", agents, games=4, seed=seed, progress=False) for seed in (1, 2)]
    assert games(read_report(runs)) == {"a": 8, "b": 8}


def test_the_shards_of_a_sweep_give_the_figures_of_the_whole(tmp_path):
    experiment = {
        "game": "brainy",
        "agents": {"a": "random", "b": "random"},
        "sweep": {"game": {"size": [4, 5]}},
        "games": 12,
        "seed": 1,
        "progress": False,
    }
    for part in 1, 2:
        run_experiment(experiment, shard=f"{part}/2", out=tmp_path / str(part))
    merged, whole = read_report(tmp_path), read_report(run_experiment(experiment))
    assert {row["value"] for row in merged.sweeps()} == {4, 5}
    assert (merged.sweeps(), merged.ratings()) == (whole.sweeps(), whole.ratings())
    assert merged.warnings == whole.warnings


@pytest.mark.parametrize("seats", [2, 3, 4])
def test_shuffled_overlapping_parts_give_the_figures_of_the_whole(tmp_path, seats):
    def part(name, start, stop):
        def cut(lines):
            random.Random(0).shuffle(lines)
            return lines[start:stop]

        return edit_games(write_run(tmp_path / "parts" / name, "abcde", seats=seats), cut)

    whole = read_report(write_run(tmp_path / "whole", "abcde", seats=seats))
    parts = part("1", 0, 100), part("2", 90, None)
    merged = read_report(*parts)
    assert tables(merged) == tables(whole)
    assert warns(merged, "Left out: 10 games")
    assert tables(read_report(*parts[::-1], tmp_path / "parts")) == tables(merged)


def test_equal_ids_under_other_seeds_are_other_games(tmp_path):
    write_run(tmp_path / "1")
    write_run(tmp_path / "2", seed=2)
    assert games(read_report(tmp_path)) == {"a": 48, "b": 48}


@pytest.mark.parametrize(
    ("other", "names"),
    [
        ({"clock": "10+0.1"}, ["no clock", "clock 10+0.1"]),
        ({"turn_limit": 0.5}, ["no turn limit", "turn limit 0.5 s"]),
        ({"opening_turns": 10}, ["2 opening turns", "10 opening turns"]),
        ({"openings": "with the digest 0123456789abcdef"}, ["no openings", "openings #89abcdef"]),
    ],
)
def test_runs_under_other_conditions_are_kept_apart_and_named(tmp_path, other, names):
    write_run(tmp_path / "1", winners=by_alphabet)
    write_run(tmp_path / "2", winners=all_drawn, **other)
    write_run(tmp_path / "3", game="trapmove", opening_turns=0)
    report = read_report(tmp_path)
    rates = {r["rules"]: r["win_rate"] for r in report.standings() if r["agent"] == "a"}
    del rates["trapmove"]
    assert rates == {f"brainy, {names[0]}": 1, f"brainy, {names[1]}": 0.5}
    assert not warns(report, "Left out")


def test_unsaved_runs_keep_their_clocks():
    agents = {"a": "random", "b": "random"}
    runs = [
        run_tournament("brainy", agents, games=2, seed=1, clock=clock, progress=False)
        for clock in (100, 20)
    ]
    assert [name.split("+")[0] for name in read_report(runs).rules] == [
        "brainy, clock 20",
        "brainy, clock 100",
    ]


def test_a_sweep_has_a_line_for_each_clock(tmp_path):
    for clock in "1+0", "2+0":
        for size in 4, 5:
            game = f"brainy:players=2,width={size},height={size}"
            write_run(tmp_path / f"{clock} {size}", game=game, clock=clock)
    lines = Counter(row["line"] for row in read_report(tmp_path).sweeps())
    assert lines == {f"{agent}, clock {bank}+0": 2 for agent in "ab" for bank in "12"}


def test_only_the_same_game_is_a_repeat(tmp_path):
    write_run(tmp_path / "1", winners=by_alphabet)
    write_run(tmp_path / "2", winners=by_alphabet)
    write_run(tmp_path / "3", winners=all_drawn)
    report = read_report(tmp_path)
    assert [(row["wins"], row["ties"]) for row in report.standings()] == [(24, 24), (0, 24)]
    assert warns(report, f"Left out: 24 games of {tmp_path / '2'},")
    assert warns(report, f"otherwise: 24 games of {tmp_path / '3'}.")


def test_deals_of_other_seeds_are_other_rotations(tmp_path):
    for seed in 1, 2:
        write_run(tmp_path / "short" / str(seed), seed=seed, winners=by_alphabet)
    long = write_run(tmp_path / "long", deals=24, winners=by_alphabet)
    assert read_report(tmp_path / "short").standings() == read_report(long).standings()


@pytest.mark.parametrize("other", [{"digest": "2"}, {"spec": "bot.py::Bot:depth=2"}])
def test_one_label_is_never_pooled_across_agents(tmp_path, other):
    bot, fixed = {"spec": "bot.py::Bot", "digest": "1"}, {"spec": "random"}
    write_run(tmp_path / "old", {"bot": bot, "fixed": fixed})
    write_run(tmp_path / "new", {"bot": bot | other, "fixed": fixed})
    report = read_report(tmp_path)
    counts = games(report)
    assert counts.pop("fixed") == 48
    assert [(name[:5], count) for name, count in counts.items()] == [("bot #", 24)] * 2
    assert warns(report, "kept apart")


def test_equal_files_in_other_places_are_one_agent(tmp_path):
    def bot(node, digested):
        spec = f"{node}/bot.py::Bot:depth=2,path={node}"
        return {"spec": spec, "digest": "1", "digested": digested}

    for seed, node in enumerate(["node1", "node2"]):
        agents = {"same": bot(node, ["path"]), "unsure": bot(node, [])}
        write_run(tmp_path / node, agents, seed=seed)
    counts = games(read_report(tmp_path))
    assert (counts.pop("same"), list(counts.values())) == (48, [24, 24])


@pytest.mark.parametrize(
    ("inputs", "other", "agents"),
    [
        ([], {}, 1),
        ([["book", "1"], ["endings", "2"]], {}, 1),
        ([["endings", "2"]], {}, 1),
        ([["book", "2"]], {}, 2),
        ([], {"seed": 2}, 2),
        ([], {"shard": None}, 2),
    ],
)
def test_shards_differ_only_in_a_file_that_both_read(tmp_path, inputs, other, agents):
    def play(name, inputs, **settings):
        bot = {"spec": f"{name}/bot.py::Bot", "digest": "1", "inputs": inputs}
        write_run(tmp_path / name, {"bot": bot, "fixed": {"spec": "random"}}, **settings)

    play("1", [["book", "1"]], shard="1/2")
    play("2", inputs, **{"shard": "2/2"} | other)
    assert len(games(read_report(tmp_path))) == 1 + agents


def test_shards_that_do_not_match_are_warned_of(tmp_path):
    write_run(tmp_path / "1", "ab", shard="1/2", games=40)
    write_run(tmp_path / "2", "abc", shard="2/2", games=400)
    write_run(tmp_path / "3", "ab", shard="2/2", games=40, against=["a"])
    report = read_report(tmp_path / "1", tmp_path / "2")
    assert warns(report, "differ in their agents. Some lack: c")
    assert warns(report, "differ in their number of games: 40, 400")
    assert warns(read_report(tmp_path / "1", tmp_path / "3"), "differ in their tables")


def test_rules_are_never_pooled(tmp_path):
    for size in 10, 5:
        write_run(tmp_path / str(size), game=f"brainy:players=2,width={size},height={size}")
    write_run(tmp_path / "other", game="trapmove:players=2")
    report = read_report(tmp_path)
    assert list(report.rules) == [
        "brainy:width=5,height=5",
        "brainy:width=10,height=10",
        "trapmove",
    ]
    assert [row["games"] for row in report.standings()] == [24] * 6
    points = [(row["option"], row["value"]) for row in report.sweeps() if row["agent"] == "a"]
    assert points == [("brainy width", 5), ("brainy width", 10)]


def test_a_grid_of_agent_options_is_swept_line_by_line(tmp_path):
    specs = [f"uct:c={c},sims={sims}" for c in (1, 2) for sims in (100, 20)] + ["uct", "mcts:c=3"]
    report = read_report(write_run(tmp_path / "run", {spec: {"spec": spec} for spec in specs}))
    rates = {row["agent"]: row["win_rate"] for row in report.standings()}
    rows = [row for row in report.sweeps() if row["option"] == "uct sims"]
    assert [(row["line"], row["value"], row["win_rate"]) for row in rows] == [
        (f"uct, c={c}", sims, rates[f"uct:c={c},sims={sims}"])
        for c in sorted((1, 2), key=lambda c: rows[0]["line"] != f"uct, c={c}")
        for sims in (20, 100)
    ]
    assert {row["option"] for row in report.sweeps()} == {"uct sims", "uct c"}


def test_kinds_of_agent_share_the_sweep_of_an_option(tmp_path):
    for digest, kinds in ("1", ["uct", "bot.py::Bot"]), ("2", ["bot.py::Bot"]):
        specs = [f"{kind}:sims={sims}" for kind in kinds for sims in (1, 2)]
        write_run(tmp_path / digest, {s: {"spec": s, "digest": digest} for s in specs})
    rows = read_report(tmp_path).sweeps()
    assert {row["option"] for row in rows} == {"agents sims"}
    assert sorted(Counter(row["line"] for row in rows).values()) == [2, 2, 2]


def test_a_sequential_test_is_repeated_with_a_warning():
    report = read_report(SAMPLE.with_name("sprt-1"))
    found = json.loads((SAMPLE.with_name("sprt-1") / "sprt.json").read_text(encoding="utf-8"))
    assert f"(LLR {found['llr']:.2f}); {found['agent']} leads by" in str(report)
    assert warns(report, "chose when to stop")


def test_tables_that_repeat_each_other_add_no_certainty(tmp_path):
    def report(name, opponents):
        seats = (deal % 2 for deal in range(40) for _ in range(2 * len(opponents)))
        play = [("a", opponent) for opponent in opponents]
        run = write_run(
            tmp_path / name, "abcdefghi", play=play, deals=40, winners=lambda *_: [next(seats)]
        )
        return read_report(run)

    one, eight = report("one", "b").seats()[0], report("eight", "bcdefghi").seats()[0]
    assert eight["games"] == 8 * one["games"]
    assert eight["low"] == pytest.approx(one["low"], abs=0.02)
    assert eight["elo_low"] == pytest.approx(one["elo_low"], rel=0.1)


def test_a_run_cut_at_any_byte_is_read_and_left_alone(tmp_path):
    file = write_run(tmp_path / "run", ["Zoë", "棋"], deals=1) / "games.jsonl"
    whole = file.read_bytes()
    for end in [*range(100), *range(100, len(whole), 37), len(whole) - 1]:
        file.write_bytes(whole[:end])
        report = read_report(file.parent)
        assert sum(row["games"] for row in report.lengths()) == whole[: end + 1].count(b"\n")
        assert warns(report, "Unfinished")
        assert file.read_bytes() == whole[:end]


def test_what_is_missing_is_said(tmp_path):
    run = write_run(tmp_path / "run", shard="1/3")
    report = read_report(edit_games(run, lambda lines: [*lines[:-1], lines[-1][:30]]))
    for words in "cut short", "Incomplete rotations: 1 of 12", "Only 1 of the 3 shards":
        assert warns(report, words)
    (run / "games.jsonl").unlink()
    assert warns(read_report(run), "No game has been played")


def test_times_withdrawals_and_forfeits_add_up(tmp_path):
    def forfeit(lines):
        return [lines[0].replace(b"}", b',"forfeit":{"seat":0,"reason":"it hung"}}'), *lines[1:]]

    for seed, seconds, turns in (1, 1.0, 100), (2, 7.0, 300):
        run = edit_games(write_run(tmp_path / str(seed), seed=seed), forfeit)
        times = {"a": {"seconds": seconds, "turns": turns}}
        progress = {"format": 1, "times": times, "withdrawn": {"c": "no such file"}}
        (run / "progress.json").write_text(json.dumps(progress))
    report = read_report(tmp_path)
    rows = {row["agent"]: (row["ms_per_turn"], row["forfeits"]) for row in report.standings()}
    assert rows == {"a": (20, 2), "b": (None, 0)}
    assert sum(row["games"] for row in report.lengths()) == 46
    assert report.withdrawn == {"c": "no such file"}
    assert "Withdrawn: c: no such file" in str(report)


def test_head_to_head_compares_seat_for_seat(tmp_path):
    run = write_run(tmp_path / "run", seats=4, play=[tuple("abbb")], winners=all_drawn)
    assert [row["win_rate"] for row in read_report(run).head_to_head()] == pytest.approx([0.5] * 2)
    run = write_run(tmp_path / "sweep", "abc", seats=3, winners=by_alphabet)
    rates = {r["agent"] + r["opponent"]: r["win_rate"] for r in read_report(run).head_to_head()}
    assert rates == {"ab": 1, "ac": 1, "ba": 0, "ca": 0}


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r").rstrip().encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, resave):
    run = write_run(tmp_path / "run", ["Zoë", "b"])
    clean = tables(read_report(run))
    for file in run.iterdir():
        file.write_bytes(resave(file.read_text(encoding="utf-8")))
    assert tables(read_report(run)) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"{", b"", "line 1: not a game record"),
        (b'"format":1', b'"format":4', "line 1: it has format 4"),
        (b"brainy", b"bright", "its rules, 'bright', are not"),
        (b'"a"', b'"z"', "its agent 'z' is not in"),
        (b',"deal":0', b"", "lacks the number"),
        (b"-1.0", b"1.0", "no game ends with"),
        (b'"a",', b"", "1 agents and 2 returns"),
        (b"}", b',"forfeit":{"seat":2,"reason":""}}', "no seat 2"),
    ],
)
def test_a_damaged_game_is_named(tmp_path, old, new, message):
    run = edit_games(write_run(tmp_path / "run"), lambda g: [g[0].replace(old, new), *g[1:]])
    with pytest.raises(CorneredError, match=message):
        read_report(run)


def test_what_is_no_run_is_refused(tmp_path):
    for sources, message in [
        ([], "at least one"),
        ([3], "expected the path"),
        ([tmp_path / "typo"], "does not exist"),
        ([tmp_path], "no tournament in"),
        ([__file__], "is a file"),
    ]:
        with pytest.raises(CorneredError, match=message):
            read_report(*sources)
    (write_run(tmp_path / "run") / "settings.json").unlink()
    with pytest.raises(CorneredError, match=r"no settings\.json"):
        read_report(tmp_path)
