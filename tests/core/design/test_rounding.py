import numpy as np
import pytest

from adjbai import InfeasibleError, InputError, adjacency, optimal_design, round_design
from adjbai.core.design.canonical import canonical_order
from adjbai.core.design.directions import Differences
from adjbai.core.design.rounding import allocate
from adjbai.core.geometry import families
from tests.oracles.design import allocations, differences, worst_variance


@pytest.mark.parametrize("seed", range(20))
def test_efficient_rounding_maximises_the_least_share_met(seed):
    weights, budget = np.random.default_rng(seed).dirichlet(np.full(4, 0.5)), 4 + seed % 9
    counts = round_design(weights, budget)
    assert counts.sum() == budget
    best = max((other / weights).min() for other in allocations(4, budget))
    assert (counts / weights).min() == pytest.approx(best)


@pytest.mark.parametrize("budget", [1, 2, 3, 1e4, 10**10])
def test_rounding_spends_the_budget_on_weighted_arms(budget):
    counts = round_design([2, 0, 5, 1e-12], budget)
    assert (counts.sum(), counts[1], np.count_nonzero(counts)) == (budget, 0, min(budget, 3))
    assert counts[2] == counts.max()


@pytest.mark.parametrize(
    ("weights", "budget", "message"),
    [
        ([1, -1], 5, "none negative"),
        ([0, 0], 5, "at least one positive"),
        ([[[1, 1]]], 5, "list of numbers"),
        ([1, np.nan], 5, "NaN"),
        ([1, 1], 2.5, "whole number"),
        ([1, 1], 0, "at least 1"),
    ],
)
def test_bad_input_is_named(weights, budget, message):
    with pytest.raises(InputError, match=message):
        round_design(weights, budget)


@pytest.mark.parametrize(
    "arms",
    [families.gaussian(30, 5), families.sphere(12, 2), families.cube(5), families.top_k(7, 3), np.eye(6)],
    ids=["gaussian", "sphere", "cube", "top-k", "basis"],
)
def test_every_budget_from_d_up_estimates_every_edge(arms):
    d, edges, design = arms.shape[1], adjacency(arms).edges, optimal_design(arms)
    directions, order = differences(arms, edges), canonical_order(arms)
    for budget in [*range(d, 2 * d + 2), d * d - 1, d * d, d * d + 1, 10**9]:
        found = allocate(arms, design.weights, budget, Differences(edges))
        plain = round_design(design.weights[order], budget)[np.argsort(order)]
        worst = worst_variance(arms, found.counts, directions)
        assert found.counts.sum() == budget
        assert found.ratio == pytest.approx(budget * worst / design.value)
        assert worst <= worst_variance(arms, plain, directions) * (1 + 1e-9) and worst < np.inf
        if budget >= d * d:
            assert found.ratio <= 2
        if budget >= max(d * d, np.count_nonzero(design.weights)):
            assert np.array_equal(found.counts, plain)
    with pytest.raises(InfeasibleError, match=f"T = {d - 1} is too small"):
        allocate(arms, design.weights, d - 1, Differences(edges))


def test_exchanges_come_near_the_best_allocation():
    excess = []
    for seed in range(24):
        arms, budget = families.gaussian(7, 3, seed), 3 + seed % 3
        directions = differences(arms)
        counts = allocate(arms, optimal_design(arms, "xy").weights, budget, directions).counts
        best = min(worst_variance(arms, other, directions) for other in allocations(7, budget))
        excess.append(worst_variance(arms, counts, directions) / best)
    assert max(excess) < 1.2
    assert np.mean(excess) < 1.02


def test_a_singular_design_needs_fewer_than_d_pulls():
    direction = np.array([[1.0, -1, 0, 0, 0]])
    found = allocate(np.eye(5), optimal_design(np.eye(5), directions=direction).weights, 2, direction)
    assert found.counts.tolist() == [1, 1, 0, 0, 0]
    assert found.ratio == pytest.approx(1)


def test_equal_weights_on_more_arms_than_rounds_are_repaired():
    arms = families.cube(7)  # its first 49 rows are lopsided
    found = allocate(arms, np.ones(128), 49, Differences())
    assert found.ratio < 1.2


def test_weights_that_miss_a_direction_are_refused():
    with pytest.raises(InfeasibleError, match="cannot estimate"):
        allocate(np.eye(3), np.array([0.5, 0.5, 0]), 100, Differences())


@pytest.mark.parametrize("budget", [300_000, 300_001])
def test_many_equal_weights_are_rounded_evenly(budget):
    counts = round_design(np.ones(200_000), budget)
    assert (counts.sum(), counts.min(), counts.max()) == (budget, 1, 2)
