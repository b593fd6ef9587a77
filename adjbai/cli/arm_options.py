"""Command-line options made from the models in `core.table_options`."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import click

from adjbai.core.table_options import ArmOptions, TableOptions

Command = Callable[..., Any]


def table_flags(
    model: type[TableOptions], fields: Iterable[str], prefix: str = ""
) -> Callable[[Command], Command]:
    """Adds a flag for each of the model's fields. One that is not given arrives as None or ()."""

    def decorate(function: Command) -> Command:
        for name in reversed(list(fields)):
            field, flag = model.model_fields[name], (prefix + name).replace("_", "-")
            settings: dict[str, Any] = {"default": None, "help": field.description}
            if field.annotation in (bool, bool | None):
                flag += f"/--no-{flag}" if field.default is None else ""
                settings["is_flag"] = True
            elif field.default == ():
                settings |= {
                    "multiple": True,
                    "metavar": "COLUMN",
                    "help": f"{field.description} Repeatable.",
                }
            elif name.endswith("column"):
                settings["metavar"] = "COLUMN"
            function = click.option(f"--{flag}", **settings)(function)
        return function

    return decorate


def take_options(arguments: dict[str, Any], fields: Iterable[str], prefix: str = "") -> dict[str, Any]:
    """Removes the values of `table_flags` from a command's arguments, and returns those that were given."""
    values = {name: arguments.pop(prefix + name) for name in fields}
    return {name: value for name, value in values.items() if value not in (None, ())}


def with_arms(function: Command) -> Command:
    """Adds the ARMS argument and its reading options. The command receives `table`, an ArmTable."""

    @functools.wraps(function)
    def read_then_run(arms: str, **arguments: Any) -> Any:
        from adjbai.storage.arms import read_arms

        table = read_arms(arms, **take_options(arguments, ArmOptions.model_fields))
        return function(table=table, **arguments)

    return click.argument("arms")(table_flags(ArmOptions, ArmOptions.model_fields)(read_then_run))
