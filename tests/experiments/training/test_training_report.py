"""`--seeds`, and `cornered report` on training runs."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from cornered.experiments import train_ppo, train_selfplay
from cornered.experiments.training import evaluation, loop
from cornered.experiments.training import report as reports
from cornered.experiments.training.curves import Point, TrainingRun, grouped

from support.paths import SAMPLES

pytestmark = pytest.mark.slow

SMALL = "trapmove:width=4,height=4"
TINY = {"envs": 32, "evaluate": "random", "evaluation_games": 100, "progress": False}
FLAGS = f"--game {SMALL} --envs 32 --evaluate random --evaluation-games 100 --no-progress"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    top = tmp_path_factory.mktemp("runs")
    for seed in range(1, 5):
        train_ppo(SMALL, out=top / f"usual-{seed}", seed=seed, steps=6000, **TINY)
    for seed in range(1, 3):
        train_ppo(SMALL, out=top / f"bold-{seed}", seed=seed, steps=6000, entropy=0.5, **TINY)
    return top


@pytest.fixture
def runs(trained, tmp_path):
    return Path(shutil.copytree(trained, tmp_path / "runs"))


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def last_scores(runs, name):
    return [float(rows_of(path)[-1]["win_rate"]) for path in runs.glob(f"{name}-*/curve.csv")]


def test_seeds_are_the_runs_that_each_seed_gives_and_they_resume(cornered, trained):
    assert cornered(f"train ppo {FLAGS} --steps 6000 --seeds 2 --out runs")[0] == 0
    first = Path("runs/seed-2/curve.csv").read_bytes()
    status, printed, _ = cornered(f"train ppo {FLAGS} --steps 6000 --seeds 2,3 --out runs")
    assert (status, "cornered report runs" in printed) == (0, True)
    assert Path("runs/seed-2/curve.csv").read_bytes() == first
    for seed in 2, 3:
        own, alone = Path(f"runs/seed-{seed}"), trained / f"usual-{seed}"
        assert len({(each / "policy.safetensors").read_bytes() for each in (own, alone)}) == 1


def test_self_play_takes_seeds_too(cornered):
    flags = "--game brainy:size=3 --rounds 2 --sims 2 --width 64 --decisions 1024"
    assert cornered(f"train selfplay {flags} --evaluation-games 2 --seeds 1,2 --out runs")[0] == 0
    assert cornered("report runs")[0] == 0
    rows = rows_of("runs/report/scores.csv")
    assert {(row["settings"], row["seeds"]) for row in rows} == {("selfplay", "2")}
    assert {"random", "greedy"} < {row["opponent"] for row in rows}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--seeds 1,1", "a number twice"),
        ("--seeds 1-3", "whole numbers"),
        ("--seeds 1,-2", "each of seeds must be"),
        ("--seeds ,", "the number of seeds"),
        ("--seeds 1,2 --seed 3", "not both"),
    ],
)
def test_bad_seeds_train_nothing(cornered, flags, message):
    status, _, errors = cornered(f"train ppo {FLAGS} {flags} --out runs")
    assert (status > 0, message in errors, Path("runs").exists()) == (True, True, False)


def test_runs_are_grouped_labelled_and_compared(cornered, runs):
    status, printed, _ = cornered("report runs")
    assert (status, "Warning" in printed) == (0, False)
    usual, bold = sorted(last_scores(runs, "usual")), last_scores(runs, "bold")
    scores = {int(row["seeds"]): row for row in rows_of(runs / "report/scores.csv")}
    assert scores[2]["settings"] == "ppo entropy=0.5"
    assert float(scores[4]["iqm"]) == pytest.approx((usual[1] + usual[2]) / 2, abs=1e-4)
    assert (scores[4]["low"], scores[4]["high"]) == ("", "")
    ends = [float(scores[4][end]) for end in ("worst", "best")]
    assert ends == pytest.approx([usual[0], usual[3]], abs=1e-4)
    (pair,) = rows_of(runs / "report/improvement.csv")
    chance = sum((b > u) + (b == u) / 2 for b in bold for u in usual) / 8
    expected = chance if pair["settings"] == "ppo entropy=0.5" else 1 - chance
    assert float(pair["probability"]) == pytest.approx(expected)
    assert len(rows_of(runs / "report/curves.csv")) == 6 * 2
    assert sorted(path.stem[-4:] for path in runs.glob("report/**/*.png")) == ["teps", "time"]


def test_a_plot_of_one_seed_says_so(cornered, runs):
    assert "interval" not in cornered("report runs/bold-1 --out one --format svg")[1]
    plots = [path.read_text() for path in Path("one").rglob("*.svg")]
    assert len(plots) == 2
    assert all("ppo (1 seed)" in plot and "interval" not in plot for plot in plots)


def test_ten_seeds_have_an_interval(cornered, runs):
    for seed in range(5, 11):
        train_ppo(SMALL, out=runs / f"usual-{seed}", seed=seed, steps=6000, **TINY)
    assert cornered("report runs --out mixed --format svg")[0] == 0
    rows = {row["seeds"]: row for row in rows_of("mixed/scores.csv")}
    figures = [float(rows["10"][key]) for key in ("worst", "low", "iqm", "high", "best")]
    assert (sorted(figures), rows["2"]["low"]) == (figures, "")
    assert cornered(f"report {' '.join(map(str, runs.glob('usual-*')))} --format svg")[0] == 0
    for folder, band in ("mixed", "their range"), ("report", "95% interval"):
        assert band in next(Path(folder).rglob("*.svg")).read_text()


def test_runs_of_different_lengths_are_kept_apart(cornered, runs):
    for seed in 1, 9:
        train_ppo(SMALL, out=runs / f"long-{seed}", seed=seed, steps=12000, **TINY)
    status, printed, _ = cornered("report runs")
    assert (status, "left out" in printed) == (0, False)
    short, long = (rows_of(runs / f"{x}-1/curve.csv")[-1]["steps"] for x in ("usual", "long"))
    assert {row["settings"]: row["seeds"] for row in rows_of(runs / "report/scores.csv")} == {
        f"ppo entropy=0.35 steps={short}": "4",
        f"ppo entropy=0.35 steps={long}": "2",
        "ppo entropy=0.5": "2",
    }


@pytest.mark.parametrize(
    ("lengths", "sizes"),  # each run's seed, steps and seconds
    [
        ([(1, 1000, 60), (2, 1000, 200)], [2]),  # --steps, on two machines
        ([(1, 1000, 60), (2, 700, 61)], [2]),  # --minutes, on a busy machine
        ([(1, 1000, 60), (2, 700, 42)], [1, 1]),
        ([(1, 1000, 60), (2, 100, 60)], [1, 1]),
        ([(1, 1000, 60), (2, 1000, 60), (1, 950, 57), (3, 950, 57)], [2, 2]),
    ],
)
def test_which_runs_count_as_equally_long(lengths, sizes):
    runs = [TrainingRun(Path(), "ppo", SMALL, seed, {}, {}, *end) for seed, *end in lengths]
    groups = grouped(runs)
    assert [len(group.runs) for group in groups] == sizes
    assert len({group.label for group in groups}) == len(sizes)


def report_on(monkeypatch, finals, **options):
    """`finals` has, for each value of a setting, each seed's win rates against its opponents."""

    def run(value, seed, rates):
        curves = {name: [Point(0, 0, 0.1), Point(9, 1, rate)] for name, rate in rates.items()}
        return TrainingRun(Path(), "ppo", SMALL, seed, {"x": value}, curves, 9, 1)

    runs = [run(value, *each) for value, seeds in finals.items() for each in enumerate(seeds)]
    monkeypatch.setattr(reports, "read_runs", lambda _: (runs, []))
    return reports.TrainingReport([], **options)


@pytest.mark.parametrize(
    ("a", "b", "opening"),
    [
        ([0.7] * 6, [0.6] * 6, "ppo x=a surely leads: it wins 70.0% against greedy, 10.0 points"),
        ([0.7] * 3, [0.6] * 3, "No settings surely lead: ppo x=a wins 70.0% against greedy, 10.0"),
        ([0.5, 0.9] * 3, [0.6] * 6, "No settings surely lead: ppo x=a wins 70.0%"),
        ([0.6, 0.8], [], "ppo wins 70.0% against greedy, with 2 seeds: from 60.0% to 80.0%."),
    ],
)
def test_a_report_opens_with_who_leads(monkeypatch, tmp_path, a, b, opening):
    finals = {k: [{"greedy": x, "easy": 0.9} for x in v] for k, v in {"a": a, "b": b}.items()}
    report = report_on(monkeypatch, finals)
    assert str(report).startswith(opening)
    assert f'"headline">{opening}' in report.save(tmp_path, []).read_text("utf-8")


def test_an_opponent_that_tells_no_runs_apart_gets_one_line(monkeypatch, tmp_path):
    finals = {x: [{"random": 1, "greedy": 0.7, "solver": 0}] for x in "ab"}
    for full, plots in (False, 2), (True, 6):
        report = report_on(monkeypatch, finals, full=full)
        page = report.save(tmp_path, "svg")
        assert len(list(tmp_path.glob("*.svg"))) == plots
        assert len(rows_of(tmp_path / "scores.csv")) == 6
        for text in str(report), page.read_text("utf-8"):
            assert "70.0% against greedy" in text
            assert ("against random: every run wins at least 100.0%" in text) != full
    assert "100.0% against random" in str(report_on(monkeypatch, {"a": [{"random": 1}]}))


def test_groups_and_opponents_can_be_renamed(cornered, runs):
    assert cornered("report runs --rename ppoentropy=0.5=Bold --rename random=Dice")[0] == 0
    for name in "scores", "curves":
        found = {(row["settings"], row["opponent"]) for row in rows_of(runs / f"report/{name}.csv")}
        assert found == {("Bold", "Dice"), ("ppo entropy=0.35", "Dice")}
    assert "against Dice" in (runs / "report/report.html").read_text("utf-8")
    for names, message in ("pop=A", "unknown"), ("ppoentropy=0.5=random", "share the name"):
        assert message in cornered(f"report runs --rename {names}")[2]


def stop_at_checkpoint(monkeypatch, number):
    save, count = loop.Loop._save, iter(range(1, 100))

    def save_and_stop(*arguments, **options):
        save(*arguments, **options)
        if next(count) == number:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop.Loop, "_save", save_and_stop)


def test_a_stopped_ppo_run_has_no_final_score_until_it_is_evaluated(cornered, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(evaluation, "_SECONDS_ALLOWED", -1e9)  # every opponent is too slow
        stop_at_checkpoint(patch, 1)
        with pytest.raises(KeyboardInterrupt):
            train_ppo(SMALL, out="run", steps=10**6, **TINY)
    weights = Path("run/policy.safetensors").read_bytes()
    assert "has no final score against random" in cornered("report run")[1]
    assert sorted(path.name for path in Path("run/report").glob("*.csv")) == ["curves.csv"]
    last = train_ppo(SMALL, out="run", steps=1, **TINY).curve()[-1]
    assert "Warning" not in cornered("report run")[1]
    (row,) = rows_of("run/report/scores.csv")
    assert int(row["steps"]) == last["steps"] > 0
    assert Path("run/policy.safetensors").read_bytes() == weights


def test_a_stopped_self_play_run_has_no_final_score_until_it_is_rated(cornered, monkeypatch):
    tiny = {"sims": 2, "width": 64, "decisions": 1024, "evaluation_games": 2, "progress": False}
    with monkeypatch.context() as patch:
        patch.setattr(loop, "_SECONDS_BETWEEN_SAVES", -1)
        stop_at_checkpoint(patch, 3)
        with pytest.raises(KeyboardInterrupt):
            train_selfplay("brainy:size=3", out="run", rounds=7, **tiny)
    assert "has no final score" in cornered("report run")[1]
    assert not Path("run/report/scores.csv").exists()
    train_selfplay("brainy:size=3", out="run", rounds=2, **tiny)
    assert "Warning" not in cornered("report run")[1]
    assert {row["steps"] for row in rows_of("run/report/scores.csv")} == {str(3 * 1024)}


def test_a_label_has_only_the_settings_that_its_network_has(cornered, runs):
    assert cornered(f"report runs {SAMPLES / 'training-1'} --out both")[0] == 0
    labels = {row["settings"] for row in rows_of("both/scores.csv")}
    assert labels == {
        "ppo network=conv",
        "ppo network=net entropy=0.5",
        "ppo network=net entropy=0.35",
    }


def test_a_copy_counts_once_and_an_unbegun_run_not_at_all(cornered, runs):
    shutil.copytree(runs / "bold-1", runs / "copy")
    shutil.rmtree(runs / "usual-4" / "checkpoint")
    assert cornered("report runs")[1].count("is left out") == 2
    assert sorted(row["seeds"] for row in rows_of(runs / "report/scores.csv")) == ["2", "3"]


def test_a_users_text_stays_text(cornered, runs):
    path = runs / "bold-1" / "training.json"
    settings = json.loads(path.read_text()) | {"opponents": ["<script>$x_^$\x1b[31m"]}
    path.write_text(json.dumps(settings), encoding="utf-8-sig")
    status, printed, _ = cornered("report runs")
    assert (status, "\x1b" in printed) == (0, False)
    page = (runs / "report" / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;$x_^$" in page
    assert "<script>$" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("runs --anchor random", "--anchor is for tournaments"),
        (f"runs {SAMPLES / 'tournament-1'} --out both", "make a report on each kind"),
        ("runs nowhere", "nowhere does not exist"),
        ("runs/bold-2", "damaged"),
    ],
)
def test_what_cannot_be_reported_is_an_error(cornered, runs, arguments, message):
    (runs / "bold-2" / "checkpoint" / "state.safetensors").write_bytes(b"spoilt")
    status, _, errors = cornered(f"report {arguments}")
    assert (status > 0, message in errors) == (True, True)


def own_curve(path, text):
    Path(path).parent.mkdir(parents=True)
    Path(path).write_text(text, encoding="utf-8")


def test_the_curve_of_someones_own_loop_is_compared_with_ours(cornered, runs):
    for seed, rate in (1, 0.9), (2, 0.8):
        rows = (f'{steps},random,{r},"{SMALL}"' for steps, r in ((5000, rate), (0, 0.5)))
        own_curve(
            f"runs/dqn/seed-{seed}/curve.csv", "\n".join(["steps,opponent,win_rate,game", *rows])
        )
    assert cornered("report runs")[0] == 0
    rows = {row["settings"]: row for row in rows_of(runs / "report/scores.csv")}
    assert (rows["dqn"]["seeds"], float(rows["dqn"]["iqm"])) == ("2", pytest.approx(0.85))
    assert len({row["rules"] for row in rows.values()}) == 1


@pytest.mark.representative
@pytest.mark.parametrize(
    "text",
    [
        "steps,win_rate\n0,0.5\n1000,0.75\n",
        "\ufeff Steps ; Win Rate;loss\r\n\r\n0; .5;9\r\n1e3;0.75;\r\n;;\r\n",
        "method\tsteps\twin_rate\tseed\nmine\t0\t0.5\t3\nMINE\t1000.0\t0.75\t3",
    ],
)
def test_two_columns_are_enough_however_they_are_saved(cornered, text):
    own_curve("mine/curve.csv", text)
    status, printed, _ = cornered("report mine")
    assert (status, printed.startswith("mine wins 75.0% against an opponent")) == (0, True)
    assert [path.stem[-5:] for path in Path("mine").rglob("*.png")] == ["steps"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must have one column 'steps'"),
        ("steps,reward\n1,2", "must have one column 'win_rate'"),
        ("steps,win_rate", "has no rows"),
        ("steps,win_rate\n1,75", "line 2: win_rate must be a number from 0 to 1"),
        ("steps,win_rate\n1,nan", "line 2: win_rate must be"),
        ("steps,win_rate\n1,000,0.5", "it has 3 cells"),
        ("steps,win_rate\n1,0.5\n1,0.6", "line 3: there is another row"),
        ("steps,win_rate,game\n1,0.5,rules.toml", "unknown game"),
    ],
)
def test_a_curve_that_cannot_be_read_names_the_cause(cornered, text, message):
    own_curve("mine/curve.csv", text)
    status, _, errors = cornered("report mine")
    assert (status, message in errors) == (1, True)
