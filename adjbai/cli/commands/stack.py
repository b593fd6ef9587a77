import shlex
import signal
from contextlib import suppress
from functools import partial

import click

from adjbai.cli.commands.deploy import nightly_options


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=4200,
    show_default=True,
    help="The server's port.",
)
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Dask workers.  [default: one per core]")
@nightly_options
def command(
    port: int, workers: int | None, nightly: str | None, cron: str | None, time_limit: str | None
) -> None:
    """Run a Prefect server and worker and a Dask cluster here, with the deployments, until Ctrl-C."""
    from adjbai.flows.deployments import Nightly, register
    from adjbai.runtime.stack import local_stack

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    schedule = Nightly(nightly, cron, time_limit).checked()
    click.echo("Starting…", err=True)
    with suppress(KeyboardInterrupt), local_stack(port, workers, partial(register, schedule)) as stack:
        click.echo(
            f"The stack is up, and Ctrl-C stops it. In another terminal:\n\n"
            f"  source {shlex.quote(str(stack.variables_file))}\n"
            f"  prefect deployment run study/on-demand -p study=study.toml --watch\n\n"
            f"The UI is at {stack.ui}, and `echo $PREFECT_API_AUTH_STRING` there shows its password."
        )
        stack.watch()
