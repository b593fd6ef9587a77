"""The algorithms by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from adjbai.core.algorithms.base import Algorithm, Problem
from adjbai.core.algorithms.phases.adjacent_p1 import AdjacentP1
from adjbai.core.algorithms.phases.adjacent_rage import AdjacentRage
from adjbai.core.algorithms.phases.elimination import GSE, LinearExploration, ODLinBAI, PeaceXY
from adjbai.core.algorithms.phases.featureless import Featureless, SequentialHalving, SHVar, SuccessiveRejects
from adjbai.core.algorithms.phases.peace import Peace
from adjbai.core.algorithms.phases.rage import Rage
from adjbai.core.algorithms.phases.robust import MixedPeace, P1Peace, P1Rage
from adjbai.core.algorithms.static.algorithm import Parts, Static
from adjbai.core.algorithms.static.designs import DesignRule, design_rule
from adjbai.core.algorithms.steps.confidence.lingame import LinGame
from adjbai.core.algorithms.steps.confidence.track_and_stop import TrackAndStop
from adjbai.core.algorithms.steps.confidence.tracking import Tracking
from adjbai.core.algorithms.steps.featureless import P1, UCBE, ContinuousRejects
from adjbai.core.algorithms.steps.linear import BayesGap, LinearThompson, LinGapE, TopTwo
from adjbai.core.component import Component
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.core.options import Options, unknown

ALGORITHMS: dict[str, Callable[..., Algorithm]] = {
    "static": Static,
    "adjacent-p1": AdjacentP1,
    "p1-rage": P1Rage,
    "p1-peace": P1Peace,
    "mixed-peace": MixedPeace,
    "peace-xy": PeaceXY,
    "peace": Peace,
    "linear-exploration": LinearExploration,
    "od-linbai": ODLinBAI,
    "gse": GSE,
    "sequential-halving": SequentialHalving,
    "shvar": SHVar,
    "successive-rejects": SuccessiveRejects,
    "linear-thompson": LinearThompson,
    "top-two": TopTwo,
    "lingape": LinGapE,
    "bayes-gap": BayesGap,
    "ucb-e": UCBE,
    "p1": P1,
    "continuous-rejects": ContinuousRejects,
    "tracking": Tracking,
    "track-and-stop": TrackAndStop,
    "lingame": LinGame,
    "rage": Rage,
    "adjacent-rage": AdjacentRage,
}

# Names for settings of `static`.
PRESETS: dict[str, dict[str, str]] = {
    "adjacent-bai": {"design": "adjacent"},
    "adjacent-blocked": {"design": "adjacent", "order": "blocked"},
    "xy-static": {"design": "xy"},
    "g-static": {"design": "g"},
    "uniform": {"design": "uniform"},
    "oracle": {"design": "oracle"},
    "g-bai": {"design": "g", "order": "independent", "estimator": "ips"},
}


class _Weighting(BaseModel):
    """The option that every built-in algorithm with features takes."""

    weighted: bool | None = None  # None means true; stores leave it out, so older ones still match


def options_of(algorithm: Component) -> Options:
    return Options(_class_of(algorithm), supplied=1, shared=_Weighting if _can_weigh(algorithm) else None)


def parse_algorithm(algorithm: Component) -> Component:
    """Spells out a preset, checks every option, and fills in the defaults."""
    if algorithm.name in PRESETS:
        if key := next((key for key in algorithm.options if key != "weighted"), None):
            raise InputError(f'{algorithm.name} takes no key {key!r}; use name = "static" to set options')
        algorithm = replace(algorithm, name="static", options=PRESETS[algorithm.name] | algorithm.options)
    options = options_of(algorithm).check(algorithm.options)
    if _takes_design(algorithm) and options["weights"] is not None:
        if "design" in algorithm.options:
            raise InputError("give `design` or `weights`, not both")
        if options["weights"].min() < 0 or not options["weights"].any():
            raise InputError("`weights` must not be negative or all zero")
    if _is_built_in(algorithm) and options.get("threshold") and not options["stop_risk"]:
        raise InputError("`threshold` belongs to the stopping rule, so it needs a `stop_risk` too")
    return algorithm.with_options(options)


def prepare(algorithm: Component, problem: Problem) -> Algorithm:
    kind, (options, weighted) = _class_of(algorithm), _own_options(algorithm)
    if problem.arm_set.has_candidates and not kind.supports_candidates:
        raise InfeasibleError(f"{algorithm.name} cannot recommend a candidate, because {_why_not(algorithm)}")
    problem = problem if weighted else replace(problem, arm_set=problem.arm_set.unweighted)
    build = partial(kind, problem, **options)
    prepared = build()
    prepared._adjbai_rebuild = build
    if isinstance(risk := algorithm.options.get("stop_risk"), float) and 0 < risk < 1:
        prepared._adjbai_risk = risk
    return prepared


def parts_of(algorithm: Component) -> Parts | None:
    """The design, order and estimator of a non-adaptive algorithm, or None for any other."""
    if _class_of(algorithm) is not Static:
        return None
    options, weighted = _own_options(algorithm)
    return Parts.named(**options)._replace(weighted=weighted)


def require_raw_rewards(algorithm: Component, baseline: float) -> None:
    """A logistic fit would misread rewards from which a baseline has been taken."""
    if baseline and _is_built_in(algorithm) and algorithm.options.get("link") == "logistic":
        raise InfeasibleError(
            "a logistic fit needs rewards of 0 and 1, and these have a `baseline` taken off"
        )


def supports_candidates(algorithm: Component) -> bool:
    return _class_of(algorithm).supports_candidates


def needs_mean(algorithm: Component) -> bool:
    design = _static_design(algorithm)
    return design is not None and design.needs_mean


def designs_used(algorithm: Component) -> set[str]:
    design = _static_design(algorithm)
    return set(design.kinds if design else _class_of(algorithm).designs)


def _takes_design(algorithm: Component) -> bool:
    """Whether it has the options ``design`` and ``weights``."""
    return _class_of(algorithm) in (Static, Tracking)


def _static_design(algorithm: Component) -> DesignRule | None:
    if not _takes_design(algorithm):
        return None
    return design_rule(algorithm.options["design"], algorithm.options.get("weights"))


def _is_built_in(algorithm: Component) -> bool:
    return not algorithm.target and (algorithm.name in PRESETS or algorithm.name in ALGORITHMS)


def _can_weigh(algorithm: Component) -> bool:
    return _is_built_in(algorithm) and not issubclass(_class_of(algorithm), Featureless)


def _own_options(algorithm: Component) -> tuple[dict[str, Any], bool]:
    """The options of the algorithm's class, and whether it is told the arms' noise scales."""
    options = dict(algorithm.options)
    weighted = options.pop("weighted", None) if _can_weigh(algorithm) else None
    return options, weighted is not False


def _why_not(algorithm: Component) -> str:
    if not _is_built_in(algorithm):
        return "its class does not set `supports_candidates = True`"
    if issubclass(_class_of(algorithm), Featureless):
        return "it ignores the features, and so learns only about the arms that it pulls"
    return "it pulls the arms that it would recommend"


def _class_of(algorithm: Component) -> type[Algorithm]:
    if algorithm.name in PRESETS:
        return Static
    if not (algorithm.target or algorithm.name in ALGORITHMS or ":" in algorithm.name):
        raise unknown("algorithm", algorithm.name, [*PRESETS, *ALGORITHMS])
    found = algorithm.resolve(ALGORITHMS, "algorithm")
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise InputError(f"{algorithm.name!r} is not a subclass of adjbai.Algorithm")
    return found
