"""Prompts about the agent's own tasks, as calls of its built-in tools."""

from __future__ import annotations

import re

from ..history import TASK_ID, Incoming
from ..keyless import ModelCall
from .plan import POLITE, Unclear
from .quoting import code
from .tokens import Token, sentence
from .words import parts, stem, wordset

TASK_TOOLS = frozenset({"list_tasks", "inspect_task", "read_task_result", "cancel_task"})

_FORMS = {
    "list_tasks": "what running",
    "read_task_result": "show me more",
    "inspect_task": r"how (?:is|are) (.+) going",
    "cancel_task": r"cancel (.+?)|cancel",
}
_ALL = wordset("all both everything them they tasks")
_UNSPECIFIC = _ALL | wordset("it that the my task run job")
_OFFSET = re.compile(r"offset=(\d+)")


def running_tasks(history: list[Incoming]) -> dict[str, tuple[str, int]]:
    """For each task that was seen to start and not to end: its tool, and the message that started it."""
    running = {}
    for at, incoming in enumerate(history):
        for result in incoming.results:
            if result.task_id:
                running[result.task_id] = result.call.name, at
            elif result.call.name == "cancel_task" and not result.failed:
                running.pop(result.call.arguments.get("task_id", ""), None)
        for report in incoming.reports:
            if report.outcome == "running":
                running.setdefault(report.task_id, (report.tool, -1))
            else:
                running.pop(report.task_id, None)
    return running


def task_calls(tokens: list[Token], history: list[Incoming]) -> list[ModelCall] | None:
    """None if the prompt is not about tasks, and no calls if no task fits. Raises `Unclear`."""
    said = sentence(tokens)
    forms = (
        (name, re.fullmatch(rf"{POLITE}(?:{form}) (?:[.?!\n] )*", said)) for name, form in _FORMS.items()
    )
    name, match = next(((name, match) for name, match in forms if match), ("", None))
    if not match or name == "list_tasks":
        return [ModelCall(name, {})] if match else None
    if name == "read_task_result":
        return _read_on(history)
    words = " ".join(filter(None, match.groups())).split()
    subject = {stem(word) for word in words if word not in _UNSPECIFIC}
    running = running_tasks(history)
    meant = [
        task
        for task, (tool, _) in running.items()
        if subject <= {stem(word) for word in (task, tool, *parts(tool))}
    ]
    if name == "cancel_task" and _ALL.isdisjoint(words):
        latest = max((running[task][1] for task in meant), default=0)
        meant = [task for task in meant if subject or running[task][1] == latest]
        if len(meant) > 1:
            choices = " or ".join(code(f"Cancel {task}") for task in [*meant[:10], "all"])
            raise Unclear(f"{len(meant)} running tasks fit. Write {choices}.")
    if not meant and name == "inspect_task" and not subject:
        return [ModelCall("list_tasks", {})]
    return [ModelCall(name, {"task_id": task}) for task in meant]


def _read_on(history: list[Incoming]) -> list[ModelCall]:
    """Go on in the latest result, if its last line gives an offset to read from."""
    for incoming in reversed(history):
        outputs = [
            (one.text, one.call.arguments.get("task_id")) for one in incoming.results if not one.task_id
        ]
        for text, task in reversed([*outputs, *((one.output, one.task_id) for one in incoming.reports)]):
            line = text.rstrip().rpartition("\n")[2]
            offset, ids = _OFFSET.search(line), [task] if task else TASK_ID.findall(line)
            arguments = {"task_id": ids[0], "offset": int(offset[1])} if offset and ids else None
            return [ModelCall("read_task_result", arguments)] if arguments else []
    return []
