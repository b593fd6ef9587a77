"""Certified designs in a fraction of a millisecond, for algorithms that need several in every trial.

A rough design tells which arms and directions matter, so one or two small interior point solves finish it.
The arms have orthonormal columns. Directions are the rows of ``ends`` or, if ``paired``, their differences.
"""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.compiled_path import follow_path
from adjbai.core.design.directions import Listed, all_pairs
from adjbai.core.design.entropy import greatest_entropy, is_unique
from adjbai.core.design.multiplicative import approximate, review, scan
from adjbai.core.design.optimal import Design
from adjbai.core.design.solver import CERTIFIED_GAP, TARGET, Proof, binding_rows, shortlist
from adjbai.core.design.support import matrix_entries, without_dust
from adjbai.core.design.variance import inverse_root, spanning_arms

_ROUNDS = 20
_NEARLY = 0.995  # what is this near to the worst joins it, which saves a round


def quick_bounds(arms: Floats, ends: Floats, limit: float) -> tuple[float, float]:
    """Bounds on the value for paired ends. They leave out ``limit`` unless it is within about 1% of it."""
    return approximate(arms, ends, True, 4 * _scans(arms), limit, CERTIFIED_GAP)[:2]


def quick_design(arms: Floats, ends: Floats, paired: bool) -> Design | None:
    """The optimal design of greatest entropy, or None in the rare case that it cannot be certified."""
    rank = arms.shape[1]
    room = 2 * matrix_entries(rank) + 12
    _, _, weights, directions, attention = approximate(arms, ends, paired, _scans(arms), np.nan, 0.02)
    spanning = spanning_arms(arms, rank, weights)
    directions, chosen = directions[_heavy(attention, 0.003, 3 * room)], np.zeros(len(arms), bool)
    chosen[_heavy(weights, 0.02, room)] = chosen[spanning] = True
    for _ in range(_ROUNDS):
        weights = np.zeros(len(arms))
        weights[chosen], duals, _ = follow_path(arms[chosen], directions, TARGET / 2, False, 0.0)
        checked = review(arms, ends, paired, weights, directions, duals, _NEARLY)
        low, value, gains, solved, new, variances = checked
        if low >= value * (1 - CERTIFIED_GAP / 10):
            break
        # Both working sets stay within a few times the room, so a search that fails costs little.
        joining = shortlist(gains * ~chosen, gains[chosen].max() * _NEARLY, room // 2)
        if np.count_nonzero(chosen) + len(joining) > room:
            chosen.fill(False)
            chosen[_heavy(weights, 1e-3, 2 * room)] = True
        chosen[joining] = chosen[spanning] = True
        if len(directions) > 3 * room:
            directions = directions[_heavy(duals, 1e-6, 3 * room)]
        directions = np.concatenate([directions, new[shortlist(variances, 0, room)]])
    else:
        return None
    for dust in (1e-4, 1e-7):
        swept = without_dust(weights, dust)
        value = review(arms, ends, paired, swept, directions, duals, 1.0)[1]
        if paired:  # a G design is never near singular
            # The ridge shows what is outside A's range, but hides the variance between weighted near-copies.
            root, inside = np.zeros((rank, rank)), inverse_root(arms, swept)
            root[:, : inside.shape[1]] = inside
            value = scan(ends, paired, root, value)[1]
        if low >= value * (1 - CERTIFIED_GAP):
            break
    else:
        return None
    proof = Proof(low, gains, binding_rows(solved, duals))
    if not is_unique(arms, swept, proof):
        targets = all_pairs(ends) if paired else Listed(ends)
        swept = greatest_entropy(arms, targets, swept, proof, follow_path)
        value = targets.worst(arms, swept)
    return Design(swept, value, min(low, value))


def _scans(arms: Floats) -> int:
    """The larger the support can be, the more the interior point method costs beside the rough one."""
    count, rank = arms.shape
    return 2 + min(count, matrix_entries(rank)) // (2 * rank)


def _heavy(shares: Floats, least: float, room: int) -> Ints:
    """The places above ``least`` times a typical share or, if those are many, a systematic sample of them."""
    heavy = np.flatnonzero(shares > least * (shares @ shares))
    if len(heavy) <= room:
        return heavy
    ends = np.sqrt(shares[heavy]).cumsum()
    return np.unique(heavy[ends.searchsorted((np.arange(room) + 0.5) * (ends[-1] / room))])
