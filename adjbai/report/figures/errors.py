"""The figures of a study's errors against the bounds, and of its constants."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adjbai.core.bounds import LOWER_BOUND_CONSTANT, UPPER_BOUND_CONSTANT, log_lower_bound, log_upper_bound
from adjbai.core.study.budgets import is_listed
from adjbai.core.study.fitting.one_revision import finished_revisions, is_older
from adjbai.core.study.fitting.pooling import pool, tables_of
from adjbai.core.study.fitting.summary import has_estimate, with_all_dimensions
from adjbai.core.study.grid import DIMENSIONS
from adjbai.core.study.labels import without_options
from adjbai.report.figures.canvas import COLOURS, MARKERS, STYLE, as_text, curve_style, styled
from adjbai.report.figures.panels import PAGE, Entry, Panels, Target
from adjbai.report.figures.sweeps import MOST_MARKERS, SCALED_BUDGETS, UNSEEN, UNSEEN_ENTRY
from adjbai.report.figures.ticks import linear_x, logarithmic_depth, logarithmic_x, spaced
from adjbai.report.notation import evenly, shortened
from adjbai.report.summary import summarize

# With more labels than these, markers and colours would repeat, or the panels would be too small to read.
_MOST = {"arm_set": 10, "delta": 3, "algorithm": len(COLOURS), "environment": 6}
_PLURALS = {"arm_set": "arm sets", "delta": "gaps", "algorithm": "algorithms", "environment": "environments"}
_TICKS = {1 / 256: "1/256", 1 / 36: "1/36", 1 / 8: "1/8", 1 / 2: "1/2", 4: "4", 16: "16", 64: "64"}
_REFERENCE: dict[str, Any] = {"color": "#777777", "linestyle": ":", "zorder": 1}
_SLOPES: Entry = ("slopes 1/36 and 4", _REFERENCE)
_BOUNDS: dict[str, Entry] = {
    "log_upper_bound": ("Theorem 2's upper bound", {"color": "#aaaaaa", "linestyle": "-", "zorder": 1}),
    "log_lower_bound": ("Theorem 1's lower bound", {"color": "#333333", "linestyle": "-", "zorder": 1}),
}
_MARK: dict[str, Any] = {"color": "#444444", "linestyle": "none", "markersize": 4, "zorder": 3}
_EXACT = ("exact, without sampling", _MARK | {"marker": "|", "color": "black", "markeredgewidth": 0.6})
_NO_CONSTANT, _ZERO = ("no constant", _MARK | {"marker": "x"}), ("fitted as 0", _MARK | {"marker": "3"})
_NARROWEST_BAR = 0.2  # in ln P; the marker would hide a shorter interval
_LONGEST_NAMED_AXIS = 3000  # as a ratio of its ends; on a longer one the paper's constants would collide
_DRAWN = ["log_error", "log_error_low", "log_error_high", *SCALED_BUDGETS, *_BOUNDS]
_FLATTENING = 8  # a curve that reaches this many times as far as another squeezes it into a corner


@styled(STYLE)
def errors(results: xr.Dataset, *, width: float | None = None, ax: Target = None) -> Figure:
    """Plots ln P(error) against T/H_Adjacent with both bounds, in one panel for each environment.

    Both axes are logarithmic in a panel where one curve would otherwise flatten the rest.

    >>> import adjbai
    >>> results = adjbai.open_results("study.zarr")
    >>> adjbai.figures.errors(results).savefig("errors.pdf")
    """
    results, note = _finished_cells(results, _MOST)
    panels = Panels(results.sizes["environment"], width, ax, aspect=0.9)
    algorithms = [
        (label, curve_style(index) | {"marker": ""})
        for index, label in enumerate(results["algorithm"].values)
    ]
    arm_sets = [
        (label, {"marker": marker, "color": "#444444", "linestyle": "none"})
        for label, marker in zip(results["arm_set"].values, MARKERS, strict=False)
    ]
    widths = np.linspace(1.2, 0.6, len(algorithms))  # keeps coinciding curves visible
    for axes, (environment, panel) in zip(panels.axes, _along(results, "environment"), strict=True):
        for algorithm, thickness, (_, curves) in zip(
            algorithms, widths, _along(panel, "algorithm"), strict=True
        ):
            for arm_set, (_, curve) in zip(arm_sets, _along(curves, "arm_set"), strict=True):
                style = algorithm[1] | {"marker": arm_set[1]["marker"], "linewidth": thickness}
                _draw_curves(panels, axes, curve, "complexity", [algorithm, arm_set], style)
        _frame(panels, axes, panel, environment, "complexity")
        _draw_bounds(panels, axes, panel)
    legend = panels.visible([*algorithms, *arm_sets, *_BOUNDS.values(), _SLOPES, UNSEEN_ENTRY])
    return panels.finish(legend, note)


def _draw_bounds(panels: Panels, axes: Axes, cells: xr.Dataset) -> None:
    """Each cell's own bounds, and the paper's two slopes across the whole panel."""
    scaled_budget = _joined(cells, cells["T"] / cells["complexity"])
    for name, entry in _BOUNDS.items():  # the marker keeps a bound visible with one T too
        panels.plot(axes, scaled_budget, _joined(cells, cells[name]), [entry], marker="_", **entry[1])
    if (lowest := float(cells["log_upper_bound"].where(np.isfinite).min())) > axes.get_ylim()[1]:
        axes.set_ylim(top=1.2 * lowest)  # a bound above 1 would be out of view
    spacing = np.geomspace if axes.get_xscale() == "log" else np.linspace
    reach = spacing(*axes.get_xlim(), 60)
    for bound in ([log_upper_bound(x, 1, 1) for x in reach], [log_lower_bound(x, 1) for x in reach]):
        panels.plot(axes, reach, bound, [_SLOPES], **_REFERENCE)


@styled(STYLE)
def collapse(results: xr.Dataset, *, width: float | None = None, ax: Target = None) -> Figure:
    """Plots each arm set's ln P(error) against T/H_Adjacent, and beside that against T/H_G.

    The paper predicts that the curves coincide in the first panel. The figure shows Adjacent-BAI, or the
    first algorithm if the study does not include it.

    >>> import adjbai
    >>> results = adjbai.open_results("study.zarr")
    >>> left, right = adjbai.figures.collapse(results.isel(environment=0)).axes
    """
    results = with_all_dimensions(results)
    covered = results["log_upper_bound"].count([name for name in DIMENSIONS if name != "algorithm"])
    results = results.isel(algorithm=[int(covered.values.argmax())])
    results, note = _finished_cells(results, _MOST | {"environment": 4})
    panels = Panels(
        2 * results.sizes["environment"],
        width,
        ax,
        aspect=0.7,
        least_width=1.4,
        most_columns=2,
        margin=0.4,
        sharey="row",
    )
    entries = [(label, curve_style(index)) for index, label in enumerate(results["arm_set"].values)]
    for row, (environment, panel) in enumerate(_along(results, "environment")):
        for axes, measure in zip(panels.axes[2 * row :], SCALED_BUDGETS, strict=False):
            for entry, (_, curve) in zip(entries, _along(panel, "arm_set"), strict=True):
                _draw_curves(panels, axes, curve, measure, [entry], entry[1] | {"linewidth": 0.9})
            _frame(panels, axes, panel, f"{results['algorithm'].item()}, {environment}", measure)
        panels.axes[2 * row + 1].set_ylabel("")
    return panels.finish(panels.visible([*entries, UNSEEN_ENTRY]), note)


@styled(STYLE)
def constants(results: xr.Dataset, *, width: float | None = None, ax: Target = None) -> Figure:
    """Plots the fitted constants and their 95% intervals on a logarithmic axis that marks 1/36 and 4.

    ``results`` may also be their summary, which saves fitting them again. Random instances are pooled.

    >>> import adjbai
    >>> results = adjbai.open_results("study.zarr")
    >>> adjbai.figures.constants(results).savefig("constants.pdf")
    """
    pooled = pool(results if "constant" in results else summarize(results))
    results, note = _limited(pooled, _MOST | {"arm_set": 20})
    summary = results.stack(row=("arm_set", "delta"))
    is_shown = summary["listed"].any(["algorithm", "environment"]).values
    summary = summary.isel(row=is_shown | ~is_shown.any())
    rows, algorithms, count = (summary.sizes[name] for name in ("row", "algorithm", "environment"))
    characters, lines = (32, 1) if ax is None and (width or PAGE) > 5 else (18, 2)
    labels = [as_text(name, characters, lines) for name in summary["arm_set"].values]
    if results.sizes["delta"] > 1:
        labels = [f"{label}, Δ = {gap:g}" for label, gap in zip(labels, summary["delta"].values, strict=True)]
    margin = 0.06 * max(len(line) for label in labels for line in label.splitlines() or [""])
    height = max(1.5, 0.7 + rows * max(0.12 + 0.05 * algorithms, 0.14 * lines))
    panels = Panels(
        count, width or PAGE, ax, least_width=1.2, most_columns=4, height=height, margin=margin, sharey=True
    )

    known = summary["constant"].where(summary["constant"] > 0)
    values = np.r_[known.values.ravel(), summary["predicted_constant"].values.ravel()]
    values = np.r_[values[(values > 0) & np.isfinite(values)], UPPER_BOUND_CONSTANT, LOWER_BOUND_CONSTANT]
    padding = (values.max() / values.min()) ** 0.07
    least, most = values.min() / padding, values.max() * padding
    entries = [
        (label, curve_style(index) | {"linestyle": "-"})
        for index, label in enumerate(summary["algorithm"].values)
    ]
    for axes, (environment, panel) in zip(panels.axes, _along(summary, "environment"), strict=True):
        axes.set(xscale="log", xlim=(least, most), ylim=(rows - 0.5, -0.5))
        for index, (_, fits) in enumerate(_along(panel, "algorithm")):
            heights = np.arange(rows) + 0.8 * ((index + 0.5) / algorithms - 0.5)
            _draw_constants(panels, axes, fits, heights, entries[index])
        for row in range(0, rows, 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", zorder=0)
        for bound in (UPPER_BOUND_CONSTANT, LOWER_BOUND_CONSTANT):
            axes.axvline(bound, **_REFERENCE)
        axes.set(xlabel="constant c", title=panels.wrapped(environment))
        axes.set_xticks(*_constant_ticks(least, most, panels.panel_width))
        axes.set_yticks(range(rows), labels)
        axes.minorticks_off()
    legend = panels.visible([*entries, _EXACT, _NO_CONSTANT, _ZERO])
    return panels.finish([*legend, ("1/36 and 4", _REFERENCE)], note)


def _draw_constants(panels: Panels, axes: Axes, fits: xr.Dataset, heights: np.ndarray, entry: Entry) -> None:
    (least, most), colour = axes.get_xlim(), entry[1]["color"]
    fitted, low, high = (fits[name].values for name in ("constant", "constant_low", "constant_high"))
    axes.hlines(heights, low.clip(least, most), high.clip(least, most), colour)
    panels.plot(
        axes, np.where(fitted > 0, fitted, np.nan), heights, [entry], **entry[1] | {"linestyle": "none"}
    )
    panels.plot(axes, fits["predicted_constant"], heights, [_EXACT], **_EXACT[1])
    # A logarithmic axis has no place for these rows, so they are marked at its left end.
    for mark, applies in (_NO_CONSTANT, np.isnan(fitted) & fits["listed"].values), (_ZERO, fitted == 0):
        if applies.any():
            style = mark[1] | {"color": colour, "clip_on": False}
            panels.plot(axes, np.full(applies.sum(), least), heights[applies], [entry, mark], **style)


def _constant_ticks(least: float, most: float, inches: float) -> tuple[list[float], list[str]]:
    """The paper's constants, or powers of ten where the axis is much longer than from one to the other."""
    ticks = {value: text for value, text in _TICKS.items() if least < value < most}
    if most / least >= _LONGEST_NAMED_AXIS:
        powers = range(int(np.ceil(np.log10(least))), int(np.floor(np.log10(most))) + 1)
        ticks = {10.0**power: f"$10^{{{power}}}$" for power in powers}
    # These labels are about two thirds as wide as a number of five characters.
    kept = [list(ticks)[index] for index in spaced(np.log(list(ticks)), np.log(most / least), 1.3 * inches)]
    return kept, [ticks[value] for value in kept]


def _limited(results: xr.Dataset, most: dict[str, int]) -> tuple[xr.Dataset, str]:
    """Keeps evenly spaced labels of each dimension that has too many, and returns a note that says so."""
    results = without_options(with_all_dimensions(results))
    too_many = {name: results.sizes[name] for name, limit in most.items() if results.sizes[name] > limit}
    kept = {name: evenly(size, most[name]) for name, size in too_many.items()}
    shown = ", ".join(f"{most[name]} of {size:,} {_PLURALS[name]}" for name, size in too_many.items())
    if "arm_set" in kept:  # one table's many instances must not crowd out the other tables
        firsts = np.array([rows[0] for rows in tables_of(results).values()])
        rest = np.setdiff1d(range(too_many["arm_set"]), firsts)
        firsts = firsts[evenly(len(firsts), most["arm_set"])]
        kept["arm_set"] = np.union1d(firsts, rest[evenly(len(rest), most["arm_set"] - len(firsts))])
    results = results.isel(kept).compute()
    names = {name: shortened(results[name].values.tolist()) for name in most if name != "delta"}
    return results.assign_coords(names), f"Showing {shown}." if too_many else ""


def _finished_cells(results: xr.Dataset, most: dict[str, int]) -> tuple[xr.Dataset, str]:
    """Works like ``_limited``, and also blanks the cells without a result or of an older revision."""
    results, note = _limited(results, most)
    finished, listed = has_estimate(results), is_listed(results)
    if missing := int((listed & ~finished).sum()):
        note = f"{note} Not drawn: {missing:,} of {int(listed.sum()):,} cells, which have no result.".strip()
    revision = finished_revisions(results)
    older = is_older(revision, ["arm_set", "T"])
    if older.any():
        note = f"{note} Cells of an older revision are not drawn ({int(older.sum()):,}).".strip()
    return results[_DRAWN].where(finished & ~older).assign(listed=listed), note


def _along(dataset: xr.Dataset, dimension: str) -> Iterator[tuple[Any, xr.Dataset]]:
    for index, label in enumerate(dataset[dimension].values):
        yield label, dataset.isel({dimension: index})


def _joined(cells: xr.Dataset, values: xr.DataArray) -> np.ndarray:
    """Joins the listed cells of the rows along T. A NaN between two rows makes matplotlib break the line."""
    order = [*(name for name in DIMENSIONS if name in values.dims and name != "T"), "T"]
    rows, listed = (
        one.transpose(*order).values.reshape(-1, cells.sizes["T"]) for one in (values, cells["listed"])
    )
    return np.c_[rows, np.full(len(rows), np.nan)][np.c_[listed, np.ones(len(rows), bool)]]


def _draw_curves(
    panels: Panels, axes: Axes, cells: xr.Dataset, measure: str, entries: list[Entry], style: dict[str, Any]
) -> None:
    scaled_budget = _joined(cells, cells["T"] / cells[measure])
    centre, low, high = (
        _joined(cells, cells[name]) for name in ("log_error", "log_error_low", "log_error_high")
    )
    seen, unseen, colour = np.isfinite(low), np.isneginf(low), style["color"]
    marks = {
        "markevery": max(1, len(scaled_budget) // cells.sizes["delta"] // MOST_MARKERS),
        "markersize": 1 + 2 * style["linewidth"],
    }
    panels.plot(axes, scaled_budget, np.where(seen, centre, np.nan), entries, **style, **marks)
    wide = seen & (high - low > _NARROWEST_BAR)
    if wide.any():
        axes.vlines(scaled_budget[wide], low[wide], high[wide], colour)
    if unseen.any():
        panels.plot(axes, scaled_budget[unseen], high[unseen], [*entries, UNSEEN_ENTRY], **style | UNSEEN)


def _frame(panels: Panels, axes: Axes, cells: xr.Dataset, title: str, measure: str) -> None:
    """Fixes the limits on the curves, so that the steep lower bound does not flatten them."""
    axes.set(title=panels.wrapped(title), xlabel=SCALED_BUDGETS[measure], ylabel="ln P(error)")
    seen, scaled_budget = np.isfinite(cells["log_error_low"]), cells["T"] / cells[measure]
    bottom = min(axes.dataLim.y0, -1.0)
    # Cells with no observed error far to the right add nothing, and would squeeze the curves.
    reach = min(axes.dataLim.x1, 2.5 * float(scaled_budget.where(seen, 0).max()) or np.inf)
    depths = (-cells["log_error"]).where(seen, 0).max("T").values
    depths = depths[depths > 0].clip(min=1)
    if len(depths) and depths.max() > _FLATTENING * depths.min():
        ends = np.array([float(scaled_budget.min()), reach])
        logarithmic_x(axes, ends, panels.panel_width)
        logarithmic_depth(axes, bottom, as_probabilities=False)
        axes.set_xlim(*ends * [0.8, 1.25])
    else:
        axes.set(xlim=(0, 1.04 * reach if reach > 0 else 1), ylim=(1.08 * bottom, -0.06 * bottom))
        linear_x(axes, np.array(axes.get_xlim()), panels.panel_width)
