"""Every variable of the store, declared once. The writer, the reader and the manual's tables follow it."""

import math
from typing import Any, NamedTuple

FORMAT_VERSION = 1
FORMAT_ATTRIBUTE = "adjbai_format_version"

RESULTS, PROGRESS, ARM_SETS, SUMMARY = "", "progress", "arm_sets", "summary"  # the groups

STATUSES = ("pending", "done", "capped", "infeasible", "failed")

Key = tuple[str, int, float, str, str]  # a cell's label on each dimension
Row = dict[str, Any]  # some of a cell's variables


class Variable(NamedTuple):
    fill: Any  # the value before the cell has run, which also gives the type
    description: str


CELL_VARIABLES = {
    "error": Variable(math.nan, "estimated probability of recommending an arm that is not the best"),
    "log_error": Variable(math.nan, "its natural logarithm; −inf when no error was seen"),
    "log_error_low": Variable(math.nan, "lower end of the 95% interval of log_error"),
    "log_error_high": Variable(math.nan, "upper end; the bound to quote when no error was seen"),
    "trials": Variable(0, "trials run"),
    "failures": Variable(0, "trials that ended in an error; under importance sampling, most of them"),
    "method": Variable("", "plain or importance"),
    "status": Variable("pending", f"one of {', '.join(STATUSES)}"),
    "note": Variable("", "why the cell is infeasible or failed"),
    "gap": Variable(math.nan, "the real min-gap"),
    "complexity": Variable(math.nan, "H_Adjacent at that gap"),
    "complexity_g": Variable(math.nan, "H_G at that gap"),
    "neighbours": Variable(0, "arms adjacent to the best arm"),
    "theta_norm": Variable(math.nan, "the largest norm of θ over the rounds"),
    "within_assumptions": Variable(False, "whether Theorem 2's assumptions hold"),
    "thin_edges": Variable(False, "whether H_Adjacent rests on hair-thin edges of the hull"),
    "rounding_ratio": Variable(math.nan, "the ratio in Eq. 36, where the algorithm rounds one design"),
    "log_upper_bound": Variable(math.nan, "Theorem 2's bound on log_error; NaN where it does not apply"),
    "guaranteed_constant": Variable(math.nan, "Theorem 2's constant at the cell's noise and norms"),
    "log_lower_bound": Variable(math.nan, "Theorem 1's bound on log_error; NaN where it does not apply"),
    "ceiling_constant": Variable(math.nan, "Theorem 1's constant at the cell's noise"),
    "predicted_constant": Variable(math.nan, "the large-deviation constant, for non-adaptive algorithms"),
}

PROGRESS_VARIABLES = {"progress": Variable("", "the cell's tallies as JSON, from which a later run resumes")}

# Arm sets differ in size, so they lie end to end along `entry`, `arm` and `edge`, in the order of `arm_set`.
ARM_SET_VARIABLES = {
    "arm_count": (("arm_set",), "K"),
    "dimension": (("arm_set",), "d"),
    "edge_count": (("arm_set",), "edges of the convex hull"),
    "arms": (("entry",), "the K × d numbers, row by row"),
    "names": (("arm",), "the arm's name"),
    "is_vertex": (("arm",), "whether the arm is a vertex of the hull"),
    "representative": (("arm",), "the row of the arm's first copy"),
    "edges": (("edge", "end"), "the rows of the edge's two arms"),
    "thin": (("edge",), "whether the edge is hair-thin"),
    "weights": (("design", "arm"), "the design's share for the arm; NaN where the design was not needed"),
    "value": (("arm_set", "design"), "the design's worst variance"),
    "lower_bound": (("arm_set", "design"), "no design has a worst variance below this"),
}
