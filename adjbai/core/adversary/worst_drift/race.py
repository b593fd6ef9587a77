"""The drifts that most help one rival to overtake the best arm, under one design.

A "race" is the comparison of the best arm with one neighbour, its rival. The rival overtakes if its estimate
is the higher one, which happens with a probability of about exp(−rate × T).
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_ndtr, logit

from adjbai.core.adversary.worst_drift.drift import LEAST_SPLIT, Drift, drift_covariance, reach
from adjbai.core.arrays import Floats
from adjbai.core.bandit.law import RewardLaw
from adjbai.core.bandit.rate import Lead, least_rate, rate_and_gradient
from adjbai.core.design.canonical import tie_ranks
from adjbai.core.design.variance import squared_norms

# These set the directions to start from, and were enough to match a global optimiser on random instances.
_POWERS = (64, 2, 2)  # each of these powers of the drift's covariance is applied to a generic vector
_STRONGEST_ARMS = 3  # so many arms with the largest influence × norm are directions too
_NUDGE = 0.03  # a start that is exactly symmetric could stay on a saddle point
_LOG_RATE_TOLERANCE = 1e-7  # far below the share at which rates count as tied
_MOST_STEPS = 100  # this is SciPy's default for SLSQP
_LEAST_RATE = float(np.finfo(float).tiny)  # the descents take its logarithm
_LEAST_CHANCE = 1e-12  # a descent may step outside the ball, where a chance could leave [0, 1]


class Randomness(NamedTuple):
    """What makes an estimate random: the noise on the rewards, and the order of play."""

    law: RewardLaw
    fixed_counts: bool  # otherwise each round draws its arm independently
    unevenness: float  # the share of rounds played in random order; the rest follow the design exactly


@dataclass(frozen=True, eq=False)
class Race:
    """Vectors are in an orthonormal ``basis`` of the arms' span, since the rest of θ has no effect."""

    basis: Floats  # (d, r)
    played: Floats  # (n, r), the arms that have weight, in an order that does not depend on their rows
    weights: Floats  # (n,)
    leads: Floats  # (m, r), the best arm less each of its neighbours
    influences: Floats  # (m, n), the factor of each arm's rewards in the estimate of each neighbour's lead
    rival: int  # a row of those two tables
    delta: float
    radius: float
    randomness: Randomness  # with the law of the played arms

    @property
    def edge(self) -> Floats:
        return self.leads[self.rival]

    @property
    def influence(self) -> Floats:
        return self.influences[self.rival]

    def log_risk(self, drift: Drift, budget: float) -> float:
        """Roughly ln P(error) at this budget: the union bound over all neighbours, with normal tails."""
        rates = np.array([replace(self, rival=rival).rate(drift) for rival in range(len(self.leads))])
        return float(np.logaddexp.reduce(log_ndtr(-np.sqrt(2 * budget * rates))))

    def rate(self, drift: Drift) -> float:
        return max(least_rate(self._lead(drift), np.inf)[0], _LEAST_RATE)

    def chords(self, mean: Floats) -> list[Drift]:
        """Drifts around this mean that are likely to lie near a worst one.

        At a small gap, the worst direction is the one that adds most variance to the estimate, which is the
        top eigenvector of ``drift_covariance``. At a large gap, the rare pulls of one influential arm can
        matter more.
        """
        variances, axes = np.linalg.eigh(drift_covariance(self.played, self.weights, self.influence))
        generic = _generic_vectors(len(self.basis)) @ self.basis
        # A high power of the matrix times a fixed vector is near the top eigenvector, but its sign is not
        # arbitrary, nor is its choice among equal eigenvalues.
        relative = variances / variances[-1] if variances[-1] > 0 else np.ones(len(axes))
        gains = relative ** np.array(_POWERS)[:, None]
        strengths = squared_norms(self.played * self.influence[:, None])
        strongest = np.argsort(-tie_ranks(strengths), kind="stable")[:_STRONGEST_ARMS]
        directions = np.vstack([(generic @ axes * gains) @ axes.T, self.played[strongest], -self.edge, -mean])
        directions = _unit(directions[directions.any(axis=1)]) + _NUDGE * _unit(generic[:1])
        return [Drift.chord(mean, direction, self.radius) for direction in directions]

    def descend(self, start: Drift, move_mean: bool) -> Drift:
        """A local minimum of the rate, by sequential quadratic programming.

        The unknowns are scaled so that a change of 1 in each matters about equally: the mean's move, in
        units of the radius but of Δ along the edge; the drift's standard deviation; and the split's log-odds.
        """
        rank, length = len(self.edge), np.linalg.norm(self.edge)
        along = np.outer(self.edge, self.edge) / length**2
        moves = self.radius * (np.eye(rank) - along) + self.delta / length * along
        moves = moves if move_mean else moves[:, :0]
        free = moves.shape[1]

        def stretch(split: float) -> float:
            return self.radius / (split * (1 - split)) ** 0.5

        def drift_at(point: Floats) -> Drift:
            split = float(expit(point[-1]))
            return Drift(start.mean + moves @ point[:free], point[free:-1] * stretch(split), split)

        def chain_rule(drift: Drift, by_thetas: Floats, by_split: float = 0.0) -> Floats:
            """The gradient in the unknowns, from those in the two θ and in the split."""
            split, (first, second) = drift.split, by_thetas @ drift.step
            by_odds = split * (1 - split) * by_split - ((1 - split) * first + split * second) / 2
            by_step = drift.profile[:, 0] @ by_thetas
            return np.concatenate([by_thetas.sum(axis=0) @ moves, by_step * stretch(split), [by_odds]])

        def log_rate(point: Floats) -> tuple[float, Floats]:
            drift = drift_at(point)
            rate, by_gap, by_means, by_shares = rate_and_gradient(self._lead(drift))
            rate = max(rate, _LEAST_RATE)
            gradient = chain_rule(drift, by_means @ self.played, by_shares[0] - by_shares[1])
            gradient[:free] += by_gap * self.edge @ moves
            return np.log(rate), gradient / rate

        rows = (self.leads if move_mean else self.leads[:0]) @ moves
        sizes = np.linalg.norm(rows, axis=1)
        spare = (self.leads @ start.mean - self.delta)[: len(rows)] / sizes
        rows = np.hstack([rows / sizes[:, None], np.zeros((len(rows), rank + 1))])

        def slacks(point: Floats) -> Floats:
            in_ball = 1 - squared_norms(drift_at(point).thetas) / self.radius**2
            return np.concatenate([in_ball, spare + rows @ point])

        def slack_gradients(point: Floats) -> Floats:
            drift = drift_at(point)
            inward = -2 * drift.thetas / self.radius**2
            return np.vstack([*(chain_rule(drift, inward * one[:, None]) for one in np.eye(2)), rows])

        point = np.r_[np.zeros(free), start.step / stretch(start.split), logit(start.split)]
        found = minimize(
            log_rate,
            point,
            method="SLSQP",
            jac=True,
            bounds=[(None, None)] * (free + rank) + [(logit(LEAST_SPLIT), -logit(LEAST_SPLIT))],
            constraints={"type": "ineq", "fun": slacks, "jac": slack_gradients},
            options={"ftol": _LOG_RATE_TOLERANCE, "maxiter": _MOST_STEPS},
        )
        return min(start, self._feasible(drift_at(found.x), start), key=self.rate)

    def _feasible(self, drift: Drift, start: Drift) -> Drift:
        """Restores the constraints, which the solver keeps only roughly, or not at all if it stops early."""
        gap = (self.leads @ drift.mean).min()
        if not gap > 0:
            return start
        move = drift.mean * self.delta / gap - start.mean
        mean = start.mean + min(1.0, reach(start.mean, move, self.radius)) * move
        # A mean between two others with a min-gap of Δ has one of Δ or more, so this step only shortens it.
        return drift._replace(mean=mean * self.delta / (self.leads @ mean).min()).within(self.radius)

    def _lead(self, drift: Drift) -> Lead:
        means, law = drift.thetas @ self.played.T, self.randomness.law
        if law.mean_is_chance:
            means = (means + law.baseline).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        gap, shares = float(self.edge @ drift.mean), np.array([drift.split, 1 - drift.split])
        return Lead(self.influence, gap, means, shares, self.weights, *self.randomness)


@cache
def _generic_vectors(dimension: int) -> Floats:
    """Fixed vectors that lie on no axis of symmetry."""
    return np.random.default_rng(0).normal(size=(len(_POWERS), dimension))


def _unit(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
