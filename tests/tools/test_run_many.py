"""A batch under an agent: `run_many`, the leaderboard, notices, and the report at the end."""

import decimal
import json
import math
import threading

import numpy as np
import pandas as pd
import pytest
import strands
from conversing import PATIENCE, Gates, reports, told, until
from strands.hooks import BeforeToolCallEvent

from nbtools import Batch, Metrics, ToolRunContext, tool, tool_async
from nbtools.events import ToolFinished, ToolStarted
from nbtools.host import current_host
from nbtools.prompts.wording import SYSTEM_PROMPT
from nbtools.tasks.task import run_of
from nbtools.testing import ScriptedModel, call


@tool_async
def fit(rate: float, epochs: int = 3):
    """Fit one model."""
    if rate == 13:
        raise ValueError("It diverged.")
    for epoch in range(epochs):
        yield Metrics(accuracy=rate * epoch / 100, loss=100 / (rate + epoch))
    return f"model {rate:g}"


def sweep(count, **more):
    return call("run_many", tool="fit", items=[{"rate": rate + 1} for rate in range(count)], **more)


def test_a_sweep_of_forty_is_one_task_and_one_report(make_agent):
    model, events = ScriptedModel(sweep(40, fixed={"epochs": "5"}), then="Ok."), []
    agent = make_agent(model, [fit])
    turn = agent.send("Sweep", on_event=events.append)
    agent.wait(PATIENCE)
    (batch,), (report,) = turn.tasks, reports(agent.agent.messages)
    assert isinstance(batch, Batch) and list(agent.tasks.values()) == [batch]
    assert {event.name for event in events if isinstance(event, ToolStarted | ToolFinished)} == {"run_many"}
    for line in (
        "40 items: 39 done, 1 failed.",
        f"Highest accuracy: 1.6, item {batch.id}_39, fit(rate=40.0), which gave model 40",
        f"Lowest accuracy: 0.04, item {batch.id}_0, fit(rate=1.0), which gave model 1",
        f"Highest loss: 20, item {batch.id}_0",
        f"Failed: item {batch.id}_12, fit(rate=13.0): ValueError: It diverged.",
    ):
        assert line in report.output
    fixed = len(json.dumps(agent.agent.tool_registry.get_all_tool_specs())) + len(SYSTEM_PROMPT)
    characters = sum(fixed + len(json.dumps(request)) for request in model.requests)
    assert len(model.requests) == 3 and characters / 3 < 10_000


def test_a_table_goes_by_reference_and_an_items_result_can_be_passed_on(make_agent, monkeypatch):
    grid = pd.DataFrame({"rate": [1.0, 2.0], "note": ["a", "b"]}, ["x", "y"])
    monkeypatch.setitem(current_host().namespace, "grid", grid)
    agent = make_agent(ScriptedModel(call("run_many", tool="fit", table="grid"), then="Ok."), [fit])
    (batch,) = agent.send("Fit @grid").tasks
    agent.wait(PATIENCE)
    assert batch.value["result"].to_dict() == {"x": "model 1", "y": "model 2"}
    assert f"| {batch.id}_1 | 2 | b | done |" in reports(agent.agent.messages)[0].output
    assert agent._engine.variables.result_of(f"{batch.id}_1") == "model 2"
    monkeypatch.setitem(current_host().namespace, "runs", batch)
    agent.send("And @runs?")
    assert "Highest accuracy" in agent.agent.messages[-2]["content"][0]["text"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"tool": "nothing", "items": [{}]}, "Use one of: fit"),
        ({"tool": "fit", "items": []}, "nothing to run"),
        ({"tool": "fit", "items": [1]}, "items.0: Input should be a valid dictionary"),
        (
            {"tool": "fit", "items": [{"rate": 1}, {"rate": "fast"}]},
            "because of item 1. Wrong arguments. rate",
        ),
        ({"tool": "fit", "items": [{"rate": 1}], "fixed": {"rate": 2}}, "both in item 0 and in fixed"),
        ({"tool": "fit", "table": "secret"}, "no DataFrame called 'secret'"),
    ],
)
def test_a_wrong_request_runs_nothing(make_agent, arguments, words):
    agent = make_agent(ScriptedModel(call("run_many", **arguments), "Oh."), [fit])
    assert agent.send("Go").tasks == [] and words in told(agent.agent.messages)[0]


def test_only_an_agent_with_a_background_tool_has_it(make_agent):
    assert "run_many" not in make_agent(ScriptedModel(), [tool(fit)]).agent.tool_names
    assert "run_many" in make_agent(ScriptedModel(), [fit]).agent.tool_names


@pytest.mark.parametrize("answer", [True, False])
def test_approval_is_asked_once_with_the_count_and_the_arguments(make_agent, answer):
    asked = []
    agent = make_agent(
        ScriptedModel(sweep(12, fixed={"epochs": 1}), then="Ok."),
        [tool_async(approve=True)(fit)],
        on_approval=lambda request: asked.append(request) or answer,
    )
    assert len(agent.send("Go").tasks) == answer
    (request,) = asked
    assert (request.name, request.reason) == ("fit", "It would run 12 times.")
    assert request.arguments == {"items": [{"rate": n + 1} for n in range(12)], "fixed": {"epochs": 1}}


def test_a_hook_that_guards_the_tool_is_not_passed_by(make_agent):
    def guard(event: BeforeToolCallEvent):
        if event.tool_use["name"] == "fit" and event.tool_use["input"]["rate"] > 2:
            event.cancel_tool = "Too fast."

    agent = make_agent(ScriptedModel(sweep(3), "Oh.", sweep(2), then="Ok."), [fit])
    agent.agent.add_hook(guard)
    assert agent.send("Go").tasks == [] and "item 2 (Too fast.)" in told(agent.agent.messages)[0]
    assert len(agent.send("Go").tasks) == 1


def test_a_wrapped_strands_tool_gets_only_its_own_columns():
    @strands.tool(context=True)
    def shout(word: str, tool_context: strands.ToolContext) -> str:
        """Shout."""
        return word.upper()

    for items in (["a"], pd.DataFrame({"word": ["a"], "other": [1]})):
        assert tool_async(shout).map(items).result(PATIENCE)["result"].tolist() == ["A"]


def test_the_model_looks_at_a_users_batch_and_cancels_one_item(make_agent):
    gates = Gates()
    batch = gates.tool.map(list("abc"))
    steps = [call("inspect_task", task_id=batch.id), call("cancel_task", task_id=f"{batch.id}_1")]
    agent = make_agent(ScriptedModel(*steps, then="Ok."))
    agent.watch(batch)
    gates.finish("a", 7)
    until(lambda: batch.table["status"].tolist() == ["done", "running", "running"])
    agent.send("Drop the second")
    assert "1 done, 2 running" in told(agent.agent.messages)[0]
    assert f"| {batch.id}_0 | a | done | 7 |" in told(agent.agent.messages)[0]
    gates.finish("c", 9)
    agent.wait(PATIENCE)
    assert "2 done, 1 cancelled" in reports(agent.agent.messages)[0].output


def test_notices_from_items_come_together_and_name_their_item(make_agent):
    all_sent = threading.Barrier(5)

    @tool_async
    def watch(n: int, context: ToolRunContext):
        context.notify(f"Loss {n} is NaN.")
        all_sent.wait(PATIENCE)

    start = call("run_many", tool="watch", items=[{"n": n} for n in range(4)])
    agent = make_agent(ScriptedModel(start, then="Ok."), [watch])
    (batch,) = agent.send("Go").tasks
    until(lambda: reports(agent.agent.messages))
    all_sent.wait(PATIENCE)
    agent.wait(PATIENCE)
    notice, end = reports(agent.agent.messages)
    lines = [f"Item {batch.id}_{n}, watch(n={n}): Loss {n} is NaN." for n in range(4)]
    assert (sorted(notice.output.splitlines()), end.outcome) == (lines, "done")


def test_the_agent_hears_again_after_the_retry_button(make_agent):
    broken = {1}
    work = tool_async(name="work")(lambda n: 1 / (n not in broken))
    start = call("run_many", tool="work", items=[{"n": 0}, {"n": 1}])
    agent = make_agent(ScriptedModel(start, then="Ok."), [work])
    (batch,) = agent.send("Go").tasks
    agent.wait(PATIENCE)
    broken.clear()
    run_of(batch).call.actions["Retry"]()
    agent.wait(PATIENCE)
    counts = [report.output.splitlines()[0] for report in reports(agent.agent.messages)]
    assert counts == ["2 items: 1 done, 1 failed.", "2 items: 2 done."]


def test_the_model_is_told_a_single_tasks_metrics(make_agent):
    agent = make_agent(ScriptedModel(call("fit", rate=10), then="Ok."), [fit])
    agent.send("Go")
    agent.wait(PATIENCE)
    assert "accuracy: last 0.2 at step 2, lowest 0 at step 0" in json.dumps(agent.agent.messages)
    assert "rising since" in json.dumps(agent.agent.messages)


class Unprintable:
    def __repr__(self):
        raise RuntimeError("No repr.")


class BrokenFields(dict):
    def __len__(self):
        raise RuntimeError("No length.")


ODD = {
    "a huge number": math.factorial(2000),
    "a number past float": 10**400,
    "a broken repr": Unprintable(),
    "a broken repr in a field": {"a": Unprintable(), Unprintable(): 1},
    "a lone surrogate": {"\ud800": "\ud800"},
    "an array field": {"a": np.arange(3), "b": pd.NA},
    "a broken dict": BrokenFields(a=1),
    "a signalling NaN": decimal.Decimal("sNaN"),
}


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize("odd", ODD.values(), ids=ODD)
def test_no_single_value_makes_a_done_batch_look_failed(make_agent, tmp_path, odd, count):
    @tool_async
    def work(n: int):
        """Give a number."""
        return odd if n == 1 else n + 0.5

    model = ScriptedModel(call("run_many", tool="work", items=[{"n": n} for n in range(count)]), then="Ok.")
    agent = make_agent(model, [work], session=tmp_path / "day")
    (batch,) = agent.send("Go").tasks
    agent.wait(PATIENCE)
    (report,) = reports(agent.agent.messages)
    assert (report.outcome, batch.status, batch[1].value is odd) == ("done", "done", True)
    assert f"{count} items: {count} done." in report.output and "0.5" in report.output
    assert (
        batch.table["result"][0] == 0.5
        and "cannot be drawn" not in agent.export(tmp_path / "a.html").read_text()
    )
