"""Chooses the standard by which small features are kept or dismissed, and searches again if it fails."""

import contextlib
from dataclasses import replace

import numpy as np

from adjbai.core.errors import InputError
from adjbai.core.geometry.frame import Frame
from adjbai.core.geometry.hull.doubts import (
    BentFaces,
    NoClearGap,
    excess_doubt,
    is_curved,
    is_plainly_curved,
)
from adjbai.core.geometry.hull.graph import Graph
from adjbai.core.geometry.hull.qhull import QHULL_SIZES
from adjbai.core.geometry.hull.search import Mapper, is_simplex, search
from adjbai.core.geometry.hull.verdicts import FAINT_RANGE, Standard

ROUNDING_GAP = 100  # rounding is recognised as such only when real features are this many times larger
_MOST_NOISE = 0.25  # the points fill the unit ball, so a larger error could explain away real vertices


def hull_graph(frame: Frame, tolerant: bool, mapper: Mapper) -> Graph:
    """The hull of the numbers as given or, if `tolerant`, without what the frame's noise explains."""
    exact = Standard(0.0, 0.0, frame.noise_shape, frame.precision)
    if not tolerant:
        return _as_given(frame, exact, mapper)
    if frame.noise > _MOST_NOISE and not is_simplex(frame):
        raise InputError(
            "the tolerance is close to the arm set's own thickness: raise it if the arms are meant to be "
            "flat in their narrowest direction, and lower it if not"
        )
    return search(frame, exact._replace(noise=frame.noise), mapper)


def rounded_graph(frame: Frame, mapper: Mapper) -> tuple[Graph, bool]:
    """The hull without what the last saved digit explains, and whether that differs from the hull as given.

    Rounding gives a flat face many features below its own size and none just above. Scattered points and
    densely sampled curves have features of every size, which are real, so these sets stay as given.
    """
    if FAINT_RANGE * frame.digit_noise > 1:  # no feature could stand out from errors so large
        return hull_graph(frame, False, mapper), False
    noise, shape = frame.digit_noise, frame.digit_shape
    exact = Standard(0.0, 0.0, frame.noise_shape, frame.precision, doubt=noise, doubt_shape=shape)
    given = None
    # Rounding alone can make a hull too large or too hard, so a refusal here is not final.
    with contextlib.suppress(BentFaces, InputError):
        given = _as_given(frame, exact, mapper)
        verdicts = np.concatenate([given.vertex_verdicts, given.edge_verdicts])
        if excess_doubt(verdicts) <= 0 or is_plainly_curved(given.vertex_verdicts):
            return given, False
    outer = given.vertices if given else np.arange(len(frame.points))
    outer_frame = replace(frame, rows=frame.rows[outer], given=frame.given[outer], points=frame.points[outer])
    try:
        smooth = search(outer_frame, exact._replace(noise=noise, shape=shape), mapper)
    except InputError:  # there are too many pairs, but Qhull may manage the numbers as given
        if given is None and frame.points.shape[1] not in QHULL_SIZES:
            raise
        return given or hull_graph(frame, False, mapper), False
    smooth = smooth._replace(vertices=outer[smooth.vertices], edges=outer[smooth.edges])
    if is_curved(smooth.vertex_verdicts):  # then real vertices may have been dropped
        with contextlib.suppress(InputError):
            given = given or hull_graph(frame, False, mapper)
            if len(given.vertices) > len(smooth.vertices):
                return given, False
    return smooth, given is None or not np.array_equal(given.edges, smooth.edges)


def _as_given(frame: Frame, exact: Standard, mapper: Mapper) -> Graph:
    """Ignores floating-point error if real features are clearly larger, and else ignores nothing."""
    if ROUNDING_GAP * frame.noise < 1:
        with contextlib.suppress(NoClearGap):
            return search(frame, exact._replace(noise=frame.noise, close=ROUNDING_GAP * frame.noise), mapper)
    return search(frame, exact, mapper)
