"""The call itself."""

import inspect
from typing import Any

import xarray as xr
from numpy.typing import ArrayLike

from adjbai.core.arm_set import Arms
from adjbai.core.errors import InputError
from adjbai.core.explanation.inquiry import inquire
from adjbai.core.one_thread import one_thread
from adjbai.core.simulation.choice import choose_method
from adjbai.core.simulation.estimate import AlgorithmLike, cell_and_target, error_probability
from adjbai.core.simulation.setup import set_up
from adjbai.core.simulation.simulation import Simulation
from adjbai.core.waiting import shows_progress
from adjbai.explanation.rebuilding import rebuilt_cell
from adjbai.explanation.result import Explanation
from adjbai.explanation.stored import inquire_stored, one_cell
from adjbai.study_file.loading import StudyLike


@shows_progress
@one_thread()
def explain(
    X: Arms | xr.Dataset,
    theta: ArrayLike | None = None,
    T: int | None = None,
    algorithm: AlgorithmLike | None = None,
    *,
    study: StudyLike | None = None,
    trust: bool = False,
    **options: Any,
) -> Explanation:
    """Finds the ways in which an algorithm errs, however rare they are, and trials that show them.

    It takes the arguments of ``error_probability``, or one cell of a study's results. The ways add up to the
    error probability that either gives.

    A cell's plug-ins are read from their files, beside the store or in the working directory. Only with
    ``trust=True`` does it run the code that the store holds. A store keeps no θ of more than 64 numbers, so
    such a cell needs its ``study``.

    >>> X = adjbai.family("basis", d=3)
    >>> why = adjbai.explain(X, [0.3, 0.1, 0], T=3000, algorithm="sequential-halving")
    >>> why.log_error < -8, why.replay(0) != 0
    (True, True)
    >>> results = adjbai.open_results("shares.zarr")
    >>> len(adjbai.explain(results.sel(arm_set="circle(K=8)")).ways) > 0
    True
    """
    if isinstance(X, xr.Dataset):
        if options or any(given is not None for given in (theta, T, algorithm)):
            raise InputError(
                "a cell of results has its own problem and options; choose it with results.sel(...)"
            )
        stored = one_cell(X)
        return Explanation(inquire_stored(rebuilt_cell(stored, study, trust), stored))
    if theta is None or study is not None or trust:
        raise InputError("give arms and theta, or one cell of results; `study` and `trust` go with a cell")
    arguments = inspect.signature(error_probability).bind(X, theta, T, algorithm or "adjacent-bai", **options)
    arguments.apply_defaults()
    cell, target = cell_and_target(**arguments.arguments)
    setup = set_up(cell)
    chosen = choose_method(setup)
    return Explanation(inquire(setup, Simulation(setup, chosen).finish(target).result(target), chosen))
