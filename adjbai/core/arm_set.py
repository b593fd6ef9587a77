"""An arm set with what is known about it: its hull's edges and its optimal designs."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from numpy.typing import ArrayLike

from adjbai.core.arrays import Floats, as_arms
from adjbai.core.design.directions import Differences
from adjbai.core.design.optimal import CERTIFIED_GAP, KINDS, Design, optimal_design
from adjbai.core.design.span import Span, whiten
from adjbai.core.fingerprint import fingerprint
from adjbai.core.geometry.adjacency import Adjacency, adjacency

DESIGN_KINDS = KINDS


class ArmSet:
    """Whatever is not passed in is computed on first use and kept."""

    def __init__(
        self,
        arms: ArrayLike,
        graph: Adjacency | None = None,
        designs: Mapping[str, Design] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self.arms = as_arms(arms)
        self.designs = dict(designs or {})
        self.names = [str(name) for name in (range(len(self.arms)) if names is None else names)]
        self._graph = graph

    def __len__(self) -> int:
        return len(self.arms)

    @property
    def graph(self) -> Adjacency:
        if self._graph is None:
            self._graph = adjacency(self.arms)
        return self._graph

    def design(self, kind: str) -> Design:
        if kind not in self.designs:
            graph = self.graph if kind == "adjacent" else None
            self.designs[kind] = optimal_design(self.arms, kind, graph=graph)
        return self.designs[kind]

    @cached_property
    def span(self) -> Span:
        return whiten(self.arms)

    @property
    def coordinates(self) -> Floats:
        """The arms in well-conditioned coordinates of their span, where estimates are computed."""
        return self.span.coordinates

    @property
    def rank(self) -> int:
        """The paper's d."""
        return self.coordinates.shape[1]

    @property
    def edge_directions(self) -> Floats:
        """The difference along each edge, in ``coordinates``."""
        first, second = self.graph.edges.T
        return self.coordinates[first] - self.coordinates[second]

    @cached_property
    def thin_free_share(self) -> float | None:
        """The share of H_Adjacent that is left without the hair-thin edges, if H rests on them."""
        edges, thin = self.graph.edges, self.graph.thin
        if thin.all() or not thin.any():
            return 0.0 if thin.any() else None
        share = (
            optimal_design(self.arms, directions=Differences(edges[~thin])).value
            / self.design("adjacent").value
        )
        return share if share < 1 - 100 * CERTIFIED_GAP else None

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.arms)


Arms = ArrayLike | ArmSet


def as_arm_set(arms: Arms) -> ArmSet:
    return arms if isinstance(arms, ArmSet) else ArmSet(arms)
