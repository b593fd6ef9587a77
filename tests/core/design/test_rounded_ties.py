"""A symmetric set that was saved with few digits gets the designs and constants of the exact one."""

import numpy as np
import pytest

from adjbai import ArmSet, optimal_design
from adjbai.core.geometry.families import circle, factorial, gaussian, sphere
from adjbai.storage.groups.ragged import StoredArmSet, pack, unpack
from tests.cells import simulation
from tests.oracles.geometry import rotation


def saved(arms, seed):
    """Turned, shuffled and cut to five decimals."""
    rng = np.random.default_rng(seed)
    return rng.permutation(arms @ rotation(arms.shape[1], rng)).round(5)


@pytest.mark.parametrize("arms", [circle(7), circle(32), circle(12) * [1, 0.3], factorial([2, 3])])
@pytest.mark.parametrize(
    "algorithm, kind", [("adjacent-bai", "worst-drift"), ("g-bai", "switch"), ("oracle", "switch")]
)
def test_the_constants_are_those_of_the_exact_set(arms, algorithm, kind):
    def constant(arms):
        return simulation(arms, kind, 20_000, 0.01, algorithm).facts.predicted_constant

    assert [constant(saved(arms, seed)) for seed in range(3)] == pytest.approx([constant(arms)] * 3, rel=5e-3)


@pytest.mark.parametrize("kind", ["adjacent", "xy", "g"])
def test_only_a_tie_among_rounded_arms_widens_the_gap(kind):
    arms = saved(circle(32), 0)
    even = optimal_design(arms, kind)
    assert even.weights == pytest.approx(np.full(32, 1 / 32))
    assert even.lower_bound < even.value < even.lower_bound * (1 + 1e-4)
    scattered = [optimal_design(gaussian(40, 4, seed).round(4), kind) for seed in range(5)]
    for design in (optimal_design(arms, kind, tolerance=0), *scattered):
        assert design.value <= design.lower_bound * (1 + 1e-6)


def test_a_large_rounded_sphere_keeps_a_spread_design():
    exact = sphere(1500, 3)
    weights = optimal_design(exact.round(5), "g").weights
    assert weights == pytest.approx(optimal_design(exact, "g").weights, rel=0.02)


def test_a_design_that_is_solved_after_storing_keeps_the_ties():
    fresh = ArmSet(saved(np.pad(circle(16), [(0, 0), (0, 1)]), 0))
    ((_, _, stored),) = unpack(pack([StoredArmSet("circle", 0, fresh)]))
    assert stored.rank == 2
    assert stored.design("g").weights == pytest.approx(np.full(16, 1 / 16))


def test_a_rounded_unit_circle_meets_the_assumptions_of_theorem_2():
    arms = saved(circle(16), 0)
    assert np.linalg.norm(arms, axis=1).max() > 1 + 1e-6
    assert simulation(arms, "stationary", 1000, 0.01).facts.within_assumptions
    assert not simulation((1.001 * arms).round(5), "stationary", 1000, 0.01).facts.within_assumptions
