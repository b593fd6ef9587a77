"""A study with its store open for writing, and its helper processes starting."""

from adjbai.flows.cluster import LocalCluster
from adjbai.flows.request import Request
from adjbai.report.painters import Painters
from adjbai.storage.claim import Claim
from adjbai.storage.writer import Writer
from adjbai.tasks.backlog import find_backlog


class Job:
    """``local_cluster`` has had a head start, on the chance that there is work."""

    def __init__(
        self, request: Request, claim: Claim, local_cluster: LocalCluster | None, painters: Painters
    ) -> None:
        self.request, self.local_cluster, self.painters = request, local_cluster, painters
        self.writer = Writer(claim)
        self.writer.extend(request.grid, claim.meanings)
        self.backlog = find_backlog(self.writer, request.grid)
        if local_cluster and not self.backlog:
            local_cluster.ask_to_stop()
