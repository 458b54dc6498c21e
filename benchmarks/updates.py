"""Many tools that report as fast as they can, beside `IntProgress`."""

from bisect import bisect_left

from .figures import Figure, duration
from .kernel import Kernel

SETUP = """
from concurrent.futures import ThreadPoolExecutor
import ipywidgets
from nbtools import AsyncToolManager, Progress, tool_async

@tool_async(AsyncToolManager(max_workers=8))
def count(total):
    for done in range(1, total + 1):
        yield Progress(done, total)

def ours(total):
    display(*(tasks := [count.start(total) for _ in range(8)]))
    for task in tasks:
        task.result()

def peer(total):
    def move(bar):
        for bar.value in range(1, total + 1):
            pass

    display(*(bars := [ipywidgets.IntProgress(max=total) for _ in range(8)]))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(move, bars))

ours(1)
"""


def busiest_second(messages):
    times = sorted(
        message["header"]["date"].timestamp() for message in messages if message["msg_type"] == "comm_msg"
    )
    return max(bisect_left(times, time + 1) - at for at, time in enumerate(times))


def run():
    with Kernel() as kernel:
        kernel.run(SETUP)
        ours, peer = kernel.measure("ours(100_000)"), kernel.measure("peer(1000)")
    rate, exact = busiest_second(ours.messages), ours.html.count("100,000 / 100,000")
    yield Figure(
        "8 tools x 100,000 updates",
        f"{rate} frames in the busiest second, {exact} of 8 bars exact; {duration(ours.seconds)}",
        f"`IntProgress`, a hundredth of the updates: {busiest_second(peer.messages):,} messages in the "
        f"busiest second; {duration(peer.seconds)}",
        "100 a second, all exact",
        rate <= 100 and exact == 8,
    )
