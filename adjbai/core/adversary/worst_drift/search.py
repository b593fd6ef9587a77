"""The search over the hull's edges for the drift under which a non-adaptive algorithm errs most.

Each edge gives a ``Race`` and a few drifts to start from. Local descents from the best starts follow.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from adjbai.core.adversary.worst_drift.drift import Drift, reach
from adjbai.core.adversary.worst_drift.means import Climber, hardest_mean
from adjbai.core.adversary.worst_drift.race import Race, Randomness
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.canonical import TIED, tie_ranks
from adjbai.core.environments.symmetry import (
    both_ways,
    coordinate_ranks,
    distinct_edges,
    influence_factors,
    influences,
)
from adjbai.core.environments.tight import leads, shortest_mean, tight_edge, tight_mean
from adjbai.core.errors import InfeasibleError

# The limits on the work. On random instances, lifting them lowers the rate by less than 1%.
_MOST_EDGES = 128  # the starts of so many edges are compared
_MOST_DESCENTS = 24
_STARTS_PER_MEAN = 3
_MOST_ORACLE_VERTICES = 12  # each costs a design or two
_MEANS_PER_DIMENSION = 450  # tried against the oracle, at a design and a descent each
_WORK_FOR_MEANS = 20_000  # means × dimensions × neighbours, which holds larger sets to a few seconds
_MARGIN = 1.1  # a descent is expected to gain at most this factor more than any earlier one did
_SAME_DIRECTION = 0.9  # the cosine above which two starts would reach the same minimum
_INSIDE = 0.95  # a mean moves at most this share of the way to the ball's surface, so that θ can still drift
_POWER_STEPS = 4  # a rough eigenvalue is enough, since it only orders the edges
_NEARLY_LOWEST = 1.005  # rates within this factor of the lowest are compared by their risk over all rivals
_TYPICAL_EXPONENT = 5.0  # the rate × T of that comparison, at which errors are near 1e-3
_SMALL_EXPONENT = 1.0  # rate × T at which one rival overtakes in 8% of the trials
_CLEARLY_RISKIER = 1e-3  # in ln P; above the descents' tolerance, so that rounding error picks no winner


class Rated(NamedTuple):
    """A drift with its rate in one race."""

    rate: float
    race: Race
    drift: Drift  # in the race's basis

    @property
    def in_full(self) -> Drift:
        """The drift in the arms' own coordinates."""
        basis, drift = self.race.basis, self.drift
        return Drift(basis @ drift.mean, basis @ drift.step, drift.split)


@dataclass(frozen=True, eq=False)
class Search:
    """A search over two-segment sequences with ‖θ_t‖ ≤ ``radius`` and min-gap ``delta``."""

    arm_set: ArmSet
    delta: float
    radius: float
    randomness: Randomness
    _shortest_means: dict[int, Floats] = field(default_factory=dict)  # a cache, by best arm

    def against_design(self, weights: Floats) -> tuple[Drift, ...]:
        """The drift with the lowest rate, and the tight mean too if that errs more at small budgets.

        An error needs only one rival to overtake, so the lowest rate is the lowest over all edges.
        """
        edges = self._feasible(self._threatening_first(weights))
        races = self._races(weights, np.array(list(islice(edges, _MOST_EDGES))))
        groups = [_starts(race, mean) for edge, race in races for mean in self._means(*edge)]
        if self.randomness.law.mean_is_chance:
            # The mean sets the noise's variance, so a rate says little until the mean has moved.
            groups = [[_descended(group[0], move_mean=True), *group[1:]] for group in groups]
        worst = _lowest(chain(*groups), move_mean=True)

        best, rival, unit_mean = tight_edge(self.arm_set)
        mean = self.delta * unit_mean
        ((_, race),) = self._races(weights, np.array([[best, rival]]))
        stationary, budget = Drift.still(mean @ race.basis), _SMALL_EXPONENT / worst.rate
        excess = race.log_risk(stationary, budget) - worst.race.log_risk(worst.drift, budget)
        if mean @ mean <= self.radius**2 and excess > _CLEARLY_RISKIER:
            return worst.in_full, Drift.still(mean)
        return (worst.in_full,)

    def against_oracle(self, design_for: Callable[[ArmSet, Floats], Floats]) -> Drift:
        """The oracle's design depends on the mean, so this also searches the means, from a few hard ones."""
        arm_set, ranks = self.arm_set, coordinate_ranks(self.arm_set.candidates)

        def rivals(best: int) -> Ints:
            neighbours = arm_set.graph.neighbours(best)
            return neighbours[np.argsort(ranks[neighbours])]

        def starts_at(mean: Floats) -> list[Rated]:
            best = arm_set.best_vertex(mean)
            races = self._races(design_for(arm_set, mean), np.array([(best, one) for one in rivals(best)]))
            return [start for _, race in races for start in _starts(race, mean)]

        def rate_of(starts: list[Rated]) -> float:
            return _descended(_by_rate(starts)[0], move_mean=False).rate

        def rate_at(mean: Floats) -> float:
            return rate_of(starts_at(mean)) if mean @ mean < self.radius**2 else np.inf

        starts, climbers = [], []
        for mean in self._oracle_means():
            best, around = arm_set.best_vertex(mean), starts_at(mean)
            starts += around
            ahead = arm_set.candidates[best] - arm_set.candidates[rivals(best)]
            climbers.append(Climber(rate_of(around), mean, ahead))
        affordable = _WORK_FOR_MEANS // (arm_set.rank * arm_set.graph.most_neighbours)
        tries = min(_MEANS_PER_DIMENSION * (arm_set.rank - 1), affordable)  # the min-gap fixes one dimension
        hardest = hardest_mean(list(climbers), rate_at, self.delta, tries)
        if hardest.rate * _NEARLY_LOWEST < min(one.rate for one in climbers):
            starts = starts_at(hardest.mean)
        return _lowest(starts, move_mean=False).in_full

    def _oracle_means(self) -> Iterator[Floats]:
        """The tight mean, and for some vertices the shortest mean and the one with all gaps nearest to Δ."""
        weights = self.arm_set.design("adjacent").weights
        means = [self.delta * tight_edge(self.arm_set).mean]
        vertices = dict.fromkeys(best for best, _ in self._feasible(self._threatening_first(weights)))
        for best in islice(vertices, _MOST_ORACLE_VERTICES):
            rows, shortest = leads(self.arm_set, best), self._shortest(best)
            level = np.linalg.lstsq(rows, np.ones(len(rows)))[0]
            means.append(shortest)
            if (rows @ level).min() > 0:
                mean = self._towards(shortest, level * self.delta / (rows @ level).min())
                means.append(mean * self.delta / (rows @ mean).min())
        for index, mean in enumerate(means):
            is_new = not any(np.allclose(mean, earlier, atol=0) for earlier in means[:index])
            if is_new and mean @ mean < self.radius**2:
                yield mean

    def _threatening_first(self, weights: Floats) -> Ints:
        """The distinct (best, rival) pairs, by falling variance from noise and drift."""
        arm_set, shares = self.arm_set, weights[weights > 0]
        edges = distinct_edges(arm_set, weights, both_ways(arm_set.graph.edges))
        played = arm_set.arms[weights > 0] @ self._basis
        law = self.randomness.law
        noise = law.variances(np.full(len(arm_set), law.baseline))[weights > 0]
        variances = []
        for _, influence in influences(arm_set, weights, edges):
            drift = self.randomness.unevenness * self.radius**2 * _largest_variance(played, shares, influence)
            variances.append(influence**2 @ (noise * shares) + drift)
        return edges[np.argsort(-tie_ranks(np.concatenate(variances)), kind="stable")]

    def _feasible(self, edges: Ints) -> Iterator[tuple[int, int]]:
        """The edges whose best arm can lead by Δ within the ball."""
        least_norm = np.inf
        for best, rival in edges.tolist():
            norm = float(np.linalg.norm(self._shortest(best)))
            least_norm = min(least_norm, norm)
            if norm < self.radius:
                yield best, rival
        if least_norm >= self.radius:
            largest_gap = self.delta * self.radius / least_norm
            raise InfeasibleError(
                f"a gap of {self.delta:g} needs ‖θ‖ = {least_norm:.3g}, which leaves no room for drift "
                f"within ‖θ‖ ≤ {self.radius:.3g}; use a delta below {largest_gap:.3g}"
            )

    def _races(self, weights: Floats, edges: Ints) -> Iterator[tuple[list[int], Race]]:
        arm_set, basis, support = self.arm_set, self._basis, np.flatnonzero(weights)
        support = support[np.argsort(coordinate_ranks(arm_set.arms[support]))]
        played, (arms, points) = arm_set.arms[support] @ basis, influence_factors(arm_set, weights)
        limits = self.delta, self.radius, self.randomness._replace(law=self.randomness.law.of_arms(support))

        @cache
        def tables(best: int) -> tuple[Floats, Floats]:
            steps = points[arm_set.graph.neighbours(best)] - points[best]
            return leads(arm_set, best) @ basis, steps @ arms[support].T

        for best, rival in edges.tolist():
            position = int(np.searchsorted(arm_set.graph.neighbours(best), rival))
            rows, influence = tables(best)
            yield [best, rival], Race(basis, played, weights[support], rows, influence, position, *limits)

    def _means(self, best: int, rival: int) -> list[Floats]:
        """The shortest mean, which allows the largest drift, and one that brings the rival closest."""
        shortest = self._shortest(best)
        edge = self.arm_set.candidates[best] - self.arm_set.candidates[rival]
        if edge @ shortest > self.delta * (1 + 1e-6):
            with suppress(InfeasibleError):  # if the edge is too thin, the shortest mean must do
                mean = self._towards(shortest, self.delta * tight_mean(self.arm_set, best, rival))
                return [mean * self.delta / (leads(self.arm_set, best) @ mean).min(), shortest]
        return [shortest]

    def _towards(self, start: Floats, goal: Floats) -> Floats:
        return start + min(1.0, _INSIDE * reach(start, goal - start, self.radius)) * (goal - start)

    def _shortest(self, best: int) -> Floats:
        if best not in self._shortest_means:
            self._shortest_means[best] = self.delta * shortest_mean(self.arm_set, best)
        return self._shortest_means[best]

    @cached_property
    def _basis(self) -> Floats:
        span, dimension = self.arm_set.span, self.arm_set.arms.shape[1]
        if self.arm_set.rank == dimension:
            return np.eye(dimension)
        return np.linalg.qr((span.axes * span.column_sizes).T)[0]


def _largest_variance(played: Floats, shares: Floats, influence: Floats) -> Floats:
    """Roughly the top eigenvalue of ``drift_covariance``, for each row of ``influence``.

    The power method treats all edges at once and forms no matrix, where an eigensolver would take them
    singly.
    """
    squares, centres = influence**2 * shares, influence * shares @ played
    axes = squares**2 @ played + centres
    for _ in range(_POWER_STEPS):
        axes /= np.linalg.norm(axes, axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
        axes = (axes @ played.T * squares) @ played - centres * np.vecdot(centres, axes)[:, None]
    return np.linalg.norm(axes, axis=1)


def _starts(race: Race, mean: Floats) -> list[Rated]:
    """The race's best few chords through the mean that point in different directions."""
    drifts = race.chords(mean @ race.basis)
    kept: list[Rated] = []
    for start in _by_rate(Rated(race.rate(drift), race, drift) for drift in drifts):
        if len(kept) < _STARTS_PER_MEAN and not any(_parallel(start.drift, one.drift) for one in kept):
            kept.append(start)
    return kept


def _parallel(one: Drift, other: Drift) -> bool:
    overlap = one.step @ other.step
    return bool(overlap**2 >= _SAME_DIRECTION**2 * (one.step @ one.step) * (other.step @ other.step))


def _by_rate(starts: Iterable[Rated]) -> list[Rated]:
    """Sorts by rising rate. Starts with equal rates keep their order, which is canonical."""
    starts = list(starts)
    order = np.argsort(tie_ranks(np.array([start.rate for start in starts])), kind="stable")
    return [starts[index] for index in order]


def _descended(start: Rated, move_mean: bool) -> Rated:
    drift = start.race.descend(start.drift, move_mean)
    return Rated(start.race.rate(drift), start.race, drift)


def _lowest(starts: Iterable[Rated], move_mean: bool) -> Rated:
    """Descends from the best starts, until the rest would need a greater gain than any has shown."""
    minima, stationary = [], []
    lowest, greatest_gain = np.inf, 1.0
    for start in _by_rate(starts)[:_MOST_DESCENTS]:
        if start.rate > lowest * greatest_gain * _MARGIN:
            break
        minima.append(found := _descended(start, move_mean))
        lowest, greatest_gain = min(lowest, found.rate), max(greatest_gain, start.rate / found.rate)
        still = Drift.still(start.drift.mean)
        stationary.append(Rated(start.race.rate(still), start.race, still))
    ceiling = min(lowest * _NEARLY_LOWEST, min(one.rate for one in stationary) * (1 + TIED))
    return _riskiest([one for one in minima + stationary if one.rate <= ceiling], _TYPICAL_EXPONENT / lowest)


def _riskiest(drifts: list[Rated], budget: float) -> Rated:
    """The first drift of greatest risk. The rate counts one rival, but more can double the error."""
    risks = np.array([one.race.log_risk(one.drift, budget) for one in drifts])
    return drifts[np.argmax(risks >= risks.max() - _CLEARLY_RISKIER)]
