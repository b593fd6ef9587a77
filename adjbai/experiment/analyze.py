"""Analysing a real experiment, from files, DataFrames or arrays."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from adjbai.core.arrays import Floats, as_finite
from adjbai.core.errors import InputError, listed
from adjbai.experiment.analysis.bounds import bounded
from adjbai.experiment.analysis.result import Analysis, analyze_log
from adjbai.experiment.arms import Arms, arms_of_log, experiment_arms
from adjbai.experiment.logs.columns import LogSource
from adjbai.experiment.logs.plans import read_plan
from adjbai.experiment.logs.reader import LogFile, read_log
from adjbai.experiment.logs.rounds import EXPERIMENT_BUDGET, EXPERIMENT_MINIMIZES


def analyze(
    arms: Arms | None,
    log: LogSource,
    *,
    plan: LogSource | None = None,
    split: Sequence[float] | str | None = None,
    confidence: float = 0.95,
    final: bool = False,
    interim: bool = False,
    strata: Sequence[str] | str = (),
    covariate: Sequence[str] | str = (),
    cap: float | None = None,
    max_reward: float | None = None,
    min_reward: float | None = None,
    assume_linear: bool = False,
    minimize: bool | None = None,
    control: str | None = None,
    check_order: bool = True,
    factors: Sequence[str] | str = (),
    interactions: bool = False,
    plot: str | PathLike[str] | None = None,
    **log_options: Any,
) -> Analysis:
    """The best arm, estimates with intervals, and whether the log proves that arm best.

    `log` is a file, a DataFrame or a dict with the columns `arm` and `reward`, or a (T, 2) array of an arm's
    row number and the reward. If `arms` is None, the log names the arms, or its columns `factors` do.
    Otherwise it is anything that `read_arms` takes or returns, or an `ArmSet`.

    Where the verdict rests on something that the log cannot show, it is withheld, and a warning names the
    keyword that settles it. `final` says that the log's end was fixed beforehand, and `interim` that it was
    not. `plan`, or the intended shares `split`, vouches for an uneven split. `strata` and `covariate` are
    columns that were fixed before the arm was assigned. `cap` counts larger rewards as that number.
    `max_reward` states that none can be larger, and `min_reward` that none can be smaller.

    Turn `check_order` off only if random rounds were sorted afterwards. `plot` names a figure to write.
    `log_options` say how to read the log, such as `reward_column`, `unit_column` and `unit_reward`. Higher
    rewards are better, unless `minimize` is set here or on the `Experiment` whose `log()` this is.

    >>> import adjbai, numpy as np, pandas as pd
    >>> arms = pd.DataFrame({"name": ["a", "b", "c"]})
    >>> plan = adjbai.assign(arms, 6000, seed=1)
    >>> log = plan.assign(reward=np.random.default_rng(1).binomial(1, np.where(plan.arm == "b", 0.2, 0.1)))
    >>> adjbai.analyze(arms, log, plan=plan).verdict
    'b is the best arm, at 95% confidence: it has the highest mean `reward`.'
    """
    factors, strata, covariates = map(_headings, (factors, strata, covariate))
    if (factors or interactions) and arms is not None:
        raise InputError("`factors` and `interactions` describe a log's own arms; pass them to `read_arms`")
    # The log of an `Experiment` says by itself whether it is finished, and whether lower is better.
    experiment_budget = log.attrs.get(EXPERIMENT_BUDGET) if isinstance(log, pd.DataFrame) else None
    if isinstance(log, pd.DataFrame) and experiment_budget:
        log_options.setdefault("blank_rewards", "pending")
        is_finished = len(log) >= experiment_budget and "reward" in log and bool(log.reward.notna().all())
        if not (final or interim):
            final, interim = is_finished, not is_finished
        if minimize is None and log_options.get("reward_column", "reward") == "reward":
            minimize = log.attrs.get(EXPERIMENT_MINIMIZES)

    found = None if arms is None else experiment_arms(arms, assume_linear, log_options.get("encoding"))
    file = read_log(log, None if found is None else found.names, factors, strata, covariates, **log_options)
    found = (arms_of_log(file, interactions) if found is None else found).only(file.kept)
    planned = None if plan is None else read_plan(plan, file.names, file.kept)
    shares = None if split is None else _shares(split, file)
    rounds = file.log.rounds
    if experiment_budget and shares is None and rounds is not None and len(rounds) == rounds.max(initial=-1):
        shares = file.log.pulls(len(found)) / len(rounds)  # no round is lost, so these shares were meant
    result = analyze_log(
        found,
        file.log,
        confidence=confidence,
        plan=planned,
        split=shares,
        check_order=check_order,
        assume_linear=assume_linear,
        final=final,
        interim=interim,
        minimize=bool(minimize),
        control=control,
        cap=cap,
        max_reward=max_reward,
        min_reward=min_reward,
    )
    if plot is not None:
        from adjbai.experiment.analysis.plot import draw  # matplotlib takes long to import

        draw(result, bounded(file.log, cap, max_reward, min_reward)).write(Path(plot))
    return result


def _headings(given: Sequence[str] | str) -> list[str]:
    """One column or several, each by its heading or its position."""
    return [str(given)] if isinstance(given, str | int) else [str(heading) for heading in given]


def _shares(split: Sequence[float] | str, file: LogFile) -> Floats:
    """The intended share of each arm that is analysed, from numbers such as "90,10"."""
    try:
        parts = [float(part.strip(" %")) for part in split.split(",")] if isinstance(split, str) else split
    except ValueError as error:
        raise InputError(f"the split must be numbers between commas, such as 90,10, not {split!r}") from error
    shares, kept = as_finite(parts, "the split"), file.kept or list(range(len(file.names)))
    if shares.shape == (len(file.names),):
        shares = shares[kept]
    if shares.shape != (len(kept),) or shares.min() < 0 or not shares.any():
        arms = listed([file.names[arm] for arm in kept], 12, repr)
        raise InputError(f"the split needs a share, not negative, for each of these arms in turn: {arms}")
    return shares / shares.sum()
