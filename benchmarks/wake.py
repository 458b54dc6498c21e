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

async def ours(**options):
    model = Timed([call("work"), "Started.", "It is 42."] * 100)
    with AsyncAgent(model=model, tools=[work], **options) as agent:
        for _ in range(100):
            await agent.send_async("Work")
            await asyncio.sleep(0.05)
            release.release()
            await agent.wait_async()
    return model.requests[2::3]

async def peer(requests):
    agent = strands.Agent(model=Timed(then="It is 42."), tools=[work], callback_handler=None)
    for *agent.messages, report in requests:
        await asyncio.sleep(0.05)
        ended.append(time.perf_counter())
        await agent.invoke_async(report["content"])

ended, release = [], threading.Semaphore(0)
"""
WINDOW = "conversation_manager=strands.agent.SlidingWindowConversationManager(40)"


def compare(options):
    with Kernel() as kernel:
        kernel.run(SETUP)
        kernel.run(
            f"delays = mine = []; sent = await ours({options}); delays = theirs = []; await peer(sent)"
        )
        ours, peer = kernel.value("mine, theirs")
    assert len(ours) == len(peer) == 100
    mine, theirs = (
        f"{duration(percentile(one, 0.95))} at the 95th percentile, median {duration(percentile(one, 0.5))}"
        for one in (ours, peer)
    )
    return mine, f"Strands' own `invoke_async`: {theirs}", percentile(ours, 0.95)


def run():
    ours, peer, slow = compare(WINDOW)
    yield Figure("A result reaches an idle model, after 40 messages", ours, peer, "10 ms", slow <= 0.01)
    yield Figure("The same as the history grows to 600, as it does by default", *compare("")[:2])
