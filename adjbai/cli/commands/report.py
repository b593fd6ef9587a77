import click


@click.command()
@click.argument("store")
@click.option("--out", metavar="DIR", help="Where the report goes.  [default: STORE-report beside the store]")
def command(store: str, out: str | None) -> None:
    """Write a store's report: index.html, figures (PDF, PNG) and tables (CSV, LaTeX)."""
    from adjbai.report.page import report_with
    from adjbai.report.painters import forked_painters
    from adjbai.storage.location import Location
    from adjbai.storage.reader import open_results

    with forked_painters() as painters:
        painters.wake()
        page = report_with(painters, open_results(store), out or Location(store).report_folder)
    click.echo(f"Report: {page}")
