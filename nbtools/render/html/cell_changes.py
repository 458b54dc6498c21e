"""Changes to the notebook's cells: as diffs, and as one line under the turn that made them."""

from __future__ import annotations

from collections.abc import Callable

from markupsafe import Markup

from ...prompts.code_blocks import fenced
from ...transcript.cells import CellChange, ChangedCells
from ...transcript.turn import TurnRecord
from ..fragments import Fragment
from ..markdown.stream import render_markdown
from ..safe_html import encodable
from ..templating import macro

_STATES = {
    "waiting": "waits for the notebook's page",
    "changed": "not done, since you had changed the cell",
    "gone": "not done, since you had deleted the cell",
    "locked": "not done, since the cell is locked",
    "next input": "offered as the next input",
    "out of reach": "not done, since this front end gives no access to its cells",
}


def outcome_html(change: CellChange) -> Markup:
    """On the call's card. The code of a cell that was run is in the notebook."""
    title = f"{change.title}: {_STATES[change.state]}" if change.state in _STATES else change.title
    return macro("cells.change")(title, "" if change.verb == "run" else _body(change))


def change_html(change: CellChange) -> Markup:
    """In a question."""
    return macro("cells.change")(change.title, _body(change))


def _body(change: CellChange) -> Markup:
    """A whole source is a block of code, which can be copied."""
    if change.verb in ("add", "run"):
        block = render_markdown(fenced(change.new or "", "python" if change.kind == "code" else "markdown"))
        return Markup('<div class="nbt-md">{}</div>').format(block)
    return macro("cells.diff")([(sign, encodable(text)) for sign, text in change.diff()])


def changed_cells(turn: TurnRecord, draw_buttons: Callable[[ChangedCells], Markup]) -> Fragment | None:
    if (changed := turn.changed_cells) is None:
        return None
    summary, buttons = changed.summary, draw_buttons(changed)
    return Fragment("cells", macro("cells.changed")(summary, buttons)) if summary or buttons else None
