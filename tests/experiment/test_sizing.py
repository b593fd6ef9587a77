import itertools
import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import adjbai
from adjbai import InputError
from adjbai.experiment.inference.decision import Look, decide
from adjbai.experiment.inference.estimators import OwnMeans
from adjbai.experiment.inference.least_squares import summarise
from adjbai.experiment.logs.rounds import Log
from adjbai.experiment.planning.hard_cases import worst_swing
from adjbai.experiment.planning.simulated_size import least_budget
from benchmarks import power

linear_budget = partial(adjbai.budget, noise=1, assume_linear=True)


@pytest.mark.parametrize("error", [0.2, 0.05, 1e-12])
def test_two_arms_need_what_the_textbook_says(error):
    size = linear_budget(np.eye(2), 0.05, error)
    assert size.theorem == pytest.approx(36 * 4 / 0.05**2 * math.log(1 / error), abs=2)
    exact = 4 * (stats.norm.isf(error) / 0.05) ** 2
    for needed in size.simulated.values():
        assert exact <= needed.stationary <= 1.05 * exact + 2
        assert needed.stationary < needed.worst_drift < size.theorem


def test_the_budget_under_drift_gives_the_error_round_by_round():
    delta, rounds = 0.2, linear_budget(np.eye(2), 0.2, 0.1).simulated["adjacent"].worst_drift
    swing = np.repeat([1, -1], rounds // 2)  # both arms together, as far as the bound allows
    rng, trials = np.random.default_rng(0), 20_000
    signs = rng.permuted(np.tile(np.repeat([1, -1], rounds // 2), (trials, 1)), axis=1)
    rewards = signs * delta / 2 + swing + rng.normal(size=signs.shape)
    assert np.mean((signs * rewards).sum(axis=1) < 0) == pytest.approx(0.1, abs=0.01)


def test_each_design_is_sized_for_its_own_hardest_edge():
    crowded = np.array([[1, 0], [0, 1]] + [[1 - step, step] for step in np.linspace(1e-4, 8e-4, 8)])
    size = linear_budget(adjbai.ArmSet(crowded, tolerance=0), 0.05, 0.01)
    ratio = size.simulated["uniform"].stationary / size.simulated["adjacent"].stationary
    assert ratio == pytest.approx((1 / 0.9 + 1 / 0.1) / 4, rel=0.03)


def test_units_do_not_matter():
    arms = np.array([[1, 0], [0, 1], [-1, 0.2]])
    plain, scaled = linear_budget(arms, 0.1), linear_budget(arms * 40, 0.1 * 0.03, noise=0.03)
    assert scaled.theorem == pytest.approx(plain.theorem, rel=1e-4)
    assert scaled.simulated["g"].worst_drift == pytest.approx(plain.simulated["g"].worst_drift, rel=0.04)


def test_the_unit_of_one_feature_does_not_matter():
    arms = np.array([[1, 0], [0, 1], [-1, 0.2], [0.1, -0.3]])
    plain, scaled = (linear_budget(adjbai.ArmSet(arms * [unit, 1]), 0.1).simulated for unit in (1, 100))
    for design, needed in plain.items():
        assert scaled[design].stationary == pytest.approx(needed.stationary, rel=0.04)
        assert scaled[design].worst_drift == pytest.approx(needed.worst_drift, rel=0.04)


def test_a_cycle_as_large_as_the_noise_doubles_the_rounds_of_a_factorial():
    table = pd.DataFrame(itertools.product("sl", "xyz", "rg"), columns=["size", "image", "hue"])
    for needed in linear_budget(table, 0.01, noise=0.3).simulated.values():
        assert needed.worst_drift == pytest.approx(2 * needed.stationary, rel=0.05)


def test_no_direction_of_drift_is_worse_where_arms_cannot_swing_together():
    arms, weights = np.array([[1, 0], [0, 1], [-1, 0.2], [0.1, -0.3]]), np.full(4, 0.25)
    influence = arms @ np.linalg.solve(arms.T @ arms / 4, arms[0] - arms[3])
    angles = np.linspace(0, np.pi, 20_001)
    swings = arms @ [np.cos(angles), np.sin(angles)]
    worst = (swings / np.abs(swings).max(axis=0) * influence[:, None]).var(axis=0).max()
    found = arms @ worst_swing(adjbai.ArmSet(arms), weights, influence)
    assert np.abs(found).max() == pytest.approx(1)
    assert (found * influence).var() == pytest.approx(worst, rel=1e-3)


def test_the_worst_drift_does_not_depend_on_the_order_of_the_arms():
    arms, rng = np.array(list(itertools.product([-0.5, 0.5], repeat=4))), np.random.default_rng(0)
    weights, influence = np.full(len(arms), 1 / len(arms)), arms @ (arms[0] - arms[1]) / 3
    expected = worst_swing(adjbai.ArmSet(arms), weights, influence)
    for order in (rng.permutation(len(arms)) for _ in range(8)):
        found = worst_swing(adjbai.ArmSet(arms[order]), weights, influence[order])
        assert found == pytest.approx(expected, abs=1e-6)


def test_the_budget_serves_whichever_arm_is_best():
    rng = np.random.default_rng(1)
    arms = adjbai.ArmSet(rng.normal(size=(15, 4)))
    rounds = linear_budget(arms, 0.1).simulated["adjacent"].stationary
    information = rounds * (arms.arms.T * arms.design("adjacent").weights) @ arms.arms
    errors = rng.multivariate_normal(np.zeros(4), np.linalg.inv(information), 20_000)
    for best in arms.graph.vertices:
        leads = arms.arms[best] - np.delete(arms.arms, best, axis=0)
        theta = optimize.linprog(leads.sum(axis=0), -leads, [-0.1] * len(leads), bounds=(None, None)).x
        assert np.mean(((theta + errors) @ arms.arms.T).argmax(axis=1) != best) < 0.058


def test_theorem_2_is_the_papers_figure_in_its_setting():
    angles = np.arange(6) * np.pi / 3
    hexagon = np.column_stack([np.cos(angles), np.sin(angles)])
    # Equal weights give A = I/2, and each of a vertex's two edges has length 1.
    assert linear_budget(hexagon, 0.1).theorem == pytest.approx(
        36 * 2 / 0.1**2 * math.log(2 / 0.05), rel=1e-4
    )


@pytest.mark.verify
def test_the_budget_to_decide_decides():
    arms, rng = adjbai.ArmSet(np.eye(3)), np.random.default_rng(0)
    played = adjbai.assign(arms, linear_budget(arms, 0.3).to_decide, seed=0).arm.cat.codes.to_numpy()
    logs = ({"arm": played, "reward": rng.normal(0.3 * (played == 0))} for _ in range(1000))
    assert 0.72 < np.mean([adjbai.analyze(arms, log, final=True).decided for log in logs]) < 0.92


def test_what_cannot_be_simulated_is_said():
    narrow = linear_budget(np.eye(2), 1e-6)
    assert narrow.simulated["adjacent"].stationary is None
    assert "not simulated" in narrow.notes[0]


@pytest.mark.parametrize("bad", [{"delta": 0}, {"error": 5}, {"error": 0}, {"noise": -1}, {"delta": 1e-200}])
def test_bad_numbers_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        linear_budget(np.eye(2), **{"delta": 0.1} | bad)


@pytest.mark.parametrize("threshold", [2, 38, 5000, 10**9])
@pytest.mark.parametrize("guess", [0.1, 700, 1e12])
def test_the_search_finds_even_a_step(threshold, guess):
    found = least_budget(lambda budget: 0.0 if budget < threshold else -3.1, 0.05, guess)
    assert threshold <= found <= threshold * 1.01


@pytest.mark.parametrize("arms", [2, 5])
def test_the_default_is_sized_as_unrelated_arms_are(arms):
    doses = pd.DataFrame({"name": list("abcde")[:arms], "dose": np.arange(arms) ** 2 + 0.5})
    default, unrelated = adjbai.budget(doses, 0.1, noise=1), linear_budget(np.eye(arms), 0.1)
    assert default.to_decide == unrelated.to_decide
    assert default.theorem == pytest.approx(unrelated.theorem, rel=1e-4)
    assert vars(default.simulated["adjacent"]) == pytest.approx(
        vars(unrelated.simulated["adjacent"]), rel=0.04
    )
    assert default.to_decide_if_linear == linear_budget(doses, 0.1).to_decide


@pytest.mark.parametrize(("arms", "baseline", "delta"), [(2, 0.005, 0.0025), (2, 0.9, 0.05), (6, 0.1, 0.03)])
def test_a_baseline_gives_the_promised_power(arms, baseline, delta):
    pulls = adjbai.budget(np.eye(arms), delta, baseline=baseline).to_decide // arms
    rng, decided = np.random.default_rng(0), []
    for _ in range(2000):
        successes = rng.binomial(pulls, baseline + delta * (np.arange(arms) == 0)).astype(float)
        samples = summarise(Log(np.arange(arms), None, successes, np.full(arms, pulls)))
        decided.append(decide(OwnMeans(arms, samples), samples, Look(0.05, 1, False, pulls)).reached)
    assert np.mean(decided) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(
    ("given", "message"),
    [({}, "--baseline.*--noise"), ({"baseline": 10}, "rates"), ({"baseline": 0.1, "noise": 1}, "give it or")],
)
def test_the_noise_is_never_assumed(given, message):
    with pytest.raises(InputError, match=message):
        adjbai.budget(np.eye(2), 0.01, **given)


def test_a_tiny_lead_is_sized_by_the_normal_formula():
    exact = 4 * ((stats.norm.isf(0.0225) + stats.norm.ppf(0.8)) / 1e-8) ** 2
    assert adjbai.budget(np.eye(2), 1e-8, noise=1).to_decide == pytest.approx(exact, rel=1e-4)


def test_covariates_shrink_the_size_as_less_noise_would():
    adjusted = adjbai.budget(np.eye(3), 0.1, noise=1, correlation=0.6)
    assert adjusted.to_decide == adjbai.budget(np.eye(3), 0.1, noise=0.8).to_decide
    rates = [adjbai.budget(np.eye(2), 0.01, baseline=0.1, correlation=one).to_decide for one in (0.6, 0)]
    assert rates[0] / rates[1] == pytest.approx(0.64, abs=0.02)


def test_skew_and_a_far_largest_reward_each_cost_rounds():
    size = partial(adjbai.budget, pd.DataFrame({"name": list("abc"), "dose": [10, 20, 30]}), 0.02, noise=0.6)
    sizes = [size(), size(nonzero_share=0.05), size(nonzero_share=0.05, max_reward=200)]
    assert sizes[0].to_decide < sizes[1].to_decide < sizes[2].to_decide
    assert sizes[0].to_decide_if_linear < sizes[1].to_decide_if_linear < sizes[2].to_decide_if_linear
    assert adjbai.budget(np.eye(2), 1, noise=1, nonzero_share=0.01).to_decide > 2 * 100 / 0.01


@pytest.mark.verify
def test_revenue_gets_the_promised_power():
    noise, runs = math.sqrt(0.06 * math.e**2 - 0.06**2 * math.e), 600
    rounds = adjbai.budget(np.eye(2), 0.01 * math.exp(0.5), noise=noise, nonzero_share=0.055).to_decide
    least, most = stats.binom.ppf(1e-3, runs, 0.8), stats.binom.isf(1e-3, runs, 0.85)
    assert least <= runs * power.power_at_the_budget(power.sales, rounds, runs) <= most


@pytest.mark.parametrize(
    "bad",
    [{"correlation": 1}, {"correlation": np.nan}, {"nonzero_share": 5}, {"max_reward": 0.1}],
    ids=str,
)
def test_bad_refinements_are_refused(bad):
    with pytest.raises(InputError, match="must be"):
        adjbai.budget(np.eye(2), 0.1, noise=1, **bad)
