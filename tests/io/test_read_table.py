"""Delimited text. Other formats are in test_formats."""

import gzip

import numpy as np
import pandas as pd
import pytest

from jaxfs import read_table
from jaxfs.data.dataset import Dataset
from jaxfs.io.new_rows import Layout, read_new_rows

ROWS = [
    f"{20 + i % 7},{1.5 + i},{'red' if i % 3 else 'grün'},{'ill' if i % 2 else 'None'}" for i in range(12)
]
CLEAN = "\n".join(["age,dose,colour,outcome", "30,,red,ill", *ROWS]) + "\n"
BODY = CLEAN.partition("\n")[2]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    X, y = read_table(tmp_path / name, **options)
    return X.assign(**{y.name: y}).reset_index(drop=True)


def assert_clean(tmp_path, table):
    pd.testing.assert_frame_equal(table, read(tmp_path, CLEAN), check_dtype=False)


def test_reads_numbers_text_and_missing_values(tmp_path):
    table = read(tmp_path, CLEAN)
    assert table.iloc[1].to_dict() == {"age": 20, "dose": 1.5, "colour": "grün", "outcome": "None"}
    assert table.shape == (13, 4)
    assert np.isnan(table.dose[0])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",,", ",?,").replace(",", "  "),
        CLEAN.replace(",,", ",?,").replace(",", " ").replace(".", ","),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace(",", ",\t"),
        "# " + CLEAN.replace(",,", ",?,").replace(",", " "),
        CLEAN.replace(",,", ",MISSING,"),
        CLEAN.replace("ill\n", "ill,\n"),
        CLEAN.replace("ill\n", "ill\n\n,,,\n  \n"),
        CLEAN.replace(",,", ",?,"),
        CLEAN.replace(",,", ", NA ,"),
        CLEAN.replace(",,", ",-,"),
        CLEAN.strip(),
        "\ufeff" + CLEAN,
        "\n,,,\n" + CLEAN,
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
        "".join(f"{f'r{i},' * (i > 0)}{line}\n" for i, line in enumerate(CLEAN.splitlines())).replace(
            ",", "\t"
        ),
    ],
)
def test_ordinary_variation_reads_as_the_clean_file(tmp_path, content):
    assert_clean(tmp_path, read(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        ("Our trial\n" + CLEAN, "title.*--skip-rows 1", {"skip_rows": 1}),
        ("Our trial, 2024,,\n\nSite 3,,,\n" + CLEAN, "title.*--skip-rows 3", {"skip_rows": 3}),
        (CLEAN.replace("\n", "\nyears,mg,,\n", 1), "row 2 has 'years'.*--skip-rows 2-2", {"skip_rows": [2]}),
        (
            CLEAN + "Source: our clinic\n",
            "Row 15 .* 1 of its 4 cells.*--skip-rows 15-15",
            {"skip_rows": [15]},
        ),
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (CLEAN.replace("3.5", "low"), "'dose' holds numbers, but row 5 has 'low'", None),
        (CLEAN.replace("3.5", "3,5"), "Row 5 has more cells", None),
        (CLEAN.replace("3.5", "3,5,5"), "Row 5 has more cells", None),
        (CLEAN.replace(",3.5", ""), "Row 5 .* 3 of its 4 cells", None),
        (CLEAN[:-9], "cut short", None),
        (CLEAN + '1,2,red,"il', "row 15 .* cut short", None),
        (CLEAN.replace("4.5,", '4.5,"'), "row 6 .* never closed", None),
        (
            CLEAN.replace("4.5,grün", '4.5,"').replace("7.5,grün", '7.5,"'),
            "row 6 .* one cell of 4 lines",
            None,
        ),
        (CLEAN.replace("4.5,grün", '4.5,"').replace("5.5,red", '5.5,"').strip(), "row 6 .* 2 lines", None),
        (CLEAN + "300,84,Total,ill\n", "Row 15 holds the totals.*--skip-rows 15-15", {"skip_rows": [15]}),
        (CLEAN + "23,7,red,Mean\n", "Row 15 holds the totals or means", {"skip_rows": [15]}),
        (CLEAN.replace("\n", "\n301,84,red,ill\n", 1), "Row 2 holds the totals", {"skip_rows": [2]}),
        (CLEAN.replace("colour", "label").replace("outcome", "class"), "'label', 'class' may be", None),
        ("a,y,notes\n1,0,\n2,1,late\n3,0,\n", "'notes', is empty in most rows", None),
        (BODY, "--no-header", None),
        (bytes(range(128)), "not text", None),
        ("", "no rows", None),
        ("a,b\n", "no rows", None),
        ("one\ntwo\nthree\n", "not a table", None),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause_and_its_remedy(tmp_path, content, message, options):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)
    if options:
        assert_clean(tmp_path, read(tmp_path, content, **options))


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("t.data", BODY, {}),
        ("t.csv", BODY, {"header": False}),
        ("t.data.gz", gzip.compress(BODY.encode()), {}),
    ],
)
def test_columns_with_no_names_are_numbered(tmp_path, name, content, options):
    table = read(tmp_path, content, name, **options)
    assert list(table) == ["column 1", "column 2", "column 3", "column 4"]
    assert_clean(tmp_path, table.set_axis(["age", "dose", "colour", "outcome"], axis=1))
    assert read(tmp_path, content, name, target="3", **options).columns[-1] == "column 3"


@pytest.mark.parametrize(
    ("content", "first_name"),
    [
        (CLEAN, "age"),
        ("450,550,650,grade\n" + "1,5,2,a\n3,1,2,b\n" * 3, "450"),
        ("0,1,2\n" + "1.5,5,0\n3,1,1\n" * 3, "0"),
        ("size,grade\n" + "big,a\nsmall,b\n" * 3, "size"),
        ("big,a\nsmall,b\n" * 3, "column 1"),
        ("1.5,2.5,a\n4,1,b\n" * 3, "column 1"),
        ("1.5,2\n4,1\n" * 3, "column 1"),
        ("P0,50,1.0,0\nP1,61,1.4,1\nP2,47,1.1,0\n", "column 1"),
        ("Ann,50,1.0,a\nBo,61,1.4,b\nCy,47,1.1,a\n", "column 1"),
    ],
)
def test_names_are_told_from_data(tmp_path, content, first_name):
    assert read(tmp_path, content, "t.data").columns[0] == first_name


def test_the_target_is_the_named_column_else_a_usual_name_else_the_last(tmp_path):
    assert read(tmp_path, CLEAN, target="Colour").columns[-1] == "colour"
    assert read(tmp_path, CLEAN.replace("age", "Class")).columns[-1] == "Class"
    assert list(read(tmp_path, CLEAN, drop="outcome")) == ["age", "dose", "colour"]
    assert list(read(tmp_path, CLEAN, target="outcome", drop="*o*")) == ["age", "outcome"]
    with pytest.raises(ValueError, match="Did you mean 'outcome'"):
        read(tmp_path, CLEAN, target="outcom")


def test_a_name_may_span_lines(tmp_path):
    table = read(tmp_path, CLEAN.replace("dose", '"dose\nin mg"'))
    assert_clean(tmp_path, table.rename(columns={"dose\nin mg": "dose"}))


def test_codes_keep_their_spelling_all_down_a_long_file(tmp_path):
    rows = "01,0\n" * 300_000 + "01,1\nAB,0\n01,0\nAB,1\n" * 50_000
    assert set(read(tmp_path, "code,y\n" + rows).code) == {"01", "AB"}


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
        "a\ty\n1,200\t0\n950\t1\n",
        "a,y\n1.5-,0\n2.5-,1\n3.5-,0\n1,1\n",
        '"a","y"\n' + "'1.5',0\n'2',1\n",
        "a,y\n12%,0\n5.5%,1\n",
        "a,y\n<5,0\n<5,1\n7,1\n",
    ],
)
def test_formatted_numbers_are_never_read_as_categories(tmp_path, text):
    with pytest.raises(ValueError, match=r"Column 'a' holds numbers.*plain numbers"):
        read(tmp_path, text)


def test_a_named_decimal_mark_settles_a_doubt(tmp_path):
    assert read(tmp_path, 'a,y\n"1,200",0\n950,1\n', decimal=",").a.tolist() == [1.2, 950]


def test_a_common_word_among_many_numbers_is_a_mistake_but_among_few_a_category(tmp_path):
    def column(cells):
        return read(tmp_path, "a,y\n" + "".join(f"{cell},{i % 2}\n" for i, cell in enumerate(cells))).a

    assert column(["2", "4", "more"] * 4).tolist()[:3] == ["2", "4", "more"]
    assert set(column(["0", "1"] * 30 + ["2+"] * 3)) == {"0", "1", "2+"}
    with pytest.raises(ValueError, match="row 2 has 'a'"):
        column([*"abcdef", *np.arange(20) + 0.5])
    with pytest.raises(ValueError, match="row 4 has '#DIV/0!'"):
        column(["2", "4", "#DIV/0!"] * 4)
    with pytest.raises(ValueError, match="row 2 has 'not done'"):
        column(["not done"] * 30 + list(range(20)))


def test_codes_are_kept_as_written(tmp_path):
    codes = ["1.1", "1.10", "01", "1", *map(str, range(20)), "V45"]
    content = "Code,y\n" + "".join(f"{code},{i % 2}\n" for i, code in enumerate(codes))
    assert read(tmp_path, content, nominal="code").Code.tolist() == codes
    assert list(read(tmp_path, content.replace(",", ",1.5,"), drop="code")) == ["1.5", "y"]
    with pytest.raises(ValueError, match="--nominal"):
        read(tmp_path, content)


@pytest.mark.parametrize("suffix", ["gz", "zip", "xz", "bz2"])
def test_an_archive_is_read_whole_or_named_as_cut_short(tmp_path, suffix):
    read(tmp_path, CLEAN).to_csv(path := tmp_path / f"whole.csv.{suffix}", index=False)
    assert_clean(tmp_path, read(tmp_path, path.read_bytes(), path.name))
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(tmp_path, path.read_bytes()[:60], f"cut.csv.{suffix}")


GENES = "gene\ts1\ts2\ts3\ts4\nTP53\t1.5\t2\t?\t4\n007\t5\t6\t7\t8\n"


@pytest.mark.parametrize(
    "labels",
    [
        None,
        "a\nb b\nb b\na\n",
        "kind\na\nb b\nb b\na\n",
        "id,age,class\ns4,1,a\ns9,2,c\ns3,3,b b\ns2,4,b b\ns1,5,a\n",
        "s1;a\ns2;b b\ns4;a\ns3;b b",
        "s1 a\ns2 b b\ns4 a\ns3 b b",
    ],
)
def test_a_gene_table_is_turned_and_labelled(tmp_path, labels):
    (tmp_path / "genes.tsv").write_text(GENES + ("class\ta\tb b\tb b\ta\n" if labels is None else ""))
    (tmp_path / "labels.txt").write_text(labels or "")
    X, y = read_table(tmp_path / "genes.tsv", transpose=True, labels=labels and tmp_path / "labels.txt")
    expected = pd.DataFrame({"TP53": [1.5, 2, np.nan, 4], "007": [5.0, 6, 7, 8]}, ["s1", "s2", "s3", "s4"])
    pd.testing.assert_frame_equal(X, expected, check_index_type=False, check_column_type=False)
    assert y.to_dict() == {"s1": "a", "s2": "b b", "s3": "b b", "s4": "a"}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("a\nb\na\n", "3 rows of labels, but the table has 4"),
        ("a\nb\na\nb\nb\n", "5 rows of labels"),
        ("1.5\n2.5\n3.5\n4.5\n5.5\n", "5 rows of labels"),
        ("class\na\nb\na\n", "3 rows of labels under 'class'"),
        ("kind\na\na\na\n", "3 rows of labels under 'kind'"),
        ("id,sex,kind\ns1,f,a\ns2,m,b\ns3,f,a\ns4,f,b\n", "several labels: 'sex', 'kind'"),
        ("s1,a\ns2,b\ns3,a\n", "lacks the samples 's4'"),
        ("s1,a\ns2,b\ns3,a\ns4,b\ns4,a\n", "'s4' more than once"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, labels, message):
    (tmp_path / "labels.csv").write_text(labels)
    with pytest.raises(ValueError, match=message):
        read(tmp_path, GENES, transpose=True, labels=tmp_path / "labels.csv")


@pytest.mark.parametrize("labels", ["class\na\nNA\nb\na\n", "a\n\nb\na\n\n", "a\n?\nb\na"])
def test_a_missing_label_keeps_its_place(tmp_path, labels):
    (tmp_path / "labels.csv").write_text(labels)
    with pytest.warns(UserWarning, match="Dropped 1 row.*'s2'"):
        table = read(tmp_path, GENES, transpose=True, labels=tmp_path / "labels.csv")
    assert table.iloc[:, 1:].to_numpy().tolist() == [[5, "a"], [7, "b"], [8, "a"]]


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        (pd.RangeIndex(4), {}),
        (pd.Index(["001", "002", "010", "10"], name="id"), {"drop": "id"}),
        (pd.Index([7, 7, 8, 9], name="patient"), {}),
    ],
)
def test_labels_are_joined_on_the_samples_and_never_on_a_feature(tmp_path, keys, options):
    X, y = pd.DataFrame({"visits": [2, 0, 2, 1], "age": 40}, keys), pd.Series(list("aabc"), keys, name="kind")
    y[~keys.duplicated()][::-1].to_csv(labels := tmp_path / "y.csv")
    table = read(tmp_path, X.to_csv(), labels=labels, **options)
    assert table.to_dict("list") == {"visits": [2, 0, 2, 1], "age": [40] * 4, "kind": list("aabc")}
    with pytest.raises(ValueError, match="'visits' has repeats"):
        read(tmp_path, X.to_csv(index=False), labels=labels)


def test_a_transposed_matrix_with_no_names_keeps_every_sample(tmp_path):
    table = read(tmp_path, "5.9 1 2.5\n3.1 7 4\n4.5 2 2\n0 1 1\n", "t.txt", transpose=True)
    assert table.to_numpy().tolist() == [[5.9, 3.1, 4.5, 0], [1, 7, 2, 1], [2.5, 4, 2, 1]]


def test_samples_named_by_numbers_are_never_a_feature(tmp_path):
    content = GENES.replace("s1\ts2\ts3\ts4", "1043\t877\t2210\t15")
    with pytest.raises(ValueError, match="--header"):
        read(tmp_path, content, "g.txt", transpose=True)
    assert list(read(tmp_path, content, "g.txt", transpose=True, header=True)) == ["TP53", "007"]


def test_a_gene_tables_notes_can_be_dropped(tmp_path):
    content = "gene,symbol,s1,s2,s3\ng1,TP53,1,2,3\ng2,MYC,4,5,6\ng3,RB1,0,1,0\n"
    with pytest.raises(ValueError, match="--drop symbol"):
        read(tmp_path, content, transpose=True)
    table = read(tmp_path, content, transpose=True, drop=["symbol", "g2"])
    assert table.to_dict("list") == {"g1": [1, 2, 3], "g3": [0, 1, 0]}


@pytest.mark.parametrize("mark", ".,")
def test_what_may_be_thousands_needs_its_mark_named(tmp_path, mark):
    content = "a;y\n1.250;0\n980;1\n12.500;0\n".replace(".", mark)
    with pytest.raises(ValueError, match=r"thousands separator.*--decimal"):
        read(tmp_path, content)
    assert read(tmp_path, content, decimal=mark).a.tolist() == [1.25, 980, 12.5]


def test_a_byte_order_mark_is_never_part_of_a_name(tmp_path):
    assert_clean(tmp_path, read(tmp_path, "\ufeff" + CLEAN, encoding="UTF8"))


@pytest.mark.parametrize("blank", ["\n", ",,,\n"])
def test_a_blank_row_changes_no_type(tmp_path, blank):
    top, bottom = f"a,b,c,y\n1.0,{2**60 + 1},True,0\n", "2.0,7,False,1\n"
    pd.testing.assert_frame_equal(read(tmp_path, top + blank + bottom + blank), read(tmp_path, top + bottom))


def test_spellings_are_unified_unless_the_column_is_named(tmp_path):
    content = CLEAN.replace("3.5,red", "3.5,Red").replace("2.5,red,ill", "2.5,red,ILL.")
    with pytest.warns(UserWarning, match="'Red' is read as 'red' in 'colour'|'ILL.' is read as 'ill'"):
        assert_clean(tmp_path, read(tmp_path, content))
    (tmp_path / "table.csv").write_bytes(content.encode())
    table, _ = read_table(tmp_path / "table.csv", False, nominal=["colour", "outcome"])
    dataset = Dataset.of(table[["colour"]], table.outcome)
    assert (len(dataset.schema.categories[0]), len(dataset.target.classes)) == (3, 3)


@pytest.mark.parametrize("n_copies", [1, 100])
def test_codes_that_would_be_one_number_need_a_word(tmp_path, n_copies):
    codes = [f"{part}.{n}" for n in range(1, 11) for part in "1234"]
    content = "a,b,y\n" + "".join(f"{code},0,x\n{code},0,z\n" * n_copies for code in codes)
    with pytest.raises(ValueError, match=r"both 1.1 and 1.10.*--nominal.*--decimal"):
        read(tmp_path, content)
    assert list(read(tmp_path, content, drop="a")) == ["b", "y"]
    assert read_table(tmp_path / "table.csv", False, nominal="a")[0].a.nunique() == 40
    assert read_table(tmp_path / "table.csv", False, decimal=".")[0].a.nunique() == 36


def test_ordinary_files_that_resemble_faulty_ones(tmp_path):
    assert len(read(tmp_path, CLEAN + "21,2.5,average,ill\n")) == 14
    prose = read(tmp_path, 'note,y\n"Well, no\nthanks",a\nfine,b\nfine,a\n')
    assert prose.note[0] == "Well, no\nthanks"
    not_libsvm = "when,a,y\n2024-03-01 14:05:00,5,1\n2024-03-01 15:05:00,7,2\n"
    assert read(tmp_path, not_libsvm, drop="when").a.tolist() == [5, 7]


def test_an_empty_column_is_named(tmp_path):
    with pytest.warns(UserWarning, match="'b' is empty"):
        read(tmp_path, "a,b,y\n1,,0\n2,,1\n")


def test_a_bar_within_cells_and_a_mix_of_tabs_and_spaces(tmp_path):
    assert list(read(tmp_path, "x,z,a|b,y\n1,2,p|q,0\n3,4,q|p,1\n")) == ["x", "z", "a|b", "y"]
    table = read(tmp_path, "6.5  3.7  5\t0\n7  5.6  1\t\t1\n", "t.txt")
    assert table.to_numpy().tolist() == [[6.5, 3.7, 5, 0], [7, 5.6, 1, 1]]


def test_a_header_of_new_rows_is_known_by_any_spelling_that_finds_its_column(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("CAFE\N{COMBINING ACUTE ACCENT}\nau lait\n", encoding="utf-8")
    rows = read_new_rows(path, ["café"], {"café": []}, Layout(0, ["y"], []))
    assert rows.features.to_dict("list") == {"café": ["au lait"]}


def test_rows_with_no_target_are_dropped_and_counted(tmp_path):
    (tmp_path / "t.csv").write_text("a,target\n1,\n2,\n3,0\n5,1\n")
    with pytest.warns(UserWarning, match="Dropped 2 rows with no target in 'target': 2, 3"):
        table, y = read_table(tmp_path / "t.csv")
    assert (len(table), y.tolist(), y.dtype.kind) == (2, [0, 1], "i")


def test_duplicate_names_are_numbered(tmp_path):
    (tmp_path / "t.csv").write_text("a,a,a (2),y\n1,2,3,0\n4,5,6,1\n")
    with pytest.warns(UserWarning, match="several columns are named 'a'"):
        table, _ = read_table(tmp_path / "t.csv")
    assert table.iloc[0].to_dict() == {"a": 1, "a (3)": 2, "a (2)": 3}
