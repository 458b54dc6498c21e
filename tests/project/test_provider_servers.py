"""The servers refuse what their providers refuse, and can do what a script asks."""

import asyncio
import re

import pytest
from providers import PROVIDERS, Reasoning, Stall, call
from providers.cache import PrefixCache
from providers.direct import PNG, assistant, collect, events_of, spec, user
from providers.request import CACHE_MARK, Request, Text, Usage
from strands.types.exceptions import ContextWindowOverflowException

from nbtools.models.names import resolve_model


def use(id="c1"):
    return {"toolUse": {"toolUseId": id, "name": "f", "input": {}}}


def result(id="c1"):
    return {"toolResult": {"toolUseId": id, "status": "success", "content": [{"text": "1"}]}}


def image(data):
    return {"image": {"format": "png", "source": {"bytes": data}}}


FORGED = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "Zm9yZ2Vk"}}}
HOSTED = "anthropic openai openai-responses bedrock gemini litellm"
#: For each breach: who refuses it, a pattern for their words, the messages, and the tool.
BREACHES = {
    "a call with no result": (
        HOSTED,
        "without `tool_result`|did not have response|No tool output|Expected toolResult|number of function",
        [user("a"), assistant(use()), user("b")],
    ),
    "a result with no call": (
        HOSTED,
        "unexpected `tool_use_id`|must be a response|No tool call|exceeds the number|response turn comes",
        [user("a"), assistant("b"), user(result())],
    ),
    "a call comes first": (
        "anthropic bedrock gemini",
        "first message|must start with|call turn comes",
        [assistant(use()), user(result())],
    ),
    "the model spoke last": (
        "anthropic bedrock gemini llamacpp",
        "must end with|must alternate|ending with a model|at the end",
        [user("a"), assistant("b"), assistant("c")],
    ),
    "one role twice": ("bedrock", "must alternate", [user("a"), user("b")]),
    "blank text": ("anthropic bedrock gemini", "non-whitespace|is blank|text parameter", [user("")]),
    "one id twice": (
        "anthropic openai bedrock",
        "unique|[dD]uplicate",
        [user("a"), assistant(use(), use()), user(result(), result())],
    ),
    "forged reasoning": ("anthropic bedrock", "signature", [user("a"), assistant(FORGED, "b"), user("c")]),
    "an unsigned call": (
        "gemini",
        "missing a thought_signature",
        [user("a"), assistant(use()), user(result())],
    ),
    "a false image": (" ".join(PROVIDERS), "[iI]mage", [user("a", image(b"not a picture"))]),
    "a huge image": ("anthropic bedrock", "5 MB", [user("a", image(PNG + bytes(4 * 2**20)))]),
    "a tool's name": (HOSTED, "name", [user("a")], spec("a b")),
    "no such type": (f"{HOSTED} llamacpp", "'float' is not valid", [user("a")], spec(x={"type": "float"})),
    "an array of nothing": (
        "openai openai-responses",
        "missing items",
        [user("a")],
        spec(x={"type": "array"}),
    ),
}


@pytest.mark.parametrize(
    ("provider", "breach"),
    [(name, breach) for breach, (names, *_) in BREACHES.items() for name in names.split()],
    indirect=["provider"],
)
def test_a_breach_is_refused_and_recorded(provider, breach):
    _, words, messages, *tools = BREACHES[breach]
    provider.script.append("Never sent.")
    with pytest.raises(Exception, match="400" if provider.name == "llamacpp" else words):
        events_of(provider.model, messages, tools or [spec()])
    assert provider.breaches == [provider.requests[0].breach]
    assert re.search(words, provider.breaches.pop())
    assert list(provider.script) == ["Never sent."]


@pytest.mark.parametrize("provider", ["anthropic", "bedrock"], indirect=True)
def test_claude_wants_back_the_reasoning_that_led_to_a_call(provider):
    provider.script.append([Reasoning("Hm."), call("f")])
    starts = [event.get("contentBlockStart", {}).get("start") for event in events_of(provider.model)]
    id = next(start["toolUse"]["toolUseId"] for start in starts if start)
    with pytest.raises(Exception, match="Expected `thinking`"):
        events_of(provider.model, [user("Hi"), assistant(use(id)), user(result(id))], [spec()])
    provider.breaches.clear()


@pytest.mark.parametrize("provider", [name for name in PROVIDERS if name != "ollama"], indirect=True)
def test_a_request_past_the_window_is_an_overflow_to_strands(provider):
    provider.window = 100
    provider.script.append("It fits.")
    with pytest.raises(ContextWindowOverflowException):
        events_of(provider.model, [user("x" * 404)])
    events_of(provider.model, [user("x" * 400)])
    assert [request.error for request in provider.requests] == ["too_long", None]


def test_ollama_drops_the_oldest_messages_in_silence(serve):
    from strands.models.ollama import OllamaModel

    server = serve("ollama")
    server.respond = lambda request: "Fine."
    messages = [user("Use EUR." + " " * 9000), assistant("Yes."), user("x" * 9000)]
    for options in ({}, {"num_ctx": 8192}):
        asyncio.run(
            collect(OllamaModel(None, model_id="qwen3:8b", options=options), messages, system="Be brief.")
        )
    seen = [(request.dropped, "EUR" in request.text, request.system) for request in server.requests]
    assert seen == [(1, False, "Be brief."), (0, True, "Be brief.")]


def test_an_image_reaches_the_neutral_form(provider):
    provider.script.append("A picture.")
    if provider.name == "llamacpp":
        with pytest.raises(Exception, match="400"):
            events_of(provider.model, [user("Look", image(PNG))])
        assert "mmproj" in provider.breaches.pop()
    else:
        events_of(provider.model, [user("Look", image(PNG))])
    assert [one.data for one in provider.requests[0].messages[0].images] == [PNG]


def test_anthropic_compacts_a_conversation_and_takes_the_summary_back(serve):
    server = serve("anthropic")
    server.script += ["They use EUR.", "Yes."]
    summary = asyncio.run(resolve_model(server.model).summarize([user("Use EUR."), assistant("Yes.")]))
    events_of(server.model, [assistant(*summary.content), user("Still?")])
    assert [request.compaction for request in server.requests] == [True, False]
    assert server.requests[1].text == "They use EUR.\nStill?"


@pytest.mark.parametrize("text", ["", "Well"])
def test_a_stall_ends_when_it_is_resumed(provider, text):
    stall = Stall(text)
    provider.script.append(stall)

    async def resume():
        reading = asyncio.create_task(collect(resolve_model(provider.model)))
        assert await asyncio.to_thread(stall.reached.wait, 60)
        assert not reading.done()
        stall.resume.set()
        return await reading

    assert any("messageStop" in event for event in asyncio.run(resume()))
    assert not stall.hung_up.is_set()


@pytest.mark.parametrize(
    ("marked_only", "mark", "second"),
    [
        (False, [], Usage(2010, 0, 2000)),
        (True, [], Usage(2010)),
        (True, [CACHE_MARK], Usage(2010, 0, 2000, 10)),
    ],
)
def test_the_cache_serves_an_unchanged_prefix(marked_only, mark, second):
    def usage(*texts):
        request = Request("", {}, b"", 0)
        request.add("user", [*map(Text, texts), *mark])
        return cache.use(request, marked_only)

    cache = PrefixCache()
    assert usage("a" * 8000).cache_read == 0
    assert usage("a" * 8000, "b" * 40) == second
    assert usage("c", "a" * 8000).cache_read == 0
