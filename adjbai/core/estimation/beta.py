"""The quantiles of the beta distribution, on which several exact intervals rest."""

from typing import Any

import numpy as np
from scipy.special import betaincinv


def beta_quantile(a: Any, b: Any, level: float) -> Any:
    """SciPy 1.17 is far off at exactly a = 1000 once b passes 10⁸, so the next float stands in for a."""
    return betaincinv(np.nextafter(a, np.inf), b, level)
