"""`%%agent --once`: showing a turn again in place of paying for it again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from ..agent import new_turns
from ..agent.engine import Engine
from ..agent.text_driver import TextDriver
from ..agent.turn import TurnState
from ..events import Notice
from ..host import current_host
from ..widgets.pages import PAGES

_SHOWN_AGAIN = (
    "This is the earlier reply, and neither the model nor a tool was called. "
    "Variables that the turn set are not restored. To ask again, remove --once."
)
_NOT_COMPARED = "An attached variable has no contents to compare, so --once cannot find this turn again."

#: The turns that cells have shown for each agent. A cell with the same prompt gets the next one.
_shown: WeakKeyDictionary[Engine, WeakSet[TurnState]] = WeakKeyDictionary()


def earlier_or_new(shell: Any, engine: Engine, prompt: str, submit: Callable[[], TurnState]) -> TurnState:
    """Show the turn that has answered this prompt, or else `submit` it. The kernel's thread calls it."""
    if not isinstance(engine.driver, TextDriver):
        raise ValueError("--once does not work with a VoiceAgent.")
    host, asked, cell = current_host(), new_turns.typed(prompt), _cell_id(shell)
    engine.variables.attach(asked, host.namespace)
    digest = engine.digest_of(asked, at_any_cost=True)
    shown = _shown.setdefault(engine, WeakSet())
    alike = _answers(engine, digest)
    own = [turn for turn in alike if cell is not None and turn.cell == cell]
    if turn := next(iter(own[-1:] or [turn for turn in alike if turn not in shown]), None):
        note = new_turns.placeholder().record
        note.add(Notice(_SHOWN_AGAIN))
        for record in (note, turn.record) if engine.settings.show else ():
            host.show(record)
    else:
        if not digest:
            engine.notices.append(_NOT_COMPARED)
        turn = submit()
    shown.add(turn)
    turn.digest, turn.cell = digest, cell
    turn.record.touch()  # So that a session saves those two.
    return turn


def _answers(engine: Engine, digest: str) -> list[TurnState]:
    """Those since the last reset, since later prompts count on what the model remembers."""
    start = max(engine.conversation.resets, default=0)
    return [
        turn
        for turn in engine.turns[start:]
        if digest and turn.digest == digest
        # A prompt may still be under way after --no-wait, and the model may have changed while it was queued.
        if turn.record.status not in ("failed", "cancelled")
        and turn.record.model in ("", engine.driver.model_label)
    ]


def _cell_id(shell: Any) -> str | None:
    """None under a program that runs each cell once. Where a user's cells have no ids, all count as one."""
    kernel = getattr(shell, "kernel", None)
    cell: str | None = (kernel.get_parent() if kernel else {}).get("metadata", {}).get("cellId")
    return cell or ("" if PAGES.has_user else None)
