"""What a model call answers, in terms that hold from a recording to its replay.

Task ids and tool-use ids are new in every run, so a result is known by the recorded call that it came from.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from typing import Literal

import pydantic

from ...prompts.envelopes import Report
from ..history import TASK_ID, CallAnswer, Incoming

# A foreground result names its own id only where the model may need it: to pass on a table, or to read on.
_OWN_ID = re.compile(r'(?:reference |(?:read_task_result|inspect_task)\(task_id=)"(t[0-9a-f]{8})"')
_ALWAYS_NEW = ("list_tasks", "inspect_task", "cancel_task")

InputKey = tuple[str, str, str]
#: What an input was read from. For the prompt that is None.
Source = CallAnswer | Report | None


class ModelInput(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A prompt, a tool's result or a task's report.

    `about` is the prompt, the recorded call's id, or the call's text for a task that no model started.
    `digest` stands for the output or the attached variables, which are not stored.
    """

    kind: Literal["prompt", "result", "report"]
    about: str
    outcome: str = ""
    task: str = ""
    digest: str = ""

    @property
    def key(self) -> InputKey:
        return self.kind, " ".join(self.about.split()), self.outcome


class InputReader:
    """Reads the inputs of one conversation. `calls` maps its tool-use ids and task ids to recorded calls."""

    def __init__(self) -> None:
        self.calls: dict[str, str] = {}
        self._notices: Counter[str] = Counter()

    def read(self, history: list[Incoming]) -> list[tuple[ModelInput, Source]]:
        """The inputs of the last message, each with what it was read from."""
        for result in (result for incoming in history for result in incoming.results):
            if result.task_id and result.call.ref in self.calls:
                self.calls.setdefault(result.task_id, self.calls[result.call.ref])
        last = history[-1]
        inputs: list[tuple[ModelInput, Source]] = [(self._result(one), one) for one in last.results]
        inputs += [(self._report(one), one) for one in last.reports]
        if last.prompt is not None:
            attached = "\n".join(last.variables.values())
            inputs.append((ModelInput(kind="prompt", about=last.prompt, digest=_digest(attached)), None))
        return inputs

    def _result(self, result: CallAnswer) -> ModelInput:
        own = _OWN_ID.search(result.text + result.remarks)
        return ModelInput(
            kind="result",
            about=self.calls.get(result.call.ref, ""),
            outcome="failed" if result.failed else "started" if result.task_id else "done",
            task=result.task_id or (own[1] if own else ""),
            digest="" if result.task_id or result.call.name in _ALWAYS_NEW else _digest(result.text),
        )

    def _report(self, report: Report) -> ModelInput:
        outcome: str = report.outcome
        if outcome == "running":
            self._notices[report.task_id] += 1
            outcome = f"notice {self._notices[report.task_id]}"
        about = self.calls.get(report.task_id, report.call)
        return ModelInput(
            kind="report", about=about, outcome=outcome, task=report.task_id, digest=_digest(report.output)
        )


def asked(prompt: str, system_prompt: str | None) -> ModelInput:
    """What an `agent.ask` answers. Its prompt usually holds data, so only a hash of it is stored."""
    text = f"{system_prompt or ''}\0{' '.join(prompt.split())}".encode(errors="replace")
    return ModelInput(kind="prompt", about=hashlib.sha256(text).hexdigest()[:32], outcome="asked")


def _digest(text: str) -> str:
    return text and hashlib.sha256(TASK_ID.sub("", text).encode(errors="replace")).hexdigest()[:8]
