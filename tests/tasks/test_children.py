"""Tools that start other tasks, and wait for them."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conversing import PATIENCE, Gates, until

from nbtools import AsyncToolManager, tool_async


@pytest.mark.parametrize("options", [(2, None), (1, ThreadPoolExecutor), (None, ThreadPoolExecutor)])
def test_parents_that_fill_the_pool_do_not_starve_their_children(options):
    limit, executor = options
    manager = AsyncToolManager(*[limit] if limit else [], executor=executor and executor(2))

    @tool_async(manager)
    def count(depth: int):
        return 1 + count.start(depth - 1).result() if depth else 0

    assert [task.result(PATIENCE) for task in [count.start(3) for _ in range(8)]] == [3] * 8


def test_a_child_that_is_awaited_through_a_coroutine_is_not_starved():
    manager = AsyncToolManager(1)
    child = tool_async(manager, name="child")(lambda: 7)

    @tool_async
    async def between():
        return await child.start()

    assert tool_async(manager, name="parent")(lambda: between.start().result()).start().result(PATIENCE) == 7


def test_a_waiting_parent_lends_its_place_to_no_other_parent_and_to_no_other_pool():
    gates, parents = Gates(manager=AsyncToolManager(1)), AsyncToolManager(2)
    children = {}

    @tool_async(parents)
    def parent(key: str):
        return children.setdefault(key, gates.tool.start(key)).result()

    tasks = [parent.start(key) for key in "abc"]
    until(lambda: len(children) == 2 and all(child._run.is_awaited for child in children.values()))
    until(lambda: any(child.status == "running" for child in children.values()))
    assert sorted(child.status for child in children.values()) == ["queued", "running"]
    assert tasks[2].status == "queued"
    for key in "abc":
        gates.finish(key)
    assert [task.result(PATIENCE) for task in tasks] == [f"result of {key}" for key in "abc"]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_cancel_reaches_the_children_that_are_waited_for_and_no_other_task(asynchronous):
    gates, children, unwound = Gates(manager=AsyncToolManager(4)), [], threading.Event()
    foreign = gates.tool.start("foreign")

    def blocking():
        children.extend(gates.tool.start(key) for key in ("left", "awaited"))
        try:
            with ThreadPoolExecutor() as pool:
                pool.submit(foreign.result)
                children[1].result()
        finally:
            unwound.set()

    async def awaiting():
        children.extend(gates.tool.start(key) for key in ("left", "awaited"))
        try:
            await asyncio.gather(foreign, children[1])
        finally:
            unwound.set()

    parent = tool_async(awaiting if asynchronous else blocking).start()
    until(lambda: children[1:] and children[1]._run.is_awaited and foreign._run.is_awaited)
    parent.cancel()
    until(lambda: children[1].status == "cancelled")
    for key in ("foreign", "left", "awaited"):
        gates.finish(key)
    assert [task.result(PATIENCE) for task in (foreign, children[0])] == [
        "result of foreign",
        "result of left",
    ]
    assert unwound.wait(PATIENCE)
