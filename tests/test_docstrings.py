"""Every public name has an example in its docstring, and the example runs as it stands."""

import doctest
import inspect
import operator

import pytest

import adjbai
from tests.storage.support import released_store

# These have no example yet. A name that gains one fails the test until it is taken off this list.
WITHOUT_EXAMPLE = {
    "Bandit",
    "Estimate",
    "error_probability",
}


def public_names():
    for name in adjbai.__all__:
        if inspect.ismodule(module := getattr(adjbai, name)):
            yield from (f"{name}.{inner}" for inner in module.__all__)
        else:
            yield name


def case(name):
    marks = [pytest.mark.xfail(reason="no example yet", strict=True)] if name in WITHOUT_EXAMPLE else []
    return pytest.param(name, marks=marks)


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    """The working folder, with the files that the examples read."""
    released_store("format-1", tmp_path).rename(tmp_path / "study.zarr")
    monkeypatch.chdir(tmp_path)


def run_examples(name):
    """Runs the examples of a function, or of a class and its methods. They may use ``adjbai`` unimported."""
    docstrings = doctest.DocTestFinder().find(operator.attrgetter(name)(adjbai), globs={"adjbai": adjbai})
    outcomes = [doctest.DocTestRunner().run(docstring) for docstring in docstrings]
    assert any(outcome.attempted for outcome in outcomes), f"adjbai.{name} has no example"
    assert not any(outcome.failed for outcome in outcomes)


@pytest.mark.parametrize("name", [case(name) for name in public_names() if name != "run_study"])
def test_the_example_runs(name, scratch_folder):
    run_examples(name)


def test_the_example_that_needs_a_server_runs(run_study, scratch_folder, monkeypatch):
    run_study.__doc__ = adjbai.run_study.__doc__
    monkeypatch.setattr(adjbai, "run_study", run_study)
    run_examples("run_study")
