"""Bin × arm tables with fixed margins, drawn near a tilt, with their exact likelihood ratios.

Entries are drawn one at a time. Each is the corner of a 2 × 2 table (this arm or the later ones, this bin or
the later ones) that follows Fisher's noncentral hypergeometric law with the tilt's odds. That law is only the
proposal: the ratio uses the probability with which each entry was in fact drawn.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.compiled.jit import compiled

_SMOOTH_VARIANCE = 9.0  # above this variance, Fisher's law is approximated by a rounded skewed normal
_REACH = 100  # values on each side of the mean; that is over 30 standard deviations at a smaller variance


@compiled
def _draw_entry(
    rng: np.random.Generator, pulls: int, others: int, room: int, odds: float, scratch: Floats
) -> tuple[int, float]:
    """Draws an entry, and returns it with its probability. An impossible entry has the probability 0."""
    least, most = max(0, room - others), min(pulls, room)
    if least == most:
        return least, 1.0
    spare = float(others - room)
    # The mean nearly solves a·d = odds·b·c, with a, b, c, d the entries of the 2 × 2 table.
    linear, constant = spare + odds * (pulls + room), odds * pulls * room
    root = math.sqrt(max(linear**2 + 4 * (1 - odds) * constant, 0.0))
    a = 2 * constant / (linear + root) if linear > 0 else (root - linear) / (2 * (1 - odds))
    b, c, d = pulls - a, room - a, spare + a
    variance = 1 / (1 / a + 1 / b + 1 / c + 1 / d) if min(a, b, c, d) > 0 else 0.0

    if variance > _SMOOTH_VARIANCE:
        mean = a + variance * (odds - 1) / (a + d + odds * (b + c))
        deviation = math.sqrt(variance * (1 + 1 / (pulls + others)) - 1 / 12)
        bend = variance * deviation * (1 / a**2 - 1 / b**2 - 1 / c**2 + 1 / d**2) / 6
        normal = rng.standard_normal()
        entry = math.floor(mean + deviation * (normal + bend * (normal**2 - 1)) + 0.5)
        if not least <= entry <= most or abs(bend * normal) > 0.45:
            return least, 0.0
        # Undo the skew at both ends of the entry's interval. Using the nearer tail avoids cancellation.
        side, chance = math.copysign(math.sqrt(0.5), normal), 0.0
        for end in (-0.5, 0.5):
            skewed = (entry + end - mean) / deviation + bend
            chance += end * math.erfc(side * 2 * skewed / (1 + math.sqrt(max(1 + 4 * bend * skewed, 0.0))))
        return entry, abs(chance)

    centre = min(max(int(a + 0.5), least), most)
    scratch[_REACH] = total = 1.0
    first = last = centre
    while last < min(most, centre + _REACH) and scratch[_REACH + last - centre] > 1e-14:
        step = odds * (pulls - last) * (room - last) / ((last + 1) * (spare + last + 1))
        last += 1
        scratch[_REACH + last - centre] = scratch[_REACH + last - centre - 1] * step
        total += scratch[_REACH + last - centre]
    while first > max(least, centre - _REACH) and scratch[_REACH + first - centre] > 1e-14:
        step = first * (spare + first) / (odds * (pulls - first + 1) * (room - first + 1))
        first -= 1
        scratch[_REACH + first - centre] = scratch[_REACH + first - centre + 1] * step
        total += scratch[_REACH + first - centre]
    mass = rng.random() * total
    while first < last and mass >= scratch[_REACH + first - centre]:
        mass -= scratch[_REACH + first - centre]
        first += 1
    return first, scratch[_REACH + first - centre] / total


@compiled
def draw_tables(
    rng: np.random.Generator, chances: Floats, lengths: Ints, counts: Ints, tables: Ints, log_ratios: Floats
) -> None:
    """Fills ``tables`` (n, B, K) and ``log_ratios``, the log of shuffled over proposed probability."""
    bins, arms = chances.shape
    # The chance that a pull not yet placed falls in this bin, and in a later one.
    now, later, below = np.empty((bins, arms)), np.empty((bins, arms)), np.zeros(arms)
    margins = -math.lgamma(counts.sum() + 1.0)
    for row in range(bins - 1, -1, -1):
        margins += math.lgamma(lengths[row] + 1.0)
        for arm in range(arms):
            here = lengths[row] * chances[row, arm]
            now[row, arm], later[row, arm] = here / (here + below[arm]), below[arm] / (here + below[arm])
            below[arm] += here
    for arm in range(arms):
        margins += math.lgamma(counts[arm] + 1.0)

    left, scratch = counts.copy(), np.empty(2 * _REACH + 1)
    others_now, others_later = np.empty(arms), np.empty(arms)
    for trial in range(len(tables)):
        log_ratio = margins
        for arm in range(arms):
            left[arm] = counts[arm]
        for row in range(bins):
            others, expected_now, expected_later = 0, 0.0, 0.0
            for arm in range(arms - 1, -1, -1):
                others_now[arm], others_later[arm] = expected_now, expected_later
                expected_now += left[arm] * now[row, arm]
                expected_later += left[arm] * later[row, arm]
                others += left[arm]
            room = lengths[row]
            for arm in range(arms):
                others -= left[arm]
                odds = now[row, arm] / later[row, arm] * (others_later[arm] / others_now[arm])
                entry, chance = _draw_entry(
                    rng, left[arm], others, room, min(max(odds, 1e-50), 1e50), scratch
                )
                tables[trial, row, arm] = entry
                left[arm] -= entry
                room -= entry
                if chance == 0:
                    log_ratio = -np.inf
                elif entry > 1 or chance < 1:
                    log_ratio -= math.lgamma(entry + 1.0) + math.log(chance)
        log_ratios[trial] = log_ratio
