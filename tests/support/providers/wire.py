"""What the server needs of a wire format."""

import json
import math
from abc import ABC, abstractmethod

KEY = "dummy-key-0123456789"


class Wire(ABC):
    """One provider's protocol. A server has one, and calls it from the thread of each connection."""

    #: The model's name for nbtools.
    model: str
    #: A pattern for the path of a model call.
    path: str
    content_type = "text/event-stream"
    window = 1_000_000
    #: What it sends to keep a stream alive: by default, a comment in server-sent events.
    ping = b": keep-alive\n\n"
    #: A pattern for the paths of other APIs, which a client may try and which it answers with 404.
    lacks = "(?!)"

    def __init__(self):
        #: The ids of the calls that were sent after reasoning.
        self.reasoned = set()

    @abstractmethod
    def environment(self, url):
        """The variables that point the client at `url`."""

    @abstractmethod
    def parse(self, request, body):
        """Fill in the neutral form."""

    @abstractmethod
    def breaches(self, request, body):
        """The provider's message for each rule that the request breaks."""

    @abstractmethod
    def content(self, request, reply):
        """The frames of a reply, up to its last delta."""

    @abstractmethod
    def finish(self, request, reply):
        """The frames that end a reply, with its reason and usage."""

    @abstractmethod
    def overloaded(self):
        """The frame of an error in mid-stream."""

    @abstractmethod
    def error(self, request, error, window):
        """The status, headers and JSON body of an error."""

    def fits(self, request, body, window):
        return request.tokens <= window

    def caches_only_marks(self, body):
        return False

    def describe(self, path, window):
        """The JSON at a path that tells of the model, if the provider has one."""
        return


def sse(data, event=None):
    return (f"event: {event}\n" * bool(event) + f"data: {json.dumps(data)}\n\n").encode()


def typed_sse(kind, **data):
    return sse({"type": kind, **data}, kind)


def pieces(text):
    """Text as two deltas."""
    cut = len(text) * 3 // 4
    return [piece for piece in (text[:cut], text[cut:]) if piece]


def retry_after(error):
    return {} if error.wait is None else {"Retry-After": str(math.ceil(error.wait))}


def with_id(key, call):
    return {key: call.id} if call.id else {}


def listed(content):
    """Content that may be a string or absent, as a list of parts."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []
