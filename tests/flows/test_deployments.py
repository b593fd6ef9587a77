"""The deployments, on the server, worker and cluster of ``adjbai stack``."""

import base64
import json

import pytest

import adjbai
from tests.support import (
    SMALL,
    SMALL_FILE,
    assert_same_stores,
    final_state,
    post,
    processes_with,
    run,
    scripted_study,
    start,
    trials_in,
    wait_for,
)


def of_run(stack, what, flow_run):
    return stack.api.post(f"/{what}/filter", json={"flow_runs": {"id": {"any_": [flow_run]}}}).json()


def test_the_three_deployments_are_registered(stack):
    names = ("study/on-demand", "study/nightly", "summary/on-demand")
    on_demand, nightly, summary = (stack.api.get(f"/deployments/name/{name}").json() for name in names)
    assert {one["work_pool_name"] for one in (on_demand, nightly, summary)} == {"adjbai"}
    assert {"study", "store", "cluster", "workers", "time_limit"} <= {
        *on_demand["parameter_openapi_schema"]["properties"]
    }
    assert [one["schedule"]["cron"] for one in nightly["schedules"] if one["active"]] == ["0 1 29 2 *"]
    assert nightly["parameters"]["time_limit"] == "6h"


def test_prefect_deployment_run_fills_a_store_and_shows_tasks_progress_table_and_figure(stack, small_store):
    (stack.folder / "small.toml").write_text(SMALL_FILE)
    arguments = [
        "deployment",
        "run",
        "study/on-demand",
        "-p",
        "study=small.toml",
        "-p",
        "store=out/small.zarr",
    ]
    printed = run(*arguments, "--watch", module="prefect", env=stack.env).out
    assert_same_stores(stack.folder / "out" / "small.zarr", small_store)
    assert (stack.folder / "out" / "small-report" / "index.html").is_file()

    flow_run = printed.split("UUID:")[1].split()[0]
    wait_for(lambda: len(of_run(stack, "task_runs", flow_run)) >= 5)
    assert {task["name"] for task in of_run(stack, "task_runs", flow_run)} >= {
        "generate arm set circle",
        "compute adjacency of circle",
        "solve adjacent design of circle",
        "solve g design of circle",
        "run trials",
    }
    artifacts = {artifact["type"]: artifact["data"] for artifact in of_run(stack, "artifacts", flow_run)}
    constants = adjbai.open_results(small_store, "summary")["constant"].values.ravel()
    assert artifacts["progress"] == 100
    assert [row["constant"] for row in json.loads(artifacts["table"])] == pytest.approx(constants, abs=1e-4)
    assert base64.b64decode(artifacts["image"].partition(",")[2]).startswith(b"\x89PNG")


@pytest.mark.verify
def test_a_nightly_run_stops_at_its_limit_and_the_next_goes_on_until_it_is_cancelled(stack, tmp_path):
    study, store = scripted_study(tmp_path, [100, 200], batches=100_000, pause=0.05), tmp_path / "study.zarr"
    first = start(stack, "study/nightly", study=str(study), time_limit="2s", report=False)
    assert final_state(stack, first)["type"] == "COMPLETED"
    advanced = trials_in(store)
    assert advanced

    second = start(stack, "study/nightly", study=str(study), workers=1)
    wait_for(lambda: trials_in(store) > advanced)
    overlapping = start(stack, "study/nightly", study=str(study))
    scheduled = start(stack, "study/nightly", tags=["auto-scheduled"], study=str(study))
    summary = start(stack, "summary/on-demand", store=str(store))
    for flow_run, name in [(overlapping, "Failed"), (scheduled, "Skipped")]:
        state = final_state(stack, flow_run)
        assert (state["name"], "another run is writing" in state["message"]) == (name, True)
    assert final_state(stack, summary)["type"] == "COMPLETED"
    assert "table" in {artifact["type"] for artifact in of_run(stack, "artifacts", summary)}

    def its_processes():
        return processes_with("PREFECT__FLOW_RUN_ID", second)

    assert len(its_processes()) >= 4
    saved = trials_in(store)
    post(stack, f"/flow_runs/{second}/set_state", {"state": {"type": "CANCELLING"}})
    wait_for(lambda: not its_processes(), seconds=10)
    assert final_state(stack, second)["type"] == "CANCELLED"
    assert trials_in(store) >= saved


@pytest.mark.verify
def test_a_relative_store_is_refused_where_it_would_be_deleted(stack):
    flow_run = start(stack, "study/on-demand", {"env": {"ADJBAI_DIR": ""}}, study=SMALL, store="lost.zarr")
    state = final_state(stack, flow_run)
    assert state["type"] == "FAILED"
    assert "'lost.zarr' would lie in this run's temporary folder" in state["message"]


@pytest.mark.verify
def test_deploy_registers_on_a_configured_server_and_checks_its_options(stack, home):
    assert "no Prefect server is configured" in run("deploy", env=home, code=2).err
    assert "cron line" in run("deploy", "--cron", "nightly", env=stack.env, code=2).err
    (stack.folder / "big.toml").write_text(SMALL_FILE)
    run("deploy", "--nightly", "big.toml", "--cron", "0 1 29 2 *", env=stack.env, cwd=stack.folder)
    assert stack.api.get("/deployments/name/study/nightly").json()["parameters"]["study"] == "big.toml"


@pytest.mark.verify
def test_a_second_stack_is_refused(stack, home):
    assert "a stack is already running" in run("stack", "--port", 0, env=home, code=2).err
