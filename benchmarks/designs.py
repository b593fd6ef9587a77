"""Optimal designs beside CVXPY with Clarabel on the compact SDP, large designs, and the tight mean."""

import subprocess
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import numpy as np

from adjbai import ArmSet, adjacency, optimal_design
from adjbai.core.arrays import Floats
from adjbai.core.design.directions import Differences
from adjbai.core.design.rounding import allocate
from adjbai.core.environments.tight import tight_edge
from adjbai.core.geometry import families
from benchmarks import Timing, best_time
from tests.oracles.design import differences, sdp_value

# The baseline stops at the gap that adjbai promises, though adjbai goes on to about 1e-9.
BASELINE_SETTINGS = {"tol_gap_rel": 1e-6, "tol_gap_abs": 1e-6, "tol_feas": 1e-6, "max_threads": 1}

# A process starts with its parent's peak memory, so a small one stands between this and the measured one.
LARGE_XY = """
import resource, subprocess, sys
work = "import adjbai, adjbai.core.geometry.families as f; adjbai.optimal_design(f.sphere(2000, 10), 'xy')"
subprocess.check_call([sys.executable, "-c", work])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def cases() -> Iterator[tuple[str, Floats, str]]:
    yield "circle, K = 8", families.circle(8), "adjacent"
    yield "arc, K = 16", families.arc(16, 1.5 * np.pi), "adjacent"
    yield "Soare, d = 10", families.soare(10, 0.1), "xy"
    yield "Gaussian 30 × 4", families.gaussian(30, 4), "adjacent"
    yield "Gaussian 50 × 5", families.gaussian(50, 5), "xy"
    yield "top-3 of 8", families.top_k(8, 3), "adjacent"
    yield "factorial 3 × 3 × 2 with interactions", families.factorial([3, 3, 2], True), "adjacent"
    yield "quartic on 201 points", np.vander(np.linspace(-1, 1, 201), 5), "g"
    yield "8-cube", families.cube(8), "adjacent"
    yield "sphere 200 × 5", families.sphere(200, 5), "adjacent"
    yield "Gaussian 100 × 10", families.gaussian(100, 10), "xy"
    yield "sphere 1,000 × 10", families.sphere(1000, 10), "g"
    yield "sphere 5,000 × 3", families.sphere(5000, 3), "adjacent"
    yield "Gaussian 300 × 10", families.gaussian(300, 10), "adjacent"
    yield "Gaussian 80 × 20", families.gaussian(80, 20), "adjacent"


def compare(name: str, arms: Floats, kind: str) -> Timing:
    graph = adjacency(arms) if kind == "adjacent" else None
    directions = arms if kind == "g" else differences(arms, graph.edges if graph else None)
    design = optimal_design(arms, kind, graph=graph)
    seconds = best_time(partial(optimal_design, arms, kind, graph=graph), 5)
    values = []
    with warnings.catch_warnings(action="ignore"):
        baseline = best_time(
            lambda: values.append(sdp_value(arms, directions, **BASELINE_SETTINGS)),
            5 if len(arms) < 60 else 1,
        )
    remark = (
        f"{len(directions):,} directions; certified gap {1 - design.lower_bound / design.value:.0e}; "
        f"Clarabel's value is off by {abs(values[0] / design.value - 1):.0e}"
    )
    return Timing(f"{kind} design, {name}", seconds, "CVXPY, Clarabel", baseline, remark)


def multiplicative_g_design(arms: Floats) -> Floats:
    """Titterington's algorithm, the usual one for a G design too large for an SDP, to a gap of 1e-6."""
    weights = np.full(len(arms), 1 / len(arms))
    while True:
        variances = np.vecdot(arms @ np.linalg.inv((arms.T * weights) @ arms), arms)
        if variances.max() <= arms.shape[1] * (1 + 1e-6):
            return weights
        weights *= variances / arms.shape[1]


def tight_mean_row(name: str, arms: Floats) -> Timing:
    """A study finds the tight mean once for each arm set, after the hull and the Adjacent design."""
    arm_set = ArmSet(arms)
    before = best_time(partial(arm_set.design, "adjacent"), 1)
    return Timing(
        f"tight mean, {name}", best_time(partial(tight_edge, arm_set), 1), "hull and design", before
    )


def run() -> Iterator[Timing]:
    rows = []
    for case in cases():
        rows.append(compare(*case))
        yield rows[-1]
    yield Timing(
        "geometric mean of the designs above",
        geometric_mean(row.seconds for row in rows),
        "CVXPY, Clarabel",
        geometric_mean(row.baseline_seconds for row in rows),
        f"least ratio {min(row.baseline_seconds / row.seconds for row in rows):.1f}×",
    )

    peak = int(subprocess.check_output([sys.executable, "-c", LARGE_XY]))
    seconds = best_time(partial(optimal_design, families.sphere(2000, 10), "xy"))
    yield Timing(
        "xy design, sphere 2,000 × 10", seconds, remark=f"the whole process peaks at {peak / 1e6:.0f} MB"
    )
    for count, dimension in [(100_000, 3), (1000, 30)]:
        seconds = best_time(partial(optimal_design, families.sphere(count, dimension), "xy"), 1)
        yield Timing(f"xy design, sphere {count:,} × {dimension}", seconds)

    arms = families.sphere(5000, 400)
    seconds = best_time(partial(optimal_design, arms, "g"), 1)
    baseline = best_time(partial(multiplicative_g_design, arms), 1)
    yield Timing("g design, sphere 5,000 × 400", seconds, "multiplicative updates in NumPy", baseline)
    yield tight_mean_row("basis, d = 500", families.basis(500))
    yield tight_mean_row("Gaussian 2,000 × 100", families.gaussian(2000, 100))

    arms = families.gaussian(30, 5)
    edges, weights = Differences(adjacency(arms).edges), optimal_design(arms).weights
    for budget in (10, 10**9):
        work = partial(allocate, arms, weights, budget, edges)
        remark = f"ratio in Eq. 36: {work().ratio:.3f}"
        yield Timing(f"rounding, Gaussian 30 × 5, T = {budget:,}", best_time(work, 10), remark=remark)
