import numpy as np
import pytest
from scipy.special import log_ndtr

from adjbai.core.estimation.plain import PlainTally
from adjbai.core.study.fit import fit_constant
from tests.oracles import errors as oracle
from tests.oracles.halving import halving_exponent, halving_log_error


def fit_exact(effort, log_error, neighbours=1):
    log_error = np.array(log_error)
    return fit_constant(
        effort, log_error, log_error - 0.01, log_error + 0.01, np.full(len(effort), neighbours)
    )


@pytest.mark.parametrize("last", [7, 14, 2000])
def test_one_gaussian_comparison_gives_a_half_at_any_range(last):
    effort = np.geomspace(2, last, 6)
    assert fit_exact(effort, log_ndtr(-np.sqrt(effort))).constant == pytest.approx(0.5, abs=1e-9)


@pytest.mark.parametrize("d", [3, 10, 100])
@pytest.mark.parametrize("first, last", [(2, 14), (5, 20), (3, 60), (1, 200), (50, 2000)])
@pytest.mark.parametrize("points", [8, 40])
def test_tied_rivals_leave_a_half_inside_the_interval(d, first, last, points):
    effort = np.geomspace(first, last, points)
    fit = fit_exact(effort, [oracle.basis_with_tied_rivals(d, 1, 2 * d * one) for one in effort], d - 1)
    assert fit.low < 0.5 < fit.high
    if last >= 200:
        assert fit.constant == pytest.approx(0.5, abs=0.005)


def test_sampling_noise_is_covered():
    rng, effort = np.random.default_rng(0), np.geomspace(2, 25, 8)
    failures = rng.binomial(100_000, np.exp(log_ndtr(-np.sqrt(effort))), (400, 8))
    found = [[PlainTally(100_000, int(count)).estimate() for count in row] for row in failures]
    logs = np.array(
        [[(one.log_error, one.log_error_low, one.log_error_high) for one in row] for row in found]
    )
    fit = fit_constant(np.tile(effort, (400, 1)), *np.moveaxis(logs, 2, 0), np.ones((400, 8)))
    assert np.mean((fit.low < 0.5) & (fit.high > 0.5)) >= 0.95
    assert np.median(fit.high - fit.low) < 0.05
    assert (fit.points <= (failures > 0).sum(axis=1)).all()


def test_a_bad_line_widens_the_interval():
    effort = np.geomspace(20, 400, 8)
    straight, bent = (fit_exact(effort, log_ndtr(-z)) for z in (effort**0.5, 3 * effort**0.25))
    assert bent.high - bent.low > 50 * (straight.high - straight.low)


def test_two_points_give_no_constant():
    assert np.isnan(fit_exact(np.array([5.0, 10]), [-4.0, -7]).constant)


def fit_adaptive(effort, log_error, width=0.1, neighbours=3):
    ends = log_error - width, log_error + width
    return fit_constant(effort, log_error, *ends, np.full(len(effort), neighbours), gaussian=False)


@pytest.mark.parametrize(
    "means", [[0.2, 0, 0, 0], [0.2] + [0] * 7, [0.2] + [0] * 15, [0.3, 0.2, 0.1, 0.05, 0]]
)
def test_sequential_halving_gets_its_exact_exponent_to_three_percent(means):
    exact = halving_exponent(means)
    budgets = np.geomspace(100, 600, 5) / exact
    logs = np.array([halving_log_error(means, int(budget)) for budget in budgets])
    fit = fit_adaptive(budgets, logs, 0.5, len(means) - 1)
    assert 0.97 * exact < fit.low < exact < fit.high < 1.03 * exact
    assert fit.decay == "exponential"


@pytest.mark.parametrize("shift", [-1, -0.3, 0.3, 1])
@pytest.mark.parametrize("last", [25, 100, 1600])
def test_a_term_in_the_root_of_t_leaves_the_constant_inside_the_interval(shift, last):
    effort = np.geomspace(last / 8, last, 5)
    fit = fit_adaptive(effort, log_ndtr(shift - np.sqrt(effort)), neighbours=1)
    assert fit.low < 0.5 < fit.high


@pytest.mark.parametrize("first, last", [(1, 10), (2, 60), (10, 700)])
def test_a_bent_exponential_is_not_called_a_power(first, last):
    means = [0.2] + [0] * 15
    budgets = np.geomspace(first, last, 5) / halving_exponent(means)
    logs = np.array([halving_log_error(means, int(budget)) for budget in budgets])
    fit = fit_adaptive(budgets, logs, 0.05, 15)
    assert fit.decay in ("exponential", "") and fit.low < halving_exponent(means) < fit.high


@pytest.mark.parametrize(("power", "decay"), [(0, "none"), (1, "power"), (3, "power")])
def test_a_slower_decay_gets_no_constant(power, decay):
    effort = np.geomspace(10, 300, 6)
    noise = np.random.default_rng(0).normal(0, 0.025, 6)
    fit = fit_adaptive(effort, np.log(0.1) - power * np.log(effort / 10) + noise, 0.05)
    assert fit.decay == decay and np.isnan(fit.constant)


def test_a_wide_interval_far_in_the_tail_is_still_a_point():
    effort = np.array([500.0, 1000, 2000])
    assert fit_adaptive(effort, log_ndtr(-np.sqrt(effort)), width=2).constant == pytest.approx(0.5)
