import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import adjbai
from adjbai.cli import main
from tests.commands import command

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples" / "variants.csv", tmp_path)
    monkeypatch.chdir(tmp_path)


def run(line, status=0):
    result = command(*shlex.split(line))
    assert result.exit_code == status, result.output
    return result


def test_the_walk_through_runs_and_ends_as_it_says():
    page, scope, checked = (ROOT / "docs" / "experiments.md").read_text(), {}, 0
    for language, block in re.findall(r"```(console|python)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, scope)
            continue
        for arguments, shown in re.findall(r"\$ adjbai (.*)\n((?:[^$].*\n|\n)*)", block):
            printed = run(arguments).stdout.splitlines()
            for line in re.findall(
                r"(?m)^(?:Read|Wrote|To prove|If rewards|Theorem|Warning|Not decided|The log|v\d+ is).*",
                shown,
            ):
                assert line in printed
                checked += 1
    assert checked >= 6


@pytest.mark.parametrize("blocks", [False, True])
def test_the_plan_is_the_rounded_adjacent_design_and_follows_its_seed(blocks):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        run(f"assign variants.csv --budget 1e3 --seed {seed} --out {name}.csv {'--blocks' * blocks}")
    first, again, other = (pd.read_csv(f"{name}.csv") for name in "abc")
    assert first.equals(again)
    assert not first.equals(other)
    assert first["round"].tolist() == list(range(1, 1001))
    assert first.arm.tolist() == adjbai.assign("variants.csv", 1000, 1, blocks=blocks).arm.tolist()
    table = adjbai.read_arms("variants.csv")
    counts = adjbai.round_design(adjbai.optimal_design(table.arms).weights, 1000)
    # All twelve weights are equal, so it is open which arms get the spare pulls.
    assert sorted(first.arm.value_counts().reindex(table.names, fill_value=0)) == sorted(counts)


@pytest.mark.parametrize("rounds", [7, 45, 20_011])
def test_blocks_keep_the_shares_even_and_pass_as_random(rounds):
    arms = [[1, 0], [0, 1], [-1, 0.2], [0.1, -0.3]]
    plan = adjbai.assign(arms, rounds, seed=0, blocks=True)
    pulls = pd.get_dummies(plan.arm).cumsum().to_numpy()
    assert np.abs(pulls - np.outer(plan["round"], pulls[-1] / rounds)).max() < 15  # a shuffle strays by 60
    assert adjbai.analyze(arms, plan.assign(reward=0)).random_order


def test_json_is_alone_on_standard_output():
    size = json.loads(run("budget variants.csv --delta 0.1 --noise 1 --error 0.01 --json").stdout)
    assert size["simulated"]["adjacent"]["stationary"] < size["theorem"]
    played = np.random.default_rng(0).integers(12, size=600)
    pd.DataFrame({"shown": [f"v{arm}" for arm in played], "sales": played / 2}).to_csv("log.csv", sep=";")
    options = "--interactions --arm-column shown --reward-column sales --log-decimal . --json"
    result = json.loads(run(f"analyze variants.csv log.csv {options}").stdout)
    assert (result["best"], result["rounds"]) == ("v11", 600)
    assert "pair interactions" in result["read_as"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("budget absent.csv --delta 0.1", "absent.csv"),
        ("budget variants.csv --delta -1 --noise 1", "delta"),
        ("assign variants.csv --budget 11 --out plan.csv", "each of the 12 arms. If rewards are linear"),
        ("assign variants.csv --budget 3 --out plan.csv --assume-linear", "too small"),
        ("budget variants.csv --delta 0.1", "--baseline"),
        ("analyze variants.csv --reward-column a --reward-column b", "takes one value"),
        ("analyze variants.csv --tolerance 0.1", "--tolerance needs a table of arms"),
        ("analyze variants.csv --intercept", "needs a table of arms"),
        ("assign variants.csv --budget 10.5 --out plan.csv", "whole number"),
        ("assign variants.csv --budget 1e9 --out plan.csv", "limit"),
        ("assign variants.csv --budget 100 --seed -1 --out plan.csv", "seed"),
        ("assign variants.csv --budget 100 --out absent/plan.csv", "absent/plan.csv"),
        ("assign variants.csv --budget 100 --out variants.csv", "--force"),
        ("analyze variants.csv variants.csv", "no column 'arm'"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(line, message):
    assert message in run(line, status=2).stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "variants.csv": (ROOT / "examples" / "variants.csv").read_text()
    }


def test_the_commands_load_no_slow_library():
    code = (
        "import sys, adjbai; adjbai.budget('variants.csv', 0.1, noise=1, assume_linear=True);"
        "adjbai.Experiment('variants.csv', 50);"
        "print(sys.modules.keys() & {'prefect', 'dask', 'xarray', 'zarr', 'matplotlib', 'scipy.stats'})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_an_added_intercept_is_printed_and_can_be_declined():
    Path("doses.csv").write_text("name,dose\nlow,1\nmid,2\nhigh,3\n")
    added = run("assign doses.csv --budget 100 --out a.csv --assume-linear").stdout
    assert "in 2 dimensions, named by column 'name'; numeric features: dose; an intercept, unless" in added
    assert (
        "; no intercept"
        in run("assign doses.csv --budget 100 --out b.csv --no-intercept --assume-linear").stdout
    )
    assert [set(pd.read_csv(f"{name}.csv").arm) for name in "ab"] == [{"low", "high"}, {"high"}]


def test_a_log_alone_is_analysed_and_drawn():
    days = pd.date_range("2026-03-02", periods=14).repeat(2)
    table = {"date": days, "variant": ["$old$", "é new"] * 14, "visitors": 1000, "bounces": [300, 250] * 14}
    pd.DataFrame(table).to_csv("log.csv", index=False, encoding="cp1252")
    line = "analyze log.csv --encoding cp1252 --reward-column bounces --count-column visitors --minimize"
    printed = run(f"{line} --control $old$ --plot figure.svg").stdout
    assert "Mean bounces / visitors (lower is better) over the 28,000 rounds" in printed
    assert "-16.7%" in printed
    assert printed.splitlines()[-1].startswith("é new is the best arm")
    assert "$old$" in Path("figure.svg").read_text()
    assert ".png, .pdf or .svg" in run(f"{line} --plot log.csv", status=2).stderr


def test_the_help_lists_every_flag_once_under_a_heading():
    text = run("analyze --help").stdout
    flags = [flag.opts[0] for flag in main.get_command(None, "analyze").params[1:]]
    assert sorted(re.findall(r"(?m)^  (--[\w-]+)", text)) == sorted(flags)
    assert max(section.count("\n  --") for section in text.split("\n\n")) < 10


def test_each_flag_is_the_keyword_of_its_name():
    rng = np.random.default_rng(0)
    users = rng.integers(600, size=1500)
    log = pd.DataFrame({"user": users, "arm": users % 2, "shop": users // 2 % 3, "before": np.sin(users)})
    log.assign(reward=rng.exponential(1 + log.arm)).to_csv("log.csv", index=False)
    options = {"unit_column": "user", "unit_reward": "mean", "crossovers": "drop", "strata": "shop"}
    options |= {"covariate": "before", "cap": 5, "max_reward": 99}
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    printed = json.loads(run(f"analyze log.csv --final --json {flags}").stdout)
    assert printed == adjbai.analyze(None, "log.csv", final=True, **options).to_dict()
    assert printed["verdict"].endswith("highest mean `reward`, averaged within each user, capped at 5.")
