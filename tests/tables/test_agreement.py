"""Over every type, eager and lazy: what is shown, `filtered`, the file and the code give the right rows."""

import csv
import datetime as dt
import io
import operator
import random
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from table_reading import Explored

ROWS, ZONE = 24, "America/New_York"
TEXT = ["", "<18", "Oslo", "Oslo East", "a\nb", 'it\'s "x"', "oslo", "é%_\\"]
FLOATS = [-2.5e20, -1.0, 1.23456789e-7, 0.1, 0.90908012345, 1234.56789, 7e6]
TIMES = [
    dt.datetime(*parts) for parts in [(1969, 1, 5), (2024, 3, 9, 13, 7), (2024, 3, 10, 8), (2200, 1, 1, 1)]
]
FINE = [*TIMES[:2], TIMES[1] + dt.timedelta(seconds=1, milliseconds=5), *TIMES[2:]]
# The clocks were put back, so two of these read 01:30.
ZONED = [
    dt.datetime(2024, *at, 30, tzinfo=dt.UTC).astimezone(ZoneInfo(ZONE))
    for at in [(3, 9, 18), (11, 3, 5), (11, 3, 6)]
]
SPANS = [dt.timedelta(seconds=seconds) for seconds in (-90_000, -1, 0, 90, 86_400, 200_000)]
LEVELS = ["low", "mid", "high"]

#: For each Arrow type, different values in their order.
ARROW = {
    **{name: (pa.type_for_alias(name), [-128, -1, 0, 7, 127]) for name in ("int8", "int16", "int32")},
    **{name: (pa.type_for_alias(name), [0, 7, 17, 255]) for name in ("uint8", "uint16", "uint32")},
    "int64": (pa.int64(), [-(2**63), 0, 2**60, 2**60 + 1]),
    "uint64": (pa.uint64(), [0, 5, 2**63, 2**64 - 1]),
    "float16": (pa.float16(), list(np.array([-1, 0.1, 0.5, 2048], "float16"))),
    "float32": (pa.float32(), FLOATS),
    "float64": (pa.float64(), [-np.inf, *FLOATS, np.inf]),
    "decimal": (
        pa.decimal128(30, 20),
        [Decimal(text) for text in ("-1.5", "0.1", "0.10000000000000000001", "9")],
    ),
    "bool": (pa.bool_(), [False, True]),
    "string": (pa.string(), TEXT),
    "large string": (pa.large_string(), TEXT),
    "binary": (pa.binary(), [b"\n", b"'", b"a", b"\xff"]),
    "date": (pa.date32(), [one.date() for one in TIMES]),
    "seconds": (pa.timestamp("s"), TIMES),
    **{f"timestamp {unit}": (pa.timestamp(unit), FINE) for unit in ("ms", "us")},
    "timestamp ns": (
        pa.timestamp("ns"),
        [pd.Timestamp(f"2024-03-09 13:07:00.00000000{n}") for n in (1, 2, 3)],
    ),
    "zoned": (pa.timestamp("us", ZONE), ZONED),
    **{f"duration {unit}": (pa.duration(unit), SPANS) for unit in ("ms", "ns")},
    "time": (pa.time64("us"), [dt.time(0), dt.time(9, 59, 59, 5), dt.time(10), dt.time(10, 0, 30)]),
    "dictionary": (pa.dictionary(pa.int8(), pa.string()), TEXT),
    "list": (pa.list_(pa.int64()), [[], [9], [9, 1], [10]]),
    "fixed list": (pa.list_(pa.float32(), 2), [[0.5, 1], [0.5, 2], [3, 0]]),
    "struct": (pa.struct({"a": pa.int64()}), [{"a": 1}, {"a": 2}, {"a": 3}]),
    "null": (pa.null(), []),
}
PANDAS = {
    **{name: (name, ARROW[name.lower()][1]) for name in ("Int8", "Int64", "UInt64", "Float32", "Float64")},
    **{name: (name, ARROW[name][1]) for name in ("int64", "uint64", "float16", "float32", "float64", "bool")},
    "boolean": ("boolean", [False, True]),
    "str": (pd.Series(["a"]).dtype, TEXT),
    "string": ("string[python]", TEXT),
    "sparse": ("Sparse[float]", FLOATS),
    "complex": (complex, [-1 + 0j, 2 + 1j, 2 + 5j]),
    "datetime": ("M8[us]", FINE),
    "days": ("M8[s]", [dt.datetime(2024, 1, day) for day in (1, 2, 30)]),
    "zoned": (f"datetime64[us, {ZONE}]", ZONED),
    "timedelta": ("m8[ns]", SPANS),
    **{
        f"period {code}": (f"period[{code}]", list(pd.period_range("2021-01-04", periods=4, freq=code)))
        for code in ("Y-JUN", "Q", "M", "W", "D", "h")
    },
    "interval": ("interval[int64, right]", list(pd.interval_range(8, 12))),
    "category": (pd.CategoricalDtype(TEXT[::-1]), TEXT),
    "ordered": (pd.CategoricalDtype(LEVELS, ordered=True), LEVELS),
    "ordered numbers": (pd.CategoricalDtype([1, 4, 14], ordered=True), [1, 4, 14]),
    "bins": (pd.CategoricalDtype(pd.interval_range(8, 12), ordered=True), list(pd.interval_range(8, 12))),
    **{
        f"object {name}": (object, ARROW[name][1])
        for name in (
            "uint64",
            "float64",
            "decimal",
            "bool",
            "string",
            "binary",
            "date",
            "duration ms",
            "time",
            "list",
        )
    },
    "object huge": (object, [-(2**70), 0, 2**70, 2**70 + 1]),
    "object arrays": (object, [np.arange(2000) + n for n in (0, 5000)]),
    "object mixed": (object, [1, 2.5, "a", "b"]),
}
POLARS = {"Enum": (pl.Enum(LEVELS), LEVELS), "Int128": (pl.Int128, [-(2**100), 0, 2**100])}
#: Where comparing means nothing, the table must say so.
UNORDERED = (
    "string",
    "str",
    "binary",
    "dictionary",
    "list",
    "struct",
    "bool",
    "boolean",
    "category",
    "interval",
    "complex",
    "arrays",
    "mixed",
)
#: A lazy source searches these as its library writes them.
NESTED = ("binary", "list", "fixed list", "struct")
#: pandas cannot sort or compare these as the table does, so the code may list the rows.
LISTED = ("object arrays", "object mixed", "float16", "uint64", "list", "fixed list", "struct")
SIGNS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def arrow_table(name, cells):
    return pa.table({"id": range(ROWS), "v": pa.array(cells, ARROW[name][0])})


def polars_frame(name, cells):
    if name in POLARS:
        return pl.DataFrame({"id": range(ROWS), "v": pl.Series(cells, dtype=POLARS[name][0])})
    return pl.from_arrow(arrow_table(name, cells))


def pandas_frame(name, cells):
    values = pd.Series(np.fromiter(cells, object), dtype=object)
    return pd.DataFrame(
        {
            "id": range(ROWS),
            "v": values if PANDAS[name][0] is object else pd.Series(cells, dtype=PANDAS[name][0]),
        }
    )


def parquet_file(name, cells):
    try:
        pq.write_table(arrow_table(name, cells), "rows.parquet", row_group_size=7)
    except pa.ArrowNotImplementedError as error:
        pytest.skip(f"This version of Arrow cannot write it: {error}")
    return "rows.parquet"


def relation(name, cells):
    return duckdb.connect().from_arrow(arrow_table(name, cells))


FORMS = {
    "pandas": (pandas_frame, PANDAS),
    "pandas on Arrow": (lambda *given: arrow_table(*given).to_pandas(types_mapper=pd.ArrowDtype), ARROW),
    "Arrow": (arrow_table, ARROW),
    "Polars": (polars_frame, ARROW | POLARS),
    "LazyFrame": (lambda *given: polars_frame(*given).lazy(), ARROW | POLARS),
    "Parquet": (parquet_file, ARROW),
    "dataset": (lambda *given: ds.dataset(arrow_table(*given)), ARROW),
    "relation": (relation, {name: kind for name, kind in ARROW.items() if name != "float16"}),
}


def ids_of(rows):
    if isinstance(rows, pl.LazyFrame):
        return rows.collect()["id"].to_list()
    return (
        rows["id"].tolist() if isinstance(rows, pd.DataFrame) else [row for (row,) in rows["id"].fetchall()]
    )


def check_all(data, name, explored, expected):
    page = explored.page
    assert [int(cell.text) for cell in page.shown[1].cells] == expected, explored.notes
    assert page.count == len(expected)
    assert ids_of(explored.rows) == expected
    assert [int(row["id"]) for row in csv.DictReader(io.StringIO(explored.file()))] == expected
    assert ids_of(explored.by_code(data)) == expected
    assert ".iloc[[" not in explored.code(data) or name in LISTED or not expected


#: The types that each form tries outside the full run.
QUICK = {
    "pandas": PANDAS,
    "pandas on Arrow": ("uint64", "float16", "string", "zoned", "dictionary", "list"),
    "Arrow": ("float16", "dictionary"),
    "Polars": ("uint64", "zoned", "Enum"),
    "LazyFrame": ("float64", "string", "zoned", "duration ns", "list"),
    "Parquet": ("uint64", "string", "zoned"),
    "dataset": ("float16",),
    "relation": ("duration ns",),
}
CASES = [
    pytest.param(form, name, marks=[pytest.mark.full] * (name not in QUICK[form]))
    for form, (_, kinds) in FORMS.items()
    for name in kinds
]


@pytest.mark.parametrize(("form", "name"), CASES)
def test_every_view_of_the_rows_agrees(form, name, tmp_path, monkeypatch):
    """The values are listed in their order, so a row's rank says which queries must give it."""
    monkeypatch.chdir(tmp_path)
    (make, kinds), chance = FORMS[form], random.Random(f"{form} {name}")
    values = kinds[name][1]
    may_lack = form != "pandas" or name not in ("int64", "uint64", "bool", "interval")
    choices = [*range(len(values)), *[None] * may_lack]
    ranks = chance.sample(choices + chance.choices(choices, k=ROWS - len(choices)), ROWS)
    data = make(name, [None if rank is None else values[rank] for rank in ranks])
    check = partial(check_all, data, name)
    explored = Explored(data).do("size")
    assert not explored.notes
    shown = dict(zip(ranks, explored.page.shown[2].cells, strict=True))
    present = [row for row, rank in enumerate(ranks) if rank is not None]
    missing = [row for row, rank in enumerate(ranks) if rank is None]

    check(explored.do("sort:1"), sorted(present, key=ranks.__getitem__) + missing)
    descending = sorted(present, key=ranks.__getitem__, reverse=True)
    check(explored.do("sort:1"), descending + missing)
    check(explored.type("v", "null"), missing)
    if not values or (explored.is_lazy and name in NESTED) or shown[0].cut:
        return
    for rank in range(len(values)):
        page = explored.type("v", f"={shown[rank].text}").page
        assert page.rows == [row for row in present if ranks[row] == rank], (shown[rank], explored.notes)
    rank, sign = (
        chance.choice([at for at in range(len(values)) if shown[at].text]),
        chance.choice(list(SIGNS)),
    )
    check(explored.type("v", f"={shown[rank].text}"), [row for row in present if ranks[row] == rank])
    explored.type("v", f"{sign} {shown[rank].exact or shown[rank].text}")
    if name.split()[-1] in UNORDERED:
        assert "cannot be compared" in explored.notes
    else:
        check(explored, [row for row in descending if SIGNS[sign](ranks[row], rank)])
    found = ids_of(explored.do("clear").do("search", shown[rank].text).rows)
    assert {row for row in present if ranks[row] == rank} <= set(found)
    check(explored, found)
