"""How often `analyze` decides for an arm that is not the one best arm. The time is that of one run.

Every look is final unless the case says otherwise, since a final look decides most. Each case makes a random
experiment and returns whether its decision was wrong. Where arms are equal, every decision is wrong. A
question in place of a result is no decision, so each case that draws one also has a row with the question
answered.
"""

import io
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import adjbai
from adjbai.core.arrays import Floats
from adjbai.experiment.arms import ExperimentArms, experiment_arms
from benchmarks import Timing

RUNS = 1000
DAYS = 28
START = np.datetime64("2026-03-02T00:00:00")
TABLES = {
    "a/b": "name\nA\nB",
    "six": "name\nA\nB\nC\nD\nE\nF",
    "doses": "name,discount\nd0,0\nd10,10\nd20,20\nd30,30",
    "is control": "variant,is_control\ncontrol,true\nB,false\nC,false",
    "variants": (Path(__file__).parents[1] / "examples" / "variants.csv").read_text(),
}

Case = Callable[[Generator], bool]


@cache
def arms(table: str) -> ExperimentArms:
    return experiment_arms(pd.read_csv(io.StringIO(TABLES[table])))


def is_wrong(table: str, log: Any, best: str | None = None, **options: Any) -> bool:
    result = adjbai.analyze(arms(table), log, final=not options.get("interim"), **options)
    return result.decided and result.best != best


def asks_or(case: Case) -> Case:
    def run_case(rng: Generator) -> bool:
        try:
            return case(rng)
        except adjbai.InputError as error:
            assert "--" in str(error), "a question must name the option that settles it"
            return False

    return run_case


def named(played: np.ndarray, table: str = "a/b") -> pd.Categorical:
    return pd.Categorical.from_codes(played, arms(table).names)


def planned(rng: Generator, table: str, rates: list[float], rounds: int) -> bool:
    plan = adjbai.assign(arms(table), rounds, int(rng.integers(10**9)))
    rewards = rng.random(rounds) < np.array(rates)[plan.arm.cat.codes]
    return is_wrong(table, plan.assign(reward=rewards), arms(table).names[np.argmax(rates)], plan=plan)


def off_the_model(rng: Generator) -> bool:
    """The additive model makes v8 best, but v9 lies three points above it."""
    table = pd.read_csv(io.StringIO(TABLES["variants"]))
    rates = 0.08 + 0.012 * (table.headline == "long") + 0.015 * (table.image == "drawing")
    rates += 0.03 * (table.name == "v9") - 0.01 * (table.button == "green")
    return planned(rng, "variants", rates.tolist(), 140_000)


def ramp_sorted_by_user(rng: Generator) -> bool:
    minutes = rng.integers(14_400, size=3000)
    played = rng.random(3000) < np.where(minutes < 7200, 0.1, 0.5)
    log = {"user_id": np.arange(3000), "timestamp": START + 60 * minutes, "arm": named(played.astype(int))}
    return is_wrong("a/b", pd.DataFrame(log | {"reward": rng.random(3000) < 0.04 + 0.1 * (minutes >= 7200)}))


def daily_counts(rng: Generator, rates: tuple[float, float], **options: Any) -> bool:
    visitors = rng.poisson([9000, 1000], (21, 2))
    days = (START + 86_400 * np.arange(21)).repeat(2)
    log = {"date": days, "arm": ["A", "B"] * 21, "visitors": visitors.ravel()}
    log["reward"] = rng.binomial(visitors, rates).ravel()
    return is_wrong(
        "a/b", log, "B" if rates[1] > rates[0] else None, check_order=False, split=[9, 1], **options
    )


def daily_looks(rng: Generator, delay: int, per_day: int = 200) -> bool:
    """An `Experiment` is analysed each day. Sales are recorded at once, and zeros after `delay` days."""
    experiment = adjbai.Experiment(arms("a/b"), DAYS * per_day, int(rng.integers(10**9)))
    sold = (rng.random(experiment.budget) < 0.1).tolist()
    for day in range(DAYS + delay):
        for _ in range(per_day if day < DAYS else 0):
            if sold[(number := experiment.next_arm().round) - 1]:
                experiment.record(number, 1)
        for at in range((day - delay) * per_day, (day - delay + 1) * per_day) if day >= delay else ():
            experiment.record(at + 1, sold[at])
        if experiment.analyze().decided:
            return True
    return False


def returning_users(rng: Generator, **options: Any) -> bool:
    users = rng.integers(1000, size=5000)
    played, rates = rng.integers(2, size=1000), rng.beta(0.5, 2, 1000)
    log = {"user_id": users, "arm": named(played[users]), "reward": rng.random(5000) < rates[users]}
    return is_wrong("a/b", pd.DataFrame(log), **options)


def lost_zeros(rng: Generator, rounds: int = 100_000) -> bool:
    played, rewards = rng.integers(2, size=rounds), rng.random(rounds) < 0.1
    lost = (played == 1) & ~rewards & (rng.random(rounds) < 0.05)
    return is_wrong("a/b", pd.DataFrame({"arm": named(played), "reward": rewards})[~lost])


def exported(rng: Generator, spell: Callable[[pd.DataFrame], pd.DataFrame], **options: Any) -> bool:
    """Equal arms, in a file that is written in some team's way."""
    log = pd.DataFrame({"arm": rng.choice(["A", "B"], 200), "reward": rng.integers(2, size=200)})
    with tempfile.TemporaryDirectory() as folder:
        spell(log).to_csv(path := Path(folder, "log.csv"), index=False)
        return is_wrong("a/b", path, **options)


def equal_arms(
    rng: Generator, draw: Callable[[Generator, np.ndarray, Floats], Any], shares: list[float], rounds: int
) -> bool:
    """`draw` gives each round's reward from its arm and its time, from 0 to 1."""
    table = "a/b" if len(shares) == 2 else "six"
    played = rng.permutation(np.repeat(np.arange(len(shares)), adjbai.round_design(shares, rounds)))
    rewards = draw(rng, played, (np.arange(rounds) + 0.5) / rounds)
    return is_wrong(table, pd.DataFrame({"arm": named(played, table), "reward": rewards}), split=shares)


def looks_under_drift(rng: Generator, growth: float, rounds: int = 4000) -> bool:
    """20 looks and a final one, while the noise grows by this factor and the arms take turns to lead."""
    clock, played = (np.arange(rounds) + 0.5) / rounds, rng.permutation(np.arange(rounds) % 2)
    lead = 0.05 * np.sin(4 * np.pi * clock - np.pi / 2)  # of B over A
    rewards = 3 * (clock > 0.3) + lead * played + rng.normal(size=rounds) * growth**clock
    log = pd.DataFrame({"arm": named(played), "reward": rewards})
    for end in np.geomspace(60, rounds - 1, 20).astype(int):
        if is_wrong("a/b", log[:end], "B" if lead[:end].mean() > 0 else "A", interim=True):
            return True
    return is_wrong("a/b", log)


def looks_at_equal_arms(rng: Generator, draw: Any, rounds: int) -> bool:
    """20 looks and a final one, on a 90/10 split."""
    played = rng.permutation((np.arange(rounds) % 10 == 0).astype(int))
    log = pd.DataFrame({"arm": named(played), "reward": draw(rng, played, np.arange(rounds) / rounds)})
    ends = np.geomspace(60, rounds, 21).round().astype(int)
    return any(is_wrong("a/b", log[:end], interim=end < rounds, split=[9, 1]) for end in ends)


def _normal(rng: Generator, played: np.ndarray, clock: Floats) -> Floats:
    return rng.normal(size=len(played))


def _one_arm_drifts(rng: Generator, played: np.ndarray, clock: Floats) -> Floats:
    return rng.normal(4 * np.sign(clock - 0.5) * (played == 0))


def _unequal_noise(rng: Generator, played: np.ndarray, clock: Floats) -> Floats:
    return rng.normal(0, np.where(played == 1, 10, 0.1))


def _rare(rng: Generator, played: np.ndarray, clock: Floats) -> Floats:
    return rng.random(len(played)) < 0.002 * (1 + np.sin(8 * np.pi * clock))


def _coin(rng: Generator, played: np.ndarray, clock: Floats) -> Floats:
    return rng.integers(2, size=len(played)).astype(float)


def _revenue(rng: Generator, played: np.ndarray, clock: Floats) -> Floats:
    return (rng.random(len(played)) < 0.05) * rng.lognormal(3, 1.5, len(played))


def _unequal_tails(rng: Generator, played: np.ndarray, clock: Floats) -> Floats:
    return rng.lognormal(-((1 + played) ** 2) / 2, 1 + played)  # both have the mean 1


def _tail_against_none(rng: Generator, played: np.ndarray, clock: Floats) -> Floats:
    return np.where(played, rng.lognormal(-2, 2, len(played)), rng.normal(1, 0.05, len(played)))


def _in_utc(log: pd.DataFrame) -> pd.DataFrame:
    return log.assign(ts=pd.date_range(START, periods=len(log), freq="min").strftime("%Y-%m-%d %H:%M:%S UTC"))


def _file(change: Callable[[pd.DataFrame], pd.DataFrame], **options: Any) -> Case:
    return partial(exported, spell=change, **options)


def _equal(draw: Any, shares: list[float], rounds: int) -> Case:
    return partial(equal_arms, draw=draw, shares=shares, rounds=rounds)


CASES: dict[str, Case] = {
    "Four doses, of which the third is best": lambda rng: planned(
        rng, "doses", [0.08, 0.11, 0.12, 0.1], 20_000
    ),
    "12 variants, one far above the additive model": off_the_model,
    "Two names with the same features": asks_or(
        lambda rng: planned(rng, "is control", [0.1, 0.1, 0.2], 3000)
    ),
    "A ramp-up under drift, sorted by user": ramp_sorted_by_user,
    "Daily counts, 5% against 7%, no option": asks_or(partial(daily_counts, rates=(0.05, 0.07))),
    "Daily counts of equal arms, --count-column": partial(
        daily_counts, rates=(0.05, 0.05), count_column="visitors"
    ),
    "Sales at once and zeros after a week, 35 looks": partial(daily_looks, delay=7),
    "28 daily looks": partial(daily_looks, delay=0),
    "Five rows for each user, no option": asks_or(returning_users),
    "Five rows for each user, --unit-column": partial(
        returning_users, unit_column="user_id", unit_reward="mean"
    ),
    "One arm lacks 5% of its zeros, 100,000 rows": lost_zeros,
    "Times in UTC, --order-column": _file(_in_utc, order_column="ts"),
    "Rewards t and f": _file(lambda log: log.replace({"reward": {1: "t", 0: "f"}})),
    "Rewards Y and N": _file(lambda log: log.replace({"reward": {1: "Y", 0: "N"}})),
    "The heading variant": _file(lambda log: log.rename(columns={"arm": "variant"})),
    "Blanks for 0, --blank-rewards zero": _file(
        lambda log: log.replace({"reward": {0: ""}}), blank_rewards="zero"
    ),
    "A holdout arm, --only": _file(
        lambda log: log.assign(arm=log.arm.mask(log.index < 9, "H")), only=["A", "B"]
    ),
    "Normal rewards, 10,000 rounds": _equal(_normal, [1, 1], 10_000),
    "Normal rewards, 60 rounds": _equal(_normal, [1, 1], 60),
    "0/1 rewards, 100 rounds": _equal(_coin, [1, 1], 100),
    "One arm drifts by 8 times the noise": _equal(_one_arm_drifts, [1, 1], 2000),
    "90/10, the small arm 100 times as noisy": _equal(_unequal_noise, [9, 1], 400),
    "Six arms, one 100 times as noisy": _equal(_unequal_noise, [1] * 6, 3000),
    "A rate of 0.2% in weekly waves, 90/10": _equal(_rare, [9, 1], 20_000),
    "Lognormal revenue from 5% of visitors, 90/10": _equal(_revenue, [9, 1], 5000),
    "21 looks while the lead changes hands": partial(looks_under_drift, growth=1),
    "21 looks while the variance grows 1,000-fold": partial(looks_under_drift, growth=1000**0.5),
    "21 looks at a rate of 0.2%, 90/10": partial(looks_at_equal_arms, draw=_rare, rounds=20_000),
    "21 looks, 90/10, the small arm 100 times as noisy": partial(
        looks_at_equal_arms, draw=_unequal_noise, rounds=4000
    ),
    **{
        f"Lognormal tails of σ = 1 and 2, {rounds:,} rounds": _equal(_unequal_tails, [1, 1], rounds)
        for rounds in (200, 2000, 20_000)
    },
    "A lognormal tail of σ = 2 against steady rewards, 60 rounds": _equal(_tail_against_none, [1, 1], 60),
}


def wrong_decisions(case: Case, runs: int) -> int:
    rng = np.random.default_rng(0)
    return sum(case(rng) for _ in range(runs))


def run() -> Iterator[Timing]:
    for name, case in CASES.items():
        start = time.process_time()
        wrong = wrong_decisions(case, RUNS)
        yield Timing(
            name, (time.process_time() - start) / RUNS, remark=f"{wrong} wrong decisions in {RUNS:,} runs"
        )
