"""Running the line `AsyncAgent(session=…)` again, in the same process."""

import gc
import signal
import threading
import time
import weakref
from unittest.mock import Mock

import pandas as pd
import pytest
import strands
from conversing import PATIENCE, Gates, Stall, assert_acceptable, prompts, reports, told, until
from kernels import Kernel

from nbtools import AsyncAgent, ToolRunContext, tool, tool_async
from nbtools.agent import restore
from nbtools.agent.engine import engine_of
from nbtools.agent.stored_conversation import StoredConversation
from nbtools.host import current_host
from nbtools.invocation.limits import for_request
from nbtools.testing import ScriptedModel, call


@pytest.fixture
def line(make_agent, tmp_path):
    def line(*steps, tools=None, then="Heard."):
        return make_agent(ScriptedModel(*steps, then=then), tools, session=tmp_path / "day")

    return line


def test_the_running_prompt_and_the_queued_ones_are_answered_by_the_new_agent(line):
    first = line(stall := Stall())
    turns = [first.submit(prompt) for prompt in ("one", "two", "three")]
    assert stall.reached.wait(PATIENCE)
    second = line("1", "2", "3")
    second.wait(PATIENCE)
    assert [(turn.status, turn.text) for turn in turns] == [("cancelled", ""), ("done", "2"), ("done", "3")]
    assert prompts(second.agent.messages) == ["one", "two", "three"] and second.turns[-1].text == "1"
    assert_acceptable(second.agent.messages)
    second.close()
    assert [turn.text for turn in line().turns] == ["", "2", "3", "1"]


@pytest.mark.parametrize("has_called", [False, True])
@pytest.mark.parametrize("is_queued", [False, True])
def test_a_turn_that_changes_hands_twice_is_asked_once(line, monkeypatch, has_called, is_queued):
    look = tool(name="look", description="Look.")(lambda: "seen")
    line(*[call("look")] * has_called, stall := Stall(), tools=[look]).submit("one")
    assert stall.reached.wait(PATIENCE)
    with monkeypatch.context() as patch:
        patch.setattr("nbtools.agent.inbox.seconds_held", lambda: 0.01 * is_queued)
        line(stall := Stall(), tools=[look])
        assert is_queued or stall.reached.wait(PATIENCE)
        third = line("1", tools=[look])
    third.wait(PATIENCE)
    assert prompts(third.agent.messages) == ["one"] and len(third.agent.messages) == 2 + 2 * has_called


def test_a_queued_prompt_can_be_stopped_after_it_has_changed_hands(line):
    first = line(Stall())
    first.submit("one")
    queued = first.submit("two")
    second = line(stall := Stall())
    assert stall.reached.wait(PATIENCE)
    engine_of(second).turns[1].record.stop()
    until(lambda: queued.status == "cancelled")


@pytest.mark.parametrize("moment", range(30))
def test_a_task_that_is_just_starting_runs_once_and_is_told_once(line, moment):
    runs, go = [], threading.Event()

    @tool_async
    def work():
        """Work."""
        runs.append(1)
        go.wait(PATIENCE)
        return "result"

    def reply(messages):
        return "Heard." if "toolResult" in repr(messages) else call("work")

    line(tools=[work], then=reply).submit("go")
    time.sleep(moment * 0.0004)  # Any moment will do.
    second = line(tools=[work], then=reply)
    go.set()
    second.wait(PATIENCE)
    assert [(report.outcome, report.output) for report in reports(second.agent.messages)] == [
        ("done", "result")
    ]
    assert runs == [1] and prompts(second.agent.messages) == ["go"]


@pytest.mark.parametrize(("owner", "step"), [(StoredConversation, "restore"), (restore, "_restore_tasks")])
def test_an_interrupt_of_the_line_loses_nothing(line, monkeypatch, owner, step):
    gates, usual = Gates(), getattr(owner, step)
    first = line(call("work", key="a"), stall := Stall(), tools=[gates.tool])
    _, second = first.submit("one"), first.submit("two")
    assert stall.reached.wait(PATIENCE)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, step, lambda *given: signal.raise_signal(signal.SIGINT) or usual(*given))
        line()
    again = line()
    until(lambda: second.status in ("done", "cancelled") and not again.is_busy)
    gates.finish("a")  # Any sooner, and its report could join the turn that goes on, with a line to say so.
    again.wait(PATIENCE)
    assert [report.outcome for report in reports(again.agent.messages)] == ["done"]
    assert prompts(again.agent.messages) == ["one", "two"]


def test_a_line_that_fails_leaves_the_history_and_the_running_task_to_the_next(line, monkeypatch):
    gates = Gates()
    first = line(call("work", key="a"), tools=[gates.tool])
    first.send("one")
    with monkeypatch.context() as patch, pytest.raises(MemoryError) as failure:
        patch.setattr(StoredConversation, "restore", Mock(side_effect=MemoryError))
        line()
    again = line()
    del failure  # Until here its traceback has held the half-made agent, as a notebook's does.
    gates.finish("a")
    again.wait(PATIENCE)
    assert [report.outcome for report in reports(again.agent.messages)] == ["done"]
    assert prompts(again.agent.messages) == ["one"]


def test_a_requests_limits_hold_for_its_task_and_for_the_turn_that_goes_on(line):
    gates, limits = Gates(), for_request(None, 3)
    first = line(call("work", key="a"), stall := Stall(), tools=[gates.tool])
    engine_of(first).submit("go", limits=limits)
    assert stall.reached.wait(PATIENCE)
    second = line()
    gates.finish("a")
    second.wait(PATIENCE)
    assert [turn.limits.max_chain for turn in engine_of(second).turns] == [3, 3, 3]


def test_no_notice_is_lost_or_told_twice(line):
    @tool_async
    def chatter(ctx: ToolRunContext):
        """Notify."""
        for number in range(60):
            ctx.notify(f"notice {number}")
            time.sleep(0.002)

    task = line(call("chatter"), tools=[chatter]).send("go").tasks[0]
    agent = line()
    while task.status == "running":
        agent = line()
    agent.wait(PATIENCE)
    notices = [report.output for report in reports(agent.agent.messages) if report.outcome == "running"]
    assert sorted(notices) == sorted(f"notice {number}" for number in range(60))


def test_attached_variables_and_values_with_no_stored_form_stay(line, monkeypatch):
    @tool
    def lock(table: pd.DataFrame):
        """Make a lock."""
        return threading.Lock()

    monkeypatch.setitem(current_host().namespace, "sales", pd.DataFrame({"x": [1]}))
    turn = line(call("lock", table="sales"), tools=[lock]).send("Look at @sales")
    second = line(call("lock", table="sales"), tools=[lock])
    assert second.turns == [turn] and not turn.value.locked()
    assert second.send("Again").value is not None and "gone" not in told(second.agent.messages)[-1]


@pytest.mark.parametrize("wrapped", [False, True])
def test_old_agents_are_freed_while_a_task_runs(tmp_path, wrapped, quick_retries):
    gates, engines = Gates(), weakref.WeakSet()
    inner = strands.Agent(model=ScriptedModel("unused"), tools=[gates.tool])

    def reply(messages):
        match messages[-1]["content"][-1].get("text"):
            case "fail":
                raise ValueError("broken")
            case "long" | "short" as key:
                return call("work", key=key)
        return "Heard."

    gates.finish("short")
    for run in range(6):
        inner.model = model = ScriptedModel(then=reply)
        options = {"agent": inner} if wrapped else {"model": model, "tools": [gates.tool]}
        agent = AsyncAgent(**options, session=tmp_path / "day", show=False)
        engines.add(engine_of(agent))
        agent.send("short" if run else "long")
        with pytest.raises(ValueError, match="broken"):
            agent.send("fail")
    with agent:
        # The running task has the context of the turn that started it.
        until(lambda: gc.collect() is not None and len(engines) == 2)
        gates.finish("long")
        agent.wait(PATIENCE)
        until(lambda: gc.collect() is not None and len(engines) == 1)


def test_in_a_kernel_the_queued_prompt_is_answered_in_its_own_cell(tmp_path):
    line = "agent = AsyncAgent(model=ScriptedModel({}, then='Answered.'), session='day')"
    with Kernel(tmp_path) as kernel:
        kernel.run("from conversing import *\nfrom nbtools import *\nfrom nbtools.testing import *")
        kernel.run(line.format("Stall()"), cell_id="agent")
        running, queued = (kernel.run(f"agent.submit({prompt!r});", cell_id=prompt) for prompt in "ab")
        again = kernel.run(line.format("'Resumed.'"), cell_id="agent")
        kernel.run("agent.wait()")
        assert "the new one goes on with this turn" in running.shown
        assert "Resumed." in again.shown and queued.shown == "Answered."
