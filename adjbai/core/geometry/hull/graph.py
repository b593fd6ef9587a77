"""A hull's vertices and edges, put together from the verdicts on pairs of vertices."""

from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Bools, Ints, pair_numbers
from adjbai.core.geometry.frame import Frame
from adjbai.core.geometry.hull.exact import as_integers, in_cone, require_affordable
from adjbai.core.geometry.hull.verdicts import EXTREME, FLAG_BITS, THIN, Verdicts


class Graph(NamedTuple):
    """A hull in the frame's point numbers. The edges have i < j and are sorted."""

    vertices: Ints
    edges: Ints
    vertex_verdicts: Verdicts
    edge_verdicts: Verdicts

    @property
    def thin(self) -> Bools:
        return self.edge_verdicts & THIN > 0


def graph_from(
    frame: Frame, vertices: Ints, vertex_verdicts: Verdicts, pairs: Ints, verdicts: Verdicts
) -> Graph:
    """Merges the two verdicts on each pair of positions in `vertices`, and settles undecided pairs."""
    numbers = pair_numbers(pairs[:, 0], pairs[:, 1], len(vertices))
    keys = np.sort((numbers << FLAG_BITS) + verdicts)  # the last bits carry the verdict through the sort
    firsts = np.flatnonzero(np.diff(keys >> FLAG_BITS, prepend=-1))
    verdicts = np.bitwise_or.reduceat(keys & (2**FLAG_BITS - 1), firsts).astype(np.uint8)
    pairs = np.column_stack(np.divmod(keys[firsts] >> FLAG_BITS, len(vertices)))

    undecided = np.flatnonzero(verdicts & EXTREME == 0)
    if len(undecided):
        require_affordable(len(undecided), len(vertices), frame.points.shape[1])
        whole = as_integers(frame.given, vertices)
        inside = [
            k
            for k, (i, j) in zip(undecided, pairs[undecided], strict=True)
            if in_cone(whole[j] - whole[i], np.delete(whole, [i, j], axis=0) - whole[i])
        ]
        verdicts[undecided] |= THIN
        pairs, verdicts = np.delete(pairs, inside, axis=0), np.delete(verdicts, inside)
    return Graph(vertices, vertices[pairs], vertex_verdicts, verdicts)
