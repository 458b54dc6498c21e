"""What a large table takes while it streams and afterwards, and whether it goes when it is dropped."""

from .figures import Figure, size
from .kernel import Kernel

SETUP = """
import gc, time, tracemalloc
import numpy as np, pandas as pd
from nbtools import AsyncAgent, Rows, tool_async
from nbtools.testing import ScriptedModel, call

@tool_async
def stream(batches: int):
    for _ in range(batches):
        yield Rows(pd.DataFrame(np.random.default_rng(0).random((1000, 6))))

def ask(batches):
    agent = AsyncAgent(model=ScriptedModel(call("stream", batches=batches), then="ok"), tools=[stream])
    agent.send("Go")
    agent.wait()
    return agent

def held():
    gc.collect()
    return tracemalloc.get_traced_memory()[0]

ask(1)
tracemalloc.start()
"""
PEER = """
tracemalloc.reset_peak()
frame = None
for _ in range(200):
    frame = pd.concat([frame, pd.DataFrame(np.random.default_rng(0).random((5000, 6)))], ignore_index=True)
"""
DATA = 1_000_000 * 6 * 8


def run():
    with Kernel() as kernel:
        kernel.run(SETUP)
        kernel.run("agent = ask(1000)")
        kernel.run("(task,) = agent.tasks.values(); table = task.table; assert len(table) == 1_000_000")
        held, peak = kernel.value("held(), tracemalloc.get_traced_memory()[1]")
        kernel.run("agent.close(); del agent, task, table")
        left = kernel.value("held()")
        kernel.run(PEER)
        peer = kernel.value("tracemalloc.get_traced_memory()[1]") - left
    yield Figure(
        f"Memory for a million rows ({size(DATA)}), with the view, `task.value` and `task.table`",
        f"{held / DATA:.2f} times the data, {peak / DATA:.2f} at the peak",
        f"running `concat`: {peer / DATA:.2f} at the peak",
        "2 times",
        peak <= 2 * DATA,
    )
    yield Figure("Left after the agent and its task are dropped", size(left), "", "freed", left < DATA / 20)
