"""Reading tables, beside the pandas call that each reader rests on."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from adjbai import read_arms
from adjbai.study_file.sequences import read_theta
from benchmarks import Timing, best_time

CASES = [("arms", 20_000, "csv"), ("arms", 200_000, "csv"), ("θ", 200_000, "csv"), ("arms", 10_000, "xlsx")]
READERS = {"arms": read_arms, "θ": read_theta}
BASELINES = {"csv": pd.read_csv, "xlsx": pd.read_excel}


def run() -> Iterator[Timing]:
    with tempfile.TemporaryDirectory() as folder:
        for what, rows, suffix in CASES:
            path, baseline = Path(folder) / f"table.{suffix}", BASELINES[suffix]
            table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 10)).round(6)).add_prefix("x")
            if what == "arms":
                table.insert(0, "name", [f"arm {row}" for row in range(rows)])
            (table.to_csv if suffix == "csv" else table.to_excel)(path, index=False)
            ours, theirs = (best_time(partial(read, path)) for read in (READERS[what], baseline))
            yield Timing(
                f"reading {what}, {rows:,} × 10, .{suffix}", ours, f"pandas {baseline.__name__}", theirs
            )
