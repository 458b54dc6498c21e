import asyncio
import threading

import pandas as pd
import pytest
from conversing import PATIENCE, until

from nbtools import Part, Progress, Rows, TaskCancelled, ToolRunContext, progress, tool, tool_async


def function(n: int, ctx: ToolRunContext):
    ctx.send_chunk("a")
    return n


def generator(ctx: ToolRunContext, n: int):
    ctx.send_chunk("a")
    yield "first"
    yield n
    yield Progress(1, 1)


async def coroutine(n: int, *, ctx: "ToolRunContext"):
    await asyncio.sleep(0)
    ctx.send_chunk("a")
    return n


async def async_generator(n: int, ctx: ToolRunContext | None = None):
    ctx.send_chunk("a")
    yield n
    yield Progress(1, 1)


@pytest.mark.parametrize("decorator", [tool, tool_async, tool(), tool_async(timeout=PATIENCE)])
@pytest.mark.parametrize("kind", [function, generator, coroutine, async_generator])
def test_every_kind_of_function_can_be_called_started_and_read_for_chunks(decorator, kind):
    decorated = decorator(kind)
    assert decorated(7) == decorated(n=7) == 7
    task = decorated.start(7)
    assert task.result(PATIENCE) == 7
    assert (task.status, task.name, task.arguments) == ("done", kind.__name__, {"n": 7})
    assert list(decorated.chunks(7)) == [Part(text="a")]


def test_an_async_tool_can_be_called_and_awaited_where_a_loop_is_running():
    async def main():
        return tool(coroutine)(1), await tool(coroutine).start(2)

    assert asyncio.run(main()) == (1, 2)


def test_a_return_value_beats_the_last_yield():
    @tool
    def both():
        yield Rows([{"a": 1}])
        return 0

    assert both() == 0


def test_rows_make_the_whole_table_as_they_were_when_sent():
    @tool_async
    def rows():
        batch = [{"a": 1}]
        yield Rows(batch)
        batch[0]["a"] = 2
        yield Rows(batch)
        yield Progress(2, 2)

    for table in (rows(), rows.start().result(PATIENCE)):
        pd.testing.assert_frame_equal(table, pd.DataFrame({"a": [1, 2]}))


def test_chunks_yields_parts_only_as_they_come_and_then_raises_the_tools_error():
    seen = threading.Event()

    @tool
    def mixed(ctx: ToolRunContext):
        ctx.send_partial("not a chunk")
        ctx.send_chunk(["a", Part(data=b"b", media_type="image/png")])
        assert seen.wait(PATIENCE)
        raise KeyError("late")

    parts = mixed.chunks()
    assert [next(parts), next(parts)] == [Part(text="a"), Part(data=b"b", media_type="image/png")]
    seen.set()
    with pytest.raises(KeyError, match="late"):
        next(parts)


@pytest.mark.parametrize(("wrong", "name"), [(3, "int"), ({"text": "a"}, "dict"), (["a", None], "NoneType")])
def test_a_wrong_chunk_is_named_even_with_no_listener(wrong, name):
    with pytest.raises(TypeError, match=f"not {name}"):
        ToolRunContext().send_chunk(wrong)


def test_progress_outside_a_tool_just_iterates():
    assert list(progress(iter("abc"))) == ["a", "b", "c"]


def test_progress_counts_exactly_at_any_depth():
    at, go_on = threading.Event(), threading.Event()

    def inner():
        for number in progress(iter(range(100_000)), label="inner"):
            if number == 54_321:
                at.set()
                assert go_on.wait(PATIENCE)

    @tool_async
    def outer():
        for _ in progress("ab", label="outer"):
            inner()

    task = outer.start()

    def bars():
        return [(bar.label, bar.done, bar.total, bar.depth) for bar in task._run.call.bars.values()]

    assert at.wait(PATIENCE)
    assert bars() == [("outer", 0, 2, 0), ("inner", 54_321, None, 1)]
    go_on.set()
    task.result(PATIENCE)
    assert bars() == [("outer", 2, 2, 0), ("inner", 100_000, 100_000, 1)]


def test_a_cancel_raises_at_the_very_next_item_and_passes_except_exception():
    at, go_on, seen = threading.Event(), threading.Event(), []

    @tool_async
    def loop(ctx: ToolRunContext):
        try:
            for number in progress(range(10**9)):
                if number == 50_000:
                    at.set()
                    assert go_on.wait(PATIENCE)
        except Exception:
            seen.append("swallowed")
        except TaskCancelled:
            seen.append((number, ctx.cancelled))

    task = loop.start()
    assert at.wait(PATIENCE)
    assert task.cancel()
    go_on.set()
    until(lambda: seen)
    assert seen == [(50_000, True)]


@pytest.mark.parametrize(
    ("update", "bar"),
    [({"percent": 40}, (40, 100)), ({"current": 2, "total": 5}, (2, 5)), ({"total": 5, "done": "yes"}, None)],
)
def test_a_dict_that_reads_as_progress_is_a_bar(update, bar):
    task = tool_async(name="send")(lambda: (yield update)).start()
    task.result(PATIENCE)
    assert next(((b.done, b.total) for b in task._run.call.bars.values()), None) == bar


def test_a_method_can_be_a_tool():
    class Shop:
        price = 3

        @tool
        def cost(self, count: int):
            return self.price * count

    assert Shop().cost(2) == 6
    assert list(Shop().cost.tool_spec["inputSchema"]["json"]["properties"]) == ["count"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tool_async("search"), "by keyword"),
        (lambda: tool_async(timeout=0), "above 0"),
        (lambda: tool(lambda: 1), "name="),
        (lambda: tool(function).start(), "missing a required argument: 'n'"),
    ],
)
def test_a_mistake_in_making_or_starting_a_tool_is_named_at_once(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
