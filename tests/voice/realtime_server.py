"""A loopback server that speaks OpenAI's Realtime protocol, one step at a time as a test tells it to."""

import base64
import itertools
import json
import threading
from contextlib import suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

PATIENCE = 120
#: Strands has no argument for the address.
URL_CONSTANT = "strands.bidi.models.openai.realtime.OPENAI_REALTIME_URL"


class Line:
    """One connection, and all that came in on it."""

    def __init__(self, socket):
        self.socket = socket
        self.session = None
        self.items = []
        self.chunks = []
        self.requests = 0
        self.closed = False

    @property
    def texts(self):
        """The text blocks of the user's side."""
        messages = (item for item in self.items if item.get("role") == "user")
        return [part["text"] for item in messages for part in item["content"]]

    @property
    def reports(self):
        return [text for text in self.texts if text.startswith("<task_report")]

    @property
    def outputs(self):
        return [item["output"] for item in self.items if item["type"] == "function_call_output"]


class RealtimeServer:
    def __init__(self):
        self.lines = []
        #: A close code and reason with which to end each new connection at once.
        self.refusal = None
        self._changed = threading.Condition()
        self._numbers = itertools.count(1)
        self._server = serve(self._serve, "127.0.0.1", 0, max_size=None)
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}/v1/realtime"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    @property
    def line(self):
        return self.lines[-1]

    def until(self, condition):
        with self._changed:
            assert self._changed.wait_for(lambda: self.lines and condition(), PATIENCE), "It did not come."

    def asked(self, count):
        """Wait until this connection has been asked for that many responses."""
        self.until(lambda: self.line.requests >= count)

    def emit(self, kind, **fields):
        self.line.socket.send(json.dumps({"type": kind, **fields}))

    def speech_starts(self):
        self.emit("input_audio_buffer.speech_started", item_id=(item := f"item_{next(self._numbers)}"))
        return item

    def speech_ends(self, item):
        self.emit("input_audio_buffer.committed", item_id=item)

    def transcribe(self, item, text):
        self.emit("conversation.item.input_audio_transcription.completed", item_id=item, transcript=text)

    def user_says(self, text):
        self.speech_ends(item := self.speech_starts())
        self.transcribe(item, text)

    def begin(self, text="", pcm=b""):
        """Start a response, and leave it open."""
        response = f"resp_{next(self._numbers)}"
        self.emit("response.created", response={"id": response})
        self.go_on(response, text, pcm)
        return response

    def go_on(self, response, text="", pcm=b""):
        where = {"response_id": response, "item_id": f"{response}_item", "content_index": 0}
        self.emit("response.output_audio_transcript.delta", delta=text, **where)
        for at in range(0, len(pcm), 960):
            self.emit(
                "response.output_audio.delta", delta=base64.b64encode(pcm[at : at + 960]).decode(), **where
            )

    def end(self, response, *, interrupted=False):
        how = {"status": "cancelled", "status_details": {"reason": "turn_detected"}} if interrupted else {}
        usage = {"input_tokens": 30, "output_tokens": 12, "total_tokens": 42}
        self.emit("response.done", response={"id": response, "status": "completed", "usage": usage, **how})

    def say(self, text, pcm=b""):
        self.end(self.begin(text, pcm))

    def call(self, name, **arguments):
        line, response = self.line, self.begin()
        item = {"type": "function_call", "status": "completed", "call_id": f"call_{response}", "name": name}
        self.emit("response.output_item.done", item={**item, "arguments": json.dumps(arguments)})
        # At a limit, the client hangs up as soon as it has the call.
        with suppress(ConnectionClosed):
            if self.line is line:
                self.end(response)

    def drop(self):
        """Break the connection, and wait for the client's next."""
        count = len(self.lines)
        self.line.socket.close(1011, "The server had an error")
        self.until(lambda: len(self.lines) > count and self.line.chunks)

    def _serve(self, socket):
        line = Line(socket)
        with self._changed:
            self.lines.append(line)
        with suppress(ConnectionClosed):
            for message in socket:
                if self.refusal:
                    socket.close(*self.refusal)
                with self._changed:
                    self._receive(line, json.loads(message))
                    self._changed.notify_all()
        with self._changed:
            line.closed = True
            self._changed.notify_all()

    def _receive(self, line, event):
        match event["type"]:
            case "session.update":
                line.session = event["session"]
            case "input_audio_buffer.append":
                line.chunks.append(base64.b64decode(event["audio"]))
            case "conversation.item.create":
                line.items.append(event["item"])
                item = {"id": f"item_{next(self._numbers)}", **event["item"]}
                line.socket.send(json.dumps({"type": "conversation.item.added", "item": item}))
            case "response.create":
                line.requests += 1
