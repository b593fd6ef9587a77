"""Runs as real processes: killed, interrupted, started twice, and on a private server."""

import signal
import socket
import sqlite3
import ssl
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import httpx
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner
from dask.system import CPU_COUNT

from adjbai.cli import main
from adjbai.core.compiled.notice import NOTICE
from adjbai.storage.access.location import Location
from adjbai.storage.claim import claim_store
from tests.support import (
    BATCH,
    SMALL,
    SMALL_FILE,
    Command,
    assert_same_stores,
    listening,
    run,
    scripted_study,
    trials_in,
    wait_for,
)


def endless_study(folder):
    return scripted_study(folder, [100, 200, 300], batches=100_000, pause=0.05)


@pytest.mark.verify
def test_after_kill_9_the_store_is_whole_and_the_next_run_ends_as_an_unbroken_one(run_study, stack, tmp_path):
    study, store = scripted_study(tmp_path, [100, 200], batches=150, pause=0.04), tmp_path / "study.zarr"
    with Command("run", study, "--workers", 1, env=stack.server_env) as command:
        wait_for(lambda: trials_in(store))
        command.kill()
        wait_for(lambda: not command.family(), seconds=10)
    cells = xr.open_zarr(store).load()
    started = cells["trials"] > 0
    assert (cells["status"] == "pending").all()
    assert (cells["error"].notnull() == started).all()
    np.testing.assert_allclose(cells["error"], (cells["failures"] / cells["trials"]).where(started))
    run_study(study)
    run_study(study, tmp_path / "unbroken.zarr")
    assert_same_stores(store, tmp_path / "unbroken.zarr")


@pytest.mark.verify
def test_long_cells_are_saved_as_they_go_a_second_writer_is_refused_and_sigterm_stops_it(stack, tmp_path):
    study, store = endless_study(tmp_path), tmp_path / "study.zarr"
    with Command("run", study, env=stack.server_env) as command:
        wait_for(lambda: trials_in(store))
        assert "another run is writing" in run("run", study, env=stack.server_env, code=1).err
        saved = trials_in(store)
        wait_for(lambda: trials_in(store) > saved, seconds=10)
        assert_stops_cleanly(command, signal.SIGTERM, store)


@pytest.mark.verify
def test_ctrl_c_stops_a_run_on_a_private_server(home, tmp_path):
    study, store = endless_study(tmp_path), tmp_path / "study.zarr"
    with Command("run", study, env=home) as command:
        wait_for(lambda: trials_in(store))
        assert_closed_to_others(command)
        assert_stops_cleanly(command, signal.SIGINT, store)


@pytest.mark.verify
def test_a_private_server_dies_with_a_killed_run(home, tmp_path):
    with Command("run", endless_study(tmp_path), env=home) as command:
        wait_for(lambda: sum(map(len, map(listening, command.family()))) >= 2 + 2 * CPU_COUNT)
        command.kill()
        wait_for(lambda: not command.family(), seconds=10)


@pytest.mark.verify
def test_trials_go_on_and_are_saved_without_the_prefect_server(home, tmp_path):
    study, store = (
        scripted_study(tmp_path, list(range(100, 900)), batches=4, pause=0.05),
        tmp_path / "study.zarr",
    )
    with Command("run", study, "--workers", 1, env=home) as command:
        wait_for(lambda: trials_in(store))
        (server,) = (one for one in command.family() if one.cmdline()[-1].endswith("server_program"))
        server.kill()
        saved = trials_in(store)
        wait_for(lambda: trials_in(store) > saved + 100 * BATCH, seconds=30)


def test_a_busy_store_is_refused_before_prefect_is_loaded(tmp_path):
    (tmp_path / "study.toml").write_text(SMALL_FILE)
    script = "import sys; sys.modules['prefect'] = None; from adjbai.cli import main; main()"
    with claim_store(Location(tmp_path / "study.zarr")):
        refused = run("-c", script, "run", "study.toml", module=None, cwd=tmp_path, code=1)
    assert "another run is writing" in refused.err


def assert_stops_cleanly(command, number, store):
    saved, start = trials_in(store), time.monotonic()
    command.send_signal(number)
    assert "What was finished is saved" in command.finish(code=1).err
    assert time.monotonic() - start < 10
    assert not command.family()
    assert trials_in(store) >= saved
    assert trials_in(store) % BATCH == 0


def assert_closed_to_others(command):
    """Each port is on loopback, and wants either Prefect's password or the cluster's certificate."""
    addresses = {address for process in command.family() for address in listening(process)}
    assert {address.ip for address in addresses} == {"127.0.0.1"}
    answers = Counter()
    for ip, port in addresses:
        try:
            answers[httpx.post(f"http://{ip}:{port}/api/flows/filter", trust_env=False).status_code] += 1
        except httpx.TransportError:
            anonymous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
            with socket.create_connection((ip, port), 30) as plain, suppress(ssl.SSLError, ConnectionError):
                assert not anonymous.wrap_socket(plain).recv(1), "Dask greeted a client with no certificate"
            answers["certificate"] += 1
    assert answers == {401: 1, "certificate": 1 + 2 * CPU_COUNT}  # The scheduler, workers and nannies.


@pytest.mark.verify
def test_a_plain_script_needs_no_main_guard_and_its_records_outlive_the_private_server(home, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import adjbai\nprint('started')\n"
        f"print(adjbai.run_study({SMALL}, 'out.zarr')['status'].values.flat[0])\n"
    )
    with Command(script, module=None, env=home, cwd=tmp_path) as command:
        assert command.finish().out.split() == ["started", "done"]
        assert command.err in ("", f"{NOTICE}\n")  # The workers compile if numba's cache is empty.
        assert not command.family()
    assert (tmp_path / "out-report" / "index.html").read_text().count("<img") == 4
    (database,) = Path(home["PREFECT_HOME"], "adjbai").glob("*.db")
    assert database.parent.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(database)) as records:
        last_task = records.execute(
            "SELECT task_run.state_type FROM task_run JOIN flow_run ON flow_run.id = flow_run_id "
            "WHERE task_run.name = 'write report' AND parameters LIKE ?",
            [f"%{tmp_path.name}%"],
        )
        assert last_task.fetchall() == [("COMPLETED",)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--time-limit", "soon"], "time limit must look like"),
        (["--time-limit", "-5"], "time limit must be a positive"),
        (["--workers", "0"], "workers must be at least 1"),
        (["--workers", "100000"], "too many workers"),
        (["--time-limit", "1,5h"], "must look like 90s"),
        (["--time-limit", "1-12:00:00"], "must look like 90s"),
        (["--cluster", "slurm"], "must be a scheduler's address"),
        (["--cluster", "tcp://127.0.0.1:0", "--workers", "2"], "has its own workers"),
        (["--store", "ftp://127.0.0.1/x"], "a path or an s3:// URL"),
        (["--store", "study.toml"], "not an adjbai store"),
        (["--store", "."], "not an adjbai store"),
        (["--store", "study.toml/inside"], "Not a directory"),
    ],
)
def test_bad_arguments_are_refused_before_anything_starts(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a process was started"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    Path("study.toml").write_text(SMALL_FILE)
    result = CliRunner().invoke(main, ["run", "study.toml", *arguments])
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]


@pytest.mark.verify
def test_a_configured_server_that_refuses_us_is_named(stack, tmp_path):
    (tmp_path / "study.toml").write_text(SMALL_FILE)
    env = stack.env | {"PREFECT_API_AUTH_STRING": "not:it"}
    refusal = run("run", tmp_path / "study.toml", env=env, code=1).err
    assert f"cannot use the Prefect server at {stack.env['PREFECT_API_URL']}" in refusal
    assert "401" in refusal
