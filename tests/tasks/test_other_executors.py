"""Any `concurrent.futures.Executor`, and the choice of one."""

import multiprocessing
import os
import pickle
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import pytest
from executor_places import PATIENCE, bars, until

from nbtools import AsyncToolManager, Rows, progress, tool_async


@pytest.fixture
def threads(gates):
    pool = ThreadPoolExecutor(6, "theirs")
    yield pool
    pool.shutdown(wait=False)


def test_an_executor_of_threads_streams_and_stays_open(make_manager, threads, gate):
    manager = make_manager(executor=threads)

    @tool_async(manager)
    def work():
        yield Rows([{"thread": threading.current_thread().name}])
        gate.wait()

    task = work.start()
    until(lambda: len(task.table))
    gate.open()
    assert task.result(PATIENCE)["thread"][0].startswith("theirs")
    manager.shutdown()
    assert threads.submit(abs, -1).result() == 1


@pytest.mark.parametrize(("options", "running"), [({}, 6), ({"max_workers": 4}, 4)])
def test_the_executors_own_size_holds_unless_max_workers_is_given(
    make_manager, threads, gate, options, running
):
    manager = make_manager(executor=threads, **options)
    tasks = [manager.tasks[manager.submit("wait", gate.wait)] for _ in range(7)]
    until(lambda: sum(task.status == "running" for task in tasks) == running)
    tasks.pop().cancel()
    assert sum(task.status == "running" for task in tasks) == running
    gate.open()
    assert [task.result(PATIENCE) for task in tasks] == ["open"] * 6


def test_an_executor_of_processes_gives_every_update_at_the_end(make_manager):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        manager = make_manager(executor=pool)

        @tool_async(manager)
        def work(then=None):
            for number in progress(range(3)):
                yield Rows([{"n": number, "pid": os.getpid()}])
            if then:
                then()

        task = work.start()
        assert task.result(PATIENCE)["n"].tolist() == [0, 1, 2]
        assert task.value["pid"][0] != os.getpid() and bars(task) == [("", 3, 3, 0)]
        for then, error in [
            (lambda: 1 / 0, ZeroDivisionError),
            (threading.Lock(), pickle.PicklingError),
            (lambda: os._exit(1), BrokenProcessPool),
        ]:
            with pytest.raises(error):
                work.start(then).result(PATIENCE)


def test_dasks_executor_runs_equal_calls_twice(make_manager, client):
    draw = tool_async(make_manager(executor=client.get_executor()), name="draw")(lambda: os.urandom(8))
    assert len({task.result(PATIENCE) for task in [draw.start(), draw.start()]}) == 2


def test_an_executor_that_is_shut_down_ends_its_tasks(make_manager, gate):
    pool = ThreadPoolExecutor(1)
    wait = tool_async(make_manager(executor=pool))(gate.wait)
    first, second = wait.start(), wait.start()
    until(lambda: first.status == "running")
    pool.shutdown(wait=False, cancel_futures=True)
    until(lambda: second.status == "cancelled")
    with pytest.raises(RuntimeError, match="after shutdown"):
        wait.start().result(PATIENCE)


@pytest.mark.parametrize(("executor", "error"), [("dask", ValueError), (ThreadPoolExecutor, TypeError)])
def test_an_unknown_executor_lists_the_choices(executor, error):
    with pytest.raises(error, match=r'"thread", "process".*nbtools-agent\[dask\]'):
        AsyncToolManager(executor=executor)
