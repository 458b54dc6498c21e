"""What it costs to load the extension, and what each view adds to the page and to the notebook."""

import re
from statistics import median

from .figures import Figure, duration, size
from .kernel import Kernel

VIEW = """
import threading
from nbtools import Progress, Rows, tool_async

@tool_async
def work():
    shown.wait()
    print("started")
    yield Progress(1, 1)
    yield Rows([{"n": 1}])

shown = threading.Event()
display(task := work.start())
shown.set()
task.result()
"""


def in_new_kernel(code):
    with Kernel() as kernel:
        return kernel.measure(code).seconds


def script_and_style(measured):
    opened = (
        message["content"]["data"]["state"]
        for message in measured.messages
        if message["msg_type"] == "comm_open"
    )
    return sum(len(state.get(name, "")) for state in opened for name in ("_esm", "_css", "source"))


def run():
    ours, peer = (
        median(in_new_kernel(code) for _ in range(3)) for code in ("%load_ext nbtools", "import strands")
    )
    yield Figure(
        "`%load_ext nbtools`",
        f"{duration(ours)}, {ours / peer:.3f} of the peer's time",
        f"`import strands`: {duration(peer)}",
        "0.25",
        ours <= peer / 4,
    )
    with Kernel() as kernel:
        first, second = kernel.measure(VIEW), kernel.measure(VIEW)
    live, saved = script_and_style(second), len(re.search("<style>.*</style>", second.html, re.DOTALL)[0])
    yield Figure(
        "Script and style for each view",
        f"{size(live)} live, {size(saved)} once saved; "
        f"{size(script_and_style(first) - live)} once for the kernel",
        target="30 kB",
        met=0 < live + saved <= 30_000,
    )
