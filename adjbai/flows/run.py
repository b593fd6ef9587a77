"""Calling the ``study`` flow from a script, a notebook or the command line."""

import xarray as xr

from adjbai.runtime.request import Request
from adjbai.storage.access.location import StoreLike
from adjbai.storage.claim import claim_store
from adjbai.storage.reader import open_results
from adjbai.study_file.loading import StudyLike


def run_study(
    study: StudyLike,
    store: StoreLike | None = None,
    cluster: str | None = None,
    workers: int | None = None,
    time_limit: str | float | None = None,
    report: bool = True,
) -> xr.Dataset:
    """Computes the cells of ``study`` that ``store`` lacks, fits the constants, and returns the results.

    ``study`` is a file, or a mapping with the same keys. ``store`` is a path or an s3:// URL, by default
    STUDY.zarr beside the file. ``cluster`` is a Dask scheduler's address; without one, ``workers`` local
    processes do the work, by default one per core. After ``time_limit`` (such as ``"2h"``, or seconds) the
    remaining cells stay pending for the next run. ``report`` writes STORE-report/ beside a local store.

    If any cell fails, this raises ``RunError``. The other cells are in the store all the same.

    >>> import adjbai
    >>> study = {"T": [100, 400], "delta": 0.3, "arm_sets": {"six": {"family": "circle", "K": 6}}}
    >>> results = adjbai.run_study(study, "six.zarr", report=False)
    >>> results["status"].squeeze().values.tolist()
    ['done', 'done']
    """
    request = Request(study, store, cluster, workers, time_limit, report)
    run(request)
    return open_results(str(request.location))


def run(request: Request) -> None:
    """Runs the flow on the configured Prefect server, or else on a private one."""
    # A store that is busy or unsuitable is refused here, without the wait for Prefect and its server.
    with claim_store(request.location, request.grid):
        pass
    from adjbai.runtime.prefect.api import prefect_api, require_a_place_for_records

    require_a_place_for_records()  # Where the home folder is read-only, the next import prints warnings.
    from adjbai.flows.study import study_flow

    with prefect_api():
        # Prefect's validation would turn the loaded study into a plain string.
        study_flow.with_options(validate_parameters=False)(**request.parameters())
