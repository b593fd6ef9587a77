"""What a Python process pays at its first call: after installing, when numba compiles, and from then on."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks import Row, best_time

ARMS = "import adjbai, numpy as np; X = np.random.default_rng(0).normal(size=({}))"
ESTIMATE = "; adjbai.error_probability(X, np.sin(np.arange({}))[:, None] + X[0], 2000, {!r}, trials=100)"
CALLS = {
    "import adjbai": "import adjbai",
    "a design for 6 arms": ARMS.format("6, 3") + "; adjbai.optimal_design(X)",
    "adjacency of 200 arms": ARMS.format("200, 6") + "; adjbai.adjacency(X)",
    "an estimate under constant θ": ARMS.format("6, 3") + ESTIMATE.format(1, "adjacent-bai"),
    "an estimate on two segments": ARMS.format("6, 3") + ESTIMATE.format(2, "adjacent-bai"),
    "an estimate under smooth drift": ARMS.format("6, 3") + ESTIMATE.format(2000, "adjacent-bai"),
    "p1-rage on 12 arms": ARMS.format("12, 3") + ESTIMATE.format(1, "p1-rage"),
    "bayes-gap on 12 arms": ARMS.format("12, 3") + ESTIMATE.format(1, "bayes-gap"),
}


def run() -> Iterator[Row]:
    for case, code in CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            env = os.environ | {"NUMBA_CACHE_DIR": cache}
            call = partial(subprocess.run, [sys.executable, "-c", code], env=env, check=True)
            first = best_time(call, 1)
            yield Row(case, best_time(call, 2), remark=f"{first:.2g} s the first time")
