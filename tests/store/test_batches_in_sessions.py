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
    """A tool whose items from 6 on may be held up, and whose item 1 fails."""

    def __init__(self, *, holds=False, offset=0):
        self.ran, self.gate = [], threading.Event()
        if not holds:
            self.gate.set()

        def fit(rate: int, power: int, agent: strands.Agent = None):
            """Raise a number to a power."""
            self.ran.append(rate)
            if rate >= 6:
                self.gate.wait(PATIENCE)
            yield Metrics(loss=1 / (rate - 1))
            return {"score": rate**power + offset}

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
    fits = Fits(holds=True)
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
    told = ["were not run again" in report.output for report in reports(agent.agent.messages)]
    assert told == [False, True, False]


def test_resume_runs_again_what_other_variables_made(open_day, cut_off):
    agent = open_day([Fits(offset=1000).tool], path=cut_off)
    (batch,) = agent.tasks.values()
    run_of(batch).call.actions["Resume"]()
    agent.wait(PATIENCE), agent.close()
    assert batch.table["score"].min() == 1000 and "a change in offset." in run_of(batch).call.notes[0]
    pd.testing.assert_frame_equal(open_day([], path=cut_off).tasks[batch.id].value, batch.value)


def test_a_batch_that_ended_is_not_reused_though_an_item_failed(open_day):
    requests = iter([1, 2, 3])

    @tool_async
    def price(ticker: str):
        """Look up a price."""
        return {"A": requests}[ticker].__next__()

    ask = call("run_many", tool="price", items=[{"ticker": "A"}, {"ticker": "unknown"}])
    agent, prices = open_day([price], *[ask, "Started.", "Done."] * 3), []
    for _ in range(3):
        batch = agent.send("Prices?").tasks[0]
        agent.wait(PATIENCE)
        prices.append(batch[0].value)
    assert prices == [1, 2, 3]


def test_a_done_item_whose_result_cannot_be_stored_comes_back_as_done(open_day):
    @tool_async
    def connect(n):
        yield Metrics(tries=n)
        return threading.Lock() if n == 1 else n

    first = open_day([])
    before = first.watch(connect.map(range(3)))
    first.wait(PATIENCE), first.close()
    after = open_day([]).tasks[before.id]
    assert after.table[["status", "tries"]].values.tolist() == [["done", 0], ["done", 1], ["done", 2]]
    assert after[2].value == 2 and "a lock, cannot be kept" in after.table["error"][1]
    with pytest.raises(ValueError, match="a lock, cannot be kept"):
        after[1].result()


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
