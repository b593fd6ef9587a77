"""Whole runs through each interface: the fixed cost, that per cell and shard, and a second worker's worth."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import psutil

from adjbai.core.simulation.progress import Batch, Trials
from adjbai.core.simulation.simulation import Simulation, prepare_simulation
from adjbai.core.study.grid import Grid
from adjbai.flows.deployments import Nightly, register
from adjbai.runtime.cluster.connection import connected_workers
from adjbai.runtime.dry_run import forecast
from adjbai.runtime.prefect.api import PrivateServer
from adjbai.runtime.request import Request
from adjbai.runtime.scheduling import scheduler
from adjbai.runtime.scheduling.outlook import Outlook
from adjbai.runtime.scheduling.shards import Drawn
from adjbai.runtime.stack import local_stack
from adjbai.storage.claim import claim_store
from adjbai.storage.writer import Writer
from adjbai.study_file.loading import load_study
from benchmarks import Timing, best_time

STUDY = 'delta = {delta}\nT = {budgets}\narm_sets.circle = {{ family = "circle", K = 8 }}\n'
TINY = 'trials = { method = "plain", count = 100 }\n'
HEAVY = 'trials = { method = "plain", count = COUNT }\nenvironments.wave.kind = "sinusoid"\n'
HEAVY_SECONDS = 120
ATTACKED = 'algorithms = ["p1-rage"]\nenvironments.enemy = { kind = "adversary", seconds = 5 }\n'
QUICKSTART = Path(__file__).parents[1] / "examples" / "quickstart.toml"


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # the driver's peak


def adjbai_run(study: Path, env: dict[str, str], *options: str) -> Measured:
    return python(env, "-m", "adjbai", "run", str(study), *options)


def python(env: dict[str, str], *arguments: str) -> Measured:
    start, peak = time.perf_counter(), 0
    command = [sys.executable, *arguments]
    with psutil.Popen(command, env=os.environ | env, stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, driver.memory_info().rss)
            time.sleep(0.02)
    if driver.returncode:
        raise RuntimeError(f"{command} failed")
    return Measured(time.perf_counter() - start, peak / 1e6)


def new_study(folder: Path, budgets: list[int], deltas: list[float], rest: str) -> Path:
    path = Path(tempfile.mkdtemp(dir=folder), "study.toml")
    path.write_text(STUDY.format(delta=deltas, budgets=budgets) + rest)
    return path


def simulation_of(study: Path) -> Simulation:
    grid = Grid(load_study(study))
    _, *labels = (axis[0] for axis in grid.labels.values())
    return prepare_simulation(grid.cell(grid.arm_sets["circle"].generate(), "circle", *labels))


def fixed_cost(folder: Path, env: dict[str, str], server: str) -> Iterator[Timing]:
    def one_cell() -> Path:
        return new_study(folder, [100], [0.1], TINY)

    finished = one_cell()
    adjbai_run(finished, env)  # fills the caches of Numba, matplotlib and the private server
    for case, study, options in [
        ("nothing to do", lambda: finished, []),
        ("one new cell, no report", one_cell, ["--no-report"]),
        ("one new cell and its report", one_cell, []),
    ]:
        yield Timing(f"{server}: {case}", min(adjbai_run(study(), env, *options).seconds for _ in range(2)))


def quickstart(folder: Path) -> Path:
    return Path(shutil.copy(QUICKSTART, tempfile.mkdtemp(dir=folder)))


def first_run(folder: Path) -> Iterator[Timing]:
    env = {"PREFECT_API_URL": "", "PREFECT_HOME": f"{folder}/new", "NUMBA_CACHE_DIR": f"{folder}/kernels"}
    for case in ("the first run: empty Numba cache and Prefect database", "the next run, on a new store"):
        study = quickstart(folder)
        yield Timing(f"quickstart, {case}", adjbai_run(study, env).seconds)
    store = str(study.with_suffix(".zarr"))
    for command in ("summary", "report"):
        yield Timing(f"quickstart, adjbai {command}", python(env, "-m", "adjbai", command, store).seconds)


def from_python(folder: Path, env: dict[str, str]) -> Iterator[Timing]:
    script = "import sys, adjbai; adjbai.run_study(sys.argv[1])"
    for case, study in [
        ("one new cell", new_study(folder, [100], [0.1], TINY)),
        ("quickstart", quickstart(folder)),
        ("a search of 5 s and one annealed cell", new_study(folder, [10_000], [0.1], ATTACKED)),
    ]:
        yield Timing(
            f"server running: run_study in a script, {case}", python(env, "-c", script, str(study)).seconds
        )


def deployed(folder: Path) -> Iterator[Timing]:
    """Prefect's command takes about 2 s to start, and watches for 3 s after a run has ended."""
    with local_stack(0, None, partial(register, Nightly(None, "0 1 29 2 *", None))) as stack:
        exports = stack.variables_file.read_text().splitlines()
        env = dict(shlex.split(line)[1].split("=", 1) for line in exports)

        def watched(flow: str, parameter: str) -> float:
            command = ["deployment", "run", f"{flow}/on-demand", "-p", parameter, "--watch"]
            return python(env, "-m", "prefect", *command).seconds

        tiny = min(
            watched("study", f"study={new_study(folder, [100, 200, 400], [0.1], '')}") for _ in range(2)
        )
        yield Timing("deployment: three cells", tiny)
        study = new_study(folder, [10_000], [0.1], ATTACKED)
        yield Timing("deployment: a search of 5 s and one annealed cell", watched("study", f"study={study}"))
        study = quickstart(folder)
        yield Timing("deployment: quickstart", watched("study", f"study={study}"))
        shutil.rmtree(study.with_name("quickstart-report"))
        yield Timing(
            "deployment: its summary and report", watched("summary", f"store={study.with_suffix('.zarr')}")
        )


def tiny_cells(folder: Path, env: dict[str, str]) -> Iterator[Timing]:
    for cells in (1_000, 10_000, 100_000):
        deltas = [(1 + step) / 2000 for step in range(cells // 100)]
        seconds, megabytes = adjbai_run(
            new_study(folder, [*range(100, 200)], deltas, TINY), env, "--no-report"
        )
        yield Timing(
            f"{cells:,} tiny cells, no report", seconds, remark=f"driver peaks at {megabytes:.0f} MB"
        )


def arm_sets(folder: Path) -> Iterator[Timing]:
    """Each is run on a private server, beside what ``--dry-run`` expects."""
    many = f'T = [200, 400, 800]\narm_sets.s = {{ family = "sphere", K = 8, d = 3, seed = {[*range(1000)]} }}'
    large = 'T = 100_000\narm_sets.g = { family = "gaussian", K = 1000, d = 80 }'
    for case, text in [("1,000 small arm sets, three budgets", many), ("1,000 arms in 80 dimensions", large)]:
        study = Path(tempfile.mkdtemp(dir=folder), "study.toml")
        study.write_text(f"delta = 0.3\n{text}")
        expected = forecast(Request(study), on_progress=lambda _: None)
        remark = f"the dry run expects {expected.overhead_seconds + expected.core_seconds / 2:.0f} s"
        seconds = adjbai_run(study, {"PREFECT_API_URL": ""}, "--no-report", "--workers", "2").seconds
        yield Timing(f"{case}, no report", seconds, remark=remark)


def second_worker(folder: Path, env: dict[str, str]) -> Iterator[Timing]:
    """One cell is the hardest case, since it has to be split. The fixed cost is in both times."""
    simulation = simulation_of(new_study(folder, [10_000], [0.02], HEAVY.replace("COUNT", "1")))
    count = round(HEAVY_SECONDS * 4096 / best_time(lambda: simulation.run(Batch(0, 4096))))
    one, two = (
        adjbai_run(
            new_study(folder, [10_000], [0.02], HEAVY.replace("COUNT", str(count))),
            env,
            "--no-report",
            "--workers",
            workers,
        ).seconds
        for workers in "12"
    )
    yield Timing(f"one heavy cell ({count:,} trials), two workers", two, "one worker", one)


def shard_cost(folder: Path) -> Iterator[Timing]:
    """With shards cut to a single tiny cell each, the CPU time that is not the workers' is all overhead."""

    request = Request(new_study(folder, [*range(100, 2100)], [0.1], TINY), workers=2)
    with (
        claim_store(request.location, request.grid) as claim,
        connected_workers(request, on_wait=lambda: None) as workers,
        patch.object(scheduler, "_LARGEST_BUNDLE", 1),
    ):
        writer, arm_set = Writer(claim), request.grid.arm_sets["circle"].generate()
        writer.extend(request.grid)
        arm_set.design("adjacent")
        writer.record_arm_set("circle", arm_set)
        workers.await_first()
        outlook = Outlook(writer, writer.listed_positions(request.grid))
        sharing = scheduler.Scheduler(workers, writer, request.grid, outlook, lambda: None)
        children = psutil.Process().children()
        (dask_scheduler,) = (one for one in children if "local_program" in "".join(one.cmdline()))
        processes = {"driver": psutil.Process(), "Dask scheduler": dask_scheduler}
        before = {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}
        sharing.run(range(len(request.grid)))
        for name, process in processes.items():
            each = (sum(process.cpu_times()[:2]) - before[name]) / sharing.shards
            busy = f"{1000 * each / scheduler.shard_seconds(1000):.0%} of a core with 1,000 workers"
            yield Timing(f"CPU time per shard in the {name}", each, remark=busy)


def absorbing_cost(folder: Path) -> Iterator[Timing]:
    """A split cell may stop after any batch, and the fastest sampler has the most batches in a shard."""

    simulation = simulation_of(new_study(folder, [100], [0.1], 'trials.method = "plain"'))
    target = Trials(precision=1e-6, max=10**12)
    begun = simulation.finish(Trials(count=2**20))
    tallies, batches, start = [], [], time.process_time()
    for batch in begun.upcoming(target):
        batches.append(batch)
        tallies.append(simulation.run(batch))
        if (drawing := time.process_time() - start) > scheduler.SHARD_SECONDS:
            break
    seconds = best_time(
        lambda: scheduler.SplitCell(begun, target, 1.0).absorb(batches, Drawn(tallies, drawing))
    )
    remark = f"one driver keeps up with {drawing / seconds:,.0f} workers on such cells"
    yield Timing("absorbing one shard of a split stationary cell", seconds, remark=remark)


def run() -> Iterator[Timing]:
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, PREFECT_HOME=f"{name}/prefect"):
        folder = Path(name)

        yield from first_run(folder)
        yield from fixed_cost(folder, {"PREFECT_API_URL": ""}, "private server")
        yield from arm_sets(folder)
        with closing(PrivateServer(port=0)) as server:
            yield from fixed_cost(folder, server.variables, "server running")
            yield from from_python(folder, server.variables)
            yield from tiny_cells(folder, server.variables)
            yield from second_worker(folder, server.variables)
        yield from deployed(folder)
        yield from shard_cost(folder)
        yield from absorbing_cost(folder)
