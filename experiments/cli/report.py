"""`cornered report`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cornered.engine.util.errors import CorneredError
from cornered.engine.util.printing import counted


def report(
    folders: Annotated[
        list[str],
        Argument(metavar="DIR...", help="Tournaments or training runs, or folders that hold them."),
    ],
    out: Annotated[
        str | None,
        Option(metavar="FOLDER", help="[default: DIR/report, or ./report for several]"),
    ] = None,
    anchor: Annotated[
        str | None,
        Option(
            metavar="LABEL",
            help="The agent that is rated 0.  [default: a gauntlet's opponent, or a middling one]",
        ),
    ] = None,
    rename: Annotated[
        list[str] | None,
        Option(metavar="LABEL=NAME", help="Show a label under another name; repeat for more."),
    ] = None,
    compare: Annotated[
        tuple[str, str] | None,
        Option(metavar="A B", help="Compare two entrants of a gauntlet on the deals they shared."),
    ] = None,
    assume_same: Annotated[
        bool,
        Option("--assume-same", help="Merge agents that share their label and their options."),
    ] = False,
    formats: Annotated[
        list[str] | None,
        Option("--format", metavar="png,svg,pdf", help="Of the plots.  [default: png]"),
    ] = None,
    full: Annotated[
        bool,
        Option("--full", help="Also plot a sweep's rule sets, and opponents that all runs beat."),
    ] = False,
) -> None:
    """Merge runs, finished or not, into a page, plots and tables."""
    from cornered.experiments.report import read_report
    from cornered.experiments.report.saving import checked_folder, checked_formats, default_folder

    folder = checked_folder(default_folder(folders) if out is None else out)
    kinds = checked_formats(formats or "png")
    if training_runs := _training_runs(folders):
        from cornered.experiments.training.report import TrainingReport

        for flag, value in {"anchor": anchor, "compare": compare}.items():
            if value is not None:
                raise CorneredError(f"--{flag} is for tournaments, and these are training runs")
        compared = TrainingReport(training_runs, rename or (), full=full)
        print(compared, flush=True)
        page, labels = compared.save(folder, kinds), compared.labels
    else:
        merged = read_report(folders, anchor=anchor, rename=rename or (), assume_same=assume_same)
        leads = merged.compare(*compare) if compare else []
        print(merged, *map(_lead_text, leads), sep="\n\n", flush=True)
        page = merged.save(folder, formats=kinds, full=full)
        labels = [row["agent"] for row in merged.standings()]
    print(f"\nSaved {page}, with the plots and tables beside it")

    from cornered.experiments.common.plotting import undrawable

    if letters := undrawable("".join(labels)):
        print(
            f"Warning: No installed font has {letters[:20]}, so PNG and PDF plots show boxes. "
            "The page and SVG plots keep the text."
        )


def _lead_text(row: dict[str, Any]) -> str:
    lead, low, high = (f"{100 * row[key]:+.1f}" for key in ("difference", "low", "high"))
    return (
        f"{row['agent']} minus {row['other']} in {row['rules']}: {lead} points of win rate "
        f"(95% interval: {low} to {high}), on {counted(row['deals'], 'shared deal')}"
    )


def _training_runs(folders: list[str]) -> list[Path]:
    """Each once. There are none if the folders hold a tournament, since it then has the report."""
    from cornered.engine.util.files import as_path
    from cornered.experiments.report.runs import folders_with
    from cornered.experiments.tournament.store import GAMES, SETTINGS

    tops = [as_path(folder) for folder in folders]
    found = {
        top: folders_with(["training.json", "selfplay.json", "curve.csv"], top) for top in tops
    }
    runs = {run.resolve(): run for each in found.values() for run in each}
    if not runs:
        return []
    others = [top for top in tops if folders_with([GAMES], top) or (top / SETTINGS).exists()]
    if others == tops:
        print("Training runs are left out. To report on them, name only their folders.\n")
        return []
    if others:
        raise CorneredError(
            f"{others[0]} holds a tournament, and other folders hold training runs; "
            "make a report on each kind"
        )
    for top in tops:
        if not found[top]:
            raise CorneredError(
                f"there is no training run in {top}" if top.exists() else f"{top} does not exist"
            )
    return [runs[place] for place in sorted(runs)]
