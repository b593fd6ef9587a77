"""Binomial and hypergeometric counts as increasing functions of a standard normal number.

Exact quantiles far in a tail are slow. So the count is at most x when the normal number is at most r*(x + ½),
where r* is the saddlepoint approximation to Φ⁻¹ of the distribution function (Barndorff-Nielsen 1986). Each
count comes with the logarithm of its exact probability over the probability that this rule gives it. That
weight is close to 1, and it makes the law exact.

Both laws describe one cell of a table with fixed margins. When the count rises by one, so do the first and
the last cell, and the two middle cells fall by one. A binomial's table has only the first two cells.
"""

import math

import numpy as np

from adjbai.core.compiled.jit import compiled, inlined

Cells = tuple[float, float, float, float]  # their expected counts, which are infinite for the absent ones

_SERIES_BELOW = 0.01  # the series below is then exact to 1e-13, and the logarithm would lose digits
_CENTRE = 1e-4  # within this many standard deviations of the mean, r* is replaced by its limit there
# The weight differs from 1 by about 1/(12·count). Beyond this count, rounding in lgamma would be larger.
_LARGE_COUNT = 1e6
# Above the least variance, the series for a count errs by less than this times (4 + normal²)²/variance.
_SERIES_ERROR, _LEAST_VARIANCE = 0.01, 4.0


@compiled
def _deviance(expected: float, excess: float) -> float:
    """One cell's share of half the likelihood-ratio statistic."""
    v = excess / expected
    if abs(v) < _SERIES_BELOW:
        return excess * v * (1 / 2 - v * (1 / 6 - v * (1 / 12 - v * (1 / 20 - v * (1 / 30 - v / 42)))))
    return (expected + excess) * math.log(1 + v) - excess


@compiled
def _boundary(cells: Cells, deviation: float, count: int) -> float:
    """The normal number above which the draw exceeds ``count``."""
    a, b, c, d = cells
    excess = count + 0.5 - a
    pearson = excess / deviation
    if abs(pearson) < _CENTRE:
        return pearson + deviation**3 * (1 / a**2 - 1 / b**2 - 1 / c**2 + 1 / d**2) / 6
    half = _deviance(a, excess) + _deviance(b, -excess) + _deviance(c, -excess) + _deviance(d, excess)
    root = math.copysign(math.sqrt(2 * half), excess)
    return root + math.log(pearson / root) / root


@compiled
def log_upper_tail(normal: float) -> float:
    if normal < 30:
        return math.log(0.5 * math.erfc(normal / math.sqrt(2)))
    # erfc would soon underflow, and the asymptotic series is exact to 1e-10 from here on.
    v = 1 / normal**2
    return math.log((1 - v * (1 - 3 * v * (1 - 5 * v))) / (normal * math.sqrt(2 * math.pi))) - normal**2 / 2


@compiled
def _log_between(low: float, high: float) -> float:
    """The log-probability of a standard normal number in this range, taken from the nearer tail."""
    if low + high < 0:
        low, high = -high, -low
    near = log_upper_tail(low)
    return near + math.log(-math.expm1(log_upper_tail(high) - near))


@inlined
def _count_at(normal: float, cells: Cells, least: int, most: int) -> int:
    """The count that ``normal`` stands for.

    A series inverts r*, as Giles (2016) does for Poisson's law. It settles the count unless it comes within
    its own error of a whole number, and only then do we search among the boundaries.
    """
    a, b, c, d = 1 / cells[0], 1 / cells[1], 1 / cells[2], 1 / cells[3]
    precision = a + b + c + d
    variance, square = 1 / precision, normal**2
    deviation = math.sqrt(variance)
    third, fourth = variance**2 * (a**2 - b**2 - c**2 + d**2), variance**3 * (a**3 + b**3 + c**3 + d**3)
    bend = fourth / 12 - third**2 / 9 + square * (5 * third**2 / 72 - fourth / 12)
    guess = cells[0] + 0.5 + deviation * normal * (1 + precision * bend) + third * (square - 1) / 6
    error = _SERIES_ERROR * precision * (4 + square) ** 2
    if error < guess - np.floor(guess) < 1 - error and variance > _LEAST_VARIANCE and least < guess < most:
        return int(guess)
    return _search(normal, cells, deviation, guess, least, most)


@compiled
def _search(normal: float, cells: Cells, deviation: float, guess: float, least: int, most: int) -> int:
    """Finds the first count whose boundary is not below ``normal``, by the secant method."""
    previous, previous_boundary, slope = cells[0] - 0.5, 0.0, deviation
    while least < most:
        count = int(min(max(guess, least), most - 1))
        boundary = _boundary(cells, deviation, count)
        if normal > boundary:
            least = count + 1
        else:
            most = count
        if abs(count - previous) >= 1:
            slope = (count - previous) / (boundary - previous_boundary)
        previous, previous_boundary = count, boundary
        guess = count + (normal - boundary) * slope
    return least


@compiled
def _log_given(count: int, cells: Cells, least: int, most: int) -> float:
    """The log-probability that the rule gives this count."""
    a, b, c, d = cells
    deviation = 1 / math.sqrt(1 / a + 1 / b + 1 / c + 1 / d)
    low = _boundary(cells, deviation, count - 1) if count > least else -math.inf
    high = _boundary(cells, deviation, count) if count < most else math.inf
    return _log_between(low, high)


@compiled
def _log_choose(total: int, chosen: int) -> float:
    few = min(chosen, total - chosen)
    rest = total - few
    if rest <= _LARGE_COUNT:
        return math.lgamma(total + 1.0) - math.lgamma(rest + 1.0) - math.lgamma(few + 1.0)
    # Stirling's formula for total!/rest!, whose two huge logarithms would cancel.
    return (rest + 0.5) * math.log1p(few / rest) + few * (math.log(total) - 1) - math.lgamma(few + 1.0)


@compiled
def binomial_at(normal: float, tosses: int, chance: float, weighs: bool = True) -> tuple[int, float]:
    """The successes in one toss or more, at a chance inside (0, 1), and their log-weight if it ``weighs``."""
    cells = tosses * chance, tosses * (1 - chance), math.inf, math.inf
    count = _count_at(normal, cells, 0, tosses)
    if not weighs or min(count, tosses - count) > _LARGE_COUNT:
        return count, 0.0
    log_exact = _log_choose(tosses, count) + count * math.log(chance) + (tosses - count) * math.log1p(-chance)
    return count, log_exact - _log_given(count, cells, 0, tosses)


@compiled
def hypergeometric_at(
    normal: float, good: int, total: int, sample: int, weighs: bool = True
) -> tuple[int, float]:
    """The same for the ``good`` items in a sample. Both sizes lie inside (0, ``total``)."""
    bad, inside, outside = total - good, sample / total, (total - sample) / total
    cells = good * inside, good * outside, bad * inside, bad * outside
    least, most = max(0, sample - bad), min(good, sample)
    count = _count_at(normal, cells, least, most)
    if not weighs or min(count, good - count, sample - count, bad - sample + count) > _LARGE_COUNT:
        return count, 0.0
    # The law is symmetric in the two margins, and this form keeps the terms small when `good` or `bad` is.
    if min(good, bad) < min(sample, total - sample):
        good, bad, sample = sample, total - sample, good
    log_exact = _log_choose(good, count) + _log_choose(bad, sample - count) - _log_choose(total, sample)
    return count, log_exact - _log_given(count, cells, least, most)


@compiled
def exact_binomial_at(normal: float, tosses: int, chance: float) -> int:
    """The exact quantile, for few tosses. It adds up probabilities from the nearer end, for precision."""
    counted, other = (1 - chance, chance) if normal > 0 else (chance, 1 - chance)
    count, mass = 0, other**tosses
    rest = 0.5 * math.erfc(abs(normal) / math.sqrt(2)) - mass
    while rest > 0 and count < tosses:
        mass *= (tosses - count) / (count + 1) * counted / other
        count, rest = count + 1, rest - mass
    return tosses - count if normal > 0 else count
