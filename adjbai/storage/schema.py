"""Every variable of the store, declared once. The writer, the reader and the manual's tables follow it.

A release may add variables and groups here without a new format. A store that lacks one reads as if it held
the fill value, and a release that does not know one reads the store but refuses to write to it.
"""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from adjbai.core.revisions import NO_REVISION
from adjbai.core.study.fitting.summary import ROW_DIMENSIONS
from adjbai.core.study.grid import DIMENSIONS

FORMAT_VERSION = 2
FORMAT_ATTRIBUTE = "adjbai_format_version"

RESULTS, PROGRESS, ARM_SETS, SUMMARY = "", "progress", "arm_sets", "summary"  # the groups
SUPERSEDED, SUPERSEDED_ARM_SETS = "superseded", "superseded_arm_sets"
MANIFEST = "manifest"  # a group without variables, whose attributes describe the snapshot

STATUSES = ("pending", "done", "capped", "infeasible", "failed")

Key = tuple[str, int, float, str, str]  # a cell's label on each dimension
CellValues = dict[str, Any]  # some of a cell's variables


class Variable(NamedTuple):
    fill: Any  # the value where there is none yet, which also gives the type
    description: str
    dimensions: tuple[str, ...] = DIMENSIONS

    def filled(self, sizes: Mapping[Any, int]) -> xr.Variable:
        """The variable with its fill value everywhere."""
        shape = [sizes[dimension] for dimension in self.dimensions]
        values = np.full(shape, self.fill, object if isinstance(self.fill, str) else None)
        return xr.Variable(self.dimensions, values, {"description": self.description})


CELL_VARIABLES = {
    "error": Variable(
        math.nan, "estimated probability of recommending an arm that is not within epsilon of the best"
    ),
    "log_error": Variable(math.nan, "its natural logarithm; −inf when no error was seen"),
    "log_error_low": Variable(math.nan, "lower end of the 95% interval of log_error"),
    "log_error_high": Variable(math.nan, "upper end; the bound to quote when no error was seen"),
    "regret": Variable(math.nan, "the mean simple regret; NaN where the method does not estimate it"),
    "regret_low": Variable(math.nan, "lower end of its 95% interval"),
    "regret_high": Variable(math.nan, "upper end"),
    "rounds": Variable(math.nan, "the mean number of rounds that a trial used"),
    "rounds_low": Variable(math.nan, "lower end of its 95% interval"),
    "rounds_high": Variable(math.nan, "upper end"),
    "rounds_median": Variable(math.nan, "the median of the rounds, to 0.5%"),
    "stopped": Variable(math.nan, "the share of the trials that stopped before the cap T"),
    "best_arm": Variable("", "the name of the best arm, or of the best candidate"),
    "sequence": Variable(
        "", "under an adversary, its sequence of most errors as JSON, which sequence_of reads"
    ),
    "trials": Variable(0, "trials run"),
    "failures": Variable(
        0, "trials that ended in an error; under importance sampling or annealing, most or all"
    ),
    "method": Variable("", "plain, importance or annealing"),
    "status": Variable("pending", f"one of {', '.join(STATUSES)}"),
    "note": Variable(
        "",
        "why the cell is infeasible or failed, why annealing gives no interval or was not used, "
        "or that T cut trials short",
    ),
    "revision": Variable(NO_REVISION, "the revision of the code that computed it; −1 if no study lists it"),
    "in_study": Variable(True, "whether the last study lists it; true for all until a run records it"),
    "gap": Variable(math.nan, "the real min-gap"),
    "complexity": Variable(math.nan, "H_Adjacent at that gap"),
    "complexity_g": Variable(math.nan, "H_G at that gap"),
    "stationary_complexity": Variable(math.nan, "the complexity of Eq. 47, for the mean of θ"),
    "span_dimension": Variable(0, "the dimension of the arms' span; 0 where it was not recorded"),
    "neighbours": Variable(0, "arms adjacent to the best arm"),
    "theta_norm": Variable(math.nan, "the largest norm of θ over the rounds"),
    "within_assumptions": Variable(False, "whether Theorem 2's assumptions hold"),
    "departures": Variable("", "what the cell has beyond the paper's setting, such as candidates or offsets"),
    "thin_edges": Variable(False, "whether H_Adjacent rests on hair-thin edges of the hull"),
    "rounding_ratio": Variable(math.nan, "the ratio in Eq. 36, where the algorithm rounds one design"),
    "log_upper_bound": Variable(math.nan, "Theorem 2's bound on log_error; NaN where it does not apply"),
    "guaranteed_constant": Variable(math.nan, "Theorem 2's constant at the cell's noise and norms"),
    "log_lower_bound": Variable(math.nan, "Theorem 1's bound on log_error; NaN where it does not apply"),
    "ceiling_constant": Variable(math.nan, "Theorem 1's constant at the cell's noise"),
    "predicted_constant": Variable(math.nan, "the large-deviation constant, for non-adaptive algorithms"),
    "may_stop": Variable(False, "whether the algorithm has a stop_risk or a `stop` method"),
    "nominal_risk": Variable(math.nan, "the algorithm's stop_risk; NaN if it has none"),
    "least_rounds": Variable(math.nan, "the lower bound on rounds at that risk, if θ stayed at its mean"),
    "least_slope": Variable(
        math.nan, "that bound's slope against ln(1/risk); NaN unless the noise is normal"
    ),
    "bias": Variable(math.nan, "the most by which an adversary's drift alone shrank the best arm's lead"),
    "search_spread": Variable(
        math.nan, "how far its three best starts disagree; inf if it has too few, and NaN if it needs none"
    ),
    "search_seconds": Variable(math.nan, "the seconds that those starts were given"),
}

PROGRESS_VARIABLES = {
    "progress": Variable("", "the cell's tallies as JSON, from which a later run resumes"),
    "search": Variable("", "in one cell of a row, the adversary's search as JSON, which later runs continue"),
}

SUPERSEDED_DIMENSIONS = ("revision", *DIMENSIONS)
SUPERSEDED_VARIABLES = {
    name: variable._replace(dimensions=SUPERSEDED_DIMENSIONS)
    for name, variable in (CELL_VARIABLES | PROGRESS_VARIABLES).items()
    if name not in ("revision", "in_study")
}


def _of_row(fill: Any, description: str) -> Variable:
    return Variable(fill, description, ROW_DIMENSIONS)


def _across_arm_sets(fill: Any, description: str) -> Variable:
    return Variable(fill, description, tuple(name for name in ROW_DIMENSIONS if name != "arm_set"))


SUMMARY_VARIABLES = {
    "constant": _of_row(math.nan, "the fitted c in exp(−c·T/H); NaN with too few points"),
    "constant_low": _of_row(math.nan, "lower end of its 95% interval"),
    "constant_high": _of_row(math.nan, "upper end"),
    "stationary_constant": _of_row(
        math.nan, "the constant with stationary_complexity in place of H_Adjacent"
    ),
    "decay": _of_row("", "how the error falls with T: exponential, power or none; empty if it is not known"),
    "predicted_constant": _of_row(math.nan, "the large-deviation constant at the largest budget"),
    "guaranteed_constant": _of_row(math.nan, "Theorem 2's constant at the row's noise and norms"),
    "ceiling_constant": _of_row(math.nan, "Theorem 1's constant at the row's noise"),
    "stops": _of_row(False, "whether T is only a cap, so that the row has no constant"),
    "rounds_slope": _of_row(
        math.nan, "the slope of the mean rounds against ln(1/risk), if stop_risk is swept"
    ),
    "rounds_slope_low": _of_row(math.nan, "lower end of its 95% interval"),
    "rounds_slope_high": _of_row(math.nan, "upper end"),
    "least_slope": _of_row(math.nan, "the slope of the lower bound on the rounds"),
    "in_papers_setting": _of_row(True, "whether no cell of the row has `departures`"),
    "always_errs": _of_row(False, "whether an adversary's drift alone makes it err at the largest budget"),
    "search_spread": _of_row(
        math.nan, "how far an adversary's best starts disagree; above 0.05, constant_low is 0"
    ),
    "listed": _of_row(True, "whether some study has listed a cell of the row"),
    "points": _of_row(0, "budgets that the fit used"),
    "revision": _of_row(NO_REVISION, "the revision of the cells that were fitted; −1 if it is not known"),
    "theorem": _of_row("none", "which theorems apply: 1, 2, 1 and 2, or none"),
    "bounds": _of_row("none", "where the errors lie against them: inside, undecided, violated or none"),
    "verdict": _of_row("", "what the row shows, in words"),
    "scaling_exclusion": _of_row("", "why the comparison across arm sets leaves the row out, if it does"),
    "spread_adjacent": _across_arm_sets(math.nan, "the largest constant over the smallest, under H_Adjacent"),
    "spread_g": _across_arm_sets(math.nan, "the same under H_G"),
    "scaling_outcome": _across_arm_sets(
        "", "which complexity explains the exponent: adjacent, g or neither; or too few or too alike to tell"
    ),
    "scaling": _across_arm_sets("", "the same in words"),
}

# Arm sets differ in size, so they lie end to end along `entry`, `arm` and `edge`, in the order of `arm_set`.
# A set with candidates of its own has their hull, so its `is_vertex` and `representative` mean nothing.
ARM_SET_VARIABLES = {
    "arm_count": Variable(0, "K", ("arm_set",)),
    "dimension": Variable(0, "d", ("arm_set",)),
    "candidate_count": Variable(0, "candidates; 0 where they are the arms", ("arm_set",)),
    "edge_count": Variable(0, "edges of the convex hull", ("arm_set",)),
    "revision": Variable(0, "the revision of the code that computed the hull and designs", ("arm_set",)),
    "rounding": Variable("", "the digits to which the numbers look rounded, if they do", ("arm_set",)),
    "tolerance": Variable(
        0.0, "the largest error allowed for, as a share of its column's range", ("arm_set",)
    ),
    "notes": Variable("", "how the arms were read and what was dropped, as a JSON list", ("arm_set",)),
    "arms": Variable(math.nan, "the K × d numbers, row by row", ("entry",)),
    "names": Variable("", "the arm's name", ("arm",)),
    "is_vertex": Variable(False, "whether the arm is a vertex of the hull", ("arm",)),
    "representative": Variable(0, "the row of the arm's first copy", ("arm",)),
    "noise_scales": Variable(1.0, "the factor on the arm's noise", ("arm",)),
    "candidates": Variable(math.nan, "the candidates' numbers, row by row", ("candidate_entry",)),
    "candidate_names": Variable("", "the candidate's name", ("candidate",)),
    "candidate_is_vertex": Variable(False, "whether the candidate is a vertex of the hull", ("candidate",)),
    "candidate_representative": Variable(0, "the row of the candidate's first copy", ("candidate",)),
    "edges": Variable(0, "the rows of the edge's two candidates", ("edge", "end")),
    "thin": Variable(False, "whether the edge is hair-thin", ("edge",)),
    "weights": Variable(
        math.nan, "the design's share for the arm; NaN where the design was not needed", ("design", "arm")
    ),
    "value": Variable(math.nan, "the design's worst variance", ("arm_set", "design")),
    "lower_bound": Variable(math.nan, "no design has a worst variance below this", ("arm_set", "design")),
}

GROUPS = {
    RESULTS: CELL_VARIABLES,
    PROGRESS: PROGRESS_VARIABLES,
    SUMMARY: SUMMARY_VARIABLES,
    ARM_SETS: ARM_SET_VARIABLES,
    SUPERSEDED: SUPERSEDED_VARIABLES,
    SUPERSEDED_ARM_SETS: ARM_SET_VARIABLES,
}


def json_attribute(value: Any) -> str:
    """The same text for equal values, so that a run which changes nothing also writes nothing."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def described(dataset: xr.Dataset, group: str) -> xr.Dataset:
    """With each variable's description attached. A variable that is not declared raises ``KeyError``."""
    declared = GROUPS[group]
    return dataset.assign(
        {name: one.assign_attrs(description=declared[str(name)].description) for name, one in dataset.items()}
    )
