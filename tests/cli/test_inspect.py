import json

import numpy as np
import pytest

from adjbai.core.geometry import families
from tests.commands import command
from tests.oracles.design import differences, worst_variance


@pytest.fixture
def inspect(tmp_path):
    def run(arms, *options, digits=17, exit_code=0):
        path = tmp_path / "arms.csv"
        if isinstance(arms, str):
            path.write_text(arms)
        else:
            np.savetxt(path, arms, fmt=f"%.{digits}f", delimiter=",")
        result = command("inspect", str(path), *options)
        assert result.exit_code == exit_code, result.output
        return json.loads(result.stdout) if "--json" in options else result.output

    return run


SQUARE = "name,x,y\n[red]ne,1,1\nnw,-1,1\nmiddle,0,0\nsw,-1,-1\nse,1,-1\n"


def test_json_names_the_hull_and_gives_the_designs(inspect):
    found = inspect(SQUARE, "--json", "--delta", "0.5")
    assert found["vertices"] == ["[red]ne", "nw", "sw", "se"]
    assert found["edges"] == [["[red]ne", "nw"], ["[red]ne", "se"], ["nw", "sw"], ["sw", "se"]]
    assert {kind: one["value"] for kind, one in found["designs"].items()} == pytest.approx(
        {"adjacent": 4, "xy": 8, "g": 2}
    )
    assert found["complexities"] == pytest.approx({"adjacent": 16, "xy": 32, "g": 8})
    assert all(len(one["weights"]) == 5 and one["weights"][2] == 0 for one in found["designs"].values())
    assert (found["rounding"], found["rests_on_thin_edges"]) == (None, False)


def test_text_shows_names_as_given(inspect):
    text = inspect(SQUARE)
    assert "Vertices (4): [red]ne, nw, sw, se" in text
    assert "Never best alone (1): middle" in text
    assert "Equal shares 1.25×" in text


def test_the_gain_on_a_lopsided_set_and_none_on_a_basis(inspect):
    assert "XY 1.91×, G 1.91×" in inspect(families.arc(16, 1.5 * np.pi))
    assert "gains nothing" in inspect(np.eye(3))


def test_a_budget_is_rounded_down_to_d(inspect):
    arms = families.gaussian(40, 4)
    found = inspect(arms, "--json", "--budget", "4")
    counts, edges = np.array(found["rounding"]["counts"]), differences(arms, np.array(found["edges"], int))
    ratio = 4 * worst_variance(arms, counts, edges) / found["designs"]["adjacent"]["value"]
    assert (counts.sum(), found["rounding"]["ratio"]) == (4, pytest.approx(ratio))
    assert f"by {ratio:.3f}" in inspect(arms, "--budget", "4")


def test_the_edges_that_rounding_explains_are_dropped_and_that_is_said(inspect):
    arms = families.cube(4) @ np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    bent, flat = (inspect(arms, "--json", *options, digits=6) for options in [("--tolerance", "0"), ()])
    assert bent["rests_on_thin_edges"] and len(bent["edges"]) - len(bent["thin_edges"]) == 32
    assert bent["complexities"]["adjacent"] > 7.9
    assert not flat["rests_on_thin_edges"] and len(flat["edges"]) == 32
    assert flat["complexities"]["adjacent"] == pytest.approx(4, rel=1e-4)
    assert (bent["tolerance"], bent["rounded_to"], bent["notes"]) == (0, None, [])
    assert flat["rounded_to"] == "6 decimals" and 1e-7 < flat["tolerance"] < 1e-6
    assert flat["notes"][0] in inspect(arms, digits=6)
    assert "look rounded" not in inspect(arms)


def test_a_dimension_made_of_rounding_errors_is_dropped(inspect):
    arms = families.circle(9) @ np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0][:2]
    bent, flat = (inspect(arms, "--json", *options, digits=6) for options in [("--tolerance", "0"), ()])
    assert (bent["dimension"], bent["rests_on_thin_edges"]) == (3, True)
    assert flat["dimension"] == 2
    assert flat["complexities"]["adjacent"] == pytest.approx(8 * np.sin(np.pi / 9) ** 2, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "start"), [("hull.PNG", b"\x89PNG"), ("hull.pdf", b"%PDF"), ("hull.svg", b"<?xml")]
)
def test_a_picture_is_written_on_request(inspect, tmp_path, name, start):
    assert inspect(SQUARE, "--json", "--plot", str(tmp_path / name))["dimension"] == 2
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_picture_that_cannot_be_written_is_named(inspect, tmp_path):
    assert "hull.svg" in inspect(SQUARE, "--plot", str(tmp_path / "absent" / "hull.svg"), exit_code=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--delta", "0"], "--delta must be a positive number"),
        (["--delta", "1e-200"], "delta"),
        (["--budget", "2.5"], "whole number"),
        (["--plot", "arms.csv"], "must end in .png"),
        (["--tolerance", "5"], "tolerance"),
        (["--budget", "1"], "T = 1 is too small"),
        (["--tolerance", "-1"], "tolerance must be a positive number"),
    ],
)
def test_bad_options_are_named(inspect, options, message):
    assert message in inspect(SQUARE, *options, exit_code=2)


def test_an_experiment_says_what_rounding_cost_unless_the_tolerance_is_zero(tmp_path):
    arms = families.cube(4) @ np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    np.savetxt(tmp_path / "arms.csv", arms, "%.6f", ",")
    for options in [(), ("--tolerance", "0")]:
        files = [str(tmp_path / "arms.csv"), "--out", str(tmp_path / f"plan{len(options)}.csv")]
        result = command("assign", *files, "--budget", "50", *options)
        assert result.exit_code == 0, result.output
        assert ("look rounded to 6 decimals" in result.output) == (not options)
