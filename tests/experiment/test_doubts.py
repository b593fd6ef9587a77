"""Where the verdict rests on something that the log cannot show, it is withheld, and a flag settles it."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import adjbai
from adjbai import InputError
from benchmarks import exports
from benchmarks.exports import log_of

analyze = partial(adjbai.analyze, None)
analyze_final = partial(analyze, final=True)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_asks(result, flag):
    assert not (result.decided or result.decided_if_final)
    assert len(result.warnings) == 1
    assert flag in result.warnings[0]


def assert_decides(result, best):
    assert (result.best, result.decided, result.warnings) == (best, True, [])


@pytest.mark.parametrize(
    ("sold", "at_any_look", "if_final"), [(520, False, False), (590, False, True), (700, True, True)]
)
def test_without_a_known_end_only_what_holds_at_any_look_is_decided(sold, at_any_look, if_final):
    look = partial(analyze, {"arm": ["A", "B"], "n": [10_000] * 2, "reward": [500, sold]}, count_column="n")
    open_ended, interim, final = look(), look(interim=True), look(final=True)
    assert (open_ended.decided, interim.decided, final.decided) == (at_any_look, at_any_look, if_final)
    assert open_ended.decided_if_final == interim.decided_if_final == final.decided_if_final == if_final
    assert ("--final" in open_ended.verdict) == (if_final and not at_any_look)
    assert "--final" not in interim.verdict
    with pytest.raises(InputError, match="either final or interim"):
        look(final=True, interim=True)


def test_a_units_reward_is_asked_about_only_if_the_answers_disagree(rng):
    log = exports.more_visits(rng, 30_000)
    assert_asks(analyze_final(log, unit_column="user_id"), "--unit-reward")
    for rule, best in [("sum", "B"), ("mean", "A"), ("any", "B")]:
        assert_decides(analyze_final(log, unit_column="user_id", unit_reward=rule), best)
    better_in_every_way = log.assign(reward=rng.random(len(log)) < np.where(log.arm == "B", 0.2, 0.1))
    assert_decides(analyze(better_in_every_way, unit_column="user_id"), "B")


def test_a_log_of_orders_alone_is_not_decided_even_if_its_split_is_even(rng):
    played = rng.permutation(np.arange(2000) % 2)
    log = log_of(played, rng.gamma(5, 10 + 2 * played), order_id=np.arange(2000))
    assert_asks(analyze_final(log), "visitors who bought nothing")
    assert_decides(analyze_final(log, log_ignore="order_id"), "B")


def test_a_stray_arm_is_asked_about(rng):
    played = rng.integers(2, size=1500)
    log = log_of(played, rng.random(1500) < 0.1 + 0.2 * played).astype({"arm": str})
    log.loc[[5, 700], "arm"] = "undefined"
    assert_asks(analyze(log), "undefined has 2. If those are strays, name each arm to keep, as in --only")
    assert_decides(analyze(log, only=["A", "B"]), "B")


@pytest.mark.parametrize(
    ("spell", "flag"),
    [
        (lambda wealth: np.where(wealth > 0, "desktop", "mobile"), "strata"),
        (lambda wealth: np.where(wealth > 0, "member", None), "strata"),
        (lambda wealth: wealth, "covariate"),
        (lambda wealth: wealth.clip(min=0).round(3).astype(str), "covariate"),
        (lambda wealth: np.where(wealth > 0, wealth, np.nan), "covariate"),
        (lambda wealth: np.where(wealth > 0, wealth.astype(str), "NULL"), "covariate"),
    ],
)
def test_a_column_that_explains_the_lead_is_asked_about(rng, spell, flag):
    wealth = rng.normal(size=8000)
    played = rng.random(8000) < 0.5 + 0.1 * np.sign(wealth)
    log = log_of(played, np.sign(wealth) + rng.normal(size=8000), kind=spell(wealth))
    log["reward"] -= log.groupby([wealth > 0, "arm"]).reward.transform("mean") - np.sign(
        wealth
    )  # an exact tie
    assert_asks(analyze_final(log), f"--{flag} kind")
    assert_decides(analyze_final(log, log_ignore="kind"), "B")
    assert_decides(analyze_final(log.assign(reward=log.reward + played)), "B")
    if flag == "strata":
        within = analyze_final(log, strata="kind")
        assert (within.decided, within.warnings) == (False, [])


def test_a_confounder_with_many_rare_values_is_asked_about(rng):
    store = rng.integers(300, size=2000)
    log = log_of(rng.random(2000) < 0.3 + 0.4 * (store % 2), rng.normal(3 * (store % 2)), store=store)
    assert_asks(analyze(log), "--strata store")


@pytest.mark.parametrize(
    ("draw", "columns"),
    [
        (exports.three_imbalances, ["desktop", "returning", "domestic"]),
        (exports.joint_imbalance, ["device", "country"]),
    ],
)
def test_columns_that_explain_the_lead_only_together_are_asked_about(rng, draw, columns):
    log = draw(rng, 40_000).astype({"reward": float})
    cells = log.groupby([*columns, "arm"]).reward.transform("mean")
    log["reward"] += log.groupby(columns).reward.transform("mean") - cells  # an exact tie
    asked = analyze(log)
    assert_asks(asked, "--strata COLUMN")
    assert all(repr(column) in asked.warnings[0] for column in columns)
    assert_decides(analyze(log, log_ignore=columns), "B")
    assert (analyze(log, strata=columns).decided, analyze(log, strata=columns).warnings) == (False, [])
    assert_decides(analyze(log.assign(reward=log.reward + 0.5 * (log.arm == "B"))), "B")


def test_what_bands_leave_of_a_strong_confounder_decides_nothing(rng):
    wealth = rng.normal(size=40_000)
    played = rng.random(40_000) < 1 / (1 + np.exp(-wealth))
    assert_asks(analyze_final(log_of(played, rng.normal(wealth, 0.1), wealth=wealth)), "--covariate wealth")


def test_a_covariate_that_acts_in_a_curve_is_asked_about(rng):
    log = exports.curved(rng, 6000)
    assert_asks(analyze(log, covariate="age"), "add a column of its bands")
    within = analyze(log.assign(band=pd.qcut(log.age, 20).astype(str)), covariate="age", strata="band")
    assert (within.decided, within.warnings) == (False, [])


@pytest.mark.parametrize(("draw", "advice"), [(exports.hourly_shares, "hour"), (exports.late_start, "late")])
def test_shares_that_change_within_the_periods_are_asked_about(rng, draw, advice):
    results = [analyze_final(draw(rng)) for _ in range(60)]
    assert any(advice in warning for result in results for warning in result.warnings)
    assert sum(result.decided for result in results) <= 7  # a rate of 5% passes 99 times in 100


def test_a_flag_that_was_given_is_not_advised_again(rng):
    log = exports.hourly_shares(rng, swing=0.3)
    advice = analyze(log, strata="timestamp").warnings[0]
    assert "add a column of phases" in advice
    assert "--strata timestamp" not in advice
    assert analyze(log.assign(hour=log.timestamp.dt.hour), strata="hour").warnings == []


def _plan_of(log):
    return log[["arm"]].assign(round=np.arange(len(log)) + 1)


def test_a_plan_vouches_for_an_imbalance_that_chance_explains(rng):
    """Each arm has 1,000 rounds, of which 530 and 470 are on a desktop. That has a p-value of 0.007."""
    desktop = np.concatenate([np.arange(1000) < count for count in (470, 530)])
    log = log_of(np.arange(2000) // 1000, rng.normal(size=2000), desktop=desktop)
    log["reward"] -= log.groupby(["desktop", "arm"]).reward.transform("mean") - 4 * desktop
    log = log.sample(frac=1, random_state=0)
    assert_asks(analyze_final(log), "--strata desktop")
    assert_decides(analyze(log, plan=_plan_of(log)), "B")
    lopsided = exports.joint_imbalance(rng, 20_000)
    assert_asks(analyze(lopsided, plan=_plan_of(lopsided)), "--strata")


@pytest.mark.parametrize("spell", [lambda times: times, lambda times: times.astype(str).fillna("NULL")])
def test_an_arm_whose_sales_come_later_is_not_beaten_for_that(rng, spell):
    log = exports.slow_sales(rng, rounds=12_000)
    assert_asks(analyze(log.assign(paid_at=spell(log.paid_at))), "--blank-rewards pending")
    assert_decides(analyze_final(log, log_ignore="paid_at"), "A")
    assert_decides(analyze(exports.slow_sales(rng, delay=0.2, lift=0.15)), "B")
    assert_decides(analyze(exports.slow_sales(rng, delay=0.5, lift=0.15)), "B")
    week = 7 * exports.DAY
    in_a_week = (log.paid_at < log.timestamp + week).astype(float).where(log.timestamp < exports.START + week)
    assert analyze(log.assign(reward=in_a_week), blank_rewards="pending").warnings == []


def test_rare_losses_are_judged_as_rare_gains_are(rng):
    played = rng.permutation(np.arange(2000) % 2)
    log = log_of(played, (played == 0) * (rng.random(2000) < 0.05) * -rng.uniform(20, 60, 2000))
    rows = log.groupby("arm").reward.agg(n="size", reward="mean", sd="std").reset_index()
    for look in (partial(analyze_final, log), partial(analyze_final, rows, count_column="n", sd_column="sd")):
        asked = look(max_reward=0)
        assert_asks(asked, "--min-reward")
        assert_decides(look(max_reward=0, min_reward=-60), "B")
        assert not look(max_reward=0, min_reward=-2000).decided


def test_an_interval_covers_the_largest_rewards_that_an_arm_may_have_missed(rng):
    log = log_of(rng.permutation(np.arange(4000) % 2), rng.normal(10, 1, 4000))
    arms = analyze_final(log, max_reward=2000).estimates
    share = (arms.high - arms.estimate) / (2000 - arms.estimate)
    assert ((1 - share) ** 2000).max() <= 0.025 + 1e-9


def test_many_covariates_leave_the_error_of_ordinary_least_squares(rng):
    table = rng.normal(size=(400, 150))
    played, rewards = rng.permutation(np.arange(400) % 2), rng.normal(size=400)
    columns = {f"x{at}": values for at, values in enumerate(table.T)}
    (lead, low), *_ = (
        analyze_final(log_of(played, rewards, **columns), covariate=list(columns))
        .comparisons[["lead", "low"]]
        .to_numpy()
    )
    model = np.column_stack([played, np.ones(400), table])
    noise = np.linalg.lstsq(model, rewards)[1][0] / (400 - 152)
    error = np.sqrt(noise * np.linalg.inv(model.T @ model)[0, 0])
    # Student's quantile for a tail of 2.25% is 2.01, and one more extreme reward adds up to a tenth.
    assert 2.01 <= (lead - low) / error <= 2.21


def test_blanks_in_one_arm_were_not_lost_by_chance(rng):
    played, seconds = rng.integers(2, size=4000), rng.lognormal(0, 0.7, 4000)
    timed_out = log_of(played, np.where((seconds > 3.5) & (played == 1), np.nan, seconds))
    assert_asks(analyze(timed_out, blank_rewards="drop", minimize=True), "commoner in B")
    lost = log_of(played, np.where(rng.random(4000) < 0.1, np.nan, seconds + played))
    assert_decides(analyze(lost, blank_rewards="drop"), "B")


def test_columns_that_restate_the_arm_or_the_reward_raise_no_question(rng):
    played = rng.integers(2, size=8000)
    bought = rng.random(8000) < 0.1 + 0.1 * played
    log = log_of(
        played, bought * rng.gamma(5, 10, 8000), bought=bought, colour=np.where(played, "red", "blue")
    )
    assert_decides(analyze(log), "B")
    assert_decides(analyze(log, reward_column="bought"), "B")


def test_a_small_ramp_shows_in_the_order_of_rows_or_in_any_column_of_times(rng):
    played = np.concatenate([rng.permutation(np.arange(1000) < pulls) for pulls in (465, 535)])
    log = log_of(played, rng.normal(size=2000), date=exports.START + np.arange(2000) // 200 * exports.DAY)
    log["reward"] -= log.groupby(["date", "arm"]).reward.transform("mean") - 5 * (log.index >= 1000)
    assert_asks(analyze_final(log.drop(columns="date")), "--order-column")
    joined = exports.START - rng.integers(10**7, size=2000)
    assert_asks(analyze_final(log.assign(joined=joined).sample(frac=1, random_state=0)), "--strata date")
    assert (analyze_final(log).decided, analyze_final(log).warnings) == (False, [])


def test_a_large_ramp_is_analysed_once_it_is_declared(rng):
    log = exports.ramp(rng, step=0.3, rounds=6000)
    log["reward"] += 0.3 * (log.arm == "A")
    assert not analyze_final(log).decided
    assert "--strata date" in analyze_final(log).warnings[0]
    assert_decides(analyze_final(log, strata="date"), "A")
    assert_decides(analyze_final(log, strata="date", order_column="date"), "A")


def test_an_arm_with_no_sale_yet_is_not_beaten_unless_its_sales_are_known_to_be_small(rng):
    played = rng.permutation(np.arange(2000) % 2)
    log = log_of(played, (played == 0) * (rng.random(2000) < 0.05) * rng.uniform(20, 60, 2000))
    assert_asks(analyze_final(log), "--max-reward")
    assert_asks(analyze_final(log.assign(reward=log.reward + 9.99)), "are 9.99, and fewer than 100")
    assert_decides(analyze_final(log, max_reward=60), "A")
    assert not analyze_final(log, max_reward=2000).decided
    rows = log.groupby("arm").reward.agg(n="size", reward="mean", sd="std").reset_index()
    assert_asks(analyze_final(rows, count_column="n", sd_column="sd"), "--max-reward")
    assert_decides(analyze_final(rows, count_column="n", sd_column="sd", max_reward=60), "A")


def test_heavy_tails_need_a_cap(rng):
    played = rng.integers(2, size=20_000)
    log = log_of(played, 10 * played + rng.pareto(1.3, 20_000)).rename(columns={"reward": "latency"})
    look = partial(analyze_final, reward_column="latency", minimize=True)
    assert_asks(look(log), "--cap")
    capped = look(log, cap=30)
    assert capped.verdict.endswith("it has the lowest mean `latency`, capped at 30.")
    assert capped.estimates.estimate.tolist() == pytest.approx(
        log.latency.clip(upper=30).groupby(log.arm).mean().tolist()
    )
    assert_asks(look(log.assign(latency=-log.latency)), "losses")
    assert_decides(look(log.assign(latency=10 * played + rng.lognormal(size=20_000))), "A")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_reward": 2}, "reaches 3.*--cap 2"),
        ({"min_reward": 2}, "falls to 1, below the stated smallest"),
        ({"cap": np.nan}, "cap"),
        ({"cap": [1, 2]}, "one number"),
        ({"cap": 2, "count_column": "n"}, "a row for each round"),
    ],
)
def test_a_bad_bound_is_refused(options, message):
    log = pd.DataFrame({"arm": ["A", "B"], "reward": [1, 3], "n": 5})
    with pytest.raises(InputError, match=message):
        analyze(log, single_rounds=True, **options)


@pytest.mark.parametrize("limit", [{"max_reward": 2000}, {"min_reward": -2000}, {"cap": 2000}])
def test_a_stated_range_counts_even_if_every_reward_so_far_is_0_or_1(limit):
    played = np.arange(4000) % 2
    log = log_of(played, np.arange(4000) % 20 < 2 + 4 * played)  # 10% against 30%
    assert_decides(analyze_final(log, check_order=False, max_reward=1, min_reward=0), "B")
    result = analyze_final(log, check_order=False, **limit)
    # One such reward in 2,000 rounds moves an arm's mean by 1.
    assert not result.decided and (result.estimates.high - result.estimates.low).min() > 1


def test_a_stated_range_of_amounts_does_not_widen_whether_a_unit_had_any(rng):
    log = exports.more_visits(rng)
    results = [
        analyze_final(log, unit_column="user_id", unit_reward="any", **limit)
        for limit in ({}, {"max_reward": 2000})
    ]
    pd.testing.assert_frame_equal(*(result.estimates for result in results))
