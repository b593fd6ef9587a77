"""The Prefect API that a run reports to: the configured one, or else a private server."""

import os
import secrets
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path
from typing import Any

from adjbai.core.errors import RunError
from adjbai.runtime.background import Background

_FLUSH_SECONDS = 2.0


def private_folder() -> Path:
    folder = Path(os.getenv("PREFECT_HOME") or "~/.prefect", "adjbai").expanduser().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


class PrivateServer(Background):
    """Starts at once. With a ``port`` it is a full server with a UI; otherwise it only keeps records."""

    def __init__(self, port: int | None = None) -> None:
        self.password = f"adjbai:{secrets.token_urlsafe()}"
        # Not Prefect's default database, which another installation may need at another version. SQLite
        # cannot be shared between hosts, as home folders on a cluster are.
        database = private_folder() / f"prefect-{version('prefect')}-{socket.gethostname()}.db"
        env = {
            "PREFECT_SERVER_API_AUTH_STRING": self.password,
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
            "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(private_folder() / "ui"),
        }
        if port is None:
            env["PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED"] = "false"  # automations take 0.5 s to start
        settings = {"database": str(database), "port": port or 0, "full": port is not None}
        super().__init__("the Prefect server", "adjbai.runtime.services.prefect_server", settings, env)

    @property
    def variables(self) -> dict[str, str]:
        """What a client needs in its environment. A proxy must not be handed the password."""
        exempt = os.getenv("no_proxy") or os.getenv("NO_PROXY") or ""
        if exempt != "*" and "127.0.0.1" not in exempt.split(","):
            exempt = f"{exempt},127.0.0.1".lstrip(",")
        return {
            "PREFECT_API_URL": self.ready["url"],
            "PREFECT_API_AUTH_STRING": self.password,
            "no_proxy": exempt,
        }


@contextmanager
def server_if_needed() -> Iterator[PrivateServer | None]:
    """Importing Prefect to read its profiles takes a second, so a private server gets ready meanwhile."""
    if not os.getenv("PREFECT_API_URL"):
        with closing(PrivateServer()) as server:
            from prefect.settings import get_current_settings

            if not get_current_settings().api.url:
                yield server
                return
    yield None


@contextmanager
def connected(server: PrivateServer | None) -> Iterator[None]:
    """Points Prefect at ``server``, or else at the configured API, and checks that it answers."""
    import httpx
    from prefect.context import SettingsContext, SyncClientContext, get_settings_context
    from prefect.settings import get_current_settings, temporary_settings

    with ExitStack() as stack:
        if server:
            variables = server.variables
            os.environ["no_proxy"] = variables["no_proxy"]
            api: Any = {"api.url": variables["PREFECT_API_URL"], "api.auth_string": server.password}
            # A private server that has died will not come back.
            stack.enter_context(temporary_settings(api | {"client.max_retries": 1}))
            stack.callback(_flush)
        else:  # a copy, which `giving_up_on_a_lost_server` may change
            context = get_settings_context()
            stack.enter_context(SettingsContext(profile=context.profile, settings=deepcopy(context.settings)))
        try:
            stack.enter_context(SyncClientContext.get_or_create()).client.hello().raise_for_status()
        except (RuntimeError, httpx.HTTPError) as error:
            raise RunError(
                f"cannot use the Prefect server at {get_current_settings().api.url}: "
                f"{str(error.__cause__ or error).partition(chr(10))[0]}. Start it, check "
                "PREFECT_API_AUTH_STRING, or unset PREFECT_API_URL to run on a private server"
            ) from error
        try:
            yield
        except httpx.HTTPError as error:
            raise RunError(f"lost the Prefect server ({error}); the finished cells are saved") from error


@contextmanager
def giving_up_on_a_lost_server() -> Iterator[None]:
    """Around a flow's body, inside ``connected``. Each try to record the failure would last a minute."""
    import httpx
    from prefect.settings import get_current_settings

    try:
        yield
    except httpx.TransportError:
        get_current_settings().client.max_retries = 0
        raise


def _flush() -> None:
    """Sends the last records while the server is up. On a notebook's own thread, draining would not wait."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    with ThreadPoolExecutor(1) as thread:
        for service in (EventsWorker, APILogWorker):
            thread.submit(service.drain_all, _FLUSH_SECONDS)
