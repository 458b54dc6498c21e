"""No cell, column or name takes a table down, and long text is not copied."""

import csv
import datetime as dt
import io
import re
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from table_reading import Explored

from nbtools import Rows
from nbtools.render.tables.drawing import draw_saved
from nbtools.render.tables.table import table_text
from nbtools.store import frames
from nbtools.tables.row_store import RowStore


class Unprintable:
    def __repr__(self):
        raise SystemExit


class UnprintableText(str):
    __str__ = __repr__ = Unprintable.__repr__


class Incomparable:
    __hash__ = object.__hash__

    def __eq__(self, other):
        raise RuntimeError

    __lt__ = __ne__ = __bool__ = __len__ = __eq__


LOOP = []
LOOP += [LOOP, LOOP]
NAMES = {
    "huge": 10**5000,
    "unprintable": Unprintable(),
    "unprintable text": UnprintableText("b"),
    "surrogate": "a\ud800",
    "tuple": (10**5000, "\udc00", Unprintable()),
    "nul": "a\0b",
    "fraction": Fraction(10**5000, 3),
    "far": np.datetime64("20000-01-01", "s"),
    "first day": dt.date.min,
    "last moment": dt.datetime.max,
    "longest": dt.timedelta.max,
    "huge decimal": Decimal("1e999999"),
}
CELLS = {
    **NAMES,
    "incomparable": Incomparable(),
    "signalling": Decimal("sNaN"),
    "loop": LOOP,
    "dict": {"\ud800": 10**5000},
    "no dimensions": np.array(5),
    "frame": pd.DataFrame({"a": [1]}),
    "long double": np.longdouble("1e4000"),
}
FAR = 10**12
ARROW = {
    "float16": pa.array(np.array([2, 1, 3], "float16")),
    "far timestamp": pa.array([FAR, 0, None], pa.timestamp("s")),
    "far zoned": pa.array([FAR, 0, None], pa.timestamp("s", "Europe/Oslo")),
    "far date": pa.array([10**8, 0, None], pa.date32()),
    "far in a list": pa.array([[FAR], [0], None], pa.list_(pa.timestamp("s"))),
    "far in a struct": pa.array([{"t": FAR}, {"t": 0}, None], pa.struct({"t": pa.timestamp("s")})),
    "long duration": pa.array([2**62, 0, None], pa.duration("s")),
    "map": pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int8())),
    "null": pa.nulls(3),
    "view": pa.array(["b", "a", None], pa.string_view()),
    "interval": pa.array([(1, 2, 3), (0, 0, 0), None], pa.month_day_nano_interval()),
    "run ends": pa.RunEndEncodedArray.from_arrays([2, 3], [5, 4]),
    "union": pa.UnionArray.from_sparse(
        pa.array([0, 1, 0], "int8"), [pa.array([1, 2, 3]), pa.array([*"abc"])]
    ),
}


def use_every_control(data):
    """The table has three rows, and a column of ordinary numbers."""
    explored = Explored(data)
    assert "3 rows" in explored.html
    assert "3 rows" in draw_saved(explored.table, explored.explorer).to_html() + table_text(explored.table)
    for click in re.findall('data-table="((?:value|open|null):.*?)"', explored.html):
        assert "3 rows" in explored.do(click).html
        explored.do("clear")
    for position in range(sum(explored.table.shape()[1:])):
        for command, text in (("sort", ""), ("sort", ""), ("filter", "1"), ("filter", "=a"), ("filter", "")):
            assert "3 rows" in explored.do(f"{command}:{position}", text).html
            assert explored.explorer.window.sort == position
        assert len(explored.rows) == 3
        assert len(list(csv.reader(io.StringIO(explored.file())))) == 4
    assert "1 of 3 rows" in explored.do("search", "424242").html


@pytest.mark.parametrize("name", CELLS)
@pytest.mark.parametrize("beside", ["itself", 1, "text"])
def test_no_cell_takes_the_table_down(name, beside):
    cells = [CELLS[name], CELLS[name] if beside == "itself" else beside, None]
    (table := RowStore()).append(Rows([{"v": v, "n": 424241 + n} for n, v in enumerate(cells)]).data)
    use_every_control(table)


@pytest.mark.parametrize("name", NAMES)
def test_no_name_or_label_takes_the_table_down(name):
    (table := RowStore()).append([{NAMES[name]: 424241 + n, "a": 1} for n in range(3)])
    use_every_control(table)
    labels = pd.Index([NAMES[name]] * 3, dtype=object, name=NAMES[name], tupleize_cols=False)
    use_every_control(pd.DataFrame({"n": range(424241, 424244)}, labels))


@pytest.mark.parametrize("name", ARROW)
@pytest.mark.parametrize("in_pandas", [False, True])
def test_no_arrow_column_takes_the_table_down(name, in_pandas):
    values = pd.arrays.ArrowExtensionArray(ARROW[name]) if in_pandas else ARROW[name]
    use_every_control((pd.DataFrame if in_pandas else pa.table)({"v": values, "n": range(424241, 424244)}))


@pytest.mark.parametrize("name", [name for name in ARROW if name.startswith("far")])
def test_no_polars_column_takes_the_table_down(name):
    use_every_control(pl.DataFrame({"v": ARROW[name], "n": range(424241, 424244)}))


def test_a_huge_integer_and_a_far_time_keep_their_values():
    assert "1" + "0" * 5000 in Explored(pd.DataFrame({"v": pd.Series([10**5000], dtype=object)})).file()
    assert "33658-09-27" in Explored(pa.table({"v": ARROW["far in a list"]})).html


def test_bytes_sort_by_their_values():
    assert Explored(pd.DataFrame({"v": [b"\xff", b"a", b"\n", b"'"]})).do("sort:0").rows.index.tolist() == [
        2,
        3,
        1,
        0,
    ]


@pytest.mark.parametrize("wrap", [lambda v: v, lambda v: {"in": [v]}, lambda v: v.reshape(2, -1)])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_an_array_is_whole_when_downloaded_opened_and_searched(wrap, dtype):
    vector = np.random.default_rng(0).random(1536).astype(dtype)
    explored = Explored(pd.DataFrame({"v": [wrap(vector), None]}))
    opened = explored.do("open:0:0").html.partition("<pre")[2]
    for text in (explored.file(), opened):
        assert np.array_equal(np.array(re.findall(r"\d\.[\de-]+", text), dtype), vector)
    assert len(explored.do("search", str(vector[700])).rows) == 1


def test_long_text_is_not_copied():
    texts = [f"{n:04}" * 250_000 for n in range(40)]
    Explored(pd.DataFrame({"text": ["a", "b"]})).do("sort:0").html  # noqa: B018
    explored, before = Explored(RowStore()), pa.total_allocated_bytes()
    tracemalloc.start()
    for text in ["short", *texts]:
        explored.table.append([{"text": text}])
        assert "text" in explored.html
    frame = explored.do("sort:0").do("search", "0").rows
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + pa.total_allocated_bytes() - before < 10_000_000
    assert frame.text.tolist() == texts
    assert str(frame.text.dtype) == str(pd.Series(["a"]).dtype)


def test_long_text_is_stored_as_arrow_and_comes_back_the_same():
    (table := RowStore()).append([{"text": "x" * 5000}, {"text": None}])
    pd.testing.assert_frame_equal(frames.join(frames.split(table.frame(), lambda part: part)), table.frame())
