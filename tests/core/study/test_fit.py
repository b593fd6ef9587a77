import numpy as np
import pytest
from scipy.special import log_ndtr

from adjbai.core.simulation.tally import Tally
from adjbai.core.study.fit import fit_constant
from tests.oracles import errors as oracle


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
    found = [[Tally(100_000, int(count)).estimate("plain") for count in row] for row in failures]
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
