"""The user's variables, attached to a prompt with `@name`."""

from __future__ import annotations

import re
import types
from collections.abc import Mapping
from typing import Any

from ..events import Notice
from ..host import current_host
from ..prompts.envelopes import variable_envelope
from ..prompts.summary import clip
from ..prompts.variables import describe_variable, near_miss
from ..tasks.run import Run
from ..tools.held_variables import Wait, running_holds
from ..tools.mentions import Mentions
from ..tools.workspace import Workspace
from ..transcript.turn import Attachment
from .settings import Settings
from .turn import TurnState

MAX_ATTACHMENTS = 20

_CODE_BLOCK = re.compile(r"^ *(```|~~~).*?(^ *\1|\Z)", re.MULTILINE | re.DOTALL)
#: Scripts in which a word runs on into the next: Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f]"
# Not in an e-mail address, a URL or a matrix product.
_MENTION = re.compile(
    rf"(?:(?<![\w@/.+%)\]-])|(?<={_UNSPACED})(?!@[\w-]{{1,64}}\.[A-Za-z]))@(?=([^\W\d]\w{{0,199}})(@?))"
)
_WORD_END = re.compile(rf"(?={_UNSPACED})|(?<={_UNSPACED})|\Z")


def _mentions(prompt: str) -> list[tuple[str, str]]:
    return list(dict.fromkeys(_MENTION.findall(_CODE_BLOCK.sub("", prompt))))


def _beginnings(word: str) -> list[str]:
    """The names that it may begin with, shortest first."""
    return [word[: end.start()] for end in _WORD_END.finditer(word) if end.start()]


class Variables(Workspace):
    """What one agent has been shown. Any thread may use it."""

    def __init__(self, runs: Mapping[str, Run], settings: Settings) -> None:
        super().__init__(runs, see_figures=settings.figures_in_results)
        #: Those of the notebook in which the agent was made. One process may serve several.
        self.namespace = current_host().namespace
        self._attach_images = settings.see_figures
        self._budget = settings.result_budget

    def attach(self, turn: TurnState, namespace: Mapping[str, Any]) -> None:
        """Give a turn the variables that its prompt mentions, as they are now."""
        values, unknown = {}, []
        for word, joined in _mentions(turn.request):
            names = _beginnings(word)
            if joined and len(names) == 1:  # As in @user@server.
                continue
            if (name := next((name for name in reversed(names) if name in namespace), None)) is None:
                unknown.append(names[0] if names[0].isascii() else word)
            elif not isinstance(namespace[name], types.ModuleType):
                values[name] = namespace[name]
        if len(values) > MAX_ATTACHMENTS:
            raise ValueError(f"The prompt attaches {len(values)} variables; the limit is {MAX_ATTACHMENTS}.")
        # A table on the page stands for the rows that the user points at in it.
        notes = dict.fromkeys(values, "")
        for name, value in values.items():
            if rows_in_view := getattr(type(value), "_nbtools_rows_", None):
                values[name], notes[name] = rows_in_view(value)
        turn.variables = values
        turn.record.attachments = [self._attachment(name, values[name], notes[name]) for name in values]
        for name in unknown[:MAX_ATTACHMENTS]:
            if near := near_miss(name):
                turn.record.add(Notice(f"@{name} is no variable, so it was not sent. Did you mean @{near}?"))

    def wait_for(self, prompt: str) -> Wait | None:
        """None if no background cell is running."""
        if not (holds := running_holds()):
            return None
        names = [name for word, _ in _mentions(prompt) for name in _beginnings(word)]
        return Wait(Mentions(names=names), holds)

    def is_held(self, prompt: str) -> bool:
        """Whether it mentions a variable of a background cell that is running."""
        if (wait := self.wait_for(prompt)) is None or wait.over.done():
            return False
        wait.give_up()
        return True

    def _attachment(self, name: str, value: object, note: str) -> Attachment:
        note = note and clip(note, self._budget // 4) + "\n"
        text, png = describe_variable(name, value, self._budget - len(note), as_image=self._attach_images)
        return Attachment(name, variable_envelope(name, note + text), png)
