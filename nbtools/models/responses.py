"""What a provider's HTTP response says that Strands does not pass on, seen through its client's own hooks."""

from __future__ import annotations

import contextlib
import copy
import json
import os
import socket
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from strands.models import Model

from ..patches.litellm_streams import notice_cut_streams, on_cut_stream
from .limits import ollama_options
from .local import new_ref
from .providers import provider_of

_BROKEN_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")
#: httpx reads these when a client is made.
_NETWORK_SETTINGS = ("SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy")

#: They belong to the client loop.
_clients: dict[tuple[object, ...], Any] = {}


@dataclass
class Response:
    """One model call's response. The client loop owns it, except that Bedrock's thread sets `body`."""

    #: Whether its lines were read. If not, only `page` and `body` are known.
    read: bool = False
    page: bool = False
    finished: bool = False
    #: The model's words, or "" where it gave none.
    refusal: str | None = None
    broken_call: bool = False
    error: str | None = None
    call_ids: set[str] = field(default_factory=set)
    #: Bedrock's urllib3 response.
    body: Any = None
    closed: bool = False

    def note(self, line: bytes) -> bytes:
        """Read a line, and return what the client is to get in its place."""
        data = line.removeprefix(b"data:").strip()
        self.finished |= data == b"[DONE]"
        try:
            event = json.loads(data) if data.startswith(b"{") else None
        except ValueError:
            return line
        match event:
            case {"type": "response.output_item.added", "item": {"type": "function_call"} as item}:
                # Strands keeps one call for each id.
                if not item.get("call_id") or item["call_id"] in self.call_ids:
                    item["call_id"] = new_ref()
                    line = b"data: " + json.dumps(event).encode()
                self.call_ids.add(item["call_id"])
            case {"choices": [{"delta": {"refusal": str(words)}}]} | {
                "type": "response.refusal.delta",
                "delta": str(words),
            } if words:
                self.refusal = (self.refusal or "") + words
            case {"promptFeedback": {"blockReason": _}}:
                self.refusal, self.finished = "", True
            case {"candidates": [{"finishReason": reason}]}:
                self.broken_call, self.finished = reason in _BROKEN_CALLS, True
            case (
                {"choices": [{"finish_reason": str()}]}
                | {"type": "response.completed" | "response.incomplete"}
                | {"done": True}
            ):
                self.finished = True
            case {"error": {"message": str(message)}}:
                self.error = message
        return line

    def note_cut(self) -> None:
        self.read, self.finished = True, False

    def hang_up(self) -> None:
        """End the read that Bedrock's thread is blocked in. Strands looks for a stop only between chunks."""
        self.closed = True
        # urllib3 lets go of the connection once the body is read, so a reusable one is left alone.
        if connected := getattr(getattr(self.body, "connection", None), "sock", None):
            with contextlib.suppress(OSError):
                connected.shutdown(socket.SHUT_RDWR)


_current: ContextVar[Response | None] = ContextVar("nbtools_response", default=None)


@contextlib.asynccontextmanager
async def watching(model: Any, response: Response) -> AsyncIterator[Model]:
    """The model to make one call with, which fills in `response`. The user's own client is not watched."""
    provider = provider_of(model)
    hooks = {"response": [_on_httpx_response]}
    own = dict(getattr(model, "client_args", {}))
    sender = model
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(_current.reset, _current.set(response))
        match provider:
            case "openai" | "openai-responses" if "http_client" not in own:
                from openai import DefaultAsyncHttpxClient

                sender = _with_arguments(
                    model, stack, own | {"http_client": _shared(DefaultAsyncHttpxClient)}
                )
            case "gemini":
                import httpx

                options = {key: value for key, value in dict(own.get("http_options") or {}).items() if value}
                if not any("client" in key.lower() for key in options):
                    options["httpx_async_client"] = _shared(httpx.AsyncClient, timeout=None)
                    options["client_args"] = {"verify": _certificates()}
                    options["async_client_args"] = {"ssl": _certificates()}
                    sender = _with_arguments(model, stack, own | {"http_options": options})
            case "ollama":
                # Strands never closes this client, so it must keep no connection.
                headers = {"Connection": "close", **(own.get("headers") or {})}
                sender = copy.copy(model)
                sender.client_args = {
                    "event_hooks": hooks,
                    "verify": _certificates(),
                    **own,
                    "headers": headers,
                }
                sender.config = {**model.config, "options": ollama_options(model)}
            case "llamacpp" if _on_httpx_response not in model.client.event_hooks["response"]:
                model.client.event_hooks["response"].append(_on_httpx_response)
            case "litellm":
                import litellm

                notice_cut_streams(litellm.CustomStreamWrapper)
                stack.callback(on_cut_stream.reset, on_cut_stream.set(response.note_cut))
            case "bedrock":
                event = "after-call.bedrock-runtime.ConverseStream"
                model.client.meta.events.register(event, _on_bedrock_response, unique_id=__name__)
                stack.callback(response.hang_up)
        yield sender


def _shared(kind: type, **options: Any) -> Any:
    """A client that stays open. Strands makes one for each call, and loading its certificates takes 20 ms."""
    key = (kind, os.getpid(), *map(os.environ.get, _NETWORK_SETTINGS))
    if key not in _clients:

        async def stay_open(_: object) -> None:
            pass

        lasting = type(kind.__name__, (kind,), {"aclose": stay_open})
        _clients[key] = lasting(
            event_hooks={"response": [_on_httpx_response]}, follow_redirects=True, **options
        )
    return _clients[key]


def _certificates() -> Any:
    """The SSL context for a client that Strands makes anew for each call. Gemini's would load three."""
    import httpx

    key = tuple(map(os.environ.get, _NETWORK_SETTINGS))
    if key not in _clients:
        _clients[key] = httpx.create_ssl_context()
    return _clients[key]


def _with_arguments(model: Any, stack: contextlib.AsyncExitStack, client_args: dict[str, Any]) -> Any:
    sender = copy.copy(model)
    sender.client_args = client_args
    # A model remembers what a server refused, so as not to send it again.
    stack.callback(lambda: vars(model).update(vars(sender), client_args=model.client_args))
    return sender


def _is_page(headers: Any) -> bool:
    return "text/html" in headers.get("content-type", "")


async def _on_httpx_response(http_response: Any) -> None:
    response = _current.get()
    if response is None or not http_response.is_success:
        return
    response.page = _is_page(http_response.headers)
    # A reply that is not streamed is whole, or does not parse.
    response.read = "application/json" not in http_response.headers.get("content-type", "")
    decoded = http_response.aiter_bytes

    async def noted(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        rest = b""
        async for data in decoded(*args, **kwargs):
            *lines, rest = (rest + data).split(b"\n")
            yield b"".join(response.note(line) + b"\n" for line in lines)
        yield response.note(rest)

    http_response.aiter_bytes = noted


def _on_bedrock_response(http_response: Any, **_: Any) -> None:
    if (response := _current.get()) and http_response.status_code == 200:
        response.page, response.body = _is_page(http_response.headers), http_response.raw
        if response.closed:
            response.hang_up()
