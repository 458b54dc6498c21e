"""What a server can be told to answer."""

import threading
from dataclasses import dataclass, field

from .request import Call, Reasoning, Text

#: Each kind of error, and the status that stands for it in a script. A provider may send another status.
ERRORS = {
    "invalid": 400,
    "authentication": 401,
    "no_such_model": 404,
    "rate_limit": 429,
    "server": 500,
    "unavailable": 503,
    "too_long": None,  # for the context window
    "too_large": None,  # for a limit on one request: OpenAI's 429 "Request too large", or a 413
    "quota": None,  # no credit, or a daily limit
    "no_images": None,  # an image that the model cannot take
}


@dataclass(frozen=True)
class Error:
    """An error in the provider's own words. Only "invalid" uses `message`."""

    kind: str
    wait: float | None = None
    message: str = "Scripted failure"


@dataclass(frozen=True)
class Reply:
    """`end` is "stop", "length", "refusal", "unfinished", "dropped" or "overloaded"."""

    parts: list
    end: str = "stop"


@dataclass(frozen=True)
class Stall:
    """A reply that falls silent after `text`, or before its headers. Set `resume` to let it finish.

    With `pings`, the server keeps the stream alive meanwhile, as it does while a model thinks in private.
    """

    text: str = ""
    pings: bool = False
    reached: threading.Event = field(default_factory=threading.Event)
    hung_up: threading.Event = field(default_factory=threading.Event)
    resume: threading.Event = field(default_factory=threading.Event)


REFUSAL = Reply([], "refusal")
EMPTY = Reply([])
HTML_PAGE = b"<!DOCTYPE html>\n<html><body><h1>Sign in to the guest network</h1></body></html>\n"


def call(name, /, **arguments):
    return Call(name, arguments)


def spelled_out(step):
    """A step as an Error, a Stall, a page, or a Reply whose parts are Text, Reasoning and Call."""
    match step:
        case Error() | Stall() | bytes():
            return step
        case int():
            return Error({status: kind for kind, status in ERRORS.items()}[step])
        case Reply():
            return Reply([_part(part) for part in step.parts], step.end)
    return spelled_out(Reply(step if isinstance(step, list) else [step]))


def _part(part):
    if isinstance(part, Text | Reasoning | Call):
        return part
    # The second form is that of `nbtools.testing.call`.
    return Text(part) if isinstance(part, str) else Call(part.name, part.arguments)
