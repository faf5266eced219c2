"""ARFF as Weka reads it, and the labels that MEKA and KEEL declare."""

import numpy as np
import pandas as pd
import pytest

from jaxfs import read_table

HEADER = """@relation plants
@attribute height numeric
@attribute soil {'wet clay', sand}
@attribute grew {no, yes}
@data
"""
ROWS = "1.5,sand,yes\n0,'wet clay',no\n?,sand,no\n"
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def read(tmp_path, text, **options):
    (tmp_path / "t.arff").write_text(text)
    return read_table(tmp_path / "t.arff", **options)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS,
        (HEADER + ROWS).replace("\n", " % it's a note, {2}\n"),
        (HEADER + ROWS).replace("\n", "%note\n\n  % another\n"),
        HEADER.replace("@attribute ", "@ATTRIBUTE\t").replace(" numeric", "\tREAL") + ROWS,
        HEADER.replace(", ", " ").replace("yes}", "yes,}") + ROWS,
        HEADER + ROWS.replace(",", "\t"),
        HEADER + ROWS.replace(",", "  "),
        HEADER + ROWS.replace(",", " ,\t").replace("\n", ",\n"),
        HEADER + ROWS.replace("\n", ",{1}\n").replace("'", '"'),
        HEADER + ROWS.replace("?", ""),
        HEADER + "{0 1.5, 1 sand, 2 yes}\n{}\n{0 ?,1 sand,} % sparse\n",
    ],
)
def test_every_spelling_gives_the_same_table(tmp_path, text):
    X, y = read(tmp_path, text)
    np.testing.assert_array_equal(X.height, [1.5, 0, np.nan])
    assert (list(X), X.soil.tolist()) == (["height", "soil"], ["sand", "wet clay", "sand"])
    assert y.tolist() == ["yes", "no", "no"]


def test_quotes_keep_what_would_be_syntax(tmp_path):
    header = HEADER.replace("{'wet clay', sand}", "string")
    X, _ = read(tmp_path, header + "1,'5% {a}, b',no\n2,'it\\'s',yes\n")
    assert X.soil.tolist() == ["5% {a}, b", "it's"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROWS + "1,sand\n", "line 9, the row has 2 cells for 3"),
        (HEADER + "1,loam,no\n", "line 6, 'soil' has 'loam'"),
        (HEADER + "tall,sand,no\n", "'height' has 'tall'"),
        (HEADER + "{0 1, 3 yes}\n", "from 0 to 2"),
        (HEADER + "1,sand,no,{-1}\n", "weight must be a number, zero or more"),
        (HEADER.replace("@attribute height", "@atribute height") + "{0 sand}\n", "'@atribute' is no keyword"),
        (HEADER.replace("numeric", "relational") + ROWS, "'relational'"),
        (HEADER.replace("plants", "'plants: -C 3'") + ROWS, "3 labels"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [
        ("", "2019-04-03T14:05:00"),
        ('"yyyy-MM-dd HH:mm:ss"', '"2019-04-03 14:05:00"'),
        ("\"dd/MM/yy'T'HHmm\"", "03/04/19T1405"),
        ("'MMM d, yyyy h:mm a'", "'Apr 3, 2019 2:05 PM'"),
        ("yyyyMMddHHmm", "201904031405"),
    ],
)
def test_dates_follow_their_pattern(tmp_path, pattern, cell):
    X, _ = read(tmp_path, HEADER.replace("numeric", f"date {pattern}") + f"{cell},sand,no\n?,sand,yes\n")
    assert X.height.tolist() == [pd.Timestamp(2019, 4, 3, 14, 5), pd.NaT]


def test_weights_are_returned_or_declined(tmp_path):
    text = HEADER + "1,sand,yes,{2.5}\n2,sand,?,{9}\n3,sand,no\n{0 4, 2 yes}, {0.5}\n"
    with pytest.warns(UserWarning, match="Dropped 1 row"):
        X, _, weights = read(tmp_path, text, return_weights=True)
    assert (X.height.tolist(), weights.to_dict()) == ([1, 3, 4], {1: 2.5, 3: 1, 4: 0.5})
    with pytest.raises(ValueError, match=r"unequal weights.*return_weights=True.*return_weights=False"):
        read(tmp_path, text.replace("?", "no"))
    assert len(read(tmp_path, text.replace("?", "no"), return_weights=False)) == 2
    assert read(tmp_path, HEADER + ROWS, return_weights=True)[2] is None


@pytest.mark.parametrize(
    ("relation", "roles", "features", "labels"),
    [
        ("'r: -C 2'", "", "cd", "ab"),
        ("r: -C 2 -split-number 5", "", "cd", "ab"),
        ('"r: -C -2"', "", "ab", "cd"),
        ("'r-weka.filters.AllFilter: -C 2'", "", "cd", "ab"),
        ("'r: -C 2-weka.filters.unsupervised.attribute.Remove-R1-2_r'", "", "ab", "cd"),
        ("r", "@inputs d\n@outputs a, c\n", "d", "ac"),
        ("r", "@OUTPUT b,c\n", "ad", "bc"),
        ("r", "@inputs b, d\n", "bd", "ac"),
    ],
)
def test_no_declared_label_is_a_feature(tmp_path, relation, roles, features, labels):
    attributes = "".join(f"@attribute {name} {{0,1}}\n" for name in "abcd")
    text = f"@relation {relation}\n{attributes}{roles}@data\n0,1,0,1\n1,1,0,0\n"
    X, y = read(tmp_path, text)
    assert ("".join(X), list(y)) == (features, list(labels))
    X, y = read(tmp_path, text, target=labels[1])
    assert ("".join(X), y.name) == (features, labels[1])


def test_a_filters_option_declares_no_labels(tmp_path):
    relation = "'plants-weka.filters.AddClassification-Wweka.classifiers.functions.SMO -C 1'"
    assert read(tmp_path, HEADER.replace("plants", relation) + ROWS)[1].name == "grew"


def test_misspelt_inputs_matter_only_if_they_leave_out_an_attribute(tmp_path):
    text = HEADER.replace("@data", "@inputs heigth, soil\n@outputs grew\n@data") + ROWS
    assert list(read(tmp_path, text)[0]) == ["height", "soil"]
    with pytest.raises(ValueError, match=r"@inputs .* 'heigth'"):
        read(tmp_path, text.replace("heigth, soil", "heigth"))
