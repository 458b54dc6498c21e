"""A million `Metrics` points in a live card, beside a matplotlib figure yielded ten times a second."""

from .figures import Figure, duration, size
from .kernel import Kernel

POINTS = 1_000_000
SETUP = """
import math, time
from matplotlib.figure import Figure
from nbtools import Metrics, tool_async
from nbtools.render.charts.charts import PacedCharts, charts_of
from nbtools.transcript.metrics import MetricLog

def loss(step):
    return 1 / (step + 1) + 0.01 * math.sin(step)

@tool_async
def bare(count):
    for step in range(count):
        loss(step)

@tool_async
def ours(count):
    for step in range(count):
        yield Metrics(step=step, loss=loss(step))

@tool_async
def peer(count):
    figure, losses, due = Figure(), [], 0
    axes = figure.subplots()
    for step in range(count):
        losses.append(loss(step))
        if time.monotonic() >= due or step == count - 1:
            axes.clear()
            axes.plot(losses)
            yield figure
            due = time.monotonic() + 0.1

def show(work, count):
    display(task := work.start(count))
    task.result()

def frame_seconds(points):
    "The charts of one frame, with a thousand points more than in the frame before."
    log, times = MetricLog(), []
    for step in range(points):
        log.add(Metrics(step=step, loss=loss(step)))
        if step >= points - 10_000 and step % 1000 == 0:
            began = time.thread_time()
            PacedCharts().draw(lambda: charts_of(log), live=True)
            times.append(time.thread_time() - began)
    return sorted(times)[len(times) // 2]

show(ours, 1000), show(peer, 1000);
"""


def run():
    with Kernel() as kernel:
        kernel.run(SETUP)
        bare, ours, peer = (kernel.median(f"show({name}, {POINTS})", 3) for name in ("bare", "ours", "peer"))
        early, late = (kernel.value(f"frame_seconds({points})") for points in (20_000, POINTS))
    assert "nbt-chart" in ours.html and "image/png" in peer.html
    mine, theirs = ((one.seconds - bare.seconds) / POINTS * 1e6 for one in (ours, peer))
    yield Figure(
        f"{POINTS:,} `Metrics` points: the tool's time for each, beyond the bare loop",
        f"{mine:.1f} µs; {size(len(ours.html))} saved",
        f"a matplotlib figure 10 times a second: {theirs:.1f} µs; {size(len(peer.html))} saved",
        "5 µs, 100 kB",
        mine < 5 and len(ours.html) < 100_000,
    )
    yield Figure(
        f"A frame's chart at {POINTS:,} points",
        duration(late),
        f"our own at 20,000: {duration(early)}",
        "at most 1.5 times",
        late <= 1.5 * early,
    )
