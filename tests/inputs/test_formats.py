"""Parquet, compressed text and other encodings than UTF-8."""

import bz2
import gzip
import json
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import adjbai
from adjbai import InputError, read_arms
from adjbai.experiment.logs.plans import read_plan, write_plan
from adjbai.experiment.logs.reader import read_log
from adjbai.study_file.loading import load_study
from adjbai.study_file.sequences import read_theta
from tests.commands import command

NAMES = ["café", "thé"]
ARMS = pd.DataFrame({"name": NAMES, "x": [0.1, 2 / 3], "y": [1e-7, -0.5]})
LOG = pd.DataFrame({"round": range(1, 41), "arm": NAMES * 20, "reward": np.arange(40) % 7 / 3})
TEXT = ("Spring test\n\n" + LOG.to_csv(index=False) + "# end\n").encode()


def assert_is_the_log(path, **options):
    log = read_log(path, NAMES, **options).log
    assert (log.played.tolist(), log.rewards.tolist()) == ([0, 1] * 20, LOG.reward.tolist())


def save(frame, path):
    (frame.to_parquet if "parquet" in path.name.lower() else frame.to_csv)(path, index=False)
    return path


@pytest.mark.parametrize("ending", ["parquet", "PARQUET", "csv.gz", "CSV.GZ", "csv.bz2", "csv.xz", "zip"])
def test_every_kind_of_table_comes_back_exactly(tmp_path, ending):
    path = tmp_path / f"table [1].{ending}"
    arms = read_arms(save(ARMS, path))
    assert (arms.names, arms.arms.tolist()) == (NAMES, ARMS[["x", "y"]].to_numpy().tolist())
    assert read_theta(save(ARMS[["x", "y"]], path)).rows.tolist() == arms.arms.tolist()
    assert_is_the_log(save(LOG, path))
    assert read_plan(path, NAMES).played.tolist() == [0, 1] * 20


def test_compressed_text_gets_the_same_care_as_plain_text(tmp_path):
    path = tmp_path / "log.csv.gz"
    path.write_bytes(gzip.compress(TEXT))
    assert_is_the_log(path)
    path.write_bytes(gzip.compress(b'arm,reward,query\na,1,"x\nb,0,"y\na,1,z\n'))
    with pytest.raises(InputError, match="row 2 has a stray quotation mark"):
        read_log(path, ["a", "b"])


def test_a_zip_from_a_mac_holds_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.csv.zip", "w") as archive:
        archive.mkdir("export")
        for name in ("export/.DS_Store", "__MACOSX/export/._log.csv"):
            archive.writestr(name, b"\0\5")
        archive.writestr("export/log.csv", TEXT)
    assert_is_the_log(tmp_path / "log.csv.zip")


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64()])
def test_large_ids_beside_a_null_stay_apart_in_parquet(tmp_path, kind):
    ids, path = [2**53, 2**53 + 1, 2**53 + 2], tmp_path / "log.parquet"
    columns = {"arm": pa.array([*ids, None], kind), "reward": pa.array([4, 5, 6, None])}
    parquet.write_table(pa.table(columns), path)
    file = read_log(path, None)
    assert (file.names, file.log.rewards.tolist()) == (list(map(str, ids)), [4, 5, 6])


def test_parquet_keeps_its_index_and_its_types(tmp_path):
    path = tmp_path / "table.parquet"
    ARMS.set_index("name").to_parquet(path)
    assert read_arms(path).names == NAMES
    rewards = [Decimal("1.250"), Decimal("2.000")]  # as databases export money
    pd.DataFrame({"arm": pd.Categorical(NAMES), "reward": rewards, "tags": [["a"], []]}).to_parquet(path)
    assert read_log(path, NAMES).log.rewards.tolist() == [1.25, 2]
    with pytest.raises(InputError, match="column 'tags'"):
        read_log(path, NAMES, reward_column="tags")
    pd.DataFrame({"arm": NAMES, "reward": pd.array([1, None], "Int64")}).to_parquet(path)
    with pytest.raises(InputError, match="row 1, column 'reward': the cell is empty"):
        read_log(path, NAMES)


@pytest.mark.parametrize(
    ("written", "named"),
    [("cp1252", "cp1252"), ("utf-16", "utf-16"), ("utf-16", "utf-16-le"), ("utf-16-be", "utf-16-be")],
)
@pytest.mark.parametrize(("name", "pack"), [("log.csv", bytes), ("log.csv.gz", gzip.compress)])
def test_an_encoding_is_asked_for_and_then_used(tmp_path, written, named, name, pack):
    (tmp_path / name).write_bytes(pack(LOG[["arm", "reward"]].to_csv(index=False).encode(written)))
    with pytest.raises(InputError, match=r"not UTF-8 text.*encoding = "):
        read_log(tmp_path / name, NAMES)
    assert_is_the_log(tmp_path / name, encoding=named)


def test_every_command_and_call_takes_the_encoding(tmp_path):
    arms, log, utf8 = (tmp_path / name for name in ("arms.csv", "log.csv", "utf8.csv"))
    ARMS[["name"]].to_csv(arms, index=False, encoding="cp1252")
    LOG.to_csv(log, index=False, encoding="cp1252")
    save(ARMS[["name"]], utf8)
    best = LOG.groupby("arm").reward.mean().idxmax()
    for arguments in ([arms, log, "--encoding"], [utf8, log, "--log-encoding"]):
        printed = command("analyze", *arguments, "cp1252", "--json").output
        assert json.loads(printed)["best"] == best
    assert adjbai.analyze(arms, log, encoding="cp1252").best == best
    assert set(adjbai.assign(arms, 10, encoding="cp1252").arm) == set(NAMES)
    assert adjbai.Experiment(arms, 10, encoding="cp1252").next_arm().arm in NAMES
    study = {"T": 10, "delta": 0.1, "arm_sets": {"a": {"file": arms, "encoding": "cp1252"}}}
    assert load_study(study).arm_sets["a"]["names"] == NAMES


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("log.csv.gz", TEXT, "Not a gzipped file"),
        ("log.csv.gz", gzip.compress(TEXT)[:-20], "cannot be unpacked.*ended before"),
        ("log.csv.gz", gzip.compress(TEXT)[:20] + bytes(200), "cannot be unpacked"),
        ("log.csv.bz2", bz2.compress(TEXT)[:-20], "cannot be unpacked.*ended before"),
        ("log.csv.xz", lzma.compress(TEXT)[5:], "cannot be unpacked"),
        ("log.zip", TEXT, "not a zip file"),
        ("log.csv", gzip.compress(TEXT), r"needs the right ending.*\.gz"),
        ("log.csv", LOG.to_parquet(), r"needs the right ending.*\.parquet"),
        ("log.csv", "arm,reward\na,1\n".encode("utf-16-le"), "not UTF-8 text"),
        ("log.csv", TEXT * 100 + "é".encode("cp1252"), "not UTF-8 text"),
        ("log.parquet", TEXT, "not a readable Parquet file"),
        ("log.parquet", LOG.to_parquet()[:-20], "not a readable Parquet file"),
        ("log.jsonl", b'{"arm": "a", "reward": 1}\n', "JSON is not read"),
    ],
    ids=range(13),
)
def test_a_file_that_cannot_be_read_gets_the_true_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_log(tmp_path / name, NAMES)


def test_other_causes(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", TEXT)
        archive.writestr("b.csv", TEXT)
    with pytest.raises(InputError, match=r"must hold one file.*a\.csv, b\.csv"):
        read_arms(tmp_path / "two.zip")
    with pytest.raises(InputError, match="'ansii' is not the name of an encoding"):
        read_arms(save(ARMS, tmp_path / "arms.csv"), encoding="ansii")
    with pytest.raises(InputError, match=r"absent\.parquet: .*No such file"):
        read_arms(tmp_path / "absent.parquet")


@pytest.mark.parametrize("name", ["plan.parquet", "plan.csv.gz", "plan.xlsx"])
def test_a_plan_is_not_written_under_the_name_of_another_format(tmp_path, name):
    with pytest.raises(InputError, match="written as CSV"):
        write_plan(tmp_path / name, np.array([0, 1]), NAMES, force=False)
    assert not list(tmp_path.iterdir())
