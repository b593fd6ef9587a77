"""Which figures a study's report has."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from adjbai.core.arm_set import ArmSet
from adjbai.core.study.labels import labels_with
from adjbai.report.figures import adversaries, errors, hulls, sweeps, ways
from adjbai.report.notation import HEADINGS, setting_name
from adjbai.report.tables.constants import is_settled
from adjbai.report.tables.rates import Rates
from adjbai.report.text.findings import is_about_constants
from adjbai.report.text.run_lines import cell_name
from adjbai.storage.sketches import key_of, stored_sketches

_MOST_SWEEPS = 4  # each figure adds to the time that every run takes
_INTERVALS = "Bars are 95% intervals."


class Subject(NamedTuple):
    """What a report is about."""

    results: xr.Dataset
    summary: xr.Dataset
    arm_sets: dict[str, ArmSet]


class Exhibit(NamedTuple):
    name: str  # of its files
    heading: str
    caption: str
    figure: Figure


def exhibits(subject: Subject, rates: Rates) -> Iterator[Exhibit]:
    """Draws the figures that fit the study, the most telling first. There is always at least one."""
    results = subject.results
    parts = [_of_sweeps(rates)]
    if is_about_constants(results):
        mostly_settled = is_settled(subject.summary).sum() > subject.summary["listed"].sum() / 2
        parts.insert(0 if mostly_settled else 1, _of_constants(subject))
    yield from chain(_of_rounds(rates), *parts, _of_adversaries(subject), _of_plug_ins(results))
    options = [name for name in sweeps.swept_numbers(rates.cells) if rates.cells[name].dims == ("arm_set",)]
    for name in options[:_MOST_SWEEPS]:
        caption = "Below 1, the paper's complexity is smaller than the one of a G-optimal design (Eq. 15)."
        figure = sweeps.complexities(rates.cells, name)
        yield Exhibit(f"complexities-{_file_name(name)}", f"H_Adjacent/H_G against {name}", caption, figure)
    if small := hulls.of_small(subject.arm_sets, results["arm_set"].values):
        caption = "A design's value is the largest variance among the directions that it cares for."
        yield Exhibit("hulls", "Arm sets and designs", caption, small)


def _of_constants(subject: Subject) -> Iterator[Exhibit]:
    caption = "Each fitted constant with its 95% interval, which is often narrower than the marker."
    yield Exhibit("constants", "The constants", caption, errors.constants(subject.summary))
    caption = "ln P falls as −c·T/H. A theorem's bound is drawn only for the cells that it speaks of."
    yield Exhibit("errors", "The error against the bounds", caption, errors.errors(subject.results))
    if subject.results.sizes["arm_set"] > 1:
        caption = (
            "If H_Adjacent is the right measure, the curves coincide on the left and fan out on the right."
        )
        heading = "Which complexity explains the error?"
        yield Exhibit("collapse", heading, caption, errors.collapse(subject.results))


def _of_adversaries(subject: Subject) -> Iterator[Exhibit]:
    results = subject.results
    environments = adversaries.frontier_environments(results)
    if all(environments) and is_about_constants(results):
        caption = f"Further up and to the right is better. {_INTERVALS}"
        figure = adversaries.of_frontier(subject.summary, environments, adversaries.oracles(results))
        yield Exhibit("frontier", "What adapting gains and risks", caption, figure)
    if sequences := adversaries.of_sequences(results, subject.arm_sets):
        caption = "The sequence of most errors that was found against each algorithm. A worse one may exist."
        yield Exhibit("adversary", "What the adversary does", caption, sequences)


def _of_plug_ins(results: xr.Dataset) -> Iterator[Exhibit]:
    for number, (cell, sketch) in enumerate(stored_sketches(results), start=1):
        caption = (
            f"Averages over usual and erring trials of the cell {cell_name(key_of(cell))}. "
            "The command adjbai explain lists all the ways, for any cell."
        )
        heading = f"How {cell['algorithm'].item()} errs"
        yield Exhibit(f"explained-{number}", heading, caption, ways.ways(sketch))


def _of_rounds(rates: Rates) -> Iterator[Exhibit]:
    """The rounds at the largest cap. ``_of_sweeps`` draws the error, with the nominal risk."""
    if "rounds" not in rates.cells or not (has_rounds := rates.cells["rounds"].notnull()).any():
        return
    measured = np.flatnonzero(labels_with(has_rounds, rates.budget))
    cells = rates.cells.isel({rates.budget: measured[-1:]})
    x = "stop_risk" if "stop_risk" in sweeps.swept_numbers(cells) else "algorithm"
    caption = f"The dotted marks are the lower bound for a θ that stays at its mean. {_INTERVALS}"
    yield Exhibit("rounds", "The rounds before stopping", caption, sweeps.sweep(cells, x, "rounds"))


def _of_sweeps(rates: Rates) -> Iterator[Exhibit]:
    cells, budget = rates.cells, rates.budget
    has_budgets = rates.is_listed.sum(budget).max() > 1
    if has_budgets:
        heading = f"The error against {HEADINGS.get(budget, budget)}"
        yield Exhibit("sweep-T", heading, _INTERVALS, sweeps.sweep(cells, "T"))
    caption = _INTERVALS
    if has_budgets and rates.telling_budget is not None:
        cells = cells.isel({budget: [rates.telling_budget]})
        caption = f"At {setting_name({budget: cells[budget].item()})}. {_INTERVALS}"
    swept = sweeps.swept_numbers(cells)
    if (cells["status"] != "unlisted").sum("delta").max() > 2:
        swept.append("delta")
    if budget == "T_over_H":  # the rounding of each arm set's own T would pass for an effect of the sweep
        swept = [name for name in swept if cells[name].dims not in [("arm_set",), ("delta",)]]
    for name in swept[:_MOST_SWEEPS]:
        heading = f"The error against {HEADINGS.get(name, name)}"
        yield Exhibit(f"sweep-{_file_name(name)}", heading, caption, sweeps.sweep(cells, name))
    if not (swept or has_budgets):
        figure = sweeps.sweep(cells, "algorithm")
        yield Exhibit("sweep-algorithm", "The error of each algorithm", caption, figure)


def _file_name(option: str) -> str:
    """Many file systems take the options `K` and `k`, or `T` and `t`, for one name."""
    return f"{option}_" if option in ("k", "t") else option
