"""A worker runs the user's module as the kernel has it."""

import importlib
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from kernels import Kernel

from nbtools import tool_async
from nbtools.tasks.executors.remote import user_modules

SOURCE = """
import functools, os, threading
from {name}_rates import rate

FACTOR, calls, lock = {factor}, [], threading.Lock()

class Scale:
    offset = {factor}

    @staticmethod
    @functools.cache
    def of(x):
        return x * {factor}

def work(x=1):
    with lock:
        calls.append(os.getpid())
    return [FACTOR, Scale.of(x), Scale.offset, rate()]

def count():
    return len(calls)
"""


@pytest.fixture(params=["process", "dask", "pool"])
def run(request, make_manager, tmp_path, monkeypatch):
    """Runs a function on one worker, which stays."""
    monkeypatch.syspath_prepend(tmp_path)
    executor = "process"
    if request.param == "pool":
        executor = ProcessPoolExecutor(1, get_context("spawn"))
        request.addfinalizer(executor.shutdown)
    elif request.param == "dask":
        executor = request.getfixturevalue("client")
        executor.run(lambda path: sys.path.insert(0, path), str(tmp_path))
    manager = make_manager(1, executor=executor)
    return lambda function: manager.tasks[manager.submit("work", function)].result(60)


@pytest.fixture
def write(tmp_path, monkeypatch):
    name = f"mine_{os.urandom(4).hex()}"
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(factor):
        (tmp_path / f"{name}.py").write_text(SOURCE.format(name=name, factor=factor))
        (tmp_path / f"{name}_rates.py").write_text(f"def rate():\n    return {factor}")
        importlib.invalidate_caches()
        return name

    return write


def test_a_worker_follows_reloads_and_assignments_but_not_edits_that_the_kernel_lacks(run, write):
    mine = importlib.import_module(write(1))
    write(20)
    assert run(mine.work) == mine.work() == [1, 1, 1, 1]
    importlib.reload(sys.modules[f"{mine.__name__}_rates"])
    importlib.reload(mine)
    assert run(mine.work) == run(lambda: mine.work()) == mine.work() == [20, 20, 20, 20]
    mine.FACTOR = 7
    assert run(mine.work) == [7, 20, 20, 20]


def test_a_module_that_only_the_worker_imports_is_read_again_after_an_edit(run, write):
    for factor in (1, 20, 300):
        name = write(factor)
        assert run(lambda name=name: importlib.import_module(name).work()) == [factor] * 4


@pytest.mark.parametrize("run", ["process"], indirect=True)
def test_a_worker_keeps_the_state_of_a_module_that_has_not_changed(run, write):
    mine = importlib.import_module(write(1))
    run(mine.work), run(mine.work)
    assert run(mine.count) == 2


def test_the_items_of_a_batch_share_a_snapshot_and_the_next_batch_takes_its_own(
    make_manager, write, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    mine, taken, snapshots = importlib.import_module(write(1)), [], user_modules.snapshots
    monkeypatch.setattr(user_modules, "_SHARED_FOR", 600)
    monkeypatch.setattr(user_modules, "snapshots", lambda *given: taken.append(1) or snapshots(*given))
    work = tool_async(make_manager(1, executor="process"), name="work")(lambda n: mine.work()[0])
    for factor in (2, 3):
        mine.FACTOR = factor
        assert work.map(range(5)).result(60)["result"].tolist() == [factor] * 5
    assert len(taken) == 2


def test_a_process_runs_the_new_code_after_autoreload(tmp_path, write):
    name = write(1)
    with Kernel(tmp_path) as kernel:
        kernel.run("%load_ext autoreload\n%autoreload 2")
        kernel.run(f"from nbtools import *\nfrom {name} import work")
        kernel.run("slow = tool_async(AsyncToolManager(1, executor='process'), name='slow')(lambda: work())")
        assert kernel.value("slow.start().result()") == [1, 1, 1, 1]
        write(20)
        assert kernel.value("slow.start().result()") == [20, 20, 20, 20]
        file = tmp_path / f"{name}.py"
        file.write_text(file.read_text().replace("return [FACTOR,", "return [-FACTOR,"))
        # IPython may patch only the module's function, and leave the old one that a cell has imported.
        assert kernel.value("slow.start().result()") == kernel.value("work()")
        kernel.run(f"from {name} import work")
        assert kernel.value("slow.start().result()") == [-20, 20, 20, 20]


@pytest.mark.parametrize(("retries", "status"), [(1, "failed"), (2, "done")])
def test_retries_cover_an_item_whose_process_was_killed(make_manager, tmp_path, retries, status):
    @tool_async(make_manager(1, executor="process"))
    def fragile(name: str):
        """Raise, then die, then work."""
        with open(tmp_path / name, "a") as attempts:
            attempts.write("x")
            attempt = attempts.tell()
        if attempt == 1:
            raise ValueError("not yet")
        if attempt == 2:
            os.kill(os.getpid(), signal.SIGKILL)

    table = fragile.map(["a"], retries=retries).result(60)
    assert table["status"].tolist() == [status] and (tmp_path / "a").read_text() == "x" * (retries + 1)
