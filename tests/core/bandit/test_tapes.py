"""Tapes give trials their true law, and a trial depends on its own tape alone."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_ndtr

import adjbai
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.bandit.recorders import PhaseLog
from adjbai.core.bandit.tape.quantiles import binomial_at, exact_binomial_at, hypergeometric_at
from adjbai.core.bandit.tape.tapes import Layout, Tapes
from adjbai.core.estimation.plain import PlainSampler
from tests.cells import fitted_player, fresh_bandit, simulation, taped_rewards
from tests.oracles.step_plugins import GivingUp, InTurn

pytestmark = pytest.mark.filterwarnings("error:.*runs as Python")

PAIR = np.eye(2)
WAVE = 0.45 + 0.4 * np.c_[np.sin(np.arange(120) / 9), np.cos(np.arange(120) / 5), np.linspace(-1, 1, 120)]
RIPPLE = 0.45 + 0.15 * np.c_[np.sin(np.arange(90) / 9), np.cos(np.arange(90) / 5), np.linspace(-1, 1, 90)]


def log_probability_given(draw, count):
    """Finds the normal numbers that give ``count`` by bisection, and returns their weighted probability."""
    ends = []
    for above in (count - 1, count):
        low, high = -60.0, 60.0
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (low, middle) if draw(middle)[0] > above else (middle, high)
        ends.append(high)
    near, far = log_ndtr(ends[::-1] if sum(ends) < 0 else np.negative(ends))
    log_weight = draw(sum(ends) / 2)[1]
    return near + math.log(-math.expm1(far - near)) + log_weight, log_weight


@pytest.mark.parametrize("normal", [-35, -3, -1e-5, 0.4, 8, 35])
def test_weighted_quantiles_have_the_exact_law_far_into_the_tails(normal):
    laws = [
        (stats.binom(*case), lambda z, case=case: binomial_at(z, *case))
        for case in [(1, 0.1), (7, 0.5), (300, 0.999), (10**4, 0.12), (10**9, 2e-9), (10**9, 0.3)]
    ] + [
        (
            stats.hypergeom(total, good, sample),
            lambda z, case=(good, total, sample): hypergeometric_at(z, *case),
        )
        for good, total, sample in [
            (1, 2, 1),
            (5, 12, 9),
            (400, 10**4, 7000),
            (3, 10**8, 10**7),
            (10**7, 10**8, 10**7),
        ]
    ]
    for law, draw in laws:
        count = draw(float(normal))[0]
        found, log_weight = log_probability_given(draw, count)
        assert found == pytest.approx(law.logpmf(count), abs=1e-4)
        assert abs(log_weight) < 0.1 or abs(normal) > 3


def test_counts_change_exactly_where_their_weights_say():
    """Most counts come from a series, and their weights from the boundaries that it stands in for."""
    rng = np.random.default_rng(0)
    for _ in range(300):
        total = int(10 ** rng.uniform(1.3, 4))
        good, sample = (int(one) for one in rng.integers(1, total, 2))
        for law, draw in [
            (stats.binom(total, good / total), partial(binomial_at, tosses=total, chance=good / total)),
            (
                stats.hypergeom(total, good, sample),
                partial(hypergeometric_at, good=good, total=total, sample=sample),
            ),
        ]:
            count = draw(rng.uniform(-12, 12))[0]
            assert log_probability_given(draw, count)[0] == pytest.approx(law.logpmf(count), abs=1e-6)


@pytest.mark.parametrize("normal", [-9.0, -1.3, -0.01, 0.4, 2.5, 9.0])
def test_few_tosses_have_their_exact_quantiles(normal):
    for tosses, chance in [(0, 0.5), (1, 0.1), (7, 0.5), (24, 0.9), (24, 1e-12)]:
        count, law = exact_binomial_at(normal, tosses, chance), stats.binom(tosses, chance)
        assert law.cdf(count - 1) <= stats.norm.cdf(normal) <= law.cdf(count)
        assert law.sf(count) <= stats.norm.sf(normal) <= law.sf(count - 1)


@pytest.mark.parametrize("block", [0, 4])
@pytest.mark.parametrize("noise_kind", ["gaussian", "rademacher", "bernoulli"])
@pytest.mark.parametrize(
    "theta", [WAVE[:1], WAVE[::25], WAVE[::6], WAVE], ids=["one", "few", "many", "smooth"]
)
def test_a_tape_of_standard_normals_gives_the_plain_bandit(theta, noise_kind, block):
    noise = {"noise_kind": noise_kind} | ({"baseline": 0.1} if noise_kind == "bernoulli" else {"noise": 0.2})
    (instance,) = simulation(np.eye(3), "custom", 120, theta=theta, method="plain", **noise).instances
    rng, trials = np.random.default_rng(0), 10_000
    uneven = np.tile([[9, 0, 22], [30, 7, 1]], (trials // 2, 1))

    def features(bandit):
        first = bandit.play(uneven, [2, 0, 2], block).sums
        second = np.c_[bandit.draw([0.2, 0.5, 0.3], 75)]
        values = np.c_[first, second][::2]
        return np.c_[values, values**2, values * np.roll(values, 1, axis=1)]

    layout = Layout({"phases": 12})  # Longer trials take the rest of their numbers from the seeds.
    taped = taped_rewards(instance, Tapes.drawn(trials, layout, rng), layout, weighs=True)
    found, expected = features(Bandit(taped)), features(fresh_bandit(instance, trials, rng))
    weights = np.exp(taped.log_weights[::2])
    assert weights.mean() == pytest.approx(1, abs=max(0.005, 4.5 * stats.sem(weights)))
    average = np.average(found, 0, weights)
    error = np.hypot(stats.sem(weights[:, None] * (found - average)), stats.sem(expected))
    assert (np.abs(average - expected.mean(axis=0)) <= 4.5 * error).all()


@pytest.mark.parametrize("noise_kind", ["gaussian", "rademacher", "bernoulli"])
@pytest.mark.parametrize(
    "theta", [np.array([0.45, 0.5, 0.35]), RIPPLE[::45], RIPPLE], ids=["constant", "switch", "smooth"]
)
def test_a_tape_of_standard_normals_gives_plain_trials(theta, noise_kind):
    noise = {"noise_kind": noise_kind} | ({"baseline": 0.1} if noise_kind == "bernoulli" else {"noise": 0.7})
    cell = simulation(np.eye(3), "custom", 90, algorithm="ucb-e", theta=theta, shares=True, **noise)
    player, rng, trials = fitted_player(cell), np.random.default_rng(0), 10_000
    played = player.play(Tapes.drawn(trials, player.layout, rng))
    found = np.bincount(played.recommended, np.exp(played.log_corrections), 3) / trials
    expected = (
        PlainSampler(cell.instances[0], cell.algorithm, shares=True)
        .run(trials, rng)
        .outcomes["recommended"]
        .shares()
    )
    assert (np.abs(found - expected) <= 4 * np.sqrt((found + expected + 1e-4) / trials)).all()
    assert found.max() < 0.99


@pytest.mark.parametrize("noise_kind", ["gaussian", "rademacher", "bernoulli"])
@pytest.mark.parametrize("look", [1, 23, 50])
def test_a_sum_that_ends_inside_a_stretch_has_its_law(look, noise_kind):
    laws = {
        "gaussian": stats.norm(0.5 * look, math.sqrt(look)),
        "rademacher": stats.binom(look, 0.5),
        "bernoulli": stats.binom(look, 0.5),
    }
    level = laws[noise_kind].ppf(0.2) + 0.25
    limit = 2 * level - 0.5 * look if noise_kind == "rademacher" else level
    algorithm = {"name": GivingUp, "look": look, "limit": float(limit)}
    cell = simulation(
        PAIR, "custom", 600, algorithm=algorithm, theta=np.array([0.5, 0]), noise_kind=noise_kind
    )
    player = fitted_player(cell, Layout(coarseness=0.3))
    played = player.play(Tapes.drawn(8000, player.layout, np.random.default_rng(0)))
    assert look == 1 or look not in player.coarsening.stretches.lengths.cumsum()
    found = np.mean(played.erred * np.exp(played.log_corrections))
    assert found == pytest.approx(laws[noise_kind].cdf(level), abs=0.02)


class Dithering(adjbai.Algorithm):
    """Each trial goes on for its own number of phases, and makes its own draws in them and afterwards."""

    def run(self, bandit, rng):
        sums, goes_on = np.zeros((bandit.trials, 3)), np.ones(bandit.trials, bool)
        while goes_on.any():
            sums += bandit.play(np.outer(goes_on, [3, 3, 3]) * rng.integers(1, 3, sums.shape)).sums
            goes_on &= (rng.random(bandit.trials) < 0.6) & (bandit.remaining >= 18)
        return (sums + rng.gumbel(0, 2, sums.shape)).argmax(axis=1)


class Restless(adjbai.RoundByRound):
    def trial(self, rng):
        sums = np.zeros(3)
        for _ in range(rng.integers(10, 30)):
            arm = int(rng.integers(3))
            sums[arm] += yield arm
        return int(sums.argmax())


class Pulling(adjbai.Algorithm):
    def run(self, bandit, rng):
        return np.argmax([bandit.pull(arm) + bandit.pull(arm) for arm in range(3)], axis=0)


IN_PHASES = ["adjacent-blocked", "g-bai", "successive-rejects", "p1-rage", "adjacent-p1"]


@pytest.mark.parametrize("noise_kind", ["gaussian", "bernoulli"])
@pytest.mark.parametrize("theta", [WAVE[::25], WAVE], ids=["few", "smooth"])
@pytest.mark.parametrize("algorithm", [*IN_PHASES, "ucb-e", Dithering, Restless, Pulling])
def test_a_trial_is_the_same_alone_and_in_any_batch(algorithm, theta, noise_kind):
    cell = simulation(np.eye(3), "custom", 120, algorithm=algorithm, theta=theta, noise_kind=noise_kind)
    player = fitted_player(cell)
    tapes = Tapes.drawn(40, player.layout, np.random.default_rng(0))

    def trials(rows):
        log = PhaseLog(len(rows), 3, 120)
        played = player.play(tapes.rows(rows), [log])
        return np.c_[played.recommended, played.rounds, log.phases().sums.sum(axis=1)]

    together = trials(np.arange(40))
    assert len(set(together[:, 0])) > 1
    np.testing.assert_allclose(trials(np.arange(39, -1, -2)), together[::-2], atol=1e-9)
    for row in range(4):
        np.testing.assert_allclose(trials(np.array([row])), together[[row]], atol=1e-9)


def test_the_log_has_each_trials_own_phases():
    (instance,) = simulation(np.eye(3), "custom", 144, theta=[1.0, 2, 3], noise=0).instances
    bandit = fresh_bandit(instance, 2, np.random.default_rng(0), log := PhaseLog(2, 3, 144))
    bandit.play([[0, 0, 0], [2, 0, 3]])
    bandit.play([4, 1], arms=[1, 1])
    for arm in 0, 2, 2:  # These rounds lie in one stretch, which ends after 9 rounds or after 16.
        bandit.pull(arm)
    counts, sums = log.phases()
    assert counts.tolist() == [[[0, 5, 0], [1, 0, 2], [0, 0, 0]], [[2, 0, 3], [0, 5, 0], [1, 0, 2]]]
    assert (sums == counts * [1, 2, 3]).all()


DRAWS = {
    "random": (),
    "uniform": (-1, 3),
    "integers": (2, 7),
    "standard_normal": (),
    "normal": (1, 2),
    "exponential": (2,),
    "gumbel": (1, 2),
    "gamma": (0.7, 2),
    "beta": (3, 1.5),
}
ARRAY_DRAWS = {
    "standard_exponential": (),
    "laplace": (1, 2),
    "logistic": (1, 2),
    "chisquare": (3,),
    "standard_t": (4,),
    "binomial": (9, 0.3),
    "choice": ([4, 5, 9],),
    "multinomial": (9, [0.2, 0.5, 0.3]),
    "multivariate_normal": ([1, 2], [[2, 1], [1, 1]]),
}


def assert_same_law(found, name, parameters):
    expected = getattr(np.random.default_rng(1), name)(*parameters, len(found))
    for one, other in zip(found.reshape(len(found), -1).T, expected.reshape(len(found), -1).T, strict=True):
        assert stats.ks_2samp(one, other, method="asymp").pvalue > 1e-4


@pytest.mark.parametrize(("name", "parameters"), (DRAWS | ARRAY_DRAWS).items())
def test_a_batched_algorithms_own_draws_have_their_law_and_follow_the_tape(name, parameters):
    drawn = []

    class Drawing(adjbai.Algorithm):
        def run(self, bandit, rng):
            drawn.append(getattr(rng, name)(*parameters, size=bandit.trials))
            return np.zeros(bandit.trials, int)

    player = fitted_player(simulation(PAIR, "custom", 10, algorithm=Drawing, theta=[1, 0]))
    first, second = (Tapes.drawn(5000, player.layout, np.random.default_rng(seed)) for seed in (0, 2))
    player.play(first)
    player.play(first._replace(seeds=second.seeds))
    assert_same_law(drawn[1], name, parameters)
    assert np.array_equal(drawn[1], drawn[2])


@pytest.mark.parametrize("normal", [-20, 20])
def test_own_draws_keep_their_law_far_in_the_tails_and_at_a_scale_of_zero(normal):
    drawn = {}

    class Drawing(adjbai.Algorithm):
        def run(self, bandit, rng):
            size = bandit.trials
            drawn.update(count=rng.binomial(5000, 0.3, size), beta=rng.beta(900, 700, size))
            drawn.update(gamma=rng.gamma(500, 1, size), parts=rng.multinomial(10, [0, 0, 0], size))
            drawn.update(zeros=rng.gumbel(0, 0, size) + rng.gamma(0, 1, size))
            return np.zeros(size, int)

    player = fitted_player(simulation(PAIR, "custom", 10, algorithm=Drawing, theta=[1, 0]))
    tapes = Tapes.drawn(1, player.layout, np.random.default_rng(0))
    player.play(tapes._replace(normals=np.full(tapes.normals.shape, float(normal))))
    laws = {"count": stats.binom(5000, 0.3), "beta": stats.beta(900, 700), "gamma": stats.gamma(500)}
    for name, law in laws.items():
        tail = law.logcdf if normal < 0 else law.logsf
        assert tail(drawn[name][0]) == pytest.approx(log_ndtr(-20), abs=1)
    assert drawn["zeros"].tolist() == [0] and drawn["parts"].tolist() == [[0, 0, 10]]


@pytest.mark.parametrize(("name", "parameters"), DRAWS.items())
def test_a_step_algorithms_own_draws_have_their_law_and_are_independent(name, parameters):
    drawn = []

    class Drawing(InTurn):
        compiled = False

        @staticmethod
        def choose(sums, t, rng):
            drawn.append(getattr(rng, name)(*parameters))
            return 0

    player = fitted_player(simulation(PAIR, "custom", 30, algorithm=Drawing, theta=[1, 0]))
    drawn.clear()
    player.play(Tapes.drawn(600, player.layout, np.random.default_rng(0)))
    table = np.reshape(drawn, (600, 30))
    assert_same_law(table.ravel(), name, parameters)
    assert table.mean(axis=1).var() == pytest.approx(table.var() / 30, rel=0.25)


class Drawing(InTurn):
    @staticmethod
    def choose(sums, t, rng):
        scores = rng.standard_normal(2) + rng.normal(scale=0.5, size=2) + rng.random(2)
        scores[0] += rng.beta(2, 3) + rng.gamma(2.0) - rng.exponential() - rng.uniform(0, 2)
        return rng.integers(0, 2) if rng.random() < 0.3 else scores.argmax()


def test_compiled_draws_are_those_of_python():
    found = []
    for compiled in True, False:
        algorithm = type("Drawing", (Drawing,), {"compiled": compiled})
        player = fitted_player(simulation(PAIR, "custom", 30, algorithm=algorithm, theta=[1, 0]))
        player.play(Tapes.drawn(20, player.layout, np.random.default_rng(0)), [log := PhaseLog(20, 2, 30)])
        found.append(log.phases().sums)
    np.testing.assert_allclose(*found, atol=1e-12)
