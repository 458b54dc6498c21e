"""`print` in a task whose card is on display, beside the same loop in a cell."""

from .figures import Figure
from .kernel import Kernel

LINES = 100_000
SETUP = f"""
import sys
from nbtools import tool_async

def chatter():
    for number in range({LINES}):
        print(f"step {{number}} is done")
    sys.stdout.flush()

@tool_async
def work():
    chatter()

def ours():
    display(task := work.start())
    task.result()

ours()
"""
PEER_SETUP = SETUP[SETUP.index("def chatter") : SETUP.index("@tool_async")] + "import sys"


def run():
    # The peer's kernel has no nbtools in it, whose patches it would otherwise pay for.
    with Kernel() as kernel, Kernel() as plain:
        kernel.run(SETUP)
        plain.run(PEER_SETUP)
        pairs = [(kernel.measure("ours()"), plain.measure("chatter()")) for _ in range(5)]
    ours, peer = (sorted(run.seconds for run in runs)[2] for runs in zip(*pairs, strict=True))
    assert f"step {LINES - 1} is done" in pairs[-1][0].html
    yield Figure(
        f"A `print` in a task, of {LINES:,}",
        f"{ours / LINES * 1e6:.1f} µs, {ours / peer:.2f} times",
        f"in a cell: {peer / LINES * 1e6:.1f} µs",
        "1.2 times",
        ours / peer <= 1.2,
    )
