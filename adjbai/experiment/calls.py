"""Sizing, assigning and analysing a real experiment, from files, DataFrames or arrays.

`arms` is anything that `read_arms` takes. To pass reading options other than `encoding`, pass its result
instead. An `ArmSet` is taken as it is.
"""

import secrets
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from adjbai.core.arm_set import ArmSet
from adjbai.core.errors import InfeasibleError
from adjbai.experiment.base_level import needs_intercept
from adjbai.experiment.schedule import draw_schedule
from adjbai.inputs.arms import ArmTable, read_arms
from adjbai.inputs.logs import LogSource, read_log, read_plan
from adjbai.inputs.table_options import ArmOptions
from adjbai.inputs.tables.table import Source

if TYPE_CHECKING:
    from adjbai.experiment.analysis import Analysis
    from adjbai.experiment.sizing import Budget

Arms: TypeAlias = Source | ArmTable | ArmSet


class TableArms(ArmSet):
    def __init__(self, table: ArmTable, assumes_intercept: bool = False) -> None:
        super().__init__(table.arms, names=table.names, tolerance=table.tolerance)
        self._read_as, self.assumes_intercept = table.description, assumes_intercept

    @property
    def description(self) -> str:
        return " ".join([self._read_as, *self.notes])


def table_arms(table: ArmTable) -> TableArms:
    """With an intercept, if the user did not say and real rewards need one."""
    arm_set = TableArms(table)
    if table.intercept is None and needs_intercept(arm_set):
        return TableArms(table.with_intercept(), assumes_intercept=True)
    return arm_set


def experiment_arms(arms: Arms, encoding: str | None = None) -> ArmSet:
    if isinstance(arms, ArmSet):
        return arms
    options = {"encoding": encoding} if encoding else {}
    return table_arms(arms if isinstance(arms, ArmTable) else read_arms(arms, **options))


def fresh_seed() -> int:
    """A fixed default would give two experiments on the same traffic the same order, and confound them."""
    return secrets.randbelow(10**9)


def budget(
    arms: Arms,
    delta: float,
    error: float = 0.05,
    noise: float = 1.0,
    *,
    reward_bound: float | None = None,
    seed: int = 0,
    encoding: str | None = None,
) -> "Budget":
    """The rounds needed to pick the best arm but for a chance `error`, if it leads the others by `delta`.

    `noise` is the standard deviation of one reward. `reward_bound` is how far an arm's mean reward may
    drift either way; it equals `noise` unless given.
    """
    from adjbai.experiment.sizing import size_experiment

    return size_experiment(experiment_arms(arms, encoding), delta, error, noise, reward_bound, seed)


def assign(
    arms: Arms, budget: int, seed: int | None = None, *, blocks: bool = False, encoding: str | None = None
) -> pd.DataFrame:
    """The plan: columns `round`, from 1, and `arm`. `.attrs["seed"]` has the seed, drawn if none is given."""
    arm_set, seed = experiment_arms(arms, encoding), fresh_seed() if seed is None else seed
    schedule = draw_schedule(arm_set, budget, seed, blocks)
    played = pd.Categorical.from_codes(schedule, pd.Index(arm_set.names))
    plan = pd.DataFrame({"round": np.arange(1, len(schedule) + 1), "arm": played})
    plan.attrs["seed"] = seed
    return plan


def analyze(
    arms: Arms,
    log: LogSource,
    *,
    plan: LogSource | None = None,
    confidence: float = 0.95,
    check_order: bool = True,
    **log_options: Any,
) -> "Analysis":
    """The winner, estimates with intervals, and whether the log proves the winner best.

    `log` is a file, a DataFrame or a dict with the columns `arm` and `reward`, or a (T, 2) array of an arm's
    row number and the reward. Turn `check_order` off only if random rounds were sorted afterwards.
    `log_options` are the fields of `LogOptions`.
    """
    from adjbai.experiment.analysis import analyse

    arm_set = experiment_arms(arms, log_options.get("encoding"))
    rounds = read_log(log, arm_set.names, **log_options)
    planned = None if plan is None else read_plan(plan, arm_set.names)
    try:
        return analyse(arm_set, rounds, confidence, planned, check_order)
    except InfeasibleError as error:
        if not (isinstance(arm_set, TableArms) and arm_set.assumes_intercept):
            raise
        option = ArmOptions.spell("intercept", False)
        raise InfeasibleError(
            f"{error}. If rewards have no base level, read the arms with {option}"
        ) from error
