"""What a long conversation adds to a frame, and what an idle agent costs."""

from .figures import Figure, duration, size
from .kernel import Kernel

SETUP = """
import threading, time
from nbtools import AsyncAgent, Progress, tool_async
from nbtools.testing import ScriptedModel, call

@tool_async
def work():
    began = drawing_time()
    for done in range(200):
        yield Progress(done + 1, 200)
        time.sleep(0.01)
    spent.append(drawing_time() - began)

def drawing_time():
    import psutil
    (frames,) = (thread for thread in threading.enumerate() if thread.name == "nbtools-frames")
    (used,) = (thread for thread in psutil.Process().threads() if thread.id == frames.native_id)
    return used.user_time + used.system_time

def answer(messages):
    return call("work") if messages[-1]["content"][0].get("text") == "Work" else "Some **bold** words."

def talk(turns):
    while len(agent.turns) < turns:
        agent.send("Talk")

spent = []
agent = AsyncAgent(model=ScriptedModel(then=answer), tools=[work], show=False)
display(agent.chat())
"""
IDLE = "used = time.process_time(); time.sleep(5); used = time.process_time() - used"


def run():
    with Kernel() as kernel:
        kernel.measure(IDLE)
        bare = kernel.value("used")
        kernel.run(SETUP)
        costs = []
        for turns in (5, 500):
            kernel.run(f"talk({turns})")
            measured = kernel.measure("agent.send('Work'); agent.wait()")
            frames = [message for message in measured.messages if message["msg_type"] == "comm_msg"]
            typical = sorted(len(str(frame["content"])) for frame in frames)[len(frames) // 2]
            costs.append((kernel.value("spent[-1]") / len(frames), typical))
        kernel.run("time.sleep(2)")
        idle, used = kernel.measure(IDLE), kernel.value("used")
    (early, early_size), (late, late_size) = costs
    yield Figure(
        "One frame of the chat panel after 500 turns",
        f"{duration(late)}, {size(late_size)}",
        f"after 5 turns: {duration(early)}, {size(early_size)}",
        "no growth (within 2 times)",
        late <= 2 * early and late_size <= 2 * early_size,
    )
    yield Figure(
        "That agent, idle for 5 s",
        f"{len(idle.messages)} messages, {duration(used)} of CPU",
        f"a kernel without nbtools: {duration(bare)}",
        "nothing",
        not idle.messages and used <= bare + 0.01,
    )
