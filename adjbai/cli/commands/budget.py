import json
from typing import TYPE_CHECKING

import click

from adjbai.cli.arm_options import with_arms

if TYPE_CHECKING:
    from adjbai.inputs.arms import ArmTable

_DESIGNS = {"adjacent": "Adjacent-BAI", "uniform": "Equal allocation", "g": "G design"}


@click.command()
@with_arms
@click.option("--delta", type=float, required=True, help="The least lead of the best arm that matters.")
@click.option("--error", type=float, default=0.05, show_default=True, help="Allowed chance of a wrong pick.")
@click.option("--noise", type=float, default=1.0, show_default=True, help="Standard deviation of one reward.")
@click.option(
    "--reward-bound", type=float, help="How far a mean reward may drift either way.  [default: noise]"
)
@click.option("--seed", type=int, default=0, show_default=True, help="Seed of the simulation.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
def command(
    table: "ArmTable",
    delta: float,
    error: float,
    noise: float,
    reward_bound: float | None,
    seed: int,
    as_json: bool,
) -> None:
    """Find how many rounds an experiment on ARMS needs."""
    from adjbai.experiment.calls import budget, table_arms
    from adjbai.experiment.sizing import DECISION_CONFIDENCE, DECISION_POWER

    arm_set = table_arms(table)
    size = budget(arm_set, delta, error, noise, reward_bound=reward_bound, seed=seed)
    if as_json:
        click.echo(json.dumps(size.to_dict() | {"read_as": arm_set.description}, indent=2, allow_nan=False))
        return
    lines = [
        f"Read {arm_set.description}",
        "",
        f"Rounds to pick a wrong arm with probability at most {error:g}, when the best leads by {delta:g}",
        f"(noise {noise:g}; drift of mean rewards within ±{size.reward_bound:g}):",
        "",
        f"{'By simulation':<18}{'No drift':>16}{'Worst drift':>16}",
    ]
    for design, needed in size.simulated.items():
        cells = [f"{rounds:,}" if rounds else "–" for rounds in (needed.stationary, needed.worst_drift)]
        lines.append(f"{_DESIGNS[design]:<18}{cells[0]:>16}{cells[1]:>16}")
    lines += [
        "",
        f"Theorem 2 guarantees it for Adjacent-BAI, under any such drift, with {size.theorem:,} rounds",
        "(if the noise is Gaussian or sub-Gaussian at that scale; for 0/1 rewards that takes --noise 0.5).",
        f"To prove the winner with `adjbai analyze` at {DECISION_CONFIDENCE:.0%} confidence, "
        f"{DECISION_POWER:.0%} of the time, allow {size.to_decide:,} rounds",
        "(if the noise given includes the scatter from drift).",
        *(f"Note: {note}" for note in size.notes),
    ]
    click.echo("\n".join(lines))
