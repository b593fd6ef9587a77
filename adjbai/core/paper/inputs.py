"""Checks on the arguments that the paper's functions share."""

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arm_set import Arms, ArmSet, as_arm_set
from adjbai.core.arrays import Floats, as_finite, require_no_extras
from adjbai.core.environments.ranking import require_dimension
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InputError


def as_papers_arms(arms: Arms) -> ArmSet:
    """The theorems and their lemmas are stated for arms that are the candidates and have equal noise."""
    require_no_extras(arms, "the paper's statement")
    return as_arm_set(arms)


def as_rows(arm_set: ArmSet, values: ArrayLike, what: str) -> Floats:
    """One or more vectors in the arms' space."""
    rows = np.atleast_2d(as_finite(values, what))
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"{what} must be one row of numbers or a table, not of shape {rows.shape}")
    require_dimension(rows, arm_set, what)
    return rows


def as_sequence(arm_set: ArmSet, theta: ArrayLike) -> ThetaSequence:
    """Gives each row one round, which is enough for statements about θ̄, the mean of the rows."""
    rows = as_rows(arm_set, theta, "theta")
    return ThetaSequence.from_rows(rows, len(rows))


def as_amounts(arm_set: ArmSet, values: ArrayLike, what: str, rounds: int | None = None) -> Floats:
    """A non-negative number per arm; with ``rounds``, a row of them per round is allowed too."""
    amounts = as_finite(values, what)
    if amounts.shape not in [(len(arm_set),), (rounds, len(arm_set))]:
        raise InputError(
            f"{what} must have one entry for each of {len(arm_set)} arms, not shape {amounts.shape}"
        )
    if amounts.min() < 0 or not amounts.any(axis=-1).all():
        raise InputError(f"{what} must not be negative or all zero")
    return amounts


def as_shares(arm_set: ArmSet, values: ArrayLike, what: str, rounds: int | None = None) -> Floats:
    amounts = as_amounts(arm_set, values, what, rounds)
    return amounts / amounts.sum(axis=-1, keepdims=True)


def as_vertex(arm_set: ArmSet, row: object) -> int:
    vertex = arm_set.graph.first_copy(row)
    if vertex not in arm_set.graph.vertices:
        raise InputError(f"arm {row} is not a vertex of the hull")
    return vertex
