"""A quick proof for most edges in high dimension, where nearly every pair of vertices is one.

Let u be the point of a segment that is nearest the centre. Both ends reach equally far along u, so the
segment is an edge if every other vertex falls clearly short. That takes only inner products of vertices.
"""

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints

_CLEAR = 1e-3  # far above single-precision error, and above the angle of a thin edge
_HEADS_AT_ONCE = 64
_LEAST_YIELD = 0.2  # below this share of proofs, trying costs more than it saves


def plain_edges(points: Floats, tails: Ints, asked: Bools, doubt: float) -> Bools:
    """Which asked pairs, as (tail, point), are edges by more than `doubt`. Points lie in the unit ball."""
    squares, products = np.einsum("kc,kc->k", points, points), points[tails] @ points.T
    spans = (squares[tails, None] + squares - 2 * products).clip(min=_CLEAR**2)  # squared lengths
    toward = (squares[tails, None] - products) / spans  # u = (1 − toward)·tail + toward·head
    hopeful = asked & (toward > 0.01) & (toward < 0.99) & (spans > _CLEAR**2)
    # A shortfall s keeps the segment at least s·length/2 from the cone of the other vertices.
    bar = products + toward * (squares - products) - 2 * max(_CLEAR, 2 * doubt) / np.sqrt(spans)

    single, from_tails = points.astype(np.float32), products.astype(np.float32)
    from_tails[np.arange(len(tails)), tails] = -np.inf
    proved, tried = np.zeros_like(asked), 0
    for stop in range(len(points), 0, -_HEADS_AT_ONCE):  # the last points are asked about most
        block = np.arange(max(stop - _HEADS_AT_ONCE, 0), stop)
        from_heads = single[block] @ single.T
        from_heads[np.arange(len(block)), block] = -np.inf
        for row in np.flatnonzero(hopeful[:, block].any(axis=1)):
            share = toward[row, block].clip(0.01, 0.99)
            reach = np.multiply.outer((1 / share - 1).astype(np.float32), from_tails[row])
            reach += from_heads
            proved[row, block] = hopeful[row, block] & (share * reach.max(axis=1) < bar[row, block])
        tried += int(asked[:, block].sum())
        if np.count_nonzero(proved) < _LEAST_YIELD * tried:
            break
    return proved
