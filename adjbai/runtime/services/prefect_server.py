"""A Prefect server on loopback. Its password and database come through Prefect's own variables."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock

from adjbai.runtime.background import serve


def main(announce: Callable[..., None], database: str, port: int, full: bool) -> None:
    """``full`` adds the UI and the services that deployments need."""
    gc.disable()  # the imports make no garbage, and looking for it takes half a second
    import uvicorn
    from prefect.server import models
    from prefect.server.api.server import create_app

    _lock_before_reading(models.task_runs, "create_task_run")
    _lock_before_reading(models.flow_runs, "create_flow_run")
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
    app = create_app(ephemeral=not full)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))

    async def run() -> None:
        await _prepare(Path(database))
        # Uvicorn takes over SIGTERM to shut down, and then passes the signal on.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        serving = asyncio.create_task(server.serve([listener]))
        while not (server.started or serving.done()):
            await asyncio.sleep(0.01)
        gc.freeze()
        gc.enable()
        if server.started:
            announce(url=f"http://127.0.0.1:{listener.getsockname()[1]}/api")
        await serving

    asyncio.run(run())


def _lock_before_reading(models: Any, name: str) -> None:
    """Prefect creates a run by a read and then a write. SQLite refuses that write if another came in between,
    as the records of tasks that have just ended often do, and the client then pauses for 2 s.
    """
    from sqlalchemy import text

    create = getattr(models, name)

    async def create_locked(session: Any, *arguments: Any, **options: Any) -> Any:
        await session.execute(text("DELETE FROM flow_run WHERE 0"))
        return await create(session, *arguments, **options)

    setattr(models, name, create_locked)


async def _prepare(database: Path) -> None:
    """Creates the tables once. A creation that was cut short starts again from nothing."""
    from prefect.server.database import provide_database_interface

    with filelock.FileLock(f"{database}.lock"):
        complete = Path(f"{database}.complete")
        if not (complete.exists() and database.exists()):
            for suffix in (".complete", "", "-wal", "-shm"):
                Path(f"{database}{suffix}").unlink(missing_ok=True)
            await provide_database_interface().create_db()
            complete.touch()


if __name__ == "__main__":
    serve(main)
