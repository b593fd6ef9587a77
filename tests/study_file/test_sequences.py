import numpy as np
import pandas as pd
import pytest

from adjbai import InputError
from adjbai.study_file.sequences import read_theta

THETA = [[0.5, -0.25], [0.75, 0], [-1, 0.25]]
ROWS = ["0.5,-0.25", "0.75,0", "-1,0.25"]


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, **options):
        (tmp_path / "theta.csv").write_text(text)
        return read_theta(tmp_path / "theta.csv", **options).rows.tolist()

    return save_and_read


def clocked(header, ticks):
    return header + "".join(f"{tick},{row}\n" for tick, row in zip(ticks, ROWS, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(ROWS),
        "a;b\r\n" + "\r\n".join(ROWS).replace(",", ";").replace(".", ","),
        clocked("Round,a,b\n", [1, 2, 3]),
        clocked("t,a,b\n", [0, 0.5, 1]),
        clocked("date,a,b\n", ["2025-01-01", "2025-01-02", "2025-01-03"]),
        pd.DataFrame(THETA).to_csv(),
    ],
)
def test_a_named_clock_is_no_coordinate(read, text):
    assert read(text) == THETA


@pytest.mark.parametrize("ticks", [(0, 1, 2), (1.0, 2.0, 3.0), (100, 200, 500), (0, 0.1, 0.2)])
@pytest.mark.parametrize("header", ["", "k,a,b\n"])
def test_an_unnamed_clock_needs_a_choice(read, ticks, header):
    text = clocked(header, ticks)
    with pytest.raises(InputError, match=r"rises as a round number.*ignore = .*coordinates = "):
        read(text)
    assert read(text, ignore=1) == THETA
    assert [row[0] for row in read(text, coordinates=[1, 2, 3])] == list(ticks)


@pytest.mark.parametrize("ticks", [(1, 3, 2), (1, 2, 50)])
def test_a_clock_that_contradicts_the_rows_is_reported(read, ticks):
    with pytest.raises(InputError, match=r"row 4.*does not rise evenly"):
        read(clocked("round,a,b\n", ticks))


def test_one_row_is_a_constant(read, tmp_path):
    np.save(tmp_path / "theta.npy", [1.0, 2.0])
    assert read("1 2\n") == read_theta(tmp_path / "theta.npy").rows.tolist() == [[1, 2]]


def test_a_bad_cell_is_placed(read):
    with pytest.raises(InputError, match="row 3, column 'b': 'x' is not a number"):
        read("a,b\n0.5,1\n0.25,x\n0,0\n")


@pytest.mark.parametrize("heading", ["index", "id", "note"])
def test_a_column_of_fractions_is_a_coordinate_whatever_its_heading(read, heading):
    assert read(f"{heading},b\n0.25,1\n0.5,0\n") == [[0.25, 1], [0.5, 0]]


def test_dates_that_go_back_are_reported(read):
    with pytest.raises(InputError, match=r"row 3.*dates go back"):
        read(clocked("date,a,b\n", ["2025-01-03", "2025-01-02", "2025-01-01"]))


def test_a_row_of_totals_is_no_segment(read):
    with pytest.raises(InputError, match=r"row 4.*summary"):
        read(clocked("date,a,b\n", ["2025-01-01", "2025-01-02", "Total"]))
