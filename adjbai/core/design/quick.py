"""Certified designs in a fraction of a millisecond, for algorithms that need several in every trial.

A rough design tells which arms and directions matter, so one or two small interior point solves finish it.
The arms have orthonormal columns. The directions are the rows of ``targets`` or, if ``paired``, their
differences.
"""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.compiled_path import follow_path
from adjbai.core.design.directions import Listed, all_pairs
from adjbai.core.design.entropy import greatest_entropy, is_unique
from adjbai.core.design.multiplicative import approximate, review, scan
from adjbai.core.design.optimal import Design
from adjbai.core.design.solver import CERTIFIED_GAP, TARGET, Proof, binding_rows, shortlist
from adjbai.core.design.support import matrix_entries, without_small_weights
from adjbai.core.design.variance import inverse_root, spanning_arms

_ROUNDS = 20  # after so many solves, the caller's general solver takes over
_NEARLY = 0.995  # an arm or direction this near to the worst joins the working set too, which saves a round


def quick_bounds(arms: Floats, targets: Floats, limit: float) -> tuple[float, float]:
    """Bounds on the value for paired targets. They exclude ``limit`` unless it is within about 1%."""
    return approximate(arms, targets, True, 4 * _scans(arms), limit, CERTIFIED_GAP)[:2]


def quick_design(arms: Floats, targets: Floats, paired: bool) -> Design | None:
    """The optimal design of greatest entropy, or None in the rare case that it cannot be certified."""
    rank = arms.shape[1]
    # The working set of arms has about twice as many places as a design can need.
    capacity = 2 * matrix_entries(rank) + 12
    _, _, weights, directions, duals = approximate(arms, targets, paired, _scans(arms), np.nan, 0.02)
    spanning = spanning_arms(arms, rank, weights)
    directions = directions[_heavy(duals, 0.003, 3 * capacity)]
    chosen = np.zeros(len(arms), bool)
    chosen[_heavy(weights, 0.02, capacity)] = chosen[spanning] = True
    for _ in range(_ROUNDS):
        weights = np.zeros(len(arms))
        weights[chosen], duals, _ = follow_path(arms[chosen], directions, TARGET / 2, False, 0.0)
        checked = review(arms, targets, paired, weights, directions, duals, _NEARLY)
        low, value, gains, solved, new, variances = checked
        if low >= value * (1 - CERTIFIED_GAP / 10):
            break
        # Both working sets stay within a few times the capacity, so a search that fails costs little.
        joining = shortlist(gains * ~chosen, gains[chosen].max() * _NEARLY, capacity // 2)
        if np.count_nonzero(chosen) + len(joining) > capacity:
            chosen.fill(False)
            chosen[_heavy(weights, 1e-3, 2 * capacity)] = True
        chosen[joining] = chosen[spanning] = True
        if len(directions) > 3 * capacity:
            directions = directions[_heavy(duals, 1e-6, 3 * capacity)]
        directions = np.concatenate([directions, new[shortlist(variances, 0, capacity)]])
    else:
        return None
    for cutoff in (1e-4, 1e-7):
        cleaned = without_small_weights(weights, cutoff)
        value = review(arms, targets, paired, cleaned, directions, duals, 1.0)[1]
        if paired:  # a G design is never near singular
            # The ridge in `review` reveals directions outside A's range, but it understates the variance
            # between near-copies that both have weight. So the value is checked again without it.
            root, inside = np.zeros((rank, rank)), inverse_root(arms, cleaned)
            root[:, : inside.shape[1]] = inside
            value = scan(targets, paired, root, value)[1]
        if low >= value * (1 - CERTIFIED_GAP):
            break
    else:
        return None
    proof = Proof(low, gains, binding_rows(solved, duals))
    if not is_unique(arms, cleaned, proof):
        listed = all_pairs(targets) if paired else Listed(targets)
        cleaned = greatest_entropy(arms, listed, cleaned, proof, follow_path)
        value = listed.worst(arms, cleaned)
    return Design(cleaned, value, min(low, value))


def _scans(arms: Floats) -> int:
    """The number of scans for the rough design. It grows with the support, as the exact solve's cost does."""
    count, rank = arms.shape
    return 2 + min(count, matrix_entries(rank)) // (2 * rank)


def _heavy(shares: Floats, least: float, capacity: int) -> Ints:
    """The positions of shares above ``least`` times a typical one, or an even sample if they are many."""
    heavy = np.flatnonzero(shares > least * (shares @ shares))
    if len(heavy) <= capacity:
        return heavy
    totals = np.sqrt(shares[heavy]).cumsum()
    marks = (np.arange(capacity) + 0.5) * (totals[-1] / capacity)
    return np.unique(heavy[totals.searchsorted(marks)])
