"""The sequences that an adversary chose, read from a study's results."""

import xarray as xr

from adjbai.core.adversary.released_attack import stored_sequence
from adjbai.core.arrays import Floats
from adjbai.core.errors import InputError
from adjbai.core.simulation.pieces import as_array


def sequence_of(cell: xr.Dataset) -> Floats:
    """The (T, d) sequence of θ under which one cell of an ``adversary`` environment erred most.

    ``error_probability`` and the kind ``custom`` take it, so you can try other algorithms on it.

    >>> results = adjbai.open_results("adversary.zarr")
    >>> cell = results.sel(T=4000, algorithm="sequential-halving", environment="enemy")
    >>> theta = adjbai.sequence_of(cell)
    >>> theta.shape, round(float((theta**2).sum(axis=1).max()), 3)
    ((4000, 3), 1.0)
    """
    if "sequence" not in cell:
        raise InputError("expected a cell of a study's results, which are neither pooled nor a summary")
    if cell["sequence"].size != 1:
        several = ", ".join(str(name) for name, size in cell["sequence"].sizes.items() if size != 1)
        raise InputError(f"choose one cell with results.sel(...); it needs one label of {several}")
    if not (recipe := cell["sequence"].item()):
        raise InputError("this cell has no sequence, since it is not of the kind 'adversary' or has not run")
    return as_array(stored_sequence(recipe, int(cell["T"].item())))
