"""The arms of a real experiment: their names, and the linear model that their features offer."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import require_no_extras
from adjbai.core.errors import InputError, listed
from adjbai.experiment.base_level import needs_intercept
from adjbai.experiment.logs.reader import LogFile
from adjbai.inputs.arms import ArmTable, read_arms
from adjbai.inputs.table_options import ArmOptions
from adjbai.inputs.tables.table import Source


@dataclass(frozen=True)
class ExperimentArms:
    names: list[str]
    arm_set: ArmSet | None = None  # None if the arms have no features
    read_as: str = ""  # how they were read, in words
    added_intercept: bool = False

    def __len__(self) -> int:
        return len(self.names)

    @property
    def description(self) -> str:
        notes: tuple[str, ...] = ()
        with suppress(InputError):  # the notes need the hull, which may be past a limit and not be needed
            notes = self.arm_set.notes if self.arm_set else ()
        return " ".join([self.read_as, *notes])

    @property
    def unrelated(self) -> bool:
        """Whether the linear model allows the arms any means at all, and so assumes nothing."""
        return self.arm_set is None or self.arm_set.rank == len(self)

    @cached_property
    def model(self) -> ArmSet | None:
        """The arms' features, if they tie the arms' means to each other and yet tell all arms apart."""
        return None if self.unrelated or self.copies else self.arm_set

    @cached_property
    def copies(self) -> list[str]:
        """The names of the first arms that have the same features, if any do."""
        if self.arm_set is None:
            return []
        features = self.arm_set.arms
        # Features that differ only by rounding error are the same.
        rounded = (features / np.abs(features).max(axis=0).clip(min=1e-300)).round(12)
        repeats = pd.DataFrame(rounded).duplicated().to_numpy()
        if not repeats.any():
            return []
        is_copy = (rounded == rounded[repeats.argmax()]).all(axis=1)
        return [self.names[arm] for arm in np.flatnonzero(is_copy)]

    def require_distinct(self) -> None:
        if self.copies:
            raise InputError(
                f"the arms {listed(self.copies, show=repr)} have the same features. If they differ, add a "
                "column that says how, or make all arms unrelated: leave out each feature with "
                f"{ArmOptions.spell('ignore', 'COLUMN')}. If they are one arm, keep one row"
            )

    def only(self, kept: list[int] | None) -> Self:
        names = self.names if kept is None else [self.names[arm] for arm in kept]
        if len(names) < 2:
            raise InputError(f"there is only one arm, {names[0]!r}; at least two are needed")
        if kept is None or self.arm_set is None:
            return replace(self, names=names)
        arm_set = ArmSet(self.arm_set.given[kept], names=names, tolerance=self.arm_set.tolerance)
        return replace(self, names=names, arm_set=arm_set)


Arms: TypeAlias = Source | ArmTable | ArmSet | ExperimentArms


def experiment_arms(source: Arms, assume_linear: bool = False, encoding: str | None = None) -> ExperimentArms:
    """Reads the arms, and adds an intercept if the user did not say and real rewards need one."""
    if isinstance(source, ExperimentArms):
        arms = source
    elif isinstance(source, ArmSet):
        require_no_extras(source, "a real experiment")
        arms = ExperimentArms(source.names, source)
    else:
        options = {"encoding": encoding} if encoding else {}
        table = source if isinstance(source, ArmTable) else read_arms(source, **options)
        arm_set = _arm_set(table)
        if adds_intercept := table.intercept is None and needs_intercept(arm_set):
            table = table.with_intercept()
            arm_set = _arm_set(table)
        arms = ExperimentArms(table.names, arm_set, table.description, adds_intercept)
    # Equal features under different names suggest a missing column. Unnamed rows are just separate arms.
    if assume_linear or any(name != str(arm) for arm, name in enumerate(arms.names)):
        arms.require_distinct()
    return arms


def _arm_set(table: ArmTable) -> ArmSet:
    if table.noise_scales is not None:
        raise InputError("a real experiment measures its own noise, and takes no `noise_scales`")
    return ArmSet(table.arms, names=table.names, tolerance=table.tolerance)


def arms_of_log(file: LogFile, interactions: bool) -> ExperimentArms:
    """The arms that a log names itself."""
    if file.levels is None or (file.levels.shape[1] == 1 and not interactions):
        return ExperimentArms(file.names, read_as=f"{len(file.names):,} unrelated arms, named by the log.")
    table = read_arms(file.levels, factors=list(file.levels), interactions=interactions)
    description = table.description.replace("row number", "their levels in the log")
    return ExperimentArms(file.names, ArmSet(table.arms, names=file.names), description)
