"""An arm set with what is known about it: its hull's edges and its optimal designs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adjbai.core.arrays import Floats, Ints, as_arms, as_finite, as_scale, frozen
from adjbai.core.design.canonical import canonical_order
from adjbai.core.design.directions import Differences, Directions, in_span
from adjbai.core.design.optimal import Design, directions_of, optimal_design, require_design_size
from adjbai.core.design.solver.proof import CERTIFIED_GAP
from adjbai.core.design.span import Span, onto_span, whiten
from adjbai.core.design.variance import readout, root_and_kernel
from adjbai.core.errors import InputError
from adjbai.core.fingerprint import fingerprint
from adjbai.core.geometry.adjacency import NEARLY_FLAT, Adjacency, Mapper, adjacency, tolerance_for
from adjbai.core.geometry.digits import rounding_of
from adjbai.core.geometry.flatness import flatten
from adjbai.core.limits import MAX_NOISE_RATIO

_NOTABLE_CHANGE = 100 * CERTIFIED_GAP  # in a design's value; the solver's own error cannot cause it


class ArmSet:
    """Arms together with their hull and designs, which are computed on first use unless they are passed in.

    The arms are pulled, and one of the ``candidates`` is recommended. By default those are the arms. Arm k's
    noise is multiplied by ``noise_scales[k]``, and the designs allow for that.

    ``given`` holds the caller's numbers, and ``arms`` the same without any dimension that their rounding
    explains. ``tolerance`` is that of ``adjacency``, and defaults to that of ``graph``. All arrays are
    read-only copies. If ``arms`` is an ``ArmSet``, the new one keeps its names, tolerance, candidates and
    noise scales, unless others are given.

    >>> arm_set = adjbai.ArmSet([[1, 0], [0, 1], [-1, 0], [0, -1]])
    >>> arm_set.rank, len(arm_set.graph.edges), arm_set.design("g").weights
    (2, 4, array([0.25, 0.25, 0.25, 0.25]))
    >>> noisy = adjbai.ArmSet([[1, 0], [0, 1]], candidates=[[1, 1], [0, 2]], noise_scales=[1, 3])
    >>> noisy.design("adjacent").weights.round(4)
    array([0.25, 0.75])
    """

    names: list[str]
    has_candidates: bool  # whether they differ from the arms
    given_candidates: Floats
    candidates: Floats
    candidate_names: list[str]

    def __init__(
        self,
        arms: ArrayLike,
        graph: Adjacency | None = None,
        designs: Mapping[str, Design] | None = None,
        names: Sequence[str] | None = None,
        *,
        tolerance: float | None = None,
        notes: Sequence[str] = (),
        candidates: ArrayLike | None = None,
        candidate_names: Sequence[str] | None = None,
        noise_scales: ArrayLike | None = None,
    ) -> None:
        self.tolerance = tolerance_for(arms, graph, tolerance)
        if isinstance(arms, ArmSet):
            if candidates is None and arms.has_candidates:
                candidates, candidate_names = arms.given_candidates, arms.candidate_names
            names = arms.names if names is None else names
            noise_scales = arms.noise_scales if noise_scales is None else noise_scales
            arms = arms.given
        self.given: Floats = frozen(as_arms(arms))
        flat = flatten(self.given, self.tolerance)
        self.arms: Floats = self.given if flat is self.given else frozen(flat)
        self.designs = {kind: _frozen_design(design) for kind, design in (designs or {}).items()}
        self.names = _as_names(names, len(self), "arms")
        self._graph, self._notes = graph, tuple(notes)

        self.noise_scales: Floats = frozen(_as_noise_scales(noise_scales, len(self)))
        self.has_noise_scales = bool((self.noise_scales != 1).any())
        rows = self.given if candidates is None else as_arms(candidates, "candidate")
        self.has_candidates = rows is not self.given and not np.array_equal(rows, self.given)
        self.given_candidates, self.candidates, self.candidate_names = self.given, self.arms, self.names
        if self.has_candidates:
            self.given_candidates = frozen(rows)
            self.candidates = frozen(self._estimable(rows))
            self.candidate_names = _as_names(candidate_names, len(rows), "candidates")

    def __len__(self) -> int:
        return len(self.arms)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.given, dtype, copy=copy)

    @property
    def extras(self) -> str:
        """In words, what this set has beyond the paper's setting. It is empty if there is nothing."""
        has = {"candidates": self.has_candidates, "noise scales": self.has_noise_scales}
        return " and ".join(name for name, is_there in has.items() if is_there)

    def _estimable(self, candidates: Floats) -> Floats:
        """The candidates, once it is sure that the arms can estimate all their differences."""
        if candidates.shape[1] != self.arms.shape[1]:
            raise InputError(
                f"the candidates have {candidates.shape[1]} coordinates, and the arms {self.arms.shape[1]}"
            )
        steps = candidates - candidates[0]
        if not self.span.misses(steps).any():
            return candidates
        # Rounding, of the arms or of the candidates, may be all that lifts the differences out of the span.
        moved = onto_span(steps, self.arms)
        last_digit = rounding_of(candidates).units.max() if self.tolerance is None else 0.0
        error = max(last_digit, (self.tolerance or 0.0) * np.ptp(candidates, axis=0).max())
        if self.arms is not self.given or np.abs(moved - steps).max() <= error * steps.shape[1] ** 0.5:
            steps = moved
        if (missed := self.span.misses(steps)).any():
            raise InputError(
                f"the difference between candidates 0 and {missed.argmax()} (rows, from 0) is no combination "
                "of the arms, so no pulls can tell which is better; add an arm that measures it"
            )
        return candidates[0] + steps

    @property
    def graph(self) -> Adjacency:
        """The vertices and edges of the candidates' convex hull."""
        return self.find_graph(map)

    def find_graph(self, mapper: Mapper) -> Adjacency:
        """``graph``, with a large job run through ``adjacency``'s ``mapper``."""
        if self._graph is None:
            self._graph = adjacency(self.given_candidates, tolerance=self.tolerance, mapper=mapper)
        return self._graph

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that say how the numbers were read. For rounded numbers this computes the hull."""
        return tuple(dict.fromkeys([*self._notes, *self._rounding_notes()]))

    def _rounding_notes(self) -> list[str]:
        if self.tolerance is not None or not (digits := self._digits()):
            return []
        if self.arms is not self.given:
            lost = f"dimensions and edges that the last digit explains were dropped, leaving d = {self.rank}"
        elif self.graph.changed:
            lost = "edges that the last digit explains were dropped"
        else:
            return []
        return [f"The numbers look rounded to {digits}, so the {lost}. A tolerance of 0 takes them as given."]

    def _digits(self) -> str:
        rounded = self.given_candidates if self.arms is self.given else self.given
        return rounding_of(rounded).description

    def design(self, kind: str) -> Design:
        """The optimal design of the kind "adjacent", "xy" or "g". It is solved once, and then kept."""
        if kind not in self.designs:
            self.designs[kind] = _frozen_design(self.design_job(kind)())
        return self.designs[kind]

    def design_job(self, kind: str) -> Callable[[], Design]:
        """A function that solves that design, and that is small enough to send to another process."""
        require_design_size(len(self), self.rank)  # before the hull, which takes long on such a set
        if self.extras:
            return partial(optimal_design, self.scaled_arms, directions=self.directions(kind), tolerance=0)
        graph = self.graph if kind == "adjacent" else self._graph
        return partial(optimal_design, self.given, kind, graph=graph, tolerance=self.tolerance)

    def directions(self, kind: str) -> Directions:
        """What such a design measures: the candidates' edges, all their differences, or themselves."""
        directions = directions_of(self.candidates, kind, self.graph if kind == "adjacent" else None)
        if not isinstance(directions, Differences):
            return self.measured_candidates
        return replace(directions, points=self.candidates) if self.extras else directions

    @cached_property
    def measured_candidates(self) -> Floats:
        """The candidates or, if only their differences can be estimated, the candidates less their mean."""
        if self.has_candidates and self.span.misses(self.candidates).any():
            return frozen(self.candidates - self.candidates.mean(axis=0))
        return self.candidates

    @property
    def g_value(self) -> float:
        """The G design's value. In the paper's setting it is d, by the Kiefer–Wolfowitz theorem."""
        return self.design("g").value if self.extras else self.rank

    @cached_property
    def canonical_rows(self) -> Ints:
        """All rows, in an order that follows from the arms' numbers alone. Algorithms break ties by it."""
        return frozen(canonical_order(self.scaled_arms))

    @cached_property
    def span(self) -> Span:
        span = whiten(self.arms)
        return replace(span, coordinates=frozen(span.coordinates), transform=frozen(span.transform))

    @property
    def coordinates(self) -> Floats:
        """The arms in well-conditioned coordinates of their span, where estimates are computed."""
        return self.span.coordinates

    @cached_property
    def candidate_coordinates(self) -> Floats:
        """The candidates in the same coordinates."""
        if not self.has_candidates:
            return self.coordinates
        return frozen(self.span.express(self.measured_candidates))

    @cached_property
    def scaled_arms(self) -> Floats:
        """Each arm over its noise scale. With the rewards divided likewise, all arms have the same noise."""
        return self._scaled(self.arms)

    @cached_property
    def scaled_coordinates(self) -> Floats:
        return self._scaled(self.coordinates)

    def _scaled(self, rows: Floats) -> Floats:
        return frozen(rows / self.noise_scales[:, None]) if self.has_noise_scales else rows

    def readout(self, rows: Ints, pulls: Floats) -> Floats:
        """Turns these arms' reward sums into θ̂ in ``coordinates``, by weighted least squares."""
        return readout(self.scaled_coordinates[rows], pulls) / self.noise_scales[rows, None]

    @property
    def unweighted(self) -> "ArmSet":
        """The arm set as an algorithm sees it that takes all arms to be equally noisy."""
        return self._without_noise_scales if self.has_noise_scales else self

    @cached_property
    def _without_noise_scales(self) -> "ArmSet":
        return ArmSet(self, self.graph, tolerance=self.tolerance, noise_scales=np.ones(len(self)))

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
        edges = in_span(self.directions("adjacent"), self.span)
        return edges.scan(*root_and_kernel(self.scaled_coordinates, weights))[1]

    @cached_property
    def thin_free_share(self) -> float | None:
        """The share of H_Adjacent that is left without hair-thin edges and dimensions.

        It is None if dropping them makes no difference.
        """
        edges, thin = self.graph.edges, self.graph.thin
        flat = self.arms if self.has_candidates else flatten(self.arms, NEARLY_FLAT)
        if thin.all():
            return 0.0
        loses_dimension = flat is not self.arms and whiten(flat).coordinates.shape[1] < self.rank
        if not (loses_dimension or thin.any()):
            return None
        arms = flat if loses_dimension else self.arms
        points = self.candidates if self.has_candidates else arms
        solid_edges = Differences(edges[~thin], points if self.extras else None)
        solid = optimal_design(self._scaled(arms), directions=solid_edges, tolerance=0)
        share = solid.value / self.design("adjacent").value
        return share if share < 1 - _NOTABLE_CHANGE else None

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint([self.arms, self.candidates, self.noise_scales] if self.extras else self.arms)


Arms = ArrayLike | ArmSet


def as_arm_set(arms: Arms) -> ArmSet:
    return arms if isinstance(arms, ArmSet) else ArmSet(arms)


def _as_names(names: Sequence[str] | None, count: int, what: str) -> list[str]:
    texts = [str(name) for name in (range(count) if names is None else names)]
    if len(texts) != count:
        raise InputError(f"there are {len(texts)} names for {count} {what}")
    return texts


def _as_noise_scales(values: ArrayLike | None, arms: int) -> Floats:
    if values is None:
        return np.ones(arms)
    scales = as_finite(values, "noise_scales")
    if scales.shape != (arms,):
        raise InputError(f"noise_scales must list one number for each of the {arms} arms, not {scales.size}")
    for extreme in scales.min(), scales.max():
        as_scale(extreme, "each noise scale")
    if scales.max() > MAX_NOISE_RATIO * scales.min():
        raise InputError(f"the largest noise scale may be at most {MAX_NOISE_RATIO:,} times the smallest")
    return scales


def _frozen_design(design: Design) -> Design:
    return replace(design, weights=frozen(design.weights))
