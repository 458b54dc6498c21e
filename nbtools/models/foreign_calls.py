"""Tool calls that another provider's model made, in a form that this provider accepts.

Only the request changes, and in the same way each time, so the history and the provider's cache both last.
Strands does the same for another provider's reasoning.
"""

from __future__ import annotations

import base64
import hashlib
import re
from typing import Any

from strands.types.content import Message, Messages

from .history import answers_calls

_ACCEPTED_IDS = {
    "anthropic": re.compile(r"[\w-]+", re.ASCII),
    "bedrock": re.compile(r"[\w.:-]{1,64}", re.ASCII),
    "openai": re.compile(r".{1,40}"),
    "openai-responses": re.compile(r".{1,64}"),
    # LiteLLM carries Gemini's signature in the id.
    "litellm": re.compile(r".{1,40}|.+__thought__.+"),
}
#: What Google documents as the signature of a call that Gemini did not make.
_NOT_GEMINIS = base64.b64encode(b"skip_thought_signature_validator").decode()


def fit_calls(messages: Messages, provider: str | None) -> Messages:
    if provider == "gemini":
        return _with_signatures(messages)
    if accepted := _ACCEPTED_IDS.get(provider or ""):
        return [
            {**one, "content": [_with_id(block, accepted) for block in one["content"]]} for one in messages
        ]
    return messages


def _with_id(block: Any, accepted: re.Pattern[str]) -> Any:
    for kind in ("toolUse", "toolResult"):
        if kind in block and not accepted.fullmatch(ref := block[kind]["toolUseId"]):
            digest = hashlib.sha256(ref.encode()).hexdigest()
            return {**block, kind: {**block[kind], "toolUseId": f"call_{digest[:24]}"}}
    return block


def _with_signatures(messages: Messages) -> Messages:
    """Gemini requires them only since the last prompt."""
    start = max((place for place, one in enumerate(messages) if _is_prompt(one)), default=0)
    return [*messages[:start], *map(_signed, messages[start:])]


def _is_prompt(message: Message) -> bool:
    return message["role"] == "user" and not answers_calls(message)


def _signed(message: Message) -> Message:
    """Of a message's calls, only the first has a signature."""
    content = list(message["content"])
    for place, block in enumerate(content):
        if "toolUse" in block:
            content[place] = {"toolUse": {"reasoningSignature": _NOT_GEMINIS, **block["toolUse"]}}
            break
    return {**message, "content": content}
