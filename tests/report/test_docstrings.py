"""The examples in the docstrings of the reports and plug-ins run as they stand."""

import doctest
import shutil
from pathlib import Path

import pytest

import adjbai

CALLS = [adjbai.summarize, adjbai.write_report, adjbai.check_algorithm, adjbai.RoundByRound]
FIGURES = [getattr(adjbai.figures, name) for name in adjbai.figures.__all__]


@pytest.mark.parametrize("call", CALLS + FIGURES, ids=lambda call: call.__name__)
def test_the_example_runs(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(Path(__file__).parents[1] / "storage" / "format-1.tar.gz", filter="data")
    Path("format-1.zarr").rename("study.zarr")
    example = doctest.DocTestParser().get_doctest(call.__doc__, {}, call.__name__, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
