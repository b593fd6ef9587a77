import csv

import numpy as np
import pandas as pd
import pytest

from adjbai import InputError
from adjbai.inputs.logs import read_log
from adjbai.inputs.plans import read_plan, write_plan

NAMES = ["red", "blue", "3"]
PLAYED, REWARDS = [1, 0, 2, 0], [0.5, -1, 2, 0]
CLEAN = "arm,reward\nblue,0.5\nred,-1\n3,2\nred,0\n"
FRAME = pd.DataFrame({"arm": ["blue", "red", "3", "red"], "reward": REWARDS})


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, names=NAMES, **options):
        (tmp_path / "log.csv").write_bytes(text.encode())
        return read_log(tmp_path / "log.csv", names, **options).log

    return save_and_read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.upper(),
        CLEAN.split("\n", 1)[1],
        CLEAN.replace(",", " "),
        CLEAN.replace("3,", "3.0,").replace("red,0", " red ,0"),
        "\ufeffExported;today\r\n\r\n" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n;\r\n"),
        FRAME.to_csv(),
        FRAME.assign(user="Zoë, B", note=["", "", "x", ""])[["user", "reward", "note", "arm"]].to_csv(
            index=False
        ),
        FRAME.assign(Round=[1, 2, 5, 9]).sort_values("arm").to_csv(index=False),
    ],
)
def test_a_log_as_people_save_it_reads_like_a_clean_one(read, text):
    log = read(text)
    assert (log.played.tolist(), log.rewards.tolist()) == (PLAYED, REWARDS)


def test_frames_dicts_arrays_and_workbooks(tmp_path):
    FRAME.to_excel(tmp_path / "log.xlsx")
    np.save(tmp_path / "log.npy", np.column_stack([PLAYED, REWARDS]))
    for source in (FRAME, FRAME.to_dict("list"), np.load(tmp_path / "log.npy"), *tmp_path.iterdir()):
        log = read_log(source, NAMES).log
        assert (log.played.tolist(), log.rewards.tolist()) == (PLAYED, REWARDS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("3,", "\ngreen,"), "row 5, column 'arm': 'green' is an unknown arm"),
        (CLEAN.replace("-1", ""), "row 3, column 'reward': the cell is empty"),
        (CLEAN.replace("-1", "n/a"), "row 3, column 'reward': 'n/a' is not a number"),
        (CLEAN.replace("-1", "1,5"), "row 3 has more cells"),
        ("arm,reward,age\nred,1,\n\nblue,35\nred,0,41\n", "row 4 has fewer cells"),
        (CLEAN.replace("reward", "sales"), "no column 'reward'.*--reward-column"),
        ("arm,reward,Reward \nred,1,2\n".replace("reward", "REWARD"), "2 columns are named"),
        ("arm;reward\nred;1.250\n", "--log-decimal"),
        ("round,arm,reward\n1,red,1\n2,blue,0\n1,red,1\n", "row 4.*round 1 appears twice"),
        ("arm,reward\nred,TRUE\nblue,2\n", "row 3.*neither true nor false"),
    ],
)
def test_a_bad_log_is_refused_with_its_row(read, text, message):
    with pytest.raises(InputError, match=f"log.csv: .*{message}"):
        read(text)


def test_a_missing_value_in_a_frame_is_not_dropped():
    with pytest.raises(InputError, match=r"row 1.*empty"):
        read_log(FRAME.assign(reward=[1, np.nan, 0, 0]), NAMES)


def test_true_and_false_are_rewards(read):
    text = "variant,bought\nred,TRUE\n\nblue,false\n"
    assert read(text, arm_column="variant", reward_column="bought").rewards.tolist() == [1, 0]


def test_a_name_that_fits_two_arms_is_refused(read):
    assert read("arm,reward\nab,1\nAB,0\n", ["AB", "ab"]).played.tolist() == [1, 0]
    with pytest.raises(InputError, match="could be 'AB' or 'ab'"):
        read("arm,reward\nAb,1\n", ["AB", "ab"])


def test_times_order_the_log(read):
    times = ["2025-03-01T09:00+00:00", "2025-03-01T08:30-02:00", "2025-03-02", "2025-03-02 00:00:01"]
    text = FRAME.assign(at=times).sort_values("arm").to_csv(index=False)
    assert read(text, order_column="at").played.tolist() == PLAYED
    with pytest.raises(InputError, match="nor an ISO time"):
        read(text.replace("2025-03-02 ", "02/03/2025 "), order_column="at")


def test_trouble_far_down_a_long_file(read):
    head = "arm;reward\n" + "red;0,5\n" * 300_000
    assert read(head + "blue;1 000,5\n").rewards[[0, -2, -1]].tolist() == [0.5, 0.5, 1000.5]
    with pytest.raises(InputError, match=r"row 300002.*'oops'"):
        read(head + "blue;oops\n")


def test_a_file_far_past_the_limit_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.setattr("adjbai.inputs.logs.MAX_ROUNDS", 10)
    monkeypatch.delattr("pandas.read_csv")
    with pytest.raises(InputError, match="too many rows: the limit is 10"):
        read(CLEAN * 10)


def test_names_stay_text_in_a_spreadsheet_and_come_back(tmp_path):
    risky = ["=1+1", "+x", "-x", "@x", "007", "1e3", "3/4", "TRUE", "Mar-5", "'q", "'=1+1"]
    plain = ["v1", "12", "a,b", 'say "hi"', "two\nlines", "Zoë", "NA", "# tag", "may", "10% off"]
    names, path = risky + plain, tmp_path / "plan.csv"
    write_plan(path, np.arange(len(names)), names, force=False)
    with path.open(encoding="utf-8", newline="") as file:
        assert [row["arm"] for row in csv.DictReader(file)] == [f"'{name}" for name in risky] + plain
    assert read_plan(path, names).played.tolist() == list(range(len(names)))
    frame = pd.DataFrame({"arm": names, "reward": 1})
    assert read_log(frame, names).log.played.tolist() == list(range(len(names)))


def test_a_plan_replaces_no_other_file_unasked(tmp_path):
    path = tmp_path / "plan.csv"
    for _ in range(2):
        write_plan(path, np.array([0, 1]), NAMES, force=False)
    with pytest.raises(InputError, match="--force"):
        write_plan(path, np.array([1, 0]), NAMES, force=False)
    assert path.read_text() == "round,arm\n1,red\n2,blue\n"
    write_plan(path, np.array([1, 0]), NAMES, force=True)
    assert path.read_text() == "round,arm\n1,blue\n2,red\n"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "rows",
    ['arm,reward,items\nred,{}.250,"3,4"\nblue,{},"1,2"', "arm;reward;version\nred;{},250;1.2\nblue;{};1.3"],
)
def test_other_columns_do_not_set_the_decimal_mark(read, rows):
    assert read(rows.format(0, 2)).rewards.tolist() == [0.25, 2]
    with pytest.raises(InputError, match="decimals or for thousands"):
        read(rows.format(1, 2))


def test_stray_quotation_marks_swallow_no_rows(read):
    with pytest.raises(InputError, match="row 2 has a stray quotation mark"):
        read('arm,reward,query\nred,1,"cheap\nblue,0,x\nred,0,"shoes\nblue,1,y\n')
    assert read('arm,reward,query\nred,1,"two\nlines"\nblue,0,x\n').rewards.tolist() == [1, 0]


@pytest.mark.parametrize("header", ["arm,reward\n", ""])
@pytest.mark.parametrize("names", [["# 1", "b"], ["# 1", "# 2"], ["#a", "# b"]])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_an_arm_named_like_a_comment_keeps_its_rows(read, header, names, separator):
    rows = "".join(f"{names[t % 2]},{t}.5\n" for t in range(300))
    log = read(f"# exported today\n{header}{rows}".replace(",", separator), names)
    assert log.played.tolist() == [0, 1] * 150
    assert log.rewards.tolist() == [t + 0.5 for t in range(300)]


@pytest.mark.parametrize("second", ["# 1002", "A1002"])
def test_a_comment_that_could_be_a_round_is_asked_about(read, second):
    text = f"order,arm,reward,note\n# 1001,red,1,x\n{second},blue,0,\n"
    with pytest.raises(InputError, match=r"row 2 .* could be a comment or data.*--log-hash-rows"):
        read(text)
    assert read(text, hash_rows=True).played.tolist() == [0, 1]


def test_comments_that_cannot_be_rounds_are_skipped(read):
    log = read("round,arm,reward\n1,red,1\n# paused, then, resumed\n# 2,red,5\n3,blue,0\n")
    assert log.rewards.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ("red,1,x", None),
        ("\n" * 1500 + "red,1,x", None),
        ('red,1,"' + "line\n" * 500 + '"', None),
        ("red,1,x,y,z", "row 903 has more cells"),
        ("red,1", "row 903 has fewer cells"),
        ("red,one,x", "row 903, column 'reward'"),
        ("pink,1,x", "row 903, column 'arm'"),
        ('red,1,"x', "never closed"),
        ('red,1,"x\nred,1,"y', "stray quotation mark"),
    ],
    ids=range(9),
)
def test_a_long_file_is_read_in_parallel_to_the_same_effect(read, monkeypatch, odd, cause):
    monkeypatch.setattr("pandas.io.parsers.readers._PARALLEL_READ_MIN_BYTES", 700)
    monkeypatch.setattr("pandas.io.parsers.readers._PARALLEL_MIN_CHUNK_ROWS", 50)
    text = "\ufeffTitle\r\narm,reward,note\r\n" + "blue,2,x\r\n" * 900 + odd + "\n3,0.5,x" * 300
    if cause:
        with pytest.raises(InputError, match=cause):
            read(text)
    else:
        log = read(text)
        assert log.played.tolist() == [1] * 900 + [0] + [2] * 300
        assert log.rewards.tolist() == [2] * 900 + [1] + [0.5] * 300


def test_an_arm_that_spaces_split_is_not_taken_for_a_comment(read):
    with pytest.raises(InputError, match="row 3"):
        read("arm reward\nb 1\n# 1 0\nb 2\nb 3\n", ["# 1", "b"])
