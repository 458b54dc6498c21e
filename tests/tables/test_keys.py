"""`Rows(key=)`: a row takes the place of the earlier one with the same key."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from table_reading import ranked

from nbtools import Rows, tool_async
from nbtools.tables.column import Column
from nbtools.tables.queried_rows import QueriedRows
from nbtools.tables.row_store import RowStore


def send(table, data, key="id"):
    rows = Rows(data, key=key)
    table.append(rows.data, rows.key)


@pytest.mark.parametrize("form", [list, pd.DataFrame, pl.DataFrame])
def test_a_row_is_replaced_in_its_place_and_leaves_no_trace(form):
    @tool_async
    def check():
        """Check three things."""
        yield Rows(form([{"id": name, "score": "waiting"} for name in "abc"]))
        yield Rows(form([{"id": name, "score": 2**60 + at} for at, name in enumerate("cdab")]), key="id")

    expected = pd.DataFrame({"id": list("abcd"), "score": [2**60 + at for at in (2, 3, 0, 1)]})
    assert_frame_equal(check.start().result(30), expected)
    assert_frame_equal(check(), expected)


def test_a_replaced_row_has_the_label_that_it_came_with():
    table, frame = RowStore(), pd.DataFrame({"id": [1, 2, 3], "v": [1, 2, 3]}, list("xyz"))
    send(table, frame)
    frame.loc["y", "v"] = 9
    send(table, frame.loc[["y"]])
    assert_frame_equal(table.frame(), frame)
    send(table, pd.DataFrame({"id": [7, 2], "v": [7, 8]}, list("wy")))
    assert table.frame()["v"].to_dict() == {"x": 1, "y": 8, "z": 3, "w": 7}
    assert table.frame()["id"].tolist() == [1, 2, 3, 7]


@pytest.mark.parametrize(
    ("data", "key", "words"),
    [
        ([{"a": 1}], "id", "row 0 has no such column. It has: 'a'"),
        (pd.DataFrame({"id": [1, None]}), "id", "Row 1 has nan"),
        ([{"id": [1]}], "id", r"Row 0 has \[1\]"),
        ([{"id": 1}], ["id"], "one column, not a list"),
    ],
)
def test_a_key_that_cannot_name_a_row_is_refused(data, key, words):
    with pytest.raises((TypeError, ValueError), match=words):
        Rows(data, key=key)


ROW = st.fixed_dictionaries(
    {"id": st.integers(0, 6)},
    optional={"v": st.one_of(st.integers(-2, 2), st.sampled_from([0.5, "a", None]))},
)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.lists(ROW, min_size=1, max_size=4), st.booleans()), max_size=8))
def test_the_table_is_always_what_a_dict_of_the_rows_would_be(steps):
    table, expected = RowStore(), {-1: 1}
    send(table, [{"id": -1, "v": 1}])
    for batch, look in steps:
        send(table, batch)
        expected |= {row["id"]: row.get("v") for row in batch}
        assert len(table) == len(expected)
        if look:
            (shown,) = table.excerpts([1], range(table.shape()[0]))
            assert (shown.cells, shown.missing) == (list(expected.values()), shown.cells.count(None))
    frame = table.frame()
    assert [(key, None if pd.isna(v) else v) for key, v in frame.itertuples(index=False)] == [
        *expected.items()
    ]


@pytest.mark.parametrize("descending", [False, True])
def test_the_order_is_right_while_rows_are_replaced(descending):
    rng, table, query = np.random.default_rng(0), RowStore(), QueriedRows()
    values = pd.Series(rng.choice([*range(300), np.nan], 3000))
    send(table, pd.DataFrame({"id": values.index, "x": values}))
    for step in range(40):
        order = values.sort_values(ascending=not descending, kind="stable").index
        assert ranked(table, 1, 0, 50, descending=descending, query=query) == order[:50].tolist()
        ids = order[:200] if step % 2 else rng.choice(3000, 100, replace=False)
        values[ids] = rng.choice([*range(300), np.nan], len(ids))
        send(table, pd.DataFrame({"id": list(ids), "x": values[ids].to_numpy()}))


def test_replacing_a_row_of_a_sorted_table_reads_only_that_row(monkeypatch):
    table, query = RowStore(), QueriedRows()
    send(table, pd.DataFrame({"id": range(200_000), "x": np.arange(200_000.0), "result": object()}))
    assert ranked(table, 1, 0, 2, descending=True, query=query) == [199_999, 199_998]
    monkeypatch.delattr(Column, "between")
    send(table, [{"id": 5, "x": 1e9, "result": object()}, {"id": 199_999, "x": 0.0}])
    assert ranked(table, 1, 0, 2, descending=True, query=query) == [5, 199_998]
    assert table.excerpts([2], [5])[0].missing == 1


def test_rows_that_were_replaced_are_freed():
    table = RowStore()
    for step in range(500):
        send(table, [{"id": step % 3, "v": step}])
        with table.reading():
            assert table.since(None).mark.entries <= 6
