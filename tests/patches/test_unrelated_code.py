"""What nbtools changes in other libraries: unrelated code behaves as before, and an unload undoes it."""

import types

import pytest
from kernels import Kernel

from nbtools.patches.registry import patch, replace

SNAPSHOT = """
import asyncio, concurrent.futures, contextlib, multiprocessing.pool, queue, sys, threading
import ipykernel.iostream, IPython.utils.capture, matplotlib._pylab_helpers, tqdm

def without_telemetry(value):
    "Strands wraps the methods of threads too, and those wrappers stay."
    return value.__wrapped__ if type(value).__name__ == "FunctionWrapper" else value

def snapshot():
    shell = get_ipython()
    owners = [
        threading.Thread, concurrent.futures.ThreadPoolExecutor, multiprocessing.pool.ThreadPool, queue.Queue,
        ipykernel.iostream.OutStream, contextlib.redirect_stdout, contextlib.redirect_stderr, asyncio,
        IPython.utils.capture.capture_output, matplotlib._pylab_helpers.Gcf, tqdm.tqdm, shell.display_pub,
        type(asyncio.get_running_loop()),
    ]
    found = {
        f"{getattr(owner, '__name__', 'publisher')}.{name}": id(without_telemetry(value))
        for owner in owners
        for name, value in vars(owner).items()
        if callable(value) or isinstance(value, property | staticmethod) or name == "figs"
    }
    return found | {
        "finders": [finder for finder in sys.meta_path if "nbtools" in type(finder).__module__],
        "hooks": [*shell.events.callbacks["pre_run_cell"], *shell.events.callbacks["post_run_cell"]],
        "cells": [*shell.input_transformers_post, *shell.Completer.custom_matchers],
        "control": [*shell.kernel.control_handlers, shell.kernel._publish_status],
        "idle": shell.kernel.saved_sigint_handler,
    }

def changed():
    now = snapshot()
    return sorted(name for name in before | now if before.get(name) != now.get(name))

before = snapshot()
"""
USE = """
from nbtools import AsyncAgent, tool_async
from nbtools.patches import control_channel
from nbtools.testing import ScriptedModel

@tool_async
def work():
    (thread := threading.Thread(target=print, args=["in the card"])).start()
    thread.join()

for _ in range(2):
    (task := work.start()).result()
    assert [line.text for line in task._run.call.log.lines()] == ["in the card"]
    assert AsyncAgent(model=ScriptedModel("ok"), show=False).send("go").text == "ok"
assert control_channel.listen("address", print)
"""


def test_unloading_puts_every_original_back_and_loading_again_works(tmp_path, major):
    with Kernel(tmp_path, major) as kernel:
        kernel.run(SNAPSHOT)
        for load in ("%load_ext nbtools", "%load_ext nbtools", "%load_ext nbtools\n%reload_ext nbtools"):
            assert kernel.run(load + USE).printed == ""
            assert {"Thread.start", "Queue.get", "Gcf.figs", "tqdm.__new__", "control", "idle"} < set(
                kernel.value("changed()")
            )
            assert kernel.run("%unload_ext nbtools\nprint('as usual')").printed == "as usual\n"
            assert kernel.value("changed()") == []
        assert kernel.run(USE).printed == ""


def test_a_patch_that_lacks_a_feature_changes_nothing_and_says_so_once(caplog):
    library = types.ModuleType("library")
    library.present = "original"

    @patch
    def improve():
        replace(library, "present", str.upper)
        replace(library, "absent", str.upper)

    assert (improve(), improve(), library.present) == (False, False, "original")
    assert caplog.messages == ["nbtools cannot improve: this version of library has no `absent`."]


def test_after_a_blocking_send_asyncio_run_still_closes_its_loop_and_cancels_what_is_left(kernel):
    kernel.run("""
AsyncAgent(model=ScriptedModel("ok")).send("go")

async def main():
    global loop, left
    loop, left = asyncio.get_running_loop(), asyncio.create_task(asyncio.Event().wait())

(thread := threading.Thread(target=lambda: asyncio.run(main()))).start()
thread.join()""")
    assert kernel.value("loop.is_closed(), left.cancelled()") == [True, True]
    assert "running event loop" in kernel.fail("asyncio.run(asyncio.sleep(0))").error


@pytest.mark.parametrize(
    "source",
    [
        "async with asyncio.timeout(0.2): agent.send('go')",
        "async with asyncio.timeout(0.2): gates.tool.start('a').result()",
        "async def ask(): agent.send('go')\nawait asyncio.wait_for(ask(), 0.2)",
    ],
)
def test_an_asyncio_timeout_ends_a_blocking_wait(kernel, source):
    kernel.run("gates, stall = Gates(), Stall()\nagent = AsyncAgent(model=ScriptedModel(stall, then='ok'))")
    assert kernel.fail(source).error.startswith("TimeoutError")
    kernel.run("gates.finish('a'); stall.release.set(); await asyncio.sleep(0); agent.wait(60)")


def test_blocking_waits_lose_none_of_the_loops_callbacks_and_do_not_grow_its_queue(kernel):
    kernel.run("""
agent, loop, called = AsyncAgent(model=ScriptedModel(then="ok"), show=False), asyncio.get_running_loop(), []
sizes = []
for number in range(10):
    loop.call_soon(called.append, number)
    agent.send("go")
    sizes.append(sum(handle._cancelled for handle in list(loop._ready)))""")
    assert kernel.value("called, len(set(sizes))") == [list(range(10)), 1]
