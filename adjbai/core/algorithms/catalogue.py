"""The algorithms by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from adjbai.core.algorithms.adjacent_p1 import AdjacentP1
from adjbai.core.algorithms.base import Algorithm, Problem
from adjbai.core.algorithms.elimination import GSE, LinearExploration, ODLinBAI, PeaceXY
from adjbai.core.algorithms.featureless import SequentialHalving, SuccessiveRejects
from adjbai.core.algorithms.peace import Peace
from adjbai.core.algorithms.robust import MixedPeace, P1Peace, P1Rage
from adjbai.core.algorithms.round_by_round import RoundByRound
from adjbai.core.algorithms.static.algorithm import Parts, Static
from adjbai.core.algorithms.steps.featureless import P1, UCBE, ContinuousRejects
from adjbai.core.algorithms.steps.linear import BayesGap, LinearThompson, LinGapE, TopTwo
from adjbai.core.component import Component
from adjbai.core.errors import InputError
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
    "successive-rejects": SuccessiveRejects,
    "linear-thompson": LinearThompson,
    "top-two": TopTwo,
    "lingape": LinGapE,
    "bayes-gap": BayesGap,
    "ucb-e": UCBE,
    "p1": P1,
    "continuous-rejects": ContinuousRejects,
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


def options_of(algorithm: Component) -> Options:
    return Options(_class_of(algorithm), supplied=1)


def parse_algorithm(algorithm: Component) -> Component:
    """Spells out a preset, checks every option, and fills in the defaults."""
    if algorithm.name in PRESETS:
        if algorithm.options:
            key = next(iter(algorithm.options))
            raise InputError(f'{algorithm.name} takes no key {key!r}; use name = "static" to set options')
        algorithm = replace(algorithm, name="static", options=PRESETS[algorithm.name])
    options = options_of(algorithm).check(algorithm.options)
    if _class_of(algorithm) is Static and options["weights"] is not None:
        if "design" in algorithm.options:
            raise InputError("give `design` or `weights`, not both")
        if options["weights"].min() < 0 or not options["weights"].any():
            raise InputError("`weights` must not be negative or all zero")
    return algorithm.with_options(options)


def prepare(algorithm: Component, problem: Problem) -> Algorithm:
    build: Callable[[], Any] = partial(_class_of(algorithm), problem, **algorithm.options)
    prepared = build()
    if isinstance(prepared, RoundByRound):
        prepared._rebuild = build
    return prepared


def parts_of(algorithm: Component) -> Parts | None:
    """The design, order and estimator of a non-adaptive algorithm, or None for any other."""
    return Parts.named(**algorithm.options) if _class_of(algorithm) is Static else None


def needs_mean(algorithm: Component) -> bool:
    parts = parts_of(algorithm)
    return parts is not None and parts.design.needs_mean


def designs_used(algorithm: Component) -> set[str]:
    parts = parts_of(algorithm)
    return set(parts.design.kinds if parts else _class_of(algorithm).designs)


def _class_of(algorithm: Component) -> type[Algorithm]:
    if algorithm.name in PRESETS:
        return Static
    if not (algorithm.target or algorithm.name in ALGORITHMS or ":" in algorithm.name):
        raise unknown("algorithm", algorithm.name, [*PRESETS, *ALGORITHMS])
    found = algorithm.resolve(ALGORITHMS, "algorithm")
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise InputError(f"{algorithm.name!r} is not a subclass of adjbai.Algorithm")
    return found
