"""The options that settle how a table is read. The command line, the study file and Python share them.

A column is given by its name, in any letter case, or by its position from 1.
"""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from adjbai.core.errors import InputError

Column = Annotated[str, Field(coerce_numbers_to_str=True)]
Columns = Annotated[
    tuple[Column, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str | int) else value)
]


class TableOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    header: bool | None = Field(None, description="Whether the table's first row names its columns.")
    skip_rows: int | None = Field(None, ge=0, description="How many rows stand above the table.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    sheet: str | None = Field(None, description="The workbook's sheet that holds the table.")

    @classmethod
    def checked(cls, options: dict[str, Any]) -> Self:
        try:
            return cls(**options)
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "extra_forbidden":
                known = ", ".join(cls.model_fields)
                raise InputError(f"unknown option {first['loc'][0]!r}; the options are {known}") from error
            raise InputError(f"option {first['loc'][0]}: {first['msg']}") from error


class ArmOptions(TableOptions):
    name_column: Column | None = Field(None, description="The column that names the arms.")
    features: Columns = Field(
        (), description="Columns that are numeric features, even if they look like ids."
    )
    factors: Columns = Field((), description="Columns that are categorical, even if they hold numbers.")
    ignore: Columns = Field((), description="Columns to leave out.")
    interactions: bool = Field(False, description="Add an interaction for every pair of factors.")
    intercept: bool = Field(False, description="Add a constant feature. A table with factors always has one.")


class ThetaOptions(TableOptions):
    coordinates: Columns = Field((), description="Columns of θ, even if they look like a round or a time.")
    ignore: Columns = Field((), description="Columns to leave out.")


class LogOptions(TableOptions):
    arm_column: Column = Field("arm", description="The column of arms played.")
    reward_column: Column = Field("reward", description="The column of rewards.")
    order_column: Column | None = Field(
        None,
        description="Round numbers or ISO times that order the log. Default: 'round', or the rows' order.",
    )


def spell(option: str, value: object) -> str:
    """An option as it is written on the command line, and in a study file or a Python call."""
    flag = option.replace("_", "-")
    if isinstance(value, bool):
        return f"--{'' if value else 'no-'}{flag} (or {option} = {json.dumps(value)})"
    quoted = json.dumps(value, ensure_ascii=False)
    return f"--{flag} {quoted} (or {option} = {quoted})"
