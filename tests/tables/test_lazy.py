"""Tables over Parquet files, DuckDB relations, LazyFrames and Arrow datasets."""

import os
import re
import sys
import threading
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from table_reading import Explored, click

from nbtools import AsyncAgent, Table, tool, tool_async
from nbtools.host import current_host
from nbtools.render.tables.drawing import draw_saved
from nbtools.store.reuse.digests import Digest
from nbtools.tables import csv_file
from nbtools.tables.lazy import rows, summaries
from nbtools.tables.lazy import table as lazy_table
from nbtools.tables.lazy.opening import open_source
from nbtools.tables.query import Query
from nbtools.testing import ScriptedModel, call

COUNT = 3000
TRIPS = pd.DataFrame(
    {"id": range(COUNT), "city": ["Oslo", "Lima", "Oslo"] * 1000, "fare": [2.5, None] * 1500}
)
SOURCES = {
    "files": lambda: "trips",
    "relation": lambda: duckdb.connect().read_parquet("trips/*.parquet"),
    "LazyFrame": lambda: pl.scan_parquet("trips"),
    "dataset": lambda: ds.dataset("trips"),
}
SHUFFLED = {
    "grouped relation": lambda: SOURCES["relation"]().aggregate("id, min(city) AS city, min(fare) AS fare"),
    "grouped LazyFrame": lambda: pl.scan_parquet("trips").group_by("id").first(),
}
every_source = pytest.mark.parametrize("kind", SOURCES)


@pytest.fixture(autouse=True)
def trips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("trips")
    for part in range(3):
        TRIPS[part * 1000 :][:1000].to_parquet(f"trips/{part}.parquet", index=False, row_group_size=300)


def ids(explored):
    return [int(cell.text) for cell in explored.page.shown[1].cells]


def collected(lazy):
    return lazy.collect().to_pandas() if isinstance(lazy, pl.LazyFrame) else lazy.df()


@pytest.mark.parametrize("kind", SOURCES | SHUFFLED)
def test_paging_through_ties_neither_repeats_nor_skips_a_row(kind):
    explored = Explored((SOURCES | SHUFFLED)[kind]()).do("size").do("sort:1")
    expected = TRIPS.sort_values("city", kind="stable").id.tolist()
    for start in (
        0,
        950,
        1475,
        2000,
    ):  # Each is followed by a page from another query, or from the other end.
        assert ids(explored.do(f"row:{start}")) + ids(explored.do("next")) == expected[start : start + 100]
    assert ids(explored.do("last")) == expected[-50:]
    assert collected(explored.rows).id.tolist() == expected


@pytest.mark.parametrize("kind", ["relation", "LazyFrame"])
def test_paging_through_ties_of_the_sources_own_order_gives_each_row_once(kind, monkeypatch):
    monkeypatch.setattr(lazy_table, "_UNNUMBERED_BLOCK", 100)
    monkeypatch.setattr(lazy_table, "MAX_SETTLED_ROWS", 600)
    grouped = SHUFFLED[f"grouped {kind}"]()
    data = grouped.filter("id < 900") if kind == "relation" else grouped.filter(pl.col("id") < 900)
    explored = Explored(data.sort("city")).do("size")
    seen = {start: ids(explored.do(f"row:{start}")) for start in (*range(0, 250, 50), *range(550, 200, -50))}
    shown = [one for start in sorted(seen) for one in seen[start]]
    assert (len(set(shown)), explored.notes) == (600, "")
    assert TRIPS.city[shown].tolist() == ["Lima"] * 300 + ["Oslo"] * 300
    assert ids(explored.do("first")) == seen[0]
    assert "may repeat or skip" in explored.do("last").notes


@pytest.mark.parametrize("kind", SOURCES | SHUFFLED)
def test_ticked_rows_stay_the_same_rows_under_another_order(kind):
    explored = Explored((SOURCES | SHUFFLED)[kind]()).do("row:1995")
    explored.do(f"select:{explored.page.rows[8]}:1").do("next")
    explored.do(f"extend:{explored.page.rows[1]}:1").type("id", "2000..2005").do("sort:0").do("sort:0")
    assert [key in explored.explorer.window.selected for key in explored.page.rows] == [True] * 3 + [
        False
    ] * 3
    expected = TRIPS[2003:2007]
    pd.testing.assert_frame_equal(
        explored.selected, expected if kind in SOURCES else expected.reset_index(drop=True)
    )
    assert explored.file(selected=True).count("\n") == 5


@every_source
def test_summaries_are_those_of_the_same_rows_in_memory(kind):
    def drawn(data):
        explored = Explored(data).type("id", "< 700")
        return explored.page.summaries, [column.missing for column in explored.page.shown], explored.notes

    assert drawn(SOURCES[kind]()) == drawn(TRIPS)


@pytest.mark.parametrize("kind", ["files", "LazyFrame"])
def test_a_summary_from_a_sample_says_so_and_its_ends_are_exact(kind, monkeypatch):
    for module in (summaries, sys.modules["nbtools.render.tables.lazy_explorer"]):
        monkeypatch.setattr(module, "SAMPLE_SIZE", 500)
    explored = Explored(SOURCES[kind]())
    assert sum(explored.counts()[0]) == pytest.approx(COUNT, abs=20)
    for html in (explored.html, draw_saved(explored.table, explored.explorer).to_html()):
        assert all(part in html for part in ("random sample", "<span>2999</span>", "50% null"))
    assert len(collected(explored.do(re.search('"(value:1.*?)"', explored.html)[1]).rows)) == 2000


NAMES = ['a"b', "x'); DROP TABLE t; --", "a.b", "*", "^a.*$", "file_row_number", "select", "row_", "?", "$1"]
TEXTS = ["' OR 1=1 --", '"""', "%", ".*", "\\", "a\0b", "{0}", "?"]


@pytest.mark.parametrize("kind", ["files", "LazyFrame"])
def test_names_and_typed_text_are_never_sql_or_patterns(kind):
    pq.write_table(
        pa.table({name: np.roll(TEXTS, at).tolist() for at, name in enumerate(NAMES)}), "odd.parquet"
    )
    data = "odd.parquet" if kind == "files" else pl.scan_parquet("odd.parquet")
    explored = Explored(data)
    for at, name in enumerate(NAMES):
        explored.do("clear").do(f"sort:{at}").type(name, text := TEXTS[at % len(TEXTS)])
        assert (explored.page.count, explored.notes) == (1, "")
        assert collected(explored.by_code(data))[name].tolist() == [text]


def test_a_relation_may_have_a_name_twice_and_types_that_arrow_lacks():
    values = "1 a, 2 a, sum(5) s, 1::bignum, '101'::bit, 7::variant, 'infinity'::date, 'nan'::double, uuid()"
    relation = duckdb.connect().sql(
        f"SELECT {values}, TIMETZ '10:00:00+02', [INTERVAL 1 MONTH], 'b'::ENUM('b', 'a')"
    )
    explored = Explored(relation)
    assert [column.cells[0].text for column in explored.page.shown[1:7]] == ["1", "2", "5", "1", "101", "7"]
    for position in range(len(relation.columns)):
        assert (explored.do(f"sort:{position}").do("search", "101").page.count, explored.notes) == (1, "")
    assert len(explored.by_code(relation)) == explored.do("filter:7", "nan").page.count == 1


@pytest.mark.parametrize("make", [ds.dataset, lambda table: pl.from_arrow(table).lazy()])
def test_a_column_that_the_library_cannot_read_or_search_leaves_the_others(make):
    halves = pa.FixedSizeListArray.from_arrays(np.array([0.5, 2], "float16"), 1)
    data = make(pa.table({"id": [7, 8], "vector": halves, "image": [{"bytes": b"\xff", "path": "a"}] * 2}))
    explored = Explored(data).do("search", "8")
    assert (ids(explored), explored.page.shown[2].cells[0].text) == ([8], "[2.0]")
    assert collected(explored.by_code(data)).id.tolist() == [8]


def test_a_folder_gives_every_files_columns_and_its_partitions_and_no_bookkeeping():
    for folder, frame in {
        "y=1": {"n": [1]},
        "y=2": {"n": [2.5], "late": ["a"]},
        "_temporary": {"n": [9]},
    }.items():
        os.makedirs(f"odd [1]/{folder}")
        pd.DataFrame(frame).to_parquet(f"odd [1]/{folder}/part.parquet")
    explored = Explored(Path("odd [1]"))
    assert explored.rows.fetchall() == [(1, None, 1), (2.5, "a", 2)]
    assert explored.type("y", "2").page.rows == [1]
    assert explored.by_code(None).fetchall() == [(2.5, "a", 2)]
    assert Explored("trips/[12].parquet").page.length == 2000


def test_a_folders_name_does_not_replace_a_files_own_column():
    os.mkdir("rate=0.1")
    pd.DataFrame({"rate": [0.1, 0.05]}).to_parquet("rate=0.1/steps.parquet")
    explored = Explored("rate=0.1/steps.parquet")
    assert explored.rows.fetchall() == explored.by_code(None).fetchall() == [(0.1,), (0.05,)]


def test_an_unsigned_integer_of_128_bits_keeps_its_value():
    explored = Explored(duckdb.connect().sql(f"SELECT {2**128 - 1}::uhugeint"))
    assert ids(explored) == [2**128 - 1] and str(2**128 - 1) in explored.file()


def test_a_missing_or_damaged_file_and_a_closed_connection_are_named():
    with pytest.raises(FileNotFoundError, match=r"no Parquet file at 'nope/\*.parquet'"):
        Table("nope/*.parquet")
    opened = [Explored(make()) for make in SOURCES.values()]
    Path("trips/2.parquet").write_bytes(b"damaged" * 10)
    for explored in opened:
        assert re.search(r"Could not read .*2\.parquet", explored.do("sort:0").do("sort:0").notes)
    with pytest.raises(ValueError, match=r"2\.parquet"):
        Table("trips")
    with pytest.raises(ValueError, match=r"2\.parquet"):
        Table(pl.scan_parquet("trips/2.parquet"))
    TRIPS[2000:].to_parquet("trips/2.parquet", index=False, row_group_size=300)
    assert ids(opened[0].do("first"))[0] == COUNT - 1
    with pytest.raises(ValueError, match=r"nope\.parquet"):
        Table(pl.scan_parquet("nope.parquet"))

    explored = Explored(relation := (connection := duckdb.connect()).sql("FROM range(50)"))
    connection.close()
    assert re.search("DuckDB relation: .*closed", explored.do("next").notes)
    with pytest.raises(ValueError, match="closed"):
        Table(relation)


def test_the_users_transaction_open_result_and_settings_are_left_alone():
    connection = duckdb.connect()
    connection.sql("SET enable_progress_bar = true")
    explored = Explored(connection.sql("SELECT range, current_setting('enable_progress_bar') FROM range(50)"))
    assert explored.page.shown[2].cells[0].text == "False"
    assert connection.sql("SELECT current_setting('enable_progress_bar')").fetchall() == [(True,)]
    connection.begin()
    assert "open transaction" in explored.do("next").notes
    connection.commit()
    result = connection.execute("FROM range(2)")
    assert "unfinished result" in explored.do("next").notes
    assert result.fetchall() == [(0,), (1,)]
    assert ids(explored.do("next"))[0] == 30


def test_with_no_duckdb_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(ImportError, match="pip install"):
        Table("trips")


def test_rows_come_first_and_a_slow_query_says_so_and_gives_way(monkeypatch):
    explored = Explored("trips")
    table, source, began = explored.table, explored.table.source, threading.Event()
    count = source.count

    def endless(query):
        began.set()
        source._connection.sql(f"SELECT sum(hash(range)) FROM range({10**15})").fetchall()

    monkeypatch.setattr(source, "count", endless)
    explored.explorer.command(table, "filter:1", "Lima")
    assert began.wait(30)
    assert (ids(explored)[:2], explored.page.count, explored.page.activity) == ([1, 4], None, "Counting…")
    monkeypatch.setattr(source, "count", count)
    assert "2,000 of 3,000 rows" in explored.type("city", "Oslo").html


def test_a_lazyframes_query_gives_way_too():
    began = threading.Event()

    def note(column):
        began.set()
        return column

    endless = pl.scan_parquet(["trips/0.parquet"] * 20_000).with_columns(
        pl.col("id").map_batches(note, pl.Int64, is_elementwise=True)
    )
    table = lazy_table.LazyTable(open_source(endless))
    table.want(lazy_table.WantedPage(Query(sort=table.source.fields[0]), 0, 10))
    assert began.wait(30)
    table.close()
    assert (table.page(), table.problem) == (None, "")


def test_limits_are_refused_with_advice(monkeypatch):
    monkeypatch.setattr(lazy_table, "MAX_SORTED_DEPTH", 100)
    monkeypatch.setattr(csv_file, "MAX_CSV_BYTES", 10_000)
    assert "up to 100 rows from either end" in Explored("trips").do("sort:1").do("row:1200").notes
    for data in ("trips", pl.scan_parquet("trips")):
        explored = Explored(data)
        assert explored.file() == ""
        getattr(explored.rows, re.search(r"\.filtered\.(\w+)\(path\)", explored.notes)[1])("all.csv")
        assert len(pd.read_csv("all.csv")) == COUNT


@every_source
def test_a_mention_gives_the_model_a_summary_and_a_tool_the_lazy_rows(kind, monkeypatch):
    got = []

    @tool
    def look(trips: duckdb.DuckDBPyRelation | pl.LazyFrame):
        got.append(len(collected(trips)))
        return trips

    monkeypatch.setitem(current_host().namespace, "late", table := Table(SOURCES[kind]()))
    click(table, "filter:1", "=Lima")
    agent = AsyncAgent(model=ScriptedModel(call("look", trips="late"), "Seen."), tools=[look])
    text = agent.send("What of @late?")._record.attachments[0].text
    assert got == [1000]
    assert "of 3,000 rows that pass the user's filters: city is Lima" in text
    for told in (text, agent.agent.messages[2]["content"][0]["toolResult"]["content"][0]["text"]):
        assert re.search(
            r"1,000 rows and 3 columns(?s:.*)\| fare \| (double|Float64) \|(?s:.*)\| 4 \| Lima", told
        )


@tool_async
def shout(city: str, id: int):
    return f"{city.upper()} {id}"


@pytest.mark.parametrize("kind", ["relation", "LazyFrame", "dataset"])
def test_map_gives_what_it_gives_for_the_frame_and_a_checkpoint_sees_a_change(kind, monkeypatch):
    def run():
        batch = shout.map(SOURCES[kind](), checkpoint="kept")
        return batch.result(), batch._run.items.reused

    monkeypatch.setattr(rows, "CHUNK_ROWS", 7)
    for part in range(3):
        TRIPS[part * 10 :][:10].to_parquet(f"trips/{part}.parquet", index=False)
    pd.testing.assert_frame_equal(run()[0], shout.map(TRIPS[:30]).result())
    TRIPS[20:30].assign(city=["Rome", *TRIPS.city[21:30]]).to_parquet("trips/2.parquet", index=False)
    table, reused = run()
    assert (table.result[20], reused) == ("ROME 20", 29)


@tool_async
def look_up(id: int, trips):
    return collected(duckdb.from_arrow(trips) if isinstance(trips, ds.Dataset) else trips).city[id]


@pytest.mark.parametrize("kind", ["relation", "LazyFrame", "dataset"])
def test_a_checkpoint_sees_a_change_in_the_files_or_the_query_of_a_fixed_source(kind):
    def run(data):
        batch = look_up.map([{"id": 2000}], fixed={"trips": data}, checkpoint="kept")
        return batch.result().result[0], batch._run.items.reused

    assert [run(SOURCES[kind]()) for _ in range(2)] == [("Oslo", 0), ("Oslo", 1)]
    TRIPS[2000:].assign(city="Rome").to_parquet("trips/2.parquet", index=False)
    assert run(SOURCES[kind]()) == ("Rome", 0)
    TRIPS[:1].to_parquet("trips/3.parquet", index=False)
    assert run(SOURCES[kind]()) == ("Rome", 0)
    test = {"relation": "id >= 0", "LazyFrame": pl.col("id") >= 0, "dataset": ds.field("id") >= 0}[kind]
    assert run(SOURCES[kind]().filter(test)) == ("Rome", 0)
    assert bool(Digest(SOURCES[kind]()).not_compared) == (kind == "relation")


def test_map_reads_no_further_than_it_has_come_and_leaves_the_connection_free():
    gate = threading.Event()

    @tool_async
    def wait(id: int):
        gate.wait()

    connection = duckdb.connect()
    for data in (
        pl.scan_parquet(["trips/0.parquet"] * 2000),
        connection.sql("SELECT range id FROM range(50000)"),
    ):
        batch = wait.map(data, concurrency=1)
        assert connection.sql("SELECT 1").fetchall() == [(1,)]
        assert len(batch._run.inputs) < 5000
        batch.cancel()
    gate.set()
    with pytest.raises(TypeError, match="needs 'city'"):
        shout.map(pl.LazyFrame({"id": [1]}))


def test_run_many_takes_the_filtered_rows_of_a_lazy_table(monkeypatch):
    monkeypatch.setitem(current_host().namespace, "few", table := Table("trips"))
    click(table, "filter:0", "< 2")
    model = ScriptedModel(call("run_many", tool="shout", table="few"), then="Done.")
    (batch,) = (agent := AsyncAgent(model=model, tools=[shout])).send("Shout @few").tasks
    agent.wait(60)
    assert batch.value.result.tolist() == ["OSLO 0", "LIMA 1"]
