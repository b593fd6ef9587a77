"""Half-spaces of the estimate that between them hold every error of a non-adaptive algorithm."""

from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from adjbai.core.algorithms.plan import Plan
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.geometry.least_norm import multipliers

_NEGLIGIBLE = 10.0  # an arm whose part of the regret is this much smaller in logarithm cannot move the mean


class Rivals:
    """A lead is a difference between estimated means of arms, and its half-space is where it is positive.

    Leads are returned in the arm set's ``coordinates``, with their gaps, which are minus their expected
    values. The estimate is linear even where the true means are not, so Lemma 1 still holds for it.
    """

    def __init__(self, instance: Instance, plan: Plan, shares: Floats) -> None:
        self.instance, self.fixed_counts = instance, plan.fixes_counts
        self.support = np.flatnonzero(shares)
        self.shares = shares[self.support]
        self.pulls = self.shares * instance.sequence.budget
        self.readout = plan.arm_set.readout(self.support, self.pulls)

    def neighbours(self) -> tuple[Floats, Floats]:
        """By Lemma 1, the best arm is missed exactly if one of its neighbours is estimated above it."""
        best = self.instance.ranking.best
        return self._leads(self.instance.arm_set.graph.neighbours(best), best)

    @property
    def expects_the_best(self) -> bool:
        """Whether the estimate's expectation has the true best in the lead. Linear means ensure it."""
        if self.instance.noise.is_linear:
            return True
        is_vertex = self.instance.ranking.best in self.instance.arm_set.graph.vertices
        return is_vertex and bool(self.neighbours()[1].min() > 0)

    def beyond_epsilon(self) -> tuple[Floats, Floats]:
        """One lead for each vertex that is an error, which is positive whenever that vertex is recommended.

        A recommended vertex is above all its neighbours, and so above any weighted average of them. The least
        likely of these half-spaces touches the vertex's cone at its most likely point, so it wastes the
        fewest trials. In the normal approximation, that point is the shortest standardized noise in the cone.
        """
        graph, leads, gaps = self.instance.arm_set.graph, [], []
        for vertex in graph.vertices[self.instance.is_error[graph.vertices]].tolist():
            differences, behind = self._leads(vertex, graph.neighbours(vertex))
            standardized = differences @ self._root
            sizes = np.linalg.norm(standardized, axis=1)
            mixture = multipliers(standardized / sizes[:, None], behind / sizes) / sizes
            mixture /= mixture.sum()
            leads.append(mixture @ differences)
            gaps.append(mixture @ behind)
        return np.array(leads), np.array(gaps)

    def largest_regret(self) -> float:
        """The largest regret of the arms that can matter to the mean regret, by the normal approximation."""
        vertices, best = self.instance.arm_set.graph.vertices, self.instance.ranking.best
        differences, gaps = self._leads(vertices[vertices != best], best)
        regrets = self.instance.regrets[vertices[vertices != best]]
        parts = np.log(regrets) + log_ndtr(-gaps / np.linalg.norm(differences @ self._root, axis=1))
        return float(regrets[parts >= parts.max() - _NEGLIGIBLE].max())

    def _leads(self, above: Ints | int, below: Ints | int) -> tuple[Floats, Floats]:
        rows, coordinates = self.instance.arm_set.candidates, self.instance.arm_set.candidate_coordinates
        differences = coordinates[above] - coordinates[below]
        if self.instance.noise.is_linear:
            return differences, (rows[below] - rows[above]) @ self.instance.sequence.mean
        return differences, -differences @ self._expected_estimate

    @cached_property
    def _expected_estimate(self) -> Floats:
        means = self.instance.overall_means[self.support] - self.instance.law.baseline
        return self.pulls * means @ self.readout

    @cached_property
    def _root(self) -> Floats:
        """A square root of the estimate's covariance, which comes from the noise and the order of play."""
        instance, sequence = self.instance, self.instance.sequence
        loadings = instance.loadings[self.support]
        centre = sequence.mean_profile
        scatter = np.einsum("s,sr,sq->rq", sequence.lengths, sequence.profile, sequence.profile)
        scatter -= sequence.budget * np.outer(centre, centre)
        if not self.fixed_counts:  # then the arms' mean rewards add variance too, as one more direction would
            loadings = np.column_stack([loadings, instance.base[self.support] + loadings @ centre])
            scatter = np.pad(scatter, (0, 1))
            scatter[-1, -1] = sequence.budget
        from_drift = ((loadings @ scatter) * loadings).sum(axis=1)
        per_arm = instance.law.scales[self.support] ** 2 * self.pulls + self.shares * from_drift
        common = (self.readout.T * self.shares) @ loadings
        values, axes = np.linalg.eigh((self.readout.T * per_arm) @ self.readout - common @ scatter @ common.T)
        return axes * np.sqrt(values.clip(min=0))
