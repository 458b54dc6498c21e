"""In a real kernel, what a task prints, displays or plots goes to its own card and to no cell."""

import pytest
from kernels import VERSIONS, Kernel

SETUP = """
import asyncio, logging, sys, threading, warnings
from concurrent.futures import ThreadPoolExecutor
from IPython.display import HTML, clear_output
from nbtools import tool_async

logger = logging.getLogger("early")
logger.addHandler(logging.StreamHandler())

def log_of(task):
    task.result(60)
    lines = task._run.call.log.lines()
    texts = (line.shown.bundle.get("text/html", "image") if line.shown else line.text for line in lines)
    return [(line.source, text) for line, text in zip(lines, texts)]
"""


@pytest.fixture(scope="module", params=VERSIONS)
def kernel(request, tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("kernel"), request.param) as kernel:
        kernel.run(SETUP)
        yield kernel


def logged(kernel, body, *, kind="def"):
    """The log of a task that runs `body` while a cell waits for it, which must itself stay silent."""
    cell = kernel.run(f"@tool_async\n{kind} work():\n{body}\ntask = work.start(); log = log_of(task)")
    assert (cell.printed, cell.outputs) == ("", [])
    assert not any(message["msg_type"] == "clear_output" for message in cell.messages)
    return kernel.value("log")


def test_prints_logs_and_warnings_go_to_the_card(kernel):
    log = logged(kernel, "  print('out', flush=True); logger.error('logged'); warnings.warn('warned')")
    assert log[:2] == [["stdout", "out"], ["stderr", "logged"]]
    assert "UserWarning: warned" in log[2][1]


def test_a_coroutines_displays_are_updated_and_cleared_in_the_card(kernel):
    body = "  print('gone'); clear_output(); display(HTML('old'), display_id=True).update(HTML('new'))"
    assert logged(kernel, body, kind="async def") == [["display", "new"]]


def test_threads_and_pools_that_a_task_starts_print_in_its_card(kernel):
    body = """
  global pool
  (thread := threading.Thread(target=print, args=["thread"])).start(); thread.join()
  (pool := ThreadPoolExecutor(1)).submit(print, "pool").result()"""
    assert logged(kernel, body) == [["stdout", "thread"], ["stdout", "pool"]]
    kernel.run("pool.submit(print, 'for a cell', flush=True).result()")
    kernel.until(lambda: any("for a cell" in cell.printed for cell in kernel.cells.values()))


def test_a_thread_that_outlives_its_task_prints_as_usual(kernel):
    body = """
  global later, thread
  later = threading.Event()
  (thread := threading.Thread(target=lambda: later.wait() and print("late", flush=True))).start()"""
    assert logged(kernel, body) == []
    kernel.run("later.set(); thread.join()")
    kernel.until(lambda: any("late" in cell.printed for cell in kernel.cells.values()))


def test_cells_keep_their_own_output_while_a_task_prints(kernel):
    kernel.run("""
turn = threading.Barrier(2)
@tool_async
def chatter():
    turn.wait(); print("task"); turn.wait()
task = chatter.start()""")
    cell = kernel.run("turn.wait(); print('cell'); display('shown'); turn.wait(); None")
    assert (cell.printed, cell.shown) == ("cell\n", "'shown'")
    assert kernel.value("log_of(task)") == [["stdout", "task"]]
    assert kernel.run("%%capture\nprint('hidden')").printed == ""


def test_a_tasks_pyplot_figures_and_a_cells_stay_apart(kernel):
    started = kernel.run("""
turn = threading.Barrier(2)
@tool_async
def plot():
    import matplotlib.pyplot as plt
    plt.plot([1, 2])
    turn.wait(); turn.wait()
    plt.plot([2, 1])
    curves = len(plt.gca().lines)
    plt.show()
    return curves
task = plot.start(); turn.wait(); None""")
    own = kernel.run("import matplotlib.pyplot as plt; plt.plot([3]); print(len(plt.gca().lines))")
    ended = kernel.run("turn.wait(); task.result(60); None")
    assert (len(started.outputs), len(own.outputs), own.printed, len(ended.outputs)) == (0, 1, "1\n", 0)
    assert kernel.value("task.value, log_of(task)") == [2, [["display", "image"]]]


def test_a_task_that_has_ended_lets_go_of_its_figures(kernel):
    body = """
  global figures
  import matplotlib.pyplot as plt, weakref
  figures = [weakref.ref(plt.figure()) for _ in range(3)]"""
    assert logged(kernel, body) == []
    kernel.run("import gc; gc.collect()")
    assert kernel.value("task.status, [figure() is None for figure in figures]") == ["done", [True] * 3]
