"""The estimator with strata, periods and covariates, against regressions that are written out in full."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import adjbai
from adjbai import InputError
from benchmarks import exports, power


def shops(seed, rounds=6000):
    """Shares, levels and leads all differ by shop."""
    rng = np.random.default_rng(seed)
    shop, before = rng.integers(3, size=rounds), rng.normal(size=(2, rounds))
    played = rng.random(rounds) < 0.3 + 0.2 * shop
    rewards = shop + 0.2 * shop * played + [1, -0.5] @ before + rng.normal(0, 1 + played)
    return exports.log_of(played, rewards, shop=shop, x=before[0] * 1e4 + 1e7, y=before[1])


def lead_and_margin(result):
    lead, low, _ = result.comparisons[["lead", "low", "high"]].iloc[0]
    return lead, lead - low


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("covariates", [[], ["y"], ["x", "y"]])
def test_it_is_the_full_regression_with_its_sandwich_variance(seed, covariates):
    log = shops(seed)
    cells = pd.get_dummies(2 * log.shop + (log.arm == "B"), dtype=float)
    design = np.column_stack([cells, log[covariates] - log[covariates].mean()])
    weights = log.shop.value_counts(normalize=True).sort_index().to_numpy()
    averages = np.pad(np.kron(weights, np.eye(2)), [(0, 0), (0, len(covariates))])
    influence = averages @ np.linalg.pinv(design)
    residuals = log.reward - design @ np.linalg.lstsq(design, log.reward)[0]

    result = adjbai.analyze(None, log, strata="shop", covariate=covariates, final=True)
    assert result.estimates.estimate.tolist() == pytest.approx(influence @ log.reward)
    textbook = stats.norm.isf(0.0225) * np.linalg.norm((influence[1] - influence[0]) * residuals)
    assert textbook < lead_and_margin(result)[1] < 1.05 * textbook


def test_dates_are_periods():
    log = exports.ramp(np.random.default_rng(0), rounds=14_000)
    daily = log.groupby(["arm", "date"]).reward.mean().groupby("arm").mean()
    assert adjbai.analyze(None, log).estimates.estimate.tolist() == pytest.approx(daily.tolist())


@pytest.mark.parametrize("draw", [lambda rng, rounds: power.dated(rng, rounds, drift=1), power.in_blocks])
def test_drift_as_large_as_the_noise_is_taken_out_of_the_interval(draw):
    log = draw(np.random.default_rng(0), 4000)
    without_drift = stats.norm.isf(0.0225) * np.sqrt(4 / 4000)
    assert lead_and_margin(adjbai.analyze(None, log, final=True))[1] == pytest.approx(without_drift, rel=0.07)


def test_the_time_of_an_outcome_makes_no_periods():
    log = exports.last_seen(np.random.default_rng(0))
    assert adjbai.analyze(None, log).estimates.estimate.tolist() == pytest.approx(
        log.groupby("arm").reward.mean().tolist()
    )


@pytest.mark.parametrize("options", [{}, {"assume_linear": True}])
def test_a_lead_that_varies_between_days_gets_the_t_interval_of_the_days(options):
    arms = pd.DataFrame({"name": list("ABC"), "dose": [10, 20, 30]})
    rates = 0.05 + np.array([0, 0.01, 0.02]) + np.random.default_rng(0).normal(0, 0.01, (20, 3))
    sold = (rates * 10_000).round()
    log = {
        "day": np.arange(20).repeat(3),
        "arm": list("ABC") * 20,
        "n": [10_000] * 60,
        "reward": sold.ravel(),
    }
    result = adjbai.analyze(arms, log, count_column="n", final=True, control="A", **options)
    leads = (sold[:, 2] - sold[:, 0]) / 10_000
    for table, level in [
        (result.comparisons[result.comparisons.arm == "A"], 0.955),
        (result.lifts[1:], 0.975),
    ]:
        interval = stats.ttest_1samp(leads, 0).confidence_interval(level)
        assert table[["low", "high"]].to_numpy()[0] == pytest.approx(interval)
    assert "varies between days" in result.notes[0]


def test_a_steady_lead_keeps_its_interval():
    log = pd.DataFrame(
        {"day": np.arange(20).repeat(2), "arm": ["A", "B"] * 20, "n": 1000, "reward": [50, 70] * 20}
    )
    by_day = adjbai.analyze(None, log, count_column="n", final=True)
    pooled = adjbai.analyze(
        None, log.groupby("arm")[["n", "reward"]].sum().reset_index(), count_column="n", final=True
    )
    assert lead_and_margin(by_day) == pytest.approx(lead_and_margin(pooled), rel=1e-3)
    assert not by_day.notes


def test_rows_of_count_mean_and_deviation_give_what_their_rounds_give():
    log = shops(0).drop(columns=["x", "y"])
    rows = log.groupby(["shop", "arm"]).reward.agg(n="size", reward="mean", sd="std").reset_index()
    expected = adjbai.analyze(None, log, strata="shop", final=True)
    found = adjbai.analyze(None, rows, strata="shop", final=True, count_column="n", sd_column="sd")
    assert found.estimates.estimate.tolist() == pytest.approx(expected.estimates.estimate.tolist())
    assert lead_and_margin(found) == pytest.approx(lead_and_margin(expected), rel=0.02)
    assert (found.decided, found.rounds) == (expected.decided, 6000)


def test_a_stratum_that_lacks_an_arm_is_left_out_and_said():
    log = shops(0)
    log = log[(log.shop > 0) | (log.arm == "A")]
    result = adjbai.analyze(
        None, log, strata="shop", split=log.arm.value_counts(sort=False).tolist(), final=True
    )
    rest = adjbai.analyze(None, log[log.shop > 0], strata="shop")
    assert result.estimates.estimate.tolist() == pytest.approx(rest.estimates.estimate.tolist())
    assert result.verdict.endswith("in the strata that have every arm.")
    assert f"{(log.shop == 0).sum():,}" in result.notes[0]


@pytest.mark.parametrize("useless", [lambda log: 7, lambda log: np.nan, lambda log: 2 * log.y], ids=range(3))
def test_a_constant_blank_or_repeated_covariate_changes_nothing(useless):
    log = shops(0).assign(z=useless)
    plain, more = (adjbai.analyze(None, log, covariate=one) for one in (["y"], ["y", "z"]))
    assert lead_and_margin(more) == pytest.approx(lead_and_margin(plain), rel=1e-3)


@pytest.mark.parametrize(
    "given_away", [lambda log: log.arm == "B", lambda log: log.reward], ids=["arm", "reward"]
)
def test_a_covariate_that_is_the_arm_or_the_reward_decides_nothing(given_away):
    assert not adjbai.analyze(None, shops(0).assign(z=given_away), covariate="z", final=True).decided


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": "x"}, "no stratum of 'x' has 2 rounds of every arm"),
        ({"strata": "arm"}, "'arm' is given two roles"),
        ({"covariate": "reward"}, "'reward' is given two roles"),
        ({"covariate": "name"}, "'pc' is not a number.*--strata name"),
        ({"covariate": "absent"}, "no column 'absent'"),
    ],
)
def test_bad_strata_and_covariates_are_named(options, message):
    with pytest.raises(InputError, match=message):
        adjbai.analyze(None, shops(0, 100).assign(name="pc"), **options)
