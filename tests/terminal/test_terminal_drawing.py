"""What is written for a record, and when."""

import gc
import io
import re
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from nbtools import Progress, Rows, ToolRunContext, tool_async
from nbtools.events import ReplyRestarted, TextDelta, ToolPartial
from nbtools.host import current_host
from nbtools.render.turn_parts import Note
from nbtools.terminal.feed import CallEnded, CallRunning, Feed, Heading, ReplyBlock
from nbtools.terminal.plain_drawing import plain
from nbtools.terminal.rich_drawing import RichDrawing
from nbtools.terminal.screen import StandardOutput
from nbtools.testing import ScriptedModel, call
from nbtools.transcript.call import Call
from nbtools.transcript.turn import TurnRecord

LOUD = "[bold red]a[/] \x1b]0;title\x07 \x1b[2J \x9b1m \u202e list<int> &#x202e;"


@tool_async
def echo(text: str, ctx: ToolRunContext):
    """Send the text in every way."""
    ctx.send_chunk(text)
    yield Progress(1, 2, text)
    yield Rows([{text: text}])
    raise ValueError(text)


def begun(feed, prompt="Go"):
    turn = TurnRecord(prompt)
    feed.follow(turn)
    turn.begin()
    return turn


def without_styles(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def test_a_turn_its_task_and_its_follow_up_are_written_before_wait_returns(make_agent, capsys):
    agent = make_agent(ScriptedModel(call("echo", text="hi"), "Started.", "It failed."), [echo], show=True)
    agent.send("Go")
    agent.wait()
    text = capsys.readouterr().out
    order = [
        "> Go",
        "started as task",
        "failed ·",
        "1 / 2",
        "ValueError: hi",
        "[Follow-up on echo]",
        "It failed.",
    ]
    assert [text.index(part) for part in order] == sorted(text.index(part) for part in order)
    assert text.count("Started.") == 1
    assert "write" not in vars(sys.stdout)


def test_agents_on_several_threads_each_have_their_reply_written_once(make_agent, capsys):
    agents = [make_agent(ScriptedModel(f"reply {n}."), show=True) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda agent: agent.send("Go"), agents))
    assert sorted(re.findall(r"reply (\d)\.", capsys.readouterr().out)) == list("01234567")


def test_a_displayed_task_shows_its_result_once(capsys):
    task = tool_async(lambda: "the answer", name="answer").start()
    task._ipython_display_()
    task._ipython_display_()
    task.result()
    assert capsys.readouterr().out.count("the answer") == 1


@pytest.mark.parametrize("missing", [True, False])
def test_the_agent_works_without_standard_output(make_agent, monkeypatch, caplog, missing):
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr(sys, "stdout", None if missing else closed)
    assert make_agent(ScriptedModel("Fine."), show=True).send("Go").text == "Fine."
    assert not caplog.records


def test_an_idle_painter_sleeps_until_it_is_woken(make_agent, monkeypatch):
    make_agent(ScriptedModel("Fine."), show=True).send("Go")
    painter, asleep = current_host().painter, threading.Event()
    wait = painter._changed.wait
    monkeypatch.setattr(painter._changed, "wait", lambda rest: (rest is None and asleep.set(), wait(rest)))
    painter.flush()
    assert asleep.wait(60)


def test_text_stays_text(make_agent):
    agent = make_agent(ScriptedModel(call("echo", text=LOUD), then=LOUD), [echo])
    turn = agent.send(LOUD)
    agent.wait()
    feed = Feed(lambda: None)
    feed.follow(turn._record)
    entries = list(feed.take(None))
    for draw in (plain, RichDrawing(400, colour=True).entry):
        for entry in entries:
            text = without_styles(draw(entry))
            assert text.replace("\n", "").isprintable()
            if isinstance(entry, ReplyBlock | CallEnded):
                assert "[bold red]a[/]" in text
                assert "list<int>" in text


def test_a_reply_is_written_a_block_at_a_time_and_code_is_kept_whole():
    blocks = ["# Title", "```py\na = 1\n\nb = 2\n```", "- one\n\n  more", "The end."]
    feed = Feed(lambda: None)
    turn, entries = begun(feed), []
    for character in "\n\n".join(blocks):
        turn.apply(TextDelta(character))
        entries += feed.take(None)
    assert entries[1:] == [ReplyBlock(block) for block in blocks[:-1]]
    assert without_styles("".join(RichDrawing(80, colour=True).footer(feed, 10))) == "The end."
    turn.end("done")
    assert list(feed.take(None)) == [ReplyBlock("The end.")]


def test_a_restarted_reply_says_so_only_if_some_was_written():
    feed = Feed(lambda: None)
    turn, entries = begun(feed), []
    for events in ([TextDelta("void")], [ReplyRestarted(), TextDelta("One\n\ntw")], [ReplyRestarted()]):
        for event in events:
            turn.apply(event)
        entries += feed.take(None)
    turn.apply(TextDelta("Again"))
    turn.end("done")
    entries += feed.take(None)
    assert entries[1:] == [
        ReplyBlock("One"),
        Note("The reply broke off, and starts again."),
        ReplyBlock("Again"),
    ]


def test_a_turn_is_named_again_after_another_has_come_between():
    feed = Feed(lambda: None)
    first, _ = begun(feed, "First"), begun(feed, "Second")
    list(feed.take(None))
    first.apply(TextDelta("Reply"))
    first.end("done")
    assert list(feed.take(None)) == [Heading("First (continued)", typed=True), ReplyBlock("Reply")]


def test_a_task_that_ends_during_a_turn_comes_after_its_prompt():
    feed, work = Feed(lambda: None), Call("ref", "work", {})
    feed.follow(work)
    begun(feed, "Cancel it").started -= 1
    work.end("cancelled")
    assert list(feed.take(None)) == [Heading("Cancel it", typed=True), CallEnded(work, alone=True)]


def test_the_feed_lets_go_of_what_it_has_written():
    feed = Feed(lambda: None)
    turn = begun(feed)
    turn.add(Call("ref", "work", {}))
    list(feed.take(None))
    turn.end("done")
    list(feed.take(None))
    gone = weakref.ref(turn)
    del turn
    gc.collect()
    assert gone() is None


def test_a_pipe_hears_how_far_a_long_call_has_come():
    feed, work = Feed(lambda: None), Call("ref", "work", {})
    work.begin()
    work.apply(ToolPartial("ref", "work", Progress(3, 10, "plots")))
    feed.follow(work)
    assert list(feed.take(1000)) == []
    feed.calls[work].reported -= 1000
    assert list(feed.take(1000)) == [CallRunning(work, just_started=False)]
    assert plain(CallRunning(work, just_started=False)).endswith("plots 3 / 10\n")


@pytest.mark.parametrize(("count", "width"), [(1, 80), (3, 20), (500, 60)])
def test_the_footer_fits_the_window(count, width):
    feed = Feed(lambda: None)
    for _ in range(count):
        work = Call("ref", "work", {"text": "x" * 500})
        work.begin()
        work.apply(ToolPartial("ref", "work", Progress(3, None, "plots")))
        feed.follow(work)
    lines = [without_styles(line) for line in RichDrawing(width, colour=True).footer(feed, 8)]
    assert 0 < len(lines) <= 8
    assert max(map(len, lines)) <= width
    assert ("493 more: 493 running" in lines) == (count == 500)


def test_a_wide_table_loses_columns_and_no_digits():
    work = Call("ref", "work", {})
    work.apply(ToolPartial("ref", "work", Rows([{f"c{n}": 10**18 + n for n in range(30)}])))
    work.end("done")
    text = without_styles(RichDrawing(79, colour=True).entry(CallEnded(work, alone=True)))
    assert re.findall(r"\d{9,}…?", text) == [str(10**18 + n) for n in (0, 28, 29)]
    assert "30 columns" in text


def test_text_waits_for_the_end_of_the_line_that_the_script_has_begun(capsys):
    screen = StandardOutput()
    screen.paint("", [], busy=True, at_once=False)
    print("half", end="")
    screen.paint("agent\n", [], busy=True, at_once=False)
    print(" and half")
    print("open", end="")
    screen.paint("last\n", [], busy=False, at_once=True)
    assert capsys.readouterr().out == "half and half\nagent\nopen\nlast\n"
