"""Searching, filtering, selecting and downloading, by the commands that the page sends."""

import csv
import datetime as dt
import io
import re
import subprocess
import sys
from decimal import Decimal
from html import unescape

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from table_reading import Explored, click

from nbtools import AsyncAgent, Rows, Table, tool, tool_async
from nbtools.render.tables.drawing import draw_saved
from nbtools.tables import csv_file
from nbtools.tables.row_store import RowStore
from nbtools.testing import ScriptedModel, call

FRAME = pd.DataFrame(
    {
        "n": [5, -3, 12, 40, 7, 2**60 + 1],
        "x": [0.5, np.nan, 2.25, -1.0, np.inf, 1e15 + 0.25],
        "city": ["Oslo", "a.c", "abc", None, "OSLO", "x'] | os.exit() | df['"],
        "when": pd.to_datetime(
            ["2024-01-05", "2024-03-01", "2024-03-31 23:59", None, "2024-04-01", "2025-01-01"], format="mixed"
        ),
        "took": pd.to_timedelta([30, 90, 7200, None, 1, 2], "s"),
        "kind": pd.Categorical(["b", "a", "b", None, "c", "a"]),
        "tags": [[1, 2], [10], [], None, [2], ["z"]],
    },
    index=list("uvwxyz"),
)


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("n", "5..12", "uwy"),
        ("n", "-3 - 5", "uv"),
        ("n", "> 7", "wxz"),
        ("n", "1,152,921,504,606,846,977", "z"),
        ("n", "1152921504606846976", ""),
        ("x", ">= 0.5 < 3", "uw"),
        ("x", "null", "v"),
        ("x", "inf", "y"),
        ("city", "oslo", "uy"),
        ("city", "=Oslo", "u"),
        ("city", "a.c", "v"),
        ("city", ".*", ""),
        ("city", "'] | os.exit() | df['", "z"),
        ("when", "2024-03", "vw"),
        ("when", "> 2024-03", "yz"),
        ("when", "2024-01..2024-03", "uvw"),
        ("took", "> 1min", "vw"),
        ("kind", "a", "vz"),
        ("tags", "2", "uy"),
        ("index", "w", "w"),
    ],
)
def test_a_typed_filter_is_data_and_its_code_gives_the_same_rows(name, text, labels):
    explored = Explored(FRAME).type(name, text)
    assert "".join(explored.rows.index) == labels
    assert f"{len(labels)} of 6 rows" in explored.html
    pd.testing.assert_frame_equal(explored.by_code(FRAME), explored.rows)


@pytest.mark.parametrize(
    ("text", "labels"), [("osl", "uy"), ("40", "x"), ("2.2", "w"), ("2025", "z"), ("(", "z")]
)
def test_search_looks_in_every_column(text, labels):
    explored = Explored(FRAME).do("search", text)
    assert "".join(explored.rows.index) == labels
    pd.testing.assert_frame_equal(explored.by_code(FRAME), explored.rows)


@pytest.mark.parametrize("dtype", ["int64", "Int64", "int64[pyarrow]"])
@pytest.mark.parametrize("digits", ["0", "00", "07", "7", "100", "808", "-1", "9223372036854775808"])
def test_search_finds_digits_anywhere_in_an_integer(dtype, digits):
    numbers = [0, 7, 70, 107, -1007, 100, -(2**63), *[None] * (dtype != "int64")]
    found = Explored(pd.DataFrame({"n": pd.array(numbers, dtype)})).do("search", digits).rows
    assert found.n.tolist() == [number for number in numbers if digits in str(number)]


def test_text_that_is_no_filter_says_what_to_type_and_changes_nothing():
    explored = Explored(FRAME).type("n", "> 5").type("n", "many")
    assert "“many” is not a filter for this column. Type a number such as" in explored.html
    assert len(explored.rows) == 4


def test_filters_combine_with_a_sort_are_named_and_clear_one_by_one():
    explored = Explored(FRAME).type("n", "> 0").type("x", "< 100").do("sort:1").do("sort:1")
    assert "".join(explored.rows.index) == "xwu"
    pd.testing.assert_frame_equal(explored.by_code(FRAME), explored.rows)
    assert re.findall('aria-label="Clear (.*?)"', unescape(explored.html)) == ["n > 0", "x < 100"]
    assert "".join(explored.do("clear:0").rows.index) == "xwu"
    assert len(explored.do("clear").rows) == 6


def test_clicking_values_adds_and_removes_them():
    explored = Explored(pd.DataFrame({"city": ["Oslo"] * 3 + ["Lima"] * 2 + ["Oslo East"]}))
    oslo, lima, _ = re.findall('data-table="(value:.*?)"', explored.html)
    assert [len(explored.do(click).rows) for click in (oslo, lima, oslo, lima)] == [3, 5, 2, 6]


COLUMNS = {
    "float32": pd.Series(np.arange(50) / 10, dtype="float32"),
    "uint8": pd.Series(np.arange(50) * 5 + 10, dtype="uint8"),
    "past 2**53": pd.Series(np.arange(50) + 2**62),
    "past 2**64": pd.Series([2**70 + n for n in range(50)]),
    "nullable": pd.Series([None, *range(49)], dtype="Int64"),
    "arrow": pd.Series([None, *range(49)], dtype="double[pyarrow]"),
    "constant": pd.Series([2.5] * 50),
    "tiny": pd.Series(np.arange(50) * 1e-300),
    "extreme": pd.Series([-1.7e308, 1.7e308] * 25),
    "decimal": pd.Series([Decimal(n) / 4 for n in range(50)]),
    "seconds": pd.Series(pd.date_range("2024-01-01", periods=50, freq="7s")),
    "years": pd.Series(pd.date_range("1700-01-01", periods=50, freq="11YS", unit="ns")),
    "zoned": pd.Series(pd.date_range("2024-10-26 12:00", periods=50, freq="h", tz="Europe/Oslo")),
    "dates": pd.Series([dt.date(2024, 1, 1) + dt.timedelta(9 * n) for n in range(50)]),
    "durations": pd.Series(pd.to_timedelta(np.arange(50) * 70 - 500, "s")),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_each_bin_of_a_histogram_filters_to_the_rows_that_it_counts(name):
    frame = COLUMNS[name].to_frame("v")
    explored = Explored(frame)
    edges, (counts,) = re.search('data-edges="(.*?)"', explored.html)[1].split("|"), explored.counts()
    assert sum(counts) == frame.v.count()
    for at, count in enumerate(counts):
        explored.type("v", f">= {edges[at]} < {edges[at + 1]}")
        assert len(explored.rows) == len(explored.by_code(frame)) == count


@pytest.mark.parametrize("key", [None, "id"])
def test_filters_order_selection_and_summaries_hold_while_rows_arrive(key):
    random, live = np.random.default_rng(0), Explored(RowStore())
    for step in range(12):
        batch = {
            "id": random.choice(60, 8, replace=False),
            "x": random.normal(size=8) * 2**step,
            "city": random.choice(["Oslo", "Lima"], 8),
        }
        live.table.append(Rows(pd.DataFrame(batch)).data, key)
        if not step:
            live.do("select:2:1").type("x", "> 0").type("city", "o").do("sort:1")
        whole = live.table.frame()
        expected = whole[(whole.x > 0) & (whole.city == "Oslo")].sort_values("x")
        pd.testing.assert_frame_equal(live.rows, expected)
        assert live.counts() == Explored(whole).type("x", "> 0").type("city", "o").counts()
        assert live.explorer.selected(live.table).index.tolist() == [2]


def test_the_saved_form_has_the_summaries_and_the_share_missing():
    explored = Explored(pd.DataFrame({"n": [1, 2, 9, None], "city": ["Oslo", "Oslo", "Oslo", "Lima"]}))
    html = draw_saved(explored.table, explored.explorer).to_html()
    assert all(part in html for part in ("<svg", "25% null", "<span>Oslo</span> <span>75%</span>"))


def test_a_shifted_click_selects_the_rows_between_in_the_order_shown():
    explored = Explored(FRAME).do("sort:1").do("select:1:1").do("extend:4:1")
    assert "".join(explored.explorer.selected(explored.table).index) == "uvy"


@pytest.mark.parametrize(
    ("values", "order"),
    [
        ([[10], [9, 1], [9]], [2, 1, 0]),
        ([10 + 0j, 9 + 2j, 9 + 1j], [2, 1, 0]),
        ([np.timedelta64(1, "D"), 10, 9], [2, 1, 0]),
    ],
)
def test_lists_complex_numbers_and_mixed_durations_sort_by_value(values, order):
    table = RowStore()
    table.append([{"v": value} for value in values])
    assert Explored(table).do("sort:0").rows.index.tolist() == order


def test_the_file_has_the_filtered_rows_with_every_digit():
    rows = list(csv.DictReader(io.StringIO(Explored(FRAME).type("n", "> 12").file())))
    assert [(row[""], int(row["n"]), float(row["x"])) for row in rows] == [
        ("x", 40, -1.0),
        ("z", 2**60 + 1, 1e15 + 0.25),
    ]


def test_the_file_has_no_text_that_a_spreadsheet_would_run():
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", 'a";=1', "-5", "Zoë"]
    frame = pd.DataFrame({"=name": texts, "kind": pd.Categorical(texts)}, pd.Index(texts, name="@at"))
    header, *rows = csv.reader(io.StringIO(Explored(frame).file()))
    assert header == ["'@at", "'=name", "kind"]
    assert rows == [[f"'{text}"] * 3 for text in texts[:6]] + [[text] * 3 for text in texts[6:]]


def test_past_its_limit_download_says_what_to_do(monkeypatch):
    monkeypatch.setattr(csv_file, "MAX_CSV_BYTES", 1_000_000)
    explored = Explored(pd.DataFrame({"text": ["x" * 98] * 30_000}))
    assert explored.file() == ""
    assert "These rows are about 3 MB as CSV, and Download gives up to 1 MB." in explored.html


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_gives_its_rows_to_python_and_tells_observers(make):
    table, changes = Table(make({"n": [3, 1, 2]})), []
    table.observe(
        lambda change: changes.append((change.name, change.new.n.to_dict())), ["filtered", "selected"]
    )
    click(table, "filter:0", "< 3")
    click(table, "select:2:1")
    click(table, "next")
    assert changes == [("filtered", {1: 1, 2: 2}), ("selected", {2: 2})]
    assert (len(table.filtered), len(table.selected)) == (2, 1)


def test_a_tasks_view_and_a_table_of_it_give_the_chosen_rows():
    @tool_async
    def scan():
        yield Rows([{"n": n} for n in range(30)])

    (task := scan.start()).result()
    for widget in (task.view(), Table(task)):
        click(widget, "filter:0", "> 27")
        assert widget.filtered.n.tolist() == [28, 29]


def test_a_mention_attaches_the_selection_or_else_the_filtered_rows_by_reference(monkeypatch):
    got = []

    @tool
    def look(rows: pd.DataFrame):
        got.append("".join(rows.index))

    table = Table(FRAME)
    monkeypatch.setattr(sys.modules["__main__"], "late", table, raising=False)
    agent = AsyncAgent(model=ScriptedModel(*[call("look", rows="late"), "Seen."] * 2), tools=[look])
    click(table, "filter:1", "> 7")
    first = agent.send("Why are @late late?")
    click(table, "select:3:1")
    agent.send("And @late now?")
    assert got == ["wxz", "x"]
    assert "3 of 6 rows that pass the user's filters" in first._record.attachments[0].text


def test_a_table_does_not_import_strands():
    code = "import sys, pandas as pd, nbtools; nbtools.Table(pd.DataFrame({'n': [1, 2]})).filtered"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'strands' not in sys.modules"], check=True)
