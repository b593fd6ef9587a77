"""Jumps of θ within a phase. They move no average, but the luck of which pulls meet which θ acts as noise.

Let θ jump between the two ends of a chord of the ball, which runs through the phase's average θ along the
unit vector e. That adds (radius² − ‖θ‖²)·eᵀCe to the variance of an estimate, where C is the covariance of
influence × arm. An arm's *influence* is the weight of its rewards in that estimate.
"""

import numpy as np

from adjbai.core.adversary.attack import Attack, reaches
from adjbai.core.adversary.search.arena import Arena
from adjbai.core.adversary.search.sequences import shortened, unit
from adjbai.core.arrays import Floats

_SQUARINGS = 4  # of C, after which only eigenvalues near the largest have any weight


def noisiest_directions(arms: Floats, shares: Floats, influence: Floats) -> Floats:
    """For each row of the influence, about the leading eigenvector of C."""
    average = (shares * influence) @ arms
    power = weighted_products(arms, shares * influence**2) - average[:, :, None] * average[:, None]
    power /= np.trace(power, axis1=1, axis2=2).clip(min=1e-150)[:, None, None]
    for _ in range(_SQUARINGS):
        power = power @ power
    return unit(power[np.arange(len(power)), np.diagonal(power, axis1=1, axis2=2).argmax(axis=1)])


def weighted_products(rows: Floats, weights: Floats) -> Floats:
    """Σ w·xxᵀ over the rows x, for each row of weights."""
    return (weights[:, None] * rows.T) @ rows


def jump_deviations(arena: Arena, thetas: Floats, directions: Floats) -> Floats:
    """The standard deviation of θ along each direction, around these averages."""
    # Jumps take from a 0/1 reward all the variance that they add, and under a link they would move the means.
    if arena.noisy.law.mean_is_chance or arena.task.noise.link != "linear":
        return np.zeros(thetas.shape[:-1])
    if _needs_swings(arena):
        return np.minimum(*(reaches(thetas, way, arena.radius) for way in (directions, -directions))).clip(
            0, arena.radius
        )
    return np.sqrt((arena.radius**2 - np.vecdot(thetas, thetas)).clip(min=0))


def jumping_attack(arena: Arena, mean: Floats, shares: Floats, thetas: Floats, directions: Floats) -> Attack:
    """The attack whose phases have these shares of the rounds, average θ, and directions of their jumps."""
    jumps = directions * jump_deviations(arena, thetas, directions)[:, None]
    if not jumps.any():
        return shortened(Attack(mean, shares, thetas - mean, arena.radius))
    if _needs_swings(arena):
        return shortened(Attack(mean, shares, thetas - mean, arena.radius, swings=jumps))
    # Each phase begins at one end of its chord, and spends as long at the other as keeps its average.
    ways = np.stack([directions, -directions], axis=1)
    lengths = reaches(thetas[:, None], ways, arena.radius).clip(1e-12 * arena.radius, 2 * arena.radius)
    shares = shares[:, None] * lengths[:, ::-1] / lengths.sum(axis=1, keepdims=True)
    shifts = thetas[:, None] - mean + lengths[..., None] * ways
    return shortened(Attack(mean, shares.ravel(), np.vstack(shifts), arena.radius))


def _needs_swings(arena: Arena) -> bool:
    """Whether θ must jump in every round, since blocks or short phases would cancel a slower jump."""
    return arena.timetable.has_blocks or not arena.timetable.is_in_phases
