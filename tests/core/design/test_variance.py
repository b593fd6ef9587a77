import numpy as np
import pytest

from adjbai.core.design.directions import Differences, in_span
from adjbai.core.design.span import whiten
from adjbai.core.design.variance import inverse_root, variances
from tests.oracles.design import differences, worst_variance


def test_whitening_keeps_badly_scaled_columns_and_drops_dependent_ones():
    base = np.random.default_rng(0).normal(size=(12, 3))
    arms = np.column_stack([base, base.sum(axis=1), np.zeros(12)]) * [1e-30, 1, 1e30, 1e5, 1]
    span = whiten(arms)
    assert span.coordinates.T @ span.coordinates == pytest.approx(np.eye(3), abs=1e-12)
    assert arms @ span.transform == pytest.approx(span.coordinates)


@pytest.mark.parametrize("used", [0, 1, 3, 4, 9])
def test_the_inverse_root_gives_the_pseudo_inverse(used):
    points = whiten(np.random.default_rng(used).normal(size=(9, 4))).coordinates
    counts = np.arange(1, 10) * (np.arange(9) < used)
    root = inverse_root(points, counts)
    assert root.shape == (4, min(used, 4))
    assert root @ root.T == pytest.approx(np.linalg.pinv((points.T * counts) @ points, rcond=1e-12))


def test_variances_are_infinite_outside_the_range():
    directions = np.array([[1.0, -1, 0, 0], [0, 0, 0, 0], [1, 0, 1e-6, 0], [1, 0, 0, 1e-6]])
    found = variances(np.eye(4)[:3], np.array([0.5, 1e-20, 0]), directions)
    assert found == pytest.approx([1e20, 0, np.inf, np.inf])


@pytest.mark.parametrize("seed", range(12))
def test_the_worst_of_all_pairs_is_found_without_listing_them(seed):
    random = np.random.default_rng(seed)
    arms = random.normal(size=(random.choice([70, 600, 900]), random.choice([1, 2, 3, 7])))
    if seed % 2:
        arms /= np.linalg.norm(arms, axis=1, keepdims=True)
    weights = random.random(len(arms)) * (np.arange(len(arms)) < (1 if seed > 9 else 200))
    span = whiten(arms)
    worst = in_span(Differences(), span).worst(span.coordinates, weights)
    assert worst == pytest.approx(variances(arms, weights, differences(arms)).max(), rel=1e-10)
    assert worst >= worst_variance(arms, weights, differences(arms[:50])) * (1 - 1e-10)
