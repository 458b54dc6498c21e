"""What a worker leaves unsent, with its clock stopped."""

import pickle
from types import SimpleNamespace

import pytest
from executor_places import until
from matplotlib.figure import Figure

from nbtools.tasks.executors.remote.messages import Partial, decode
from nbtools.tasks.executors.remote.outbox import Outbox
from nbtools.tasks.executors.remote.pickling import pack_job
from nbtools.tasks.job import Job


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    clock.monotonic = clock.thread_time = lambda: clock.now
    for module in ("tasks.executors.remote.outbox", "transcript.figures"):
        monkeypatch.setattr(f"nbtools.{module}.time", clock)
    monkeypatch.setattr("nbtools.tasks.executors.remote.outbox.INTERVAL", 1000)


def partials(sent):
    return [pickle.loads(one.data) for one in decode(b"".join(sent)) if isinstance(one, Partial)]


def sent_by(function):
    sent = []
    Outbox(sent.append).perform(pack_job(Job(function), {}))
    return partials(sent)


@pytest.mark.parametrize(
    "shape", [lambda n: {"done": n, "total": 99}, lambda n: {"percent": n, "label": "a"}]
)
def test_a_dict_that_is_only_a_bar_is_sampled(shape):
    assert sent_by(lambda: (shape(n) for n in range(100))) == [shape(0), shape(99)]


@pytest.mark.parametrize("extra", ["loss", "current"])
def test_a_dict_that_says_more_is_always_sent(extra):
    values = [{"done": n, "total": 99, extra: "x"} for n in range(100)]
    assert sent_by(lambda: (value for value in values)) == values


@pytest.mark.parametrize("after", [[], ["saved"]])
def test_figures_are_sampled_and_the_last_keeps_its_place(after, monkeypatch):
    monkeypatch.setattr("nbtools.transcript.figures._QUIET", 1000)

    def draw():
        axes = Figure().subplots()
        for n in range(50):
            axes.set_title(str(n))
            yield axes.figure
        yield from after

    first, last, *rest = sent_by(draw)
    assert (first.axes[0].get_title(), last.axes[0].get_title(), rest) == ("0", "49", after)


def test_the_last_figure_is_sent_when_the_tool_goes_quiet():
    sent, axes = [], Figure().subplots()
    outbox = Outbox(sent.append)
    for title in "abc":
        axes.set_title(title)
        outbox.partial(axes)
    until(lambda: len(sent) == 2)
    outbox.perform(b"")
    assert [one.get_title() for one in partials(sent)] == ["a", "c"]
