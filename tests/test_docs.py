"""The manual's examples run as they stand, and its links lead somewhere."""

import re
import tomllib
from pathlib import Path

import pytest

import adjbai
from adjbai.study_file.loading import load_study
from tests.storage.support import MIXED_STUDY, released_store, run_here
from tests.walkthrough import agree, follow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


# These pages need files or servers. Those on experiments and plug-ins are run with their features' tests,
# and .ci/wheel follows the tutorial in a fresh installation.
RUN_APART = {"comparing.md", "experiments.md", "plugins.md", "results.md", "tutorial.md"}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in RUN_APART and blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})


def test_the_examples_on_reading_results_run(tmp_path, monkeypatch):
    """The page's first example starts a run, and is among the tests of the flows."""
    _, *examples = blocks("docs/results.md", "python")
    study = {
        "T": [100, 200, 400],
        "delta": 0.3,
        "algorithms": ["adjacent-bai", "p1-rage"],
        "arm_sets": {"circle": {"family": "circle", "K": [4, 8]}},
        "environments": {"wave": {"kind": "sinusoid", "amplitude": [0.1, 0.2], "period": [10, 20]}},
        "trials": {"count": 50, "shares": True},
    }
    for name in ("new", "revised"):
        (tmp_path / name).mkdir()
    run_here(tmp_path / "new" / "study.zarr", study)
    old_store = released_store("format-1-mixed", tmp_path).rename(tmp_path / "revised" / "study.zarr")
    run_here(old_store, MIXED_STUDY, most_cells=0)
    for example in examples:
        monkeypatch.chdir(tmp_path / ("revised" if "superseded" in example else "new"))
        exec(example, {"adjbai": adjbai, "results": adjbai.open_results("study.zarr")})


@pytest.mark.verify
def test_the_comparison_on_random_instances_ends_in_a_table(stack, tmp_path):
    follow(ROOT / "docs" / "comparing.md", tmp_path, stack.env)
    assert "{T/H} & {adjacent-bai} & {gse}" in (tmp_path / "means.tex").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [
        ("calm 2,000 0.00051* 2e-22", True),
        ("calm 2,000 0.00046 5e-23", False),
        ("calm 2,500 0.00046* 5e-23", False),
        ("calm 2,000 0.0012* 5e-23", False),
        ("calm 2,000 0.00046* 5e-20", False),
    ],
)
def test_shown_output_may_differ_only_by_sampling_error(printed, agrees):
    assert agree("calm  2,000  0.00046*  5e-23", printed) == agrees


def test_the_site_has_every_page_in_its_navigation():
    listed = re.findall(r"(?m) (\w+\.md)$", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"(?m)^::: adjbai\.(\w+)$", page)) == sorted(adjbai.__all__)


@pytest.mark.parametrize("page", ["README.md", "docs/studies.md"])
def test_example_studies_load(page):
    (text,) = blocks(page, "toml")
    assert load_study(tomllib.loads(text)).arm_sets


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
