"""Candidates apart from the arms, and a noise scale for each arm."""

import numpy as np
import pytest
from scipy import stats

import adjbai
from adjbai.core.algorithms.catalogue import ALGORITHMS, PRESETS
from tests.core.problems.support import KITE, agrees

COS, SIN = np.cos(0.1), np.sin(0.1)
FIEZ = adjbai.ArmSet(np.eye(4), candidates=[[1, 0, 0, 0], [0, 1, 0, 0], [COS, 0, SIN, 0], [0, COS, 0, SIN]])
PAIR = adjbai.ArmSet(np.eye(2), noise_scales=[1, 3])
FEATURELESS = ["sequential-halving", "shvar", "successive-rejects", "ucb-e", "p1", "continuous-rejects"]
UNABLE = [*FEATURELESS, "linear-thompson", "bayes-gap"]
ABLE = [name for name in [*PRESETS, *ALGORITHMS] if name not in UNABLE]


def test_published_complexities():
    assert adjbai.paper.stationary_complexity(FIEZ, np.eye(4)[0]) == pytest.approx(441.559, rel=1e-5)
    assert adjbai.paper.oracle_design(FIEZ, np.eye(4)[0]).value == pytest.approx(441.559, rel=1e-5)
    omega, axes = np.radians(0.5), np.eye(3)
    arms = np.vstack([axes[0], [np.cos(omega), np.sin(omega), 0], axes[2], (1 - axes) / 2**0.5])
    noisy = adjbai.ArmSet(arms, noise_scales=np.sqrt(arms**2 @ [1, 0.2, 0.2]))
    assert adjbai.paper.stationary_complexity(noisy, axes[0]) == pytest.approx(61_548, rel=1e-4)
    assert adjbai.paper.stationary_complexity(arms, axes[0]) == pytest.approx(237_047, rel=1e-4)


@pytest.mark.parametrize(
    "name, options, shape, edges",
    [
        ("matchings", {"n": 4}, (24, 16), 240),
        ("paths", {"layers": 3, "width": 2}, (8, 12), 24),  # two paths are adjacent if they part only once
        ("bicliques", {"n": 3, "k": 1}, (9, 9), 36),
    ],
)
def test_combinatorial_families(name, options, shape, edges):
    rows = adjbai.family(name, **options)
    graph = adjbai.adjacency(adjbai.ArmSet(np.eye(shape[1]), candidates=rows[::-1]))
    assert (rows.shape, len(graph.vertices), len(graph.edges)) == (shape, shape[0], edges)
    assert np.linalg.norm(rows, axis=1) == pytest.approx(1)


def test_a_biclique_is_the_product_of_its_sides():
    sides = adjbai.family("top-k", d=4, k=2)
    assert adjbai.family("bicliques", n=4, k=2) == pytest.approx(np.kron(sides, sides))


@pytest.mark.parametrize("budget", [400, 800_000])
def test_two_arms_with_unequal_noise(budget):
    assert adjbai.optimal_design(PAIR).weights == pytest.approx([0.25, 0.75], rel=1e-5)
    assert adjbai.optimal_design(PAIR, "g").weights == pytest.approx([0.1, 0.9], rel=1e-5)
    cases = [("adjacent-bai", 4), ({"name": "adjacent-bai", "weighted": False}, 20**0.5)]
    for algorithm, deviation in cases:
        found = adjbai.error_probability(PAIR, [0.1, 0], budget, algorithm, method="importance")
        assert found.log_error == pytest.approx(stats.norm.logcdf(-0.1 * budget**0.5 / deviation), rel=1e-6)


def test_annealing_reaches_the_tail_of_a_weighted_design():
    """With two candidates, its one phase plays the optimal design for their difference."""
    arm_set = adjbai.ArmSet(np.eye(2), candidates=[[2, 1], [1, 2]], noise_scales=[1, 3])
    found = adjbai.error_probability(arm_set, [4, 0], 480, "linear-exploration", method="annealing")
    exact = stats.norm.logcdf(-(480**0.5))
    assert exact < np.log(1e-100)
    assert abs(found.log_error - exact) < max(found.log_error_high - found.log_error_low, 1e-6) < 10


def test_shvar_shares_its_phase_by_variance():
    found = adjbai.error_probability(PAIR, [0.3, 0], 400, "shvar", trials=20_000)
    assert found.allocation == pytest.approx([0.1, 0.9])
    assert (
        stats.binomtest(found.failures, 20_000, stats.norm.cdf(-0.3 / (1 / 40 + 9 / 360) ** 0.5)).pvalue
        > 1e-4
    )


def test_shvar_gives_each_pull_to_the_least_certain_mean():
    scales, pulls = np.array([1, 0.33, 2.1, 0.7, 1.3]), np.zeros(5)
    for active in ([0, 1, 2, 3, 4], [0, 1, 2], [0, 1]):
        counts = np.ones(len(active))
        while counts.sum() < 100 // 3:
            counts[np.argmax(scales[active] ** 2 / counts)] += 1
        pulls[active] += counts
    arm_set = adjbai.ArmSet(np.eye(5), noise_scales=scales)
    found = adjbai.error_probability(arm_set, [5, 4, 3, 2, 1], 100, "shvar", noise=0, trials=3)
    assert found.allocation == pytest.approx(pulls / 99)


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("noise_kind", ["gaussian", "rademacher"])
@pytest.mark.parametrize("method", ["plain", "importance"])
def test_literal_weighted_least_squares_under_drift(method, noise_kind, weighted):
    rng, trials = np.random.default_rng(0), 20_000
    scales, counts = np.array([3, 0.5, 1, 2, 0.2]), np.array([10, 10, 20, 10, 10])
    candidates = np.array([[1, 1], [1, -0.5], [0, 1.2], [-1, 0], [0.3, 0.3]])
    theta = np.repeat([[1.2, -0.4], [-0.2, 1.0]], 30, axis=0)
    arms = rng.permuted(np.tile(np.repeat(np.arange(5), counts), (trials, 1)), axis=1)
    noise = rng.normal(size=arms.shape) if noise_kind == "gaussian" else rng.choice([-1, 1], arms.shape)
    rewards = (KITE[arms] * theta).sum(axis=2) + scales[arms] * noise
    weights = scales**-2 if weighted else np.ones(5)
    moments = ((weights[arms] * rewards)[..., None] * KITE[arms]).sum(axis=1)
    estimates = moments @ np.linalg.inv(KITE.T * (weights * counts) @ KITE)
    failures = np.count_nonzero((estimates @ candidates.T).argmax(axis=1))

    arm_set = adjbai.ArmSet(KITE, candidates=candidates, noise_scales=scales)
    algorithm = {"name": "static", "weights": counts, "weighted": weighted}
    found = adjbai.error_probability(arm_set, theta, 60, algorithm, method=method, noise_kind=noise_kind)
    assert agrees(found, failures, trials)
    assert len(found.recommended) == len(candidates)


@pytest.mark.parametrize("name", [name for name in ABLE if name not in ("gse", "od-linbai")])
def test_the_arms_in_another_order_are_no_harder_as_candidates(name):
    plain, reordered = (
        adjbai.error_probability(arms, [0.8, 0], 120, name, trials=1500, method="plain")
        for arms in (KITE, adjbai.ArmSet(KITE, candidates=KITE[::-1]))
    )
    assert agrees(reordered, plain.failures, plain.trials)


@pytest.mark.parametrize("name", ABLE)
def test_candidates_that_no_arm_resembles_are_found(name):
    """The last coordinate is the same in all candidates, and the arm for the one before is useless."""
    candidates = np.pad(adjbai.family("matchings", n=3), [(0, 0), (0, 2)])
    candidates[:, -1] = 5
    arm_set = adjbai.ArmSet(np.eye(10, 11), candidates=candidates, noise_scales=np.geomspace(0.3, 2, 10))
    found = adjbai.error_probability(arm_set, candidates[4], 4000, name, trials=40, method="plain")
    assert found.recommended[4] > 0.9
    assert len(found.allocation) == 10


@pytest.mark.parametrize(
    "name", ["gse", "od-linbai", "linear-exploration", "peace", "adjacent-p1", "top-two"]
)
def test_a_common_noise_scale_is_the_noise(name):
    def error(arms, noise, **options):
        algorithm = {"name": name} | (options if name in ("top-two", "adjacent-p1") else {})
        return adjbai.error_probability(arms, [1, 0], 200, algorithm, noise, trials=1500, method="plain")

    told = {"caution": 4.0} if name == "adjacent-p1" else {"sigma": 2.0, "ridge": 4.0}
    plain = error(KITE, 2.0, **told)
    assert agrees(error(adjbai.ArmSet(KITE, noise_scales=[2] * 5), 1.0), plain.failures, plain.trials)


@pytest.mark.parametrize("name", ["peace", "peace-xy", "mixed-peace", "p1-peace", "p1-rage"])
@pytest.mark.parametrize("unit", [0.05, 50])
def test_the_unit_of_the_noise_scales_does_not_set_the_phases(name, unit):
    def play(unit):
        arm_set = adjbai.ArmSet(np.eye(4), noise_scales=unit * np.array([1, 2, 1, 0.5]))
        return adjbai.error_probability(arm_set, [0.5, 0.3, 0, -1], 400, name, 1 / unit, trials=2000)

    usual, rescaled = play(1), play(unit)
    assert agrees(rescaled, usual.failures, usual.trials)
    assert rescaled.allocation == pytest.approx(usual.allocation, abs=0.015)


@pytest.mark.parametrize("name", UNABLE)
def test_an_algorithm_that_cannot_recommend_a_candidate_says_why(name):
    with pytest.raises(adjbai.InfeasibleError, match=f"{name} cannot recommend a candidate, because it"):
        adjbai.error_probability(FIEZ, np.eye(4)[0], 100, name)


def test_a_plug_in_must_say_that_it_supports_candidates():
    class Older(adjbai.Algorithm):
        def run(self, bandit, rng):
            return (bandit.play([self.budget // 2] * 2).sums @ self.arm_set.candidates.T).argmax(axis=1)

    class Newer(Older):
        supports_candidates = True

    arm_set = adjbai.ArmSet(np.eye(2), candidates=[[0, 0], [0, 0.5], [0, 1]], noise_scales=[9, 2])
    with pytest.raises(adjbai.InfeasibleError, match="supports_candidates = True"):
        adjbai.error_probability(arm_set, [0, 0.2], 200, Older)
    found = adjbai.error_probability(arm_set, [0, 0.2], 200, Newer, trials=10_000)
    assert stats.binomtest(found.failures, 10_000, stats.norm.cdf(-1)).pvalue > 1e-4


def test_the_check_of_plug_ins_tries_candidates_where_they_are_supported():
    class Older(adjbai.Algorithm):
        def run(self, bandit, rng):
            return bandit.play([self.budget // len(self.arm_set)] * len(self.arm_set)).sums.argmax(axis=1)

    class Mistaken(Older):
        supports_candidates = True

    adjbai.check_algorithm(Older)
    with pytest.raises(AssertionError, match=r"more candidates than arms: .* poor candidate"):
        adjbai.check_algorithm(Mistaken)


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.verify)])
def test_a_step_plug_in_recommends_a_candidate_and_cannot_pull_one(compiled):
    class InTurn(adjbai.Stepwise):
        supports_candidates = True

        def __init__(self, problem, arms=2):
            super().__init__(problem)
            self.arms = arms

        def start(self):
            return np.zeros(2), self.arms

        @staticmethod
        def choose(state, t, rng):
            return t % state[1]

        @staticmethod
        def update(state, arm, reward):
            state[0][arm] += reward

        @staticmethod
        def recommend(state, rng):
            return 2 if state[0][1] > 0 else 0

    InTurn.compiled, arm_set = compiled, adjbai.ArmSet(np.eye(2), candidates=[[0, 0], [0, 0.5], [0, 1]])
    assert adjbai.error_probability(arm_set, [0, 3], 20, InTurn, trials=20).recommended[2] == 1
    with pytest.raises(Exception, match="`choose` must return a row number"):
        adjbai.error_probability(arm_set, [0, 3], 20, {"name": InTurn, "arms": 3}, trials=20)


@pytest.mark.parametrize("algorithm", ["adjacent-bai", {"name": "xy-static", "weighted": False}])
def test_the_worst_drift_is_that_of_the_candidates(algorithm):
    arm_set = adjbai.ArmSet(KITE[:4], candidates=adjbai.family("circle", K=5), noise_scales=[0.2, 1, 2, 0.5])

    def constant(kind, **keys):
        theta = adjbai.environment(kind, arm_set, 10_000, 0.05, algorithm, **keys)[0]
        assert adjbai.paper.min_gap(arm_set, theta).gap == pytest.approx(0.05)
        return adjbai.exact_constant(arm_set, theta, 10_000, algorithm)

    others = [constant("switch", amplitude=0.8, direction=list(one)) for one in KITE.tolist()]
    assert constant("worst-drift") <= min(constant("stationary"), constant("hard-pair"), *others)


def test_rounding_alone_does_not_lift_candidates_out_of_the_span():
    arms = np.array([[1.0, 0, 1], [0, 1, 1]])
    candidates = (np.random.default_rng(0).normal(size=(12, 2)) @ arms).round(5)
    found = adjbai.complexity(adjbai.ArmSet(arms, candidates=candidates), 1)
    assert found == pytest.approx(
        adjbai.complexity(adjbai.ArmSet(np.eye(2), candidates=candidates[:, :2]), 1), 1e-3
    )


@pytest.mark.parametrize(
    "options, message",
    [
        ({"candidates": np.eye(3)}, "candidates 0 and 2 .* no combination of the arms"),
        ({"candidates": np.eye(2)}, "2 coordinates, and the arms 3"),
        ({"candidates": [[1, 0, 0]]}, "one distinct candidate"),
        ({"noise_scales": [1, 2, 3]}, "each of the 2 arms, not 3"),
        ({"noise_scales": [1, 0]}, "positive"),
        ({"noise_scales": [1, np.nan]}, "NaN"),
        ({"noise_scales": [1, 1e7]}, "at most 1,000,000 times"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(adjbai.InputError, match=message):
        adjbai.ArmSet(np.eye(2, 3), **options)


def test_nothing_drops_the_candidates_or_the_scales_silently():
    assert adjbai.complexity(PAIR, 1, tolerance=0) == pytest.approx(16)
    assert adjbai.ArmSet(FIEZ).fingerprint == FIEZ.fingerprint != adjbai.ArmSet(np.eye(4)).fingerprint
    with pytest.raises(adjbai.InputError, match="has candidates too"):
        adjbai.paper.hard_pair(FIEZ, 100, 0.1)
    with pytest.raises(adjbai.InputError, match="has noise scales too"):
        adjbai.Experiment(PAIR, 100)
    with pytest.raises(adjbai.InfeasibleError, match="bernoulli rewards take their spread"):
        adjbai.error_probability(PAIR, [0.5, 0.4], 100, noise_kind="bernoulli")
