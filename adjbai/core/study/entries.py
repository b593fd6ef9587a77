"""A study's tables of arm sets, algorithms and environments, before their sweeps are spelled out."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from adjbai.core.component import Component
from adjbai.core.errors import InputError
from adjbai.core.ranges import is_range
from adjbai.core.study.arm_source import GIVEN
from adjbai.core.study.labels import labelled
from adjbai.core.study.model import Study, Table


class Entry(NamedTuple):
    what: str  # "arm set", "algorithm" or "environment"
    label: str
    component: Component  # its options are the table's other keys, which have not been checked


def arm_set_entries(study: Study) -> Iterator[Entry]:
    for label, table in study.arm_sets.items():
        if ("family" in table) == ("arms" in table):
            raise InputError(f"arm set {label!r}: give exactly one of `family`, `arms` and `file`")
        yield _entry(study, "arm set", label, table.get("family", GIVEN), _without(table, "family"))


def algorithm_entries(study: Study) -> Iterator[Entry]:
    uses = Counter(str(table.get("name")) for table in study.algorithms if "label" not in table)
    for table in study.algorithms:
        if "name" not in table:
            raise InputError(f"algorithms: `name` is missing from {table}")
        name, keys = table["name"], _without(table, "name", "label")
        # A name that is used twice is told apart by its options.
        fixed = {key: one for key, one in keys.items() if not (isinstance(one, list) or is_range(one))}
        label = table.get("label", labelled(name, fixed) if uses[str(name)] > 1 else name)
        yield _entry(study, "algorithm", label, name, keys)


def environment_entries(study: Study) -> Iterator[Entry]:
    for label, table in study.environments.items():
        if "kind" not in table:
            raise InputError(f"environment {label!r}: `kind` is missing")
        if table["kind"] == "custom" and ("theta" in table) == ("function" in table):
            raise InputError(f"environment {label!r}: give exactly one of `theta`, `file` and `function`")
        key = "function" if table["kind"] == "custom" and "function" in table else "kind"
        if key == "function" and ":" not in str(table[key]):
            raise InputError(f'environment {label!r}: `function` must look like "module:name"')
        yield _entry(study, "environment", label, table[key], _without(table, "kind", key))


def _entry(study: Study, what: str, label: Any, name: Any, keys: Table) -> Entry:
    for text in (label, name):
        if not isinstance(text, str):
            raise InputError(f"{what} {label!r}: expected a name in quotes, not {text}")
    return Entry(what, label, Component(name, keys, source=study.modules.get(name.rpartition(":")[0])))


def _without(table: Table, *keys: str) -> Table:
    return {key: value for key, value in table.items() if key not in keys}
