"""The figures of an adversary: the sequences that it chose, and what each algorithm keeps against it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adjbai.core.adversary.released_attack import stored_sequence
from adjbai.core.arm_set import ArmSet
from adjbai.core.environments.ranking import rank_arms
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InputError, listed
from adjbai.core.options import unknown
from adjbai.core.study.fitting.summary import with_all_dimensions
from adjbai.core.study.labels import meanings_of, without_option, without_options
from adjbai.report.escaping import printable
from adjbai.report.figures.canvas import COLOURS, STYLE, as_text, curve_style, styled
from adjbai.report.figures.panels import Entry, Panels, Target
from adjbai.report.notation import evenly, selection_note, setting_name
from adjbai.report.summary import summarize
from adjbai.storage.reader import open_arm_sets

_MOST_SEQUENCES, _MOST_SETTINGS = 12, 6  # panels, so that each figure fits a page
_MOST_OTHER_ARMS = 30  # more grey lines would merge into a band

_MOST_SEGMENTS, _GROUPS = 200, 50  # more segments would fill the panel with ink
_ROW = ["algorithm", "arm_set", "delta", "environment"]
_BEST: Entry = ("best arm", {"color": COLOURS[0], "linewidth": 1.4, "zorder": 3})
_RIVAL: Entry = (
    "runner-up",
    {"color": COLOURS[1], "linewidth": 1.4, "linestyle": (0, (3, 1.5)), "zorder": 3},
)
_OTHERS: Entry = ("other arms", {"color": "#aaaaaa", "linewidth": 0.6})
_SWING_ALPHA = 0.15
_SWING: Entry = ("range of a fast swing", {"color": COLOURS[0], "linewidth": 6, "alpha": _SWING_ALPHA})
_FRONTIER: Entry = ("frontier, without the oracle", {"color": "#777777", "linestyle": ":", "zorder": 1})
_CONSTANT_KINDS = ("stationary", "random")


def adversary(results: xr.Dataset, *, width: float | None = None, ax: Target = None) -> Figure:
    """Draws each arm's mean reward over time under the adversary's sequence, at each row's largest T.

    >>> results = adjbai.open_results("adversary.zarr")
    >>> adjbai.figures.adversary(results).savefig("adversary.pdf")
    """
    if figure := of_sequences(results, open_arm_sets(results), width, ax):
        return figure
    raise InputError("these results have no cell of the kind 'adversary' that has run")


@styled(STYLE)
def of_sequences(
    results: xr.Dataset, arm_sets: Mapping[str, ArmSet], width: float | None = None, ax: Target = None
) -> Figure | None:
    if "sequence" not in results or not results["sequence"].values.any():
        return None
    recipes = without_options(with_all_dimensions(results))["sequence"].to_series()
    cells = recipes[recipes != ""].reset_index().sort_values("T", kind="stable")
    rows = cells[cells["arm_set"].isin(arm_sets)].drop_duplicates(_ROW, keep="last").sort_index()
    if rows.empty:
        return None
    shown = rows.iloc[evenly(len(rows), _MOST_SEQUENCES)]
    varying = [name for name in _ROW if name == "algorithm" or shown[name].nunique() > 1]
    panels = Panels(len(shown), width, ax, aspect=0.7, least_width=1.6, most_columns=4)
    for axes, (_, row) in zip(panels.axes, shown.iterrows(), strict=True):
        _draw_attack(panels, axes, arm_sets[row["arm_set"]], stored_sequence(row["sequence"], int(row["T"])))
        title = panels.wrapped(setting_name(row[varying].to_dict()))
        axes.set(title=title, xlabel="t / T", ylabel="mean reward", xlim=(0, 1))
    legend = panels.visible([_BEST, _RIVAL, _OTHERS])
    if any(axes.collections for axes in panels.axes):
        legend.append(_SWING)
    return panels.finish(legend, selection_note(len(shown), len(rows), "sequences"))


def _draw_attack(panels: Panels, axes: Axes, arm_set: ArmSet, sequence: ThetaSequence) -> None:
    """Segments that are too many to tell apart are drawn in groups, as their mean and their range."""
    best, rival, _ = rank_arms(arm_set, sequence)
    count = len(sequence.lengths)
    firsts = np.arange(count) if count <= _MOST_SEGMENTS else np.arange(_GROUPS) * count // _GROUPS
    rounds = np.add.reduceat(sequence.lengths, firsts)
    times = np.repeat(np.r_[0, rounds.cumsum()] / sequence.budget, 2)[1:-1]
    others = np.setdiff1d(arm_set.graph.vertices, [best, rival])
    drawn = [(arm, _OTHERS) for arm in others[evenly(len(others), _MOST_OTHER_ARMS)]]
    for arm, entry in [*drawn, (best, _BEST), (rival, _RIVAL)]:
        row = arm_set.candidates[arm]
        means = row @ sequence.base + sequence.profile @ (sequence.directions @ row)
        averages = np.add.reduceat(means * sequence.lengths, firsts) / rounds
        panels.plot(axes, times, np.repeat(averages, 2), [entry], **entry[1])
        if count > _MOST_SEGMENTS and entry is not _OTHERS:
            low, high = (np.repeat(end.reduceat(means, firsts), 2) for end in (np.minimum, np.maximum))
            axes.fill_between(times, low, high, color=entry[1]["color"], alpha=_SWING_ALPHA, linewidth=0)


def frontier(
    results: xr.Dataset,
    stationary: str | None = None,
    adversary: str | None = None,
    *,
    width: float | None = None,
    ax: Target = None,
) -> Figure:
    """Plots each algorithm's constant with θ constant against its constant under its own adversary.

    ``stationary`` and ``adversary`` are the labels of two environments, by default the first of each kind.
    A row whose ``decay`` is "none" or "power" is drawn at 0. Each random instance has its own mark.

    >>> results = adjbai.open_results("adversary.zarr")
    >>> adjbai.figures.frontier(results).savefig("frontier.pdf")
    """
    if "status" not in results:
        raise InputError("the frontier needs a study's results, and not their summary")
    labels = np.atleast_1d(results["environment"].values).tolist()
    first_stationary, first_adversary = frontier_environments(results)
    pair = stationary or first_stationary, adversary or first_adversary
    for label in pair:
        if label is None:
            raise InputError(
                "the frontier needs an environment with a constant θ and one of the kind 'adversary'; "
                "to use others, give their labels as `stationary` and `adversary`"
            )
        if label not in labels:
            raise unknown("environment", label, labels)
    return of_frontier(summarize(results), pair, oracles(results), width, ax)


def frontier_environments(results: xr.Dataset) -> tuple[str | None, str | None]:
    """The labels of the first environment whose θ is constant, and of the first adversary."""
    kinds = {label: meaning.get("name") for label, meaning in meanings_of(results, "environment").items()}
    stationary = (label for label, kind in kinds.items() if kind in _CONSTANT_KINDS)
    adversaries = (label for label, kind in kinds.items() if kind == "adversary")
    return next(stationary, None), next(adversaries, None)


def oracles(results: xr.Dataset) -> list[str]:
    """The labels of the algorithms that are told θ̄."""
    meanings = meanings_of(results, "algorithm").items()
    return [label for label, one in meanings if (one.get("name"), one.get("design")) == ("static", "oracle")]


@styled(STYLE)
def of_frontier(
    summary: xr.Dataset,
    environments: tuple[str | None, str | None],
    told: list[str],
    width: float | None = None,
    ax: Target = None,
) -> Figure:
    points, notes = _points(summary, environments)
    algorithms = points["algorithm"].unique()
    settings = list(points.groupby(["table", "delta"], dropna=False, sort=False))
    kept = [settings[index] for index in evenly(len(settings), _MOST_SETTINGS)]
    if len(kept) < len(settings) or len(algorithms) > len(COLOURS):
        notes.append(
            f"Showing {len(kept)} of {len(settings):,} settings, and "
            f"{min(len(algorithms), len(COLOURS))} of {len(algorithms):,} algorithms."
        )
    entries = {
        name: (name, curve_style(index) | {"linestyle": "none", "markersize": 4.5, "clip_on": False})
        for index, name in enumerate(algorithms[: len(COLOURS)])
    }
    panels = Panels(len(kept), width, ax, aspect=0.9)
    for axes, ((table, gap), setting) in zip(panels.axes, kept, strict=True):
        for name, entry in entries.items():
            _draw_points(panels, axes, setting[setting["algorithm"] == name], entry)
        if setting["arm_set"].nunique() == 1:
            _draw_frontier(panels, axes, setting[~setting["algorithm"].isin(told)].dropna(subset=["x", "y"]))
        largest = setting[["x_high", "y_high"]].max().fillna(0)
        axes.set(xlim=(0, 1.05 * largest["x_high"] or 1), ylim=(0, 1.05 * largest["y_high"] or 1))
        title = panels.wrapped(setting_name({"arm_set": table, "delta": gap}))
        axes.set(title=title, xlabel="c with θ constant", ylabel="c under its own adversary")
    return panels.finish(panels.visible([*entries.values(), _FRONTIER]), " ".join(notes))


def _points(summary: xr.Dataset, environments: tuple[str | None, ...]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each algorithm and setting, with x, y and their intervals, and a note of the missing ones."""
    summary = without_options(with_all_dimensions(summary))
    is_zero = summary["decay"].isin(["none", "power"])
    columns = {
        axis + end: summary["constant" + end].where(~is_zero, 0).sel(environment=label, drop=True)
        for axis, label in zip("xy", environments, strict=True)
        for end in ("", "_low", "_high")
    }
    is_listed = summary["listed"].sel(environment=list(set(environments))).any("environment")
    points = xr.Dataset(columns | {"listed": is_listed}).to_dataframe().reset_index()
    points["table"] = [without_option(label, "instance") for label in points["arm_set"]]
    points = points[points["listed"]]
    missing = points[points[["x", "y"]].isna().any(axis=1)]
    names = listed(missing["algorithm"].unique().tolist(), show=printable)
    note = f"Not drawn: {len(missing):,} of {len(points):,} points, which lack a constant ({names})."
    return points, [] if missing.empty else [as_text(note, 400)]


def _draw_points(panels: Panels, axes: Axes, points: pd.DataFrame, entry: Entry) -> None:
    points, colour = points.dropna(subset=["x", "y"]), entry[1]["color"]
    if points.empty:  # an empty line that is not clipped would upset the layout
        return
    axes.hlines(points["y"], points["x_low"], points["x_high"], colour, linewidth=0.6)
    axes.vlines(points["x"], points["y_low"], points["y_high"], colour, linewidth=0.6)
    panels.plot(axes, points["x"], points["y"], [entry], **entry[1])


def _draw_frontier(panels: Panels, axes: Axes, points: pd.DataFrame) -> None:
    """Joins the algorithms that no other beats in both respects."""
    points = points.sort_values(["x", "y"], ascending=False)
    unbeaten = points[points["y"] > points["y"].cummax().shift(fill_value=-np.inf)]
    if len(unbeaten) > 1:
        panels.plot(axes, unbeaten["x"], unbeaten["y"], [_FRONTIER], **_FRONTIER[1])
