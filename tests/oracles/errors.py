"""Error probabilities: Algorithm 1 played round by round, and exact values under unit Gaussian noise."""

import numpy as np
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import log_ndtr, logsumexp


def literal_rewards(arms, thetas, schedule, noise, noise_kind, rng):
    """One reward a round; ``schedule`` is (trials, T)."""
    means = np.einsum("ntd,td->nt", arms[schedule], thetas)
    if noise_kind == "bernoulli":
        return (rng.random(means.shape) < means).astype(float)
    if noise_kind == "rademacher":
        return means + noise * rng.choice([-1, 1], means.shape)
    return means + noise * rng.standard_normal(means.shape)


def shuffled_schedule(counts, trials, rng):
    return rng.permuted(np.tile(np.repeat(np.arange(len(counts)), counts), (trials, 1)), axis=1)


def literal_errors(arms, thetas, schedule, rng, noise=1.0, noise_kind="gaussian", ips_weights=None):
    """Steps 6 to 10 of Algorithm 1 for each schedule: whether the recommendation was wrong."""
    rewards = literal_rewards(arms, thetas, schedule, noise, noise_kind, rng)
    played = arms[schedule]
    information = played.transpose(0, 2, 1) @ played
    if ips_weights is not None:
        information = len(thetas) * (arms.T * ips_weights) @ arms
    estimates = np.linalg.pinv(information) @ np.einsum("ntd,nt->nd", played, rewards)[..., None]
    scores = estimates[..., 0] @ arms.T + 1e-9 * rng.random((len(schedule), len(arms)))
    return scores.argmax(axis=1) != np.argmax(arms @ thetas.mean(axis=0))


def two_arms_two_halves(first, second, budget, noise=1.0):
    """Adjacent-BAI on e1, e2: a sum over the number of e1's pulls in the first half."""
    (a1, b1), (a2, b2), half = first, second, budget // 2
    early = np.arange(half + 1)
    lead = (early * a1 + (half - early) * a2 - (half - early) * b1 - early * b2) / half
    lead *= np.sign(a1 + a2 - b1 - b2)
    log_split = stats.hypergeom.logpmf(early, budget, half, half)
    return logsumexp(log_split + log_ndtr(-lead / (noise * np.sqrt(2 / half))))


def two_arms_independent(theta, budget):
    """G-BAI on e1, e2 with θ_1 > θ_2: a sum over the number of e1's pulls."""
    pulls = np.arange(budget + 1)
    lead = pulls * theta[0] - (budget - pulls) * theta[1]
    return logsumexp(stats.binom.logpmf(pulls, budget, 0.5) + log_ndtr(-lead / np.sqrt(budget)))


def basis_with_tied_rivals(d, gap, budget):
    """Equal pulls of d arms, one ``gap`` above the rest: an integral over the best arm's noise."""
    lead = gap * np.sqrt(budget / d)
    noise, step = np.linspace(-lead - 12, 12, 20_001, retstep=True)
    log_one_above = log_ndtr(-(lead + noise))
    with np.errstate(divide="ignore"):
        log_any_above = np.log(-np.expm1((d - 1) * log_ndtr(lead + noise)))
    log_any_above = np.where(log_one_above < -40, np.log(d - 1) + log_one_above, log_any_above)
    return logsumexp(stats.norm.logpdf(noise) + log_any_above) + np.log(step)


def two_arms_saddlepoint(thetas):
    """G-BAI on e1, e2 with e1 best, by the saddlepoint approximation, whose relative error is O(1/T)."""
    terms = np.c_[-thetas[:, 0], thetas[:, 1]]

    def cumulant(s):
        return np.log(np.exp(s * terms).mean(axis=1)).sum() + len(thetas) * s**2 / 2

    s, h = minimize_scalar(cumulant, (0, 1)).x, 1e-3
    w = np.sqrt(-2 * cumulant(s))
    u = s * np.sqrt(cumulant(s + h) - 2 * cumulant(s) + cumulant(s - h)) / h
    return log_ndtr(-w - np.log(u / w) / w)


def log_chances_of_being_highest(means, deviations):
    """For independent normal estimates: an integral over each one's value, with all the others below it."""
    means, deviations = np.asarray(means), np.asarray(deviations)
    reach = 12 * deviations.max()
    values, step = np.linspace(means.min() - reach, means.max() + reach, 20_001, retstep=True)
    log_below = log_ndtr((values[:, None] - means) / deviations)
    log_density = stats.norm.logpdf(values[:, None], means, deviations)
    return logsumexp(log_density + log_below.sum(axis=1, keepdims=True) - log_below, axis=0) + np.log(step)


def log_chance_of_an_angle_beyond(angle, length):
    """That N((length, 0), I) points more than ``angle`` < π/2 away from its mean, by Craig's formula."""
    edges, step = np.linspace(0, np.pi - angle, 20_001, retstep=True)
    exponents = -((length * np.sin(angle) / np.sin(edges[1:] - step / 2)) ** 2) / 2
    return logsumexp(exponents) + np.log(step / np.pi)
