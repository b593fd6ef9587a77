"""The error of Successive Rejects on unrelated arms with unit Gaussian noise, by Karp and Luby's method.

Suppose that every arm is pulled in every phase. To be dropped from j arms, the best arm must then lie below
some j − 1 others. Each such event is a one-dimensional integral. A trial is drawn inside one of the events,
and counts if it errs, divided by the number of events that hold. The result is exact to about 0.02 in ln P.
"""

import math
from itertools import combinations

import numpy as np
from scipy.special import comb, log_ndtr, logsumexp, ndtri_exp, softmax


def rejects_log_error(means, budget, trials=20_000):
    """The first arm is the best."""
    rng, arms, step = np.random.default_rng(0), len(means), 0.005
    harmonic = 0.5 + sum(1 / left for left in range(2, arms + 1))
    pulls = np.ceil((budget - arms) / (harmonic * np.arange(arms, 1, -1)))
    gaps, grid = means[0] - np.asarray(means), np.arange(-45, 8, step)

    events, log_densities = [], []  # of the best arm's noise, in standard deviations
    for phase, count in enumerate(pulls):
        log_above = log_ndtr(-grid - (gaps * math.sqrt(count))[:, None])
        for above in map(list, combinations(range(1, arms), arms - 1 - phase)):
            events.append((phase, above))
            log_densities.append(log_above[above].sum(axis=0) - grid**2 / 2)
    log_chances = logsumexp(log_densities, axis=1) + math.log(step / math.sqrt(2 * math.pi))

    total, shares = 0.0, rng.multinomial(trials, softmax(log_chances))
    for (phase, above), log_density, size in zip(events, log_densities, shares, strict=True):
        if not size:
            continue
        root, normals = math.sqrt(pulls[phase]), rng.standard_normal((size, arms))
        normals[:, 0] = rng.choice(grid, size, p=softmax(log_density))
        log_tails = log_ndtr(-normals[:, :1] - gaps[above] * root)
        normals[:, above] = -ndtri_exp(log_tails - rng.standard_exponential(log_tails.shape))
        # A Brownian bridge gives each arm's noise after the other phases.
        noise = np.cumsum(
            rng.normal(0, np.sqrt(np.diff(pulls, prepend=0))[:, None], (size, arms - 1, arms)), 1
        )
        noise += np.minimum(pulls / pulls[phase], 1)[:, None] * (root * normals - noise[:, phase])[:, None]
        sums = noise - pulls[:, None] * gaps
        holding = comb((sums > sums[..., :1]).sum(axis=2), np.arange(arms - 1, 0, -1)).sum(axis=1)
        total += ((_winners(sums) != 0) / holding).sum()
    return float(logsumexp(log_chances) + math.log(total / trials))


def _winners(sums):
    active = np.ones(sums[:, 0].shape, bool)
    for phase in range(sums.shape[1]):
        active[np.arange(len(sums)), np.where(active, sums[:, phase], np.inf).argmin(axis=1)] = False
    return active.argmax(axis=1)


def _cost_of_trailing(gaps, rivals):
    """The least sum of squared shifts that puts the best arm behind so many of its closest rivals."""
    closest = np.sort(gaps)[:rivals]
    levels = np.linspace(0, closest[-1], 100_001)
    return (levels**2 + ((closest[:, None] - levels).clip(0) ** 2).sum(axis=0)).min()


def rejects_rate(gaps):
    """The limit of −ln P/T for Successive Rejects at unit noise: the best arm comes last in some phase."""
    left = np.arange(2, len(gaps) + 2)
    harmonic = 0.5 + (1 / left).sum()
    return min(_cost_of_trailing(gaps, arms - 1) / (2 * harmonic * arms) for arms in left)


def halving_rate(gaps):
    """The same for Sequential Halving: in some phase, the best arm is behind all the arms that are kept."""
    sizes = [len(gaps) + 1]
    while sizes[-1] > 2:
        sizes.append(-(-sizes[-1] // 2))
    return min(_cost_of_trailing(gaps, -(-arms // 2)) / (2 * arms * len(sizes)) for arms in sizes)
