"""Arm sets of different sizes, with their hulls and designs, as one dataset and back."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from adjbai.core.arm_set import ArmSet
from adjbai.core.design.optimal import DESIGN_KINDS, Design
from adjbai.core.geometry.adjacency import Adjacency
from adjbai.core.geometry.digits import rounding_of
from adjbai.core.revisions import ROUNDED_ARMS_REVISION, hull_revision
from adjbai.core.study.arm_source import ArmSource
from adjbai.storage.groups.layout import natural_order
from adjbai.storage.schema import ARM_SET_VARIABLES


class StoredArmSet(NamedTuple):
    label: str
    revision: int  # of the hull and designs
    arm_set: ArmSet

    def is_outdated(self, source: ArmSource) -> bool:
        """Whether this code would find another hull or other designs for the arms of ``source``."""
        if self.revision < hull_revision():
            return True
        # An arm set whose designs allowed for its rounding has recorded that.
        if self.revision >= ROUNDED_ARMS_REVISION or self.arm_set.graph.rounding:
            return False
        return source.tolerance is None and bool(rounding_of(source.numbers()).description)


def pack(arm_sets: Iterable[StoredArmSet]) -> xr.Dataset:
    ordered = sorted(arm_sets, key=lambda one: (natural_order(one.label), one.revision))
    parts = [_arrays(one.arm_set, one.revision) for one in ordered]
    sizes: dict[str, int] = defaultdict(int, end=2, design=len(DESIGN_KINDS))
    variables = {}
    for name, declared in ARM_SET_VARIABLES.items():
        empty = declared.filled(sizes)  # this gives the type and the shape even if there is no arm set
        axis = int(declared.dimensions[0] == "design")
        values = np.concatenate([empty.values, *(part[name] for part in parts)], axis)
        variables[name] = xr.Variable(empty.dims, values, empty.attrs)
    labels = np.array([one.label for one in ordered], object)
    return xr.Dataset(variables, {"arm_set": labels, "design": list(DESIGN_KINDS)})


def _arrays(arm_set: ArmSet, revision: int) -> dict[str, Any]:
    graph, unsolved = arm_set.graph, Design(np.full(len(arm_set), np.nan), np.nan, np.nan)
    designs = [arm_set.designs.get(kind, unsolved) for kind in DESIGN_KINDS]
    is_vertex = np.isin(np.arange(len(arm_set.candidates)), graph.vertices)
    own = slice(None if arm_set.has_candidates else 0)  # candidates that are the arms are not stored again
    return {
        "arm_count": [len(arm_set)],
        "dimension": [arm_set.arms.shape[1]],
        "candidate_count": [len(arm_set.candidates[own])],
        "edge_count": [len(graph.edges)],
        "revision": [revision],
        "rounding": np.array([graph.rounding], object),
        "tolerance": [graph.tolerance],
        "notes": np.array([json.dumps(arm_set.notes, ensure_ascii=False) if arm_set.notes else ""], object),
        "arms": arm_set.arms.ravel(),
        "names": np.array(arm_set.names, object),
        "is_vertex": np.zeros(len(arm_set), bool) if arm_set.has_candidates else is_vertex,
        "representative": np.arange(len(arm_set)) if arm_set.has_candidates else graph.representative,
        "noise_scales": arm_set.noise_scales,
        "candidates": arm_set.candidates[own].ravel(),
        "candidate_names": np.array(arm_set.candidate_names[own], object),
        "candidate_is_vertex": is_vertex[own],
        "candidate_representative": graph.representative[own],
        "edges": graph.edges,
        "thin": graph.thin,
        "weights": [design.weights for design in designs],
        "value": [[design.value for design in designs]],
        "lower_bound": [[design.lower_bound for design in designs]],
    }


def unpack(packed: xr.Dataset) -> list[StoredArmSet]:
    stored = {name: variable.values for name, variable in packed.variables.items()}
    counts, candidate_counts, dimensions = stored["arm_count"], stored["candidate_count"], stored["dimension"]
    # The arm sets lie end to end, so each one has a slice of each of these five dimensions.
    slices = zip(
        _slices(counts * dimensions),
        _slices(counts),
        _slices(stored["edge_count"]),
        _slices(candidate_counts * dimensions),
        _slices(candidate_counts),
        strict=True,
    )
    arm_sets = []
    for index, (entries, arms, edges, candidate_entries, candidates) in enumerate(slices):
        prefix, hull_rows = ("candidate_", candidates) if candidate_counts[index] else ("", arms)
        graph = Adjacency(
            vertices=np.flatnonzero(stored[f"{prefix}is_vertex"][hull_rows]),
            edges=stored["edges"][edges],
            representative=stored[f"{prefix}representative"][hull_rows],
            thin=stored["thin"][edges],
            tolerance=float(stored["tolerance"][index]),
            rounding=str(stored["rounding"][index]),
        )
        solved = zip(
            stored["design"],
            stored["weights"],
            stored["value"][index],
            stored["lower_bound"][index],
            strict=True,
        )
        designs = {
            kind: Design(weights[arms], float(value), float(bound))
            for kind, weights, value, bound in solved
            if not np.isnan(value)
        }
        numbers = stored["arms"][entries].reshape(counts[index], -1)
        notes = tuple(json.loads(stored["notes"][index] or "[]"))
        extras: dict[str, Any] = {"noise_scales": stored["noise_scales"][arms]}
        if candidate_counts[index]:
            extras["candidates"] = stored["candidates"][candidate_entries].reshape(-1, dimensions[index])
            extras["candidate_names"] = list(stored["candidate_names"][candidates])
        # Whatever rounding explained has been dropped from the stored numbers already.
        arm_set = ArmSet(
            numbers, graph, designs, list(stored["names"][arms]), tolerance=0, notes=notes, **extras
        )
        arm_sets.append(StoredArmSet(stored["arm_set"][index], int(stored["revision"][index]), arm_set))
    return arm_sets


def _slices(lengths: np.ndarray) -> list[slice]:
    return [slice(end - length, end) for length, end in zip(lengths, lengths.cumsum(), strict=True)]
