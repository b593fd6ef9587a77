"""The arguments of a run, checked before anything starts."""

import math
import os
import pkgutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from adjbai.core.arrays import as_positive, as_whole
from adjbai.core.errors import InputError, located
from adjbai.core.limits import require_at_most
from adjbai.core.study.grid import Grid
from adjbai.inputs.study_file import StudyLike, load_study
from adjbai.storage.location import Location, StoreLike

_WORKERS_PER_CORE = 8

OnFit = Callable[[Any, Any], None]  # gets the results and their summary, before the report is drawn


class ClusterClass(NamedTuple):
    create: Callable[..., Any]
    options: dict[str, Any]


class Request:
    """``cluster`` is an address, a class or, for a local cluster or Dask's configured address, None."""

    def __init__(
        self,
        study: StudyLike,
        store: StoreLike | None = None,
        cluster: str | None = None,
        workers: int | None = None,
        time_limit: str | float | None = None,
        report: bool = True,
        on_fit: OnFit = lambda *_: None,
    ) -> None:
        self.report, self.on_fit = report, on_fit
        self.deadline = time.monotonic() + (math.inf if time_limit in (None, "") else as_seconds(time_limit))
        self.grid = Grid(load_study(study))
        self.source = os.fspath(study) if isinstance(study, str | os.PathLike) else None
        if not store and not self.source:
            raise InputError("a study that is not a file needs a store: give a path or an s3:// URL")
        self.location = Location(store or Path(str(self.source)).with_suffix(".zarr"))
        self.cluster: str | ClusterClass | None = cluster or None
        if isinstance(given := cluster or self.grid.study.cluster, dict):
            with located("cluster"):
                self.cluster = _cluster_class(given)
            workers = given.get("workers") if workers is None else workers
        elif given:
            self.cluster = _address(given)
            if workers is not None:
                raise InputError(f"the cluster at {given} has its own workers; leave out their number")
        self.workers = None if workers is None else as_whole(workers, "workers")
        if self.workers and not self.cluster:
            require_at_most(
                self.workers, _WORKERS_PER_CORE * (os.cpu_count() or 1), "workers for this machine"
            )


def as_seconds(limit: Any) -> float:
    with suppress(ValueError, TypeError):
        limit = float(limit)
    if not isinstance(limit, float):
        import pandas as pd

        try:
            if isinstance(limit, str) and ("," in limit or "-" in limit):
                raise ValueError  # pandas reads 1,5h as 15 h, and SLURM's 1-12:00:00 as a negative time
            limit = pd.Timedelta(limit.lower() if isinstance(limit, str) else limit).total_seconds()
        except ValueError:
            raise InputError(
                f"the time limit must look like 90s, 45m, 1h30m or 08:00:00, not {limit!r}"
            ) from None
    return as_positive(limit, "the time limit")


def _address(text: str) -> str:
    if not text.rstrip("/").rpartition(":")[2].isdecimal() and not text.startswith("inproc://"):
        raise InputError(f"the cluster must be a scheduler's address, such as tls://host:8786, not {text!r}")
    return text.rstrip("/")


def _cluster_class(table: dict[str, Any]) -> ClusterClass:
    if not isinstance(name := table.get("class"), str):
        raise InputError('`class` is missing; it names a Dask cluster, such as "dask_jobqueue.SLURMCluster"')
    try:
        create = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot load {name!r}: {error}") from error
    return ClusterClass(
        create, {key: value for key, value in table.items() if key not in ("class", "workers")}
    )
