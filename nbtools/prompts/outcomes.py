"""What a model is told of a call that has ended, in a tool's result and in a task's report alike."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field, replace
from typing import Any

import pydantic

from ..imported import is_instance
from ..secrets import mask_cut
from ..tables.lazy.sources import is_lazy_table
from ..tables.snapshots import is_table
from ..transcript.call import Call
from ..transcript.figures import figure_of
from .batch_summary import batch_report
from .figures import Picture, displayed_picture, image_block, look_at, picture_of, pictures_in, scaled_block
from .metrics_summary import metric_lines
from .restart import RAN_AGAIN
from .results import is_result, plain
from .summary import clip, clip_middle, summarise
from .tracebacks import own_frames

NOTHING_PRINTED = "The code ran, and printed nothing."
MAY_STILL_RUN = "Python cannot stop its thread, so the work may go on until its next update."
_TRACEBACK = "\n\nTraceback, in the user's own code:\n"
_PRINTED = "\n\nIt had printed:\n"
_METRICS = "\n\nIts metrics:\n"
_NOTE = "\n\n[Note: "
_REMARKS = re.compile("|".join(map(re.escape, (_TRACEBACK, _PRINTED, _METRICS, _NOTE))))


@dataclass(frozen=True)
class OutcomeText:
    """Text, and the image and document blocks that go with it."""

    text: str
    media: list[Any] = field(default_factory=list)


def split_remarks(text: str) -> tuple[str, str]:
    """The result or the error itself, and what nbtools has added to it."""
    cut = match.start() if (match := _REMARKS.search(text)) else len(text)
    return text[:cut], text[cut:]


def tell_outcome(call: Call, budget: int, task_id: str | None, *, see_figures: bool) -> OutcomeText:
    """The text is empty for a result of None. With `task_id`, it says what else there is to look at."""
    again = f"{_NOTE}{RAN_AGAIN}]" if RAN_AGAIN in call.notes else ""
    if call.items:
        return OutcomeText(batch_report(call, budget - len(again)) + again)
    value = _own_value(call)
    is_code = call.code is not None
    blocks = value["content"] if is_result(value) else []
    own = [block for block in blocks if block.keys() & {"image", "document"}]
    pictures = [*(logged_pictures(call) if is_code else []), *_result_pictures(call)]
    described, images = look_at(pictures, as_images=see_figures)
    described = clip(described, budget // 2)
    note = _note(call, task_id, has_images=bool(pictures or own)) if task_id else ""
    note = note if len(note) <= budget // 3 else ""
    note += again
    if call.metrics:
        note = _METRICS + clip("\n".join(metric_lines(call.metrics)), budget // 4) + note
    room = budget - len(note) - (len(described) + 1 if described else 0)
    if call.status != "done":
        text = _failure(call, room)
    else:
        printed = clip_middle(log_text(call), room if value is None else room // 2) if is_code else ""
        silent = value is None or picture_of(value) is not None
        reference = task_id if value is call.value else None
        room -= len(printed) + 1 if printed else 0
        text = "\n".join(filter(None, [printed, "" if silent else summarise(plain(value), room, reference)]))
    text = "\n".join(filter(None, [text, described]))
    if not text and (is_code or note):
        text = NOTHING_PRINTED if is_code else "It returned no value."
    return OutcomeText(text + note, [*map(image_block, images), *map(scaled_block, own)])


def log_text(call: Call) -> str:
    """What was printed or sent, and the text of each display that is no figure."""
    lines = [f"[{call.log.dropped:,} earlier lines are gone.]"] if call.log.dropped else []
    for line in call.log.lines():
        if line.shown is None:
            lines.append(f"{mask_cut(line.text)}[{line.cut:,} more characters]" if line.cut else line.text)
        elif displayed_picture(line.shown) is None:
            bundle = line.shown.bundle
            lines.append(str(bundle.get("text/markdown") or bundle.get("text/plain", "")))
    return "\n".join(lines).strip("\n")


def logged_pictures(call: Call) -> list[Picture]:
    return list(filter(None, (displayed_picture(line.shown) for line in call.log.lines() if line.shown)))


def call_pictures(call: Call) -> list[Picture]:
    """All that a call shows at this moment. A figure that its tool may be redrawing is not touched."""
    image = call.figure and call.figure.image
    if call.settled and (own := _result_pictures(call)):
        latest = own
    elif image and image.png:
        latest = [Picture("A matplotlib figure.", lambda: image.png)]
    else:
        latest = [] if figure_of(call.partial) is not None else pictures_in(call.partial)
    return [*logged_pictures(call), *latest]


def _result_pictures(call: Call) -> list[Picture]:
    pictures = pictures_in(_own_value(call))
    image = call.figure and call.figure.image
    if image and image.png and figure_of(_own_value(call)) is not None:
        return [replace(pictures[0], draw=lambda: image.png)]
    return pictures


def _own_value(call: Call) -> Any:
    """For code, the value of its last line, which its result may join with what it printed."""
    return call.value if call.code is None else call.partial


def _failure(call: Call, budget: int) -> str:
    error = clip(f"{call.error} {MAY_STILL_RUN}" if call.may_still_run else call.error, budget)
    printed = log_text(call) if call.code is not None else ""
    room = budget - len(error)
    frames = own_frames(call.traceback, room // (2 if printed else 1) - len(_TRACEBACK))
    text = error + (_TRACEBACK + frames if frames else "")
    if printed and (room := budget - len(text) - len(_PRINTED)) > 0:
        text += _PRINTED + clip_middle(printed, room)
    return clip(text, budget)


def _note(call: Call, task_id: str, *, has_images: bool) -> str:
    value, left = call.value, []
    if call.table is not None and len(call.table) and not call.value_is_rows:
        left.append(f"{len(call.table):,} row{'s' * (len(call.table) > 1)}")
    if call.code is None and (count := sum(bool(line.text) for line in call.log.lines())):
        left.append(f"a log of {count + call.log.dropped:,} line{'s' * (count > 1)}")
    if not has_images:
        if call_pictures(call):
            left.append("a figure")
        elif call.code is None and call.partial is not None and type(call.partial) is not type(value):
            left.append("output from along the way")
    facts = []
    if left:
        facts.append(f'It also left {" and ".join(left)}, which inspect_task(task_id="{task_id}") shows.')
    if _goes_by_reference(value) and not has_images:
        facts.append(f'To pass the result to a tool, use the reference "{task_id}".')
    return f"{_NOTE}{' '.join(facts)}]" if facts else ""


def _goes_by_reference(value: object) -> bool:
    """Whether the model could not write the value out again itself. A table's summary has its reference."""
    if isinstance(value, str | int | float | dict | list | tuple | pydantic.BaseModel) or is_table(value):
        return False
    if is_lazy_table(value):
        return False
    library = str(type(value).__module__).partition(".")[0]
    return library not in sys.stdlib_module_names and not is_instance(value, "numpy", "generic")
