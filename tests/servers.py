"""The fixtures for tests that start real servers. Each such test uses ``home``, directly or not."""

import os
import shlex
import signal
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import dask.config
import distributed  # noqa: F401 (its defaults must be loaded before any are overridden)
import httpx
import pytest

import adjbai
from tests.support import SMALL, Command, wait_for


@pytest.hookimpl(tryfirst=True)  # pytest-xdist reads the groups in the same hook.
def pytest_collection_modifyitems(items):
    """Marks the server tests, and keeps them in one process so that they share one stack."""
    for item in items:
        if "home" in item.fixturenames:
            item.add_marker(pytest.mark.server)
            item.add_marker(pytest.mark.xdist_group("servers"))


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """The environment of a user with no Prefect server configured."""
    return {"PREFECT_HOME": str(tmp_path_factory.mktemp("prefect-home")), "PREFECT_API_URL": ""}


@pytest.fixture(scope="session")
def stack(home, tmp_path_factory):
    """``adjbai stack``, shared by all tests. Its clean stop is checked at the end."""
    folder = tmp_path_factory.mktemp("stack")
    with Command(
        "stack", "--port", 0, "--workers", 2, "--cron", "0 1 29 2 *", env=home, cwd=folder
    ) as command:
        source = next((line for line in command.stdout if "source" in line), None)
        assert source, command.stderr.read()
        exports = Path(shlex.split(source)[1]).read_text().splitlines()
        variables = dict(shlex.split(line)[1].split("=", 1) for line in exports)
        login = tuple(variables["PREFECT_API_AUTH_STRING"].split(":"))
        with httpx.Client(base_url=variables["PREFECT_API_URL"], auth=login, timeout=60) as api:
            server = {name: value for name, value in variables.items() if not name.startswith("DASK")}
            yield SimpleNamespace(
                command=command, folder=folder, api=api, env=home | variables, server_env=home | server
            )
        command.send_signal(signal.SIGINT)
        command.finish()
        wait_for(lambda: not command.family(), seconds=2)


@pytest.fixture(scope="session")
def run_study(stack):
    """``adjbai.run_study`` in this process, on the stack's server and, unless told otherwise, its cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", stack.env["PREFECT_HOME"])
        from prefect.settings import temporary_settings
    real = adjbai.run_study

    cluster = {
        name.removeprefix("DASK_").lower().replace("__", "."): value
        for name, value in stack.env.items()
        if name.startswith("DASK_")
    }

    def run(study, store=None, report=False, **options):
        api = {
            "api.url": stack.env["PREFECT_API_URL"],
            "api.auth_string": stack.env["PREFECT_API_AUTH_STRING"],
        }
        with temporary_settings(api), dask.config.set(cluster), mock.patch.dict(os.environ, stack.server_env):
            return real(study, store, report=report, **options)

    yield run
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all()
    APILogWorker.drain_all()


@pytest.fixture(scope="session")
def small_store(run_study, tmp_path_factory):
    """The store of ``SMALL`` from one unbroken run. Tests only read it."""
    store = tmp_path_factory.mktemp("small") / "small.zarr"
    run_study(SMALL, store)
    return store
