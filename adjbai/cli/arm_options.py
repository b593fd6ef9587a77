"""The options of the commands that read arms. Most are made from the models in `inputs.table_options`."""

import functools
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import click

from adjbai.inputs.table_options import ArmOptions, TableOptions

Command = Callable[..., Any]

_METAVARS = {  # every other option takes a COLUMN
    "encoding": "NAME",
    "skip_rows": "N",
    "decimal": "[.|,]",
    "sheet": "NAME",
    "time_format": "FORMAT",
    "blank_rewards": "[zero|pending|drop]",
    "only": "ARM",
    "unit_reward": "[sum|mean|any]",
    "crossovers": "drop",
}
_TOLERANCE_HELP = (
    "Ignore errors in the arms up to this share of each column's range; 0 takes the numbers as given. "
    "By default, their last digit decides."
)

tolerance_flag = click.option("--tolerance", type=float, help=_TOLERANCE_HELP)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
assume_linear_flag = click.option(
    "--assume-linear", is_flag=True, help="Trust that rewards are linear in the arms' features."
)


def table_flags(model: type[TableOptions]) -> Callable[[Command], Command]:
    """Adds a flag for each of the model's fields. `take_options` collects their values."""

    def decorate(function: Command) -> Command:
        for field in reversed(fields(model)):
            flag, description = model.flag(field.name), field.metadata["description"]
            settings: dict[str, Any] = {"default": None, "help": description}
            if field.type in (bool, bool | None):
                settings["is_flag"] = True
                if field.default is None:  # the reader then guesses, so the user needs both answers
                    flag += f"/--no-{flag}"
            else:
                settings |= {"multiple": True, "metavar": _METAVARS.get(field.name, "COLUMN")}
                if field.default == ():
                    settings["help"] += " Repeatable."
                else:
                    settings["callback"] = at_most_once
            function = click.option(f"--{flag}", **settings)(function)
        return function

    return decorate


def at_most_once(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    """Refuses a second value, where click would silently keep the last."""
    if len(set(values)) > 1:
        raise click.BadParameter(f"it takes one value, but was given {' and '.join(values)}")
    return values[0] if values else None


def take_options(arguments: dict[str, Any], model: type[TableOptions]) -> dict[str, Any]:
    """Removes the model's flags from a command's arguments, and returns those that were given."""
    values = {field.name: arguments.pop(model.flag(field.name).replace("-", "_")) for field in fields(model)}
    return {name: value for name, value in values.items() if value not in (None, ())}


def with_arms(function: Command, options: type[ArmOptions] = ArmOptions) -> Command:
    """Adds the ARMS argument and its reading options. The command receives `table`, an ArmTable."""

    @functools.wraps(function)
    def read_then_run(arms: str, tolerance: float | None, **arguments: Any) -> Any:
        from adjbai.inputs.arms import read_arms

        table = read_arms(arms, **take_options(arguments, options))
        return function(table=replace(table, tolerance=tolerance), **arguments)

    return click.argument("arms")(table_flags(options)(tolerance_flag(read_then_run)))
