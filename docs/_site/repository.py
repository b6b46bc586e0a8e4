"""MkDocs hooks that bring files from outside docs/ into the site, and point links at them.

Pages are written for GitHub, where a link can lead to any file of the repository. In the site, the
README and the changelog are pages, and any other file that a page links to is shown as a listing.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).parents[2]
PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
SOURCES = {page: source for source, page in PAGES.items()}
LINK = re.compile(r"(?<=\]\()(?!\w+:|/)[^)#\s]+")


def on_files(files, config):
    for source, page in PAGES.items():
        files.append(File.generated(config, page, abs_src_path=str(ROOT / source)))
    linked = {
        _target(link, page.src_uri)
        for page in files.documentation_pages()
        for link in LINK.findall(page.content_string)
    }
    for path in sorted(linked):
        if _place(path).startswith("source/") and (ROOT / path).is_file():
            text, language = (ROOT / path).read_text("utf-8"), Path(path).suffix[1:]
            listing = f"---\nsearch: {{exclude: true}}\n---\n# {path}\n\n````{language}\n{text}````"
            hidden = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, _place(path), content=listing, inclusion=hidden))


def on_page_markdown(markdown, page, **_):
    here = page.file.src_uri

    def relink(link):
        return posixpath.relpath(_place(_target(link[0], here)), posixpath.dirname(here) or ".")

    # Every second piece is code, in which `table[i](x)` is no link.
    pieces = re.split(r"(```.*?```|`[^`]*`)", markdown, flags=re.DOTALL)
    pieces[::2] = [LINK.sub(relink, prose) for prose in pieces[::2]]
    return markdown if here.startswith("source/") else "".join(pieces)


def _target(link, page):
    """Return the path in the repository to which a page's link leads."""
    folder = posixpath.dirname(SOURCES.get(page, f"docs/{page}"))
    return posixpath.normpath(posixpath.join(folder, link))


def _place(path):
    """Return where a path of the repository is in the site."""
    if path.startswith("docs/") and not path.endswith(".py"):
        return path.removeprefix("docs/")
    # MkDocs leaves out any name that starts with a dot.
    return PAGES.get(path, f"source/{path.lstrip('.')}.md")


def on_page_content(html, page, **_):
    """Fail on a docstring whose sections were not understood, and so run together as prose."""
    if section := re.search(r"<p>(Args|Returns|Examples):\s", html):
        raise PluginError(f"{page.file.src_uri} shows a docstring's {section[1]} as prose")
