"""From a tool's update to the frame that shows it, in JupyterLab and Chromium, beside a bare HTML widget."""

from tempfile import TemporaryDirectory

from .figures import Figure, duration, percentile

MOST_TIMES = 1.25

SETUP = """
import random, threading, time
import ipywidgets
from nbtools import ToolRunContext, tool_async

def tick(send):
    sent.clear()
    begin.wait()
    time.sleep(1)  # JupyterLab is still laying out the cell that gave the signal.
    pauses = random.Random(0)
    for number in range(200):
        sent.append(time.time())
        send(f"tick {number}.")
        time.sleep(pauses.uniform(0.005, 0.08))
    begin.clear()

@tool_async
def ticks(ctx: ToolRunContext):
    tick(ctx.send_partial)
    time.sleep(0.5)

sent, begin = [], threading.Event()
"""
OURS = "display(task := ticks.start())"
PEER = """
display(widget := ipywidgets.HTML("waiting"))
threading.Thread(target=tick, args=[lambda text: setattr(widget, "value", text)]).start()
"""
BUSY = "begin.set()\nwhile begin.is_set(): pass"

# A message posted from an animation frame is handled just after that frame has been painted.
WATCH = """output => {
    const seen = (window.seen = []), painted = new MessageChannel();
    painted.port1.onmessage = ({ data }) => seen.push([data, Date.now() / 1000]);
    new MutationObserver(() => requestAnimationFrame(() => {
        const tick = /tick (\\d+)\\./.exec(output.textContent);
        if (tick) painted.port2.postMessage(+tick[1]);
    })).observe(output, { subtree: true, childList: true, characterData: true });
}"""


def delays(notebook, show, begin):
    """For each update, the time until it or a later one was on screen."""
    cell = notebook.run(show)
    cell.output.locator(".nbt-call, .widget-html").wait_for()
    cell.output.evaluate(WATCH)
    notebook.run(begin)
    notebook.page.wait_for_function("seen.at(-1)?.[0] === 199", polling=200)
    seen = notebook.page.evaluate("seen")
    sent = enumerate(notebook.value("sent"))
    return [next(time for shown, time in seen if shown >= number) - then for number, then in sent]


def run():
    from jupyter_lab import running_lab

    with TemporaryDirectory() as folder, running_lab(folder) as lab:
        for work, begin in (("Update to pixels", "begin.set()"), ("The same while a cell computes", BUSY)):
            with lab.open() as notebook:
                notebook.quietly(SETUP)
                ours, peer = delays(notebook, OURS, begin), delays(notebook, PEER, begin)
            times = percentile(ours, 0.95) / percentile(peer, 0.95)
            yield Figure(
                work,
                f"{duration(percentile(ours, 0.95))} at the 95th percentile, {times:.2f} times; "
                f"median {duration(percentile(ours, 0.5))}",
                f"HTML widget, a message for each update: {duration(percentile(peer, 0.95))}",
                f"{MOST_TIMES} times",
                times <= MOST_TIMES,
            )
