"""Providers as companies reach them: Azure, gateways, LiteLLM, Vertex AI, and a key that is replaced."""

import pytest
from conversing import PATIENCE, until
from providers import Error, Stall, call
from providers.wire import KEY
from strands.models.openai import OpenAIModel

from nbtools import tool
from nbtools.invocation import gate
from nbtools.models import stream_timeout
from nbtools.models.names import resolve_model
from nbtools.models.prices import listed_price
from nbtools.models.usage import Tokens

pytestmark = pytest.mark.usefixtures("no_real_account", "quick_retries")
READ = tool(name="read")(lambda: "page")


def point_at(server, monkeypatch, name):
    """Set only the variables that a user of that route would."""
    if "azure/" in name or "litellm_proxy/" in name:
        prefix = "AZURE" if "azure/" in name else "LITELLM_PROXY"
        for variable in server.environment:
            monkeypatch.delenv(variable)
        monkeypatch.setenv(f"{prefix}_API_BASE", server.url)
        monkeypatch.setenv(f"{prefix}_API_KEY", KEY)


ROUTES = [
    "openai:gpt-6.1-terra",
    "openai:openai/gpt-5.6",
    "litellm:openai/gpt-6.1-terra",
    "litellm:azure/gpt-5.6",
    "litellm:litellm_proxy/gpt-6-luna",
]


@pytest.mark.parametrize("name", [*ROUTES, "openai:gpt-6.1-sol", "litellm:azure/gpt-6.1-sol"])
def test_a_gpt_that_needs_the_responses_api_gets_it_on_any_server(serve, monkeypatch, make_agent, name):
    server = serve("openai-responses")
    point_at(server, monkeypatch, name)
    server.script += [call("read"), "It says page."]
    agent = make_agent(name, [READ])
    assert agent.send("Read").text == "It says page."
    assert (server.requests[1].results[0].text, agent.usage.tokens) == ("page", server.tokens)


@pytest.mark.parametrize("name", ROUTES)
def test_where_a_server_lacks_that_api_the_tools_go_without_reasoning(serve, monkeypatch, make_agent, name):
    server = serve("openai")
    point_at(server, monkeypatch, name)
    server.script += [call("read"), "It says page.", "Blue."]
    agent = make_agent(name, [READ])
    assert (agent.send("Read").text, agent.ask("The sky?")) == ("It says page.", "Blue.")
    assert [request.body.get("reasoning_effort") for request in server.requests] == ["none", "none", None]
    assert len(server.missed) == 1


def test_a_deployment_whose_name_hides_its_model_is_told_which_name_works(serve, make_agent):
    chat = serve("openai")
    chat.script.append(Error("invalid", message="Function tools with reasoning_effort are not supported"))
    with pytest.raises(Exception, match="openai-responses:ID"):
        make_agent("openai:our-deployment").send("Hi")
    serve("openai-responses").script.append("Hello.")
    assert make_agent("openai-responses:our-deployment").send("Hi").text == "Hello."


@pytest.mark.parametrize(
    ("wire", "name", "variables"),
    [
        ("openai", "litellm:azure/gpt-4o", {"AZURE_API_KEY": KEY, "AZURE_API_BASE": "{}"}),
        (
            "openai",
            "litellm:together_ai/meta-llama/Llama-3.3-70B-Instruct-Turbo",
            {"TOGETHER_API_KEY": KEY, "TOGETHER_AI_API_BASE": "{}/v1"},
        ),
        (
            "gemini",
            "gemini:gemini-3.8-flash",
            {"GOOGLE_GENAI_USE_ENTERPRISE": "true", "GOOGLE_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": "{}"},
        ),
    ],
)
def test_credentials_that_the_client_takes_reach_the_server(
    serve, monkeypatch, make_agent, wire, name, variables
):
    server = serve(wire)
    for variable in server.environment:
        monkeypatch.delenv(variable)
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value.format(server.url))
    server.script.append("Hello.")
    assert make_agent(name).ask("Hi") == "Hello."
    assert KEY in str(server.requests[0].headers)


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("litellm:together_ai/meta-llama/Llama-3.3-70B-Instruct-Turbo", {"TOGETHER_API_KEY": KEY}),
        (
            "gemini:gemini-3.8-flash",
            # With a project named, the client looks for Google's credentials only when it makes a call.
            {
                "GOOGLE_GENAI_USE_ENTERPRISE": "true",
                "GOOGLE_CLOUD_PROJECT": "p",
                "GOOGLE_CLOUD_LOCATION": "global",
            },
        ),
    ],
)
def test_a_model_is_refused_only_while_its_client_has_no_credentials(monkeypatch, name, variables):
    with pytest.raises(ValueError, match="needs a key"):
        resolve_model(name)
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    assert resolve_model(name).get_config()["model_id"] == name.partition(":")[2]


@pytest.mark.parametrize(
    ("provider", "variable"),
    [
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("openai", "OPENAI_API_KEY"),
        ("gemini", "GEMINI_API_KEY"),
        ("litellm", "OPENAI_API_KEY"),
        ("bedrock", "AWS_ACCESS_KEY_ID"),
    ],
    indirect=["provider"],
)
def test_after_a_refused_key_it_is_enough_to_set_a_new_one(provider, monkeypatch, make_agent, variable):
    provider.script += [401, "Hello."]
    agent = make_agent(provider.model)
    with pytest.raises(Exception, match=f"{variable}.*, and try again"):
        agent.send("Hi")
    monkeypatch.setenv(variable, "the-right-key-0123456789")
    assert agent.send("Hi").text == "Hello."
    assert "the-right-key-0123456789" in str(provider.requests[1].headers)


@pytest.mark.parametrize("provider", ["anthropic", "openai", "openai-responses", "litellm"], indirect=True)
def test_pings_keep_a_thinking_models_stream_open(provider, monkeypatch, make_agent):
    provider.script += ["Warm.", stall := Stall("Well", pings=True)]
    agent = make_agent(provider.model)
    agent.send("Warm up")
    monkeypatch.setattr(gate, "silence_limit", lambda model: 0.8)
    monkeypatch.setattr(stream_timeout, "NOTICEABLE", 1.2)
    turn = agent.submit("Think")
    until(lambda: "has been thinking" in turn._record.waiting or turn.error)
    stall.resume.set()
    agent.wait(PATIENCE)
    assert (turn.status, turn.text, len(provider.requests)) == ("done", "Well", 2)


def test_pings_alone_do_not_keep_it_open_for_ever(serve, monkeypatch, make_agent):
    serve("anthropic").script.append(Stall("Well", pings=True))
    monkeypatch.setattr(stream_timeout, "LONGEST_THOUGHT", 0.5)
    with pytest.raises(Exception, match="only pings"):
        make_agent("anthropic:claude-sonnet-5-5").send("Think")


@pytest.mark.parametrize(
    ("address", "model_id", "seller", "note"),
    [
        (None, "gpt-4o", ("gpt-4o", "openai"), ""),
        ("https://openrouter.ai/api/v1", "openai/gpt-4o", ("openai/gpt-4o", "openrouter"), ""),
        (
            "https://api.groq.com/openai/v1",
            "llama-3.3-70b-versatile",
            ("llama-3.3-70b-versatile", "groq"),
            "",
        ),
        ("https://ours.openai.azure.com/openai/v1", "gpt-4o", ("gpt-4o", "azure"), ""),
        ("http://10.0.0.7/v1", "gpt-4o", ("gpt-4o", "openai"), "at OpenAI's list price"),
        (
            "http://gateway/v1",
            "anthropic/claude-sonnet-5-5",
            ("claude-sonnet-5-5", "anthropic"),
            "at Anthropic's list price",
        ),
    ],
)
def test_the_seller_is_found_from_the_address_and_else_the_maker_from_the_id(address, model_id, seller, note):
    import genai_prices

    price = listed_price(OpenAIModel(model_id=model_id, client_args={"base_url": address}))  # Never called.
    usage = genai_prices.Usage(input_tokens=1000, output_tokens=100)
    expected = float(genai_prices.calc_price(usage, seller[0], provider_id=seller[1]).total_price)
    assert (price.cost(Tokens(1000, 100)), price.note) == (pytest.approx(expected), note)


def test_a_bedrock_arn_has_the_price_of_the_model_that_it_names(serve):
    serve("bedrock")
    model_id = "global.anthropic.claude-sonnet-5-5"
    arn = "arn:aws:bedrock:us-east-1:123456789012:{}inference-profile/{}"
    names = [model_id, arn.format("", model_id), arn.format("application-", "a1b2c3")]
    plain, named, opaque = (listed_price(resolve_model(f"bedrock:{name}")) for name in names)
    assert (named.cost(Tokens(1000, 100)), opaque) == (plain.cost(Tokens(1000, 100)), None)
