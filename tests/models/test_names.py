"""Models by name, through each provider's real client, against a loopback server."""

import json
import sys
import threading

import pytest
import strands
from providers import Stall, Usage
from providers.wire import KEY

from nbtools import AsyncAgent, tool, tool_async
from nbtools.events import TextDelta
from nbtools.models.names import default_notice, model_label, resolve_model
from nbtools.models.prices import listed_price
from nbtools.models.providers import PROVIDERS
from nbtools.models.usage import Tokens, count_tokens
from nbtools.testing import ScriptedModel, call

pytestmark = pytest.mark.usefixtures("no_real_account")


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


@pytest.mark.parametrize(
    ("name", "dollars"), [("openai:gpt-4o", 0.0035), ("anthropic:claude-sonnet-4-5", 0.0045)]
)
def test_a_real_client_carries_a_tool_call_and_a_woken_turn(serve, release, tmp_path, name, dollars):
    server = serve(name.partition(":")[0])
    server.fixed_usage = Usage(1000, 100)

    @tool_async
    def count_rows(path: str):
        """Count the rows of a file."""
        release.wait()
        return 48213

    server.script += [call("count_rows", path="a.csv"), "It has started.", "There are 48,213."]
    recording = tmp_path / "lesson.jsonl"
    for model in (name, f"replay:{recording}"):
        release.clear()
        with AsyncAgent(model=model, tools=[count_rows], record=recording, show=False) as agent:
            turn = agent.send("How long is a.csv?")
            release.set()
            agent.wait(60)
            assert [turn.text, turn.follow_ups[0].text] == ["It has started.", "There are 48,213."]
            assert turn.tasks[0].arguments == {"path": "a.csv"}
            spent = (3300, pytest.approx(3 * dollars)) if model == name else (0, None)
            assert (agent.usage.tokens, agent.usage.cost) == spent
    assert (len(server.requests), server.breaches) == (3, [])
    assert server.requests[-1].text.count("48213") == 1
    assert KEY in str(server.requests[0].headers)
    assert KEY not in recording.read_text()


def test_the_history_stays_acceptable_after_failures_and_stops(provider, release):
    busy = threading.Event()

    @tool
    def linger(wait: bool):
        """Take a while."""
        busy.set()
        release.wait(None if wait else 0)
        return ""

    def stop_when_busy(prompt):
        busy.clear()
        turn = agent.submit(prompt, lambda event: isinstance(event, TextDelta) and busy.set())
        assert busy.wait(60)
        agent.cancel()
        agent.wait(60)
        assert turn.status == "cancelled"

    steps = [[400], [call("linger", wait=False), 400], [Stall("Stalling now")], [call("linger", wait=True)]]
    with AsyncAgent(model=provider.model, tools=[linger], show=False) as agent:
        for script in steps:
            provider.script += [*script, "Fine."]
            if 400 in script:
                with pytest.raises(
                    Exception, match="400" if provider.name == "llamacpp" else "Scripted failure"
                ):
                    agent.send("Fail")
            else:
                stop_when_busy("Stall")
            assert agent.send("And now?").text == "Fine."
    assert provider.breaches == []
    assert provider.requests[-1].text.count("And now?") == 4


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_the_server_refuses_a_tool_call_with_no_answer(serve, name):
    server = serve(name)
    use = {"toolUse": {"toolUseId": "call_1", "name": "f", "input": {}}}
    turns = [("user", {"text": "a"}), ("assistant", use), ("user", {"text": "b"})]
    messages = [{"role": role, "content": [block]} for role, block in turns]
    server.script.append("Never sent.")
    agent = strands.Agent(model=resolve_model(server.model), messages=messages, callback_handler=None)
    with pytest.raises(Exception, match=r"did not have response|without `tool_result`"):
        agent()
    server.breaches.clear()


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("bedrock:us.amazon.nova-pro-v1:0", "/model/us.amazon.nova-pro-v1%3A0/converse-stream"),
        ("gemini:gemini-2.5-flash", "/v1beta/models/gemini-2.5-flash:streamGenerateContent"),
        ("ollama:qwen3:8b", "/api/chat"),
        ("llamacpp:default", "/v1/chat/completions"),
        ("litellm:openai/gpt-4o", "/v1/chat/completions"),
    ],
)
def test_the_other_providers_reach_the_address_in_their_usual_variable(serve, name, path):
    server = serve(name.partition(":")[0])
    with AsyncAgent(model=name, show=False) as agent:
        assert model_label(agent.agent.model) == name
        with pytest.raises(Exception, match=r"Scripted failure|400"):
            agent.send("Anyone there?")
    assert server.requests[0].path == path
    assert "Anyone there?" in json.dumps(server.requests[0].body)


def test_a_compatible_server_needs_no_key(serve, monkeypatch):
    server = serve("openai")
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("NBTOOLS_MODEL", " OpenAI:local-model\n")
    server.script.append("Hello.")
    with AsyncAgent(show=False) as agent:
        turn = agent.send("Hi")
    assert (turn.text, turn.usage.cost, server.requests[0].body["model"]) == (
        "Hello.",
        None,
        "local-model",
    )


def test_the_notice_is_for_a_demo_model_that_nobody_chose(monkeypatch):
    assert model_label(resolve_model(None)) == "demo (rule-based)"
    assert "NBTOOLS_MODEL" in default_notice(None)
    assert default_notice("demo") is None
    monkeypatch.setenv("NBTOOLS_MODEL", "gpt4")
    assert default_notice(None) is None
    with pytest.raises(ValueError, match=r"'gpt4' \(from NBTOOLS_MODEL\)"):
        resolve_model(None)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gpt4", "No model named 'gpt4'. Write provider:model, such as 'openai:gpt-6.1-terra'"),
        ("us.amazon.nova-pro-v1:0", "No model named"),
        ("antropic:claude-x", "Did you mean 'anthropic:claude-x'"),
        ("openai", "Write it like 'openai:gpt-6.1-terra'"),
        ("replay:nowhere.jsonl", "There is no recording at"),
        ("openai:gpt-4o", "Set the environment variable OPENAI_API_KEY"),
        ("anthropic:claude-x", "Set the environment variable ANTHROPIC_API_KEY"),
        ("gemini:gemini-x", "Set the environment variable GEMINI_API_KEY"),
        ("bedrock:x", "AWS_PROFILE"),
        ("litellm:mistral/mistral-small-latest", "Set the environment variable MISTRAL_API_KEY"),
    ],
)
def test_a_wrong_name_or_a_missing_key_says_what_to_write_or_set(name, message):
    with pytest.raises(ValueError, match=message):
        resolve_model(name)


def test_a_missing_sdk_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ollama", None)
    monkeypatch.delitem(sys.modules, "strands.models.ollama", raising=False)
    with pytest.raises(ImportError, match=r'pip install "strands-agents\[ollama\]"'):
        resolve_model("ollama:qwen3")


def test_cached_tokens_cost_the_same_however_the_provider_counts_them(serve):
    serve("anthropic")
    model = resolve_model("anthropic:claude-sonnet-4-5")
    usage = {"outputTokens": 0, "totalTokens": 11_000, "cacheReadInputTokens": 10_000}
    costs = [
        listed_price(model).cost(count_tokens(usage | {"inputTokens": tokens})) for tokens in (1_000, 11_000)
    ]
    assert costs == pytest.approx([0.006, 0.006])


@pytest.mark.parametrize(
    "name",
    [
        f"{name}:{one}"
        for name in PROVIDERS
        if name not in ("ollama", "llamacpp")
        for one in PROVIDERS[name].current
    ],
)
def test_hosted_models_have_a_price_and_local_ones_are_free(serve, monkeypatch, name):
    for variable in ("MISTRAL_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, KEY)
    serve(name.partition(":")[0])
    serve("ollama")
    models = [resolve_model(name), ScriptedModel(), resolve_model("ollama:gpt-4o")]
    hosted, *free = (listed_price(model).cost(Tokens(1000, 100)) for model in models)
    assert (0 < hosted < 0.01, free) == (True, [None, None])
