"""The arguments of a run, checked before anything starts."""

import math
import os
import pkgutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from adjbai.core.arrays import as_positive, as_whole
from adjbai.core.errors import InputError, located
from adjbai.core.limits import require_at_most
from adjbai.core.study.grid import Grid
from adjbai.core.study.model import Study
from adjbai.runtime.signals import keeping_ctrl_c
from adjbai.runtime.time_limit import before
from adjbai.storage.access.location import Location, StoreLike
from adjbai.study_file.loading import StudyLike, load_study

_WORKERS_PER_CORE = 8  # A larger number is surely a typing mistake, and could exhaust the memory.


class ClusterClass(NamedTuple):
    create: Callable[..., Any]
    options: dict[str, Any]

    @property
    def submits_jobs(self) -> bool:
        """Whether it is one of dask-jobqueue's classes."""
        return hasattr(self.create, "job_cls")


class LoadedStudy(str):
    """The name of a study, carrying the study itself so that the flow need not read it again.

    Prefect records only the name. It would refuse a study with large arrays, as its limit is 512 KB.
    """

    contents: Study


class Request:
    """``cluster`` becomes an address or a class, or None if neither the caller nor the study names one."""

    @keeping_ctrl_c()  # The study's plug-ins and its cluster's class are imported here.
    def __init__(
        self,
        study: StudyLike,
        store: StoreLike | None = None,
        cluster: str | None = None,
        workers: int | None = None,
        time_limit: str | float | None = None,
        report: bool = True,
    ) -> None:
        self.report = report
        self.deadline = time.monotonic() + (math.inf if time_limit in (None, "") else as_seconds(time_limit))
        self.grid = Grid(study.contents if isinstance(study, LoadedStudy) else _load(study, self.deadline))
        self.source = os.fspath(study) if isinstance(study, str | os.PathLike) else None
        if not store and not self.source:
            raise InputError("a study that is not a file needs a store: give a path or an s3:// URL")
        self.location = Location(store or Path(str(self.source)).with_suffix(".zarr"))
        self.cluster: str | ClusterClass | None = None
        given = cluster or self.grid.study.cluster
        if isinstance(given, dict):
            with located("cluster"):
                self.cluster = _cluster_class(given)
            workers = given.get("workers") if workers is None else workers
        elif given:
            self.cluster = _address(given)
            if workers is not None:
                raise InputError(f"the cluster at {given} has its own workers; leave out their number")
        self.workers = None if workers is None else as_whole(workers, "workers")
        if self.workers and not self.cluster:
            most = _WORKERS_PER_CORE * (os.cpu_count() or 1)
            require_at_most(self.workers, most, "workers for this machine")

    def parameters(self) -> dict[str, Any]:
        """This request as the parameters of the ``study`` flow, with the time that is left as its limit."""
        study = LoadedStudy(self.source or "(given in Python)")
        study.contents = self.grid.study
        seconds_left = max(self.deadline - time.monotonic(), 0.001)  # A limit must be positive.
        return {
            "study": study,
            "store": str(self.location),
            "cluster": self.cluster if isinstance(self.cluster, str) else None,
            "workers": self.workers,
            "time_limit": seconds_left if math.isfinite(seconds_left) else None,
            "report": self.report,
        }


def as_seconds(limit: Any) -> float:
    """Reads a time limit, which is a number of seconds or a duration such as 1h30m."""
    with suppress(ValueError, TypeError):
        limit = float(limit)
    if not isinstance(limit, float):
        try:
            if isinstance(limit, str) and ("," in limit or "-" in limit):
                raise ValueError  # pandas reads 1,5h as 15 h, and SLURM's 1-12:00:00 as a negative time.
            limit = pd.Timedelta(limit.lower() if isinstance(limit, str) else limit).total_seconds()
        except ValueError:
            raise InputError(
                f"the time limit must look like 90s, 45m, 1h30m or 08:00:00, not {limit!r}"
            ) from None
    return as_positive(limit, "the time limit")


def _load(study: StudyLike, deadline: float) -> Study:
    """Loading a study runs its plug-in files and generates its arm sets, which might never end."""
    return before(deadline, lambda: load_study(study), "the study was read and its arm sets generated")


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
    options = {key: value for key, value in table.items() if key not in ("class", "workers")}
    return ClusterClass(create, options)
