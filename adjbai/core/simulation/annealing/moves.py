"""Metropolis proposals for tapes whose numbers are independent and standard normal.

The tapes that err in one way fill a corner, whose tip is the likeliest of them. They are pressed against its
walls, so a blind step would have to be very short. Each proposal is therefore aimed by a *guide*, the centre
of a nearby cluster of the pilot's particles. A poor guide makes a move slow, and never makes it invalid.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints

# These constants affect only the speed. They were chosen on Sequential Halving, Successive Rejects and Peace.
_GUIDES = 16
_LLOYD_STEPS = 3
# A tape picks a guide as if each cluster had this variance. At the true variance of 1, it would keep to one
# of several guides that describe the same way to err, and long steps would be refused.
_GUIDE_VARIANCE = 4.0
_REFLECTION = -0.7  # the correlation of the distance before and after a stretch
_NEEDED = 0.7  # an error seems to need the numbers in which its guide is at least this far from 0


class Guides(NamedTuple):
    centres: Floats  # (guides, length)
    used: Bools  # (guides, length): the numbers that most of the cluster reads
    log_sizes: Floats

    @classmethod
    def of(cls, normals: Floats, used: Bools, rng: np.random.Generator) -> Self:
        """Clusters the tapes by k-means, from first centres that are far apart."""
        points = normals * used
        seeds, nearest = [int(rng.integers(len(points)))], np.full(len(points), np.inf)
        for _ in range(_GUIDES - 1):
            nearest = np.minimum(nearest, _squares(points - points[seeds[-1]]))
            seeds.append(int(nearest.argmax()))
        centres = points[seeds]
        for _ in range(_LLOYD_STEPS):
            labels = (points @ centres.T - _squares(centres) / 2).argmax(axis=1)
            members = np.unique(labels)[:, None] == labels
            sizes = members.sum(axis=1)
            shares = members / sizes[:, None]
            centres = shares @ points
        return cls(centres, shares @ used > 0.5, np.log(sizes))

    def fitted(self, factor: float, length: int) -> "Guides":
        """The guides in other units, for a tape that may have grown since they were found."""
        padding = (0, 0), (0, length - self.centres.shape[1])
        return Guides(factor * np.pad(self.centres, padding), np.pad(self.used, padding), self.log_sizes)

    def log_chances(self, normals: Floats) -> Floats:
        """The log-probability that each tape picks each guide."""
        scores = (normals @ self.centres.T - _squares(self.centres) / 2) / _GUIDE_VARIANCE + self.log_sizes
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))


class Aimed(NamedTuple):
    """Some tapes, each with the guide that it picked."""

    normals: Floats
    centres: Floats
    used: Bools


class Proposal(NamedTuple):
    normals: Floats
    log_ratio: Floats | float = 0.0  # of Metropolis and Hastings, for the normal law without the condition


Move = Callable[[Aimed, float, np.random.Generator], Proposal]  # the number is the length of a step


def from_centre(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Changes the distance from the guide.

    The weights depend only on the sum of a tape's squares, and this renews most of that sum at once. It tends
    to swap long and short tapes, so that the weights of successive levels partly cancel.
    """
    return _stretch(tapes.normals, tapes.centres, tapes.used, rng)


def from_tip(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Changes the distance from the corner's tip, and so the distance from all of its walls together.

    With m walls, the tip lies about m/|guide| nearer to the origin than the guide does. Here m is guessed
    from how many numbers the error needs.
    """
    needed = tapes.used & (np.abs(tapes.centres) > _NEEDED)
    walls = needed.sum(axis=1) * rng.uniform(0.4, 1.3, len(needed))
    shrinkage = walls / np.maximum(_squares(tapes.centres), walls + 1e-100)
    return _stretch(tapes.normals, tapes.centres * (1 - shrinkage[:, None]), needed, rng)


def along(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Walks along the guide. Behind a single wall, the tapes lie within about 1/|guide| of it."""
    shifts = step * rng.standard_normal(len(tapes.normals)) / (1 + _squares(tapes.centres))
    moved = tapes.normals + shifts[:, None] * tapes.centres
    return Proposal(moved, (_squares(tapes.normals) - _squares(moved)) / 2)


def across(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Moves in all directions at right angles to the guide, and so along a single wall."""
    change = _crank_nicolson(tapes.normals, step, 1.0, rng) - tapes.normals
    overlap = np.vecdot(change, tapes.centres) / _squares(tapes.centres).clip(min=1e-100)
    return Proposal(tapes.normals + change - overlap[:, None] * tapes.centres)


def everywhere(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Moves every number, and moves it less the further its guide is from 0."""
    return Proposal(_crank_nicolson(tapes.normals, step, 1 / (0.3 + np.abs(tapes.centres)), rng))


def where_free(tapes: Aimed, step: float, rng: np.random.Generator) -> Proposal:
    """Moves only the numbers that the error does not seem to need."""
    return Proposal(_crank_nicolson(tapes.normals, step, np.abs(tapes.centres) <= _NEEDED, rng))


def schedule(count: int) -> list[Move]:
    """The moves of one level. A second ``from_centre`` would undo the first one's swap."""
    cycle: list[Move] = [from_tip, everywhere, across, along, from_tip, where_free, everywhere, from_tip]
    return [from_centre, *(cycle[index % len(cycle)] for index in range(count - 1))]


def propose(
    move: Move, normals: Floats, guides: Guides, step: float, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """The proposed tapes, and the rows that pass the Metropolis test. Those are accepted if they err."""
    log_chances, rows = guides.log_chances(normals), np.arange(len(normals))
    ends = np.exp(log_chances).cumsum(axis=1)
    picked = (ends < rng.random((len(rows), 1)) * ends[:, -1:]).sum(axis=1)
    moved, log_ratio = move(Aimed(normals, guides.centres[picked], guides.used[picked]), step, rng)
    log_ratio = log_ratio + (guides.log_chances(moved) - log_chances)[rows, picked]
    return moved, np.flatnonzero(log_ratio > -rng.standard_exponential(len(rows)))


def _stretch(normals: Floats, origins: Floats, moving: Bools, rng: np.random.Generator) -> Proposal:
    """Changes the distance from ``origins`` in the ``moving`` numbers, and keeps the direction."""
    offsets, dimension = (normals - origins) * moving, moving.sum(axis=1).clip(min=1)
    distance = np.sqrt(_squares(offsets)).clip(min=1e-100)
    slope = np.vecdot(origins, offsets) / distance
    # The distance r has the density r^(dimension − 1)·exp(−r²/2 − slope·r), which is nearly this normal one.
    mode = (np.sqrt(slope**2 + 4 * dimension) - slope) / 2
    deviation = 1 / np.sqrt(1 + dimension / mode**2)
    jitter = np.sqrt(1 - _REFLECTION**2) * deviation * rng.standard_normal(len(mode))
    new = mode + _REFLECTION * (distance - mode) + jitter

    def log_excess(r: Floats) -> Floats:
        return (dimension - 1) * np.log(r) - r**2 / 2 - slope * r + ((r - mode) / deviation) ** 2 / 2

    log_ratio = np.where(new > 0, log_excess(np.abs(new)) - log_excess(distance), -np.inf)
    return Proposal(normals + (new / distance - 1)[:, None] * offsets, log_ratio)


def _crank_nicolson(
    normals: Floats, step: float, factors: np.ndarray | float, rng: np.random.Generator
) -> Floats:
    """A step that keeps the normal law. At 0 it changes nothing, and at 1 it draws the number anew.

    Its length varies from tape to tape, since one length does not suit every way to err.
    """
    steps = (step * np.exp(rng.uniform(-1, 1, (len(normals), 1))) * factors).clip(max=1)
    return np.sqrt(1 - steps**2) * normals + steps * rng.standard_normal(normals.shape)


def _squares(rows: Floats) -> Floats:
    return np.vecdot(rows, rows)
