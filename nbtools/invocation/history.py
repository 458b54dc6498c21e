"""Keeping the conversation in a shape that providers accept, after a turn that broke off."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from strands import Agent
    from strands.types.content import ContentBlock, Message, Messages

_NO_REPLY = "[No reply was given: the turn failed or was stopped.]"
_NOT_RUN = "The turn was stopped before this call had a result."


def texts(messages: Messages) -> Iterator[str]:
    """The text blocks of the user's side."""
    for message in messages:
        if message["role"] == "user":
            yield from (block["text"] for block in message["content"] if "text" in block)


def awaits_reply(agent: Agent) -> bool:
    return bool(agent.messages) and agent.messages[-1]["role"] == "user"


def opening(agent: Agent, content: list[ContentBlock]) -> Messages:
    """The messages that begin a turn. Some providers insist that the two sides take turns."""
    filler: Messages = (
        [{"role": "assistant", "content": [{"text": _NO_REPLY}]}] if awaits_reply(agent) else []
    )
    return [*filler, {"role": "user", "content": content}]


def retract(agent: Agent, message: Message) -> bool:
    """Take a message back if nothing has followed it, so that sending it again does not repeat it."""
    if agent.messages and agent.messages[-1] is message:
        agent.messages.pop()
        return True
    return False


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
        results = {
            ref: {"toolUseId": ref, "status": "error", "content": [{"text": _NOT_RUN}]} for ref in refs
        }
        results.update({result["toolUseId"]: result for result in finished})
        content: list[ContentBlock] = [{"toolResult": results[ref]} for ref in refs]  # type: ignore[typeddict-item]
        agent.messages.append({"role": "user", "content": content})
