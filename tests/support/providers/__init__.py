"""A strict loopback server for each provider, in its own wire format, behind one interface.

The fixture `provider` runs a test once for each of PROVIDERS, and `serve("bedrock")` starts just one. Both
set the variables that the real client reads, and fail the test if a request broke the provider's rules.

    from providers import Error, Stall, call

    def test_an_outage(provider, make_agent):
        provider.script += [Error("rate_limit", wait=2), call("add", a=1, b=2), "It is 3."]
        agent = make_agent(provider.model, [add])
        assert agent.send("Add 1 and 2").text == "It is 3."
        assert provider.requests[-1].results[0].text == "3"

Each request takes the next step of `script`. When there is none, `respond` is asked:

    provider.respond = lambda request: call("work") if "Start" in request.latest else "Done."

A step is one of these, or a function from the `Request` to one:

    "text", Reasoning("text"), call("tool", x=1)    a reply, or a list of them as one reply
    Call("tool", '{"x": 1')                         broken arguments
    Call("tool", {}, id="same"), Call(…, id="")     a chosen id; no id
    REFUSAL, EMPTY, HTML_PAGE                       each with status 200
    Reply(["text"], end=…)                          "length": the output limit; "unfinished": the stream ends
                                                    with no finish; "dropped": the connection is cut;
                                                    "overloaded": an error in mid-stream
    Stall("text"), Stall()                          silence after some text, or before the headers;
                                                    see its events `reached`, `hung_up` and `resume`
    Stall("text", pings=True)                       the same, with the provider's keep-alives
    Error(kind, wait=seconds)                       see ERRORS; 400, 401, 404, 429, 500 and 503 stand for them

`provider.window = 6000` sets the context window, at four characters to a token. A longer request gets the
provider's own error and takes no step, except that Ollama drops the oldest messages in silence. Set it before
the agent is made, since Ollama and llama.cpp are asked for it.

`provider.requests` has every `Request` in one neutral form, with its `usage` by a simulated prefix cache;
`provider.tokens` is their sum.
For a kernel, put `provider.environment` in its environment.
"""

from .request import Call, Image, Message, Reasoning, Request, Result, Text, Usage
from .server import PROVIDERS, ProviderServer
from .steps import EMPTY, ERRORS, HTML_PAGE, REFUSAL, Error, Reply, Stall, call

__all__ = [
    "EMPTY",
    "ERRORS",
    "HTML_PAGE",
    "PROVIDERS",
    "REFUSAL",
    "Call",
    "Error",
    "Image",
    "Message",
    "ProviderServer",
    "Reasoning",
    "Reply",
    "Request",
    "Result",
    "Stall",
    "Text",
    "Usage",
    "call",
]
