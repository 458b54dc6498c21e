import gc
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pandas as pd
import pytest
from conversing import until
from views_records import Wire, finished_turn, running_turn, start_call, update

from nbtools import Progress, Rows
from nbtools.events import TextDelta
from nbtools.render import fragments, rate_limits
from nbtools.render.tables import pacing
from nbtools.render.tables.pacing import MOST_CHARGED, RACING_BURST, RACING_RATE
from nbtools.transcript.bars import Bar
from nbtools.transcript.conversation import Conversation
from nbtools.widgets import frames, live, views
from nbtools.widgets.channel import ViewWidget
from nbtools.widgets.frames import FRAMES
from nbtools.widgets.pages import PAGES


@pytest.fixture
def wire(monkeypatch):
    wire, opened, open_comm = Wire(), [], ViewWidget.open

    def send(widget, message, buffers=None):
        if widget in opened:
            wire.record(message)

    def open_and_record(widget):
        opened.append(widget)
        send(widget, widget.get_state())
        open_comm(widget)

    monkeypatch.setattr(ViewWidget, "_send", send)
    monkeypatch.setattr(ViewWidget, "open", open_and_record)
    monkeypatch.setattr("nbtools.widgets.front_ends.jupyter.display", wire.display)
    monkeypatch.setattr(PAGES, "seen", True)
    yield wire
    for widget in opened:
        widget.close()


@pytest.fixture
def clock(monkeypatch):
    """The time as the views see it, which only the test moves. Drawing costs none."""
    clock = SimpleNamespace(now=time.monotonic(), thread_time=lambda: 0, sleep=lambda seconds: None)
    clock.monotonic = lambda: clock.now
    for module in (frames, live, pacing, rate_limits):
        monkeypatch.setattr(module, "time", clock)
    for budget in (rate_limits.MESSAGES, rate_limits.URGENT_MESSAGES, rate_limits.PROCESSOR):
        monkeypatch.setattr(budget, "ready", 0.0)
    return clock


def from_page(widget, message):
    widget._handle_custom_msg(message, [])
    views.flush()


def test_a_view_is_a_widget_until_it_settles_and_plain_when_flush_returns(wire):
    turn = running_turn("Working")
    views.show(turn)
    assert not wire.is_plain
    turn.apply(TextDelta(" no more"))
    turn.end("done")
    views.flush()
    assert wire.is_plain
    assert wire.output["text/plain"] == "Working no more"
    assert 'data-format="1"' in wire.output["text/html"]


def test_a_view_that_has_already_settled_is_plain_at_once_and_sent_once(wire):
    views.show(finished_turn("Done"))
    assert wire.is_plain
    views.flush()
    assert sum("text/html" in message for message in wire.messages) == 1


def test_a_view_with_retry_on_offer_stays_live(wire):
    turn = running_turn()
    views.show(turn)
    turn.offer(Retry=print)
    turn.end("failed", RuntimeError("overloaded"))
    views.flush()
    assert not wire.is_plain


def test_a_loop_that_tells_nobody_still_moves_its_bar(wire):
    call, bar, count = start_call(running_turn()), Bar("rows", None), [0]
    bar.counter = lambda: count[0]
    call.track(bar)
    views.show(call)
    views.flush()
    count[0] = 987
    wire.wait_for("987")


def test_script_and_style_are_small_for_each_view(wire):
    views.show(finished_turn("Hello"))
    assert len(ViewWidget._esm) < 1000
    assert len(wire.output["text/html"].partition("</style>")[0]) < 4000


def test_five_thousand_tokens_cross_the_wire_about_once(wire):
    turn = running_turn()
    views.show(turn)
    for number in range(5000):
        turn.apply(TextDelta("word\n\n" if number % 60 == 59 else "word "))
        if number % 25 == 0:
            views.flush()
    turn.end("done")
    views.flush()
    assert wire.output["text/html"].count("word") >= 5000
    assert wire.size < 110_000


def test_a_hundred_thousand_rows_never_cross_the_wire(wire):
    call = start_call(running_turn())
    views.show(call)
    for batch in range(1000):
        update(call, Rows(pd.DataFrame({name: range(batch * 100, batch * 100 + 100) for name in "abcdef"})))
    call.end("done")
    views.flush()
    assert "100,000 rows" in wire.output["text/plain"]
    assert max(map(len, wire.messages)) < 20_000


def test_racing_rows_are_drawn_within_their_own_budget_and_catch_up(wire, clock):
    call = start_call(running_turn())
    views.show(call)
    started = clock.now
    for batch in range(200):
        update(call, Rows([{"name": f"row-{batch}-{n}"} for n in range(20)]))
        views.flush()
        clock.now += 0.005
    clock.now += 1
    wire.wait_for("row-199-18")
    drawn = sum(len(message) for message in wire.messages if "row-" in message)
    assert drawn < RACING_BURST + MOST_CHARGED + RACING_RATE * (clock.now - started)


def test_many_busy_views_share_one_budget_and_end_exact(wire, clock):
    calls = [start_call(running_turn()) for _ in range(8)]
    for call in calls:
        views.show(call)
    views.flush()

    def work(call, start):
        for done in range(start + 1, start + 1001):
            update(call, Progress(done, 20_000))

    # One second in twenty steps, in each of which all eight views are due.
    before = len(wire.messages)
    with ThreadPoolExecutor(8) as pool:
        for start in range(0, 20_000, 1000):
            sent = len(wire.messages)
            list(pool.map(work, calls, [start] * 8))
            clock.now += 0.05
            until(lambda sent=sent: len(wire.messages) > sent)
    assert len(wire.messages) - before <= 100
    for call in calls:
        call.end("done")
    views.flush()
    assert ["20,000 / 20,000" in output["text/plain"] for output in wire.outputs.values()] == [True] * 8


def test_a_frame_of_the_chat_costs_no_more_at_five_hundred_turns(wire, monkeypatch):
    made, build = [], fragments.Fragment.__init__

    def cost(turns):
        conversation = Conversation(print)
        for number in range(turns):
            conversation.add(finished_turn(f"Reply {number}"))
        conversation.add(turn := running_turn("The"))
        views.chat(conversation)
        views.flush()
        made.clear()
        size = wire.size
        turn.apply(TextDelta(" end"))
        views.flush()
        return len(made), wire.size - size

    def counting(*args, **options):
        made.append(None)
        build(*args, **options)

    monkeypatch.setattr(fragments.Fragment, "__init__", counting)
    (few_fragments, few_bytes), (many_fragments, many_bytes) = cost(5), cost(500)
    assert 0 < many_fragments <= few_fragments + 2
    assert 0 < many_bytes <= few_bytes + 5


def test_nothing_is_due_once_all_is_settled_or_waiting_for_the_user(wire):
    turns = [running_turn("One"), running_turn("Two")]
    shown = [live.LiveView(turn, views.RECORD, own_layout=False) for turn in turns]
    turns[0].end("done")
    views.flush()
    assert not set(shown) & {*FRAMES._due, *FRAMES._at_flush}


def test_pythons_switch_interval_is_its_own_again_once_nothing_is_drawn(wire):
    views.show(running_turn("One"))
    views.flush()
    until(lambda: sys.getswitchinterval() == pytest.approx(0.005))


def test_a_table_is_freed_when_the_user_drops_it_and_kept_while_it_is_unsettled(wire):
    call = start_call(turn := running_turn())
    conversation = Conversation(print)
    conversation.add(turn)
    conversation.add(call)
    update(call, Rows([{"n": n} for n in range(100)]))
    table, ended = weakref.ref(call.table), weakref.ref(turn)
    view, panel = views.view(turn), views.chat(conversation)
    views.board(conversation)
    views.flush()
    from_page(view, {"call": call.number, "table": "sort:1"})
    del call, turn, conversation
    gc.collect()
    ended().end("done")
    views.flush()
    gc.collect()
    assert table() is not None, "the chat keeps its agent while it is on a page"
    from_page(panel, {"has": 0, "shown": False, "revives": False, "stuck": False})
    gc.collect()
    assert table() is None
    from_page(view, {"call": 1, "table": "next"})
    wire.wait_for('"gone"')


def test_a_page_that_is_behind_gets_the_whole_picture(wire):
    turn = running_turn("First")
    view = views.view(turn)
    turn.apply(TextDelta(" second"))
    views.flush()
    sent = len(wire.messages)
    from_page(view, {"has": 1, "shown": True, "revives": True, "stuck": False})
    assert len(wire.messages) == sent
    from_page(view, {"has": 0, "shown": True, "revives": True, "stuck": False})
    assert "First second" in wire.messages[-1]


def test_the_chat_reports_a_prompt_that_is_refused(wire):
    def refuse(prompt):
        raise RuntimeError("This agent is closed.")

    from_page(views.chat(Conversation(refuse)), {"prompt": "Hello", "id": "a"})
    wire.wait_for("This agent is closed.")


def test_a_chat_with_a_running_task_waits_its_turn_like_any_view(wire, clock):
    conversation = Conversation(print)
    conversation.add(turn := running_turn())
    conversation.add(task := start_call(turn))
    task.task_id = "t1"
    turn.end("done")
    views.chat(conversation)
    views.show(other := running_turn("One"))
    views.flush()
    other.apply(TextDelta(" two"))
    clock.now += 1
    FRAMES.schedule(next(iter(FRAMES._due)), clock.now)
    wire.wait_for("two")
