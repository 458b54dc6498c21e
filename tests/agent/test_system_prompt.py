"""The system prompt, as providers receive it."""

from itertools import pairwise

import pytest
import strands
from conversing import PATIENCE
from providers import call
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage

from nbtools import AsyncAgent, tool_async
from nbtools.models.names import resolve_model
from nbtools.prompts.wording import SYSTEM_PROMPT, acknowledged_task


@tool_async
def double(number: int) -> int:
    """Double a number."""
    return 2 * number


def test_ours_comes_before_the_users_and_is_the_same_in_every_request(provider, make_agent):
    provider.script += [call("double", number=4), "Started.", "It is 8.", "Hello."]
    agent = make_agent(provider.model, [double], system_prompt="All amounts are in EUR.")
    agent.send("Double 4")
    agent.wait(PATIENCE)
    agent.send("Hello")
    assert [one.system for one in provider.requests] == [f"{SYSTEM_PROMPT}\n\nAll amounts are in EUR."] * 4
    assert agent.agent.system_prompt == "All amounts are in EUR."


def test_each_request_begins_with_the_whole_of_the_last(provider, make_agent):
    provider.respond = lambda request: call("double", number=4) if request.latest == "Double 4" else "Noted."
    agent = make_agent(provider.model, [double])
    for _ in range(3):
        agent.send("Double 4")
        agent.wait(PATIENCE)
    prefixes = [[block.text for block in one.prefix] for one in provider.requests]
    assert len(prefixes) == 9
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(prefixes))


@pytest.mark.parametrize(
    ("given", "after"),
    [
        (None, ""),
        ("", ""),
        ("Be brief.", "\n\nBe brief."),
        ([{"text": "Be brief."}, {"cachePoint": {"type": "default"}}], "\n\nBe brief."),
    ],
)
def test_it_is_one_system_message_however_the_users_is_given(serve, make_agent, given, after):
    server = serve("openai")
    server.script += ["Hello."]
    make_agent(server.model, system_prompt=given).send("Hello")
    assert [message["role"] for message in server.requests[0].body["messages"]] == ["system", "user"]
    assert server.requests[0].system == SYSTEM_PROMPT + after


def test_a_wrapped_agent_keeps_its_own(serve):
    server = serve("openai")
    server.script += ["Hello."]
    own = strands.Agent(model=resolve_model(server.model), system_prompt="Be brief.")
    with AsyncAgent(own, show=False) as agent:
        agent.send("Hello")
    assert server.requests[0].system == "Be brief."


def test_it_is_sent_once_after_a_session_is_restored_or_the_users_is_replaced(serve, make_agent, tmp_path):
    server = serve("openai")
    server.respond = "Hello."
    for _ in range(2):
        session = SnapshotSessionManager("s", storage=LocalFileStorage(str(tmp_path / "saved")))
        agent = make_agent(server.model, session_manager=session, system_prompt="Be brief.")
        agent.send("Hello")
    agent.agent.system_prompt = "Be kind."
    agent.send("Hello")
    assert len(server.requests[1].messages) == 3
    assert [one.system.removeprefix(SYSTEM_PROMPT + "\n\n") for one in server.requests] == [
        "Be brief.",
        "Be brief.",
        "Be kind.",
    ]
    assert all(one.system.startswith(SYSTEM_PROMPT) for one in server.requests)


def test_an_acknowledgement_in_a_session_of_an_earlier_version_is_still_recognised():
    stored = "Started background task tb12c7e00. Its result comes later; do not guess it."
    assert acknowledged_task(stored) == "tb12c7e00"
