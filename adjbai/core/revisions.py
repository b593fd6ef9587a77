"""Which revision of the code computes a cell, so that results of different revisions are never mixed.

A release that changes what the same study computes adds 1 to one of the numbers below. Stored results of an
earlier revision are then set aside and computed anew. A number never goes down, and is never removed.
"""

from adjbai.core.component import Component
from adjbai.core.environments.kinds import KINDS

# Covers every cell, hull and design. Raise it too for a change in a sampler, or in the choice of sampler.
EVERYTHING = 2
# By the names in the catalogue's ALGORITHMS, where "static" stands for all its presets. The others are at 0.
ALGORITHMS: dict[str, int] = {"adjacent-p1": 1}
# By the names in KINDS, where "custom" includes a user's function. The others are at 0.
ENVIRONMENTS: dict[str, int] = {}

NO_REVISION = -1  # of a cell that no run has taken up

# EVERYTHING gives a revision's hundreds, so a cell's revision also tells which hull and designs it rests on.
_STEP = 100


def arm_set_revision() -> int:
    """The revision of the hulls and designs that this code computes."""
    return _STEP * EVERYTHING


def cell_revision(algorithm: Component, environment_kind: Component) -> int:
    """The revision of the cells that this code computes with this algorithm and environment."""
    kind = environment_kind.name if environment_kind.name in KINDS else "custom"
    return arm_set_revision() + ALGORITHMS.get(algorithm.name, 0) + ENVIRONMENTS.get(kind, 0)


def arm_set_revision_under(revision: int) -> int:
    """The revision of the hull and designs on which a cell of this revision rests."""
    return revision - revision % _STEP
