"""Tables as CSV, as LaTeX and for the terminal. Users' text stays text in all three."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console, Group
from rich.table import Column, Table
from rich.text import Text

from cornered.engine.util.printing import printable

_TEXT_WIDTH = 200
# A spreadsheet may split at semicolons or tabs. It then overlooks our quotes, also at line ends.
_BEFORE_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@])')
_LATEX = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    # Bare, these would be read as arguments of the line break before them, or join into ligatures.
    | {special: f"{{{special}}}" for special in "[]*"}
    | {"-": "-{}", ",": ",{}", '"': r"\texttt{\char34}"}
    | {
        special: f"\\text{name}{{}}"
        for special, name in {
            "\\": "backslash",
            "~": "asciitilde",
            "^": "asciicircum",
            "<": "less",
            ">": "greater",
            "|": "bar",
            "'": "quotesingle",
            "`": "asciigrave",
        }.items()
    }
)
_LATEX_FIGURES = str.maketrans({"%": r"\%", "-": "$-$", "+": "$+$"})


class TextTable(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the first ones; the rest hold figures


def csv_bytes(rows: Sequence[Mapping[str, object]]) -> bytes:
    """A file that spreadsheets open safely. The BOM tells Excel that it is UTF-8."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    if columns:
        writer = csv.writer(text)
        writer.writerow(map(_csv_cell, columns))
        writer.writerows([_csv_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def _csv_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if isinstance(value, list | tuple):
        value = " | ".join(map(str, value))
    return _BEFORE_FORMULA.sub("'", value) if isinstance(value, str) else value


def latex_bytes(table: TextTable) -> bytes:
    """A `tabular` to `\\input`. It needs the package booktabs."""
    split = table.text_columns

    def line(cells: Sequence[str]) -> str:
        texts = [cell.translate(_LATEX) for cell in cells[:split]]
        return " & ".join(texts + [c.translate(_LATEX_FIGURES) for c in cells[split:]]) + r" \\"

    columns = "l" * split + "r" * (len(table.headings) - split)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(table.headings), r"\midrule"]
    lines += [*map(line, table.rows), r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines).encode()


def terminal_table(table: TextTable) -> Table:
    split = table.text_columns
    laid_out = Table(
        *(Column(heading, overflow="fold") for heading in table.headings[:split]),
        *(Column(heading, justify="right", no_wrap=True) for heading in table.headings[split:]),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        collapse_padding=True,
    )
    for row in table.rows:
        laid_out.add_row(*(Text(printable(cell)) for cell in row))
    return laid_out


def plain_text(content: Group) -> str:
    text = io.StringIO()
    Console(file=text, width=_TEXT_WIDTH, color_system=None, force_jupyter=False).print(content)
    # Plain hyphens survive any encoding that the output may have.
    lines = text.getvalue().replace("─", "-").splitlines()
    return "\n".join(line.rstrip() for line in lines)
