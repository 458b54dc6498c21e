import asyncio
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
import strands
from conversing import PATIENCE, Gates, Stall, assert_acceptable, outputs, prompts, reports, told, until

from nbtools import AsyncAgent, AsyncToolManager, ToolRunContext, tool_async
from nbtools.agent import inbox
from nbtools.invocation import retries
from nbtools.prompts.outcomes import MAY_STILL_RUN
from nbtools.testing import ScriptedModel, call


def test_a_result_wakes_the_agent_and_is_told_with_its_call_and_request(make_agent):
    gates, replies, kinds = Gates(), [], []
    model = ScriptedModel(call("work", key="a"), "Started.", "Finished.")
    agent = make_agent(
        model, [gates.tool], on_response=replies.append, on_status=lambda k, _: kinds.append(k)
    )
    turn = agent.send("Please work")
    (task,) = turn.tasks
    assert (turn.text, turn.follow_ups, agent.is_busy) == ("Started.", [], False)
    assert task.id in told(agent.agent.messages)[0]
    assert "comes by itself" in told(agent.agent.messages)[0]

    gates.finish("a")
    until(lambda: len(replies) == 2)
    (report,) = reports(agent.agent.messages)
    assert (report.task_id, report.call, report.request) == (task.id, "work(key='a')", "Please work")
    assert replies == ["Started.", "Finished."]
    assert [(later.text, later.value) for later in turn.follow_ups] == [("Finished.", "result of a")]
    agent.wait(PATIENCE)
    assert kinds == ["thinking", "done", "callback", "draining", "done"]


def test_failures_and_timeouts_are_each_told_once(make_agent):
    gates, slow = Gates(), Gates(name="slow", timeout=0.01)
    model = ScriptedModel([[call("work", key="a"), call("slow", key="b")]], then="ok")
    agent = make_agent(model, [gates.tool, slow.tool])
    gates.finish("a", KeyError("year"))
    agent.send("go")
    agent.wait(PATIENCE)
    assert sorted((report.outcome, report.output) for report in reports(agent.agent.messages)) == [
        ("failed", "KeyError: 'year'"),
        ("timed out", f"slow timed out after 0.01 s. {MAY_STILL_RUN}"),
    ]


def test_agents_that_share_a_manager_and_a_tool_each_get_their_own(make_agent):
    completed = []
    manager = AsyncToolManager(on_complete=completed.append)
    gates = Gates(manager=manager)
    first, second = (
        make_agent(ScriptedModel(call("work", key=key), then="ok"), [gates.tool], manager=manager)
        for key in "ab"
    )
    first.send("go"), second.send("go")
    manager.submit("direct", lambda: "straight")
    by_hand = gates.tool.start("c")
    gates.finish("a"), gates.finish("c")
    first.wait(PATIENCE)
    first.close()
    gates.finish("b")
    second.wait(PATIENCE)
    by_hand.result(PATIENCE)
    assert outputs(first.agent.messages) == ["result of a"]
    assert sorted(outputs(second.agent.messages)) == ["result of b", "straight"]
    assert len(completed) == 4


def test_a_cell_run_twice_wraps_one_strands_agent_twice_and_loses_nothing(make_agent):
    gates, stall = Gates(), Stall()
    shared = strands.Agent(
        model=ScriptedModel(call("work", key="a"), "ok", stall, then="ok"), tools=[gates.tool]
    )
    asked = AsyncAgent(shared, show=False).send("go")  # Nothing holds this agent now.
    again = make_agent(agent=shared)
    turn = again.submit("meanwhile")
    assert stall.reached.wait(PATIENCE)
    gates.finish("a")
    until(lambda: asked.follow_ups)
    stall.release.set()
    until(lambda: asked.follow_ups[0].status == "done")
    assert (turn.status, outputs(shared.messages)) == ("done", ["result of a"])
    assert_acceptable(shared.messages)


def test_prompts_sent_during_a_woken_turn_are_answered_in_order_before_more_results(make_agent):
    stall = Stall()
    agent = make_agent(ScriptedModel(stall, then="ok"))
    agent.manager.submit("first", lambda: 1)
    assert stall.reached.wait(PATIENCE)
    agent.manager.tasks[agent.manager.submit("second", lambda: 2)].result(PATIENCE)
    with ThreadPoolExecutor(3) as pool:
        for number in range(3):
            pool.submit(agent.submit, f"prompt {number}").result()
    stall.release.set()
    agent.wait(PATIENCE)
    assert [turn.prompt for turn in agent.turns if turn.prompt] == prompts(agent.agent.messages)
    sides = [prompts([message]) or outputs([message]) for message in agent.agent.messages[::2]]
    assert sides == [["1"], ["prompt 0"], ["2"], ["prompt 1"], ["prompt 2"]]


@pytest.mark.parametrize("all_pending", [True, False])
def test_two_hundred_results_over_a_second_cost_at_most_eight_calls(monkeypatch, all_pending):
    """On a simulated clock, with a model that takes 50 ms."""
    now = 0.0
    monkeypatch.setattr(inbox.time, "monotonic", lambda: now, raising=True)
    box, busy_until, waits, calls = inbox.Inbox(32_000), 0, [], 0
    for millisecond in range(1400):
        now = millisecond / 1000
        if millisecond % 5 == 0 and millisecond < 1000:
            box.put_news(inbox.News("", "x" * 500, None, None, arrived=now))
        pending = all_pending and millisecond < 995
        if millisecond >= busy_until and isinstance(work := box.take(tasks_pending=pending), inbox.Delivery):
            waits += [now - news.arrived for news in work.news]
            busy_until, calls = millisecond + 50, calls + 1
    assert len(waits) == 200
    assert calls <= 8
    assert max(waits) <= 0.3


def test_a_quick_result_does_not_wait_for_a_slow_sibling(make_agent):
    gates = Gates()
    agent = make_agent(
        ScriptedModel([[call("work", key="quick"), call("work", key="slow")]], then="ok"), [gates.tool]
    )
    turn = agent.send("go")
    gates.finish("quick")
    until(lambda: outputs(list(agent.agent.messages)))
    assert turn.tasks[1].status == "running"


def test_a_woken_turn_is_retried_without_repeating_its_result(make_agent, quick_retries):
    model = ScriptedModel(*[ConnectionError("down")] * 4, "ok")
    agent = make_agent(model)
    agent.manager.submit("one", lambda: 1)
    agent.wait(PATIENCE)
    assert [outputs(request) for request in model.requests] == [["1"]] * 5
    assert [turn.text for turn in agent.turns] == ["ok"]


def test_the_five_attempts_fit_in_twenty_seconds():
    assert len(retries.UNKNOWN) == 4
    assert sum(retries.UNKNOWN) < 20


@pytest.mark.parametrize("way_on", ["prompt", "Retry"])
def test_after_five_failures_wait_raises_and_the_result_goes_with_the_next_turn(
    make_agent, quick_retries, way_on
):
    gates = Gates()
    model = ScriptedModel(call("work", key="a"), "ok", *[ConnectionError("down")] * 5, "back")
    agent = make_agent(model, [gates.tool])
    asked = agent.send("go")
    gates.finish("a")
    with pytest.raises(ConnectionError, match="down"):
        agent.wait(PATIENCE)
    assert "could not be told" in asked._record.hold
    assert not asked._record.settled

    agent.send("hello?") if way_on == "prompt" else asked._record.actions["Retry"]()
    agent.wait(PATIENCE)
    assert outputs(model.requests[-1][-1:]) == outputs(agent.agent.messages) == ["result of a"]
    assert asked._record.settled
    assert_acceptable(agent.agent.messages)


def test_a_woken_turn_that_fails_after_a_tool_call_goes_on_from_there(make_agent, quick_retries):
    model = ScriptedModel(call("list_tasks"), *[ConnectionError("down")] * 5, "back")
    agent = make_agent(model)
    agent.manager.submit("one", lambda: 1)
    with pytest.raises(ConnectionError):
        agent.wait(PATIENCE)
    agent.send("hello?")
    agent.wait(PATIENCE)
    assert outputs(agent.agent.messages) == ["1"]
    assert_acceptable(agent.agent.messages)


def test_a_prompt_does_not_wait_out_the_back_off(make_agent, monkeypatch):
    monkeypatch.setattr(retries, "UNKNOWN", (10**6,) * 4)
    model = ScriptedModel(ConnectionError(), ConnectionError(), "ok")
    agent = make_agent(model)
    agent.manager.submit("one", lambda: 1)
    until(lambda: agent.turns and agent.turns[0]._record.segments)
    agent.send("hello?")
    assert (outputs(agent.agent.messages), prompts(agent.agent.messages)) == (["1"], ["hello?"])


@pytest.mark.parametrize("before", [[], [call("list_tasks")]])
def test_a_failed_send_raises_the_cause_and_leaves_an_acceptable_history(make_agent, before):
    model = ScriptedModel([*before, ConnectionError("down"), "ok"])
    agent = make_agent(model)
    with pytest.raises(ConnectionError, match="down"):
        agent.send("first")
    assert agent.turns[0].status == "failed"
    assert agent.send("second").text == "ok"
    assert_acceptable(model.requests[-1])
    assert prompts(model.requests[-1]) == ["first", "second"][not before :]


def test_notify_wakes_the_agent_while_the_task_goes_on(make_agent):
    heard = threading.Event()

    @tool_async
    def train(ctx: ToolRunContext):
        ctx.notify("loss is rising")
        assert heard.wait(PATIENCE)
        return "model"

    agent = make_agent(ScriptedModel(call("train"), "ok", lambda _: heard.set() or "noted", "done"), [train])
    turn = agent.send("go")
    agent.wait(PATIENCE)
    told_of = [(report.outcome, report.output) for report in reports(agent.agent.messages)]
    assert told_of == [("running", "loss is rising"), ("done", "model")]
    assert [later.text for later in turn.follow_ups] == ["noted", "done"]


def test_watch_adopts_futures_awaitables_and_tasks(make_agent):
    agent, gates, future, dropped = make_agent(ScriptedModel(then="ok")), Gates(), Future(), Future()

    async def main():
        agent.watch(future, "future")
        agent.watch(asyncio.sleep(0, "coroutine"))
        agent.watch(asyncio.ensure_future(asyncio.sleep(0, "asyncio task")))
        agent.watch(gates.tool.start("a"))
        agent.watch(dropped).cancel()
        future.set_exception(OSError("disk"))
        gates.finish("a")
        await agent.wait_async(PATIENCE)

    asyncio.run(main())
    expected = ["OSError: disk", "asyncio task", "coroutine", "result of a", "watched was cancelled."]
    assert sorted(outputs(agent.agent.messages)) == expected
    assert dropped.cancelled()
    with pytest.raises(TypeError, match="not int"):
        agent.watch(3)


@pytest.mark.parametrize("way_on", ["prompt", "Continue"])
def test_a_chain_of_woken_turns_pauses_at_ten_and_says_how_to_go_on(make_agent, way_on):
    def always_more(messages):
        return "started" if "toolResult" in messages[-1]["content"][0] else call("again")

    agent = make_agent(ScriptedModel(then=always_more), [tool_async(name="again")(lambda: 1)])
    agent.send("go")
    agent.wait(PATIENCE)
    assert len(agent.turns) == 11
    last = agent.turns[-1]._record
    assert "To go on, send any prompt" in last.hold

    agent.send("go on") if way_on == "prompt" else last.actions["Continue"]()
    agent.wait(PATIENCE)
    assert len(agent.turns) == (22 if way_on == "prompt" else 21)
    assert not last.hold


def test_a_budget_pauses_woken_turns_but_not_prompts(make_agent):
    class Counting(ScriptedModel):
        async def stream(self, *args, **kwargs):
            async for event in super().stream(*args, **kwargs):
                yield event
            usage = {"inputTokens": 70, "outputTokens": 30, "totalTokens": 100}
            yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 0}}}

    gates = Gates()
    agent = make_agent(Counting(call("work", key="a"), then="ok"), [gates.tool], max_tokens=150)
    turn = agent.send("go")
    gates.finish("a")
    agent.wait(PATIENCE)
    assert (turn.usage.input_tokens, turn.usage.output_tokens, turn.usage.cost) == (140, 60, None)
    assert "150 tokens" in turn._record.hold
    assert not turn.follow_ups
    agent.send("and?")
    assert (outputs(agent.agent.messages), agent.usage.tokens) == (["result of a"], 300)


def test_one_woken_turn_that_answers_two_askers_is_drawn_in_the_latest(make_agent):
    gates, stall = Gates(), Stall()
    model = ScriptedModel(call("work", key="a"), "ok", call("work", key="b"), stall, "both")
    agent = make_agent(model, [gates.tool])
    first, second = agent.send("one"), agent.submit("two")
    assert stall.reached.wait(PATIENCE)
    gates.finish("b"), gates.finish("a")
    for task in agent.tasks.values():
        task.result(PATIENCE)
    stall.release.set()
    agent.wait(PATIENCE)
    assert first.follow_ups == second.follow_ups == agent.turns[2:]
    assert first.follow_ups[0]._record.home is second._record


def test_wait_times_out_and_leaves_the_work_alone(make_agent):
    gates = Gates()
    agent = make_agent(ScriptedModel(call("work", key="a"), then="ok"), [gates.tool])
    agent.send("go")
    with pytest.raises(TimeoutError, match="1 pending"):
        agent.wait(0.01)
    gates.finish("a")
    agent.wait(PATIENCE)
    assert outputs(agent.agent.messages) == ["result of a"]


def test_an_agent_with_strands_own_background_tasks_still_works(make_agent):
    model = ScriptedModel(call("six"), then="ok")
    agent = make_agent(model, [tool_async(name="six")(lambda: 6)], background_tasks=True)
    agent.send("go")
    agent.wait(PATIENCE)
    assert outputs(agent.agent.messages) == ["6"]


def test_only_the_user_lets_a_paused_chain_go_on(make_agent):
    def more(messages):
        started = "toolResult" in messages[-1]["content"][0] or outputs(messages[-1:]) == ["other"]
        return "ok" if started else [call("big")] * 3

    big = tool_async(name="big")(lambda: "x" * 1000)
    agent = make_agent(ScriptedModel(then=more), [big], max_chain=2, batch_budget=200)
    agent.send("go")
    agent.wait(PATIENCE)
    assert len(agent.turns) == 1 + 3 + 9
    agent.manager.submit("unrelated", lambda: "other")
    agent.wait(PATIENCE)
    assert len(agent.turns) == 1 + 3 + 9 + 1
    assert "Continue" in agent.turns[-2]._record.actions


def test_a_rate_limit_is_one_failed_attempt(make_agent, quick_retries):
    model = ScriptedModel(then=strands.types.exceptions.ModelThrottledException("slow down"))
    agent = make_agent(model)
    agent.manager.submit("one", lambda: 1)
    with pytest.raises(strands.types.exceptions.ModelThrottledException):
        agent.wait(PATIENCE)
    assert len(model.requests) == 5


def test_when_the_newer_agent_closes_a_managers_work_goes_to_the_older(make_agent):
    older = make_agent(ScriptedModel("ok"), manager=AsyncToolManager())
    make_agent(ScriptedModel(), manager=older.manager).close()
    older.manager.submit("one", lambda: 1)
    older.wait(PATIENCE)
    assert outputs(older.agent.messages) == ["1"]


def test_a_task_fails_when_one_that_it_waits_for_times_out(make_agent):
    inner = Gates(timeout=0.01).tool
    agent = make_agent(ScriptedModel("ok"))
    agent.manager.submit("outer", lambda: inner.start("a").result())
    agent.wait(PATIENCE)
    (report,) = reports(agent.agent.messages)
    assert (report.outcome, report.output) == ("failed", "TimedOut: work timed out after 0.01 s.")
