import asyncio
import gc
import signal
import threading
import weakref

import pandas as pd
import pytest
from conversing import PATIENCE, Gates, Stall, assert_acceptable, outputs, reports, until
from interrupting import interrupt_each_line

from nbtools import AsyncAgent, AsyncToolManager, Rows, ToolRunContext, tool, tool_async
from nbtools.models.client_loop import start_on_client_loop
from nbtools.testing import ScriptedModel, call


def test_cancel_ends_a_stalled_turn_and_spares_its_background_task(make_agent):
    gates, stall = Gates(), Stall()
    agent = make_agent(ScriptedModel(call("work", key="a"), stall, "told"), [gates.tool])
    turn = agent.submit("go")
    assert stall.reached.wait(PATIENCE)
    assert agent.is_busy
    agent.cancel()
    until(lambda: turn.status == "cancelled")
    gates.finish("a")
    agent.wait(PATIENCE)
    assert [later.text for later in turn.follow_ups] == ["told"]
    assert_acceptable(agent.agent.messages)


def test_an_interrupt_at_any_line_of_send_leaves_no_turn_running(make_agent):
    agent = make_agent(ScriptedModel(then=(stall := Stall())))

    def check():
        until(lambda: all(turn.status == "cancelled" for turn in agent.turns))

    assert interrupt_each_line(lambda: agent.send("Go"), "nbtools/agent", after=check) > 10
    stall.release.set()
    assert agent.send("Again").text == "late"
    assert_acceptable(agent.agent.messages)


@pytest.mark.parametrize("interrupts", [1, 2])
def test_an_interrupted_submit_stops_its_turn(make_agent, monkeypatch, interrupts):
    agent = make_agent(ScriptedModel(then=Stall()))

    def interrupt(_):
        for _ in range(interrupts):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(agent._engine.approvals, "deny_all", interrupt)
    with pytest.raises(KeyboardInterrupt):
        agent.submit("Go")
    agent.wait(PATIENCE)
    assert [turn.status for turn in agent.turns] == ["cancelled"]


def test_an_interrupt_before_a_prompt_is_queued_spares_the_running_turn(make_agent, monkeypatch):
    agent = make_agent(ScriptedModel(stall := Stall()))
    running = agent.submit("First")
    assert stall.reached.wait(PATIENCE)
    monkeypatch.setattr(agent._engine.variables, "attach", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        agent.send("Second")
    stall.release.set()
    agent.wait(PATIENCE)
    assert (running.status, len(agent.turns)) == ("done", 1)


def test_an_interrupt_at_any_line_of_ask_leaves_no_model_call_running(make_agent, monkeypatch):
    agent, calls = make_agent(ScriptedModel(then=Stall())), []

    def start(work):
        calls.append(start_on_client_loop(work))
        return calls[-1]

    monkeypatch.setattr("nbtools.agent.ask.start_on_client_loop", start)
    interrupt_each_line(lambda: agent.ask("Go"), "nbtools/agent")
    assert len(calls) > 1 and all(started.cancelled() for started in calls)


def test_the_result_of_a_stopped_turn_wakes_nobody_again_and_goes_with_the_next(make_agent):
    model = ScriptedModel(stall := Stall(), "Hello.")
    agent = make_agent(model)
    agent.manager.submit("count", lambda: 48213)
    assert stall.reached.wait(PATIENCE)
    agent.cancel()
    agent.wait(PATIENCE)
    assert (len(model.requests), agent.send("Hi").text) == (1, "Hello.")
    assert outputs(model.requests[-1]) == outputs(agent.agent.messages) == ["48213"]


def test_stop_during_a_tool_cancels_it_and_answers_its_call(make_agent):
    started, stopped = threading.Event(), threading.Event()

    @tool
    def slow(ctx: ToolRunContext):
        started.set()
        until(lambda: ctx.cancelled)
        stopped.set()

    agent = make_agent(ScriptedModel(call("slow"), "ok"), [slow])
    turn = agent.submit("go")
    assert started.wait(PATIENCE)
    turn._record.stop()
    agent.wait(PATIENCE)
    assert stopped.wait(PATIENCE)
    assert turn.status == "cancelled"
    assert_acceptable(agent.agent.messages)
    assert agent.send("next").text == "ok"
    assert_acceptable(agent.agent.messages)


def test_cancel_right_after_submit_stops_a_turn_that_has_not_begun(make_agent):
    async def main():
        agent = make_agent(ScriptedModel(Stall()), loop=asyncio.get_running_loop())
        turn = agent.submit("go")
        agent.cancel()
        status = (await turn).status
        agent.close()
        return status

    assert asyncio.run(main()) == "cancelled"


def test_a_queued_prompt_can_be_stopped_by_itself(make_agent):
    stall = Stall()
    agent = make_agent(ScriptedModel(stall))
    first, second = agent.submit("one"), agent.submit("two")
    second._record.stop()
    until(lambda: second.status == "cancelled")
    stall.release.set()
    agent.wait(PATIENCE)
    assert first.text == "late"


def test_cancelling_send_async_stops_its_turn(make_agent):
    agent = make_agent(ScriptedModel(Stall()))
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(agent.send_async("go"), 0.05))
    agent.wait(PATIENCE)
    assert agent.turns[0].status == "cancelled"


def test_a_cancelled_task_wakes_nobody_and_is_mentioned_with_the_next_turn(make_agent):
    gates = Gates()
    model = ScriptedModel(call("work", key="a"), then="ok")
    agent = make_agent(model, [gates.tool])
    turn = agent.send("go")
    turn.tasks[0].cancel()
    gates.finish("a")
    agent.wait(PATIENCE)
    assert (len(model.requests), turn._record.settled) == (2, True)
    agent.send("next"), agent.send("and again")
    assert [report.outcome for report in reports(agent.agent.messages)] == ["cancelled"]


def test_close_ends_its_own_work_and_spares_a_manager_that_it_was_given():
    manager, stall = AsyncToolManager(), Stall()
    gates = Gates(manager=manager)
    other = gates.tool.start("other")
    model = ScriptedModel(call("work", key="a"), stall)
    with AsyncAgent(model=model, tools=[gates.tool], manager=manager, show=False) as agent:
        running, queued = agent.submit("one"), agent.submit("two")
        assert stall.reached.wait(PATIENCE)
    assert [running.status, queued.status, running.tasks[0].status] == ["cancelled"] * 3
    assert running._record.settled
    with pytest.raises(RuntimeError, match="closed"):
        agent.send("three")
    agent.wait(PATIENCE), agent.close()
    gates.finish("other")
    assert other.result(PATIENCE) == "result of other"
    assert manager.tasks[manager.submit("later", lambda: 1)].result(PATIENCE) == 1


@pytest.mark.parametrize("place", ["tool", "async tool", "task", "on_response", "listener", "on_complete"])
def test_a_wait_that_would_deadlock_raises(make_agent, place):
    errors = []

    def attempt(*_):
        try:
            agent.wait(PATIENCE) if place in ("task", "on_complete") else agent.send("again")
        except RuntimeError as error:
            errors.append(str(error))

    async def attempt_async():
        attempt()

    decorated = {
        "tool": tool(name="t")(attempt),
        "async tool": tool(name="t")(attempt_async),
        "task": tool_async(name="t")(attempt),
    }.get(place, tool_async(name="t")(lambda: 1))
    agent = make_agent(
        ScriptedModel(call("t"), then="ok"),
        [decorated],
        on_response=attempt if place == "on_response" else None,
        manager=AsyncToolManager(on_complete=attempt if place == "on_complete" else None),
    )
    agent.send("go", on_event=attempt if place == "listener" else None)
    agent.wait(PATIENCE)
    assert errors
    assert all("would deadlock" in error for error in errors)


def test_a_background_tool_may_ask_its_own_agent(make_agent):
    asks = tool_async(name="asks")(lambda: agent.send("inner").text)
    agent = make_agent(ScriptedModel(call("asks"), "ok", "inner reply", "ok"), [asks])
    agent.send("go")
    agent.wait(PATIENCE)
    assert outputs(agent.agent.messages) == ["inner reply"]


def test_a_dropped_agent_frees_its_tables_and_its_thread():
    @tool_async
    def rows():
        yield Rows(pd.DataFrame({"a": range(1000)}))

    before = set(threading.enumerate())
    agent = AsyncAgent(model=ScriptedModel(call("rows"), then="ok"), tools=[rows], show=False)
    (thread,) = (new for new in set(threading.enumerate()) - before if new.name == "nbtools-agent")
    agent.send("go")
    agent.wait(PATIENCE)
    table = weakref.ref(agent.turns[0].tasks[0].value)
    del agent
    until(lambda: (gc.collect(), table() is None and not thread.is_alive())[1])


def test_close_starts_none_of_the_tasks_that_were_queued(make_agent):
    agent, gates = make_agent(ScriptedModel()), Gates()
    for key in range(200):
        agent.manager.submit("work", gates.tool, key=str(key))
    agent.close()
    assert [task._run.call.started for task in agent.tasks.values()][4:] == [None] * 196


def test_many_cancellations_neither_delay_a_result_nor_cost_turns(make_agent):
    model, gates = ScriptedModel(then="ok"), Gates()
    agent = make_agent(model)
    ids = [agent.manager.submit("work", gates.tool, key=str(key)) for key in range(300)]
    for task_id in reversed(ids):
        agent.tasks[task_id].cancel()
    agent.manager.submit("one", lambda: 1)
    agent.wait(PATIENCE)
    (request,) = model.requests
    assert [report.outcome for report in reports(request)] == ["done"] + ["cancelled"] * 20
