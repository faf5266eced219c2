"""Text as R, Weka and GEO write it, the advice in errors, and the columns that describe the rows."""

import re
import shlex

import pandas as pd
import pytest

from jaxfs import read_table
from jaxfs._utils.text import for_spreadsheets, one_line
from jaxfs.cli import parser, table

WORDS = [
    [("oak", "elm", "ash")[i % 3], ("wet", "dry")[i // 2 % 2], ("sick", "sound")[i % 5 > 1]]
    for i in range(12)
]
NAMES, BODY = "tree,soil,state\n", "".join(",".join(row) + "\n" for row in WORDS)
NUMBERS = "girth,age,state\n" + "".join(f"{i * 7 % 5}.5,{i % 4},{row[2]}\n" for i, row in enumerate(WORDS))
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def saved(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    return tmp_path / "t.csv"


def by_command(path, *flags):
    return table.read(parser.parse(["select", str(path), *flags]))


@pytest.mark.parametrize("separator", ",;\t |")
@pytest.mark.parametrize("row_names", ["123", "cab"])
def test_rs_row_names_are_no_feature(tmp_path, separator, row_names):
    text = '"n"/"pipe"/"y"\n"{}"/4/"5\\" wide"/0\n"{}"/NA/"thin"/1\n"{}"/6/"thin"/0\n'.format(*row_names)
    X, y = read_table(saved(tmp_path, text.replace("/", separator)))
    assert X.fillna(0).to_dict("list") == {"n": [4, 0, 6], "pipe": ['5" wide', "thin", "thin"]}
    assert y.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "text",
    [
        "n,y\nr1,4.5,a\nr2,5.5,b\n",
        "n,y\n4,5,a\n7,25,b\n",
        "n;y\n0.3;4.5;a\n0.1;5.5;b\n",
        "n;y\n61;4.5;a\n47;5.5;b\n",
        "n;y\nred;4.5;a\nred;5.5;b\n",
        "m,n,y\n1,4,5,NA\n2,5,a\n3,6,b\n",
        "m,n,y\n1,4,5,\n2,5,a\n3,6,\n4,7,b\n5,8,a\n",
    ],
)
def test_a_surplus_cell_never_shifts_the_columns(tmp_path, text):
    with pytest.raises(ValueError, match="Row 2 has more cells"):
        read_table(saved(tmp_path, text))


@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("apostrophe", ["''", "\\'"])
def test_single_quotes(tmp_path, separator, apostrophe):
    text = f"'leaf size'/note/y\n'1.5'/'a, b; c'/no\n2/'it{apostrophe}s'/'yes'\n"
    X, y = read_table(saved(tmp_path, text.replace("/", separator)))
    assert X.to_dict("list") == {"leaf size": [1.5, 2], "note": ["a, b; c", "it's"]}
    assert y.tolist() == ["no", "yes"]


def test_apostrophes_and_backslashes_stay(tmp_path):
    X, _ = read_table(saved(tmp_path, 'era,folder,y\n\'80s,"c:\\",0\n\'90s,"d:\\",1\n5\' end,e,0\n'))
    assert X.to_dict("list") == {"era": ["'80s", "'90s", "5' end"], "folder": ["c:\\", "d:\\", "e"]}


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("Survey of trees\n" + NAMES + BODY, NAMES + BODY),
        ("Survey,north wood,spring\n" + NAMES + BODY, NAMES + BODY),
        ("Survey,north wood,\n\n" + NAMES + BODY, NAMES + BODY),
        ((NAMES + BODY) * 3, NAMES + BODY * 3),
        (NAMES + BODY + "\ufeff" + NAMES + BODY, NAMES + BODY * 2),
        ("\n\nSurvey,north wood\n" + NUMBERS, NUMBERS),
        ("Survey\n" + NUMBERS.replace("\n", "\ncm,years,\n", 1) + "Counted in May\n", NUMBERS),
        ("Survey,north wood,spring,by,us\n" + NUMBERS, NUMBERS),
        (NUMBERS * 2, NUMBERS + NUMBERS.partition("\n")[2]),
        (
            NUMBERS.replace("\n", ",#REF!\n").replace("#REF!", "-a  b\x1b", 1).replace("state", "class"),
            NUMBERS,
        ),
    ],
)
def test_following_the_advice_gives_the_clean_table(tmp_path, text, clean):
    expected, path, flags = by_command(saved(tmp_path, clean)), saved(tmp_path, text), []
    for _ in range(4):
        try:
            found = by_command(path, *flags)
            break
        except ValueError as error:
            flags += shlex.split(re.search(r"--skip-rows [-,\d]*\d|--drop[ =]'.*'", one_line(error))[0])
    assert flags
    assert (found.X.to_dict("list"), found.y.tolist()) == (expected.X.to_dict("list"), expected.y.tolist())


def test_python_takes_the_advised_ranges(tmp_path):
    assert read_table(saved(tmp_path, NUMBERS), skip_rows="2-3,5-13")[0].index.tolist() == [4]


SERIES = """!Series_title	"Roots"

!Sample_title	"one"	"two"	"three"	"four"
!Sample_geo_accession	"GSM1"	"GSM2"	"GSM3"	"GSM4"
!Sample_characteristics_ch1	"organ: root"	"organ: root"	"organ: root"	"organ: root"
!Sample_characteristics_ch1	"water: low"	"water: high"	"days: 9"	"water: high"
!Sample_characteristics_ch1	"days: 3"	"days: 5"	"water: low"	"days: 3"
!series_matrix_table_begin
"ID_REF"	"GSM1"	"GSM2"	"GSM3"	"GSM4"
1007	1.5	null	3	4
1053	5	6	7	8.5
!series_matrix_table_end
"""


@pytest.mark.parametrize("ending", ["\n", "  \n", "\t\r\n"])
def test_a_series_matrix_takes_its_target_from_the_characteristics(tmp_path, ending):
    with pytest.raises(ValueError, match="several labels: 'water', 'days'"):
        read_table(path := saved(tmp_path, SERIES.replace("\n", ending)))
    X, y = read_table(path, "water")
    assert X.fillna(0).to_dict("list") == {"1007": [1.5, 0, 3, 4], "1053": [5, 6, 7, 8.5]}
    assert y.to_dict() == {"GSM1": "low", "GSM2": "high", "GSM3": "low", "GSM4": "high"}
    assert read_table(path, "days")[1].tolist() == [3, 5, 9, 3]
    found = by_command(path, "--groups", "days")
    assert (found.groups.tolist(), found.X.equals(X)) == (["3", "5", "9", "3"], True)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r".*water.*\n", "No characteristic.*--labels"),
        (r"10\d\d.*\n", "no measurements"),
        (".*_end", "cut short"),
    ],
)
def test_a_series_matrix_that_lacks_a_part_is_refused(tmp_path, pattern, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(tmp_path, re.sub(pattern, "", SERIES)))


@pytest.mark.parametrize(("name", "cells"), [("censored", "1001"), ("CNSR", "1001"), ("status", "2110")])
def test_an_event_that_may_be_read_both_ways_needs_its_code(tmp_path, name, cells):
    path = saved(tmp_path, f"x,days,{name}\n" + "".join(f"1,{i + 5},{c}\n" for i, c in enumerate(cells)))
    with pytest.raises(ValueError, match=f"--event '{name}=0'"):
        read_table(path, "days", event=name)
    _, y = read_table(path, "days", event=f"{name}={cells[1]}")
    assert y.tolist() == [(False, 5), (True, 6), (True, 7), (False, 8)]


def timed(tmp_path, cells, weights=(2, 0, 1.5)):
    rows = zip(cells, weights, "abb", strict=True)
    return saved(tmp_path, "x,class,day,w\n" + "".join(f"{ord(y)},{y},{day},{w}\n" for day, w, y in rows))


@pytest.mark.parametrize(
    "cells",
    [
        ["10", "9", "100"],
        ["2020-02-01", "2019-12-31 08:00", "2020-10-01"],
        ["01.02.2020", "31.12.2019", "01.10.2020"],
        ["2/1/2020", "12/31/2019", "10/1/2020"],
    ],
)
def test_weights_and_times_are_set_aside(tmp_path, cells):
    found = by_command(timed(tmp_path, cells, (2, 0.5, 1.5)), "--weights", "w", "--time", "day")
    assert (list(found.X), found.dataset.weights.tolist()) == (["x"], [0.5, 2, 1.5])  # by time


def test_time_with_no_name_is_the_files_order(tmp_path):
    found = by_command(path := timed(tmp_path, "312"), "--time")
    assert (list(found.X), found.dataset.time.tolist()) == (["x", "day", "w"], [0, 1, 2])
    assert by_command(path).dataset.weights is by_command(path).dataset.time is None


@pytest.mark.parametrize(
    ("cells", "weights", "message"),
    [
        (["1", "", "3"], "111", "nothing in row 3. Every row needs a time"),
        (["May", "soon", "later"], "111", "A time must be"),
        (["01/02/2020", "02/01/2020", "03/03/2020"], "111", "the day or the month"),
        ("123", [1, "", 1], "nothing in row 3. A weight"),
        ("123", "000", "all zero"),
    ],
)
def test_bad_weights_and_times_are_named(tmp_path, cells, weights, message):
    with pytest.raises(ValueError, match=message):
        by_command(timed(tmp_path, cells, weights), "--weights", "w", "--time", "day")


def test_control_characters_stay_out_of_csv_files():
    frame = pd.DataFrame({"a\x1b[2J": pd.Categorical(["\r=1"]), "größe\x9b": ["x\0\u202e"]})
    assert for_spreadsheets(frame).to_dict("list") == {
        "a\\x1b[2J": ["\\r=1"],
        "größe\\x9b": ["x\\x00\\u202e"],
    }
