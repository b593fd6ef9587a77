"""Tables for a paper hold the results' own numbers, and compile in one column and in two."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import adjbai
from tests.core.study.test_comparison import counted
from tests.local_study import local_results

HOSTILE = r"[1] *50% a_b & $\x{#} ε≥2e-05"
STUDY = {
    "T": [100, 200, 400, 800],
    "delta": 0.3,
    "algorithms": [
        "adjacent-bai",
        {"name": "static", "design": "uniform", "order": "independent", "estimator": "ips", "label": HOSTILE},
    ],
    "arm_sets": {"basis": {"family": "basis", "d": [2, 3, 10]}},
    "environments": {"calm": {"kind": "stationary"}, "turn": {"kind": "switch", "amplitude": 2}},
}


@pytest.fixture(scope="module")
def results():
    return local_results(STUDY)


def body(latex):
    """The cells below the headings."""
    lines = latex.partition("\\midrule\n")[2].partition("\\bottomrule")[0].splitlines()
    return [re.split(r"(?<!\\)&", line.removesuffix(r"\\")) for line in lines]


def numbers(cell):
    cell = re.sub(r" \\times 10\^\{(-?\d+)\}", r"e\1", cell)
    return [float(one) for one in re.findall(r"\d[\d.]*(?:e-?\d+)?", re.sub(r"(?<=\d),(?=\d)", "", cell))]


def test_each_error_stands_at_its_labels_inside_its_interval(results):
    latex = adjbai.table(results, rows=["d", "T"], columns=["environment", "algorithm"], intervals=True)
    assert r"& & \multicolumn{2}{c}{calm} & \multicolumn{2}{c}{turn} \\" in " ".join(latex.split())
    assert r"\cmidrule(lr){3-4} \cmidrule(lr){5-6}" in latex
    rows = body(latex)
    assert [numbers(row[0] + row[1]) for row in rows] == [[d, T] for d in (2, 3, 10) for T in STUDY["T"]]
    cells = results.squeeze().transpose("arm_set", "T", "environment", "algorithm")
    exact = np.exp([cells[f"log_error{end}"].values.reshape(12, 4) for end in ("", "_low", "_high")])
    centre, low, high = np.moveaxis([[numbers(cell) for cell in row[2:]] for row in rows], 2, 0)
    np.testing.assert_allclose([centre, low, high], exact, rtol=0.01)
    assert (low <= exact[1]).all() and (exact[2] <= high).all()


def test_all_numbers_or_none_have_a_power_of_ten(results):
    calm = results.sel(environment="calm")
    deep, shallow = (body(adjbai.table(one, digits=2)) for one in (calm, calm.sel(T=100)))
    assert all(re.search(r"\$\d\.\d \\times 10", cell) for row in deep for cell in row[2:])
    assert all(re.search(r"\{0\.0*[1-9]\d\}", cell) for row in shallow for cell in row[1:])


@pytest.mark.parametrize("value, best", [("error", min), ("regret", min), ("constant", max)])
def test_the_significantly_best_is_bold_in_a_row_or_in_a_column(value, best):
    algorithms = [{"name": "static", "weights": [8, 1], "label": "skewed"}, "adjacent-bai"]
    arm_sets = {"ab": {"family": "basis", "d": 2}}
    results = local_results({"T": STUDY["T"], "delta": 0.3, "algorithms": algorithms, "arm_sets": arm_sets})
    across = body(adjbai.table(results, value=value))
    for row in across:
        assert [r"\textbf" in cell for cell in row[-2:]] == [False, True]
        assert best(numbers(cell) for cell in row[-2:]) == numbers(row[-1])
    down = adjbai.table(results, "algorithm", "delta" if value == "constant" else "T", value)
    assert ["".join(row).count(r"\textbf") for row in body(down)] == [0, len(across)]


def test_no_tie_is_bold_and_no_row_that_lacks_a_result():
    results = counted(np.array([[[100, 105, 900], [100, 500, 900], [100, 500, 900]]]), 1000)
    results["status"].values.flat[-1] = "pending"
    rows = body(adjbai.table(results))
    assert ["".join(row).count(r"\textbf") for row in rows] == [0, 1, 0]
    assert "unfinished" in rows[2][-1]


def test_bounds_and_unsure_values_keep_their_marks(results):
    latex = adjbai.table(counted(np.array([[[0, 500]]]), 1000))
    assert body(latex)[0][0].strip() == r"\textbf{\textless{}0.00369}"
    assert "is an upper limit" in latex
    assert "?" in body(adjbai.table(counted(np.reshape([1, 2, 297], (3, 1, 1)), 10**6, instances=True)))[0][0]
    summary = adjbai.summarize(results.isel(arm_set=0, environment=0))
    wide = summary.assign(constant_high=2 * summary["constant_high"])
    assert [adjbai.table(one, value="constant").count("?}") for one in (summary, wide)] == [0, 2]


def test_an_error_below_the_smallest_float_keeps_its_digits(results):
    deep = results.isel(arm_set=0, environment=0, algorithm=0, T=0).copy(deep=True)
    for end in ("", "_low", "_high"):
        deep[f"log_error{end}"].values[...] = np.log(2.5) - 1000 * np.log(10)
    assert r"$2.50 \times 10^{-1000}$" in adjbai.table(deep)


def test_any_variable_of_the_cells_or_the_summary_makes_a_table(results):
    cells = results.sel(T=100, algorithm="adjacent-bai", environment="calm")
    complexities = body(adjbai.table(cells, "delta", "d", "complexity"))
    np.testing.assert_allclose(
        numbers(" ".join(complexities[0][1:])), 2 * np.array([2, 3, 10]) / 0.09, rtol=0.005
    )
    for value in [*results, *adjbai.summarize(results)]:
        assert body(adjbai.table(results.isel(arm_set=[0]), value=value)), value


def test_instances_are_pooled_by_relative_budget_unless_they_are_asked_for():
    sphere = {"family": "sphere", "K": 4, "d": 2, "instances": 3}
    study = {"T_over_H": [1, 2, 4], "delta": 0.2, "arm_sets": {"s": sphere}, "trials": {"count": 200}}
    results = local_results(study)
    shown = [numbers(row[1])[0] for row in body(adjbai.table(results, rows="T"))]
    np.testing.assert_allclose(shown, adjbai.pool(results)["error"].values.ravel(), rtol=0.005)
    assert adjbai.table(adjbai.pool(results)) == adjbai.table(results, rows="T")
    for value in ("error", "trials"):
        assert np.shape(body(adjbai.table(results, "T", "instance", value))) == (3, 4)
    assert np.shape(body(adjbai.table(results, "instance", value="constant"))) == (3, 2)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"rows": "T"}, "differ in environment, arm_set; add that"),
        ({"rows": "algoritm"}, "algorithm"),
        ({"rows": "algorithm"}, "named twice"),
        ({"columns": []}, "`columns` must name"),
        ({"value": "eror"}, "error"),
        ({"value": "constant", "rows": "T"}, "'T'"),
        ({"value": "trials", "intervals": True}, "no intervals"),
        ({"digits": 0}, "digits"),
    ],
)
def test_a_table_that_cannot_be_made_says_why(results, options, message):
    with pytest.raises(adjbai.InputError, match=message):
        adjbai.table(results, **options)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_the_tables_compile_in_one_column_and_in_two(results, tmp_path):
    adjbai.write_report(results.isel(arm_set=[0, 1]), tmp_path)
    narrow = results.sel(environment="turn", arm_set="basis(d=2)")
    floats = {
        "table": [
            adjbai.table(narrow),
            adjbai.table(narrow, "algorithm", "delta", "constant", intervals=True),
        ],
        "table*": [
            adjbai.table(narrow, intervals=True),
            r"\input{error-rates.tex}",
            r"\input{constants.tex}",
        ],
    }
    floats["table*"].append(
        adjbai.table(results.sel(T=100), "algorithm", ["environment", "d"], "status", digits=2)
    )
    tables = "".join(
        rf"\begin{{{kind}}}\scriptsize\centering {text}\end{{{kind}}}" + "\n"
        for kind in floats
        for text in floats[kind]
    )
    for layout in ("onecolumn", "twocolumn"):
        preamble = rf"\documentclass[{layout}]{{article}}\usepackage{{booktabs}}\textwidth=6.75in"
        (tmp_path / "paper.tex").write_text(
            rf"{preamble}\begin{{document}}Text.{tables}\end{{document}}", "utf-8"
        )
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "paper"],
            cwd=tmp_path,
            capture_output=True,
            stdin=subprocess.DEVNULL,
        )
        assert done.returncode == 0, done.stdout
        assert b"Overfull" not in done.stdout
