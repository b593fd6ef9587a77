import numpy as np
import pytest

from adjbai.core.algorithms.subsets import QUICK_ARMS, SubsetDesigns
from adjbai.core.design.directions import Differences
from adjbai.core.design.optimal import optimal_design
from adjbai.core.design.quick import quick_bounds, quick_design, rough_design
from adjbai.core.design.solver import compiled, interior_point
from adjbai.core.design.span import whiten
from adjbai.core.geometry import families
from tests.oracles.design import differences, elfving_value, sdp_value, worst_variance

SETS = {
    "random": families.gaussian(50, 5),
    "sphere": families.sphere(150, 3),
    "cube": families.cube(4),
    "basis": np.eye(10),
    "soare": families.soare(8, 0.1),
    "polynomial": np.vander(np.linspace(-1, 1, 30), 5),
    "with a zero arm": np.vstack([np.zeros(3), families.gaussian(12, 3)]),
}


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # Clarabel at a singular optimum
@pytest.mark.parametrize("name", SETS)
def test_subsets_are_certified_and_match_a_conic_solver(name):
    arms, rng = whiten(SETS[name]).coordinates, np.random.default_rng(0)
    for trial, size in enumerate(np.geomspace(2, len(arms), 30).astype(int)):
        scores = arms @ rng.normal(size=arms.shape[1]) if trial % 2 else rng.random(len(arms))
        targets = arms[np.argsort(scores)[:size]]
        design, directions = quick_design(arms, targets - targets[0], paired=True), differences(targets)
        assert design.weights.min() >= 0 and design.weights.sum() == pytest.approx(1)
        assert design.value == pytest.approx(worst_variance(arms, design.weights, directions), rel=1e-7)
        assert design.value * (1 - 1e-6) <= design.lower_bound <= design.value
        for limit in design.value * np.array([0.8, 1, 1.25]):
            low, high = quick_bounds(arms, targets - targets[0], limit)
            assert low <= design.value * (1 + 1e-9) and high >= design.lower_bound * (1 - 1e-9)
            assert limit == design.value or not low <= limit <= high
        if size == 2:
            assert design.value == pytest.approx(elfving_value(arms, directions[0]), rel=1e-6)
        elif trial == 20:
            assert design.value == pytest.approx(sdp_value(arms, directions), rel=1e-4)


@pytest.mark.parametrize("name", SETS)
def test_a_g_design_has_the_value_d(name):
    arms = whiten(SETS[name]).coordinates
    design = quick_design(arms, arms, paired=False)
    assert worst_variance(arms, design.weights, arms) == pytest.approx(arms.shape[1], rel=1e-6)


@pytest.mark.parametrize("arms", [*SETS.values(), families.sphere(90, 12), families.top_k(11, 2)])
def test_a_rough_design_is_certified_to_a_thousandth(arms):
    arms, rng = whiten(arms).coordinates, np.random.default_rng(0)
    for size in np.geomspace(2, len(arms), 8).astype(int):
        targets = arms[np.argsort(arms @ rng.normal(size=arms.shape[1]))[:size]]
        design, directions = rough_design(arms, targets - targets[0]), differences(targets)
        assert design.weights.min() >= 0 and design.weights.sum() == pytest.approx(1)
        assert design.value == pytest.approx(worst_variance(arms, design.weights, directions), rel=1e-7)
        optimum = optimal_design(arms, directions=directions, sparse=True).value
        assert design.value * (1 - 1e-3) <= design.lower_bound <= optimum * (1 + 1e-9)


@pytest.mark.parametrize("tolerance", [1e-1, 1e-3, 1e-9])  # the looser ones stop on the way
@pytest.mark.parametrize(("careful", "price"), [(False, 0.0), (True, 0.0), (False, 1e-3)])
def test_compiling_does_not_change_the_path(tolerance, careful, price):
    rng = np.random.default_rng(0)
    problem = rng.normal(size=(30, 4)), rng.normal(size=(9, 4)), np.ones(30), 1.2, tolerance, price, careful
    for plain, fast in zip(interior_point.follow_path(*problem), compiled.follow_path(*problem), strict=True):
        np.testing.assert_allclose(fast, plain, atol=1e-9)


def test_working_sets_stay_small_where_thousands_of_arms_and_pairs_tie(monkeypatch):
    sizes, solve = [], interior_point.solve

    def measured(arms, directions, *rest):
        sizes.append(len(arms) + len(directions))
        return solve(arms, directions, *rest)

    monkeypatch.setattr(interior_point, "solve", measured)
    arms = whiten(families.sphere(2000, 3)).coordinates
    for size in (1300, 1500, 1900):
        targets = arms[np.argsort(arms[:, 0])[:size]]
        quick_design(arms, targets - targets[0], paired=True)
    assert max(sizes) < 200


@pytest.mark.parametrize("angle", [1e-3, 1e-6, 1e-9])
def test_weight_on_a_near_copy_does_not_pass_for_weight_on_its_twin(angle):
    arms = whiten(families.soare(9, angle)).coordinates
    # The quick solver may decline such a set, so this asks as the algorithms do, with the general one behind.
    assert len(arms) in QUICK_ARMS
    designs, subset = SubsetDesigns(arms, arms), np.isin(np.arange(len(arms)), [0, 2])[None]
    assert worst_variance(arms, designs.xy(subset)[0], arms[[2]] - arms[0]) == pytest.approx(4, rel=1e-6)
    assert designs.rho(subset)[0] == pytest.approx(4, rel=1e-6)


@pytest.mark.parametrize(("arm_count", "candidate_count"), [(6, 5), (30, 12), (7, 80)])
def test_the_directions_may_join_points_that_are_not_the_arms(arm_count, candidate_count):
    rng = np.random.default_rng(0)
    arms = whiten(rng.normal(size=(arm_count, 3))).coordinates
    candidates = rng.normal(size=(candidate_count, 3))
    designs = SubsetDesigns(arms, candidates)
    for size in (2, 4, candidate_count):
        subset, directions = (np.arange(candidate_count) < size)[None], differences(candidates[:size])
        expected = optimal_design(arms, directions=directions)
        single = optimal_design(arms, directions=Differences(points=candidates[:size]))
        by_pairs = optimal_design(arms, directions=designs.differences(np.arange(size)))
        for weights in (designs.xy(subset)[0], single.weights, by_pairs.weights):
            np.testing.assert_allclose(weights, expected.weights, atol=1e-4)
            assert worst_variance(arms, weights, directions) == pytest.approx(
                designs.rho(subset)[0], rel=1e-6
            )
