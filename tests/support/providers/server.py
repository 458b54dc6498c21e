"""The HTTP server behind every wire format."""

import contextlib
import json
import re
import select
import socket
import threading
import traceback
import uuid
from collections import deque
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .anthropic_wire import AnthropicWire
from .bedrock_wire import BedrockWire
from .cache import PrefixCache
from .chat_wire import ChatWire, LiteLLMWire, LlamaCppWire
from .gemini_wire import GeminiWire
from .ollama_wire import OllamaWire
from .request import Call, Reasoning, Request, Text, only, tokens_in
from .responses_wire import ResponsesWire
from .steps import Error, Reply, Stall, spelled_out
from .wire import KEY

_WIRES = {
    "anthropic": AnthropicWire,
    "openai": ChatWire,
    "openai-responses": ResponsesWire,
    "bedrock": BedrockWire,
    "gemini": GeminiWire,
    "ollama": OllamaWire,
    "llamacpp": LlamaCppWire,
    "litellm": LiteLLMWire,
}
PROVIDERS = list(_WIRES)


class ProviderServer(ThreadingHTTPServer):
    """One provider on 127.0.0.1. Each connection has a thread, on which `respond` and steps are called."""

    request_queue_size = 1024

    def __init__(self, name):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.name = name
        self.wire = _WIRES[name]()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = self.wire.environment(self.url)
        self.window = self.wire.window
        self.cache = PrefixCache()
        #: A Usage to report for every reply, in place of the count.
        self.fixed_usage = None
        self.script = deque()
        self.respond = lambda request: Error("invalid", message="Scripted failure: the script has ended")
        self.requests = []
        #: The paths of the requests for an API that it lacks.
        self.missed = []
        #: The rules that requests broke, and what a step raised. The fixtures check that it is empty.
        self.breaches = []
        self.connections = set()
        self.closing = threading.Event()
        self._messages = {}
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def model(self):
        """What to give as `model=`."""
        return self.wire.model

    @property
    def tokens(self):
        """All that it has counted, which is what it would bill."""
        return sum(request.usage.total for request in self.requests if request.usage)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def step_for(self, request):
        """Record a request, and decide what it gets."""
        try:
            body = request.body
            self.wire.parse(request, body)
            request.breach = next(self.wire.breaches(request, body), None)
            if KEY in json.dumps(body):
                request.breach = "The request's body has the key in it."
            fits = self.wire.fits(request, body, self.window)
            # A long conversation would otherwise keep a copy of each message for each request.
            request.sent = [self._messages.setdefault(repr(one), one) for one in request.sent]
            self.requests.append(request)
            if not request.breach:
                return self._counted(request, body, self._next_step(request)) if fits else Error("too_long")
        except Exception:
            request.breach = traceback.format_exc()
        self.breaches.append(request.breach)
        return Error("invalid", message=request.breach)

    def _next_step(self, request):
        with self._lock:
            step = self.script.popleft() if self.script else self.respond
        return spelled_out(step(request) if callable(step) else step)

    def _counted(self, request, body, step):
        if not isinstance(step, Reply | Stall):
            return step
        parts = step.parts if isinstance(step, Reply) else [Text(step.text)]
        with self._lock:
            usage = self.cache.use(request, self.wire.caches_only_marks(body))
        request.usage = self.fixed_usage or replace(usage, output=sum(map(tokens_in, parts)))
        if isinstance(step, Stall):
            return step
        parts = [_identified(part) for part in parts]
        if only(Reasoning, parts):
            self.wire.reasoned.update(call.id for call in only(Call, parts))
        return Reply(parts, step.end)


def _identified(part):
    needs_id = isinstance(part, Call) and part.id is None
    return replace(part, id=f"call_{uuid.uuid4().hex[:24]}") if needs_id else part


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        server = self.server
        if description := server.wire.describe(self.path.partition("?")[0], server.window):
            self._send(200, {}, description)
        else:
            server.breaches.append(f"{server.name} has nothing at {self.path}")
            self._send(404, {}, {"error": "Not found"})

    def do_POST(self):
        server, path = self.server, self.path.partition("?")[0]
        raw = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(raw) < length:  # Stop came while the client was sending.
            self.close_connection = True
            return
        if re.fullmatch(server.wire.lacks, path):
            server.missed.append(path)
            self._send(404, {}, {"detail": "Not Found"})
            return
        if not re.fullmatch(server.wire.path, path):
            self.do_GET()
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(path, headers, raw, self.client_address[1])
        match step := server.step_for(request):
            case Error():
                request.error = step.kind
                self._send(*server.wire.error(request, step, server.window))
            case bytes():
                self._send(200, {"Content-Type": "text/html"}, step)
            case Stall(text="", pings=False):
                if self._stall(step):
                    self._stream(request, Reply([Text("Sorry for the wait.")]))
            case Stall():
                self._stream(request, Reply([Text(step.text)]), step)
            case Reply():
                self._stream(request, step)

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, status, headers, body):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._head(status, {"Content-Type": "application/json", "Content-Length": len(data), **headers})
        self.wfile.write(data)

    def _stream(self, request, reply, stall=None):
        wire = self.server.wire
        self._head(200, {"Content-Type": wire.content_type, "Transfer-Encoding": "chunked"})
        self.wfile.write(_chunks(wire.content(request, reply)))
        if reply.end == "dropped" or (stall and not self._stall(stall)):
            self.close_connection = True
            return
        ending = {"unfinished": [], "overloaded": [wire.overloaded()]}.get(reply.end)
        self.wfile.write(_chunks([*(wire.finish(request, reply) if ending is None else ending), b""]))

    def _stall(self, stall):
        """Wait, and say whether to go on."""
        stall.reached.set()
        while not stall.resume.is_set():
            # A client sends nothing while it waits, so a readable socket is a closed one.
            readable = select.select([self.connection], [], [], 0.01)[0]
            if readable or self.server.closing.is_set():
                if not self.server.closing.is_set():
                    stall.hung_up.set()
                self.close_connection = True
                return False
            if stall.pings:
                self.wfile.write(_chunks([self.server.wire.ping]))
        return True


def _chunks(frames):
    return b"".join(b"%x\r\n%s\r\n" % (len(frame), frame) for frame in frames)
