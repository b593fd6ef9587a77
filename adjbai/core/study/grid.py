"""A study's labels on each dimension, what they mean, and the cell at each combination."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, TypeVar

from adjbai.core.algorithms.catalogue import designs_used, options_of, parse_algorithm, parts_of
from adjbai.core.arm_set import ArmSet
from adjbai.core.component import Component
from adjbai.core.design.optimal import DESIGN_KINDS, require_design_size
from adjbai.core.environments.environment import Environment
from adjbai.core.errors import InputError, located
from adjbai.core.fingerprint import fingerprint, plain
from adjbai.core.limits import MAX_CELLS, require_at_most
from adjbai.core.options import Options
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.importance import require_applicable
from adjbai.core.study.arm_source import GIVEN, ArmSource
from adjbai.core.study.model import Study, Table
from adjbai.core.study.named_columns import column_order, for_arm_set

DIMENSIONS = ("arm_set", "T", "delta", "algorithm", "environment")

Part = TypeVar("Part")
Entry = tuple[str, Any, Any, Table]  # what it is, its label, its name, and its other keys


class Grid:
    """Raises ``InputError`` for an unknown key or name. ``check`` finds what needs the arms as well."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.budgets = study.T
        self.deltas = study.delta or [math.nan]
        self._size = len(self.budgets) * len(self.deltas)
        self.arm_sets = self._parts(self._arm_set_entries(), ArmSource.options, ArmSource.parse)
        self.algorithms = self._parts(self._algorithm_entries(), options_of, parse_algorithm)
        self.environments = self._parts(self._environment_entries(), Environment.options, Environment.parse)
        self._fitted: dict[tuple[str, str], Environment] = {}

    def __len__(self) -> int:
        return self._size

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
        """As JSON data, all that decides a cell's result besides its T and Δ and the stopping rule."""
        return {
            "seed": self.study.seed,
            "method": self.study.trials.method,
            "arm_set": {label: source.meaning for label, source in self.arm_sets.items()},
            "algorithm": {label: algorithm.meaning for label, algorithm in self.algorithms.items()},
            "environment": {label: environment.meaning for label, environment in self.environments.items()},
            "names": self._names_in_use(),
        }

    def cell(
        self, arm_set: ArmSet, label: str, budget: int, delta: float, algorithm: str, environment: str
    ) -> Cell:
        """``label`` is the arm set's, so the arguments after ``arm_set`` are the cell's five labels."""
        parts = self.algorithms[algorithm], self._environment_for(label, environment)
        return Cell(arm_set, int(budget), float(delta), *parts, self.study.seed, self.study.trials.method)

    def check(self) -> None:
        """Raises ``InputError`` for whatever else can be known without hulls, designs or trials."""
        arm_sets = {}
        for label, source in self.arm_sets.items():
            with located(f"arm set {label!r}"):
                arm_sets[label] = source.generate()
                require_design_size(*arm_sets[label].coordinates.shape)
        for label, environment in self.environments.items():
            with located(f"environment {label!r}"):
                self._check_environment(label, arm_sets)
            for name, algorithm in (
                self.algorithms.items() if self.study.trials.method == "importance" else ()
            ):
                with located(f"algorithm {name!r} in environment {label!r}"):
                    require_applicable(parts_of(algorithm), environment.noise)

    def _check_environment(self, label: str, arm_sets: dict[str, ArmSet]) -> None:
        environment, has_delta = self.environments[label], self.study.delta is not None
        named = [name for name, source in self.arm_sets.items() if column_order(environment, source)]
        for name in named:
            self._environment_for(name, label).check({name: arm_sets[name]}, self.budgets, has_delta)
        if not named:
            environment.check(arm_sets, self.budgets, has_delta)

    def _environment_for(self, arm_set: str, environment: str) -> Environment:
        """The environment as this arm set meets it: columns with names have become its θ."""
        if (arm_set, environment) not in self._fitted:
            with located(f"with arm set {arm_set!r}"):
                fitted = for_arm_set(self.environments[environment], self.arm_sets[arm_set])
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
        for what, label, name, keys in entries:
            with located(f"{what} {label!r}"):
                if not isinstance(name, str) or not isinstance(label, str):
                    raise InputError(
                        f"expected a name in quotes, not {name if label == str(label) else label}"
                    )
                component = Component(name, keys, source=self.study.modules.get(name.rpartition(":")[0]))
                sweep = list(options(component).sweep(keys))
                require_at_most(self._size * (len(parts) + len(sweep)), MAX_CELLS, "cells")
                labelled = {_labelled(label, swept): swept for swept in sweep}
                for full_label, swept in labelled.items():
                    if full_label in parts:
                        raise InputError(f"the label {full_label!r} is used twice")
                    parts[full_label] = parse(component.with_options(keys | swept))
        self._size *= len(parts)
        return parts

    def _arm_set_entries(self) -> Iterator[Entry]:
        for label, table in self.study.arm_sets.items():
            if ("family" in table) == ("arms" in table):
                raise InputError(f"arm set {label!r}: give exactly one of `family`, `arms` and `file`")
            yield "arm set", label, table.get("family", GIVEN), _without(table, "family")

    def _algorithm_entries(self) -> Iterator[Entry]:
        uses = Counter(str(table.get("name")) for table in self.study.algorithms if "label" not in table)
        for table in self.study.algorithms:
            if "name" not in table:
                raise InputError(f"algorithms: `name` is missing from {table}")
            name, keys = table["name"], _without(table, "name", "label")
            # A name that is used twice is told apart by its options.
            fixed = {key: value for key, value in keys.items() if not isinstance(value, list)}
            label = table.get("label", _labelled(name, fixed) if uses[str(name)] > 1 else name)
            yield "algorithm", label, name, keys

    def _environment_entries(self) -> Iterator[Entry]:
        for label, table in self.study.environments.items():
            if "kind" not in table:
                raise InputError(f"environment {label!r}: `kind` is missing")
            if table["kind"] == "custom" and ("theta" in table) == ("function" in table):
                raise InputError(f"environment {label!r}: give exactly one of `theta`, `file` and `function`")
            key = "function" if table["kind"] == "custom" and "function" in table else "kind"
            if key == "function" and ":" not in str(table[key]):
                raise InputError(f'environment {label!r}: `function` must look like "module:name"')
            yield "environment", label, table[key], _without(table, "kind", key)


def _without(table: Table, *keys: str) -> Table:
    return {key: value for key, value in table.items() if key not in keys}


def _labelled(label: str, values: Table) -> str:
    """``circle(K=8)``, with the keys in alphabetical order so that the order in the file plays no part."""
    shown = ", ".join(f"{key}={_shown(values[key])}" for key in sorted(values))
    return f"{label}({shown})" if values else label


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else json.dumps(plain(value), default=str)
