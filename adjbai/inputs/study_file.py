"""Reading a study, with the files that it names, into a model that needs no disk."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import fields
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from adjbai.core.errors import InputError, located
from adjbai.core.options import validated
from adjbai.core.study.grid import Grid
from adjbai.core.study.model import Study, Table
from adjbai.inputs.arms import read_arms
from adjbai.inputs.sequences import read_theta
from adjbai.inputs.table_options import ArmOptions, TableOptions, ThetaOptions

StudyLike = str | PathLike[str] | Mapping[str, Any] | Study

_ARRAY_KEYS = ("arms", "theta", "mean", "direction")
_LOOK_ALIKES = {  # by their Unicode names
    "ZERO WIDTH|JOINER|SOFT HYPHEN": "delete it",
    "SPACE": "type a plain space instead",
    "QUOTATION MARK|PRIME": 'type a straight quote (") instead',
    "DASH|MINUS|HYPHEN": "type a plain minus (-) instead",
}


def load_study(study: StudyLike) -> Study:
    """A checked study from a TOML file, or from a mapping whose paths start at the working directory."""
    if isinstance(study, Study):
        return study
    if isinstance(study, Mapping):
        return _resolve(_builtin(study), Path.cwd())
    path = Path(study).expanduser()
    text = _read_text(path)
    with located(path):
        try:
            return _resolve(tomllib.loads(text), path.parent)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"not valid TOML: {error}{_look_alike(text, error)}") from error


def _look_alike(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Names a character that a word processor or a web page has put in place of a plain one."""
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    lines = text.split("\n")
    line, column = (lines[int(place[1]) - 1], int(place[2]) - 1) if place else (lines[-1], len(lines[-1]))
    # A string that a typographic quote fails to close is noticed only at the end of its line.
    suspects = line[column : column + 1] or re.findall("[“”‘’]", line)[-1:]
    for character, (kind, fix) in product(suspects, _LOOK_ALIKES.items()):
        if not character.isascii() and re.search(kind, name := unicodedata.name(character, "")):
            return f". The line has U+{ord(character):04X}, {name.lower()}; {fix}"
    return ""


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def _builtin(value: Any, key: object = None) -> Any:
    """NumPy's numbers, tuples and ranges as TOML would give them. Arrays stay where an array is meant."""
    if isinstance(value, Mapping):
        return {name: _builtin(item, name) for name, item in value.items()}
    if key in _ARRAY_KEYS:
        return value
    if isinstance(value, list | tuple | range):
        return [_builtin(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _resolve(data: Table, folder: Path) -> Study:
    study = validated(Study, data)
    arm_sets, environments = dict(study.arm_sets), dict(study.environments)
    for label, table in arm_sets.items():
        if "file" in table:
            with located(f"arm set {label!r}"):
                path, options, rest = _split(table, folder, ArmOptions, "arms")
                found = read_arms(path, **options)
            arm_sets[label] = {"arms": found.arms, "names": found.names} | rest
    for label, table in environments.items():
        if "file" in table and table.get("kind") == "custom":
            with located(f"environment {label!r}"):
                path, options, rest = _split(table, folder, ThetaOptions, "theta")
                environments[label] = {"theta": read_theta(path, **options)} | rest
    beside = {module: folder / f"{module.replace('.', '/')}.py" for module in _plug_in_modules(study)}
    modules = {module: _read_text(path) for module, path in beside.items() if path.is_file()} | study.modules
    study = study.model_copy(update={"arm_sets": arm_sets, "environments": environments, "modules": modules})
    Grid(study).check()
    return study


def _split(table: Table, folder: Path, reading: type[TableOptions], inline: str) -> tuple[Path, Table, Table]:
    """The table's file, the keys that say how to read it, and the other keys."""
    if inline in table:
        raise InputError(f"give `{inline}` or `file`, not both")
    rest = dict(table)
    path = folder / Path(str(rest.pop("file"))).expanduser()
    return path, {one.name: rest.pop(one.name) for one in fields(reading) if one.name in rest}, rest


def _plug_in_modules(study: Study) -> Iterator[str]:
    for table in (*study.arm_sets.values(), *study.algorithms, *study.environments.values()):
        for key in ("family", "name", "kind", "function"):
            if isinstance(table.get(key), str) and ":" in table[key]:
                yield table[key].partition(":")[0]
