"""Sphinx's settings. Its source folder is the repository, so that links may leave docs/."""

import re

from sphinx.application import Sphinx

project = html_title = "Cornered"
extensions = ["myst_parser"]
root_doc = "docs/README"
include_patterns = ["CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "build", "runs", "site"]
myst_heading_anchors = 3
html_theme = "furo"
html_show_copyright = False


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """The sidebar follows the sections of the index, which then stays plain Markdown."""
    if page == root_doc:
        for section in source[0].split("\n## ")[1:]:
            pages = "\n".join(re.findall(r"\]\(([^)#]+)\.md\)", section))
            title = section.splitlines()[0]
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{pages}\n```\n"


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
