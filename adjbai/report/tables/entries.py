"""What a table shows for one estimate: its number, its interval, and the marks that say how sure it is."""

import decimal
import math
from typing import NamedTuple, Protocol, Self

import numpy as np

from adjbai.core.study.fitting.fit import settled
from adjbai.core.study.fitting.one_revision import FINISHED
from adjbai.report.notation import LEAST_LOG_OF_A_FLOAT, LEAST_LOG_WITH_DIGITS, probability

PARTIAL = "† is the mean of only some instances."
MARKS = {
    "<": "< is an upper limit (95%), where no error was seen.",
    "?": "? has no reliable interval, may be 100 times as large, or rests on an unsettled adversary.",
    "†": PARTIAL,
}
MARKS_OF_CONSTANTS = {"?": "? is too uncertain to quote.", "–": "– could not be fitted.", "†": PARTIAL}
_WITHOUT_RESULT = {"pending": "unfinished", "unlisted": "", "damaged": "not valid"}
_WITH_RESULT = (*FINISHED, "partial")
_LARGEST_SURE_EXCESS = math.log(100)  # of the upper end; beyond it, even the order of magnitude is in doubt
_LEAST_FOR_DECIMALS, _MOST_FOR_DECIMALS = 1e-3, 1e6  # other numbers are easier to read as powers of ten
_WIDE = decimal.Context(Emin=decimal.MIN_EMIN)

NEAREST, DOWN, UP = decimal.ROUND_HALF_EVEN, decimal.ROUND_FLOOR, decimal.ROUND_CEILING


class Notation(Protocol):
    def of_log(self, log_value: float, rounding: str = NEAREST) -> str: ...


class Shortest:
    """Writes each probability in the form that suits it, to save room on a screen."""

    def of_log(self, log_value: float, rounding: str = NEAREST) -> str:
        is_decimal = rounding == NEAREST and log_value >= math.log(_LEAST_FOR_DECIMALS)
        return f"{math.exp(log_value):#.3g}" if is_decimal else probability(log_value)


class Uniform(NamedTuple):
    """Writes all the numbers of a table alike: with so many significant digits, and all or none as powers."""

    digits: int
    has_powers: bool

    @classmethod
    def for_logs(cls, log_sizes: np.ndarray, digits: int) -> Self:
        logs = log_sizes[np.isfinite(log_sizes)]
        is_outside = (logs < math.log(_LEAST_FOR_DECIMALS)) | (logs >= math.log(_MOST_FOR_DECIMALS))
        return cls(digits, bool(is_outside.any()))

    def of(self, value: float | decimal.Decimal, rounding: str = NEAREST) -> str:
        if not value:
            return "0"
        if math.isinf(value):
            return "∞" if value > 0 else "−∞"
        context = decimal.Context(self.digits, rounding, Emin=decimal.MIN_EMIN)
        rounded = context.create_decimal(str(value))
        if self.has_powers:
            return f"{rounded:.{self.digits - 1}e}"
        return f"{rounded:,.{max(self.digits - 1 - rounded.adjusted(), 0)}f}".replace("-", "−")

    def of_log(self, log_value: float, rounding: str = NEAREST) -> str:
        if -math.inf < log_value < LEAST_LOG_WITH_DIGITS:
            return probability(log_value)
        is_float = log_value > LEAST_LOG_OF_A_FLOAT
        return self.of(math.exp(log_value) if is_float else _WIDE.exp(decimal.Decimal(log_value)), rounding)


def rate(
    status: str,
    is_unsettled: bool,
    centre: float,
    low: float,
    high: float,
    notation: Notation,
    intervals: bool,
) -> str:
    """An error or a regret, given by its logarithm and that of each end of its interval.

    ``is_unsettled`` says that an adversary's search may have missed a worse sequence.
    """
    if math.isnan(centre):
        return "–" if status in _WITH_RESULT else _WITHOUT_RESULT.get(status, status)
    if math.isinf(centre):  # no error was seen
        text = "" if high == 0 else f"<{notation.of_log(high, UP)}"
        return _marked(text, is_unsettled or high == 0, status == "partial")
    is_unsure = is_unsettled or math.isinf(low) or high - centre > _LARGEST_SURE_EXCESS
    text = _marked(notation.of_log(centre), is_unsure, status == "partial")
    return f"{text} [{notation.of_log(low, DOWN)}, {notation.of_log(high, UP)}]" if intervals else text


def constant(
    is_partial: bool, value: float, low: float, high: float, notation: Uniform, intervals: bool
) -> str:
    if math.isnan(value):
        return "–"
    text = _marked(notation.of(value), high > 0 and not settled(value, low, high), is_partial)
    return f"{text} [{notation.of(low, DOWN)}, {notation.of(high, UP)}]" if intervals else text


def _marked(text: str, is_unsure: bool, is_partial: bool) -> str:
    return text + ("?" if is_unsure else "") + ("†" if is_partial else "")
