"""An arm set with what is known about it: its hull's edges and its optimal designs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adjbai.core.arrays import Floats, Ints, as_arms, frozen
from adjbai.core.design.canonical import canonical_order
from adjbai.core.design.directions import Differences, in_span
from adjbai.core.design.optimal import Design, optimal_design, require_design_size
from adjbai.core.design.solver.proof import CERTIFIED_GAP
from adjbai.core.design.span import Span, whiten
from adjbai.core.design.variance import root_and_kernel
from adjbai.core.errors import InputError
from adjbai.core.fingerprint import fingerprint
from adjbai.core.geometry.adjacency import NEARLY_FLAT, Adjacency, Mapper, adjacency, tolerance_for
from adjbai.core.geometry.digits import rounding_of
from adjbai.core.geometry.flatness import flatten


class ArmSet:
    """Arms together with their hull and designs, which are computed on first use unless they are passed in.

    ``given`` holds the caller's numbers, and ``arms`` the same without any dimension that their rounding
    explains. ``tolerance`` is that of ``adjacency``, and defaults to that of ``graph``. All arrays are
    read-only copies.

    >>> arm_set = adjbai.ArmSet([[1, 0], [0, 1], [-1, 0], [0, -1]])
    >>> arm_set.rank, len(arm_set.graph.edges), arm_set.design("g").weights
    (2, 4, array([0.25, 0.25, 0.25, 0.25]))
    """

    def __init__(
        self,
        arms: ArrayLike,
        graph: Adjacency | None = None,
        designs: Mapping[str, Design] | None = None,
        names: Sequence[str] | None = None,
        *,
        tolerance: float | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.given: Floats = frozen(as_arms(arms))
        self.tolerance = tolerance_for(graph, tolerance)
        flat = flatten(self.given, self.tolerance)
        self.arms: Floats = self.given if flat is self.given else frozen(flat)
        self.designs = {kind: _frozen_design(design) for kind, design in (designs or {}).items()}
        self.names = [str(name) for name in (range(len(self.arms)) if names is None else names)]
        if len(self.names) != len(self.arms):
            raise InputError(f"there are {len(self.names)} names for {len(self.arms)} arms")
        self._graph, self._notes = graph, tuple(notes)

    def __len__(self) -> int:
        return len(self.arms)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.given, dtype, copy=copy)

    @property
    def candidates(self) -> Floats:
        """The rows that can be recommended. The hull, the ranking and the regret belong to them."""
        return self.arms

    @property
    def candidate_names(self) -> list[str]:
        return self.names

    @cached_property
    def noise_scales(self) -> Floats:
        """The factor by which each arm's noise is multiplied."""
        return frozen(np.ones(len(self)))

    @property
    def graph(self) -> Adjacency:
        """The vertices and edges of the candidates' convex hull."""
        return self.find_graph(map)

    def find_graph(self, mapper: Mapper) -> Adjacency:
        """``graph``, with a large job run through ``adjacency``'s ``mapper``."""
        if self._graph is None:
            self._graph = adjacency(self.given, tolerance=self.tolerance, mapper=mapper)
        return self._graph

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that say how the numbers were read. For rounded numbers this computes the hull."""
        return tuple(dict.fromkeys([*self._notes, *self._rounding_notes()]))

    def _rounding_notes(self) -> list[str]:
        if self.tolerance is not None or not (digits := rounding_of(self.given).description):
            return []
        if self.arms is not self.given:
            lost = f"dimensions and edges that the last digit explains were dropped, leaving d = {self.rank}"
        elif self.graph.changed:
            lost = "edges that the last digit explains were dropped"
        else:
            return []
        return [f"The numbers look rounded to {digits}, so the {lost}. A tolerance of 0 takes them as given."]

    def design(self, kind: str) -> Design:
        """The optimal design of the kind "adjacent", "xy" or "g". It is solved once, and then kept."""
        if kind not in self.designs:
            require_design_size(len(self), self.rank)  # before the hull, which takes long on such a set
            graph = self.graph if kind == "adjacent" else self._graph
            design = optimal_design(self.given, kind, graph=graph, tolerance=self.tolerance)
            self.designs[kind] = _frozen_design(design)
        return self.designs[kind]

    @cached_property
    def canonical_rows(self) -> Ints:
        """All rows, in an order that follows from the arms' numbers alone. Algorithms break ties by it."""
        return frozen(canonical_order(self.arms))

    @cached_property
    def span(self) -> Span:
        span = whiten(self.arms)
        return replace(span, coordinates=frozen(span.coordinates), transform=frozen(span.transform))

    @property
    def coordinates(self) -> Floats:
        """The arms in well-conditioned coordinates of their span, where estimates are computed."""
        return self.span.coordinates

    @property
    def candidate_coordinates(self) -> Floats:
        """The candidates in the same coordinates."""
        return self.coordinates

    @property
    def rank(self) -> int:
        """The paper's d."""
        return self.coordinates.shape[1]

    def best_vertex(self, theta: Floats) -> int:
        """The row of the vertex with the highest mean reward under ``theta``."""
        vertices = self.graph.vertices
        return int(vertices[np.argmax(self.candidates[vertices] @ theta)])

    def edge_variances(self, weights: Floats) -> Floats:
        """yᵀA(w)⁻¹y for the difference y along each edge; infinite where the weighted arms do not span y."""
        edges = in_span(Differences(self.graph.edges), self.span)
        return edges.scan(*root_and_kernel(self.coordinates, weights))[1]

    @cached_property
    def thin_free_share(self) -> float | None:
        """The share of H_Adjacent that is left without hair-thin edges and dimensions.

        It is None if dropping them makes no difference.
        """
        edges, thin, flat = self.graph.edges, self.graph.thin, flatten(self.arms, NEARLY_FLAT)
        if thin.all():
            return 0.0
        loses_dimension = flat is not self.arms and whiten(flat).coordinates.shape[1] < self.rank
        if not (loses_dimension or thin.any()):
            return None
        arms = flat if loses_dimension else self.arms
        solid = optimal_design(arms, directions=Differences(edges[~thin]), tolerance=0)
        share = solid.value / self.design("adjacent").value
        return share if share < 1 - 100 * CERTIFIED_GAP else None

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.arms)


Arms = ArrayLike | ArmSet


def as_arm_set(arms: Arms) -> ArmSet:
    return arms if isinstance(arms, ArmSet) else ArmSet(arms)


def _frozen_design(design: Design) -> Design:
    return replace(design, weights=frozen(design.weights))
