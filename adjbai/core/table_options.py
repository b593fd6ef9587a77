"""The options that settle how a table is read. The command line, the study file and Python share them.

A column is given by its name, in any letter case, or by its position from 1.
"""

import json
import shlex
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from adjbai.core.options import validated

Column = Annotated[str, Field(coerce_numbers_to_str=True)]
Columns = Annotated[
    tuple[Column, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str | int) else value)
]


class TableOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    flag_prefix: ClassVar[str] = ""  # of the options below, where a command reads two tables

    header: bool | None = Field(None, description="Whether the table's first row names its columns.")
    skip_rows: int | None = Field(None, ge=0, description="How many rows stand above the table.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    sheet: str | None = Field(None, description="The workbook's sheet that holds the table.")
    hash_rows: bool = Field(False, description="Read rows that start with # as data, not as comments.")

    @classmethod
    def checked(cls, options: dict[str, Any]) -> Self:
        return validated(cls, options)

    @classmethod
    def flag(cls, option: str) -> str:
        return cls.flag_prefix * (option in TableOptions.model_fields) + option.replace("_", "-")

    @classmethod
    def spell(cls, option: str, value: object) -> str:
        """The option as it is written on the command line, and in a study file or a Python call."""
        setting = f"{option} = {json.dumps(value, ensure_ascii=False)}"
        if isinstance(value, bool):
            return f"--{'' if value else 'no-'}{cls.flag(option)} (or {setting})"
        return f"--{cls.flag(option)} {shlex.quote(str(value))} (or {setting})"


class ArmOptions(TableOptions):
    name_column: Column | None = Field(None, description="The column that names the arms.")
    features: Columns = Field(
        (), description="Columns that are numeric features, even if they look like ids."
    )
    factors: Columns = Field((), description="Columns that are categorical, even if they hold numbers.")
    ignore: Columns = Field((), description="Columns to leave out.")
    interactions: bool = Field(False, description="Add an interaction for every pair of factors.")
    intercept: bool | None = Field(
        None, description="Add a constant feature. Factors always have one; experiments add one where needed."
    )


class ThetaOptions(TableOptions):
    coordinates: Columns = Field((), description="Columns of θ, even if they look like a round or a time.")
    ignore: Columns = Field((), description="Columns to leave out.")

    @classmethod
    def spell(cls, option: str, value: object) -> str:
        return f"{option} = {json.dumps(value, ensure_ascii=False)}"  # no command reads θ itself


class LogOptions(TableOptions):
    flag_prefix = "log-"

    arm_column: Column = Field("arm", description="The column of arms played.")
    reward_column: Column = Field("reward", description="The column of rewards.")
    order_column: Column | None = Field(
        None,
        description="Round numbers or ISO times that order the log. Default: 'round', or the rows' order.",
    )
