import asyncio
import subprocess
import sys
import threading

import pytest
from conversing import PATIENCE, Gates, until
from interrupting import interrupt_each_line

from nbtools import AsyncToolManager, Rows, TaskCancelled, ToolRunContext, tool_async
from nbtools.tasks.loop_thread import shared_loop
from nbtools.testing import ScriptedModel


def test_submit_takes_any_keywords_and_on_complete_hears_of_each_end():
    results = []
    manager = AsyncToolManager(1, results.append)
    good = manager.submit("good", lambda tool_name, fn: tool_name + fn, tool_name="a", fn="b")
    bad = manager.submit(tool_name="bad", fn=lambda: 1 / 0)
    manager.shutdown()
    assert [(r.task_id, r.tool_name, r.kwargs, r.result, r.error) for r in results] == [
        (good, "good", {"tool_name": "a", "fn": "b"}, "ab", None),
        (bad, "bad", {}, None, "ZeroDivisionError: division by zero"),
    ]
    assert (list(manager.tasks), manager.pending_count) == ([good, bad], 0)
    with pytest.raises(RuntimeError, match="shut down"):
        manager.submit("late", print)


def test_a_thread_that_never_checks_is_cancelled_at_once_and_gives_up_its_place():
    gates = Gates(manager=AsyncToolManager(1))
    stuck, never, behind = (gates.tool.start(key) for key in ("stuck", "never", "behind"))
    until(lambda: stuck.status == "running")
    assert behind.status == "queued"
    never.cancel()
    stuck.cancel()
    assert stuck.status == "cancelled"
    gates.finish("behind")
    assert behind.result(PATIENCE) == "result of behind"
    gates.finish("stuck")
    with pytest.raises(TaskCancelled):
        stuck.result()
    assert (stuck.value, never._run.call.started) == (None, None)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_timeout_ends_the_task_and_keeps_its_rows(asynchronous):
    cleaned_up = threading.Event()

    def blocking(ctx: ToolRunContext):
        try:
            yield Rows([{"a": 1}])
            until(lambda: ctx.cancelled)
            yield Rows([{"a": 2}])
        finally:
            cleaned_up.set()

    async def awaiting():
        try:
            yield Rows([{"a": 1}])
            await asyncio.Event().wait()
        finally:
            cleaned_up.set()

    # No timeout can strike while its loop is held.
    shared_loop("timeouts").call_soon_threadsafe((has_a_row := threading.Event()).wait, PATIENCE)
    task = tool_async(timeout=0.01)(awaiting if asynchronous else blocking).start()
    until(lambda: len(task.table))
    has_a_row.set()
    with pytest.raises(TimeoutError, match=r"timed out after 0\.01 s"):
        task.result(PATIENCE)
    assert cleaned_up.wait(PATIENCE)
    assert (task.status, task.table["a"].tolist()) == ("cancelled", [1])


def test_a_timeout_of_result_leaves_the_task_running():
    gates = Gates()
    task = gates.tool.start("a")
    with pytest.raises(TimeoutError, match="still"):
        task.result(0.01)
    gates.finish("a")
    assert task.result(PATIENCE) == "result of a"


def test_past_ten_thousand_pending_tasks_a_submit_is_refused():
    manager, release = AsyncToolManager(1), threading.Event()
    for _ in range(10_000):
        manager.submit("wait", lambda: release.wait())
    with pytest.raises(RuntimeError, match="10,000 tasks are pending"):
        manager.submit("one more", print)
    release.set()
    manager.shutdown()
    assert {task.status for task in manager.tasks.values()} == {"done"}


def test_the_traceback_begins_in_the_users_own_code():
    @tool_async
    def broken():
        yield 1
        raise KeyError("year")

    task = broken.start()
    until(lambda: task.status == "failed")
    frames = [line for line in task._run.call.traceback.splitlines() if line.startswith("  File")]
    assert [frame.rpartition(" ")[2] for frame in frames] == ["broken"]


def test_neither_close_nor_the_exit_after_it_waits_for_a_worker():
    script = """
import threading, strands
from nbtools import AsyncAgent, tool_async
from nbtools.testing import ScriptedModel, call

started = threading.Semaphore(0)
def hang():
    started.release()
    threading.Event().wait()

background, plain = tool_async(name="background")(hang), strands.tool(name="plain")(hang)
model = ScriptedModel(call("background"), call("plain"))
agent = AsyncAgent(model=model, tools=[background, plain], show=False)
turn = agent.submit("go")
started.acquire(), started.acquire()
agent.close()
print(turn.status, turn.tasks[0].status)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=PATIENCE)
    assert (done.stdout, done.stderr) == ("cancelled cancelled\n", "")


@pytest.mark.parametrize("action", ["submit", "cancel"])
def test_an_interrupt_at_any_line_loses_no_task_and_no_place(make_agent, action):
    manager, release, held = AsyncToolManager(1), threading.Event(), []
    agent = make_agent(ScriptedModel(then="Heard."), manager=manager)

    def before():
        release.clear()
        if action == "cancel":
            held.append(manager.tasks[manager.submit("held", lambda: release.wait())])

    def act():
        held[-1].cancel() if held else manager.submit("quick", lambda: 1)

    def after():
        release.set()
        until(lambda: not manager.pending_count)

    assert interrupt_each_line(act, "nbtools/tasks", before=before, after=after) > 10
    assert manager.tasks[manager.submit("last", lambda: 2)].result(PATIENCE) == 2
    agent.wait(PATIENCE)
    assert set(agent.tasks) == set(manager.tasks)
