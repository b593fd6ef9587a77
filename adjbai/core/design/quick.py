"""Certified designs in a fraction of a millisecond, for algorithms that need several in every trial.

This is the search of ``optimal`` with compiled parts. Multiplicative updates tell which arms and directions
matter, so that one or two small interior point solves are usually enough.

``arms`` are the rows to weigh, and have orthonormal columns. ``targets`` are any points in the same
coordinates. The directions are the targets themselves or, if ``paired``, their differences. Paired targets
must be shifted so that one of them is zero.
"""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.directions import NO_KERNEL, AllPairs, Listed, all_pairs
from adjbai.core.design.optimal import Design
from adjbai.core.design.solver.compiled import follow_path
from adjbai.core.design.solver.entropy import greatest_entropy, is_unique
from adjbai.core.design.solver.interior_point import Options
from adjbai.core.design.solver.multiplicative import approximate, scan
from adjbai.core.design.solver.proof import CERTIFIED_GAP
from adjbai.core.design.solver.search import Goal, Start, search
from adjbai.core.design.span import sticks_out
from adjbai.core.design.support import matrix_entries, without_small_weights
from adjbai.core.design.variance import spanning_arms

ROUGH_GAP = 1e-3  # a rough design's value is proved to be within this share of the optimum
# Each search stops well inside the gap that it must certify, which leaves room for what follows it.
_COMPILED = Options(follow_path, acceptable_gap=CERTIFIED_GAP / 10)
_EXACT = Goal(gap=CERTIFIED_GAP / 10, options=_COMPILED)
_ROUGH = Goal(gap=0.9 * ROUGH_GAP, inner_gap=0.7 * ROUGH_GAP, options=_COMPILED)
_CUTOFFS = (1e-4, 1e-7)  # in turn, weights below these shares of the largest are dropped, as in ``pruning``

# The rest only shape the first working sets, and so affect only the speed.
_START_GAP = 0.02  # the updates stop at this gap, beyond which they are slow
_NEAR_WORST = 0.8  # after the updates, a direction that will bind has at least about this share of the value
_NEARLY_TIED = 0.95  # and directions that will tie are about this close
_PARTNERS = 6  # a target brings up to this many pairs
_LIGHT_WEIGHT, _LIGHT_DUAL = 1e-3, 3e-3  # below these shares of a typical one, an arm or direction stays out


class _ScannedPairs(AllPairs):
    """All differences of targets, one of which is zero, with a compiled scan."""

    def scan(self, root: Floats, kernel: Floats = NO_KERNEL) -> tuple[Ints, Floats]:
        if kernel.size and sticks_out(self._points @ kernel, self._points).any():
            return super().scan(root, kernel)
        return scan(self._points, True, np.ascontiguousarray(root), 0.0, _PARTNERS // 2)


def quick_bounds(arms: Floats, targets: Floats, limit: float) -> tuple[float, float]:
    """Bounds on the value for paired targets. They exclude ``limit`` unless it is within about 1%."""
    return approximate(arms, targets, True, 4 * _scans(arms), limit, CERTIFIED_GAP)[:2]


def rough_design(arms: Floats, targets: Floats) -> Design | None:
    """A design for paired targets within ROUGH_GAP, or None in the rare case that it cannot be certified."""
    directions = _ScannedPairs(targets)
    weights, _, proof, _ = search(arms, directions, _start(arms, targets, paired=True), _ROUGH)
    value = directions.worst(arms, weights)
    return Design(weights, value, min(proof.bound, value)) if proof.certifies(value, ROUGH_GAP) else None


def quick_design(arms: Floats, targets: Floats, paired: bool) -> Design | None:
    """The optimal design of greatest entropy, or None in the rare case that it cannot be certified."""
    directions = _ScannedPairs(targets) if paired else Listed(targets)
    optimum, _, proof, _ = search(arms, directions, _start(arms, targets, paired), _EXACT)
    for cutoff in _CUTOFFS:
        weights = without_small_weights(optimum, cutoff)
        value = directions.worst(arms, weights)
        if proof.certifies(value, CERTIFIED_GAP):
            break
    else:
        return None
    if not is_unique(arms, weights, proof):
        # Many directions tie here. A list of all pairs offers more of them at once than a scan does.
        listed = all_pairs(targets) if paired else directions
        weights = greatest_entropy(arms, listed, weights, proof, follow_path)
        value = directions.worst(arms, weights)
    return Design(weights, value, min(proof.bound, value))


def _start(arms: Floats, targets: Floats, paired: bool) -> Start:
    """The arms and directions that matter after a few multiplicative updates."""
    rank = arms.shape[1]
    capacity = 2 * matrix_entries(rank) + 12  # about twice as many arms as a design can need
    low, _, weights, root, updated, duals = approximate(
        arms, targets, paired, _scans(arms), np.nan, _START_GAP
    )
    spanning = spanning_arms(arms, rank, weights)
    is_chosen = np.zeros(len(arms), bool)
    is_chosen[_heavy(weights, _LIGHT_WEIGHT, capacity)] = is_chosen[spanning] = True
    chosen = is_chosen.nonzero()[0]
    # A design has at most about as many binding directions as arms.
    numbers, variances = scan(targets, paired, root, _NEAR_WORST * low, _PARTNERS)
    ranked, room = (-variances).argsort(), len(chosen) + 10
    if len(ranked) > room and variances[ranked[room]] > _NEARLY_TIED * variances[ranked[0]]:
        # Where so many tie, their ranks are arbitrary, but the updates have found a balanced choice.
        return Start(chosen, updated[_heavy(duals, _LIGHT_DUAL, 3 * capacity)], spanning, weights)
    return Start(chosen, numbers[ranked[:room]], spanning, weights)


def _scans(arms: Floats) -> int:
    """The number of scans for the first weights. It grows with the support, as an exact solve's cost does."""
    count, rank = arms.shape
    return 2 + 2 * min(count, matrix_entries(rank)) // (3 * rank)


def _heavy(shares: Floats, least: float, capacity: int) -> Ints:
    """The positions of shares above ``least`` times a typical one, or an even sample if they are many."""
    heavy = (shares > least * (shares @ shares)).nonzero()[0]
    if len(heavy) <= capacity:
        return heavy
    totals = np.sqrt(shares[heavy]).cumsum()
    marks = (np.arange(capacity) + 0.5) * (totals[-1] / capacity)
    return np.unique(heavy[totals.searchsorted(marks)])
