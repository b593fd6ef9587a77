"""Offsets and the logistic link."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

import adjbai
from adjbai.core.algorithms.phases.logistic import LogisticFit
from adjbai.core.bandit.instance import Instance
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.sequence import ThetaSequence
from tests.core.problems.support import KITE, agrees

LOGISTIC = {"link": "logistic", "noise_kind": "bernoulli"}


@pytest.mark.parametrize("segments, rank", [(1, 1), (3, 3), (200_000, 1), (500, 2)])
def test_factored_means_are_the_logistic_ones(segments, rank):
    rng = np.random.default_rng(segments)
    arms, offsets = rng.normal(size=(20, 3)), rng.normal(size=20) / 10
    thetas = rng.normal(size=3) + rng.normal(size=(segments, rank)) @ rng.normal(size=(rank, 3))
    sequence = ThetaSequence.from_segments(thetas, rng.integers(1, 4, segments))
    instance = Instance(adjbai.ArmSet(arms), sequence, Noise(link="logistic", offsets=offsets))
    means = expit(thetas @ arms.T) + offsets
    assert np.abs(instance.base + instance.sequence.profile @ instance.loadings.T - means).max() < 1e-11
    overall = np.average(means, 0, sequence.lengths)
    assert instance.regrets == pytest.approx(overall.max() - overall, abs=1e-12)
    assert instance.sequence.mean == pytest.approx(sequence.mean)
    assert instance.sequence.largest_norm == pytest.approx(sequence.largest_norm)


@pytest.mark.parametrize("budget", [1000, 300_000])
def test_offsets_bias_least_squares_by_a_known_amount(budget):
    """On a line the estimate is Σx·r/Σx², and the arm at 1 is best although its offset lowers it."""
    arms, offsets = np.array([[1.0], [-1], [0.5]]), np.array([-0.04, 0.01, -0.05])
    algorithm = {"name": "static", "weights": [1, 1, 2]}
    found = adjbai.error_probability(arms, [0.1], budget, algorithm, offsets=offsets, method="importance")
    pulls = budget * np.array([0.25, 0.25, 0.5]) * arms[:, 0]
    z = pulls @ (0.1 * arms[:, 0] + offsets) / (pulls @ arms[:, 0]) ** 0.5
    assert found.log_error == pytest.approx(stats.norm.logcdf(-z), rel=1e-9)
    assert found.regret == pytest.approx(0.15 * found.error, rel=1e-9, abs=0)


def test_the_best_arm_may_lie_inside_the_hull():
    def error(algorithm, **options):
        return adjbai.error_probability(KITE, [0.3, 0], 20_000, algorithm, offsets=[0, 0, 0, 0, 1], **options)

    linear, featureless = error("adjacent-bai", trials=200), error("sequential-halving", trials=200)
    assert (linear.error, featureless.error, featureless.recommended[4]) == (1, 0, 1)
    assert linear.regret == pytest.approx(0.73, abs=0.01)
    with pytest.raises(adjbai.InfeasibleError, match="misses the best arm on average"):
        error("adjacent-bai", method="importance")


def test_offsets_tell_copies_apart_and_break_ties():
    arms = [[1, 0], [1, 0], [0, 1], [1, 0]]
    found = adjbai.error_probability(
        arms, [0, 0], 4000, "sequential-halving", offsets=[0, 1, 0, 1], trials=400
    )
    assert found.error == 0
    assert found.recommended[[1, 3]].min() > 0.3
    with pytest.raises(adjbai.InfeasibleError, match="arms 1 and 2 have the same mean"):
        adjbai.error_probability(arms, [0, 0], 400, offsets=[0, 1, 1, 0])


@pytest.mark.parametrize(
    "algorithm, method", [("adjacent-bai", "importance"), ({"name": "gse", "link": "logistic"}, "annealing")]
)
def test_a_rare_error_of_two_logistic_arms(algorithm, method):
    chances, heads = expit([0.5, -0.5]), np.arange(4001)
    worse, better = stats.binom(4000, chances[1]), stats.binom(4000, chances[0])
    ways = worse.logpmf(heads)[:, None] + better.logpmf(heads)
    exact = logsumexp(ways, b=np.tri(4001, k=-1) + np.eye(4001) / 2)
    found = adjbai.error_probability(np.eye(2), [0.5, -0.5], 8000, algorithm, method=method, **LOGISTIC)
    assert exact < np.log(1e-100)
    assert abs(found.log_error - exact) < found.log_error_high - found.log_error_low < 5


@pytest.mark.parametrize("method", ["plain", "importance"])
@pytest.mark.parametrize("noise_kind", ["bernoulli", "gaussian"])
@pytest.mark.parametrize("segments", [3, 60])
def test_literal_play_under_logistic_drift(segments, noise_kind, method):
    rng, trials = np.random.default_rng(0), 20_000
    arms, counts = np.column_stack([np.ones(4), KITE[:4]]), np.array([20, 10, 20, 10])
    wave = np.cos(np.linspace(0, 5, segments))[:, None]
    theta = np.repeat([0, 1.5, -1.2] + wave * [1, -1, 2], 60 // segments, axis=0)
    played = rng.permuted(np.tile(np.repeat(np.arange(4), counts), (trials, 1)), axis=1)
    means = expit((arms[played] * theta).sum(axis=2))
    rewards = rng.random(means.shape) < means if noise_kind == "bernoulli" else rng.normal(means)
    estimates = (rewards[..., None] * arms[played]).sum(axis=1) @ np.linalg.inv(arms.T * counts @ arms)
    best = expit(theta @ arms.T).mean(axis=0).argmax()
    failures = np.count_nonzero((estimates @ arms.T).argmax(axis=1) != best)

    algorithm, keys = {"name": "static", "weights": counts}, {"link": "logistic", "noise_kind": noise_kind}
    assert agrees(
        adjbai.error_probability(arms, theta, 60, algorithm, method=method, **keys), failures, trials
    )


def test_drift_can_make_the_logistic_best_differ_from_the_linear_one():
    theta = [[10, 1], [-2, 1]]  # the first arm leads in xᵀθ̄, and the second in its mean chance
    found = adjbai.error_probability(np.eye(2), theta, 4000, trials=100, **LOGISTIC)
    assert (found.error, found.recommended[1]) == pytest.approx((0, 1))


def test_the_logistic_fit_maximises_its_likelihood():
    rng = np.random.default_rng(0)
    points, counts = rng.normal(size=(6, 3)), rng.integers(0, 30, (20, 6))
    counts[0, 2:] = 0  # these arms do not span
    successes = rng.binomial(counts, expit(points @ [2, -1, 0]))
    successes[1] = counts[1] * (points[:, 0] > 0)  # these are separable
    for theta, pulls, heads in zip(
        LogisticFit(points).thetas(counts, successes), counts, successes, strict=True
    ):
        pulls, heads = pulls + pulls / pulls.sum(), heads + pulls / pulls.sum() / 2

        def loss(theta, pulls=pulls, heads=heads):
            return pulls @ np.logaddexp(0, points @ theta) - heads @ points @ theta

        assert loss(theta) <= minimize(loss, np.zeros(3), tol=1e-10).fun + 1e-9


def test_logistic_gse_finds_the_arm_that_the_linear_one_misses():
    """Without an intercept, a linear fit takes the base rate of 1/2 for an effect of the longer arms."""
    arms = [[1, 0], [0, 1], [2, 2], [3, 1]]
    linear, logistic = (
        adjbai.error_probability(arms, [-0.3, -0.6], 20_000, algorithm, trials=200, **LOGISTIC).error
        for algorithm in ("gse", {"name": "gse", "link": "logistic"})
    )
    assert linear > 0.9
    assert logistic < 0.05


@pytest.mark.parametrize(
    "kind, keys, message",
    [
        ("stationary", {"offsets": [1, 2, 3]}, "3 offsets for 2 arms"),
        ("stationary", {"offsets": [[1, 2]]}, "one for each arm"),
        ("stationary", {"link": "probit"}, "'linear' or 'logistic'"),
        ("stationary", LOGISTIC | {"baseline": 0.2}, "takes no `baseline`"),
        ("stationary", LOGISTIC | {"offsets": [0.6, 0]}, r"in \[0, 1\]"),
        (
            "stationary",
            {"noise_kind": "bernoulli", "algorithm": {"name": "gse", "link": "logistic"}},
            "0 and 1",
        ),
        ("worst-drift", LOGISTIC, "rests on linear means"),
        ("hard-pair", {"offsets": [0.1, 0]}, "rests on linear means"),
    ],
)
def test_bad_input_is_named(kind, keys, message):
    with pytest.raises(adjbai.InputError, match=message):
        adjbai.environment(kind, np.eye(2), 100, 0.1, **keys)


def test_what_offsets_do_is_not_reported_as_the_bias_of_drift():
    """No drift can bias Adjacent-BAI, but it never recommends the inner arm that the offset makes best."""
    found = adjbai.drift_bias([[1, 0], [0, 1], [0.5, 0.5]], 2000, 0.1, "adjacent-bai", offsets=[0, 0, 0.2])
    assert np.isnan(found.bias) and found.always_errs


def test_the_adversary_finds_the_edge_that_an_offset_narrows():
    """The worst drift of linear means makes arm 0 the best, and its offset then widens the gap."""
    offsets = [0.05, 0, 0]
    found = adjbai.environment("adversary", np.eye(3), 20_000, 0.1, offsets=offsets, seconds=1)
    worst = max(adjbai.error_probability(np.eye(3), one, 20_000, offsets=offsets).error for one in found)
    assert worst > 2 * stats.norm.cdf(-0.05 * (20_000 / 6) ** 0.5)  # twice that of the worst constant θ
    with pytest.raises(adjbai.InfeasibleError, match="rests on linear means"):
        adjbai.environment("adversary", np.eye(3), 20_000, 0.1, "oracle", offsets=offsets)


def test_the_adversary_does_not_use_the_link_to_tie_the_true_means():
    options = {"link": "logistic", "noise_kind": "bernoulli"}
    found = adjbai.environment("adversary", np.eye(2), 1_600_000, 0.02, "uniform", seconds=2, **options)
    for theta in found:
        means = expit(np.atleast_2d(theta)).mean(axis=0)
        assert abs(means[0] - means[1]) > 0.4 * (expit(0.01) - expit(-0.01))
