"""An environment as a study names it: a kind or a user's function, its options, and the noise."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from adjbai.core.arm_set import ArmSet
from adjbai.core.component import Component
from adjbai.core.environments.kinds import KINDS, TAILORED_KINDS, Sequences, Setting, custom, stationary
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.ranking import (
    TiedBestArmError,
    rank_arms,
    require_dimension,
    unique_best,
)
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.core.options import Options, unknown, validated

# A user's function receives each of these for which it has a parameter.
_OFFERED = ("arms", "T", "d", "delta")
_JUST_BEYOND = 1 + 1e-5  # times ε; the error of a computed gap cannot bring such a gap back within ε


class _CommonKeys(Noise):
    gives_way: ClassVar[tuple[str, ...]] = ("epsilon", "link", "offsets")

    epsilon: Annotated[float, Field(ge=0)] = 0.0


@dataclass(frozen=True)
class Environment:
    kind: Component
    noise: Noise
    epsilon: float = 0.0  # an arm within this of the best is no error

    @staticmethod
    def options(kind: Component) -> Options:
        if kind.name in KINDS:
            return Options(KINDS[kind.name], supplied=("setting",), shared=_CommonKeys)
        if kind.name == "replay":
            raise InputError("`replay` reads a log, so it works only in a study")
        if not (kind.target or ":" in kind.name):
            raise unknown("environment kind", kind.name, [*KINDS, "replay"])
        return Options(kind.resolve(KINDS, "environment kind"), supplied=_OFFERED, shared=_CommonKeys)

    @classmethod
    def parse(cls, kind: Component) -> Self:
        """Checks ``kind.options``, which are the keys as the user wrote them, including the noise's."""
        allowed = cls.options(kind)
        options = allowed.check(kind.options)
        if options.get("cycles") and options.get("period") and kind.name == "sinusoid":
            raise InputError("give `cycles` or `period`, not both")
        if kind.name in KINDS and options.get("direction") is not None and not options["direction"].any():
            raise InputError("`direction` must not be all zeros")
        noise = {key: options.pop(key) for key in allowed.shared_keys}
        epsilon = noise.pop("epsilon", 0.0)
        has_baseline, is_logistic = "baseline" in kind.options, noise.get("link") == "logistic"
        kind = kind.with_options(options)
        if noise["noise_kind"] == "bernoulli" and not (has_baseline or is_logistic or _has_users_theta(kind)):
            noise["baseline"] = 0.5  # the tight mean and a random one give rewards on both sides of zero
        if is_logistic and kind.name == "custom" and options["means_of"]:
            raise InputError("the columns are the arms' means already, so they take no `link`")
        parsed = cls(kind, validated(Noise, noise), epsilon)
        if kind.name in ("worst-drift", "hard-pair") and not parsed.noise.is_linear:
            raise InputError(
                f"{kind.name!r} rests on linear means, so it takes no {parsed.noise.nonlinearity}; "
                'the kind "adversary" searches for a bad drift under any means'
            )
        return parsed

    @property
    def has_own_theta(self) -> bool:
        """Whether it has a θ without being told a gap."""
        return self.kind.name == "random" or _has_users_theta(self.kind)

    @property
    def is_tailored(self) -> bool:
        """Whether its sequences depend on the algorithm."""
        return self.kind.name in TAILORED_KINDS

    @property
    def search_seconds(self) -> float:
        """The budget of an adversary's search, and 0 for any other kind."""
        return float(self.kind.options["seconds"]) if self.kind.name == "adversary" else 0.0

    @property
    def meaning(self) -> dict[str, Any]:
        epsilon = {"epsilon": self.epsilon} if self.epsilon else {}
        return without_seconds(self.kind.meaning) | self.noise.meaning | epsilon

    def gap_for(self, delta: float) -> float:
        """An adversary gains nothing from a rival that ε forgives, so it widens the gap to just beyond ε."""
        return max(delta, self.epsilon * _JUST_BEYOND) if self.kind.name == "adversary" else delta

    def sequences(self, setting: Setting) -> Sequences:
        """The kind's sequences, scaled so that their min-gap is ``setting.delta`` where that is given.

        The kind must not be tailored to an algorithm.
        """
        sequences = self._unscaled(setting)
        if math.isnan(setting.delta) or not self.has_own_theta:
            return sequences
        return tuple(one.scaled(setting.delta / rank_arms(setting.arm_set, one).gap) for one in sequences)

    def check(self, arm_sets: Mapping[str, ArmSet], budgets: list[int], has_delta: bool) -> None:
        """Refuses a tied best arm, and a θ that fits none of the cells. Runs no hull and no plug-in."""
        if not self.has_own_theta and not has_delta:
            raise InputError(f"kind {self.kind.name!r} sets its gap from `delta`, which the study leaves out")
        direction = self.kind.options.get("direction") if self.kind.name in KINDS else None
        if direction is not None and all(one.arms.shape[1] != len(direction) for one in arm_sets.values()):
            require_dimension(direction, next(iter(arm_sets.values())), "direction")
        if self.noise.offsets and all(len(one) != len(self.noise.offsets) for one in arm_sets.values()):
            self.noise.offsets_for(len(next(iter(arm_sets.values()))))
        if not self.has_own_theta or self.kind.name not in KINDS:
            return
        problems = {label: self._problem(arm_set, budgets) for label, arm_set in arm_sets.items()}
        for label, problem in problems.items():
            if isinstance(problem, TiedBestArmError) or all(problems.values()):
                raise InputError(f"with arm set {label!r}, {problem}")

    def _problem(self, arm_set: ArmSet, budgets: list[int]) -> InfeasibleError | None:
        """The error that the last budget meets if every budget meets one, and otherwise None."""
        options, problem = self.kind.options, None
        needs_hull = "direction" in options and options["direction"] is None  # for the default direction
        for budget in budgets:
            setting = Setting(arm_set, budget, math.nan, self.noise)
            try:
                if needs_hull:
                    unique_best(arm_set, *stationary(setting, mean=options["mean"]))
                else:
                    unique_best(arm_set, *self._unscaled(setting))
            except InfeasibleError as error:
                if isinstance(error, TiedBestArmError) and not self.noise.is_linear:
                    return None  # the true means may still differ
                problem = error
            else:
                return None
        return problem

    def _unscaled(self, setting: Setting) -> Sequences:
        function = self.kind.resolve(KINDS, "environment kind")
        if self.kind.name in KINDS:
            return function(setting, **self.kind.options)
        arms = setting.arm_set.arms
        offered = zip(_OFFERED, (arms.copy(), setting.budget, arms.shape[1], setting.delta), strict=True)
        wanted = {name: value for name, value in offered if name in inspect.signature(function).parameters}
        return custom(setting, theta=function(**wanted, **self.kind.options))


def without_seconds(meaning: dict[str, Any]) -> dict[str, Any]:
    """An adversary's ``seconds`` say when its search stops, and not what its cells mean."""
    is_adversary = meaning.get("name") == "adversary"
    return {key: value for key, value in meaning.items() if not (is_adversary and key == "seconds")}


def _has_users_theta(kind: Component) -> bool:
    """Whether the user gives θ or its mean."""
    return kind.name == "custom" or kind.name not in KINDS or kind.options.get("mean") is not None
