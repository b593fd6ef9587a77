"""Appendix C's procedure: a linear program for each arm (LP1) and for each pair of vertices (LP2)."""

from itertools import combinations

import numpy as np
from scipy.optimize import linprog

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.geometry.frame import Frame
from adjbai.core.geometry.hull.graph import Graph

MAX_LP_ARMS = 2_000  # this many vertices need two million linear programs, which take hours
_SOLVER_ERROR = 1e-6  # HiGHS works to 1e-7, so the sign of a smaller margin cannot be trusted


def pairwise_graph(frame: Frame, default: Graph) -> tuple[Ints, Ints, Bools]:
    """The vertices, the edges and which edges are thin.

    HiGHS cannot tell an optimum of zero from a tiny one, so the default method settles the close calls.
    """
    thin = dict(zip(map(tuple, default.edges.tolist()), default.thin.tolist(), strict=True))
    clear = max(_SOLVER_ERROR, 100 * frame.noise, 100 * frame.digit_noise)

    def is_face(face: tuple[int, ...], among: list[int], close_call: bool) -> bool:
        margin = face_margin(frame.points[list(face)], frame.points[[k for k in among if k not in face]])
        return close_call if abs(margin) < clear else margin > 0

    everyone = list(range(len(frame.points)))
    vertices = [k for k in everyone if is_face((k,), everyone, k in default.vertices)]
    pairs = combinations(vertices, 2)
    edges = [pair for pair in pairs if len(vertices) == 2 or is_face(pair, vertices, pair in thin)]
    return np.array(vertices), np.array(edges), np.array([thin.get(edge, False) for edge in edges])


def face_margin(face: Floats, others: Floats) -> float:
    """Maximise ε subject to xᵀw = 1 on the face and yᵀw ≤ 1 − ε for the others; returns ε/‖w‖, a distance.

    The points must be centred. The result is −∞ where no such w exists, and 0 where the solver gives up.
    """
    d = face.shape[1]
    result = linprog(
        np.append(np.zeros(d), -1),
        A_ub=np.column_stack([others, np.ones(len(others))]),
        b_ub=np.ones(len(others)),
        A_eq=np.column_stack([face, np.zeros(len(face))]),
        b_eq=np.ones(len(face)),
        bounds=[(None, None)] * d + [(None, 1)],
    )
    if not result.success:
        return -np.inf if result.status == 2 else 0.0
    return float(result.x[d] / np.linalg.norm(result.x[:d]))
