"""The processor time of a round of each step algorithm, beside a NumPy batch of 1,000 trials."""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import adjbai
from adjbai.core.geometry.families import sphere
from benchmarks import Timing, _batches

TRIALS, ROUNDS = 1000, 500
THOMPSON_SHAPES = [(10, 2), (10, 3), (10, 5), (10, 10), (20, 20), (40, 20)]
OTHERS = ["top-two", "lingape", "bayes-gap", "ucb-e", "p1", "continuous-rejects"]


def per_round(work: Callable[[], float], repeats: int) -> tuple[float, float]:
    """The least time of a round, which leaves out compiling, and the error rate that ``work`` returns."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        error = work()
        times.append(time.process_time() - start)
    return min(times) / TRIALS / ROUNDS, error


def ours(arm_set: adjbai.ArmSet, theta: np.ndarray, algorithm: Any) -> tuple[float, float]:
    """The whole call is timed, with the preparation of the cell."""
    estimate = partial(adjbai.error_probability, arm_set, theta, ROUNDS, algorithm, trials=TRIALS)
    return per_round(lambda: estimate().error, 5)


def beside_numpy(name: str, arm_set: adjbai.ArmSet, theta: np.ndarray) -> Timing:
    arms, rng, batch = arm_set.arms, np.random.default_rng(0), getattr(_batches, name.replace("-", "_"))
    means = arms @ theta

    def error_of_batch() -> float:
        chosen = batch(arms, ROUNDS, TRIALS, lambda pulled: means[pulled] + rng.standard_normal(TRIALS), rng)
        return float(np.mean(chosen != means.argmax()))

    (seconds, error), (baseline, baseline_error) = ours(arm_set, theta, name), per_round(error_of_batch, 2)
    case = f"round, {name}, {len(arms)} arms, d = {arm_set.rank}"
    return Timing(case, seconds, "NumPy batch", baseline, f"errors {error:.3f} and {baseline_error:.3f}")


def manuals_thompson() -> type:
    manual = (Path(__file__).parents[1] / "docs" / "plugins.md").read_text(encoding="utf-8")
    (code,) = [block for block in re.findall(r"```python(.*?)```", manual, re.DOTALL) if "Thompson" in block]
    exec(code, names := {})
    return names["Thompson"]


def run() -> Iterator[Timing]:
    plug_in = manuals_thompson()
    for count, dimension in THOMPSON_SHAPES:
        arm_set = adjbai.ArmSet(sphere(count, dimension))
        theta = 0.3 * arm_set.arms[0]
        yield (row := beside_numpy("linear-thompson", arm_set, theta))
        # Every coordinate of θ changes in every round, which is the dearest kind of drift.
        wander = np.random.default_rng(0).normal(0, 0.1, (ROUNDS, dimension))
        drifting = theta + wander - wander.mean(axis=0)
        yield Timing(
            "the same under drift", ours(arm_set, drifting, "linear-thompson")[0], "constant θ", row.seconds
        )
        yield Timing("the manual's plug-in", ours(arm_set, theta, plug_in)[0], "built in", row.seconds)
    arm_set = adjbai.ArmSet(sphere(10, 5))
    for name in OTHERS:
        yield beside_numpy(name, arm_set, 0.3 * arm_set.arms[0])
