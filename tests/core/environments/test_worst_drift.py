import numpy as np
import pytest
from scipy.optimize import differential_evolution
from scipy.stats import binom

import adjbai
from adjbai.core.adversary.worst_drift.search import Search
from adjbai.core.bandit.instance import Instance
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.estimation.importance.contest import exact_exponent
from adjbai.core.estimation.plain import PlainTally
from adjbai.core.geometry.families import FAMILIES
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.estimate import as_algorithm
from adjbai.core.simulation.progress import Progress, Trials
from tests.cells import Stages, simulation

KITE = np.array([[1, 0], [0, 1], [-0.9, 0.2], [0.1, -0.3]])
ARC = FAMILIES["arc"](K=7, span=4.0)
GAUSSIAN = FAMILIES["gaussian"](K=7, d=3, seed=2)
LEAST_SQUARES = {"name": "static", "order": "independent", "estimator": "ls"}


def segments(instance):
    sequence = instance.sequence
    return sequence.base + sequence.profile @ sequence.directions


def least_exponent(cell):
    """By differential evolution over the mean, the first θ and the split, with the general exact exponent."""
    arm_set, budget, dimension = cell.cell.arm_set, cell.cell.budget, cell.cell.arm_set.arms.shape[1]

    def exponent(point):
        mean, first, rounds = point[:dimension], point[dimension:-1], round(point[-1] * budget)
        rewards = np.sort(arm_set.arms[arm_set.graph.vertices] @ mean)
        mean = mean * cell.cell.delta / (rewards[-1] - rewards[-2])
        first = first / max(np.linalg.norm(first), 1)
        second = (budget * mean - rounds * first) / (budget - rounds)
        if second @ second > 1:
            return budget + second @ second
        sequence = ThetaSequence(
            second, np.array([first - second]), np.eye(2, 1), np.r_[rounds, budget - rounds]
        )
        found = exact_exponent(Instance(arm_set, sequence, cell.cell.environment.noise), cell.plan)
        return budget if np.isnan(found) else found

    bounds = [(-1, 1)] * 2 * dimension + [(0.01, 0.99)]
    return differential_evolution(exponent, bounds, popsize=10, maxiter=60, tol=0, polish=False, rng=0).fun


@pytest.mark.parametrize(
    "arms, delta, algorithm, noise",
    [
        (KITE, 0.2, "adjacent-bai", 1.0),
        (KITE, 0.3, "g-bai", 0.5),
        (ARC, 0.15, "uniform", 0.5),
        (np.eye(3), 0.5, "adjacent-bai", 1.0),
    ],
)
def test_a_global_optimiser_finds_nothing_worse(arms, delta, algorithm, noise):
    cell = simulation(arms, "worst-drift", 100_000, delta, algorithm, noise=noise)
    found, other = exact_exponent(cell.instances[0], cell.plan), least_exponent(cell)
    assert found < other * 1.01
    assert other < found * 1.05  # or the optimiser would be too weak to show anything


@pytest.mark.parametrize(
    "algorithm", ["adjacent-bai", "g-bai", "uniform", pytest.param("oracle", marks=pytest.mark.verify)]
)
@pytest.mark.parametrize("arms", [KITE, ARC, GAUSSIAN, np.eye(4)])
def test_no_built_in_kind_within_the_ball_is_worse(arms, algorithm):
    def facts(kind, **keys):
        return simulation(arms, kind, 20_000, 0.04, algorithm, **keys).facts

    others = [facts("stationary"), facts("switch", amplitude=0.3, at=0.2), facts("switch", amplitude=0.75)]
    others += [] if algorithm == "oracle" else [facts("hard-pair")]
    least = min(one.predicted_constant for one in others if one.theta_norm <= 1)
    assert facts("worst-drift").predicted_constant <= least


def test_the_oracle_can_fare_worst_where_the_gaps_are_uneven():
    """The shortest means, and those with equal gaps, leave the constant at 0.78."""
    arms = [[-0.74, 0.12, -0.16], [-0.13, -0.06, -0.59], [-0.07, -0.25, 0.97], [0.07, -0.1, -0.08]]
    arms += [[-0.19, -0.31, -0.11], [0.14, -0.07, 0.28], [-0.06, 0.01, 0.45], [0.16, -0.15, -0.05]]
    rows = [[-0.0074, 0.0901, -0.9756], [-0.1411, -0.3802, 0.9137]]
    uneven = simulation(arms, "custom", 20_000, 0.02, "oracle", noise=0.5, theta=rows).facts
    assert uneven.theta_norm < 1.001
    assert uneven.predicted_constant < 0.65
    worst = simulation(arms, "worst-drift", 20_000, 0.02, "oracle", noise=0.5).facts
    assert worst.predicted_constant < uneven.predicted_constant * 1.01


def test_an_uneven_split_on_the_circle_is_no_worse():
    arms, rows = FAMILIES["circle"](K=16), [[-0.5, 0.866]] + [[-0.1908, -0.9816]] * 4
    uneven = simulation(arms, "custom", 40_000, 0.05, theta=rows).facts
    assert uneven.theta_norm < 1.001
    assert simulation(arms, "worst-drift", 40_000, 0.05).facts.predicted_constant < uneven.predicted_constant


@pytest.mark.parametrize(
    "algorithm, keys",
    [
        ("adjacent-bai", {"noise_kind": "bernoulli", "baseline": 0.3}),
        ("adjacent-bai", {"noise_kind": "bernoulli"}),
        ("g-bai", {"noise_kind": "rademacher"}),
        pytest.param("adjacent-bai", {"noise": 0.0}, marks=pytest.mark.verify),
        ("adjacent-blocked", {}),
        (LEAST_SQUARES, {}),
    ],
)
def test_without_importance_sampling_it_errs_no_less_than_other_kinds(algorithm, keys):
    def estimate(kind, **more):
        cell = simulation(KITE, kind, 300, 0.08, algorithm, **keys, **more)
        return cell.finish(Trials(count=10_000)).estimate

    worst = estimate("worst-drift")
    assert worst.failures > 0
    assert worst.log_error_high > estimate("stationary").log_error_low
    assert worst.log_error_high > estimate("switch", amplitude=0.15).log_error_low


def test_it_is_no_milder_than_no_drift_where_noise_drowns_the_drift():
    budget = round(100 * adjbai.complexity(GAUSSIAN, 0.05))
    cells = [simulation(GAUSSIAN, kind, budget, 0.05, noise=5) for kind in ("worst-drift", "stationary")]
    worst, calm = (cell.finish(Trials(precision=0.02)).estimate for cell in cells)
    assert worst.log_error_high > calm.log_error_low
    assert cells[0].facts.predicted_constant < cells[1].facts.predicted_constant


def test_rare_successes_are_worst_where_they_are_least_rare():
    """A success's variance grows with its probability, so both arms rise as far as the ball allows."""
    cell = simulation(np.eye(2), "worst-drift", 1000, 0.002, noise_kind="bernoulli", baseline=0.1)
    assert cell.instances[0].sequence.mean == pytest.approx([0.0717, 0.0697], abs=2e-4)


@pytest.mark.parametrize("algorithm", ["g-bai", "peace-xy"])
@pytest.mark.parametrize("unit", [1, 1e6])
def test_one_search_serves_every_budget_and_keeps_the_bounds(algorithm, unit, monkeypatch):
    searches, search = [], Search.against_design
    monkeypatch.setattr(Search, "against_design", lambda *given: searches.append(1) or search(*given))
    arm_set, environment = adjbai.ArmSet(KITE * [1, unit]), Environment.parse(Component("worst-drift", {}))
    budgets = [10**9, 10_001, 37] + [2, 3] * (algorithm == "g-bai")
    cells = [Stages(Cell(arm_set, budget, 0.3, as_algorithm(algorithm), environment)) for budget in budgets]
    assert len(searches) == 1
    for budget, cell in zip(budgets, cells, strict=True):
        for instance, limit in zip(cell.instances, cells[0].instances, strict=True):
            assert instance.ranking.gap == pytest.approx(0.3, rel=1e-7)
            assert instance.sequence.largest_norm <= 1 + 1e-9
            assert instance.sequence.mean == pytest.approx(limit.sequence.mean, abs=1e-12)
            assert instance.sequence.lengths == pytest.approx(limit.sequence.lengths * budget / 1e9, abs=1)


def test_a_gap_that_only_a_sharp_vertex_allows():
    arms = [[1, 0], [-0.5, 0.3], [-0.55, 0.1], [-0.55, -0.1], [-0.5, -0.3]]
    assert simulation(arms, "worst-drift", 1000, 1.4).instances[0].ranking.best == 0
    with pytest.raises(adjbai.InfeasibleError, match=r"use a delta below 1\.5$"):
        simulation(arms, "worst-drift", 1000, 1.6)


def test_an_adaptive_algorithm_meets_both_orders_and_a_misleading_opening():
    cell = simulation(np.eye(5), "worst-drift", 4000, 0.1, "peace-xy")
    drift, swapped, reversal, late_reversal, rival_ahead = map(segments, cell.instances)
    (against_algorithm_1,) = simulation(np.eye(5), "worst-drift", 4000, 0.1).instances
    assert drift == pytest.approx(segments(against_algorithm_1))
    assert swapped == pytest.approx(drift[::-1])
    assert late_reversal == pytest.approx(reversal[::-1])
    best, rival, _ = cell.instances[2].ranking
    assert (reversal[0].argmin(), rival_ahead[0].argmax()) == (best, rival)
    assert cell.finish(Trials(count=200)).estimate.error == 1
    assert (cell.facts.gap, cell.facts.theta_norm) == pytest.approx((0.1, 1))
    assert cell.facts.within_assumptions
    assert np.isnan(cell.facts.predicted_constant)


@pytest.mark.parametrize("sequences", [1, 2, 5])
def test_the_interval_of_the_largest_of_equal_errors_covers_it(sequences):
    """The interval of equal tallies is each one's own, and it depends on the most failures alone."""
    trials, error, failures = 2000, 0.2, np.arange(300, 520)
    estimates = [
        Progress("plain", 1, 1, (PlainTally(trials, count),) * sequences).estimate for count in failures
    ]
    covers = [one.log_error_low <= np.log(error) <= one.log_error_high for one in estimates]
    most = (
        binom.cdf(failures, trials, error) ** sequences - binom.cdf(failures - 1, trials, error) ** sequences
    )
    assert 0.95 <= most @ covers < 0.965


@pytest.mark.parametrize("delta", [1e-7, 1e-8, 1e-10])
@pytest.mark.parametrize("algorithm", ["adjacent-bai", "g-bai"])
@pytest.mark.parametrize("kind, constant", [("stationary", 1 / 2), ("worst-drift", 1 / 3)])
def test_the_exact_constant_keeps_its_digits_at_a_tiny_gap(delta, algorithm, kind, constant):
    """On the basis, the worst drift adds half as much variance again as the noise has."""
    facts = simulation(np.eye(3), kind, 20_000, delta, algorithm).facts
    assert facts.predicted_constant == pytest.approx(constant, rel=1e-3)
