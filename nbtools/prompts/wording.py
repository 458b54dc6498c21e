"""What the model is told about a background tool before its result exists."""

from __future__ import annotations

import re

BACKGROUND_NOTE = (
    "This tool runs in the background. A call returns a task id at once, and the result comes later, "
    "in a message of its own. Never guess the result, and do not call the tool again to get it."
)

_ACKNOWLEDGEMENT = re.compile(r"Started background task (\w+)\. ")


def acknowledgement(task_id: str) -> str:
    return (
        f"Started background task {task_id}. Its result comes later; do not guess it, and do not repeat the "
        "call. What should the user know? Say in one sentence of your own that you have started the work."
    )


def acknowledged_task(text: str) -> str | None:
    """The task's id, if `text` is an acknowledgement."""
    match = _ACKNOWLEDGEMENT.match(text)
    return match[1] if match else None
