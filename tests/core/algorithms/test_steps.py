"""The step algorithms against their literal definitions and against published error rates."""

import numpy as np
import pytest
from scipy.stats import binomtest, chi2_contingency, ttest_ind

import adjbai
from adjbai.core.algorithms.catalogue import ALGORITHMS
from adjbai.core.algorithms.phases.featureless import h1_pulls
from adjbai.core.simulation.estimate import as_algorithm
from tests.cells import fresh_bandit, simulation
from tests.oracles import steps as literal

STEPWISE = [name for name, kind in ALGORITHMS.items() if issubclass(kind, adjbai.Stepwise)]
ARMS = np.random.default_rng(0).normal(size=(7, 4)) / 2  # in general position, so that no estimates tie
THETAS = np.array([0.2, -0.1, 0.1, 0.2]) + np.outer(np.sin(np.arange(60) / 10), [0.5, 0.5, -0.5, 0])


class Recording:
    """Keeps the last group of trials."""

    def add_rounds(self, played):
        self.pulled, self.draws = played.pulled, played.draws


def followed(name, options, trials, arms=ARMS, literal_options=None):
    """The product's trials, after the literal algorithm has followed them, and both recommendations."""
    cell = simulation(arms, "custom", len(THETAS), algorithm={"name": name, **options}, theta=THETAS)
    bandit = fresh_bandit(cell.instances[0], trials, rng := np.random.default_rng(0), seen := Recording())
    chosen = cell.algorithm.run(bandit, rng)
    rewards = np.vecdot(arms[seen.pulled], THETAS) + seen.draws
    played = [literal.Followed(arms, *one, rng) for one in zip(seen.pulled, rewards, strict=True)]
    follow = getattr(literal, name.replace("-", "_"))
    return played, chosen.tolist(), [follow(trial, **(literal_options or options)) for trial in played]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("lingape", {}),
        ("lingape", {"sigma": 0.1, "ridge": 3, "risk": 0.5, "theta_norm": 0.2}),
        ("bayes-gap", {}),
        ("bayes-gap", {"sigma": 0.5, "eta": 2}),
        ("ucb-e", {}),
        ("ucb-e", {"c": 4}),
        ("continuous-rejects", {}),
        ("continuous-rejects", {"rule": "aggressive"}),
    ],
)
def test_every_pull_and_the_outcome_match_the_literal_algorithm(name, options):
    played, chosen, expected = followed(name, options, 12)
    for trial in played:
        assert all(arm in allowed for arm, allowed in zip(trial.pulled, trial.allowed, strict=True))
    assert chosen == expected and len(set(chosen)) > 1


def test_more_dimensions_than_arms():
    played, chosen, expected = followed("bayes-gap", {}, 5, ARMS[:3])
    assert all(trial.pulled.tolist() == np.ravel(trial.allowed).tolist() for trial in played)
    assert chosen == expected


def least_p_value(played):
    """Tests whether the product's pull and the literal one, after the same history, have the same law."""
    pairs = np.vstack([np.c_[trial.pulled, trial.allowed] for trial in played])
    places = np.take_along_axis(np.vstack([trial.places for trial in played]), pairs, axis=1)
    p_values = []
    for labels in (pairs, places):
        ours, theirs = labels[labels[:, 0] != labels[:, 1]].T
        for label in np.unique(ours):
            count = np.count_nonzero(ours == label)
            p_values.append(binomtest(count, count + np.count_nonzero(theirs == label)).pvalue)
    return min(p_values)


@pytest.mark.parametrize("name", ["linear-thompson", "top-two"])
def test_sampled_pulls_have_the_literal_law(name):
    played, chosen, expected = followed(name, {"sigma": 0.5, "ridge": 2}, 60)
    assert chosen == expected
    assert least_p_value(played) > 1e-4


def test_that_comparison_notices_a_wrong_posterior():
    played, *_ = followed("linear-thompson", {"sigma": 0.5}, 60, literal_options={"sigma": 0.7})
    assert least_p_value(played) < 1e-4


@pytest.mark.parametrize("noise_kind", ["gaussian", "bernoulli"])
def test_p1_has_the_literal_law(noise_kind):
    cell = simulation(
        np.eye(4), "stationary", 25, algorithm="p1", mean=[0.3, 0.7, 0.5, 0.1], noise_kind=noise_kind
    )
    bandit = fresh_bandit(cell.instances[0], 5000, rng := np.random.default_rng(0), seen := Recording())
    chosen = cell.algorithm.run(bandit, rng)
    pulled, expected = literal.p1(fresh_bandit(cell.instances[0], 5000, rng), 4, rng)
    assert chi2_contingency([np.bincount(chosen), np.bincount(expected)]).pvalue > 1e-4
    counts = [(one[..., None] == np.arange(4)).sum(axis=1) for one in (seen.pulled, pulled)]
    assert ttest_ind(*counts).pvalue.min() > 1e-4
    assert ttest_ind(*np.sort(counts)).pvalue.min() > 1e-4


def test_the_default_schedule_means_what_older_stores_recorded():
    assert as_algorithm("successive-rejects").meaning == {"name": "successive-rejects"}


def test_the_h1_schedule_has_the_published_pulls():
    assert h1_pulls(40, 8000)[[0, -1]].tolist() == [27, 2023]


@pytest.mark.parametrize(("schedule", "rate"), [("h1", 0.0176), ("h2", 0.0508)])
def test_a_published_rate_of_successive_rejects(schedule, rate):
    """Khair and Komiyama, Table 1. `python -m benchmarks published` has the other rows."""
    algorithm = {"name": "successive-rejects", "schedule": schedule}
    estimate = adjbai.error_probability(np.eye(40), [1, 0.8, 0.8] + [0] * 37, 1500, algorithm, trials=10_000)
    assert estimate.error == pytest.approx(rate, abs=4 * (2 * rate / 10_000) ** 0.5)


def test_a_published_rate_of_continuous_rejects():
    """Wang et al. (2023), Appendix K. Their ties go by index, which moves a rate by about 12% of itself."""
    estimate = adjbai.error_probability(
        np.eye(10), [0.5] + [0.45] * 9, 6400, "continuous-rejects", trials=4000, noise_kind="bernoulli"
    )
    assert estimate.error == pytest.approx(0.0729, abs=0.12 * 0.0729 + 3 * (0.0729 / 4000) ** 0.5)


@pytest.mark.parametrize("name", STEPWISE)
def test_a_small_budget_is_refused_or_spent(name):
    least = {"lingape": 7, "bayes-gap": 7, "ucb-e": 8, "continuous-rejects": 7}.get(name, 1)
    for budget in range(1, 20):
        if budget < least:
            with pytest.raises(adjbai.InfeasibleError, match="too small"):
                simulation(ARMS, "custom", budget, algorithm=name, theta=THETAS[0])
            continue
        cell = simulation(ARMS, "custom", budget, algorithm=name, theta=THETAS[0])
        bandit = fresh_bandit(cell.instances[0], 20, rng := np.random.default_rng(0))
        assert set(cell.algorithm.run(bandit, rng)) <= set(range(7))
        assert not bandit.remaining.any()


@pytest.mark.parametrize("name", STEPWISE)
def test_copies_a_zero_arm_and_arms_that_do_not_span(name):
    arms = [[1, 1, 0], [0, 0, 0], [0, 0, 1], [1, 1, 0], [0, 0, 0]]
    for theta in ([0.5, 0.5, 0.2], [-0.5, -0.5, -1]):  # a repeated arm is best, and then the zero arm
        assert adjbai.error_probability(arms, theta, 1000, name, trials=100).error < 0.05


def test_sizes_that_cannot_be_played_are_refused():
    with pytest.raises(adjbai.InfeasibleError, match="too long for a ridge of 1"):
        adjbai.error_probability(1e12 * np.eye(2), [1e-12, 0], 100, "linear-thompson")
    with pytest.raises(adjbai.InfeasibleError, match="past the limit"):
        adjbai.error_probability(np.eye(2), [1, 0], 10**9, "p1")
