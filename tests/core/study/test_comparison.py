"""The level of ``compare`` and the coverage of ``pool``, on simulated counts."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import adjbai
from adjbai.core.study.fitting.comparison import is_clearly_best
from adjbai.core.study.grid import DIMENSIONS
from tests.local_study import local_results

REPEATS = 2000
# A true rate of 5% stays below this in all but one of 10,000 runs of so many repeats.
LARGEST_RATE = 0.05 + 3.7 * np.sqrt(0.05 * 0.95 / REPEATS)


@np.errstate(divide="ignore")
def counted(failures, trials, instances=False):
    """Results from counts of the shape (arm set, repeat, algorithm). The repeats lie along T."""
    failures = np.asarray(failures)
    low = np.where(failures > 0, stats.beta.ppf(0.025, failures, trials - failures + 1), 0)
    high = np.where(failures < trials, stats.beta.ppf(0.975, failures + 1, trials - failures), 1)
    logs = {"log_error": failures / trials, "log_error_low": low, "log_error_high": high}
    arm_sets, repeats, algorithms = failures.shape
    labels = {
        "arm_set": [f"random(instance={n})" if instances else f"set {n}" for n in range(arm_sets)],
        "T": 1 + np.arange(repeats),
        "delta": [0.1],
        "algorithm": list("abcd"[:algorithms]),
        "environment": ["any"],
    }
    results = xr.Dataset(
        {name: (DIMENSIONS, np.log(one)[:, :, None, :, None]) for name, one in logs.items()}, labels
    )
    ones = xr.ones_like(results["log_error"])
    facts = dict.fromkeys(["complexity", "complexity_g", "gap", "neighbours"], ones)
    return results.assign(facts).assign(status=xr.full_like(ones, "done", object))


@pytest.mark.parametrize("error, trials", [(0.3, [500, 500]), (0.01, [500, 500]), (0.002, [500, 50_000])])
@pytest.mark.parametrize("ratio", [1, 2])
def test_the_interval_of_a_cells_ratio_keeps_its_level(error, trials, ratio):
    failures = np.random.default_rng(0).binomial(trials, [ratio * error, error], (1, REPEATS, 2))
    found = adjbai.compare(counted(failures, np.array(trials)), "a", "b")
    assert (
        (found["log_ratio_low"] > np.log(ratio)) | (found["log_ratio_high"] < np.log(ratio))
    ).mean() < LARGEST_RATE
    assert ((found["p_value"] < 0.05) == ((found["log_ratio_low"] > 0) | (found["log_ratio_high"] < 0))).all()


@pytest.mark.parametrize("counts", [(100, 130), (40, 20), (0, 7), (12, 0), (3, 4)])
def test_a_p_value_is_near_fishers(counts):
    exact = stats.fisher_exact([[count, 1000 - count] for count in counts]).pvalue
    found = adjbai.compare(counted([[counts]], 1000), "a", "b")["p_value"].item()
    assert stats.norm.isf(found / 2) == pytest.approx(stats.norm.isf(exact / 2), abs=0.4)


def test_two_algorithms_without_an_error_are_not_told_apart():
    found = adjbai.compare(counted([[[0, 0]]], 1000), "a", "b").squeeze()
    np.testing.assert_equal([one.item() for one in found.values()], [np.nan, -np.inf, np.inf, 1])


@pytest.mark.parametrize("instances, shape", [(5, 2.0), (20, 0.3), (40, 2.0)])
def test_pooled_intervals_cover_and_paired_tests_keep_their_level(instances, shape):
    rng = np.random.default_rng(0)
    # The algorithms differ on each instance, but not on average.
    errors = rng.beta(shape, 8, (instances, REPEATS, 1)) * rng.uniform(0.5, 1, (instances, REPEATS, 2))
    pooled = adjbai.pool(counted(rng.binomial(500, errors), 500, instances=True))
    truth = np.log(0.75 * shape / (shape + 8))
    assert ((pooled["log_error_low"] > truth) | (pooled["log_error_high"] < truth)).mean() < LARGEST_RATE
    assert (adjbai.compare(pooled, "a", "b")["p_value"] < 0.05).mean() < LARGEST_RATE


@pytest.mark.parametrize("instances", [5, 20, 50])
def test_a_pooled_interval_covers_the_mean_of_log_normal_errors(instances):
    rng, centre, deviation = np.random.default_rng(0), -11, 2
    errors = rng.lognormal(centre, deviation, (instances, REPEATS, 1)).clip(max=1)
    pooled = adjbai.pool(counted(rng.binomial(10**7, errors), 10**7, instances=True))
    truth = centre + deviation**2 / 2
    assert ((pooled["log_error_low"] > truth) | (pooled["log_error_high"] < truth)).mean() < LARGEST_RATE


def test_instances_that_agree_give_a_narrow_interval():
    pooled = adjbai.pool(counted(np.full((20, 1, 1), 1000), 10**6, instances=True))
    assert pooled["log_error_high"] - pooled["log_error_low"] < 0.05


@pytest.fixture
def paired():
    rng = np.random.default_rng(0)
    failures = rng.binomial(10_000, rng.beta(2, 8, (30, 3, 1)) * [0.9, 1])
    return failures, counted(failures, 10_000, instances=True)


def test_pairing_finds_a_small_gain_among_very_different_instances(paired):
    failures, results = paired
    pooled = adjbai.pool(results)
    np.testing.assert_allclose(pooled["error"].squeeze(), failures.mean(axis=0) / 10_000)
    assert (pooled["log_error_high"].sel(algorithm="a") > pooled["log_error"].sel(algorithm="b")).all()
    found = adjbai.compare(pooled, "a", "b")
    assert (found["p_value"] < 1e-4).all() and is_clearly_best(pooled).sel(algorithm="a").all()
    for selection in ({"T": 2}, {"T": [3, 1], "arm_set": "random", "delta": 0.1}):
        xr.testing.assert_allclose(adjbai.compare(pooled.sel(selection), "a", "b"), found.sel(selection))


def test_an_instance_without_a_result_is_left_out_of_both_sides(paired):
    failures, results = paired
    results["status"][0, :, :, 0] = "infeasible"
    pooled = adjbai.pool(results).isel(T=0).squeeze()
    assert pooled["instances"].values.tolist() == [29, 30] and pooled["status"][0] == "partial"
    totals = failures[1:, 0].sum(axis=0)
    assert adjbai.compare(pooled, "a", "b")["log_ratio"] == pytest.approx(np.log(totals[0] / totals[1]))


def test_among_equal_algorithms_one_is_seldom_marked_best():
    failures = np.random.default_rng(0).binomial(1000, [[[0.2] * 4], [[0.2, 0.2, 0.1, 0.2]]], (2, REPEATS, 4))
    marked = is_clearly_best(counted(failures, 1000)).mean("T").squeeze().values
    assert marked[0].sum() < LARGEST_RATE and marked[1, 2] > 0.99


def test_an_unknown_algorithm_is_named():
    with pytest.raises(adjbai.InputError, match="unknown algorithm 'z'"):
        adjbai.compare(counted([[[1, 2]]], 10), "a", "z")


def test_an_instance_that_saw_no_error_may_still_carry_the_mean():
    results = counted(np.full((10, 1, 2), [500, 5000]), 10**11, instances=True)
    for name, values in counted([[[0]]], 1000).items():
        results[name][0, :, :, 0] = values[0, :, :, 0]
    pooled = adjbai.pool(results)
    # An error of 0.001 in that instance would go unseen one time in three.
    assert pooled["log_error_high"].sel(algorithm="a") > np.log(0.001 / 10)
    assert adjbai.compare(pooled, "a", "b")["p_value"] > 0.05


def test_a_pooled_mean_with_no_error_seen_has_an_interval_and_is_drawn():
    pooled = adjbai.pool(counted(np.zeros((10, 2, 1)), 1000, instances=True))
    assert (pooled["log_error_low"] == -np.inf).all()
    marks = [line.get_ydata() for line in adjbai.figures.sweep(pooled).axes[0].lines]
    assert any(np.allclose(heights, 1 - 0.025 ** (1 / 1000)) for heights in marks)


@pytest.mark.parametrize("errors", [0, 1, 2, 5])
def test_a_few_stray_errors_do_not_hide_a_clear_winner(errors):
    failures = np.full((50, 1, 2), [0, 25])
    failures[:errors, :, 0] = 1
    pooled = adjbai.pool(counted(failures, 500, instances=True))
    assert is_clearly_best(pooled).sel(algorithm="a").all()
    assert errors / 25_000 < np.exp(pooled["log_error_high"].sel(algorithm="a")) < 0.01


def test_a_mean_with_a_capped_instance_is_capped(paired):
    _, results = paired
    results["status"][0, :, :, 0] = "capped"
    assert adjbai.pool(results)["status"].isel(T=0).squeeze().values.tolist() == ["capped", "done"]


def test_an_instance_without_an_error_does_not_hide_how_the_others_differ():
    results = counted(np.reshape([0, 10, 10, 10, 10**5], (5, 1, 1)), 10**12, instances=True)
    results["log_error_high"][0] = np.log(0.01)
    pooled = adjbai.pool(results)
    assert pooled["log_error_low"] < pooled["log_error"] - 1


TWO_INSTANCES = {
    "T": [1000],
    "delta": [0.1],
    "algorithms": ["adjacent-bai"],
    "arm_sets": {"random": {"family": "sphere", "K": 3, "d": 2, "instances": 2}},
}


def test_an_instance_that_always_errs_counts_in_the_mean_constant():
    summary = adjbai.summarize(local_results(TWO_INSTANCES))
    fitted = {
        name: xr.full_like(summary[name], 0.4) for name in ("constant", "constant_low", "constant_high")
    }
    always_errs = summary["always_errs"] | (summary["arm_set"] == summary["arm_set"][0])
    summary = summary.assign({name: one.where(~always_errs) for name, one in fitted.items()})
    summary = summary.assign(always_errs=always_errs)
    pooled = adjbai.pool(summary)
    assert (pooled["constant"] == 0.2).all() and (pooled["instances"] == 2).all()
    assert (pooled["constant_low"] < 0.2).all() and (pooled["constant_high"] > 0.2).all()
