"""A Prefect server on loopback. Its password and database come through Prefect's own variables."""

import asyncio
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from prefect.server.api.server import create_app
from prefect.server.database import provide_database_interface

from adjbai.runtime.background import serve
from adjbai.storage.access.file_lock import file_lock


async def main(say_ready: Callable[..., None], database: str, port: int, full: bool) -> None:
    """``full`` adds the UI and the services that deployments need. Uvicorn shuts down on SIGTERM."""
    await _create_tables(Path(database))
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Otherwise each answer waits 40 ms.
    config = uvicorn.Config(create_app(ephemeral=not full), log_level="warning", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    while not (server.started or serving.done()):
        await asyncio.sleep(0.01)
    if server.started:
        say_ready(url=f"http://127.0.0.1:{listener.getsockname()[1]}/api")
    await serving


async def _create_tables(database: Path) -> None:
    """Creates the tables once. If an earlier attempt was cut short, this starts again from nothing."""
    with file_lock(Path(f"{database}.lock")):
        complete = Path(f"{database}.complete")
        if not (complete.exists() and database.exists()):
            for suffix in (".complete", "", "-wal", "-shm"):
                Path(f"{database}{suffix}").unlink(missing_ok=True)
            await provide_database_interface().create_db()
            complete.touch()


if __name__ == "__main__":
    serve(main)
