"""Logistic regression for a batch of trials, from each arm's pulls and successes."""

import numpy as np
from scipy.special import expit

from adjbai.core.algorithms.information import Information
from adjbai.core.arrays import Floats, Ints

_MOST_STEPS = 50  # even a share of successes of 1e-10 needs only about 25
_SETTLED = 1e-7  # in log-odds; Newton's next step would be lost in rounding
_RIDGE = 1e-12  # of the Hessian's trace; it keeps a step finite where the played arms do not span
_TYPICAL_STEPS = 6  # it only sizes the batches


class LogisticFit:
    """The maximum-likelihood θ̂ under P(success) = 1/(1 + exp(−xᵀθ)), by Newton's method.

    If a plane separates the successes from the failures, no θ is likeliest. So each trial gets one more pull,
    with half a success, spread over its arms as its own pulls are.
    """

    def __init__(self, points: Floats) -> None:
        self._points, self._information = points, Information(points)

    def thetas(self, counts: Ints, successes: Floats) -> Floats:
        """θ̂ for each row. Only its products with combinations of the played arms mean anything."""
        points, rank = self._points, self._points.shape[1]
        extra = counts / counts.sum(axis=1, keepdims=True)
        pulls, successes = counts + extra, successes.clip(0, counts) + extra / 2
        thetas, unsettled = np.zeros((len(counts), rank)), np.arange(len(counts))
        for _ in range(_MOST_STEPS):
            chances = expit(thetas[unsettled] @ points.T)
            expected = pulls[unsettled] * chances
            hessians = self._information.matrices(expected * (1 - chances))
            hessians += _RIDGE * np.trace(hessians, axis1=1, axis2=2)[:, None, None] * np.eye(rank)
            steps = np.linalg.solve(hessians, ((successes[unsettled] - expected) @ points)[..., None])[..., 0]
            thetas[unsettled] += steps
            moves = np.abs(steps @ points.T) * (counts[unsettled] > 0)
            unsettled = unsettled[moves.max(axis=1) > _SETTLED]
            if not len(unsettled):
                break
        return thetas

    def nanoseconds(self) -> float:
        arms, rank = self._points.shape
        return _TYPICAL_STEPS * (500 + 30 * arms + (5 + arms / 4) * rank**2)
