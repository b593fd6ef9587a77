"""How a non-adaptive algorithm shares its budget among the arms."""

from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np

from adjbai.core.algorithms.base import Problem
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.design.optimal import DESIGN_KINDS, Design, optimal_design
from adjbai.core.design.rounding import Allocation, allocate, round_design
from adjbai.core.design.span import whiten
from adjbai.core.design.support import MOST_PLAYED, thinned
from adjbai.core.environments.tight import leads
from adjbai.core.errors import InfeasibleError


class DesignRule(ABC):
    needs_mean = False  # whether it must be told θ̄
    kinds: tuple[str, ...] = ()  # the arm set's designs that it uses, which a study solves beforehand

    @abstractmethod
    def weights(self, arm_set: ArmSet, mean: Floats | None = None) -> Floats:
        """Each arm's share of the budget."""

    @abstractmethod
    def rounded(self, problem: Problem, weights: Floats) -> Allocation:
        """Whole numbers of pulls that add up to the budget."""


class Optimal(DesignRule):
    """The Adjacent, XY or G design."""

    def __init__(self, kind: str) -> None:
        self.kind, self.kinds = kind, (kind,)

    def weights(self, arm_set: ArmSet, mean: Floats | None = None) -> Floats:
        return _playable(arm_set, arm_set.design(self.kind).weights)

    def rounded(self, problem: Problem, weights: Floats) -> Allocation:
        arm_set = problem.arm_set
        return allocate(arm_set.scaled_arms, weights, problem.budget, arm_set.directions(self.kind))


class Uniform(DesignRule):
    def weights(self, arm_set: ArmSet, mean: Floats | None = None) -> Floats:
        return np.full(len(arm_set), 1 / len(arm_set))

    def rounded(self, problem: Problem, weights: Floats) -> Allocation:
        if problem.budget < len(weights):
            raise InfeasibleError(
                f"T = {problem.budget} is too small to play each of the {len(weights)} arms"
            )
        places = np.argsort(problem.arm_set.canonical_rows)
        return Allocation(round_design(weights, problem.budget)[places], ratio=np.nan)


class Oracle(DesignRule):
    """Proposition 1's design, which is the best one for a known θ̄."""

    needs_mean = True

    def weights(self, arm_set: ArmSet, mean: Floats | None = None) -> Floats:
        return _playable(arm_set, design_for_mean(arm_set, mean).weights)

    def rounded(self, problem: Problem, weights: Floats) -> Allocation:
        directions = oracle_directions(problem.arm_set, problem.mean)
        return allocate(problem.arm_set.scaled_arms, weights, problem.budget, directions)


class Given(DesignRule):
    """The user's own weights, one for each arm. They need not add up to 1."""

    def __init__(self, weights: Floats) -> None:
        self._weights = weights / weights.sum()

    def weights(self, arm_set: ArmSet, mean: Floats | None = None) -> Floats:
        if len(self._weights) != len(arm_set):
            raise InfeasibleError(f"there are {len(self._weights)} weights for {len(arm_set)} arms")
        if np.isinf(arm_set.edge_variances(self._weights)).any():
            raise InfeasibleError("the arms that have weight cannot estimate every difference between arms")
        return self._weights

    def rounded(self, problem: Problem, weights: Floats) -> Allocation:
        arm_set, rows = problem.arm_set, problem.arm_set.canonical_rows
        counts = round_design(weights[rows], problem.budget)[np.argsort(rows)]
        variance = arm_set.edge_variances(counts / problem.budget).max()
        if np.isinf(variance):
            raise InfeasibleError(
                f"T = {problem.budget} is too small: the rounded weights cannot estimate every difference"
            )
        return Allocation(counts, float(variance / arm_set.edge_variances(weights).max()))


DESIGNS: dict[str, DesignRule] = {
    **{kind: Optimal(kind) for kind in DESIGN_KINDS},
    "uniform": Uniform(),
    "oracle": Oracle(),
}


def design_rule(name: str, weights: Floats | None) -> DesignRule:
    return DESIGNS[name] if weights is None else Given(weights)


def design_for_mean(arm_set: ArmSet, mean: Floats | None) -> Design:
    """Proposition 1's design."""
    directions = oracle_directions(arm_set, mean)
    graph = None if arm_set.extras else arm_set.graph  # it tells how the arms were rounded
    return optimal_design(arm_set.scaled_arms, directions=directions, graph=graph, tolerance=0)


def oracle_directions(arm_set: ArmSet, mean: Floats | None) -> Floats:
    """Proposition 1's (x* − x) / gap of x, over the neighbours x of the best arm."""
    if mean is None:
        raise InfeasibleError("only the oracle design is told the mean parameter")
    differences = leads(arm_set, arm_set.best_vertex(mean))
    gaps = differences @ mean
    if not gaps.min() > 0:
        raise InfeasibleError("the oracle's design needs a single best arm under the mean of θ")
    return differences / gaps[:, None]


def _playable(arm_set: ArmSet, weights: Floats) -> Floats:
    """An optimal design as algorithms play it: the same A, on at most a few hundred arms."""
    if np.count_nonzero(weights) <= MOST_PLAYED:
        return weights
    return _thinned(arm_set, weights.tobytes())


@lru_cache(maxsize=8)
def _thinned(arm_set: ArmSet, weights: bytes) -> Floats:
    rows = arm_set.canonical_rows
    points = whiten(arm_set.scaled_arms[rows]).coordinates
    return thinned(points, np.frombuffer(weights)[rows], MOST_PLAYED)[np.argsort(rows)]
