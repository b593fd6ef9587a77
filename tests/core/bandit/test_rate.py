import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import logsumexp

from adjbai.core.bandit.bins import finer_bins
from adjbai.core.bandit.law import LAWS
from adjbai.core.bandit.rate import Lead, least_rate, rate_and_gradient, tilted_order
from adjbai.core.environments.sequence import ThetaSequence

INFLUENCE, WEIGHTS, SCALES = np.array([-2.0, 3.0, 0.5]), np.array([0.5, 0.3, 0.2]), np.array([0.5, 0.2, 1.5])
MEANS = np.array([[0.3, -0.1, 0.2], [0.1, 0.0, -0.2], [0.4, -0.3, 0.1], [-0.1, 0.1, 0.3]])


def lead_of(kind, means, lengths, fixed_counts=True, unevenness=1.0):
    law = LAWS[kind](np.ones(3), 0.4) if kind == "bernoulli" else LAWS[kind](SCALES, 0.0)
    gap = -lengths @ means @ (WEIGHTS * INFLUENCE)
    return Lead(INFLUENCE, gap, means + law.baseline, lengths, WEIGHTS, law, fixed_counts, unevenness)


def plain_rate(kind, means, lengths, fixed_counts, unevenness):
    def one_pull(slopes):
        if kind == "gaussian":
            return slopes * means + (slopes * SCALES) ** 2 / 2
        if kind == "rademacher":
            return slopes * means + np.log(np.cosh(slopes * SCALES))
        return np.log((0.6 - means) * np.exp(-0.4 * slopes) + (0.4 + means) * np.exp(0.6 * slopes))

    def cumulant(unknowns):
        pulls, prices = one_pull(unknowns[0] * INFLUENCE), np.r_[unknowns[1:], 0] * fixed_counts
        random_order = lengths @ logsumexp(pulls + prices, b=WEIGHTS, axis=1) - WEIGHTS @ prices
        return unevenness * random_order + (1 - unevenness) * lengths @ pulls @ WEIGHTS

    return -minimize(cumulant, np.zeros(3), tol=1e-9).fun


@pytest.mark.parametrize("lengths", [[0.35, 0.65], [0.1, 0.2, 0.3, 0.4]])
@pytest.mark.parametrize("fixed_counts", [False, True])
@pytest.mark.parametrize("unevenness", [1.0, 0.02])
@pytest.mark.parametrize("kind", LAWS)
def test_the_rate_and_its_gradient(kind, unevenness, fixed_counts, lengths):
    lengths, means = np.array(lengths), MEANS[: len(lengths)]
    lead = lead_of(kind, means, lengths, fixed_counts, unevenness)
    found, by_gap, by_means, by_shares = rate_and_gradient(lead)
    assert found == pytest.approx(plain_rate(kind, means, lengths, fixed_counts, unevenness), rel=1e-6)

    move = np.eye(len(lengths))[0] - np.eye(len(lengths))[1]

    def rate(change):
        moved = lead.means + change[2:].reshape(means.shape), lengths + change[1] * move
        return least_rate(Lead(INFLUENCE, lead.gap + change[0], *moved, *lead[4:]), np.inf)[0]

    slopes = approx_fprime(np.zeros(2 + means.size), rate, 1e-6)
    assert np.r_[by_gap, by_shares @ move, by_means.ravel()] == pytest.approx(slopes, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("bins", [2, 4])
def test_the_tilted_order_keeps_the_counts(bins):
    lengths = np.full(bins, 1 / bins)
    lead = lead_of("gaussian", 5 * MEANS[:bins], lengths)
    table = np.outer(lengths, WEIGHTS) * np.exp(tilted_order(lead, least_rate(lead, np.inf)[1]))
    assert np.ptp(table / WEIGHTS) > 0.1
    assert np.r_[table.sum(axis=0), table.sum(axis=1)] == pytest.approx(np.r_[WEIGHTS, lengths], rel=1e-4)


@pytest.mark.parametrize("kind", LAWS)
def test_a_tiny_rate_is_that_of_a_normal_lead(kind):
    lead = lead_of(kind, MEANS, np.full(4, 0.25))._replace(gap=1e-11)
    effects = (MEANS - MEANS.mean(axis=0)) * INFLUENCE
    from_order = np.mean((effects - (effects @ WEIGHTS)[:, None]) ** 2 @ WEIGHTS)
    noise = (0.4 + MEANS) * (0.6 - MEANS) if kind == "bernoulli" else SCALES**2
    variance = from_order + np.mean(noise * INFLUENCE**2 @ WEIGHTS)
    rate, _, converged = least_rate(lead, np.inf)
    assert converged
    assert rate == pytest.approx(1e-22 / (2 * variance), rel=1e-4, abs=0)


def test_a_lead_that_cannot_be_positive_has_no_rate():
    assert not least_rate(lead_of("rademacher", 40 * MEANS[:1], np.ones(1)), np.inf)[2]


@pytest.mark.parametrize("rank", [1, 3])
def test_bins_know_their_segments(rank):
    rng = np.random.default_rng(rank)
    sequence = ThetaSequence.from_segments(rng.normal(size=(50, rank)), rng.integers(1, 9, 50))
    for bins in finer_bins(sequence, np.ones(rank), with_places=True):
        members = bins.members()
        assert sorted(np.concatenate(members)) == list(range(50))
        means = [np.average(sequence.profile[rows], 0, sequence.lengths[rows]) for rows in members]
        assert np.array(means) == pytest.approx(bins.profile)
