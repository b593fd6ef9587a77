import re

import numpy as np
import pytest

import adjbai
from adjbai.report.summary import summarize
from tests.local_study import local_results
from tests.oracles.halving import halving_exponent

ARM_SETS = {
    "basis": {"family": "basis", "d": 4},
    "circle": {"family": "circle", "K": 8},
    "arc": {"family": "arc", "K": 16, "span": 3 * np.pi / 2},
}
SHORT_THETA = ["stationary", "worst-drift"]  # at Δ = 0.2 the others leave the unit ball
LOGS = ["log_error", "log_error_low", "log_error_high"]
PAIR_ROW = {"arm_set": "circle", "delta": 0.2, "algorithm": "adjacent-bai", "environment": "hard-pair"}


@pytest.fixture(scope="module")
def results():
    kinds = ("stationary", "ramp", "worst-drift", "hard-pair")
    return local_results(
        {
            "T": {"from": 500, "to": 40_001, "points": 6},
            "delta": 0.2,
            "algorithms": ["adjacent-bai", "g-bai"],
            "arm_sets": ARM_SETS,
            "environments": {kind: {"kind": kind} for kind in kinds},
        }
    )


def with_logs(results, log_error):
    return results.assign(
        {name: log_error + shift for name, shift in zip(LOGS, (0, -0.02, 0.02), strict=True)}
    )


def test_fitted_constants_match_the_theory(results):
    summary = summarize(results)
    calm = summary.sel(algorithm="adjacent-bai", environment="stationary")
    np.testing.assert_allclose(calm["constant"], 0.5, atol=0.005)
    np.testing.assert_allclose(summary["constant"], summary["predicted_constant"], rtol=0.02)
    assert (summary["constant_low"] < summary["predicted_constant"]).all()
    assert (summary["predicted_constant"] < summary["constant_high"]).all()


def test_each_row_names_its_theorems(results):
    rows = summarize(results).sel(arm_set="basis", delta=0.2, environment=["stationary", "hard-pair"])
    assert rows["theorem"].values.tolist() == [["2", "1 and 2"], ["none", "1"]]
    assert rows["bounds"].values.tolist() == [["inside", "inside"], ["none", "inside"]]
    assert "assumptions hold" in rows["verdict"].values[0, 0]
    assert "18 times 1/36 and 0.125 times 4" in rows["verdict"].values[0, 0]
    assert "widened" in summarize(results).sel(PAIR_ROW)["verdict"].item()


@pytest.mark.parametrize("constant, words", [(0.002, "above Theorem 2"), (5, "below Theorem 1")])
def test_a_violated_bound_is_reported(results, constant, words):
    row = summarize(with_logs(results, -1 - constant * results["T"] / results["complexity"])).sel(PAIR_ROW)
    assert row["bounds"] == "violated"
    assert re.search(f"VIOLATED.*{words}.* at T = [0-9]", row["verdict"].item())


def test_an_interval_across_a_bound_is_not_called_inside(results):
    unseen = results.assign(log_error=-np.inf, log_error_low=-np.inf, log_error_high=-3.0)
    row = summarize(unseen).sel(PAIR_ROW)
    assert row["bounds"] == "undecided"
    assert np.isnan(row["constant"])


@pytest.mark.parametrize("complexity, winner", [("complexity", "H_Adjacent"), ("complexity_g", "H_G")])
def test_the_main_claim_can_fail(results, complexity, winner):
    summary = summarize(with_logs(results, -0.5 * results["T"] / results[complexity])).sel(
        environment=SHORT_THETA
    )
    assert all(
        text.startswith(f"The exponent scales with 1/{winner},") for text in summary["scaling"].values.flat
    )


def test_the_main_claim_holds_for_adjacent_bai(results):
    summary = summarize(results).sel(algorithm="adjacent-bai", delta=0.2, environment=SHORT_THETA)
    assert all("scales with 1/H_Adjacent" in text for text in summary["scaling"].values)


@pytest.mark.parametrize("method", ["plain", "auto"])
@pytest.mark.parametrize("budgets", [[20], [3_000], [10**6, 10**7]])
def test_the_advised_budgets_give_a_constant(budgets, method):
    study = {"delta": 0.1, "arm_sets": {"basis": ARM_SETS["basis"]}, "trials": {"method": method}}
    advice = summarize(local_results(study | {"T": budgets}))["verdict"].item()
    added = [int(number) for number in re.search(r"Add T = (.*)\.", advice)[1].split(", ")]
    summary = summarize(local_results(study | {"T": budgets + added}))
    assert summary["constant_low"].item() < 0.5 < summary["constant_high"].item()


def test_the_advised_budgets_give_an_annealed_row_its_constant_to_three_percent():
    study = {"delta": 0.1, "arm_sets": {"b": {"family": "basis", "d": 3}}, "algorithms": "sequential-halving"}
    study["trials"], budgets = {"precision": 0.2}, [5_000, 10_000, 40_000]
    advice = summarize(local_results(study | {"T": budgets}))["verdict"].item()
    added = [
        int(number) for number in re.search(r"not yet known to ±3%. Add T = (.*)\.", advice)[1].split(", ")
    ]
    results = local_results(study | {"T": budgets + added})
    summary, exact = summarize(results), halving_exponent([0.1, 0, 0]) * results["complexity"].max().item()
    assert (
        0.97 * exact < summary["constant_low"].item() < exact < summary["constant_high"].item() < 1.03 * exact
    )
    assert "Add T" not in summary["verdict"].item()


def test_a_verdict_names_the_cells_that_could_not_be_annealed():
    study = {
        "T": [100, 200],
        "delta": 0.1,
        "arm_sets": {"b": {"family": "basis", "d": 2}},
        "trials": {"max": 99},
    }
    study |= {"algorithms": "sequential-halving", "environments": {"e": {"kind": "stationary", "noise": 0}}}
    assert (
        "not possible; see the cell's note): T = 100, 200."
        in summarize(local_results(study))["verdict"].item()
    )


def test_arm_sets_outside_the_assumptions_do_not_refute_the_main_claim():
    study = {"T": [10**4, 10**5, 10**6], "delta": 0.1, "arm_sets": {"c": {"family": "circle", "K": [8, 32]}}}
    summary = summarize(local_results(study | {"environments": {"pair": {"kind": "hard-pair"}}}))
    assert summary["scaling"].item().startswith("Not tested")


def test_an_error_that_falls_too_little_is_called_unsettled():
    study = {"T": [2000, 4000, 8000, 16_000], "delta": 0.1, "arm_sets": {"b": {"family": "basis", "d": 10}}}
    assert re.search("unsettled.*Add T", summarize(local_results(study))["verdict"].item())


def test_the_bounds_constants_follow_the_noise():
    study = {"T": [100, 1000, 4000], "delta": 0.1, "arm_sets": {"b": {"family": "basis", "d": 2}}}
    results = local_results(study | {"environments": {"e": {"kind": "hard-pair", "noise": [0.1, 5]}}})
    summary = summarize(results.sel(delta=0.1))
    assert summary["ceiling_constant"].values.ravel() == pytest.approx([400, 4 / 25])
    assert summary["guaranteed_constant"].values.ravel() == pytest.approx([1 / 36, 1 / 132])
    assert "Theorem 1 allows 400" in summary["verdict"].values.flat[0]


def test_a_purely_exponential_tail_is_covered():
    """The only way to err is to see no success at all, so P = 0.98^(T/2) / 2."""
    environments = {"e": {"kind": "stationary", "mean": [0.02, 0], "noise_kind": "bernoulli"}}
    study = {"T": [200, 400, 600, 800], "arm_sets": {"b": {"family": "basis", "d": 2}}}
    summary = summarize(local_results(study | {"environments": environments}))
    assert summary["constant_low"].item() < -np.log(0.98) / 2 * 4 / 0.02**2 < summary["constant_high"].item()


def test_adaptive_rows_get_a_constant_in_both_units_or_the_reason_for_none():
    study = {
        "T": [4_000, 8_000, 16_000],
        "algorithms": ["oracle", "sequential-halving"],
        "arm_sets": {"basis": {"family": "basis", "d": 4}},
        "environments": {
            "calm": {"kind": "stationary", "mean": [0.5, 0.1, 0, 0]},
            "late": {"kind": "custom", "theta": [[-0.5, 0, 0, 0], [1.5, 0, 0, 0]]},
        },
    }
    summary = adjbai.summarize(local_results(study)).squeeze()
    calm = summary.sel(environment="calm")
    assert calm["stationary_constant"].sel(algorithm="oracle") == pytest.approx(0.5, rel=0.01)
    halving = calm.sel(algorithm="sequential-halving")
    exact = halving_exponent([0.5, 0.1, 0, 0]) * adjbai.complexity(np.eye(4), 0.4)
    assert halving["constant_low"] < exact < halving["constant_high"] < 1.1 * exact
    fooled = summary.sel(environment="late", algorithm="sequential-halving")
    assert fooled["decay"] == "none" and "not seen to fall" in fooled["verdict"].item()
