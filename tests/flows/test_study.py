"""Studies on a real Prefect server and Dask cluster."""

import asyncio
import json
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import adjbai
from tests.commands import command
from tests.local_study import local_results
from tests.s3 import bucket  # noqa: F401
from tests.storage.support import released_store, run_here
from tests.support import (
    BATCH,
    PLUG_IN,
    SMALL,
    SMALL_FILE,
    assert_same_stores,
    run,
    scripted_study,
    trials_in,
)

MIXED = {
    "T": [2, 300, 3000],
    "delta": [0.1, 0.3],
    "algorithms": ["adjacent-bai", "g-bai"],
    "arm_sets": {"circle": {"family": "circle", "K": [5, 12]}, "basis": {"family": "basis", "d": 3}},
    "environments": {"calm": {"kind": "stationary"}, "pair": {"kind": "hard-pair"}},
}


def assert_as_in_one_process(results, study):
    expected = local_results(study)
    labels = {dimension: expected[dimension].values for dimension in expected.dims}
    for name, values in expected.items():
        np.testing.assert_array_equal(results[name].sel(labels), values, err_msg=name)


def test_cells_hold_what_one_process_computes_and_infeasible_ones_say_why(run_study, tmp_path):
    results = run_study(MIXED, tmp_path / "out.zarr")
    assert_as_in_one_process(results, MIXED | {"T": [300, 3000]})
    too_short = results.sel(T=2, arm_set="basis", algorithm="adjacent-bai")
    assert (too_short["status"] == "infeasible").all()
    assert too_short["note"].str.contains("T").all()
    assert too_short["error"].isnull().all()
    assert list(results["arm_set"].values) == ["basis", "circle(K=5)", "circle(K=12)"]
    assert len(adjbai.open_arm_sets(results)["circle(K=12)"].graph.edges) == 12


def test_a_replayed_log_gives_the_error_of_its_rates(run_study, tmp_path):
    (tmp_path / "log.csv").write_text("arm,n,reward\n0,100000,50000\n1,100000,45000\n")
    replay = {"kind": "replay", "log": str(tmp_path / "log.csv"), "count_column": "n"}
    study = {
        "T": [400],
        "algorithms": ["uniform"],
        "arm_sets": {"pages": {"family": "basis", "d": 2}},
        "environments": {"march": replay},
        "trials": {"count": 20_000},
    }
    results = run_study(study, tmp_path / "out.zarr")
    # The lead of 0.05 is one standard error, since the noise is 0.5 and each arm gets 200 rounds.
    assert results["error"].item() == pytest.approx(0.158, abs=0.01)


def test_a_study_of_rounded_arms_stores_the_hull_of_the_library(run_study, tmp_path):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0][:4]
    arms = ((np.indices([2] * 4).reshape(4, -1).T - 0.5) @ turn).round(6)
    tables = {"read": {"arms": arms}, "given": {"arms": arms, "tolerance": 0}}
    study = {"T": [300], "delta": [0.1], "algorithms": ["g-bai"], "arm_sets": tables}
    for _ in range(2):  # the second run must recognise the stored arms
        stored = adjbai.open_arm_sets(run_study(study, tmp_path / "out.zarr"))
    assert (len(stored["read"].graph.edges), stored["read"].rank, stored["given"].rank) == (32, 4, 5)
    assert stored["read"].design("adjacent").value == pytest.approx(4, rel=1e-4)
    assert np.array_equal(stored["given"].graph.edges, adjbai.adjacency(arms, tolerance=0).edges)


@pytest.mark.parametrize("trials", [{"precision": 0.005, "max": 10**9}, {"count": 3_000_001}])
def test_a_heavy_cell_split_over_workers_stops_where_one_process_does(
    run_study, tmp_path, monkeypatch, trials
):
    from adjbai.runtime.scheduling import scheduler

    ranges = []
    absorb = scheduler.SplitCell.absorb
    monkeypatch.setattr(scheduler.SplitCell, "absorb", lambda *given: ranges.append(absorb(*given)))
    monkeypatch.setattr(scheduler, "SHARD_SECONDS", 0.03)
    monkeypatch.setattr(scheduler, "_SHORTEST_SHARD_SECONDS", 0.01)
    study = SMALL | {"T": 100, "algorithms": "adjacent-bai", "trials": trials | {"method": "plain"}}
    assert_as_in_one_process(run_study(study, tmp_path / "out.zarr"), study)
    assert len(ranges) > 3


@pytest.mark.verify
def test_an_annealed_cell_split_over_workers_equals_one_process(run_study, tmp_path, monkeypatch):
    from adjbai.runtime.scheduling import scheduler

    monkeypatch.setattr(scheduler, "_SHORTEST_SHARD_SECONDS", 0.01)
    study = {"T": 3000, "delta": 0.2, "algorithms": "sequential-halving"}
    study["arm_sets"] = {"basis": {"family": "basis", "d": 3}}
    results = run_study(study, tmp_path / "out.zarr")
    assert results["method"].item() == "annealing"
    assert_as_in_one_process(results, study)


@pytest.mark.verify
def test_one_local_worker_gives_the_same_store_as_two_also_under_an_event_loop(
    run_study, small_store, tmp_path
):
    async def notebook_cell():
        return run_study(SMALL, tmp_path / "one.zarr", workers=1)

    xr.testing.assert_identical(asyncio.run(notebook_cell()), adjbai.open_results(small_store))
    assert_same_stores(tmp_path / "one.zarr", small_store)


def test_growing_a_study_on_every_axis_and_in_precision_equals_running_it_once(run_study, tmp_path):
    first = {
        "T": [3000],
        "delta": [0.1 * 3],
        "algorithms": ["g-bai"],
        "arm_sets": {"circle": {"family": "circle", "K": [12]}},
        "environments": {"pair": {"kind": "hard-pair"}},
        "trials": {"max": 300},
    }
    grown = tmp_path / "grown.zarr"
    assert run_study(first, grown)["status"].item() == "capped"
    elsewhere = run_study(MIXED | {"T": [300, 2], "trials": {"precision": 0.2}}, grown)
    kept = elsewhere.sel(T=3000, delta=0.3, arm_set="circle(K=12)", environment="pair")
    assert kept["trials"].values.tolist() == [0, 300]
    run_study(MIXED, grown)
    run_study(MIXED, tmp_path / "once.zarr")
    assert_same_stores(grown, tmp_path / "once.zarr")


def test_a_run_fits_and_reports_only_the_study_as_it_now_is(run_study, tmp_path):
    store, rates = tmp_path / "out.zarr", tmp_path / "out-report" / "error-rates.csv"
    study = {"T": 100, "delta": 0.3, "arm_sets": {"ab": {"family": "basis", "d": 2}}}
    run_here(store, study | {"T": [100, 200], "algorithms": ["adjacent-bai", "g-bai"]})
    run_here(store, study)
    assert command("report", store, "--all").exit_code == 0
    assert len(rates.read_text().splitlines()) == 1 + 4
    assert run_study(study, store, report=True)["trials"].all()
    assert len(rates.read_text().splitlines()) == 1 + 1
    assert adjbai.open_results(store, "summary")["algorithm"].values.tolist() == ["adjacent-bai"]


@pytest.mark.verify
def test_a_run_on_an_older_store_says_what_it_supersedes(stack, tmp_path):
    store, study = released_store("format-1", tmp_path), tmp_path / "study.toml"
    study.write_text('T = [100, 400]\ndelta = 0.5\narm_sets.ab = { family = "basis", d = 2 }')
    notice = "older revision: 2 cells of revision 0, and the hulls and designs of ab."
    assert notice in run("run", study, "--store", store, "--no-report", env=stack.env).err
    assert (adjbai.open_results(store)["revision"] > 0).values.ravel().tolist() == [True, True, False, False]
    assert adjbai.open_results(store, "superseded")["T"].values.tolist() == [100, 400]


@pytest.mark.verify
def test_a_store_on_s3_equals_one_on_disk(run_study, small_store, request):
    store = f"{request.getfixturevalue('bucket')}/deep/small.zarr"
    run_study(SMALL | {"T": [400]}, store)
    run_study(SMALL, store)
    assert_same_stores(store, small_store)


@pytest.mark.verify
def test_a_hull_found_on_the_cluster_is_the_one_found_here(run_study, tmp_path, monkeypatch):
    from adjbai.core.geometry.hull import search
    from adjbai.runtime.cluster.workers import Workers

    chunk_counts, spread = [], Workers._map
    monkeypatch.setattr(Workers, "_map", lambda *given: chunk_counts.append(len(given[-1])) or spread(*given))
    monkeypatch.setattr(search, "CHUNK_WORK", 500)
    arm_sets = {"s": {"family": "sphere", "K": 30, "d": 6, "seed": 0}}
    results = run_study({"T": 100, "delta": 0.1, "arm_sets": arm_sets}, tmp_path / "out.zarr")
    stored = adjbai.open_arm_sets(results)["s"]
    assert chunk_counts[0] > 6
    np.testing.assert_array_equal(stored.graph.edges, adjbai.adjacency(stored.arms).edges)


@pytest.mark.verify
def test_many_small_arm_sets_share_one_task_and_give_the_same_results(run_study, tmp_path, monkeypatch):
    from adjbai.tasks import stages

    alone, solve = [], stages.solve_design
    monkeypatch.setattr(stages, "solve_design", lambda *given: alone.append(given[0]) or solve(*given))
    small = {"family": "sphere", "K": 8, "d": 3, "seed": list(range(30))}
    study = SMALL | {"T": [400], "arm_sets": {"small": small, "large": {"family": "circle", "K": 201}}}
    run_study(study | {"algorithms": "adjacent-bai"}, tmp_path / "out.zarr")
    assert_as_in_one_process(run_study(study, tmp_path / "out.zarr"), study)
    assert alone == ["large", "large"]  # Each run solves one design.


@pytest.mark.verify
def test_a_run_and_a_dry_run_say_once_that_rounding_was_dropped(run_study, stack, tmp_path, capsys):
    from click.testing import CliRunner
    from prefect.logging.handlers import APILogHandler

    from adjbai.cli import main

    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    arms = ((np.indices([2] * 4).reshape(4, -1).T - 0.5) @ turn).round(6)
    study = tmp_path / "study.toml"
    study.write_text(f'T = 300\ndelta = 0.1\narm_sets."cube\\u001b".arms = {arms.tolist()}')
    note = r"Arm set 'cube\x1b': The numbers look rounded to 6 decimals"
    assert CliRunner().invoke(main, ["run", str(study), "--dry-run"]).output.count(note) == 1
    for _ in ("found", "stored"):
        run_study(study)
        assert capsys.readouterr().err.count(note) == 1
    APILogHandler().flush()
    logs = stack.api.post("/logs/filter", json={"sort": "TIMESTAMP_DESC"}).json()
    assert sum(log["message"].startswith(note) for log in logs) == 2


def test_a_finished_study_needs_no_cluster_and_writes_nothing(run_study, small_store):
    before = {path: path.stat().st_mtime_ns for path in small_store.rglob("zarr.json")}
    run_study(SMALL, small_store, cluster="tcp://127.0.0.1:0")
    assert before == {path: path.stat().st_mtime_ns for path in small_store.rglob("zarr.json")}


def test_a_study_without_delta_resumes_under_its_nan_label(run_study, tmp_path):
    own = {"own": {"kind": "custom", "theta": [0.5, 0.2]}}
    study = {
        "T": [50],
        "arm_sets": {"ab": {"arms": [[1, 0], [0, 1]], "names": ["a", "b"]}},
        "environments": own,
    }
    run_study(study, tmp_path / "out.zarr")
    study["arm_sets"]["ab"]["names"] = ["old", "new"]
    results = run_study(study | {"T": [20, 50]}, tmp_path / "out.zarr")
    assert math.isnan(results["delta"].item())
    np.testing.assert_allclose(results["gap"].values.ravel(), [0.3, 0.3])
    assert adjbai.open_arm_sets(results)["ab"].names == ["old", "new"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"trials": {"method": "plain"}}, 'method was "auto" and is now "plain"'),
        ({"arm_sets": {"circle": {"family": "circle", "K": 7}}}, "arm set 'circle': K was 6 and is now 7"),
        ({"environments": {"stationary": {"kind": "stationary", "noise": 2}}}, "noise was 1.0 and is now 2"),
        ({"algorithms": [{"name": "xy-static", "label": "g-bai"}]}, "algorithm 'g-bai': "),
    ],
)
def test_a_label_that_means_something_else_is_refused(run_study, small_store, change, message):
    before = (small_store / "zarr.json").stat().st_mtime_ns
    with pytest.raises(adjbai.InputError, match=f"(?s){message}.*new label"):
        run_study(SMALL | change, small_store)
    assert (small_store / "zarr.json").stat().st_mtime_ns == before


def test_a_family_whose_code_now_gives_other_arms_is_refused(run_study, small_store, monkeypatch):
    from adjbai.core.study.arm_source import ArmSource

    generate = ArmSource.generate
    monkeypatch.setattr(ArmSource, "generate", lambda source: adjbai.ArmSet(generate(source).arms[::-1]))
    with pytest.raises(adjbai.InputError, match="'circle': its family now gives other arms"):
        run_study(SMALL, small_store)


@pytest.mark.verify
def test_a_cell_that_raises_fails_alone_and_is_retried(run_study, stack, tmp_path):
    switch = tmp_path / "switch"
    switch.touch()
    study = scripted_study(tmp_path, [100, 200, 300], batches=2, switch=str(switch))
    failed = run("run", study, "--no-report", env=stack.env, code=1)
    assert "1 of 3 cells failed" in failed.err
    assert "plug:Scripted" in failed.out, "the table of constants is printed all the same"
    cells = adjbai.open_results(tmp_path / "study.zarr").squeeze()
    assert cells["status"].values.tolist() == ["done", "failed", "done"]
    assert cells["note"].sel(T=200) == "ZeroDivisionError: the switch is on"
    switch.unlink()
    run_study(study)
    run_study(study, tmp_path / "unbroken.zarr")
    assert_same_stores(tmp_path / "study.zarr", tmp_path / "unbroken.zarr")


@pytest.mark.verify
def test_a_plug_in_may_be_mended_and_a_bad_edit_loses_no_result(run_study, tmp_path):
    switch = tmp_path / "switch"
    switch.touch()
    study = scripted_study(tmp_path, [200], batches=1, switch=str(switch))
    with pytest.raises(adjbai.RunError, match="1 of 1 cells failed"):
        run_study(study)
    plug, working = tmp_path / "plug.py", PLUG_IN.replace("== 200", "== 0")
    plug.write_text(working.replace("time.sleep(self.pause)", "raise adjbai.InfeasibleError('no')"))
    assert run_study(study)["status"].item() == "infeasible"
    plug.write_text(working)
    assert run_study(study)["status"].item() == "done"
    run_study(study, tmp_path / "once.zarr")
    assert_same_stores(tmp_path / "study.zarr", tmp_path / "once.zarr")
    plug.write_text(PLUG_IN)
    with pytest.raises(adjbai.RunError, match="1 of 1 cells failed"):
        run_study(study)
    assert adjbai.open_results(tmp_path / "study.zarr")["trials"].item() == 0
    assert adjbai.open_results(tmp_path / "study.zarr", "superseded")["status"].item() == "done"


def test_a_design_that_fails_ends_only_the_cells_that_need_it(run_study, tmp_path, monkeypatch):
    from adjbai.tasks import stages

    def solve(label, kind, solving, workers):
        if kind == "g":
            raise adjbai.RunError("not certified")
        return workers.result(solving)

    monkeypatch.setattr(stages, "solve_design", solve)
    with pytest.raises(adjbai.RunError, match=r"3 of 6 cells failed.*g-bai.*not certified"):
        run_study(SMALL, tmp_path / "out.zarr")
    assert (
        adjbai.open_results(tmp_path / "out.zarr")["status"].sel(algorithm="adjacent-bai") == "done"
    ).all()


@pytest.mark.verify
def test_even_the_shortest_time_limit_advances_and_the_runs_add_up(run_study, tmp_path):
    study = scripted_study(tmp_path, [100, 200], batches=30, pause=0.03)
    first = run_study(study, time_limit="1ms")
    assert (first["status"] == "pending").all()
    assert 0 < first["trials"].sum() < run_study(study, time_limit=0.001)["trials"].sum() < 60 * BATCH
    assert_as_in_one_process(run_study(study, time_limit="1h30m"), study)


def test_a_killed_worker_changes_no_result(run_study, tmp_path):
    switch = tmp_path / "switch"
    switch.touch()
    study = scripted_study(
        tmp_path, [100, 200, 300], batches=20, pause=0.02, switch=str(switch), fault="die once"
    )
    results = run_study(study)
    assert not switch.exists()
    assert_as_in_one_process(results, study)


@pytest.mark.verify
def test_a_local_worker_that_dask_gives_up_on_is_replaced(stack, tmp_path):
    switch = tmp_path / "switch"
    switch.touch()
    study = scripted_study(tmp_path, [200], batches=20, pause=0.02, switch=str(switch), fault="die once")
    impatient = {"DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT": "0s", "DASK_ADJBAI__WORKER_TIMEOUT": "60s"}
    run("run", study, "--workers", 1, "--no-report", env=stack.server_env | impatient)
    assert not switch.exists() and (adjbai.open_results(tmp_path / "study.zarr")["status"] == "done").all()


@pytest.mark.verify
def test_a_cell_that_always_kills_its_worker_fails_alone(run_study, tmp_path):
    switch = tmp_path / "switch"
    switch.touch()
    study = scripted_study(
        tmp_path, list(range(100, 300, 10)), batches=1, switch=str(switch), fault="segfault"
    )
    with pytest.raises(
        adjbai.RunError, match=r"1 of 20 cells failed.*T = 200.*killed each worker.*SIGSEGV"
    ) as raised:
        run_study(study)
    assert "memory" not in str(raised.value)
    assert (adjbai.open_results(tmp_path / "study.zarr")["status"].drop_sel(T=200) == "done").all()


@pytest.mark.verify
def test_an_interrupt_that_lands_in_a_destructor_still_stops_the_run(run_study, tmp_path, monkeypatch):
    from adjbai.runtime.scheduling.scheduler import Scheduler

    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    record = Scheduler._record
    monkeypatch.setattr(Scheduler, "_record", lambda *given: Interrupted() and record(*given))
    with pytest.raises(KeyboardInterrupt):
        run_study(scripted_study(tmp_path, [100], batches=100, pause=0.05))
    assert 0 < trials_in(tmp_path / "study.zarr") < 100 * BATCH


def test_summary_prints_the_stored_constants_as_json(small_store):
    rows = json.loads(run("summary", small_store, "--json").out)
    stored = xr.open_zarr(small_store, group="summary")["constant"].values.ravel()
    assert [row["algorithm"] for row in rows] == ["adjacent-bai", "g-bai"]
    np.testing.assert_allclose([row["constant"] for row in rows], stored)


def test_the_manuals_example_runs(run_study, small_store, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    (tmp_path / "study.toml").write_text(SMALL_FILE)
    shutil.copytree(small_store, tmp_path / "study.zarr")
    monkeypatch.chdir(tmp_path)
    names = {}
    monkeypatch.setattr(adjbai, "run_study", run_study)
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    assert (len(names["finished"]), names["scaled_budget"].dims) == (6, ("T",))
    assert names["constants"]["constant"].size == 2
    assert len(names["arm_sets"]["circle"].arms) == 6


@pytest.mark.verify
def test_a_study_may_hold_more_than_prefect_takes_as_parameters(run_study, stack, tmp_path):
    theta = np.random.default_rng(0).normal([0.5, 0.2], 0.1, (30_000, 2))
    study = {
        "T": len(theta),
        "arm_sets": {"ab": {"arms": np.eye(2)}},
        "environments": {"own": {"kind": "custom", "theta": theta.tolist()}},
        "trials": {"method": "plain", "count": 10},
    }
    assert len(json.dumps(study["environments"])) > 2 * 512 * 1024
    results = run_study(study, tmp_path / "large.zarr", time_limit="1h")
    assert results["gap"].item() == pytest.approx(theta[:, 0].mean() - theta[:, 1].mean())
    completed = {"state": {"type": {"any_": ["COMPLETED"]}}}
    query = {"flow_runs": completed, "sort": "START_TIME_DESC", "limit": 1}
    (newest,) = stack.api.post("/flow_runs/filter", json=query).json()
    assert newest["parameters"]["store"] == str(tmp_path / "large.zarr")
    assert 3500 < newest["parameters"]["time_limit"] < 3600


def test_a_dry_run_counts_what_is_missing_and_changes_nothing(small_store, tmp_path):
    from click.testing import CliRunner

    from adjbai.cli import main

    (tmp_path / "study.toml").write_text(SMALL_FILE.replace("1600", "1600, 6400"))
    shutil.copytree(small_store, tmp_path / "study.zarr")
    printed = CliRunner().invoke(main, ["run", str(tmp_path / "study.toml"), "--dry-run"]).output
    complexity = adjbai.open_results(small_store)["complexity"].values.flat[0]
    assert "Cells: 8 " in printed
    assert "2 are still to run" in printed
    assert f"T/H: from {100 / complexity:.3g} to {6400 / complexity:.3g}" in printed
    assert "Time: roughly" in printed
    assert_same_stores(tmp_path / "study.zarr", small_store)


def test_a_run_measures_the_arms_means_and_logs_how_it_read_them(run_study, stack, tmp_path):
    from prefect.logging.handlers import APILogHandler

    (tmp_path / "arms.csv").write_text("name\nA\nB\n")
    (tmp_path / "means.csv").write_text("B,A\n0.5,0.25\n")
    study = {
        "T": 100,
        "arm_sets": {"pair": {"file": tmp_path / "arms.csv"}},
        "environments": {"real": {"kind": "custom", "file": tmp_path / "means.csv"}},
    }
    results = run_study(study, tmp_path / "out.zarr")
    assert results["complexity"].item() == pytest.approx(4 / 0.25**2)
    reading = json.loads(results.attrs["readings"])["environment"]["real"]
    assert "the columns B, A are the arms' means" in reading
    APILogHandler().flush()
    logs = stack.api.post("/logs/filter", json={"sort": "TIMESTAMP_DESC"}).json()
    assert f"Environment 'real': {reading}" in [log["message"] for log in logs]


@pytest.mark.verify
def test_a_plug_in_that_cannot_be_compiled_is_reported_to_the_user(stack, tmp_path):
    study = scripted_study(tmp_path, [10], batches=1)
    (tmp_path / "plug.py").write_text(
        "import adjbai\n"
        "class Scripted(adjbai.Stepwise):\n"
        "    start = lambda self: {}\n"
        "    choose = recommend = lambda *_: 0\n"
        "    update = lambda *_: None\n"
    )
    assert "Scripted runs as Python" in run("run", study, "--no-report", env=stack.env).err
