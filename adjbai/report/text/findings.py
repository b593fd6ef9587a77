"""What a study found, in plain words."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from adjbai.core.bounds import LOWER_BOUND_CONSTANT, UPPER_BOUND_CONSTANT
from adjbai.core.errors import counted, listed
from adjbai.core.study.budgets import is_listed
from adjbai.core.study.fitting.comparison import has_all_results
from adjbai.core.study.fitting.fit import LEAST_POINTS
from adjbai.core.study.fitting.one_revision import (
    FINISHED,
    changes_since,
    has_several_revisions,
    with_revision_variable,
)
from adjbai.core.study.fitting.row import AGREEING_STARTS
from adjbai.core.study.fitting.scaling import UNTESTED
from adjbai.core.study.fitting.stopping import stops
from adjbai.core.study.fitting.summary import statuses
from adjbai.core.study.labels import labels_with
from adjbai.report.notation import as_fraction, differs, probability, span
from adjbai.report.tables.constants import is_settled
from adjbai.report.tables.rates import Rates
from adjbai.report.text.stopping import stopping_findings
from adjbai.report.text.verdicts import SCALING_OUTCOMES, left_out_arm_sets

EXPLANATION = (
    "The chance of picking a wrong arm falls like exp(−c·T/H), where T is the number of rounds and H is the "
    "difficulty H_Adjacent of the arm set at the gap Δ between the two best arms. A larger constant c is "
    "better. The paper proves c ≥ 1/36 for Adjacent-BAI (Theorem 2), and c ≤ 4 for any algorithm on its hard "
    "pair of environments (Theorem 1), where the noise and the norms are 1."
)


class _Theorem(NamedTuple):
    """What a finding needs to compare constants with a theorem's bound."""

    number: str
    subject: str
    verb: str
    variable: str
    usual: float
    adjusted_for: str
    show: Callable[[float], str]


_THEOREMS = (
    _Theorem(
        number="2",
        subject="Adjacent-BAI's constant",
        verb="guarantees",
        variable="guaranteed_constant",
        usual=UPPER_BOUND_CONSTANT,
        adjusted_for="noise and norms",
        show=as_fraction,
    ),
    _Theorem(
        number="1",
        subject="On the hard pair the constant",
        verb="allows",
        variable="ceiling_constant",
        usual=LOWER_BOUND_CONSTANT,
        adjusted_for="noise",
        show="{:.3g}".format,
    ),
)


def is_about_constants(results: xr.Dataset) -> bool:
    """Whether the study has budgets enough for a fit. If not, its report speaks of errors alone."""
    return bool((is_listed(results) & ~stops(results)).sum("T").max() >= LEAST_POINTS)


def findings(results: xr.Dataset, summary: xr.Dataset, rates: Rates | None = None) -> list[str]:
    """Returns a few sentences about the whole study, the most important first."""
    rates, of_constants = rates or Rates(results), []
    if is_about_constants(results):
        of_constants = [*(_against(summary, theorem) for theorem in _THEOREMS), _others(summary)]
        of_constants += [_unsettled(summary), _scaling(summary)]
    parts = [
        _violations(summary),
        _outdated(results),
        _revisions(results),
        *_attacks(summary),
        *of_constants,
        *stopping_findings(rates.cells, summary),
        # Among rules that stop, the lowest error only shows which is the most cautious.
        "" if summary["stops"].any() else _winners(rates),
        _thin_edges(results),
        _cells(results),
        _earlier_studies(results),
    ]
    return [part for part in parts if part]


def _violations(summary: xr.Dataset) -> str:
    rows = int((summary["bounds"] == "violated").sum())
    return f"A bound of the paper is VIOLATED in {counted(rows, 'row')}; see the verdicts." if rows else ""


def _attacks(summary: xr.Dataset) -> Iterator[str]:
    def named(rows: xr.DataArray) -> str:
        algorithms = summary["algorithm"].values[labels_with(rows, "algorithm")]
        return f"{counted(int(rows.sum()), 'row')} ({listed(algorithms.tolist(), 4)})"

    if summary["always_errs"].any():
        yield f"Drift alone makes the algorithm always err in {named(summary['always_errs'])}."
    if (is_weak := (summary["search_spread"] > AGREEING_STARTS) & ~summary["always_errs"]).any():
        yield (
            f"The adversary's search is unsettled in {named(is_weak)}, so the errors there do not show "
            "robustness. Raise its `seconds`."
        )


def _winners(rates: Rates) -> str:
    settings = int(has_all_results(rates.cells).sum())
    if not settings or rates.cells.sizes["algorithm"] < 2:
        return ""
    wins = rates.is_best.sum([name for name in rates.is_best.dims if name != "algorithm"]).to_series()
    wins = wins[wins > 0].sort_values(ascending=False, kind="stable")
    if wins.empty:
        return f"No algorithm errs significantly less than all the others ({counted(settings, 'setting')})."
    named = listed([f"{name} in {count:,}" for name, count in wins.items()], 4)
    return f"Significantly the lowest error, out of {counted(settings, 'setting')}: {named}."


def _outdated(results: xr.Dataset) -> str:
    finished = with_revision_variable(results)["status"].isin(FINISHED)
    changes = [(change, cells & finished) for change, cells in changes_since(results)]
    changes = [(change, cells) for change, cells in changes if cells.any()]
    if not changes:
        return ""
    count = int(np.any([cells for _, cells in changes], axis=0).sum())
    reasons = "; ".join(change.reason for change, _ in changes)
    return f"This version would compute {counted(count, 'cell')} anew ({reasons}). Run their study again."


def cells_of_earlier_studies(results: xr.Dataset) -> int:
    return int((is_listed(results) & ~results["in_study"]).sum()) if "in_study" in results else 0


def _earlier_studies(results: xr.Dataset) -> str:
    count = cells_of_earlier_studies(results)
    return f"This includes {counted(count, 'cell')} that the last study does not list." if count else ""


def _revisions(results: xr.Dataset) -> str:
    if not has_several_revisions(results):
        return ""
    return (
        "These cells are of several revisions. Each row is fitted on its newest, and only arm sets of the "
        "newest are compared."
    )


def _against(summary: xr.Dataset, theorem: _Theorem) -> str:
    """The settled constants of the rows that a theorem speaks of, as multiples of each row's own bound."""
    rows = is_settled(summary) & summary["theorem"].isin([theorem.number, "1 and 2"]).values
    constants, limits = summary["constant"].values[rows], summary[theorem.variable].values[rows]
    # Some stores that release 0.2 wrote do not hold the bound's constant.
    adjusted, unknown = differs(limits, theorem.usual), np.isnan(limits)
    parts = []
    for group, remark in [
        (~adjusted & ~unknown, ""),
        (adjusted, f" at the {theorem.adjusted_for} there, in place of {theorem.show(theorem.usual)}"),
    ]:
        if group.any():
            parts.append(
                f"{span(constants[group])} ({counted(group.sum(), 'row')}), which is "
                f"{span(constants[group] / limits[group])} times the {span(limits[group], theorem.show)} "
                f"that Theorem {theorem.number} {theorem.verb}{remark}"
            )
    if unknown.any():
        parts.append(f"{span(constants[unknown])} ({counted(unknown.sum(), 'row')})")
    return f"{theorem.subject} is {'. Elsewhere it is '.join(parts)}." if parts else ""


def _others(summary: xr.Dataset) -> str:
    constants = summary["constant"].values[is_settled(summary) & (summary["theorem"] == "none").values]
    if not len(constants):
        return ""
    rows = counted(len(constants), "row")
    return f"Where neither theorem applies, the constant is {span(constants)} ({rows})."


def _unsettled(summary: xr.Dataset) -> str:
    if summary["constant"].isnull().all():
        return "No constant could be fitted yet; each row's verdict says what is missing."
    rows = int((~is_settled(summary) & summary["listed"].values & ~summary["stops"].values).sum())
    if not rows:
        return ""
    return f"The constant is missing or too uncertain to quote in {counted(rows, 'row')}; see the verdicts."


def _scaling(summary: xr.Dataset) -> str:
    """The paper's main claim is about Adjacent-BAI, so other algorithms' rows are left out."""
    settings = summary["theorem"].isin(["2", "1 and 2"]).any("arm_set").values
    if summary.sizes["arm_set"] < 2 or not settings.any() or not is_settled(summary).any():
        return ""
    codes = summary["scaling_outcome"].values[settings]
    outcomes = Counter(SCALING_OUTCOMES[code] for code in codes)
    tested = ~np.isin(codes, UNTESTED)
    left_out = left_out_arm_sets(summary["arm_set"].values, summary["scaling_exclusion"].values[:, settings])
    verdicts = "; ".join(
        f"{outcome[0].lower()}{outcome[1:]} ({count} of {counted(len(codes), 'setting')})"
        for outcome, count in outcomes.most_common()
    )
    if not tested.any():
        return (
            "The scaling with H_Adjacent was not tested: that needs settled constants for two arm sets that "
            f"meet Theorem 2's assumptions and differ in H_Adjacent/H_G.{left_out}"
        )
    adjacent, g = (span(summary[name].values[settings][tested]) for name in ("spread_adjacent", "spread_g"))
    return (
        f"Across arm sets, for Adjacent-BAI: {verdicts}. Its constant varies by a factor of {adjacent} in "
        f"units of H_Adjacent, and of {g} in units of H_G = d/Δ². On the tight mean without drift the "
        "constant is 1/2 by construction, so the drifting environments are the real test."
        + (left_out and f" Some arm sets are missing from one setting or more.{left_out}")
    )


def _thin_edges(results: xr.Dataset) -> str:
    labels = results["arm_set"].values[labels_with(results["thin_edges"], "arm_set")].tolist()
    if not labels:
        return ""
    return (
        f"H rests on hair-thin edges in {counted(len(labels), 'arm set')}, such as {labels[0]!r}. If these "
        "are errors that the digits do not show, give the arm set a `tolerance` above them."
    )


def _cells(results: xr.Dataset) -> str:
    status = statuses(results)
    saved = xr.where(status == "pending", results.get("trials", 0), 0).values
    counts = Counter(np.where(saved > 0, "begun", status).ravel().tolist())
    meanings = {
        "done": "done",
        "capped": "stopped by `max` or `seconds` before the precision was reached (see `note`)",
        "infeasible": "infeasible",
        "failed": "failed",
        "damaged": "left out because their stored numbers are not valid",
        "begun": f"begun, with {saved.sum():,} trials so far",
        "pending": "not run yet",
    }
    tally = ", ".join(f"{counts[name]:,} {text}" for name, text in meanings.items() if counts[name])
    measured = status.isin(FINISHED) & np.isfinite(results["log_error_low"])
    estimated = results["log_error"].values[measured.values]
    reach = f" The smallest error measured is {probability(estimated.min())}." if len(estimated) else ""
    return f"Cells: {tally}.{reach}"
