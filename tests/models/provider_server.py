"""A loopback server that speaks the OpenAI and Anthropic streaming protocols.

It answers from a script, and like the real services it refuses a malformed history with status 400.
"""

import json
import threading
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from nbtools.models.local import ModelCall

STALL = object()


class ProviderServer(ThreadingHTTPServer):
    """A step is a reply, a `call`, an HTTP status to fail with, or STALL: a reply that never ends."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = deque()
        self.requests = []
        self.refusals = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append({"path": self.path, "headers": str(self.headers), "body": body})
        step = server.script.popleft() if server.script else 400
        if isinstance(step, int):
            return self._fail(step, "Scripted failure")
        faults, events = (
            (anthropic_faults, _anthropic) if "/messages" in self.path else (openai_faults, _openai)
        )
        if fault := next(faults(body["messages"]), None):
            server.refusals.append(fault)
            return self._fail(400, fault)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events("Stalling now" if step is STALL else step):
            self.wfile.write(event.encode())
            if step is STALL and "Stalling" in event:
                server.closing.wait()
                break
        return None

    def _fail(self, status, message):
        error = {"type": "invalid_request_error", "message": message, "code": status}
        data = json.dumps({"type": "error", "message": message, "error": error}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def openai_faults(messages):
    waiting = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                yield "a tool message answers no call"
            waiting.discard(message["tool_call_id"])
            continue
        if waiting:
            yield "a tool call has no answer"
        waiting = {use["id"] for use in message.get("tool_calls", [])}
        if not message.get("content") and not waiting:
            yield "a message is empty"
    if waiting:
        yield "a tool call has no answer"


def anthropic_faults(messages):
    if messages[0]["role"] != "user" or messages[-1]["role"] != "user":
        yield "the conversation must begin and end with the user"
    blocks = [block for message in messages for block in message["content"]]
    if any(not one["content"] for one in messages) or any(not one.get("text", "x").strip() for one in blocks):
        yield "a message or a text block is empty"
    ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
    if len(ids) != len(set(ids)):
        yield "tool_use ids must be unique"
    for before, after in pairwise([{"role": "", "content": []}, *messages]):
        asked = {block["id"] for block in before["content"] if block["type"] == "tool_use"}
        answers = [block.get("tool_use_id") for block in after["content"]]
        if set(answers[: len(asked)]) != asked or any(answers[len(asked) :]):
            yield "each tool_use needs its tool_result at the start of the next message"
        if before["role"] == after["role"]:  # Anthropic's own API merges these, but on Bedrock they fail.
            yield "roles must alternate"


def _halves(text):
    return text[: len(text) * 3 // 4], text[len(text) * 3 // 4 :]


def _openai(step):
    def chunk(choices, **more):
        data = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
        return f"data: {json.dumps(data | more)}\n\n"

    if isinstance(step, ModelCall):
        start = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": {"name": step.name}}
        pieces = [{"function": {"arguments": half}} for half in _halves(json.dumps(step.arguments))]
        deltas = [{"tool_calls": [{"index": 0, **piece}]} for piece in [start, *pieces]]
    else:
        deltas = [{"content": half} for half in _halves(step)]
    for delta in [{"role": "assistant"}, *deltas]:
        yield chunk([{"index": 0, "delta": delta, "finish_reason": None}])
    yield chunk(
        [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if isinstance(step, ModelCall) else "stop"}]
    )
    yield chunk([], usage={"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100})
    yield "data: [DONE]\n\n"


def _anthropic(step):
    def event(kind, **data):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"

    if isinstance(step, ModelCall):
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": step.name, "input": {}}
        deltas = [
            {"type": "input_json_delta", "partial_json": half} for half in _halves(json.dumps(step.arguments))
        ]
    else:
        block = {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": half} for half in _halves(step)]
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    yield event("message_start", message=message | {"usage": {"input_tokens": 1000, "output_tokens": 1}})
    yield event("content_block_start", index=0, content_block=block)
    yield from (event("content_block_delta", index=0, delta=delta) for delta in deltas)
    yield event("content_block_stop", index=0)
    stop = {"stop_reason": "tool_use" if isinstance(step, ModelCall) else "end_turn", "stop_sequence": None}
    yield event("message_delta", delta=stop, usage={"output_tokens": 100})
    yield event("message_stop")
