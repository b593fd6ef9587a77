"""Plans: tables that say which arm to play in each round."""

import csv
import filecmp
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from adjbai.core.arrays import Ints
from adjbai.core.errors import InputError
from adjbai.core.limits import MAX_ROUNDS
from adjbai.experiment.logs.columns import LEFT_OUT, LogSource, arm_numbers, open_rounds, round_order
from adjbai.experiment.logs.rounds import Schedule
from adjbai.inputs.table_options import TableOptions
from adjbai.inputs.tables.cells import protect
from adjbai.inputs.tables.table import blaming, is_plain_text
from adjbai.inputs.whole_file import replacing

_ROWS_AT_ONCE = 1 << 16  # a long plan is written in pieces, so that its text never fills the memory


def read_plan(source: LogSource, names: list[str], kept: Sequence[int] | None = None) -> Schedule:
    """The planned rounds. If `kept` is given, only those of these arms, numbered as it lists them."""
    with blaming(source):
        table, spelled = open_rounds(source, names, TableOptions(), "arm", ["round", "arm"])
        arm, clock = table.find("arm"), table.find("round")
        columns = table.load([arm, clock], {arm: "category"}, MAX_ROUNDS)
        order, rounds = round_order(columns[clock], "")
        played = arm_numbers(columns[arm], spelled, kept)[order]
        if kept is None:
            return Schedule(played, rounds)
        if not (wanted := played != LEFT_OUT).any():
            raise InputError("the plan has no round of the arms that are kept")
        return Schedule(played[wanted], rounds[wanted])


def write_plan(path: Path, schedule: Ints, names: list[str], force: bool) -> None:
    with blaming(path):
        if not is_plain_text(path):
            raise InputError("a plan is written as CSV; end its name with .csv")
        with replacing(path) as file:
            file.writelines(_plan_as_csv(schedule, names))
            file.flush()
            if path.exists() and not force and not filecmp.cmp(path, file.name, shallow=False):
                raise InputError("this file exists and differs from the new plan. To replace it, use --force")


def _plan_as_csv(schedule: Ints, names: list[str]) -> Iterator[bytes]:
    """The text in pieces. Each arm's line is quoted once, as a template for the round's number."""
    templates = np.empty(len(names), dtype=object)
    for arm in np.flatnonzero(np.bincount(schedule)):
        csv.writer(line := io.StringIO()).writerow(["%d", protect(names[arm]).replace("%", "%%")])
        templates[arm] = line.getvalue().removesuffix("\r\n").encode() + b"\n"
    yield b"round,arm\n"
    for start in range(0, len(schedule), _ROWS_AT_ONCE):
        lines = templates[schedule[start : start + _ROWS_AT_ONCE]].tolist()
        yield b"".join(lines) % tuple(range(start + 1, start + len(lines) + 1))
