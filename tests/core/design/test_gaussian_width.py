"""The design of least Gaussian width, against closed forms and a general optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

import adjbai
from adjbai.core.design.gaussian_width import least_width

ARMS = np.random.default_rng(0).normal(size=(7, 4))
NORMALS = np.random.default_rng(1).normal(size=(20_000, 4))


def squared_width(weights, targets):
    sizes, axes = np.linalg.eigh(ARMS.T @ np.diag(weights) @ ARMS)
    centred = targets - targets.mean(axis=0)
    return (centred @ (axes / np.sqrt(sizes)) @ axes.T @ NORMALS.T).max(axis=0).mean() ** 2


def test_two_arms_have_the_variance_of_their_difference_over_two_pi():
    rho = adjbai.optimal_design(ARMS, directions=ARMS[1] - ARMS[0]).value
    assert least_width(ARMS, ARMS[:2] - ARMS[0]).value == pytest.approx(rho / (2 * np.pi), rel=0.04)


def test_a_basis_has_the_expected_maximum_of_normal_numbers():
    found = least_width(np.eye(10), np.eye(10) - np.eye(10)[0])
    assert found.value == pytest.approx(10 * 1.53875**2, rel=0.04)
    np.testing.assert_allclose(found.weights, 0.1, rtol=0.1)


@pytest.mark.parametrize("size", [3, 7])
def test_a_general_optimiser_finds_no_better_design(size):
    targets = ARMS[:size]
    found = least_width(ARMS, targets - targets[0])
    least = minimize(lambda logs: squared_width(softmax(logs), targets), np.zeros(7), tol=1e-3).fun
    assert squared_width(found.weights, targets) < 1.02 * least
    assert found.value == pytest.approx(least, rel=0.04)
