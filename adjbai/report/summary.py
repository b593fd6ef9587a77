"""A study's summary: the fitted numbers with their verdicts."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from adjbai.core.study.fitting.summary import ROW_DIMENSIONS, fit_rounds, fit_rows, with_all_dimensions
from adjbai.core.study.labels import meanings_of
from adjbai.report.text.stopping import assumed_noise, stopping_verdict
from adjbai.report.text.verdicts import left_out_arm_sets, scaling_verdict, stopping_row_verdict, verdict

_OF_ROUNDS = "rounds_slope", "rounds_slope_low", "rounds_slope_high", "least_slope"


def summarize(results: xr.Dataset) -> xr.Dataset:
    """Fits the constant c in P(error) ≈ exp(−c·T/H) to each row of a study's results.

    A row is one arm set, Δ, algorithm and environment at all budgets. Each row has these variables:

    - ``constant``, with its 95% interval from ``constant_low`` to ``constant_high``, and the number of
      ``points`` in the fit. ``predicted_constant`` is the exact value, where theory gives one.
    - ``stationary_constant`` is the constant in units of the stationary complexity (Eq. 47).
    - ``decay`` is "exponential", "power" or "none", or empty if unknown. The last two have no constant.
    - ``theorem`` ("1", "2", "1 and 2" or "none") names the theorems that apply, and ``bounds`` ("inside",
      "undecided", "violated" or "none") says where the errors lie. ``guaranteed_constant`` and
      ``ceiling_constant`` are the constants of Theorems 2 and 1 at the row's noise and norms.
    - ``stops`` is true where T is only a cap. Such a row has no constant. If its ``stop_risk`` is swept,
      ``rounds_slope`` is the slope of the mean rounds against ln(1/risk), and ``least_slope`` its bound.
    - Under an adversary, ``always_errs`` tells whether drift alone causes errors. ``search_spread`` tells how
      far the starts of its search disagree; above 0.05 the constant is unsettled, and ``constant_low`` is 0.
    - ``verdict`` says all this in words.

    ``spread_adjacent`` and ``spread_g`` compare the arm sets, to test the paper's main claim.
    ``scaling_outcome`` gives the result as a code, and ``scaling`` in words. ``scaling_exclusion`` says why
    that test leaves a row out, and is empty if it does not.

    >>> import adjbai
    >>> summary = adjbai.summarize(adjbai.open_results("study.zarr"))  # Adjacent-BAI on two orthogonal arms
    >>> round(summary["constant"].item(), 1), summary["bounds"].item()
    (0.5, 'inside')
    """
    results = with_all_dimensions(results)
    summary, rows, spreads = fit_rows(results)
    rounds = fit_rounds(results)
    verdicts = _verdicts(summary, rows)
    for index, of_rounds in _verdicts_on_rounds(results, rounds):
        verdicts[index] = stopping_row_verdict(rows.item(index), of_rounds)

    labels, exclusions = summary["arm_set"].values, summary["scaling_exclusion"].values
    scaling = np.empty(spreads.shape, object)
    for setting, spread in np.ndenumerate(spreads):
        scaling[setting] = scaling_verdict(spread) + left_out_arm_sets(labels, exclusions[:, *setting])
    summary = summary.assign({name: rounds[name].variable for name in _OF_ROUNDS})
    return summary.assign(verdict=(ROW_DIMENSIONS, verdicts), scaling=(ROW_DIMENSIONS[1:], scaling))


def _verdicts(summary: xr.Dataset, rows: np.ndarray) -> np.ndarray:
    """What each listed row's errors and constant show."""
    fits = [summary[name].values for name in ("constant", "constant_low", "constant_high")]
    decays, verdicts = summary["decay"].values, np.full(rows.shape, "", object)
    for index in zip(*summary["listed"].values.nonzero(), strict=True):
        constant, low, high = (float(values[index]) for values in fits)
        try:
            verdicts[index] = verdict(rows.item(index), constant, low, high, str(decays[index]))
        except (ArithmeticError, ValueError) as error:  # one row must not cost a store its whole summary
            verdicts[index] = f"No verdict: this row's stored numbers raised {error!r}."
    return verdicts


def _verdicts_on_rounds(results: xr.Dataset, rounds: xr.Dataset) -> Iterator[tuple[tuple[int, ...], str]]:
    """The index of each row that stops by itself, and what its rounds show."""
    numbers = {str(name): one.values for name, one in rounds.items()}
    algorithms = list(meanings_of(results, "algorithm").values())
    environments = list(meanings_of(results, "environment").values())
    for index in zip(*np.isfinite(numbers["rounds"]).nonzero(), strict=True):
        *_, algorithm, environment = index
        of_rounds = stopping_verdict({name: float(one[index]) for name, one in numbers.items()})
        yield index, of_rounds + assumed_noise(algorithms[algorithm], environments[environment])
