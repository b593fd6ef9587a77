"""After a plug-in is edited, a run computes that plug-in's cells anew and no others."""

import json
import sys

import numpy as np
import pytest
import xarray as xr

import adjbai
from adjbai.core.study.grid import Grid
from adjbai.storage.access.location import Location
from adjbai.storage.contents import Contents
from adjbai.study_file.loading import load_study
from tests.commands import command
from tests.storage.support import released_store, run_here, to_run

SOURCE = """
import numpy as np
import adjbai

SHARE = 0.5
REGISTRY = {}

def counts(budget):
    return np.array([1, 1]) * int(budget * SHARE)

class Even(adjbai.Algorithm):
    def run(self, bandit, rng):
        return bandit.play(counts(self.budget)).sums.argmax(axis=1)

class Short(adjbai.Algorithm):
    def run(self, bandit, rng):
        return bandit.play(np.array([3, 3])).sums.argmax(axis=1)

def pair():
    return np.eye(2)

def lead(T):
    return np.array([0.3, 0.0])
"""


def study(source):
    return {
        "T": [20, 40],
        "algorithms": ["adjacent-bai", "mine:Even", "mine:Short"],
        "arm_sets": {"pair": {"family": "mine:pair"}},
        "environments": {"lead": {"kind": "custom", "function": "mine:lead"}},
        "trials": {"count": 400},
        "modules": {"mine": source},
    }


def edited(old, new, source=SOURCE):
    assert old in source
    return study(source.replace(old, new, 1))


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    store = tmp_path_factory.mktemp("pristine") / "out.zarr"
    run_here(store, study(SOURCE))
    return store


def algorithms_to_run(store, study):
    wanted = to_run(store, study)
    return set(wanted["algorithm"].values[wanted.any(set(wanted.dims) - {"algorithm"})])


BOTH = {"mine:Even", "mine:Short"}
ALL = {"adjacent-bai", *BOTH}


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("SHARE = 0.5", "# Half each.\nSHARE=(\n  .50\n)  # of the budget", set()),
        ("import numpy", '"""My algorithms."""\n\nimport numpy', set()),
        ("def counts(budget):", 'def counts(budget):\n    """Pulls for each arm."""', set()),
        ("import adjbai", "import adjbai, math\nUNUSED = 3\nclass Later(adjbai.Algorithm): ...", set()),
        ("\n", "\r\n", set()),
        ("def pair", 'if __name__ == "__main__":\n    print(Even)\ndef pair', set()),
        ("[3, 3]", "[4, 4]", {"mine:Short"}),
        ("SHARE = 0.5", "SHARE = 0.25", {"mine:Even"}),
        ("int(budget * SHARE)", "int(budget * SHARE) - 1", {"mine:Even"}),
        ("def pair", "if True:\n    SHARE = 0.25\ndef pair", ALL),
        ("def pair", "Short.run = Even.run\ndef pair", ALL),
        ("def pair", "def counts(budget):\n    return np.array([2, 2])\ndef pair", {"mine:Even"}),
        ("[0.3, 0.0]", "[0.4, 0.0]", ALL),
        ("np.eye(2)", "np.identity(2)", set()),
    ],
)
def test_only_an_edit_of_the_code_that_a_plug_in_uses_counts(pristine, old, new, changed):
    assert algorithms_to_run(pristine, edited(old, new)) == changed


@pytest.mark.parametrize(
    ("helper", "use"),
    [
        ("def pulls():\n    return 3", 'globals()["pulls"]()'),
        ("def keep(f):\n    REGISTRY[0] = f\n@keep\ndef pulls():\n    return 3", "REGISTRY[0]()"),
        ("unused = REGISTRY.setdefault(0, 3)", "REGISTRY[0]"),
        ("class Settings:\n    REGISTRY[0] = 3", "REGISTRY[0]"),
    ],
)
@pytest.mark.verify
def test_code_that_is_reached_without_its_name_counts_too(tmp_path, helper, use):
    source = SOURCE.replace("[3, 3]", f"[{use}] * 2").replace("def counts", f"{helper}\ndef counts")
    run_here(tmp_path / "out.zarr", study(source))
    assert "mine:Short" in algorithms_to_run(tmp_path / "out.zarr", edited("3", "4", source))


def test_each_version_of_a_plug_in_stays_readable_and_the_store_ends_like_a_new_one(tmp_path):
    store, errors = tmp_path / "out.zarr", {}
    for pulls, label in [(3, None), (5, "mine:Short"), (7, "mine:Short(version=2)"), (3, "(version=3)")]:
        notices = run_here(store, edited("[3, 3]", f"[{pulls}, {pulls}]"))
        errors[pulls] = adjbai.open_results(store)["error"].sel(algorithm="mine:Short").values
        if label:
            (notice,) = notices
            assert "'mine:Short' has changed (its code was edited)" in notice
            assert notice.endswith(f"{label}'.")
    kept = adjbai.open_results(store, "superseded")
    assert kept["algorithm"].values.tolist() == ["mine:Short", *(f"mine:Short(version={n})" for n in (2, 3))]
    np.testing.assert_array_equal(
        kept["error"].isel(revision=0).squeeze().T, [one.ravel() for one in errors.values()]
    )
    assert adjbai.summarize(kept)["points"].size == 3
    run_here(tmp_path / "new.zarr", study("# A comment changes no random number.\n" + SOURCE))
    xr.testing.assert_equal(adjbai.open_results(store), adjbai.open_results(tmp_path / "new.zarr"))


def test_an_edit_sets_aside_the_cells_that_the_study_no_longer_lists(tmp_path):
    store = tmp_path / "out.zarr"
    run_here(store, study(SOURCE))
    run_here(store, edited("[3, 3]", "[4, 4]") | {"T": 20})
    assert adjbai.open_results(store)["trials"].sel(T=40).values.ravel().tolist() == [400, 400, 0]
    assert adjbai.open_results(store, "superseded")["trials"].values.ravel().tolist() == [400, 400]
    assert command("verify", store).exit_code == 0


def test_a_family_that_gives_other_arms_is_refused(pristine):
    with pytest.raises(adjbai.InputError, match="its family now gives other arms"):
        to_run(pristine, edited("np.eye(2)", "2 * np.eye(2)"))


@pytest.mark.parametrize("commit", ["389744a", "2d5319d"])
@pytest.mark.parametrize(
    ("old", "new", "is_edited"), [("", "", False), ("class", "# Mine.\nclass", False), ("max", "min", True)]
)
def test_the_plug_in_of_a_released_store_is_recognised(tmp_path, commit, old, new, is_edited):
    store = released_store(f"release-{commit}", tmp_path)
    stored = json.loads(adjbai.open_results(store).attrs["study"])
    again = stored | {"modules": {"mine": stored["modules"]["mine"].replace(old, new)}}
    contents = Contents(Location(store))
    contents.extend(Grid(load_study(again)))
    assert contents.results["trials"].sel(algorithm="mine:Even").all() != is_edited


LAYOUTS = {
    "a module on the path": ("imported:Even", {"imported.py": SOURCE}),
    "a package": (
        "imported:Even",
        {"imported/__init__.py": "from .rule import Even", "imported/rule.py": SOURCE},
    ),
    "an import of a file beside the study": ("variant:Same", {"imported.py": SOURCE}),
}


@pytest.mark.parametrize(("name", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_an_edit_of_imported_code_is_noticed(tmp_path, monkeypatch, request, name, files):
    for file, text in files.items():
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: [sys.modules.pop(module, None) for module in ("imported", "imported.rule")])
    variant = f"from imported import Even\nclass Same(Even): pass  # in {tmp_path.name}"
    with_import = study(SOURCE) | {"algorithms": ["mine:Even", name]}
    with_import["modules"] |= {"variant": variant}
    store, rule = tmp_path / "out.zarr", tmp_path / list(files)[-1]
    run_here(store, with_import)

    rule.write_text(f"# a comment\n{SOURCE}")
    assert algorithms_to_run(store, with_import) == set()
    rule.write_text(SOURCE.replace("SHARE = 0.5", "SHARE = 0.25"))
    assert algorithms_to_run(store, with_import) == {name}
