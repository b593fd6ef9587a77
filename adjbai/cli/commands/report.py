import click


@click.command()
@click.argument("store")
@click.option("--out", metavar="DIR", help="Where the report goes.  [default: STORE-report beside the store]")
def command(store: str, out: str | None) -> None:
    """Write a store's report: index.html, figures (PDF, PNG) and tables (CSV, LaTeX)."""
    from adjbai.report.page import write_report
    from adjbai.storage.access.location import Location
    from adjbai.storage.reader import open_results

    page = write_report(open_results(store), out or Location(store).report_folder)
    click.echo(f"Report: {page}")
