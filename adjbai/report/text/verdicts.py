"""What a row's results and the test across arm sets show, in words."""

import math
from collections.abc import Iterator

import numpy as np

from adjbai.core.bounds import LOWER_BOUND_CONSTANT, UPPER_BOUND_CONSTANT
from adjbai.core.errors import listed
from adjbai.core.limits import MAX_BUDGET
from adjbai.core.study.fitting.fit import LEAST_POINTS, WANTED_PRECISION, precise, settled
from adjbai.core.study.fitting.row import Row
from adjbai.core.study.fitting.scaling import UNTESTED, Spread
from adjbai.report.notation import as_fraction, differs, interval

_MOST_NAMED = 20  # arm sets in one sentence; the summary's `scaling_exclusion` has them all
_LONGER_SEARCH = 4  # times the seconds is enough for larger starts, and not only for more
_STATUSES = {
    "failed": "failed",
    "infeasible": "infeasible",
    "damaged": "the stored numbers are not valid",
    "older": "of an older revision",
    "pending": "not finished yet",
}
_VIOLATIONS = {"1": "below Theorem 1's lower bound", "2": "above Theorem 2's upper bound"}
SCALING_OUTCOMES = {
    **dict.fromkeys(UNTESTED, "Not tested"),
    "adjacent": "The exponent scales with 1/H_Adjacent, not with 1/H_G",
    "g": "The exponent scales with 1/H_G, not with 1/H_Adjacent",
    "neither": "Neither complexity clearly explains the exponent",
}


def verdict(row: Row, constant: float, low: float, high: float, decay: str) -> str:
    if not len(row.T):
        reasons = dict.fromkeys(note or _STATUSES[status] for status, note in reversed(row.missing.values()))
        return f"No result: {listed(reasons, most=2)}"
    sentences = [_theorems(row), _cells(row)]
    if row.always_errs:
        sentences.append(_always_errs(row))
    elif row.has_weak_search:
        sentences.append(_weak_search(row, constant))
    elif decay == "power":
        sentences.append(
            f"No constant: at these budgets the error falls as a power of T, about T^−{row.power:.2g}."
        )
    elif decay == "none":
        sentences.append(f"No constant: the error is not seen to fall with T. {_last_error(row)}")
    elif math.isnan(constant):
        sentences.append(_missing_points(row))
    elif settled(constant, low, high):
        if not row.departures[-1]:  # the paper's constants mean nothing outside its setting
            sentences.append(multiples(constant, row.guaranteed, row.ceiling))
        if row.needs_deep_points and not precise(constant, low, high):
            ends = interval(low, high, "and")
            sentences.append(f"It lies between {ends}, so it is not yet known to ±{WANTED_PRECISION:.0%}.")
            sentences.append(_advice(row))
    elif low > 0 or row.is_seen_to_fall:
        sentences.append(f"These budgets leave the constant unsettled, between {interval(low, high, 'and')}.")
        sentences.append(_advice(row))
    else:
        sentences.append("The error is not seen to fall with T.")
    if (high < row.guaranteed or low > row.ceiling) and not row.violations:
        sentences.append("At this rate the error would cross the bound at a larger T.")
    return " ".join(filter(None, [*sentences, *_left_out(row)]))


def stopping_row_verdict(row: Row, of_rounds: str) -> str:
    """Theorem 1 holds for a rule that stops too, so its check stays."""
    bounds = [_theorems(row), _cells(row)] if row.theorem != "none" else []
    attack = [_always_errs(row)] if row.always_errs else []
    if row.has_weak_search:
        attack = [_weak_search(row, math.nan)]
    return " ".join([of_rounds, *attack, *bounds, *_without_result(row)])


def _always_errs(row: Row) -> str:
    return (
        f"Always errs: drift alone shrinks the best arm's lead by {row.bias[-1]:.2g}, and the gap is "
        f"{row.gap[-1]:.2g}. {_last_error(row)} `adjbai.sequence_of` gives the sequence."
    )


def _weak_search(row: Row, constant: float) -> str:
    spread, seconds = row.spread_of_starts, np.nanmin(row.search_seconds)
    cause = (
        f"its best starts differ by {spread:.0%}" if spread < math.inf else "it has too few starts to compare"
    )
    subject = "These errors are" if math.isnan(constant) else f"The constant {constant:.3g} is"
    return (
        f"{subject} unsettled: the adversary may have missed a far worse sequence, since {cause}. Raise the "
        f"environment's `seconds` from {seconds:g} to {_LONGER_SEARCH * seconds:g} to continue the search."
    )


def _theorems(row: Row) -> str:
    if row.theorem == "none":
        reason = f", since the paper's setting has no {row.departures[-1]}" if row.departures[-1] else ""
        return f"Neither theorem speaks of this row{reason.replace(' and ', ' or ')}."
    text = f"Theorem {row.theorem} applies" if len(row.theorem) == 1 else f"Theorems {row.theorem} apply"
    covered = ~np.isnan(row.log_upper_bound)
    if differs(row.guaranteed, UPPER_BOUND_CONSTANT):
        text += (
            ". The noise or a norm is above 1, so Theorem 2's bound is widened as Lemma 9 allows, and it "
            f"guarantees {as_fraction(row.guaranteed)} in place of 1/36"
        )
    elif covered.any() and row.within_assumptions[covered].all():
        text += ", and Theorem 2's assumptions hold"
    elif covered.any():
        text += ". The noise or a norm is above 1, so Theorem 2's bound is taken from Lemma 9"
    if differs(row.ceiling, LOWER_BOUND_CONSTANT):
        text += f". At this noise, Theorem 1 allows {row.ceiling:.3g} in place of 4"
    return f"{text}."


def _cells(row: Row) -> str:
    if row.theorem == "none":
        return ""
    if row.violations:
        places = (f"{_VIOLATIONS[one]} at T = {listed(budgets)}" for one, budgets in row.violations.items())
        return f"VIOLATED: the error is {' and '.join(places)}."
    cells = int((~np.isnan(row.log_upper_bound) | ~np.isnan(row.log_lower_bound)).sum())
    if row.undecided:
        return f"No cell is seen to lie outside the bounds, but {row.undecided} of {cells} cannot be decided."
    if row.theorem == "2" and not (row.log_upper_bound < 0).any():
        return "Every cell lies inside the bound, which is above 1 at these budgets and so says nothing yet."
    return f"Every cell lies inside the bounds ({cells} checked)."


def multiples(constant: float, guaranteed: float = math.nan, ceiling: float = math.nan) -> str:
    """Compares with a row's own bounds where they are adjusted, and with the paper's otherwise."""
    guaranteed = guaranteed if differs(guaranteed, UPPER_BOUND_CONSTANT) else UPPER_BOUND_CONSTANT
    ceiling = ceiling if differs(ceiling, LOWER_BOUND_CONSTANT) else LOWER_BOUND_CONSTANT
    return (
        f"The constant {constant:.3g} is {constant / guaranteed:.3g} times {as_fraction(guaranteed)} and "
        f"{constant / ceiling:.3g} times {ceiling:.3g}."
    )


def _left_out(row: Row) -> Iterator[str]:
    if len(row.untrusted):
        yield f"Left out (annealing gives no interval; see the cell's note): T = {listed(row.untrusted)}."
    if len(row.not_annealed):
        yield f"Left out (annealing was not possible; see the cell's note): T = {listed(row.not_annealed)}."
    yield from _without_result(row)


def _without_result(row: Row) -> Iterator[str]:
    for status, meaning in _STATUSES.items():
        cells = {budget: note for budget, (its_status, note) in row.missing.items() if its_status == status}
        if cells:
            note = next(iter(cells.values()))
            yield f"Left out ({meaning}): T = {listed(cells)}{f' ({note})' if note else ''}."


def _missing_points(row: Row) -> str:
    points = row.is_point.sum()
    if points >= LEAST_POINTS:
        return "No constant: T/H is the same at every point, so there is no slope to fit."
    return f"No constant: {points} of the {LEAST_POINTS} points needed. {_advice(row)}"


def _last_error(row: Row) -> str:
    return f"The error is still {math.exp(row.log_error[-1]):.2g} at T = {row.T[-1]:,.0f}."


def _advice(row: Row) -> str:
    wanted = row.suggested_budgets()
    if not wanted and row.is_too_common[-1]:
        return _last_error(row)
    if wanted and wanted[0] > MAX_BUDGET:
        return f"More points would need T near {wanted[0]:.2g}, which is above the limit of {MAX_BUDGET:.0e}."
    if wanted and wanted[-1] < 1:
        return "The error falls too fast to be followed in whole rounds."
    budgets = {math.ceil(budget) for budget in wanted if budget <= MAX_BUDGET} - {*row.T, *row.missing}
    if not budgets:
        return "Run more trials."
    cost = " Errors that rare need annealing, or about 10⁷ plain trials." if row.needs_many_trials else ""
    return f"Add T = {listed(sorted(budgets))}.{cost}"


def left_out_arm_sets(labels: np.ndarray, exclusions: np.ndarray) -> str:
    """Names the arm sets that have each reason. ``exclusions`` has a row for each label."""
    sentences = []
    for reason in sorted(set(exclusions.flat) - {""}):
        named = labels[(exclusions == reason).reshape(len(labels), -1).any(axis=1)].tolist()
        sentences.append(f" Left out ({reason}): {listed(named, _MOST_NAMED, repr)}.")
    return "".join(sentences)


def scaling_verdict(spread: Spread) -> str:
    outcome = SCALING_OUTCOMES[spread.outcome]
    if spread.outcome == "too few":
        return f"{outcome}: it needs settled constants for two arm sets within Theorem 2's assumptions."
    why = " these arm sets have nearly the same H_Adjacent/H_G;" if spread.outcome == "too alike" else ""
    return (
        f"{outcome}:{why} across {spread.arm_sets} arm sets the constant varies by a factor of "
        f"{spread.adjacent:.3g} under H_Adjacent and of {spread.g:.3g} under H_G."
    )
