"""Reads a study and the files that it names into one model, which then runs without those files."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from adjbai.core.component import Component
from adjbai.core.errors import InputError, counted, listed, located
from adjbai.core.options import validated
from adjbai.core.study.arm_source import GIVEN, ArmSource
from adjbai.core.study.grid import Grid
from adjbai.core.study.model import Study, Table
from adjbai.inputs.arms import read_arms
from adjbai.inputs.candidates import read_candidates
from adjbai.inputs.table_options import ArmOptions, NoisyArmOptions, TableOptions, ThetaOptions
from adjbai.study_file.imports import imports_digest
from adjbai.study_file.replay import read_replay
from adjbai.study_file.sequences import read_theta
from adjbai.study_file.theta_headings import interpret_headings

StudyLike = str | PathLike[str] | Mapping[str, Any] | Study

_ARRAY_KEYS = ("arms", "theta", "mean", "direction")
_LOOK_ALIKES = {  # words in a character's Unicode name, and what to do about that character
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
    """Turns NumPy's numbers, tuples and ranges into what TOML would give, except under `_ARRAY_KEYS`."""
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
    readings = {part: dict(study.readings.get(part, {})) for part in ("arm_set", "environment")}
    for label, table in arm_sets.items():
        with located(f"arm set {label!r}"):
            arm_sets[label], sentences = _read_arm_set(table, folder)
        if sentences:
            readings["arm_set"][label] = " ".join(sentences)
    named = {label: _given_arms(label, table) for label, table in arm_sets.items() if "arms" in table}
    for label, table in environments.items():
        if "file" in table and table.get("kind") == "custom":
            with located(f"environment {label!r}"):
                environments[label], readings["environment"][label] = _read_custom(table, folder, named)
    modules = plug_in_files(_plug_in_modules(study), folder) | study.modules
    read = {"arm_sets": arm_sets, "environments": environments, "modules": modules, "readings": readings}
    study = _with_replays(study.model_copy(update=read), folder)
    Grid(study).check()
    return study.model_copy(update={"imports": study.imports | dict(_imports(study))})


def _imports(study: Study) -> Iterator[tuple[str, str]]:
    for module in set(_plug_in_modules(study)):
        try:
            digest = imports_digest(module, study.modules.get(module))
        except (ImportError, SyntaxError, UnicodeError) as error:
            raise InputError(f"cannot read a module that {module!r} imports: {error}") from error
        if digest:
            yield module, digest


def _with_replays(study: Study, folder: Path) -> Study:
    """Replaces each `replay` environment by the θ sequence that its log shows."""
    replays = {label: table for label, table in study.environments.items() if table.get("kind") == "replay"}
    if not replays:
        return study
    arm_sets = Grid(study.model_copy(update={"environments": {}})).arm_sets
    environments, readings = dict(study.environments), dict(study.readings["environment"])
    for label, table in replays.items():
        with located(f"environment {label!r}"):
            environments[label], readings[label] = read_replay(table, folder, arm_sets)
    read = {"environments": environments, "readings": study.readings | {"environment": readings}}
    return study.model_copy(update=read)


def _read_arm_set(table: Table, folder: Path) -> tuple[Table, list[str]]:
    """The table with its files' contents in place of their names, and how each file was read."""
    sentences = []
    if "file" in table:
        known = NoisyArmOptions if isinstance(table.get("noise_scales"), str) else ArmOptions
        path, options, rest = _split(table, folder, known, "arms")
        found = read_arms(path, **options)
        sentences.append(f"{table['file']} holds {found.description}")
        table = {"arms": found.arms, "names": found.names, "feature_names": found.feature_names, **rest}
        if found.noise_scales is not None:
            table["noise_scales"] = found.noise_scales
    candidates = table.get("candidates")
    if isinstance(candidates, dict) and "file" in candidates:
        with located("candidates"):
            path, options, rest = _split(candidates, folder, ArmOptions, "arms")
            found = read_candidates(path, table.get("feature_names"), **options)
        sentences.append(f"{candidates['file']} holds the candidates, read as {found.description}")
        table = table | {"candidates": {"arms": found.arms, "names": found.names} | rest}
    return table, sentences


def _read_custom(table: Table, folder: Path, arm_sets: dict[str, ArmSource]) -> tuple[Table, str]:
    """The same for a custom environment, whose headings may name the arms or features of `arm_sets`."""
    path, options, rest = _split(table, folder, ThetaOptions, "theta")
    known = [names for source in arm_sets.values() for names in (source.names, source.feature_names) if names]
    found = read_theta(path, known, **options)
    with located(path):
        keys, meaning = interpret_headings(found.headings, arm_sets)
    if given := rest.keys() & {"means_of", "features"}:
        raise InputError(f"`{given.pop()}` goes with `theta`; a file names its columns in its header")
    count, width = found.rows.shape
    columns = f"the columns {listed(found.headings, 12)}" if found.headings else f"its {width} columns"
    left_out = f"; left out: {listed(found.left_out, 12)}" if found.left_out else ""
    reading = f"{table['file']} holds {counted(count, 'row')}; {columns} are {meaning}{left_out}."
    return {"theta": found.rows} | keys | rest, reading


def _given_arms(label: str, table: Table) -> ArmSource:
    keys: Table = {key: table[key] for key in ("arms", "names", "feature_names") if key in table}
    with located(f"arm set {label!r}"):
        return ArmSource.parse(Component(GIVEN, keys))


def _split(table: Table, folder: Path, known: type[TableOptions], inline: str) -> tuple[Path, Table, Table]:
    """The table's file, the keys that say how to read it, and the other keys."""
    if inline in table:
        raise InputError(f"give `{inline}` or `file`, not both")
    rest = dict(table)
    path = folder / Path(str(rest.pop("file"))).expanduser()
    return path, known.popped_from(rest), rest


def _candidate_tables(arm_set: Table) -> list[Table]:
    """A list of tables is a sweep."""
    given = arm_set.get("candidates")
    return [one for one in (given if isinstance(given, list) else [given]) if isinstance(one, dict)]


def _plug_in_modules(study: Study) -> Iterator[str]:
    candidates = [one for table in study.arm_sets.values() for one in _candidate_tables(table)]
    for table in (*study.arm_sets.values(), *candidates, *study.algorithms, *study.environments.values()):
        yield from (name.partition(":")[0] for name in plug_ins_of(table))


def plug_ins_of(table: Table) -> list[str]:
    """The names "module:name" in a table of a study."""
    names = [table.get(key) for key in ("family", "name", "kind", "function")]
    return [name for name in names if isinstance(name, str) and ":" in name]


def plug_in_files(modules: Iterable[str], folder: Path) -> dict[str, str]:
    """The text of each of these modules that has a file in the folder."""
    paths = {module: folder / f"{module.replace('.', '/')}.py" for module in modules}
    return {module: _read_text(path) for module, path in paths.items() if path.is_file()}
