import pickle

import numpy as np
import pandas as pd
import pytest

from adjbai import InputError, read_arms
from adjbai.inputs.tables import delimited

ARMS = [[1, 0], [0, 1], [-1, 0.25], [0.5, -0.75]]
NAMES = ["A", "B", "C", "D"]
NUMBERS = ["0", "1", "2", "3"]
CLEAN = "name,price,quality\nA,1,0\nB,0,1\nC,-1,0.25\nD,0.5,-0.75\n"
BARE = "1,0\n0,1\n-1,0.25\n0.5,-0.75\n"
FACTORS = (
    "name,size,colour\nv0,small,red\nv1,small,blue\nv2,large,red\nv3,large,blue\nv4,huge,red\nv5,huge,blue\n"
)


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, **options):
        (tmp_path / "arms.csv").write_bytes(text.encode())
        return read_arms(tmp_path / "arms.csv", **options)

    return save_and_read


def german(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (CLEAN, NAMES),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), NAMES),
        (CLEAN.replace("\n", "\r"), NAMES),
        (CLEAN.upper(), NAMES),
        (CLEAN.replace(",", "\t"), NAMES),
        (CLEAN.replace(",", "   "), NAMES),
        (CLEAN.replace(",", ", "), NAMES),
        (CLEAN.replace("\n", ",\n"), NAMES),
        (CLEAN.replace("\n", ",,,\n"), NAMES),
        (CLEAN.replace("\n", "\t\n"), NAMES),
        (f"```csv\n{CLEAN}```\n", NAMES),
        (CLEAN.replace("-", "−"), NAMES),
        (CLEAN.replace("A,", "A\t\t").replace(",", "\t"), NAMES),
        (CLEAN.replace("0.25", '"0,25"').replace("0.5", '"0,5"').replace("-0.75", '"-0,75"'), NAMES),
        (german(CLEAN), NAMES),
        (german(CLEAN).replace(";", " "), NAMES),
        (CLEAN.replace(",", ";"), NAMES),
        ("sep=;\n" + german(BARE), NUMBERS),
        ("Spring test;;\n;;\n" + german(CLEAN) + ";;\n", NAMES),
        ("Our spring test\t\t\n\t\t\n" + CLEAN.replace(",", "\t"), NAMES),
        ("Spring test, second try, by us\n" + CLEAN, NAMES),
        ("Our spring test\n" + CLEAN.replace(",", " "), NAMES),
        (CLEAN.replace("B,", "\n  \nB,"), NAMES),
        (CLEAN.split("\n", 1)[1], NAMES),
        (CLEAN.replace("name", "flavour"), NAMES),
        ("price,quality,Variant\n1,0,A\n0,1,B\n-1,0.25,C\n0.5,-0.75,D\n", NAMES),
        ("id,name,x,y,Notes\n7,A,1,0,\n9,B,0,1,new\n3,C,-1,0.25,\n1,D,0.5,-0.75,\n", NAMES),
        ("arm_id,x,y\n007,1,0\n7,0,1\nNA,-1,0.25\n1.50,0.5,-0.75\n", ["007", "7", "NA", "1.50"]),
        ("x,y,name\n1,0,a; 1\n0,1,b; 2\n-1,0.25,c; 3\n0.5,-0.75,d; 4\n", ["a; 1", "b; 2", "c; 3", "d; 4"]),
        (BARE, NUMBERS),
        ("x,y\n" + BARE, NUMBERS),
        ("# x y\n" + BARE.replace(",", " ").replace("-1", "# more to come\n-1") + "# end\n", NUMBERS),
        (pd.DataFrame(ARMS).to_csv(), NUMBERS),
        (pd.DataFrame(ARMS, dtype=float).to_csv(index=False), NUMBERS),
        (pd.DataFrame(ARMS, NAMES, ["x", "y"]).to_csv(), NAMES),
        (pd.DataFrame(ARMS, NAMES, ["x", "y"]).to_string(), NAMES),
        (pd.DataFrame(ARMS, columns=["x", "y"]).assign(name=NAMES).to_csv(), NAMES),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text, names):
    table = read(text)
    assert table.arms.tolist() == ARMS
    assert table.names == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table"),
        ("name,x,y\n", "no rows"),
        (CLEAN.replace("B,0,1", "B,,1"), "row 3, column 'price': the cell is empty"),
        ("Title\n\n" + CLEAN.replace("B,0,1", "\nB,0"), "row 6, column 'quality'.*too short"),
        ("name,x,y,id\nA,1,0.5,7\nB,0.5,8\nC,0,1,9\n", "row 3 has fewer cells"),
        (CLEAN.replace("0.25", "0,25"), "row 4 has more cells"),
        (CLEAN.replace("0.5,-0.75", "0,5,-0,75"), "row 5 has more cells"),
        ("A,1\nB,0,1\nC,-1,0.25\nD,2,2\n", "row 1 has fewer cells"),
        (CLEAN.replace("0.25", "O.25"), "row 4, column 'quality': 'O.25' is not a number.*--factors quality"),
        (CLEAN.replace("0.25", "NaN"), "row 4.*not a number"),
        (CLEAN.replace("0.25", "1e999"), "row 4.*infinite"),
        ("name,price\nA,$5\nB,$5\nC,$7\n", "'\\$5' is not a number"),
        (CLEAN.replace("B,", "A,"), "row 3.*second arm is named 'A'"),
        (CLEAN.replace("B,", '"B,'), "quotation mark"),
        (CLEAN + "Total,0.5,0.5\n", "row 6.*summary"),
        ("A,1,O\nB,0,1\nC,2,2\n", "header or data.*--no-header"),
        ("0,1\n1,0\n1,1\n", "header or data"),
        (",0\n0.5,1\n1,1\n", "header or data"),
        ("name;x\nA;1.250\nB;2\n", "decimals or for thousands.*--decimal"),
        ("name,variant,x\nA,a,1\nB,b,2\n", "either 'name' or 'variant'"),
        ("name,x,x\nA,1,0\nB,0,1\n", "two columns are named 'x'"),
        ("name,x,blurb\nA,1,one\nB,0,two\nC,0.5,three\n", "'blurb' holds a different text.*--ignore blurb"),
        (FACTORS.replace("v4,huge,red", "v4,huge,redd"), "row 6.*'redd' appears once and is close to 'red'"),
        (FACTORS + "name,size,colour\n", "row 8.*header appears again"),
        ("size,colour\ns,red\nm,blue\nl,red\n", "'size' holds the only difference.*--factors size"),
        ("name,x\nA,1\nB,1\n", "one distinct arm"),
    ],
)
def test_a_bad_or_ambiguous_file_is_refused_with_its_place_and_cause(read, text, message):
    with pytest.raises(InputError, match=f"arms.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    "ids", [(1, 2, 3, 4), (0, 1, 2, 3), (3, 1, 4, 2), (10, 20, 35, 40), (9312, 207, 5150, 880)]
)
@pytest.mark.parametrize("header", ["", "key,x,y\n"])
def test_ids_never_become_a_feature_unasked(read, ids, header):
    text = header + "".join(f"{id_},{row}\n" for id_, row in zip(ids, BARE.split(), strict=True))
    with pytest.raises(InputError, match=r"could be ids.*--features.*--name-column"):
        read(text)
    named = read(text, name_column=1)
    assert (named.arms.tolist(), named.names) == (ARMS, list(map(str, ids)))
    assert read(text, features=1).arms[:, 0].tolist() == list(ids)


def test_options_settle_what_is_ambiguous(read):
    assert read("0,1\n1,0\n1,1\n", header=False).arms.tolist() == [[0, 1], [1, 0], [1, 1]]
    assert read("0,1\n1,0\n1,1\n", header=True).arms.tolist() == [[1, 0], [1, 1]]
    assert read("name;x\nA;1.250\nB;2\n", decimal=",").arms.tolist() == [[1250], [2]]
    assert read("name;x\nA;1.250\nB;2\n", decimal=".").arms.tolist() == [[1.25], [2]]
    assert read("x\n0,5\n1,5\n", decimal=",").arms.tolist() == [[0.5], [1.5]]
    assert read("Title\n" + BARE, skip_rows=1).arms.tolist() == ARMS
    assert read(CLEAN, ignore="QUALITY", intercept=True).arms.tolist() == [[1, x] for x, _ in ARMS]
    assert read(CLEAN, factors="price", ignore=3).arms.shape == (4, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factor": "price"}, "Did you mean 'factors'"),
        ({"ignore": "cost"}, "no column 'cost'"),
        ({"ignore": "price", "factors": "price"}, "two roles"),
        ({"interactions": True}, "two factors"),
        ({"decimal": ";"}, "decimal"),
    ],
)
def test_bad_options_are_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, **options)


@pytest.mark.parametrize("interactions", [False, True])
@pytest.mark.parametrize(
    "text", [FACTORS, FACTORS.replace("v1,small", "v1, SMALL "), FACTORS.split("\n", 1)[1]]
)
def test_factors_span_what_dummy_coding_spans(read, text, interactions):
    cells = pd.DataFrame([row.split(",")[1:] for row in FACTORS.split()[1:]])
    dummies = pd.get_dummies(cells[0] + cells[1] if interactions else cells).to_numpy(float)
    table = read(text, interactions=interactions)
    rank = np.linalg.matrix_rank
    assert table.arms.shape == (6, rank(dummies))
    assert rank(np.hstack([table.arms, dummies])) == rank(table.arms) == rank(dummies)
    assert "(3 levels)" in table.description


def test_a_list_of_names_is_a_plain_a_b_n_test(read):
    table = read("variant\nold page\nnew page\nother page\n")
    assert table.names == ["old page", "new page", "other page"]
    assert np.linalg.matrix_rank(table.arms) == 3


def test_arrays_frames_and_workbooks(tmp_path):
    frame = pd.DataFrame(ARMS, NAMES, ["x", "y"])
    np.save(tmp_path / "arms.npy", ARMS)
    with pd.ExcelWriter(tmp_path / "arms.xlsx") as workbook:
        pd.DataFrame(["Read me"]).to_excel(workbook, sheet_name="Notes", index=False, header=False)
        frame.to_excel(workbook, sheet_name="Arms", startrow=2, startcol=1, index_label="name")
    for source, names in [
        (ARMS, NUMBERS),
        (tmp_path / "arms.npy", NUMBERS),
        (frame, NAMES),
        (tmp_path / "arms.xlsx", NAMES),
    ]:
        table = read_arms(source)
        assert (table.arms.tolist(), table.names) == (ARMS, names)


def test_two_sheets_with_tables_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "arms.xlsx") as workbook:
        for scale, sheet in enumerate(["old", "new"], 1):
            (pd.DataFrame(ARMS, NAMES, ["x", "y"]) * scale).to_excel(workbook, sheet_name=sheet)
    with pytest.raises(InputError, match="--sheet"):
        read_arms(tmp_path / "arms.xlsx")
    assert read_arms(tmp_path / "arms.xlsx", sheet="new").arms.max() == 2


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(tmp_path / "sprung")
    np.save(tmp_path / "objects.npy", np.array([trap]), allow_pickle=True)
    for name in ("plain.npy", "plain.pkl", "plain.xlsx"):
        (tmp_path / name).write_bytes(pickle.dumps(trap))
    for path in list(tmp_path.iterdir()):
        with pytest.raises(InputError):
            read_arms(path)
    assert not trap.path.exists()


def test_unreadable_files_are_named(tmp_path):
    (tmp_path / "old.csv").write_bytes(CLEAN.replace("A", "é").encode("cp1252"))
    with pytest.raises(InputError, match=r"old\.csv.*UTF-8"):
        read_arms(tmp_path / "old.csv")
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_arms(tmp_path / "absent.csv")


@pytest.mark.parametrize("seed", range(20))
def test_random_tables_come_back_exactly(read, seed):
    rng = np.random.default_rng(seed)
    arms = rng.normal(size=(rng.integers(2, 300), rng.integers(2, 6))) * 10.0 ** rng.integers(-8, 8)
    separator, decimal = [(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", ".")][seed % 5]
    frame = pd.DataFrame(arms).add_prefix("x")
    assert np.array_equal(
        read(frame.to_csv(sep=separator, decimal=decimal, header=seed % 2, index=False)).arms, arms
    )


def test_a_dose_that_counts_up_is_no_id(read):
    assert read("name,Dose (mg),flag\na,1,0\nb,2,1\nc,3,0\n").arms.tolist() == [[1, 0], [2, 1], [3, 0]]


def test_a_label_or_a_treatment_beside_the_names_describes_the_arms(read):
    assert read("name,treatment\nA,0\nB,1\n").arms.tolist() == [[0], [1]]
    assert "label (2 levels)" in read("name,label,hue\na,Buy,r\nb,Get,r\nc,Buy,g\nd,Get,g\n").description


@pytest.mark.parametrize("heading", ["link", "comments", "image_id"])
def test_a_factor_is_not_lost_for_its_heading(read, heading):
    text = f"name,{heading},hue\na,on,red\nb,off,red\nc,on,blue\nd,off,blue\n"
    with pytest.raises(InputError, match=f"--factors {heading}"):
        read(text)
    assert len(np.unique(read(text, factors=heading).arms, axis=0)) == 4
    assert len(np.unique(read(text, ignore=heading).arms, axis=0)) == 2


def test_a_colour_is_no_comment(read):
    assert read("name\n#ff0000\n#00ff00\n# unused\nblue\n").names == ["#ff0000", "#00ff00", "blue"]
    assert "the comment in row 3" in read("name\nred\n# unused\nblue\n").description


@pytest.mark.parametrize(
    "text", [CLEAN.replace("B", "# 2"), CLEAN.replace("A", "# 2").split("\n", 1)[1], "name\nA\n# 2\nC\nD\n"]
)
def test_an_arm_named_like_a_comment_is_not_lost(read, text):
    with pytest.raises(InputError, match=r"could be a comment or data.*--hash-rows"):
        read(text)
    names = read(text, hash_rows=True).names
    assert len(names) == 4 and "# 2" in names


def test_a_full_stop_makes_no_new_level(read):
    with pytest.raises(InputError, match=r"row 2.*'red\.' appears once and is close to 'red'"):
        read("name,price,colour\nA,1.5,red.\nB,0.5,blue\nC,-1,red\nD,2,blue\n")


def test_an_arm_that_is_commented_out_is_left_out_and_mentioned(read):
    table = read(CLEAN.replace("B", "# B"))
    assert len(table.names) == 3 and "the comment in row 3" in table.description


@pytest.mark.parametrize("heading", ["glycemic_index", "index", "id", "arm_id", "row", "Note", "treatment"])
@pytest.mark.parametrize("names", [True, False])
@pytest.mark.parametrize("spelling", [str, german])
def test_a_column_of_fractions_is_a_feature_whatever_its_heading(read, heading, names, spelling):
    text = CLEAN if names else "price,quality\n" + BARE
    assert read(spelling(text.replace("quality", heading))).arms.tolist() == ARMS


def test_an_index_of_fractions_is_a_feature(read):
    frame = pd.DataFrame({"y": [1.0, 0.0]}, index=[0.5, 1.5])
    assert read_arms(frame).arms.tolist() == read(frame.to_csv()).arms.tolist() == [[0.5, 1], [1.5, 0]]


def test_a_measured_index_is_not_dropped_for_a_slip_or_for_being_whole(read):
    with pytest.raises(InputError, match=r"row 3.*'O.75' is not a number"):
        read("name,x,glycemic_index\na,1,0.36\nb,0,O.75\nc,1,0.42\n")
    whole = "name,x,glycemic_index\na,1,36\nb,0,75\nc,1,42\n"
    with pytest.raises(InputError, match=r"--features glycemic_index.*--ignore glycemic_index"):
        read(whole)
    assert read(whole, features="glycemic_index").arms[:, 1].tolist() == [36, 75, 42]
    assert read("name,x,item_index\na,1,0\nb,0,1\nc,0.5,2\n").arms.shape == (3, 1)


@pytest.mark.parametrize("text", ["name\nmedian\nmean\n", "treatment\ncontrol\ntreatment\n"])
def test_an_arm_named_like_a_summary_or_the_header_has_a_way_in(read, text):
    with pytest.raises(InputError, match=r"row 3.*--all-rows"):
        read(text)
    assert read(text, all_rows=True).names == text.split()[1:]


@pytest.mark.parametrize("separator", ",;|\t")
@pytest.mark.parametrize("block", [1, 7, 1 << 18])
def test_a_single_space_before_a_quoted_cell_is_skipped(read, monkeypatch, separator, block):
    monkeypatch.setattr(delimited, "_BLOCK", block)
    for text in ('x,name\n0.5,an arm\n1.5, "b,c"\n', 'name,x\nan arm,0.5\n "b,c",1.5\n'):
        table = read(text.replace(",", separator))
        assert table.names == ["an arm", f"b{separator}c"] and table.arms.tolist() == [[0.5], [1.5]]


@pytest.mark.parametrize("first, second", [("a b", "a b "), ("caf\u00e9", "cafe\u0301"), ("a", "a\u00a0")])
def test_names_that_differ_only_in_spacing_or_unicode_form_are_repeats(read, first, second):
    with pytest.raises(InputError, match=f"row 4, column 'name': a second arm is named '{first}'"):
        read(f"name,x\n{first},0.5\nother,0.25\n{second},1.5\n")


def test_numbers_are_read_to_the_last_bit(read):
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(500, 3)) * 10.0 ** rng.integers(-30, 30, (500, 3))
    rows = [f"arm {at},{','.join(map(repr, arm))}\n" for at, arm in enumerate(arms.tolist())]
    assert np.array_equal(read("name,x,y,z\n" + "".join(rows)).arms, arms)
