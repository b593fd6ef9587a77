"""Turns any vector of numbers into a sequence within the adversary's bounds, for many vectors at once."""

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from adjbai.core.adversary.attack import Attack, reaches
from adjbai.core.adversary.search.timetable import Pieces
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.design.canonical import tie_ranks
from adjbai.core.environments.symmetry import both_ways, coordinate_ranks
from adjbai.core.environments.tight import leads, tight_mean
from adjbai.core.errors import InfeasibleError

_MOST_EDGES = 128  # a tight mean takes long on a large hull
_LONGEST_MEAN = 0.995  # as a share of the radius, so that θ can still drift
_BALANCING_STEPS = 6  # more would only spare the pieces a little of their final shrinking
_MEAN_STEP, _SHIFT_STEP = 0.08, 0.15  # the first steps of the descent, as shares of the radius
_DIGITS = 6  # of the shifts that are stored, relative to the radius


class Edges(NamedTuple):
    """Edges of the hull as pairs of a best candidate and its rival, with a row for each."""

    pairs: Ints
    sides: Floats  # the best less the rival
    tight: Floats  # the shortest mean under which the best leads the rival by the gap, and no other by less
    exposing: Floats  # a direction in which the two tie, ahead of all others
    other_leads: Floats  # (edges, neighbours, d): the best less each other neighbour, filled with the side


def hardest_edges(arm_set: ArmSet, gap: float, radius: float, weights: Floats) -> Edges:
    """The edges on which a gap fits into the ball, by falling variance under this allocation."""
    pairs, ranks = both_ways(arm_set.graph.edges), coordinate_ranks(arm_set.candidates)
    order = np.lexsort((*ranks[pairs].T, -tie_ranks(np.tile(arm_set.edge_variances(weights), 2))))
    if len(order) > _MOST_EDGES:  # An adaptive algorithm may be weakest on an edge that looks easy.
        half = _MOST_EDGES // 2
        order = order[np.r_[np.arange(half), np.linspace(half, len(order) - 1, half).astype(np.int64)]]
    return _edges(arm_set, gap, radius, tuple(map(tuple, pairs[order].tolist())))


@lru_cache(maxsize=8)  # the jobs of one row mostly have the same edges
def _edges(arm_set: ArmSet, gap: float, radius: float, pairs: tuple[tuple[int, int], ...]) -> Edges:
    rows, width = [], arm_set.graph.most_neighbours
    for best, rival in pairs:
        with suppress(InfeasibleError):  # the edge is too thin
            ahead, behind = tight_mean(arm_set, best, rival), tight_mean(arm_set, rival, best)
            side, others = arm_set.candidates[best] - arm_set.candidates[rival], leads(arm_set, best, rival)
            filled = np.vstack([others, np.tile(side, (width - len(others), 1))])
            if gap * np.linalg.norm(ahead) < radius:
                rows.append((np.array([best, rival]), side, gap * ahead, ahead + behind, filled))
    if not rows:
        raise InfeasibleError(f"a gap of {gap:g} leaves no room for drift within ‖θ‖ ≤ {radius:.3g}")
    return Edges(*map(np.array, zip(*rows, strict=True)))


class Sequences(NamedTuple):
    """One sequence for each trial of a batch."""

    means: Floats  # (trials, d)
    thetas: Floats  # (trials, pieces, d)


class SequenceSpace:
    """A point's first numbers say how the mean differs from the tight one, and the rest shift each piece."""

    def __init__(self, edges: Edges, pieces: Pieces, gap: float, radius: float) -> None:
        self.edges, self.pieces, self.gap, self.radius = edges, pieces, gap, radius
        self.dimension, self._shares = edges.tight.shape[1], pieces.overall_shares()
        self.steps = radius * np.repeat(
            [_MEAN_STEP, _SHIFT_STEP], [self.dimension, len(pieces) * self.dimension]
        )

    def sequences(self, edges: Ints, points: Floats) -> Sequences:
        means = self._means(edges, points[:, : self.dimension])
        shifts = points[:, self.dimension : len(self.steps)].reshape(len(points), -1, self.dimension)
        return Sequences(means, self._balanced(means[:, None], shifts))

    def pushed(self, edges: Ints, sequences: Sequences, pushes: Floats) -> Floats:
        """The sequences' θ plus a constant, which shrinks the rival's gap by ``pushes`` times itself.

        No other arm passes the best one before the rival does.
        """
        tight = self.edges.tight[edges]
        holding_back = self._to_lead(edges, sequences.means - tight, 0.0) * (pushes > 0)[:, None]
        return sequences.thetas + (pushes[:, None] * (holding_back - tight))[:, None]

    def attack(self, mean: Floats, thetas: Floats) -> Attack:
        cycle = self.pieces.cycle if self.pieces.cycle < self.pieces.budget else None
        return shortened(Attack(mean, self.pieces.shares, thetas - mean, self.radius, cycle))

    def guesses(self, edges: Ints, is_still: Bools, rng: np.random.Generator) -> Floats:
        """Most hold a lure for a stretch of time, which the other pieces make up for. The rest are random."""
        count, pieces = len(edges), len(self.pieces)
        first, last = np.sort(rng.integers(-pieces, pieces + 1, (2, count, 1)), axis=0)
        is_lured = (first <= np.arange(pieces)) & (np.arange(pieces) <= last % max(pieces - 1, 1))
        is_lured ^= rng.random((count, 1)) < 0.25
        shifts = self._lured(is_lured, self._lures(edges, rng))
        is_random = rng.random(count) < 0.25
        shifts[is_random] = unit(rng.standard_normal(shifts[is_random].shape))
        shifts *= self.radius * np.exp(rng.uniform(np.log(0.1), np.log(1.5), (count, 1, 1)))
        points = np.hstack([self._mean_changes(edges, rng), shifts.reshape(count, -1)])
        return points * ~is_still[:, None]

    def openings(self, edges: Ints, rng: np.random.Generator) -> Floats:
        """The likeliest guesses alone: the tight mean, and a mild or strong lure from the first round."""
        count, pieces = len(edges), len(self.pieces)
        is_lured = np.arange(pieces) <= rng.integers(max(pieces - 1, 1), size=(count, 1))
        decoys = unit(self.edges.exposing[rng.integers(len(self.edges.pairs), size=count)])
        lures = np.where(rng.random((count, 1)) < 0.5, decoys, self._lures(edges, rng))
        shifts = self._lured(is_lured, lures) * self.radius * rng.choice([0.3, 1.0], (count, 1, 1))
        return np.hstack([np.zeros_like(lures), shifts.reshape(count, -1)])

    def _lured(self, is_lured: Bools, lures: Floats) -> Floats:
        """Shifts by each lure in its pieces, and the other way in the rest."""
        share = (is_lured @ self._shares)[:, None].clip(max=0.9)
        return np.where(is_lured, 1.0, -share / (1 - share))[..., None] * lures[:, None]

    def _mean_changes(self, edges: Ints, rng: np.random.Generator) -> Floats:
        """A long mean leaves less room to drift, but may lull an algorithm. Half of the guesses try one."""
        table = self.edges
        flattest = np.linalg.eigh(table.other_leads.mT @ table.other_leads)[1][edges, :, 0]
        kinds = [
            table.exposing[edges],  # the other arms fall further behind
            flattest * rng.choice([-1, 1], (len(edges), 1)),  # the gaps change least
            rng.standard_normal(flattest.shape),
        ]
        lengths = self.radius * rng.random(len(edges)) * rng.integers(2, size=len(edges))
        return lengths[:, None] * _any_of(kinds, rng)

    def _lures(self, edges: Ints, rng: np.random.Generator) -> Floats:
        """Directions in which an edge looks unimportant, or its best arm looks bad."""
        table, others = self.edges, rng.integers(len(self.edges.pairs), size=len(edges))
        kinds = [
            table.sides[edges],  # the best arm is far ahead of its rival
            -table.sides[edges],  # the rival is far ahead
            -table.tight[edges],  # the ranking is reversed
            -table.exposing[edges],  # both are behind all others
            table.exposing[others],  # two other arms are tied ahead of both
            table.tight[others],  # one other arm is ahead
            rng.standard_normal(table.sides[edges].shape),
        ]
        return _any_of(kinds, rng)

    def _means(self, edges: Ints, changes: Floats) -> Floats:
        """Means under which the rival is exactly the gap behind, and all others at least that far."""
        sides, tight = self.edges.sides[edges], self.edges.tight[edges]
        changes = changes - sides * (np.vecdot(changes, sides) / np.vecdot(sides, sides))[:, None]
        changes += self._to_lead(edges, tight + changes, self.gap)
        longest = np.linalg.norm(self.edges.tight, axis=1).max(initial=_LONGEST_MEAN * self.radius)
        return tight + changes * reaches(tight, changes, longest).clip(max=1)[:, None]

    def _to_lead(self, edges: Ints, means: Floats, least: float) -> Floats:
        """The shortest step in the exposing direction after which the best leads all but its rival so far."""
        exposing, other_leads = self.edges.exposing[edges], self.edges.other_leads[edges]
        # An exposing direction raises each other lead by at least 1, and the rows that fill the table by 0.
        gains, missing = np.matvec(other_leads, exposing), least - np.matvec(other_leads, means)
        lengths = np.where(gains > 0.5, missing / gains.clip(min=0.5), 0.0)
        return lengths.max(axis=1, keepdims=True, initial=0.0) * exposing

    def _balanced(self, means: Floats, shifts: Floats) -> Floats:
        """Points of the ball near ``means + shifts``, whose average over time is exactly the mean."""
        shifts = shifts - (self._shares @ shifts)[:, None]
        for _ in range(_BALANCING_STEPS):
            thetas = means + shifts
            thetas *= self.radius / np.sqrt(np.vecdot(thetas, thetas)).clip(min=self.radius)[..., None]
            average = (self._shares @ thetas)[:, None]
            shifts += means - average
        shifts = thetas - average
        return means + shifts * reaches(means, shifts, self.radius).min(axis=1).clip(max=1)[:, None, None]


def _any_of(kinds: list[Floats], rng: np.random.Generator) -> Floats:
    """For each row, the direction of a random kind."""
    rows = np.arange(len(kinds[0]))
    return unit(np.array(kinds)[rng.integers(len(kinds), size=len(rows)), rows])


def unit(vectors: Floats) -> Floats:
    """The vectors scaled to length 1, or 0 where they are 0."""
    return vectors / np.sqrt(np.vecdot(vectors, vectors)).clip(min=1e-150)[..., None]


def shortened(attack: Attack) -> Attack:
    """The same with fewer digits, since every cell of a row stores it."""
    digits = _DIGITS - int(np.floor(np.log10(attack.radius)))
    swings = None if attack.swings is None else attack.swings.round(digits)
    return attack._replace(shifts=attack.shifts.round(digits), swings=swings)
