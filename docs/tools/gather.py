"""Gathers the site's sources in build/manual: the pages, and the files outside docs/ that they link to.

A link such as ``../examples/paper.toml`` works in the repository. In the site it leads to a page that shows
the file. Zensical reads only one folder, and has no hook through which pages could be added.
"""

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
GATHERED = ROOT / "build" / "manual"
OUTSIDE_LINK = re.compile(r"\]\(\.\./([^)#]+)")
LANGUAGES = {".py": "python", ".toml": "toml", ".yaml": "yaml", ".cff": "yaml"}


def gather() -> None:
    shutil.rmtree(GATHERED, ignore_errors=True)
    shutil.copytree(ROOT / "docs", GATHERED, ignore=shutil.ignore_patterns("tools"))
    for page in GATHERED.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        for target in OUTSIDE_LINK.findall(text):
            copy = GATHERED / _address(target)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(_content(target), encoding="utf-8")
        page.write_text(OUTSIDE_LINK.sub(lambda link: f"]({_address(link[1])}", text), encoding="utf-8")


def _is_copied(target: str) -> bool:
    """A notebook is offered for download, and Markdown is a page already."""
    return target.endswith((".ipynb", ".md"))


def _address(target: str) -> str:
    return f"repository/{target}" if _is_copied(target) else f"repository/{target}.md"


def _content(target: str) -> str:
    path = ROOT / target
    if _is_copied(target):  # The changelog links to docs/, whose pages lie one folder above its copy.
        return path.read_text(encoding="utf-8").replace("](docs/", "](../")
    shown = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    return f"# {target}\n\n" + "\n".join(map(_code_block, shown))


def _code_block(file: Path) -> str:
    language = LANGUAGES.get(file.suffix, "text")
    return f'```{language} title="{file.name}"\n{file.read_text(encoding="utf-8")}```\n'


if __name__ == "__main__":
    gather()
