"""Clusters that the run did not start itself. The stack's own, used by most tests, is behind TLS."""

import asyncio
import inspect
import shutil
import subprocess
import threading
from pathlib import Path

import dask.config
import pytest
from distributed import LocalCluster

import adjbai
from adjbai.runtime.cluster.from_class import made_cluster
from adjbai.runtime.request import ClusterClass, Request
from adjbai.runtime.signals import keeping_ctrl_c
from tests.support import (
    LOOPBACK,
    SMALL,
    SMALL_FILE,
    Command,
    assert_same_stores,
    run,
    scripted_study,
    trials_in,
    wait_for,
)

WORKER_OPTIONS = ["--no-nanny", "--no-dashboard", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]

# Two hosts on a private wire. The worker's cannot see the study's folder, nor the other's loopback.
TWO_HOSTS = r"""
set -e
python=$1 folder=$2 log=$3
ip link set lo up
unshare --net --mount sh -ec '
    mount -t tmpfs none "$2"
    test ! -e "$2/study.toml"
    until ip link set far up; do sleep 0.1; done
    ip address add 10.0.0.2/24 dev far
    exec "$1" -m distributed.cli.dask_worker tcp://10.0.0.1:8786 --no-nanny --no-dashboard --host 10.0.0.2
' - "$python" "$folder" >"$log" 2>&1 &
while [ "$(readlink /proc/$!/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.05; done
ip link add near type veth peer name far netns $!
ip address add 10.0.0.1/24 dev near
ip link set near up
"$python" -m distributed.cli.dask_scheduler --host 10.0.0.1 --no-dashboard >>"$log" 2>&1 &
"$python" -m adjbai run "$folder/study.toml" --cluster tcp://10.0.0.1:8786 --no-report
"""
UNSHARE = ["unshare", "--map-root-user", "--net"]

# It keeps the job's script, and notes who may read each hidden file.
REFUSING_SBATCH = """#!/bin/sh
cp "$1" job.sh
find .[!.]* -type f -printf '%p %m\\n' > modes
exit 1
"""

# Like dask-jobqueue, it leaves its key file to the garbage collector.
KEYED_CLUSTER = f"""
import tempfile

from distributed import LocalCluster


class Cluster(LocalCluster):
    def __init__(self):
        self.key, self.cycle = tempfile.NamedTemporaryFile(suffix=".key", dir="."), self
        print("wrote a key")
        super().__init__(n_workers=1, processes=False, **{LOOPBACK})
"""


@pytest.fixture
def scheduler():
    with LocalCluster(n_workers=0, processes=False, **LOOPBACK) as cluster:
        yield cluster


@pytest.mark.verify
def test_a_worker_needs_neither_the_files_nor_prefect(run_study, home, tmp_path):
    if not all(map(shutil.which, ("unshare", "ip"))) or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs network namespaces and iproute2")
    folder = tmp_path / "study"
    folder.mkdir()
    study = scripted_study(folder, [100, 200], batches=3)
    (folder / "arms.csv").write_text("name,x,y\nleft,1,0\nright,0,1\nboth,0.7,0.7\n")
    study.write_text(study.read_text() + 'arm_sets.mine.file = "arms.csv"\n')
    prefix = [*UNSHARE, "sh", "-c", TWO_HOSTS, "-"]
    run(folder, tmp_path / "log", module=None, prefix=prefix, env=home, cwd=tmp_path)
    run_study(study, tmp_path / "here.zarr")
    assert_same_stores(folder / "study.zarr", tmp_path / "here.zarr")


def test_a_cluster_class_in_the_study_is_started_and_scaled(run_study, small_store, tmp_path):
    cluster = {"class": "distributed.LocalCluster", "workers": 1, "n_workers": 0, "processes": False}
    run_study(SMALL | {"cluster": cluster | LOOPBACK}, tmp_path / "out.zarr")
    assert_same_stores(tmp_path / "out.zarr", small_store)


@pytest.mark.verify
def test_a_cluster_class_without_workers_gets_some(run_study, small_store, tmp_path):
    cluster = {"class": "distributed.LocalCluster", "n_workers": 0, "processes": False}
    run_study(SMALL | {"cluster": cluster | LOOPBACK}, tmp_path / "out.zarr")
    assert_same_stores(tmp_path / "out.zarr", small_store)


def test_a_local_cluster_class_keeps_its_http_on_loopback():
    with made_cluster(ClusterClass(LocalCluster, {"n_workers": 1, "processes": False}), None, print) as made:
        nodes = [made.cluster.scheduler, *made.cluster.workers.values()]
        assert [node.http_server.address for node in nodes] == ["127.0.0.1", "127.0.0.1"]


@pytest.mark.parametrize("own_flags", ["in the study", "in the configuration"])
def test_a_batch_job_gets_private_keys_and_http_on_loopback(run_study, tmp_path, monkeypatch, own_flags):
    with keeping_ctrl_c():
        import dask_jobqueue  # noqa: F401 (its defaults must be loaded before any are overridden)
    folder = tmp_path / "my studies"
    folder.mkdir()
    (folder / "sbatch").write_text(REFUSING_SBATCH)
    (folder / "sbatch").chmod(0o700)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    monkeypatch.chdir(folder)
    cluster = {"class": "dask_jobqueue.SLURMCluster", "cores": 1, "memory": "2GB"}
    cluster["scheduler_options"] = {"host": "127.0.0.1"}
    if own_flags == "in the study":
        cluster["worker_extra_args"] = ["--lifetime=1h"]
    configured = ["--lifetime=1h" if own_flags == "in the configuration" else "--lifetime=2h"]
    with (
        dask.config.set({"jobqueue.slurm.worker-extra-args": configured}),
        pytest.raises(adjbai.RunError, match="could not be submitted"),
    ):
        run_study(SMALL | {"cluster": cluster}, "out.zarr")
    words = (folder / "job.sh").read_text().split()
    assert {"--dashboard-address=127.0.0.1:0", "--lifetime=1h"} <= set(words)
    modes = dict(line.split() for line in (folder / "modes").read_text().splitlines())
    assert modes[words[words.index("--tls-key") + 1]] == "600"
    assert not [path for path in folder.iterdir() if path.name.startswith(".")]


@pytest.mark.verify
def test_an_adaptive_cluster_starts_from_no_workers(run_study, scheduler, small_store, tmp_path):
    scheduler.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
    run_study(SMALL, tmp_path / "out.zarr", cluster=scheduler.scheduler_address)
    assert_same_stores(tmp_path / "out.zarr", small_store)


@pytest.mark.verify
def test_a_cluster_class_gets_to_delete_its_key_files(stack, tmp_path):
    (tmp_path / "keyed.py").write_text(KEYED_CLUSTER)
    (tmp_path / "study.toml").write_text(f'{SMALL_FILE}cluster.class = "keyed.Cluster"')
    assert "wrote a key" in run("run", "study.toml", "--no-report", env=stack.server_env, cwd=tmp_path).out
    assert not list(tmp_path.glob("*.key"))


def test_local_workers_keep_the_usual_memory_allocator(stack):
    """Dask's own setting for the allocator halves the speed of a stationary cell's trials."""
    workers = [one for one in stack.command.family() if "spawn_main" in " ".join(one.cmdline())]
    assert [one.environ().get("MALLOC_TRIM_THRESHOLD_") for one in workers] == [None, None]


def test_the_slurm_example_is_a_valid_study():
    request = Request(Path(__file__).parents[2] / "deploy" / "slurm.toml")
    assert request.workers % request.cluster.options["processes"] == 0


def test_the_kubernetes_example_fits_the_signature_of_its_class():
    request = Request(Path(__file__).parents[2] / "deploy" / "kubernetes.toml")
    assert set(request.cluster.options) <= set(inspect.signature(request.cluster.create).parameters)


@pytest.mark.parametrize(
    ("cluster", "message"),
    [({"cores": 2}, "`class` is missing"), ({"class": "no_such_package.Cluster"}, "No module named")],
)
def test_a_bad_cluster_table_is_refused(tmp_path, cluster, message):
    with pytest.raises(adjbai.InputError, match=f"cluster: .*{message}"):
        Request(SMALL | {"cluster": cluster}, tmp_path / "out.zarr")


@pytest.mark.verify
def test_a_cluster_with_no_workers_is_named(run_study, scheduler, tmp_path):
    with (
        dask.config.set({"adjbai.worker-timeout": "1s"}),
        pytest.raises(adjbai.RunError, match="no workers for 1 s"),
    ):
        run_study(SMALL, tmp_path / "out.zarr", cluster=scheduler.scheduler_address)


@pytest.mark.verify
def test_a_worker_without_the_package_is_named(run_study, scheduler, tmp_path):
    hide = "import sys; sys.modules['adjbai'] = None; from distributed.cli.dask_worker import main; main()"
    with (
        Command("-c", hide, scheduler.scheduler_address, *WORKER_OPTIONS, module=None, cwd=tmp_path),
        pytest.raises(adjbai.RunError, match=r"the worker at tcp://.* cannot import this version of adjbai"),
    ):
        run_study(SMALL, tmp_path / "out.zarr", cluster=scheduler.scheduler_address)


@pytest.mark.verify
def test_a_worker_with_other_code_is_named(run_study, scheduler, tmp_path):
    shutil.copytree(
        Path(adjbai.__file__).parent, tmp_path / "adjbai", ignore=shutil.ignore_patterns("__pycache__")
    )
    (tmp_path / "adjbai" / "core" / "new_in_this_version.py").write_text("ANSWER = 42")
    with (
        Command(
            scheduler.scheduler_address, *WORKER_OPTIONS, module="distributed.cli.dask_worker", cwd=tmp_path
        ),
        pytest.raises(
            adjbai.RunError, match=r"the worker at tcp://.* has adjbai .*, but this run uses adjbai"
        ),
    ):
        run_study(SMALL, tmp_path / "out.zarr", cluster=scheduler.scheduler_address)
    assert (adjbai.open_results(tmp_path / "out.zarr")["status"] == "pending").all()


@pytest.mark.verify
def test_a_scheduler_that_stops_answering_is_named(run_study, scheduler, tmp_path, monkeypatch):
    async def silence(**_):
        await asyncio.sleep(60)

    scheduler.scheduler.handlers["ncores"] = silence
    monkeypatch.setattr("adjbai.runtime.cluster.workers._SILENT_SECONDS", 0.5)
    with pytest.raises(adjbai.RunError, match="has not answered for"):
        run_study(SMALL, tmp_path / "out.zarr", cluster=scheduler.scheduler_address)


@pytest.mark.verify
def test_losing_the_scheduler_ends_the_run_and_keeps_its_work(run_study, tmp_path):
    study, store = scripted_study(tmp_path, [100], batches=100_000, pause=0.02), tmp_path / "study.zarr"
    contact = f"--scheduler-file={tmp_path / 'scheduler.json'}"
    with (
        Command(
            contact, "--port=0", *WORKER_OPTIONS[1:], module="distributed.cli.dask_scheduler"
        ) as scheduler,
        Command(contact, *WORKER_OPTIONS, module="distributed.cli.dask_worker"),
    ):
        address = next(line for line in scheduler.stderr if "Scheduler at:" in line).split()[-1]
        threading.Thread(target=lambda: wait_for(lambda: trials_in(store)) and scheduler.kill()).start()
        with pytest.raises(adjbai.RunError, match="Dask scheduler"):
            run_study(study, cluster=address)
    assert trials_in(store)
