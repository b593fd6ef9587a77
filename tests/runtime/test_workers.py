"""Waiting for a cluster ends, neither too soon nor with a traceback, whatever happens to it."""

import asyncio
import math
import threading
import time

import pytest
from distributed import Client, Future, LocalCluster

from adjbai.runtime.cluster.workers import ClusterError, Workers
from tests.support import LOOPBACK


@pytest.fixture
def client():
    with (
        LocalCluster(n_workers=1, processes=False, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def workers_of(client):
    return Workers(client, 20, math.inf, on_wait=lambda: None, keep=lambda _: "")


def test_a_result_that_cannot_be_fetched_is_an_error_and_no_endless_wait(client):
    async def fail(**_):
        raise ValueError("the result was lost")

    client.cluster.scheduler.handlers["gather"] = fail
    assert "the result was lost" in str(workers_of(client).submit(int).exception(timeout=10))


def test_stopping_while_a_result_travels_logs_no_traceback(client, caplog):
    asked = threading.Event()

    async def dawdle(**_):
        asked.set()
        await asyncio.sleep(0.5)

    client.cluster.scheduler.handlers["gather"] = dawdle
    future = workers_of(client).submit(int)
    assert asked.wait(30)
    client.close()
    client.cluster.sync(asyncio.sleep, 0.2)
    assert not [record.getMessage() for record in caplog.records if record.name.startswith("tornado")]
    assert future.done()


def test_work_that_the_scheduler_drops_ends_the_run(client):
    workers = workers_of(client)
    future = workers.submit(time.sleep, 0.5)
    client.cancel([Future(key, client) for key in list(client.futures)])
    with pytest.raises(ClusterError, match="dropped this run's work"):
        workers.result(future)


def test_workers_that_die_before_they_answer_prolong_the_wait_but_not_for_ever(client, monkeypatch):
    monkeypatch.setattr(Workers, "_ask", lambda *_: {})
    monkeypatch.setattr("adjbai.runtime.cluster.workers._SILENT_SECONDS", 1.5)
    start = time.monotonic()
    workers = Workers(client, 0.1, math.inf, on_wait=lambda: None, keep=lambda _: "")
    with pytest.raises(ClusterError, match="has had no workers"):
        workers.await_first()
    assert time.monotonic() - start > 1
