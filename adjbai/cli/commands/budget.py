import json
from typing import TYPE_CHECKING, Any

import click

from adjbai.cli.arm_options import assume_linear_flag, json_flag, with_arms

if TYPE_CHECKING:
    from adjbai.experiment.planning.sizing import Budget
    from adjbai.inputs.arms import ArmTable

_DESIGNS = {"adjacent": "Adjacent-BAI", "uniform": "Equal allocation", "g": "G design"}


@click.command()
@with_arms
@click.option("--delta", type=float, required=True, help="The least lead of the best arm that matters.")
@click.option("--baseline", type=float, help="For 0/1 rewards: today's rate, such as 0.1.")
@click.option("--noise", type=float, help="For other rewards: the standard deviation of one.")
@click.option(
    "--nonzero-share", type=float, help="For skewed amounts, such as revenue: the share above zero."
)
@click.option("--max-reward", type=float, help="The --max-reward or --cap that the analysis will get.")
@click.option(
    "--correlation", type=float, default=0.0, help="Of the reward with its prediction from the covariates."
)
@click.option("--error", type=float, default=0.05, show_default=True, help="Allowed chance of a wrong pick.")
@click.option(
    "--reward-bound", type=float, help="How far a mean reward may drift either way.  [default: noise]"
)
@assume_linear_flag
@click.option("--seed", type=int, default=0, show_default=True, help="Seed of the simulation.")
@json_flag
def command(table: "ArmTable", as_json: bool, **flags: Any) -> None:
    """Find how many rounds an experiment on ARMS needs."""
    from adjbai.experiment.arms import experiment_arms
    from adjbai.experiment.planning.sizing import budget

    arms = experiment_arms(table)
    size = budget(arms, **flags)
    if as_json:
        click.echo(json.dumps(size.to_dict() | {"read_as": arms.description}, indent=2, allow_nan=False))
        return
    paragraphs = [f"Read {arms.description}", _to_decide(size, arms.unrelated), *_to_pick(size)]
    click.echo("\n\n".join(paragraphs + [f"Note: {note}" for note in size.notes]))


def _to_decide(size: "Budget", unrelated: bool) -> str:
    from adjbai.experiment.planning.sizing import DECISION_CONFIDENCE, DECISION_POWER

    if size.baseline is None:
        rewards = f"noise {size.noise:g}, which must include the scatter from drift"
    else:
        rewards = f"0/1 rewards at a rate of {size.baseline + size.delta:g} against {size.baseline:g}"
    if size.nonzero_share is not None:
        rewards += f"; skewed amounts, of which {size.nonzero_share:g} are not zero"
    if size.max_reward is not None:
        rewards += f"; none above {size.max_reward:g}"
    if size.correlation:
        rewards += f"; covariates of correlation {size.correlation:g}"
    plan = "trusting the linear model" if size.assume_linear else "playing every arm equally"
    lines = [
        f"To prove the winner with `adjbai analyze` at {DECISION_CONFIDENCE:.0%} confidence, "
        f"{DECISION_POWER:.0%} of the time, allow {size.to_decide:,} rounds",
        f"({plan}; a lead of {size.delta:g}; {rewards}).",
    ]
    if size.baseline is None and size.nonzero_share is None:
        lines.append("Skewed amounts, such as revenue, need more: give --nonzero-share.")
    if not (size.assume_linear or unrelated or size.to_decide_if_linear is None):
        saved = size.to_decide - size.to_decide_if_linear
        saving = f"saves {saved:,} ({saved / size.to_decide:.0%})" if saved > 0 else "saves none"
        lines.append(
            f"If rewards are linear in the features, --assume-linear needs {size.to_decide_if_linear:,} "
            f"rounds, and so {saving}."
        )
    return "\n".join(lines)


def _to_pick(size: "Budget") -> list[str]:
    drift = f"mean rewards that drift within ±{size.reward_bound:g}" if size.baseline is None else "any drift"
    lines = [
        f"Rounds to pick a wrong arm with probability at most {size.error:g}, without proof:",
        f"{'':<18}{'No drift':>16}{'Worst drift':>16}",
    ]
    for design in _DESIGNS if size.assume_linear else ["uniform"]:
        needed = size.simulated[design]
        cells = [f"{rounds:,}" if rounds else "–" for rounds in (needed.stationary, needed.worst_drift)]
        lines.append(f"{_DESIGNS[design]:<18}{cells[0]:>16}{cells[1]:>16}")
    condition = ", if the noise is sub-Gaussian" if size.baseline is None else ""
    return [
        "\n".join(lines),
        f"Theorem 2 guarantees that with {size.theorem:,} rounds, for {drift}{condition}.",
    ]
