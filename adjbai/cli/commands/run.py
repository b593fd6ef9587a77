import signal
from collections import Counter
from typing import TYPE_CHECKING

import click

from adjbai.core.errors import PartialRunError
from adjbai.core.waiting import duration
from adjbai.report.escaping import printable

if TYPE_CHECKING:
    from adjbai.runtime.request import Request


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
    """Run a study and print its errors and constants. Only cells that the store lacks are computed."""
    from adjbai.flows.run import run
    from adjbai.runtime.request import Request

    request = Request(study, store, cluster, workers, time_limit, report)
    for line in request.grid.study.reading_lines():
        click.echo(printable(line))
    if dry_run:
        _print_forecast(request)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(request)
    except KeyboardInterrupt:
        click.echo("Stopped. What was finished is saved, and the same command goes on from there.", err=True)
        raise click.exceptions.Exit(1) from None
    except PartialRunError:
        _print_summary(str(request.location))
        raise
    _print_summary(str(request.location))
    click.echo(f"\nResults: {request.location}")
    if report and request.location.is_local:
        click.echo(f"Report: {request.location.report_folder / 'index.html'}")


def _print_summary(store: str) -> None:
    from adjbai.report.terminal import print_summary
    from adjbai.storage.last_study import last_study
    from adjbai.storage.reader import open_results

    print_summary(last_study(open_results(store)), open_results(store, "summary"))


def _print_forecast(request: "Request") -> None:
    from adjbai.runtime.dry_run import forecast

    found = forecast(request, lambda activity: click.echo(f"Working on {printable(activity)}", err=True))
    sizes = " × ".join(f"{len(labels):,} {name}" for name, labels in request.grid.labels.items())
    sizes = sizes if request.grid.listed.all() else f"among {sizes}"
    click.echo(f"Cells: {found.cells:,} ({sizes}), of which {found.to_run:,} are still to run")
    for notice in found.notices:
        click.echo(printable(notice))
    if found.scaled_budgets:
        click.echo(f"T/H: from {min(found.scaled_budgets):.3g} to {max(found.scaled_budgets):.3g}")
    if found.to_run:
        estimate = f"Time: roughly {duration(found.overhead_seconds + found.core_seconds)} on one core"
        if found.workers and found.workers > 1:
            shared = found.overhead_seconds + found.core_seconds / found.workers
            estimate += f", {duration(shared)} on {found.workers} workers"
        click.echo(f"{estimate}, judging by {found.sampled:,} cells")
        for line in found.dear_lines:
            click.echo(printable(line))
    for reason, count in Counter(found.infeasible).most_common(3):
        click.echo(f"Infeasible ({count:,} of those): {printable(reason)}")
    click.echo(f"Store: {request.location}")
