"""The rounds that a final look needs for 80% power, beside Bonferroni z-tests on an equal split.

One arm leads all others by the same amount. The z-tests compare the leader with each of the K − 1 others,
two-sided at the level 5%/(K − 1). That is the keener form: allowing for all pairs needs more rounds still.
The time is that of the whole search.

The later rows run all of `analyze`, with its checks, on logs that have dates, blocks or a covariate. The last
rows measure the power that `analyze` has at the size which `budget` gives.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtri

import adjbai
from adjbai.experiment.inference.decision import Look, decide
from adjbai.experiment.inference.estimators import OwnMeans
from adjbai.experiment.inference.intervals import Samples
from adjbai.experiment.inference.least_squares import summarise
from adjbai.experiment.logs.rounds import Log
from benchmarks import Timing
from benchmarks.exports import DAY, START, log_of

RUNS, WHOLE_RUNS, POWER, ERROR = 4000, 1000, 0.8, 0.05
Draw = Callable[[Generator, int], pd.DataFrame]
# (arms, lead, rate of the other arms); None stands for normal rewards of standard deviation 1.
CASES = [
    (2, 0.02, 0.1),
    (2, 0.0025, 0.005),
    (2, 0.1, 0.5),
    (2, 0.1, None),
    (2, 0.2, None),
    (2, 0.5, None),
    (3, 0.02, 0.1),
    (6, 0.02, 0.1),
    (6, 0.0025, 0.005),
    (6, 0.2, None),
    (12, 0.02, 0.1),
]


def _samples(
    rng: Generator, arms: int, lead: float, rate: float | None, pulls: int, revenue: bool
) -> Samples:
    leads = lead * (np.arange(arms) == 0)
    if revenue:
        played = np.arange(arms).repeat(pulls)
        sold = rng.random(len(played)) < rate + leads[played]
        rewards = sold.astype(float)
        rewards[sold] = rng.lognormal(size=sold.sum())
        return summarise(Log(played, None, rewards))
    if rate is not None:
        successes = rng.binomial(pulls, rate + leads).astype(float)
        return summarise(Log(np.arange(arms), None, successes, np.full(arms, pulls)))
    played = np.arange(arms).repeat(pulls)
    return summarise(Log(played, None, rng.normal(leads[played])))


def _successes(samples: Samples) -> tuple[bool, bool]:
    """Whether a final look, and the z-tests, decide for the first arm."""
    arms, pulls = len(samples.arms), samples.counts[0]
    decision = decide(OwnMeans(arms, samples), samples, Look(ERROR, 1, False, pulls))
    variances = samples.squares / (pulls - 1) / pulls
    scores = (samples.means[0] - samples.means[1:]) / np.sqrt(variances[0] + variances[1:])
    return decision.reached and decision.best == 0, scores.min() > -ndtri(ERROR / 2 / (arms - 1))


def rounds_needed(
    arms: int, lead: float, rate: float | None, runs: int = RUNS, revenue: bool = False
) -> tuple[int, int]:
    """For both methods, on the same data. The normal score of the power is fitted as a line in √rounds."""
    rng, variance = np.random.default_rng(0), 1 if rate is None else (rate + lead / 2) * (1 - rate - lead / 2)
    variance *= np.e if revenue else 1  # the square of a lognormal sale, over that of its mean
    guess = 2 * variance * ((2.8 + 0.45 * np.log(arms - 1)) / lead) ** 2  # it only places the grid
    grid = np.round(guess * np.array([0.8, 1, 1.2, 1.4])).astype(int)
    powers = [
        np.mean([_successes(_samples(rng, arms, lead, rate, pulls, revenue)) for _ in range(runs)], axis=0)
        for pulls in grid
    ]
    return _rounds_for_the_power(arms * grid, powers)


def _rounds_for_the_power(rounds: np.ndarray, powers: list[np.ndarray]) -> tuple[int, int]:
    slopes, intercepts = np.polyfit(np.sqrt(rounds), ndtri(powers), 1)
    ours, theirs = ((ndtri(POWER) - intercepts) / slopes) ** 2
    return round(ours), round(theirs)


def dated(rng: Generator, rounds: int, drift: float, lead: float = 0.1) -> pd.DataFrame:
    """Four weeks, with a weekly wave of this standard deviation."""
    day, played = np.arange(rounds) * 28 // rounds, rng.integers(2, size=rounds)
    wave = drift * np.sqrt(2) * np.sin(2 * np.pi * day / 7)
    return log_of(played, rng.normal(lead * played + wave), date=START + day * DAY)


def in_blocks(rng: Generator, rounds: int, lead: float = 0.1) -> pd.DataFrame:
    """Four waves as large as the noise, and no times."""
    played = rng.permuted(np.tile([0, 1], (rounds // 20 + 1, 10)), axis=1).ravel()[:rounds]
    wave = np.sqrt(2) * np.sin(8 * np.pi * np.arange(rounds) / rounds)
    return log_of(played, rng.normal(lead * played + wave))


def predicted(rng: Generator, rounds: int, correlation: float = 0.7, lead: float = 0.07) -> pd.DataFrame:
    played, before = rng.integers(2, size=rounds), rng.normal(size=rounds)
    rewards = rng.normal(lead * played + correlation * before, np.sqrt(1 - correlation**2))
    return log_of(played, rewards, before=before)


def sales(rng: Generator, rounds: int) -> pd.DataFrame:
    played = rng.integers(2, size=rounds)
    rewards = (rng.random(rounds) < 0.05 + 0.01 * played).astype(float)
    rewards[rewards > 0] = rng.lognormal(size=int(rewards.sum()))
    return log_of(played, rewards)


def _regression_decides(log: pd.DataFrame, covariate: str | None = None) -> bool:
    """The textbook test of B's coefficient, two-sided. With no covariate it is the z-test."""
    design = np.column_stack([log.arm == "B", np.ones(len(log)), *([log[covariate]] if covariate else [])])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, log.reward)
    variance = squares / (len(log) - design.shape[1]) * np.linalg.inv(design.T @ design)[0, 0]
    return bool(coefficients[0] / np.sqrt(variance) > -ndtri(ERROR / 2))


def _decides(log: pd.DataFrame, **options: Any) -> bool:
    result = adjbai.analyze(None, log, final=True, **options)
    return result.decided and result.best == "B"


def rounds_to_analyze(draw: Draw, guess: int, runs: int = WHOLE_RUNS, **options: Any) -> tuple[int, int]:
    """The rounds that `analyze` needs, and that a regression with the same covariate needs."""
    rng, grid, powers = np.random.default_rng(0), np.round(guess * np.array([0.7, 1, 1.3, 1.6])), []
    for rounds in grid.astype(int):
        logs = (draw(rng, rounds) for _ in range(runs))
        powers.append(
            np.mean([(_decides(log, **options), _regression_decides(log, **options)) for log in logs], 0)
        )
    return _rounds_for_the_power(grid, powers)


def power_at_the_budget(draw: Draw, rounds: int, runs: int = WHOLE_RUNS, **options: Any) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([_decides(draw(rng, rounds), **options) for _ in range(runs)]))


def run() -> Iterator[Timing]:
    for arms, lead, rate in CASES:
        start = time.process_time()
        ours, theirs = rounds_needed(arms, lead, rate)
        rewards = f"normal, lead {lead:g}" if rate is None else f"{rate:.2%} against {rate + lead:.2%}"
        yield _row(f"{arms} arms, {rewards}", start, ours, theirs)
    start = time.process_time()
    ours, theirs = rounds_needed(2, 0.01, 0.05, revenue=True)
    yield _row("2 arms, lognormal revenue from 5% against 6%", start, ours, theirs)
    yield from whole_analyses()


def whole_analyses() -> Iterator[Timing]:
    for case, draw, guess, options in [
        ("28 dates and no drift", partial(dated, drift=0), 3000, {}),
        ("28 dates, and drift as large as the noise", partial(dated, drift=1), 4200, {}),
        ("Blocks, and drift as large as the noise", in_blocks, 4200, {}),
        ("A covariate of correlation 0.7, against regression", predicted, 3000, {"covariate": "before"}),
    ]:
        yield _row(case, time.process_time(), *rounds_to_analyze(draw, guess, **options))
    revenue = {"delta": 0.01 * np.exp(0.5), "noise": np.sqrt(0.06 * np.e**2 - 0.06**2 * np.e)}
    for case, draw, sizing, options in [
        ("Revenue, sized with --noise alone", sales, revenue, {}),
        ("Revenue, sized with --nonzero-share", sales, revenue | {"nonzero_share": 0.055}, {}),
        (
            "A covariate, sized with --correlation",
            predicted,
            {"delta": 0.07, "noise": 1, "correlation": 0.7},
            {"covariate": "before"},
        ),
    ]:
        start, rounds = time.process_time(), adjbai.budget(np.eye(2), **sizing).to_decide
        power = power_at_the_budget(draw, rounds, **options)
        yield Timing(case, time.process_time() - start, remark=f"{rounds:,} rounds; power {power:.1%}")


def _row(case: str, start: float, ours: int, theirs: int) -> Timing:
    remark = f"{ours:,} rounds; z-tests {theirs:,}; {ours / theirs - 1:+.1%}"
    return Timing(case, time.process_time() - start, remark=remark)
