"""Records made by hand, and a stand-in for the wire."""

import json
import threading

from nbtools.events import TextDelta, ToolPartial, ToolStarted
from nbtools.render.html.bundles import WIDGET
from nbtools.transcript.turn import TurnRecord


def running_turn(text="", prompt="A question"):
    turn = TurnRecord(prompt, "scripted")
    turn.begin()
    if text:
        turn.apply(TextDelta(text))
    return turn


def finished_turn(text, prompt="A question"):
    turn = running_turn(text, prompt)
    turn.end("done")
    return turn


def start_call(turn, name="work", **arguments):
    ref = f"ref{len(turn.calls)}"
    turn.apply(ToolStarted(ref, name, arguments))
    turn.calls[ref].begin()
    return turn.calls[ref]


def update(call, output):
    call.apply(ToolPartial(call.ref, call.name, output))


def spliced(picture, splices):
    """What the page makes of a patch."""
    picture = json.loads(json.dumps(picture))
    for path, start, end, insert in json.loads(json.dumps(splices)):
        node = picture
        for place in path:
            node = node[2][place]
        if isinstance(insert, str):
            units = node[1].encode("utf-16-le")
            node[1] = units[: 2 * start].decode("utf-16-le") + insert + units[2 * end :].decode("utf-16-le")
        else:
            node[2][start:end] = [node[2][child] if isinstance(child, int) else child for child in insert]
    return picture


class Wire:
    """Every message that the views send to widgets and outputs."""

    def __init__(self):
        self.messages = []
        self.outputs = {}
        self._changed = threading.Condition()

    def record(self, message):
        with self._changed:
            self.messages.append(json.dumps(message, ensure_ascii=False))
            self._changed.notify_all()

    def display(self, bundle, *, raw, metadata, display_id, update):
        self.outputs[display_id] = bundle
        self.record(bundle)

    def wait_for(self, text):
        with self._changed:
            assert self._changed.wait_for(lambda: any(text in sent for sent in self.messages), timeout=60)

    @property
    def size(self):
        return sum(len(message.encode()) for message in self.messages)

    @property
    def output(self):
        (bundle,) = self.outputs.values()
        return bundle

    @property
    def is_plain(self):
        return WIDGET not in self.output
