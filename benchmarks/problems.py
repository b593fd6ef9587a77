"""A trial with candidates, unequal noise or nonlinear means, beside one of the same size without them."""

import time
from collections.abc import Iterator

import numpy as np

import adjbai
from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.catalogue import prepare
from adjbai.core.bandit.instance import Instance
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.simulation.estimate import as_algorithm
from benchmarks import Timing

BUDGET = 4000
ARMS = adjbai.family("sphere", K=12, d=4)
MEAN = 0.3 * ARMS[0]
SEQUENCES = {
    "two segments": ThetaSequence.from_rows(MEAN + np.outer([0.3, -0.3], ARMS[1]), BUDGET),
    "a wave": ThetaSequence.from_rows(MEAN + np.outer(np.sin(np.arange(BUDGET) / 99), 0.3 * ARMS[1]), BUDGET),
}
PLAIN = adjbai.ArmSet(ARMS)
PROBLEMS = {
    "candidates": (adjbai.ArmSet(ARMS, candidates=adjbai.family("sphere", K=12, d=4, seed=1)), Noise()),
    "noise scales": (adjbai.ArmSet(ARMS, noise_scales=np.geomspace(0.7, 1.4, 12)), Noise()),
    "offsets": (PLAIN, Noise(offsets=tuple(np.linspace(0, 0.01, 12)))),
    "logistic": (PLAIN, Noise(link="logistic")),
}
CASES = [
    ("adjacent-bai", "two segments", 50_000),
    ("adjacent-bai", "a wave", 3000),
    ("linear-exploration", "two segments", 2000),
    ("gse", "two segments", 2000),
    ("adjacent-p1", "two segments", 500),
    ("top-two", "two segments", 30),
]


def seconds_per_trial(name: str, instance: Instance, trials: int) -> float:
    """Processor time, once the same trials have filled the caches of designs."""
    sampler = PlainSampler(instance, prepare(as_algorithm(name), Problem(instance.arm_set, BUDGET)))
    times = []
    for _ in range(4):
        start = time.process_time()
        sampler.run(trials, np.random.default_rng(0))
        times.append(time.process_time() - start)
    return min(times) / trials


def run() -> Iterator[Timing]:
    start = time.process_time()
    arm_set = adjbai.ArmSet(np.eye(25), candidates=adjbai.family("matchings", n=5))
    found = adjbai.error_probability(arm_set, arm_set.candidates[0], 100_000)
    remark = f"{len(arm_set.graph.edges):,} edges; ln P = {found.log_error:.0f}"
    yield Timing("matchings of 5 + 5: hull, design and error", time.process_time() - start, remark=remark)

    for name, drift, trials in CASES:
        plain = seconds_per_trial(name, Instance(PLAIN, SEQUENCES[drift], Noise()), trials)
        for label, (arm_set, noise) in PROBLEMS.items():
            seconds = seconds_per_trial(name, Instance(arm_set, SEQUENCES[drift], noise), trials)
            yield Timing(f"{name}, {drift}, {label}", seconds, "without", plain)
