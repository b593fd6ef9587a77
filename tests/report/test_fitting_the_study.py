"""The report follows what a study sweeps, and its figures fit a paper's column."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import adjbai
from adjbai.report.tables.latex import on_pages, tabular
from adjbai.report.tables.pivot import Pivot
from adjbai.report.tables.rates import Rates
from adjbai.report.terminal import print_summary
from benchmarks.reports import made_up_results
from tests.core.study.test_comparison import counted
from tests.local_study import local_results

WAVE = {"kind": "switch", "amplitude": [0, 0.5, 1, 2.5, 5, 9], "at": [0.3, 0.5]}
ARC = {"family": "arc", "K": 16, "span": 4.7}


@pytest.fixture(scope="module")
def swept():
    algorithms = ["adjacent-bai", "g-static", "gse"]
    study = {"T": 3000, "delta": 0.1, "algorithms": algorithms, "arm_sets": {"arc": ARC}}
    return local_results(study | {"environments": {"wave": WAVE}, "trials": {"count": 256}})


@pytest.fixture(scope="module")
def large():
    return made_up_results(
        {
            "T": {"from": 100, "to": 10**6, "points": 7},
            "arm_sets": {"circle": {"family": "circle", "K": {"from": 4, "to": 400, "points": 15}}},
            "environments": {"wave": {"kind": "ramp", "amplitude": {"from": 0, "to": 1, "points": 7}}},
        }
    )


def test_one_budget_gives_errors_and_a_plot_for_each_sweep(swept, tmp_path, capsys):
    print_summary(swept, adjbai.summarize(swept))
    printed = capsys.readouterr().out
    assert "constant" not in printed and printed.strip().splitlines()[-1].startswith("• Cells: 36 done")
    row = swept.sel(environment="wave(amplitude=9, at=0.5)", algorithm="g-static")
    assert re.search(rf"amplitude=9, at=0.5\) +\S+ +{row['error'].item():#.3g}", printed)

    page = adjbai.write_report(swept, tmp_path).read_text()
    assert {path.name for path in tmp_path.glob("*.pdf")} == {"sweep-amplitude.pdf", "sweep-at.pdf"}
    marked = re.findall(r"(\S+)\*", printed)
    assert marked and re.findall("<b>(.*?)</b>", page.replace("&lt;", "<")) == marked
    assert (tmp_path / "error-rates.tex").read_text().count(r"\textbf") == len(marked)


def test_a_new_report_removes_its_old_figures_and_spares_other_files(swept, tmp_path):
    (tmp_path / "sweep-algorithm.pdf").write_text("mine")
    adjbai.write_report(swept.isel(environment=[0, 1]), tmp_path)
    adjbai.write_report(swept.isel(environment=[0, 2]), tmp_path)
    assert {path.name for path in tmp_path.glob("*.png")} == {"sweep-amplitude.png"}
    with pytest.raises(adjbai.InputError, match="not part of a report"):
        adjbai.write_report(swept.isel(environment=[0]), tmp_path)
    assert (tmp_path / "sweep-algorithm.pdf").read_text() == "mine"


def test_a_large_study_prints_about_a_screen(large, capsys):
    print_summary(large, adjbai.summarize(large))
    assert len(capsys.readouterr().out.splitlines()) <= 50
    print_summary(large, adjbai.summarize(large), in_full=True)
    assert len(capsys.readouterr().out.splitlines()) > large["status"].size / 5


def test_a_sweep_draws_the_errors_into_the_callers_axes(swept):
    axes = Figure().subplots()
    chosen = swept.sel(environment=(swept["at"] == 0.5) & (swept["amplitude"] > 2))
    assert adjbai.figures.sweep(chosen, "amplitude", ax=axes) is axes.figure
    expected = np.c_[[2.5, 5, 9], chosen["error"].sel(algorithm="adjacent-bai").values.ravel()]
    np.testing.assert_allclose(axes.lines[0].get_xydata(), expected)
    with pytest.raises(adjbai.InputError, match="2 panels"):
        adjbai.figures.sweep(swept, "amplitude", ax=axes)
    with pytest.raises(adjbai.InputError, match="Did you mean 'amplitude'"):
        adjbai.figures.sweep(swept, "amplitud")


def test_the_ratio_of_complexities_on_the_circle_is_that_of_equation_15():
    K = np.array([4, 8, 16])
    results = local_results({"T": 100, "delta": 0.1, "arm_sets": {"c": {"family": "circle", "K": K}}})
    drawn = adjbai.figures.complexities(results).axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(drawn, np.c_[K, 4 * np.sin(np.pi / K) ** 2], rtol=1e-5)


@pytest.mark.parametrize(
    "name, x",
    [
        ("errors", ()),
        ("collapse", ()),
        ("constants", ()),
        ("complexities", ()),
        ("sweep", ["T"]),
        ("sweep", ["K"]),
    ],
)
def test_in_one_column_nothing_collides_or_is_cut_off(large, name, x):
    figure = getattr(adjbai.figures, name)(large.isel(environment=[1], T=[0, 3, 6]), *x, width=3.25)
    figure.draw_without_rendering()
    box = figure.get_tightbbox()
    assert figure.get_figwidth() == 3.25 and box.x0 >= 0 and box.x1 <= 3.25
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
        boxes = [tick.label1.get_window_extent() for tick in ticks if tick.label1.get_visible()]
        assert len(ticks) >= 2 and not any(one.overlaps(other) for one, other in itertools.pairwise(boxes))


def test_the_legend_leaves_out_a_bound_that_is_off_the_plot(large):
    one = large.isel(environment=[0], arm_set=[0])

    def legend(bound):
        results = one.assign(log_lower_bound=one["log_error"] * 0 + bound)
        return [text.get_text() for text in adjbai.figures.errors(results).legends[0].texts]

    assert "Theorem 1's lower bound" in legend(-50) and "Theorem 1's lower bound" not in legend(-1e6)


def test_greek_letters_in_a_label_are_mathematics_in_latex():
    latex = tabular(Pivot(pd.DataFrame({"ε-greedy": ["Δ≥ω"]}), np.array([[False]]), labels=1))
    assert latex.isascii() and r"{$\varepsilon$-greedy}" in latex and r"{$\Delta$$\geq$$\omega$}" in latex


@pytest.mark.parametrize(
    "text, is_best, latex",
    [
        ("6.9e-07", False, r"{$6.9 \times 10^{-7}$}"),
        ("5e-23", True, r"\textbf{\boldmath$5 \times 10^{-23}$}"),
        ("<3.7e-06†", False, r"{\textless{}$3.7 \times 10^{-6}$\dag{}}"),
        ("1.2e-400?", False, r"{$1.2 \times 10^{-400}$?}"),
        ("exp(-1.5e+13)", False, r"{exp($-1.5 \times 10^{13}$)}"),
        ("0.0123", True, r"\textbf{0.0123}"),
    ],
)
def test_powers_of_ten_are_mathematics_in_latex_but_labels_stay_text(text, is_best, latex):
    frame = pd.DataFrame({"arm set": ["2e-05"], "Δ": ["1e-05"], "a(rate=1e-09)": [text]})
    table = tabular(Pivot(frame, np.array([[False, False, is_best]]), labels=2), "")
    assert r"\toprule {arm set} & {$\Delta$} & {a(rate=1e-09)} \\ \midrule" in " ".join(table.split())
    assert rf"{{2e-05}} & {{$1 \times 10^{{-5}}$}} & {latex} \\" in table


def test_many_rows_are_split_into_tables_that_fit_a_page():
    frame = pd.DataFrame({"T": [f"row{number}" for number in range(120)], "a": "0.5"})
    latex = on_pages(Pivot(frame, np.zeros(frame.shape, bool), labels=1))
    assert [part.count("row") for part in latex.split(r"\begin{tabular}")[1:]] == [55, 55, 10]
    assert re.findall(r"row\d+", latex) == frame["T"].tolist()


def test_many_algorithms_are_split_into_tables_that_fit_a_page():
    names = [f"algorithm-{letter}" for letter in "abcdefghijklmn"]
    algorithms = [{"name": "uniform", "label": name} for name in names]
    study = {"T": 50, "delta": 0.1, "arm_sets": {"b": {"family": "basis", "d": 2}}, "trials": {"count": 16}}
    latex = on_pages(Rates(local_results(study | {"algorithms": algorithms})).table(), "")
    headings = [re.findall(r"algorithm-\w", line) for line in latex.splitlines() if "algorithm-" in line]
    assert len(headings) == 2 and [*headings[0], *headings[1]] == names


@pytest.mark.parametrize("failures, text", [([90, 100, 110], "0.0001"), ([1, 2, 297], "0.0001?")])
def test_a_mean_that_one_instance_carries_is_marked_as_unsure(failures, text):
    results = counted(np.reshape(failures, (3, 1, 1)), 10**6, instances=True)
    assert Rates(results).table().text["a"].item() == text


def test_a_mean_of_only_some_instances_says_so_in_the_constants_and_the_figure(capsys):
    arm_sets = {"b": {"family": "basis", "d": 2, "instances": 3}}
    results = local_results({"T": [4000, 8000, 16_000, 32_000], "delta": 0.1, "arm_sets": arm_sets})
    results["status"][0] = "infeasible"
    print_summary(results, adjbai.summarize(results))
    assert re.search(r"^0\.\d{3}†$", capsys.readouterr().out.partition("The constant c")[2], re.MULTILINE)
    texts = adjbai.figures.sweep(results).findobj(Text)
    assert any("Some means lack" in text.get_text() for text in texts)


@pytest.mark.parametrize("power", [8.5, 10.1, 22.3, 39, 101, 550, 3500, 2e5])
def test_the_error_axis_has_a_tick_below_the_smallest_error(swept, power):
    results = swept.sel(environment=swept["at"] == 0.5, algorithm=["gse"])
    log_errors = results["log_error"] * 0 - np.log(10) * (0.1 + (power - 0.1) * results["amplitude"] / 9)
    results = results.assign(log_error=log_errors, log_error_low=log_errors, log_error_high=log_errors)
    figure = adjbai.figures.sweep(results, "amplitude", width=2.2)
    figure.draw_without_rendering()
    (axes,) = figure.axes
    lowest = axes.get_yticklabels()[-1]
    labelled = float(re.fullmatch(r"\$10\^\{-(.*)\}\$", lowest.get_text())[1])
    assert power <= labelled <= 2 * power
    assert axes.get_ylim()[0] <= lowest.get_position()[1] == pytest.approx(-labelled * np.log(10))
    boxes = [label.get_window_extent() for label in axes.get_yticklabels()]
    assert not any(one.overlaps(other) for one, other in itertools.pairwise(boxes))
