"""The building blocks of batched plug-ins, beside the NumPy that a plug-in's author would write.

Times are processor time for one trial. Where there are two ways to write a baseline, the quicker counts.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import adjbai
from adjbai import least_squares  # loads SciPy's BLAS before its threads are limited
from adjbai.core.geometry.families import sphere, top_k
from benchmarks import Timing

CASES = [(top_k(8, 2), 2000), (sphere(10, 3), 2000), (sphere(200, 20), 2000), (sphere(900, 70), 200)]
ROUNDS = 10_000


def processor_time(work: Callable[[], object], repeats: int = 7) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def by_numpy(arms: np.ndarray, counts: np.ndarray, sums: np.ndarray, singular: bool) -> float:
    def by_einsum() -> np.ndarray:
        return np.einsum("tk,ki,kj->tij", counts, arms, arms, optimize=True)

    def by_matmul() -> np.ndarray:
        return (arms.T * counts[:, None]) @ arms

    def solve(information: Callable[[], np.ndarray]) -> np.ndarray:
        if singular:
            return np.matvec(np.linalg.pinv(information(), hermitian=True), sums @ arms)
        return np.linalg.solve(information(), (sums @ arms)[:, :, None])

    return min(processor_time(partial(solve, information), 3) for information in (by_einsum, by_matmul))


def fits(arms: np.ndarray, trials: int, rng: np.random.Generator) -> Iterator[Timing]:
    count, dimension = arms.shape

    def row(case: str, counts: np.ndarray, singular: bool = False) -> Timing:
        sums = rng.standard_normal(counts.shape) * np.sqrt(counts)
        seconds = processor_time(lambda: least_squares(arms, counts, sums))
        baseline = by_numpy(arms, counts, sums, singular)
        name = f"least squares, {count} × {dimension}, {case}"
        return Timing(name, seconds / trials, "pinv" if singular else "solve", baseline / trials)

    each = rng.integers(1, 100, (trials, count))
    yield row("the same counts", np.broadcast_to(each[0], each.shape))
    yield row("different counts", each)
    is_pulled = adjbai.places(rng.random(each.shape), rng) < max(dimension // 2, 2)
    yield row("singular counts", each * is_pulled, singular=True)


def efficient_rounding(weights: np.ndarray) -> np.ndarray:
    sizes = np.count_nonzero(weights, axis=1, keepdims=True)
    counts = np.ceil((ROUNDS - sizes / 2) * weights).astype(int)
    while (missing := ROUNDS - counts.sum(axis=1)).any():
        rows = np.flatnonzero(missing)
        pulls, step = counts[rows], np.sign(missing[rows])
        with np.errstate(all="ignore"):
            priorities = np.where(step[:, None] > 0, pulls, 1 - pulls) / weights[rows]
        counts[rows, np.where(weights[rows] > 0, priorities, np.inf).argmin(axis=1)] += step
    return counts


def roundings(count: int, trials: int, rng: np.random.Generator) -> Iterator[Timing]:
    members = adjbai.places(rng.random((trials, count)), rng) < count // 2
    designs = {"random": rng.dirichlet(np.ones(count), trials), "equal on half": members / (count // 2)}
    for case, weights in designs.items():
        seconds = processor_time(partial(adjbai.round_design, weights, ROUNDS))
        baseline = processor_time(partial(efficient_rounding, weights), 3)
        yield Timing(f"rounding, {count} weights, {case}", seconds / trials, "batched", baseline / trials)


def subset_designs(arms: np.ndarray, trials: int, rng: np.random.Generator) -> Timing:
    """Each trial has four members. The baseline solves each distinct subset once, too."""
    arm_set, subsets = adjbai.ArmSet(arms), adjbai.places(rng.random((trials, len(arms))), rng) < 4

    def one_by_one() -> None:
        for members in np.unique(subsets, axis=0):
            first, second = np.triu_indices(4, 1)
            adjbai.optimal_design(arms, directions=arms[members][first] - arms[members][second])

    adjbai.subset_design(arm_set, np.arange(len(arms)) < 5)  # compiles the solver and finds the hull
    seconds = processor_time(partial(adjbai.subset_design, arm_set, subsets), 1)
    again = processor_time(partial(adjbai.subset_design, arm_set, subsets))
    name, remark = f"subset design, {len(arms)} × {arms.shape[1]}", f"{again / trials * 1e6:.1f} µs once kept"
    return Timing(name, seconds / trials, "optimal_design", processor_time(one_by_one, 1) / trials, remark)


def run() -> Iterator[Timing]:
    rng = np.random.default_rng(0)
    for arms, trials in CASES:
        yield from fits(arms, trials, rng)
    for arms, trials in CASES:
        yield from roundings(len(arms), trials, rng)
    for arms, _ in CASES[:3]:
        yield subset_designs(arms, 50, rng)
