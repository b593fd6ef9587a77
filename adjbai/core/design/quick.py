"""Certified designs in a fraction of a millisecond, for algorithms that need several in every trial.

Multiplicative updates tell which arms and directions matter. One or two small interior point solves follow.
The arms have orthonormal columns. The directions are the rows of ``targets`` or, if ``paired``, their
differences.
"""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.compiled_path import follow_path, follow_path_from
from adjbai.core.design.directions import Listed, all_pairs
from adjbai.core.design.entropy import greatest_entropy, is_unique
from adjbai.core.design.multiplicative import approximate, ridged_root, scan
from adjbai.core.design.optimal import Design
from adjbai.core.design.solver import CERTIFIED_GAP, TARGET, Proof, proof_from, shortlist
from adjbai.core.design.support import matrix_entries, without_small_weights
from adjbai.core.design.variance import inverse_root, spanning_arms, squared_norms

ROUGH_GAP = 1e-3  # a rough design's value is proved to be within this share of the optimum
_ROUNDS = 20  # after so many solves, the caller's general solver takes over
_NEARLY = 0.97  # an arm or direction this near to the worst joins the working set too, which saves a round
_ROUGHLY = 0.8  # the same for the first working set, since the updates leave variances off by some percent
_ROUGHLY_TIED = 0.95  # after the updates, directions that tie at the optimum are about this close
_PARTNERS = 6  # so many of a target's pairs may join the first working set; half as many cost more rounds
_SMALL_ROOT = 100.0  # if A⁻¹ has a root with smaller entries, the ridge of `ridged_root` changes no variance


def quick_bounds(arms: Floats, targets: Floats, limit: float) -> tuple[float, float]:
    """Bounds on the value for paired targets. They exclude ``limit`` unless it is within about 1%."""
    return approximate(arms, targets, True, 4 * _scans(arms), limit, CERTIFIED_GAP)[:2]


def rough_design(arms: Floats, targets: Floats) -> Design | None:
    """A design for paired targets within ROUGH_GAP, or None in the rare case that it cannot be certified."""
    found = _search(arms, targets, True, 0.7 * ROUGH_GAP, ROUGH_GAP)
    if found is None:
        return None
    weights, proof = found
    value = _value(arms, targets, True, weights, proof.bound)
    return Design(weights, value, proof.bound) if proof.bound >= value * (1 - ROUGH_GAP) else None


def quick_design(arms: Floats, targets: Floats, paired: bool) -> Design | None:
    """The optimal design of greatest entropy, or None in the rare case that it cannot be certified."""
    found = _search(arms, targets, paired, TARGET / 2, CERTIFIED_GAP / 10)
    if found is None:
        return None
    solution, proof = found
    for cutoff in (1e-4, 1e-7):
        weights = without_small_weights(solution, cutoff)
        value = _value(arms, targets, paired, weights, proof.bound)
        if proof.bound >= value * (1 - CERTIFIED_GAP):
            break
    else:
        return None
    if not is_unique(arms, weights, proof):
        listed = all_pairs(targets) if paired else Listed(targets)
        weights = greatest_entropy(arms, listed, weights, proof, follow_path)
        value = listed.worst(arms, weights)
    return Design(weights, value, min(proof.bound, value))


def _search(
    arms: Floats, targets: Floats, paired: bool, tolerance: float, gap: float
) -> tuple[Floats, Proof] | None:
    """Solves to ``tolerance`` on ever better working sets, until the whole problem is within ``gap``."""
    rank = arms.shape[1]
    # The working set of arms has about twice as many places as a design can need.
    capacity = 2 * matrix_entries(rank) + 12
    low, _, weights, root, directions, duals = approximate(arms, targets, paired, _scans(arms), np.nan, 0.02)
    spanning = spanning_arms(arms, rank, weights)
    chosen = np.zeros(len(arms), bool)
    chosen[_heavy(weights, 1e-3, capacity)] = chosen[spanning] = True
    # A design has at most about as many binding directions as arms.
    new, variances = scan(targets, paired, root, _ROUGHLY * low, _PARTNERS)
    ranked, room = (-variances).argsort(), np.count_nonzero(chosen) + 10
    if len(ranked) > room and variances[ranked[room]] > _ROUGHLY_TIED * variances[ranked[0]]:
        # Where so many tie, the ranks are arbitrary, but the updates have found a balanced choice.
        directions = directions[_heavy(duals, 0.003, 3 * capacity)]
    else:
        directions = new[ranked[:room]]
    for _ in range(_ROUNDS):
        start, weights = weights[chosen], np.zeros(len(arms))
        weights[chosen], duals, _ = follow_path_from(start, arms[chosen], directions, tolerance)
        root = ridged_root(arms, weights)
        proof, worst = proof_from(arms, directions, root, duals), squared_norms(directions @ root).max()
        new, variances = scan(targets, paired, root, _NEARLY * worst, _PARTNERS // 2)
        if proof.bound >= variances.max(initial=worst) * (1 - gap):
            return weights, proof
        # Both working sets stay within a few times the capacity, so a search that fails costs little.
        joining = shortlist(proof.gains * ~chosen, proof.gains[chosen].max() * _NEARLY, capacity // 2)
        if np.count_nonzero(chosen) + len(joining) > capacity:
            chosen.fill(False)
            chosen[_heavy(weights, 1e-3, 2 * capacity)] = True
        chosen[joining] = chosen[spanning] = True
        if len(directions) > 3 * capacity:
            directions = directions[_heavy(duals, 1e-6, 3 * capacity)]
        directions = np.concatenate([directions, new[shortlist(variances, 0, capacity)]])
    return None


def _value(arms: Floats, targets: Floats, paired: bool, weights: Floats, bound: float) -> float:
    """The worst variance under these weights, which cannot be below ``bound``."""
    root = ridged_root(arms, weights)
    value = scan(targets, paired, root, bound, 1)[1].max(initial=bound)
    if np.abs(root).max() < _SMALL_ROOT:
        return value
    # The ridge of `ridged_root` reveals directions outside A's range, but it understates the variance between
    # near-copies that both have weight. So the value is checked again without it.
    root, inside = np.zeros_like(root), inverse_root(arms, weights)
    root[:, : inside.shape[1]] = inside
    return scan(targets, paired, root, value, 1)[1].max(initial=value)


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
