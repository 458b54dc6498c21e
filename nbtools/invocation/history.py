"""Keeping the conversation in a shape that providers accept, after a turn that broke off."""

from __future__ import annotations

import copy
import dataclasses
import re
from collections.abc import Callable, Container, Iterator
from typing import TYPE_CHECKING

from ..prompts.memory import NO_REPLY, NOT_RUN, WITHHELD
from . import stored_history

if TYPE_CHECKING:
    from strands import Agent
    from strands.types.content import ContentBlock, Message, Messages

_REPORT = re.compile(r'<task_report id="(\w+)">')


def texts(messages: Messages) -> Iterator[str]:
    """The text blocks of the user's side."""
    for message in messages:
        if message["role"] == "user":
            yield from (block["text"] for block in message["content"] if "text" in block)


def awaits_reply(agent: Agent) -> bool:
    return bool(agent.messages) and agent.messages[-1]["role"] == "user"


def ends_with(agent: Agent, message: object) -> bool:
    return bool(agent.messages) and agent.messages[-1] is message


def save(agent: Agent) -> Callable[[], None]:
    """Returns what puts the history back as it is now, with the same message objects."""
    messages, manager = list(agent.messages), agent.conversation_manager
    contents, state = copy.deepcopy([one["content"] for one in messages]), manager.get_state()

    def restore() -> None:
        for message, content in zip(messages, contents, strict=True):
            message["content"] = copy.deepcopy(content)
        agent.messages[:] = messages
        manager.restore_from_session(state)
        stored_history.sync(agent)

    return restore


def without_reports(message: Message, task_ids: Container[str | None]) -> list[ContentBlock]:
    """Its content, less those tasks' reports and the images that follow them."""
    kept, is_report = [], False
    for block in message["content"]:
        if "text" in block:
            is_report = bool((match := _REPORT.match(block["text"])) and match[1] in task_ids)
        if not is_report:
            kept.append(block)
    return kept


def replace_last(agent: Agent, content: list[ContentBlock]) -> None:
    """Change the message that awaits a reply, or with no content take it back."""
    if content == agent.messages[-1]["content"]:
        return
    if content or not stored_history.can_remove(agent):
        agent.messages[-1]["content"] = content or [{"text": WITHHELD}]
    else:
        agent.messages.pop()
    stored_history.sync(agent)


def clear(agent: Agent) -> None:
    agent.messages.clear()
    snapshot = agent.take_snapshot(include=["model_state"])
    agent.load_snapshot(dataclasses.replace(snapshot, data={"model_state": {}}))
    blank = {"removed_message_count": stored_history.count(agent), "summary_message": None}
    agent.conversation_manager.restore_from_session(agent.conversation_manager.get_state() | blank)
    stored_history.sync(agent)


def opening(agent: Agent, content: list[ContentBlock]) -> Messages:
    """The messages that begin a turn. Some providers insist that the two sides take turns."""
    filler: Messages = [{"role": "assistant", "content": [{"text": NO_REPLY}]}] if awaits_reply(agent) else []
    return [*filler, {"role": "user", "content": content}]


def close_open_calls(agent: Agent) -> None:
    """Answer tool calls that a Stop, a failure or a restart left open, and drop their interrupts."""
    # Strands takes no prompt while an interrupt is open; a snapshot is the public way to that state.
    snapshot = agent.take_snapshot(include=["interrupt_state"])
    state = snapshot.data["interrupt_state"]
    if state["activated"]:
        blank = {"interrupts": {}, "context": {}, "activated": False}
        agent.load_snapshot(dataclasses.replace(snapshot, data={"interrupt_state": blank}))

    last = agent.messages[-1]["content"] if agent.messages else []
    if refs := [block["toolUse"]["toolUseId"] for block in last if "toolUse" in block]:
        finished = state.get("pending_tool_execution", {}).get("completed_tool_results", [])
        results = {ref: {"toolUseId": ref, "status": "error", "content": [{"text": NOT_RUN}]} for ref in refs}
        results.update({result["toolUseId"]: result for result in finished})
        content: list[ContentBlock] = [{"toolResult": results[ref]} for ref in refs]  # type: ignore[typeddict-item]
        agent.messages.append({"role": "user", "content": content})
