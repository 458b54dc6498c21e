"""`output=`, caching and quotas in `agent.ask`, through each provider's real client."""

import json
from typing import Any, Literal

import jsonschema
import pytest
from providers import Error, Reply
from pydantic import BaseModel, Field, TypeAdapter

from nbtools.models.output_schemas import strict_schema
from nbtools.testing import ScriptedModel

pytestmark = pytest.mark.usefixtures("quick_retries")
Mood = Literal["good", "bad"]


def on(*names):
    return pytest.mark.parametrize("provider", names, indirect=True)


class Note(BaseModel):
    text: str = Field(max_length=40)
    mood: Mood | None = None
    replies: list["Note"] = []


def enforced(request):
    """The schema in the place where that provider's API documents it."""
    match request.body:
        case (
            {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
            | {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}
            | {"text": {"format": {"type": "json_schema", "strict": True, "schema": schema}}}
            | {"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": schema}}
            | {"format": schema}
        ):
            return schema
        case {"outputConfig": {"textFormat": {"structure": {"jsonSchema": {"schema": text}}}}}:
            return json.loads(text)
    return None


def test_the_provider_enforces_the_schema_and_a_turn_is_left_free(provider, make_agent):
    def respond(request):
        if (schema := enforced(request)) is None:
            return "Free."
        jsonschema.validate(
            reply := "bad" if provider.name in ("ollama", "llamacpp") else {"value": "bad"}, schema
        )
        return json.dumps(reply)

    provider.respond = respond
    agent = make_agent(provider.model)
    assert (agent.ask("Awful", output=Mood), agent.ask("Hi"), agent.send("Hi").text) == (
        "bad",
        "Free.",
        "Free.",
    )
    assert len(provider.requests) == 3


def test_a_refused_schema_is_left_to_the_prompt_from_then_on(provider, make_agent):
    provider.respond = lambda request: Error("invalid") if enforced(request) else '"good"'
    agent = make_agent(provider.model)
    assert [agent.ask("Fine", output=Mood) for _ in range(2)] == ["good"] * 2
    assert [bool(enforced(request)) for request in provider.requests] == [True, False, False]
    assert all('"enum": ["good", "bad"]' in request.system for request in provider.requests)


@on("openai")
def test_a_request_that_is_refused_for_another_reason_leaves_the_schema_in_use(provider, make_agent):
    provider.script += [400, 400, "good"]
    agent = make_agent(provider.model)
    with pytest.raises(Exception, match="refused the request"):
        agent.ask("?", output=Mood)
    assert agent.ask("?", output=Mood) == "good"
    assert enforced(provider.requests[-1])


@on("openai")
def test_a_dict_is_left_to_the_prompt_and_keeps_its_keys(provider, make_agent):
    provider.script.append('{"value": 1}')
    assert make_agent(provider.model).ask("?", output=dict[str, int]) == {"value": 1}
    assert enforced(provider.requests[0]) is None


def test_a_strict_schema_closes_each_object_and_requires_each_field():
    schema = strict_schema(TypeAdapter(Note).json_schema())
    leaf = {"text": "a", "mood": None, "replies": []}
    check = jsonschema.Draft202012Validator(schema).is_valid
    assert check({"value": leaf | {"replies": [leaf]}})
    assert not any(
        check({"value": one}) for one in (leaf | {"more": 1}, {"text": "a"}, leaf | {"mood": "meh"})
    )
    assert [strict_schema(TypeAdapter(one).json_schema()) for one in (Any, tuple[int, str], list)] == [
        None
    ] * 3


@pytest.mark.parametrize(
    "reply",
    ["```JSON\n{}\n```", "Here:\n```json\n{}\n```\nAnd ```x```.", "```{}```", "```js\r\n{}\r\n```", "{}"],
)
def test_json_is_read_from_any_fence_whatever_its_strings_hold(make_agent, reply):
    model = ScriptedModel(reply.replace("{}", '{"text": "use ```py fences```"}'))
    assert make_agent(model).ask("?", output=Note).text == "use ```py fences```"


@on("anthropic", "bedrock")
def test_a_reply_that_filled_the_context_window_is_not_whole(provider, make_agent):
    provider.script.append(Reply(["Half"], "window"))
    with pytest.raises(Exception, match="filled its context window"):
        make_agent(provider.model).ask("?")


@on("anthropic", "bedrock")
def test_only_the_system_prompt_is_cached(provider, make_agent):
    provider.respond = lambda request: "Done."
    agent = make_agent(provider.model, system_prompt="Label it. " * 800)
    for row in "ab":
        agent.ask(row * 8000)
    first, second = (request.usage for request in provider.requests)
    assert (first.cache_write, second.cache_read, second.cache_write) == (2000, 2000, 0)
    agent.send("Hi")
    assert max(provider.requests[-1].cache_marks) > 2


@on("bedrock")
def test_bedrock_is_asked_for_few_tokens_until_a_reply_needs_more(provider, make_agent):
    provider.script += ["Short.", Reply(["Half"], "length"), "Whole.", "Again."]
    agent = make_agent(provider.model)
    assert [agent.ask("?") for _ in range(3)] == ["Short.", "Whole.", "Again."]
    asked = [request.body["inferenceConfig"]["maxTokens"] for request in provider.requests]
    assert asked == [4096, 4096, 128_000, 128_000]


@on("openai")
def test_a_key_that_is_set_later_is_used(provider, make_agent, monkeypatch):
    provider.respond = lambda request: "Hi."
    (agent := make_agent(provider.model)).ask("?")
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    agent.ask("?")
    assert provider.requests[-1].headers["authorization"] == "Bearer another"
