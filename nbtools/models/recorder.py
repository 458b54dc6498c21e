"""`record=`: the model's side of a conversation, written to a file as it happens."""

from __future__ import annotations

import logging
import os
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

import strands
from strands.hooks import AfterModelCallEvent, MessageAddedEvent
from strands.types.content import Message

from ..secrets import mask
from .history import call_of, map_text, read_history
from .names import model_label
from .replay.inputs import InputReader, ModelInput, asked
from .replay.model import ReplayModel
from .replay.recording_file import (
    RecordedCall,
    RecordedReply,
    RecordedText,
    Thought,
    append_entries,
    read_entries,
)

logger = logging.getLogger(__name__)


def record_to(agent: strands.Agent, path: str | os.PathLike[str]) -> Recorder:
    """Record what `agent`'s model says from now on, whichever model that is.

    An existing recording is added to, as a new take. Any other file is left alone, with a ValueError.
    """
    file = Path(path).expanduser().absolute()
    if file.exists() and file.stat().st_size:
        try:
            read_entries(file)
        except ValueError as error:
            raise ValueError(f"{error} Nothing was written to it; you can record to another file.") from None
    file.parent.mkdir(parents=True, exist_ok=True)
    append_entries(file, [])
    recorder = Recorder(file)
    agent.hooks.add_callback(AfterModelCallEvent, recorder.note_call)
    agent.hooks.add_callback(MessageAddedEvent, recorder.note_message)
    return recorder


class Recorder:
    """Writes a reply once it is in the history, so that one which was stopped or retried leaves no line.

    Any thread may call `note_answer`. The rest belongs to the agent's loop.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._take = uuid.uuid4().hex[:6]
        self._reader = InputReader()
        self._calls = 0
        self._answered = False
        self._unwritten: list[RecordedReply] = []
        self._writing = threading.Lock()

    def note_call(self, event: AfterModelCallEvent) -> None:
        self._answered = event.stop_response is not None and event.stop_response.stop_reason != "cancelled"

    def note_message(self, event: MessageAddedEvent) -> None:
        answered, self._answered = self._answered, False
        agent = event.agent
        if answered and event.message["role"] == "assistant" and not self._replays(agent):
            inputs = [given for given, _ in self._reader.read(read_history(agent.messages))]
            self._write(agent, inputs, list(self._parts(event.message)))

    def note_answer(self, agent: strands.Agent, prompt: str, text: str) -> None:
        """Record the reply to an `agent.ask`."""
        if not self._replays(agent):
            self._write(agent, [asked(prompt, agent.system_prompt)], [RecordedText(text=text)])

    def _replays(self, agent: strands.Agent) -> bool:
        """A replay's fallback answers must not become the newest take of its own file."""
        return isinstance(agent.model, ReplayModel) and agent.model.file == self._path.resolve()

    def _write(
        self,
        agent: strands.Agent,
        inputs: list[ModelInput],
        reply: list[RecordedText | Thought | RecordedCall],
    ) -> None:
        entry = RecordedReply(take=self._take, model=model_label(agent.model), cues=inputs, reply=reply)
        with self._writing:
            masked = map_text(entry.model_dump(), lambda text: mask(text, "[{}]"))
            self._unwritten.append(RecordedReply.model_validate(masked))
            try:
                append_entries(self._path, self._unwritten)
                self._unwritten.clear()
            except OSError as error:
                logger.warning("The recording is behind, and is tried again at the next reply: %s", error)

    def _parts(self, message: Message) -> Iterator[RecordedText | Thought | RecordedCall]:
        for block in message["content"]:
            if block.get("text"):
                yield RecordedText(text=block["text"])
            elif thought := block.get("reasoningContent", {}).get("reasoningText", {}).get("text"):
                yield Thought(reasoning=thought)
            elif "toolUse" in block:
                call = call_of(block["toolUse"])
                self._calls += 1
                self._reader.calls[call.ref] = name = f"{self._take}.{self._calls}"
                yield RecordedCall(id=name, tool=call.name, arguments=call.arguments)
