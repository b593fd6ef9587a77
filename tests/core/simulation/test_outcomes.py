"""Regret, ε-good answers and shares, against exact values."""

import math

import numpy as np
import pytest
from scipy import stats

import adjbai
from adjbai.core.estimation.weighted_sum import WeightedSum
from adjbai.core.simulation.progress import Progress, Trials
from tests.cells import simulation
from tests.oracles.errors import log_chance_of_an_angle_beyond, log_chances_of_being_highest

MEANS = np.array([0.3, 0.28, 0.2, 0.15, -0.1])
WEIGHTS = np.array([0.3, 0.3, 0.2, 0.1, 0.1])
OWN_WEIGHTS = {"name": "static", "weights": WEIGHTS}


def exact_log_shares(T):
    return log_chances_of_being_highest(MEANS, 1 / np.sqrt(WEIGHTS * T))


@pytest.mark.parametrize("epsilon", [0, 0.02, 0.12])
@pytest.mark.parametrize("method, T", [("plain", 500), ("importance", 500), ("importance", 600_000)])
def test_errors_regret_and_shares_are_the_exact_ones(method, T, epsilon):
    found = adjbai.error_probability(
        np.eye(5), MEANS, T, OWN_WEIGHTS, method=method, epsilon=epsilon, trials=40_000
    )
    log_shares, regrets = exact_log_shares(T), MEANS[0] - MEANS
    log_error = np.logaddexp.reduce(log_shares[regrets > epsilon + 1e-12])
    assert abs(found.log_error - log_error) < found.log_error_high - found.log_error_low < 0.4
    width = found.regret_high - found.regret_low
    assert abs(found.regret - np.exp(log_shares) @ regrets) < width < 0.1 * found.regret
    assert found.recommended == pytest.approx(np.exp(log_shares), abs=0.01)
    assert found.recommended[1] == pytest.approx(np.exp(log_shares[1]), rel=0.05, abs=0)
    assert found.allocation == pytest.approx(WEIGHTS)


@pytest.mark.parametrize("T", [100, 10_000])
def test_an_error_far_round_the_circle_is_found_although_no_neighbour_is_one(T):
    step = 2 * np.pi / 32
    epsilon = 1 - math.cos(2 * step)
    found = adjbai.error_probability(adjbai.family("circle", K=32), [1, 0], T, "g-static", epsilon=epsilon)
    assert found.method == "importance" and found.precision <= 0.05
    assert found.log_error == pytest.approx(
        log_chance_of_an_angle_beyond(2.5 * step, math.sqrt(T / 2)), abs=0.1
    )


@pytest.mark.parametrize("algorithm", ["adjacent-bai", "g-bai"])
@pytest.mark.parametrize("kind", ["switch", "sinusoid"])
def test_the_two_methods_agree_under_drift(kind, algorithm):
    X = adjbai.family("sphere", K=9, d=3)
    (theta,) = adjbai.environment(kind, X, 120, mean=[0.5, 0.2, -0.1], direction=[0, 1, 1], amplitude=1.5)
    means = np.sort(X @ theta.mean(axis=0))
    epsilon = means[-1] - means[-3]
    plain, tilted = (
        adjbai.error_probability(X, theta, None, algorithm, method=method, epsilon=epsilon, trials=120_000)
        for method in ("plain", "importance")
    )
    for name in ("log_error", "regret"):
        values, lows, highs = (
            [getattr(one, name + end) for one in (plain, tilted)] for end in ("", "_low", "_high")
        )
        assert abs(values[0] - values[1]) < 4 * np.hypot(*np.subtract(highs, lows) / 3.92)
    assert tilted.recommended == pytest.approx(plain.recommended, abs=0.015)
    assert tilted.allocation == pytest.approx(plain.allocation, abs=0.002)


@pytest.mark.parametrize(
    "method, T, trials", [("plain", 20_000, 60), ("plain", 200, 30), ("importance", 5000, 256)]
)
def test_the_regrets_interval_covers(method, T, trials):
    arm_set, regret = adjbai.ArmSet(np.eye(5)), np.exp(exact_log_shares(T)) @ (MEANS[0] - MEANS)
    runs = [
        adjbai.error_probability(arm_set, MEANS, T, OWN_WEIGHTS, method=method, trials=trials, seed=seed)
        for seed in range(150)
    ]
    assert np.mean([run.regret_low <= regret <= run.regret_high for run in runs]) >= 0.92


@pytest.mark.parametrize("misses", [0, 1, 37, 100])
def test_with_one_size_of_loss_the_interval_is_clopper_and_pearsons(misses):
    found = WeightedSum(100, 0.2 * misses, 0.04 * misses, largest=0.2).mean()
    interval = stats.binomtest(misses, 100).proportion_ci()
    assert found == pytest.approx(0.2 * np.array([misses / 100, *interval]))


def test_an_adaptive_algorithms_pulls_are_counted():
    found = adjbai.error_probability(np.eye(4), [9, 6, 3, 0], 80, "sequential-halving", noise=0.1, trials=50)
    assert found.allocation == pytest.approx(np.array([30, 30, 10, 10]) / 80)
    assert found.recommended.tolist() == [1, 0, 0, 0] and found.regret == 0 < found.regret_high


def test_an_epsilon_that_forgives_every_arm_leaves_the_regret():
    found = adjbai.error_probability(np.eye(2), [0.1, 0], 100, epsilon=0.1, trials=20_000)
    assert found.error == 0 and found.regret == pytest.approx(0.1 * stats.norm.cdf(-0.5), rel=0.04)
    with pytest.raises(adjbai.InputError, match="more than epsilon below"):
        adjbai.error_probability(np.eye(2), [0.1, 0], 100, epsilon=0.1, method="importance")


@pytest.mark.parametrize("method", ["plain", "importance"])
def test_ranges_of_batches_give_the_same_outcomes_to_the_last_digit(method):
    cell = simulation(np.eye(5), "custom", 300, method=method, theta=MEANS, epsilon=0.05, shares=True)
    target, start = Trials(count=20_000), cell.start()
    batches = list(start.upcoming(target))
    drawn = [cell.run(batch) for batch in batches]
    ranged = Progress.from_json(start.absorb_range(batches[:3], drawn[:3], target).to_json())
    assert len(batches) > 3 and ranged.absorb_range(batches[3:], drawn[3:], target) == cell.finish(target)


def test_the_exact_constant_is_the_gaussian_exponent():
    variance = 1 / WEIGHTS[0] + 1 / WEIGHTS[1]
    complexity = adjbai.ArmSet(np.eye(5)).design("adjacent").value
    constant = adjbai.exact_constant(np.eye(5), MEANS, 10**6, OWN_WEIGHTS, noise=2)
    assert constant == pytest.approx(complexity / (2 * 4 * variance))
    with pytest.raises(adjbai.InputError, match="no exact constant"):
        adjbai.exact_constant(np.eye(5), MEANS, 1000, "gse")


@pytest.mark.parametrize("kind", ["stationary", "ramp", "worst-drift", "hard-pair"])
def test_an_environments_sequences_give_the_studys_constant(kind):
    X = adjbai.family("circle", K=8)
    constants = [adjbai.exact_constant(X, theta, 2000) for theta in adjbai.environment(kind, X, 2000, 0.05)]
    assert min(constants) == pytest.approx(simulation(X, kind, 2000, 0.05).facts.predicted_constant, rel=1e-3)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"weights": [1, 1]}, "2 weights for 5 arms"),
        ({"weights": [1, 1, 1, 1, 0]}, "cannot estimate"),
        ({"weights": [1, 1, 1, 1, -1]}, "negative"),
        ({"weights": WEIGHTS, "design": "g"}, "not both"),
    ],
)
def test_bad_weights_are_refused(options, message):
    with pytest.raises(adjbai.InputError, match=message):
        adjbai.error_probability(np.eye(5), MEANS, 100, {"name": "static"} | options)


def test_a_long_array_of_weights_is_taken_as_numbers():
    X = adjbai.family("circle", K=np.int64(100))
    found = adjbai.error_probability(X, [1, 0], 1000, {"name": "static", "weights": np.ones(100)}, trials=10)
    assert found.allocation == pytest.approx(np.full(100, 0.01))


@pytest.mark.parametrize("kind, options", [("replay", {"log": "log.csv"}), ("custom", {"file": "theta.csv"})])
def test_an_environment_that_needs_a_file_points_to_a_study(kind, options):
    with pytest.raises(adjbai.InputError, match="only a study reads"):
        adjbai.environment(kind, np.eye(2), 100, **options)
