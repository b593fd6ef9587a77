"""The frontier and the adversary's sequences show the numbers that the results hold."""

import numpy as np
import pytest

import adjbai
from adjbai.report.figures.adversaries import of_sequences
from adjbai.report.tables.constants import constants_frame, display_frame
from adjbai.report.tables.rates import Rates
from adjbai.report.text.findings import findings
from tests.core.study.test_comparison import counted
from tests.local_study import local_results


@pytest.fixture(scope="module")
def results():
    return local_results(
        {
            "T": [40_000, 80_000, 160_000],
            "delta": 0.1,
            "algorithms": [
                "adjacent-bai",
                "oracle",
                "sequential-halving",
                {"name": "static", "weights": [9, 9, 2]},
            ],
            "arm_sets": {"three": {"family": "basis", "d": 3}},
            "environments": {
                "calm": {"kind": "stationary", "mean": [1.0, 0.7, 0.0]},
                "enemy": {"kind": "adversary", "seconds": 0.5},
            },
            "trials": {"precision": 0.2},
        }
    )


def test_the_frontier_has_each_algorithms_two_constants(results):
    *marks, line = adjbai.figures.frontier(results).axes[0].lines
    constants = adjbai.summarize(results)["constant"].squeeze().transpose("algorithm", "environment").values
    assert np.isnan(constants[2, 1])  # the error stays at 1, which is drawn at 0
    np.testing.assert_allclose([mark.get_xydata()[0] for mark in marks], np.nan_to_num(constants))
    # The oracle would beat all the others.
    np.testing.assert_allclose(line.get_xydata(), np.nan_to_num(constants)[[3, 0]])


def test_the_frontier_names_what_it_lacks(results):
    with pytest.raises(adjbai.InputError, match="constant θ"):
        adjbai.figures.frontier(results.sel(environment=["enemy"]))
    with pytest.raises(adjbai.InputError, match="unknown environment 'clam'"):
        adjbai.figures.frontier(results, stationary="clam")


def test_the_frontier_asks_for_the_results_if_it_is_given_their_summary(results):
    with pytest.raises(adjbai.InputError, match="not their summary"):
        adjbai.figures.frontier(adjbai.summarize(results))


def test_the_drawn_means_average_to_the_gap(results):
    figure = of_sequences(results, {"three": adjbai.ArmSet(np.eye(3))})
    assert [axes.get_title().replace("\n", "") for axes in figure.axes] == list(results["algorithm"].values)
    for axes in figure.axes:
        best, rival = (np.trapezoid(*line.get_xydata().T[::-1]) for line in axes.lines[-2:])
        assert best - rival == pytest.approx(0.1)
    assert of_sequences(results.sel(environment=["calm"]), {}) is None


def test_an_algorithm_that_drift_alone_defeats_is_said_to_always_err(results):
    summary = adjbai.summarize(results)
    row = summary.sel(algorithm="sequential-halving", environment="enemy").squeeze()
    assert row["always_errs"] and summary["always_errs"].sum() == 1 and row["decay"] == "none"
    assert "Always errs" in row["verdict"].item()
    assert display_frame(constants_frame(summary))["c"].tolist().count("always errs") == 1


@pytest.mark.parametrize(
    ("spread", "cause"), [(0.2, "differ by 20%"), (np.inf, "too few starts"), (0.04, "")]
)
def test_a_constant_is_unsettled_if_the_starts_of_its_search_disagree(results, spread, cause):
    row = results.sel(algorithm=["adjacent-bai"], environment=["enemy"])
    row = row.assign(search_spread=row["search_spread"].fillna(spread), search_seconds=row["gap"] * 0 + 30)
    summary = adjbai.summarize(row)
    verdict, shown = summary["verdict"].item(), display_frame(constants_frame(summary))["c"].item()
    is_weak = bool(cause)
    assert cause in verdict and ("from 30 to 120" in verdict) == shown.endswith("?") == is_weak
    assert (summary["constant_low"].item() == 0) == is_weak
    assert ("search is unsettled in 1 row" in " ".join(findings(row, summary))) == is_weak


@pytest.mark.parametrize(("spread", "marks"), [(0.04, 0), (0.06, 1), (np.inf, 1)])
def test_an_error_is_marked_and_never_bold_if_the_search_of_one_instance_is_unsettled(spread, marks):
    results = counted(np.tile([100, 900], (3, 1, 1)), 1000, instances=True)
    results["search_spread"] = results["gap"] * 0
    results["search_spread"].values.flat[0] = spread  # the mean of the three would be settled at 0.06
    shown, latex = Rates(results).table(), adjbai.table(results)
    assert [text.count("?") for text in shown.text.iloc[0, -2:]] == [marks, 0]
    assert latex.count("?}") == marks and ("unsettled adversary" in latex) == bool(marks)
    assert shown.is_best.sum() == latex.count(r"\textbf") == 1 - marks
