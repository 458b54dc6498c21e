"""`model="replay:FILE"`: a recording's replies, each played when what it answered happens again."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from strands.types.content import Messages
from strands.types.tools import ToolSpec

from ...prompts.envelopes import Report
from ...prompts.wording import BACKGROUND_NOTE
from ..demo.model import DemoModel, labelled
from ..history import CallAnswer, Incoming, map_text, read_history
from ..keyless import KeylessModel, ModelCall, Reasoning, Reply, new_ref
from .inputs import InputKey, InputReader, ModelInput, Source, asked
from .recording_file import RecordedCall, RecordedReply, RecordedText, Thought, read_entries
from .task_ids import TaskIds

_UNKNOWN_PROMPT = "*Replay: this prompt is not in the recording, so the demo model answers it.*"
_UNKNOWN_RESULT = "*Replay: the recording has no reply to this outcome, so the demo model reports it.*"
_EARLY = "*Replay: the recorded reply to this waits for another task. Meanwhile the demo model reports it.*"
_DIFFERS = "*Replay: this reply was recorded for other data or results, so check it against the ones here.*"


class ReplayModel(KeylessModel):
    """Plays a recording while the tools really run. The demo model takes whatever the recording lacks."""

    def __init__(self, path: str) -> None:
        super().__init__(f"replay:{path}")
        file = Path(path).expanduser()
        if not file.is_file():
            raise ValueError(f"There is no recording at '{file.absolute()}'. Make one with record='{path}'.")
        self.file = file.resolve()
        self._entries = read_entries(file)
        self._answers: dict[InputKey, list[int]] = defaultdict(list)
        for index, entry in enumerate(self._entries):
            for given in _triggers(entry):
                self._answers[given.key].append(index)
        self._prompts = [index for index, entry in enumerate(self._entries) if _answers_prompt(entry)]
        self._tasks = TaskIds(self._entries)
        self._reader = InputReader()
        self._demo = DemoModel()
        self._arrived: dict[str, dict[InputKey, ModelInput]] = defaultdict(dict)
        self._due: set[int] = set()
        self._last_prompt = -1

    def answer_to(self, prompt: str, system_prompt: str | None) -> str:
        """The recorded reply to an `agent.ask`. A fallback's words would be taken for data."""
        if not (answers := self._answers.get(asked(prompt, system_prompt).key)):
            raise LookupError(
                f"The recording {self.file.name} has no answer to {prompt[:200]!r}. "
                "Use the prompt that was recorded, or a language model."
            )
        return "".join(one.text for one in self._entries[answers[-1]].reply if isinstance(one, RecordedText))

    async def _reply(self, messages: Messages, tools: list[ToolSpec]) -> Reply:
        history = read_history(messages)
        heard = [(self._hear(given, source, tools), source) for given, source in self._reader.read(history)]
        ready = sorted(index for index in self._due if self._is_ready(self._entries[index]))
        self._due -= set(ready)
        answered = {given.key for index in ready for given in self._entries[index].inputs}
        left = [(given, source) for given, source in heard if given.key not in answered]
        parts = [part for index in ready for part in self._play(self._entries[index])]
        if left or not ready:
            parts += self._fallback(left, messages, history, tools)
        text = "\n\n".join(part for part in parts if isinstance(part, str))
        thoughts = [part for part in parts if isinstance(part, Reasoning)]
        calls = [part for part in parts if isinstance(part, ModelCall)]
        return [*thoughts, *([text] if text else []), *calls]

    def _hear(self, given: ModelInput, source: Source, tools: list[ToolSpec]) -> ModelInput:
        """Note that an input has come, and which entry answers it."""
        if source is None:
            given = given.model_copy(update={"about": self._tasks.as_recorded(given.about)})
        self._arrived[given.key[1]][given.key] = given
        self._tasks.note(given, source)
        if answers := self._answers.get(given.key):
            fitting = [index for index in answers if self._fits(self._entries[index], tools)]
            self._due.add(self._choose_prompt(fitting or answers) if source is None else answers[-1])
        return given

    def _fits(self, entry: RecordedReply, tools: list[ToolSpec]) -> bool:
        """Whether the tools that an entry calls run in the background now just where they did then."""
        background = {spec["name"] for spec in tools if BACKGROUND_NOTE in spec["description"]}
        return all(
            (("result", part.id, "started") in self._answers) == (part.tool in background)
            for part in entry.reply
            if isinstance(part, RecordedCall)
        )

    def _choose_prompt(self, answers: list[int]) -> int:
        """Of several answers to one prompt, the newest take's; in that take, the one that fits this point."""
        take = self._entries[answers[-1]].take
        answers = [index for index in answers if self._entries[index].take == take]
        last = self._last_prompt
        following = next((index for index in self._prompts if index > last), None)
        later = [index for index in answers if index > last]
        if following in answers or (later and last not in answers):
            self._last_prompt = later[0]
        elif last not in answers:
            self._last_prompt = answers[-1 if self._entries[last].take == take else 0]
        return self._last_prompt

    def _is_ready(self, entry: RecordedReply) -> bool:
        """Whether all that the entry answered has come, and the tasks that it takes for finished are."""
        if not all(given.key in self._arrived[given.key[1]] for given in _triggers(entry)):
            return False
        return any(given.kind != "report" for given in entry.inputs) or not self._tasks.awaited_by(entry)

    def _play(self, entry: RecordedReply) -> Reply:
        pairs = [(given, self._arrived[given.key[1]].get(given.key, given)) for given in entry.inputs]
        reply: Reply = [_DIFFERS] if any(then.digest != now.digest for then, now in pairs) else []
        for part in entry.reply:
            match part:
                case RecordedText(text=text):
                    reply.append(self._tasks.as_live(text))
                case Thought(reasoning=text):
                    reply.append(Reasoning(self._tasks.as_live(text)))
                case RecordedCall():
                    ref = new_ref()
                    self._reader.calls[ref] = part.id
                    self._arrived.pop(part.id, None)  # Its cell may have been run before.
                    reply.append(ModelCall(part.tool, map_text(part.arguments, self._tasks.as_live), ref))
        return reply

    def _fallback(
        self,
        left: list[tuple[ModelInput, Source]],
        messages: Messages,
        history: list[Incoming],
        tools: list[ToolSpec],
    ) -> Reply:
        notes = dict.fromkeys(note for given, source in left if (note := self._why(given, source)))
        sources = [source for _, source in left]
        incoming = Incoming(
            [source for source in sources if isinstance(source, CallAnswer)],
            [source for source in sources if isinstance(source, Report)],
            history[-1].variables,
            history[-1].prompt if None in sources else None,
        )
        paragraphs, calls = self._demo.answer(incoming, history, tools)
        return [*notes, *labelled(paragraphs, messages), *([] if list(notes) == [_EARLY] else calls)]

    def _why(self, given: ModelInput, source: Source) -> str | None:
        """Why the demo model speaks; nothing where it only follows up a call of its own."""
        if source is None:
            return _UNKNOWN_PROMPT
        if isinstance(source, Report) and given.key in self._answers:
            return _EARLY
        own = source.task_id if isinstance(source, Report) else source.call.ref
        return _UNKNOWN_RESULT if own in self._reader.calls else None


def _answers_prompt(entry: RecordedReply) -> bool:
    return any(given.kind == "prompt" and not given.outcome for given in entry.inputs)


def _triggers(entry: RecordedReply) -> list[ModelInput]:
    """A prompt is answered at once, also where reports happened to come with it in the recording."""
    return [given for given in entry.inputs if given.kind == "prompt"] or entry.inputs
