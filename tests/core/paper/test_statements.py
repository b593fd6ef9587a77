from itertools import combinations

import numpy as np
import pytest
from scipy.special import log_ndtr, logsumexp
from scipy.stats import norm

from adjbai import ArmSet, InputError, adjacency, error_probability, paper, round_design
from adjbai.core.geometry import families
from tests.oracles.design import differences, sdp_value, separation_program, worst_variance

SETS = {
    "two arms": np.eye(2),
    "basis": np.eye(4),
    "arc": families.arc(9, 1.5 * np.pi),
    "cube with its centre and a copy": np.vstack([families.cube(3), np.zeros(3), families.cube(3)[0]]),
    "gaussian": families.gaussian(12, 3),
    "flat": families.top_k(5, 2),
}


@pytest.fixture(params=SETS, scope="module")
def arm_set(request):
    return ArmSet(SETS[request.param])


def random_theta(arm_set, seed):
    return np.random.default_rng(seed).normal(size=arm_set.arms.shape[1])


def test_eq_7_measures_the_gap_to_vertices_only():
    arms = [[0, 0], [1, 0], [0.99, 0], [0, 1]]
    assert paper.min_gap(arms, [[3, 1], [-1, 0]]) == pytest.approx((1, 3, 0.5))


def test_lemma_1_a_vertex_is_beaten_exactly_when_a_neighbour_beats_it(arm_set):
    for seed in range(20):
        theta = random_theta(arm_set, seed)
        rewards = np.vecdot(arm_set.arms, theta)
        for vertex in arm_set.graph.vertices:
            found = paper.better_neighbour(arm_set, theta, vertex)
            assert (found is None) == (rewards[vertex] == rewards.max())
            assert found is None or (
                rewards[found] > rewards[vertex] and found in arm_set.graph.neighbours(vertex)
            )


def test_eq_11_and_14_order_the_complexities(arm_set):
    adjacent, xy, g = (h(arm_set, 0.5) for h in (paper.h_adjacent, paper.h_xy, paper.h_g))
    assert g == pytest.approx(arm_set.design("g").value / 0.25)
    assert adjacent <= xy * (1 + 1e-7) and xy <= 4 * g * (1 + 1e-7)


@pytest.mark.parametrize("count", [4, 32, 1000])
def test_eq_15_the_ratio_vanishes_on_a_crowded_circle(count):
    arms = families.circle(count)
    assert paper.h_adjacent(arms, 0.1) / paper.h_g(arms, 0.1) == pytest.approx(4 * np.sin(np.pi / count) ** 2)
    assert paper.h_xy(arms, 0.1) == pytest.approx(800)


def test_lemmas_4_and_7_the_closed_form_is_exact_on_edges_and_a_floor_elsewhere(arm_set):
    weights = np.random.default_rng(0).dirichlet(np.ones(len(arm_set)))
    vertices = arm_set.graph.vertices
    for pair in combinations(vertices, 2):
        solved = paper.separation(arm_set, weights, pair, 0.1)
        closed = paper.separation_bound(arm_set, weights, pair, 0.1)
        assert solved == pytest.approx(
            separation_program(arm_set.arms, vertices, weights, pair, 0.1), rel=1e-5
        )
        if pair[1] in arm_set.graph.neighbours(pair[0]):
            assert solved == pytest.approx(closed, rel=1e-7)
        else:
            assert solved > closed * 1.01


def test_lemma_3_f_is_4_over_h_and_no_other_design_exceeds_it(arm_set):
    f = paper.least_separation(arm_set, 0.1)
    assert f == pytest.approx(4 / paper.h_adjacent(arm_set, 0.1), rel=1e-7)
    for weights in np.random.default_rng(0).dirichlet(np.ones(len(arm_set)), size=3):
        inner = paper.least_separation(arm_set, 0.1, weights)
        assert inner == pytest.approx(
            0.04
            / worst_variance(
                arm_set.coordinates, weights, differences(arm_set.coordinates, arm_set.graph.edges)
            )
        )
        assert inner < f


def test_a_hair_thin_edge_is_solved_or_refused_but_never_missed():
    for bend in 10.0 ** -np.arange(1, 10):
        arms = families.cube(3)
        arms[0, 0] -= bend
        graph = adjacency(arms)
        for pair in graph.edges:
            try:
                solved = paper.separation(ArmSet(arms, graph), np.ones(8), pair, 1)
            except InputError as error:
                assert bend < 1e-3 and "too thin" in str(error)
            else:
                assert solved == pytest.approx(
                    paper.separation_bound(ArmSet(arms, graph), np.ones(8), pair, 1)
                )


@pytest.mark.parametrize("budget", [200, 201])
def test_the_hard_pair_is_feasible_and_its_divergence_gives_theorem_1(arm_set, budget):
    rounded = paper.hard_pair(arm_set, budget, 0.1).shares
    for shares in (None, rounded, np.arange(1, len(arm_set) + 1)):
        pair = paper.hard_pair(arm_set, budget, 0.1, shares)
        for theta, best in [(pair.first, pair.best), (pair.second, pair.rival)]:
            rewards = arm_set.arms @ theta.mean(axis=0)
            assert theta.shape == (budget, arm_set.arms.shape[1])
            assert rewards[best] - np.sort(rewards[arm_set.graph.vertices])[-2] == pytest.approx(0.1)
        divergence = paper.kl_divergence(arm_set, pair.first, pair.second, pair.shares)
        cost = paper.separation_bound(arm_set, pair.shares, (pair.best, pair.rival), 0.1)
        assert divergence == pytest.approx(budget**2 / (2 * np.ceil(budget / 2)) * cost, rel=1e-6)
        # The default keeps the design's edge, which rounding can leave with 90% of the greatest variance.
        kept = 0.9 if shares is None else 1
        assert -np.log(4) - kept * divergence >= paper.log_lower_bound(arm_set, budget, 0.1) - 1e-4


def test_lemma_2_the_divergence_is_the_mean_log_likelihood_ratio():
    random, arms = np.random.default_rng(0), SETS["gaussian"]
    first, second = random.normal(size=(2, 6, 3))
    shares = random.dirichlet(np.full(12, 0.3), size=6)
    pulled = np.array([random.choice(12, 100_000, p=row) for row in shares])
    means, other = (np.vecdot(arms[pulled], theta[:, None]) for theta in (first, second))
    rewards = random.normal(means, 0.5)
    ratios = (norm.logpdf(rewards, means, 0.5) - norm.logpdf(rewards, other, 0.5)).sum(axis=0)
    found = paper.kl_divergence(arms, first, second, shares, noise=0.5)
    assert found == pytest.approx(ratios.mean(), abs=4 * ratios.std() / np.sqrt(100_000))


@pytest.mark.parametrize("name", ["two arms", "arc"])
def test_lemma_2_and_theorem_1_lie_under_the_simulated_error(name):
    arm_set = ArmSet(SETS[name])
    budget = round(paper.h_adjacent(arm_set, 0.1))
    pair = paper.hard_pair(arm_set, budget, 0.1)
    worse = max(error_probability(arm_set, theta).log_error_low for theta in (pair.first, pair.second))
    assert worse > -np.log(4) - paper.kl_divergence(arm_set, pair.first, pair.second, pair.shares)


def test_the_bounds_have_the_papers_constants():
    arms = np.eye(3)  # H = 600 at Δ = 0.1
    assert paper.log_lower_bound(arms, 6000, 0.1) == pytest.approx(np.log(1 / 4) - 40)
    assert paper.log_lower_bound(arms, 6000, 0.1, noise=2) == pytest.approx(np.log(1 / 4) - 10)
    assert paper.log_upper_bound(arms, 21_600, 0.1) == pytest.approx(np.log(2) - 1)
    assert paper.log_upper_bound(2 * arms, 21_600, 0.1, noise=2) == pytest.approx(np.log(2) - 1 / 4)
    pyramid = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0], [0, 0, 1]])
    any_best, corner = (paper.log_upper_bound(pyramid, 100, 0.1, best) for best in (None, 0))
    assert any_best - corner == pytest.approx(np.log(4 / 3))


def test_theorem_2_lies_over_the_simulated_error_where_it_says_something():
    theta, budget = [[0.8, 0.6], [-0.6, -0.8]], 20_000
    bound = paper.log_upper_bound(np.eye(2), budget, 0.2)
    assert error_probability(np.eye(2), theta, budget).log_error_high < bound < -5


def log_mgf(errors, rate):
    return logsumexp(rate * errors) - np.log(len(errors))


@pytest.mark.parametrize("segments", [2, 60])
def test_lemma_5_the_error_is_unbiased_and_sub_gaussian(arm_set, segments):
    theta = np.random.default_rng(0).normal(size=(segments, arm_set.arms.shape[1]))
    theta /= np.linalg.norm(theta, axis=1, keepdims=True)
    counts = round_design(arm_set.design("adjacent").weights, 60)
    direction = np.subtract(*arm_set.arms[arm_set.graph.edges[0]])
    errors = paper.estimation_errors(arm_set, counts, direction, theta, trials=20_000)
    scale = paper.subgaussian_scale(arm_set, counts, direction)
    assert scale == pytest.approx(3 * np.sqrt(worst_variance(arm_set.arms, counts, direction[None])))
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(len(errors))
    assert errors.std() > 0.98 * scale / 3  # the noise alone gives this much
    for rate in np.array([-6, -1, 1, 6]) / scale:
        assert log_mgf(errors, rate) <= (rate * scale) ** 2 / 2


def test_lemma_5_fails_without_its_bound_on_theta():
    arguments = np.eye(2), [50, 50], [1, -1]
    errors = paper.estimation_errors(*arguments, [[5, 5], [-5, -5]], trials=20_000)
    assert errors.std() == pytest.approx(0.2 * np.sqrt(1 + 25 * 100 / 99), rel=0.02)
    assert paper.subgaussian_scale(*arguments) < errors.std()
    assert paper.subgaussian_scale(*arguments, theta_norm=np.hypot(5, 5)) > errors.std()


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("seed", range(3))
def test_proposition_1_the_neighbours_decide_the_stationary_complexity(arm_set, seed):
    theta = random_theta(arm_set, seed)
    leads = arm_set.arms[np.argmax(arm_set.arms @ theta)] - arm_set.arms
    leads = leads[leads.any(axis=1)]
    directions = leads / (leads @ theta)[:, None]
    design, size = paper.oracle_design(arm_set, theta), np.abs(directions).max()
    assert design.value == pytest.approx(paper.stationary_complexity(arm_set, theta), rel=1e-7)
    assert design.value == pytest.approx(worst_variance(arm_set.arms, design.weights, directions))
    assert design.value == pytest.approx(size**2 * sdp_value(arm_set.arms, directions / size), rel=1e-3)


def test_the_oracles_design_is_what_the_oracle_plays_on_rounded_arms():
    arms = families.circle(32).round(5)
    played = error_probability(arms, arms[1] / 2, 10**6, "oracle", trials=10).allocation
    np.testing.assert_allclose(paper.oracle_design(arms, arms[1] / 2).weights, played, atol=1e-4)


def test_the_oracle_algorithm_attains_proposition_1s_exponent():
    arms, theta, budget = families.soare(5, 0.3), np.eye(5)[0], 20_000
    ideal = log_ndtr(-np.sqrt(budget / paper.stationary_complexity(arms, theta)))
    oracle, adjacent = (error_probability(arms, theta, budget, name) for name in ("oracle", "adjacent-bai"))
    assert ideal - 0.1 < oracle.log_error < ideal + np.log(5) + 0.1  # between one neighbour and all five
    assert oracle.log_error < 2 * adjacent.log_error


SQUARE = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1], [0, 0]])


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (paper.h_g, [0], "delta must be a positive number"),
        (paper.min_gap, [[1, 0]], "tied"),
        (paper.oracle_design, [[1, 0]], "tied"),
        (paper.stationary_complexity, [[1, 2, 3]], "3 coordinates"),
        (paper.better_neighbour, [[1, 2], 4], "not a vertex"),
        (paper.better_neighbour, [[1, 2], 5], "no arm 5"),
        (paper.log_upper_bound, [3, 0.1], "T ≥ d² = 4"),
        (paper.hard_pair, [10**9, 0.1], "too many numbers"),
        (paper.hard_pair, [10, 0.1, [1, 1]], "each of 5 arms"),
        (paper.kl_divergence, [np.ones((2, 2)), np.ones((3, 2)), np.ones(5)], "equally many"),
        (paper.separation, [np.ones(5), (1, 1), 0.1], "two different vertices"),
        (paper.separation, [[1, 0, 0, 1, 1], (0, 1), 0.1], "span 1 of 2"),
        (paper.separation_bound, [[1, 1, 1, 1, -1], (0, 1), 0.1], "negative"),
        (paper.subgaussian_scale, [np.full(5, 0.2), [1, 0]], "whole numbers"),
        (paper.estimation_errors, [[9, 0, 0, 0, 0], [1, 0], [1, 2]], "no combination"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(SQUARE, *arguments)
