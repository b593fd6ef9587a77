"""Kills the driver, a worker or a SLURM job at random, and compares the store with that of an unbroken run.

The seed fixes the victims' kinds and the pauses between the kills. Without SLURM the workers are local.
"""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from adjbai.runtime.prefect.api import PrivateServer
from benchmarks import Timing
from tests import slurm as one_node
from tests.support import Command, assert_same_stores, trials_in, wait_for

SEED = 0
KILLS = 50
LONGEST_PAUSE = 4.0  # This is also the time between two commits.
# While the file exists each batch sleeps, so the study outlasts the kills on any machine and costs little.
PLUG_IN = """
import os
import time

import adjbai


class Sleepy(adjbai.Algorithm):
    def nanoseconds(self):
        return 1.5e6  # batches of 128 trials

    def run(self, bandit, rng):
        time.sleep(0.05 * os.path.exists({slow!r}))
        return rng.integers(len(self.arm_set), size=bandit.trials)
"""
STUDY = """
T = [100, 200, 300, 400, 500]
delta = [0.1, 0.2]
algorithms = ["adjacent-bai", "plug:Sleepy"]
arm_sets.basis = { family = "basis", d = [3, 4, 5, 6] }
trials = { precision = 0.004, max = 10_000_000 }
"""


def workers_of(driver: Command) -> list[psutil.Process]:
    workers = []
    for process in driver.family():
        with suppress(psutil.Error):
            if "spawn_main" in " ".join(process.cmdline()) and process.net_connections():
                workers.append(process)
    return workers


def run() -> Iterator[Timing]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(patch.dict(os.environ, PREFECT_HOME=str(folder / "prefect")))
        env = stack.enter_context(closing(PrivateServer())).variables
        slow, log = folder / "slow", stack.enter_context((folder / "log").open("a"))
        (folder / "plug.py").write_text(PLUG_IN.format(slow=str(slow)))
        (folder / "unbroken.toml").write_text(STUDY)
        kinds, table = ["driver", "worker", "worker"], ""
        if not one_node.obstacle():
            slurm = stack.enter_context(one_node.one_node_slurm(Path(tempfile.mkdtemp(dir=folder))))
            env, kinds, table = env | slurm.env, [*kinds, "job", "job"], f"{one_node.CLUSTER}cores = 1"
        (folder / "soaked.toml").write_text(STUDY + table)

        def start(study: str) -> Command:
            arguments = ("run", study, "--workers", 2, "--no-report")
            return stack.enter_context(Command(*arguments, env=env, cwd=folder, stdout=log, stderr=log))

        def live_workers() -> list[psutil.Process]:
            if driver.poll() is not None:
                raise RuntimeError(f"the run ended by itself:\n{(folder / 'log').read_text()[-2000:]}")
            time.sleep(0.3)
            return workers_of(driver)

        start("unbroken.toml").finish()
        slow.touch()
        rng, begun = np.random.default_rng(SEED), time.perf_counter()
        victims, driver = rng.choice(kinds, KILLS).tolist(), start("soaked.toml")
        for victim in victims:
            wait_for(live_workers)
            time.sleep(rng.uniform(0, LONGEST_PAUSE))
            workers = wait_for(live_workers)
            worker = workers[int(rng.random() * len(workers))]
            if victim == "driver":
                driver.kill()
                driver.wait()
                driver = start("soaked.toml")
            elif victim == "worker":
                worker.kill()
            else:
                slurm.call("scancel", "--signal=KILL", "--full", worker.environ()["SLURM_JOB_ID"])
                worker.wait(30)
        share = trials_in(folder / "soaked.zarr") / trials_in(folder / "unbroken.zarr")
        slow.unlink()
        driver.finish()
        assert_same_stores(folder / "soaked.zarr", folder / "unbroken.zarr")
        killed = ", ".join(f"{count} {kind}s" for kind, count in sorted(Counter(victims).items()))
        remark = f"the same store as an unbroken run; {share:.0%} of the trials were saved among the kills"
        yield Timing(f"{KILLS} kills ({killed})", time.perf_counter() - begun, remark=remark)
