"""The parts of Dask and Prefect that have no public interface still work as this package assumes."""

import math
import os
import signal

import dask.config
import pytest
from distributed import Client, KilledWorker, LocalCluster

from adjbai.runtime.cluster.dask_internals import is_adaptive
from adjbai.runtime.cluster.workers import Workers
from tests.support import LOOPBACK, post


def test_a_cluster_is_seen_to_be_adaptive():
    with LocalCluster(n_workers=0, processes=False, **LOOPBACK) as cluster:
        assert not is_adaptive(cluster)
        cluster.adapt(maximum=1)
        assert is_adaptive(cluster)


@pytest.mark.verify
def test_each_cause_of_a_workers_death_is_named():
    def exit_with_3():
        os._exit(3)

    def be_killed():
        os.kill(os.getpid(), signal.SIGKILL)

    def hoard():
        import time

        kept = b"x" * 600_000_000
        time.sleep(30)
        return len(kept)

    causes = {exit_with_3: "exited with status 3", be_killed: "got SIGKILL", hoard: "its memory limit"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="600MB", **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        workers = Workers(client, 60, math.inf, on_wait=lambda: None, keep=lambda _: "")
        for task, cause in causes.items():
            with pytest.raises(KilledWorker) as death:
                workers.result(workers.submit(task))
            assert cause in workers.cause_of(death.value)


@pytest.fixture
def connected_to_stack(run_study, stack):
    from prefect.settings import temporary_settings

    login = {"api.url": stack.env["PREFECT_API_URL"], "api.auth_string": stack.env["PREFECT_API_AUTH_STRING"]}
    with temporary_settings(login | {"logging.to_api.batch_interval": 60}):
        yield stack


def test_queued_records_reach_the_server_when_they_are_sent(connected_to_stack, tmp_path):
    from prefect import flow, get_run_logger

    from adjbai.runtime.prefect.prefect_internals import send_last_records

    @flow
    def say():
        get_run_logger().info(str(tmp_path))

    say()
    send_last_records()
    logs = post(connected_to_stack, "/logs/filter", {"sort": "TIMESTAMP_DESC"})
    assert str(tmp_path) in [log["message"] for log in logs]


def test_an_open_client_stops_retrying_when_told(connected_to_stack, monkeypatch):
    import httpx
    from prefect import get_client

    from adjbai.runtime.prefect.prefect_internals import stop_retrying

    attempts = []

    def refuse(_, request):
        attempts.append(request)
        raise httpx.ReadError("the server has gone")

    with get_client(sync_client=True) as client:
        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", refuse)
        stop_retrying()
        with pytest.raises(httpx.ReadError):
            client.hello()
    assert len(attempts) == 1
