"""The command, the page, the plots and the tables."""

import base64
import csv
import json
import re
import shutil
import warnings
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from cornered.engine import CorneredError
from cornered.experiments import report as reports
from cornered.experiments.cli import main
from cornered.experiments.report import (
    plot_heat_map,
    plot_ratings,
    plot_sweep,
    plot_win_rates,
    read_report,
)

from support.made_up import by_alphabet, edit_games, write_run
from support.paths import SAMPLES

pytestmark = pytest.mark.slow

LABELS = ["<b>", "$x_1", "$x_1$", "[red]", "=1+1", "_a", "a&b\\%", "棋"]
PLOTS = ["win_rates", "ratings", "head_to_head", "seats", "lengths", "times"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), set(), []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.add(data)


def texts_in(svg):
    return {node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")}


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["report", *map(str, arguments)])
    return stop.value.code


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A sweep whose agents' file would leave a mark if it were imported."""
    top = tmp_path_factory.mktemp("awkward")
    (top / "bot.py").write_text(f"open({str(top / 'imported')!r}, 'w').close()")
    agents = {label: {"spec": f"{top / 'bot.py'}::Bot"} for label in LABELS}
    for width in 5, 6:
        write_run(top / f"width={width}", agents, game=f"brainy:width={width}", deals=3)
    progress = {"format": 1, "withdrawn": {"<i>": "<script>\x1b[31m"}}
    (top / "width=5" / "progress.json").write_text(json.dumps(progress))
    assert (
        command(top, "--format", "SVG, pdf", "--format", "png", "--anchor", "$x_1$", "--full") == 0
    )
    return top / "report"


def test_every_plot_is_written_in_every_format(awkward):
    for stem in [*(f"brainy-width-6-{plot}" for plot in PLOTS), "sweep-brainy-width"]:
        assert (awkward / f"{stem}.png").read_bytes().startswith(b"\x89PNG")
        assert texts_in((awkward / f"{stem}.svg").read_bytes())
        pdf = (awkward / f"{stem}.pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf


def test_no_agent_is_imported(awkward):
    assert not (awkward.parent / "imported").exists()


def test_the_page_stands_alone_and_keeps_text_as_text(awkward):
    page = Page(awkward / "report.html")
    assert page.texts >= set(LABELS)
    assert r"Withdrawn: <i>: <script>\x1b[31m" in page.texts
    assert not page.tags & {"b", "i", "script", "link"}
    images = [link for link in page.links if not link.startswith("#")]
    assert len(images) == 2 * len(PLOTS) + 1
    for image in images:
        assert texts_in(base64.b64decode(image.removeprefix("data:image/svg+xml;base64,")))


def test_labels_stay_text_in_plots(awkward):
    for plot in "win_rates", "ratings", "times":
        assert texts_in((awkward / f"brainy-width-5-{plot}.svg").read_bytes()) >= set(LABELS)
    assert texts_in((awkward / "sweep-brainy-width.svg").read_bytes()) >= set(LABELS)
    matrix = texts_in((awkward / "brainy-width-5-head_to_head.svg").read_bytes())
    assert {text.split()[0] for text in matrix if text} >= set(LABELS)


def test_labels_stay_text_in_tables(awkward):
    with (awkward / "standings.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["agent"] for row in rows} == set(LABELS) - {"=1+1"} | {"'=1+1"}
    report = read_report(awkward.parent)
    assert [float(row["low"]) for row in rows] == [row["low"] for row in report.standings()]

    latex = (awkward / "brainy-width-5-win_rates.tex").read_text(encoding="utf-8")
    assert {line.split(" & ")[0] for line in latex.splitlines()[4:-2]} == {
        r"\textless{}b\textgreater{}",
        r"\$x\_1",
        r"\$x\_1\$",
        "{[}red{]}",
        "=1+1",
        r"\_a",
        r"a\&b\textbackslash{}\%",
        "棋",
    }
    assert not re.search(r"(?<!\\)%", latex)
    assert set(str(report).split()) >= set(LABELS)
    assert "\x1b" not in str(report)


@pytest.mark.parametrize(("agents", "games"), [(2, 0), (2, 1), (20, None)])
def test_labels_fit_and_never_overlap(tmp_path, agents, games):
    labels = [f"{'student/' * (n % 3 * 20)}{n}" for n in range(agents)]
    run = write_run(tmp_path / "run", labels, deals=1, winners=by_alphabet)
    report = read_report(edit_games(run, lambda lines: lines[:games]))
    pyplot.switch_backend("agg")
    for plot in PLOTS:
        ax = getattr(reports, f"plot_{plot}")(report)
        ax.figure.draw_without_rendering()
        pyplot.close(ax.figure)
        if plot != "lengths":
            boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
            assert len(boxes) == (0 if games == 0 else 2 if plot == "seats" else agents)
            assert all(box.count_overlaps(boxes) == 1 and box.x0 >= 0 for box in boxes)


def test_long_labels_keep_what_tells_them_apart(tmp_path):
    labels = [f"{'runs/' * 20}seed={seed}{'/last' * 20}" for seed in (1, 2)]
    ax = plot_win_rates(read_report(write_run(tmp_path / "run", labels)), Figure().subplots())
    texts = " ".join(label.get_text() for label in ax.get_yticklabels())
    assert sorted(re.findall(r"seed=\d", texts)) == ["seed=1", "seed=2"]


def test_a_letter_that_the_font_lacks_comes_from_another(tmp_path):
    label = "\N{SCRIPT SMALL G}"  # in STIX, which comes with Matplotlib, but not in DejaVu
    ax = plot_win_rates(read_report(write_run(tmp_path / "run", [label, "b"])), Figure().subplots())
    with warnings.catch_warnings(record=True, action="always") as missing:
        ax.figure.savefig(tmp_path / "plot.png")
    assert not missing


def test_a_letter_that_no_font_has_is_named(tmp_path, monkeypatch, capsys):
    fonts = [font for font in fontManager.ttflist if font.name == "DejaVu Sans"]
    monkeypatch.setattr(fontManager, "ttflist", fonts)
    assert command(write_run(tmp_path / "run", ["碁", "b"])) == 0
    assert "No installed font has 碁" in capsys.readouterr().out


def test_many_rule_sets_get_their_tables_and_only_the_sweep_is_plotted(tmp_path):
    for turns in range(25):
        write_run(tmp_path / str(turns), game=f"brainy:max_turns={turns}", deals=2)
    page = read_report(tmp_path).save(tmp_path / "report", full=True)
    assert [file.name for file in page.parent.glob("*.png")] == ["sweep-brainy-max_turns.png"]
    assert len(list(page.parent.glob("*ratings.tex"))) == 25
    assert "only the swept options are plotted" in page.read_text(encoding="utf-8")


def test_a_sweep_of_three_options_shows_their_effects_and_little_else(tmp_path):
    specs = [f"uct:c={c},sims={sims}" for c in (1, 2) for sims in (10, 30, 100)]
    agents = {spec: {"spec": spec} for spec in [*specs, "greedy"]}
    gauntlet = {"against": ["greedy"], "play": [("greedy", spec) for spec in specs], "deals": 100}
    for size in 5, 7:
        write_run(tmp_path / str(size), agents, game=f"brainy:size={size}", seed=size, **gauntlet)
    report = read_report(tmp_path)
    page = report.save(tmp_path / "report", formats="svg")
    assert sorted(file.stem for file in page.parent.glob("*.svg")) == [
        *(f"heat-map-uct-c-{c}-by-size-and-sims" for c in (1, 2)),
        *("sweep-brainy-size", "sweep-uct-c", "sweep-uct-sims"),
    ]
    assert len(list(page.parent.iterdir())) == 20
    rows = [row for row in report.standings() if not row["is_opponent"]]
    low, high = 100 * min(row["low"] for row in rows), 100 * max(row["high"] for row in rows)
    for option in "size", "c", "sims":
        bottom, top = plot_sweep(report, Figure().subplots(), option=option).get_ylim()
        assert low - 3 < bottom <= low < high <= top < high + 3
    plot_heat_map(report, Figure().subplots(), name="uct, size=5 by c and sims")


def test_plots_draw_the_figures_on_the_given_axes(awkward):
    report = read_report(awkward.parent)
    left, right = Figure().subplots(1, 2)
    assert plot_ratings(report, left, rules="brainy:width=6") is left
    rows = [row for row in report.ratings() if row["rules"] == "brainy:width=6"]
    assert [label.get_text() for label in left.get_yticklabels()] == [r["agent"] for r in rows]
    drawn = [list(line.get_xdata()) for line in left.lines]
    assert all([row["low"], row["high"]] in drawn and [row["elo"]] in drawn for row in rows)

    plot_sweep(report, right, option="Width")
    line = right.get_legend().get_texts()[0].get_text()
    points = [[r["value"], 100 * r["win_rate"]] for r in report.sweeps() if r["line"] == line]
    assert right.lines[0].get_xydata().tolist() == points


def test_a_plot_says_what_it_needs(awkward):
    report, single = read_report(awkward.parent), read_report(SAMPLES / "tournament-1")
    for call, message in [
        (lambda: plot_win_rates(report), "choose with rules= from 'brainy:width=5'"),
        (lambda: plot_win_rates(report, rules="brainy:width=7"), "unknown rules"),
        (lambda: plot_win_rates("runs/first"), "what read_report returns"),
        (lambda: plot_win_rates(single, Figure()), "one Matplotlib Axes"),
        (lambda: plot_sweep(single), "no option varies"),
    ]:
        with pytest.raises(CorneredError, match=message):
            call()


@pytest.mark.representative
def test_a_report_replaces_an_earlier_one_and_nothing_else(tmp_path):
    shutil.copy(SAMPLES / "report-contents-format-1.json", tmp_path / "contents.json")
    for name in "ratings.png", "report.html", "notes.txt":
        (tmp_path / name).write_text("old")
    page = read_report(write_run(tmp_path / "run", deals=0)).save(tmp_path)
    assert "No game has been played" in page.read_text(encoding="utf-8")
    assert not (tmp_path / "ratings.png").exists()
    assert (tmp_path / "notes.txt").read_text() == "old"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "."], "already has report.html, which no report wrote"),
        (["--out", "new.html"], "out must be a folder"),
        (["--format", "jpg"], "unknown format 'jpg'"),
        (["--anchor", "nobody"], "unknown anchor"),
        (["missing"], "missing does not exist"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    Path("report.html").write_text("mine")
    run = write_run(tmp_path / "run", deals=0)
    before = sorted(tmp_path.rglob("*"))
    assert command(run, *flags) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(tmp_path.rglob("*")) == before
    assert Path("report.html").read_text() == "mine"
