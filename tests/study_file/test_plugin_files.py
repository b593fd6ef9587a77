"""A study file that names users' own algorithms, families and environments."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import adjbai
from adjbai.core.study.grid import Grid
from adjbai.study_file.loading import load_study
from tests.local_study import local_results

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugins"


@pytest.fixture
def study(tmp_path):
    path = shutil.copytree(EXAMPLE, tmp_path / "plugins") / "study.toml"
    path.write_text(path.read_text().replace("[100, 200, 400]", "[12, 300]").replace("1_000", "128"))
    return path


def test_a_study_carries_its_plug_ins_with_it(study):
    loaded = load_study(study)
    shutil.rmtree(study.parent)
    results = local_results(loaded)
    assert results["environment"].values.tolist() == ["fading(novelty=0)", "fading(novelty=2)"]
    np.testing.assert_allclose(results["gap"], 0.2)
    calm = results["error"].sel(environment="fading(novelty=0)")
    assert calm.sizes["algorithm"] == 3
    assert (calm.sel(T=300) < calm.sel(T=12) - 0.15).all()


def test_a_changed_file_changes_the_meaning_of_the_plug_in_that_changed_alone(study):
    before = Grid(load_study(study)).meanings()
    assert Grid(load_study(study)).meanings() == before
    module = study.with_name("mine.py")
    module.write_text(module.read_text().replace("-10 *", "-20 *"))
    after = Grid(load_study(study)).meanings()
    for axis in ("arm_set", "algorithm", "environment"):
        for label, meaning in after[axis].items():
            assert (meaning == before[axis][label]) == (axis != "environment")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mine:Playoff", "mine:Playof", "cannot load 'mine:Playof'"),
        ("mine:Playoff", "mine:ellipse", "not a subclass of adjbai.Algorithm"),
        ("optimism", "optimsm", "Did you mean 'optimism'"),
        ("mine:ellipse", "yours:ellipse", "No module named 'yours'"),
    ],
)
def test_mistakes_in_the_study_are_named(study, old, new, message):
    study.write_text(study.read_text().replace(old, new))
    with pytest.raises(adjbai.InputError, match=message):
        load_study(study)
