"""Every public name has an example in its docstring, and the example runs as it stands."""

import doctest
import inspect
import operator
import shutil

import pytest

import adjbai
from tests.storage.support import released_store, run_here


def public_names():
    for name in adjbai.__all__:
        if inspect.ismodule(module := getattr(adjbai, name)):
            yield from (f"{name}.{inner}" for inner in module.__all__)
        else:
            yield name


STUDIES = {
    "instances.zarr": {
        "T": [1000, 3000],
        "delta": 0.1,
        "algorithms": ["adjacent-bai", "g-bai"],
        "arm_sets": {"random": {"family": "arc", "K": 6, "span": 3, "instances": 10}},
        "environments": {"any": {"kind": "random"}},
        "trials": {"count": 500},
    },
    "adversary.zarr": {
        "T": [1000, 2000, 4000],
        "delta": 0.1,
        "algorithms": ["adjacent-bai", "sequential-halving"],
        "arm_sets": {"three": {"family": "basis", "d": 3}},
        "environments": {"calm": {"kind": "stationary"}, "enemy": {"kind": "adversary", "seconds": 0.5}},
        "trials": {"count": 500},
    },
    "shares.zarr": {
        "T": 1000,
        "delta": 0.1,
        "arm_sets": {"circle": {"family": "circle", "K": [4, 8]}},
        "trials": {"count": 500, "shares": True},
    },
}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    for name, study in STUDIES.items():
        run_here(folder / name, study)
    released_store("format-1", folder).rename(folder / "study.zarr")
    return folder


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_examples(name, stores=()):
    """Runs the examples of a function, or of a class and its methods. They may use ``adjbai`` unimported."""
    docstrings = doctest.DocTestFinder().find(operator.attrgetter(name)(adjbai), globs={"adjbai": adjbai})
    for store in stores:  # A store has hundreds of files, so only those that an example names are copied.
        if any(store.name in example.source for docstring in docstrings for example in docstring.examples):
            shutil.copytree(store, store.name)
    outcomes = [doctest.DocTestRunner().run(docstring) for docstring in docstrings]
    assert any(outcome.attempted for outcome in outcomes), f"adjbai.{name} has no example"
    assert not any(outcome.failed for outcome in outcomes)


@pytest.mark.parametrize("name", [name for name in public_names() if name != "run_study"])
def test_the_example_runs(name, scratch_folder, stores):
    run_examples(name, stores.iterdir())


def test_the_example_that_needs_a_server_runs(run_study, scratch_folder, monkeypatch):
    run_study.__doc__ = adjbai.run_study.__doc__
    monkeypatch.setattr(adjbai, "run_study", run_study)
    run_examples("run_study")
