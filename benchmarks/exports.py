"""How often `analyze` names a wrong winner on logs as teams export them. The time is that of one run.

Each case makes a random log, and one analysis of it gives both figures: the wrong decisions under the
defaults, and with `--final`. Arms are equal unless a case names a winner, and then every decision is wrong.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

import adjbai
from adjbai.core.arrays import Floats, Ints
from benchmarks import Timing

RUNS = 1000
START = np.datetime64("2026-03-02", "s")
DAY = np.timedelta64(1, "D")
PARETO_LIMIT = 1000


class Export(NamedTuple):
    draw: Callable[[Generator], pd.DataFrame]
    options: dict[str, Any] | None = None
    winner: str | None = None
    looks: int = 1  # the log is analysed after each of so many equal parts, and only the last may be final


def log_of(played: Ints, rewards: Any, **columns: Any) -> pd.DataFrame:
    arms = pd.Categorical.from_codes(played.astype(int), ["A", "B"])
    return pd.DataFrame({"arm": arms, "reward": rewards, **columns})


def more_visits(rng: Generator, users: int = 3000) -> pd.DataFrame:
    """B brings a user back more often, and so earns 20% more from each, though less from each visit."""
    played = rng.integers(2, size=users)
    user = np.repeat(np.arange(users), 1 + rng.poisson(1 + played))
    spent = (rng.random(len(user)) < np.where(played[user], 0.08, 0.1)) * rng.gamma(4, 10, len(user))
    return log_of(played[user], spent, user_id=user)


def orders_only(rng: Generator, visitors: int = 5000) -> pd.DataFrame:
    """B sells 60% more orders, which are smaller, and so earns a third more from each visitor."""
    played = rng.permutation(np.repeat([0, 1], rng.binomial(visitors, [0.03, 0.048])))
    return log_of(played, rng.gamma(5, np.where(played, 9.2, 11)), order_id=np.arange(len(played)))


def lost_zeros(rng: Generator, share: float, rounds: int = 4000) -> pd.DataFrame:
    played, bought = rng.integers(2, size=rounds), rng.random(rounds) < 0.05
    return log_of(played, bought)[bought | (played == 0) | (rng.random(rounds) > share)]


def segments(rng: Generator, heading: str, shares: Floats, rates: Floats, rounds: int = 4000) -> pd.DataFrame:
    """B has its own share of each segment, and each segment its own rate."""
    segment = rng.integers(len(shares), size=rounds)
    played, bought = rng.random(rounds) < shares[segment], rng.random(rounds) < rates[segment]
    return log_of(played, bought, **{heading: segment})


def older_in_one_arm(rng: Generator, rounds: int = 4000) -> pd.DataFrame:
    score = rng.normal(size=rounds)
    return log_of(
        rng.random(rounds) < 0.5 + 0.025 * score, score + rng.normal(size=rounds), age=40 + 9 * score
    )


def ramp(rng: Generator, step: float = 0.03, rounds: int = 2000) -> pd.DataFrame:
    """In the second week B's share is larger, and every reward is higher by as much as the noise."""
    day = np.arange(rounds) * 14 // rounds
    played = rng.random(rounds) < np.where(day < 7, 0.5 - step, 0.5 + step)
    return log_of(played, rng.normal(day >= 7), date=START + day * DAY)


def daily_counts(rng: Generator, shock: float = 0, days: int = 28) -> pd.DataFrame:
    """Each day, each arm's rate is off by a normal share of this size."""
    first = rng.binomial(10_000, 0.5, days)
    visitors = np.column_stack([first, 10_000 - first]).ravel()
    bought = rng.binomial(visitors, 0.05 * (1 + shock * rng.normal(size=2 * days)))
    return log_of(
        np.arange(2 * days) % 2, bought, visitors=visitors, date=START + np.arange(days).repeat(2) * DAY
    )


def untidy(rng: Generator, rounds: int = 1500) -> pd.DataFrame:
    """Two rows have a stray arm, two have none, and about fifteen users were seen in both arms."""
    log = log_of(rng.integers(2, size=rounds), rng.random(rounds) < 0.1, user_id=np.arange(rounds) % 1470)
    return log.assign(arm=[*["undefined", None] * 2, *log.arm[4:]])


def blank_day(rng: Generator) -> pd.DataFrame:
    log = daily_counts(rng, days=3)
    return log.assign(**log[["visitors", "reward"]].where(log.date != START + DAY))


def last_seen(rng: Generator, rounds: int = 6000) -> pd.DataFrame:
    """B has more buyers, who spend less. Buyers come back, so the only times tell who bought."""
    played = rng.integers(2, size=rounds)
    bought = rng.random(rounds) < np.where(played, 0.12, 0.1)
    spent = bought * rng.gamma(9, np.where(played, 5, 6))
    return log_of(played, spent, last_seen=START + (rng.integers(7, size=rounds) + 7 * bought) * DAY)


def with_covariate(rng: Generator, rounds: int = 1000) -> pd.DataFrame:
    """The covariate is skewed and often blank, and it predicts only A's rewards."""
    played, before = rng.integers(2, size=rounds), rng.lognormal(-0.5, 1, rounds)
    rewards = rng.normal((before - 1) * (played == 0))
    return log_of(played, rewards, before=np.where(rng.random(rounds) < 0.2, np.nan, before))


def three_imbalances(rng: Generator, rounds: int = 4000) -> pd.DataFrame:
    """Each of three columns raises both B's share and the rate, and so explains a third of B's lead."""
    columns = {name: rng.integers(2, size=rounds) for name in ("desktop", "returning", "domestic")}
    score = sum(columns.values())
    return log_of(rng.random(rounds) < 0.2 + 0.2 * score, rng.random(rounds) < 0.1 + 0.15 * score, **columns)


def joint_imbalance(rng: Generator, rounds: int = 4000) -> pd.DataFrame:
    """B has half of each device and of each country, but more of the two combinations that buy most."""
    device, country = rng.integers(2, size=(2, rounds))
    is_rich = device != country
    played, bought = rng.random(rounds) < 0.4 + 0.2 * is_rich, rng.random(rounds) < 0.1 + 0.15 * is_rich
    return log_of(played, bought, device=device, country=country)


def curved(rng: Generator, rounds: int = 2000) -> pd.DataFrame:
    """B has more of the youngest and of the oldest users, who both spend more."""
    score = rng.normal(size=rounds)
    played = rng.random(rounds) < np.where(np.abs(score) > 0.674, 0.6, 0.4)
    return log_of(played, rng.normal(np.minimum(score**2, 3)), age=40 + 9 * score)


def _instants(days: Floats) -> Any:
    return START + (days * 86_400).astype("timedelta64[s]")


def hourly_shares(rng: Generator, swing: float = 0.06, rounds: int = 2000) -> pd.DataFrame:
    days = np.sort(rng.uniform(0, 14, rounds))
    wave = np.sin(2 * np.pi * days)
    return log_of(rng.random(rounds) < 0.5 + swing * wave, rng.normal(1.2 * wave), timestamp=_instants(days))


def late_start(rng: Generator, rounds: int = 4000) -> pd.DataFrame:
    """B misses the first three hours, in which a launch brings far higher rewards."""
    days = np.sort(rng.uniform(0, 14, rounds))
    is_launch = days < 1 / 8
    played = rng.integers(2, size=rounds) * ~is_launch
    return log_of(played, rng.normal(5 * is_launch), timestamp=_instants(days))


def slow_sales(rng: Generator, delay: float = 4, lift: float = 0, rounds: int = 4000) -> pd.DataFrame:
    """On average A's sales take five hours, and B's `delay` days. The log is exported after two weeks."""
    played, days = rng.integers(2, size=rounds), np.sort(rng.uniform(0, 14, rounds))
    sold_on = days + rng.exponential(np.where(played, delay, 0.2))
    bought = (rng.random(rounds) < 0.2 + lift * played) & (sold_on < 14)
    paid_at = pd.Series(_instants(sold_on)).where(bought)
    return log_of(played, bought, timestamp=_instants(days), paid_at=paid_at)


def _orders(rng: Generator, rounds: int, rate: float, mean: float) -> Floats:
    return (rng.random(rounds) < rate) * rng.gamma(2, mean / 2, rounds).clip(max=20 * mean)


def premium(rng: Generator, rounds: int) -> pd.DataFrame:
    played = rng.integers(2, size=rounds)
    return log_of(
        played, np.where(played, 2000.0 * (rng.random(rounds) < 0.001), _orders(rng, rounds, 0.05, 40))
    )


def rare_large_orders(rng: Generator, rounds: int) -> pd.DataFrame:
    played = rng.integers(2, size=rounds)
    mixed = np.where(rng.random(rounds) < 0.4 / 6000, 6000, _orders(rng, rounds, 0.04, 40))
    return log_of(played, np.where(played, mixed, _orders(rng, rounds, 0.05, 40)))


def pareto(rng: Generator, rounds: int) -> pd.DataFrame:
    """Pareto's tail is cut off far out, so that there is a largest reward to state."""
    played, mean = rng.integers(2, size=rounds), 1 + (1 - PARETO_LIMIT**-0.3) / 0.3
    heavy = (1 + rng.pareto(1.3, rounds)).clip(max=PARETO_LIMIT)
    return log_of(played, np.where(played, heavy, mean * rng.lognormal(-0.5, 1, rounds).clip(max=200)))


def as_means(rng: Generator, draw: Callable[[Generator], pd.DataFrame]) -> pd.DataFrame:
    return draw(rng).groupby("arm").reward.agg(n="size", reward="mean", sd="std").reset_index()


def _without(heading: str, draw: Callable[[Generator], pd.DataFrame]) -> Callable[[Generator], pd.DataFrame]:
    return lambda rng: draw(rng).drop(columns=heading)


_DEVICES = partial(segments, heading="device", shares=np.array([0.35, 0.65]), rates=np.array([0.03, 0.07]))
_TWO = partial(segments, heading="experiment_id", shares=np.array([0.1, 0.5]), rates=np.array([0.03, 0.09]))
_STORES = partial(
    segments, heading="store_id", shares=np.tile([0.3, 0.7], 50), rates=np.tile([0.05, 0.15], 50)
)
_COUNTS, _MEANS = {"count_column": "visitors"}, {"count_column": "n", "sd_column": "sd"}
_ANSWERS = {"only": ["A", "B"], "unit_column": "user_id", "crossovers": "drop"}

CASES = {
    "One arm brings more visits for each user": Export(more_visits, {"unit_column": "user_id"}, "B"),
    "Only orders are logged": Export(orders_only, winner="B"),
    "The same, with no order_id": Export(_without("order_id", orders_only), winner="B"),
    "One arm lost 40% of its zeros": Export(partial(lost_zeros, share=0.4)),
    "One arm lost 8% of its zeros": Export(partial(lost_zeros, share=0.08)),
    "Shares differ by device": Export(_DEVICES),
    "The same, --strata": Export(_DEVICES, {"strata": "device"}),
    "Two experiments in one log, --split": Export(_TWO, {"split": [7, 3]}),
    "Shares differ among 100 stores": Export(_STORES),
    "Shares differ among 500 stores of 8 visitors": Export(
        partial(_STORES, shares=np.tile([0.3, 0.7], 250), rates=np.tile([0.05, 0.15], 250))
    ),
    "One arm's users are slightly older": Export(older_in_one_arm),
    "A ramp from 47% to 53% under drift": Export(ramp),
    "The same, with no dates": Export(_without("date", ramp)),
    "A ramp from 20% to 80%, --strata date": Export(partial(ramp, step=0.3), {"strata": "date"}),
    "Daily shocks that add 70% to the variance": Export(partial(daily_counts, shock=0.052), _COUNTS),
    "Daily shocks that add 300%": Export(partial(daily_counts, shock=0.107), _COUNTS),
    "14 daily looks with no plan": Export(partial(daily_counts, days=14), _COUNTS, looks=14),
    "Stray arms, blank arms and crossovers, with their flags": Export(untidy, _ANSWERS),
    "A blank day, --blank-rewards drop": Export(blank_day, _COUNTS | {"blank_rewards": "drop"}),
    "The only times are those of the last visit": Export(last_seen),
    "A skewed covariate with blanks, --covariate": Export(with_covariate, {"covariate": "before"}),
    "Shares differ by each of three columns": Export(three_imbalances),
    "Shares differ only by two columns jointly": Export(joint_imbalance),
    "Shares and rewards curve with age, --covariate": Export(curved, {"covariate": "age"}),
    "Shares follow the hour of the day": Export(hourly_shares),
    "One arm starts three hours late": Export(late_start),
    "One arm's sales come days later": Export(slow_sales),
    "Rows of count, mean and sd: $40 against $2,000": Export(
        partial(as_means, draw=partial(premium, rounds=3000)), _MEANS
    ),
    "Rows of count, mean and sd: lognormal against Pareto": Export(
        partial(as_means, draw=partial(pareto, rounds=3000)), _MEANS
    ),
}
for name, draw, largest in [
    ("5% buy at $40, against 0.1% at $2,000", premium, 2000),
    ("A fifth of one arm's revenue comes from $6,000 orders", rare_large_orders, 6000),
    ("Lognormal against Pareto with index 1.3", pareto, PARETO_LIMIT),
]:
    for visitors in (1000, 3000, 30_000):
        sized = partial(draw, rounds=visitors)
        CASES[f"{name}, {visitors:,} visitors"] = Export(sized)
        CASES[f"{name}, {visitors:,} visitors, --max-reward"] = Export(sized, {"max_reward": largest})


def wrong_decisions(case: Export, runs: int) -> tuple[int, int]:
    """Under the defaults, and if the last look is declared final."""
    rng, by_default, if_final = np.random.default_rng(0), 0, 0
    for _ in range(runs):
        log = case.draw(rng)
        ends = np.arange(1, case.looks + 1) * len(log) // case.looks
        results = [adjbai.analyze(None, log.iloc[:end], **case.options or {}) for end in ends]
        is_wrong = any(result.decided and result.best != case.winner for result in results)
        by_default += is_wrong
        if_final += is_wrong or (results[-1].decided_if_final and results[-1].best != case.winner)
    return by_default, if_final


def run() -> Iterator[Timing]:
    for name, case in CASES.items():
        start = time.process_time()
        by_default, if_final = wrong_decisions(case, RUNS)
        remark = f"wrong in {RUNS:,} runs: {by_default} under the defaults, {if_final} with --final"
        yield Timing(name, (time.process_time() - start) / RUNS, remark=remark)
