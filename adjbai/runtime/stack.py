"""All that deployments need on one machine: a Prefect server and worker, and a Dask cluster."""

import shlex
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple, NoReturn

import filelock

from adjbai.core.errors import InputError
from adjbai.runtime.background import Background
from adjbai.runtime.cluster.connection import PrivateCluster
from adjbai.runtime.prefect.api import PrivateServer, private_folder
from adjbai.runtime.signals import hangup_as_interrupt
from adjbai.storage.access.file_lock import file_lock

WORK_POOL = "adjbai"
_POLL_OFTEN = {"PREFECT_WORKER_QUERY_SECONDS": "1"}  # The worker then finds a new run within a second.


class Stack(NamedTuple):
    ui: str
    variables_file: Path  # A shell sources this file to connect to the stack.
    parts: list[Background]

    def watch(self) -> NoReturn:
        """Waits for an interrupt, and raises an error if one of the parts dies first."""
        while True:
            time.sleep(0.5)
            for part in self.parts:
                if part.process.poll() is not None:
                    raise part.failure()


@contextmanager
def local_stack(port: int, workers: int | None, register: Callable[[PrivateServer], None]) -> Iterator[Stack]:
    """``register`` puts the deployments on the server, before the Prefect worker looks for runs."""
    folder = private_folder()
    with hangup_as_interrupt(), ExitStack() as cleanup:
        try:
            cleanup.enter_context(file_lock(folder / "stack.lock").acquire(blocking=False))
        except filelock.Timeout:
            raise InputError(
                f"a stack is already running; `source {folder / 'stack.env'}` connects to it"
            ) from None
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port}; choose another with --port ({error.strerror})"
            ) from error

        def secret_file(name: str, text: str) -> Path:
            path = folder / name
            path.touch(mode=0o600)
            cleanup.callback(path.unlink, missing_ok=True)
            path.write_text(text, encoding="utf-8")
            return path

        server = cleanup.enter_context(closing(PrivateServer(port)))
        cluster = cleanup.enter_context(closing(PrivateCluster(workers)))
        register(server)
        certificate = str(secret_file("stack-certificate.pem", cluster.ready["certificate"]))
        key = str(secret_file("stack-key.pem", cluster.ready["key"]))
        variables = server.variables | {
            "DO_NOT_TRACK": "1",
            "DASK_SCHEDULER_ADDRESS": cluster.ready["address"],
            "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": certificate,
            "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": certificate,
            "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": key,
        }
        env = variables | _POLL_OFTEN
        worker = Background("the Prefect worker", "prefect.worker_program", {"pool": WORK_POOL}, env)
        _ = cleanup.enter_context(closing(worker)).ready
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        ui = server.ready["url"].removesuffix("/api")
        yield Stack(ui, secret_file("stack.env", exports), [server, cluster, worker])
