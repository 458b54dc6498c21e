"""Which task of a replay stands for which task of the recording."""

from __future__ import annotations

import json
from collections.abc import Callable

from ..agent.envelopes import Report
from .cues import Cue
from .history import TASK_ID, Result, map_text
from .recording_file import Entry, RecordedCall


class Counterparts:
    """A recorded task is traced to the call that started it, and that call to its task in this run."""

    def __init__(self, entries: list[Entry]) -> None:
        self._calls = {
            part.id: part for one in entries for part in one.reply if isinstance(part, RecordedCall)
        }
        self._origins: dict[str, str] = {}
        self._ended_before: dict[int, set[str]] = {}
        ended: set[str] = set()
        for entry in entries:
            for cue in entry.cues:
                self._origins.setdefault(cue.task, cue.about)
                if cue.kind == "report" and cue.outcome == "done":
                    ended.add(cue.task)
            self._ended_before[id(entry)] = ended.intersection(TASK_ID.findall(entry.model_dump_json()))
        self._origins.pop("", None)
        self._live: dict[str, str] = {}
        self._running: set[str] = set()

    def note(self, cue: Cue, source: Result | Report | None) -> None:
        if isinstance(source, Result) and cue.task:
            self._live[cue.about] = self._live[_signature(source.call.name, source.call.arguments)] = cue.task
            self._running |= {source.task_id} if source.task_id else set()
        elif isinstance(source, Report):
            self._live.setdefault(cue.about, cue.task)
            if source.outcome != "running":
                self._running.discard(cue.task)

    def awaited_by(self, entry: Entry) -> bool:
        """Whether the entry names a task that had finished by then, and is still running now."""
        return any(self.as_live(task) in self._running for task in self._ended_before[id(entry)])

    def as_live(self, text: str) -> str:
        return _swap_ids(text, self._counterpart)

    def as_recorded(self, text: str) -> str:
        return _swap_ids(
            text, lambda live: next((old for old in self._origins if self._counterpart(old) == live), None)
        )

    def _counterpart(self, recorded: str, depth: int = 0) -> str | None:
        origin = self._origins.get(recorded)
        if origin in self._live or origin not in self._calls or depth > 20:
            return self._live.get(origin) if origin else None
        # The same call may have been made here from another take, or by the demo model.
        call = self._calls[origin]
        arguments = map_text(
            call.arguments, lambda text: _swap_ids(text, lambda old: self._counterpart(old, depth + 1))
        )
        return self._live.get(_signature(call.tool, arguments))


def _swap_ids(text: str, other: Callable[[str], str | None]) -> str:
    return TASK_ID.sub(lambda match: other(match[0]) or match[0], text)


def _signature(tool: str, arguments: object) -> str:
    return json.dumps([tool, arguments], sort_keys=True)
