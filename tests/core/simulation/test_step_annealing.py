"""Rare errors of step algorithms."""

import math

import numpy as np
import pytest
from scipy import stats

import adjbai
from adjbai.core.estimation.annealing.runs import run_size
from adjbai.core.simulation.progress import Batch, Trials
from tests.cells import simulation
from tests.oracles.errors import two_coins
from tests.oracles.halving import halving_log_error
from tests.oracles.step_plugins import GivingUp, Halving, giving_up_log_errors

pytestmark = pytest.mark.filterwarnings("error:.*runs as Python")

PAIR = np.eye(2)
WAVE = 0.45 + 0.15 * np.c_[np.sin(np.arange(90) / 9), np.cos(np.arange(90) / 5), np.linspace(-1, 1, 90)]


def assert_close(found, exact):
    assert found.method == "annealing" and found.log_error_low > -np.inf
    assert abs(found.log_error - exact) < max(0.3, 0.01 * -exact)


def test_sequential_halving_in_steps_matches_its_exact_error():
    means = [5.5, 1.1, 0, 0]
    assert_close(adjbai.error_probability(np.eye(4), means, 48, Halving), halving_log_error(means, 48))


def test_coins_match_their_exact_error():
    found = adjbai.error_probability(PAIR, [0.6, 0.25], 300, Halving, noise_kind="bernoulli")
    assert_close(found, two_coins(0.6, 0.25, 150))


@pytest.mark.parametrize(
    ("chances", "budget", "algorithm", "exact"),
    [
        # The first two values come from a dynamic programme over both arms' counts.
        ([0.5, 0.02], 130, {"name": "linear-thompson", "sigma": 0.25}, -12.36),
        ([0.7, 0.05], 200, {"name": "linear-thompson", "sigma": 0.3}, -15.25),
        ([0.7, 0.05], 200, "continuous-rejects", two_coins(0.7, 0.05, 100)),
    ],
)
def test_errors_that_single_tosses_decide_get_a_true_bound(chances, budget, algorithm, exact):
    """Runs would agree on −17.2, −25.4 and −69.7."""
    for seed in range(3):
        found = adjbai.error_probability(
            PAIR, chances, budget, algorithm, noise_kind="bernoulli", max_trials=1280, seed=seed
        )
        assert found.method == "plain" and "single 0/1" in found.note
        assert found.log_error_low <= exact <= found.log_error_high


def test_an_early_and_a_late_way_to_err_both_count():
    options = {"look": 2, "limit": -12.0}
    early, late = giving_up_log_errors(1.5, 200, **options)
    found = adjbai.error_probability(PAIR, [1.5, 0], 200, {"name": GivingUp, **options})
    assert abs(early - late) < 0.1
    assert_close(found, np.logaddexp(early, late))


def test_the_interval_allows_for_a_lost_way_to_err_and_the_cell_still_ends():
    cell, target = simulation(PAIR, "stationary", 100, 1.0, Halving), Trials()
    progress = cell.finish(target)
    found = progress.estimate
    above, below = found.log_error_high - found.log_error, found.log_error - found.log_error_low
    assert above - below == pytest.approx(math.log(2))
    assert found.log_error_low < stats.norm.logcdf(-5) < found.log_error_high
    assert progress.status(target) == "done"


def test_workers_and_resumed_runs_agree():
    def cell():
        return simulation(PAIR, "stationary", 100, 2.0, "ucb-e")

    one, other, target = cell(), cell(), Trials(precision=0.2)
    first = other.start().absorb(Batch(0, run_size(0)), other.run(Batch(0, run_size(0))))
    assert other.advance(other.resume(first.to_json()), target) == one.finish(target)
    assert first.method == "annealing"


def test_errors_that_rest_on_the_algorithms_own_draws_are_refused():
    arguments = PAIR, [0.6, 0.2], 600, "p1"
    with pytest.raises(adjbai.InfeasibleError, match="own random numbers"):
        adjbai.error_probability(*arguments, noise_kind="bernoulli", method="annealing")
    assert adjbai.error_probability(*arguments, noise_kind="bernoulli", max_trials=1000).method == "plain"


def test_coins_under_strong_smooth_drift_are_refused():
    """Runs would give about −11.9 for ln P here, where 4·10⁶ plain trials give −10.9."""
    wave = np.outer(np.sin(np.linspace(0, 4 * np.pi, 100)), [0.15, -0.15, 0.075, 0])
    theta = np.array([0.75, 0.25, 0.25, 0.25]) + wave
    with pytest.raises(adjbai.InfeasibleError, match="single 0/1"):
        adjbai.error_probability(np.eye(4), theta, None, "ucb-e", method="annealing", noise_kind="bernoulli")


class Slipping(Halving):
    """Plain trials would hardly ever see this coin, and yet it is the likeliest way to err."""

    @staticmethod
    def recommend(state, rng):
        return 1 if rng.random() < 1e-10 else state[0].argmax()


class Fragile(Halving):
    compiled = False

    @staticmethod
    def update(state, arm, reward):
        assert abs(reward) < 12
        state[0][arm] += reward


class Overruling(Halving):
    def run(self, bandit, rng):
        return 0 * super().run(bandit, rng)


@pytest.mark.parametrize(
    ("algorithm", "reason"),
    [(Slipping, "misses a way"), (Fragile, "extreme rewards"), (Overruling, "single rounds")],
)
def test_what_annealing_cannot_follow_is_refused(algorithm, reason):
    with pytest.raises(adjbai.InfeasibleError, match=reason):
        adjbai.error_probability(PAIR, [5, 0], 20, algorithm, method="annealing")
