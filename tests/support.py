"""Studies and process helpers for the tests that run real servers."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import psutil
import pytest
import xarray as xr

import adjbai

GROUPS = ("", "progress", "arm_sets", "summary")
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}

SMALL = {
    "T": [100, 400, 1600],
    "delta": [0.3],
    "algorithms": ["adjacent-bai", "g-bai"],
    "arm_sets": {"circle": {"family": "circle", "K": 6}},
}
SMALL_FILE = """
T = [100, 400, 1600]
delta = [0.3]
algorithms = ["adjacent-bai", "g-bai"]
arm_sets.circle = { family = "circle", K = 6 }
"""

# An algorithm whose batches take a known time whatever the machine, and that misbehaves on request.
PLUG_IN = """
import os
import signal
import time

import adjbai


class Scripted(adjbai.Algorithm):
    def __init__(self, problem, pause: float = 0.0, switch: str = "", fault: str = "raise"):
        super().__init__(problem)
        self.pause, self.switch, self.fault = pause, switch, fault

    def nanoseconds(self):
        return 1.5e6  # batches of 128 trials

    def run(self, bandit, rng):
        time.sleep(self.pause)
        if os.path.exists(self.switch) and self.budget == 200:
            if self.fault == "raise":
                raise ZeroDivisionError("the switch is on")
            if self.fault == "die once":
                os.remove(self.switch)
                os.kill(os.getpid(), signal.SIGKILL)
            if self.fault == "segfault":
                os.kill(os.getpid(), signal.SIGSEGV)
            while self.fault == "hang" and os.path.exists(self.switch):
                time.sleep(0.1)
        return rng.integers(len(self.arm_set), size=bandit.trials)
"""
BATCH = 128


def scripted_study(folder, budgets, batches, **options):
    """A study file whose cells each take ``batches`` times ``pause`` seconds."""
    (folder / "plug.py").write_text(PLUG_IN)
    keys = "".join(f", {key} = {value!r}" for key, value in options.items())
    path = folder / "study.toml"
    path.write_text(
        f"T = {budgets}\ndelta = 0.3\ntrials.count = {batches * BATCH}\n"
        f'algorithms = [{{ name = "plug:Scripted"{keys} }}]\narm_sets.basis = {{ family = "basis", d = 3 }}\n'
    )
    return path


def assert_same_stores(first, second):
    for group in GROUPS:
        xr.testing.assert_identical(*(xr.open_zarr(store, group=group).load() for store in (first, second)))


def trials_in(store):
    root = Path(store, "zarr.json")
    return _trials_in_snapshot(store, root.read_bytes()) if root.exists() else 0


@lru_cache(maxsize=1)
def _trials_in_snapshot(store, root):
    """Tests ask many times a second, and reading the store each time would take a core from the run."""
    return int(adjbai.open_results(store)["trials"].sum())


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {seconds} s in vain")
        time.sleep(0.05)
    return value


def processes_with(variable, value):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(variable) == value:
                found.append(process)
    return found


def listening(process):
    with suppress(psutil.Error):
        return [one.laddr for one in process.net_connections() if one.status == psutil.CONN_LISTEN]
    return []


class Command(subprocess.Popen):
    """Marks its environment, which finds all its descendants even after they are orphaned."""

    def __init__(self, *arguments, module="adjbai", prefix=(), env=None, **options):
        self.mark = uuid.uuid4().hex
        program = [*prefix, sys.executable, *(["-m", module] if module else []), *map(str, arguments)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        marked = os.environ | (env or {}) | {"ADJBAI_TEST_MARK": self.mark}
        super().__init__(program, env=marked, start_new_session=True, **streams)

    def family(self):
        return processes_with("ADJBAI_TEST_MARK", self.mark)

    def finish(self, code=0):
        self.out, self.err = self.communicate(timeout=240)
        assert self.returncode == code, self.err
        assert "Traceback" not in (self.err or ""), self.err
        return self

    def __exit__(self, *details):
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        super().__exit__(*details)


def run(*arguments, code=0, **options):
    with Command(*arguments, **options) as command:
        return command.finish(code)


FINAL = {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"}


def post(stack, path, body):
    """A 503 means that SQLite was busy, and Prefect's own client tries again too."""
    for _ in range(20):
        if (answer := stack.api.post(path, json=body)).status_code != 503:
            break
        time.sleep(0.2)
    return answer.raise_for_status().json()


def start(stack, name, job_variables=None, tags=(), **parameters):
    deployment = stack.api.get(f"/deployments/name/{name}").json()
    body = {"parameters": parameters, "job_variables": job_variables or {}, "tags": tags}
    return post(stack, f"/deployments/{deployment['id']}/create_flow_run", body)["id"]


def final_state(stack, flow_run):
    def state():
        time.sleep(0.3)
        found = stack.api.get(f"/flow_runs/{flow_run}").json()["state"]
        return found if found["type"] in FINAL else None

    return wait_for(state, seconds=240)
