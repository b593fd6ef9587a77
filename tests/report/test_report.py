import re

import numpy as np
import pandas as pd
import pytest

import adjbai
from adjbai.core.geometry.families import FAMILIES
from adjbai.report.notation import probability
from adjbai.report.terminal import print_summary
from adjbai.report.text.findings import findings
from tests.local_study import local_results
from tests.storage.support import released_store

HOSTILE = "=1+1 <script>[red]$\\nosuch{x}$ 50% a_b & #1"


@pytest.fixture(scope="module")
def results():
    return local_results(
        {
            "T": [2_000, 8_000, 20_000, 50_000],
            "delta": 0.2,
            "algorithms": ["adjacent-bai", {"name": "g-bai", "label": "_hidden"}],
            "arm_sets": {HOSTILE: {"family": "basis", "d": 2}, "circle": {"family": "circle", "K": 8}},
            "environments": {"calm": {"kind": "stationary"}, "pair": {"kind": "hard-pair"}},
        }
    )


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    return adjbai.write_report(results, tmp_path_factory.mktemp("report")).parent


def test_the_page_opens_with_the_finding_and_loads_nothing_else(folder):
    page = (folder / "index.html").read_text()
    assert re.search(
        r"<li>Adjacent-BAI&#39;s constant is [^<]*0.5 [^<]*18 times the 1/36", page[: page.index("<h2>")]
    )
    assert "scales with 1/H_Adjacent" in page
    assert [source[:22] for source in re.findall(r'src="([^"]*)', page)] == ["data:image/png;base64,"] * 4
    assert all((folder / link).is_file() for link in re.findall(r'href="([^"]*)', page))
    assert (folder / "errors.pdf").read_bytes().startswith(b"%PDF")


def test_names_stay_text(folder, results, capsys):
    assert "<script>" not in (folder / "index.html").read_text()
    assert "&lt;script&gt;" in (folder / "index.html").read_text()
    for name in ("constants.csv", "cells.csv"):
        assert set(pd.read_csv(folder / name)["arm_set"]) == {f"'{HOSTILE}", "circle"}
    latex = r"{=1+1 \textless{}script\textgreater{}[red]\$\textbackslash{}nosuch\{x\}\$ 50\% a\_b \& \#1}"
    assert latex in (folder / "constants.tex").read_text()
    assert "_hidden" in [text.get_text() for text in adjbai.figures.errors(results).legends[0].texts]
    print_summary(results, adjbai.summarize(results))
    assert HOSTILE in capsys.readouterr().out


def test_the_tables_hold_the_stored_numbers(folder, results):
    cells = pd.read_csv(folder / "cells.csv")
    np.testing.assert_allclose(cells["log_error"], results["log_error"].values.ravel())
    table = pd.read_csv(folder / "constants.csv").set_index(["arm_set", "algorithm", "environment"])
    row = adjbai.summarize(results).sel(arm_set="circle", algorithm="_hidden", environment="pair")
    assert table.loc["circle", "_hidden", "pair"]["constant"] == pytest.approx(row["constant"].item())


def test_curves_are_drawn_where_the_cells_are(results):
    one = results.sel(arm_set="circle", algorithm="adjacent-bai", environment="calm", delta=0.2)
    left, right = adjbai.figures.collapse(one).axes
    for axes, measure in [
        (adjbai.figures.errors(one).axes[0], "complexity"),
        (left, "complexity"),
        (right, "complexity_g"),
    ]:
        np.testing.assert_allclose(
            axes.lines[0].get_xydata()[:-1], np.c_[one["T"] / one[measure], one["log_error"]]
        )
    assert adjbai.figures.constants(one).axes[0].lines[0].get_xdata() == pytest.approx([0.5], abs=0.005)


def test_a_figure_says_what_it_leaves_out(results):
    crowded = results.isel(arm_set=[1] * 25).assign_coords(arm_set=[f"set {n}" for n in range(25)])
    assert adjbai.figures.collapse(crowded).get_suptitle() == "Showing 10 of 25 arm sets."


@pytest.mark.parametrize("arms", [[[1], [2]], FAMILIES["arc"](K=7, span=4), FAMILIES["cube"](d=3), np.eye(6)])
def test_hulls_show_every_edge(arms):
    figure = adjbai.figures.hull(arms)
    assert len(figure.axes) == 3
    assert len(figure.axes[0].lines[0].get_xdata()) == 3 * len(adjbai.adjacency(arms).edges)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_study_that_has_not_run_yet_has_a_report(results, tmp_path):
    pending = results.map(lambda values: values * np.nan if values.dtype.kind == "f" else values)
    pending["status"] = pending["status"].where(False, "pending")
    pending["trials"] = 0 * pending["trials"]
    page = adjbai.write_report(pending, tmp_path).read_text()
    assert "No constant could be fitted" in page
    assert "32 not run yet" in page


def test_a_violation_is_the_first_finding(results):
    slow = results.assign(log_error=-1.0, log_error_low=-1.1, log_error_high=-0.9).broadcast_like(results)
    assert "VIOLATED" in findings(slow, adjbai.summarize(slow))[0]


@pytest.mark.parametrize("name", ["index.html", "cells.csv"])
def test_users_own_files_are_not_replaced(results, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(adjbai.InputError, match="not part of a report"):
        adjbai.write_report(results.isel(arm_set=[1], environment=[0]), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_probabilities_below_the_smallest_float():
    assert [probability(np.log(0.25)), probability(np.log(3) - 900 * np.log(10))] == ["0.25", "3.0e-900"]


@pytest.mark.parametrize("keys", [{}, {"tolerance": 1e-6}])
def test_hair_thin_edges_are_named_until_a_tolerance_removes_them(keys):
    cube = {"arms": FAMILIES["cube"](d=3) + np.random.default_rng(0).uniform(-5e-7, 5e-7, (8, 3))} | keys
    found = local_results(
        {
            "T": 1000,
            "delta": 0.1,
            "arm_sets": {"cube": cube},
            "environments": {"e": {"kind": "custom", "theta": [1, 2, 3]}},
        }
    )
    assert (found["complexity"].item() * 0.01 == pytest.approx(4, rel=1e-4)) == bool(keys)
    assert any("hair-thin" in text for text in findings(found, adjbai.summarize(found))) != bool(keys)


def test_the_hulls_of_a_store_are_drawn_from_its_path_too(tmp_path):
    store = released_store("format-2", tmp_path)
    by_path, by_results = (adjbai.figures.hulls(one) for one in (store, adjbai.open_results(store)))
    assert [axes.get_title() for axes in by_path.axes] == [axes.get_title() for axes in by_results.axes]
