import gzip

import numpy as np
import pandas as pd
import pytest

from jaxfs import read_table

ROWS = [f"{20 + i},{1.5 + i},{'red' if i % 3 else 'grün'},{'ill' if i % 2 else 'None'}" for i in range(12)]
CLEAN = "\n".join(["age,dose,colour,outcome", "30,,red,ill", *ROWS]) + "\n"


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    X, y = read_table(tmp_path / name, **options)
    return X.assign(**{y.name: y}).reset_index(drop=True)


def test_reads_numbers_text_and_gaps(tmp_path):
    table = read(tmp_path, CLEAN)
    assert table.iloc[1].to_dict() == {"age": 20, "dose": 1.5, "colour": "grün", "outcome": "None"}
    assert table.shape == (13, 4)
    assert np.isnan(table.dose[0])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("ill\n", "ill,\n"),
        CLEAN.replace("ill\n", "ill\n\n,,,\n"),
        CLEAN.replace(",,", ",?,"),
        CLEAN.replace(",,", ", NA ,"),
        "\ufeff" + CLEAN,
        "\n,,,\n" + CLEAN,
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_ordinary_variation_reads_as_the_clean_file(tmp_path, content):
    pd.testing.assert_frame_equal(read(tmp_path, content), read(tmp_path, CLEAN), check_dtype=False)


def test_compressed_and_otherwise_encoded_files(tmp_path):
    clean = read(tmp_path, CLEAN)
    pd.testing.assert_frame_equal(read(tmp_path, gzip.compress(CLEAN.encode()), "table.csv.gz"), clean)
    pd.testing.assert_frame_equal(read(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16"), clean)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("3.5", "low"), "'dose' holds numbers, but row 5 has 'low'"),
        (CLEAN.replace("30,,", "years,mg,"), "row 2 has 'years'"),
        (CLEAN.replace("dose", "age"), "Several columns are named 'age'"),
        (CLEAN.replace("3.5", "3,5"), "Row 5 has more cells"),
        ("Our trial\n" + CLEAN, "title"),
        ("Our trial,,,\n" + CLEAN, "title"),
        ("5.1,3.5,4.4,a\n" * 9, "Add a row of names"),
        (CLEAN.encode("cp1252"), "--encoding"),
        ("", "no rows"),
        ("a,b\n", "no rows"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_the_target_is_the_named_column_else_a_usual_name_else_the_last(tmp_path):
    assert read(tmp_path, CLEAN, target="Colour").columns[-1] == "colour"
    assert read(tmp_path, CLEAN.replace("age", "Class")).columns[-1] == "Class"
    with pytest.raises(ValueError, match="Did you mean 'outcome'"):
        read(tmp_path, CLEAN, target="outcom")


def test_bundled_tables():
    X, y = read_table("iris")
    assert (X.shape, y[0]) == ((150, 4), "setosa")
    assert read_table("diabetes")[1][0] == 151


@pytest.mark.parametrize(
    "text",
    [
        'a,y\n"1,256.5",0\n"2,000",1\n12,0\n',
        "a;y\n1.256;0\n12,5;1\n3;0\n",
        "a;y\n1 256,5;0\n12,5;1\n3;0\n",
        "a\tb\ty\n1,200\t0.5\t0\n950\t1.5\t1\n",
        "a,y\n12%,0\n5.5%,1\n",
    ],
)
def test_formatted_numbers_are_never_read_as_categories(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(ValueError, match=r"Column 'a' holds numbers.*plain numbers"):
        read_table(tmp_path / "table.csv")


def test_codes_are_kept_as_written(tmp_path):
    codes = ["1.1", "1.10", "01", "1", *map(str, range(20)), "V45"]
    content = "Code,y\n" + "".join(f"{code},{i % 2}\n" for i, code in enumerate(codes))
    assert read(tmp_path, content, nominal="code").Code.tolist() == codes
    with pytest.raises(ValueError, match="--nominal"):
        read(tmp_path, content)


@pytest.mark.parametrize("suffix", ["gz", "zip", "xz", "bz2"])
def test_an_archive_that_is_cut_short_is_named(tmp_path, suffix):
    pd.DataFrame({"a": range(99), "y": 1}).to_csv(path := tmp_path / f"whole.csv.{suffix}")
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(tmp_path, path.read_bytes()[:60], f"cut.csv.{suffix}")
