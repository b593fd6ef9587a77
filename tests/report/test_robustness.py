"""Reports neither crash nor contradict themselves, whatever the units, the labels and the cells."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import adjbai
from adjbai.cli import main
from adjbai.report.figures import fonts
from adjbai.report.tables.constants import constants_frame
from adjbai.report.tables.export import records
from adjbai.report.terminal import print_summary
from adjbai.report.text.findings import findings
from tests.local_study import local_results
from tests.report.synthetic import synthetic_results

pytestmark = pytest.mark.filterwarnings("error")

CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
LOANS = [[1, 1e6, 0.030], [1, 1e6, 0.031], [1, 3e6, 0.030], [1, 3e6, 0.031]]
CIRCLE = {"family": "circle", "K": 6}
STUDY = {"T": [1000, 4000, 16_000], "delta": 0.1, "arm_sets": {"good": CIRCLE, "loans": {"arms": LOANS}}}


@pytest.fixture(scope="module")
def natural():
    return local_results(STUDY)


def test_arms_in_natural_units_get_the_right_constants(natural):
    summary = adjbai.summarize(natural).squeeze()
    np.testing.assert_allclose(summary["constant"], 0.5, atol=0.02)
    # θ must be 100 to make a gap of 0.1 out of 0.001 in the rate, and the longest arm is 3e6.
    np.testing.assert_allclose(summary["guaranteed_constant"], [1 / 36, 1 / (4 + 32 * 3e8**2)], rtol=1e-6)
    assert "guarantees 3.47e-19 in place of 1/36" in summary["verdict"].values[1]
    left_out = "Left out (outside Theorem 2's assumptions): 'loans'."
    assert summary["scaling"].item().endswith(left_out)
    assert any(text.endswith(left_out) for text in findings(natural, adjbai.summarize(natural)))


def test_an_older_store_gives_a_bounds_constant_only_where_its_digits_remain(natural):
    older = natural.drop_vars(["guaranteed_constant", "ceiling_constant"])
    summary = adjbai.summarize(older)
    np.testing.assert_allclose(summary["guaranteed_constant"].squeeze(), [1 / 36, np.nan])
    assert findings(older, summary)[0].endswith("guarantees. Elsewhere it is 0.498 (1 row).")


@pytest.mark.parametrize("unit", [1e-7, 1e7])
def test_the_constant_follows_the_unit_of_the_rewards(unit):
    environments = {"e": {"kind": "stationary", "noise": unit}}
    results = local_results(
        STUDY | {"delta": 0.1 * unit, "arm_sets": {"c": CIRCLE}, "environments": environments}
    )
    summary = adjbai.summarize(results)
    assert summary["constant"].item() * unit**2 == pytest.approx(0.5, abs=0.02)
    assert records(constants_frame(summary))[0]["constant"] == summary["constant"].item()
    _, high = adjbai.figures.errors(results).axes[0].get_xlim()
    assert high == pytest.approx(80 * unit**2, rel=0.1, abs=0)


def test_a_finding_names_the_adjusted_bound():
    environments = {"e": {"kind": "stationary", "mean": [2, 0]}}
    study = {"T": [10, 40, 160], "arm_sets": {"b": {"family": "basis", "d": 2}}, "environments": environments}
    results = local_results(study)
    summary = adjbai.summarize(results)
    assert "66 times the 1/132 that Theorem 2 guarantees" in findings(results, summary)[0]
    assert "66 times 1/132" in summary["verdict"].item()


@pytest.mark.parametrize("name", ["log_error", "complexity", "gap"])
def test_a_damaged_row_is_named_and_spares_the_others(natural, name):
    results = natural.assign({name: natural[name].where(natural["arm_set"] == "good")})
    summary = adjbai.summarize(results)
    assert summary["constant"].values.flat[0] == adjbai.summarize(natural)["constant"].values.flat[0]
    assert summary["verdict"].values.flat[1] == "No result: the stored numbers are not valid"
    assert "3 done, 3 left out" in findings(results, summary)[-1]
    assert "Not drawn: 3 of 6 cells" in adjbai.figures.errors(results).get_suptitle()
    assert "no constant" in [text.get_text() for text in adjbai.figures.constants(results).legends[0].texts]


def test_a_verdict_that_raises_spares_the_others(natural):
    broken = natural["guaranteed_constant"].where(natural["arm_set"] == "good", 0)
    good, bad = adjbai.summarize(natural.assign(guaranteed_constant=broken))["verdict"].values.flat
    assert "18 times 1/36" in good
    assert bad.startswith("No verdict")


def require_consistent(row, statuses):
    text, low, constant, high = row.verdict, row.constant_low, row.constant, row.constant_high
    assert np.isnan([low, constant, high]).all() or 0 <= low <= constant <= high < np.inf
    assert not re.search(r"\b(nan|inf)\b|between -|still 0 |\b([3-9]) of the 3", text)
    assert np.isnan(constant) == ("No constant" in text or "No result" in text)
    assert ("VIOLATED" in text) == (row.bounds == "violated")
    assert ("Every cell" in text) == (row.bounds == "inside")
    assert not ("VIOLATED" in text and "would cross" in text)
    assert not ("not seen to fall" in text and low > 0)
    assert ("widened" in text) == (row.guaranteed_constant < 1 / 36.1)
    assert ("(failed)" in text) == ("failed" in statuses.values and "No result" not in text)
    for multiple, numerator, bound in re.findall(r"(\S+) times (1/)?([\d.e+-]*\d)", text):
        assert float(multiple) * float(bound) ** (-1 if numerator else 1) == pytest.approx(constant, 0.02, 0)
    for advised in re.findall(r"Add T = ([\d, ]+)", text):
        assert all(
            1 <= budget <= 10**10 and budget not in statuses["T"] for budget in json.loads(f"[{advised}]")
        )


def require_sound_summary(results):
    summary = adjbai.summarize(results)
    frame = constants_frame(summary)
    json.dumps(records(frame), allow_nan=False)
    for row in frame.itertuples():
        where = {"algorithm": row.algorithm, "environment": row.environment}
        require_consistent(row, results["status"].sel(where | {"arm_set": row.arm_set}))
        assert (repr(row.arm_set) in summary["scaling"].sel(where).item()) == bool(row.scaling_exclusion)
    assert not re.search(r"\b(nan|inf)\b", " ".join(findings(results, summary)))
    print_summary(results, summary)


def require_sound_report(results, folder):
    adjbai.write_report(results, folder)
    for name in ("index.html", "constants.csv", "constants.tex", "scaling.csv", "cells.csv"):
        assert not CONTROL.search((folder / name).read_bytes().decode())
    table = pd.read_csv(folder / "constants.csv")
    assert len(table) == results["status"].size / results.sizes["T"]
    assert table["arm_set"].nunique() == results.sizes["arm_set"]


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(n, marks=pytest.mark.verify) for n in range(10, 30))]
)
def test_made_up_results_give_consistent_sentences(seed, capsys):
    require_sound_summary(synthetic_results(seed))
    assert not CONTROL.search(capsys.readouterr().out)


@pytest.mark.parametrize("seed", range(2))
def test_made_up_results_give_a_whole_report(seed, tmp_path, caplog):
    require_sound_report(synthetic_results(seed), tmp_path)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize(("installed", "shown"), [([], r"\u210a"), (["STIXGeneral"], "\u210a")])
def test_a_label_is_drawn_if_some_font_has_its_characters(installed, shown, monkeypatch):
    """Of the fonts that come with matplotlib, STIX has this letter and the default one does not."""
    monkeypatch.setattr(fonts, "_FALLBACKS", installed)
    figure = adjbai.figures.hull(np.eye(2), title="\u210a")
    assert figure.axes[0].get_title().startswith(shown)
    assert figure.encoded("pdf")


def test_a_long_label_keeps_its_beginning(natural):
    figure = adjbai.figures.constants(natural.assign_coords(arm_set=["x" * 50, "y"]))
    assert figure.axes[0].get_yticklabels()[0].get_text() == "x" * 32 + "…"


def test_an_error_message_holds_no_control_character(tmp_path):
    output = CliRunner().invoke(main, ["summary", str(tmp_path / "a\x1b[2J\x07.zarr")], color=True).output
    assert r"a\x1b[2J\x07.zarr" in output
