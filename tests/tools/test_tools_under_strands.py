import threading
from typing import Annotated, Any, Literal

import pandas as pd
import pydantic
import strands
from conversing import told, tool_results

from nbtools import Part, Progress, ToolRunContext, tool, tool_async
from nbtools.testing import ScriptedModel, call


def run(decorated, /, **arguments):
    events = []
    agent = strands.Agent(
        model=ScriptedModel(call(decorated.tool_name, **arguments), "ok"),
        tools=[decorated],
        callback_handler=lambda **event: events.append(event),
    )
    agent("go")
    return agent.messages, [event["tool_stream_event"] for event in events if "tool_stream_event" in event]


def test_updates_arrive_as_tool_stream_events_and_only_the_result_reaches_the_model():
    @tool
    def steps(ctx: ToolRunContext):
        yield "draft"
        ctx.send_chunk("note")
        yield "final"
        yield Progress(1, 1)

    messages, events = run(steps)
    assert [event["data"] for event in events] == ["draft", [Part(text="note")], "final", Progress(1, 1)]
    assert {event["tool_use"]["name"] for event in events} == {"steps"}
    assert told(messages) == ["final"]


def test_a_background_tool_waits_when_nobody_could_deliver_its_result_later():
    assert told(run(tool_async(name="six")(lambda: 6))[0]) == ["6"]


def test_the_schema_comes_from_the_signature_and_the_docstring():
    @tool_async
    def search(
        ctx: ToolRunContext,
        query: str,
        table: pd.DataFrame,
        order: Annotated[Literal["up", "down"], "Which way"] = "up",
        limit: int | None = None,
    ):
        """Find rows.

        Args:
            query: What to look for.
        """

    spec = search.tool_spec
    properties = spec["inputSchema"]["json"]["properties"]
    assert spec["description"].startswith("Find rows.\n\n")
    assert "Runs in the background." in spec["description"]
    assert spec["inputSchema"]["json"]["required"] == ["query", "table"]
    assert properties.pop("table")["type"] == "string"
    assert properties == {
        "query": {"type": "string", "description": "What to look for."},
        "order": {"type": "string", "enum": ["up", "down"], "default": "up", "description": "Which way"},
        "limit": {"type": "integer"},
    }


def test_a_parameter_of_unknown_type_is_not_called_a_string():
    @tool
    def anything(bare, hinted: Any, optional=None): ...

    agent = strands.Agent(model=ScriptedModel("ok"), tools=[anything], callback_handler=None)
    (spec,) = agent.tool_registry.get_all_tool_specs()
    for shown in map(spec["inputSchema"]["json"]["properties"].get, ["bare", "hinted", "optional"]):
        assert "type" not in shown
        assert [one["type"] for one in shown["anyOf"]] == ["number", "string", "boolean", "array"]


def test_parameters_may_have_any_name_and_kind():
    @tool
    def odd(first, /, self, agent, _x, model_config, tool_name, fn, json=1, **more):
        return [first, self, agent, _x, model_config, tool_name, fn, json, more]

    names = ["first", "self", "agent", "_x", "model_config", "tool_name", "fn"]
    messages, _ = run(odd, **{name: name for name in names}, p0="extra")
    assert told(messages) == [str([*names, 1, {"p0": "extra"}]).replace("'", '"')]


def test_arguments_become_the_annotated_types_and_leave_the_history_alone():
    class Point(pydantic.BaseModel):
        x: int

    @tool
    def take(point: Point, items, size: int = pydantic.Field(5, gt=0)):
        items.clear()
        return point.x + size

    messages, _ = run(take, point={"x": "2"}, items=[1])
    assert told(messages) == ["7"]
    assert messages[1]["content"][0]["toolUse"]["input"]["items"] == [1]


def test_wrong_arguments_are_explained_to_the_model():
    @tool
    def double(n: int):
        return 2 * n

    (result,) = tool_results(run(double, n="many", m=1)[0])
    assert result["status"] == "error"
    assert "n: Input should be a valid integer" in result["content"][0]["text"]
    assert "m: Extra inputs" in result["content"][0]["text"]


def test_a_type_that_no_model_can_send_goes_by_reference_and_still_works_by_hand():
    @tool
    def wait(event: threading.Event):
        return event.is_set()

    assert wait(threading.Event()) is False
    assert "Event reference" in wait.tool_spec["inputSchema"]["json"]["properties"]["event"]["description"]


def test_a_result_in_strands_own_form_keeps_its_status():
    own = tool(name="own")(lambda: {"status": "error", "content": [{"text": "no such city"}]})
    (result,) = tool_results(run(own)[0])
    assert (result["status"], result["content"]) == ("error", [{"text": "no such city"}])
