"""Plays a batch of trials. Every estimator, the adversary and the checks of plug-ins go through here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.arrays import Ints
from adjbai.core.bandit.bandit import Bandit, Recorder, RewardSource
from adjbai.core.waiting import pulse


class Endings(NamedTuple):
    """How each trial of a batch ended."""

    recommended: Ints  # a row of the candidates
    rounds: Ints  # that it used


def play(algorithm: Algorithm, source: RewardSource, recorders: Sequence[Recorder] = ()) -> Endings:
    """If the source reads tapes, each trial's ending depends on the algorithm, θ and its own tape alone."""
    pulse()
    bandit = Bandit(source, recorders)
    chosen, candidates = np.asarray(algorithm.run(bandit, source.rng)), len(algorithm.arm_set.candidates)
    if (
        chosen.shape != (bandit.trials,)
        or chosen.dtype.kind not in "iu"
        or chosen.min() < 0
        or chosen.max() >= candidates
    ):
        raise ValueError(f"the algorithm must return a row number from 0 to {candidates - 1} for each trial")
    return Endings(chosen.astype(np.int64, copy=False), bandit.budget - bandit.remaining)
