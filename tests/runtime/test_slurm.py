"""Studies on a real SLURM, which all these tests share."""

import signal

import pytest

import adjbai
from adjbai.runtime.cluster import from_class, jobs, workers
from tests import slurm as one_node
from tests.support import (
    SMALL_FILE,
    Command,
    assert_same_stores,
    final_state,
    listening,
    scripted_study,
    start,
    trials_in,
    wait_for,
)

pytestmark = pytest.mark.verify

ONE_WORKER = f"{one_node.CLUSTER}cores = 1\nworkers = 1\n"


@pytest.fixture(scope="module")
def daemons(home, tmp_path_factory):
    if reason := one_node.obstacle():
        pytest.skip(reason)
    with one_node.one_node_slurm(tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


@pytest.fixture
def slurm(daemons, tmp_path, monkeypatch):
    """However a test's run ends, it must leave neither a job nor a key."""
    monkeypatch.setenv("SLURM_CONF", daemons.env["SLURM_CONF"])
    monkeypatch.setattr(jobs, "_CHECK_SECONDS", 0.5)
    monkeypatch.chdir(tmp_path)
    yield daemons
    assert not daemons.jobs()
    assert not keys_in(tmp_path)


def keys_in(folder):
    return [*folder.glob(".adjbai-keys-*"), *folder.glob(".dask-jobqueue*")]


def small_study(folder, cluster):
    (folder / "study.toml").write_text(SMALL_FILE + cluster)
    return folder / "study.toml"


def test_a_job_at_its_walltime_is_replaced_and_a_hangup_cancels_the_next(slurm, stack, tmp_path):
    study, store = scripted_study(tmp_path, [100], batches=100_000, pause=0.05), tmp_path / "study.zarr"
    study.write_text(f"{study.read_text()}{one_node.CLUSTER}cores = 2\nprocesses = 2\nworkers = 2\n")
    with Command("run", study, env=stack.server_env) as command:
        wait_for(lambda: trials_in(store))
        (first,) = slurm.jobs()
        slurm.call("scontrol", "update", f"JobId={first}", "EndTime=now+1")
        wait_for(lambda: first in slurm.jobs("TIMEOUT") and slurm.jobs("RUNNING"))
        saved = trials_in(store)
        wait_for(lambda: trials_in(store) > saved + 100 * 128)  # The first job had less than this in flight.
        assert len(slurm.jobs()) == 1
        assert keys_in(tmp_path)
        command.send_signal(signal.SIGHUP)
        command.finish(code=1)
    assert f"Job {first} has ended (TIMEOUT)" in command.err
    assert "What was finished is saved" in command.err


def test_a_job_listens_only_where_it_is_told_to_and_ctrl_c_cancels_it(slurm, stack, tmp_path):
    study, store = scripted_study(tmp_path, [100], batches=100_000, pause=0.05), tmp_path / "study.zarr"
    study.write_text(study.read_text() + ONE_WORKER)
    with Command("run", study, env=stack.server_env) as command:
        wait_for(lambda: trials_in(store))
        in_job = [process for process in command.family() if "SLURM_JOB_ID" in process.environ()]
        addresses = {address for process in in_job for address in listening(process)}
        assert len(addresses) == 3  # The nanny, the worker, and the worker's HTTP.
        assert {address.ip for address in addresses} == {"127.0.0.1"}
        command.send_signal(signal.SIGINT)
        assert "What was finished is saved" in command.finish(code=1).err


@pytest.mark.parametrize("size", ["workers = 2", "n_workers = 2"])
def test_a_refused_job_ends_the_run_with_the_message_of_sbatch(slurm, run_study, tmp_path, caplog, size):
    study = small_study(tmp_path, f'{one_node.CLUSTER}cores = 1\nqueue = "nowhere"\n{size}')
    with pytest.raises(adjbai.RunError, match="sbatch: error: invalid partition specified: nowhere"):
        run_study(study)
    assert not [record for record in caplog.records if record.exc_info and "prefect" not in record.name]


def test_jobs_that_fail_as_they_start_end_the_run_with_their_output(slurm, run_study, tmp_path):
    study = small_study(tmp_path, f'{ONE_WORKER}python = "/no/such/python"')
    with pytest.raises(adjbai.RunError, match=r"(?s)keep ending.*/no/such/python: No such file"):
        run_study(study)


def test_a_job_that_never_starts_is_named_at_the_time_limit(slurm, run_study, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "GRACE_SECONDS", 0)
    study = small_study(tmp_path, f'{ONE_WORKER}job_extra_directives = ["--hold"]')
    with pytest.raises(adjbai.RunError, match=r"before the Dask cluster had any worker.*PENDING: JobHeld"):
        run_study(study, time_limit="4s")


def test_without_a_number_of_workers_the_jobs_grow_with_the_work(slurm, run_study, tmp_path, monkeypatch):
    monkeypatch.setattr(from_class, "_SECONDS_PER_NEW_WORKER", 1.0)
    monkeypatch.setattr(from_class, "_MOST_WORKERS", 2)
    study = scripted_study(tmp_path, [100, 200, 300], batches=40, pause=0.05)
    run_study(study, tmp_path / "here.zarr")
    study.write_text(f"{study.read_text()}{one_node.CLUSTER}cores = 1\n")
    before = slurm.jobs("all")
    run_study(study)
    assert len(set(slurm.jobs("all")) - set(before)) == 2
    assert_same_stores(tmp_path / "study.zarr", tmp_path / "here.zarr")


def test_a_deployed_run_submits_from_the_deployments_folder(slurm, stack, small_store, tmp_path):
    small_study(tmp_path, ONE_WORKER)
    env = slurm.env | {"ADJBAI_DIR": str(tmp_path)}
    flow_run = start(stack, "study/on-demand", {"env": env}, study="study.toml", report=False)
    assert final_state(stack, flow_run)["type"] == "COMPLETED"
    assert len(list(tmp_path.glob("slurm-*.out"))) == 1
    assert_same_stores(tmp_path / "study.zarr", small_store)
