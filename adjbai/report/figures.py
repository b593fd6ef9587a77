"""The figures of a study's errors and constants."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from adjbai.core.bounds import LOWER_BOUND_CONSTANT, UPPER_BOUND_CONSTANT, log_lower_bound, log_upper_bound
from adjbai.core.revisions import NO_REVISION
from adjbai.core.study.grid import DIMENSIONS
from adjbai.core.study.one_revision import finished_revisions
from adjbai.core.study.summary import has_estimate, with_all_dimensions
from adjbai.report.canvas import COLOURS, MARKERS, STYLE, Canvas, as_text, panels, styled
from adjbai.report.summary import summarize

EFFORTS = {"complexity": "T / $H_\\mathrm{Adjacent}$", "complexity_g": "T / $H_\\mathrm{G}$"}
_MOST = {"arm_set": len(MARKERS), "delta": 3, "algorithm": len(COLOURS), "environment": 6}
_PLURALS = {"arm_set": "arm sets", "delta": "gaps", "algorithm": "algorithms", "environment": "environments"}
_MOST_MARKERS = 30
_TICKS = {1 / 256: "1/256", 1 / 36: "1/36", 1 / 8: "1/8", 1 / 2: "1/2", 4: "4", 16: "16", 64: "64"}
_REFERENCE: dict[str, Any] = {"color": "#777777", "linestyle": ":", "zorder": 1}
_BOUNDS: dict[str, tuple[str, dict[str, Any]]] = {
    "log_upper_bound": ("Theorem 2's upper bound", {"color": "#aaaaaa", "linestyle": "-", "zorder": 1}),
    "log_lower_bound": ("Theorem 1's lower bound", {"color": "#333333", "linestyle": "-", "zorder": 1}),
}
_DRAWN = ["log_error", "log_error_low", "log_error_high", *EFFORTS, *_BOUNDS]
_UNSEEN: dict[str, Any] = {"marker": "v", "markerfacecolor": "none", "linestyle": "none", "markersize": 4}


@styled(STYLE)
def errors(results: xr.Dataset) -> Canvas:
    """Plots ln P(error) against T/H_Adjacent with both bounds, in one panel for each environment.

    >>> import adjbai
    >>> results = adjbai.open_results("study.zarr")
    >>> adjbai.figures.errors(results).savefig("errors.pdf")
    """
    results, note = _finished_cells(results, _MOST)
    count = results.sizes["environment"]
    figure, grid = panels(count, 2 if count == 4 else 3, (2.6, 2.7))
    widths = np.linspace(1.6, 0.6, results.sizes["algorithm"])  # keeps coinciding curves visible
    for axes, (environment, panel) in zip(grid, _along(results, "environment"), strict=True):
        for colour, width, (_, curves) in zip(COLOURS, widths, _along(panel, "algorithm"), strict=False):
            for marker, (_, curve) in zip(MARKERS, _along(curves, "arm_set"), strict=False):
                _draw_curves(axes, curve, "complexity", colour, marker, width)
        effort = (panel["T"] / panel["complexity"]).transpose(..., "T")
        _frame(axes, environment, EFFORTS["complexity"])
        for name, (_, style) in _BOUNDS.items():
            axes.plot(_joined(effort), _joined(panel[name]), marker="_", **style)  # visible with one T too
        if (lowest := float(panel["log_upper_bound"].where(np.isfinite).min())) > axes.get_ylim()[1]:
            axes.set_ylim(top=1.2 * lowest)  # a bound above 1 would be out of view
        reach = np.array(axes.get_xlim())
        for bound in ([log_upper_bound(x, 1, 1) for x in reach], [log_lower_bound(x, 1) for x in reach]):
            axes.plot(reach, bound, **_REFERENCE)
    entries = [
        *_key(results["algorithm"], "color", COLOURS),
        *_key(results["arm_set"], "marker", MARKERS, color="#444444", linestyle="none"),
        *(entry for name, entry in _BOUNDS.items() if results[name].notnull().any()),
        ("slopes 1/36 and 4", _REFERENCE),
    ]
    figure.explain(entries + _unseen_key(results), note)
    return figure


@styled(STYLE)
def collapse(results: xr.Dataset) -> Canvas:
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
    figure, grid = panels(2 * results.sizes["environment"], 2, (2.8, 2.3), sharey="row")
    for row, (environment, panel) in enumerate(_along(results, "environment")):
        for axes, (measure, label) in zip(grid[2 * row :], EFFORTS.items(), strict=False):
            for index, (_, curve) in enumerate(_along(panel, "arm_set")):
                _draw_curves(axes, curve, measure, COLOURS[index], MARKERS[index], 0.9)
            _frame(axes, f"{results['algorithm'].item()}, {environment}", label)
    styles = ({"color": colour, "marker": marker} for colour, marker in zip(COLOURS, MARKERS, strict=True))
    figure.explain([*zip(results["arm_set"].values, styles, strict=False), *_unseen_key(results)], note)
    return figure


@styled(STYLE)
def constants(results: xr.Dataset) -> Canvas:
    """Plots the fitted constants and their 95% intervals on a logarithmic axis that marks 1/36 and 4.

    ``results`` may also be their summary, which saves fitting them again.

    >>> import adjbai
    >>> results = adjbai.open_results("study.zarr")
    >>> adjbai.figures.constants(results).savefig("constants.pdf")
    """
    results, note = _limited(results, _MOST)
    summary = (results if "constant" in results else summarize(results)).stack(row=("arm_set", "delta"))
    rows, algorithms, count = (summary.sizes[name] for name in ("row", "algorithm", "environment"))
    height = max(2.0, 0.8 + rows * (0.12 + 0.035 * algorithms))
    figure, grid = panels(count, 3 if count > 4 else 4, (2.1 + 1 / count, height), sharex=True, sharey=True)
    known = summary["constant"].where(summary["constant"] > 0)
    values = np.r_[known.values.ravel(), summary["predicted_constant"].values.ravel()]
    values = np.r_[values[(values > 0) & np.isfinite(values)], UPPER_BOUND_CONSTANT, LOWER_BOUND_CONSTANT]
    margin = (values.max() / values.min()) ** 0.07
    least, most = values.min() / margin, values.max() * margin
    for axes, (environment, panel) in zip(grid, _along(summary, "environment"), strict=True):
        axes.set(xscale="log", xlim=(least, most), ylim=(rows - 0.5, -0.5))
        for index, (_, fits) in enumerate(_along(panel, "algorithm")):
            heights = np.arange(rows) + 0.8 * ((index + 0.5) / algorithms - 0.5)
            _draw_constants(axes, fits, heights, COLOURS[index])
        for row in range(0, rows, 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", zorder=0)
        for bound in (UPPER_BOUND_CONSTANT, LOWER_BOUND_CONSTANT):
            axes.axvline(bound, **_REFERENCE)
        axes.set(xlabel="constant c", title=as_text(environment, 26))
        axes.set_xticks(*_constant_ticks(least, most))
        axes.minorticks_off()
        axes.tick_params(labelbottom=True)
    several = results.sizes["delta"] > 1
    labels = [as_text(name, 32, lines=1) + f", Δ = {gap:g}" * several for name, gap in summary["row"].values]
    grid[0].set_yticks(range(rows), labels)
    exact = ("exact, without sampling", {"marker": "|", "color": "black", "linestyle": "none"})
    absent = [
        (text, {"color": "#444444", **style})
        for text, style, applies in _without_place(summary["constant"].values)
        if applies.any()
    ]
    key = _key(results["algorithm"], "color", COLOURS, marker="o")
    figure.explain([*key, exact, ("1/36 and 4", _REFERENCE), *absent], note)
    return figure


def _draw_constants(axes: Axes, fits: xr.Dataset, heights: np.ndarray, colour: str) -> None:
    least, most = axes.get_xlim()
    fitted, low, high = (fits[name].values for name in ("constant", "constant_low", "constant_high"))
    axes.hlines(heights, low.clip(least, most), high.clip(least, most), colour)
    axes.plot(np.where(fitted > 0, fitted, np.nan), heights, "o", color=colour, markersize=3.5)
    axes.plot(fits["predicted_constant"], heights, "|", color="black", markersize=4, markeredgewidth=0.6)
    for _, style, applies in _without_place(fitted):
        if applies.any():
            axes.plot(np.full(applies.sum(), least), heights[applies], color=colour, clip_on=False, **style)


def _without_place(fitted: np.ndarray) -> list[tuple[str, dict[str, Any], np.ndarray]]:
    """The rows that a logarithmic axis cannot show, with their legend and their mark at its left end."""
    style = {"linestyle": "none", "markersize": 4, "zorder": 3}
    return [
        ("no constant", {"marker": "x", **style}, np.isnan(fitted)),
        ("fitted as 0", {"marker": "<", **style}, fitted == 0),
    ]


def _constant_ticks(least: float, most: float) -> tuple[list[float], list[str]]:
    """The paper's constants, or powers of ten where the axis is so long that their labels would overlap."""
    if most / least < 3000:
        ticks = {value: text for value, text in _TICKS.items() if least < value < most}
        return list(ticks), list(ticks.values())
    powers = np.unique(np.linspace(np.ceil(np.log10(least)), np.floor(np.log10(most)), 4).round())
    return list(10**powers), [f"$10^{{{int(power)}}}$" for power in powers]


def _limited(results: xr.Dataset, most: dict[str, int]) -> tuple[xr.Dataset, str]:
    """Keeps evenly spaced labels of each dimension that has too many, and returns a note that says so."""
    results = with_all_dimensions(results)
    too_many = {name: results.sizes[name] for name, limit in most.items() if results.sizes[name] > limit}
    kept = {name: np.linspace(0, size - 1, most[name]).round().astype(int) for name, size in too_many.items()}
    shown = ", ".join(f"{most[name]} of {size:,} {_PLURALS[name]}" for name, size in too_many.items())
    return results.isel(kept).compute(), f"Showing {shown}." if too_many else ""


def _finished_cells(results: xr.Dataset, most: dict[str, int]) -> tuple[xr.Dataset, str]:
    """Works like ``_limited``, and also blanks the cells without a result or of an older revision."""
    results, note = _limited(results, most)
    finished = has_estimate(results)
    if missing := int((~finished).sum()):
        note = f"{note} Not drawn: {missing:,} of {finished.size:,} cells, which have no result.".strip()
    revision = finished_revisions(results)
    older = (revision != NO_REVISION) & (revision < revision.max(["arm_set", "T"]))
    if older.any():
        note = f"{note} Cells of an older revision are not drawn ({int(older.sum()):,}).".strip()
    return results[_DRAWN].where(finished & ~older), note


def _along(dataset: xr.Dataset, dimension: str) -> Iterator[tuple[Any, xr.Dataset]]:
    return (
        (label, dataset.isel({dimension: index})) for index, label in enumerate(dataset[dimension].values)
    )


def _joined(values: xr.DataArray) -> np.ndarray:
    """Joins the rows along T into one array. A NaN between them makes matplotlib break the line."""
    rows = values.transpose(*(name for name in DIMENSIONS if name in values.dims and name != "T"), "T").values
    rows = rows.reshape(-1, rows.shape[-1])
    return np.c_[rows, np.full(len(rows), np.nan)].ravel()


def _draw_curves(axes: Axes, cells: xr.Dataset, measure: str, colour: str, marker: str, width: float) -> None:
    effort = _joined(cells["T"] / cells[measure])
    centre, low, high = (_joined(cells[name]) for name in ("log_error", "log_error_low", "log_error_high"))
    seen, every = np.isfinite(low), max(1, cells.sizes["T"] // _MOST_MARKERS)
    axes.plot(
        effort,
        np.where(seen, centre, np.nan),
        color=colour,
        marker=marker,
        markevery=every,
        linewidth=width,
        markersize=1.2 + 2 * width,
    )
    wide = seen & (high - low > 0.2)
    if wide.any():
        axes.vlines(effort[wide], low[wide], high[wide], colour)
    if np.isneginf(low).any():
        axes.plot(effort[np.isneginf(low)], high[np.isneginf(low)], color=colour, gid="unseen", **_UNSEEN)


def _frame(axes: Axes, title: str, label: str) -> None:
    """Fixes the limits on the curves, so that the steep lower bound does not flatten them."""
    bottom = min(axes.dataLim.y0, -1.0)
    axes.set(title=as_text(title), xlabel=label, ylabel="ln P(error)", ylim=(1.08 * bottom, -0.06 * bottom))
    # Cells with no observed error far to the right add nothing, and would squeeze the curves.
    curves = [line.get_xydata() for line in axes.lines if line.get_gid() != "unseen"]
    seen = np.vstack([np.zeros((1, 2)), *curves])
    last_seen = seen[np.isfinite(seen[:, 1]), 0].max()
    reach = min(axes.dataLim.x1, 2.5 * last_seen or np.inf)
    axes.set_xlim(0, 1.04 * reach if reach > 0 else 1)


def _key(labels: xr.DataArray, feature: str, values: Any, **style: Any) -> list[tuple[Any, dict[str, Any]]]:
    return [(label, {feature: value, **style}) for label, value in zip(labels.values, values, strict=False)]


def _unseen_key(results: xr.Dataset) -> list[tuple[Any, dict[str, Any]]]:
    unseen = np.isneginf(results["log_error_low"].values).any()
    return [("only an upper limit", {"color": "#444444", **_UNSEEN})] if unseen else []
