"""What the demo, scripted and replay models share: a whole reply, sent as a Strands stream."""

from __future__ import annotations

import asyncio
import json
import re
import uuid
from abc import abstractmethod
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass
from typing import Any

from strands.models import Model
from strands.types.content import Messages
from strands.types.streaming import StreamEvent
from strands.types.tools import ToolSpec

_WORD = re.compile(r"\S+\s*|\s+")
#: In tokens. Strands copies the whole history for each call, so even a free model's must be bounded.
_WINDOW = 32_000


@dataclass(frozen=True)
class ModelCall:
    """A tool call in a reply. `ref` is its tool-use id, made up at each sending if left empty."""

    name: str
    arguments: dict[str, Any]
    ref: str = ""


@dataclass(frozen=True)
class Reasoning:
    """What a model thought before it answered."""

    text: str


Reply = list[str | ModelCall | Reasoning]


def new_ref() -> str:
    return f"call_{uuid.uuid4().hex[:16]}"


class KeylessModel(Model):
    """A model that runs in this process. It spends no tokens, so it reports none."""

    def __init__(self, label: str) -> None:
        self.label = label
        self._config: dict[str, Any] = {"model_id": label, "context_window_limit": _WINDOW}

    @abstractmethod
    async def _reply(self, messages: Messages, tools: list[ToolSpec]) -> Reply:
        """The next assistant message."""

    def get_config(self) -> dict[str, Any]:
        return self._config

    def update_config(self, **model_config: Any) -> None:
        self._config.update(model_config)

    def structured_output(self, *args: Any, **kwargs: Any) -> AsyncGenerator[dict[str, Any], None]:
        raise NotImplementedError(f"The model '{self.label}' gives no structured output.")

    async def stream(
        self,
        messages: Messages,
        tool_specs: list[ToolSpec] | None = None,
        system_prompt: str | None = None,
        **kwargs: Any,
    ) -> AsyncGenerator[StreamEvent, None]:
        for event in _events(await self._reply(messages, tool_specs or [])):
            yield event
            # As with a network stream, Stop and other work on the loop get their chance between words.
            await asyncio.sleep(0)


def _events(reply: Reply) -> Iterator[StreamEvent]:
    yield {"messageStart": {"role": "assistant"}}
    for part in reply:
        match part:
            case ModelCall(name, arguments, ref):
                yield {
                    "contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": ref or new_ref()}}}
                }
                yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(arguments)}}}}
            case Reasoning(text):
                yield {"contentBlockStart": {"start": {}}}
                yield {"contentBlockDelta": {"delta": {"reasoningContent": {"text": text}}}}
            case str():
                yield {"contentBlockStart": {"start": {}}}
                for word in _WORD.findall(part):
                    yield {"contentBlockDelta": {"delta": {"text": word}}}
        yield {"contentBlockStop": {}}
    calls = any(isinstance(part, ModelCall) for part in reply)
    yield {"messageStop": {"stopReason": "tool_use" if calls else "end_turn"}}
