"""Ranks the scores of a batch of trials, and breaks their ties at random."""

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints

TIED_SCORES = 1e-12  # scores within this share of the largest differ only by rounding error
_HUGE = 1e290  # infinite scores are clipped to this, so that arithmetic on them stays finite


def pick_best(scores: Floats, rng: np.random.Generator) -> Ints:
    """The column of each row's highest score. Ties, usual with discrete rewards, are broken at random."""
    best = scores.argmax(axis=1)
    highest = np.take_along_axis(scores, best[:, None], axis=1)
    tied = scores >= highest - TIED_SCORES * np.abs(highest).max()
    if np.count_nonzero(tied) > len(scores):
        picks = rng.random(len(scores))  # With one for each trial, the draw can come from the tapes.
        rows = np.flatnonzero(tied.sum(axis=1) > 1)
        counted = tied[rows].cumsum(axis=1)
        best[rows] = (counted > picks[rows, None] * counted[:, -1:]).argmax(axis=1)
    return best


def places(scores: Floats, rng: np.random.Generator, active: Bools | bool = True) -> Ints:
    """Each arm's place in its row, from 0 for the highest score. Inactive arms come last; ties are random.

    >>> import numpy as np
    >>> adjbai.places(np.array([[0.2, 0.9, 0.5]]), np.random.default_rng(0))
    array([[2, 0, 1]])
    """
    # Each score is jittered by its own size, so a huge or infinite one does not blur the others.
    finite = np.clip(scores, -_HUGE, _HUGE, dtype=float)
    jittered = finite + (100 * TIED_SCORES * np.abs(finite) + 1 / _HUGE) * rng.random(finite.shape)
    keys = np.where(active, -jittered, np.inf)
    if np.isnan(keys).any():
        raise ValueError("a score is NaN; give an arm without pulls ±inf, or leave it out of `active`")
    order = keys.argsort(axis=-1)
    found = np.empty_like(order)
    np.put_along_axis(found, order, np.arange(order.shape[-1]), axis=-1)
    return found


def estimated_places(estimates: Floats, rng: np.random.Generator, active: Bools) -> Ints:
    """``places`` for scores with rounding errors. It shifts them, so that 1e-17 ties with 0."""
    return places(estimates + 2 * np.abs(estimates * active).max(axis=1, keepdims=True), rng, active)
