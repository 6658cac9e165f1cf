"""A MkDocs hook for links that leave docs/, which work on a code host but not in the site.

A linked Python, TOML or Markdown file becomes a page under files/. Other such links become text.
"""

import logging
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
LINK = re.compile(r"\[([^\]]+)\]\((\.\./[^)#]+)[^)]*\)")
LANGUAGES = {".md": "markdown", ".py": "python", ".toml": "toml"}

log = logging.getLogger("mkdocs.hooks.outside_links")


def outside_target(link, file):
    """The linked path relative to the repository, or None if it is in docs/."""
    path = ((DOCS / file.src_uri).parent / link[2]).resolve()
    return None if path.is_relative_to(DOCS) else path.relative_to(ROOT)


def page_of(target):
    # MkDocs leaves out paths with a part that begins with a dot.
    return f"files/{target.as_posix().lstrip('.')}.md"


def on_files(files, config):
    targets = {
        outside_target(link, file)
        for file in files.documentation_pages()
        for link in LINK.finditer(file.content_string)
    }
    for target in sorted(targets - {None}):
        if not (ROOT / target).exists():
            log.warning("A page links to %s, which does not exist.", target)
        elif language := LANGUAGES.get(target.suffix):
            code = (ROOT / target).read_text(encoding="utf-8")
            text = f"# `{target.as_posix()}`\n\n````{language}\n{code}````\n"
            files.append(File.generated(config, page_of(target), content=text))
    return files


def on_page_markdown(markdown, page, config, files):
    def rewritten(link):
        target = outside_target(link, page.file)
        if target is None:
            return link[0]
        if files.get_file_from_path(page_of(target)) is None:
            return link[1]
        return f"[{link[1]}]({'../' * page.file.src_uri.count('/')}{page_of(target)})"

    return LINK.sub(rewritten, markdown)
