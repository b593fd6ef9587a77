"""A study with its store open for writing and, if there is work, its local cluster starting."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from adjbai.flows.cluster import LocalCluster, local_cluster_if_needed
from adjbai.flows.request import Request
from adjbai.storage.claim import Claim
from adjbai.storage.writer import Writer
from adjbai.tasks.backlog import find_backlog


class Job:
    def __init__(
        self, request: Request, writer: Writer, backlog: dict[str, np.ndarray], local: LocalCluster | None
    ) -> None:
        self.request, self.writer, self.backlog, self.local_cluster = request, writer, backlog, local


@contextmanager
def open_job(request: Request, claim: Claim) -> Iterator[Job]:
    writer = Writer(claim)
    writer.extend(request.grid, claim.meanings)
    backlog = find_backlog(writer, request.grid)
    with ExitStack() as stack:
        local = stack.enter_context(local_cluster_if_needed(request)) if backlog else None
        yield Job(request, writer, backlog, local)
