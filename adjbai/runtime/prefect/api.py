"""The Prefect API that a run reports to: the configured one, or else a private server."""

import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
from prefect.context import FlowRunContext, SettingsContext, SyncClientContext, get_settings_context
from prefect.logging.handlers import PrefectConsoleHandler
from prefect.settings import get_current_settings, temporary_settings

from adjbai.core.errors import RunError
from adjbai.runtime.background import Background
from adjbai.runtime.prefect.prefect_internals import send_last_records, stop_retrying

_PRIVATE_RETRIES = 2  # These outlast a busy database. A private server that has died will not come back.


def private_folder() -> Path:
    folder = Path(os.getenv("PREFECT_HOME") or "~/.prefect", "adjbai").expanduser().absolute()
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise RunError(f"cannot write to {folder}; set PREFECT_HOME to a folder for Prefect's records")
    return folder


def require_a_place_for_records() -> None:
    """Raises ``RunError`` if there is neither a configured server nor a folder for a private one."""
    if not get_current_settings().api.url:
        private_folder()


class PrivateServer(Background):
    """With a ``port`` this is a full server with a UI. Without one, it only keeps the records of a run."""

    def __init__(self, port: int | None = None) -> None:
        self.password = f"adjbai:{secrets.token_urlsafe()}"
        # The database is named after Prefect's version, which decides its tables, and after the host, since
        # the hosts of a cluster share a home folder but cannot share a SQLite file.
        database = private_folder() / f"prefect-{version('prefect')}-{socket.gethostname()}.db"
        env = {
            "PREFECT_SERVER_API_AUTH_STRING": self.password,
            "PREFECT_SERVER_API_BASE_PATH": "/api",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
            "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(private_folder() / "ui"),
        }
        settings = {"database": str(database), "port": port or 0, "full": port is not None}
        super().__init__("the Prefect server", "prefect.server_program", settings, env)

    @property
    def variables(self) -> dict[str, str]:
        """The environment that a client needs. It bypasses any proxy, which must not see the password."""
        exempt = os.getenv("no_proxy") or os.getenv("NO_PROXY") or ""
        if exempt != "*" and "127.0.0.1" not in exempt.split(","):
            exempt = f"{exempt},127.0.0.1".lstrip(",")
        return {
            "PREFECT_API_URL": self.ready["url"],
            "PREFECT_API_AUTH_STRING": self.password,
            "no_proxy": exempt,
        }


@contextmanager
def prefect_api() -> Iterator[None]:
    """Connects to the configured server, or else to a private one that lasts as long as this context."""
    with ExitStack() as cleanup:
        server = None if get_current_settings().api.url else cleanup.enter_context(closing(PrivateServer()))
        with _prefect_off_the_terminal(), connected(server):
            yield


@contextmanager
def connected(server: PrivateServer | None) -> Iterator[None]:
    """Points Prefect at ``server``, or else at the configured API, and checks that it answers."""
    with ExitStack() as cleanup:
        if server:
            os.environ["no_proxy"] = server.variables["no_proxy"]
            api: Any = {"api.url": server.ready["url"], "api.auth_string": server.password}
            cleanup.enter_context(temporary_settings(api | {"client.max_retries": _PRIVATE_RETRIES}))
            cleanup.callback(send_last_records)
        else:  # The run gets a copy of the settings, because `giving_up_on_a_lost_server` may change them.
            context = get_settings_context()
            cleanup.enter_context(
                SettingsContext(profile=context.profile, settings=deepcopy(context.settings))
            )
        try:
            cleanup.enter_context(SyncClientContext.get_or_create()).client.hello().raise_for_status()
        except (RuntimeError, httpx.HTTPError) as error:
            reason = str(error.__cause__ or error).partition("\n")[0]
            raise RunError(
                f"cannot use the Prefect server at {get_current_settings().api.url}: {reason}. Start it, "
                "check PREFECT_API_AUTH_STRING, or unset PREFECT_API_URL to run on a private server"
            ) from error
        try:
            yield
        except httpx.HTTPError as error:
            raise RunError(f"lost the Prefect server ({error}); the finished cells are saved") from error


def is_deployed_run() -> bool:
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.deployment_id)


@contextmanager
def giving_up_on_a_lost_server() -> Iterator[None]:
    """Once a flow has lost its server, this spares the user a minute for each attempt to record the failure.

    A deployed run keeps trying, because nobody would learn of its failure otherwise.
    """
    try:
        yield
    except httpx.TransportError:
        if not is_deployed_run():
            stop_retrying()
        raise


@contextmanager
def _prefect_off_the_terminal() -> Iterator[None]:
    """Hides Prefect's log. The server still gets every record, and errors reach the caller as exceptions."""

    def is_not_from_prefect(record: logging.LogRecord) -> bool:
        return not record.name.startswith("prefect")

    with ExitStack() as cleanup:
        for name in ("root", "prefect", "prefect.flow_runs", "prefect.task_runs"):
            for handler in logging.getLogger(name).handlers:
                if isinstance(handler, PrefectConsoleHandler):
                    handler.addFilter(is_not_from_prefect)
                    cleanup.callback(handler.removeFilter, is_not_from_prefect)
        yield
