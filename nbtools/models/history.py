"""A conversation's shape, and its prompts, tool results and task reports."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from strands.types.content import Message, Messages
from strands.types.tools import ToolResult

from ..prompts.envelopes import Report, read_report, read_variable
from ..prompts.memory import LEFT_OUT, NO_REPLY
from ..prompts.outcomes import split_remarks
from ..prompts.wording import acknowledged_task
from .keyless import ModelCall

_HEADING = re.compile(r"\A(?:Type: |To pass it to a tool).*\n")
TASK_ID = re.compile(r"\bt[0-9a-f]{8}\b")


@dataclass(frozen=True)
class CallAnswer:
    """The answer to a tool call. `task_id` is set where it only acknowledges a background task."""

    call: ModelCall
    text: str
    failed: bool
    task_id: str | None
    #: What nbtools added to the tool's own text: a traceback, or a note on what else there is.
    remarks: str = ""


@dataclass
class Incoming:
    """What one user message holds. `variables` maps each attached name to its summary."""

    results: list[CallAnswer] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    prompt: str | None = None


def read_history(messages: Messages) -> list[Incoming]:
    """The user messages, oldest first. There is always at least one."""
    calls: dict[str, ModelCall] = {}
    history = []
    for message in messages:
        if message["role"] == "user":
            history.append(_read(message, calls))
            continue
        for use in (block["toolUse"] for block in message["content"] if "toolUse" in block):
            calls[use["toolUseId"]] = call_of(use)
    return history or [Incoming()]


def answers_calls(message: Message) -> bool:
    return any("toolResult" in block for block in message["content"])


def with_alternating_roles(messages: Messages) -> Messages:
    """The user first, and no side twice in a row, as Strands' windows and summaries may leave them."""
    fitted: Messages = []
    for message in messages:
        last = fitted[-1]["role"] if fitted else None
        if message["role"] == "assistant" and last != "user":
            fitted.append({"role": "user", "content": [{"text": LEFT_OUT}]})
        elif message["role"] == last == "user" and answers_calls(message):
            message = {"role": "user", "content": fitted.pop()["content"] + message["content"]}
        elif message["role"] == last == "user":
            fitted.append({"role": "assistant", "content": [{"text": NO_REPLY}]})
        fitted.append(message)
    return fitted


def call_of(use: Any) -> ModelCall:
    return ModelCall(use["name"], use["input"] if isinstance(use["input"], dict) else {}, use["toolUseId"])


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with each of its strings changed."""
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _read(message: Message, calls: dict[str, ModelCall]) -> Incoming:
    incoming = Incoming()
    for block in message["content"]:
        if "toolResult" in block:
            ref = block["toolResult"]["toolUseId"]
            text, remarks = split_remarks(_text_of(block["toolResult"]))
            failed = block["toolResult"].get("status") == "error"
            call = calls.get(ref, ModelCall("tool", {}, ref))
            incoming.results.append(CallAnswer(call, text, failed, acknowledged_task(text), remarks))
        elif "text" not in block:
            continue
        elif report := read_report(block["text"]):
            incoming.reports.append(replace(report, output=split_remarks(report.output)[0]))
        elif name := read_variable(block["text"]):
            incoming.variables[name] = _HEADING.sub("", "\n".join(block["text"].split("\n")[1:-1]))
        else:
            incoming.prompt = block["text"]
    return incoming


def _text_of(result: ToolResult) -> str:
    pieces = []
    for part in result["content"]:
        if "text" in part:
            pieces.append(part["text"])
        elif "json" in part:
            pieces.append(json.dumps(part["json"], ensure_ascii=False, default=str))
        elif (
            not pieces
        ):  # After a text, which describes it, an image adds nothing that these models can read.
            pieces.extend(f"[{kind}]" for kind in part)
    return "\n".join(pieces)
