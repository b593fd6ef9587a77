"""An arm set as a study names it: a family with its parameters, or the arms themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, NonNegativeFloat, PlainValidator

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, as_arms, as_finite
from adjbai.core.component import Component
from adjbai.core.errors import InputError, located
from adjbai.core.fingerprint import plain
from adjbai.core.geometry.families import FAMILIES
from adjbai.core.options import Options

GIVEN = "given arms"


def _as_table(candidates: Any) -> dict[str, Any]:
    table = candidates if isinstance(candidates, dict) else {"arms": as_arms(candidates, "candidate")}
    if ("family" in table) == ("arms" in table):
        raise InputError("give rows of numbers, or a table with either `family` or `file`")
    return table


def _as_scales(scales: Any) -> Floats:
    if isinstance(scales, str):
        raise InputError("a column's name needs arms that come from a `file`; give one number for each arm")
    if (numbers := as_finite(scales, "the values")).ndim != 1:
        raise InputError("should be a list of numbers, one for each arm")
    return numbers


class _CommonKeys(BaseModel):
    gives_way: ClassVar[tuple[str, ...]] = ("candidates", "noise_scales")

    tolerance: NonNegativeFloat | None = None
    candidates: Annotated[Any, PlainValidator(_as_table)] = None
    noise_scales: Annotated[Any, PlainValidator(_as_scales)] = None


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
    candidates: "ArmSource | None" = None
    noise_scales: Floats | None = None

    @staticmethod
    def options(family: Component) -> Options:
        return Options(_function(family), shared=_CommonKeys)

    @classmethod
    def parse(cls, family: Component, modules: Mapping[str, str] | None = None) -> Self:
        """``modules`` has the source of the study's plug-ins, of which the candidates may name one."""
        allowed = cls.options(family)
        options = allowed.check(family.options)
        common = {key: options.pop(key) for key in allowed.shared_keys}
        if family.name == GIVEN:
            options["arms"] = as_arms(options["arms"])
        if table := common.get("candidates"):
            with located("candidates"):
                common["candidates"] = cls._parse_candidates(dict(table), modules or {}, options.get("seed"))
        return cls(family.with_options(options), **common)

    @classmethod
    def _parse_candidates(cls, keys: dict[str, Any], modules: Mapping[str, str], arms_seed: Any) -> Self:
        name = str(keys.pop("family", GIVEN))
        family = Component(name, keys, source=modules.get(name.rpartition(":")[0]))
        if misplaced := keys.keys() & cls.options(family).shared_keys:
            raise InputError(f"`{min(misplaced)}` belongs in the arm set's own table")
        if isinstance(arms_seed, int) and "seed" not in keys and "seed" in cls.options(family):
            # With the arms' own seed, the same family would draw the arms again.
            family = family.with_options(keys | {"seed": arms_seed + 1})
        return cls.parse(family)

    def as_instance(self, instance: int) -> Self:
        """A family without a seed gives the same arms in every instance."""
        candidates = self.candidates and self.candidates.as_instance(instance)
        family = self.family.for_instance(instance)
        return replace(self, family=family, instance=instance, candidates=candidates)

    @property
    def names(self) -> list[str] | None:
        return self.family.options["names"] if self.family.name == GIVEN else None

    @property
    def feature_names(self) -> list[str] | None:
        return self.family.options["feature_names"] if self.family.name == GIVEN else None

    @property
    def meaning(self) -> dict[str, Any]:
        """It leaves out the names of arms and features, which matter only if θ's columns refer to them."""
        common = {
            "tolerance": self.tolerance,
            "candidates": self.candidates and self.candidates.meaning,
            "noise_scales": plain(self.noise_scales),
        }
        meaning = self.family.meaning | {key: value for key, value in common.items() if value is not None}
        names = ("names", "feature_names") if self.family.name == GIVEN else ()
        return {key: value for key, value in meaning.items() if key not in names}

    def generate(self) -> ArmSet:
        return ArmSet(
            self.numbers(),
            names=self.names,
            tolerance=self.tolerance,
            candidates=self.candidates.numbers() if self.candidates else None,
            candidate_names=self.candidates.names if self.candidates else None,
            noise_scales=self.noise_scales,
        )

    def tables(self) -> list[Floats]:
        """The bare numbers of the arms, and of the candidates if it has its own."""
        return [source.numbers() for source in (self, self.candidates) if source]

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
