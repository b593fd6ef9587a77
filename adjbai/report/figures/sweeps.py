"""The figures against a swept value: the error, and the ratio of the two complexities."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from adjbai.core.errors import InputError
from adjbai.core.options import unknown
from adjbai.core.study.budgets import budget_dimension
from adjbai.core.study.fitting.pooling import log_interval, pool, unpooled
from adjbai.core.study.labels import OPTION, option_names, split_label, without_option
from adjbai.report.figures.canvas import COLOURS, STYLE, as_text, curve_style, styled
from adjbai.report.figures.panels import Entry, Panels, Target
from adjbai.report.figures.ticks import categorical_x, linear_depth, logarithmic_depth, numeric_x, positive_y
from adjbai.report.notation import HEADINGS, evenly, rounding_note, selection_note, setting_name, shortened

SCALED_BUDGETS = {"complexity": "T / $H_\\mathrm{Adjacent}$", "complexity_g": "T / $H_\\mathrm{G}$"}
UNSEEN: dict[str, Any] = {
    "markerfacecolor": "none",
    "markeredgewidth": 0.6,
    "linestyle": "none",
    "markersize": 4,
}
UNSEEN_ENTRY: Entry = ("hollow: only an upper limit", {"color": "#444444", "marker": "o", **UNSEEN})
MOST_MARKERS = 30  # on one curve, whose dashes more of them would hide
_MOST_PANELS = 9  # so that the figure fits a page
_MOST_CATEGORIES = 12  # the labels of more would overlap on the axis
_DEEP = np.log(1e-8)  # below this, an ordinary logarithmic axis would flatten the common errors
_ENDS = ["centre", "low", "high"]
_Y_LABELS = {"error": "P(error)", "regret": "simple regret", "rounds": "mean rounds"}
# The variable with which an algorithm that stops is compared, and its name in the legend.
_REFERENCES = {
    "error": ("nominal_risk", "nominal risk"),
    "rounds": ("least_rounds", "lower bound, θ constant"),
}
_REFERENCE_STYLE: dict[str, Any] = {"color": "#777777", "linestyle": ":", "marker": "_", "markersize": 7}


@styled(STYLE)
def sweep(
    results: xr.Dataset,
    x: str = "T",
    y: Literal["error", "regret", "rounds"] = "error",
    *,
    width: float | None = None,
    ax: Target = None,
) -> Figure:
    """Plots the error, regret or rounds against ``x``: "T", "delta", any swept option, or "algorithm".

    Each algorithm has a curve with 95% intervals, and each setting of the other labels has a panel. With one
    algorithm, the curves are the first other thing that varies. Random instances are pooled.
    The rounds of algorithms that stop are drawn with their lower bound, and their error with its risk.

    >>> import adjbai
    >>> results = adjbai.open_results("instances.zarr")
    >>> adjbai.figures.sweep(results, x="T", width=3.25).savefig("errors.pdf")
    """
    if y not in _Y_LABELS:
        raise unknown("y", y, _Y_LABELS)
    cells = unpooled(results) if x == "instance" else pool(results)
    if y == "rounds":
        if "rounds" not in cells:
            raise InputError("no algorithm of these results stops by itself, so each uses all T rounds")
        cells = cells.assign(status=cells["status"].where(cells["rounds"].notnull(), "unlisted"))
    x = budget_dimension(cells) if x == "T" else x
    frame, others, notes = _estimates(cells, x, y)

    algorithm_first = sorted(others, key=lambda name: name != "algorithm")
    varying = [name for name in algorithm_first if frame[name].nunique() > 1]
    curve_by, panel_by = varying[:1], varying[1:]
    if not curve_by and "algorithm" in others:  # the legend still names the one algorithm
        curve_by = ["algorithm"]
    frame["curve"] = _names(frame, curve_by)
    frame["panel"] = _names(frame, panel_by)
    frame = _limited(frame, "panel", _MOST_PANELS, "settings", notes, _one_of_each_table(frame, panel_by))
    frame = _limited(frame, "curve", len(COLOURS), "curves", notes)
    if frame["x"].dtype.kind not in "iuf":
        frame = _limited(frame, "x", _MOST_CATEGORIES, "values", notes)

    entries = {name: (name, curve_style(index)) for index, name in enumerate(frame["curve"].unique())}
    of_reference = [(_REFERENCES[y][1], _REFERENCE_STYLE)] if y in _REFERENCES else []
    panels = Panels(frame["panel"].nunique(), width, ax)
    for axes, (title, panel) in zip(panels.axes, frame.groupby("panel", sort=False), strict=True):
        _draw_panel(panels, axes, panel, entries, of_reference)
        axes.set_title(panels.wrapped(title))
        axes.set(xlabel=_heading(x), ylabel=_Y_LABELS[y])
    named = [entry for entry in entries.values() if entry[0]]
    return panels.finish(panels.visible([*named, *of_reference, UNSEEN_ENTRY]), " ".join(notes))


@styled(STYLE)
def complexities(
    results: xr.Dataset, x: str | None = None, *, width: float | None = None, ax: Target = None
) -> Figure:
    """Plots H_Adjacent/H_G against the arm sets' option ``x``, with a curve for each table (Eq. 15).

    The ratio does not depend on the gap. By default ``x`` is the first numeric option that an arm set sweeps.

    >>> import adjbai
    >>> results = adjbai.open_results("shares.zarr")
    >>> adjbai.figures.complexities(results, x="K").axes[0].lines[0].get_ydata().round(2)
    array([2.  , 0.59])
    """
    cells = unpooled(results)
    ratio = (cells["complexity"] / cells["complexity_g"]).where(cells["instances"] > 0)
    ratio = ratio.max([name for name in ratio.dims if name != "arm_set"])
    options = swept_numbers(ratio.to_dataset(name="ratio"))
    if not options:
        raise InputError("no arm set of these results sweeps a number, such as K = [8, 16, 32]")
    if (x := x or options[0]) not in options:
        raise unknown("option of an arm set", x, options)
    frame, _ = _against(ratio.to_dataset(name="ratio"), x, ["ratio"])
    frame["curve"], notes = [without_option(label, "instance") for label in frame["arm_set"]], list[str]()
    frame = _limited(frame, "curve", len(COLOURS), "arm sets", notes)

    panels, entries = Panels(1, width, ax), []
    (axes,) = panels.axes
    for index, (name, curve) in enumerate(frame.groupby("curve", sort=False)):
        means = curve.groupby("x")["ratio"].mean()  # over the instances, if there are any
        entries.append((name, curve_style(index)))
        panels.plot(axes, means.index, means.to_numpy(), entries[-1:], **curve_style(index))
    numeric_x(axes, frame["x"].to_numpy(float), panels.panel_width)
    positive_y(axes, frame["ratio"].to_numpy())
    axes.set(xlabel=_heading(x), ylabel="$H_\\mathrm{Adjacent}$ / $H_\\mathrm{G}$")
    return panels.finish(panels.visible(entries), " ".join(notes))


def swept_numbers(results: xr.Dataset) -> list[str]:
    """The options with several numeric values that are worth an axis, which seeds and instances are not."""
    return [
        name
        for name in option_names(results)
        if results[name].attrs[OPTION] not in ("instance", "seed")
        and results[name].dtype.kind in "if"
        and pd.Series(results[name].values.ravel()).nunique() > 1
    ]


def _estimates(cells: xr.Dataset, x: str, y: str) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Works like ``_against``, for the logarithms of ``y`` and of its reference. It also returns notes."""
    template = cells["log_error"]
    ends = {name: template.copy(data=end) for name, end in zip(_ENDS, log_interval(cells, y), strict=True)}
    reference = template * np.nan
    if y in _REFERENCES:
        reference = cells.get(_REFERENCES[y][0], reference)
    cells = cells.assign(ends).assign(reference=np.log(reference.where(reference > 0)))
    if x == "T_over_H":
        frame, others = _against(cells, x, [*_ENDS, "reference", "actual_T_over_H"])
        frame["x"] = frame["actual_T_over_H"].fillna(frame["x"])
    else:
        frame, others = _against(cells, x, [*_ENDS, "reference"])

    # An estimate that has no interval at all is not worth a mark.
    is_drawn = (frame["low"] > -np.inf) | (frame["high"] < 0)
    frame.loc[~is_drawn, _ENDS] = np.nan
    notes = []
    if not is_drawn.all():
        notes.append(f"Not drawn: {(~is_drawn).sum():,} of {len(frame):,} cells, which have no estimate.")
    if (cells["status"] == "partial").any():
        notes.append("Some means lack the instances that have no result.")
    if y == "rounds" and (cells["stopped"] < 1).any():
        notes.append("The cap T has cut some means short.")
    if "T_over_H" in others:
        notes.append(rounding_note(cells))
    return frame, others, notes


def _against(cells: xr.Dataset, x: str, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The listed cells that have a value of ``x``, and the columns of their labels without that value."""
    dimensions = [str(name) for name in cells[names[0]].dims]
    if x not in (known := [*dimensions, *option_names(cells)]):
        raise unknown("x", x, known)
    (along,) = cells[x].dims
    cells = cells.assign(x=(along, cells[x].values))
    frame = cells[["x", *names]].reset_coords(drop=True).to_dataframe(dimensions).reset_index()
    if "status" in cells:
        frame = frame[cells["status"].transpose(*dimensions).values.ravel() != "unlisted"]
    frame = frame[frame["x"].notna() & (frame["x"] != "")].copy()
    if frame.empty:
        raise InputError(f"no cell of these results has a value of {x}")
    if x == along:
        return frame, [name for name in dimensions if name != x]
    option = cells[x].attrs[OPTION]
    frame[along] = frame[along].map({label: without_option(label, option) for label in frame[along].unique()})
    return frame, dimensions


def _names(frame: pd.DataFrame, columns: list[str]) -> Any:
    if not columns:
        return ""
    groups = frame.groupby(columns, sort=False, dropna=False).ngroup().to_numpy()
    firsts = frame[columns].iloc[np.unique(groups, return_index=True)[1]]
    return shortened([setting_name(labels) for labels in firsts.to_dict("records")])[groups]


def _one_of_each_table(frame: pd.DataFrame, columns: list[str]) -> list[str]:
    """The last panel of each combination of tables, so that a long sweep does not crowd out the others."""
    panels = frame.drop_duplicates("panel")
    tables = panels[[name for name in columns if name in ("arm_set", "environment")]]
    tables = tables.map(lambda label: split_label(label)[0])
    return panels["panel"][~tables.duplicated(keep="last")].tolist() if tables.size else []


def _limited(
    frame: pd.DataFrame, column: str, most: int, plural: str, notes: list[str], preferred: Sequence[Any] = ()
) -> pd.DataFrame:
    """Keeps the preferred values of a column that has too many, then evenly spaced ones, and says so."""
    values = frame[column].unique()
    if len(values) <= most:
        return frame
    notes.append(selection_note(most, len(values), plural))
    kept = list(np.array(preferred, object)[evenly(len(preferred), most)])
    others = values[~pd.Index(values).isin(kept)]
    return frame[frame[column].isin([*kept, *others[evenly(len(others), most - len(kept))]])]


def _heading(x: str) -> str:
    return SCALED_BUDGETS["complexity"] if x == "T_over_H" else as_text(HEADINGS.get(x, x))


def _draw_panel(
    panels: Panels, axes: Axes, panel: pd.DataFrame, entries: dict[str, Entry], of_reference: list[Entry]
) -> None:
    shown = np.where(panel["low"] > -np.inf, panel["centre"], panel["high"])
    shown = np.append(shown, panel["reference"])
    shown = shown[np.isfinite(shown)]
    is_deep = len(shown) > 0 and shown.min() < _DEEP and shown.max() <= 0
    height: Callable[[Any], Any] = np.asarray if is_deep else np.exp
    categories = None if panel["x"].dtype.kind in "iuf" else list(panel["x"].unique())
    curves = panel.groupby("curve", sort=False)
    axes.set_xmargin(0.08)
    for index, (name, curve) in enumerate(curves):
        # Later curves have smaller markers, so that they do not hide an earlier one with which they coincide.
        style: dict[str, Any] = entries[name][1] | {"markersize": 4 - 1.6 * index / len(curves)}
        if categories is None:
            curve = curve.sort_values("x")
            x = curve["x"].to_numpy()
        else:
            shift = 0.6 * ((index + 0.5) / len(curves) - 0.5)  # the curves stand side by side in a category
            x = np.array([categories.index(one) for one in curve["x"]]) + shift
            style["linestyle"] = "none"
        if curve["reference"].notna().any():
            apart: Any = {} if categories is None else {"linestyle": "none"}
            reference = height(curve["reference"].to_numpy())
            panels.plot(axes, x, reference, of_reference, **_REFERENCE_STYLE | apart)
        centre, low, high = curve[_ENDS].to_numpy().T
        seen, unseen, every = low > -np.inf, np.isneginf(low), max(1, len(x) // MOST_MARKERS)
        centres = height(np.where(seen, centre, np.nan))
        panels.plot(axes, x, centres, [entries[name]], markevery=every, **style)
        marked = np.flatnonzero(seen)[::every]
        axes.vlines(x[marked], height(low[marked]), height(high[marked]), style["color"], linewidth=0.6)
        if unseen.any():
            keys = [entries[name], UNSEEN_ENTRY]
            line = panels.plot(axes, x[unseen], height(high[unseen]), keys, clip_on=False, **style | UNSEEN)
            # With the same number of trials, all such limits coincide, so they stand side by side.
            inches = (index - (len(curves) - 1) / 2) * min(0.05, 0.25 / len(curves))
            line.set_transform(axes.transData + ScaledTranslation(inches, 0, axes.figure.dpi_scale_trans))
    if categories is None:
        numeric_x(axes, panel["x"].to_numpy(float), panels.panel_width)
    else:
        categorical_x(axes, [as_text(one, 22, lines=1) for one in categories])
    if is_deep and shown.max() < shown.min() / 5:
        linear_depth(axes, shown)
    elif is_deep:
        logarithmic_depth(axes, shown.min(), as_probabilities=True)
    else:
        positive_y(axes, np.exp(shown))
