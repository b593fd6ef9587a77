"""Designs, and the errors that follow from them, depend on the arms and not on how they were written down."""

import numpy as np
import pytest

import adjbai
from adjbai import adjacency, optimal_design
from adjbai.core.algorithms.catalogue import ALGORITHMS, PRESETS, prepare
from adjbai.core.design.directions import Differences
from adjbai.core.design.quick import quick_design
from adjbai.core.design.rounding import allocate
from adjbai.core.design.span import whiten
from adjbai.core.geometry import families
from adjbai.core.simulation.estimate import as_algorithm
from tests.cells import fresh_bandit, simulation
from tests.oracles.design import differences, greatest_entropy_weights, worst_variance

# Each has many optimal designs, and equal weights are not among them.
LOPSIDED = {
    "arc": families.arc(16, 1.5 * np.pi),
    "sphere": families.sphere(24, 3),
    "part of a cube": families.cube(4)[3:],
    "lattice": np.indices([3] * 3).reshape(3, -1).T[2:] - 1.0,
    "circle with a copy": np.vstack([families.circle(7), families.circle(7)[:1]]),
}
# These treat all rows alike, but draw their random numbers row by row.
ROW_BY_ROW = ("sequential-halving", "shvar", "successive-rejects")


def problems(arms):
    """The three kinds, and subsets' differences, which leave part of A free."""
    yield arms
    yield differences(arms)
    yield differences(arms, adjacency(arms).edges)
    rng = np.random.default_rng(0)
    for size in (3, 4, 6):
        yield differences(arms[np.argsort(arms @ rng.normal(size=arms.shape[1]))[:size]])


def entropy(weights):
    return -weights[weights > 0] @ np.log(weights[weights > 0])


@pytest.mark.parametrize("kind", ["adjacent", "xy", "g"])
@pytest.mark.parametrize("arms", [families.circle(32), families.cube(7), families.top_k(7, 3)])
def test_equal_weights_where_they_are_optimal(arms, kind):
    assert optimal_design(arms, kind).weights == pytest.approx(1 / len(arms), rel=1e-12)


def test_a_circle_saved_with_six_decimals_keeps_equal_weights():
    assert optimal_design(families.circle(32).round(6), "g").weights == pytest.approx(1 / 32)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("name", LOPSIDED)
def test_the_weights_are_those_of_a_conic_solver(name):
    arms, gained = LOPSIDED[name], []
    for directions in problems(arms):
        design = optimal_design(arms, directions=directions)
        assert worst_variance(arms, design.weights, directions) <= design.lower_bound * (1 + 1e-7)
        if np.linalg.matrix_rank(arms[design.weights > 0]) == arms.shape[1]:  # the oracle inverts A
            # The oracle's allowance of 1e-6 moves its weights by about the square root of that.
            expected = greatest_entropy_weights(arms, directions, design.value)
            np.testing.assert_allclose(design.weights, expected, atol=2e-3)
            sparse = optimal_design(arms, directions=directions, sparse=True)
            gained.append(entropy(design.weights) - entropy(sparse.weights))
    assert max(gained) > 0.3


@pytest.mark.parametrize("name", LOPSIDED)
def test_row_order_and_linear_maps_change_no_weight(name):
    arms, rng = LOPSIDED[name], np.random.default_rng(1)
    for directions in problems(arms):
        weights = optimal_design(arms, directions=directions).weights
        order, matrix = rng.permutation(len(arms)), rng.normal(size=(arms.shape[1],) * 2)
        moved = optimal_design(arms[order] @ matrix, directions=rng.permutation(directions) @ matrix)
        np.testing.assert_allclose(moved.weights, weights[order], atol=1e-6)


def test_thousands_of_tied_arms_all_get_weight():
    arms = families.sphere(3000, 4)
    weights = optimal_design(arms, "g").weights
    assert worst_variance(arms, weights, arms) == pytest.approx(4, rel=1e-7)
    # With A fixed, greatest entropy means that ln w is a quadratic form of the arm.
    squares = np.einsum("ki,kj->kij", arms, arms).reshape(len(arms), -1)
    fitted = squares @ np.linalg.lstsq(squares, np.log(weights))[0]
    np.testing.assert_allclose(fitted, np.log(weights), atol=1e-8)


@pytest.mark.parametrize("arms", [*LOPSIDED.values(), families.circle(32), families.top_k(6, 2)])
def test_designs_within_a_trial_are_the_same_ones(arms):
    points, rng = whiten(arms).coordinates, np.random.default_rng(2)
    found = quick_design(points, points, paired=False)
    np.testing.assert_allclose(found.weights, optimal_design(arms, "g").weights, atol=1e-4)
    for size in range(3, len(arms) + 1, 2):
        members = np.argsort(arms @ rng.normal(size=arms.shape[1]))[:size]
        found = quick_design(points, points[members] - points[members[0]], paired=True)
        expected = optimal_design(arms, directions=differences(arms[members]))
        np.testing.assert_allclose(found.weights, expected.weights, atol=1e-4)


@pytest.mark.parametrize(
    "arms", [families.cube(8), families.circle(700), families.sphere(800, 4), families.top_k(9, 4)]
)
def test_eq_36_holds_from_d_squared_on_and_the_pulls_stay_spread(arms):
    d, weights = arms.shape[1], optimal_design(arms, "xy").weights
    for budget in (d * d, d * d + 1, 2 * d * d, 100, 300):
        counts = allocate(arms, weights, budget, Differences()).counts
        ideal = worst_variance(arms, weights, differences(arms))
        assert counts.sum() == budget
        assert budget * worst_variance(arms, counts, differences(arms)) <= 2 * ideal
        if budget >= 2 * d * d:  # with fewer rounds, there is room for little more than a sparse design
            assert np.count_nonzero(counts) >= min(budget // 2, len(arms)) * 0.9


def test_rounding_alone_spreads_too_few_pulls_over_the_arms():
    arms = families.cube(10)  # its first 200 rows agree in two coordinates
    counts = adjbai.round_design(optimal_design(arms, "g").weights, 200)
    assert 200 * worst_variance(arms, counts, arms) < 2 * 10


def test_algorithms_thin_a_large_support_and_keep_it_spread():
    arms = families.circle(2000)
    algorithm = prepare(as_algorithm("g-bai"), adjbai.Problem(adjbai.ArmSet(arms), 10**6))
    assert 400 < algorithm.arms_played <= 500
    assert worst_variance(arms, algorithm.plan.weights, arms) == pytest.approx(2)
    # G-BAI's variance rests on fourth moments, which are those of any evenly spaced circle.
    fourth = algorithm.plan.weights @ (arms[:, 0] * arms[:, 1]) ** 2
    assert fourth == pytest.approx(1 / 8, rel=0.05)


def test_g_bai_on_the_papers_circle_does_not_depend_on_the_first_row():
    for shift in range(8):
        arms = np.roll(families.circle(32), shift, axis=0)
        assert adjbai.error_probability(arms, [2.6, 0], 5000, "g-bai").log_error == pytest.approx(
            -32.6, abs=0.1
        )


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "adjacent-blocked"])
@pytest.mark.parametrize("budget", [900, 4001])
def test_rare_errors_do_not_depend_on_row_order(name, budget):
    arms, rng = families.arc(16, 1.5 * np.pi), np.random.default_rng(3)
    theta = [[1.0, 12.0], [-1.0, 12.0]]
    found = [adjbai.error_probability(rng.permutation(arms), theta, budget, name) for _ in range(3)]
    assert max(one.log_error for one in found) < -5
    assert np.ptp([one.log_error for one in found]) < 0.15


@pytest.mark.parametrize("name", [*PRESETS, *(name for name in ALGORITHMS if name not in ROW_BY_ROW)])
@pytest.mark.parametrize("arms", [families.circle(12), LOPSIDED["part of a cube"]], ids=["circle", "cube"])
def test_every_trial_is_the_same_whatever_the_row_order(name, arms):
    rng, chosen = np.random.default_rng(4), []
    theta = 0.1 * rng.normal(size=(3, arms.shape[1]))
    for _ in range(2):
        rows = rng.permutation(arms)
        cell, seeded = simulation(rows, "custom", 203, algorithm=name, theta=theta), np.random.default_rng(0)
        chosen.append(rows[cell.algorithm.run(fresh_bandit(cell.instances[0], 100, seeded), seeded)])
    assert len(np.unique(chosen[0], axis=0)) > 1
    np.testing.assert_array_equal(*chosen)
