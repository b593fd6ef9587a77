import numpy as np
import pytest
from scipy.special import log_ndtr

from adjbai.core.estimation.plain import PlainTally
from adjbai.core.study.fitting.fit import fit_constant, rounding_share
from tests.oracles import errors as oracle
from tests.oracles.halving import halving_exponent, halving_log_error


def fit_exact(scaled_budget, log_error, neighbours=1):
    log_error = np.array(log_error)
    return fit_constant(
        scaled_budget, log_error, log_error - 0.01, log_error + 0.01, np.full(len(scaled_budget), neighbours)
    )


@pytest.mark.parametrize("last", [7, 14, 2000])
def test_one_gaussian_comparison_gives_a_half_at_any_range(last):
    scaled_budget = np.geomspace(2, last, 6)
    assert fit_exact(scaled_budget, log_ndtr(-np.sqrt(scaled_budget))).constant == pytest.approx(
        0.5, abs=1e-9
    )


@pytest.mark.parametrize("d", [3, 10, 100])
@pytest.mark.parametrize("first, last", [(2, 14), (5, 20), (3, 60), (1, 200), (50, 2000)])
@pytest.mark.parametrize("points", [8, 40])
def test_tied_rivals_leave_a_half_inside_the_interval(d, first, last, points):
    scaled_budget = np.geomspace(first, last, points)
    fit = fit_exact(
        scaled_budget, [oracle.basis_with_tied_rivals(d, 1, 2 * d * one) for one in scaled_budget], d - 1
    )
    assert fit.low < 0.5 < fit.high
    if last >= 200:
        assert fit.constant == pytest.approx(0.5, abs=0.005)


def test_sampling_noise_is_covered():
    rng, scaled_budget = np.random.default_rng(0), np.geomspace(2, 25, 8)
    failures = rng.binomial(100_000, np.exp(log_ndtr(-np.sqrt(scaled_budget))), (400, 8))
    found = [[PlainTally(100_000, int(count)).estimate() for count in row] for row in failures]
    logs = np.array(
        [[(one.log_error, one.log_error_low, one.log_error_high) for one in row] for row in found]
    )
    fit = fit_constant(np.tile(scaled_budget, (400, 1)), *np.moveaxis(logs, 2, 0), np.ones((400, 8)))
    assert np.mean((fit.low < 0.5) & (fit.high > 0.5)) >= 0.95
    assert np.median(fit.high - fit.low) < 0.05
    assert (fit.points <= (failures > 0).sum(axis=1)).all()


def test_a_bad_line_widens_the_interval():
    scaled_budget = np.geomspace(20, 400, 8)
    straight, bent = (
        fit_exact(scaled_budget, log_ndtr(-z)) for z in (scaled_budget**0.5, 3 * scaled_budget**0.25)
    )
    assert bent.high - bent.low > 50 * (straight.high - straight.low)


def test_two_points_give_no_constant():
    assert np.isnan(fit_exact(np.array([5.0, 10]), [-4.0, -7]).constant)


def fit_adaptive(scaled_budget, log_error, width=0.1, neighbours=3):
    ends = log_error - width, log_error + width
    return fit_constant(
        scaled_budget, log_error, *ends, np.full(len(scaled_budget), neighbours), gaussian=False
    )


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
    scaled_budget = np.geomspace(last / 8, last, 5)
    fit = fit_adaptive(scaled_budget, log_ndtr(shift - np.sqrt(scaled_budget)), neighbours=1)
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
    scaled_budget = np.geomspace(10, 300, 6)
    noise = np.random.default_rng(0).normal(0, 0.025, 6)
    fit = fit_adaptive(scaled_budget, np.log(0.1) - power * np.log(scaled_budget / 10) + noise, 0.05)
    assert fit.decay == decay and np.isnan(fit.constant)


def test_a_wide_interval_far_in_the_tail_is_still_a_point():
    scaled_budget = np.array([500.0, 1000, 2000])
    assert fit_adaptive(scaled_budget, log_ndtr(-np.sqrt(scaled_budget)), width=2).constant == pytest.approx(
        0.5
    )


# In each test below the slope misses the exact constant, and only one term of the interval reaches it.


@pytest.mark.parametrize("log_factor", [-3, -10, -30])
@pytest.mark.parametrize("first, last", [(4, 20), (10, 60), (50, 400)])
def test_a_tail_that_is_straight_in_its_logarithm_is_covered(log_factor, first, last):
    scaled_budget = np.geomspace(first, last, 6)
    fit = fit_adaptive(scaled_budget, log_factor - scaled_budget / 2, 0.01, neighbours=1)
    assert fit.constant < 0.5 < fit.high < 0.51


@pytest.mark.parametrize("rivals", [1, 5, 30])
@pytest.mark.parametrize("first, last", [(10, 60), (50, 400), (200, 2000)])
def test_rivals_that_nearly_tie_are_covered(rivals, first, last):
    scaled_budget = np.geomspace(first, last, 6)
    of_others = np.log(rivals) + log_ndtr(-np.sqrt(scaled_budget * (1 + 4 / last)))
    fit = fit_exact(scaled_budget, np.logaddexp(log_ndtr(-np.sqrt(scaled_budget)), of_others), 1 + rivals)
    assert 0.46 < fit.low < 0.5 < fit.constant


@pytest.mark.parametrize("multiple", [-1.8, 1.8])
def test_an_intercept_that_moves_nearly_twice_as_much_as_the_manual_models_is_covered(multiple):
    scaled_budget = np.geomspace(2, 20, 200)
    y = scaled_budget / 2 + multiple * 0.05 / (1 + scaled_budget / 2)
    log_error = log_ndtr(-np.sqrt(2 * y))
    fit = fit_constant(scaled_budget, log_error, log_error - 1e-6, log_error + 1e-6, np.ones(200))
    assert fit.low < 0.5 < fit.high
    assert fit.high - fit.low < 0.01


def test_pulls_that_rounding_loses_are_covered():
    """Ten orthogonal arms of gap 20 get 1, 2 and 3 pulls each, so an eleventh of each budget is lost."""
    budgets, gap = np.array([11, 22, 33]), 20
    log_error = log_ndtr(-gap * np.sqrt(budgets // 10 / 2))
    ends, rounding = (log_error - 0.01, log_error + 0.01), rounding_share(10, budgets)
    fit = fit_constant(budgets / (20 / gap**2), log_error, *ends, np.ones(3), rounding)
    assert fit.constant == pytest.approx(0.5 * 10 / 11)
    assert fit.low < 0.5 < fit.high


def test_a_complexity_that_is_off_by_the_designs_certificate_is_covered():
    scaled_budget = np.geomspace(1e6, 1e7, 4)
    fit = fit_exact(scaled_budget * (1 + 1e-6), log_ndtr(-np.sqrt(scaled_budget)))
    assert fit.constant < 0.5 < fit.high < 0.5001


def test_an_error_that_grows_has_the_constant_zero():
    fit = fit_exact(np.array([10.0, 20, 40]), [-9, -7, -3])
    assert (fit.low, fit.constant, fit.high, fit.decay) == (0, 0, 0, "")


@pytest.mark.parametrize("failures, points", [(2, 3), (20, 4)])
def test_an_estimate_from_very_few_errors_is_no_point(failures, points):
    found = [PlainTally(10**6, count).estimate() for count in (10**5, 10**4, 10**3, failures)]
    logs = np.array([(one.log_error, one.log_error_low, one.log_error_high) for one in found])
    assert fit_constant(np.array([2.0, 5, 10, 17]), *logs.T, np.ones(4)).points == points


def test_budgets_that_differ_only_by_rounding_give_no_slope():
    assert np.isnan(fit_exact(10 + 1e-12 * np.arange(3), [-7, -7.01, -7.02]).constant)


def test_budgets_that_lie_close_together_do_not_show_a_slower_decay():
    scaled_budget = np.geomspace(100, 250, 4)
    assert fit_adaptive(scaled_budget, np.full(4, -3.0), 0.01).decay == ""


@pytest.mark.parametrize("first, decay", [(1, ""), (100, "none")])
def test_a_coin_toss_shows_no_decay_only_at_budgets_that_should_suffice(first, decay):
    assert fit_adaptive(first * np.array([1.0, 3, 10]), np.log([0.5] * 3), 0.01).decay == decay


def test_a_slight_bend_in_very_precise_estimates_is_no_power():
    scaled_budget = np.geomspace(1, 4, 4)
    log_error = -2 - 0.15 * np.log(scaled_budget)
    assert fit_adaptive(scaled_budget, log_error, 1e-4).decay != "power"
