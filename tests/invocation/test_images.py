"""A tool's figure through each provider's real client."""

import pytest
from conversing import PATIENCE
from PIL import Image
from providers import Error, call, rules

from nbtools import tool, tool_async


def draw():
    """Draw."""
    return Image.new("RGB", (40, 30))


def answer(request):
    return "Seen." if "40 by 30" in str(request.sent) else "Waiting."


@pytest.mark.parametrize("decorator", [tool, tool_async])
def test_a_figure_arrives_as_an_image_or_else_described(provider, make_agent, decorator):
    provider.script.append(call("draw"))
    provider.respond = answer
    agent = make_agent(provider.model, [decorator(draw)])
    agent.send("Draw")
    agent.wait(PATIENCE)
    assert agent.turns[-1].text == "Seen."
    assert len(rules.images(provider.requests[-1])) == (provider.name != "llamacpp")


def test_a_refused_image_is_left_out_and_the_turn_goes_on(provider, make_agent):
    provider.script.append(call("draw"))
    provider.respond = lambda request: Error("no_images") if rules.images(request) else answer(request)
    assert make_agent(provider.model, [tool(draw)]).send("Draw").text == "Seen."
