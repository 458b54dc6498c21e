"""An empty loop under `progress()`, with its card on display, beside `tqdm.notebook`."""

from .figures import Figure, duration
from .kernel import Kernel

SETUP = """
from nbtools import progress, tool_async
from tqdm.notebook import tqdm

def loop(wrap, count=10_000_000):
    for _ in wrap(range(count)):
        pass

@tool_async
def counted():
    loop(progress)
"""


def run():
    with Kernel() as kernel:
        kernel.run(SETUP)
        ours = kernel.median("task = counted.start(); display(task); task.result()")
        peer = kernel.median("loop(tqdm)")
        bare = kernel.median("loop(iter)")
    assert "10,000,000" in ours.html
    share = ours.seconds / peer.seconds
    yield Figure(
        "10 million turns of an empty loop",
        f"{duration(ours.seconds)}, {share:.2f} of the peer's time",
        f"`tqdm.notebook`: {duration(peer.seconds)}; no bar: {duration(bare.seconds)}",
        "0.6",
        share <= 0.6,
    )
