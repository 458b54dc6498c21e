"""`agent.ask`, through each provider's real client."""

import asyncio
import dataclasses
import enum
import threading
from typing import Literal

import pytest
from conversing import PATIENCE
from providers import Error, Reply, Stall, Usage
from pydantic import BaseModel

from nbtools import tool_async
from nbtools.testing import ScriptedModel

pytestmark = pytest.mark.usefixtures("quick_retries")
on_openai = pytest.mark.parametrize("provider", ["openai"], indirect=True)


class Label(BaseModel):
    mood: Literal["good", "bad"]


@dataclasses.dataclass
class Point:
    x: int


Mood = enum.Enum("Mood", {"GOOD": "good"})


def test_it_sends_the_text_alone_and_leaves_the_conversation_as_it_was(provider, make_agent):
    provider.script += ["Hello.", 503, "<think>Hm.</think> Blue."]
    provider.fixed_usage = Usage(100, 10)
    agent = make_agent(provider.model, system_prompt="Be brief.")
    agent.send("Hi")
    assert agent.ask("The colour of @sky?") == "Blue."
    request = provider.requests[-1]
    assert (request.text, request.system, request.tools) == ("The colour of @sky?", "Be brief.", {})
    assert (len(agent.turns), len(agent.agent.messages), agent.usage.tokens) == (1, 2, 220)


def test_an_invalid_answer_goes_back_to_the_model(provider, make_agent):
    provider.script += ['{"mood": "meh"}', 'Sure:\n```json\n{"mood": "bad"}\n```']
    assert asyncio.run(make_agent(provider.model).ask_async("Awful", output=Label)) == Label(mood="bad")
    assert "mood: Input should be 'good' or 'bad'" in provider.requests[1].latest


@pytest.mark.parametrize(
    ("output", "reply", "expected"),
    [
        (int, "42", 42),
        (bool, "true", True),
        (list[int], "[1, 2]", [1, 2]),
        (Point, '{"x": 1}', Point(1)),
        (Mood, "good", Mood.GOOD),
        (Literal["a", "b"], '"b"', "b"),
        (str, '"quoted"', '"quoted"'),
    ],
)
def test_output_is_any_type_that_json_can_hold(make_agent, output, reply, expected):
    assert make_agent(ScriptedModel(reply)).ask("?", output=output) == expected


def test_bad_input_and_three_invalid_answers_name_their_cause(make_agent):
    agent = make_agent(model := ScriptedModel(then="Who knows"))
    with pytest.raises(TypeError, match="not Thread"):
        agent.ask("?", output=threading.Thread)
    with pytest.raises(TypeError, match="not float"):
        agent.ask(float("nan"))
    with pytest.raises(ValueError, match="'Who knows' is no Label"):
        agent.ask("?", output=Label)
    assert len(model.requests) == 3


@on_openai
def test_a_reply_that_is_cut_short_or_a_wrong_key_raises_at_once(provider, make_agent):
    provider.script += [Reply(["Half"], "length"), 401]
    for words in ("output limit", "did not accept the key"):
        with pytest.raises(Exception, match=words):
            make_agent(provider.model).ask("?")
    assert len(provider.requests) == 2


@on_openai
def test_a_rate_limit_holds_back_the_other_calls_too(provider, make_agent):
    provider.script += [Error("rate_limit", wait=600)]
    agent = make_agent(provider.model)

    async def main():
        first = asyncio.ensure_future(agent.ask_async("first"))
        while not agent._asker._next_start:
            await asyncio.sleep(0.002)
        _, waiting = await asyncio.wait(
            [first, asyncio.ensure_future(agent.ask_async("second"))], timeout=0.2
        )
        return len(waiting)

    assert (asyncio.run(main()), len(provider.requests)) == (2, 1)


@on_openai
def test_cancelling_a_task_hangs_up_on_its_call(provider, make_agent):
    provider.script += [stall := Stall("So far")]
    agent = make_agent(provider.model)
    task = tool_async(name="ask")(lambda: agent.ask("?")).start()
    assert stall.reached.wait(PATIENCE)
    task.cancel()
    assert stall.hung_up.wait(PATIENCE)
