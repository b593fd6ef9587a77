"""The adaptive algorithms against their literal definitions and against published error rates."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency

import adjbai
from adjbai.core.algorithms import subset_cache, subsets
from adjbai.core.algorithms.catalogue import ALGORITHMS, prepare
from adjbai.core.algorithms.information import Information
from adjbai.core.bandit.bandit import Pulls
from adjbai.core.geometry.families import soare, sphere, top_k
from adjbai.core.simulation.estimate import as_algorithm
from adjbai.core.simulation.progress import Trials
from tests.cells import fresh_bandit, simulation
from tests.oracles import algorithms as literal
from tests.oracles.design import differences

ADAPTIVE = [name for name in ALGORITHMS if name not in ("static", "shvar")]  # see tests/core/problems
IN_PHASES = [name for name in ADAPTIVE if not issubclass(ALGORITHMS[name], adjbai.Stepwise)]
# Each of these takes seconds to compile. `ucb-e` stands for them in the quick tests.
LATER_STEPS = set(ADAPTIVE) - set(IN_PHASES) - {"ucb-e"}
STOPPING = {"rage", "adjacent-rage"}  # test_fixed_confidence.py has their literal definitions
# In general position, so that no estimates tie and each design is unique.
ARMS = np.random.default_rng(0).normal(size=(7, 4)) / 2
THETAS = np.array([0.2, -0.1, 0.1, 0.2]) + np.outer(np.sin(np.arange(146) / 20), [0.5, 0.5, -0.5, 0])


def verified(cases, long):
    """The cases, with the long ones left to `make verify`."""
    return [pytest.param(case, marks=pytest.mark.verify) if case in long else case for case in cases]


def solve(arms, directions):
    design = adjbai.optimal_design(arms, directions=directions)
    return design.weights, design.value


def least_width(subset):
    """Peace's own solver, on the arms' rows. test_gaussian_width.py checks it."""
    (found,), _ = PEACE._widths(np.isin(PEACE.rows, subset)[None])
    weights = found.weights[PEACE.rows.argsort()]
    return weights * (weights > 1e-3 * weights.max()), found.value


PEACE = prepare(as_algorithm("peace"), adjbai.Problem(adjbai.ArmSet(ARMS), len(THETAS)))
DESIGNS = literal.Designs(ARMS, solve, adjbai.round_design)
DESIGNS.width = least_width


@pytest.fixture(params=["general", "quick"])
def solver(request, monkeypatch):
    """So few arms would get the general solver."""
    if request.param == "quick":
        monkeypatch.setattr(subsets, "QUICK_ARMS", range(100))
    subsets.shared_by_bytes.cache_clear()
    yield
    subsets.shared_by_bytes.cache_clear()


class Replay:
    """Hands over the rewards that literal trials met, provided that it is asked for the same pulls."""

    def __init__(self, trials):
        self.trials, self.unread = len(trials), [trial.log for trial in trials]
        self.remaining = np.array([trial.T for trial in trials])

    def read(self, lengths):
        self.remaining = self.remaining - lengths
        logs = [log[:n] for log, n in zip(self.unread, lengths, strict=True)]
        self.unread = [log[n:] for log, n in zip(self.unread, lengths, strict=True)]
        counts, sums = np.zeros((2, self.trials, len(ARMS)))
        for row, log in enumerate(logs):
            for arm, reward, _ in log:
                counts[row, arm] += 1
                sums[row, arm] += reward
        return logs, Pulls(counts, sums)

    def play(self, counts, arms=None):
        _, pulls = self.read(counts.sum(axis=1))
        pulls = pulls if arms is None else Pulls(pulls.counts[:, arms], pulls.sums[:, arms])
        np.testing.assert_array_equal(counts, pulls.counts)
        return pulls

    def draw(self, weights, rounds, arms):
        logs, pulls = self.read(np.full(self.trials, rounds))
        used = np.array([[entry[2] for entry in log] for log in logs])
        assert np.abs(used[..., arms] - weights[..., None, :]).max() < 1e-3
        return Pulls(pulls.counts[:, arms], pulls.sums[:, arms])


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in IN_PHASES if name not in ("adjacent-p1", *STOPPING)]
    + [("p1-rage", {"m": 2}), ("gse", {"eta": 3}), ("successive-rejects", {"schedule": "h1"})],
)
def test_each_step_and_the_outcome_match_the_literal_algorithm(name, options, solver):
    rng, play = np.random.default_rng(0), getattr(literal, name.replace("-", "_"))
    thetas = THETAS[:144] if name == "gse" else THETAS  # equal weights then round without a tie
    trials = [literal.Trial(ARMS, thetas, rng) for _ in range(150)]
    expected = [play(trial, DESIGNS, **options) for trial in trials]
    cell = simulation(ARMS, "custom", len(thetas), algorithm={"name": name, **options}, theta=thetas)

    replay = Replay(trials)
    assert cell.algorithm.run(replay, rng).tolist() == expected
    assert not any(replay.unread)

    sampled = cell.algorithm.run(fresh_bandit(cell.instances[0], 3000, rng), rng)
    table = np.array([np.bincount(chosen, minlength=len(ARMS)) for chosen in (expected, sampled)])
    assert chi2_contingency(table[:, table[1] > 100]).pvalue > 1e-4


def oscillating(size, period):
    thetas = np.zeros((10_000, 10))
    thetas[:, 0], thetas[:, 9] = 0.3, 0.5 - size * np.sin(2 * np.pi * np.arange(10_000) / period)
    return thetas


MALICIOUS = np.repeat([1 - np.eye(10)[0], np.zeros(10), 2 * np.eye(10)[0]], [3333, 1, 6666], axis=0)
PUBLISHED = {  # Xiong et al. (2024)
    "stationary": (0.1, 2 * np.eye(10)[0], 1010, [0.162, 0.053, 0.096, 0.151, 0.085, 0.444]),
    "large wave": (0.5, oscillating(9, 200), None, [0.169, 0.099, 0.109, 0.148, 0.355, 0.623]),
    "long wave": (0.5, oscillating(2.5, 3000), None, [0.408, 0.363, 0.337, 0.409, 1.0, 0.760]),
    "malicious": (0.5, MALICIOUS, None, [0.452, 0.400, 0.459, 0.434, 1.0, 1.0]),
}


@pytest.mark.parametrize("instance", verified(PUBLISHED, long={"large wave", "long wave", "malicious"}))
def test_published_error_rates(instance):
    omega, theta, budget, rates = PUBLISHED[instance]
    arm_set = adjbai.ArmSet(soare(10, omega))
    names = ["g-bai", "p1-rage", "p1-peace", "mixed-peace", "peace-xy", "od-linbai"]
    errors = [adjbai.error_probability(arm_set, theta, budget, name, trials=10_000).error for name in names]
    np.testing.assert_allclose(errors, rates, atol=0.05)


@pytest.mark.parametrize(("arms", "kept"), [(4, 1), (6, 2), (7, 3)])
def test_exactly_half_of_rho_does_not_fit(arms, kept):
    designs = subsets.SubsetDesigns(np.eye(arms), np.eye(arms))  # ρ(S) is 2·|S|, or 0 for one arm
    halved = designs.halve(np.ones((1, arms), bool), -np.arange(arms)[None], np.random.default_rng(0))
    assert np.flatnonzero(halved).tolist() == list(range(kept))


def test_blocks_cancel_the_large_wave():
    estimate = adjbai.error_probability(
        soare(10, 0.5), oscillating(9, 200), None, "adjacent-blocked", trials=20_000
    )
    assert estimate.log_error_high < np.log(1e-3)


def test_adjacent_p1_beats_p1_rage_on_the_stationary_instance():
    omega, theta, budget, rates = PUBLISHED["stationary"]
    estimate = adjbai.error_probability(soare(10, omega), theta, budget, "adjacent-p1", trials=3000)
    assert estimate.log_error_high < np.log(rates[1])


def phases_of_adjacent_p1(thetas, budget):
    """Each phase's pulls as shares of its rounds and of the Adjacent design, by phase, trial and arm."""
    cell = simulation(soare(3, 0.1), "custom", budget, algorithm="adjacent-p1", theta=thetas)
    bandit, phases = fresh_bandit(cell.instances[0], 50, rng := np.random.default_rng(0)), []
    play = bandit.play
    bandit.play = lambda counts, rows, *rest: (
        phases.append(np.broadcast_to(counts[:, rows.argsort()], (50, 4))) or play(counts, rows, *rest)
    )
    cell.algorithm.run(bandit, rng)
    assert not bandit.remaining.any()
    design = cell.cell.arm_set.design("adjacent").weights
    return (np.array(phases) / np.sum(phases, axis=2, keepdims=True))[..., design > 0] / design[design > 0]


def test_adjacent_p1_is_bold_only_while_theta_is_long_and_steady():
    long, short = np.array([1.3, 0, 0]), np.array([0.05, 0, 0])
    bold, careful = (phases_of_adjacent_p1(theta, 1_000_003) for theta in (long, short))
    assert bold.min() > 0.33 - 1e-3 and bold[-1].min() < 0.4
    assert careful.min() > 0.7
    # Arm 1 measures the difference between the two leaders.
    assert bold[-1, :, 1].mean() > 1.5
    # The last three phases come after the drift has turned, while the running mean still points the old way.
    misled = phases_of_adjacent_p1([long, 0.1 * long - long], 1_000_003)
    assert misled[5].min() < 0.4 and misled[-3:].min() > 0.99


@pytest.mark.parametrize("budget", [3, 4, 11, 37, 150, 1003])
def test_adjacent_p1_spends_a_small_budget_and_can_estimate_in_every_phase(budget):
    assert (phases_of_adjacent_p1([1.0, 0, 0], budget) > 0).sum(axis=2).min() >= 3


@pytest.mark.parametrize("order", ["blocked", "shuffled"])
@pytest.mark.parametrize("segments", [3, 203])
def test_adjacent_p1_follows_an_unbiased_estimate(order, segments):
    arms, trials = soare(3, 0.4), 1500
    levels = np.random.default_rng(0).normal(size=(segments, 3)) + np.outer(
        np.linspace(-2, 2, segments), [1, 0, -1]
    )
    thetas = levels[np.arange(203) * segments // 203]
    algorithm = {"name": "adjacent-p1", "order": order, "safety": 0.2, "phases": 4, "caution": 0.2}
    cell = simulation(arms, "custom", 203, algorithm=algorithm, theta=thetas)
    bandit, phases = fresh_bandit(cell.instances[0], trials, rng := np.random.default_rng(0)), []
    play = bandit.play
    bandit.play = lambda *arguments: phases.append(play(*arguments)) or phases[-1]
    chosen = cell.algorithm.run(bandit, rng)

    def is_unbiased(estimates):
        bias = estimates.mean(axis=0) - thetas.mean(axis=0)
        return (np.abs(bias) < 4 * estimates.std(axis=0) / trials**0.5).all()

    histories = np.transpose(phases, (2, 0, 1, 3))[..., cell.algorithm._rows.argsort()]
    estimates = np.array([literal.mean_of_phases(arms, history) for history in histories])
    assert np.array_equal(chosen, (estimates @ arms.T).argmax(axis=1))
    assert is_unbiased(estimates)
    # Least squares on all rounds at once is biased here, so the check can fail.
    assert not is_unbiased(np.array([literal.mean_of_phases(arms, [one.sum(axis=0)]) for one in histories]))


# These drop the best arm for good while the drift hides it. In two dimensions `od-linbai` has a single phase,
# so it drops no arm early.
HALVING = {"peace", "peace-xy", "linear-exploration", "gse", "sequential-halving"}
# These average over all rounds, but pull some arms early and others late, which drift turns into a bias.
POOLING = {"linear-thompson", "top-two", "lingape", "bayes-gap", "ucb-e"}
MISLED = {
    "hard-pair": HALVING,
    "worst-drift": HALVING | POOLING | STOPPING | {"successive-rejects", "continuous-rejects"},
}


@pytest.mark.parametrize("name", verified([*ADAPTIVE, "adjacent-blocked"], long=LATER_STEPS | STOPPING))
def test_every_environment_and_noise(name):
    arms = [[1, 0, 0], [0, 1, 0], [1, 0, 0], [0.4, 0.4, 0], [-0.5, 0.5, 0]]
    kinds = [("hard-pair", {}), ("worst-drift", {}), ("sinusoid", {"amplitude": 0.05, "cycles": 40})]
    kinds += [("switch", {"amplitude": 0.02, "noise_kind": kind}) for kind in ("bernoulli", "rademacher")]
    for kind, keys in kinds:
        cell = simulation(arms, kind, 4000, 0.25, name, counted=True, **keys)
        estimate = cell.finish(Trials(count=100)).estimate
        assert estimate.method == "plain"
        if name in MISLED.get(kind, ()):
            assert estimate.error > 0.3, kind
        elif (name, kind) == ("continuous-rejects", "hard-pair"):
            assert estimate.error < 0.3  # it rejects the best arm in the first half of some trials
        elif (name, kind) == ("linear-thompson", "hard-pair"):
            assert estimate.error < 0.3  # it pools the two halves, which biases up to a fifth of the trials
        elif (name, kind) == ("lingame", "worst-drift"):
            assert estimate.error < 0.5  # its weights follow its estimates, so drift biases some trials
        else:
            assert estimate.error < 0.1, kind


@pytest.mark.parametrize("name", IN_PHASES)
def test_a_small_budget_is_refused_or_kept(name):
    arm_set, refused = adjbai.ArmSet(ARMS), []
    for budget in range(1, 40):
        try:
            estimate = adjbai.error_probability(arm_set, THETAS[0], budget, name, noise=0.0, trials=20)
        except adjbai.InfeasibleError as error:
            assert "too small" in str(error)
            refused.append(budget)
        else:
            # Least squares and plain means are exact without noise; inverse propensities are not.
            assert estimate.error == 0 or name in ("p1-rage", "p1-peace", "mixed-peace")
    assert refused == list(range(1, refused[-1] + 1)) and refused[-1] < 39


@pytest.mark.parametrize("name", verified(ADAPTIVE, long=LATER_STEPS))
def test_ties_favour_no_row(name):
    cell = simulation(np.eye(4), "stationary", 64, algorithm=name, mean=[1.0, 0, 0, 0], noise=0.0)
    cell.instances[0].base[:] = 0
    rng = np.random.default_rng(0)
    chosen = cell.algorithm.run(fresh_bandit(cell.instances[0], 2000, rng), rng)
    np.testing.assert_allclose(np.bincount(chosen) / 2000, 0.25, atol=0.04)


@pytest.mark.parametrize("name", ["p1-peace", "peace-xy", "gse"])
def test_the_cache_is_bounded_and_changes_nothing(name, monkeypatch, solver):
    def chosen():
        subsets.shared_by_bytes.cache_clear()
        algorithm = prepare(as_algorithm(name), problem)
        rng = np.random.default_rng(0)
        return algorithm.run(fresh_bandit(cell.instances[0], 30, rng), rng).tolist(), algorithm.subsets

    cell = simulation(ARMS, "custom", 146, algorithm=name, theta=THETAS)
    problem = adjbai.Problem(cell.cell.arm_set, 146)
    expected, _ = chosen()
    monkeypatch.setattr(subset_cache, "CACHE_BYTES", 2000)
    found, designs = chosen()
    subsets.shared_by_bytes.cache_clear()
    assert found == expected
    assert max(cache._cached.cache_info().currsize for cache in (designs._xy, designs._g)) == 3


@pytest.mark.parametrize("arms", [3, 8, 9, 64, 65])
@pytest.mark.parametrize("trials", [5, 300])
def test_each_trial_gets_the_result_of_its_own_subset(arms, trials):
    rng = np.random.default_rng(0)
    rows = (rng.random((20, arms)) < 0.3)[rng.integers(20, size=trials)]
    found, which = subset_cache.BySubset(tuple, 8)(rows)
    assert [found[one] for one in which] == [tuple(np.flatnonzero(row)) for row in rows]
    assert len(set(found)) == len(found)


def test_rough_designs_depend_on_neither_the_row_order_nor_the_other_trials():
    rng, arms = np.random.default_rng(0), sphere(60, 10)
    gaps = rng.normal(size=(6, 10)) @ arms.T

    def designs(order, trials):
        subsets.shared_by_bytes.cache_clear()
        algorithm = prepare(as_algorithm("p1-rage"), adjbai.Problem(adjbai.ArmSet(arms[order]), 300))
        active = (gaps[trials] > 0)[:, order[algorithm.rows]]
        rough, exact = algorithm.designs_for(active), algorithm.subsets.xy(active)
        assert 1e-5 < np.abs(rough - exact).max() < 0.01
        return rough[:, order[algorithm.rows].argsort()]

    together = designs(np.arange(60), np.arange(6))
    np.testing.assert_array_equal(designs(rng.permutation(60), [4, 1]), together[[4, 1]])


@pytest.mark.parametrize("method", verified(["plain", "annealing"], long={"annealing"}))
def test_a_rare_error_ends_capped_with_a_bound(method):
    cell, target = simulation(np.eye(3), "stationary", 5000, 0.5, "p1-rage", method), Trials(max=500)
    progress = cell.finish(target)
    assert progress.status(target) == "capped"
    assert 1 / 500 < np.exp(progress.estimate.log_error_high) < 4 / 500


def test_near_copies_can_be_the_last_arms_standing(solver):
    arms = np.vstack([ARMS, ARMS + 1e-12 * np.random.default_rng(1).normal(size=ARMS.shape)])
    algorithm = prepare(as_algorithm("peace-xy"), adjbai.Problem(adjbai.ArmSet(arms), 300))
    twins = np.tile(np.eye(len(ARMS), dtype=bool), 2)[:, algorithm.rows]
    assert 0 < algorithm.subsets.rho(twins).max() < 1e-20


def test_a_first_batch_holds_few_design_solves():
    rng = np.random.default_rng(0)
    arms, mean = rng.normal(size=(16, 8)), rng.normal(0, 0.01, 8).tolist()
    cell = simulation(arms, "stationary", 2000, algorithm="p1-peace", mean=mean)
    cell.finish(Trials(count=cell.start().first_batch))
    assert cell.algorithm.subsets._xy._cached.cache_info().misses < 1000


@pytest.mark.parametrize("arms", [np.eye(12), sphere(30, 3), top_k(6, 2)])
def test_halving_by_bounds_is_halving_by_values(arms):
    rng = np.random.default_rng(0)
    algorithm = prepare(as_algorithm("p1-peace"), adjbai.Problem(adjbai.ArmSet(arms), 300))
    arms, designs = arms[algorithm.rows], algorithm.subsets
    scores = rng.normal(size=(12, arms.shape[1])) @ arms.T
    order = np.argsort(np.argsort(-scores))
    sizes = rng.integers(2, len(arms) + 1, len(scores))
    halved = designs.halve(order < sizes[:, None], scores, rng)
    for places, size, found in zip(order, sizes, halved, strict=True):
        values = [0] + [solve(arms, differences(arms[places < n]))[1] for n in range(2, size + 1)]
        assert np.array_equal(found, places < np.count_nonzero(values <= values[-1] * np.float64(0.499995)))


@pytest.mark.parametrize("shape", [(7, 1), (40, 6), (24, 24), (30, 25), (600, 15)])
def test_information_matrices_in_batches(shape):
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=shape), rng.random((37, shape[0]))
    inverses = Information(points).inverses(weights)
    expected = np.linalg.inv(np.einsum("tk,ki,kj->tij", weights, points, points))
    np.testing.assert_allclose(inverses, expected, atol=1e-8 * np.abs(expected).max())
    forms = np.einsum("ki,tij,kj->tk", points, inverses, points)
    np.testing.assert_allclose(Information(points).quadratic_forms(inverses), forms, rtol=1e-8)
