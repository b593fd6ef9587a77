"""Cells whose formulas failed or were never calculated."""

import re
import zipfile

import pytest
from openpyxl import Workbook

from adjbai import InputError, read_arms
from adjbai.experiment.logs.plans import read_plan
from adjbai.experiment.logs.reader import read_log
from adjbai.study_file.sequences import read_theta

READERS = {
    "arms": (read_arms, [["name", "hue", "x"], ["A", "red", 0.5], ["B", "red", 1.5], ["C", "blue", 0.25]]),
    "theta": (read_theta, [["t", "x", "y"], [1, 0.5, 0.1], [2, 0.25, 0.3], [3, 0.75, 0.2]]),
    "log": (lambda path: read_log(path, ["A", "B"]), [["arm", "reward"], ["A", 1], ["B", 0], ["A", 0]]),
    "plan": (lambda path: read_plan(path, ["A", "B"]), [["round", "arm"], [1, "A"], [2, "B"], [3, "A"]]),
}


def save(path, rows, replacements=()):
    """`replacements` change the workbook's XML, to make it look as other programs save it."""
    workbook = Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    for old, new in replacements:
        assert any(re.search(old, text) for text in parts.values())
        parts = {name: re.sub(old, new, text) for name, text in parts.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize(("fault", "cause"), [("#N/A", "error #N/A"), ("=1+1", "no saved result")])
@pytest.mark.parametrize("row", [1, 3, 4])
def test_a_fault_in_any_column_or_in_a_whole_row_is_reported(tmp_path, kind, fault, cause, row):
    read, rows = READERS[kind]
    everywhere = range(len(rows[0]))
    for columns in [everywhere, *([at] for at in everywhere)]:
        spoiled = [fault if at in columns else cell for at, cell in enumerate(rows[row - 1])]
        with pytest.raises(InputError, match=f"row {row}, column.*{cause}"):
            read(save(tmp_path / "table.xlsx", [*rows[: row - 1], spoiled, *rows[row:]]))


@pytest.mark.parametrize("text", ["name\nA\n#REF!\nB\n", "name,hue\nA,red\nB,#DIV/0!\nC,#DIV/0!\nD,red\n"])
def test_an_error_that_was_exported_to_text_is_no_name_level_or_comment(tmp_path, text):
    (tmp_path / "arms.csv").write_text(text)
    with pytest.raises(InputError, match=r"row 3.*spreadsheet error"):
        read_arms(tmp_path / "arms.csv")


def test_a_fault_in_an_unused_column_does_no_harm(tmp_path):
    rows = [["arm", "reward", "ratio"], ["A", 1, "#DIV/0!"], ["B", 0, "=1/2"]]
    assert read_log(save(tmp_path / "log.xlsx", rows), ["A", "B"]).log.rewards.tolist() == [1, 0]


def test_saved_results_are_read_but_a_placeholder_is_not(tmp_path):
    rows, path = [["arm", "reward"], ["A", 1], ["B", "=1-1"]], tmp_path / "log.xlsx"
    zero, calculated = (r"<v ?/>|<v></v>", "<v>0</v>"), (' fullCalcOnLoad="1"', "")
    assert read_log(save(path, rows, [zero, calculated]), ["A", "B"]).log.rewards.tolist() == [1, 0]
    with pytest.raises(InputError, match=r"row 3.*no saved result"):
        read_log(save(path, rows, [zero]), ["A", "B"])


def test_formulas_that_give_empty_text_are_blank(tmp_path):
    rows = [["arm", "reward"], ["A", 1], ["B", 0], ['=""', '=""']]
    path = save(tmp_path / "log.xlsx", rows, [("><f>", ' t="str"><f>')])
    assert read_log(path, ["A", "B"]).log.rewards.tolist() == [1, 0]
