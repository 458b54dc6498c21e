"""A search under an agent: `run_search`, `steer_search`, and the one report at the end."""

import json

import pytest
from conversing import PATIENCE, reports, told
from searching import SPACE, Fits, start, steer
from strands.hooks import BeforeToolCallEvent

from nbtools import Search
from nbtools.prompts.wording import SYSTEM_PROMPT
from nbtools.testing import ScriptedModel, call


def test_two_hundred_trials_are_one_task_and_one_short_report(make_agent):
    model = ScriptedModel(start(200, fixed={"epochs": "4"}), then="Ok.")
    agent = make_agent(model, [Fits().tool])
    (runs,) = agent.send("Tune it").tasks
    agent.wait(PATIENCE)
    (report,), best = reports(agent.agent.messages), runs.best()
    assert isinstance(runs, Search) and runs.table["depth"].dtype.kind == "i" and len(best.metrics) == 4
    lines = report.output.splitlines()
    assert lines[0].startswith("200 trials: ") and lines[0].endswith(" pruned.")
    assert lines[1] == "The best trials, by the lowest cost:"
    assert f"item {best.id}, fit(rate=" in lines[2] and lines[2].endswith(f"which gave {best.value}")
    assert lines[7].startswith("How much each parameter mattered: rate ")
    fixed = len(json.dumps(agent.agent.tool_registry.get_all_tool_specs())) + len(SYSTEM_PROMPT)
    characters = sum(fixed + len(json.dumps(request)) for request in model.requests)
    assert len(model.requests) == 3 and characters / 3 < 10_000


def test_the_model_extends_a_search_of_the_users_and_hears_of_its_end_again(make_agent):
    space = {"rate": (1e-3, 1, "log"), "depth": range(2, 5), "loss": ["l1"]}
    runs, agents = Fits().tool.search(space, minimize="cost", trials=5), []
    agents.append(agent := make_agent(ScriptedModel(steer(agents, extend=3), then="Ok."), [Fits().tool]))
    agent.watch(runs)
    agent.wait(PATIENCE)
    assert [report.output.split()[0] for report in reports(agent.agent.messages)] == ["5", "8"]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (start(None), "Give trials, seconds or both"),
        (start(5, maximize="cost"), "one goal"),
        (start(5, space=SPACE | {"size": {"low": 1, "high": 2}}), "size"),
        (start(5, space=SPACE | {"depth": {"low": 9, "high": 2}}), "depth has no values"),
        (start(5, space=SPACE | {"depth": {"low": 2}}), "both low and high"),
        (start(5, space=SPACE | {"depth": {"choices": ["deep"]}}), "valid integer"),
        (start(5, space={"rate": SPACE["rate"]}), "depth: Field required"),
        (call("steer_search", task_id="t1", extend=1), "You have no search 't1'"),
    ],
)
def test_a_wrong_request_is_answered_at_once(make_agent, wrong, message):
    agent = make_agent(ScriptedModel(wrong, "Oh."), [(fits := Fits()).tool])
    assert agent.send("Tune it").tasks == [] and fits.ran == []
    assert message in told(agent.agent.messages)[0]


def test_a_tool_that_needs_approval_asks_for_the_search_and_for_each_change(make_agent):
    asked, agents, fits = [], [], Fits(approve=True)

    def on_approval(request):
        asked.append((request.name, request.arguments))
        return len(asked) == 1

    model = ScriptedModel(start(5), "Started.", steer(agents, extend=500), then="Ok.")
    agents.append(agent := make_agent(model, [fits.tool], on_approval=on_approval))
    agent.send("Tune it")
    agent.wait(PATIENCE)
    assert [name for name, _ in asked] == ["fit", "steer_search"] and len(fits.ran) == 5
    assert asked[0][1]["space"] == SPACE and asked[1][1]["extend"] == 500


def test_a_hook_sees_each_trial_and_stops_the_search(make_agent):
    seen, fits = [], Fits()

    def guard(event):
        if event.tool_use["name"] == "fit":
            seen.append(event.tool_use["input"]["rate"])
            event.cancel_tool = len(seen) > 3 and "Enough."

    agent = make_agent(ScriptedModel(start(50), then="Ok."), [fits.tool])
    agent.agent.hooks.add_callback(BeforeToolCallEvent, guard)
    agent.send("Tune it")
    agent.wait(PATIENCE)
    assert sorted(fits.ran) == sorted(seen[:3]) and "(Enough.)" in reports(agent.agent.messages)[0].output
