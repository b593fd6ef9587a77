"""The experiment commands, each as a whole process, beside the short script that one would write instead."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import adjbai
from benchmarks import Timing, best_time

VARIANTS = Path(__file__).parents[1] / "examples" / "variants.csv"
LARGE = 10_000_000

# Neither script finds a design or checks its input, and the second gives no intervals.
PLAN_SCRIPT = """
import sys, numpy as np, pandas as pd
names, rounds = pd.read_csv(sys.argv[1]).name, int(sys.argv[2])
arms = np.random.default_rng(0).permutation(np.arange(rounds) % len(names))
plan = pd.DataFrame({"round": np.arange(1, rounds + 1), "arm": names.to_numpy()[arms]})
plan.to_csv(sys.argv[3], index=False)
"""
FIT_SCRIPT = """
import sys, numpy as np, pandas as pd
arms = pd.get_dummies(pd.read_csv(sys.argv[1], index_col="name"), drop_first=True, dtype=float)
arms["intercept"] = 1.0
log = (pd.read_parquet if sys.argv[2].endswith(".parquet") else pd.read_csv)(sys.argv[2])
print((arms @ np.linalg.lstsq(arms.loc[log.arm].to_numpy(), log.reward.to_numpy())[0]).idxmax())
"""
# This one compares the arms within each day and device, without the cost of a dummy variable for each.
ADJUSTED_SCRIPT = """
import sys, numpy as np, pandas as pd
log = pd.read_csv(sys.argv[1], parse_dates=["timestamp"])
table = log[["before", "reward"]].assign(arm=(log.arm == "B").astype(float))
table -= table.groupby([log.timestamp.dt.floor("D"), log.device]).transform("mean")
print(np.linalg.lstsq(table[["arm", "before"]], table.reward)[0])
"""


def run() -> Iterator[Timing]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plan, log = folder / "plan.csv", folder / "log.csv"
        linear = ("--delta", 0.05, "--noise", 1, "--assume-linear")
        default = _seconds(folder, 3, "-m", "adjbai", "budget", VARIANTS, "--delta", 0.01, "--baseline", 0.1)
        yield Timing("adjbai budget, 12 arms", default)
        for error in ("0.05", "1e-9"):
            sizing = _seconds(folder, 3, "-m", "adjbai", "budget", VARIANTS, *linear, "--error", error)
            yield Timing(f"adjbai budget --assume-linear, 12 arms, error {error}", sizing)
        for rounds, repeats in ((10_000, 3), (LARGE, 1)):
            timed = partial(_seconds, folder, repeats)
            script = timed("-c", PLAN_SCRIPT, VARIANTS, rounds, plan)
            ours = timed("-m", "adjbai", "assign", VARIANTS, "--budget", rounds, "--out", plan, "--force")
            yield Timing(f"adjbai assign, {rounds:,} rounds", ours, "NumPy shuffle, pandas to_csv", script)
            _add_rewards(plan, log, rounds)
            analyze = ("-m", "adjbai", "analyze", VARIANTS, log)
            script = timed("-c", FIT_SCRIPT, VARIANTS, log)
            yield Timing(
                f"adjbai analyze, {rounds:,} rows", timed(*analyze), "pandas read_csv, NumPy lstsq", script
            )
        yield Timing(f"adjbai analyze --plan, {LARGE:,} rows", timed(*analyze, "--plan", plan))
        parquet = log.with_suffix(".parquet")
        pd.read_csv(log).to_parquet(parquet)
        script = timed("-c", FIT_SCRIPT, VARIANTS, parquet)
        ours = timed("-m", "adjbai", "analyze", VARIANTS, parquet)
        yield Timing(
            f"adjbai analyze, {LARGE:,} rows of Parquet", ours, "pandas read_parquet, NumPy lstsq", script
        )
        _write_export(log, LARGE)
        script = timed("-c", ADJUSTED_SCRIPT, log)
        for flags in ("", "--strata device --covariate before"):
            ours = timed("-m", "adjbai", "analyze", log, *flags.split())
            case = f"adjbai analyze {flags}".strip() + f", {LARGE:,} rows of 2 arms in 6 columns"
            yield Timing(case, ours, "pandas read_csv and groupby, NumPy lstsq", script)
    yield Timing("Experiment: 100,000 next_arm and record calls", best_time(_serve))


def _seconds(folder: Path, repeats: int, *arguments: object) -> float:
    # An installed package has its bytecode; without it, imports would be most of every figure.
    environment = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
    }
    command = [sys.executable, *map(str, arguments)]
    return best_time(
        lambda: subprocess.run(command, env=environment, check=True, capture_output=True), repeats
    )


def _add_rewards(plan: Path, log: Path, rounds: int) -> None:
    rewards = np.random.default_rng(0).normal(size=rounds).tolist()
    with plan.open() as lines, log.open("w") as out:
        out.write(f"{next(lines).rstrip()},reward\n")
        out.writelines(f"{line.rstrip()},{reward:.6f}\n" for line, reward in zip(lines, rewards, strict=True))


def _write_export(path: Path, rounds: int) -> None:
    """One arm wins clearly, so that every check of the verdict runs."""
    rng = np.random.default_rng(0)
    played, before = rng.integers(2, size=rounds), rng.normal(size=rounds).round(4)
    columns = {
        "user_id": rng.permutation(rounds),
        "timestamp": np.datetime64("2026-03-02", "s") + np.sort(rng.integers(28 * 86_400, size=rounds)),
        "device": pa.array(["mobile", "desktop", "tablet"]).take(rng.integers(3, size=rounds)),
        "before": before,
        "arm": pa.array(["A", "B"]).take(played),
        "reward": rng.normal(0.05 * played + before).round(4),
    }
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))


def _serve() -> None:
    experiment = adjbai.Experiment(pd.read_csv(VARIANTS), 100_000, seed=0)
    while experiment.remaining:
        experiment.record(experiment.next_arm().round, 1.0)
