"""A job in a process that has no way back but its return value."""

from __future__ import annotations

from ....patches.output import capture_output
from .messages import encode
from .outbox import Outbox


def record(pickled_job: bytes) -> bytes:
    """Run a pickled job, and give all of its messages at once."""
    capture_output()
    messages: list[bytes] = []
    messages.append(encode(Outbox(messages.append).perform(pickled_job)))
    return b"".join(messages)
