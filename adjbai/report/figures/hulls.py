"""Pictures of arm sets: the hull's edges, and where each design puts its weight."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from adjbai.core.arm_set import Arms, ArmSet, as_arm_set
from adjbai.core.arrays import Floats
from adjbai.core.design.optimal import DESIGN_KINDS
from adjbai.core.errors import InputError
from adjbai.report.figures.canvas import COLOURS, STYLE, as_text, styled
from adjbai.report.figures.panels import Panels, Target
from adjbai.report.notation import selection_note

_MOST_ARM_SETS = 6  # so that the figure fits a page
_MOST_NAMES = 16  # the names of more arms would overlap
_MOST_DOTS = 5_000  # more would show nothing new, and make the PDF slow to open
_TITLES = {"adjacent": "Adjacent", "xy": "XY", "g": "G"}
_EDGE: dict[str, Any] = {"color": "#888888", "linewidth": 0.6}
_ARM: dict[str, Any] = {"color": "black", "marker": ".", "linestyle": "none", "markersize": 2.5}
_ARM_BESIDE: dict[str, Any] = _ARM | {"marker": "x", "markeredgewidth": 0.6}  # beside separate candidates


def hull(arms: Arms, title: str = "", *, width: float | None = None, ax: Target = None) -> Figure:
    """Draws one arm set's hull with each design that has been solved for it, or with all three if none has.

    A hull of more than three dimensions is shown in its first three principal components.

    >>> import adjbai
    >>> figure = adjbai.figures.hull([[1, 0], [0, 1], [-1, 0], [0, -1]])
    >>> figure.axes[0].get_title()
    'Adjacent design, value 4'
    """
    arm_set = as_arm_set(arms)
    if not arm_set.designs:
        for kind in DESIGN_KINDS:
            arm_set.design(kind)
    return _draw({title: arm_set}, "", width, ax)


def hulls(
    results: xr.Dataset | str | PathLike[str], *, width: float | None = None, ax: Target = None
) -> Figure:
    """Draws a study's hulls of at most three dimensions, with the designs that the study used.

    >>> import adjbai
    >>> adjbai.figures.hulls("study.zarr").savefig("hulls.pdf")
    """
    from adjbai.storage.reader import open_arm_sets  # `hull` alone should not wait for zarr to load

    stored = open_arm_sets(results)
    labels = np.atleast_1d(results["arm_set"].values) if isinstance(results, xr.Dataset) else stored
    if figure := of_small(stored, labels, width, ax):
        return figure
    raise InputError("no arm set of this study has a hull of three dimensions or fewer")


def of_small(
    stored: dict[str, ArmSet], labels: Iterable[str], width: float | None = None, ax: Target = None
) -> Figure | None:
    """Draws those of the labelled arm sets that have at most three dimensions, if there are any."""
    small = {label: stored[label] for label in labels if label in stored and _dimension(stored[label]) <= 3}
    note = selection_note(_MOST_ARM_SETS, len(small), "arm sets")
    return _draw(dict(list(small.items())[:_MOST_ARM_SETS]), note, width, ax) if small else None


@styled(STYLE)
def _draw(arm_sets: dict[str, ArmSet], note: str, width: float | None, ax: Target) -> Figure:
    kinds = [kind for kind in DESIGN_KINDS if any(kind in one.designs for one in arm_sets.values())]
    pictures = [(label, arm_set, kind) for label, arm_set in arm_sets.items() for kind in kinds or [""]]
    most_columns = 4 if len(kinds) == 2 else 3  # so that no arm set's designs are split between rows
    panels = Panels(len(pictures), width, ax, aspect=1.1, least_width=1.6, most_columns=most_columns)
    for place, (label, arm_set, kind) in enumerate(pictures):
        _draw_panel(panels, place, label, arm_set, kind)
    weight = {"marker": "o", "markersize": 9, "color": COLOURS[0], "alpha": 0.5, "linestyle": "none"}
    dots = [("arm", _ARM)]
    if any(one.has_candidates for one in arm_sets.values()):
        dots = [("candidate", _ARM), ("arm", _ARM_BESIDE)]
    return panels.finish([*dots, ("edge", _EDGE), ("weight (area)", weight)], note)


def _draw_panel(panels: Panels, place: int, label: str, arm_set: ArmSet, kind: str) -> None:
    """One hull, with the weights of one kind of design if the arm set has it."""
    points, arms = _positions(arm_set)
    axes: Any = panels.in_three_dimensions(place) if points.shape[1] == 3 else panels.axes[place]
    # All edges are drawn as one line, which a point of NaN breaks after each edge.
    ends = points[arm_set.graph.edges]
    line = np.hstack([ends, np.full_like(ends[:, :1], np.nan)]).reshape(-1, points.shape[1])
    axes.plot(*line.T, **_EDGE)
    axes.plot(*points.T, rasterized=len(points) > _MOST_DOTS, **_ARM)
    if arm_set.has_candidates:
        axes.plot(*arms.T, rasterized=len(arms) > _MOST_DOTS, **_ARM_BESIDE)
    heading = [panels.wrapped(label)] if label else []
    if design := arm_set.designs.get(kind):
        used = design.weights > 0
        axes.scatter(*arms[used].T, s=500 * design.weights[used], color=COLOURS[0], alpha=0.5, linewidths=0)
        heading.append(f"{_TITLES[kind]} design, value {design.value:.4g}")
    if _dimension(arm_set) > 3:
        heading.append(f"projected from {_dimension(arm_set)} dimensions")
    if len(points) <= _MOST_NAMES:
        for point, name in zip(points, arm_set.candidate_names, strict=True):
            axes.text(*point, f"  {as_text(name, 12)}", fontsize=6, va="bottom")
    axes.set_title("\n".join(heading), fontsize=7)
    axes.margins(0.15)
    axes.locator_params(nbins=3)
    if np.ptp(points, axis=0).max() < 5 * np.ptp(points, axis=0).min():
        axes.set_aspect("equal")


def _dimension(arm_set: ArmSet) -> int:
    """Of the picture, which shows the arms and the candidates."""
    points = np.vstack([arm_set.coordinates, arm_set.candidate_coordinates])
    return int(np.linalg.matrix_rank(points - points.mean(axis=0), rtol=1e-10))


def _positions(arm_set: ArmSet) -> tuple[Floats, Floats]:
    """Of the candidates and of the arms: their own coordinates if few, or else their principal components."""
    points = np.vstack([arm_set.candidates, arm_set.arms]) if arm_set.has_candidates else arm_set.arms
    if points.shape[1] > 3:
        centred = points - points.mean(axis=0)
        points = centred @ np.linalg.svd(centred, full_matrices=False)[2][: min(3, _dimension(arm_set))].T
    points = np.pad(points, [(0, 0), (0, max(0, 2 - points.shape[1]))])
    return points[: len(arm_set.candidates)], points[-len(arm_set) :]
