"""A study with its store open for writing, and its helper processes starting."""

from adjbai.report.painters import Painters
from adjbai.runtime.backlog import find_backlog
from adjbai.runtime.cluster import LocalCluster
from adjbai.runtime.request import Request
from adjbai.storage.claim import Claim
from adjbai.storage.writer import Writer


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
