"""The user's variables: attached to a prompt with `@name`, and passed to tools by reference."""

from __future__ import annotations

import io
import re
import types
from collections.abc import Mapping
from typing import Any

from ..imported import is_instance
from ..prompts.envelopes import variable_envelope
from ..prompts.summary import as_frame, clip, is_table, summarise
from ..tasks.run import Run
from ..transcript.turn import Attachment
from .turn import TurnState

MAX_ATTACHMENTS = 20
_LONGEST_SIDE = 1200  # pixels

_CODE_BLOCK = re.compile(r"^ *(```|~~~).*?(^ *\1|\Z)", re.MULTILINE | re.DOTALL)
# Not in an e-mail address or a URL.
_MENTION = re.compile(r"(?<![\w@/.+%-])@([^\W\d]\w*)(?![\w@])")


class Variables:
    """What one agent has been shown. Any thread may use it."""

    def __init__(self, runs: Mapping[str, Run], budget: int) -> None:
        #: The objects that the model may name. A prompt's join them as its turn begins.
        self.known: dict[str, object] = {}
        self._runs = runs
        self._budget = budget

    def attach(self, turn: TurnState, namespace: Mapping[str, Any]) -> None:
        """Give a turn the variables that its prompt mentions, as they are now."""
        mentioned = dict.fromkeys(_MENTION.findall(_CODE_BLOCK.sub("", turn.request)))
        turn.variables = values = {
            name: namespace[name]
            for name in mentioned
            if name in namespace and not isinstance(namespace[name], types.ModuleType)
        }
        if len(values) > MAX_ATTACHMENTS:
            raise ValueError(f"The prompt attaches {len(values)} variables; the limit is {MAX_ATTACHMENTS}.")
        # A table on the page stands for the rows that the user points at in it.
        notes = dict.fromkeys(values, "")
        for name, value in values.items():
            if rows_in_view := getattr(type(value), "_nbtools_rows_", None):
                values[name], notes[name] = rows_in_view(value)
        turn.record.attachments = [self._attachment(name, values[name], notes[name]) for name in values]

    def resolve(self, reference: str) -> object:
        """The very object that a model's reference names."""
        known = {key: run.call.value for key, run in list(self._runs.items())} | self.known
        name = reference.strip().removeprefix("@")
        if (frame := as_frame(known.get(name))) is not None:
            return frame
        if name in self._runs and (status := self._runs[name].call.status) != "done":
            problem = f"Task {name} has no result: it is {status}"
        elif name in known:
            problem = f"{name} is a {type(known[name]).__name__}, not a DataFrame"
        else:
            problem = f"There is no DataFrame called {clip(reference, 80)!r}"
        tables = [key for key, value in known.items() if is_table(value)][-20:]
        advice = f"Use one of: {', '.join(tables)}. Or ask" if tables else "None is available yet. Ask"
        raise ValueError(f"{problem}. {advice} the user to attach one by writing @name in a prompt.")

    def _attachment(self, name: str, value: object, note: str) -> Attachment:
        if (png := _as_png(value)) is not None:
            return Attachment(name, variable_envelope(name, "A figure, attached as an image."), png)
        if is_table(value):
            heading = f'To pass it to a tool, use the reference "{name}".\n'
            if note:
                heading = f"{clip(note, self._budget // 4)}\n{heading}"
        else:
            shape = getattr(value, "shape", None)
            size = f" of shape {shape}" if isinstance(shape, tuple) else ""
            if isinstance(value, list | tuple | dict | set):
                size = f" of {len(value):,} items"
            heading = f"Type: {type(value).__name__}{size}.\n"
        summary = summarise(value, self._budget - len(heading))
        return Attachment(name, variable_envelope(name, heading + summary))


def _as_png(value: Any) -> bytes | None:
    if not is_instance(value, "matplotlib.artist", "Artist") or value.figure is None:
        return None
    figure, image = value.figure.figure, io.BytesIO()
    dpi = min(figure.dpi, _LONGEST_SIDE / max(figure.get_size_inches()))
    figure.savefig(image, format="png", dpi=dpi, bbox_inches="tight")
    return image.getvalue()
