"""`RowStore.frame()` and `Rows` change no value, whatever the batches are like."""

import dataclasses
import datetime as dt
import gc
import threading
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from table_reading import ranked

from nbtools import Rows
from nbtools.tables.column import Column
from nbtools.tables.queried_rows import QueriedRows
from nbtools.tables.row_store import RowStore
from nbtools.updates import append_rows

BIG = 1234567890123456789


def table(*batches, read_between=False):
    result = RowStore()
    for batch in batches:
        result.append(Rows(batch).data)
        if read_between:
            result.frame()
    return result


@pytest.fixture(params=[False, True], ids=["read once", "read after each batch"])
def joined(request):
    return lambda *batches: table(*batches, read_between=request.param).frame()


def cells(series):
    return [
        None if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell for cell in series.astype(object)
    ]


def test_batches_of_one_frame_join_to_that_frame(joined):
    frame = pd.DataFrame(
        {
            "int": np.arange(6, dtype="int32"),
            "float": [0.1, np.nan, 2, 3, 4, 5],
            "text": list("abcdef"),
            "flag": [True, False] * 3,
            "nullable": pd.array([BIG, None, None, None, 1, 2], "Int64"),
            "when": pd.date_range("2024-03-30", periods=6, tz="Europe/Oslo"),
            "took": pd.to_timedelta(range(6), "s"),
            "month": pd.period_range("2024-01", periods=6, freq="M"),
            "size": pd.Categorical(list("SLMSLM"), list("SML"), ordered=True),
            "bin": pd.cut(range(6), 2),
            "arrow": pd.array([[1], [2], None, [], [3], [4]], pd.ArrowDtype(pa.list_(pa.int64()))),
            "any": [1, "a", None, 2.5, (1, 2), Decimal("1.10")],
        }
    )
    assert_frame_equal(joined(frame[:2], frame[2:2], frame[2:4], frame[4:]), frame)


@pytest.mark.parametrize("form", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
@pytest.mark.parametrize("other", [None, 0.5, "n/a", True, 2**64 - 1])
def test_a_19_digit_integer_survives_any_neighbour(joined, form, other):
    frame = joined(form([{"id": BIG}]), [{"id": other}], form([{"id": -BIG}]))
    assert [repr(cell) for cell in cells(frame["id"])] == [repr(BIG), repr(other), repr(-BIG)]


@pytest.mark.parametrize("form", [list, pl.DataFrame, pa.Table.from_pylist, pa.RecordBatch.from_pylist])
def test_a_missing_integer_in_the_same_batch_makes_no_floats(joined, form):
    column = joined(form([{"id": BIG}, {"id": None}]))["id"]
    assert (str(column.dtype), cells(column)) == ("Int64", [BIG, None])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_keep_their_types(joined, convert):
    frame = pd.DataFrame(
        {
            "when": pd.to_datetime(["2024-06-01 12:00:00.000000001", None]).tz_localize("Asia/Tokyo"),
            "kind": pd.Categorical(["a", "b"]),
            "x": np.array([0.5, np.nan], "float32"),
            "day": [dt.date(2024, 1, 1), None],
            "list": [[BIG], [1, 2]],
            "text": ["a", None],
        }
    )
    assert_frame_equal(joined(convert(frame)), frame)


def test_arrow_may_have_duplicate_names(joined):
    batch = pa.record_batch([[1], ["x"]], names=["a", "a"])
    assert_frame_equal(joined(batch, pa.table(batch)), pd.DataFrame([[1, "x"]] * 2, columns=["a", "a"]))


def test_an_ordered_arrow_dictionary_keeps_its_order(joined):
    frame = pd.DataFrame({"level": pd.Categorical(["hi", None, "lo"], ["lo", "mid", "hi"], ordered=True)})
    assert_frame_equal(joined(pa.Table.from_pandas(frame)), frame)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 3, 9]),
        pd.Index(["a", "b", "c"], name="v"),
        pd.RangeIndex(5, 8, name="row"),
        pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["k", None]),
    ],
)
def test_arrow_made_from_pandas_gets_its_index_back(joined, index):
    frame = pd.DataFrame({"v": [1, 2, 3]}, index)
    arrow = pa.Table.from_pandas(frame)
    assert_frame_equal(joined(arrow), frame)
    assert_frame_equal(joined(arrow.select(["v"]).slice(1)), pd.DataFrame({"v": [2, 3]}))


def test_small_integers_and_floats_make_floats(joined):
    assert_frame_equal(joined([{"x": 1}], [{"x": 2.5}]), pd.DataFrame({"x": [1.0, 2.5]}))


def test_a_third_type_brings_back_the_integers(joined):
    assert list(map(repr, joined([{"x": 1}], [{"x": 2.5}], [{"x": "a"}])["x"])) == ["1", "2.5", "'a'"]


def test_columns_may_come_late_or_stop_coming(joined):
    frame = joined(pd.DataFrame({"a": [BIG]}), [], pd.DataFrame({"b": [True], "a": [2]}), [{"c": "x"}])
    assert {name: cells(frame[name]) for name in frame} == {
        "a": [BIG, 2, None],
        "b": [None, True, None],
        "c": [None, None, "x"],
    }


def test_empty_batches_name_columns_and_change_no_type(joined):
    assert list(joined(pd.DataFrame(columns=["a", "b"])).columns) == ["a", "b"]
    assert joined(pd.DataFrame(columns=["a"]), pd.DataFrame({"a": [1]}), pd.DataFrame())["a"].dtype == "int64"
    assert joined([], [{}]).shape == (1, 0)


def test_each_time_keeps_its_zone(joined):
    times = [pd.Timestamp("2024-01-01 12:00", tz=zone) for zone in ("UTC", "Asia/Tokyo", None)]
    assert list(map(str, joined(*([{"t": time}] for time in times))["t"])) == list(map(str, times))


def test_a_far_date_survives_beside_nanoseconds(joined):
    times = [pd.Timestamp("9999-01-01").as_unit("s"), pd.Timestamp("2024-01-01 00:00:00.000000001")]
    assert list(joined(*(pd.DataFrame({"t": [time]}) for time in times))["t"]) == times


def test_new_categories_are_added(joined):
    column = joined(*(pd.DataFrame({"k": pd.Categorical([name])}) for name in "bab"))["k"]
    assert (column.dtype, list(column)) == ("category", list("bab"))


def test_neighbouring_frames_whose_names_are_equal_but_not_the_same_lose_nothing(joined):
    frame = joined(pd.DataFrame({1: [2**60 + 1]}), pd.DataFrame({True: [5]}))
    assert [column.dropna().tolist() for _, column in frame.items()] == [[2**60 + 1], [5]]


def test_duplicate_and_non_string_names_stay_apart(joined):
    one = pd.DataFrame([[1, 2, 3, 4]], columns=["a", "a", 0, "0"])
    frame = joined(one, one, pd.DataFrame([[5, 6]], columns=[(1, 2), "a"]))
    assert list(frame.columns) == ["a", "a", 0, "0", (1, 2)]
    assert [cells(frame.iloc[:, at]) for at in (0, 1, 4)] == [[1, 1, 6], [2, 2, None], [None, None, 5]]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(list("wxyz")),
        pd.Index([2019, 2020, 2022, 2023]),
        pd.Index([0, 1, 5, 3]),
        pd.RangeIndex(4, name="step"),
        pd.date_range("2024", periods=4, tz="UTC"),
        pd.MultiIndex.from_product([["a", "b"], [1, BIG]], names=["k", None]),
    ],
)
def test_an_index_that_means_something_is_kept(joined, index):
    columns = pd.MultiIndex.from_tuples([("x", "min"), ("x", "max")], names=["of", "stat"])
    frame = pd.DataFrame(np.arange(8).reshape(4, 2), index, columns)
    assert_frame_equal(joined(frame[:2], frame[2:]), frame, check_freq=False)


def test_batches_that_each_count_from_zero_are_numbered_through(joined):
    assert list(joined(*[pd.DataFrame({"a": [1, 2]})] * 2).index) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "labels",
    [
        [[0, 1], ["total"]],
        [["first"], [0, 1], [0], ["total"]],
        [[0, 1], [7, 9], [0]],
        [[0, 1], ["a", None]],
    ],
)
def test_counted_rows_keep_their_numbers_beside_other_labels(joined, labels):
    batches = [pd.DataFrame({"v": 1}, index) for index in labels]
    expected = [label for index in labels for label in index]
    assert cells(joined(*batches).index.to_series()) == expected
    assert (rows := table(*batches)).shape() == (len(expected), 1, 1)
    assert rows.excerpts([0], range(len(expected)))[0].cells == expected


@pytest.mark.parametrize("names", [("k", None, "k"), (None, "k", None)])
def test_a_named_index_and_an_unnamed_one_are_one_index(joined, names):
    batches = [
        pd.DataFrame({"v": 1}, pd.Index([at], name=name)) for at, name in zip("abc", names, strict=True)
    ]
    pd.testing.assert_index_equal(joined(*batches).index, pd.Index(["a", "b", "c"], name="k"))


def test_rows_are_taken_as_they_are_at_that_moment():
    buffer, record = np.zeros((1, 1)), {"losses": [1]}
    frame = pd.DataFrame(buffer, copy=False).assign(losses=[record["losses"]])
    rows = table(frame, [record])
    buffer[0] = 9
    record["losses"].append(2)
    assert cells(rows.frame()[0]) == [0, None]
    assert list(rows.frame()["losses"]) == [[1], [1]]


def test_changing_the_frame_leaves_the_table_alone():
    rows = table([{"n": 1, "text": "a", "list": [1]}])
    frame = rows.frame()
    frame.loc[0, ["n", "text"]] = [5, "b"]
    frame.loc[0, "list"].append(2)
    frame.columns.name = "changed"
    assert_frame_equal(rows.frame(), pd.DataFrame([{"n": 1, "text": "a", "list": [1]}]))


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        ({"a": 1}, r"Rows\(\[row\]\)"),
        (pd.Series([1]), "to_frame"),
        (pl.LazyFrame({"a": [1]}), "Collect"),
        ([{"a": 1}, (1, 2)], "item 1 is of type tuple"),
        ("text", "not str"),
        (None, "not NoneType"),
    ],
)
def test_what_is_not_rows_is_refused_with_advice(data, advice):
    with pytest.raises(TypeError, match=advice):
        Rows(data)


VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-3, 3),
    st.integers(-(2**70), 2**70),
    st.floats(allow_nan=False),
    st.text(st.characters(), max_size=2),
    st.datetimes(timezones=st.sampled_from([None, dt.UTC])),
)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.dictionaries(st.sampled_from(["a", 0]), VALUES), max_size=4), max_size=4))
def test_records_come_back_equal_whenever_the_table_is_read(batches):
    records = [record for batch in batches for record in batch]
    frame = table(*batches).frame()
    for name in frame:
        assert cells(frame[name]) == [record.get(name) for record in records]
    assert table(*batches, read_between=True).frame().dtypes.tolist() == frame.dtypes.tolist()


@pytest.mark.parametrize("descending", [False, True])
def test_the_order_is_right_while_rows_arrive(descending):
    rng, rows, query = np.random.default_rng(0), RowStore(), QueriedRows()
    for _ in range(5):
        rows.append(pd.DataFrame({"x": rng.choice([*range(300), np.nan], 900)}))
        length = rows.shape()[0]
        expected = rows.frame()["x"].sort_values(ascending=not descending, kind="stable").index.tolist()
        assert ranked(rows, 0, 20, 30, descending=descending, query=query) == expected[20:30]
    assert ranked(rows, 0, length - 30, length, descending=descending) == expected[-30:]


def test_mixed_values_sort_as_numbers_then_text_then_missing():
    rows = table([{"x": value} for value in ["b", None, BIG + 1, 2.5, "a", BIG]])
    rows.shape()
    assert ranked(rows, 0, 0, 6, descending=False) == [3, 5, 2, 4, 0, 1]


def test_no_row_is_lost_while_another_thread_reads():
    rows = RowStore()
    writer = threading.Thread(target=lambda: [rows.append([{"n": n}]) for n in range(20_000)])
    writer.start()
    while writer.is_alive():
        rows.frame()
    assert rows.frame()["n"].tolist() == list(range(20_000))


@pytest.mark.parametrize("after", range(6))
def test_no_row_is_lost_to_an_interrupt(monkeypatch, after):
    batches = [pd.DataFrame({"a": [1], "b": [2]}), [{"a": 3, "b": 4}], pd.DataFrame({"a": [5], "b": [6]})]
    rows, add, calls = table(*batches), Column.add, iter(range(99))

    def interrupted(*args):
        add(*args)
        if next(calls) == after:
            raise KeyboardInterrupt

    monkeypatch.setattr(Column, "add", interrupted)
    with pytest.raises(KeyboardInterrupt):
        rows.frame()
    rows.append([{"a": 7, "b": 8}])
    assert_frame_equal(rows.frame(), pd.DataFrame({"a": [1, 3, 5, 7], "b": [2, 4, 6, 8]}))


def test_single_records_take_no_more_than_twice_their_data():
    table([{"n": 1, "x": 0.5}]).frame()
    tracemalloc.start()
    rows = RowStore()
    for n in range(50_000):
        rows.append([{"n": n, "x": None if n % 7 == 0 else n / 2}])
    rows.shape()
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2 * rows.frame().memory_usage().sum()


@pytest.mark.parametrize(
    "ordered",
    [
        [2, 10, np.timedelta64(9, "ns"), np.timedelta64(5, "s"), np.timedelta64(1, "D")],
        [[2], [2, 1], [2, None], [10], [10, "a"], ["a"]],
        [-3 + 1j, 2 + 0j, 2 + 5j, 10 + 0j],
        [1, 2 + 1j, 10.5, "a", (9,), (10,)],
    ],
)
def test_values_of_any_type_sort_by_what_they_are(ordered):
    rows = table([{"x": value} for value in reversed(ordered)])
    assert ranked(rows, 0, 0, 9, descending=True) == list(range(len(ordered)))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", ["float64", "Int64", "string", "category", "datetime64[s]"])
@pytest.mark.parametrize("choices", [[*range(50_000), None], [1, 2], [None] * 999 + [1]])
def test_the_first_rows_of_a_large_table_are_those_of_a_whole_sort(dtype, descending, choices):
    values = pd.Series(choices, dtype="Int64").astype(object if dtype[0] == "d" else dtype)
    values = pd.to_datetime(values, unit="s") if dtype[0] == "d" else values
    values = values.sample(120_000, replace=True, random_state=0, ignore_index=True)
    expected = values.sort_values(ascending=not descending, kind="stable").index[:200].tolist()
    assert ranked(table(values.to_frame()), 0, 0, 200, descending=descending) == expected


def test_rows_are_a_frozen_dataclass_whose_data_is_what_the_table_gets():
    rows = Rows(pd.DataFrame({"id": [1]}), key="id")
    with pytest.raises(dataclasses.FrozenInstanceError):
        rows.key = None
    rows.data["late"] = 2
    append_rows(table := RowStore(), rows)
    assert table.frame().to_dict("records") == [{"id": 1, "late": 2}]
    assert dataclasses.replace(rows, key="late").data.equals(rows.data)
