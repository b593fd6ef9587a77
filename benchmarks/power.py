"""The rounds that the default decision needs for 80% power, beside Bonferroni z-tests on an equal split.

One arm leads all others by the same amount. The z-tests compare the leader with each of the K − 1 others,
two-sided at the level 5%/(K − 1). That is the keener form: allowing for all pairs needs more rounds still.
The time is that of the whole search.
"""

import time
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from adjbai.experiment.analysis.decision import Look, decide
from adjbai.experiment.analysis.estimators import OwnMeans
from adjbai.experiment.analysis.intervals import Samples
from adjbai.experiment.logs.rounds import Log
from benchmarks import Row

RUNS, POWER, ERROR = 4000, 0.8, 0.05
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
        return Samples.of(Log(played, None, rewards))
    if rate is not None:
        successes = rng.binomial(pulls, rate + leads).astype(float)
        return Samples.of(Log(np.arange(arms), None, successes, np.full(arms, pulls)))
    played = np.arange(arms).repeat(pulls)
    return Samples.of(Log(played, None, rng.normal(leads[played])))


def _successes(samples: Samples) -> tuple[bool, bool]:
    """Whether the default decision, and the z-tests, decide for the first arm."""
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
    slopes, intercepts = np.polyfit(np.sqrt(arms * grid), ndtri(powers), 1)
    ours, theirs = ((ndtri(POWER) - intercepts) / slopes) ** 2
    return round(ours), round(theirs)


def run() -> Iterator[Row]:
    for arms, lead, rate in CASES:
        start = time.process_time()
        ours, theirs = rounds_needed(arms, lead, rate)
        rewards = f"normal, lead {lead:g}" if rate is None else f"{rate:.2%} against {rate + lead:.2%}"
        yield _row(f"{arms} arms, {rewards}", start, ours, theirs)
    start = time.process_time()
    ours, theirs = rounds_needed(2, 0.01, 0.05, revenue=True)
    yield _row("2 arms, lognormal revenue from 5% against 6%", start, ours, theirs)


def _row(case: str, start: float, ours: int, theirs: int) -> Row:
    remark = f"{ours:,} rounds; z-tests {theirs:,}; {ours / theirs - 1:+.1%}"
    return Row(case, time.process_time() - start, remark=remark)
