"""``adjbai run``"""

import gc
import signal
from collections import Counter
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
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
@click.option(
    "--dry-run", is_flag=True, help="Print the cells, the range of T/H and a time estimate, and stop."
)
def command(
    study: str,
    store: str | None,
    cluster: str | None,
    workers: int | None,
    time_limit: str | None,
    dry_run: bool,
) -> None:
    """Run a study and print its constants. Only cells that the store lacks are computed."""
    gc.set_threshold(100_000)  # looking for garbage during the imports takes a fifth of their time
    from adjbai.flows.request import CellsFailedError, Request
    from adjbai.flows.run import run

    request = Request(study, store, cluster, workers, time_limit)
    if dry_run:
        _print_plan(request)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(request)
    except CellsFailedError:
        _print_results(request)
        raise
    except KeyboardInterrupt:
        click.echo("Stopped. What was finished is saved, and the same command goes on from there.", err=True)
        raise click.exceptions.Exit(1) from None
    _print_results(request)


def _print_results(request: "Request") -> None:
    from adjbai.report.terminal import print_summary
    from adjbai.storage.reader import open_results

    store = str(request.location)
    print_summary(open_results(store), open_results(store, "summary"), _MOST_ROWS)
    click.echo(f"\nResults: {store}")


def _print_plan(request: "Request") -> None:
    from dask.utils import format_time

    from adjbai.flows.dry_run import plan

    found = plan(request)
    sizes = " × ".join(f"{len(labels):,} {name}" for name, labels in request.grid.labels.items())
    click.echo(f"Cells: {found.cells:,} ({sizes}), of which {found.to_run:,} are still to run")
    if found.scaled_budgets:
        click.echo(f"T/H: from {min(found.scaled_budgets):.3g} to {max(found.scaled_budgets):.3g}")
    if found.to_run:
        estimate = f"Time: roughly {format_time(found.core_seconds)} on one core"
        if found.workers and found.workers > 1:
            estimate += f", {format_time(found.core_seconds / found.workers)} on {found.workers} workers"
        click.echo(f"{estimate}, judging by {found.sampled:,} cells")
    for reason, count in Counter(found.infeasible).most_common(3):
        click.echo(f"Infeasible ({count:,} of those): {reason}")
    click.echo(f"Store: {request.location}")
