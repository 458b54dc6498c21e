"""The demo speech model: the text demo model's rules behind the `BidiModel` interface."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from strands.bidi import types as bidi
from strands.bidi.models import BidiModel
from strands.types.content import Messages
from strands.types.tools import ToolSpec, ToolUse

from ..models.demo.model import DemoModel, labelled
from ..models.history import read_history


class DemoSpeechModel(BidiModel):
    """Rule-based. It hears no audio and makes none, so the panel has the browser speak its text."""

    def __init__(self) -> None:
        self._rules = DemoModel()
        self._config: dict[str, Any] = {"model_id": self._rules.label}
        self._tools: list[ToolSpec] = []
        self._messages: Messages = []
        self._events: asyncio.Queue[bidi.BidiOutputEvent] = asyncio.Queue()

    def get_config(self) -> dict[str, Any]:
        return self._config

    def update_config(self, **model_config: Any) -> None:
        self._config.update(model_config)

    async def start(
        self,
        system_prompt: str | None = None,
        tools: list[ToolSpec] | None = None,
        messages: Messages | None = None,
        **kwargs: Any,
    ) -> None:
        self._tools, self._events = tools or [], asyncio.Queue()

    async def stop(self) -> None:
        """There is no connection to close, and the conversation is kept for the next start."""

    async def receive(self) -> AsyncGenerator[bidi.BidiOutputEvent, None]:
        events = self._events
        while True:
            yield await events.get()

    async def send(self, content: bidi.BidiMessage | bidi.BidiContentDelta) -> None:
        if isinstance(content, bidi.BidiMessage):
            blocks: list[Any] = [block.to_dict() for block in content.content]
            self._messages.append({"role": "user", "content": blocks})
            for event in self._respond():
                self._events.put_nowait(event)

    def _respond(self) -> Iterator[bidi.BidiOutputEvent]:
        history, name = read_history(self._messages), uuid.uuid4().hex
        paragraphs, calls = self._rules.answer(history[-1], history, self._tools)
        yield bidi.BidiResponseStartEvent(name)
        for text in labelled(paragraphs, self._messages):
            self._messages.append({"role": "assistant", "content": [{"text": text}]})
            yield bidi.BidiTextStartEvent(name)
            yield bidi.BidiTextDeltaEvent(text, name)
            yield bidi.BidiTextStopEvent(name)
        if uses := [ToolUse(toolUseId=call.ref, name=call.name, input=call.arguments) for call in calls]:
            self._messages.append({"role": "assistant", "content": [{"toolUse": use} for use in uses]})
            yield bidi.BidiToolUseBlocksEvent(uses)
        yield bidi.BidiResponseStopEvent(name)
