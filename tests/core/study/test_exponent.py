import math
from functools import partial

import numpy as np
import pytest
from scipy.stats import norm

import adjbai
from adjbai.core.errors import InfeasibleError
from adjbai.core.study.fitting import exponent
from tests.oracles.gallery import ByVariance, EarlyStudent
from tests.oracles.rejects import halving_rate, rejects_rate

PAIR = np.eye(2)


@pytest.mark.parametrize(
    ("algorithm", "exact", "gaps"),
    [
        ("sequential-halving", halving_rate, [0.2, 0.2, 0.2]),
        pytest.param(
            "successive-rejects", rejects_rate, [0.1, 0.1, 0.12, 0.15, 0.3], marks=pytest.mark.verify
        ),
    ],
)
def test_an_elimination_algorithm_gets_its_exact_rate(algorithm, exact, gaps):
    theta = -np.r_[0, gaps]
    found = adjbai.error_exponent(np.eye(len(theta)), theta, algorithm)
    constant = exact(gaps) * 2 * len(theta) / min(gaps) ** 2
    assert found.decay == "exponential" and found.rate == pytest.approx(exact(gaps), rel=0.01)
    assert 0.985 * constant < found.constant_low < constant < found.constant_high < 1.015 * constant


def test_the_oracles_of_the_rates_match_worked_examples():
    assert rejects_rate([0.2, 0.2, 0.2]) == pytest.approx(0.04 * 9 / 152)
    assert halving_rate([0.2, 0.2, 0.2]) == pytest.approx(0.04 / 24)


def test_a_non_adaptive_algorithm_needs_no_trial():
    found = adjbai.error_exponent(PAIR, [[0.8, 0.6], [-0.6, -0.8]])
    assert found.constant == pytest.approx(adjbai.exact_constant(PAIR, [[0.8, 0.6], [-0.6, -0.8]], 10_000))
    assert found.budgets == () and found.constant_low == found.constant_high


def test_an_error_that_stays_large_gets_no_constant():
    found = adjbai.error_exponent(np.eye(4), [[-1, 1, 1, 1], [9, 0, 0, 0]], "sequential-halving")
    assert found.decay == "none" and math.isnan(found.constant) and "does not fall" in found.note


@pytest.mark.verify
@pytest.mark.parametrize(
    ("algorithm", "gap", "decay"), [(EarlyStudent, 0.2, "none"), (ByVariance, 0.5, "power")]
)
def test_a_rare_error_that_does_not_fall_exponentially_gets_no_constant(algorithm, gap, decay):
    found = adjbai.error_exponent(PAIR, [gap, 0], algorithm)
    assert found.decay == decay and math.isnan(found.rate) and "ln P goes from" in found.note


@pytest.mark.parametrize("algorithm", ["rage", {"name": "tracking", "stop_risk": 1e-30}])
def test_a_rule_that_stops_has_no_exponent(algorithm):
    with pytest.raises(adjbai.InputError, match="stops by itself"):
        adjbai.error_exponent(PAIR, [0.5, 0], algorithm)


def test_an_error_that_cannot_be_measured_is_refused_with_the_reason():
    with pytest.raises(adjbai.InputError, match="no noise so large"):
        adjbai.error_exponent(PAIR, [0.2, 0], "sequential-halving", noise=0)


@pytest.mark.parametrize("excess", [-5, 5])
def test_a_way_that_one_pilot_cannot_measure_is_refused_only_if_it_is_the_likeliest(monkeypatch, excess):
    def pilot(setup, number):
        log_error = norm.logcdf(-math.sqrt(setup.cell.budget / 400))
        if number == 2:
            return exponent.Pilot(log_error + excess, obstacle=InfeasibleError("its chains did not settle"))
        return exponent.Pilot(log_error, 0.01)

    monkeypatch.setattr(exponent, "_pilot", pilot)
    measure = partial(adjbai.error_exponent, PAIR, [0.1, 0], "sequential-halving")
    if excess < 0:
        assert measure().rate == pytest.approx(1 / 800)
    else:
        with pytest.raises(adjbai.InputError, match="did not settle"):
            measure()


@pytest.mark.verify
@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_way_far_in_the_tail_is_found_beside_a_wide_one(seed):
    """The wide way has ln P near −909. Runs are unbiased, so those that find −878 refute that value."""
    arms = adjbai.family("soare", d=4, omega=0.7)
    (tight_mean,) = adjbai.environment("stationary", arms, 1000, 0.1)
    found = adjbai.error_probability(arms, tight_mean, 1_600_000, "p1-rage", seed=seed)
    assert found.log_error == pytest.approx(-877, rel=0.01)
