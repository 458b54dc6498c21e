"""What a table looks like, and how commands from the page move its window."""

import gc
import re
import weakref
from html import unescape

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nbtools import Rows
from nbtools.events import ToolPartial
from nbtools.render.html.renderer import Renderer
from nbtools.render.tables import drawing, memory_explorer
from nbtools.render.tables.memory_explorer import MemoryExplorer
from nbtools.render.tables.table import table_of, table_text
from nbtools.render.tables.window import TableWindow
from nbtools.tables.row_store import RowStore
from nbtools.transcript.call import Call


def table(*batches):
    result = RowStore()
    for batch in batches:
        result.append(Rows(batch).data)
    return result


def numbers(start, stop):
    return pd.DataFrame({"n": range(start, stop)})


def grid(html):
    rows = re.findall("<tr>(.*?)</tr>", re.sub('<div class="nbt-summary">.*?</th>', "</th>", str(html)))
    cells = (re.findall("<t[hd][^>]*>(.*?)</t[hd]>", row.replace("<br>", " ")) for row in rows)
    return [[unescape(re.sub("<[^>]+>", "", cell)) for cell in row] for row in cells]


def after(rows, *commands, window=None):
    exploring = MemoryExplorer()
    exploring.window = window or exploring.window
    for command in commands:
        exploring.command(rows, command, growing=not rows.whole)
    return exploring.window


def drawn(rows, *commands, window=None):
    exploring = MemoryExplorer()
    exploring.window = after(rows, *commands, window=window)
    return drawing.draw_live(rows, exploring, growing=not rows.whole).to_html()


def render_saved_table(rows):
    return drawing.draw_saved(rows, MemoryExplorer()).to_html()


def column(html, at=1):
    return [row[at] for row in grid(html)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1234567890123456789, None], ["x Int64 · 50% null", "1234567890123456789", "null"]),
        ([2**53 + 1, 0.5], ["x mixed", "9007199254740993", "0.5"]),
        ([1, "1", True], ["x mixed", "1", "'1'", "True"]),
        ([1.5, 20.25, 1e-9, float("inf")], ["x float64", "1.50", "20.25", "1e-09", "inf"]),
        ([0.001, 1e15 + 0.5], ["x float64", "0.001", "1000000000000000.500"]),
        ([0.001, 1e15 + 0.25], ["x float64", "0.001", "1000000000000000.250"]),
        ([1e15 + 0.25], ["x float64", "1000000000000000.25"]),
        ([np.timedelta64(1, "D"), 5], ["x mixed", "1 days", "5"]),
        ([np.float32(0.1)], ["x float32", "0.1"]),
        (["", "a\nb", "<b>&", "\ud800"], ["x str", "", r"a\nb", "<b>&", r"\ud800"]),
        ([[1, 2], [None]], ["x list", "[1, 2]", "[None]"]),
    ],
)
def test_values_are_drawn_exactly(values, expected):
    assert column(drawn(table(*([{"x": value}] for value in values)))) == expected


def test_a_rounded_number_carries_all_its_digits():
    assert '<td title="0.3333333333333333">0.333333</td>' in drawn(table([{"x": 1 / 3}]))


def test_times_show_their_zone_and_days_no_time():
    days = pd.date_range("2024-01-01", periods=1)
    header, row = grid(drawn(table(pd.DataFrame({"day": days, "at": days.tz_localize("Asia/Tokyo")}))))
    assert "Asia/Tokyo" in header[2]
    assert row[1:] == ["2024-01-01", "2024-01-01 00:00:00+09:00"]


def test_index_levels_and_odd_names_head_their_columns():
    index = pd.MultiIndex.from_tuples([(2024, 1)], names=["year", "month"])
    frame = pd.DataFrame([[1, 2, 3, 4]], index, pd.Index(["a", "a", 0, ("x", "max")], tupleize_cols=False))
    assert grid(drawn(table(frame))) == [
        ["year int64", "month int64", "a int64", "a int64", "0 int64", "x / max int64"],
        ["2024", "1", "1", "2", "3", "4"],
    ]


def test_the_window_follows_new_rows_until_the_user_moves_it():
    rows = table(numbers(0, 30))
    held = after(rows, "previous")
    rows.append(numbers(30, 100))
    assert column(drawn(rows))[1:] == [str(n) for n in range(90, 100)]
    assert column(drawn(rows, window=held))[1] == "10"
    following = after(rows, "last", window=held)
    rows.append(numbers(100, 130))
    assert column(drawn(rows, window=following))[-1] == "129"


def test_paging_reaches_every_row():
    rows = table(numbers(0, 25))
    pages = [column(drawn(rows, "first", *["next"] * page))[1:] for page in range(3)]
    assert [cell for page in pages for cell in page] == [str(n) for n in range(25)]
    assert column(drawn(rows, "row:12"))[1] == "12"
    assert len(grid(drawn(rows, "size"))) == 26


def test_sorting_covers_all_rows_also_those_that_come_later():
    rows = table(numbers(5, 3000))
    window = after(rows, "sort:0", "sort:0")
    assert column(drawn(rows, window=window))[1] == "2999"
    rows.append([{"n": 9999}, {"n": None}])
    assert column(drawn(rows, window=window))[1:3] == ["9999", "2999"]
    assert column(drawn(rows, "last", window=window))[-2:] == ["5", "null"]
    assert after(rows, "sort:0", window=window) == TableWindow(start=0, turn=3)


def test_past_the_limit_sorting_is_off_and_the_card_says_so(monkeypatch):
    monkeypatch.setattr(memory_explorer, "MAX_SORTED_ROWS", 20)
    html = drawn(table(numbers(0, 21)), "sort:0", "sort:0")
    assert "Sorting is off past 20 rows" in html
    assert (column(html)[1], "sort:" in html) == ("0", False)


def test_500_columns_are_paged_and_cost_only_those_on_screen():
    rows = table(pd.DataFrame(np.ones((20, 500), int)))
    assert len(drawn(rows)) < 20_000
    assert grid(drawn(rows, *["right"] * 30))[0][-1] == "499 int64"
    assert grid(render_saved_table(rows))[0][10:13] == ["9 int64", "…", "490 int64"]


def test_a_very_long_cell_is_cut_and_opens_in_full():
    rows = table([{"text": "x" * 50_000 + "<end>"}])
    assert len(drawn(rows)) < 1500
    assert "x" * 50_000 + "&lt;end&gt;" in drawn(rows, re.search('"(open:.*?)"', drawn(rows))[1])


@pytest.mark.parametrize(
    "command", ["", "sort", "sort:1", "sort:-1", "row:x", "open:9:0", "next:1", "filter:9", "select:5:1"]
)
def test_a_command_that_makes_no_sense_changes_nothing(command):
    assert after(table(numbers(0, 5)), command) == TableWindow()


def test_a_window_outlives_the_table_that_it_was_made_for():
    window = TableWindow(start=90, sort=7, first_column=40, opened=(90, 7))
    assert column(drawn(table(numbers(0, 2)), window=window)) == ["n int64", "0", "1"]


def test_a_saved_table_has_both_ends_and_no_controls():
    rows = table(numbers(0, 1000), [{"text": "x" * 200}])
    html = render_saved_table(rows)
    assert column(html)[1:] == ["0", "1", "2", "3", "4", "…", "996", "997", "998", "999", "null"]
    assert "1,001 rows" in html
    assert not re.search("<button|<input", html)


def test_plain_text_lines_up():
    assert table_text(table([{"name": "Ada", "n": 1}, {"name": "東京", "n": 100}])).splitlines()[:-1] == [
        "   name      n",
        "   str   int64",
        "0  Ada       1",
        "1  東京    100",
    ]


@pytest.mark.parametrize("batch", [[], [{}], pd.DataFrame(columns=["a"])])
def test_a_table_with_nothing_in_it_is_drawn(batch):
    rows = table(batch)
    assert all(
        f"{len(batch)} row" in text for text in (drawn(rows), render_saved_table(rows), table_text(rows))
    )


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, lambda data: pd.Series(data["n"], name="n")])
def test_a_frame_as_partial_follows_its_end_and_as_result_shows_its_start(make):
    call = Call("ref", "tool", {})
    assert table_of(call) is None
    call.apply(ToolPartial("ref", "tool", make({"n": range(30)})))
    assert column(drawn(table_of(call)))[-1] == "29"
    assert table_of(call) is table_of(call)
    call.end("done", make({"n": range(50, 90)}))
    assert column(drawn(table_of(call)))[1] == "50"
    kept = weakref.ref(table_of(call))
    del call
    gc.collect()
    assert kept() is None


def test_the_labels_the_footer_and_go_to_row_all_count_from_zero():
    html = drawn(table(numbers(0, 1000)), "row:500")
    assert column(html, 0)[1:] == [str(n) for n in range(500, 510)]
    assert "Rows 500\N{EN DASH}509" in html


def test_a_long_row_label_can_be_read_by_hovering():
    html = drawn(table(pd.DataFrame({"n": [1, 2]}, ["short", 'a "long" label that the column clips'])))
    assert re.findall('<th title="(.*?)"', html) == ["a &#34;long&#34; label that the column clips"]


def finished(result, *batches):
    call = Call("ref", "tool", {})
    call.begin()
    for batch in batches:
        call.apply(ToolPartial("ref", "tool", Rows(batch)))
    renderer = Renderer(live=True)
    running = renderer.view(call).to_html()
    call.end("done", result)
    return running, renderer.view(call).to_html()


def test_a_finished_table_ends_on_its_first_page():
    running, done = finished(None, numbers(0, 100))
    assert (column(running)[1], column(done)[1]) == ("90", "0")


def test_a_result_that_corrects_one_row_is_shown_beside_the_rows_with_a_label_and_a_pager():
    corrected = numbers(0, 100)
    corrected.loc[50, "n"] = -1
    _, done = finished(corrected, numbers(0, 100))
    assert re.findall("<b>(Rows sent|Result)</b>", done) == ["Rows sent", "Result"]
    assert done.count("Next page") == 2


@pytest.mark.parametrize(
    ("result", "tables"),
    [
        (pd.concat([pd.DataFrame({"n": [2**60 + 1]}), pd.DataFrame({"n": [7]})]), 1),
        (pl.DataFrame({"n": [2**60 + 1, 7]}), 1),
        (pd.DataFrame({"n": [2**60 + 1, 7]}, dtype=float), 2),
        (pd.DataFrame({"n": [2**60 + 1, 7]}, ["a", "b"]), 2),
        (pd.DataFrame({"m": [2**60 + 1, 7]}), 2),
    ],
)
def test_a_result_is_left_out_only_if_it_is_the_very_rows_that_were_sent(result, tables):
    assert finished(result, [{"n": 2**60 + 1}], [{"n": 7}])[1].count("<table") == tables
