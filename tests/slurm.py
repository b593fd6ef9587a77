"""A real SLURM with one node, which listens on loopback only."""

import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "unshare")
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000
PartitionName=main Nodes=localhost Default=YES State=UP
"""
# A study's table for this SLURM, without the size of its jobs. It leaves TLS and HTTP to the defaults.
CLUSTER = """
[cluster]
class = "dask_jobqueue.SLURMCluster"
memory = "2GB"
scheduler_options = { host = "127.0.0.1" }
worker_extra_args = ["--host=127.0.0.1"]
"""


def obstacle():
    """Why SLURM cannot run here, if it cannot."""
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        return f"needs {', '.join(missing)}; see .ci/run for the packages"
    if os.getuid() or subprocess.run(["unshare", "--uts", "true"], capture_output=True).returncode:
        return "needs root, and the right to make a UTS namespace"
    return None


class Slurm:
    def __init__(self, folder):
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def call(self, *command):
        return subprocess.run(command, env=os.environ | self.env, capture_output=True, text=True).stdout

    def jobs(self, states="PENDING,RUNNING"):
        return self.call("squeue", "--noheader", "--format=%i", f"--states={states}").split()


@contextmanager
def one_node_slurm(folder):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = [one.getsockname()[1] for one in (first, second)]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, ports=ports))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1")  # slurmd wants one, though it is not used.
    (folder / "munge.key").touch(mode=0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    slurm = Slurm(folder)
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        def start(*command):
            # SLURM listens at the address of the host's name, so the daemons get a name of their own.
            renamed = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "-", *command]
            daemon = psutil.Popen(renamed, env=os.environ | slurm.env, stdout=log, stderr=log, cwd=folder)
            stack.callback(_kill, daemon)
            return daemon

        def await_that(condition):
            deadline = time.monotonic() + 60
            while not condition():
                assert time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.1)

        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        await_that((folder / "munge.socket").exists)
        daemons = [start("slurmctld", "-D"), start("slurmd", "-D")]
        await_that(lambda: slurm.call("sinfo", "--noheader", "--format=%T").strip() == "idle")
        sockets = [one for daemon in daemons for one in daemon.net_connections()]
        assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        try:
            yield slurm
        finally:
            slurm.call("scancel", "--partition=main")
            await_that(lambda: not slurm.jobs("PENDING,RUNNING,COMPLETING"))


def _kill(daemon):
    for process in [*daemon.children(recursive=True), daemon]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    daemon.wait()
