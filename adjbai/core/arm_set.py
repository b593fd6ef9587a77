"""An arm set with what is known about it: its hull's edges and its optimal designs."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adjbai.core.arrays import Floats, Ints, as_arms, as_positive
from adjbai.core.design.canonical import canonical_order
from adjbai.core.design.directions import Differences, in_span
from adjbai.core.design.optimal import CERTIFIED_GAP, Design, optimal_design, require_design_size
from adjbai.core.design.span import Span, flatten, whiten
from adjbai.core.design.variance import root_and_kernel
from adjbai.core.fingerprint import fingerprint
from adjbai.core.geometry.adjacency import NEARLY_FLAT, Adjacency, adjacency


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

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.arms, dtype, copy=copy)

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
    def canonical_rows(self) -> Ints:
        """All rows, in an order that follows from the arms' numbers alone. Algorithms break ties by it."""
        return canonical_order(self.arms)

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

    def edge_variances(self, weights: Floats) -> Floats:
        """yᵀA(w)⁻¹y for the difference y along each edge; infinite where the weighted arms do not span y."""
        edges = in_span(Differences(self.graph.edges), self.span)
        return edges.scan(*root_and_kernel(self.coordinates, weights))[1]

    @cached_property
    def thin_free_share(self) -> float | None:
        """The share of H_Adjacent that is left without hair-thin edges and dimensions, if H rests on them."""
        edges, thin, flat = self.graph.edges, self.graph.thin, flatten(self.arms, NEARLY_FLAT)
        if thin.all():
            return 0.0
        loses_dimension = flat is not self.arms and whiten(flat).coordinates.shape[1] < self.rank
        if not (loses_dimension or thin.any()):
            return None
        solid = optimal_design(flat if loses_dimension else self.arms, directions=Differences(edges[~thin]))
        share = solid.value / self.design("adjacent").value
        return share if share < 1 - 100 * CERTIFIED_GAP else None

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.arms)


Arms = ArrayLike | ArmSet


def as_arm_set(arms: Arms) -> ArmSet:
    return arms if isinstance(arms, ArmSet) else ArmSet(arms)


def within_tolerance(arms: Floats, tolerance: float | None, names: Sequence[str] | None = None) -> ArmSet:
    """The arm set without the dimensions, vertices and edges that errors within the tolerance explain."""
    flat = flatten(arms, as_positive(tolerance, "tolerance")) if tolerance else arms
    require_design_size(*whiten(flat).coordinates.shape)  # before the hull, which takes long on such a set
    return ArmSet(flat, adjacency(arms, tolerance=tolerance), names=names)
