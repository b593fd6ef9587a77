"""``adjbai run``"""

import atexit
import gc
import signal
from collections import Counter
from typing import TYPE_CHECKING

import click

from adjbai.flows.collector import collector_paused

if TYPE_CHECKING:
    import xarray as xr

    from adjbai.flows.request import Request

_MOST_ROWS = 200


@click.command()
@click.argument("study")
@click.option(
    "--store", metavar="PATH_OR_URL", help="Where the results go.  [default: STUDY.zarr beside the study]"
)
@click.option("--cluster", metavar="ADDRESS", help="A running Dask scheduler, such as tls://host:8786.")
@click.option("--workers", type=int, metavar="N", help="Workers to start.  [default: one per core]")
@click.option("--time-limit", metavar="2h", help="Stop after this long; the next run goes on from there.")
@click.option("--report/--no-report", default=True, help="Write STORE-report/ at the end.  [default: yes]")
@click.option(
    "--dry-run", is_flag=True, help="Print the cells, the range of T/H and a time estimate, and stop."
)
def command(
    study: str,
    store: str | None,
    cluster: str | None,
    workers: int | None,
    time_limit: str | None,
    report: bool,
    dry_run: bool,
) -> None:
    """Run a study and print its constants. Only cells that the store lacks are computed."""
    with collector_paused():
        from adjbai.flows.request import ClusterClass, Request
        from adjbai.flows.run import run

    request = Request(study, store, cluster, workers, time_limit, report, _print_summary)
    for line in request.grid.study.reading_lines():
        click.echo(line)
    if dry_run:
        _print_plan(request)
        return
    if isinstance(request.cluster, ClusterClass):
        atexit.unregister(gc.freeze)  # the class may count on the last collection to delete its key files
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(request)
    except KeyboardInterrupt:
        click.echo("Stopped. What was finished is saved, and the same command goes on from there.", err=True)
        raise click.exceptions.Exit(1) from None
    click.echo(f"\nResults: {request.location}")
    if report and request.location.is_local:
        click.echo(f"Report: {request.location.report_folder / 'index.html'}")


def _print_summary(results: "xr.Dataset", summary: "xr.Dataset") -> None:
    from adjbai.report.terminal import print_summary

    print_summary(results, summary, _MOST_ROWS)


def _print_plan(request: "Request") -> None:
    from adjbai.flows.dry_run import plan

    found = plan(request)
    sizes = " × ".join(f"{len(labels):,} {name}" for name, labels in request.grid.labels.items())
    click.echo(f"Cells: {found.cells:,} ({sizes}), of which {found.to_run:,} are still to run")
    for notice in found.notices:
        click.echo(notice)
    if found.scaled_budgets:
        click.echo(f"T/H: from {min(found.scaled_budgets):.3g} to {max(found.scaled_budgets):.3g}")
    if found.to_run:
        estimate = f"Time: roughly {_duration(found.core_seconds)} on one core"
        if found.workers and found.workers > 1:
            estimate += f", {_duration(found.core_seconds / found.workers)} on {found.workers} workers"
        click.echo(f"{estimate}, judging by {found.sampled:,} cells")
    for reason, count in Counter(found.infeasible).most_common(3):
        click.echo(f"Infeasible ({count:,} of those): {reason}")
    click.echo(f"Store: {request.location}")


def _duration(seconds: float) -> str:
    unit, size = ("h", 3600) if seconds > 7200 else ("min", 60) if seconds > 120 else ("s", 1)
    return f"{max(seconds / size, 1):,.0f} {unit}"
