"""The options that keep other users out of a cluster that is made from a class.

Left to themselves, Dask's processes answer HTTP on every interface with no password, and dask-jobqueue lets
anyone who can reach the scheduler run code as this user. The study's own options override what is set here.
"""

import copy
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.config
from distributed import LocalCluster, Security

from adjbai.runtime.request import ClusterClass

_LOOPBACK = "127.0.0.1:0"  # Port 0 asks for any free port.
_WORKER_SECRETS = ("tls_ca_file", "tls_worker_cert", "tls_worker_key")


@contextmanager
def closed_to_others(given: ClusterClass) -> Iterator[dict[str, Any]]:
    """Yields the options for the class. The key files that they name last as long as this context."""
    options = dict(given.options)
    if given.create is LocalCluster:
        yield {"dashboard_address": _LOOPBACK, "worker_dashboard_address": _LOOPBACK} | options
    elif given.submits_jobs:
        with _jobs_closed_to_others(given.create, options) as closed:
            yield closed
    else:
        yield options


@contextmanager
def _jobs_closed_to_others(create: Any, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    section = f"jobqueue.{options.get('config_name') or create.job_cls.config_name}"

    def setting(name: str) -> Any:
        """As dask-jobqueue does, this prefers the study's value to the one in Dask's configuration."""
        return options.get(name, dask.config.get(f"{section}.{name}", None))

    # `extra` is the old name of this option. Of two equal flags, a worker obeys the later.
    worker_flags = setting("worker_extra_args") or setting("extra") or []
    closed = options | {
        "scheduler_options": {"dashboard_address": _LOOPBACK} | (setting("scheduler_options") or {}),
        "worker_extra_args": [f"--dashboard-address={_LOOPBACK}", *worker_flags],
    }
    # A study that names a protocol has made its own choice about TLS.
    security = options.get("security", "protocol" not in options)
    if not security:
        yield closed | {"security": None}  # The class takes None, and not False, for no TLS.
        return
    security = Security.temporary() if security is True else security
    with _keys_in_files(security, setting("shared_temp_directory") or ".") as on_disk:
        yield closed | {"security": on_disk}


@contextmanager
def _keys_in_files(security: Security, shared_folder: str) -> Iterator[Security]:
    """Puts the workers' keys where jobs can read them.

    dask-jobqueue would write these files itself, but closing its cluster does not delete them.
    """
    texts = {name: getattr(security, name) or "" for name in _WORKER_SECRETS}
    in_memory = {name: text for name, text in texts.items() if "\n" in text}  # The others are paths.
    if not in_memory:
        yield security
        return
    parent = Path(os.path.expandvars(shared_folder)).expanduser()
    with tempfile.TemporaryDirectory(prefix=".adjbai-keys-", dir=parent) as folder:
        on_disk = copy.copy(security)
        for name, text in in_memory.items():
            # A relative path stays relative, since a job's script would split one that has spaces.
            path = parent / Path(folder).name / name
            path.touch(mode=0o600)
            path.write_text(text, encoding="ascii")
            setattr(on_disk, name, str(path))
        yield on_disk
