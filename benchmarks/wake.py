"""From a task's last line to the model's call, beside a bare Strands agent that is handed the same text."""

from .figures import Figure, duration, percentile
from .kernel import Kernel

SETUP = """
import asyncio, threading, time
import strands
from nbtools import AsyncAgent, tool_async
from nbtools.testing import ScriptedModel, call

class Timed(ScriptedModel):
    def stream(self, *args, **options):
        if ended:
            delays.append(time.perf_counter() - ended.pop())
        return super().stream(*args, **options)

@tool_async
def work():
    release.acquire()
    ended.append(time.perf_counter())
    return 42

async def ours():
    model = Timed([call("work"), "Started.", "It is 42."] * 100)
    with AsyncAgent(model=model, tools=[work]) as agent:
        for _ in range(100):
            await agent.send_async("Work")
            await asyncio.sleep(0.05)
            release.release()
            await agent.wait_async()

async def peer():
    agent = strands.Agent(model=Timed(then="It is 42."), tools=[work], callback_handler=None)
    for _ in range(100):
        await asyncio.sleep(0.05)
        ended.append(time.perf_counter())
        await agent.invoke_async("42")

ended, release = [], threading.Semaphore(0)
"""


def run():
    with Kernel() as kernel:
        kernel.run(SETUP)
        kernel.run("delays = mine = []; await ours(); delays = theirs = []; await peer()")
        ours, peer = kernel.value("mine, theirs")
    assert len(ours) == len(peer) == 100
    slow = percentile(ours, 0.95)
    yield Figure(
        "A result reaches an idle model",
        f"{duration(slow)} at the 95th percentile, median {duration(percentile(ours, 0.5))}",
        f"Strands' own `invoke_async`: median {duration(percentile(peer, 0.5))}",
        "10 ms",
        slow <= 0.01,
    )
