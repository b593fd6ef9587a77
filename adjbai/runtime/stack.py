"""All that deployments need on one machine: a Prefect server and worker, and a Dask cluster."""

import shlex
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple, NoReturn

import filelock

from adjbai.core.errors import InputError
from adjbai.flows.deployments import WORK_POOL, Nightly, register
from adjbai.runtime.background import Background
from adjbai.runtime.cluster import LocalCluster
from adjbai.runtime.server import PrivateServer, private_folder

_PROMPT = {"PREFECT_WORKER_QUERY_SECONDS": "1"}


class Stack(NamedTuple):
    ui: str
    variables_file: Path  # for a shell to source
    parts: list[Background]

    def watch(self) -> NoReturn:
        """Until an interrupt, or until a part dies."""
        while True:
            time.sleep(0.5)
            for part in self.parts:
                if part.process.poll() is not None:
                    raise part.failure()


@contextmanager
def local_stack(port: int, workers: int | None, nightly: Nightly) -> Iterator[Stack]:
    folder = private_folder()
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / "stack.lock", blocking=False))
            socket.create_server(("127.0.0.1", port)).close()
        except filelock.Timeout:
            raise InputError(
                f"a stack is already running; `source {folder / 'stack.env'}` connects to it"
            ) from None
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port}; choose another with --port ({error.strerror})"
            ) from error

        def secret_file(name: str, text: str) -> Path:
            path = folder / name
            path.touch(mode=0o600)
            stack.callback(path.unlink, missing_ok=True)
            path.write_text(text, encoding="utf-8")
            return path

        server = stack.enter_context(closing(PrivateServer(port)))
        cluster = stack.enter_context(closing(LocalCluster(workers)))
        register(nightly, server)
        certificate, key = (
            str(secret_file(f"stack-{name}.pem", cluster.ready[name])) for name in ("certificate", "key")
        )
        variables = server.variables | {
            "DO_NOT_TRACK": "1",
            "DASK_SCHEDULER_ADDRESS": cluster.ready["address"],
            "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": certificate,
            "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": certificate,
            "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": key,
        }
        worker = Background(
            "the Prefect worker",
            "adjbai.runtime.services.prefect_worker",
            {"pool": WORK_POOL},
            variables | _PROMPT,
        )
        stack.enter_context(closing(worker))
        _ = worker.ready
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        yield Stack(
            server.ready["url"].removesuffix("/api"),
            secret_file("stack.env", exports),
            [server, cluster, worker],
        )
