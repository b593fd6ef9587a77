"""Permuted blocks: exact marginals, and compiled samplers with the schedule's law."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import chi2_contingency, chisquare

import adjbai
from adjbai.core.algorithms.static.orders import block_size
from adjbai.core.bandit.shuffling import permuted_blocks
from adjbai.core.bandit.sums.blocked import blocked_round_sums, blocked_segment_sums
from adjbai.core.bandit.tape.tapes import new_seeds
from tests.oracles.algorithms import blocked_schedule

CASES = [([3, 2, 2], 3), ([5, 1, 0, 2], 3), ([4, 4], 2), ([2, 1], 5), ([1, 6, 4], 4)]


class Unshuffled:
    """A generator with a chosen start that permutes nothing."""

    def __init__(self, start):
        self.integers = lambda _: start
        self.permutation = self.permuted = lambda values, **_: values


@pytest.mark.parametrize(("counts", "size"), [*CASES, ([17, 3, 40, 1, 0, 12], 10)])
def test_the_marginals_are_exact(counts, size):
    """The permutations spread the whole blocks' pulls, and the leftovers, evenly over their rounds."""
    rounds, counts = sum(counts), np.array(counts)
    schedules = np.array([blocked_schedule(counts, Unshuffled(start), size) for start in range(rounds)])
    for part in np.split(schedules, [rounds - rounds % size], axis=1):
        for arm, pulls in enumerate(counts.tolist() if part.size else []):
            assert Fraction(int((part == arm).sum()), part.size) == Fraction(pulls, rounds)


@pytest.mark.parametrize(("counts", "size"), CASES)
def test_every_round_has_the_marginals(counts, size):
    rng, counts = np.random.default_rng(0), np.array(counts)
    schedules = np.array([permuted_blocks(rng, counts, size) for _ in range(3000)])
    for played in schedules.T:
        seen = np.bincount(played, minlength=len(counts))[counts > 0]
        assert chisquare(seen, 3000 * counts[counts > 0] / counts.sum()).pvalue > 1e-5


def test_blocks_differ_by_at_most_one_pull():
    rng = np.random.default_rng(0)
    for _ in range(50):
        counts = rng.integers(1, 300, rng.integers(2, 9))
        size = block_size(counts)
        schedule = permuted_blocks(rng, counts, size)
        assert np.array_equal(np.bincount(schedule), counts)
        blocks = schedule[: len(schedule) // size * size].reshape(-1, size)
        assert np.ptp([np.bincount(block, minlength=len(counts)) for block in blocks], axis=0).max() <= 1


def test_the_default_size_fits_the_weights():
    assert block_size(np.array([1000] * 10 + [0])) == 10
    assert block_size(np.array([501, 500])) == 2
    assert block_size(np.array([600, 300, 100])) == 10
    assert block_size(np.array([500, 500]), least=20) == 20
    assert block_size(np.array([1, 1, 1])) == 3


@pytest.mark.parametrize(("counts", "size"), CASES)
@pytest.mark.parametrize("lengths", [None, [3, 4, 1, 12], [1, 7, 12]])
def test_the_samplers_follow_the_schedule(counts, size, lengths):
    """Means of 16^segment let each arm's sum spell out when it was played."""
    rng, counts, start = np.random.default_rng(0), np.array(counts), 1
    levels = 16.0 ** np.arange(len(lengths)) if lengths else 2.0 ** (np.arange(20) % 7 * 2)
    by_round = np.repeat(levels, lengths or 1)
    batch, starts, ones = np.tile(counts, (20_000, 1)), np.full(20_000, start), np.ones((len(counts), 1))
    if lengths:
        sums = blocked_segment_sums(
            new_seeds(rng, 20_000), batch, starts, levels[:, None] * ones.T, np.cumsum(lengths), None, size
        )
    else:
        sums = blocked_round_sums(
            new_seeds(rng, 20_000), batch, starts, 0 * ones[:, 0], ones, by_round[:, None], False, size
        )
    played = by_round[start : start + counts.sum()]
    direct = [np.bincount(blocked_schedule(counts, rng, size), played, len(counts)) for _ in range(4000)]
    seen = [Counter(map(tuple, np.asarray(rows).tolist())) for rows in (sums, direct)]
    table = np.array([[one[key] for key in seen[0] | seen[1]] for one in seen])
    common = table.sum(axis=0) >= 30
    table = np.column_stack([table[:, common], table[:, ~common].sum(axis=1) + 1])
    assert chi2_contingency(table).pvalue > 1e-4


def test_a_switch_costs_the_same_at_any_budget_and_its_drift_cancels():
    """Without drift the error is Φ(−1), as z = gap·√T/2."""
    theta = [[6 + 2e-5, 4], [-6 + 2e-5, -4]]
    estimate = adjbai.error_probability(np.eye(2), theta, 10**10, "adjacent-blocked", trials=20_000)
    assert estimate.error == pytest.approx(0.1587, abs=0.01)
