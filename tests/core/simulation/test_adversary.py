"""The adversary keeps to its bounds, and finds sequences whose harm is known exactly."""

from itertools import product

import numpy as np
import pytest

import adjbai
from adjbai.core.adversary import search
from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.judge import Judge
from adjbai.core.adversary.worst_drift.drift import Drift, reach
from adjbai.core.geometry.families import arc, basis, soare, sphere
from adjbai.core.simulation.progress import Trials
from tests.cells import simulation
from tests.oracles.step_plugins import InTurn


def min_gap(arms, theta):
    means = np.sort(arms @ np.atleast_2d(theta).mean(axis=0))
    return means[-1] - means[-2]


def log_error(arms, kind, budget, delta, algorithm, trials, **keys):
    cell = simulation(arms, kind, budget, delta, algorithm, "plain", **keys)
    return cell.finish(Trials(count=trials)).estimate


@pytest.mark.parametrize("seed", range(40))
def test_an_attack_keeps_its_mean_and_stays_in_the_ball_at_any_budget(seed):
    rng = np.random.default_rng(seed)
    mean, lure, swing = rng.normal(size=(3, 4)) * [[0.1], [1], [1]]
    drift = Drift.there_and_back(mean, rng.random() * reach(mean, lure, 0.8) * lure, 0.8, rng.random())
    attack = Attack(drift, swing, 0.8, period=[None, 2, None, 7][seed % 4], phase=0.2 * rng.random())
    for budget in (2, 3, 65, 1001):
        thetas = attack.sequence(budget).to_array()
        assert len(thetas) == budget
        np.testing.assert_allclose(thetas.mean(axis=0), mean, atol=1e-13)
        assert np.linalg.norm(thetas, axis=1).max() <= 0.8 + 1e-12
    changes = np.count_nonzero(np.diff(thetas, axis=0).any(axis=1))
    assert changes > 980 if attack.period else 60 < changes < 72
    assert np.array_equal(Attack.from_json(attack.to_json()).sequence(1001).to_array(), thetas)


@pytest.mark.parametrize(
    ("arms", "algorithm"),
    [
        *product([soare(3, 0.5), arc(6, 4.0), sphere(8, 3, 0)], ["adjacent-bai", "g-bai"]),
        (arc(4, 4.0), "oracle"),
    ],
)
def test_no_other_kind_within_the_bounds_has_a_lower_exact_rate(arms, algorithm):
    found = simulation(arms, "adversary", 10_000, 0.05, algorithm).facts
    assert found.theta_norm <= 1 + 1e-9 and found.gap == pytest.approx(0.05)
    others = [("stationary", {}), ("worst-drift", {})]
    others += [(kind, {"amplitude": 0.7}) for kind in ("switch", "ramp", "sinusoid")]
    others += [("hard-pair", {})] * (algorithm != "oracle")
    for kind, keys in others:
        other = simulation(arms, kind, 10_000, 0.05, algorithm, **keys).facts
        assert other.theta_norm > 1 or found.predicted_constant <= other.predicted_constant * (1 + 1e-6)


def test_the_optimiser_gets_near_the_exact_worst_case_from_a_harmless_start():
    """It sees only counts of errors, and the exact rate then says how well it did."""
    arms = soare(3, 0.6)
    cell = simulation(arms, "worst-drift", 20_000, 0.05)
    arm_set, rng = cell.cell.arm_set, np.random.default_rng(0)

    def prepare(budget):
        return simulation(arms, "stationary", budget, 0.05).algorithm

    start = Attack.slow(Drift.still(adjbai.environment("stationary", arms, 100, 0.05)[0]), 1.0)
    found = search._descend(Judge(arm_set, 0.05, cell.cell.environment, prepare, rng), arm_set, start, 12, 0)
    constant = adjbai.exact_constant(arms, found.sequence(20_000).to_array())
    assert adjbai.exact_constant(arms, start.drift.mean, 20_000) == pytest.approx(0.5, rel=0.01)
    assert constant == pytest.approx(cell.facts.predicted_constant, rel=0.04)


def test_it_hides_an_edge_from_an_algorithm_that_the_worst_drift_does_not_fool():
    bold = {"name": "adjacent-p1", "safety": 0.1, "phases": 5}
    found = log_error(basis(5), "adversary", 12_000, 0.1, bold, 3000, seconds=3)
    usual = log_error(basis(5), "worst-drift", 12_000, 0.1, bold, 3000)
    assert found.log_error_low > usual.log_error_high


def test_it_swings_in_every_round_against_blocks_and_not_otherwise():
    def found(algorithm):
        sequence = simulation(basis(2), "adversary", 4000, 0.1, algorithm, seconds=10).instances[0].sequence
        return Attack.from_json(sequence.recipe).period, sequence.to_array()

    period, theta = found({"name": "static", "order": "blocked"})
    assert period == 2
    assert found({"name": "adjacent-p1", "phases": 2})[0] is None
    (slow,) = adjbai.environment("worst-drift", basis(2), 4000, 0.1, "adjacent-blocked")[:1]
    fast, usual = (adjbai.error_probability(basis(2), one, 4000, "adjacent-blocked") for one in (theta, slow))
    assert fast.log_error_low > usual.log_error_high


@pytest.mark.parametrize("algorithm", ["sequential-halving", "peace-xy", "ucb-e"])
def test_an_algorithm_that_can_be_misled_for_good_always_errs(algorithm):
    assert log_error(sphere(6, 3, 1), "adversary", 20_000, 0.1, algorithm, 100, seconds=1).error > 0.95


@pytest.mark.parametrize(
    ("keys", "radius", "gap"),
    [({}, 1, 0.05), ({"noise_kind": "bernoulli", "baseline": 0.3}, 0.3, 0.05), ({"epsilon": 0.08}, 1, 0.08)],
)
def test_every_sequence_is_within_the_bounds_and_a_search_repeats(keys, radius, gap):
    arms = sphere(6, 3, 2)
    first, second = (
        adjbai.environment("adversary", arms, 999, 0.05, "mixed-peace", seconds=0.5, **keys) for _ in range(2)
    )
    for theta, again in zip(first, second, strict=True):
        assert np.array_equal(theta, again)
        assert np.linalg.norm(np.atleast_2d(theta), axis=1).max() <= radius + 1e-9
        assert min_gap(arms, theta) == pytest.approx(gap, rel=1e-4)


def test_a_slow_algorithm_gets_few_trials_and_not_a_long_search():
    trials = []

    class Slow(adjbai.Algorithm):
        def nanoseconds(self):
            return 1e8

        def run(self, bandit, rng):
            trials.append(bandit.trials)
            return rng.integers(len(self.arm_set), size=bandit.trials)

    cell = simulation(basis(4), "adversary", 100, 0.1, Slow, seconds=20)
    assert cell.instances and sum(trials) <= 200 + 32  # the hard pair's pilot has 32


@pytest.mark.parametrize("arms", [3, 7])
def test_it_locks_on_to_an_algorithm_that_pulls_its_arms_in_turn(arms):
    """A `sinusoid` whose period is the number of arms makes this algorithm err every time."""
    assert log_error(basis(arms), "adversary", 900, 0.2, InTurn, 200, seconds=5).error > 0.99


def test_a_tiny_gap_needs_no_long_sequence():
    found = adjbai.environment("adversary", basis(3), 1000, 5e-4, "peace-xy", seconds=1)
    assert min_gap(basis(3), found[0]) == pytest.approx(5e-4)


def test_a_gap_that_leaves_no_room_is_infeasible():
    with pytest.raises(adjbai.InfeasibleError, match="leaves no room"):
        adjbai.environment("adversary", basis(3), 100, 2.0, "p1-rage")
