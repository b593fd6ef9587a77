"""Adjacent-BAI inside a service."""

import json
import math
import threading
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, as_finite, as_whole
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.experiment.analysis import Analysis, analyse
from adjbai.experiment.calls import Arms, experiment_arms, fresh_seed
from adjbai.experiment.estimator import best_arm, mean_weights
from adjbai.experiment.intervals import Samples
from adjbai.experiment.schedule import draw_schedule
from adjbai.inputs.rounds import Log, Schedule
from adjbai.inputs.tables.table import blaming
from adjbai.inputs.whole_file import replacing

_FORMAT = 1


class Assignment(NamedTuple):
    round: int  # from 1; pass it to `record`
    arm: str


class Experiment:
    """Hands out the schedule that `assign` gives for the same arguments, and takes rewards in any order.

    Threads may share one object. Processes may not: give them the plan and a shared counter instead.
    """

    def __init__(
        self,
        arms: Arms,
        budget: int,
        seed: int | None = None,
        *,
        blocks: bool = False,
        encoding: str | None = None,
    ) -> None:
        arm_set, seed = experiment_arms(arms, encoding), fresh_seed() if seed is None else seed
        self._begin(
            arm_set, as_whole(seed, "seed", 0), draw_schedule(arm_set, budget, seed, blocks), np.empty(0)
        )

    def _begin(self, arm_set: ArmSet, seed: int, schedule: np.ndarray, rewards: Floats) -> None:
        self.seed, self.budget, self._arm_set = seed, len(schedule), arm_set
        self._schedule = schedule.astype(np.min_scalar_type(len(arm_set)))
        self._assigned = len(rewards)
        self._rewards = np.full(self.budget, np.nan)  # NaN until recorded
        self._rewards[: len(rewards)] = rewards
        self._lock, self._saving = threading.Lock(), threading.Lock()

    @property
    def remaining(self) -> int:
        """How many rounds are not yet handed out."""
        return self.budget - self._assigned

    @property
    def pending(self) -> list[int]:
        """The rounds that were handed out and have no reward yet."""
        return (np.flatnonzero(np.isnan(self._snapshot())) + 1).tolist()

    def next_arm(self) -> Assignment:
        with self._lock:
            if not self.remaining:
                raise InfeasibleError(f"all {self.budget:,} rounds have been handed out")
            self._assigned += 1
            return Assignment(self._assigned, self._arm_set.names[self._schedule.item(self._assigned - 1)])

    def record(self, round: int, reward: float) -> None:
        """Recording the same reward again changes nothing, so a retried message is harmless."""
        # The general checks would be most of the call, so plain values go round them.
        if type(round) is not int or round < 1:
            round = as_whole(round, "round")
        if type(reward) not in (float, int, bool) or not abs(reward) < 2**63:
            if (value := as_finite(reward, "the reward")).ndim:
                raise InputError("the reward must be one number")
            reward = float(value)
        with self._lock:
            if round > self._assigned:
                raise InputError(f"round {round} has not been handed out; the last was {self._assigned}")
            earlier = self._rewards.item(round - 1)
            if not math.isnan(earlier) and earlier != float(reward):
                raise InputError(f"round {round} already has the reward {earlier:g}")
            self._rewards[round - 1] = reward

    def recommend(self) -> str:
        """The arm of highest estimate on the rewards so far. `analyze` says whether it is proven best."""
        log = self._recorded()
        samples = Samples.of(log.played, log.rewards)
        theta = mean_weights(self._arm_set, samples.arms, samples.counts) @ samples.means
        return self._arm_set.names[best_arm(self._arm_set, theta)]

    def analyze(self, confidence: float = 0.95) -> Analysis:
        log = self._recorded()
        handed_out = Schedule(self._schedule[: self._assigned].astype(np.int64), None)
        return analyse(self._arm_set, log, confidence, handed_out)

    def log(self) -> pd.DataFrame:
        """The columns `round`, `arm` and `reward` of every round handed out. A pending reward is NaN."""
        rewards = self._snapshot()
        arms = pd.Categorical.from_codes(self._schedule[: len(rewards)], pd.Index(self._arm_set.names))
        return pd.DataFrame({"round": np.arange(1, len(rewards) + 1), "arm": arms, "reward": rewards})

    def save(self, path: str | PathLike[str]) -> None:
        """Replaces the file in one step. It holds the schedule itself, so it outlives changes in NumPy."""
        names, tolerance = self._arm_set.names, self._arm_set.tolerance
        about = json.dumps({"format": _FORMAT, "seed": self.seed, "names": names, "tolerance": tolerance})
        with self._saving, blaming(path), replacing(Path(path)) as file:
            np.savez(
                file, about=about, arms=self._arm_set.given, schedule=self._schedule, rewards=self._snapshot()
            )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        with blaming(path):
            try:
                with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
                    about: dict[str, Any] = json.loads(str(saved["about"]))
                    if about["format"] != _FORMAT:
                        raise ValueError(f"its format is {about['format']}, and this version reads {_FORMAT}")
                    experiment = cls.__new__(cls)
                    arm_set = ArmSet(saved["arms"], names=about["names"], tolerance=about.get("tolerance"))
                    experiment._begin(arm_set, about["seed"], saved["schedule"], saved["rewards"])
            except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
                raise InputError(f"this is not a saved experiment ({error})") from error
        return experiment

    def _snapshot(self) -> Floats:
        with self._lock:
            return self._rewards[: self._assigned].copy()

    def _recorded(self) -> Log:
        rewards = self._snapshot()
        known = np.flatnonzero(~np.isnan(rewards))
        if not len(known):
            raise InfeasibleError("no reward has been recorded yet")
        return Log(self._schedule[known].astype(np.int64), known + 1, rewards[known])
