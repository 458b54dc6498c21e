"""What a model reads in place of things that it cannot be sent."""

from __future__ import annotations

import re

from .envelopes import TAG, escape

NO_REPLY = "[No reply was given: the turn failed or was stopped.]"
NOT_RUN = "The turn was stopped before this call had a result. If it had begun, its work may have gone on."
WITHHELD = "[This could not be sent to you, and is left out.]"
LEFT_OUT = "[This part of the conversation is left out, for lack of room.]"
IMAGE_LEFT_OUT = "[An image is left out here.]"
UNREADABLE_CALL = "The tool was not run: its arguments are not a JSON object. Call it again with valid JSON."
SUMMARY_INSTRUCTIONS = (
    "This is the earlier part of your conversation with a user. Summarise it for your own later use, in at "
    "most 300 words. Keep every standing instruction and preference of the user's word for word, then the "
    "results and names that may be needed again, and the ids of tasks that have not finished."
)

_ENVELOPE = re.compile(r"<(task_report|variable|earlier_conversation)\b")


def is_envelope(text: str) -> bool:
    """Whether a text block on the user's side is from nbtools, and not typed."""
    return bool(_ENVELOPE.match(text))


def is_summary(text: str) -> bool:
    return text.startswith("<earlier_conversation>")


def summary_envelope(summary: str) -> str:
    return f"<earlier_conversation>\n{escape(summary)}\n</earlier_conversation>"


def continue_prompt(request: str) -> str:
    return f"Go on with this request from where you left off, without repeating finished calls: {request}"


def shortened(text: str, room: int) -> str:
    """The text with about `room` characters of its body: in an envelope, the longest run without a tag."""
    body = max(re.split(f"<(?={TAG})", text), key=len) if is_envelope(text) else text
    gap = f" […{len(body) - room:,} characters are left out, for lack of room…] "
    if len(body) <= room + 2 * len(gap):
        return text
    return text.replace(body, body[: room * 3 // 4] + gap + body[len(body) - room // 4 :], 1)
