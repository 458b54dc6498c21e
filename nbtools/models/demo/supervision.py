"""When the demo model uses the agent's built-in tools to look at tasks and cancel them."""

from __future__ import annotations

import re

from ...prompts.envelopes import Report
from ..history import TASK_ID, Incoming
from ..local import ModelCall
from .plan import make_plan
from .tokens import sentence, tokenize
from .words import shared, stems

TASK_TOOLS = ("list_tasks", "inspect_task", "read_task_result", "cancel_task")

_POLITE = r"(?:(?:please|now|ok|okay|actually|just|no|so|and|(?:can|could|would) you) )*"
_CANCEL = re.compile(rf"{_POLITE}(?:cancel|stop|abort|kill|halt|cancel_task) ")
_LIST = re.compile(
    r"\b(?:list_tasks|(?:list|show|which|what|any) (?:\w+ ){0,3}(?:tasks|jobs) "
    r"|(?:what's|what is|whats|anything|which are) (?:still )?(?:running|pending|going on) )"
)
_INSPECT = re.compile(
    r"\b(?:inspect_task|how far|how(?:'s| is| are) (?:\w+ ){1,3}(?:going|doing|coming|getting on) "
    r"|(?:is|are|has) (?:\w+ ){1,3}(?:done|finished|ready|still running) (?:yet )?$)"
)
_STATUS = re.compile(r"\b(?:status|progress|inspect|check on) ")
_READ = re.compile(r"\b(?:read_task_result|(?:read|show|see) (?:me )?(?:more|the rest) )")
_NEXT_OFFSET = re.compile(r'read_task_result\(task_id="(\w+)", offset=(\d+)\)')
_MORE = re.compile(r"\[More follows, from offset=(\d+)\.\]$")
_UNSPECIFIC = stems(
    "please actually task job run background work thing last latest current all both everything"
)
# "Something goes wrong" names no event, so any notice counts.
_ANY_EVENT = stems("anything something goes wrong happens bad problem trouble notifies notice warns warning")
_NOT_AN_EVENT = stems("starts begins gets becomes seems looks see hear run task")


def running_tasks(history: list[Incoming]) -> dict[str, str]:
    """The tool of each task that the conversation has seen start and not end, oldest first."""
    running = {}
    for incoming in history:
        for result in incoming.results:
            if result.task_id:
                running[result.task_id] = result.call.name
            elif result.call.name == "cancel_task" and not result.failed:
                running.pop(result.call.arguments.get("task_id", ""), None)
        for report in incoming.reports:
            if report.outcome == "running":
                running[report.task_id] = report.tool
            else:
                running.pop(report.task_id, None)
    return running


def task_calls(prompt: str, history: list[Incoming], matches_a_tool: bool) -> list[ModelCall] | None:
    """The task tools that a prompt calls for: none if no task fits, and None if it is not about tasks."""
    said, running = sentence(tokenize(prompt)), running_tasks(history)
    subject = stems(said) - _UNSPECIFIC
    ids = TASK_ID.findall(prompt)
    meant = ids or [task for task, tool in running.items() if shared(stems(tool), subject)]
    if verb := _CANCEL.match(said):
        rest = said[verb.end() :]
        if not meant and stems(rest) - _UNSPECIFIC:
            return None if matches_a_tool else []
        if not ids and not re.search(r"\b(?:all|both|everything|them|tasks|jobs|runs)\b", rest):
            meant = (meant or list(running))[-1:]
        return [ModelCall("cancel_task", {"task_id": task}) for task in meant or running]
    if _LIST.search(said) and (not matches_a_tool or "running" in said or "list_tasks" in said):
        return [ModelCall("list_tasks", {})]
    if _READ.search(said) and (calls := _read_on(ids, history)):
        return calls
    if (_INSPECT.search(said) and (meant or not matches_a_tool)) or (
        _STATUS.search(said) and (ids or (running and not matches_a_tool))
    ):
        return [ModelCall("inspect_task", {"task_id": task}) for task in meant or running] or [
            ModelCall("list_tasks", {})
        ]
    return None


def _read_on(ids: list[str], history: list[Incoming]) -> list[ModelCall]:
    """Go on where the latest result that was cut short says to."""
    for incoming in reversed(history):
        for page in (one for one in incoming.results if one.call.name == "read_task_result" and not ids):
            more = _MORE.search(page.text)
            return (
                [ModelCall(page.call.name, {**page.call.arguments, "offset": int(more[1])})] if more else []
            )
        for text in [*(one.output for one in incoming.reports), *(one.text for one in incoming.results)]:
            for task, offset in _NEXT_OFFSET.findall(text):
                if not ids or task in ids:
                    return [ModelCall("read_task_result", {"task_id": task, "offset": int(offset)})]
    return [ModelCall("read_task_result", {"task_id": task, "offset": 0}) for task in ids]


def should_cancel(notice: Report) -> bool:
    """Whether the request said to stop the task if what the notice tells of happens."""
    condition = make_plan(notice.request, []).stop_if
    if condition is None:
        return False
    event = condition - _NOT_AN_EVENT - stems(notice.tool)
    # In "if the loss diverges" the last word is the event; a routine notice may well mention the loss.
    order = [word for token in tokenize(notice.request) for word in stems(token.word) if word in event]
    return bool(event) and (event <= _ANY_EVENT or bool(shared(set(order[-1:]), stems(notice.output))))
