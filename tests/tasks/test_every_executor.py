"""One suite for updates, cancellation and delivery, on threads, in processes and on Dask."""

import asyncio
import itertools
import threading
from dataclasses import dataclass

import pandas as pd
import pytest
from executor_places import PATIENCE, bars, log, until

from nbtools import (
    AsyncToolManager,
    Part,
    Progress,
    Rows,
    TaskCancelled,
    ToolRunContext,
    progress,
    tool,
    tool_async,
)
from nbtools.events import TaskFinished, ToolChunk, ToolPartial
from nbtools.testing import ScriptedModel, call


@pytest.fixture(scope="module", params=["thread", "process", "dask"])
def executor(request):
    return request.getfixturevalue("client") if request.param == "dask" else request.param


@pytest.fixture(scope="module")
def manager(executor):
    manager = AsyncToolManager(2, executor=executor)
    yield manager
    for task in manager.tasks.values():
        task.cancel()
    manager.shutdown()


@pytest.fixture
def ask(make_agent, manager):
    """Has an agent make these calls, and gives it with every event that it has and will have."""

    def ask(tools, *calls):
        agent, events = (
            make_agent(ScriptedModel(list(calls), "Started.", then="Noted."), tools, manager=manager),
            [],
        )
        agent.subscribe(events.append)
        return agent, agent.send("Go."), events

    return ask


def told(agent):
    messages = (message for message in agent.agent.messages if message["role"] == "user")
    return "\n".join(block.get("text", "") for message in messages for block in message["content"])


def test_a_closure_gives_its_real_result(manager):
    @dataclass
    class Answer:
        number: int

    offset = 40

    @tool_async(manager)
    def add(number):
        return Answer(number + offset)

    assert add.start(2).result(PATIENCE) == Answer(42)


def test_updates_show_while_the_task_runs(manager, gate):
    @tool_async(manager)
    def work(ctx: ToolRunContext):
        yield Rows([{"n": 1}, {"n": 2}])
        yield "half"
        ctx.send_chunk("a line")
        for done in range(8):
            yield Progress(done, 10, "steps")
        for item in progress("abc", label="letters"):
            if item == "c":
                gate.wait()
        yield Rows(pd.DataFrame({"n": [3]}))

    task = work.start()
    until(lambda: sorted(bars(task)) == [("letters", 2, 3, 0), ("steps", 7, 10, 0)])
    assert (task.status, task._run.call.partial, log(task)) == ("running", "half", ["a line"])
    assert task.table["n"].tolist() == [1, 2]
    gate.open()
    assert task.result(PATIENCE)["n"].tolist() == [1, 2, 3]
    assert ("letters", 3, 3, 0) in bars(task)


def test_listeners_get_every_update_in_order_before_the_result(ask):
    @tool_async
    def count(ctx: ToolRunContext, name: str):
        for number in range(500):
            ctx.send_partial((name, number))
            ctx.send_chunk([Part(text=str(number)), "."])
        return name

    agent, turn, events = ask([count], call("count", name="a"), call("count", name="b"))
    agent.wait(PATIENCE)
    for task in turn.tasks:
        ref = task._run.call.ref
        heard = [
            event.output if isinstance(event, ToolPartial) else event.parts
            for event in events[: events.index(TaskFinished(task))]
            if isinstance(event, ToolPartial | ToolChunk) and event.ref == ref
        ]
        sent = ([(task.value, n), [Part(text=str(n)), Part(text=".")]] for n in range(500))
        assert heard == list(itertools.chain.from_iterable(sent))
    assert {task.value for task in turn.tasks} == {"a", "b"}


def test_rows_are_kept_exactly_as_they_were_when_sent(manager):
    frame = pd.DataFrame(
        {
            "big": [2**63 - 1, 1],
            "when": pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo"),
            "kind": pd.Categorical(["a", "b"]),
        }
    )

    @tool_async(manager)
    def send():
        mine = frame.copy()
        yield Rows(mine)
        mine["big"] = 0

    pd.testing.assert_frame_equal(send.start().result(PATIENCE), frame)


def test_nested_loops_end_with_exact_bars(manager):
    @tool_async(manager)
    def grid():
        return sum(1 for _ in progress(range(300), label="rows") for _ in progress(range(7), label="cells"))

    task = grid.start()
    assert task.result(PATIENCE) == 2100
    assert bars(task) == [("rows", 300, 300, 0), ("cells", 7, 7, 1)]


def test_a_tqdm_bar_is_drawn_in_the_card(manager, gate):
    @tool_async(manager)
    def train():
        from tqdm.auto import tqdm

        for epoch in tqdm(range(5), desc="epochs"):
            if epoch == 3:
                gate.wait()

    task = train.start()
    until(lambda: bars(task) == [("epochs", 3, 5, 0)])
    gate.open()
    task.result(PATIENCE)
    assert (bars(task), log(task)) == ([("epochs", 5, 5, 0)], [])


def test_a_failure_keeps_its_type_its_rows_and_the_users_frames(ask):
    @tool_async
    def broken():
        yield Rows([{"n": 1}])
        raise KeyError("year")

    agent, turn, _ = ask([broken], call("broken"))
    agent.wait(PATIENCE)
    [task] = turn.tasks
    assert (task.status, type(task.error), len(task.table)) == ("failed", KeyError, 1)
    assert task._run.call.traceback.splitlines()[1].endswith("in broken")
    assert task._run.call.traceback.count('raise KeyError("year")') == 1
    assert told(agent).count("KeyError: 'year'") == 1


def test_sys_exit_fails_only_its_own_task(manager):
    @tool_async(manager)
    def leave(code):
        if code:
            raise SystemExit(code)
        return "stayed"

    with pytest.raises(SystemExit):
        leave.start(3).result(PATIENCE)
    assert leave.start(0).result(PATIENCE) == "stayed"


def test_cancel_unwinds_the_tool_keeps_its_rows_and_spares_a_sibling(manager, gates):
    unwound, finish = gates("unwound"), gates("finish")

    @tool_async(manager)
    def endless():
        try:
            yield Rows([{"n": 1}])
            for _ in progress(itertools.count()):
                pass
        except TaskCancelled:
            unwound.open()
            raise

    @tool_async(manager)
    def sibling():
        return finish.wait()

    task, other = endless.start(), sibling.start()
    until(lambda: len(task.table) and other.status == "running")
    assert task.cancel()
    assert (task.status, len(task.table)) == ("cancelled", 1)
    unwound.wait()
    finish.open("unharmed")
    assert other.result(PATIENCE) == "unharmed"


def test_a_timeout_is_seen_by_the_tool_and_told_once(ask, gate):
    @tool_async(timeout=0.1)
    def slow(ctx: ToolRunContext):
        until(lambda: ctx.cancelled)
        gate.open()
        return "too late"

    agent, turn, _ = ask([slow], call("slow"))
    agent.wait(PATIENCE)
    gate.wait()
    assert isinstance(turn.tasks[0].error, TimeoutError)
    assert told(agent).count("timed out after 0.1 s") == 1 and "too late" not in told(agent)


def test_tools_that_never_check_do_not_starve_the_pool(manager, gates):
    never, ran = gates("never"), gates("ran")

    @tool_async(manager)
    def wait_at(gate, mark=None):
        if mark:
            mark.open()
        return gate.wait()

    stuck = [wait_at.start(never), wait_at.start(never)]
    until(lambda: all(task.status == "running" for task in stuck))
    queued = wait_at.start(never, ran)
    assert queued.status == "queued"
    for task in [queued, *stuck]:
        task.cancel()
    assert manager.tasks[manager.submit("next", lambda: "free")].result(PATIENCE) == "free"
    assert not ran.is_open


def test_every_result_reaches_the_model_once(ask):
    @tool_async
    def square(number: int):
        return f"[{number} squared is {number**2}]"

    agent, turn, _ = ask([square], *(call("square", number=n) for n in range(20)))
    agent.wait(PATIENCE)
    assert [told(agent).count(f"[{n} squared is {n**2}]") for n in range(20)] == [1] * 20
    assert turn.follow_ups


def test_notify_wakes_the_agent_while_the_task_goes_on(ask, gate):
    @tool_async
    def train(ctx: ToolRunContext):
        ctx.notify("The loss is rising.")
        gate.wait()

    agent, turn, _ = ask([train], call("train"))
    until(lambda: "The loss is rising." in told(agent))
    assert turn.tasks[0].status == "running"
    gate.open()
    agent.wait(PATIENCE)


def test_a_turn_waits_for_a_foreground_tool_on_the_manager(ask, manager):
    @tool(manager)
    def quick():
        yield "working"
        return 7

    _, turn, events = ask([quick], call("quick"))
    assert turn.value == 7
    assert [event.output for event in events if isinstance(event, ToolPartial)] == ["working"]


def test_a_tool_may_call_another_tool(manager):
    @tool_async(manager)
    def inner(number):
        return number + 1

    @tool_async(manager)
    def outer():
        return inner(1)

    assert outer.start().result(PATIENCE) == 2


def test_close_stops_the_agents_tasks(ask, gate):
    @tool_async
    def endless():
        try:
            while True:
                yield Progress(1)
        finally:
            gate.open()

    agent, turn, _ = ask([endless], call("endless"))
    until(lambda: bars(turn.tasks[0]))
    agent.close()
    gate.wait()
    assert turn.tasks[0].status == "cancelled"


def test_a_thousand_coroutines_wait_at_once_without_a_thread_each(manager):
    everyone, threads = asyncio.Barrier(1000), []

    @tool_async(manager)
    async def meet():
        return await everyone.wait()

    @tool_async(manager)
    async def last():
        threads.append(threading.active_count())
        return await everyone.wait()

    before = threading.active_count()
    tasks = [*(meet.start() for _ in range(999)), last.start()]
    assert sorted(task.result(PATIENCE) for task in tasks) == list(range(1000))
    assert threads[0] < before + 5
