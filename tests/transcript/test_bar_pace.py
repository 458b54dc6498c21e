"""A bar's rate and time left, on a clock that the test moves."""

from types import SimpleNamespace

import pytest
import tqdm
from executor_places import PATIENCE

from nbtools import Progress, tool_async
from nbtools.events import ToolPartial
from nbtools.render.quantities import read_bar
from nbtools.tasks.executors.remote.messages import decode
from nbtools.tasks.executors.remote.outbox import Outbox
from nbtools.tasks.executors.remote.receiver import Receiver
from nbtools.tasks.job import Job
from nbtools.tasks.run import Run
from nbtools.transcript.call import Call


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    clock.monotonic = lambda: clock.now
    for module in ("transcript.bars", "tasks.tqdm_bars"):
        monkeypatch.setattr(f"nbtools.{module}.time", clock)
    return clock


def pace(call):
    (bar,) = call.bars.values()
    return read_bar(bar, succeeded=True).pace


def test_the_rate_runs_from_the_first_report_to_the_last(clock):
    call, paces = Call("ref", "job", {}), []
    for done, wait in [(1, 1), (2, 0.5), (2, 97.5), (100, 500)]:
        call.apply(ToolPartial("ref", "job", Progress(done, 100)))
        clock.now += wait
        paces.append(pace(call))
    call.end("done")
    assert [*paces, pace(call)] == ["", *["1.0/s · 1 min 38 s left"] * 2, "1.0/s", "1.0/s"]


@pytest.mark.parametrize("reset", [False, True])
def test_a_tqdm_bar_counts_only_the_steps_since_its_start(clock, reset):
    def resume():
        with tqdm.tqdm(total=1000, initial=900) as bar:
            if reset:
                clock.now += 50
                bar.reset()
            clock.now += 2
            bar.update(20)

    task = tool_async(resume).start()
    task.result(PATIENCE)
    sent, receiver = [], Receiver(Run("resume", {}))
    Job(resume).run(outbox := Outbox(sent.append))
    outbox.perform(b"")
    for message in decode(b"".join(sent)):
        receiver.receive(message)
    assert pace(task._run.call) == pace(receiver.run.call) == "10/s"
