from pathlib import Path
from typing import Any, cast

import click


@click.command()
@click.argument("store")
@click.option("--algorithm", metavar="LABEL", required=True, help="The algorithm to explain.")
@click.option("--arm-set", metavar="LABEL", help="The cell's arm set.")
@click.option("--T", "budget", type=int, metavar="N", help="The cell's budget.")
@click.option("--delta", type=float, help="The cell's gap.")
@click.option("--environment", metavar="LABEL", help="The cell's environment.")
@click.option(
    "--out", type=click.Path(path_type=Path), help="The figure's file.  [default: STORE-explained.png]"
)
@click.option(
    "--study", metavar="FILE", help="The study, if the store does not hold all that the cell needs."
)
@click.option(
    "--trust", is_flag=True, help="Run the plug-ins' code that the store holds, and not their files."
)
def command(
    store: str, budget: int | None, out: Path | None, study: str | None, trust: bool, **labels: Any
) -> None:
    """Print the ways in which an algorithm errs in one cell, and draw them beside usual trials.

    Where the options leave several cells, it takes the one of most errors at its largest budget.
    """
    from adjbai.explanation.explain import explain
    from adjbai.explanation.stored import cell_of_most_errors, with_labels
    from adjbai.report.escaping import printable
    from adjbai.report.figures.canvas import Canvas, figure_format
    from adjbai.report.text.run_lines import cell_name
    from adjbai.storage.last_study import last_study
    from adjbai.storage.reader import open_results
    from adjbai.storage.sketches import key_of

    out = out or Path(f"{Path(store).stem}-explained.png")
    figure_format(out)
    results = open_results(store)
    if not study:  # without its file, only the last study's cells can be built again
        results = last_study(results)
    cell = cell_of_most_errors(with_labels(results, labels | {"T": budget}))
    click.echo(f"The cell {printable(cell_name(key_of(cell)))}")
    why = explain(cell, study=study, trust=trust)
    click.echo(why)
    cast(Canvas, why.figure()).write(out)
    click.echo(f"Figure: {out}")
