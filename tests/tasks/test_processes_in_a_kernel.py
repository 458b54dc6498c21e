"""Worker processes under a real kernel: cells' code and output, interrupts, restarts and kills."""

import os
import signal
import sys

import pytest
from executor_places import is_gone, until
from kernels import VERSIONS, Kernel

SETUP = """
import os, time
from nbtools import AsyncToolManager, tool_async
manager = AsyncToolManager(executor="process")

def until(condition):
    while not (value := condition()):
        time.sleep(0.01)
    return value
"""


@pytest.fixture(scope="module", params=VERSIONS)
def kernel(request, tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("kernel"), request.param) as kernel:
        kernel.run(SETUP)
        yield kernel


def test_what_a_worker_prints_and_displays_goes_to_its_card_alone(kernel):
    cell = kernel.run("""
from IPython.display import HTML

@tool_async(manager)
def noisy():
    import logging, matplotlib.pyplot as plt
    print("printed")
    logging.getLogger("mine").warning("logged")
    display(HTML("<b>shown</b>"))
    plt.plot([1, 2])
    plt.show()
    os.system("echo from a program")
    yield plt.figure()

task = noisy.start()
task.result();
""")
    lines = kernel.value(
        "[line.text or min(set(line.shown.bundle) - {'text/plain'}) for line in task._run.call.log.lines()]"
    )
    assert sorted(lines) == ["from a program", "image/png", "logged", "printed", "text/html"]
    assert (cell.printed, cell.outputs) == ("", [])
    assert kernel.value("__import__('matplotlib.pyplot').pyplot.get_fignums()") == []


def test_decorated_functions_from_cells_work_in_a_worker(kernel):
    kernel.run("""
import contextlib, functools

@functools.lru_cache(maxsize=50)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

@functools.singledispatch
def size(value):
    return 1

@size.register
def _(value: list):
    return sum(map(size, value))

@contextlib.contextmanager
def five():
    yield 5

class Shape:
    @functools.cached_property
    def area(self):
        return self.side() ** 2

    @functools.cache
    def side(self):
        return 3

    @functools.singledispatchmethod
    def scaled(self, by):
        return self.area * by

@tool_async(manager)
@functools.cache
def work():
    with five() as entered:
        return fibonacci(80), fibonacci.cache_info().maxsize, size([1, [2, 3]]), entered, Shape().scaled(2)
""")
    assert kernel.value("work.start().result()") == [23416728348467685, 50, 3, 5, 18]


def test_a_workers_thread_that_outlives_its_task_prints_as_usual(kernel, gate):
    kernel.run(f"""
@tool_async(manager)
def work():
    import threading
    opened = lambda: os.path.exists({str(gate.path)!r})
    threading.Thread(target=lambda: until(opened) and print("afterwards")).start()

work.start().result()
""")
    gate.open()
    kernel.until(lambda: any("afterwards" in cell.printed for cell in kernel.cells.values()))


def test_a_traceback_shows_the_lines_of_the_cell(kernel):
    kernel.run("@tool_async(manager)\ndef broken(year):\n    return {}[year]")
    cell = kernel.fail("task = broken.start(2013); task.result()")
    assert cell.error == "KeyError: 2013"
    assert "return {}[year]" in kernel.value("task._run.call.traceback")


def test_tqdm_from_a_cell_draws_no_widget_of_its_own_inside_a_task(kernel):
    cell = kernel.run("""
from tqdm.auto import tqdm

def loop():
    return sum(tqdm(range(4), desc="inside"))

tasks = [tool_async(loop).start(), tool_async(manager)(loop).start()]
[task.result() for task in tasks];
""")
    drawn = "[([bar.done for bar in t._run.call.bars.values()], len(t._run.call.log.lines())) for t in tasks]"
    assert kernel.value(drawn) == [[[4], 0]] * 2
    assert not [message for message in cell.messages if message["msg_type"] in ("comm_open", "stream")]
    assert "application/vnd.jupyter.widget-view+json" in kernel.run("loop();").outputs[0]["data"]


def test_an_interrupt_spares_the_workers(kernel, gate):
    kernel.run(f"""
@tool_async(manager)
def patient():
    return until(lambda: os.path.exists({str(gate.path)!r}))

task = patient.start()
until(lambda: task.status == "running")
""")
    cell = kernel.queue("print('asleep', flush=True); time.sleep(600)")
    kernel.until(lambda: cell.printed)
    kernel.manager.interrupt_kernel()
    kernel.finish(cell)
    gate.open()
    assert kernel.value("task.result()") is True


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere a worker needs the GIL to end itself.")
@pytest.mark.parametrize("ending", ["restart", "kill"])
def test_no_process_outlives_the_kernel(tmp_path, ending):
    import psutil

    with Kernel(tmp_path) as kernel:
        kernel.run(
            SETUP
            + """
def stuck():
    import subprocess
    subprocess.Popen(["sleep", "600"])
    yield "stuck"
    sum(range(10**15))

task = manager.tasks[manager.submit("stuck", stuck)]
until(lambda: task._run.call.partial)
manager.tasks[manager.submit("idle", os.getpid)].result()
"""
        )
        pid = kernel.value("os.getpid()")
        family = [child.pid for child in psutil.Process(pid).children(recursive=True)]
        assert len(family) == 3
        if ending == "kill":
            os.kill(pid, signal.SIGKILL)
        else:
            kernel.manager.restart_kernel()
        until(lambda: all(map(is_gone, family)))
