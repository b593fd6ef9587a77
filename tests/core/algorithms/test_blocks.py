"""The public building blocks of batched plug-ins, against NumPy, exact fractions and CVXPY."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.linalg

import adjbai
from adjbai import ArmSet, InputError, least_squares, round_design, subset_design
from adjbai.core.geometry import families
from tests.oracles.design import allocations, differences, sdp_value, worst_variance

ARMS = {
    "gaussian": families.gaussian(12, 5),
    "pairs": families.top_k(6, 2),
    "one column": np.array([[1.0], [-2.0], [0.0]]),
    "copies and zero": np.array([[1.0, 0], [1, 0], [0, 0], [2, 0], [1, 3]]),
    "not spanning": families.gaussian(9, 3) @ families.gaussian(6, 3, seed=1).T,
    "more dimensions than arms": families.gaussian(7, 4).T,
    "32 dimensions": families.gaussian(45, 32),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random_pulls(arms, trials, rng):
    """From no pulls at all in the first trial to pulls of every arm in the last."""
    is_pulled = rng.random((trials, arms)) < np.linspace(0, 1, trials)[:, None]
    counts = is_pulled * rng.integers(1, 30, (trials, arms))
    return counts, counts * rng.normal(size=arms) + np.sqrt(counts) * rng.normal(size=counts.shape)


def by_lstsq(arms, counts, sums, scales):
    """Regression with one row for each pull."""
    pulled = np.repeat(np.arange(len(arms)), counts)
    rewards = sums[pulled] / counts[pulled]
    return np.linalg.lstsq(arms[pulled] / scales[pulled, None], rewards / scales[pulled], rcond=1e-11)[0]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ARMS)
def test_least_squares_agrees_with_lstsq_at_every_rank(name, weighted, rng):
    arms = ARMS[name]
    scales = rng.uniform(0.3, 3, len(arms)) if weighted else np.ones(len(arms))
    given = ArmSet(arms, noise_scales=scales) if weighted else arms.tolist()
    counts, sums = random_pulls(len(arms), 70, rng)
    wanted = np.array([by_lstsq(arms, *trial, scales) for trial in zip(counts, sums, strict=True)])
    one_by_one = [least_squares(given, *trial) for trial in zip(counts, sums, strict=True)]
    assert least_squares(given, counts, sums) == pytest.approx(wanted, rel=1e-8, abs=1e-8)
    assert np.array(one_by_one) == pytest.approx(wanted, rel=1e-8, abs=1e-8)


def test_one_row_of_counts_stands_for_all_trials(rng):
    arms, counts, sums = ARMS["gaussian"], np.arange(1, 13), rng.normal(size=(5, 12))
    wanted = np.array([by_lstsq(arms, counts, row, np.ones(12)) for row in sums])
    for given in counts, np.broadcast_to(counts, sums.shape), np.asfortranarray(np.tile(counts, (5, 1))):
        assert least_squares(arms, given, sums) == pytest.approx(wanted)
    assert least_squares(arms, np.empty((0, 12)), np.empty((0, 12))).shape == (0, 5)


def test_a_table_too_large_to_keep_changes_nothing(rng):
    arms = rng.normal(size=(3000, 60))
    counts = rng.integers(0, 2, (2, 3000))
    sums = counts * rng.normal(size=counts.shape)
    wanted = [by_lstsq(arms, *trial, np.ones(3000)) for trial in zip(counts, sums, strict=True)]
    assert least_squares(arms, counts, sums) == pytest.approx(np.array(wanted))


@pytest.mark.parametrize("units", [[1e-6, 1, 1e6, 1, 1], [1e-30] * 5, [1e30] * 5])
def test_the_units_of_the_columns_change_no_fitted_mean_of_a_pulled_arm(units, rng):
    arms, (counts, sums) = ARMS["gaussian"], random_pulls(12, 100, rng)
    wanted = [arms @ by_lstsq(arms, *trial, np.ones(12)) for trial in zip(counts, sums, strict=True)]
    found = least_squares(arms * units, counts, sums) @ (arms * units).T
    assert found[counts > 0] == pytest.approx(np.array(wanted)[counts > 0], abs=1e-6)


def exact_theta(arms, counts, sums):
    """Cramer's rule in fractions, for two dimensions."""
    x, y, n, s = (np.array(list(map(Fraction, row.tolist()))) for row in (*arms.T, counts, sums))
    xx, xy, yy = (n * x * x).sum(), (n * x * y).sum(), (n * y * y).sum()
    determinant = xx * yy - xy * xy
    return [
        float((yy * (s @ x) - xy * (s @ y)) / determinant),
        float((xx * (s @ y) - xy * (s @ x)) / determinant),
    ]


@pytest.mark.parametrize("counts", [[10**10, 1, 0, 0], [10**10, 1, 2, 0], [5, 0, 0, 5]])
def test_neither_few_pulls_nor_near_copies_are_taken_for_none(counts):
    arms, counts = np.array([[1, 2], [3, -1], [1, 1], [1, 2 + 1e-7]]), np.array(counts)
    sums = counts * np.array([0.3, -0.7, 0.2, 0.4])
    wanted = exact_theta(arms, counts, sums)
    assert least_squares(arms, [counts], [sums])[0] == pytest.approx(wanted, rel=1e-6)
    assert least_squares(arms, counts, sums) == pytest.approx(wanted, rel=1e-6)


def test_a_trial_is_fitted_alike_beside_any_others(rng):
    arms, (counts, sums) = ARMS["pairs"], random_pulls(15, 200, rng)
    wild = np.where(np.arange(200)[:, None] % 2, 1e100 * sums, sums)
    assert np.array_equal(least_squares(arms, counts, wild)[::2], least_squares(arms, counts, sums)[::2])


def test_an_array_that_was_changed_is_not_taken_for_the_old_one():
    arms = np.eye(2)
    assert least_squares(arms, [1, 1], [1, 1]) == pytest.approx([1, 1])
    arms *= 2
    assert least_squares(arms, [1, 1], [1, 1]) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("arms", "counts", "sums", "message"),
    [
        ([1, 2], [1, 1], [1, 1], "one row per arm"),
        (np.zeros((2, 2)), [1, 1], [1, 1], "not all 0"),
        (np.eye(2), [1, 1, 1], [1, 1], "counts must have a column for each of the 2 arms"),
        (np.eye(2), [1, 1], 3, "sums must have a column"),
        (np.eye(2), [[1, 1]] * 2, [[1, 1]] * 3, "does not fit"),
        (np.eye(2), np.broadcast_to([1, 1], (2, 2)), [[1, 1]] * 3, "does not fit"),
        (np.eye(2), [1, -1], [1, 1], "negative"),
        (np.eye(2), [1, 0], [1, 1], "no pulls has a sum"),
        (np.eye(2), [1, 1], [1, np.nan], "NaN"),
    ],
)
def test_least_squares_names_bad_input(arms, counts, sums, message):
    with pytest.raises(InputError, match=message):
        least_squares(arms, counts, sums)


def test_each_trial_is_rounded_efficiently(rng):
    weights, budgets = rng.dirichlet(np.full(4, 0.5), 30), rng.integers(4, 12, 30)
    counts = round_design(weights, budgets)
    assert np.array_equal(counts.sum(axis=1), budgets)
    for row, budget, found in zip(weights, budgets, counts, strict=True):
        best = max((other / row).min() for other in allocations(4, budget))
        assert (found / row).min() == pytest.approx(best)


def test_a_row_is_rounded_alike_alone_and_in_a_batch(rng):
    """Whole weights tie often, and some budgets are below the number of weighted arms."""
    weights, budgets = rng.integers(0, 4, (200, 20)) / 10, rng.integers(1, 60, 200)
    assert np.array_equal(round_design(weights, budgets), list(map(round_design, weights, budgets)))
    assert np.array_equal(round_design(weights, 17), [round_design(row, 17) for row in weights])
    assert np.array_equal(round_design(weights[0], budgets), [round_design(weights[0], T) for T in budgets])


def test_a_finished_trial_gets_no_pulls():
    weights = np.array([[True, True], [False, False], [True, False]])
    assert round_design(weights, [0, 0, 3]).tolist() == [[0, 0], [0, 0], [3, 0]]
    assert round_design(np.empty((0, 2)), 5).shape == (0, 2)


@pytest.mark.parametrize(
    ("weights", "budgets", "message"),
    [
        ([[1, 1], [0, 0]], 5, "at least one positive"),
        ([[1, 1], [1, 1]], [5, 5, 5], "2 rows of weights, but 3 values"),
        ([[1, 1], [1, 1]], [[5], [5]], "one for each trial"),
        ([1, 1], [5, 2.5], "whole number"),
        ([1, 1], [5, -1], "none negative"),
        ([1, 1], [5, 1e30], "too many rounds"),
    ],
)
def test_rounding_names_bad_input(weights, budgets, message):
    with pytest.raises(InputError, match=message):
        round_design(weights, budgets)


SETS = {
    "plain": {},
    "noise scales": {"noise_scales": [1, 2, 0.5, 1, 3, 1, 2]},
    "candidates": {"candidates": families.gaussian(5, 3, seed=2), "noise_scales": [1, 2, 0.5, 1, 3, 1, 2]},
}


@pytest.mark.parametrize("kind", ["xy", "g"])
@pytest.mark.parametrize("name", SETS)
def test_each_subset_gets_its_optimal_design(name, kind, rng):
    arm_set = ArmSet(families.gaussian(7, 3), **SETS[name])
    scaled, count = arm_set.arms / arm_set.noise_scales[:, None], len(arm_set.candidates)
    subsets = adjbai.places(rng.random((3, count)), rng) < np.array([[2], [4], [count]])
    for members, weights in zip(subsets, subset_design(arm_set, subsets, kind), strict=True):
        targets = arm_set.candidates[members]
        directions = differences(targets) if kind == "xy" else targets
        playable = members if kind == "g" and not arm_set.has_candidates else np.ones(7, bool)
        assert weights[playable].sum() == pytest.approx(1) and not weights[~playable].any()
        basis = scipy.linalg.orth(scaled[playable].T)  # the program needs arms that span
        best = sdp_value(scaled[playable] @ basis, directions @ basis)
        assert worst_variance(scaled, weights, directions) == pytest.approx(best, rel=1e-4)
        assert np.array_equal(weights, subset_design(arm_set, members, kind))


def test_any_copy_stands_for_its_arm_and_the_quietest_is_pulled():
    arm_set = ArmSet([[1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1]], noise_scales=[2, 3, 1, 1])
    subsets = np.array([[1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 1, 0]], bool)
    assert subset_design(arm_set, subsets) == pytest.approx(np.tile([0, 0.75, 0.25, 0], (3, 1)), abs=1e-5)


@pytest.mark.parametrize("kind", ["xy", "g"])
@pytest.mark.parametrize("scales", [None, [1, 2, 3]])
def test_a_single_member_gets_a_design_that_can_be_played(kind, scales):
    weights = subset_design(
        ArmSet([[1, 0], [0, 1], [0, 0]], noise_scales=scales), np.eye(3, dtype=bool), kind
    )
    assert weights == pytest.approx(np.eye(3) if kind == "g" else np.full((3, 3), 1 / 3))


@pytest.mark.parametrize(
    ("subsets", "kind", "message"),
    [
        ([0, 1, 2], "xy", "must be booleans"),
        ([True, True], "xy", "each of the 3 candidates"),
        ([[True] * 3, [True]], "xy", "differ in length"),
        ([[True] * 3, [False] * 3], "xy", "subset 1 .* is empty"),
        ([True] * 3, "adjacent", "choose from xy, g"),
    ],
)
def test_subset_design_names_bad_input(subsets, kind, message):
    with pytest.raises(InputError, match=message):
        subset_design(np.eye(3), subsets, kind)


class Halving(adjbai.Algorithm):
    """The built-in `linear-exploration` on four candidates, written with the three blocks."""

    supports_candidates = True

    def run(self, bandit, rng):
        active = np.ones((bandit.trials, len(self.arm_set.candidates)), bool)
        for kept in (2, 1):
            pulls = bandit.play(round_design(subset_design(self.arm_set, active), self.budget // 2))
            means = least_squares(self.arm_set, *pulls) @ self.arm_set.candidates.T
            active = adjbai.places(means, rng, active) < kept
        return active.argmax(axis=1)


def test_a_plugin_made_of_the_blocks_keeps_the_rules():
    adjbai.check_algorithm(Halving)


@pytest.mark.verify
def test_its_rare_error_is_that_of_the_built_in_algorithm():
    arms, theta = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.6, 0.6, 0.1]], [1, 0.2, 0]
    ours, theirs = (
        adjbai.error_probability(arms, theta, 1500, one) for one in (Halving, "linear-exploration")
    )
    assert ours.method == "annealing" and ours.log_error < -20
    assert ours.log_error == pytest.approx(theirs.log_error, rel=0.03)
