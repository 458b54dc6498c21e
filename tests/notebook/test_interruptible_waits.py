"""Interrupting a wait. Windows does it by `_thread.interrupt_main()`, which wakes no sleeping thread."""

import subprocess
import sys

import pytest

SETUP = """
import _thread, threading
from nbtools import *
from nbtools.testing import ScriptedModel

over = threading.Event()
manager = AsyncToolManager()

class Silent(ScriptedModel):
    async def stream(self, *args, **kwargs):
        import asyncio
        yield await asyncio.Future()

agent = AsyncAgent(model=Silent(), manager=manager, show=False)
task = agent.tasks[manager.submit("stuck", over.wait)]

def interrupt_soon():
    threading.Timer(0.3, _thread.interrupt_main).start()
"""
WAITS = ["task.result()", "agent.wait()", "agent.ask('Hello')", "agent.send('Hello')"]


@pytest.mark.parametrize("wait", [*WAITS, "await task"])
def test_a_wait_in_a_cell_hears_the_interrupt(kernel, wait):
    kernel.run(SETUP)
    cell = kernel.fail(f"interrupt_soon()\n{wait}")
    assert cell.error.startswith(("KeyboardInterrupt", "CancelledError"))
    kernel.run("over.set()")


def test_an_interrupt_at_any_line_of_a_blocking_magic_leaves_no_turn_running(kernel):
    kernel.run(
        """
from interrupting import interrupt_each_line
agent = AsyncAgent(model=ScriptedModel(then=Stall()), show=False, loop="thread")
ask = lambda: get_ipython().run_cell_magic("agent", "", "Go")
check = lambda: until(lambda: all(turn.status == "cancelled" for turn in agent.turns))
interrupt_each_line(ask, "nbtools/notebook/magics", after=check)
"""
    )
    assert kernel.value("len(agent.turns)") > 1


def test_a_wait_in_a_script_hears_the_interrupt():
    attempts = "".join(
        f"try:\n    interrupt_soon(); {wait}\nexcept KeyboardInterrupt:\n    print('heard')\n"
        for wait in [*WAITS, "manager.shutdown(wait=True)"]
    )
    ended = subprocess.run(
        [sys.executable, "-c", f"{SETUP}{attempts}over.set()"], capture_output=True, text=True, timeout=90
    )
    assert ended.stdout.count("heard") == 5, ended.stderr
