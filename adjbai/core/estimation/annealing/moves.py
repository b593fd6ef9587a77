"""Metropolis proposals for tapes whose numbers are independent and standard normal.

Think of a tape as a point. One way to err is a set of comparisons that all go wrong, and each comparison is
about a half-space. So the tapes that err in that way fill an intersection of half-spaces. We call their
boundaries the *walls*, and the region's point nearest to the origin its *tip*. The normal density falls
quickly away from the tip, so the tapes lie close to the walls, and a blind step would have to be short.

Each proposal is therefore aimed by a *guide*: the centre of a nearby cluster of the pilot's tapes. A poor
guide makes a move slow, and never makes it invalid.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.compiled.jit import compiled
from adjbai.core.design.variance import squared_norms

# These constants affect only how quickly the tapes mix.
MOVES_PER_LEVEL = 5
_CLUSTERS = 1, 4, 16  # the tapes are clustered once for each of these numbers
_LLOYD_STEPS = 3
# A tape picks a guide as if each cluster had this variance. At the true variance of 1, it would keep to one
# of several guides that describe the same way to err, and long steps would be refused.
_GUIDE_VARIANCE = 2.0
_REFLECTION = -0.7  # the correlation of the distance before and after a stretch
# An error seems to need a number if the guide lies this many standard errors from 0 there. That distance is
# kept within the range below.
_NEEDED_ERRORS, _NEEDED_RANGE = 4.0, (0.35, 0.7)


class Guides(NamedTuple):
    centres: Floats  # (guides, length)
    used: Bools  # (guides, length): the numbers that most of the cluster reads
    needed: Bools  # (guides, length): the numbers that its way to err seems to need
    log_sizes: Floats

    @classmethod
    def of(cls, normals: Floats, used: Bools, rng: np.random.Generator) -> Self:
        """Clusters the tapes by k-means, several times with more and more clusters.

        A small cluster may be a way to err, or only a family of tapes that are alike by chance. Other tapes
        lie nearer to its centre in the first case, and to a large cluster's precise centre in the second.
        """
        points = normals * used
        members = np.vstack([clusters(points, count, rng) for count in _CLUSTERS])
        sizes = members.sum(axis=1)
        shares = members / sizes[:, None]
        centres = shares @ points
        least_needed = (_NEEDED_ERRORS / np.sqrt(sizes)).clip(*_NEEDED_RANGE)
        return cls(centres, shares @ used > 0.5, np.abs(centres) > least_needed[:, None], np.log(sizes))

    def scaled(self, factor: float) -> "Guides":
        return self._replace(centres=factor * self.centres)

    def log_chances(self, normals: Floats) -> Floats:
        """The log-probability (guide, tape) that each tape picks each guide."""
        offsets = self.log_sizes - squared_norms(self.centres) / (2 * _GUIDE_VARIANCE)
        scores = self.centres @ normals.T / _GUIDE_VARIANCE + offsets[:, None]
        scores -= scores.max(axis=0)
        return scores - np.log(np.exp(scores).sum(axis=0))


class Aimed(NamedTuple):
    """Some tapes, and the guide that each has picked."""

    normals: Floats
    guides: Guides
    picked: Ints


class Proposal(NamedTuple):
    normals: Floats
    log_ratio: Floats | float = 0.0  # of Metropolis and Hastings, for the normal law without the condition


Move = Callable[[Aimed, float, np.random.Generator], Proposal]  # the number is the length of a step


def from_centre(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Changes the distance from the guide.

    The weights depend only on the sum of a tape's squares, and this renews most of that sum at once. It tends
    to swap long and short tapes, so that the weights of successive levels partly cancel.
    """
    normals, guides, picked = tapes
    return _stretch(normals, guides.centres[picked], guides.used[picked], rng)


def from_tip(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Changes the distance from the region's tip, and so the distance from all of its walls together.

    The tip is not known, but the guide shows it. On average, a tape's distance from each wall adds 1 to half
    its sum of squares. So with m walls, the tip is about the guide times 1 − m/‖guide‖². The number m is
    guessed from how many numbers the error needs.
    """
    normals, guides, picked = tapes
    needed = guides.used & guides.needed
    walls = needed.sum(axis=1)[picked] * rng.uniform(0.4, 1.3, len(picked))
    shrinkage = walls / np.maximum(squared_norms(guides.centres)[picked], walls + 1e-100)
    tips = guides.centres[picked]
    tips *= 1 - shrinkage[:, None]
    return _stretch(normals, tips, needed[picked], rng)


def along(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Walks along the guide. If there is one wall, the tapes lie within about 1/‖guide‖ of it."""
    normals, centres = tapes.normals, tapes.guides.centres[tapes.picked]
    shifts = step * rng.standard_normal(len(normals)) / (1 + squared_norms(centres))
    moved = normals + shifts[:, None] * centres
    return Proposal(moved, (squared_norms(normals) - squared_norms(moved)) / 2)


def across(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Moves in all directions at right angles to the guide, and so along a single wall."""
    moved = _crank_nicolson(tapes, np.full(tapes.guides.centres.shape, step), rng)
    centres = tapes.guides.centres[tapes.picked]
    overlap = np.vecdot(moved, centres) - np.vecdot(tapes.normals, centres)
    centres *= (overlap / squared_norms(centres).clip(min=1e-100))[:, None]
    return Proposal(moved - centres)


def everywhere(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Moves every number, and moves it less the further its guide is from 0."""
    return Proposal(_crank_nicolson(tapes, step / (0.3 + np.abs(tapes.guides.centres)), rng))


def where_free(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Moves only the numbers that the error does not seem to need."""
    return Proposal(_crank_nicolson(tapes, np.where(tapes.guides.needed, 0.0, step), rng))


def schedule(level: int, sweeps: int) -> list[Move]:
    """The moves of one level. A second ``from_centre`` would undo the first one's swap."""
    cycle: list[Move] = [from_tip, everywhere, across, along, from_tip, where_free, everywhere, from_tip]
    count = sweeps * MOVES_PER_LEVEL - 1
    return [from_centre, *(cycle[(level * count + index) % len(cycle)] for index in range(count))]


def propose(
    move: Move, normals: Floats, guides: Guides, step: float, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """The proposed tapes, and the rows that pass the Metropolis test. Those are accepted if they err."""
    log_chances, rows = guides.log_chances(normals), np.arange(len(normals))
    ends = np.exp(log_chances).cumsum(axis=0)
    picked = (ends < rng.random(len(rows)) * ends[-1]).sum(axis=0)
    moved, log_ratio = move(Aimed(normals, guides, picked), step, rng)
    log_ratio = log_ratio + (guides.log_chances(moved) - log_chances)[picked, rows]
    return moved, np.flatnonzero(log_ratio > -rng.standard_exponential(len(rows)))


def clusters(points: Floats, count: int, rng: np.random.Generator) -> Bools:
    """The members (cluster, point) after a few steps of Lloyd's algorithm from centres that lie far apart."""
    firsts, nearest = [int(rng.integers(len(points)))], np.full(len(points), np.inf)
    for _ in range(count - 1):
        nearest = np.minimum(nearest, squared_norms(points - points[firsts[-1]]))
        firsts.append(int(nearest.argmax()))
    centres = points[firsts]
    for _ in range(_LLOYD_STEPS):
        labels = (points @ centres.T - squared_norms(centres) / 2).argmax(axis=1)
        members = np.unique(labels)[:, None] == labels
        centres = members / members.sum(axis=1, keepdims=True) @ points
    return members


def _stretch(normals: Floats, origins: Floats, moving: Bools, rng: np.random.Generator) -> Proposal:
    """Changes the distance from ``origins`` in the ``moving`` numbers, and keeps the direction."""
    offsets, dimension = normals - origins, np.count_nonzero(moving, axis=1).clip(min=1)
    offsets *= moving
    distance = np.sqrt(squared_norms(offsets)).clip(min=1e-100)
    slope = np.vecdot(origins, offsets) / distance
    # The distance r has the density r^(dimension − 1)·exp(−r²/2 − slope·r), which is nearly this normal one.
    mode = (np.sqrt(slope**2 + 4 * dimension) - slope) / 2
    deviation = 1 / np.sqrt(1 + dimension / mode**2)
    jitter = np.sqrt(1 - _REFLECTION**2) * deviation * rng.standard_normal(len(mode))
    new = mode + _REFLECTION * (distance - mode) + jitter

    def log_excess(r: Floats) -> Floats:
        return (dimension - 1) * np.log(r) - r**2 / 2 - slope * r + ((r - mode) / deviation) ** 2 / 2

    log_ratio = np.where(new > 0, log_excess(np.abs(new)) - log_excess(distance), -np.inf)
    offsets *= (new / distance - 1)[:, None]
    return Proposal(normals + offsets, log_ratio)


def _crank_nicolson(tapes: Aimed, steps: Floats, rng: np.random.Generator) -> Floats:
    """A step that keeps the normal law. At 0 it changes nothing, and at 1 it draws the number anew.

    ``steps`` has a row for each guide. Each tape scales its row by a random factor, since one length does not
    suit every way to err.
    """
    factors = np.exp(rng.uniform(-1, 1, len(tapes.picked)))
    return _stepped(rng, tapes.normals, steps, tapes.picked, factors)


@compiled
def _stepped(rng: np.random.Generator, normals: Floats, steps: Floats, rows: Ints, factors: Floats) -> Floats:
    """The step of ``_crank_nicolson``. As a loop it is four times as fast as with whole arrays."""
    moved = np.empty(normals.shape)
    for tape in range(len(normals)):
        for place in range(normals.shape[1]):
            step = min(factors[tape] * steps[rows[tape], place], 1.0)
            moved[tape, place] = math.sqrt(1 - step**2) * normals[tape, place] + step * rng.standard_normal()
    return moved
