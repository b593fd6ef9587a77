"""What a study found, in plain words."""

from collections import Counter

import numpy as np
import xarray as xr

from adjbai.core.bounds import LOWER_BOUND_CONSTANT, UPPER_BOUND_CONSTANT
from adjbai.core.study.fit import settled
from adjbai.core.study.one_revision import has_several_revisions

EXPLANATION = (
    "The chance of picking a wrong arm falls like exp(−c·T/H), where T is the number of rounds and H is the "
    "difficulty H_Adjacent of the arm set at the gap Δ between the two best arms. A larger constant c is "
    "better. The paper proves c ≥ 1/36 for Adjacent-BAI (Theorem 2), and c ≤ 4 for any algorithm on its hard "
    "pair of environments (Theorem 1)."
)


def findings(results: xr.Dataset, summary: xr.Dataset) -> list[str]:
    """A few sentences, the most important first."""
    parts = (
        _violations(summary),
        _revisions(results),
        _theorem_2(summary),
        _theorem_1(summary),
        _others(summary),
    )
    return [
        part
        for part in (*parts, _unsettled(summary), _scaling(summary), _thin_edges(results), _cells(results))
        if part
    ]


def _settled(summary: xr.Dataset) -> np.ndarray:
    return settled(summary["constant"], summary["constant_low"], summary["constant_high"]).values


def _span(values: np.ndarray) -> str:
    low, high = f"{values.min():.3g}", f"{values.max():.3g}"
    return low if low == high else f"{low} to {high}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _violations(summary: xr.Dataset) -> str:
    rows = int((summary["bounds"] == "violated").sum())
    return f"A bound of the paper is VIOLATED in {counted(rows, 'row')}; see the verdicts." if rows else ""


def _revisions(results: xr.Dataset) -> str:
    if not has_several_revisions(results):
        return ""
    return (
        "These cells are of several revisions. Each row is fitted on its newest, and only arm sets of the "
        "newest are compared. A run that lists the older cells computes them anew."
    )


def _against(summary: xr.Dataset, bound: str, usual: float, sentence: str, name: str) -> str:
    """The settled constants of the rows that a theorem speaks of, as multiples of its constant."""
    rows = _settled(summary) & summary[bound].notnull().values
    if not rows.any():
        return ""
    constants, limits = summary["constant"].values[rows], summary[bound].values[rows]
    adjusted = "" if np.allclose(limits, usual) else ", adjusted for each row's noise and norms"
    ratios = f"{_span(constants / limits)} times {name}{adjusted}"
    return f"{sentence} {_span(constants)} ({counted(len(constants), 'row')}), which is {ratios}."


def _theorem_2(summary: xr.Dataset) -> str:
    opening, name = "Adjacent-BAI's constant is", "the 1/36 that Theorem 2 guarantees"
    return _against(summary, "guaranteed_constant", UPPER_BOUND_CONSTANT, opening, name)


def _theorem_1(summary: xr.Dataset) -> str:
    opening, name = "On the hard pair the constant is", "the 4 that Theorem 1 allows"
    return _against(summary, "ceiling_constant", LOWER_BOUND_CONSTANT, opening, name)


def _others(summary: xr.Dataset) -> str:
    constants = summary["constant"].values[_settled(summary) & (summary["theorem"] == "none").values]
    if not len(constants):
        return ""
    rows = counted(len(constants), "row")
    return f"Where neither theorem applies, the constant is {_span(constants)} ({rows})."


def _unsettled(summary: xr.Dataset) -> str:
    if summary["constant"].isnull().all():
        return "No constant could be fitted yet; each row's verdict says what is missing."
    rows = int((~_settled(summary)).sum())
    return (
        f"The constant is missing or too uncertain to quote in {counted(rows, 'row')}; see the verdicts."
        * (rows > 0)
    )


def _scaling(summary: xr.Dataset) -> str:
    """The paper's main claim is about Adjacent-BAI, so other algorithms' rows are left out."""
    is_adjacent_bai = summary["theorem"].isin(["2", "1 and 2"]).any("arm_set")
    tested = is_adjacent_bai.transpose(*summary["scaling"].dims).values & summary["spread_g"].notnull().values
    outcomes = Counter(str(text).partition(":")[0] for text in summary["scaling"].values[tested])
    if not outcomes.keys() - {"Not tested"}:
        return ""
    verdicts = "; ".join(
        f"{outcome[0].lower()}{outcome[1:]} ({count} of {outcomes.total()} settings)"
        for outcome, count in outcomes.most_common()
    )
    return (
        f"Across arm sets, for Adjacent-BAI, {verdicts}. Its constant varies by a factor of "
        f"{_span(summary['spread_adjacent'].values[tested])} in units of H_Adjacent, and of "
        f"{_span(summary['spread_g'].values[tested])} in units of H_G = d/Δ². On the tight mean without "
        "drift this holds by construction, so the drifting environments are the real test."
    )


def _thin_edges(results: xr.Dataset) -> str:
    thin = results["thin_edges"].any([name for name in results["thin_edges"].dims if name != "arm_set"])
    labels = results["arm_set"].values[thin.values].tolist()
    if not labels:
        return ""
    return (
        f"H rests on hair-thin edges in {counted(len(labels), 'arm set')}, such as {labels[0]!r}. If the "
        "numbers were rounded, give the arm set a `tolerance` (1e-6 for six decimals)."
    )


def _cells(results: xr.Dataset) -> str:
    statuses = Counter(results["status"].values.ravel().tolist())
    meanings = {
        "done": "done",
        "capped": "stopped by the trial cap before the precision was reached",
        "infeasible": "infeasible",
        "failed": "failed",
        "pending": "not run yet",
    }
    tally = ", ".join(f"{statuses[status]:,} {text}" for status, text in meanings.items() if statuses[status])
    estimated = results["log_error"].values[np.isfinite(results["log_error_low"].values)]
    reach = f" The smallest error measured is {probability(estimated.min())}." if len(estimated) else ""
    return f"Cells: {tally}.{reach}"


def probability(log_value: float) -> str:
    """exp(``log_value``) with two digits, also where that is too small for a float."""
    if not log_value < -700 or np.isinf(log_value):
        return f"{np.exp(log_value):.2g}"
    power = np.floor(log_value / np.log(10) + 0.002)
    return f"{np.exp(log_value - power * np.log(10)):.1f}e{power:.0f}"
