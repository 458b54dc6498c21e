"""`model="replay:FILE"`: a recording's replies, each played when what it answered happens again."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from strands.types.content import Messages
from strands.types.tools import ToolSpec

from ..agent.envelopes import Report
from .counterparts import Counterparts
from .cues import Cue, CueKey, CueReader
from .demo.model import DemoModel, labelled
from .history import Incoming, Result, map_text, read_history
from .local import Call, LocalModel, Reasoning, Reply, new_ref
from .recording_file import Entry, RecordedCall, Text, Thought, read_entries

_UNKNOWN_PROMPT = "*Replay: this prompt is not in the recording, so the demo model answers it.*"
_UNKNOWN_RESULT = "*Replay: the recording has no reply to this outcome, so the demo model reports it.*"
_EARLY = "*Replay: the recorded reply to this waits for another task. Meanwhile the demo model reports it.*"
_DIFFERS = "*Replay: this reply was recorded for other data or results, so check it against the ones here.*"


class ReplayModel(LocalModel):
    """Plays a recording while the tools really run. The demo model takes whatever the recording lacks."""

    def __init__(self, path: str) -> None:
        super().__init__(f"replay:{path}")
        file = Path(path).expanduser()
        if not file.is_file():
            raise ValueError(f"There is no recording at '{file.absolute()}'. Make one with record='{path}'.")
        self._entries = read_entries(file)
        self._answers: dict[CueKey, list[int]] = defaultdict(list)
        for index, entry in enumerate(self._entries):
            for cue in _triggers(entry):
                self._answers[cue.key].append(index)
        self._prompts = [index for index, entry in enumerate(self._entries) if _answers_prompt(entry)]
        self._tasks = Counterparts(self._entries)
        self._reader = CueReader()
        self._demo = DemoModel()
        self._arrived: dict[str, dict[CueKey, Cue]] = defaultdict(dict)
        self._due: set[int] = set()
        self._last_prompt = -1

    async def _reply(self, messages: Messages, tools: list[ToolSpec]) -> Reply:
        history = read_history(messages)
        heard = [(self._hear(cue, source), source) for cue, source in self._reader.read(history)]
        ready = sorted(index for index in self._due if self._is_ready(self._entries[index]))
        self._due -= set(ready)
        answered = {cue.key for index in ready for cue in self._entries[index].cues}
        left = [(cue, source) for cue, source in heard if cue.key not in answered]
        parts = [part for index in ready for part in self._play(self._entries[index])]
        if left or not ready:
            parts += self._stand_in(left, history, tools)
        text = "\n\n".join(part for part in parts if isinstance(part, str))
        thoughts = [part for part in parts if isinstance(part, Reasoning)]
        return [*thoughts, *([text] if text else []), *(part for part in parts if isinstance(part, Call))]

    def _hear(self, cue: Cue, source: Result | Report | None) -> Cue:
        """Note that a cue has come, and which entry answers it."""
        if source is None:
            cue = cue.model_copy(update={"about": self._tasks.as_recorded(cue.about)})
        self._arrived[cue.key[1]][cue.key] = cue
        self._tasks.note(cue, source)
        if answers := self._answers.get(cue.key):
            self._due.add(self._choose_prompt(answers) if source is None else answers[-1])
        return cue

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

    def _is_ready(self, entry: Entry) -> bool:
        """Whether all that the entry answered has come, and the tasks that it takes for finished are."""
        if not all(cue.key in self._arrived[cue.key[1]] for cue in _triggers(entry)):
            return False
        return any(cue.kind != "report" for cue in entry.cues) or not self._tasks.awaited_by(entry)

    def _play(self, entry: Entry) -> Reply:
        pairs = [(cue, self._arrived[cue.key[1]].get(cue.key, cue)) for cue in entry.cues]
        reply: Reply = [_DIFFERS] if any(then.digest != now.digest for then, now in pairs) else []
        for part in entry.reply:
            match part:
                case Text(text=text):
                    reply.append(self._tasks.as_live(text))
                case Thought(reasoning=text):
                    reply.append(Reasoning(self._tasks.as_live(text)))
                case RecordedCall():
                    ref = new_ref()
                    self._reader.calls[ref] = part.id
                    self._arrived.pop(part.id, None)  # Its cell may have been run before.
                    reply.append(Call(part.tool, map_text(part.arguments, self._tasks.as_live), ref))
        return reply

    def _stand_in(
        self, left: list[tuple[Cue, Result | Report | None]], history: list[Incoming], tools: list[ToolSpec]
    ) -> Reply:
        notes = dict.fromkeys(note for cue, source in left if (note := self._why(cue, source)))
        sources = [source for _, source in left]
        incoming = Incoming(
            [source for source in sources if isinstance(source, Result)],
            [source for source in sources if isinstance(source, Report)],
            history[-1].variables,
            history[-1].prompt if None in sources else None,
        )
        paragraphs, calls = self._demo.answer(incoming, history, tools)
        return [*notes, *labelled(paragraphs), *([] if list(notes) == [_EARLY] else calls)]

    def _why(self, cue: Cue, source: Result | Report | None) -> str | None:
        """Why the demo model speaks; nothing where it only follows up a call of its own."""
        if source is None:
            return _UNKNOWN_PROMPT
        if isinstance(source, Report) and cue.key in self._answers:
            return _EARLY
        own = source.task_id if isinstance(source, Report) else source.call.ref
        return _UNKNOWN_RESULT if own in self._reader.calls else None


def _answers_prompt(entry: Entry) -> bool:
    return any(cue.kind == "prompt" for cue in entry.cues)


def _triggers(entry: Entry) -> list[Cue]:
    """A prompt is answered at once, also where reports happened to come with it in the recording."""
    return [cue for cue in entry.cues if cue.kind == "prompt"] or entry.cues
