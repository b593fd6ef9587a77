"""The error rates of the decision rule, exactly where that is possible and otherwise by simulation."""

import numpy as np
import pytest
from scipy import stats

from adjbai.experiment.inference.decision import Look, decide
from adjbai.experiment.inference.estimators import OwnMeans
from adjbai.experiment.inference.intervals import difference_margin
from adjbai.experiment.inference.least_squares import summarise
from adjbai.experiment.inference.looks import anytime_tail, final_tail
from adjbai.experiment.logs.rounds import Log
from benchmarks import decisions, exports, power


@pytest.mark.parametrize("pulls", [(15, 15), (40, 40), (200, 200), (30, 270), (5, 400), (1000, 1000)])
def test_equal_rates_are_rarely_decided_whatever_the_rate(pulls):
    """Every outcome of two arms is enumerated."""
    counts = np.repeat(pulls, np.add(pulls, 1))
    successes = np.concatenate([np.arange(n + 1.0) for n in pulls])
    samples = summarise(Log(np.arange(len(counts)), None, successes, counts))
    first, second = np.ix_(np.arange(pulls[0] + 1), np.arange(pulls[0] + 1, len(counts)))
    margins, lead = samples.own_margins(final_tail(0.05)), samples.means[first] - samples.means[second]
    decided = (lead > difference_margin(*margins, first, second)) | (
        -lead > difference_margin(*margins, second, first)
    )
    for rate in np.geomspace(0.001, 0.5, 60):
        chances = stats.binom.pmf(successes, counts, rate)
        assert (chances[first] * chances[second] * decided).sum() <= 0.045


@pytest.mark.parametrize("seed", range(5))
def test_a_two_sided_test_against_each_rival_suffices_for_any_covariance(seed):
    rng = np.random.default_rng(seed)
    arms = 3 + seed
    mixing = rng.normal(size=(arms, arms)) * rng.lognormal(0, 2, (arms, 1))
    estimates = rng.normal(size=(50_000, arms)) @ mixing.T
    deviations = np.linalg.norm(mixing[:, None] - mixing, axis=2) + np.eye(arms)
    scores = (estimates.max(axis=1)[:, None] - estimates) / deviations[estimates.argmax(axis=1)]
    assert np.mean(np.sort(scores)[:, 1] > stats.norm.isf(final_tail(0.05))) <= 0.045 + 0.003


def test_the_anytime_boundary_holds_for_a_random_walk_and_is_not_idle():
    steps = np.arange(1, 2001)
    boundary = stats.norm.isf([anytime_tail(0.2, 1, step) for step in steps]) * np.sqrt(steps)
    walks = np.random.default_rng(0).normal(size=(2000, len(steps))).cumsum(axis=1)
    assert 0.08 < np.mean((np.abs(walks) > boundary).any(axis=1)) <= 0.2


def test_a_few_scattered_rewards_decide_nothing():
    played = np.repeat([0, 1], [29, 500])
    samples = summarise(Log(played, None, np.random.default_rng(0).normal(5 * played)))
    assert not decide(OwnMeans(2, samples), samples, Look(0.05, 1, False, 0)).reached


@pytest.mark.verify
@pytest.mark.parametrize("name", decisions.CASES)
def test_the_benchmarks_cases_show_no_gross_fault(name):
    runs = 8  # the benchmark itself makes 1,000
    assert decisions.wrong_decisions(decisions.CASES[name], runs) <= stats.binom.isf(1e-3, runs, 0.05)


@pytest.mark.verify
@pytest.mark.parametrize("name", exports.CASES)
def test_ordinary_exports_rarely_give_a_wrong_winner(name):
    runs = 30  # the benchmark itself makes 1,000
    assert exports.wrong_decisions(exports.CASES[name], runs)[0] <= stats.binom.isf(1e-3, runs, 0.05)


def test_power_is_near_that_of_a_z_test_and_better_than_bonferronis():
    assert np.divide(*power.rounds_needed(2, 0.02, 0.1, runs=400)) < 1.1
    assert np.divide(*power.rounds_needed(6, 0.02, 0.1, runs=400)) < 1
