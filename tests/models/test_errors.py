"""What each provider's failures mean, through its real client."""

import asyncio
import email.utils
import time

import pytest
import strands
from providers import Error, Reply
from providers.direct import collect
from strands.types.exceptions import EventLoopException, ModelThrottledException

from nbtools.models.checked import checked
from nbtools.models.errors import ModelFailure, explain
from nbtools.models.names import resolve_model
from nbtools.models.providers import PROVIDERS
from nbtools.testing import ScriptedModel

KINDS = {
    "invalid": ("rejected", "Scripted failure"),
    "authentication": ("permanent", "did not accept the key"),
    "no_such_model": ("permanent", "was not found"),
    "quota": ("permanent", "out of quota or credit"),
    "rate_limit": ("transient", "is limiting requests"),
    "server": ("transient", "is failing or overloaded"),
    "unavailable": ("transient", "is failing or overloaded"),
    "too_long": ("too_long", "Send less"),
    "too_large": ("too_long", "Send less"),
    "no_images": ("no_images", "refused an image"),
}


def failure_of(model):
    with pytest.raises(Exception) as raised:
        asyncio.run(collect(checked(model)))
    failure = explain(raised.value, model)
    assert explain(EventLoopException(raised.value), model) == failure
    assert "\n" not in failure.message
    return failure


def test_each_error_is_sent_once_and_explained_in_one_line(provider):
    model = resolve_model(provider.model)
    found = {}
    for error, (_, words) in KINDS.items():
        provider.script.append(Error(error))
        failure = failure_of(model)
        assert failure.message.startswith(provider.model)
        assert "{" not in failure.message
        found[error] = (failure.kind, words if words in failure.message else failure.message)
    assert found == KINDS
    assert [request.error for request in provider.requests] == list(KINDS)


def test_the_wait_that_the_provider_asks_for_is_known(provider):
    provider.script += [Error("rate_limit", wait=37), Error("unavailable", wait=5), Error("rate_limit")]
    model = resolve_model(provider.model)
    assert [failure_of(model).wait for _ in range(3)] == [37, 5, None]


def test_a_wrong_key_and_a_wrong_name_say_what_to_change(provider):
    provider.script += [401, 404]
    model, facts = resolve_model(provider.model), PROVIDERS[provider.name]
    assert facts.key in failure_of(model).message
    advice = {"ollama": "`ollama pull qwen3:8b`", "llamacpp": "the server's address"}
    expected = advice.get(provider.name) or f"'{provider.name}:{facts.current[-1]}'"
    assert expected in failure_of(model).message


@pytest.mark.parametrize("end", ["dropped", "overloaded"])
def test_a_failure_in_mid_reply_is_transient(provider, end):
    provider.script.append(Reply(["Well"], end))
    assert failure_of(resolve_model(provider.model)).kind == "transient"
    assert len(provider.requests) == 1


def test_a_server_that_is_down_is_named(provider):
    model = resolve_model(provider.model)
    provider.close()
    failure = failure_of(model)
    if provider.name in ("bedrock", "gemini"):
        assert (failure.kind, "lost the connection" in failure.message) == ("transient", True)
    else:
        assert f"cannot be reached at 127.0.0.1:{provider.server_port}" in failure.message
        assert ("`ollama serve`" in failure.message) == (provider.name == "ollama")


def test_a_failure_is_recognised_as_a_strands_agent_raises_it(serve):
    server = serve("openai")
    server.script.append(Error("too_large"))
    model = resolve_model(server.model)
    with pytest.raises(ModelThrottledException) as raised:
        strands.Agent(model=model, retry_strategy=None, callback_handler=None)("Hi")
    assert explain(ExceptionGroup("", [raised.value]), model).kind == "too_long"


@pytest.mark.parametrize(
    ("headers", "words", "wait"),
    [
        ({"retry-after-ms": "1500", "retry-after": "2"}, "", 1.5),
        ({"retry-after": "a date"}, "", 60),
        ({"retry-after": "inf"}, "Please try again in 1m2.5s.", 62.5),
        ({"retry-after": "soon"}, "Please try again in 20ms.", 0.02),
    ],
)
def test_a_wait_is_read_in_each_of_its_forms(headers, words, wait):
    import httpx

    if headers["retry-after"] == "a date":
        headers = {"retry-after": email.utils.formatdate(time.time() + 60, usegmt=True)}
    response = httpx.Response(429, headers=headers, json={"error": words})
    error = httpx.HTTPStatusError("429", request=None, response=response)
    assert explain(error, ScriptedModel()).wait == pytest.approx(wait, rel=0.2)


@pytest.mark.parametrize(
    "error", [RuntimeError("credit balance:\n429"), ConnectionError("credit balance: 429")]
)
def test_an_exception_that_is_no_providers_is_unknown(error):
    message = f"scripted failed: {type(error).__name__}: credit balance: 429."
    assert explain(error, ScriptedModel()) == ModelFailure("unknown", message)
