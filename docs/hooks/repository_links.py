"""Brings into the site the files outside docs/ that the manual links to, such as the examples.

A link such as ``../examples/paper.toml`` works in the repository. In the site it leads to a page that shows
the file. These functions are MkDocs hooks.
"""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parents[2]
OUTSIDE_LINK = re.compile(r"\]\(\.\./([^)#]+)")
LANGUAGES = {".py": "python", ".toml": "toml", ".yaml": "yaml", ".cff": "yaml"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    targets = {
        target for page in files.documentation_pages() for target in OUTSIDE_LINK.findall(page.content_string)
    }
    for target in sorted(targets):
        files.append(
            File.generated(
                config, _address(target), content=_content(target), inclusion=InclusionLevel.NOT_IN_NAV
            )
        )
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return OUTSIDE_LINK.sub(lambda link: f"]({_address(link[1])}", markdown)


def _is_copied(target: str) -> bool:
    """A notebook is offered for download, and Markdown is a page already."""
    return target.endswith((".ipynb", ".md"))


def _address(target: str) -> str:
    return f"repository/{target}" if _is_copied(target) else f"repository/{target}.md"


def _content(target: str) -> str:
    path = ROOT / target
    if _is_copied(target):
        return path.read_text(encoding="utf-8")
    shown = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    return f"# {target}\n\n" + "\n".join(map(_code_block, shown))


def _code_block(file: Path) -> str:
    language = LANGUAGES.get(file.suffix, "text")
    return f'```{language} title="{file.name}"\n{file.read_text(encoding="utf-8")}```\n'
