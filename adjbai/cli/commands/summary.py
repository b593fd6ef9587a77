import json

import click


@click.command()
@click.argument("store")
@click.option("--json", "as_json", is_flag=True, help="Print a list with an object for each row.")
@click.option("--all", "in_full", is_flag=True, help="Print every row, with those of earlier studies.")
def command(store: str, as_json: bool, in_full: bool) -> None:
    """Print the errors and constants of a store's last study. It changes nothing, even during a run."""
    from adjbai.report.summary import summarize
    from adjbai.report.tables.constants import constants_frame
    from adjbai.report.tables.export import records
    from adjbai.report.terminal import print_summary
    from adjbai.storage.last_study import last_study, whole_store
    from adjbai.storage.reader import open_results

    results = (whole_store if in_full else last_study)(open_results(store))
    summary = summarize(results)
    if as_json:
        click.echo(json.dumps(records(constants_frame(summary)), indent=2, allow_nan=False))
    else:
        print_summary(results, summary, in_full)
