"""A checked model behaves alike on every provider."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import strands
from providers import EMPTY, HTML_PAGE, PROVIDERS, REFUSAL, Call, Reply, Stall
from providers.direct import assistant, collect, events_of, spec, user

from nbtools.models.checked import REFUSALS, checked, unchecked
from nbtools.models.errors import BrokenReplyError, explain
from nbtools.models.names import model_label, resolve_model
from nbtools.models.prices import listed_price
from nbtools.models.usage import Tokens, count_tokens
from nbtools.testing import ScriptedModel


def on(*names, without=()):
    return pytest.mark.parametrize(
        "provider", [one for one in names or PROVIDERS if one not in without], indirect=True
    )


def play(provider, step, *args):
    provider.script.append(step)
    return events_of(checked(resolve_model(provider.model)), *args)


def stop_reasons(events):
    return [event["messageStop"]["stopReason"] for event in events if "messageStop" in event]


def text_in(events):
    return "".join(event.get("contentBlockDelta", {}).get("delta", {}).get("text", "") for event in events)


def test_a_whole_reply_passes_unchanged(provider):
    events = play(provider, "Hello, Zoë.")
    assert (text_in(events), stop_reasons(events)) == ("Hello, Zoë.", ["end_turn"])
    assert stop_reasons(play(provider, EMPTY)) == ["end_turn"]
    assert stop_reasons(play(provider, Reply(["Well"], "length"))) == ["max_tokens"]


@on(without=("ollama", "llamacpp", "litellm"))
def test_a_refusal_has_a_stop_reason_of_its_own(provider):
    events = play(provider, REFUSAL)
    assert [reason in REFUSALS for reason in stop_reasons(events)] == [True]
    assert text_in(events) == ("I can't help with that." if "openai" in provider.name else "")


@on(without=("litellm",))
@pytest.mark.parametrize(
    ("step", "kind", "words"),
    [(Reply(["Well"], "unfinished"), "transient", "broke off"), (HTML_PAGE, "unknown", "a web page")],
    ids=["unfinished", "page"],
)
def test_a_reply_that_is_not_whole_raises(provider, step, kind, words):
    with pytest.raises(BrokenReplyError, match=words) as raised:
        play(provider, step)
    assert explain(raised.value, resolve_model(provider.model)).kind == kind


@on("gemini", "ollama")
def test_a_call_that_the_provider_cannot_parse_is_worth_another_try(provider):
    with pytest.raises(Exception) as raised:
        play(provider, Call("f", '{"x": 1'), None, [spec()])
    failure = explain(raised.value, resolve_model(provider.model))
    assert (failure.kind, "a tool call that cannot be read" in failure.message) == ("transient", True)


def test_one_model_on_several_loops_sends_each_request_once(provider):
    provider.respond = lambda request: request.latest
    model = resolve_model(provider.model)
    if provider.name == "anthropic":
        model.client.max_retries = 2
    prompts = [f"Prompt {number}" for number in range(6)]
    with ThreadPoolExecutor(2) as pool:
        replies = pool.map(lambda prompt: text_in(events_of(checked(model), [user(prompt)])), prompts)
    assert list(replies) == prompts
    assert len(provider.requests) == len(prompts)


@pytest.mark.parametrize("text", ["", "Well"], ids=["before the headers", "in mid-reply"])
def test_cancelling_a_call_closes_its_connection(provider, text):
    if (provider.name, text) == ("bedrock", ""):
        pytest.skip("boto3 offers no way to a connection before its response begins")
    stall = Stall(text)
    provider.script += [stall, "Next."]
    model = checked(resolve_model(provider.model))

    async def cancel():
        reading = asyncio.create_task(collect(model))
        assert await asyncio.to_thread(stall.reached.wait, 60)
        reading.cancel()
        assert await asyncio.to_thread(stall.hung_up.wait, 20)
        return await collect(model)

    assert text_in(asyncio.run(cancel())) == "Next."


@on("bedrock")
def test_strands_own_signal_ends_a_bedrock_call_without_an_error(provider):
    stall, signal = Stall("Well"), threading.Event()
    provider.script.append(stall)

    async def read():
        async for _ in checked(resolve_model(provider.model)).stream([user("Hi")], cancel_signal=signal):
            signal.set()

    asyncio.run(read())
    assert stall.hung_up.wait(20)


def test_a_checked_model_serves_a_strands_agent_and_summarises(provider):
    provider.script += ["Hello.", "They said hello."]
    model = checked(original := resolve_model(provider.model))
    assert (unchecked(checked(model)) is original, model_label(model)) == (True, provider.model)
    agent = strands.Agent(model=model, callback_handler=None)
    assert str(agent("Hi")).strip() == "Hello."
    assert "They said hello." in str(asyncio.run(model.summarize(agent.messages)).content)


def test_other_models_are_left_alone():
    model = ScriptedModel()
    assert checked(model) is model


@on(without=("ollama",))
def test_a_repeated_prefix_is_cached_and_counted(provider):
    first = [user("x" * 40_000)]
    usages = [
        next(event["metadata"]["usage"] for event in play(provider, "Fine.", messages) if "metadata" in event)
        for messages in (first, [*first, assistant("Fine."), user("More")])
    ]
    sent = [request.usage for request in provider.requests]
    assert list(map(count_tokens, usages)) == [
        Tokens(one.input, one.output, one.cache_read, one.cache_write) for one in sent
    ]
    assert sent[1].cache_read == 10_000
    if provider.name != "llamacpp":
        fresh, cached = (
            listed_price(resolve_model(provider.model)).cost(count_tokens(usage)) for usage in usages
        )
        assert 0 < cached < fresh / 4


@pytest.mark.parametrize(
    ("model_id", "marks"), [("global.amazon.nova-2-lite-v1:0", 2), ("meta.llama3-3-70b-instruct-v1:0", 0)]
)
def test_bedrock_gets_cache_marks_only_for_models_that_take_them(serve, caplog, model_id, marks):
    server = serve("bedrock")
    server.script.append("Fine.")
    events_of(f"bedrock:{model_id}", None, [spec()], "Be brief.")
    assert (len(server.requests[0].cache_marks), caplog.messages) == (marks, [])


def test_litellm_marks_the_cache_for_claude(serve, monkeypatch):
    server = serve("anthropic")
    monkeypatch.setenv("ANTHROPIC_API_BASE", server.url)
    server.script.append("Fine.")
    events_of("litellm:anthropic/claude-sonnet-5-5", None, [spec()], "Be brief.")
    assert server.requests[0].cache_marks


def test_cached_tokens_are_counted_where_the_total_leaves_them_out():
    usage = {"inputTokens": 4, "outputTokens": 1, "totalTokens": 5, "cacheReadInputTokens": 100_000}
    assert count_tokens(usage) == Tokens(100_004, 1, 100_000)
