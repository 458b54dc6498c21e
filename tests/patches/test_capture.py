"""In a real kernel, what a task prints, displays or plots goes to its own card and to no cell."""

import pytest
from kernels import VERSIONS, Kernel

SETUP = """
import asyncio, io, logging, queue, sys, threading, warnings
from contextlib import redirect_stdout
from logging.handlers import QueueListener
from multiprocessing.pool import ThreadPool
from concurrent.futures import ThreadPoolExecutor
from IPython.display import HTML, clear_output
from nbtools import AsyncToolManager, tool_async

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


def test_an_output_widget_clears_only_what_was_written_to_it(kernel):
    body = """
  import ipywidgets
  area = ipywidgets.Output()
  print("before")
  for step in range(3):
    with area:
      clear_output(wait=True)
      display(HTML(f"step {step}"))
    print(step)"""
    assert [text for _, text in logged(kernel, body)] == ["before", "step 2", "0", "1", "2"]


def test_richs_progress_bar_keeps_the_lines_printed_before_it(kernel):
    body = """
  from rich.progress import track
  print("before")
  for _ in track(range(3), description="Counting"):
    pass
  print("after")"""
    texts = [text for _, text in logged(kernel, body)]
    assert (texts[0], texts[-1]) == ("before", "after")
    assert ["100%" in text for text in texts if "Counting" in text] == [True]


def test_a_figure_that_a_tool_leaves_open_is_drawn_once(kernel):
    start = "  import matplotlib.pyplot as plt; plt.plot([1, 2]); "
    assert logged(kernel, start) == [["display", "image"]]
    assert logged(kernel, start + "plt.show()") == [["display", "image"]]
    assert logged(kernel, start + "return plt.gca()") == []
    assert logged(kernel, start + "yield plt.gcf(); yield 1") == []


def test_an_object_that_displays_itself_is_drawn_in_the_card(kernel):
    cell = kernel.run("""
class Report:
    def _ipython_display_(self):
        print("Findings")
        display(HTML("<b>none</b>"))
@tool_async
def report():
    return Report()
display(task := report.start()); task.result();""")
    (output,) = cell.outputs
    assert (cell.printed, "Findings" in (html := output["data"]["text/html"]), "<b>none</b>" in html) == (
        "",
        True,
        True,
    )


@pytest.mark.parametrize("executor", ["thread", "process"])
def test_a_plotly_figure_is_shown_as_data_whatever_plotly_would_choose(kernel, executor):
    kernel.run(f"""
@tool_async(AsyncToolManager(executor="{executor}"))
def plot():
    import plotly.graph_objects as go, plotly.io as pio
    pio.renderers.default = "json"
    (figure := go.Figure(go.Bar(y=[1]))).show()
    display(figure)
(task := plot.start()).result(60)""")
    kinds = kernel.value("[list(line.shown.bundle) for line in task._run.call.log.lines()]")
    assert kinds == [["application/vnd.plotly.v1+json"]] * 2


def test_a_transparent_figure_with_white_text_is_displayed_on_dark_paper(kernel):
    cell = kernel.run("""
@tool_async
def plot():
    import matplotlib.pyplot as plt
    figure, axes = plt.subplots(facecolor="none")
    axes.tick_params(colors="white")
    display(figure)
    plt.show()
display(task := plot.start()); task.result();""")
    assert cell.outputs[0]["data"]["text/html"].count('<img class="nbt-image nbt-on-dark"') == 2


def test_a_figure_that_was_displayed_is_not_drawn_again_at_the_end(kernel):
    body = "  import matplotlib.pyplot as plt; plt.plot([1, 2]); display(plt.gcf())"
    assert logged(kernel, body) == [["display", "image"]]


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


def printed_somewhere(kernel, text):
    kernel.until(lambda: any(text in cell.printed for cell in kernel.cells.values()))


@pytest.mark.parametrize("pool", ["ThreadPoolExecutor(1).submit", "(pool := ThreadPool(1)).apply_async"])
def test_a_pools_job_that_outlives_its_task_prints_logs_and_displays_as_usual(kernel, pool):
    mark = pool[:5]
    body = f"""
  global later, pool
  later = threading.Event()
  {pool}(lambda: (later.wait(), print("{mark} out"), logger.error("{mark} log"), display("{mark} shown")))"""
    assert logged(kernel, body) == []
    kernel.run("later.set()")
    printed_somewhere(kernel, f"{mark} out")
    printed_somewhere(kernel, f"{mark} log")
    kernel.until(lambda: any(f"{mark} shown" in cell.shown for cell in kernel.cells.values()))


def test_what_a_cancelled_tool_prints_on_its_way_out_is_not_lost(kernel):
    kernel.run("""
turn = threading.Barrier(2)
task = tool_async(name="slow")(lambda: (turn.wait(), turn.wait(), print("cleaned up"))).start()
turn.wait(); task.cancel(); turn.wait()""")
    printed_somewhere(kernel, "cleaned up")


SHARED_THREADS = {
    "listener": (
        "QueueListener(items := queue.SimpleQueue(), logging.StreamHandler()).start()",
        "items.put(logging.makeLogRecord({'msg': 'by listener'}))",
    ),
    "pool": ("items = ThreadPool(1)", "items.apply(print, ['by pool'])"),
    "reader": (
        "items = queue.Queue(); threading.Thread(target=lambda: print(items.get())).start()",
        "items.put('by reader')",
    ),
}


@pytest.mark.parametrize("kind", SHARED_THREADS)
def test_a_shared_thread_that_started_inside_a_task_leaves_the_cells_their_output(kernel, kind):
    start, use = SHARED_THREADS[kind]
    kernel.run(f"""
turn = threading.Barrier(2)
@tool_async
def work():
    global items
    {start}
    turn.wait(); turn.wait()
task = work.start(); turn.wait()
{use}""")
    printed_somewhere(kernel, f"by {kind}")
    kernel.run("turn.wait()")
    assert kernel.value("log_of(task)") == []


def test_a_thread_pool_and_a_queue_that_work_for_the_task_print_in_its_card(kernel):
    body = """
  with ThreadPool(1) as pool: pool.map(print, ["mapped"])
  items = queue.Queue()
  (thread := threading.Thread(target=lambda: print(items.get()))).start(); items.put("read"); thread.join()"""
    assert logged(kernel, body) == [["stdout", "mapped"], ["stdout", "read"]]


def test_capture_and_redirects_take_only_the_lines_of_whoever_asked(kernel):
    kernel.run("""
turn, own = threading.Barrier(2), io.StringIO()
@tool_async
def chatter():
    turn.wait(); print("one"); display(HTML("shown")); turn.wait()
    turn.wait(); print("two"); turn.wait()
    turn.wait()
    with redirect_stdout(own):
        print("three"); turn.wait(); turn.wait()
task = chatter.start()""")
    kernel.run("%%capture taken\nturn.wait(); print('first'); display('mine'); _ = turn.wait()")
    kernel.run("with redirect_stdout(io.StringIO()) as text: turn.wait(); print('second'); turn.wait()")
    assert kernel.run("turn.wait(); turn.wait(); print('third'); turn.wait();").printed == "third\n"
    assert kernel.value("log_of(task)") == [["stdout", "one"], ["display", "shown"], ["stdout", "two"]]
    texts = kernel.value("taken.stdout, len(taken.outputs), text.getvalue(), own.getvalue()")
    assert texts == ["first\n", 1, "second\n", "three\n"]


def test_redirects_that_overlap_each_last_to_their_own_end_and_leave_nothing_behind(kernel):
    kernel.run("""inside, go, usual = threading.Event(), threading.Event(), sys.stdout
@tool_async
def quiet():
    with redirect_stdout(io.StringIO()) as own:
        inside.set(); go.wait(); print("hidden")
    return own.getvalue()""")
    kernel.run("%%capture\ntask = quiet.start(); inside.wait()")
    assert kernel.run("go.set(); task.result(60); print('seen')").printed == "seen\n"
    assert kernel.value("task.value, sys.stdout is usual") == ["hidden\n", True]
