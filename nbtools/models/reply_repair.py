"""Odd replies from any model: repaired where that is safe, and otherwise raised as errors."""

from __future__ import annotations

import contextlib
import json
import re
import threading
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from strands.types.content import Messages

from .checked import REFUSALS
from .errors import BrokenReplyError
from .history import answers_calls
from .keyless import new_ref
from .thinking import without_thinking

#: Arguments that are not a JSON object reach the tool's call as text under this key, and it is not run.
UNREADABLE = "unreadable_arguments"
#: What Strands gives a LiteLLM call that has no id. OpenAI refuses it, as one character too long.
_MADE_UP = re.compile(r"call_[0-9a-f-]{36}")


async def repaired(
    chunks: AsyncGenerator[Any, None], messages: Messages, cancel_signal: threading.Event | None
) -> AsyncGenerator[Any, None]:
    """The reply to `messages`, with an id of its own for each call. A refusal or an empty reply raises."""
    reply = _Reply(messages)
    async with contextlib.aclosing(chunks):
        async for chunk in chunks:
            for piece in reply.repair(chunk):
                yield piece
    if not (cancel_signal and cancel_signal.is_set()):
        reply.check()


class _Reply:
    def __init__(self, messages: Messages) -> None:
        self._messages = messages
        self._refs: set[str] = set()
        self._arguments: list[str] | None = None
        self._text: list[str] = []
        self._stop_reason = ""

    def repair(self, chunk: Any) -> Iterator[Any]:
        match chunk:
            case {"contentBlockStart": {"start": {"toolUse": dict(use)}}} if use:
                self._arguments = []
                chunk = {"contentBlockStart": {"start": {"toolUse": use | {"toolUseId": self._ref(use)}}}}
            case {"contentBlockDelta": {"delta": {"toolUse": use}}} if self._arguments is not None:
                # Strands reads broken JSON as no arguments, so it gets them only once they are whole.
                self._arguments.append(use.get("input") or "")
                chunk = _input("")
            case {"contentBlockDelta": {"delta": {"toolUse": use}}}:
                self._refs.add(use.get("toolUseId", ""))
            case {"contentBlockDelta": {"delta": {"text": str(text)}}}:
                self._text.append(text)
                if (sendable := _encodable(text)) != text:
                    chunk = {"contentBlockDelta": {"delta": {"text": sendable}}}
            case {"contentBlockStop": _} if self._arguments is not None:
                yield _input(_readable("".join(self._arguments)))
                self._arguments = None
            case {"messageStop": {"stopReason": reason}}:
                self._stop_reason = reason
        yield chunk

    def check(self) -> None:
        text = " ".join(without_thinking("".join(self._text)).split())
        if self._stop_reason in REFUSALS:
            words = f": {text[:300]}" if text else "."
            raise BrokenReplyError(f"declined to answer{words}", "no_reply", "Try other words.")
        if self._stop_reason == "max_tokens" and not (text or self._refs):
            advice = "Ask for less at once, or build the model with a higher max_tokens."
            raise BrokenReplyError("reached its output limit before it began a reply.", "no_reply", advice)
        # A model may have said all that it has to say before its call.
        after_call = any(map(answers_calls, self._messages[-1:]))
        if not (text or self._refs or after_call) and self._stop_reason in ("", "end_turn", "stop_sequence"):
            raise BrokenReplyError("sent an empty reply.", "no_reply")

    def _ref(self, use: dict[str, Any]) -> str:
        if not self._refs:
            blocks = (block for message in self._messages for block in message["content"])
            self._refs = {block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block}
        given: str = use.get("toolUseId", "")
        is_usable = given and given not in self._refs and not _MADE_UP.fullmatch(given)
        self._refs.add(ref := given if is_usable else new_ref())
        return ref


def _readable(arguments: str) -> str:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(arguments.strip() or "null"), dict | None):
            # No client can send NaN or half of a surrogate pair back, so either would fail each later call.
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
            return arguments if value else "{}"
    return json.dumps({UNREADABLE: _encodable(arguments)})


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _input(text: str) -> Any:
    return {"contentBlockDelta": {"delta": {"toolUse": {"input": text}}}}
