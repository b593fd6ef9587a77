"""The designs that the built-in algorithms play on subsets, for plug-ins, in the rows of the user's table."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.algorithms.distinct import distinct_candidates, distinct_rows
from adjbai.core.algorithms.subsets import designs_of
from adjbai.core.arm_set import Arms, ArmSet
from adjbai.core.arrays import Bools, Floats, as_arms
from adjbai.core.errors import InputError


def subset_design(arms: Arms, subsets: ArrayLike, kind: str = "xy") -> Floats:
    """The weights on the arms of the optimal design for each trial's subset of the candidates.

    ``subsets`` has a row of booleans for each trial, or is one such row. Its columns are the candidates of an
    ``ArmSet``, which by default are the arms. Each distinct subset is solved once, certified to a relative
    gap of 1e-6, and kept for later calls. Of several copies of an arm, the least noisy gets the weight.

    The ``"xy"`` design may pull any arm, and minimises the greatest variance of a difference between two
    members. With one member it has equal weights. The ``"g"`` design minimises the greatest variance of a
    member's mean. It pulls only the members, unless the arm set has candidates of its own.

    >>> arms = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
    >>> adjbai.subset_design(arms, [[True, True, False], [True, True, True]]).round(3)
    array([[0.5  , 0.5  , 0.   ],
           [0.333, 0.333, 0.333]])
    """
    if not isinstance(kind, str) or kind not in ("xy", "g"):
        raise InputError(f"unknown design {kind!r} for subsets; choose from xy, g")
    if not isinstance(arms, ArmSet):
        rows = as_arms(arms)
        arms = _shared_arm_set(rows.tobytes(), len(rows))
    members = _as_subsets(subsets, len(arms.candidates))
    weights = _shared_designer(arms).weights(np.atleast_2d(members), kind)
    return weights if members.ndim == 2 else weights[0]


class _Designer:
    """Translates between the user's rows and those of ``SubsetDesigns``, which has one copy of each."""

    def __init__(self, arm_set: ArmSet) -> None:
        self._arms, self._rows = len(arm_set), distinct_rows(arm_set)
        self._candidate_rows = distinct_candidates(arm_set)
        self._designs = designs_of(arm_set, self._rows, self._candidate_rows)
        first_copies = arm_set.graph.representative
        position = np.empty(len(first_copies), np.int64)
        position[first_copies[self._candidate_rows]] = np.arange(len(self._candidate_rows))
        self._other_copies = np.setdiff1d(np.arange(len(first_copies)), self._candidate_rows)
        self._their_positions = position[first_copies[self._other_copies]]

    def weights(self, subsets: Bools, kind: str) -> Floats:
        distinct = subsets[:, self._candidate_rows]
        trials, copies = np.nonzero(subsets[:, self._other_copies])
        distinct[trials, self._their_positions[copies]] = True
        weights = np.zeros((len(subsets), self._arms))
        if len(subsets):
            weights[:, self._rows] = (self._designs.xy if kind == "xy" else self._designs.g)(distinct)
        return weights


_shared_designer = lru_cache(4)(_Designer)


@lru_cache(4)
def _shared_arm_set(arm_bytes: bytes, arms: int) -> ArmSet:
    return ArmSet(np.frombuffer(arm_bytes).reshape(arms, -1))


def _as_subsets(subsets: ArrayLike, candidates: int) -> Bools:
    wanted = f"subsets must be booleans, one for each of the {candidates} candidates, in a row for each trial"
    try:
        members = np.asarray(subsets)
    except ValueError as error:
        raise InputError(f"{wanted}; its rows differ in length") from error
    if members.dtype != bool or members.ndim not in (1, 2) or members.shape[-1] != candidates:
        raise InputError(f"{wanted}, not {members.dtype} of shape {members.shape}")
    if not (has_members := members.any(axis=-1)).all():
        raise InputError(f"subset {has_members.argmin()} (from 0) is empty, so it has no design")
    return members
