"""An experiment that runs inside a service, one round at a time."""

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
from adjbai.experiment.analysis.result import Analysis, analyze_log
from adjbai.experiment.arms import Arms, ExperimentArms, experiment_arms
from adjbai.experiment.inference.estimators import Estimator, LinearFit, OwnMeans
from adjbai.experiment.inference.least_squares import summarise
from adjbai.experiment.logs.rounds import EXPERIMENT_BUDGET, EXPERIMENT_MINIMIZES, Log, Schedule
from adjbai.experiment.planning.schedule import as_frame, draw_schedule, given_or_fresh
from adjbai.inputs.tables.table import blaming
from adjbai.inputs.whole_file import replacing

_FORMAT = 2  # format 1 has the same arrays, but its `about` holds only `format`, `seed` and `names`


class Assignment(NamedTuple):
    round: int  # from 1; pass it to `record`
    arm: str


class Experiment:
    """Hands out the schedule that `assign` gives for the same arguments, and takes rewards in any order.

    `analyze` may be called at any time and as often as you like. Threads may share one object. Processes
    may not: give them the plan and a shared counter instead.

    >>> import adjbai, pandas as pd
    >>> experiment = adjbai.Experiment(pd.DataFrame({"name": ["old", "new"]}), 1000, seed=1)
    >>> for _ in range(200):
    ...     round, arm = experiment.next_arm()
    ...     experiment.record(round, arm == "new")
    >>> late = experiment.next_arm()
    >>> result = experiment.analyze()
    >>> result.best, result.decided, result.interim, result.rounds, result.pending
    ('new', True, True, 200, 1)
    """

    def __init__(
        self,
        arms: Arms,
        budget: int,
        seed: int | None = None,
        *,
        blocks: bool = False,
        assume_linear: bool = False,
        minimize: bool = False,
        encoding: str | None = None,
    ) -> None:
        found, seed = experiment_arms(arms, assume_linear, encoding), given_or_fresh(seed)
        schedule = draw_schedule(found, budget, seed, blocks, assume_linear)
        self.assume_linear, self.minimize = bool(assume_linear), bool(minimize)
        self._begin(found, as_whole(seed, "seed", 0), schedule, np.empty(0))

    def _begin(self, arms: ExperimentArms, seed: int, schedule: np.ndarray, rewards: Floats) -> None:
        self.seed, self.budget, self._arms = seed, len(schedule), arms
        self._schedule = schedule.astype(np.min_scalar_type(len(arms)))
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
        """Hands out the next round: its number `round`, from 1, and the name of its `arm`."""
        with self._lock:
            if not self.remaining:
                raise InfeasibleError(f"all {self.budget:,} rounds have been handed out")
            self._assigned += 1
            return Assignment(self._assigned, self._arms.names[self._schedule.item(self._assigned - 1)])

    def record(self, round: int, reward: float) -> None:
        """Takes a round's reward. Recording it again changes nothing, so a retried message is harmless."""
        # The general checks would take most of this call's time, so plain numbers skip them.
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
        """A guess at the best arm, from all rewards so far. `analyze` says whether an arm is proven best."""
        log = self._log()
        samples = summarise(log.take(~np.isnan(log.rewards)))
        if not len(samples.arms):
            raise InfeasibleError("no reward has been recorded yet")
        estimator: Estimator = OwnMeans(len(self._arms), samples)
        if self.assume_linear and self._arms.model:
            estimator = LinearFit(self._arms.model, samples)
        best = estimator.best(-1 if self.minimize else 1)
        assert best is not None
        return self._arms.names[best]

    def analyze(
        self,
        confidence: float = 0.95,
        *,
        control: str | None = None,
        assume_linear: bool | None = None,
        minimize: bool | None = None,
        final: bool = False,
        cap: float | None = None,
        max_reward: float | None = None,
        min_reward: float | None = None,
    ) -> Analysis:
        """Analyses the rounds before the first pending reward, with the keywords of `adjbai.analyze`.

        None keeps the experiment's own setting. The look is final once every round has its reward.
        """
        assume_linear = self.assume_linear if assume_linear is None else assume_linear
        if assume_linear:
            self._arms.require_distinct()
        return analyze_log(
            self._arms,
            self._log().before_first_pending(),
            confidence=confidence,
            plan=Schedule(self._schedule, None),
            assume_linear=assume_linear,
            minimize=self.minimize if minimize is None else minimize,
            control=control,
            final=final,
            cap=cap,
            max_reward=max_reward,
            min_reward=min_reward,
        )

    def log(self) -> pd.DataFrame:
        """The columns `round`, `arm` and `reward` of every round handed out. A pending reward is NaN."""
        rewards = self._snapshot()
        log = as_frame(self._schedule[: len(rewards)], self._arms.names).assign(reward=rewards)
        log.attrs = {EXPERIMENT_BUDGET: self.budget, EXPERIMENT_MINIMIZES: self.minimize}
        return log

    def save(self, path: str | PathLike[str]) -> None:
        """Replaces the file in one step. It holds the schedule itself, so it outlives changes in NumPy."""
        arm_set = self._arms.arm_set
        assert arm_set is not None
        about = json.dumps(
            {
                "format": _FORMAT,
                "seed": self.seed,
                "names": arm_set.names,
                "tolerance": arm_set.tolerance,
                "reading": self._arms.read_as,
                "assume_linear": self.assume_linear,
                "minimize": self.minimize,
            }
        )
        with self._saving, blaming(path), replacing(Path(path)) as file:
            np.savez(file, about=about, arms=arm_set.given, schedule=self._schedule, rewards=self._snapshot())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Reads an experiment that `save` wrote."""
        with blaming(path):
            try:
                with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
                    about: dict[str, Any] = json.loads(str(saved["about"]))
                    if about["format"] not in (1, _FORMAT):
                        raise ValueError(f"its format is {about['format']}; the newest known is {_FORMAT}")
                    experiment = cls.__new__(cls)
                    experiment.assume_linear = about.get("assume_linear", False)
                    experiment.minimize = about.get("minimize", False)
                    arm_set = ArmSet(saved["arms"], names=about["names"], tolerance=about.get("tolerance"))
                    arms = ExperimentArms(arm_set.names, arm_set, about.get("reading", ""))
                    experiment._begin(arms, about["seed"], saved["schedule"], saved["rewards"])
            except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
                raise InputError(f"this is not a saved experiment ({error})") from error
        return experiment

    def _snapshot(self) -> Floats:
        with self._lock:
            return self._rewards[: self._assigned].copy()

    def _log(self) -> Log:
        rewards = self._snapshot()
        return Log(self._schedule[: len(rewards)].astype(np.int64), np.arange(1, len(rewards) + 1), rewards)
