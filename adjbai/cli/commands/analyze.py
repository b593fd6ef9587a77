import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from adjbai.cli.arm_options import (
    assume_linear_flag,
    at_most_once,
    json_flag,
    table_flags,
    take_options,
    tolerance_flag,
)
from adjbai.experiment.logs.options import LogOptions
from adjbai.inputs.table_options import ArmOptions

if TYPE_CHECKING:
    import pandas as pd

    from adjbai.experiment.analysis.result import Analysis

_ROWS_SHOWN = 20
# The flags under each heading of --help, by their names in Python. Any other flag is listed under "Options".
_SECTIONS = {
    "How the experiment was run": "plan split final interim check_order",
    "What to compare": "minimize control confidence only unit_reward cap max_reward min_reward",
    "Adjusting for what was known beforehand": "strata covariate",
    "The log's columns": "arm_column reward_column order_column time_format count_column sd_column "
    "unit_column log_ignore",
    "The log's rows": "single_rounds distinct_rows blank_rewards crossovers",
    "The log's file": "log_header log_skip_rows log_decimal log_sheet log_encoding log_hash_rows",
    "The arms and their linear model": "assume_linear name_column features factors ignore all_rows "
    "interactions intercept tolerance",
    "The file of arms": "header skip_rows decimal sheet encoding hash_rows",
}


class _InSections(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [flag for flag in self.get_params(ctx) if isinstance(flag, click.Option)]
        records: dict[Any, Any] = {flag.name: flag.get_help_record(ctx) for flag in flags}
        sections = {
            title: [records.pop(name) for name in names.split()] for title, names in _SECTIONS.items()
        }
        for title, rows in ({"Options": list(records.values())} | sections).items():
            with formatter.section(title):
                formatter.write_dl(rows)


@click.command(cls=_InSections)
@click.argument("files", nargs=-1, required=True, metavar="[ARMS] LOG")
@click.option("--plan", metavar="PLAN.csv", help="Report departures from this plan.")
@click.option("--split", metavar="90,10", help="The arms' intended shares, where there is no plan.")
@click.option("--confidence", type=float, default=0.95, show_default=True)
@click.option(
    "--final", is_flag=True, help="The log's end was fixed beforehand. A finished plan says so too."
)
@click.option("--interim", is_flag=True, help="It was not: decide only what holds at any look.")
@click.option(
    "--strata", metavar="COLUMN", multiple=True, help="Compare the arms within its values. Repeatable."
)
@click.option(
    "--covariate", metavar="COLUMN", multiple=True, help="Remove the noise that it predicts. Repeatable."
)
@click.option("--cap", type=float, metavar="X", help="Count larger rewards as X.")
@click.option("--max-reward", type=float, metavar="X", help="No reward can be larger than X.")
@click.option("--min-reward", type=float, metavar="X", help="No reward can be smaller than X.")
@assume_linear_flag
@click.option("--minimize", is_flag=True, help="Lower rewards are better.")
@click.option(
    "--control",
    metavar="ARM",
    multiple=True,
    callback=at_most_once,
    help="Give each arm's lift over this one.",
)
@click.option(
    "--check-order/--no-check-order", default=True, help="Turn off if the rows were sorted afterwards."
)
@click.option(
    "--plot",
    metavar="[FIGURE]",
    is_flag=False,
    flag_value="analysis.png",
    help="Draw the estimates, and the means over time, in this .png, .pdf or .svg.  [default: analysis.png]",
)
@json_flag
@table_flags(LogOptions)
@table_flags(ArmOptions)
@tolerance_flag
def command(files: tuple[str, ...], as_json: bool, tolerance: float | None, **flags: Any) -> None:
    """Find the best arm in a LOG with the columns arm and reward.

    ARMS is the table of arms. Without it the log names the arms, or --factors names its columns that do.
    """
    from adjbai.experiment.analyze import analyze
    from adjbai.inputs.arms import read_arms

    if len(files) > 2:
        raise click.UsageError("give a log, or a table of arms and a log")
    log_options, arm_options = take_options(flags, LogOptions), take_options(flags, ArmOptions)
    if len(files) == 2:
        table = replace(read_arms(files[0], **arm_options), tolerance=tolerance)
        # --encoding serves both tables, unless the log has its own.
        shared = {"encoding": arm_options["encoding"]} if "encoding" in arm_options else {}
        result = analyze(table, files[1], **flags, **(shared | log_options))
    elif tolerance is not None:
        raise click.UsageError("--tolerance needs a table of arms")
    else:
        result = analyze(None, files[0], **flags, **(_for_the_log(arm_options) | log_options))
    if as_json:
        click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
        return
    drawn = [f"Wrote the figure to {flags['plot']}."] if flags["plot"] else []
    click.echo("\n\n".join([*_paragraphs(result), *drawn, result.verdict]))


def _for_the_log(arm_options: dict[str, Any]) -> dict[str, Any]:
    """With no table of arms, the options for reading that table apply to the log."""
    for option in ("name_column", "features", "all_rows", "intercept"):
        if option in arm_options:
            raise click.UsageError(f"--{ArmOptions.flag(option)} needs a table of arms")
    return {"log_ignore" if name == "ignore" else name: value for name, value in arm_options.items()}


def _paragraphs(result: "Analysis") -> list[str]:
    from adjbai.experiment.analysis.result import best_first

    level = f"{100 * result.confidence:.10g}%"
    better = " (lower is better)" if result.minimize else ""
    paragraphs = [
        f"Read {result.read_as}",
        f"Mean {result.metric}{better} over the {result.rounds:,} rounds, with {level} intervals:\n"
        + _text(best_first(result)),
    ]
    if result.lifts is not None:
        heading = f"Lift over {result.control}, with {level} intervals that hold together"
        paragraphs.append(f"{heading}:\n{_text(result.lifts)}")
    if result.best is not None:
        rivals = "each adjacent arm" if result.assume_linear else "each other arm"
        heading = f"Lead of {result.best} over {rivals}; a decision needs every low end above 0"
        paragraphs.append(f"{heading}:\n{_text(result.comparisons)}")
    if result.plan:
        paragraphs.append(str(result.plan))
    paragraphs += [f"Note: {note}" for note in result.notes]
    return paragraphs + [f"Warning: {warning}" for warning in result.warnings]


def _text(table: "pd.DataFrame") -> str:
    """The table's first rows, with enough decimals for two or three digits of the narrowest interval."""
    import numpy as np

    shown = table.head(_ROWS_SHOWN)
    widths = (shown.high - shown.low).to_numpy()
    widths = widths[np.isfinite(widths)]
    real_widths = widths[widths > 1e-9 * widths.max(initial=0)]  # the others are rounding error
    narrowest = real_widths.min(initial=100) if len(widths) else 0.1
    decimals = int(np.clip(2 - np.log10(narrowest), 0, 30))
    text = shown.to_string(
        index=False,
        col_space=9,
        na_rep="–",
        float_format=lambda value: f"{value:z.{decimals}f}",
        formatters={"relative": "{:+.1%}".format},
    )
    hidden = len(table) - len(shown)
    return text + (f"\nand {hidden:,} more; --json has all" if hidden else "")
