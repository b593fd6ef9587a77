import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import gammaincinv

import adjbai
from adjbai.core.estimation.importance.tally import ImportanceTally
from adjbai.core.estimation.plain import PlainTally
from adjbai.core.estimation.tally import worst
from tests.oracles import errors as oracle

PAIR, FIVE = adjbai.ArmSet(np.eye(2)), adjbai.ArmSet(np.eye(5))
SWITCH, LEAD = [[0.8, 0.6], [-0.6, -0.8]], [0.2, 0, 0, 0, 0]
CASES = {
    "switch": (PAIR, SWITCH, "adjacent-bai", lambda T: oracle.two_arms_two_halves(*SWITCH, T)),
    "independent": (PAIR, [0.8, 0.6], "g-bai", lambda T: oracle.two_arms_independent([0.8, 0.6], T)),
    "tied": (FIVE, LEAD, "adjacent-bai", lambda T: oracle.basis_with_tied_rivals(5, 0.2, T)),
}
KNOWN = [
    ("switch", 200, -2.091281),
    ("switch", 2_000, -8.992381),
    ("switch", 20_000, -70.497002),
    ("switch", 200_000, -675.741640),
    ("independent", 200, -2.092862),
    ("independent", 20_000, -70.498114),
    ("tied", 500, -1.550410),
    ("tied", 5_000, -11.085930),
    ("tied", 50_000, -102.186742),
    ("tied", 500_000, -1003.333595),
]


def estimate(case, budget, **options):
    arms, theta, algorithm, _ = CASES[case]
    return adjbai.error_probability(arms, theta, budget, algorithm, **options)


def z_score(first, second):
    widths = [(one.log_error_high - one.log_error_low) / 3.92 for one in (first, second)]
    return abs(first.log_error - second.log_error) / np.hypot(*widths)


@pytest.mark.parametrize("case, budget, known", KNOWN)
def test_known_probabilities(case, budget, known):
    assert CASES[case][3](budget) == pytest.approx(known, abs=1e-5)
    found = estimate(case, budget)
    assert found.log_error == pytest.approx(known, abs=0.1)
    assert found.precision <= 0.05
    sharp = estimate(case, budget, method="importance", trials=100_000)
    assert sharp.log_error == pytest.approx(known, abs=0.005)


@pytest.mark.parametrize("case, budget, known", [row for row in KNOWN if row[2] > -10])
def test_plain_sampling_reaches_the_common_ones(case, budget, known):
    found = estimate(case, budget, method="plain", trials=1_000_000)
    assert stats.binomtest(found.failures, found.trials, np.exp(known)).pvalue > 1e-4


@pytest.mark.verify
@pytest.mark.parametrize(
    "case, budget, method",
    [
        ("switch", 20_000, "auto"),
        ("independent", 20_000, "auto"),
        ("tied", 5_000, "auto"),
        ("tied", 500, "plain"),
    ],
)
def test_intervals_cover_95_times_in_100(case, budget, method):
    exact = CASES[case][3](budget)
    found = [estimate(case, budget, method=method, seed=seed) for seed in range(600)]
    assert 0.92 <= np.mean([one.log_error_low <= exact <= one.log_error_high for one in found]) <= 0.98


def test_an_overlap_too_rare_to_be_drawn_is_still_covered():
    exact = CASES["tied"][3](15_000)
    found = [estimate("tied", 15_000, seed=seed) for seed in range(200)]
    assert np.mean([one.log_error_low <= exact <= one.log_error_high for one in found]) >= 0.95


@pytest.mark.parametrize("noise, budget", [(0.05, 2_000), (0.2, 40), (3.0, 2 * 10**5)])
def test_drift_that_outweighs_the_noise(noise, budget):
    found = estimate("switch", budget, noise=noise, method="importance", precision=0.01)
    assert found.log_error == pytest.approx(oracle.two_arms_two_halves(*SWITCH, budget, noise), abs=0.025)


@pytest.mark.parametrize("budget", [60, 4_000])
def test_a_split_segment_changes_nothing(budget):
    """Many segments that alternate between two values have the law of two halves."""
    found = adjbai.error_probability(PAIR, SWITCH * 10, budget, method="importance", precision=0.01)
    assert found.log_error == pytest.approx(oracle.two_arms_two_halves(*SWITCH, budget), abs=0.025)


@pytest.mark.parametrize("algorithm", ["adjacent-bai", "g-bai", "uniform", "oracle"])
@pytest.mark.parametrize("rows", [1, 3, 7, 40, 240])
def test_both_methods_agree_on_random_instances(rows, algorithm):
    rng = np.random.default_rng(rows)
    arms = rng.normal(size=(9, 3)) / 2
    arms[0] = 2 * arms[0] / np.linalg.norm(arms[0])
    drift = rng.normal(size=(rows, 3)) * 1.5
    theta = arms[0] / 3 + drift - drift.mean(axis=0)
    noise = 4.0 if rows == 1 else 2.0  # without drift, errors need more noise to be common
    plain, tilted = (
        adjbai.error_probability(arms, theta, 240, algorithm, noise, method, trials)
        for method, trials in [("plain", 200_000), ("importance", 8_000)]
    )
    assert plain.failures > 100
    assert tilted.precision < 0.05
    assert z_score(plain, tilted) < 3.9


def test_smooth_drift_in_the_far_tail_matches_the_saddlepoint():
    """With independent draws the lead is a sum of independent terms, so a saddlepoint gives its tail."""
    wave = np.sin(np.arange(10_000) / 700)
    theta = np.c_[0.3 + 0.9 * wave, 0.7 * wave]
    found = adjbai.error_probability(PAIR, theta, algorithm="g-bai", precision=0.02)
    assert found.log_error < -60
    assert found.log_error == pytest.approx(oracle.two_arms_saddlepoint(theta), abs=0.05)


def test_wild_weights_never_give_a_narrow_interval():
    rng = np.random.default_rng(0)
    for spread in (4, 8, 30):
        for _ in range(50):
            found = ImportanceTally.of_weights(rng.normal(-500, spread, 5_000)).estimate()
            assert (found.log_error_low, found.log_error_high) == (-np.inf, 0)


def test_binomial_interval_is_exact():
    found = PlainTally(1000, 7).estimate()
    exact = stats.binomtest(7, 1000).proportion_ci()
    assert np.exp([found.log_error_low, found.log_error_high]) == pytest.approx([exact.low, exact.high])


def test_no_error_seen_is_a_bound():
    found = estimate("switch", 20_000, method="plain", trials=1000)
    assert (found.error, found.log_error, found.trials) == (0, -np.inf, 1000)
    assert np.exp(found.log_error_high) == pytest.approx(1 - 0.025 ** (1 / 1000))


def test_auto_takes_the_cheaper_method():
    assert estimate("tied", 50).method == "plain"
    assert estimate("tied", 5_000).method == "importance"
    assert estimate("tied", 5_000, noise_kind="rademacher", trials=10).method == "importance"


def test_copies_flat_sets_and_changes_of_basis_leave_the_error_alone():
    mix = np.random.default_rng(0).normal(size=(5, 8))
    arms = np.eye(5)[[1, 0, 0, 2, 3, 4, 0]] @ mix
    for method in ("plain", "importance"):
        found = adjbai.error_probability(arms, np.linalg.pinv(mix) @ LEAD, 500, method=method, precision=0.01)
        assert found.log_error == pytest.approx(-1.550410, abs=0.02)


def test_arms_may_be_a_frame_of_mixed_types():
    frame = pd.DataFrame({"flag": [True, False], "size": pd.array([0, 1], "Int64")})
    assert adjbai.error_probability(frame, SWITCH, 200) == adjbai.error_probability(np.eye(2), SWITCH, 200)
    assert adjbai.optimal_design(adjbai.ArmSet(frame)).value == pytest.approx(4)


def test_ties_between_estimates_favour_no_arm():
    for theta in ([1e-9, 0.0], [0.0, 1e-9]):
        found = adjbai.error_probability(PAIR, theta, 10, noise_kind="bernoulli", trials=10_000)
        assert found.error == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"T": 10.5}, "whole number"),
        ({"T": None}, "give T"),
        ({"T": 1}, "too small"),
        ({"T": 10**11}, "limit"),
        ({"theta": [1, 1]}, "tied"),
        ({"theta": [[0.1, 0.3], [0.2, 0.0]]}, "tied"),
        ({"X": [[1, 0], [1, 1e-14], [0, 1]]}, "tied"),
        ({"theta": [1, 0, 0]}, "3 coordinates"),
        ({"theta": [1, np.nan]}, "NaN"),
        ({"theta": np.ones((101, 2))}, "101 rows"),
        ({"X": [[1, 0], [1, 0]]}, "one distinct arm"),
        ({"algorithm": "adjacent_bai"}, "Did you mean 'adjacent-bai'"),
        ({"noise": -1}, "noise"),
        ({"noise": 1e200}, "noise must lie between"),
        ({"trials": 0}, "at least 1"),
        ({"precision": 0}, "precision"),
        ({"method": "exact"}, "method"),
        ({"method": "importance", "noise": 0}, "noise above zero"),
        ({"theta": [2, 0], "noise_kind": "bernoulli"}, r"\[0, 1\]"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(adjbai.InputError, match=message):
        adjbai.error_probability(**{"X": np.eye(2), "theta": [1, 0], "T": 100} | change)


def test_a_tilt_too_steep_to_sample_is_not_used():
    theta = [[5, -1], [4, 0], [4, 1], [8, 6], [4, -1], [4, -1]]
    assert adjbai.error_probability(PAIR, theta, noise=0.03, trials=10).method == "plain"
    with pytest.raises(adjbai.InfeasibleError, match="noise is too small"):
        adjbai.error_probability(PAIR, theta, noise=0.03, method="importance")


def test_one_untrusted_sequence_leaves_the_pair_imprecise():
    trusted, untrusted = (
        ImportanceTally.of_weights(np.full(1000, -900.0)),
        ImportanceTally.of_weights(np.array([-901.0])),
    )
    assert worst([tally.estimate() for tally in (trusted, untrusted)]).precision == np.inf


@pytest.mark.parametrize("failures", [998, 999, 1000, 1001])
def test_the_interval_of_a_rare_count_is_poissons(failures):
    found = PlainTally(10**10, failures).estimate()
    ends = 1e10 * np.exp([found.log_error_low, found.log_error_high])
    assert ends == pytest.approx(gammaincinv([failures, failures + 1], [0.025, 0.975]), rel=1e-5)
