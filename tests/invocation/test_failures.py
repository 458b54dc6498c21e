"""An agent on each provider's real client, when the provider fails or says something odd."""

import logging

import pytest
import strands
from conversing import PATIENCE, outputs, until
from providers import EMPTY, HTML_PAGE, PROVIDERS, REFUSAL, Call, Error, Reply, Stall, Usage, call
from providers.days import FLAG_REFUSALS, notices
from pydantic import BaseModel
from strands.retry import ExponentialBackoff, ModelRetryStrategy
from strands.types.exceptions import ModelThrottledException

from nbtools import tool, tool_async
from nbtools.events import ReasoningDelta
from nbtools.invocation import gate, retries
from nbtools.models import stream_timeout
from nbtools.models.errors import BrokenReplyError
from nbtools.models.names import resolve_model
from nbtools.render.html.renderer import Renderer
from nbtools.testing import ScriptedModel

pytestmark = pytest.mark.usefixtures("quick_retries")


def on(*names):
    return pytest.mark.parametrize("provider", names, indirect=True)


def all_but(*names):
    return on(*(name for name in PROVIDERS if name not in names))


def page(turn):
    return Renderer(live=True).view(turn._record).to_html()


@pytest.fixture
def deleted():
    """The folders that the tool in `.tool` was run on."""

    class Runs(list):
        pass

    runs = Runs()

    @tool
    def delete(folder: str = "everything"):
        """Delete a folder."""
        runs.append(folder)
        return f"Deleted {folder}"

    runs.tool = delete
    return runs


def test_a_prompt_outlasts_transient_failures_and_says_each_once(provider, make_agent):
    provider.script += [503, 503, 429, 500, Reply(["Half a"], "dropped"), "Whole."]
    turn = make_agent(provider.model).send("Hi")
    assert (turn.text, len(provider.requests)) == ("Whole.", 6)
    assert 2 <= len(notices(turn)) <= 4


def test_the_retries_outlast_a_quota_per_minute(monkeypatch):
    monkeypatch.undo()
    assert sum(retries.TRANSIENT) > 60


@on("anthropic", "openai", "gemini")
def test_the_wait_that_a_provider_asks_for_counts_down_and_can_be_stopped(provider, make_agent):
    provider.script += [Error("rate_limit", wait=600), "Hello."]
    agent = make_agent(provider.model)
    turn = agent.submit("Hi")
    until(lambda: "trying again in 59" in page(turn))
    turn._record.stop()
    until(lambda: turn.status == "cancelled")
    assert "trying again in" not in page(turn)
    assert (agent.send("Hello?").text, len(provider.requests)) == ("Hello.", 2)


@on("anthropic", "openai")
@pytest.mark.parametrize("role", ["wrapped", "sub-agent"])
def test_an_agent_that_the_user_built_counts_down_too(provider, make_agent, role):
    own = strands.Agent(resolve_model(provider.model), name="helper", callback_handler=None)
    if role == "sub-agent":
        provider.script += [call("helper", prompt="Think")]
    provider.script += [Error("rate_limit", wait=600)]
    agent = make_agent(agent=own) if role == "wrapped" else make_agent(provider.model, [tool(own)])
    turn = agent.submit("Hi")
    until(lambda: "trying again in 59" in page(turn))
    assert len(provider.requests) == (1 if role == "wrapped" else 2)


@on("openai")
@pytest.mark.parametrize(
    ("chosen", "requests"), [({}, 1), ({"initial_delay": 0}, 6), ({"initial_delay": 0, "max_attempts": 3}, 3)]
)
def test_only_a_strategy_of_the_users_choice_retries_a_spent_quota(provider, make_agent, chosen, requests):
    provider.respond = lambda request: Error("quota")
    options = {"retry_strategy": ModelRetryStrategy(**chosen)} if chosen else {}
    own = strands.Agent(resolve_model(provider.model), callback_handler=None, **options)
    with pytest.raises(Exception, match="quota"):
        make_agent(agent=own).send("Hi")
    assert len(provider.requests) == requests


@on("openai")
@pytest.mark.parametrize("user", ["a cell", "a tool", "a scripted turn"])
def test_strands_back_off_stays_where_no_turn_retries(provider, make_agent, monkeypatch, user):
    monkeypatch.setattr(ExponentialBackoff, "next_delay", lambda self, context: 0)
    own = strands.Agent(ScriptedModel(ModelThrottledException("Later."), "Hello."), callback_handler=None)
    provider.script += [call("consult"), "Done."] if user == "a tool" else ["Done."]
    make_agent(provider.model, [tool(name="consult")(lambda: str(own("Hi")))]).send("Hi")
    if user != "a tool":
        own("Hi") if user == "a cell" else make_agent(agent=own).send("Hi")
    assert own.messages[-1]["content"] == [{"text": "Hello."}]


@pytest.mark.parametrize("kind", ["authentication", "no_such_model", "quota", "invalid"])
def test_a_permanent_failure_is_not_retried_and_shows_one_line(
    provider, make_agent, kind, capfd, monkeypatch
):
    monkeypatch.setattr(logging.root, "handlers", [])  # As in a notebook, and not as under pytest.
    provider.script += [call("list_tasks"), Error(kind)]
    agent = make_agent(provider.model)
    with pytest.raises(Exception) as caught:
        agent.send("Hi")
    line = agent.turns[0]._record.error
    assert line.startswith(provider.model.partition(":")[0])
    assert caught.value._render_traceback_() == [line] == line.splitlines()
    assert len(provider.requests) == 2
    assert tuple(capfd.readouterr()) == ("", "")


@on("anthropic")
def test_the_sdks_traceback_is_folded_in_a_turn_and_in_a_sub_agents_card(provider, make_agent):
    provider.script += [call("helper", prompt="Think"), 401, 401]
    helper = tool(strands.Agent(resolve_model(provider.model), name="helper", callback_handler=None))
    agent = make_agent(provider.model, [helper])
    with pytest.raises(Exception, match="did not accept the key"):
        agent.send("Delegate")
    assert page(agent.turns[0]).count("<summary>Traceback") == 2
    assert "open><summary>Traceback" not in page(agent.turns[0])


@pytest.mark.parametrize("text", ["", "So far"])
@on("anthropic", "openai", "bedrock", "gemini", "ollama")
def test_a_stalled_stream_shows_its_silence_and_times_out(provider, make_agent, monkeypatch, text):
    monkeypatch.setattr(stream_timeout, "NOTICEABLE", 0)
    provider.script += [stall := Stall(text), Stall(text)]
    agent = make_agent(provider.model)
    turn = agent.submit("Hi")
    until(lambda: "no word from the model for" in page(turn))
    stall.resume.set()
    agent.wait(PATIENCE)
    monkeypatch.setattr(gate, "silence_limit", lambda model: 0.1)
    with pytest.raises(BrokenReplyError, match=r"sent nothing for 0\.1 s"):
        agent.send("Again")


@pytest.mark.parametrize(
    ("provider", "odd", "words"),
    [
        *((name, REFUSAL, "declined|empty reply") for name in FLAG_REFUSALS),
        *((name, EMPTY, "empty reply") for name in PROVIDERS),
        *((name, HTML_PAGE, "web page") for name in PROVIDERS if name != "litellm"),
    ],
    indirect=["provider"],
)
def test_a_reply_that_is_none_fails_a_prompt_and_delivers_no_result(provider, make_agent, odd, words):
    provider.script += [odd, odd, "It is 42."]
    agent = make_agent(provider.model)
    with pytest.raises(BrokenReplyError, match=words):
        agent.send("Hi")
    agent.manager.submit("answer", lambda: 42)
    agent.wait(PATIENCE)
    assert [turn.text for turn in agent.turns] == ["", "It is 42."]
    assert ["42" in request.latest for request in provider.requests] == [False, True, True]
    assert outputs(agent.agent.messages) == ["42"]


@on("litellm")
def test_where_the_response_is_out_of_sight_a_web_page_is_a_stream_with_no_finish(provider, make_agent):
    provider.script += [HTML_PAGE, "Hello."]
    turn = make_agent(provider.model).send("Hi")
    assert turn.text == "Hello."
    assert "broke off" in notices(turn)[0]


def test_a_stream_with_no_finish_is_asked_for_again(provider, make_agent):
    provider.script += [Reply(["It is"], "unfinished"), "It is 42."]
    agent = make_agent(provider.model)
    agent.manager.submit("answer", lambda: 42)
    agent.wait(PATIENCE)
    assert [turn.text for turn in agent.turns] == ["It is 42."]


def test_a_model_may_have_nothing_to_add_after_its_call(provider, make_agent, deleted):
    provider.script += [["Deleting.", call("delete", folder="a")], EMPTY, "Hello."]
    agent = make_agent(provider.model, [deleted.tool])
    assert [agent.send(prompt).text for prompt in ("Delete a", "Hi")] == ["Deleting.", "Hello."]


def test_broken_arguments_never_run_the_tool_with_its_defaults(provider, make_agent, deleted):
    provider.script += [Call("delete", '{"folder": "drafts"'), call("delete", folder="drafts"), "Done."]
    make_agent(provider.model, [deleted.tool]).send("Delete the drafts")
    assert deleted == ["drafts"]
    if provider.name not in ("gemini", "ollama"):  # These fail the whole reply, which is asked for again.
        assert "not a JSON object" in provider.requests[1].results[0].text


@pytest.mark.parametrize("ref", ["same", ""])
def test_calls_with_one_id_or_none_each_run_and_are_answered(provider, make_agent, deleted, ref):
    calls = [Call("delete", {"folder": folder}, id=ref) for folder in "abc"]
    provider.script += [calls[:2], calls[2], "Done."]
    assert make_agent(provider.model, [deleted.tool]).send("Delete").text == "Done."
    assert sorted(deleted) == ["a", "b", "c"]
    assert sorted(result.text for result in provider.requests[1].results) == ["Deleted a", "Deleted b"]


@pytest.mark.parametrize("tag", ["think", "thinking"])
def test_reasoning_that_is_written_as_text_is_folded(provider, make_agent, tag):
    provider.script += [f"\n<{tag}>Is 1 < 2? Yes.</{tag}>\n\nYes, and <{tag}> is a tag."]
    events = []
    assert make_agent(provider.model).send("Hi", events.append).text == f"Yes, and <{tag}> is a tag."
    assert "".join(event.text for event in events if isinstance(event, ReasoningDelta)) == "Is 1 < 2? Yes."


@pytest.mark.parametrize("between", [[], ["Hello"]])
def test_the_chats_retry_goes_on_from_the_tools_result(provider, make_agent, deleted, between):
    provider.script += [call("delete", folder="a"), 401, *between, "Deleted."]
    agent = make_agent(provider.model, [deleted.tool])
    agent._engine.conversation.send("Delete a")
    until(lambda: "Retry" in agent.turns[0]._record.actions)
    for prompt in between:
        agent.send(prompt)
    agent.turns[0]._record.actions["Retry"]()
    agent.wait(PATIENCE)
    assert (deleted, agent.turns[-1].text) == (["a"], "Deleted.")
    assert provider.requests[-1].latest.startswith("Go on with this request" if between else "Deleted a")


def test_a_sub_agent_on_the_same_model_sends_each_request_once_and_its_tokens_count(provider, make_agent):
    def respond(request):
        if request.latest == "Delegate":
            return call("helper", prompt="Think")
        return "<think>Hm.</think>Thought." if request.latest == "Think" else "Fine."

    provider.respond, provider.fixed_usage = respond, Usage(100, 10)
    model = resolve_model(provider.model)
    agent = make_agent(model, [tool_async(strands.Agent(model, name="helper", callback_handler=None))])
    turn = agent.send("Delegate")
    agent.wait(PATIENCE)
    assert (len(provider.requests), outputs(agent.agent.messages)) == (4, ["Thought."])
    assert (turn.usage.tokens, agent.usage.tokens) == (330, 440)


def test_stop_hangs_up(provider, make_agent):
    provider.script += [stall := Stall("So far")]
    agent = make_agent(provider.model)
    turn = agent.submit("Hi")
    until(lambda: turn.text)
    agent.cancel()
    assert stall.hung_up.wait(PATIENCE)


@all_but("ollama")
def test_cached_tokens_are_counted(provider, make_agent):
    provider.script += ["Hi."]
    provider.fixed_usage = Usage(100_004, 7, cache_read=100_000)
    usage = make_agent(provider.model).send("Hi").usage
    assert (usage.input_tokens, usage.output_tokens) == (100_004, 7)


def test_structured_output_is_on_the_turn(provider, make_agent):
    class Answer(BaseModel):
        """The answer."""

        number: int

    provider.respond = lambda request: (
        call("Answer", number=42) if "Answer" in request.tools else '{"number": 42}'
    )
    assert make_agent(provider.model, structured_output_model=Answer).send("Hi").output == Answer(number=42)


@on("openai")
def test_a_turn_that_got_through_no_longer_says_that_it_will_try_again(provider, make_agent):
    provider.script += [503, "Hello."]
    shown = page(make_agent(provider.model).send("Hi"))
    assert ("overloaded" in shown, "trying again" in shown.lower()) == (True, False)
