"""A notebook's cells for a model, or the kernel's history where the cells are out of reach."""

from __future__ import annotations

from typing import Any

from ..host import Cell, Placement
from .code_blocks import fenced
from .summary import clip_middle, summarise

MAX_CELLS = 300
_SOURCE, _OUTPUT = 3_000, 500
_NO_ACCESS = "This front end gives no access to the notebook's cells"
_IN_CARD = "The code is in this call's card, where it can be copied."

PLACEMENTS: dict[Placement, str] = {
    "added": "The cell was added below this conversation's cell. It has not been run.",
    "next input": f"{_NO_ACCESS}, so the code is offered as the next input when the running cell ends.",
    "impossible": f"{_NO_ACCESS}, so no cell was added. {_IN_CARD}",
}


def cells_text(cells: list[Cell]) -> str:
    """Nearest first, so that a budget cuts off the cells that matter least."""
    here = next(
        (cell.number for cell in cells if cell.is_own), max((cell.number for cell in cells), default=0)
    )
    parts = [f"The notebook's cells, nearest first. This conversation is at cell {here}."]
    for cell in sorted(cells, key=lambda cell: (abs(cell.number - here), cell.number)):
        if cell.source.strip() and not cell.is_own:
            count = cell.execution_count
            state = "" if cell.kind != "code" else f", run as In[{count}]" if count else ", not run"
            language = "python" if cell.kind == "code" else ""
            parts.append(
                _entry(f"Cell {cell.number} ({cell.kind}{state})", cell.source, language, cell.output)
            )
    return "\n\n".join(parts if len(parts) > 1 else [*parts, "No other cell has anything in it."])


def history_text(shell: Any) -> str:
    if shell is None:
        return "This is no notebook, so there are no cells."
    history = shell.history_manager
    parts = [
        f"{_NO_ACCESS}. This is the kernel's history instead, newest first: code that was run, which may "
        "have been changed or deleted since."
    ]
    for count, source in reversed(list(enumerate(history.input_hist_raw))[-MAX_CELLS:]):
        if source.strip():
            output = summarise(history.output_hist[count], _OUTPUT) if count in history.output_hist else ""
            parts.append(_entry(f"In[{count}]", source, "python", output))
    return "\n\n".join(parts)


def _entry(title: str, source: str, language: str, output: str) -> str:
    entry = f"{title}:\n{fenced(clip_middle(source, _SOURCE), language)}"
    return f"{entry}\nOutput:\n{fenced(clip_middle(output, _OUTPUT))}" if output.strip() else entry
