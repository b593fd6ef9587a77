import numpy as np
import pytest

from adjbai import ArmSet, complexity, paper
from adjbai.core.geometry import families
from adjbai.core.paper.inspection import inspect

pytestmark = pytest.mark.filterwarnings("error")


def turned(arms, dimension):
    return arms @ np.linalg.qr(np.random.default_rng(0).normal(size=(dimension,) * 2))[0][: arms.shape[1]]


@pytest.mark.parametrize(
    ("arms", "value"),
    [
        (turned(families.cube(4), 4), 4),
        (turned(families.circle(7), 3), 8 * np.sin(np.pi / 7) ** 2),
        (turned(np.array([[1, 0], [0.8, 0.6], [0, 1]]), 3), 4),
    ],
    ids=["bent faces", "a bent plane", "a dimension without thin edges"],
)
def test_errors_that_the_digits_do_not_show_are_reported_and_a_tolerance_removes_them(arms, value):
    assert complexity(arms, 1) == pytest.approx(value)
    rescaled = arms.round(6) * np.sqrt(2)
    with pytest.warns(UserWarning, match="hair-thin.*tolerance"):
        assert complexity(rescaled, 1) > 1.4 * value
    assert complexity(rescaled, 1, tolerance=0) > 1.4 * value
    assert complexity(rescaled, 1, tolerance=1e-6) == pytest.approx(value, rel=1e-4)
    assert inspect(ArmSet(rescaled), 1, None).thin_free_complexity == pytest.approx(value, rel=1e-4)


def test_complexity_takes_an_arm_set():
    assert complexity(ArmSet(np.eye(3)), 0.5) == pytest.approx(24)


def test_the_divergence_keeps_its_digits_along_a_thin_dimension():
    arms = turned(families.gaussian(9, 2), 3).round(7)
    as_given = ArmSet(arms, tolerance=0)
    pair = paper.hard_pair(as_given, 100, 0.1)
    by_round = ((pair.first - pair.second) @ arms.T) ** 2 @ pair.shares / 2
    assert paper.kl_divergence(as_given, pair.first, pair.second, pair.shares) == pytest.approx(
        by_round.sum()
    )


def test_a_tie_within_rounding_is_no_better_neighbour():
    assert paper.better_neighbour([[0.1, 0.2], [0.3, 0], [0, 0]], [1, 1], 1) is None


@pytest.mark.parametrize("tolerance", [None, 1e-6])
def test_an_intercept_beside_a_large_offset_is_no_thin_dimension(tolerance):
    arms = np.column_stack([np.ones(3), 1.8e9 + np.array([0, 60, 120])])
    assert complexity(arms, 1, tolerance=tolerance) == pytest.approx(4)


@pytest.mark.parametrize("tolerance", [None, 1e-6])
def test_rounded_shares_beside_an_intercept_keep_their_dimension(tolerance):
    shares = np.random.default_rng(0).dirichlet(np.ones(4), 12)
    saved = np.column_stack([np.ones(12), shares.round(6)])
    assert complexity(saved, 1, tolerance=tolerance) == pytest.approx(complexity(shares, 1), rel=1e-4)
