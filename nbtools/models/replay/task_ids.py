"""Which task of a replay stands for which task of the recording."""

from __future__ import annotations

import json
from collections.abc import Callable

from ...prompts.envelopes import Report
from ..history import TASK_ID, CallAnswer, map_text
from .inputs import ModelInput, Source
from .recording_file import RecordedCall, RecordedReply


class TaskIds:
    """A recorded task is traced to the call that started it, and that call to its task in this run."""

    def __init__(self, entries: list[RecordedReply]) -> None:
        self._calls = {
            part.id: part for one in entries for part in one.reply if isinstance(part, RecordedCall)
        }
        self._started_by: dict[str, str] = {}
        self._ended_before: dict[int, set[str]] = {}
        ended: set[str] = set()
        for entry in entries:
            for given in entry.inputs:
                self._started_by.setdefault(given.task, given.about)
                if given.kind == "report" and given.outcome == "done":
                    ended.add(given.task)
            self._ended_before[id(entry)] = ended.intersection(TASK_ID.findall(entry.model_dump_json()))
        self._started_by.pop("", None)
        self._live: dict[str, str] = {}
        self._running: set[str] = set()

    def note(self, given: ModelInput, source: Source) -> None:
        if isinstance(source, CallAnswer) and given.task:
            signature = _signature(source.call.name, source.call.arguments)
            self._live[given.about] = self._live[signature] = given.task
            self._running |= {source.task_id} if source.task_id else set()
        elif isinstance(source, Report):
            self._live.setdefault(given.about, given.task)
            if source.outcome != "running":
                self._running.discard(given.task)

    def awaited_by(self, entry: RecordedReply) -> bool:
        """Whether the entry names a task that had finished by then, and is still running now."""
        return any(self.as_live(task) in self._running for task in self._ended_before[id(entry)])

    def as_live(self, text: str) -> str:
        return _swap_ids(text, self._live_id)

    def as_recorded(self, text: str) -> str:
        return _swap_ids(
            text, lambda live: next((old for old in self._started_by if self._live_id(old) == live), None)
        )

    def _live_id(self, recorded: str, depth: int = 0) -> str | None:
        starter = self._started_by.get(recorded)
        if starter in self._live or starter not in self._calls or depth > 20:
            return self._live.get(starter) if starter else None
        # The same call may have been made here from another take, or by the demo model.
        call = self._calls[starter]
        arguments = map_text(
            call.arguments, lambda text: _swap_ids(text, lambda old: self._live_id(old, depth + 1))
        )
        return self._live.get(_signature(call.tool, arguments))


def _swap_ids(text: str, other: Callable[[str], str | None]) -> str:
    return TASK_ID.sub(lambda match: other(match[0]) or match[0], text)


def _signature(tool: str, arguments: object) -> str:
    return json.dumps([tool, arguments], sort_keys=True)
