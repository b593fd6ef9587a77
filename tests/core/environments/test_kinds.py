import math

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize

import adjbai
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.geometry.families import FAMILIES
from adjbai.core.geometry.least_norm import least_norm
from adjbai.core.simulation.progress import Trials
from tests.cells import simulation
from tests.oracles import errors as oracle

ARM_SETS = {
    "pair": np.eye(2),
    "line": np.array([[-0.5], [1.0], [0.2]]),
    "basis": np.eye(4),
    "arc": FAMILIES["arc"](K=9, span=4.0),
    "gaussian": FAMILIES["gaussian"](K=12, d=3, seed=1),
    "flat with copies": np.array([[1, 0, 1, 0], [0, 1, 1, 0], [1, 0, 1, 0], [-1, -0.5, 1, 0]]) / 2,
}
KINDS = ["stationary", "switch", "ramp", "sinusoid", "worst-drift", "hard-pair"]


def thetas(cell):
    return [instance.sequence.to_array() for instance in cell.instances]


def min_gap(arms, theta):
    values = np.sort(arms[adjbai.adjacency(arms).vertices] @ theta.mean(axis=0))
    return values[-1] - values[-2]


@pytest.mark.parametrize("budget", [100, 101])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ARM_SETS)
def test_the_min_gap_is_delta(name, kind, budget):
    cell = simulation(ARM_SETS[name], kind, budget, 0.03)
    for theta in thetas(cell):
        assert len(theta) == budget
        assert min_gap(ARM_SETS[name], theta) == pytest.approx(0.03)
    assert cell.facts.gap == pytest.approx(0.03)
    assert cell.facts.theta_norm == pytest.approx(np.linalg.norm(np.vstack(thetas(cell)), axis=1).max())
    assert cell.facts.complexity == pytest.approx(adjbai.complexity(ARM_SETS[name], 0.03))


@pytest.mark.parametrize("name", ARM_SETS)
def test_the_tight_mean_is_the_shortest_on_a_worst_edge(name):
    arms = ARM_SETS[name]
    graph, design = adjbai.adjacency(arms), adjbai.optimal_design(arms, "adjacent")
    inverse, norms = np.linalg.pinv((arms.T * design.weights) @ arms), []
    for best, rival in [*graph.edges, *graph.edges[:, ::-1]]:
        edge = arms[best] - arms[rival]
        if edge @ inverse @ edge > design.value * (1 - 1e-5):
            others = arms[best] - arms[np.setdiff1d(graph.vertices, [best])]
            constraints = [
                {"type": "ineq", "fun": lambda theta, others=others: others @ theta - 1 + 1e-9},
                {"type": "eq", "fun": lambda theta, edge=edge: edge @ theta - 1},
            ]
            norms.append(np.sqrt(minimize(lambda theta: theta @ theta, edge, constraints=constraints).fun))
    cell = simulation(arms, "stationary", 1000, 0.1)
    assert cell.facts.theta_norm == pytest.approx(0.1 * min(norms), rel=1e-4)
    assert cell.facts.predicted_constant == pytest.approx(0.5, rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_least_norm_under_many_constraints(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(900, 12)) if seed % 2 else rng.integers(-1, 2, (900, 12)).astype(float)
    rows[:, 0] = np.abs(rows[:, 0]) + 0.3  # so that a long θ along this axis meets every bound
    bounds, theta = rng.uniform(-0.5, 1, 900) if seed < 2 else np.ones(900), cp.Variable(12)
    cp.Problem(cp.Minimize(cp.sum_squares(theta)), [rows @ theta >= bounds]).solve(cp.CLARABEL)
    np.testing.assert_allclose(least_norm(rows, bounds), theta.value, atol=1e-5)


@pytest.mark.parametrize("d, k", [(8, 3), (10, 5), (12, 4)])
def test_the_tight_mean_where_edges_depend_on_each_other(d, k):
    """The best subset's coordinates stand Δ·√k above the others, around a mean of zero."""
    arms = FAMILIES["top-k"](d=d, k=k)
    assert simulation(arms, "stationary", 1000, 0.1).facts.theta_norm == pytest.approx(
        0.1 * k * np.sqrt(1 - k / d)
    )
    assert simulation(arms, "hard-pair", 1000, 0.1).facts.gap == pytest.approx(0.1)


@pytest.mark.parametrize("name", ARM_SETS)
def test_worst_drift_uses_the_whole_unit_ball(name):
    cell = simulation(ARM_SETS[name], "worst-drift", 1000, 1e-4)
    facts, arms, weights = cell.facts, ARM_SETS[name], cell.plan.weights
    assert facts.theta_norm == pytest.approx(1)
    assert facts.within_assumptions
    # At a small gap the shuffle adds Gaussian variance, and no neighbour's can exceed the noise's.
    best, inverse = cell.instances[0].ranking.best, np.linalg.pinv((arms.T * weights) @ arms)
    theta, constants = thetas(cell)[0], []
    for edge in arms[best] - arms[adjbai.adjacency(arms).neighbours(best)]:
        effect = (arms @ inverse @ edge) * (arms @ (theta[0] - theta[-1]) / 2)
        variance = edge @ inverse @ edge + weights @ effect**2 - (weights @ effect) ** 2
        constants.append((edge @ theta.mean(axis=0)) ** 2 / (2 * variance) * facts.complexity)
    assert facts.predicted_constant == pytest.approx(min(constants), rel=1e-3)
    assert 0.25 <= facts.predicted_constant <= 0.5 + 1e-6


def test_worst_drift_on_two_arms_is_the_known_switch():
    cell = simulation(np.eye(2), "worst-drift", 20_000, 0.2)
    lower, upper = sorted(thetas(cell)[0][[0, -1]].tolist())  # their order is nothing to a shuffle
    assert [*lower, *upper] == pytest.approx([-0.6, -0.8, 0.8, 0.6])
    assert cell.facts.predicted_constant == pytest.approx(0.335611, abs=1e-6)
    assert cell.facts.log_upper_bound == pytest.approx(-200 / 36)
    independent = simulation(np.eye(2), "stationary", algorithm="g-bai", mean=[0.8, 0.6])
    assert independent.facts.predicted_constant == pytest.approx(0.335611, abs=1e-6)
    assert math.isnan(independent.facts.log_upper_bound)


@pytest.mark.parametrize("budget, known", [(4_000, -7.152760), (40_000, -53.231285)])
def test_hard_pair_on_two_arms(budget, known):
    cell = simulation(np.eye(2), "hard-pair", budget, 0.1)
    exact = max(oracle.two_arms_two_halves(theta[0], theta[-1], budget) for theta in thetas(cell))
    assert exact == pytest.approx(known, abs=1e-6)
    assert cell.finish(Trials()).estimate.log_error == pytest.approx(known, abs=0.1)
    assert cell.facts.log_lower_bound == pytest.approx(np.log(1 / 4) - 4 * budget / 400)


@pytest.mark.parametrize("algorithm", ["adjacent-bai", "g-bai", "uniform"])
@pytest.mark.parametrize("name", ARM_SETS)
def test_the_hard_pair_has_two_best_arms_and_theorem_1s_divergence(name, algorithm):
    arms = ARM_SETS[name]
    cell = simulation(arms, "hard-pair", 10_001, 0.05, algorithm)
    first, second = thetas(cell)
    assert np.argmax(arms @ first.mean(axis=0)) != np.argmax(arms @ second.mean(axis=0))
    assert not first[:5001].any()
    assert first[5001:] == pytest.approx(second[5001:])
    divergence = (((first - second) @ arms.T) ** 2 @ cell.plan.shares).sum() / 2
    rounded_up = max(cell.plan.shares[cell.plan.support] / cell.plan.weights[cell.plan.support])
    assert divergence <= 4 * 10_001 / cell.facts.complexity * rounded_up * 1.000001


def test_a_long_theta_widens_theorem_2_and_is_recorded():
    facts = simulation(FAMILIES["circle"](K=32), "hard-pair", 1000, 0.05, noise=2).facts
    assert facts.theta_norm == pytest.approx(5.2, abs=0.05)
    assert not facts.within_assumptions
    effort = 1000 / facts.complexity
    assert facts.log_upper_bound == pytest.approx(np.log(2) - effort / (4 * (4 + 8 * facts.theta_norm**2)))
    assert facts.log_lower_bound == pytest.approx(np.log(1 / 4) - effort)


def test_theorems_are_silent_outside_their_cases():
    assert math.isnan(simulation(np.eye(4), "stationary", 15, 0.1).facts.log_upper_bound)
    assert math.isnan(
        simulation(np.eye(2), "hard-pair", 99, 0.1, noise_kind="rademacher").facts.log_lower_bound
    )


def test_an_own_mean_keeps_its_drift_and_is_scaled_as_a_whole():
    keys = {"mean": [0.3, 0.5], "direction": [0, -2], "amplitude": 2.5, "period": 300}
    expected = np.c_[np.full(1000, 0.3), 0.5 - 2.5 * np.sin(2 * np.pi * np.arange(1000) / 300)]
    given = simulation(np.eye(2), "sinusoid", **keys)
    assert thetas(given)[0] == pytest.approx(expected)
    assert given.facts.gap == pytest.approx(min_gap(np.eye(2), expected))
    scaled = simulation(np.eye(2), "sinusoid", delta=0.1, **keys)
    assert thetas(scaled)[0] == pytest.approx(expected * 0.1 / given.facts.gap)


def test_drift_starts_in_the_rivals_favour():
    for kind in ("switch", "ramp"):
        (theta,) = thetas(simulation(np.eye(2), kind, 10, 0.1, amplitude=0.4))
        assert theta[0] - theta.mean(axis=0) == pytest.approx(-0.4 * np.sign(theta.mean(axis=0)) / np.sqrt(2))


def test_bernoulli_rewards_around_the_tight_mean_start_from_a_half():
    cell = simulation(np.eye(2), "worst-drift", 400, 0.1, noise_kind="bernoulli")
    assert cell.facts.theta_norm == pytest.approx(0.5)
    assert cell.finish(Trials()).estimate.error == pytest.approx(0.0228, abs=0.004)  # Φ(−2)


def test_rows_survive_compression():
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(20, 2)) @ rng.normal(size=(2, 5)), 3, axis=0) * [1, 1e-15, 1e9, 0, 1]
    sequence = ThetaSequence.from_rows(rows, 60)
    assert sequence.profile.shape == (20, 2)
    np.testing.assert_allclose(sequence.to_array(), rows, rtol=1e-9)
    assert ThetaSequence.from_rows(np.eye(3), 11).lengths.tolist() == [3, 4, 4]


@pytest.mark.parametrize(
    "kind, change, message",
    [
        ("worst-drift", {"delta": 2.0}, "no room for drift"),
        ("hard-pair", {"algorithm": "oracle"}, "oracle"),
        ("ramp", {"T": 10**9}, "limit"),
        ("switch", {"at": 0.0001}, "no round"),
    ],
)
def test_infeasible_cells_say_why(kind, change, message):
    with pytest.raises(adjbai.InfeasibleError, match=message):
        simulation(np.eye(2), kind, **{"delta": 0.1} | change)


@pytest.mark.parametrize("kind", ["stationary", "hard-pair"])
@pytest.mark.parametrize("unit", [1e3, 1e6])
def test_columns_in_mixed_units(kind, unit):
    for seed in range(10):
        arms = np.random.default_rng(seed).normal(size=(9, 3)) * [1, unit, 1]
        assert simulation(arms, kind, 1000, 0.1).facts.gap == pytest.approx(0.1, rel=1e-5)


def test_the_exact_constant_with_rare_spikes():
    wave = 0.1 * np.sin(np.arange(100_000))
    wave[:10] = 100
    theta = (wave - wave.mean())[:, None] + [0.1, -0.1]
    terms = np.c_[-theta[:, 0], theta[:, 1]]
    rate = -minimize(lambda s: np.log(np.exp(s * terms).mean(axis=1)).mean() + s[0] ** 2 / 2, [0.1]).fun
    facts = simulation(np.eye(2), "custom", 100_000, algorithm="g-bai", theta=theta).facts
    assert facts.predicted_constant == pytest.approx(rate * facts.complexity, rel=1e-4)
