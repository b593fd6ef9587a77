"""Designs and allocations the slow, plain way."""

from fractions import Fraction
from itertools import combinations_with_replacement

import cvxpy as cp
import numpy as np


def differences(arms, pairs=None):
    first, second = np.triu_indices(len(arms), 1) if pairs is None else np.transpose(pairs)
    return arms[first] - arms[second]


def outer_products(rows):
    return np.einsum("ki,kj->kij", rows, rows).reshape(len(rows), -1)


def sdp_value(arms, directions, **settings):
    """The compact SDP: one matrix S ⪰ A⁻¹ and a linear constraint per direction, solved by Clarabel."""
    d = arms.shape[1]
    weights, worst = cp.Variable(len(arms), nonneg=True), cp.Variable()
    inverse = cp.Variable((d, d), symmetric=True)
    information = cp.reshape(outer_products(arms).T @ weights, (d, d), order="C")
    constraints = [
        cp.sum(weights) == 1,
        cp.bmat([[information, np.eye(d)], [np.eye(d), inverse]]) >> 0,
        outer_products(directions) @ cp.vec(inverse, order="C") <= worst,
    ]
    return cp.Problem(cp.Minimize(worst), constraints).solve(cp.CLARABEL, **settings)


def elfving_value(arms, direction):
    """The optimum for one direction y, singular or not: the squared least 1-norm of c with Σ c_x x = y."""
    combination = cp.Variable(len(arms))
    problem = cp.Problem(cp.Minimize(cp.norm1(combination)), [arms.T @ combination == direction])
    return problem.solve(cp.HIGHS) ** 2


def worst_variance(arms, weights, directions):
    """By the pseudo-inverse, after checking that the weighted arms span every direction."""
    weighted = (arms * np.sqrt(weights)[:, None]).T
    solver = np.linalg.pinv(weighted, rcond=1e-11)
    if np.abs(weighted @ solver @ directions.T - directions.T).max() > 1e-8 * np.abs(directions).max():
        return np.inf
    return ((directions @ (solver.T @ solver)) * directions).sum(axis=1).max()


def exact_worst_variance(arms, weights, pairs):
    """The same over differences of arms in rational arithmetic, for an invertible A."""
    exact = np.vectorize(Fraction, otypes=[object])
    arms, d = exact(arms), arms.shape[1]
    directions = differences(arms, pairs)
    system = np.hstack([(arms.T * exact(weights)) @ arms, directions.T])
    for row in range(d):
        system[row] /= system[row, row]
        for other in set(range(d)) - {row}:
            system[other] -= system[other, row] * system[row]
    return float((system[:, d:] * directions.T).sum(axis=0).max())


def allocations(arms, budget):
    for pulls in combinations_with_replacement(range(arms), budget):
        yield np.bincount(pulls, minlength=arms)


def separation_program(arms, vertices, weights, pair, delta):
    """The left side of Eq. 27 as printed, with a constraint for every other vertex."""
    theta, shift = cp.Variable(arms.shape[1]), cp.Variable(arms.shape[1])
    first, second = (arms[vertex] - arms[vertices[vertices != vertex]] for vertex in pair)
    cost = cp.sum_squares((arms * np.sqrt(weights)[:, None]) @ shift)
    problem = cp.Problem(cp.Minimize(cost), [first @ theta >= 1, second @ (theta + shift) >= 1])
    return delta**2 * problem.solve(cp.CLARABEL)


def greatest_entropy_weights(arms, directions, value):
    """The weights of greatest entropy whose worst variance is within 1e-6 of ``value``."""
    d = arms.shape[1]
    weights, inverse = cp.Variable(len(arms), nonneg=True), cp.Variable((d, d), symmetric=True)
    information = cp.reshape(outer_products(arms).T @ weights, (d, d), order="C")
    constraints = [
        cp.sum(weights) == 1,
        cp.bmat([[information, np.eye(d)], [np.eye(d), inverse]]) >> 0,
        outer_products(directions) @ cp.vec(inverse, order="C") <= value * (1 + 1e-6),
    ]
    cp.Problem(cp.Maximize(cp.sum(cp.entr(weights))), constraints).solve(cp.CLARABEL)
    return weights.value
