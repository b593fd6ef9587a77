"""Drift alone defeats the biased algorithms, by the amounts that can be worked out, and no unbiased one."""

import numpy as np
import pytest

import adjbai
from tests.oracles.biased import GALLERY, BurnIn, EpsilonGreedy, FixedBatches, Switchback, ThereAndBack
from tests.oracles.later_biased import LATER_GALLERY, CappedOutliers, MostPulled

SLOW = Switchback, FixedBatches, EpsilonGreedy, ThereAndBack, MostPulled, CappedOutliers
MISSED = {CappedOutliers: "only noise takes a reward past the cap, so trials without noise show no bias"}


def case_of(algorithm, *setting, is_missed=False):
    marks = [pytest.mark.verify] * (algorithm in SLOW)
    if is_missed:
        marks.append(pytest.mark.xfail(reason=MISSED[algorithm], raises=AssertionError, strict=True))
    return pytest.param(algorithm, *setting, marks=marks, id=algorithm.__name__)


@pytest.mark.parametrize(
    ("algorithm", "arms", "budget", "delta", "segments"), [case_of(*case) for case in LATER_GALLERY]
)
def test_each_later_algorithm_has_a_sure_failure_to_find(algorithm, arms, budget, delta, segments):
    second, first = np.sort(arms @ np.mean(segments, axis=0))[-2:]
    assert first - second == pytest.approx(delta)
    assert np.linalg.norm(segments, axis=1).max() <= 1
    assert adjbai.error_probability(arms, segments, budget, algorithm, trials=60).error == 1


@pytest.mark.parametrize(
    ("algorithm", "arms", "budget", "delta"),
    [case_of(*case[:4], is_missed=case[0] in MISSED) for case in GALLERY + LATER_GALLERY],
)
def test_every_sure_failure_is_found_with_a_sequence_within_the_bounds(algorithm, arms, budget, delta):
    found = adjbai.drift_bias(arms, budget, delta, algorithm)
    assert found.always_errs and found.bias > delta
    second, first = np.sort(arms @ found.sequence.mean(axis=0))[-2:]
    assert first - second == pytest.approx(delta)
    assert np.linalg.norm(found.sequence, axis=1).max() <= 1 + 1e-9
    assert adjbai.error_probability(arms, found.sequence, algorithm=algorithm, trials=60).error > 0.95


@pytest.mark.parametrize(("delta", "always_errs"), [(0.05, True), (0.3, False)])
def test_the_bias_of_ignoring_a_tenth_of_the_rounds_is_exact(delta, always_errs):
    """The lead is √2 in the ignored tenth, and the other nine tenths make up for that."""
    found = adjbai.drift_bias(np.eye(2), 100_000, delta, BurnIn)
    assert found.bias == pytest.approx((2**0.5 - delta) / 9, rel=0.03)
    assert found.always_errs == always_errs


@pytest.mark.parametrize(
    "algorithm", ["adjacent-bai", "g-bai", "adjacent-blocked", "adjacent-p1", "mixed-peace"]
)
@pytest.mark.parametrize("keys", [{}, {"noise_kind": "bernoulli"}])
def test_an_unbiased_estimate_has_no_bias(algorithm, keys):
    found = adjbai.drift_bias(adjbai.family("soare", d=3, omega=0.5), 200_000, 0.05, algorithm, **keys)
    assert (found.bias, found.always_errs, found.sequence) == (0, False, None)


class BetaThompson(adjbai.Algorithm):
    """Favours a draw from the Beta posteriors in each of ten batches. Rewards are 0 or 1, less a half."""

    def run(self, bandit, rng):
        arms = len(self.arm_set)
        successes, failures = np.ones((2, bandit.trials, arms))
        for _ in range(10):
            favourites = np.eye(arms)[rng.beta(successes, failures).argmax(axis=1)]
            seen = bandit.draw(0.7 * favourites + 0.3 / arms, self.budget // 10)
            successes += seen.counts / 2 + seen.sums
            failures += seen.counts / 2 - seen.sums
        return adjbai.places(successes / failures, rng).argmin(axis=1)


def test_an_algorithm_for_conversions_never_sees_a_rate_below_0_or_above_1():
    found = adjbai.drift_bias(np.eye(3), 20_000, 0.05, BetaThompson, noise_kind="bernoulli")
    assert found.always_errs and np.abs(found.sequence).max() <= 0.5 + 1e-9


@pytest.mark.parametrize("budget", [12, 40, 150])
def test_errors_that_are_common_at_a_tiny_budget_are_no_sure_failure(budget):
    assert not adjbai.drift_bias(np.eye(6), budget, 0.05, "g-bai").always_errs


@pytest.mark.parametrize(
    ("arguments", "keys", "message"),
    [
        ((100, 0.1, "oracle"), {}, "told the mean"),
        ((100, 0.1, "gse"), {"seconds": 5}, "`seconds`"),
        ((100, 0.1, "gse"), {"nois": 1}, "unknown key"),
        ((100, 2.0, "gse"), {}, "leaves no room"),
        ((2, 0.1, "gse"), {}, "too small"),
        ((100, -1, "gse"), {}, "delta"),
    ],
)
def test_bad_input_is_named(arguments, keys, message):
    with pytest.raises(adjbai.InputError, match=message):
        adjbai.drift_bias(np.eye(3), *arguments, **keys)
