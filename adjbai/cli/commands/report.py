import click


@click.command()
@click.argument("store")
@click.option("--out", metavar="DIR", help="Where the report goes.  [default: STORE-report beside the store]")
@click.option("--all", "all_cells", is_flag=True, help="Cover every cell, and not only the last study's.")
def command(store: str, out: str | None, all_cells: bool) -> None:
    """Write a store's report: index.html, figures (PDF, PNG) and tables (CSV, LaTeX)."""
    from adjbai.report.page import write_report
    from adjbai.storage.access.location import Location
    from adjbai.storage.reader import open_results

    page = write_report(open_results(store), out or Location(store).report_folder, all_cells=all_cells)
    click.echo(f"Report: {page}")
