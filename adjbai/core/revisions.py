"""The changes to what a study computes, which decide the stored cells that an upgrade computes anew.

Each cell records the revision of the code that computed it. It is outdated if a later change selects it, and
a run then sets it aside. A change selects only the cells that now estimate something else, or whose estimate
could be wrong. Other random numbers are no reason to drop a finished cell.

To record a change, add one line to ``CHANGES`` with the next number. A line is never removed. Code that gives
other random numbers or other tallies needs a line too, with ``no_cell``, because a cell that is not finished
goes on only under the revision that began it.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from adjbai.core.component import PLUG_IN, Component

NO_REVISION = -1  # of a cell that no run has taken up


class Cells(NamedTuple):
    """What a change can select by. Each field is one value, or an array with a value for each cell."""

    algorithm: Any  # PLUG_IN, or a name in the catalogue's ALGORITHMS, where "static" stands for its presets
    kind: Any  # of environment, or PLUG_IN
    design: Any = ""  # of a static algorithm
    noise_kind: Any = ""
    # The others are variables of the store.
    method: Any = ""
    trials: Any = 0
    failures: Any = 0
    gap: Any = math.nan
    predicted_constant: Any = math.nan


class Change(NamedTuple):
    revision: int  # the first that computes these cells as they are computed today
    reason: str  # for the user
    selects: Callable[[Cells], Any]
    of_hulls: bool = False  # whether every hull and design is outdated too


def every_cell(cells: Cells) -> bool:
    return True


def no_cell(cells: Cells) -> bool:
    return False


def of_algorithms(*names: str) -> Callable[[Cells], Any]:
    return lambda cells: np.isin(cells.algorithm, names)


def _oracle_under_worst_drift(cells: Cells) -> Any:
    return (cells.algorithm == "static") & (cells.design == "oracle") & (cells.kind == "worst-drift")


def _predicted_for_drifting_coins(cells: Cells) -> Any:
    """Importance sampling rested on the same prediction. Plain trials that had none were right."""
    drifts = ~np.isin(cells.kind, ("stationary", "random"))
    return (cells.noise_kind == "bernoulli") & drifts & ~np.isnan(cells.predicted_constant)


def _predicted_at_a_tiny_gap(cells: Cells) -> Any:
    return (cells.gap < 1e-6) & ~np.isnan(cells.predicted_constant)


def _with_a_wrong_beta_quantile(cells: Cells) -> Any:
    return (cells.method == "plain") & np.isin(cells.failures, (999, 1000)) & (cells.trials > 10**8)


def _after_a_search(cells: Cells) -> Any:
    """The cells of an adversary that have an exact constant need no search."""
    return (cells.kind == "adversary") & np.isnan(cells.predicted_constant)


_HALVING_BY_RHO = "peace-xy", "p1-peace", "mixed-peace"
_OTHERS_WITH_OWN_DESIGNS = "p1-rage", "od-linbai", "gse", "adjacent-p1", "successive-rejects"

CHANGES = [
    Change(1, "ties are broken otherwise", of_algorithms(*_HALVING_BY_RHO, *_OTHERS_WITH_OWN_DESIGNS)),
    Change(100, "the designs and the tight mean are now canonical", every_cell, of_hulls=True),
    Change(200, "halving now needs a ρ strictly below half", of_algorithms(*_HALVING_BY_RHO)),
    Change(200, "the oracle's worst drift could be too mild", _oracle_under_worst_drift),
    Change(200, "annealing could come out too low", lambda cells: cells.method == "annealing"),
    Change(200, "the exact constant of drifting 0/1 rewards could be too low", _predicted_for_drifting_coins),
    Change(200, "the exact constant lost its digits at tiny gaps", _predicted_at_a_tiny_gap),
    Change(200, "an interval was wrong", _with_a_wrong_beta_quantile),
    Change(201, "adjacent-p1 now plays otherwise", of_algorithms("adjacent-p1")),
    Change(300, "the random numbers differ", no_cell),
    Change(301, "annealing could miss a way to err", lambda cells: cells.method == "annealing"),
    Change(301, "a compiled plug-in could differ from its Python", of_algorithms(PLUG_IN)),
    Change(301, "the adversary could miss the worst sequence", _after_a_search),
]

# Before this revision, the designs of arms with rounded numbers could break ties that the exact arms have.
ROUNDED_ARMS_REVISION = 200
_FIRST_SEARCH_REVISION = 200


def current_revision() -> int:
    """The revision of this code."""
    return max(change.revision for change in CHANGES)


def hull_revision(under: float = math.inf) -> int:
    """The oldest revision whose hulls and designs hold today, or held under an earlier revision."""
    of_hulls = [change.revision for change in CHANGES if change.of_hulls]
    return max((revision for revision in of_hulls if revision <= under), default=0)


def search_revision(algorithm: Component, kind: Component) -> int:
    """The oldest revision whose adversary's search still holds, so that a row keeps one set of attacks."""
    row = Cells(name_in(algorithm.meaning), name_in(kind.meaning), algorithm.options.get("design", ""))
    return max([_FIRST_SEARCH_REVISION, *(change.revision for change in CHANGES if change.selects(row))])


def name_in(meaning: Mapping[str, Any]) -> str:
    """The name by which a change knows an algorithm or environment of this meaning."""
    return PLUG_IN if PLUG_IN in meaning else meaning.get("name", "")
