"""0/1 rewards whose chances vary within a bin.

The tape gives an arm's successes in a bin as one binomial count, as if every toss had the mean chance. That
*pools* the tosses, and costs no time per round. A weight makes the law exact: the chance of these successes
under a random order of the pulls, over their binomial chance. Only the last tapes of a run need it.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.shuffling import Seeds, State, blocks_from, uniform
from adjbai.core.bandit.sums.blocked import take
from adjbai.core.bandit.tape.draws import Reader, binomial
from adjbai.core.compiled.jit import compiled

ORDERS = 4  # a weight is the mean over so many orders, which divides its variance by as much
_STEEPEST_TILT = 300.0  # log-odds, at which the odds and their inverse are still finite
_BISECTIONS = 60
_NEGLIGIBLE = 25.0  # a term of the Fourier sum below e⁻²⁵ is left out


@compiled
def _centring_tilt(chances: Floats, tosses: Ints, successes: int, tilted: Floats) -> tuple[float, float]:
    """Fills ``tilted`` with chances under which ``successes`` is a usual count.

    Returns what the tilt adds to every log-odds, and the variance of the count under it.
    """
    low, high, tilt, variance = -_STEEPEST_TILT, _STEEPEST_TILT, 0.0, 0.0
    for _ in range(_BISECTIONS):
        tilt, mean, variance = (low + high) / 2, 0.0, 0.0
        factor = math.exp(tilt)
        for kind in range(len(chances)):
            tilted[kind] = chances[kind] * factor / (1 - chances[kind] + chances[kind] * factor)
            mean += tosses[kind] * tilted[kind]
            variance += tosses[kind] * tilted[kind] * (1 - tilted[kind])
        if (mean - successes) ** 2 < variance + 0.1:
            break
        low, high = (tilt, high) if mean < successes else (low, tilt)
    return tilt, variance


@compiled
def log_chance_of_sum(chances: Floats, tosses: Ints, successes: int) -> float:
    """The log-probability of so many successes when ``tosses[i]`` tosses have the chance ``chances[i]``.

    This inverts the characteristic function. A tilt first makes the count a usual one, so that the sum keeps
    its digits however far in the tail the count lies.
    """
    least = most = 0
    for kind in range(len(chances)):
        least += tosses[kind] * (chances[kind] >= 1)
        most += tosses[kind] * (chances[kind] > 0)
    if not least <= successes <= most:
        return -math.inf
    tilted = np.empty(len(chances))
    tilt, variance = _centring_tilt(chances, tosses, successes, tilted)
    log_ratio, factor = -tilt * successes, math.exp(tilt)
    for kind in range(len(chances)):
        log_ratio += tosses[kind] * math.log(1 - chances[kind] + chances[kind] * factor)

    # A sum over n frequencies also counts the outcomes that lie n away, which is over 7 standard deviations.
    half = int(4 * math.sqrt(variance)) + 12
    total = 1.0
    for frequency in range(1, half + 1):
        angle = 2 * math.pi * frequency / (2 * half + 1)
        if variance * (1 - math.cos(angle)) > _NEGLIGIBLE:
            break
        turn = complex(math.cos(angle) - 1, math.sin(angle))
        product = complex(math.cos(angle * successes), -math.sin(angle * successes))
        for kind in range(len(chances)):
            one = 1 + tilted[kind] * turn
            product *= one if tosses[kind] == 1 else one ** float(tosses[kind])
        total += 2 * product.real
    return log_ratio + math.log(max(total, 0.0) / (2 * half + 1))


@compiled
def _log_binomial_chance(chance: float, tosses: int, successes: int) -> float:
    return log_chance_of_sum(np.full(1, chance), np.full(1, tosses), successes)


@compiled
def _log_chance_after_shuffle(
    state: State, counts: Ints, successes: Ints, start: int, means: Floats, ends: Ints
) -> float:
    """Draws an order of one trial's pulls, and returns the log-probability of its successes in that order."""
    first, unplayed = np.searchsorted(ends, start, "right"), counts.sum()
    # Each arm gets a stretch of these two arrays, with an entry for each segment in which it is pulled.
    firsts = np.zeros(len(counts) + 1, np.int64)
    for arm in range(len(counts)):
        firsts[arm + 1] = firsts[arm] + min(counts[arm], len(ends) - first)
    chances, tosses = np.empty(firsts[-1]), np.empty(firsts[-1], np.int64)
    filled, urn = firsts.copy(), counts.copy()
    for segment in range(first, len(ends)):
        room = min(ends[segment] - start, unplayed)
        if room == 1:  # the usual case, in which this is much faster than `take`
            arm, place = 0, int(uniform(state) * unplayed)
            while place >= urn[arm]:
                arm, place = arm + 1, place - urn[arm]
            chances[filled[arm]], tosses[filled[arm]] = means[segment, arm], 1
            filled[arm] += 1
            urn[arm] -= 1
        elif room:
            for arm, pulls in enumerate(take(state, urn, room)):
                if pulls:
                    chances[filled[arm]], tosses[filled[arm]] = means[segment, arm], pulls
                    filled[arm] += 1
        start, unplayed = start + room, unplayed - room
    total = 0.0
    for arm in range(len(counts)):
        own = slice(firsts[arm], filled[arm])
        total += log_chance_of_sum(chances[own], tosses[own], successes[arm])
    return total


@compiled
def shuffled_log_weights(
    seeds: Seeds,
    counts: Ints,
    successes: Ints,
    pooled: Floats,
    starts: Ints,
    means: Floats,
    ends: Ints,
) -> Floats:
    """The log-weights of ``successes`` that were drawn with the chances ``pooled``, both (trial, arm).

    Row i of ``counts`` is shuffled and played from round ``starts[i]``. ``means`` is (segment, arm).
    """
    log_weights, state = np.full(len(counts), -math.inf), np.empty(1, np.uint64)
    for trial in range(len(counts)):
        state[0] = seeds[trial]
        for _ in range(ORDERS):
            exact = _log_chance_after_shuffle(
                state, counts[trial], successes[trial], starts[trial], means, ends
            )
            log_weights[trial] = np.logaddexp(log_weights[trial], exact - math.log(ORDERS))
        for arm in range(counts.shape[1]):
            drawn = pooled[trial, arm], counts[trial, arm], successes[trial, arm]
            log_weights[trial] -= _log_binomial_chance(*drawn)
    return log_weights


@compiled
def blocked_successes(
    tape: Reader,
    seeds: Seeds,
    counts: Ints,
    starts: Ints,
    size: int,
    bins: Ints,
    means: Floats,
) -> Floats:
    """Each arm's successes in permuted blocks, whose order comes from ``seeds``.

    ``bins`` and ``means`` have a row for each round. If the tape ``weighs``, this adds the pooling's weights.
    """
    successes, shape = np.zeros(counts.shape), (bins.max() + 1, counts.shape[1])
    state = np.empty(1, np.uint64)
    for trial in range(len(counts)):
        state[0] = seeds[trial]
        order, start = blocks_from(uniform(state), uniform(state), counts[trial], size), starts[trial]
        pulls, totals = np.zeros(shape, np.int64), np.zeros(shape)
        for offset, arm in enumerate(order):
            pulls[bins[start + offset], arm] += 1
            totals[bins[start + offset], arm] += means[start + offset, arm]
        for group in range(shape[0]):
            for arm in range(shape[1]):
                tosses = pulls[group, arm]
                pooled = totals[group, arm] / max(tosses, 1)
                drawn = binomial(tape, trial, arm, tosses, pooled)
                successes[trial, arm] += drawn
                if tape.weighs and tosses:
                    chances, filled = np.empty(tosses), 0
                    for offset in range(len(order)):
                        if order[offset] == arm and bins[start + offset] == group:
                            chances[filled], filled = means[start + offset, arm], filled + 1
                    exact = log_chance_of_sum(chances, np.full(tosses, 1), drawn)
                    tape.log_weights[trial] += exact - _log_binomial_chance(pooled, tosses, drawn)
            tape.cursors[trial] += tape.step * (pulls[group].sum() > 0)
    return successes
