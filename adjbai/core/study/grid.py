"""A study's labels on each dimension, what they mean, and the cell at each combination."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any, TypeVar

import numpy as np

from adjbai.core.adversary.search.state import Findings
from adjbai.core.algorithms.catalogue import PRESETS, designs_used, options_of, parse_algorithm, parts_of
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Bools, Ints
from adjbai.core.component import IMPORTS, PLUG_IN, Component
from adjbai.core.design.optimal import DESIGN_KINDS, require_design_size
from adjbai.core.environments.environment import Environment
from adjbai.core.errors import InputError, located
from adjbai.core.estimation.importance.sampler import require_applicable
from adjbai.core.fingerprint import fingerprint
from adjbai.core.limits import MAX_ARM_SETS, MAX_BUDGET, MAX_CELLS, MAX_STUDY_ENTRIES, require_at_most
from adjbai.core.options import Options, validated
from adjbai.core.simulation.cell import Cell
from adjbai.core.study.arm_source import ArmSource
from adjbai.core.study.budgets import on_ladder, own_gap, reference_budget
from adjbai.core.study.entries import Entry, algorithm_entries, arm_set_entries, environment_entries
from adjbai.core.study.labels import labelled
from adjbai.core.study.model import Repeats, Study, Table
from adjbai.core.study.named_columns import column_order, for_arm_set

DIMENSIONS = ("arm_set", "T", "delta", "algorithm", "environment")

Part = TypeVar("Part")


class Grid:
    """Raises ``InputError`` for an unknown key or name. ``check`` finds what needs the arms as well."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._size = len(study.T or study.T_over_H or ())  # of the dimensions that are known so far
        self._deltas_of: dict[str, list[float]] = {}  # by arm set
        self.arm_sets = self._arm_sources()
        self.deltas: list[float] = np.unique(np.concatenate(list(self._deltas_of.values()))).tolist()
        self._size *= len(self.arm_sets) * len(self.deltas)
        # The options that the study itself sets, for each label. All the others are defaults.
        self.given_options: dict[str, dict[str, list[str]]] = {"algorithm": {}, "environment": {}}
        self.algorithms = self._parts(algorithm_entries(study), options_of, parse_algorithm)
        self.environments = self._parts(environment_entries(study), Environment.options, Environment.parse)
        for label, environment in self.environments.items():
            if study.T_over_H and (cause := environment.noise.nonlinearity):
                raise InputError(
                    f"environment {label!r} has {cause}, so H is not known from θ's gap; "
                    "give `T` in place of `T_over_H`"
                )
        self._fitted: dict[tuple[str, str], Environment] = {}
        self._findings: dict[tuple[Any, ...], Findings] = {}  # by a cell's labels
        self._relative_budgets: dict[tuple[int, int, int], Ints] = {}  # by arm set, Δ and environment
        # The H that ``T_over_H`` multiplies where θ has a gap of its own, by arm set and environment.
        self.budget_units: dict[str, dict[str, float]] = {}

    def __len__(self) -> int:
        return int(self.listed.sum())

    @cached_property
    def budgets(self) -> list[int]:
        if self.study.T:
            return self.study.T
        self.measure({})
        return np.unique(np.concatenate(list(self._relative_budgets.values()))).tolist()

    @cached_property
    def listed(self) -> Bools:
        """Which combinations of the ``labels`` the study asks for. Arm sets may have their own Δ and T."""
        shape = [len(labels) for labels in self.labels.values()]
        require_at_most(math.prod(shape), MAX_CELLS, "cells, counting every arm set at every T and delta")
        listed = np.zeros(shape, bool)
        if self.study.T:
            for row, gaps in enumerate(self._deltas_of.values()):
                listed[row, :, np.searchsorted(self.deltas, gaps)] = True
        for (row, delta, environment), budgets in self._relative_budgets.items():
            listed[row, np.searchsorted(self.budgets, budgets), delta, :, environment] = True
        return listed

    def measure(self, known: Mapping[str, ArmSet]) -> dict[str, ArmSet]:
        """Turns ``T_over_H`` into budgets, once. Returns the arm sets whose H it had to solve for that."""
        solved: dict[str, ArmSet] = {}
        if not self.study.T_over_H or self._relative_budgets:
            return solved
        budgets, ratios = {}, np.array(self.study.T_over_H)
        for row, (label, source) in enumerate(self.arm_sets.items()):
            arm_set = known.get(label) or source.generate()
            if "adjacent" not in arm_set.designs:
                solved[label] = arm_set
            with located(f"arm set {label!r}"):
                variance = arm_set.design("adjacent").value
                for delta, (column, name) in product(self._deltas_of[label], enumerate(self.environments)):
                    gap = own_gap(arm_set, self._environment_for(label, name)) if math.isnan(delta) else delta
                    if math.isnan(delta):
                        self.budget_units.setdefault(label, {})[name] = variance / gap**2
                    rungs = on_ladder(ratios * (variance / gap**2))
                    if rungs[-1] > MAX_BUDGET:
                        raise InputError(
                            f"at its gap of {gap:.3g}, T_over_H = {ratios[-1]:g} is past the limit of "
                            f"{MAX_BUDGET:,} rounds; lower it, or give a larger `delta`"
                        )
                    budgets[row, int(np.searchsorted(self.deltas, delta)), column] = rungs
        self._relative_budgets = budgets
        return solved

    @property
    def labels(self) -> dict[str, list[Any]]:
        """For each of ``DIMENSIONS``; names are in the study's order."""
        axes: tuple[Iterable[Any], ...] = (
            self.arm_sets,
            self.budgets,
            self.deltas,
            self.algorithms,
            self.environments,
        )
        return {dimension: list(axis) for dimension, axis in zip(DIMENSIONS, axes, strict=True)}

    @property
    def design_kinds(self) -> list[str]:
        """The designs to solve for each arm set. H_Adjacent always needs the Adjacent one."""
        used = {"adjacent"}.union(*map(designs_used, self.algorithms.values()))
        return [kind for kind in DESIGN_KINDS if kind in used]

    def meanings(self) -> dict[str, Any]:
        """As JSON data, all that decides a cell's result besides its T, its Δ and when its sampling ends."""
        return {
            "seed": self.study.seed,
            "method": self.study.trials.method,
            "arm_set": {label: source.meaning for label, source in self.arm_sets.items()},
            "algorithm": {label: self._with_imports(one.meaning) for label, one in self.algorithms.items()},
            "environment": {
                label: self._with_imports(one.meaning) for label, one in self.environments.items()
            },
            "names": self._names_in_use(),
        }

    def _with_imports(self, meaning: dict[str, Any]) -> dict[str, Any]:
        digest = self.study.imports.get(meaning.get(PLUG_IN, "").partition(":")[0])
        return meaning | {IMPORTS: digest} if digest else meaning

    def cell(
        self, arm_set: ArmSet, label: str, budget: int, delta: float, algorithm: str, environment: str
    ) -> Cell:
        """``label`` is the arm set's, so the arguments after ``arm_set`` are the cell's five labels."""
        return Cell(
            arm_set,
            int(budget),
            float(delta),
            self.algorithms[algorithm],
            self._environment_for(label, environment),
            seed=self.study.seed,
            method=self.study.trials.method,
            shares=self.study.trials.shares,
            instance=self.arm_sets[label].instance,
            counted=bool(self.study.trials.count),
            seconds=self.study.trials.seconds,
            findings=self._findings.get((label, budget, delta, algorithm, environment)),
        )

    def keep_findings(self, key: tuple[Any, ...], findings: Findings) -> None:
        """Gives what an adversary's search has found to the cell with these five labels."""
        self._findings[tuple(key)] = findings

    def check(self) -> None:
        """Raises ``InputError`` for whatever else can be known without hulls, designs or trials."""
        self._require_arm_sets_within_limit()
        arm_sets = {}
        for label, source in self.arm_sets.items():
            with located(f"arm set {label!r}"):
                arm_sets[label] = source.generate()
                require_design_size(*arm_sets[label].coordinates.shape)
        for label, environment in self.environments.items():
            with located(f"environment {label!r}"):
                self._check_environment(label, arm_sets)
            if self.study.trials.method == "importance":
                for name, algorithm in self.algorithms.items():
                    with located(f"algorithm {name!r} in environment {label!r}"):
                        require_applicable(parts_of(algorithm), environment.noise)

    def _require_arm_sets_within_limit(self) -> None:
        """Counts the bare numbers, which come quickly, and keeps none, so that a refusal costs little."""
        entries = 0
        for count, (label, source) in enumerate(self.arm_sets.items(), 1):
            with located(f"arm set {label!r}"):
                entries += sum(table.size for table in source.tables())
            if entries > MAX_STUDY_ENTRIES:
                raise InputError(
                    f"too many numbers in the arm sets: the first {count:,} of {len(self.arm_sets):,} have "
                    f"{entries:,} (arms × dimension), and the limit for a study is {MAX_STUDY_ENTRIES:,}; "
                    "sweep fewer or smaller arm sets"
                )

    def _check_environment(self, label: str, arm_sets: dict[str, ArmSet]) -> None:
        environment, has_delta = self.environments[label], not math.isnan(self.deltas[-1])
        budgets = self.study.T or [reference_budget(environment)]
        named = [name for name, source in self.arm_sets.items() if column_order(environment, source)]
        for name in named:
            self._environment_for(name, label).check({name: arm_sets[name]}, budgets, has_delta)
        if not named:
            environment.check(arm_sets, budgets, has_delta)

    def _environment_for(self, arm_set: str, environment: str) -> Environment:
        """The environment as this arm set meets it: columns with names have become its θ.

        A random environment has the seed of the arm set's instance.
        """
        if (arm_set, environment) not in self._fitted:
            with located(f"with arm set {arm_set!r}"):
                fitted = for_arm_set(self.environments[environment], self.arm_sets[arm_set])
            if (instance := self.arm_sets[arm_set].instance) is not None:
                fitted = replace(fitted, kind=fitted.kind.for_instance(instance))
            self._fitted[arm_set, environment] = fitted
        return self._fitted[arm_set, environment]

    def _names_in_use(self) -> dict[str, Any]:
        """Digests of the names that some environment's columns refer to, since renaming changes results."""
        used: dict[str, Any] = {}
        for environment, (label, source) in product(self.environments.values(), self.arm_sets.items()):
            if column_order(environment, source):
                names = {"arms": source.names, "features": source.feature_names}
                used[label] = {f"the list of {what}": fingerprint(given) for what, given in names.items()}
        return used

    def _parts(
        self,
        entries: Iterator[Entry],
        options: Callable[[Component], Options],
        parse: Callable[[Component], Part],
    ) -> dict[str, Part]:
        """Each entry, once for every combination that it sweeps."""
        parts: dict[str, Part] = {}
        for what, label, component in entries:
            with located(f"{what} {label!r}"):
                keys = component.options
                sweep = list(options(component).sweep(keys))
                require_at_most(self._size * (len(parts) + len(sweep)), MAX_CELLS, "cells")
                for full_label, swept in _by_label(label, sweep).items():
                    _add(parts, full_label, parse(component.with_options(keys | swept)))
                    self.given_options[what][full_label] = sorted(PRESETS.get(component.name, {}) | keys)
        self._size *= len(parts)
        return parts

    def _arm_sources(self) -> dict[str, ArmSource]:
        """Works like ``_parts``, and also repeats each arm set for its instances and notes its gaps."""
        sources: dict[str, ArmSource] = {}
        for what, label, family in arm_set_entries(self.study):
            with located(f"{what} {label!r}"):
                keys, options = dict(family.options), ArmSource.options(family)
                # A plug-in keeps a parameter that has one of these names.
                shared = {
                    key: keys.pop(key) for key in Repeats.model_fields if key in keys and key not in options
                }
                repeats, sweep = validated(Repeats, shared), list(options.sweep(keys))
                gaps = repeats.delta or self.study.delta or [math.nan]
                count = len(sources) + len(sweep) * (repeats.instances or 1)
                require_at_most(self._size * len(gaps) * count, MAX_CELLS, "cells")
                require_at_most(count, MAX_ARM_SETS, "arm sets, counting every instance")
                for full_label, swept in _by_label(label, sweep).items():
                    source = ArmSource.parse(family.with_options(keys | swept), self.study.modules)
                    instances = {
                        labelled(label, swept | {"instance": instance}): source.as_instance(instance)
                        for instance in range(repeats.instances or 0)
                    }
                    for its_label, one in (instances or {full_label: source}).items():
                        _add(sources, its_label, one)
                        self._deltas_of[its_label] = gaps
        return sources


def _by_label(label: str, sweep: list[Table]) -> dict[str, Table]:
    return {labelled(label, swept): swept for swept in sweep}


def _add(parts: dict[str, Part], label: str, part: Part) -> None:
    if label in parts:
        raise InputError(f"the label {label!r} is used twice")
    parts[label] = part
