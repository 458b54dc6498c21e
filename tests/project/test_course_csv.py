"""The reader behind the lesson's `profile` tool, on files as people save them."""

import course_csv
import pandas as pd
import pytest
from course_csv import read_table

CLEAN = "shop,zip,amount,units\nCafé,01234,1234.5,3\nNord,90210,-20.25,NA\nSüd,10001,7,12\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
TABLE = pd.DataFrame(
    {
        "shop": pd.array(["Café", "Nord", "Süd"], "string"),
        "zip": pd.array(["01234", "90210", "10001"], "string"),
        "amount": pd.array([1234.5, -20.25, 7], "Float64"),
        "units": pd.array([3, None, 12], "Int64"),
    }
)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "sales.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(str(path), **options)

    return read


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r").rstrip(), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " , "), {}),
        ("sep=;\n" + CLEAN.replace(",", ";"), {}),
        ("\n" + CLEAN.replace("\n", ",,\n\n") + ",,,,,\n", {}),
        (CLEAN.replace("Nord", '"Nord"').replace("NA", ""), {}),
        (EUROPEAN, {"decimal": ","}),
        ("Sales, by shop\n\n" + CLEAN, {"skip": 1}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_a_file_saved_in_another_way_gives_the_same_table(read, content, options):
    pd.testing.assert_frame_equal(read(content, **options), TABLE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("cp1252"), "not text in the encoding utf-8.*encoding=cp1252"),
        (EUROPEAN, "amount holds numbers, but line 2 has '1234,5'.*decimal="),
        (CLEAN.replace("1234.5", '"1,234.5"'), "line 2 has '1,234.5'"),
        (CLEAN.replace(",7,", ",$7,"), r"line 4 has '\$7'"),
        ("Sales,,,\n" + CLEAN, "Line 1 does not look like a header.*skip="),
        (CLEAN.split("\n", 1)[1], "Line 1 does not look like a header"),
        (CLEAN + "Total,,1221.25,15\n", "Line 5 is a total"),
        (CLEAN + CLEAN, "Line 5 is a total or a second header"),
        (CLEAN.replace("Nord", "Nord, Ost"), "has 4 fields, but line 3 has 5"),
        (CLEAN.replace("Nord", '"Nord'), "Check the quotation marks"),
        (CLEAN.replace("zip", "shop"), "'shop' twice"),
        ("", "needs a header line"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_dates_and_long_codes_stay_text(read):
    table = read("day,id\n31.12.2013,12345678901234567890\n1.2.2014,7\n")
    assert table.to_numpy().tolist() == [["31.12.2013", "12345678901234567890"], ["1.2.2014", "7"]]


def test_a_named_column_with_nothing_in_it_is_kept(read):
    assert read("a,note\n1,\n2,\n").note.isna().tolist() == [True, True]


def test_a_missing_or_huge_file_is_named_as_such(read, monkeypatch):
    with pytest.raises(FileNotFoundError, match="no file 'nowhere"):
        read_table("nowhere.csv")
    monkeypatch.setattr(course_csv, "MAX_BYTES", len(CLEAN) - 1)
    with pytest.raises(ValueError, match="is larger than"):
        read(CLEAN)
