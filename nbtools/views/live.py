"""One live view, from its first picture to its saved form."""

from __future__ import annotations

import math
import time
import uuid
import weakref
from typing import Any, Generic

from IPython.core.getipython import get_ipython
from IPython.display import display
from markupsafe import Markup

from ..transcript.conversation import Conversation
from ..transcript.failures import describe
from .assets import with_style
from .budget import URGENT_MESSAGES, Budget
from .channel import Channel
from .frames import FRAMES
from .renderer import Renderer
from .scenes import Scene, Subject

FRAME_SECONDS = 1 / 30
#: Frames a second once a reply has streamed for a while, when each costs more than the words in it.
REPLY_RATE, REPLY_BURST = 15, 15
#: Bytes a second for one view. Words and bars never come near it; tables and figures slow down to it.
BYTE_RATE, BYTE_BURST = 150_000, 150_000
#: Seconds of quiet before the board or the chat saves itself again.
SAVE_DELAY = 1.0

WIDGET = "application/vnd.jupyter.widget-view+json"
#: The number is the version of the saved form.
_SAVED = Markup('<nbt-view data-format="1" data-view="{}">{}</nbt-view>')
_UNFINISHED = "This view was still live when the notebook was saved. Run the cell again to see it."


class LiveView(Generic[Subject]):
    """Keeps a widget, and the outputs that display it, in step with a record.

    The frame thread draws. Other threads only leave it a request and wake it.
    """

    #: Whether a page has ever answered a view in this kernel.
    page_seen = False

    def __init__(self, subject: Subject, scene: Scene[Subject], *, own_layout: bool) -> None:
        self._scene = scene
        self._subject = weakref.ref(subject)
        #: The subject, for as long as the view must keep it alive.
        self._held: Subject | None = subject
        self._renderer = Renderer(live=True, prompts=scene.prompts)
        self._display_id = uuid.uuid4().hex
        self._displayed = False
        self._bytes = Budget(BYTE_RATE, BYTE_BURST)
        self._reply_frames = Budget(REPLY_RATE, REPLY_BURST)
        self._next_frame = 0.0
        self._changed_at = 0.0
        self._dirty = True
        self._wants_whole = False
        self._on_page = True
        #: Whether the page can bring the saved form back to life, as JupyterLab can.
        self._revives = False
        self._saved: dict[str, Any] | None = None
        self._saved_number: int | None = None
        #: The request during which the frame thread saved it, where that may have gone unheard.
        self._saved_during: str | None = None

        URGENT_MESSAGES.wait()
        URGENT_MESSAGES.spend(3)
        subject.watch(self._wake)
        settled = scene.settled(subject)
        self.widget = Channel(scene.draw(self._renderer, subject), self._display, own_layout=own_layout)
        self.widget.on_msg(self._receive)
        if settled:
            self._saved_number = 0
        self._schedule()

    def _display(self) -> None:
        subject, scene = self._subject(), self._scene
        bundle: dict[str, Any] = {"text/plain": _UNFINISHED, WIDGET: self._reference()}
        if subject is None:
            bundle = self._saved or bundle
        elif scene.ongoing or scene.settled(subject):
            # The frame thread may be using the view's own renderer.
            saved = self._saved_form(subject, Renderer(live=False, prompts=scene.prompts))
            bundle = {**bundle, **saved} if scene.ongoing else saved
        display(bundle, raw=True, display_id=self._display_id)  # type: ignore[no-untyped-call]
        self._displayed = True
        if WIDGET in bundle:
            self._saved = self._saved_number = None
            self._wake()
        else:
            self._saved = bundle

    def _reference(self) -> dict[str, Any]:
        return {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}

    def _wake(self) -> None:
        if not self._dirty:
            self._dirty = True
            self._held = self._subject()
            self._schedule()

    def _schedule(self) -> None:
        FRAMES.owe(self)
        FRAMES.schedule(self, self._next_frame)

    def _receive(self, _: object, message: dict[str, Any], buffers: object) -> None:
        LiveView.page_seen = True
        match message:
            case {"has": int(number), "shown": bool(shown), "revives": bool(revives), "stuck": bool(stuck)}:
                self._on_page = shown
                self._wants_whole |= number != self.widget._latest[0]
                self._revives |= revives
                if stuck and revives and self._displayed:
                    self._saved = self._saved_number = None
            case {"record": int(number), "action": str(action), "id": str(receipt)}:
                self._renderer.press(number, action)
                self.widget.send({"receipt": receipt, "error": ""})
            case {"call": int(number), "table": str(command)}:
                self._next_frame = 0.0
                self._renderer.move_table(number, command)
            case {"prompt": str(prompt), "id": str(receipt)}:
                self.widget.send({"receipt": receipt, "error": self._send(prompt)})
        if self._subject() is None:
            self.widget.send({"gone": True})
        self._wake()

    def _send(self, prompt: str) -> str:
        conversation = self._subject()
        if not isinstance(conversation, Conversation):
            return "This agent no longer exists. Run the cell again."
        try:
            conversation.send(prompt)
        except Exception as error:
            return describe(error)
        return ""

    def draw(self, *, flushing: bool) -> int:
        self._dirty = False
        whole, self._wants_whole = self._wants_whole, False
        subject = self._subject()
        if self.widget.comm is None:
            if subject is not None:
                subject.unwatch(self._wake)
            self._held = None
            return 0
        if subject is None:
            return bool(self.widget._update(self.widget._latest[1], whole=whole)) + self._save_again(flushing)

        started = time.monotonic()
        settled = self._scene.settled(subject)
        picture = self._scene.draw(self._renderer, subject)
        size = self.widget._update(picture, whole=whole)
        if size:
            self._bytes.spend(size)
            self._reply_frames.spend(picture.refresh == math.inf)
            self._next_frame = max(started + FRAME_SECONDS, self._bytes.ready, self._reply_frames.ready)
            self._changed_at = started
        if picture.refresh != math.inf:
            FRAMES.schedule(self, max(started + picture.refresh, self._next_frame))
        elif settled:
            if not self._dirty and not (self._scene.prompts and self._on_page):
                self._held = None
            return bool(size) + (self._save(subject, flushing) or self._save_again(flushing))
        return bool(size)

    def _save(self, subject: Subject, flushing: bool) -> int:
        """Leave the settled picture where the notebook will keep it. Returns the number of messages."""
        number, scene = self.widget._latest[0], self._scene
        if number == self._saved_number or (scene.prompts and not self._displayed):
            return 0
        if scene.ongoing:
            if not self._revives and (LiveView.page_seen or scene.prompts):
                return 0
            due = self._changed_at + SAVE_DELAY
            if time.monotonic() < due and (scene.prompts or not flushing):
                FRAMES.schedule(self, due)
                if not scene.prompts:
                    FRAMES.owe(self)
                return 0
        self._saved_number = number
        if self._displayed:
            saved = self._saved_form(subject, self._renderer.for_saving())
            if scene.ongoing and not self._revives:
                saved[WIDGET] = self._reference()
            if saved == self._saved:
                return 0
            self._saved = saved
        return self._publish(flushing)

    def _publish(self, flushing: bool) -> int:
        # nbclient discards what comes between two cells, so with no page the next wait sends it again.
        self._saved_during = None if flushing or LiveView.page_seen else _current_request()
        if self._saved_during is not None:
            FRAMES.owe(self)
        if self._saved is None:
            self.widget.send_state("_picture")
        else:
            display(self._saved, raw=True, display_id=self._display_id, update=True)  # type: ignore[no-untyped-call]
        return 1

    def _save_again(self, flushing: bool) -> int:
        if self._saved_during is None or LiveView.page_seen:
            return 0
        if not flushing:
            FRAMES.owe(self)
            return 0
        during, self._saved_during = self._saved_during, None
        return 0 if during == _current_request() else self._publish(flushing)

    def _saved_form(self, subject: Subject, renderer: Renderer) -> dict[str, Any]:
        html = with_style(_SAVED.format(self.widget._view_id, self._scene.draw(renderer, subject).to_html()))
        return {
            "text/html": str(html),
            "text/plain": self._scene.text(subject).encode(errors="replace").decode(),
        }


def _current_request() -> str:
    shell = get_ipython()
    return str(getattr(getattr(shell, "display_pub", None), "parent_header", {}).get("msg_id"))
