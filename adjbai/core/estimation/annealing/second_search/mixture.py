"""A mixture of normal laws that describes where some erring tapes lie."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.variance import squared_norms

# A poor description makes a measurement less precise, and never biased. So these affect only the variance.
_TAPES_PER_COLUMN, _MOST_COLUMNS = 5, 96  # of those whose covariance is fitted
_SIGNIFICANT = 3.0  # a column is left as it is unless it gains so much log-likelihood from a fit
_WIDENING = 1.15
_LEAST_DEVIATION = 1e-4
# One normal law can cover two places that are so many standard deviations apart, or this share of their
# distance from the origin.
_CLOSE, _CLOSE_SHARE = 3.0, 0.1


class Normal(NamedTuple):
    """A normal law. Outside its ``columns``, the numbers are independent and have the variance 1."""

    mean: Floats
    columns: Ints
    axes: Floats  # of the covariance within the columns
    deviations: Floats  # along them

    @classmethod
    def fitted(cls, normals: Floats, independent: float) -> Self:
        """The tapes are as informative as so many ``independent`` ones."""
        mean, variances = normals.mean(axis=0), normals.var(axis=0).clip(min=_LEAST_DEVIATION**2)
        gains = independent * (mean**2 + variances - 1 - np.log(variances)) / 2
        most = min(len(normals) // _TAPES_PER_COLUMN, _MOST_COLUMNS, np.count_nonzero(gains > _SIGNIFICANT))
        columns = np.argsort(-gains)[:most]
        centred = normals[:, columns] - mean[columns]
        variances, axes = np.linalg.eigh(centred.T @ centred / len(normals))
        deviations = np.sqrt(variances.clip(min=_LEAST_DEVIATION**2))
        return cls(np.where(gains > _SIGNIFICANT, mean, 0.0), columns, axes, deviations)

    @property
    def log_mass(self) -> float:
        """Minus its divergence from the true law. For tapes that have settled, this is near their ln P."""
        variances = self.deviations**2
        return -float(self.mean @ self.mean + (variances - 1 - np.log(variances)).sum()) / 2

    def widened(self) -> "Normal":
        """A region's tails are heavier than normal ones, so a proposal must be wider than the fit."""
        return self._replace(deviations=_WIDENING * self.deviations)

    def standardised(self, normals: Floats) -> Floats:
        numbers = normals - self.mean
        numbers[:, self.columns] = numbers[:, self.columns] @ self.axes / self.deviations
        return numbers

    def drawn(self, count: int, rng: np.random.Generator) -> Floats:
        numbers = rng.standard_normal((count, len(self.mean)))
        numbers[:, self.columns] = numbers[:, self.columns] * self.deviations @ self.axes.T
        return self.mean + numbers


class Mixture(NamedTuple):
    parts: list[Normal]
    log_shares: Floats

    @classmethod
    def of(cls, parts: list[Normal], weights: Floats) -> Self:
        return cls(parts, np.log(weights / weights.sum()))

    def log_ratios(self, normals: Floats) -> Floats:
        """Each part's (part, tape) share times its density, over the density of standard normal numbers."""
        distances = np.array([squared_norms(part.standardised(normals)) for part in self.parts])
        offsets = self.log_shares - [np.log(part.deviations).sum() for part in self.parts]
        return offsets[:, None] + (squared_norms(normals) - distances) / 2

    def log_ratio(self, normals: Floats) -> Floats:
        return logsumexp(self.log_ratios(normals), axis=0)

    def drawn(self, parts: Ints, rng: np.random.Generator) -> Floats:
        """A tape from each of these parts."""
        normals = np.empty((len(parts), len(self.parts[0].mean)))
        for number in np.unique(parts):
            normals[parts == number] = self.parts[number].drawn(np.count_nonzero(parts == number), rng)
        return normals


def first_alike(centres: Floats, independent: float) -> Ints:
    """For each centre, the first one that describes the same way to err. That may be itself.

    Each centre is a mean of so many ``independent`` tapes, which explains a part of their distance.
    """
    firsts = np.arange(len(centres))
    for later, centre in enumerate(centres):
        by_chance = 2 * np.count_nonzero(centre) / independent
        allowed = _CLOSE**2 + by_chance + _CLOSE_SHARE**2 * (centre @ centre)
        is_alike = (squared_norms(centres[:later] - centre) < allowed) & (firsts[:later] == np.arange(later))
        firsts[later] = is_alike.argmax() if is_alike.any() else later
    return firsts


def picked_parts(log_ratios: Floats, rng: np.random.Generator) -> Ints:
    """For each tape, a part drawn with the chance that the tape came from it."""
    return (log_ratios + rng.gumbel(size=log_ratios.shape)).argmax(axis=0)
