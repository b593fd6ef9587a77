import itertools
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import adjbai
from adjbai import InputError

SQUARE = pd.DataFrame(itertools.product(["s", "l"], ["r", "g"]), columns=["size", "hue"]).assign(
    name=list("abcd")
)
MEANS = {"a": 0.0, "b": 1.0, "c": 2.0, "d": 3.0}
DOSES = pd.DataFrame({"name": ["d0", "d10", "d20", "d30"], "discount": [0, 10, 20, 30]})
analyze_linear = partial(adjbai.analyze, assume_linear=True)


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
    result = analyze_linear(adjbai.ArmSet(arms), {"arm": played, "reward": rewards})
    assert result.estimates.estimate.to_numpy() == pytest.approx(expected)
    assert result.best == str(expected.argmax())
    assert result.comparisons.lead.to_numpy() == pytest.approx(
        expected.max() - expected[result.comparisons.arm.astype(int)]
    )


def test_by_default_estimates_are_own_averages_and_every_arm_is_a_rival():
    log = log_of(shuffled("abcd", 100))
    result = adjbai.analyze(SQUARE, log)
    assert (result.best, result.decided, result.decided_if_linear) == ("d", True, True)
    assert result.estimates.estimate.tolist() == pytest.approx(log.groupby("arm").reward.mean().tolist())
    assert result.comparisons.arm.tolist() == ["c", "b", "a"]


def test_a_dose_that_was_never_played_stops_the_default_decision():
    means = {"d0": 0, "d10": 3, "d20": 4, "d30": 2}
    log = log_of(adjbai.assign(DOSES, 400, seed=0, assume_linear=True).arm, means)
    result = adjbai.analyze(DOSES, log)
    assert (result.decided, result.decided_if_linear, result.best_if_linear) == (False, True, "d30")
    assert "no round of d10, d20. If rewards are linear in the features" in result.verdict
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["estimates"][1]["estimate"] is None
    assert analyze_linear(DOSES, log).decided

    result = adjbai.analyze(DOSES, log_of(adjbai.assign(DOSES, 400, seed=0).arm, means))
    assert (result.best, result.decided, result.decided_if_linear) == ("d20", True, False)
    assert "does not fit" in result.notes[0]


def test_names_with_the_same_features_are_never_one_arm():
    table = pd.DataFrame({"variant": ["control", "B", "C"], "is_control": [True, False, False]})
    with pytest.raises(InputError, match=r"'B', 'C' have the same features.*--ignore"):
        adjbai.assign(table, 100)
    assert set(adjbai.assign(adjbai.read_arms(table, ignore="is_control"), 3).arm) == {"control", "B", "C"}

    rows, log = [[1, 0], [0, 1], [0, 1]], log_of(shuffled(range(3), 50), {0: 0, 1: 0, 2: 3})
    result = adjbai.analyze(rows, log)
    assert (result.best, result.decided, result.best_if_linear) == ("2", True, None)
    with pytest.raises(InputError, match="same features"):
        analyze_linear(rows, log)


@pytest.mark.parametrize("assume_linear", [False, True])
def test_minimizing_mirrors_maximizing(assume_linear):
    log = log_of(shuffled("abcd", 100))
    lower = adjbai.analyze(SQUARE, log, minimize=True, assume_linear=assume_linear)
    higher = adjbai.analyze(SQUARE, log.assign(reward=-log.reward), assume_linear=assume_linear)
    assert (lower.best, lower.decided) == ("a", True)
    pd.testing.assert_frame_equal(lower.comparisons, higher.comparisons)
    assert lower.estimates.low.tolist() == pytest.approx((-higher.estimates.high).tolist())


def test_lifts_have_bonferroni_intervals():
    log = log_of(shuffled("abcd", 20_000))
    lifts = adjbai.analyze(SQUARE, log, control="B", final=True).lifts.set_index("arm")
    groups = log.groupby("arm").reward
    lift = (groups.mean() - groups.mean()["b"]).drop("b")
    margin = stats.norm.isf(0.05 / 6) * np.hypot(groups.sem(), groups.sem()["b"]).drop("b")
    np.testing.assert_allclose(
        lifts[["lift", "low", "high"]].T, [lift, lift - margin, lift + margin], atol=5e-4
    )
    np.testing.assert_allclose(lifts.relative, lift / groups.mean()["b"])
    with pytest.raises(InputError, match="'e' is an unknown arm"):
        adjbai.analyze(SQUARE, log, control="e")


def test_a_log_may_name_its_own_arms_or_factors():
    log = log_of(shuffled("abcd", 100)).merge(SQUARE, left_on="arm", right_on="name").drop(columns="name")
    with_table, alone = adjbai.analyze(SQUARE, log), adjbai.analyze(None, log)
    pd.testing.assert_frame_equal(alone.comparisons, with_table.comparisons)
    by_factors = analyze_linear(None, log.drop(columns="arm"), factors=["size", "hue"])
    assert by_factors.best == "l / g"
    assert by_factors.comparisons.low.tolist() == pytest.approx(analyze_linear(SQUARE, log).comparisons.low)


@pytest.mark.parametrize("table", [SQUARE, None])
def test_only_some_arms_may_be_analysed(table):
    plan = log_of(shuffled("abcdh", 100), MEANS | {"h": np.nan})
    result = adjbai.analyze(table, plan, plan=plan, only=["c", "a"])
    assert (result.best, result.decided, result.rounds, result.plan.first) == ("c", True, 200, None)


def test_counts_give_what_their_single_rounds_give():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"date": np.arange(4000) // 400, "arm": shuffled("abcd", 1000)})
    rows["reward"] = rng.random(4000) < 0.1 + 0.05 * rows.arm.map(MEANS)
    counts = rows.groupby(["arm", "date"]).reward.agg(n="size", reward="sum").reset_index()
    expected, found = adjbai.analyze(SQUARE, rows), adjbai.analyze(SQUARE, counts, count_column="n")
    assert (found.rounds, found.metric, found.random_order) == (4000, "reward / n", True)
    pd.testing.assert_frame_equal(found.comparisons, expected.comparisons)
    counts.loc[(counts.arm == "d") & (counts.date > 4), ["n", "reward"]] *= 3
    for ramped in (counts, counts.drop(columns="date")):
        assert adjbai.analyze(SQUARE, ramped, count_column="n").random_order is False


@pytest.mark.parametrize("check_order", [True, False])
@pytest.mark.parametrize(
    ("heading", "spell"),
    [
        ("seen", lambda times: times),
        ("seen", lambda times: times.strftime("%d %b %Y")),
        ("createdAt", lambda times: times.as_unit("ms").astype("int64")),
        ("first_seen", lambda times: times.as_unit("s").astype("int64")),
        ("created_at", lambda times: times.as_unit("s").astype("int64") * (np.arange(len(times)) % 50 > 0)),
        ("ds", lambda times: times.strftime("%Y%m%d").astype(int)),
        ("enrolled", lambda times: times.strftime("%Y%m%dT%H%M%SZ")),
        ("enrolled", lambda times: times.strftime("%d-%b-%y %H:%M")),
        ("enrolled", lambda times: times.strftime("%b %d")),
        ("cohort", lambda times: times.strftime("%G-W%V")),
        ("experiment_day", lambda times: times.day),
        ("day_index", lambda times: times.day),
        ("day", lambda times: times.day),
        ("week", lambda times: "week " + (times.day // 7).astype(str)),
    ],
)
def test_shares_that_change_are_found_in_any_order_of_rows(heading, spell, check_order):
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(20 * 24, size=3000), "h")
    late = times.day > 10
    for share, is_steady in [(0.3, True), (np.where(late, 0.5, 0.1), False)]:
        log = {heading: spell(times), "arm": np.where(rng.random(3000) < share, "B", "A"), "reward": late}
        result = adjbai.analyze(None, pd.DataFrame(log), check_order=check_order)
        assert (result.random_order, result.decided) == (is_steady, False)
    assert f"shares change with {heading!r}" in result.warnings[0]
    assert adjbai.analyze(None, pd.DataFrame(log), log_ignore=heading).random_order


@pytest.mark.parametrize(
    ("visitors", "split", "decided"),
    [
        ((50_000, 47_750), None, False),
        ((50_000, 49_700), None, True),
        ((52_000, 48_000), "52,48", True),
        ((60_000, 40_000), None, False),
        ((60_000, 40_000), "60,40", True),
        ((90_000, 9_500), [9, 1], False),
        ((90_000, 10_000), "90%, 10%", True),
    ],
)
def test_lost_rounds_show_in_the_split(visitors, split, decided):
    log = {"arm": ["A", "B"], "n": visitors, "reward": [visitors[0] // 20, visitors[1] // 10]}
    assert adjbai.analyze(None, log, count_column="n", split=split).decided == decided


@pytest.mark.parametrize("split", ["90/10", "1,1,1", [1, -1], [0, 0]])
def test_a_bad_split_is_refused(split):
    with pytest.raises(InputError, match="split"):
        adjbai.analyze(None, log_of("abab"), split=split)


def test_a_log_that_does_not_end_with_its_plan_is_an_interim_look():
    log = log_of(shuffled("abcd", 500))
    final, early, late = (adjbai.analyze(SQUARE, log[:end], plan=log[:1800]) for end in (1800, 1799, 2000))
    assert (final.interim, early.interim, late.interim) == (False, True, True)
    assert early.comparisons.low[0] < final.comparisons.low[0] - 0.1
    pd.testing.assert_frame_equal(
        early.comparisons, adjbai.analyze(SQUARE, log[:1799], interim=True).comparisons
    )
    assert str(early.plan) == "The log follows the plan in 1,799 of its 1,800 rounds."


def test_a_clear_winner_is_decided_against_its_adjacent_arms_alone():
    result = analyze_linear(SQUARE, log_of(shuffled("abcd", 100)))
    assert (result.best, result.decided, result.random_order) == ("d", True, True)
    assert result.comparisons.arm.tolist() == ["c", "b"]


def test_a_close_race_is_not_decided():
    log = log_of(shuffled("abcd", 100), {"a": 0, "b": 0.01, "c": 2, "d": 2.01}, noise=0)
    log["reward"] += (-1) ** log.groupby("arm").cumcount()  # noise that leaves the averages as they are
    result = adjbai.analyze(SQUARE, log)
    assert not (result.decided or result.decided_if_linear)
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
    additive = analyze_linear(SQUARE, log)
    assert (additive.best, additive.decided) == ("d", False)
    assert "does not fit" in additive.warnings[0]
    full = analyze_linear(adjbai.read_arms(SQUARE, interactions=True), log)
    assert full.best in "bc"
    assert not full.warnings


def test_a_winner_that_was_never_played_is_noted():
    result = analyze_linear(SQUARE, log_of(shuffled("abc", 100)))
    assert result.best == "d"
    assert "never played" in result.notes[0]
    assert "cannot test it" in result.notes[1]


def test_too_few_arms_played_is_an_error():
    with pytest.raises(InputError, match="no reward for 'c', 'd'"):
        analyze_linear(SQUARE, log_of("abab"))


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
    few_lost = log.drop(index=log.index[log.arm == "d"][:250:10])
    assert adjbai.analyze(SQUARE, few_lost, plan=log).plan.underplayed == ["d"]


@pytest.mark.parametrize("confidence", [95, 1, 0.05, float("nan")])
def test_a_bad_confidence_is_refused(confidence):
    with pytest.raises(InputError, match="confidence"):
        adjbai.analyze(SQUARE, log_of("abcd"), confidence=confidence)


def test_a_log_that_was_exported_twice_decides_nothing():
    log = log_of(shuffled("abcd", 100)).drop(columns="round")
    result = adjbai.analyze(SQUARE, pd.concat([log, log], ignore_index=True))
    assert not result.decided
    assert "exported twice" in result.warnings[0]


@pytest.mark.parametrize("third", [10_000, 400_000])
@pytest.mark.parametrize(("second", "decided"), [(44_900, True), (43_000, False), (30_000, False)])
def test_lost_rounds_show_beside_a_holdout_or_a_large_control(third, second, decided):
    log = {"arm": ["A", "B", "C"], "n": [45_000, second, third], "reward": [4500, 5200, third // 20]}
    assert adjbai.analyze(None, log, count_column="n", split=[45_000, 45_000, third]).decided == decided
    unvouched = adjbai.analyze(None, log, count_column="n")
    assert not unvouched.decided
    assert "--split" in unvouched.warnings[0]


def test_rounds_that_are_left_out_while_pending_decide_nothing():
    rng = np.random.default_rng(0)
    plan = log_of(shuffled("ab", 5000))
    log = plan.assign(reward=rng.random(10_000) < 0.1)
    sold_early = log.reward & (rng.random(10_000) < np.where(log.arm == "b", 0.8, 0.2))
    result = adjbai.analyze(None, log[(log.index < 6000) | sold_early], plan=plan)
    assert (result.comparisons.low[0] > 0, result.decided) == (True, False)
    assert "--blank-rewards pending" in result.warnings[-1]
    for kept in (rng.random(10_000) < 0.8, (log.index < 9000) | (log.index > 9950)):  # by chance; an outage
        assert adjbai.analyze(None, plan[kept], plan=plan).decided
