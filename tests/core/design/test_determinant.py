"""G designs in many dimensions, against Kiefer and Wolfowitz's theorem and the interior point method."""

import numpy as np
import pytest

from adjbai import optimal_design
from adjbai.core.design.solver import entropy
from adjbai.core.design.solver.determinant import greatest_determinant
from adjbai.core.design.span import whiten
from tests.oracles.design import worst_variance


def arm_sets():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(150, 30))
    return {
        "normal": normal,
        "heavy tails": rng.standard_t(1, (150, 32)),
        "sparse": np.vstack([np.eye(30), rng.random((120, 30)) < 0.08]),
        "copies and a zero": np.vstack([normal, -normal[:40], normal[:10], np.zeros(30)]),
        "flat": normal @ rng.normal(size=(30, 36)),
        "near copies": np.vstack([normal[:75], normal[:75] + 1e-4 * normal[75:]]),
    }


@pytest.mark.parametrize("name", arm_sets())
def test_the_design_is_optimal_and_is_the_general_solvers(name):
    arms = arm_sets()[name]
    rank = np.linalg.matrix_rank(arms)
    assert (greatest_determinant(whiten(arms).coordinates) is None) == (name == "near copies")
    design, general = optimal_design(arms, "g"), optimal_design(arms, directions=arms)
    assert design.value == pytest.approx(worst_variance(arms, design.weights, arms), rel=1e-9)
    assert design.lower_bound <= rank * (1 + 1e-12) and design.value <= rank * (1 + 1e-6)
    np.testing.assert_allclose(design.weights, general.weights, atol=1e-3 * design.weights.max())
    assert np.array_equal(design.weights > 0, general.weights > 0)
    assert optimal_design(arms, "g", sparse=True).value == pytest.approx(rank, rel=1e-6)


def test_the_order_of_the_rows_does_not_matter():
    arms, order = arm_sets()["sparse"], np.random.default_rng(0).permutation(150)
    np.testing.assert_allclose(
        optimal_design(arms[order], "g").weights, optimal_design(arms, "g").weights[order], atol=1e-12
    )


def test_copies_among_many_tied_arms_share_their_weight(monkeypatch):
    monkeypatch.setattr(entropy, "_MOST_ARMS", 10)
    monkeypatch.delattr(entropy, "rebalanced")  # the slow way
    arms = arm_sets()["normal"]
    copied = np.r_[np.arange(150), np.arange(40), np.arange(10)]
    signs = np.resize([1, -1, -1], (200, 1))
    expected = optimal_design(arms, "g").weights / np.bincount(copied)
    for options in ({"kind": "g"}, {"directions": arms}):
        weights = optimal_design(arms[copied] * signs, **options).weights
        np.testing.assert_allclose(weights, expected[copied], atol=1e-6)
