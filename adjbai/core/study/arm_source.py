"""An arm set as a study names it: a family with its parameters, or the arms themselves."""

from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import BaseModel, NonNegativeFloat

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, as_arms
from adjbai.core.component import Component
from adjbai.core.errors import InputError
from adjbai.core.geometry.families import FAMILIES
from adjbai.core.options import Options

GIVEN = "given arms"


class _HullOptions(BaseModel):
    tolerance: NonNegativeFloat | None = None


def _given(arms: Any, names: list[str] | None = None, feature_names: list[str] | None = None) -> Any:
    if names is not None and not len(set(names)) == len(names) == len(arms):
        raise InputError(f"`names` must hold {len(arms)} different names, one for each arm")
    if feature_names is not None and len(feature_names) != len(arms[0]):
        raise InputError(f"`feature_names` must hold {len(arms[0])} names, one for each coordinate")
    return arms


@dataclass(frozen=True)
class ArmSource:
    family: Component
    tolerance: float | None  # for ``adjacency``
    instance: int | None = None

    @staticmethod
    def options(family: Component) -> Options:
        return Options(_function(family), shared=_HullOptions)

    @classmethod
    def parse(cls, family: Component) -> Self:
        options = cls.options(family).check(family.options)
        tolerance = options.pop("tolerance")
        if family.name == GIVEN:
            options["arms"] = as_arms(options["arms"])
        return cls(family.with_options(options), tolerance)

    def as_instance(self, instance: int) -> Self:
        """A family without a seed gives the same arms in every instance."""
        return replace(self, family=self.family.for_instance(instance), instance=instance)

    @property
    def names(self) -> list[str] | None:
        return self.family.options["names"] if self.family.name == GIVEN else None

    @property
    def feature_names(self) -> list[str] | None:
        return self.family.options["feature_names"] if self.family.name == GIVEN else None

    @property
    def meaning(self) -> dict[str, Any]:
        """It leaves out the names of arms and features, which matter only if θ's columns refer to them."""
        meaning = self.family.meaning | ({} if self.tolerance is None else {"tolerance": self.tolerance})
        names = ("names", "feature_names") if self.family.name == GIVEN else ()
        return {key: value for key, value in meaning.items() if key not in names}

    def generate(self) -> ArmSet:
        return ArmSet(self.numbers(), names=self.names, tolerance=self.tolerance)

    def numbers(self) -> Floats:
        """The arms alone, which come much sooner than a large ``ArmSet``."""
        try:
            return as_arms(_function(self.family)(**self.family.options))
        except Exception as error:
            if isinstance(error, InputError) or ":" not in self.family.name:
                raise
            raise InputError(f"{self.family.name} raised {type(error).__name__}: {error}") from error


def _function(family: Component) -> Any:
    return _given if family.name == GIVEN else family.resolve(FAMILIES, "family")
