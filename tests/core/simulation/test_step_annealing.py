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
from tests.oracles.step_plugins import Halving

pytestmark = pytest.mark.filterwarnings("error:.*runs as Python")

PAIR = np.eye(2)
WAVE = 0.45 + 0.15 * np.c_[np.sin(np.arange(90) / 9), np.cos(np.arange(90) / 5), np.linspace(-1, 1, 90)]


def assert_close(found, exact):
    assert found.method == "annealing" and found.log_error_low > -np.inf
    assert abs(found.log_error - exact) < max(0.3, 0.01 * -exact)


@pytest.mark.verify
def test_sequential_halving_in_steps_matches_its_exact_error():
    means = [5.5, 1.1, 0, 0]
    assert_close(adjbai.error_probability(np.eye(4), means, 48, Halving), halving_log_error(means, 48))


@pytest.mark.verify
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
@pytest.mark.verify
def test_errors_that_single_tosses_decide_get_a_true_interval(chances, budget, algorithm, exact):
    """Annealing alone agrees on −17.5 and −26.0 in the first two cases."""
    found = adjbai.error_probability(
        PAIR, chances, budget, algorithm, noise_kind="bernoulli", max_trials=1536
    )
    assert found.log_error_low <= exact <= found.log_error_high


def test_workers_and_resumed_runs_agree():
    def cell():
        return simulation(PAIR, "stationary", 100, 2.0, "ucb-e")

    one, other, target = cell(), cell(), Trials(precision=0.2)
    first = other.start().absorb(Batch(0, run_size(0)), other.run(Batch(0, run_size(0))))
    assert other.advance(other.resume(first.to_json()), target) == one.finish(target)
    assert first.method == "annealing"


@pytest.mark.verify
def test_errors_that_rest_on_single_draws_are_refused():
    found = adjbai.error_probability(PAIR, [0.6, 0.2], 600, "p1", noise_kind="bernoulli", max_trials=1280)
    assert found.log_error_low == -np.inf and "own draws" in found.note


@pytest.mark.verify
def test_coins_under_strong_smooth_drift_agree_with_plain_trials():
    wave = np.outer(np.sin(np.linspace(0, 4 * np.pi, 100)), [0.15, -0.15, 0.075, 0])
    arguments = np.eye(4), np.array([0.75, 0.25, 0.25, 0.25]) + wave, None, "ucb-e"
    plain = adjbai.error_probability(*arguments, noise_kind="bernoulli", trials=2_000_000)
    found = adjbai.error_probability(*arguments, noise_kind="bernoulli", method="annealing", precision=0.2)
    assert plain.log_error_low < found.log_error_high and found.log_error_low < plain.log_error_high


class Fragile(Halving):
    compiled = False

    @staticmethod
    def update(state, arm, reward):
        assert abs(reward) < 12
        state[0][arm] += reward


def test_an_algorithm_that_fails_on_extreme_rewards_is_refused():
    with pytest.raises(adjbai.InfeasibleError, match="extreme rewards"):
        adjbai.error_probability(PAIR, [5, 0], 20, Fragile, method="annealing")


class Overruling(Halving):
    def run(self, bandit, rng):
        return super().run(bandit, rng) * (rng.random(bandit.trials) < 0.01)


def test_a_step_algorithm_with_its_own_run_is_measured_as_it_runs():
    assert_close(
        adjbai.error_probability(PAIR, [3, 0], 20, Overruling),
        math.log(0.01) + stats.norm.logcdf(-3 * 5**0.5),
    )
