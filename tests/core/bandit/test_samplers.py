import itertools
from collections import Counter

import numpy as np
import pytest
from numba import njit
from scipy import stats

import adjbai
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.recorders import PullCounter
from adjbai.core.bandit.sums.rounds import GOLDEN_GAMMA, round_sums, shuffle_into, split_mix
from adjbai.core.bandit.sums.segments import hypergeometric
from adjbai.core.bandit.tape.tapes import new_seeds
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.sequence import ThetaSequence
from tests.cells import fresh_bandit
from tests.oracles import errors as oracle

LEVEL = 1e-4
ARMS = np.array([[0.9, 0.1], [0.1, 0.8], [0.7, 0.6], [0.3, 0.1]])
ROUNDS = np.arange(150)
# Means stay in [0, 1], so the same sequences serve Bernoulli rewards.
THETAS = {
    "constant": np.tile([0.6, 0.35], (150, 1)),
    "segments": np.where(ROUNDS[:, None] < 60, [0.05, 0.72], [0.97, 0.02]),
    "one direction": np.outer(np.sin(ROUNDS / 9), [0.38, -0.35]) + np.array([0.6, 0.38]),
    "two directions": np.c_[0.55 + 0.4 * np.sin(ROUNDS / 9), 0.25 + 0.2 * np.cos(ROUNDS / 4)],
}
NOISES = [("gaussian", 0.4), ("rademacher", 0.4), ("bernoulli", 1.0)]


def bandit_of(thetas, trials, noise=None, recorders=()):
    sequence = ThetaSequence.from_rows(thetas, len(thetas))
    instance = Instance(adjbai.ArmSet(ARMS), sequence, noise or Noise())
    return fresh_bandit(instance, trials, np.random.default_rng(0), *recorders)


def test_split_mix_gives_the_published_outputs():
    states = [np.uint64((1234567 + step * int(GOLDEN_GAMMA)) % 2**64) for step in (1, 2, 3)]
    assert [split_mix(state) for state in states] == [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
    ]


@njit
def hypergeometric_draws(state, good, total, sample, size):
    return np.array([hypergeometric(state, good, total, sample) for _ in range(size)])


@pytest.mark.parametrize(
    "good, total, sample",
    [(1, 2, 1), (3, 10, 8), (20, 45, 20), (5, 10**6, 10**5), (1000, 10**4, 5000), (10**7, 10**8, 3 * 10**7)],
)
def test_hypergeometric_law(good, total, sample):
    drawn = hypergeometric_draws(np.zeros(1, np.uint64), good, total, sample, 300_000)
    cuts = np.unique(np.quantile(drawn, [0.0005, *np.linspace(0.02, 0.98, 25), 0.9995]).astype(int))
    cuts = cuts[cuts < min(good, sample)]
    chances = np.diff(np.r_[0, stats.hypergeom.cdf(cuts, total, good, sample), 1])
    seen = np.bincount(np.searchsorted(cuts, drawn), minlength=len(chances))
    assert stats.chisquare(seen, chances * len(drawn)).pvalue > LEVEL


@pytest.mark.parametrize("counts", [(1, 1, 1, 1), (3, 0, 1, 2), (7, 2), (1, 0)])
def test_every_order_is_equally_likely(counts):
    rng, order = np.random.default_rng(0), np.empty(sum(counts) + 3, np.int32)
    seen = Counter(
        tuple(order[: shuffle_into(seed, np.array(counts), order)].tolist())
        for seed in new_seeds(rng, 20_000)
    )
    assert seen.keys() == set(itertools.permutations(np.repeat(np.arange(len(counts)), counts).tolist()))
    assert len(seen) == 1 or stats.chisquare(list(seen.values())).pvalue > LEVEL


def test_the_sequences_reach_both_samplers():
    chosen = {name: bandit_of(thetas, 1)._source.instance.by_segment(4) for name, thetas in THETAS.items()}
    assert chosen == {"constant": True, "segments": True, "one direction": False, "two directions": False}


@pytest.mark.parametrize("noise_kind, noise", NOISES)
@pytest.mark.parametrize("drift", THETAS)
def test_reward_sums_match_literal_play_in_a_later_phase(drift, noise_kind, noise):
    trials, counts, rng = 8000, np.array([50, 0, 7, 33]), np.random.default_rng(1)
    bandit = bandit_of(THETAS[drift], trials, Noise(noise=noise, noise_kind=noise_kind))
    bandit.draw([0.25] * 4, 31)
    sums = bandit.play(counts).sums
    schedule = oracle.shuffled_schedule(counts, trials, rng)
    rewards = oracle.literal_rewards(ARMS, THETAS[drift][31:121], schedule, noise, noise_kind, rng)
    literal = np.stack([(rewards * (schedule == arm)).sum(axis=1) for arm in range(4)], axis=1)
    for mix in ([1, 0, 0, 0], [0, 0, 1, 0], [1, 1, 1, 1], [1, 0, -2, -1.5]):
        assert stats.ks_2samp((sums @ mix).round(6), (literal @ mix).round(6)).pvalue > LEVEL


@pytest.mark.parametrize("noise_kind, noise", NOISES)
@pytest.mark.parametrize("drift", THETAS)
@pytest.mark.parametrize(
    "order, estimator", [("shuffled", "ls"), ("independent", "ips"), ("independent", "ls")]
)
def test_error_rates_match_literal_algorithm_1(order, estimator, drift, noise_kind, noise):
    trials, rng, thetas = 4000, np.random.default_rng(2), THETAS[drift]
    weights = adjbai.optimal_design(ARMS, "adjacent").weights
    if order == "shuffled":
        schedule = oracle.shuffled_schedule(adjbai.round_design(weights, 150), trials, rng)
    else:
        schedule = rng.choice(4, (trials, 150), p=weights)
    ips_weights = weights if estimator == "ips" else None
    literal = oracle.literal_errors(ARMS, thetas, schedule, rng, noise, noise_kind, ips_weights)
    algorithm = {"name": "static", "order": order, "estimator": estimator}
    estimate = adjbai.error_probability(
        ARMS, thetas, None, algorithm, noise, "plain", 40_000, noise_kind=noise_kind
    )
    assert 0.03 < estimate.error < 0.6
    table = [[literal.sum(), (~literal).sum()], [estimate.failures, estimate.trials - estimate.failures]]
    assert stats.chi2_contingency(table).pvalue > LEVEL


@pytest.mark.parametrize("drift", ["segments", "one direction"])
def test_each_trial_has_its_own_clock(drift):
    bandit = bandit_of(THETAS[drift], 2, Noise(noise=0.0))
    bandit.play([[10], [100]], arms=[1])
    expected = [(THETAS[drift][start : start + 50] @ ARMS[0]).sum() for start in (10, 100)]
    assert bandit.play([50], arms=[0]).sums[:, 0] == pytest.approx(expected)
    assert bandit.remaining.tolist() == [90, 0]


def test_the_budget_cannot_be_overspent():
    bandit = bandit_of(THETAS["constant"], 2)
    bandit.play([100, 0, 0, 0])
    with pytest.raises(ValueError, match="151 rounds"):
        bandit.draw([0.25] * 4, 51)
    with pytest.raises(ValueError, match="negative"):
        bandit.play([-1, 1, 0, 0])


def test_the_pilot_counts_expected_pulls_in_the_first_half():
    pilot = bandit_of(THETAS["constant"], 3, recorders=[counter := PullCounter(4, until=75)])
    pilot.play([50], arms=[2])
    pilot.play([20, 80], arms=[0, 1])
    assert counter.pulls / 3 == pytest.approx([5, 20, 50, 0])


def test_trials_that_share_stretches_of_a_large_profile_get_their_own_rounds():
    rng = np.random.default_rng(0)
    counts, starts = rng.integers(0, 2500, (19, 4)) * (rng.random((19, 1)) < 0.9), rng.integers(0, 2000, 19)
    by_round, by_arm = rng.normal(size=(12_000, 1)), np.array([1.0, -2, 3, 5])
    sums = round_sums(
        new_seeds(rng, 19), counts, starts, np.zeros(4), np.empty((4, 0)), by_round * by_arm, False
    )
    played = [by_round[start : start + row.sum()].sum() for start, row in zip(starts, counts, strict=True)]
    np.testing.assert_allclose((sums / by_arm).sum(axis=1), played, atol=1e-9)
    sums = round_sums(
        new_seeds(rng, 19), counts, starts, np.zeros(4), np.empty((4, 0)), 0 * by_round + by_arm, False
    )
    np.testing.assert_array_equal(sums, counts * by_arm)
