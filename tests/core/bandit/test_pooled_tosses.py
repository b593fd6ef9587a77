import itertools

import numpy as np
import pytest
from scipy import optimize, stats

import adjbai
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.bandit.tape.pooled_tosses import log_chance_of_sum
from adjbai.core.bandit.tape.tapes import Layout, Tapes
from tests.cells import coarsening_of, fresh_bandit, simulation, taped_rewards


def log_law_of_sum(chances):
    logs = np.zeros(1)
    with np.errstate(divide="ignore"):
        for chance in chances:
            logs = np.logaddexp(
                np.r_[logs + np.log1p(-chance), -np.inf], np.r_[-np.inf, logs + np.log(chance)]
            )
    return logs


@pytest.mark.parametrize("seed", range(6))
def test_the_chance_of_every_sum_is_that_of_a_convolution(seed):
    rng = np.random.default_rng(seed)
    kinds = [1, 3, 40, 300][seed % 4]
    chances = np.r_[rng.random(kinds) ** (1 + 4 * (seed % 3)), 0, 1, 1e-17][: kinds + 3 * (seed > 0)]
    tosses = rng.choice([1, 1, 2, 9], len(chances))
    exact = log_law_of_sum(np.repeat(chances, tosses))
    found = [log_chance_of_sum(chances, tosses, count) for count in range(len(exact))]
    np.testing.assert_allclose(found, exact, rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize("successes", [0, 299_000_000, 300_000_000, 10**9])
def test_the_chance_of_a_sum_keeps_its_digits_for_a_billion_tosses(successes):
    found = log_chance_of_sum(np.array([0.3, 0.3]), np.array([10**8, 9 * 10**8]), successes)
    assert found == pytest.approx(stats.binom.logpmf(successes, 10**9, 0.3), rel=1e-9, abs=1e-4)


def weighted_law(sums, weights):
    """The chance of each pair of sums up to 8, and its standard error."""
    hits = (sums @ [9, 1] == np.arange(81)[:, None]) * weights
    return hits.mean(axis=1), stats.sem(hits, axis=1)


@pytest.mark.parametrize("block", [0, 2])
@pytest.mark.parametrize("segments", [70, 35])
def test_weights_give_pooled_tosses_their_exact_law(segments, block):
    chances = np.tile([[0.95, 0.8], [0.0, 0.1], [0.9, 1.0], [0.1, 0.05], [0.5, 0.4]], (segments // 5, 1))
    (instance,) = simulation(np.eye(2), "custom", 70, theta=chances, noise_kind="bernoulli").instances
    rng, trials, layout = np.random.default_rng(0), 20_000, Layout({"phases": 20})
    binning = coarsening_of(instance, layout).binning
    taped = taped_rewards(instance, Tapes.drawn(trials, layout, rng), layout, weighs=True)

    def sums_from_round_3(bandit):
        bandit.play([2, 1])
        return bandit.play([5, 3], block=block).sums

    sums = sums_from_round_3(Bandit(taped))
    if block:
        exact = weighted_law(sums_from_round_3(fresh_bandit(instance, 10 * trials, rng)), 1)[0]
    else:
        rounds, exact = np.repeat(chances, 70 // segments, axis=0)[3:11], np.zeros((9, 9))
        for second in map(list, itertools.combinations(range(8), 3)):
            logs = log_law_of_sum(np.delete(rounds[:, 0], second)), log_law_of_sum(rounds[second, 1])
            exact[:6, :4] += np.exp(np.add.outer(*logs)) / 56

    def agrees(weights):
        found, error = weighted_law(sums, weights)
        return (np.abs(found - exact.ravel()) <= 4.5 * error + 2e-4).all()

    assert len(binning.bins) == 1 and agrees(np.exp(taped.log_weights))
    assert (block and segments == 35) or not agrees(1)  # blocks over few segments pool nothing


def mirrored(segments):
    """The second arm fails as often as the first succeeds, so the order of play changes nothing."""
    first = 0.6 + 0.4 * np.sin(np.linspace(0, 2 * np.pi, segments))
    return np.c_[first, 1 - first], np.repeat(first, 2000 // segments)


@pytest.mark.parametrize(
    ("method", "segments"), [("annealing", 2000), ("importance", 2000), ("importance", 100)]
)
@pytest.mark.verify
def test_chances_that_keep_changing_give_the_exact_error(method, segments):
    theta, chances = mirrored(segments)
    logs = log_law_of_sum(chances)
    exact = np.logaddexp.reduce([*logs[:1000], logs[1000] - np.log(2)])
    found = adjbai.error_probability(np.eye(2), theta, 2000, method=method, noise_kind="bernoulli")
    assert found.log_error == pytest.approx(exact, abs=0.1 if method == "importance" else -0.01 * exact)


@pytest.mark.parametrize("segments", [2000, 100])
def test_chances_that_keep_changing_give_the_chernoff_constant(segments):
    theta, chances = mirrored(segments)
    chernoff = optimize.minimize_scalar(lambda tilt: np.log1p(chances * np.expm1(tilt)).sum() - 1000 * tilt)
    constant = adjbai.exact_constant(np.eye(2), theta, 2000, noise_kind="bernoulli")
    assert constant * 2000 / (4 / 0.2**2) == pytest.approx(-chernoff.fun, rel=0.002)
