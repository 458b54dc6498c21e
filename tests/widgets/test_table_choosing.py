"""What is ticked, typed, named and copied is what the user meant."""

import base64
import datetime as dt
import io
import re
import threading
from html import unescape
from pathlib import Path
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from IPython.display import Image as Displayed
from PIL import Image
from table_reading import Explored, click

from nbtools import Table, tool_async
from nbtools.render.tables import origin
from nbtools.render.tables.drawing import draw_saved
from nbtools.render.tables.exploration import exploration_of
from nbtools.tables.row_store import RowStore

MONTHS = pd.period_range("2020-12", periods=8, freq="M")
SIZES = pd.Categorical(["<18", "S", "M", "L"], ["<18", "S", "M", "L"], ordered=True)


@pytest.mark.parametrize(
    ("values", "text", "rows"),
    [
        (MONTHS, "2021-01..2021-06", [1, 2, 3, 4, 5, 6]),
        (MONTHS, "2020", [0]),
        (MONTHS, "> 2021Q2", [7]),
        ([dt.time(9), dt.time(10), dt.time(10, 0, 1)], "> 10:00", [2]),
        ([dt.time(9), dt.time(10), dt.time(18)], "9:00..17:00", [0, 1]),
        (SIZES, "S..M", [1, 2]),
        (SIZES, "<18", [0]),
        (SIZES, "> <18", [1, 2, 3]),
        ([True, False], "=true", [0]),
        ([0.9090804, 0.909081], "0.909080", [0]),
        ([0.5, 0.54], "0.5", [0]),
        (["a", "b"], "= a", [0]),
        (["a\nb", r"a\nb", "ab"], r"a\nb", [0, 1]),
    ],
)
def test_a_filter_reads_as_its_column_does(values, text, rows):
    frame = pd.DataFrame({"v": values})
    explored = Explored(frame).type("v", text)
    assert explored.rows.index.tolist() == explored.by_code(frame).index.tolist() == rows


@pytest.mark.parametrize(
    ("values", "text", "words"),
    [
        (SIZES, ">= XL", "only with its own categories (<18, S, M, L)"),
        (pd.Categorical([1, 5]), ">= 4", "categories with no order"),
        (["a", "b"], "a..b", "holds text that cannot be compared"),
        ([True, False], "=maybe", "Type True, False"),
        (pd.to_datetime(["2024-01-01"] * 2), "2024-01-01 00:00:00+01:00", "is not a filter"),
    ],
)
def test_a_comparison_that_a_column_cannot_do_is_said_to_be_so(values, text, words):
    notes = Explored(pd.DataFrame({"v": values})).type("v", text).notes
    assert words in notes
    assert "No rows match" not in notes


@pytest.mark.parametrize("is_sorted", [False, True])
def test_held_rows_stay_while_more_arrive_and_shift_takes_those_that_were_seen(is_sorted):
    explored = Explored(RowStore())
    explored.table.append([{"n": n * 10} for n in range(30)])
    turn = (explored.do("sort:0") if is_sorted else explored).explorer.window.turn
    seen = explored.explorer.page(explored.table, growing=True, budget=0)
    explored.table.append([{"n": n} for n in range(1, 100)])
    explored.do(f"hold:{seen.top}:{turn}", " ".join(map(str, seen.rows)))
    explored.do(f"select:{seen.rows[1]}:1").do(f"extend:{seen.rows[4]}:1")
    assert explored.page.rows == seen.rows
    assert explored.selected.index.tolist() == seen.rows[1:5]
    assert explored.do("release").page.top == seen.top


def test_a_hold_of_the_page_before_a_click_is_ignored():
    explored = Explored(pd.DataFrame({"n": range(30)})).do("next").do("hold:0:0", "0 1 2")
    assert explored.page.rows[0] == 10


def test_a_selection_can_be_downloaded():
    explored = Explored(pd.DataFrame({"n": [5, 6, 7]})).do("select:2:1").do("select:0:1")
    assert explored.file(selected=True).split() == ['"n"', "5", "7"]


@pytest.fixture
def variables(monkeypatch):
    monkeypatch.setattr(origin, "running_shell", lambda: SimpleNamespace(user_ns=names))
    return (names := {"df": pd.DataFrame({"origin": ["JFK", "LGA"] * 3, "n": range(6)})})


def copied(table):
    click(table, "code")
    return exploration_of(table._record).find(table._record)[1].window.code[1]


def test_code_names_the_variable_only_while_that_holds_the_tables_rows(variables):
    df = variables["df"]
    whole, part = Table(df), Table(df[df.origin == "JFK"])
    for table in (whole, part):
        click(table, "filter:1", "> 1")
    assert copied(whole) == "df[(df['n'] > 1)]"
    df.loc[0, "n"] = 9
    for table in (whole, part):
        with pytest.raises(SyntaxError):
            eval(copied(table), variables)
    variables["jfk"] = df[df.origin == "JFK"].assign(n=[0, 2, 4])
    assert eval(copied(part).replace("<your data>", "jfk"), variables).equals(part.filtered)


def test_code_for_a_running_batch_leaves_out_what_is_queued(variables):
    reached, gate = threading.Event(), threading.Event()

    @tool_async
    def work(n: int):
        if n == 3:
            reached.set()
            gate.wait()
        return n

    batch = variables["batch"] = work.map(range(500), concurrency=1)
    table, grown = Table(batch), threading.Event()
    try:
        table.observe(lambda change: len(change.new) == 4 and grown.set(), "filtered")
        assert len(table.filtered) == 4 or grown.wait(30)
        click(table, "filter:0", "> 1")
        assert eval(copied(table), variables).n.tolist() == table.filtered.n.tolist() == [2, 3]
    finally:
        gate.set()
        batch.cancel()


def test_long_names_differ_on_screen_and_open_in_full():
    names = [f"{'How satisfied were you ' * 5}with {what}{', all in all' * 9}" for what in ("price", "speed")]
    explored = Explored(pd.DataFrame([range(6)] * 2, columns=[*names, 1, "1", "a", "a "]))
    first, second, *rest = (column.name for column in explored.page.shown[1:])
    assert ("with price" in first, "with speed" in second, rest) == (True, True, ["1", "'1'", "'a'", "'a '"])
    assert f">{names[1]}</pre>" in explored.do("name:1").html


def png():
    Image.new("RGB", (1600, 800), "red").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def sizes_in(html):
    found = re.findall('src="data:image/webp;base64,(.*?)"', html)
    return [Image.open(io.BytesIO(base64.b64decode(data))).size for data in found]


@pytest.mark.parametrize(
    "make",
    [
        lambda path: Image.open(path).convert("I;16"),
        Image.open,
        lambda path: Image.open(io.BytesIO(png())),
        lambda path: png(),
        lambda path: {"bytes": png(), "path": None},
        lambda path: Displayed(png()),
        Path,
    ],
)
def test_an_image_is_a_thumbnail_that_opens(make, tmp_path):
    (path := tmp_path / "a.png").write_bytes(png())
    (table := RowStore()).append([{"picture": make(path)}, {"picture": str(path)}])
    explored = Explored(table)
    assert sizes_in(explored.html) == sizes_in(draw_saved(table, explored.explorer).to_html()) == [(192, 96)]
    assert sizes_in(explored.do("open:0:0").html) == [(192, 96), (1200, 600)]
    assert "PIL." not in explored.html + explored.file()


def test_a_damaged_image_is_text_and_an_opened_one_is_not_read_behind_its_owners_back():
    unread = Image.open(io.BytesIO(png()))
    (table := RowStore()).append([{"picture": png()[:60]}, {"picture": unread}])
    html = Explored(table).html
    assert (len(sizes_in(html)), "b'\\x89PNG" in unescape(html), bool(unread.tile)) == (1, True, True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"a": [1, 2]},
        lambda: {"a": 1},
        lambda: [{"a": 1}],
        lambda: ({"a": n} for n in range(2)),
        lambda: np.ones((2, 2)),
        lambda: pl.Series([1]),
        lambda: pd.Index([1]),
        lambda: pa.array([1]),
        lambda: pa.table({"a": [1]}).to_reader(),
        lambda: pd.DataFrame({"a": [1]}).style,
        lambda: pd.DataFrame({"a": [1]}).groupby("a"),
        *(
            pytest.param(make, marks=pytest.mark.skipif(duckdb.__version__ < "2", reason="needs DuckDB 2"))
            for make in (duckdb.connect, lambda: ["a.parquet"], lambda: "a.csv")
        ),
    ],
)
def test_the_advice_for_what_is_no_table_works(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"a": [1]}).to_parquet("a.parquet")
    Path("a.csv").write_text("a\n1\n")
    with pytest.raises(TypeError) as raised:
        Table(data := make())
    names = {"Table": Table, "data": data, "pd": pd, "pa": pa, "duckdb": duckdb}
    exec(re.search(r"Write (.*)\.$", str(raised.value))[1], names)


@pytest.mark.parametrize("data", [5, None, np.ones((2, 2, 2))])
def test_no_advice_is_given_that_would_not_work(data):
    with pytest.raises(TypeError, match=r"not a \w+\.$"):
        Table(data)
