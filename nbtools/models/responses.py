"""What a provider's HTTP response says that Strands does not pass on, seen through its client's own hooks."""

from __future__ import annotations

import contextlib
import copy
import json
import os
import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ..patches.stream_pings import notice_pings, on_bytes
from .keyless import new_ref

_BROKEN_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")
#: httpx reads these when a client is made.
_NETWORK_SETTINGS = ("SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy")

#: The clients among them belong to the client loop.
_clients: dict[tuple[object, ...], Any] = {}


@dataclass
class Response:
    """One model call's response. The client loop owns it, except that Bedrock's thread sets `body`."""

    #: Whether the request offers tools.
    has_tools: bool = False
    #: Whether the request can be put in another form, if the server lacks this API.
    has_fallback: bool = False
    #: When the server last sent anything, a ping too, by `time.monotonic`. Any thread may read it.
    heard: float = field(default_factory=time.monotonic)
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

    def note_bytes(self) -> None:
        self.heard = time.monotonic()

    def note_cut(self) -> None:
        self.read, self.finished = True, False

    def hang_up(self) -> None:
        """End the read that Bedrock's thread is blocked in. Strands looks for a stop only between chunks."""
        self.closed = True
        # urllib3 lets go of the connection once the body is read, so a reusable one is left alone.
        if connected := getattr(getattr(self.body, "connection", None), "sock", None):
            with contextlib.suppress(OSError):
                connected.shutdown(socket.SHUT_RDWR)


current_response: ContextVar[Response | None] = ContextVar("nbtools_response", default=None)


@contextlib.contextmanager
def watching(response: Response) -> Iterator[contextlib.ExitStack]:
    """Meanwhile the clients' hooks fill in `response`."""
    notice_pings()
    with contextlib.ExitStack() as stack:
        stack.callback(current_response.reset, current_response.set(response))
        stack.callback(on_bytes.reset, on_bytes.set(response.note_bytes))
        yield stack


def shared_client(kind: type, **options: Any) -> Any:
    """A client that stays open. Strands makes one for each call, and loading its certificates takes 20 ms."""
    key = (kind, os.getpid(), *map(os.environ.get, _NETWORK_SETTINGS))
    if key not in _clients:

        async def stay_open(_: object) -> None:
            pass

        never_closed = type(kind.__name__, (kind,), {"aclose": stay_open})
        _clients[key] = never_closed(
            event_hooks={"response": [on_httpx_response]}, follow_redirects=True, **options
        )
    return _clients[key]


def certificates() -> Any:
    """The SSL context for a client that Strands makes anew for each call."""
    import httpx

    key = tuple(map(os.environ.get, _NETWORK_SETTINGS))
    if key not in _clients:
        _clients[key] = httpx.create_ssl_context()
    return _clients[key]


def copy_with(model: Any, stack: contextlib.ExitStack, **attributes: Any) -> Any:
    """A copy of the model for one call."""
    sender = copy.copy(model)
    vars(sender).update(attributes)
    # A model remembers what a server refused, so as not to send it again.
    stack.callback(
        lambda: vars(model).update(vars(sender), **{name: vars(model)[name] for name in attributes})
    )
    return sender


def is_page(headers: Any) -> bool:
    return "text/html" in headers.get("content-type", "")


async def on_httpx_response(http_response: Any) -> None:
    response = current_response.get()
    if response is None or not http_response.is_success:
        return
    response.page = is_page(http_response.headers)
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
