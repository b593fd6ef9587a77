"""Arm sets of different sizes, with their hulls and designs, as one dataset and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from adjbai.core.arm_set import ArmSet
from adjbai.core.design.optimal import DESIGN_KINDS, Design
from adjbai.core.geometry.adjacency import Adjacency
from adjbai.storage.schema import ARM_SET_VARIABLES


def pack(arm_sets: Mapping[str, ArmSet]) -> xr.Dataset:
    parts = [_arrays(arm_set) for arm_set in arm_sets.values()]
    variables = {
        name: (
            dimensions,
            np.concatenate([part[name] for part in parts], axis=int(dimensions[0] == "design")),
            {"description": description},
        )
        for name, (dimensions, description) in ARM_SET_VARIABLES.items()
    }
    return xr.Dataset(variables, {"arm_set": list(arm_sets), "design": list(DESIGN_KINDS)})


def _arrays(arm_set: ArmSet) -> dict[str, Any]:
    graph, unsolved = arm_set.graph, Design(np.full(len(arm_set), np.nan), np.nan, np.nan)
    designs = [arm_set.designs.get(kind, unsolved) for kind in DESIGN_KINDS]
    return {
        "arm_count": [len(arm_set)],
        "dimension": [arm_set.arms.shape[1]],
        "edge_count": [len(graph.edges)],
        "arms": arm_set.arms.ravel(),
        "names": np.array(arm_set.names, object),
        "is_vertex": np.isin(np.arange(len(arm_set)), graph.vertices),
        "representative": graph.representative,
        "edges": graph.edges,
        "thin": graph.thin,
        "weights": [design.weights for design in designs],
        "value": [[design.value for design in designs]],
        "lower_bound": [[design.lower_bound for design in designs]],
    }


def unpack(packed: xr.Dataset) -> dict[str, ArmSet]:
    stored = {name: variable.values for name, variable in packed.variables.items()}
    counts = stored["arm_count"]
    arm_sets = {}
    for index, (entries, arms, edges) in enumerate(
        zip(*map(_slices, (counts * stored["dimension"], counts, stored["edge_count"])), strict=True)
    ):
        graph = Adjacency(
            vertices=np.flatnonzero(stored["is_vertex"][arms]),
            edges=stored["edges"][edges],
            representative=stored["representative"][arms],
            thin=stored["thin"][edges],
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
        arm_sets[stored["arm_set"][index]] = ArmSet(numbers, graph, designs, list(stored["names"][arms]))
    return arm_sets


def _slices(lengths: np.ndarray) -> list[slice]:
    return [slice(end - length, end) for length, end in zip(lengths, lengths.cumsum(), strict=True)]
