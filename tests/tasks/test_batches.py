"""`map`, with no agent."""

import asyncio
import itertools
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pandas as pd
import polars as pl
import pydantic
import pytest
from executor_places import PATIENCE, log, until

from nbtools import Batch, Metrics, Rows, Task, ToolRunContext, progress, tool_async
from nbtools.host import current_host
from nbtools.tasks import scheduler
from nbtools.tasks.task import run_of


@pytest.fixture(params=["thread", "process", "dask", "pool"])
def manager(request, make_manager):
    if request.param == "pool":
        with ThreadPoolExecutor(4) as pool:
            yield make_manager(executor=pool)
    elif request.param == "dask":
        yield make_manager(executor=request.getfixturevalue("client"))
    else:
        yield make_manager(2, executor=request.param)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses that the user is asked about."""
    monkeypatch.setattr(current_host(), "ask", (asked := []).append)
    return asked


@tool_async
def double(x):
    return 2 * x


def statuses(batch):
    return batch.table["status"].tolist()


def test_a_sweep_has_a_row_for_each_item_wherever_it_runs(manager):
    @tool_async(manager)
    def fit(context: ToolRunContext, rate, width, epochs):
        print("width", width)
        for epoch in progress(range(epochs)):
            yield Metrics(step=epoch, accuracy=rate * epoch)
        if width < 0:
            raise ValueError("Too narrow.")
        return {"size": width}

    grid = pd.DataFrame(
        {"rate": [0.1, 0.9, 0.3], "width": [8, -1, 2**60 + 1], "note": list("abc")}, [7, 0, 7]
    )
    runs = fit.map(grid, fixed={"epochs": 3})
    table = runs.result(PATIENCE)
    assert list(table) == ["rate", "width", "note", "status", "accuracy", "size", "result", "error"]
    pd.testing.assert_frame_equal(table[list(grid)], grid)
    pd.testing.assert_frame_equal(table, runs.table)
    assert (statuses(runs), table["error"].iloc[1]) == (["done", "failed", "done"], "ValueError: Too narrow.")
    assert table["size"].dropna().tolist() == [8, 2**60 + 1]
    assert runs.best("accuracy").value == {"size": 2**60 + 1}
    assert runs.best("accuracy", mode="min").arguments == {"rate": 0.1, "width": 8, "epochs": 3}
    assert isinstance(runs[1].error, ValueError) and len(runs[-1].metrics) == 3 and len(runs.metrics) == 9
    assert isinstance(runs, Batch) and isinstance(runs, Task) and list(manager.tasks.values()) == [runs]


def test_retries_start_an_item_afresh(manager, tmp_path):
    @tool_async(manager)
    def flaky(failures, /, folder):
        yield Rows([{"n": 1}])
        (folder / f"{failures}-{len(list(folder.glob(f'{failures}-*')))}").touch()
        if len(list(folder.glob(f"{failures}-*"))) <= failures:
            raise OSError("Busy.")

    batch = flaky.map([0, 2, 3], fixed={"folder": tmp_path}, retries=2)
    batch.result(PATIENCE)
    assert (statuses(batch), len(batch[1].value)) == (["done", "done", "failed"], 1)
    assert log(batch[1])[0] == "Attempt 2 failed. OSError: Busy."
    again = batch.retry()
    again.result(PATIENCE)
    assert (statuses(again), statuses(batch)[2], len(list(tmp_path.iterdir()))) == (["done"] * 3, "failed", 8)


def test_cancel_reaches_every_item_and_keeps_what_is_done(manager, gate):
    @tool_async(manager)
    def work(n):
        return n if n < 2 else gate.wait()

    batch = work.map(range(30), concurrency=2)
    until(lambda: statuses(batch)[:4] == ["done", "done", "running", "running"])
    assert batch[20].cancel() and batch[2].cancel()
    until(lambda: batch[4].status == "running")
    assert batch.cancel()
    assert statuses(batch) == ["done"] * 2 + ["cancelled"] * 28 and batch[1].value == 1
    gate.open()
    assert set(batch.retry().result(PATIENCE)["status"]) == {"done"}


def plain(x):
    return x + 1


def generator(x):
    yield x + 1


async def coroutine(x):
    return x + 1


async def async_generator(x):
    yield x + 1


@pytest.mark.parametrize("function", [plain, generator, coroutine, async_generator])
def test_every_kind_of_function_is_free_of_the_limit_on_pending_tasks(function, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_PENDING", len(scheduler.default_scheduler.pending) + 1)
    assert tool_async(function).map(iter(range(300))).result(PATIENCE)["result"].tolist() == list(
        range(1, 301)
    )


@pytest.mark.parametrize(("workers", "concurrency", "expected"), [(3, None, 3), (2, 7, 7), (5, 1, 1)])
@pytest.mark.parametrize("is_async", [False, True])
def test_concurrency_binds_functions_and_coroutines(make_manager, workers, concurrency, expected, is_async):
    barrier, inside, seen = threading.Barrier(expected, timeout=PATIENCE), set(), []

    def meet(n):
        inside.add(n)
        barrier.wait()
        seen.append(len(inside))
        inside.remove(n)

    async def meet_async(n):
        await asyncio.to_thread(meet, n)

    work = tool_async(make_manager(workers))(meet_async if is_async else meet)
    work.map(range(3 * expected), concurrency=concurrency).result(PATIENCE)
    assert (max(seen), len(seen)) == (expected, 3 * expected)


def test_an_explicit_max_workers_that_coroutines_pass_is_warned_of_once(make_manager, caplog):
    @tool_async(make_manager(2))
    async def fetch():
        await asyncio.Event().wait()

    for count in range(1, 6):
        fetch.start()
        assert caplog.text.count("does not limit async tools") == (count > 2)


def test_an_endless_iterator_is_read_only_a_little_ahead(gate):
    numbers = itertools.count()
    batch = tool_async(name="wait")(lambda n: gate.wait()).map(numbers, concurrency=2)
    until(lambda: statuses(batch)[:2] == ["running"] * 2)
    batch.cancel()
    assert len(batch) == len(batch.table) <= next(numbers) <= 5


def test_an_iterator_that_raises_fails_the_batch_after_the_items_it_gave():
    def items():
        row = {}
        for row["x"] in range(3):
            yield row
        raise OSError("The file has gone.")

    batch = double.map(items())
    with pytest.raises(OSError, match="has gone"):
        batch.result(PATIENCE)
    assert batch.table["result"].tolist() == [0, 2, 4]
    with pytest.raises(OSError, match="has gone"):
        (again := batch.retry()).result(PATIENCE)
    assert (again.status, statuses(again)) == ("failed", ["done"] * 3)


def test_the_timeout_is_for_each_item(gate):
    batch = tool_async(name="wait", timeout=0.5)(lambda n: n and gate.wait()).map([1, 0, 1, 0], concurrency=1)
    batch.result(PATIENCE)
    assert statuses(batch) == ["cancelled", "done"] * 2 and isinstance(batch[2].error, TimeoutError)


def test_a_tool_may_wait_for_a_batch_on_its_own_single_worker(make_manager):
    manager = make_manager(1)
    inner = tool_async(manager)(plain)
    outer = tool_async(manager, name="outer")(lambda: inner.map(range(5)).result()["result"].sum())
    assert outer.start().result(PATIENCE) == 15


@pytest.mark.parametrize(
    "items",
    [
        pd.Series([1, 2], ["a", "b"]),
        pl.DataFrame({"x": [1, 2]}),
        pl.Series([1, 2]),
        ({"x": 1}, 2),
        {1: 0, 2: 0}.keys(),
    ],
)
def test_items_come_in_many_forms(items):
    table = double.map(items).result(PATIENCE)
    assert (table["x"].tolist(), table["result"].tolist()) == ([1, 2], [2, 4])
    assert table.index.tolist() == (["a", "b"] if isinstance(items, pd.Series) else [0, 1])


@pytest.mark.parametrize(
    ("items", "options", "words"),
    [
        (pd.DataFrame({"X ": [1]}), {}, "needs 'x', but the frame's columns are 'X '"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), {}, "two columns named 'x'"),
        ([{"y": 1}], {}, "has 'y', but double takes 'x'"),
        ([{"x": 1}], {"fixed": {"x": 2}}, "both in the items and in fixed"),
        ([1], {"fixed": {"y": 2}}, "unexpected keyword argument 'y'"),
        ("abc", {}, "not a single str"),
        ({"x": [1]}, {}, "not one dict"),
        ([1], {"concurrency": 0}, "concurrency is a whole number"),
        ([1], {"retries": -1}, "retries is a whole number"),
    ],
)
def test_bad_input_is_refused_at_once(items, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        double.map(items, **options)


@pytest.mark.parametrize("items", [[], iter([]), pd.DataFrame({"x": []})])
def test_an_empty_input_is_done_at_once_and_says_so(items):
    batch = double.map(items)
    assert (batch.status, list(batch.value), len(batch.value)) == (
        "done",
        ["x", "status", "result", "error"],
        0,
    )
    assert "no items" in run_of(batch).call.notes[0]


@dataclass
class Plain:
    status: int
    result: int


class Checked(pydantic.BaseModel):
    status: int
    result: int


@pytest.mark.parametrize("kind", [dict, Plain, Checked])
def test_names_that_collide_lose_nothing(kind):
    @tool_async
    def work(status):
        yield Metrics(error=status)
        return kind(status=200, result=5)

    batch = work.map(pd.DataFrame({"status": [2, 1], "status_item": [3, 3], "error": [4, 4]}))
    assert batch.result(PATIENCE).iloc[0].dropna().to_dict() == {
        "status_item_item": 2,
        "status_item": 3,
        "error_item": 4,
        "status": "done",
        "error_metric": 2,
        "status_result": 200,
        "result_result": 5,
        "result": kind(status=200, result=5),
    }
    assert batch.best("error", mode="min") is batch[1]


def test_first_items_that_fail_alike_pause_the_batch_until_continue(pauses):
    calls = []
    batch = tool_async(name="look")(lambda n: calls.append(n) or {}[n]).map(range(200), concurrency=1)
    pause = until(lambda: pauses and pauses[0])
    assert (batch.status, len(calls)) == ("running", 10) and "KeyError: 0" in pause.reason
    pause.actions["Continue"]()
    assert (batch.result(PATIENCE)["status"] == "failed").sum() == 200 and len(pauses) == 1


def test_a_pause_that_nobody_can_continue_fails_the_batch_and_keeps_its_rows():
    batch = tool_async(name="look")(lambda n: {}[n]).map(range(200), concurrency=1)
    with pytest.raises(RuntimeError, match="first 10 items all failed"):
        batch.result(PATIENCE)
    assert statuses(batch) == ["failed"] * 10 + ["cancelled"] * 190


def test_quick_failures_beside_a_slow_success_do_not_pause(gate):
    batch = tool_async(name="look")(lambda n: {}[n] if n else gate.wait()).map(range(50))
    until(lambda: statuses(batch).count("failed") == 49)
    gate.open()
    assert len(batch.result(PATIENCE)) == 50


def test_the_retry_button_runs_the_same_batch_again():
    broken = {1}
    batch = tool_async(name="work")(lambda n: 1 / (n not in broken)).map(range(3))
    batch.result(PATIENCE)
    broken.clear()
    call = run_of(batch).call
    call.actions["Retry"]()
    assert batch.result(PATIENCE)["status"].tolist() == call.table.frame()["status"].tolist() == ["done"] * 3
    assert (call.actions, +call.items.counts) == ({}, {"done": 3})


def test_an_item_that_kills_its_dask_worker_at_once_is_known_to_have_run_again(client, make_manager, gate):
    @tool_async(make_manager(executor=client))
    def fragile(n):
        if not gate.is_open:
            gate.open()
            os._exit(1)
        return n

    batch = fragile.map([7])
    assert batch.result(PATIENCE)["result"].tolist() == [7]
    assert "Dask ran its work again" in run_of(batch).call.notes[0]
    client.wait_for_workers(2, PATIENCE)


def test_each_item_has_one_row_when_a_dask_worker_is_killed(client, make_manager, gate):
    @tool_async(make_manager(executor=client))
    def work(n, ballast):
        if n == 30 and not gate.is_open:
            gate.open()
            os.kill(os.getpid(), signal.SIGKILL)
        return n

    table = work.map(range(100), fixed={"ballast": bytes(100_000)}).result(PATIENCE)
    assert table["result"].tolist() == list(range(100))
    client.wait_for_workers(2, PATIENCE)
