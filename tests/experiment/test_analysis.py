import itertools
import json

import numpy as np
import pandas as pd
import pytest

import adjbai
from adjbai import InputError

SQUARE = pd.DataFrame(itertools.product(["s", "l"], ["r", "g"]), columns=["size", "hue"]).assign(
    name=list("abcd")
)
MEANS = {"a": 0.0, "b": 1.0, "c": 2.0, "d": 3.0}


def log_of(played, means=MEANS, noise=1.0):
    played = pd.Series(list(played))
    rewards = played.map(means) + noise * np.random.default_rng(0).normal(size=len(played))
    return pd.DataFrame({"round": played.index + 1, "arm": played, "reward": rewards})


def shuffled(names, each):
    return np.random.default_rng(1).permutation(list(names) * each)


@pytest.mark.parametrize("seed", range(10))
def test_estimates_are_least_squares_on_the_rounds(seed):
    rng = np.random.default_rng(seed)
    arms = rng.normal(size=(12, 3)) @ rng.normal(size=(3, 4))  # flat
    played, rewards = rng.integers(8, size=200), rng.normal(size=200)
    expected = arms @ np.linalg.lstsq(arms[played], rewards)[0]
    result = adjbai.analyze(adjbai.ArmSet(arms), {"arm": played, "reward": rewards})
    assert result.estimates.estimate.to_numpy() == pytest.approx(expected)
    assert result.best == str(expected.argmax())
    assert result.comparisons.lead.to_numpy() == pytest.approx(
        expected.max() - expected[result.comparisons.arm.astype(int)]
    )


def test_a_clear_winner_is_decided_against_its_adjacent_arms_alone():
    result = adjbai.analyze(SQUARE, log_of(shuffled("abcd", 100)))
    assert (result.best, result.decided, result.random_order) == ("d", True, True)
    assert result.comparisons.arm.tolist() == ["c", "b"]


def test_a_close_race_is_not_decided():
    result = adjbai.analyze(SQUARE, log_of(shuffled("abcd", 100), {"a": 0, "b": 0.01, "c": 2, "d": 2.01}))
    assert not result.decided
    assert result.verdict.startswith("Not decided")


def test_arms_played_in_turn_decide_nothing_unless_the_rows_were_only_sorted():
    log = log_of(shuffled("abcd", 100)).sort_values("arm")
    result = adjbai.analyze(SQUARE, log.drop(columns="round"))
    assert (result.decided, result.random_order) == (False, False)
    assert "one after another" in result.warnings[0]
    assert adjbai.analyze(SQUARE, log).decided
    assert adjbai.analyze(SQUARE, log.drop(columns="round"), check_order=False).decided


def test_a_model_that_does_not_fit_decides_nothing():
    log = log_of(shuffled("abcd", 200), {"a": -5, "b": 2, "c": 2, "d": 1})
    additive = adjbai.analyze(SQUARE, log)
    assert (additive.best, additive.decided) == ("d", False)
    assert "does not fit" in additive.warnings[0]
    full = adjbai.analyze(adjbai.read_arms(SQUARE, interactions=True), log)
    assert full.best in "bc"
    assert not full.warnings


def test_a_winner_that_was_never_played_is_noted():
    result = adjbai.analyze(SQUARE, log_of(shuffled("abc", 100)))
    assert result.best == "d"
    assert "never played" in result.notes[0]
    assert "cannot test its fit" in result.notes[1]


def test_too_few_arms_played_is_an_error():
    with pytest.raises(InputError, match="no reward for 'c', 'd'"):
        adjbai.analyze(SQUARE, log_of("abab"))


@pytest.mark.parametrize(
    ("each", "means"),
    [(1, MEANS), (5, MEANS), (50, dict.fromkeys(MEANS, 0)), (50, dict.fromkeys(MEANS, 0.1))],
)
def test_tiny_or_constant_logs_are_undecided_and_finite(each, means):
    result = adjbai.analyze(SQUARE, log_of(shuffled("abcd", each), means, noise=0))
    assert not result.decided
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["rounds"] == 4 * each


def test_the_unit_and_origin_of_rewards_do_not_matter():
    log = log_of(shuffled("abcd", 30))
    plain, moved = (adjbai.analyze(SQUARE, one) for one in (log, log.assign(reward=log.reward * 1e-6 + 5)))
    assert moved.comparisons.low.to_numpy() == pytest.approx(
        plain.comparisons.low.to_numpy() * 1e-6, rel=1e-6
    )


def test_departures_from_the_plan_are_counted():
    plan = log_of("abcd" * 3)
    assert adjbai.analyze(SQUARE, plan.drop(columns="round"), plan=plan).plan.first is None
    log = log_of("abcdaacdabcdd").drop(index=[2, 8])
    found = adjbai.analyze(SQUARE, log, plan=plan).plan
    assert (found.planned, found.missing, found.changed, found.unplanned, found.first) == (12, 2, 1, 1, 3)
    assert found.pulls == {"b": -1, "c": -1, "d": 1}


def test_rounds_lost_from_one_arm_decide_nothing_but_an_early_stop_is_fine():
    log = log_of(shuffled("abcd", 500))
    assert adjbai.analyze(SQUARE, log[:700], plan=log).decided
    result = adjbai.analyze(SQUARE, log[(log.arm != "d") | (log.index % 2 == 0)], plan=log)
    assert (result.plan.underplayed, result.decided) == (["d"], False)


@pytest.mark.parametrize("confidence", [95, 1, 0.05, float("nan")])
def test_a_bad_confidence_is_refused(confidence):
    with pytest.raises(InputError, match="confidence"):
        adjbai.analyze(SQUARE, log_of("abcd"), confidence=confidence)
