"""Reads from the verdicts whether a search's standard suits the arms."""

import numpy as np

from adjbai.core.geometry.hull.verdicts import CLOSE, DOUBTFUL, FAINT, Standard, Verdicts

PLAINLY_MANY = 30  # chance does not leave this many doubtful or faint features in one part of the search


class NoClearGap(Exception):
    """Some real features are nearly as small as floating-point error, so none may be dismissed."""


class BentFaces(Exception):
    """So much of the hull is doubtful that rounding must have bent its faces."""


def stop_if_unclear(verdicts: Verdicts, vertex_verdicts: Verdicts, standard: Standard) -> None:
    """Abandons a search as soon as its verdicts show that it needs another standard."""
    is_bent = standard.doubt > standard.noise and excess_doubt(verdicts) > PLAINLY_MANY
    if is_bent and not is_plainly_curved(vertex_verdicts):
        raise BentFaces
    if (verdicts & CLOSE).any():
        raise NoClearGap


def excess_doubt(verdicts: Verdicts) -> float:
    """Positive if there are more doubtful features than chance explains.

    Features of evenly spread sizes give one doubtful for every nine faint ones. The test allows one for two.
    """
    doubtful = np.count_nonzero(verdicts & DOUBTFUL)
    return float(doubtful - np.count_nonzero(verdicts & (DOUBTFUL | FAINT) == FAINT) / 2)


def is_curved(vertex_verdicts: Verdicts) -> bool:
    """Whether most vertices barely stand out from their neighbours."""
    barely = np.count_nonzero(vertex_verdicts & (DOUBTFUL | FAINT))
    return bool(2 * barely > np.count_nonzero(vertex_verdicts))


def is_plainly_curved(vertex_verdicts: Verdicts) -> bool:
    """Whether the hull as given is clearly a dense curve. This spares a slow second search."""
    many_faint = np.count_nonzero(vertex_verdicts & FAINT) > PLAINLY_MANY
    return bool(many_faint and (vertex_verdicts & DOUBTFUL).any() and is_curved(vertex_verdicts))
