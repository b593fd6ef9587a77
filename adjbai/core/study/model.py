"""The one model of a study, for the file, the Python call and the deployment."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from adjbai.core.arrays import as_budget, as_scale, as_whole
from adjbai.core.errors import InputError
from adjbai.core.fingerprint import plain
from adjbai.core.options import validated
from adjbai.core.ranges import range_values
from adjbai.core.simulation.progress import Trials

Table = dict[str, Any]


def canonical(value: object, what: str = "each gap") -> float:
    """Twelve digits, so that 0.1·3 and 0.3 are one label."""
    return float(f"{as_scale(value, what):.12g}")


def _axis(label: Callable[[Any], Any], between: Callable[[float], Any]) -> BeforeValidator:
    """One value, a list, or a range, as ascending labels."""

    def labels(given: Any) -> list[Any]:
        if isinstance(given, dict):
            ends = {key: label(given[key]) for key in ("from", "to") if key in given}
            given = [between(value) for value in range_values(given | ends)]
        values = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
        if not values:
            raise InputError("the list is empty")
        return sorted({label(value) for value in values})

    return BeforeValidator(labels)


Gaps = Annotated[list[float], _axis(canonical, float)]


class Repeats(BaseModel):
    """The keys of an arm set's table that say which cells it has, and not what its arms are."""

    instances: Annotated[int, BeforeValidator(lambda value: as_whole(value, "the number"))] | None = None
    delta: Gaps | None = None


def _algorithm_tables(given: Any) -> Any:
    listed = given if isinstance(given, list | tuple) else [given]
    return [{"name": entry} if isinstance(entry, str) else entry for entry in listed]


def _trials(given: Any) -> Any:
    return validated(Trials, given) if isinstance(given, dict) else given


class Study(BaseModel):
    """Holds the contents of its files, so it means the same on every machine. ``Grid`` checks its tables."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    seed: Annotated[int, BeforeValidator(lambda value: as_whole(value, "the value", least=0))] = 0
    T: Annotated[list[int], _axis(as_budget, round)] | None = None
    T_over_H: Annotated[list[float], _axis(partial(canonical, what="each ratio"), float)] | None = None
    delta: Gaps | None = None
    algorithms: Annotated[list[Table], BeforeValidator(_algorithm_tables), Field(min_length=1)] = [
        {"name": "adjacent-bai"}
    ]
    arm_sets: Annotated[dict[str, Table], Field(min_length=1)]
    environments: Annotated[dict[str, Table], Field(min_length=1)] = {"stationary": {"kind": "stationary"}}
    trials: Annotated[Trials, BeforeValidator(_trials)] = Trials()
    cluster: str | Table | None = None
    modules: dict[str, str] = {}  # the source of each plug-in file, by module name
    imports: dict[str, str] = {}  # a digest of the user's other code that each plug-in module imports
    # How each file was read, in a sentence: first by "arm_set" or "environment", then by the table's label.
    readings: dict[str, dict[str, str]] = {}

    @model_validator(mode="after")
    def _one_kind_of_budget(self) -> Self:
        if self.T and self.T_over_H:
            raise ValueError("give `T` or `T_over_H`, not both")
        if not (self.T or self.T_over_H):
            raise ValueError("`T` is missing; give it, or `T_over_H`")
        return self

    def description(self) -> Table:
        """As JSON data, with digests in place of large arrays."""
        return plain(self.model_dump(exclude_none=True, exclude={"cluster", "readings"}))

    def reading_lines(self) -> list[str]:
        """How the files were read, a line for each."""
        return [
            f"{part.replace('_', ' ').capitalize()} {label!r}: {sentence}"
            for part, sentences in self.readings.items()
            for label, sentence in sentences.items()
        ]

    def readings_after(self, earlier: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        """This study's readings, and the earlier ones of the labels that it does not use."""
        merged = {}
        for part, tables in (("arm_set", self.arm_sets), ("environment", self.environments)):
            kept = {label: text for label, text in earlier.get(part, {}).items() if label not in tables}
            merged[part] = kept | self.readings.get(part, {})
        return merged
