import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from adjbai.cli.arm_options import json_flag, with_arms
from adjbai.core.errors import listed
from adjbai.inputs.table_options import NoisyArmOptions

if TYPE_CHECKING:
    from adjbai.core.arm_set import ArmSet
    from adjbai.core.paper.inspection import Inspection
    from adjbai.inputs.arms import ArmTable

_SHOWN = 30  # a list or table is cut after this many entries, so that it fits on a screen
_TITLES = {"adjacent": "Adjacent", "xy": "XY", "g": "G", "uniform": "Equal shares"}


@click.command()
@partial(with_arms, options=NoisyArmOptions)
@click.option("--candidates", metavar="FILE", help="A table of what can be recommended, if not the arms.")
@click.option(
    "--delta", type=float, default=1.0, show_default=True, help="The min-gap Δ for the complexities."
)
@click.option("--budget", type=float, metavar="T", help="Also round the Adjacent design to T pulls.")
@click.option("--plot", type=click.Path(path_type=Path), metavar="FILE", help="Draw it: .png, .pdf or .svg.")
@json_flag
def command(
    table: "ArmTable",
    candidates: str | None,
    delta: float,
    budget: int | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """The hull, the optimal designs and the complexity of ARMS."""
    from adjbai.core.arrays import as_budget, as_positive
    from adjbai.core.paper.inspection import inspect

    delta = as_positive(delta, "--delta")
    budget = None if budget is None else as_budget(budget)
    if plot:
        from adjbai.report.figures.canvas import Canvas, figure_format
        from adjbai.report.figures.hulls import hull

        figure_format(plot)  # A wrong name is refused before the hull is computed.
    arm_set, read_as = _arm_set(table, candidates)
    found = inspect(arm_set, delta, budget)
    if plot:
        cast(Canvas, hull(arm_set)).write(plot)
    if as_json:
        record = _record(arm_set, found) | {"delta": delta, "read_as": read_as}
        click.echo(json.dumps(record, allow_nan=False))
        return
    parts = [
        _hull(arm_set),
        _shares(arm_set, found),
        _comparison(arm_set, found, delta),
        _remarks(arm_set, found),
    ]
    click.echo("\n\n".join([f"Read {read_as}", *arm_set.notes, *map("\n".join, parts)]))


def _arm_set(table: "ArmTable", file: str | None) -> tuple["ArmSet", str]:
    """The arm set with the candidates of this file, and how the tables were read."""
    from adjbai.core.arm_set import ArmSet
    from adjbai.inputs.candidates import read_candidates

    extras: dict[str, Any] = {"noise_scales": table.noise_scales}
    read_as = table.description
    if file is not None:
        found = read_candidates(file, table.feature_names, intercept=table.intercept)
        extras |= {"candidates": found.arms, "candidate_names": found.names}
        read_as += f" The candidates were read as {found.description}"
    return ArmSet(table.arms, names=table.names, tolerance=table.tolerance, **extras), read_as


def _record(arm_set: "ArmSet", found: "Inspection") -> dict[str, Any]:
    import numpy as np

    names, graph, allocation = np.array(arm_set.candidate_names, object), arm_set.graph, found.allocation
    return {
        "arms": arm_set.names,
        "candidates": arm_set.candidate_names,
        "noise_scales": arm_set.noise_scales.tolist(),
        "dimension": arm_set.rank,
        "vertices": names[graph.vertices].tolist(),
        "edges": names[graph.edges].tolist(),
        "thin_edges": names[graph.edges[graph.thin]].tolist(),
        "tolerance": graph.tolerance,
        "rounded_to": graph.rounding or None,
        "notes": arm_set.notes,
        "designs": {
            kind: {
                "weights": design.weights.tolist(),
                "value": design.value,
                "lower_bound": design.lower_bound,
            }
            for kind, design in arm_set.designs.items()
        },
        "complexities": found.complexities,
        "gains": found.gains,
        "rests_on_thin_edges": found.thin_free_complexity is not None,
        "rounding": allocation and {"counts": allocation.counts.tolist(), "ratio": allocation.ratio},
    }


def _hull(arm_set: "ArmSet") -> list[str]:
    names, graph = arm_set.candidate_names, arm_set.graph
    others = sorted(set(range(len(names))) - set(graph.vertices.tolist()))
    lines = [
        f"Vertices ({len(graph.vertices):,}): {listed(graph.vertices, _SHOWN, names.__getitem__)}",
        f"Edges ({len(graph.edges):,}): "
        + listed(graph.edges, _SHOWN, lambda edge: " – ".join(names[row] for row in edge)),
    ]
    if others:
        lines.append(f"Never best alone ({len(others):,}): {listed(others, _SHOWN, names.__getitem__)}")
    return lines


def _shares(arm_set: "ArmSet", found: "Inspection") -> list[str]:
    import numpy as np

    weights = np.column_stack([design.weights for design in arm_set.designs.values()])
    counts = found.allocation.counts if found.allocation else np.zeros(len(weights))
    used = np.flatnonzero(weights.any(axis=1) | (counts > 0))
    rows = [["Share of pulls", *(_TITLES[kind] for kind in arm_set.designs), "Adjacent, rounded"]]
    for arm in used[np.argsort(-weights[used, 0].round(6), kind="stable")][:_SHOWN]:
        shares = (f"{100 * share:.3g}%" if share else "–" for share in weights[arm])
        rows.append([arm_set.names[arm], *shares, f"{counts[arm]:,}"])
    more = [f"and {len(used) - _SHOWN:,} more arms; --json lists all"] if len(used) > _SHOWN else []
    return _aligned(rows if found.allocation else [row[:-1] for row in rows]) + more


def _comparison(arm_set: "ArmSet", found: "Inspection", delta: float) -> list[str]:
    rows = [["Design", "Value", f"H at Δ = {delta:g}", "Worst edge's variance"]]
    for kind, gain in found.gains.items():
        design = arm_set.designs.get(kind)
        figures = [f"{design.value:.6g}", f"{found.complexities[kind]:,.6g}"] if design else ["", ""]
        rows.append([_TITLES[kind], *figures, f"{gain:.2f}×"])
    return _aligned(rows)


def _remarks(arm_set: "ArmSet", found: "Inspection") -> list[str]:
    gains = {kind: gain for kind, gain in found.gains.items() if gain >= 1.005}  # less would print as 1.00×
    costs = ", ".join(f"{_TITLES[kind]} {gain:.2f}×" for kind, gain in gains.items())
    rows = "candidates" if arm_set.has_candidates else "arms"
    lines = [
        f"Value: the greatest variance over edges (Adjacent), all pairs (XY) or {rows} (G). "
        "H is that over Δ².",
        f"Rounds needed to measure the worst edge as well as the Adjacent design does: {costs}."
        if gains
        else "The Adjacent design gains nothing here: the others measure the worst edge as well.",
    ]
    if found.allocation:
        theorem = "" if arm_set.extras else f"; Theorem 2 asks for at most 2, and T ≥ {arm_set.rank**2:,}"
        lines.append(
            f"Rounding to {found.allocation.counts.sum():,} pulls multiplies the worst edge's variance by "
            f"{found.allocation.ratio:.3f}{theorem}."
        )
    if found.thin_free_complexity is not None:
        without = (
            f"; without them it is {found.thin_free_complexity:,.6g}" if found.thin_free_complexity else ""
        )
        lines += [
            f"Note: the Adjacent H rests on hair-thin edges or dimensions{without}.",
            "If these are errors that the digits do not show, set --tolerance above them.",
        ]
    return lines


def _aligned(rows: list[list[str]]) -> list[str]:
    from rich.cells import cell_len, set_cell_size

    name_width, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    lines = []
    for name, *cells in rows:
        figures = map(str.rjust, cells, widths)
        lines.append("   ".join([set_cell_size(name, name_width), *figures]))
    return lines
