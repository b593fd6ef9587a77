import itertools

import numpy as np
import pytest
from scipy import stats

from adjbai import ArmSet
from adjbai.experiment.analysis.result import analyze_log
from adjbai.experiment.arms import experiment_arms
from adjbai.experiment.inference.least_squares import summarise
from adjbai.experiment.logs.rounds import Log
from adjbai.experiment.planning.schedule import draw_schedule

ARM_SETS = {
    "a/b": np.eye(2),
    "factorial": np.array([(1, *row) for row in itertools.product([-1, 1], repeat=3)], float),
}
ROUNDS, TRIALS = 1400, 400
CLOCK = np.arange(ROUNDS)
DRIFTS = {
    "none": np.zeros(ROUNDS),
    "switch": np.where(CLOCK < ROUNDS / 2, 1.0, -1.0),
    "weekly": np.sin(2 * np.pi * CLOCK / 700),
    "every round": (-1.0) ** CLOCK,
}


@pytest.mark.parametrize(("successes", "count"), [(0, 10), (1, 1), (3, 10), (10, 10), (7, 5000)])
def test_zero_one_rewards_get_clopper_pearson_limits(successes, count):
    rewards = (np.arange(count) < successes).astype(float)
    (below,), (above,) = summarise(Log(np.zeros(count, int), None, rewards)).gaffke_margins(0.025)
    exact = stats.binomtest(successes, count).proportion_ci(0.95, "exact")
    assert (rewards.mean() - below, rewards.mean() + above) == pytest.approx(exact, abs=1e-9)


def test_many_rewards_get_the_t_interval():
    rewards = np.random.default_rng(0).normal(1e6, 3, 200_000)
    margins = summarise(Log(np.zeros(len(rewards), int), None, rewards)).gaffke_margins(0.025)
    assert np.ravel(margins) == pytest.approx(stats.sem(rewards) * 1.96, rel=0.01)


@pytest.mark.verify
@pytest.mark.parametrize("arms", ARM_SETS)
@pytest.mark.parametrize(
    ("rewards", "drift", "blocks"),
    [
        ("gaussian", "none", False),
        ("gaussian", "switch", False),
        ("gaussian", "every round", True),
        ("0/1", "weekly", False),
        ("0/1", "weekly", True),
        ("rare 0/1", "switch", False),
    ],
)
def test_intervals_cover_under_drift(arms, rewards, drift, blocks):
    """All arms tie on average, so the winner is pure selection and every decision is wrong."""
    arm_set, rng = ArmSet(ARM_SETS[arms]), np.random.default_rng(0)
    level, swing = {"gaussian": (1, 4), "0/1": (0.4, 0.35), "rare 0/1": (0.01, 0.009)}[rewards]
    # The drift hits only some arms, so that a pooled variance would be wrong for each of them.
    means = level + swing * np.outer(DRIFTS[drift], arm_set.arms[:, 1] > 0)
    schedule = draw_schedule(found := experiment_arms(arm_set), ROUNDS, 0)
    each, together, decided = np.zeros(len(arm_set)), 0, 0
    for trial in range(TRIALS):
        played = draw_schedule(found, ROUNDS, trial, blocks) if blocks else rng.permutation(schedule)
        chances = means[CLOCK, played]
        earned = rng.normal(chances) if rewards == "gaussian" else rng.binomial(1, chances).astype(float)
        result = analyze_log(
            found,
            Log(played, None, earned),
            confidence=0.9,
            check_order=False,
            assume_linear=True,
            final=True,
        )
        each += (result.estimates.low.to_numpy() <= level) & (level <= result.estimates.high.to_numpy())
        together += result.comparisons.low.max() <= 0 <= result.comparisons.high.min()
        decided += result.decided
    least = stats.binom.ppf(1e-4, TRIALS, 0.9)
    assert min(each.min(), together, TRIALS - decided) >= least
    if drift == "none":
        assert each.mean() <= stats.binom.isf(1e-4, TRIALS, 0.92), "the intervals are needlessly wide"
