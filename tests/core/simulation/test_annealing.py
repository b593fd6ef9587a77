import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_ndtr

import adjbai
from adjbai.core.algorithms.scores import pick_best
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing import moves
from adjbai.core.estimation.annealing.runs import Run, run_size, trials_to_meet
from adjbai.core.estimation.annealing.tally import AnnealingTally
from adjbai.core.simulation.progress import Batch, Progress, Trials
from tests.cells import simulation
from tests.oracles.errors import two_arms_two_halves, two_coins
from tests.oracles.halving import halving_log_error
from tests.oracles.rejects import rejects_log_error

PAIR, HALVES = np.eye(2), [[0.8, 0.6], [-0.6, -0.8]]


def assert_close(found, exact):
    assert found.method == "annealing" and found.log_error_low > -np.inf
    assert abs(found.log_error - exact) < max(0.3, 0.01 * -exact)


WAVE = 0.45 + 0.4 * np.c_[np.sin(np.arange(120) / 9), np.cos(np.arange(120) / 5), np.linspace(-1, 1, 120)]


@pytest.mark.parametrize("move", dict.fromkeys(moves.schedule(0, 2)), ids=lambda move: move.__name__)
def test_each_move_keeps_the_normal_law(move):
    rng = np.random.default_rng(0)
    centres = np.array([[3.0, 1.0, 0.1, 0.0], [-2.0, 0.0, 2.0, 0.0]])
    guides = moves.Guides(centres, centres != 0, np.abs(centres) > 0.5, np.log([5, 1]))
    normals = first = rng.standard_normal((20_000, 4))
    for _ in range(8):
        moved, rows = moves.propose(move, normals, guides, 1.5, rng)
        normals = np.where(np.isin(np.arange(len(moved)), rows)[:, None], moved, normals)
    assert (normals != first).any(axis=1).mean() > 0.5
    assert min(stats.kstest(column, "norm").pvalue for column in normals.T) > 1e-4
    assert stats.kstest((normals**2).sum(axis=1), stats.chi2(4).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("means", "budget"),
    [([0.2, 0, 0, 0], 20_000), ([0.3, 0.17, 0.01, 0, 0, -0.02], 250_000)],
    ids=["tied", "competing"],
)
def test_sequential_halving_matches_its_exact_error(means, budget):
    found = adjbai.error_probability(np.eye(len(means)), means, budget, "sequential-halving")
    assert_close(found, halving_log_error(means, budget))
    assert found.regret_low < found.regret < found.regret_high
    assert 0.999 * (means[0] - means[1]) < found.regret / found.error < 1.001 * np.ptp(means)
    assert found.recommended[1:].sum() == pytest.approx(found.error, rel=0.5, abs=0)
    assert found.allocation.argmax() == 0 and found.allocation.sum() == pytest.approx(1)


def test_successive_rejects_matches_its_exact_error_where_its_phases_compete():
    means = [0, -0.2, -0.225, -0.24, -0.265, -0.28, -0.295]
    found = adjbai.error_probability(np.eye(7), means, 75_000, "successive-rejects")
    assert_close(found, rejects_log_error(means, 75_000))


def test_drift_and_coins_match_their_exact_errors():
    assert_close(
        adjbai.error_probability(PAIR, HALVES, 20_000, method="annealing"),
        two_arms_two_halves(*HALVES, 20_000),
    )
    found = adjbai.error_probability(PAIR, [0.12, 0.06], 20_000, method="annealing", noise_kind="bernoulli")
    assert_close(found, two_coins(0.12, 0.06, 10_000))


def test_with_epsilon_the_regret_counts_the_forgiven_arms():
    means = [0.3, 0.299, 0.0]
    found = adjbai.error_probability(np.eye(3), means, 6000, "sequential-halving", epsilon=0.01)
    assert found.method == "annealing" and found.log_error < -25
    assert found.regret == pytest.approx(0.001 * math.exp(halving_log_error(means, 6000)), rel=0.15)


def test_an_error_near_one_keeps_an_interval():
    theta = [[-1, 1, 1, 1], [9, 0, 0, 0]]  # the best arm is dropped before it becomes good
    found = adjbai.error_probability(
        np.eye(4), theta, 3000, "sequential-halving", 1, "annealing", trials=1280
    )
    assert found.log_error_high == 0 and -0.02 < found.log_error_low < math.log(0.05) / found.trials


class Tossing(adjbai.Algorithm):
    """Spends all of its budget or a quarter, by its own coin, with a call for each group of trials."""

    def run(self, bandit, rng):
        short = rng.random((bandit.trials, 1)) < 0.3
        sums = bandit.play(short * [self.budget // 8] * np.ones(2, int)).sums
        return pick_best(sums + bandit.play(~short * [self.budget // 2] * np.ones(2, int)).sums, rng)


def test_an_algorithm_may_use_its_own_random_numbers():
    found = adjbai.error_probability(PAIR, [0.2, 0], 20_000, Tossing)
    assert_close(found, math.log(0.3) + log_ndtr(-0.2 * math.sqrt(2500 / 2)))


class OwnNoise(adjbai.Algorithm):
    def run(self, bandit, rng):
        sums = bandit.play([self.budget // 2] * 2).sums
        return (sums + rng.normal(0, self.budget**0.5, sums.shape)).argmax(axis=1)


def test_errors_that_rest_on_the_algorithms_own_luck_are_measured():
    found = adjbai.error_probability(PAIR, [0.2, 0], 20_000, OwnNoise)
    assert_close(found, log_ndtr(-0.2 * 10_000 / math.sqrt(60_000)))


class SlippingOffTheTape(adjbai.Algorithm):
    """Its rare toss has no row for each trial, so no tape holds it."""

    def run(self, bandit, rng):
        chosen = bandit.play([self.budget // 2] * 2).sums.argmax(axis=1)
        chosen[: rng.binomial(bandit.trials, 1e-5)] = 1
        return chosen


def test_an_error_that_plain_trials_show_is_not_annealed_away():
    found = adjbai.error_probability(PAIR, [0.2, 0], 20_000, SlippingOffTheTape)
    assert found.method == "plain" and found.log_error_low < math.log(1e-5) < found.log_error_high
    assert "no row for each trial" in found.note and "use method" not in found.note


def progress_of(logs, pilot=None):
    runs = (Run(log, run_size(number), 0.01, 1.0, 1.0) for number, log in enumerate(logs))
    tallies = (AnnealingTally(run.trials, run.trials, runs=(run,), pilot=pilot) for run in runs)
    return Progress("annealing", 1, 1, (sum(tallies, AnnealingTally()),), len(logs))


def test_two_runs_meet_a_rough_target_only_if_the_pilot_agrees():
    logs, rough = [-100.1, -99.9], Trials(precision=0.2)
    found = progress_of(logs, pilot=-100.3)
    assert found.status(rough) == "done" and found.status(Trials()) == "pending"
    half_width = stats.t.ppf(0.975, 1) * stats.sem(logs)
    assert found.estimate.log_error_high - found.estimate.log_error == pytest.approx(half_width, rel=0.01)
    assert Progress.from_json(found.to_json()) == found
    for doubtful in progress_of(logs, pilot=-98), progress_of(logs), progress_of(logs[:1], pilot=-100):
        assert doubtful.status(rough) == "pending" and doubtful.estimate.precision == math.inf


@pytest.mark.parametrize("log_error", [-10, -20, -40, -300])
@pytest.mark.parametrize("precision", [0.05, 0.2])
def test_the_guess_at_the_trials_is_where_runs_of_that_variance_stop(log_error, precision):
    variance, tally = 0.01, AnnealingTally()
    for number in range(18):
        trials = run_size(number)
        run = Run(log_error, trials, variance * run_size(0) / trials, 1.0, 1.0)
        tally += AnnealingTally(trials, trials, runs=(run,), pilot=log_error)
        if Progress("annealing", 1, 1, (tally,), number + 1).status(Trials(precision=precision)) == "done":
            break
    assert trials_to_meet(precision, log_error, variance) == tally.trials


def test_runs_that_disagree_work_harder_and_then_give_up():
    wild, calm = [-200, -204] * 3, [-198.1, -197.9] * 3
    assert progress_of(calm).status(Trials()) == "done"
    assert progress_of(wild).status(Trials()) == "pending"
    assert next(progress_of(wild).upcoming(Trials())).trials == 3 * run_size(0)
    assert progress_of(wild + calm).status(Trials()) == "done"
    assert progress_of(wild + calm).estimate.log_error == pytest.approx(-198, abs=0.01)
    assert progress_of(wild * 3).status(Trials()) == "capped"
    assert progress_of(wild * 3).estimate.precision == math.inf
    assert "disagree" in progress_of(wild * 3).estimate.note


def test_runs_that_agree_far_from_their_pilot_give_no_interval():
    logs = [-117.1, -116.9, -117.0, -117.2, -116.8]
    assert progress_of(logs, pilot=-117.5).status(Trials()) == "done"
    assert "disagree" in progress_of(logs, pilot=-114.5).estimate.note


def test_a_cap_without_room_for_the_harder_runs_is_not_spent_on_some_of_them():
    wild, needed = progress_of([-200, -204] * 3), sum(map(run_size, range(11)))
    assert wild.status(Trials(max=needed)) == "pending" and wild.status(Trials(max=needed - 1)) == "capped"
    assert f"`max` = {needed}" in wild.result(Trials(max=4000)).note


def test_later_runs_that_agree_do_not_hide_an_earlier_and_far_higher_one():
    found = progress_of([-40, -50, -41, -50, -50, -50] + [-50.1, -49.9] * 3).estimate
    assert "disagree" in found.note and found.log_error > -44


def test_runs_that_differ_by_a_small_share_of_a_deep_error_get_a_wide_interval():
    logs = [-2000, -2004, -2001, -2006, -2003]
    found = progress_of(logs).estimate
    assert progress_of(logs).status(Trials()) == "done" and not found.note
    assert found.log_error_low < -2004 and -1995 < found.log_error_high < -1990


def test_workers_and_resumed_runs_agree_and_skip_the_milder_sequences():
    def cell():
        return simulation(np.eye(2), "worst-drift", 3000, 0.2, "sequential-halving")

    one, other, target = cell(), cell(), Trials()
    whole, rough = one.finish(target), other.finish(Trials(precision=0.5))
    assert rough.batches < whole.batches and other.advance(other.resume(rough.to_json()), target) == whole
    first = other.start().absorb(Batch(0, run_size(0)), other.run(Batch(0, run_size(0))))
    assert other.advance(other.resume(first.to_json()), target) == whole
    assert whole.method == "annealing" and 0 < sum(bool(tally.runs) for tally in whole.tallies) < 5


def test_auto_anneals_only_rare_errors_and_never_a_count():
    def method(budget, **options):
        return adjbai.error_probability(PAIR, [0.2, 0], budget, "sequential-halving", **options).method

    assert method(200) == method(20_000, trials=500) == method(20_000, noise=0, max_trials=500) == "plain"
    assert method(20_000, precision=0.9) == method(20_000, max_trials=10) == "annealing"
    with pytest.raises(InfeasibleError, match="no noise so large"):
        method(20_000, noise=0, method="annealing")


class Pulling(adjbai.Algorithm):
    def run(self, bandit, rng):
        return (bandit.pull(1) > bandit.pull(0)).astype(int)


def test_single_rounds_are_refused_and_not_left_off_the_tape():
    with pytest.raises(InfeasibleError, match="single rounds"):
        adjbai.error_probability(PAIR, [0.2, 0], 100, Pulling, method="annealing")


def test_auto_says_why_it_could_not_anneal_and_only_then():
    def note(theta, budget, **options):
        return adjbai.error_probability(PAIR, theta, budget, "sequential-halving", **options).note

    assert note([0.2, 0], 200) == note([0.2, 0], 20_000, trials=500) == ""
    assert "no noise so large" in note([0.2, 0], 20_000, noise=0, max_trials=500)
    ramp = np.linspace([0.2, 0], [0.3, 0], 1_100_000)
    assert "needs `seconds` = 670" in note(ramp, None, max_trials=2)


def test_adding_and_removing_a_count_loses_no_trials():
    free, counted = (
        simulation(PAIR, "stationary", 20_000, 0.2, "sequential-halving", counted=one)
        for one in (False, True)
    )
    annealed = free.finish(Trials(max=512))
    plain = counted.advance(counted.resume(annealed.to_json()), Trials(count=700))
    assert plain.estimate == counted.finish(Trials(count=700)).estimate and plain.method == "plain"
    again = free.resume(plain.to_json())
    assert again.tallies == annealed.tallies and again.batches == 2
    assert counted.resume(free.advance(again, Trials()).to_json()).estimate == plain.estimate


@pytest.mark.parametrize("chances", [(0.12, 0.06, 10_000), (0.9, 0.2, 40), (0.002, 0.0005, 30_000)])
def test_tilted_coins_match_their_exact_error_and_constant(chances):
    *theta, pulls = chances
    found = adjbai.error_probability(PAIR, theta, 2 * pulls, noise_kind="bernoulli")
    assert found.method == "importance" and found.log_error == pytest.approx(two_coins(*chances), abs=0.1)
    facts = simulation(PAIR, "custom", 2 * pulls, theta=np.array(theta), noise_kind="bernoulli").facts
    chernoff = -math.log(math.sqrt(theta[0] * theta[1]) + math.sqrt((1 - theta[0]) * (1 - theta[1])))
    assert facts.predicted_constant / facts.complexity == pytest.approx(chernoff, rel=1e-4)


@pytest.mark.parametrize("budget", [20, 40, 100])
def test_an_error_that_needs_every_reward_at_its_worst(budget):
    found = adjbai.error_probability(PAIR, [2, 0], budget, noise_kind="rademacher")
    assert found.log_error == pytest.approx((budget + 1) * math.log(0.5), abs=0.3)  # the last half is the tie


@pytest.mark.parametrize("algorithm", ["adjacent-bai", "g-bai"])
@pytest.mark.parametrize("noise_kind", ["rademacher", "bernoulli"])
@pytest.mark.parametrize("theta", [WAVE[::40], WAVE], ids=["few", "smooth"])
def test_tilted_coins_agree_with_plain_trials_under_drift(theta, noise_kind, algorithm):
    theta = theta * 0.7 + [0.3, 0, 0]
    plain, tilted = (
        adjbai.error_probability(
            np.eye(3), theta, 120, algorithm, method=method, noise_kind=noise_kind, precision=0.04
        )
        for method in ("plain", "importance")
    )
    assert tilted.log_error == pytest.approx(plain.log_error, abs=0.1)
