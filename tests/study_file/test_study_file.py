import numpy as np
import pytest

import adjbai
from adjbai.core.study.grid import Grid
from adjbai.study_file.loading import load_study
from tests.commands import command

STUDY = {"T": [100], "delta": [0.1], "arm_sets": {"pair": {"family": "basis", "d": 2}}}


def grid(**change):
    return Grid(load_study(STUDY | change))


def test_labels():
    found = grid(
        T={"from": 100, "to": 1e4, "points": 3},
        delta=np.array([0.1 * 3, 0.3, 0.05]),
        algorithms=["g-bai", {"name": "static", "design": ["xy", "g"]}],
        arm_sets={
            "circle": {"family": "circle", "K": (8, 16)},
            "f": {"family": "factorial", "levels": [2, 3]},
        },
        environments={"wave": {"kind": "sinusoid", "noise": [0.5], "amplitude": [1], "mean": None}},
    )
    assert found.labels == {
        "arm_set": ["circle(K=8)", "circle(K=16)", "f"],
        "T": [100, 1000, 10_000],
        "delta": [0.05, 0.3],
        "algorithm": ["g-bai", "static(design=xy)", "static(design=g)"],
        "environment": ["wave(amplitude=1, noise=0.5)"],
    }
    assert len(found) == 54
    assert found.design_kinds == ["adjacent", "xy", "g"]


def test_a_name_used_twice_is_told_apart_by_its_options():
    algorithms = [{"name": "static"}, {"name": "static", "design": "g"}, {"name": "static", "label": "mine"}]
    assert list(grid(algorithms=algorithms).algorithms) == ["static", "static(design=g)", "mine"]


def test_meanings_ignore_spelling_but_not_content():
    def meanings(arms, **keys):
        return grid(arm_sets={"a": {"arms": arms}}, environments={"e": {"kind": "ramp", **keys}}).meanings()

    arms = np.eye(10)
    assert meanings(arms) == meanings(arms.astype(int).tolist(), noise=1, amplitude=0.5)
    assert meanings(arms) != meanings(arms, noise=2)
    assert meanings(arms) != meanings(arms[::-1])


def test_files_are_found_beside_the_study_and_inlined(tmp_path):
    (tmp_path / "arms.csv").write_text("name,x,y\nA,1,0\nB,0,1.5\n")
    (tmp_path / "theta.csv").write_text("0.5,0.1\n0.4,0.2\n")
    text = 'T = 10\n[arm_sets.a]\nfile = "arms.csv"\n[environments.e]\nkind = "custom"\nfile = "theta.csv"\n'
    (tmp_path / "study.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    found = Grid(load_study(tmp_path / "study.toml"))
    assert found.arm_sets["a"].generate().arms.tolist() == [[1, 0], [0, 1.5]]
    assert found.arm_sets["a"].names == ["A", "B"]
    assert found.environments["e"].kind.options["theta"].tolist() == [[0.5, 0.1], [0.4, 0.2]]
    assert np.isnan(found.deltas).all()


def arm_set(**keys):
    return {"arm_sets": {"a": keys}}


def environment(**keys):
    return {"environments": {"e": keys}}


@pytest.mark.parametrize(
    "change, message",
    [
        ({"deltas": [0.1]}, "unknown key 'deltas'. Did you mean 'delta'"),
        ({"delta": [0.1, 0]}, "delta: .*positive"),
        ({"delta": float("nan")}, "delta: .*positive"),
        ({"delta": None}, "environment 'stationary'.*`delta`"),
        ({"T": [100.5]}, "T.*whole number, not 100.5"),
        ({"T": []}, "T: .*empty"),
        ({"T": {"from": 1, "to": 9}}, "from, to and points"),
        ({"T": {"from": 1, "to": 10**9, "points": 10**9}}, "too many points"),
        ({"T": list(range(1, 2001)), "delta": list(range(1, 1001))}, "too many cells"),
        ({"seed": -1}, "seed"),
        ({"seed": "0"}, "seed.*not the text '0'"),
        ({"algorithms": ["adjacent_bai"]}, "Did you mean 'adjacent-bai'"),
        ({"algorithms": [{"name": "static", "design": "best"}]}, "design: should be 'adjacent'"),
        ({"algorithms": [{"name": "g-bai", "design": "xy"}]}, "takes no key 'design'"),
        ({"algorithms": ["g-bai", "g-bai"]}, "used twice"),
        ({"algorithms": ["nowhere_at_all:Mine"]}, "cannot load"),
        ({"trials": {"precison": 0.1}}, "trials: unknown key 'precison'"),
        ({"trials": {"count": 10, "max": 20}}, "not both"),
        (arm_set(family="circle", k=8), "arm set 'a': unknown key 'k'. Did you mean 'K'"),
        (arm_set(family="circle"), "`K` is missing"),
        (arm_set(family="circle", K=[8, 2.5]), "K: should be a valid integer, not 2.5"),
        (arm_set(family="ring", K=8), "unknown family 'ring'"),
        (arm_set(family="cube", d=40), "arm set 'a'.*too many"),
        (arm_set(family="sphere", K=10, d=3, instances=400_000), "too many arm sets.*limit is 100,000"),
        (
            arm_set(family="gaussian", K={"from": 10, "to": 10**6, "points": 1000}, d=20),
            "too many numbers in the arm sets: the first",
        ),
        (arm_set(), "exactly one of"),
        (arm_set(arms=[[1, 0], [0, float("nan")]]), "row 1, column 1.*NaN"),
        (arm_set(arms=[[1, 0], [0]]), "equal length"),
        (arm_set(arms=[[1, 0], [1, 0]]), "one distinct arm"),
        (arm_set(arms=[[1, 0], [0, 1]], names=["A"]), "2 different names"),
        (arm_set(file="nowhere.csv"), "nowhere.csv"),
        (environment(), "`kind` is missing"),
        (environment(kind="drift"), "unknown environment kind 'drift'"),
        (environment(kind="stationary", amplitude=1), "unknown key 'amplitude'"),
        (environment(kind="stationary", noise=-1), "noise"),
        (environment(kind="stationary", noise=2, noise_kind="bernoulli"), "leave `noise` out"),
        (environment(kind="sinusoid", cycles=1, period=5), "not both"),
        (environment(kind="ramp", direction=[0, 0]), "all zeros"),
        (environment(kind="custom"), "exactly one of"),
        (environment(kind="custom", theta=[1, 1]), "environment 'e'.*'pair'.*tied"),
        (environment(kind="ramp", mean=[1, 1]), "tied"),
        (environment(kind="custom", theta=[1, 0, 0]), "3 coordinates"),
        (
            environment(kind="ramp", noise=0) | {"trials": {"method": "importance"}},
            "noise above zero",
        ),
    ],
)
def test_bad_studies_are_named(change, message):
    with pytest.raises(adjbai.InputError, match=message):
        load_study(STUDY | change)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed = 0\nT\u00a0= [1]\n", r"line 2.*no-break space; type a plain space"),
        ("T = [1,\u202f2]\n", "no-break space"),
        ("name = “a”\n", "left double quotation mark; type a straight quote"),
        ('name = "a”\nseed = 0\n', "right double quotation mark"),
        ('name = "a”', "right double quotation mark"),
        ("seed = −1\n", "minus sign"),
        ("\u200bseed = 1\n", "zero width space; delete it"),
        ('name = "“a”" x\n', r"column \d+\)$"),
    ],
)
def test_a_typographic_character_is_named(tmp_path, text, cause):
    (tmp_path / "study.toml").write_text(text, encoding="utf-8")
    with pytest.raises(adjbai.InputError, match=cause):
        load_study(tmp_path / "study.toml")


def test_bad_files_are_named(tmp_path):
    with pytest.raises(adjbai.InputError, match=r"cannot read .*study\.toml"):
        load_study(tmp_path / "study.toml")
    (tmp_path / "study.toml").write_text("seed = 0\nT = [1,, 2]")
    with pytest.raises(adjbai.InputError, match=r"study\.toml: not valid TOML.*line 2"):
        load_study(tmp_path / "study.toml")


def test_init_writes_a_valid_study_and_overwrites_nothing(tmp_path):
    assert command("init", str(tmp_path / "new")).exit_code == 0
    path = tmp_path / "new" / "study.toml"
    assert len(Grid(load_study(path))) == 96
    path.write_text("mine")
    assert command("init", str(tmp_path / "new")).exit_code == 2
    assert path.read_text() == "mine"
