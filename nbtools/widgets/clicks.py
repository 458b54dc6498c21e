"""What the user does in a view. The other side is js/src/link.ts.

A page sends each message twice. The copy on the control channel passes a busy cell, and starts the work on a
thread. The copy on the widget's comm waits its turn among the cells, so it finishes the work before a later
cell runs, and calls the user's observers on the kernel's loop. Where there is no control channel it does all.
"""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakSet

from ..render.html.library_charts import plotly_script
from ..render.html.renderer import Renderer
from ..render.tables.exploration import Exploration, exploration_of
from ..transcript.conversation import Conversation
from ..transcript.failures import describe
from ..transcript.turn import TurnRecord
from .channel import ViewWidget
from .document import offer_as_next_input
from .download import send_csv
from .front_ends import front_end

if TYPE_CHECKING:
    from ..labels.review_state import ReviewState

#: Seconds that the kernel waits for a button's work, which may itself be waiting for the kernel's loop.
_PRESS_PATIENCE = 1.0

logger = logging.getLogger(__name__)
_explored: WeakSet[Exploration] = WeakSet()


def commit_clicks() -> None:
    """Let the cell that begins see every click so far in `filtered` and `selected`."""
    for exploration in list(_explored):
        exploration.commit()


class _Jobs:
    """Jobs that run in order, on whichever thread comes to them first."""

    def __init__(self) -> None:
        self.jobs: deque[Callable[[], object]] = deque()
        self._lock = threading.Lock()

    def start(self) -> None:
        # An empty context, so that what a callback prints is not taken for a reply on the control channel.
        threading.Thread(target=Context().run, args=[self.finish], name="nbtools-clicks", daemon=True).start()

    def finish(self, timeout: float = -1) -> None:
        if self._lock.acquire(timeout=timeout):
            try:
                while self.jobs:
                    self._run(self.jobs.popleft())
            finally:
                self._lock.release()

    def _run(self, job: Callable[[], object]) -> None:
        try:
            job()
        except Exception:
            logger.exception("A click could not be carried out.")


class Clicks:
    """The control thread and the kernel's thread call it. A slow sort does not hold up Cancel."""

    def __init__(
        self,
        renderer: Renderer,
        widget: ViewWidget,
        subject: Callable[[], object],
        redraw: Callable[[], None],
    ) -> None:
        self._renderer, self._widget, self._subject, self._redraw = renderer, widget, subject, redraw
        self._presses, self._commands = _Jobs(), _Jobs()

    def take(self, message: dict[str, Any]) -> None:
        """Queue the work of the copy that came first."""
        match message:
            case {"record": int(number), "action": str(action)}:
                self._presses.jobs.append(partial(self._renderer.press, number, action))
            case {"prompt": str(prompt), "id": str(receipt)}:
                self._presses.jobs.append(
                    partial(self._send_prompt, prompt, receipt, bool(message.get("now")))
                )
            case {"library": "plotly"}:
                self._presses.jobs.append(lambda: self._widget.send({"plotly": plotly_script()}))
            case {"call": int(number), "table": str()}:
                self._commands.jobs.append(partial(self._explore, number, message))
            case {"review": int(place), "key": str(key), "text": str(text), "next": int(to), "by": str(by)}:
                self._commands.jobs.append(partial(self._review, place, key, text, to, by))
            case {"next_input": str(source)}:
                offer_as_next_input(source)

    def start(self) -> None:
        """After the control channel's copy."""
        for queue in (self._presses, self._commands):
            if queue.jobs and front_end().passes_cells:
                queue.start()
            elif queue.jobs:  # A marimo cell has let it through while it waits, on its own thread.
                queue.finish()

    def finish(self, message: dict[str, Any]) -> None:
        """After the comm's copy."""
        match message:
            case {"record": int(), "id": str(receipt)}:
                self._presses.finish(_PRESS_PATIENCE)
                self._widget.send({"receipt": receipt, "error": ""})
            case {"prompt": str()} | {"library": str()}:
                self._presses.finish(_PRESS_PATIENCE)
            case {"call": int(number), "table": str()}:
                self._commands.finish()
                changed = False
                if record := self._renderer.table_record(number):
                    changed = exploration_of(record).commit()
                    exploration_of(record).tell_listeners()
                if not front_end().passes_cells:
                    self._widget.send({"explored": changed})
            case {"review": int()}:
                self._commands.finish()
                if not front_end().passes_cells:
                    self._widget.send({"explored": False})

    def _explore(self, number: int, message: dict[str, Any]) -> None:
        record, slot = self._renderer.table_record(number), str(message.get("slot", "rows"))
        if message["table"] == "download":
            send_csv(record, slot, message["id"], self._widget, selected=message.get("text") == "selected")
        elif record:
            _explored.add(exploration := exploration_of(record))
            exploration.command(record, slot, message["table"], str(message.get("text", "")))
            self._redraw()

    def _review(self, *key: Any) -> None:
        cast("ReviewState", self._subject()).press(*key)
        self._redraw()

    def _send_prompt(self, prompt: str, receipt: str, now: bool) -> None:
        error = ""
        try:
            subject = self._subject()
            turns = list(subject.thread()) if isinstance(subject, TurnRecord) else []
            if isinstance(subject, Conversation):
                (subject.steer if now else subject.send)(prompt)
            elif steer := next((turn.steer for turn in reversed(turns) if turn.steer), None):
                steer(prompt)
            else:
                error = "This agent no longer exists. Run the cell again."
        except Exception as refusal:
            error = describe(refusal)
        self._widget.send({"receipt": receipt, "error": error})
