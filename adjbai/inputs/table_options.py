"""The options that settle how a table is read. The command line, the study file and Python share them.

A column is given by its name, in any letter case, or by its position from 1.
"""

# ruff: noqa: RUF009 (`option` returns a field)
import json
import shlex
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Literal, Self

Heading = str
Headings = tuple[Heading, ...]


def option(default: Any, description: str, **checks: Any) -> Any:
    return field(default=default, metadata={"description": description, **checks})


@dataclass(frozen=True)
class TableOptions:
    flag_prefix: ClassVar[str] = ""  # tells the flags below apart where a command reads two tables

    header: bool | None = option(None, "Whether the table's first row names its columns.")
    skip_rows: int | None = option(None, "How many rows stand above the table.", ge=0)
    decimal: Literal[".", ","] | None = option(None, "The decimal mark.")
    sheet: str | None = option(None, "The workbook's sheet that holds the table.")
    encoding: str | None = option(None, "The text's encoding, such as cp1252 or utf-16. Default: UTF-8.")
    hash_rows: bool = option(False, "Read rows that start with # as data, not as comments.")

    @classmethod
    def checked(cls, options: dict[str, Any]) -> Self:
        """The options that a user gave, or an `InputError` about an unknown name or a wrong value."""
        if not options:
            return cls()
        from adjbai.core.options import validated

        lists = {one.name for one in fields(cls) if one.type is Headings}
        given = {
            name: (value,) if name in lists and isinstance(value, str | int) else value
            for name, value in options.items()
        }
        return cls(**dict(validated(_validator(cls.__name__, fields(cls)), given)))

    @classmethod
    def popped_from(cls, keys: dict[str, Any]) -> dict[str, Any]:
        """Removes these options from the keys of a study's table, and returns them."""
        return {one.name: keys.pop(one.name) for one in fields(cls) if one.name in keys}

    @classmethod
    def flag(cls, option: str) -> str:
        prefix = cls.flag_prefix if hasattr(TableOptions, option) else ""
        return prefix + option.replace("_", "-")

    @classmethod
    def spell(cls, option: str, value: object) -> str:
        """The option as it is written on the command line, and in a study file or a Python call."""
        setting = f"{option} = {json.dumps(value, ensure_ascii=False)}"
        if isinstance(value, bool):
            return f"--{'' if value else 'no-'}{cls.flag(option)} (or {setting})"
        return f"--{cls.flag(option)} {shlex.quote(str(value))} (or {setting})"


@cache
def _validator(name: str, options: tuple[Any, ...]) -> Any:
    """The pydantic model that checks these fields."""
    # Importing pydantic takes a fifth of a short command's time, so it waits until it is needed.
    from pydantic import ConfigDict, Field, create_model

    declared: dict[str, Any] = {one.name: (one.type, Field(one.default, **one.metadata)) for one in options}
    return create_model(name, __config__=ConfigDict(coerce_numbers_to_str=True), **declared)


@dataclass(frozen=True)
class ArmOptions(TableOptions):
    name_column: Heading | None = option(None, "The column that names the arms.")
    features: Headings = option((), "Columns that are numeric features, even if they look like ids.")
    factors: Headings = option((), "Columns that are categorical, even if they hold numbers.")
    ignore: Headings = option((), "Columns to leave out.")
    all_rows: bool = option(False, "Take every row for an arm, even one named like a total or a heading.")
    interactions: bool = option(False, "Add an interaction for every pair of factors.")
    intercept: bool | None = option(
        None, "Add a constant feature. Factors always have one; experiments add one where needed."
    )


@dataclass(frozen=True)
class NoisyArmOptions(ArmOptions):
    """Arms that are simulated may differ in their noise. A real experiment measures its own."""

    noise_scales: Heading | None = option(None, "The column that holds the factor on each arm's noise.")


@dataclass(frozen=True)
class ThetaOptions(TableOptions):
    coordinates: Headings = option((), "Columns of θ, even if they look like a round or a time.")
    ignore: Headings = option((), "Columns to leave out.")

    @classmethod
    def spell(cls, option: str, value: object) -> str:
        return f"{option} = {json.dumps(value, ensure_ascii=False)}"  # no command reads θ itself
