import dataclasses
import sys
import threading

import pandas as pd
import pytest
import strands
from conversing import PATIENCE, assert_acceptable, reports, until
from test_sessions import killed_copy

from nbtools import Batch, Metrics, tool_async
from nbtools.host import current_host
from nbtools.tasks.task import run_of
from nbtools.testing import ScriptedModel, call

GRID = pd.DataFrame({"rate": range(12), "note": "x"}, index=list("abcdefghijkl"))
START = call("run_many", tool="fit", table="grid", fixed={"power": 2})


class Fits:
    """A tool whose items from `stop` on wait, and whose item 1 fails."""

    def __init__(self, stop=99):
        self.ran, self.gate = [], threading.Event()

        def fit(rate: int, power: int, agent: strands.Agent = None):
            """Raise a number to a power."""
            self.ran.append(rate)
            if rate >= stop:
                self.gate.wait(PATIENCE)
            yield Metrics(loss=1 / (rate - 1))
            return {"score": rate**power}

        self.tool = tool_async(fit)


@pytest.fixture
def open_day(make_agent, tmp_path, monkeypatch):
    monkeypatch.setitem(current_host().namespace, "grid", GRID)

    def open_day(tools, *steps, path=tmp_path / "day"):
        return make_agent(ScriptedModel(*steps, then="Heard."), tools, session=path)

    return open_day


@pytest.fixture
def cut_off(open_day, tmp_path):
    """A session whose batch was killed with six items ended and four under way."""
    fits = Fits(stop=6)
    batch = open_day([fits.tool], START).send("Fit @grid").tasks[0]
    until(lambda: len(fits.ran) == 10)
    yield killed_copy(tmp_path / "day")
    batch.cancel(), fits.gate.set()


def test_a_batch_comes_back_as_a_batch(open_day):
    first = open_day([Fits().tool], START)
    before = first.send("Fit @grid").tasks[0]
    first.wait(PATIENCE), first.close()
    fits = Fits()
    (after,) = open_day([fits.tool]).turns[0].tasks
    assert isinstance(after, Batch) and "items" not in vars(run_of(after))
    pd.testing.assert_frame_equal(after.result(), before.value)
    pd.testing.assert_frame_equal(after.metrics, before.metrics)
    assert after.best("score").value == {"score": 121} and isinstance(after[1].error, ZeroDivisionError)
    assert list(run_of(after).call.actions) == ["Retry"]
    after.retry().result(PATIENCE)
    assert fits.ran == [1]


def test_resume_runs_the_items_that_are_not_done_and_the_agent_hears_of_the_end(open_day, cut_off):
    fits = Fits()
    agent = open_day([fits.tool], path=cut_off)
    agent.wait(PATIENCE)
    (batch,) = agent.tasks.values()
    assert batch.status == "cancelled" and (batch.table["status"] == "done").sum() == 5 and not fits.ran
    run_of(batch).call.actions["Resume"]()
    agent.wait(PATIENCE), agent.close()
    assert sorted(fits.ran) == [1, *range(6, 12)]
    lost, done = reports(agent.agent.messages)
    assert "Resume" in lost.output and "11 done, 1 failed" in done.output and done.request == "Fit @grid"
    assert_acceptable(agent.agent.messages)
    later = open_day([], path=cut_off)
    pd.testing.assert_frame_equal(later.tasks[batch.id].value, batch.value)
    run_of(later.tasks[batch.id]).call.actions["Retry"]()
    assert "has no tool fit" in run_of(later.tasks[batch.id]).call.notes[-1]


def test_the_same_call_reuses_what_a_batch_that_was_cut_off_had_finished(open_day, cut_off):
    fits, whole = Fits(), call("run_many", tool="fit", items=[{"rate": 2}, {"rate": 7}], fixed={"power": 2})
    agent = open_day([fits.tool], "Lost.", whole, "Started.", "Done.", whole, path=cut_off)
    agent.wait(PATIENCE)
    for ran in ([7], [2, 7, 7]):  # After a batch that is whole, the same call is meant anew.
        batch = agent.send("Go on").tasks[0]
        agent.wait(PATIENCE)
        assert sorted(fits.ran) == ran and batch.table["score"].tolist() == [4, 49]


def test_a_watched_batch_is_kept_and_its_results_wait_for_their_class(open_day, monkeypatch):
    kind = dataclasses.make_dataclass("Label", ["text"])
    kind.__module__ = "__main__"
    monkeypatch.setattr(sys.modules["__main__"], "Label", kind, raising=False)
    first = open_day([])
    before = first.watch(tool_async(name="label")(lambda text: kind(text)).map(iter("abc")))
    first.wait(PATIENCE), first.close()
    monkeypatch.delattr(sys.modules["__main__"], "Label")
    after = open_day([]).tasks[before.id]
    assert set(after.table["status"]) == {"failed"} and "Label" in run_of(after).call.notes[0]
    monkeypatch.setattr(sys.modules["__main__"], "Label", kind, raising=False)
    pd.testing.assert_frame_equal(after.value, before.value)
    assert not run_of(after).call.notes
