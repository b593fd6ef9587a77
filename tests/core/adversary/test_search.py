"""The adversary keeps to its bounds, and finds sequences whose harm is known exactly."""

import json
from itertools import product

import numpy as np
import pytest
import xarray as xr

import adjbai
from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.search.state import Job, SearchState
from adjbai.core.geometry.families import arc, basis, soare, sphere
from adjbai.core.simulation.attacks import run_job
from adjbai.core.simulation.progress import Trials
from tests.cells import simulation
from tests.oracles.step_plugins import InTurn


class RandomPulls(InTurn):
    @staticmethod
    def choose(state, t, rng):
        return int(3 * rng.random())


def min_gap(arms, theta):
    means = np.sort(arms @ np.atleast_2d(theta).mean(axis=0))
    return means[-1] - means[-2]


def log_error(arms, kind, budget, delta, algorithm, trials, **keys):
    cell = simulation(arms, kind, budget, delta, algorithm, "plain", **keys)
    return cell.finish(Trials(count=trials)).estimate


@pytest.mark.parametrize("seed", range(40))
def test_an_attack_keeps_its_mean_and_stays_in_the_ball_at_any_budget(seed):
    rng = np.random.default_rng(seed)
    mean, shares = 0.1 * rng.normal(size=4), rng.dirichlet(np.ones(1 + seed % 9))
    shifts, swings = 0.3 * rng.normal(size=(2, len(shares), 4))
    attack = Attack(mean, shares, shifts, 0.8, [None, 12][seed % 2], [None, None, swings][seed % 3])
    for budget in (1, 2, 3, 65, 1001):
        thetas = attack.sequence(budget).to_array()
        assert len(thetas) == budget
        np.testing.assert_allclose(thetas.mean(axis=0), mean, atol=1e-13)
        assert np.linalg.norm(thetas, axis=1).max() <= 0.8 + 1e-12
    if attack.cycle:
        np.testing.assert_array_equal(thetas[12:], thetas[:-12])
    assert np.array_equal(Attack.from_json(attack.to_json()).sequence(1001).to_array(), thetas)


def test_pieces_get_their_shares_of_the_rounds():
    attack = Attack(np.array([0.1]), np.array([0.25, 0.75]), np.array([[0.6], [-0.2]]), 1.0)
    np.testing.assert_allclose(attack.sequence(8).to_array().ravel(), [0.7] * 2 + [-0.1] * 6)


@pytest.mark.parametrize(
    ("arms", "algorithm"),
    [
        *product([soare(3, 0.5), arc(6, 4.0), sphere(8, 3, 0)], ["adjacent-bai", "g-bai"]),
        (arc(4, 4.0), "oracle"),
    ],
)
def test_no_other_kind_within_the_bounds_has_a_lower_exact_rate(arms, algorithm):
    found = simulation(arms, "adversary", 10_000, 0.05, algorithm).facts
    assert found.theta_norm <= 1 + 1e-9 and found.gap == pytest.approx(0.05)
    others = [("stationary", {}), ("worst-drift", {})]
    others += [(kind, {"amplitude": 0.7}) for kind in ("switch", "ramp", "sinusoid")]
    others += [("hard-pair", {})] * (algorithm != "oracle")
    for kind, keys in others:
        other = simulation(arms, kind, 10_000, 0.05, algorithm, **keys).facts
        assert other.theta_norm > 1 or found.predicted_constant <= other.predicted_constant * (1 + 1e-6)


class Hidden(adjbai.Algorithm):
    """A non-adaptive algorithm, which the adversary cannot tell from any other plug-in."""

    def __init__(self, problem, design: str = "adjacent", draws: bool = False):
        super().__init__(problem)
        self.weights, self.draws = self.arm_set.design(design).weights, draws

    def run(self, bandit, rng):
        arms, counts = self.arm_set.arms, np.floor(self.weights * self.budget).astype(int)
        pulls = bandit.draw(self.weights, self.budget) if self.draws else bandit.play(counts)
        return (pulls.sums @ arms @ np.linalg.inv(arms.T * self.weights @ arms) @ arms.T).argmax(axis=1)


@pytest.mark.parametrize(
    ("arms", "keys"),
    [
        (soare(3, 0.6), {}),
        (arc(6, 4.0), {"noise": 0.5}),
        (sphere(9, 4, 1), {"noise_kind": "rademacher"}),
        (sphere(7, 3, 2), {"noise_kind": "bernoulli"}),
    ],
)
@pytest.mark.parametrize(
    ("known", "options"), [("adjacent-bai", {}), ("g-bai", {"design": "g", "draws": True})]
)
@pytest.mark.verify
def test_a_hidden_non_adaptive_algorithm_gets_its_exact_worst_constant(arms, keys, known, options):
    found = adjbai.environment(
        "adversary", arms, 10**5, 0.05, {"name": Hidden, **options}, seconds=0.5, **keys
    )
    constant = simulation(arms, "custom", 10**5, algorithm=known, theta=found[0], **with_baseline(keys)).facts
    exact = simulation(arms, "worst-drift", 10**5, 0.05, known, **keys).facts
    assert constant.gap == pytest.approx(0.05)
    assert constant.predicted_constant == pytest.approx(exact.predicted_constant, rel=0.02)


def with_baseline(keys):
    return keys | ({"baseline": 0.5} if keys.get("noise_kind") == "bernoulli" else {})


@pytest.mark.parametrize("job", [Job("bias", 3000), Job("start", 1)])
def test_a_job_that_is_interrupted_after_every_batch_ends_as_in_one_go(job):
    algorithm = "mixed-peace" if job.kind == "start" else "sequential-halving"
    cell = simulation(basis(3), "stationary", 3000, 0.1, algorithm).cell
    result, interruptions = "", -1
    while isinstance(result, str):
        result, interruptions = run_job(cell, job, result, deadline=0), interruptions + 1
    states = SearchState(), SearchState()
    states[0].absorb(job, result)
    states[1].absorb(job, run_job(cell, job))
    assert interruptions > 50 and SearchState.from_json(states[0].to_json()).to_json() == states[1].to_json()


def test_starts_agree_if_they_are_given_time_and_a_short_search_says_that_it_is_short():
    short, long = (
        simulation(soare(3, 0.5), "adversary", 5000, 0.1, "p1-rage", seconds=one) for one in (0.3, 1.5)
    )
    assert short.facts.search_spread == np.inf and long.facts.search_spread < 0.05
    assert (long.facts.bias, long.facts.search_seconds) == (0, 1.5)


@pytest.mark.verify
def test_it_hides_an_edge_from_an_algorithm_that_the_worst_drift_does_not_fool():
    bold = {"name": "adjacent-p1", "safety": 0.1, "phases": 5}
    found = log_error(basis(5), "adversary", 12_000, 0.1, bold, 3000, seconds=5)
    usual = log_error(basis(5), "worst-drift", 12_000, 0.1, bold, 3000)
    assert found.log_error_low > usual.log_error_high


@pytest.mark.verify
@pytest.mark.verify
def test_it_swings_in_every_round_against_blocks_and_not_otherwise():
    def changes(theta):
        return np.diff(theta, axis=0).any(axis=1).sum()

    theta, shuffled = (
        adjbai.environment("adversary", basis(2), 4000, 0.1, algorithm, seconds=1)[0]
        for algorithm in ({"name": "static", "order": "blocked"}, {"name": "adjacent-p1", "phases": 2})
    )
    assert changes(theta) == 3999 and changes(shuffled) < 5
    (slow,) = adjbai.environment("worst-drift", basis(2), 4000, 0.1, "adjacent-blocked")[:1]
    fast, usual = (adjbai.error_probability(basis(2), one, 4000, "adjacent-blocked") for one in (theta, slow))
    assert fast.log_error_low > usual.log_error_high


@pytest.mark.parametrize("algorithm", ["sequential-halving", "peace-xy", "ucb-e"])
def test_an_algorithm_that_can_be_misled_for_good_always_errs(algorithm):
    assert log_error(sphere(6, 3, 1), "adversary", 20_000, 0.1, algorithm, 100, seconds=1).error > 0.95


@pytest.mark.parametrize(
    ("keys", "radius", "gap"),
    [({}, 1, 0.05), ({"noise_kind": "bernoulli", "baseline": 0.3}, 0.3, 0.05), ({"epsilon": 0.08}, 1, 0.08)],
)
def test_every_sequence_is_within_the_bounds_and_a_search_repeats(keys, radius, gap):
    arms = sphere(6, 3, 2)
    first, second = (
        adjbai.environment("adversary", arms, 999, 0.05, "mixed-peace", seconds=0.5, **keys) for _ in range(2)
    )
    for theta, again in zip(first, second, strict=True):
        assert np.array_equal(theta, again)
        assert np.linalg.norm(np.atleast_2d(theta), axis=1).max() <= radius + 1e-9
        assert min_gap(arms, theta) == pytest.approx(gap, rel=1e-4)


def test_a_slow_algorithm_gets_no_long_search_and_is_left_unsettled():
    trials = []

    class Slow(adjbai.Algorithm):
        def nanoseconds(self):
            return 1e8

        def run(self, bandit, rng):
            trials.append(bandit.trials)
            return rng.integers(len(self.arm_set), size=bandit.trials)

    cell = simulation(basis(4), "adversary", 100, 0.1, Slow, seconds=20)
    assert cell.facts.search_spread == np.inf and sum(trials) <= 1000  # a start would take 12,000


@pytest.mark.verify
def test_trials_with_noise_find_the_swing_that_hurts_an_unbiased_step_algorithm():
    arms, budget = basis(3), 6000
    found = adjbai.environment("adversary", arms, budget, 0.1, RandomPulls, seconds=15)[0]
    # It errs as independent draws do under least squares, and so to first order as after a shuffle.
    exact = simulation(arms, "worst-drift", budget, 0.1, "uniform").facts.predicted_constant
    assert adjbai.exact_constant(arms, found, algorithm="uniform") < 1.1 * exact
    assert adjbai.exact_constant(arms, found.mean(axis=0), budget, "uniform") > 1.3 * exact


@pytest.mark.parametrize("arms", [3, pytest.param(7, marks=pytest.mark.verify)])
def test_it_locks_on_to_an_algorithm_that_pulls_its_arms_in_turn(arms):
    """A `sinusoid` whose period is the number of arms makes this algorithm err every time."""
    assert log_error(basis(arms), "adversary", 900, 0.2, InTurn, 200, seconds=5).error > 0.99


def test_a_tiny_gap_needs_no_long_sequence():
    found = adjbai.environment("adversary", basis(3), 1000, 5e-4, "peace-xy", seconds=1)
    assert min_gap(basis(3), found[0]) == pytest.approx(5e-4)


def test_a_gap_that_leaves_no_room_is_infeasible():
    with pytest.raises(adjbai.InfeasibleError, match="leaves no room"):
        adjbai.environment("adversary", basis(3), 100, 2.0, "p1-rage")


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        (None, [1.0, 0.4, 0.4, -0.6, 0.4, -0.6, 0.4, -0.6]),
        (3, [0.7, 0.7, -0.35, 0.4, -0.35, -0.35, 0.4, -0.35]),
    ],
)
def test_a_sequence_that_release_0_4_stored_is_read_as_that_release_read_it(period, expected):
    recipe = {"swing": [0.5], "radius": 1.0, "period": period, "phase": 0.0, "mean": [0.1], "step": [0.8]}
    cell = xr.Dataset({"sequence": json.dumps(recipe | {"split": 0.25})}, {"T": 8})
    np.testing.assert_allclose(adjbai.sequence_of(cell).ravel(), expected)


@pytest.mark.parametrize(
    ("arms", "keys"),
    [
        (adjbai.ArmSet(basis(3), candidates=[[1, 1, 0], [0, 1, 1], [1, 0, 1]], noise_scales=[1, 2, 1]), {}),
        (soare(3, 0.5), {"link": "logistic", "noise_kind": "bernoulli"}),
        (basis(3), {"offsets": [0.01, 0.0, -0.02]}),
    ],
)
def test_it_attacks_candidates_and_nonlinear_means(arms, keys):
    def error(theta, algorithm):
        return adjbai.error_probability(arms, theta, 20_000, algorithm, trials=2000, method="plain", **keys)

    assert error(adjbai.drift_bias(arms, 20_000, 0.1, "peace-xy", **keys).sequence, "peace-xy").error > 0.95
    attacked = adjbai.environment("adversary", arms, 20_000, 0.03, "p1-rage", seconds=0.5, **keys)[0]
    (still,) = adjbai.environment("stationary", arms, 20_000, 0.03, **keys)
    assert error(attacked, "p1-rage").log_error_high > error(still, "p1-rage").log_error_low
