from collections.abc import Callable

import click


def nightly_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, metavar, text in (
        ("--time-limit", "6h", "How long each nightly run works.  [default: 6h]"),
        ("--cron", "LINE", "When it starts, in UTC.  [default: 0 1 * * *]"),
        ("--nightly", "STUDY", "The study that study/nightly advances.  [default: study.toml]"),
    ):
        command = click.option(flag, metavar=metavar, help=text)(command)
    return command


@click.command()
@nightly_options
def command(nightly: str | None, cron: str | None, time_limit: str | None) -> None:
    """Register the deployments on your Prefect server. Their relative paths will start in this folder."""
    from adjbai.flows.deployments import Nightly, register
    from adjbai.runtime.stack import WORK_POOL

    register(Nightly(nightly, cron, time_limit).checked())
    click.echo("Registered study/on-demand, study/nightly and summary/on-demand.")
    click.echo(f"They run once a worker is up: prefect worker start --pool {WORK_POOL}")
