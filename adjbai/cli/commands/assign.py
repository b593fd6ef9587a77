from pathlib import Path
from typing import TYPE_CHECKING

import click

from adjbai.cli.arm_options import assume_linear_flag, with_arms

if TYPE_CHECKING:
    from adjbai.inputs.arms import ArmTable

_ARMS_SHOWN = 30


@click.command()
@with_arms
@click.option("--budget", type=float, required=True, metavar="T", help="The number of rounds.")
@click.option("--seed", type=int, help="The same seed gives the same plan.  [default: drawn and printed]")
@click.option(
    "--blocks", is_flag=True, help="Play permuted blocks, which cancel slow drift, not one shuffle."
)
@assume_linear_flag
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="PLAN.csv", help="The plan.")
@click.option("--force", is_flag=True, help="Replace a different file of that name.")
def command(
    table: "ArmTable",
    budget: int,
    seed: int | None,
    blocks: bool,
    assume_linear: bool,
    out: Path,
    force: bool,
) -> None:
    """Write the plan: which of ARMS to play in each round."""
    import numpy as np

    from adjbai.experiment.arms import experiment_arms
    from adjbai.experiment.inference.decision import LEAST_ROUNDS
    from adjbai.experiment.logs.plans import write_plan
    from adjbai.experiment.planning.schedule import draw_schedule, given_or_fresh

    seed = given_or_fresh(seed)
    arms = experiment_arms(table, assume_linear)
    schedule = draw_schedule(arms, budget, seed, blocks, assume_linear)
    write_plan(out, schedule, table.names, force)
    counts = np.bincount(schedule, minlength=len(table.names))
    played = np.flatnonzero(counts)
    order = "in permuted blocks" if blocks else "shuffled"
    click.echo(
        f"Read {arms.description}\n\nWrote {len(schedule):,} rounds to {out}, {order}, with seed {seed}."
    )
    width = max(len(table.names[arm]) for arm in played[:_ARMS_SHOWN])
    for arm in played[:_ARMS_SHOWN]:
        click.echo(f"  {table.names[arm]:<{width}}{counts[arm]:>13,}{counts[arm] / len(schedule):>8.1%}")
    if len(played) > _ARMS_SHOWN:
        click.echo(f"  and {len(played) - _ARMS_SHOWN:,} more arms")
    if len(played) < len(counts):
        click.echo(
            f"Not played: {len(counts) - len(played):,} of the {len(counts):,} arms. "
            "The linear model estimates them from the others."
        )
    elif not assume_linear and arms.model and counts.max() < LEAST_ROUNDS:
        click.echo(
            f"With {len(counts):,} arms, each gets too few rounds to prove a winner. If rewards are linear "
            "in the features, use --assume-linear."
        )
