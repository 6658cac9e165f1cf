"""New names, heat maps, and a gauntlet's tables."""

import random

import pytest
from matplotlib.figure import Figure

from cornered.engine import CorneredError
from cornered.experiments import run_tournament
from cornered.experiments.report import plot_head_to_head, plot_heat_map, read_report

from support.made_up import by_alphabet, write_run

LABELS = ["mcts:c=1", "mcts:c=1,sims=5", "b"]


def drawn(plot, report, **options):
    ax = plot(report, Figure().subplots(), **options)
    sides = ax.get_yticklabels(), ax.get_xticklabels(), ax.texts
    return [[text.get_text() for text in side] for side in sides]


def gauntlet(folder, entrants, opponents, seats=2, **settings):
    tables = [(each, *[other] * (seats - 1)) for each in entrants for other in opponents]
    agents = [*entrants, *opponents]
    play = [tuple(sorted(table)) for table in tables]
    return write_run(folder, agents, seats=seats, play=play, against=list(opponents), **settings)


@pytest.mark.parametrize(
    "rename",
    [
        {"mcts:c=1": "MCTS (c=1)", "mcts:c=1,sims=5": "b", "B": "$x"},
        ["mcts:c=1=MCTS (c=1)", "mcts:c=1,sims=5 = b", "b=$x"],
    ],
)
def test_renaming_changes_the_names_alone(rename, tmp_path):
    run, names = (
        write_run(tmp_path / "run", LABELS),
        dict(zip(LABELS, ["MCTS (c=1)", "b", "$x"], strict=True)),
    )
    old, new = (
        read_report(run, anchor="mcts:c=1"),
        read_report(run, anchor="mcts:c=1", rename=rename),
    )
    assert {names[row["agent"]]: row["elo"] for row in old.ratings()} == pytest.approx(
        {row["agent"]: row["elo"] for row in new.ratings()}, abs=0.01
    )
    assert {row["anchor"] for row in new.ratings()} == {"MCTS (c=1)"}
    assert "mcts:" not in str(new)


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        (["c=new"], "unknown agent 'c'"),
        (["b"], "expected LABEL=NAME"),
        (["b="], "printable text"),
        (["b=x", "B=y"], "renamed twice"),
        ({"b": "mcts:c=1"}, "would share the name"),
        (5, "must be a dict"),
    ],
)
def test_bad_names(rename, message, tmp_path):
    with pytest.raises(CorneredError, match=message):
        read_report(write_run(tmp_path / "run", LABELS), rename=rename)


def test_two_options_of_an_agent_give_a_heat_map(tmp_path):
    specs = {"a": "m:c=1,sims=10", "b": "m:c=1,sims=5", "x": "m:c=2,sims=10", "y": "m:c=2,sims=5"}
    agents = {label: {"spec": spec} for label, spec in (specs | {"o": "m:c=9,sims=9"}).items()}
    play = [tuple(sorted([label, "o"])) for label in specs]
    run = write_run(tmp_path / "run", agents, play=play, against=["o"], winners=by_alphabet)
    assert drawn(plot_heat_map, read_report(run)) == [
        ["1", "2"],
        ["5", "10"],
        ["100"] * 2 + ["0"] * 2,
    ]


def test_so_do_an_option_of_the_game_and_one_of_an_agent(tmp_path):
    agents = {"a": {"spec": "m:sims=1"}, "z": {"spec": "m:sims=2"}, "o": {"spec": "random"}}
    for size in (4, 5, 6):
        write_run(tmp_path / str(size), agents, game=f"brainy:size={size}", winners=by_alphabet)
    assert drawn(plot_heat_map, read_report(tmp_path)) == [
        ["4", "5", "6"],
        ["1", "2"],
        ["100", "0"] * 3,
    ]
    with pytest.raises(CorneredError, match="no two options"):
        plot_heat_map(read_report(tmp_path / "4"))


def test_a_gauntlet_has_entrants_by_opponent(tmp_path, cornered):
    run = gauntlet(tmp_path / "run", "amz", "ky", winners=by_alphabet)
    cells = ["100", "100", "100", "0", "0", "0"]
    assert drawn(plot_head_to_head, read_report(run)) == [list("amz"), list("yk"), cells]
    status, printed, _ = cornered("report run --rename a=First --compare First z")
    assert (status, "First minus z in brainy: +100.0 points" in printed) == (0, True)
    page = (run / "report" / "report.html").read_text()
    assert ("Entrants by opponent" in page, "Paired comparisons" in page) == (True, True)
    assert len((run / "report" / "paired.csv").read_text().splitlines()) == 3


def test_so_has_one_that_was_not_saved():
    agents = {"a": "random", "b": "random"}
    results = run_tournament(
        "brainy:size=3", agents, against="random", games=8, seed=1, progress=False
    )
    assert [row["deals"] for row in read_report(results).paired()] == [4]


@pytest.mark.parametrize("seats", [2, 3])
def test_only_shared_deals_are_compared(seats, tmp_path):
    gauntlet(tmp_path / "1", "a", "k", seats, deals=9, winners=by_alphabet)
    gauntlet(tmp_path / "2", "z", "ky", seats, deals=5, winners=by_alphabet)
    gauntlet(tmp_path / "3", "x", "k", seats, seed=2)
    report = read_report(tmp_path)
    (row,), (mirrored,) = report.compare("a", "z"), report.compare("z", "a")
    assert (row["deals"], row["difference"], row["high"]) == (5, 1, 1)
    assert (mirrored["difference"], mirrored["high"]) == (-1, -row["low"])
    with pytest.raises(CorneredError, match="share no deal"):
        report.compare("a", "x")


def test_paired_intervals_cover_and_shared_luck_cancels(tmp_path):
    deals, games, luck = 40, [], random.Random(1)

    def winners(rng, labels):
        """Of 25 entrants, each wins where the deal is kind, but for 10% of the games."""
        games.append(None)
        deal = (len(games) - 1) // 50
        wins = is_kind[deal] != (rng.random() < 0.1)
        return [labels.index("~") if not wins else 1 - labels.index("~")]

    rows = []
    for seed in range(8):
        games.clear()
        is_kind = [luck.random() < 0.5 for _ in range(deals)]
        labels = [f"e{number}" for number in range(25)]
        run = gauntlet(tmp_path / str(seed), labels, "~", deals=deals, winners=winners, seed=seed)
        report = read_report(run)
        rows += [report.compare(*labels[n : n + 2])[0] for n in range(0, 24, 2)]
    assert sum(row["low"] <= 0 <= row["high"] for row in rows) >= 0.9 * len(rows)
    alone = report.standings()[0]
    assert rows[-1]["high"] - rows[-1]["low"] < alone["high"] - alone["low"]
