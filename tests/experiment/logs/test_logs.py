import csv

import numpy as np
import pandas as pd
import pytest

from adjbai import InputError
from adjbai.experiment.logs.plans import read_plan, write_plan
from adjbai.experiment.logs.reader import read_log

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
    with pytest.raises(InputError, match="day or the month first"):
        read(text.replace("2025-03-02 ", "02/03/2025 "), order_column="at")


def test_trouble_far_down_a_long_file(read):
    head = "arm;reward\n" + "red;0,5\n" * 300_000
    assert read(head + "blue;1 000,5\n").rewards[[0, -2, -1]].tolist() == [0.5, 0.5, 1000.5]
    with pytest.raises(InputError, match=r"row 300002.*'oops'"):
        read(head + "blue;oops\n")


def test_a_file_far_past_the_limit_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.setattr("adjbai.experiment.logs.reader.MAX_ROUNDS", 10)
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
    pytest.importorskip("pandas", minversion="3.1", reason="older versions do not read in parallel")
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


@pytest.mark.parametrize(("yes", "no"), [("t", "f"), ("Y", "N"), ("yes", "No")])
def test_other_spellings_of_rewards_and_of_the_heading(read, yes, no):
    assert read(f"variant,reward\nred,{no}\nblue,{yes}\n").rewards.tolist() == [0, 1]


@pytest.mark.parametrize("blank", ["", "NULL", r"\N", "NaN"])
def test_blank_rewards_are_a_question_with_three_answers(read, blank):
    text = f"round,arm,reward\n4,red,4\n1,red,1.5\n3,blue,{blank}\n2,blue,2\n"
    with pytest.raises(InputError, match=r"row 4.*--blank-rewards zero"):
        read(text)
    assert read(text, blank_rewards="zero").rewards.tolist() == [1.5, 2, 0, 4]
    assert read(text, blank_rewards="drop").rounds.tolist() == [1, 2, 4]
    log = read(text, blank_rewards="pending")
    assert (log.rewards.tolist(), log.pending, log.waiting) == ([1.5, 2], 1, 2)


def test_an_unknown_arm_can_be_left_out(read):
    text = CLEAN + "holdout,\n"
    with pytest.raises(InputError, match="--only"):
        read(text)
    log = read(text, only=["3", "BLUE"])
    assert (log.played.tolist(), log.rewards.tolist()) == ([0, 1], [0.5, 2])


def daily(heading="visitors"):
    rng = np.random.default_rng(0)
    visitors = rng.poisson([9000, 1000] * 10)
    days = pd.date_range("2026-03-02", periods=10).repeat(2)
    return pd.DataFrame({"date": days, "arm": NAMES[:2] * 10, heading: visitors, "reward": visitors // 20})


@pytest.mark.parametrize(
    "table",
    [
        daily(),
        daily()[:2],
        daily("Besucher").drop(columns="date"),
        daily().drop(columns="visitors"),
        daily().drop(columns=["visitors", "date"]).assign(region=np.repeat(list("abcdefghij"), 2)),
        daily().assign(reward=np.linspace(0.04, 0.06, 20)).drop(columns="date"),
        daily().assign(visitors=lambda table: table.visitors.map("{:,}".format)).drop(columns="date"),
        daily("n").assign(reward=[0, 0, 1, 1] * 5),
    ],
)
def test_counts_are_never_taken_for_single_rounds(read, table):
    with pytest.raises(InputError, match=r"--count-column.*--single-rounds"):
        read(table.to_csv(index=False))
    assert len(read(table.to_csv(index=False), single_rounds=True).played) == len(table)


@pytest.mark.parametrize("row", ["red,10,11", "red,10,0.5", "red,-1,0", "red,2.5,1"])
def test_impossible_counts_are_refused(read, row):
    with pytest.raises(InputError, match="row 3"):
        read(f"arm,n,reward\nblue,5,1\n{row}\n", count_column="n")


def visits(heading="user_id"):
    rng = np.random.default_rng(0)
    users = rng.integers(100, size=500)
    return pd.DataFrame({heading: users, "arm": np.array(NAMES)[users % 2], "reward": rng.random(500)})


@pytest.mark.parametrize("heading", ["user_id", "Kunde"])
def test_a_unit_that_repeats_is_asked_about_and_can_be_grouped(read, heading):
    table = visits(heading)
    with pytest.raises(InputError, match=f"--unit-column {heading}"):
        read(table.to_csv(index=False))
    table["reward"] *= table.reward > 0.7
    users = table.groupby(heading, sort=False)
    for rule in ("sum", "mean", "any"):
        log = read(table.to_csv(index=False), unit_column=heading, unit_reward=rule)
        assert log.rewards.tolist() == pytest.approx(users.reward.agg(rule).astype(float).tolist())
    assert [NAMES[arm] for arm in log.played] == users.arm.first().tolist()


def test_units_within_larger_units_or_with_two_arms_are_refused():
    with pytest.raises(InputError, match="--unit-column user_id"):
        read_log(visits().assign(session_id=range(500)), NAMES, unit_column="session_id")
    with pytest.raises(InputError, match="--unit-column user_id"):
        read_log(visits().assign(n=3, reward=1), NAMES, count_column="n")
    with pytest.raises(InputError, match=r"another arm.*--single-rounds"):
        read_log(visits().assign(arm=NAMES[:2] * 250), NAMES, unit_column="user_id")


def test_units_are_found_in_a_sample_of_a_long_log(monkeypatch):
    monkeypatch.setattr("adjbai.experiment.logs.questions._LEAST_SAMPLE", 2000)
    users = np.arange(50_000) % 40_000  # each returns long after the first visit, if at all
    with pytest.raises(InputError, match="--unit-column"):
        read_log({"user_id": users, "arm": users % 2, "reward": users % 3}, ["0", "1"])


def test_ordinary_other_columns_raise_no_question(read):
    rng = np.random.default_rng(0)
    played, bought = rng.choice(2, 2000, p=[0.95, 0.05]), rng.random(2000) < 0.1
    table = {
        "user_id": rng.permutation(2000),
        "experiment_id": 7,
        "candidate_id": 1_700_000_000 + rng.permutation(2000),
        "hash": rng.integers(10**9, 4 * 10**9, 2000),
        "paid_at": bought * 1_770_000_000,
        "days_active": rng.poisson(3 + played),
        "variant_id": played + 100,
        "country": rng.choice([f"land {n}" for n in range(30)], 2000),
        "version": rng.choice(["1.2.10", "1.13.12"], 2000),
        "appVersion": ["2026.3.1", "2026.13.1"] * 1000,
        "pageviews": rng.poisson(3, 2000),
        "load_time": rng.normal(5 + played),
        "bought_at": np.where(bought, "2026-03-02 10:00", ""),
        "arm": np.array(NAMES)[played],
        "reward": bought,
    }
    log = read(pd.DataFrame(table).to_csv())
    assert (log.played.tolist(), log.times) == (played.tolist(), {})


def test_a_country_is_no_unit_in_a_log_that_is_sorted_by_arm():
    countries = np.random.default_rng(0).choice(["fr", "de", "uk", "us"], 1000)
    log = {"country": countries, "arm": np.repeat(NAMES[:2], 500), "reward": np.arange(1000) % 2}
    assert read_log(log, NAMES).log.pulls(2).tolist() == [500, 500]


def test_many_pageviews_beside_rewards_that_never_pass_1_are_no_counts():
    rng = np.random.default_rng(0)
    log = {"pageviews": rng.poisson(14, 5000), "arm": rng.choice(NAMES, 5000)}
    assert read_log(log | {"reward": rng.random(5000) < 0.1}, NAMES).log.counts is None
    with pytest.raises(InputError, match="--count-column pageviews"):
        read_log(log | {"reward": rng.binomial(log["pageviews"], 0.007)}, NAMES)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda table: table.assign(**table.groupby("arm")[["n", "reward"]].cumsum())[::-1],
            "running totals",
        ),
        (
            lambda table: pd.concat([table, table.groupby("arm")[["n", "reward"]].sum().reset_index()]),
            "sum of",
        ),
        (lambda table: pd.concat([table, table[-4:]]), "copies"),
    ],
)
def test_rounds_that_are_counted_twice_are_asked_about(read, change, cause):
    assert read(daily("n").to_csv(index=False), count_column="n").counts.sum() == daily("n").n.sum()
    table = change(daily("n"))
    with pytest.raises(InputError, match=f"{cause}.*--distinct-rows"):
        read(table.to_csv(index=False), count_column="n")
    assert read(table.to_csv(index=False), count_column="n", distinct_rows=True).counts.sum() == table.n.sum()


@pytest.mark.parametrize("copied", [slice(None), slice(100)])
def test_copied_rows_show_in_their_times(read, copied):
    rng = np.random.default_rng(0)
    times = pd.Timestamp(2026, 3, 2) + pd.to_timedelta(rng.integers(10**6, size=1000), unit="s")
    table = pd.DataFrame({"ts": times, "arm": rng.choice(NAMES, 1000), "reward": rng.integers(2, size=1000)})
    hourly = table.assign(ts=times.floor("h")).sort_values(["ts", "arm"])
    assert len(read(hourly.to_csv(index=False)).played) == 1000
    with pytest.raises(InputError, match=r"copies.*--single-rounds"):
        read(pd.concat([table, table[copied]]).to_csv(index=False))


def test_units_with_two_arms_can_be_left_out():
    table = pd.DataFrame(
        {"user": [1, 2, 1, 3, 3], "arm": ["red", "blue", "blue", "red", "red"], "reward": range(5)}
    )
    with pytest.raises(InputError, match=r"1 of 3.*--crossovers drop"):
        read_log(table, NAMES, unit_column="user")
    log = read_log(table, NAMES, unit_column="user", crossovers="drop").log
    assert (log.played.tolist(), log.rewards.tolist(), log.crossovers) == ([1, 0], [1, 7], 1)


def test_a_unit_has_the_stratum_of_its_earliest_row_and_one_value_of_a_covariate():
    table = pd.DataFrame(
        {"user": [1, 1, 2, 3], "day": [2, 1, 1, 1], "device": ["pc", "phone", "Phone ", "pc"]}
    )
    table = table.assign(arm="red", reward=1, spent=[5, 6, 0, 0])
    log = read_log(table, NAMES, strata=["device"], unit_column="user").log
    assert log.stratum.tolist() == [0, 0, 1]
    with pytest.raises(InputError, match=r"row 0.*'spent' changes within this unit"):
        read_log(table, NAMES, covariates=["spent"], unit_column="user")


@pytest.mark.parametrize("names", [NAMES, None])
def test_rows_with_no_arm_are_left_out_only_on_request(read, names):
    text = CLEAN + ",7\n"
    with pytest.raises(InputError, match=r"row 6.*empty.*--only"):
        read(text, names)
    assert read(text, names, only=["red", "blue"]).rewards.tolist() == [0.5, -1, 0]


@pytest.mark.parametrize("typed", ["red.", "redd"])
def test_a_misspelt_arm_is_no_arm_of_its_own(read, typed):
    text = f"{CLEAN}{typed},1\n"
    with pytest.raises(InputError, match=f"row 6.*'{typed}' appears once and is close to 'red'.*--only"):
        read(text, None)
    assert read(text, None, only=["red", "blue"]).rewards.tolist() == [0.5, -1, 0]


@pytest.mark.parametrize("blank", ["", "NULL"])
def test_a_day_with_neither_counts_nor_rewards_can_be_dropped(read, blank):
    text = f"day,arm,n,reward\n1,red,100,5\n1,blue,90,9\n2,red,{blank},{blank}\n3,blue,80,7\n"
    assert read(text, count_column="n", blank_rewards="drop").counts.tolist() == [100, 90, 80]
    with pytest.raises(InputError, match="row 5, column 'n'"):
        read(text.replace("80", blank), count_column="n", blank_rewards="drop")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("n,reward,sd\nred,5,1.5,-1", {}, "cannot be negative"),
        ("n,reward,sd\nred,5,1.5,", {}, "row 2, column 'sd'.*empty"),
        ("n,reward,std_err\nred,5,1.5,1", {"sd_column": "std_err"}, "standard deviation of one reward"),
        ("n,total_sales,sd\nred,5,1.5,1", {"reward_column": "total_sales"}, "must hold the mean"),
        ("n,reward,sd\nred,5,1.5,1", {"count_column": None}, "--sd-column needs --count-column"),
        ("n,reward,sd\nred,5,1.5,1", {"sd_column": "n"}, "'n' is given two roles"),
        ("n,reward,sd\nred,5,1.5,1", {"unit_reward": "sum"}, "--unit-reward needs --unit-column"),
    ],
)
def test_bad_rows_of_means_are_refused(read, table, options, message):
    with pytest.raises(InputError, match=message):
        read(f"arm,{table}\n", **{"count_column": "n", "sd_column": "sd"} | options)
