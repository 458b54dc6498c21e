import asyncio
import json
import threading

import pytest
import strands
from conversing import PATIENCE, assert_acceptable, told
from strands.hooks import AfterToolCallEvent

from nbtools import Part, Progress, ToolRunContext, tool, tool_async
from nbtools.events import TaskFinished, TextDelta, ToolChunk, ToolFinished, ToolPartial, ToolStarted
from nbtools.testing import ScriptedModel, call


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def chatty(ctx: ToolRunContext):
    parts = [Part(text="SECRET one"), "SECRET two"]
    ctx.send_chunk(parts)
    parts.clear()
    ctx.send_partial({"draft": "SECRET"})
    return "final"


def test_each_send_is_one_event_with_the_calls_name_and_ref(make_agent):
    events = []
    agent = make_agent(ScriptedModel([["Looking.", call("chatty")], "Found it."]), [tool(chatty)])
    turn = agent.send("go", on_event=events.append)
    ref = agent.agent.messages[1]["content"][1]["toolUse"]["toolUseId"]
    assert of(ToolChunk | ToolPartial | ToolFinished, events) == [
        ToolChunk(ref, "chatty", [Part(text="SECRET one"), Part(text="SECRET two")]),
        ToolPartial(ref, "chatty", {"draft": "SECRET"}),
        ToolFinished(ref, "chatty", "final", None),
    ]
    assert turn.text == "".join(event.text for event in of(TextDelta, events)) == "Looking.\n\nFound it."


@pytest.mark.parametrize("decorator", [tool, tool_async])
def test_two_calls_of_one_tool_at_once_keep_every_update_in_order(make_agent, decorator):
    both = threading.Barrier(2)

    def count(who: str, ctx: ToolRunContext):
        for number in range(500):
            if number % 100 == 0:
                both.wait(PATIENCE)
            ctx.send_partial((who, number))
            ctx.send_partial(Progress(number + 1, 500))

    events = []
    agent = make_agent(
        ScriptedModel([[call("count", who="a"), call("count", who="b")]], then="ok"), [decorator(count)]
    )
    agent.subscribe(events.append)
    agent.send("go")
    agent.wait(PATIENCE)
    assert len(of(ToolStarted, events)) == 2
    for started in of(ToolStarted, events):
        sent = [event.output for event in of(ToolPartial, events) if event.ref == started.ref]
        assert of(tuple, sent) == [(started.arguments["who"], number) for number in range(500)]
        assert sent[-1] == Progress(500, 500)
    assert len(of(TaskFinished, events)) == (2 if decorator is tool_async else 0)


@pytest.mark.parametrize("decorator", [tool, tool_async])
def test_updates_stay_out_of_the_history_and_are_not_replayed_on_resume(make_agent, decorator):
    agent = make_agent(ScriptedModel(call("chatty"), then="ok"), [decorator(chatty)])
    agent.send("go")
    agent.wait(PATIENCE)
    stored = json.dumps(agent.agent.messages)
    assert "final" in stored
    assert "SECRET" not in stored

    events = []
    resumed = make_agent(ScriptedModel("ok"), [decorator(chatty)], messages=json.loads(stored))
    resumed.subscribe(events.append)
    resumed.send("and now?")
    assert of(TextDelta | ToolChunk | ToolPartial, events) == [TextDelta("ok")]


def test_send_stream_gives_one_turns_events_and_a_consumer_may_leave_early(make_agent):
    agent = make_agent(ScriptedModel("one two three", "four five", KeyError("down")))

    async def main():
        async for event in agent.send_stream("a"):
            if isinstance(event, TextDelta):
                break
        events = [event async for event in agent.send_stream("b")]
        with pytest.raises(KeyError):
            [event async for event in agent.send_stream("c")]
        return events

    assert "".join(event.text for event in of(TextDelta, asyncio.run(main()))) == "four five"
    assert agent.turns[0].text == "one two three"


def raising_on(kind):
    def listener(event):
        if isinstance(event, kind):
            raise ValueError("listener broke")

    return listener


def test_a_listener_that_raises_on_an_update_is_logged_and_the_tool_goes_on(make_agent, caplog):
    agent = make_agent(ScriptedModel(call("chatty"), "ok"), [tool(chatty)])
    assert agent.send("go", on_event=raising_on(ToolChunk | ToolPartial)).value == "final"
    assert caplog.text.count("ValueError: listener broke") == 2


def test_a_listener_that_raises_on_tool_finished_fails_the_turn(make_agent):
    agent = make_agent(ScriptedModel(call("chatty"), "ok"), [tool(chatty)])
    with pytest.raises(ValueError, match="listener broke"):
        agent.send("go", on_event=raising_on(ToolFinished))
    assert agent.send("again").text == "ok"
    assert told(agent.agent.messages) == ["final"]
    assert_acceptable(agent.agent.messages)


def test_a_subscriber_can_fail_nothing_and_can_leave(make_agent):
    events = []
    agent = make_agent(ScriptedModel(call("chatty"), then="ok"), [tool(chatty)])
    agent.subscribe(raising_on(object))
    unsubscribe = agent.subscribe(events.append)
    assert agent.send("go").status == "done"
    assert of(ToolFinished, events)
    unsubscribe()
    events.clear()
    agent.send("again")
    assert events == []


def test_a_plain_strands_tool_works_unchanged_and_its_stream_is_drawn(make_agent):
    @strands.tool
    async def plain():
        """Stream."""
        yield {"percent": 50}
        yield "result"

    @strands.tool
    def broken():
        """Fail."""
        raise OSError("disk")

    events = []
    agent = make_agent(ScriptedModel(call("plain"), call("broken"), call("missing"), "ok"), [plain, broken])
    turn = agent.send("go", on_event=events.append)
    streamed, failed, unknown = turn._record.calls.values()
    assert [event.output for event in of(ToolPartial, events)] == [{"percent": 50}, "result"]
    assert [bar.done for bar in streamed.bars.values()] == [50]
    assert (streamed.status, streamed.told, turn.value) == ("done", ["result"], "result")
    assert (failed.status, failed.error, unknown.status) == ("failed", "OSError: disk", "failed")
    assert 'raise OSError("disk")' in failed.traceback


def test_the_users_handler_and_hooks_keep_firing_but_the_default_printer_is_silent(make_agent, capsys):
    handled, hooked = [], []
    own = strands.Agent(
        model=ScriptedModel(call("chatty"), "ok"),
        tools=[tool(chatty)],
        callback_handler=lambda **event: handled.extend(event),
    )
    own.add_hook(hooked.append, AfterToolCallEvent)
    make_agent(agent=own).send("go")
    assert (handled.count("tool_stream_event"), handled.count("data"), len(hooked)) == (2, 1, 1)
    make_agent(agent=strands.Agent(model=ScriptedModel("loud"))).send("go")
    assert capsys.readouterr().out == ""


def test_text_from_a_model_call_that_broke_off_is_not_in_the_reply(make_agent):
    class Breaking(ScriptedModel):
        async def stream(self, *args, **kwargs):
            async for event in super().stream(*args, **kwargs):
                yield event
                if "contentBlockDelta" in event and len(self.requests) == 1:
                    raise ConnectionError

    agent = make_agent(Breaking(then="whole reply"))
    agent.manager.submit("one", lambda: 1)
    agent.wait(PATIENCE)
    assert [turn.text for turn in agent.turns] == ["whole reply"]


def test_an_async_listener_sees_a_reused_partial_as_it_was_at_each_send(make_agent):
    @tool_async
    def reuse():
        state = {}
        for state["n"] in range(3):
            yield state

    async def listen(event):
        events.append(event)

    events = []
    agent = make_agent(ScriptedModel(call("reuse"), then="ok"), [reuse])
    agent.subscribe(listen)
    agent.send("go")
    agent.wait(PATIENCE)
    assert [event.output["n"] for event in of(ToolPartial, events)] == [0, 1, 2]
