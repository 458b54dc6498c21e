"""Keeping the conversation in a shape that providers accept, after a turn that broke off."""

from __future__ import annotations

import copy
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ..prompts.memory import NO_REPLY, NOT_RUN, WITHHELD, is_envelope

if TYPE_CHECKING:
    from strands import Agent
    from strands.types.content import ContentBlock, Message, Messages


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
    contents, removed = copy.deepcopy([one["content"] for one in messages]), manager.removed_message_count

    def restore() -> None:
        for message, content in zip(messages, contents, strict=True):
            message["content"] = content
        agent.messages[:], manager.removed_message_count = messages, removed

    return restore


def has_unanswered_prompt(messages: Messages) -> bool:
    return any(text != WITHHELD and not is_envelope(text) for text in texts(_unanswered(messages)))


def withhold_unanswered(messages: Messages) -> Messages:
    """Blank whatever earlier turns sent and got no reply to, and return the messages that this changed."""
    changed = [message for message in _unanswered(messages) if message["content"] != _blank(message)]
    for message in changed:
        message["content"] = _blank(message)
    return changed


def _unanswered(messages: Messages) -> Messages:
    """Since the last reply, which shows that the provider accepts all that came before it."""
    found: Messages = []
    for message, reply in itertools.pairwise(messages):
        if reply["content"] == [{"text": NO_REPLY}]:
            found.append(message)
        elif reply["role"] == "assistant":
            found.clear()
    return found


def _blank(message: Message) -> list[ContentBlock]:
    results = [block["toolResult"] for block in message["content"] if "toolResult" in block]
    blanks: list[ContentBlock] = [{"toolResult": {**one, "content": [{"text": WITHHELD}]}} for one in results]
    return blanks or [{"text": WITHHELD}]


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
