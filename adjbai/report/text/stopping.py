"""What the rows of algorithms that stop by themselves show, in words."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from adjbai.core.errors import counted
from adjbai.report.notation import interval, probability, span

_SCALE_OF_A_COIN = 0.5  # a reward of 0 or 1 is sub-Gaussian with this σ, by Hoeffding's lemma


def stopping_verdict(row: Mapping[str, float]) -> str:
    """``row`` has the numbers of ``at_largest_cap`` and of ``slopes``."""
    sentences = ["It stops by itself, so no exponent is fitted."]
    rounds = f"{row['rounds']:,.0f} rounds on average"
    if row["stopped"] < 1:
        rounds = f"At least {rounds}"
    if row["least_rounds"] > 0:
        rounds += f", or {row['rounds'] / row['least_rounds']:.3g} times the lower bound for a constant θ"
    sentences.append(f"{rounds}.")
    if row["stopped"] < 1:
        sentences.append(
            f"The cap T = {row['cap']:,.0f} cut {100 * (1 - row['stopped']):.3g}% of the trials short."
        )
    if not math.isnan(row["nominal_risk"]):
        sentences.append(_against_risk(row))
    if not math.isnan(slope := row["rounds_slope"]):
        ends = interval(row["rounds_slope_low"], row["rounds_slope_high"])
        of_slope = f"Against ln(1/risk) the rounds have the slope {slope:.3g} ({ends})"
        if row["least_slope"] > 0:
            of_slope += f", or {slope / row['least_slope']:.3g} times the least slope"
        sentences.append(f"{of_slope}.")
    return " ".join(sentences)


def assumed_noise(algorithm: Mapping[str, Any], environment: Mapping[str, Any]) -> str:
    """Warns of a rule that assumes the wrong noise. The arguments are the meanings of a row's labels."""
    sigma, noise = algorithm.get("sigma"), environment.get("noise")
    if environment.get("noise_kind") == "bernoulli":
        noise = _SCALE_OF_A_COIN
    if "stop_risk" not in algorithm:
        return ""
    if not isinstance(sigma, float) or not isinstance(noise, float) or sigma == noise:
        return ""
    effect = "its risk is not promised" if sigma < noise else "it is more cautious than it need be"
    return f" It assumes `sigma` = {sigma:g} but the noise is {noise:g}, so {effect}."


def _against_risk(row: Mapping[str, float]) -> str:
    risk, log_risk = f"its risk of {row['nominal_risk']:g}", math.log(row["nominal_risk"])
    error = probability(row["log_error"])
    if row["log_error_low"] == -math.inf:
        error = f"at most {probability(row['log_error_high'])}"
    if row["log_error_high"] < log_risk:
        return f"Its error is {error}, which is below {risk}."
    if row["log_error_low"] <= log_risk:
        return f"Its error is {error}, which these trials cannot tell from {risk}."
    if not _exceeds_risk(row):
        return f"Its error is {error}, which is above {risk} but includes the guesses at the cap."
    return f"Its error is {error}, which EXCEEDS {risk}."


def _exceeds_risk(cells: Mapping[Any, Any]) -> Any:
    """A guess at the cap breaks no promise, so only the errors beyond those trials count."""
    return np.exp(cells["log_error_low"]) - (1 - cells["stopped"]) > cells["nominal_risk"]


def stopping_findings(cells: xr.Dataset, summary: xr.Dataset) -> Iterator[str]:
    """``cells`` are pooled, and hold rounds only where the algorithm stops."""
    if "rounds" not in cells:
        return
    log_risk, is_whole = np.log(cells["nominal_risk"]), cells["stopped"] == 1
    if excess := int(_exceeds_risk(cells).sum()):
        yield f"The error EXCEEDS the nominal risk in {counted(excess, 'cell')}; see the verdicts."
    is_cautious = (cells["log_error_high"] < log_risk) & (cells["log_error_low"] > -np.inf)
    errors = cells["error"].where(is_cautious & (cells["error"] > 0))
    if factors := _finite_span(cells["nominal_risk"] / errors):
        count = counted(int(is_cautious.sum()), "cell")
        yield f"Where the error is measured below the nominal risk, it is {factors} times smaller ({count})."
    least_rounds = cells["least_rounds"].where(is_whole & (cells["least_rounds"] > 0))
    if ratios := _finite_span(cells["rounds"] / least_rounds):
        yield f"The rules that stop take {ratios} times the lower bound on the rounds for a constant θ."
    if ratios := _finite_span(summary["rounds_slope"] / summary["least_slope"]):
        yield f"Against ln(1/risk), their rounds have {ratios} times the least slope."
    if cut := int((cells["stopped"] < 1).sum()):
        yield f"The cap T cut trials short in {counted(cut, 'cell')}, so the mean rounds there are too low."


def _finite_span(values: xr.DataArray) -> str:
    finite = values.values[np.isfinite(values.values)]
    return span(finite) if len(finite) else ""
