import json
from typing import TYPE_CHECKING, Any

import click

from adjbai.cli.arm_options import table_flags, take_options, with_arms
from adjbai.inputs.table_options import LogOptions

if TYPE_CHECKING:
    import pandas as pd

    from adjbai.inputs.arms import ArmTable

_ROWS_SHOWN = 20


@click.command()
@with_arms
@click.argument("log")
@click.option("--plan", metavar="PLAN.csv", help="Report departures from this plan.")
@click.option("--confidence", type=float, default=0.95, show_default=True)
@click.option(
    "--check-order/--no-check-order", default=True, help="Turn off if the rows were sorted afterwards."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
@table_flags(LogOptions)
def command(
    table: "ArmTable",
    log: str,
    plan: str | None,
    confidence: float,
    check_order: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Find the best of ARMS from a LOG with the columns arm and reward."""
    from adjbai.experiment.calls import analyze, table_arms

    options = take_options(flags, LogOptions)
    if encoding := click.get_current_context().params["encoding"]:
        options.setdefault("encoding", encoding)  # --encoding serves both tables, unless the log has its own
    arm_set = table_arms(table)
    result = analyze(arm_set, log, plan=plan, confidence=confidence, check_order=check_order, **options)
    if as_json:
        click.echo(json.dumps(result.to_dict() | {"read_as": arm_set.description}, indent=2, allow_nan=False))
        return
    level = f"{100 * confidence:.10g}%"
    warnings = [f"Warning: {warning}" for warning in result.warnings]
    if result.random_order is False:
        warnings.append("If the rows were only sorted afterwards, use --order-column or --no-check-order.")
    paragraphs = [
        f"Read {arm_set.description}",
        f"Mean reward over the {result.rounds:,} rounds, with {level} intervals:\n"
        + _text(result.estimates.sort_values("estimate", ascending=False, kind="stable")),
        f"Lead of {result.best} over each adjacent arm, with {level} intervals that hold together:\n"
        + _text(result.comparisons),
        *([str(result.plan)] if result.plan else []),
        *(f"Note: {note}" for note in result.notes),
        *warnings,
        result.verdict,
    ]
    click.echo("\n\n".join(paragraphs))


def _text(table: "pd.DataFrame") -> str:
    """Formats the first rows, with enough decimals for two or three digits of the narrowest interval."""
    import numpy as np

    shown = table.head(_ROWS_SHOWN)
    widths = (shown.high - shown.low).to_numpy()
    decimals = int(np.clip(2 - np.log10(widths[widths > 1e-9 * widths.max()].min(initial=100)), 0, 30))
    text = shown.to_string(index=False, col_space=9, float_format=lambda value: f"{value:z.{decimals}f}")
    return text + (
        f"\nand {len(table) - len(shown):,} more; --json has all" if len(table) > len(shown) else ""
    )
