"""The manual's examples run as they stand, and its links lead somewhere."""

import re
import tomllib
from pathlib import Path

import pytest

from adjbai.inputs.study_file import load_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


# The pages on experiments, plug-ins and results need files or servers, and are run with those features.
@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{n}.md" for n in ("designs", "geometry", "methods", "paper"))]
)
def test_python_examples_run(page):
    assert blocks(page, "python")
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.parametrize("page", ["README.md", "docs/studies.md"])
def test_example_studies_load(page):
    (text,) = blocks(page, "toml")
    assert load_study(tomllib.loads(text)).arm_sets


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
