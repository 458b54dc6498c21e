"""A view's place in the notebook: the output that displays it, and the form in which that is saved."""

from __future__ import annotations

import time
import uuid
from typing import Any, Generic

from IPython.core.getipython import get_ipython
from IPython.display import display
from markupsafe import Markup

from ..render.html.assets import with_style
from ..render.html.bundles import WIDGET
from ..render.html.library_charts import ChartPictures
from ..render.html.renderer import Renderer
from ..render.html.view_kinds import Subject, ViewKind
from .channel import PictureSender
from .frames import FRAMES, Drawable

#: Seconds of quiet before the board or the chat saves itself again.
SAVE_DELAY = 1.0

#: The number is the version of the saved form.
_SAVED = Markup('<nbt-view data-format="1" data-view="{}">{}</nbt-view>')
_UNFINISHED = "This view was still live when the notebook was saved. Run the cell again to see it."


class SavedOutput(Generic[Subject]):
    """Swaps a settled view for plain HTML and text. The frame thread saves; any thread may do the rest.

    A view in a user's box has no output of its own, and leaves its last picture in the widget's state.
    """

    def __init__(
        self, view: Drawable, sender: PictureSender, kind: ViewKind[Subject], *, settled: bool
    ) -> None:
        self._view = view
        self._sender = sender
        self._kind = kind
        self._display_id = uuid.uuid4().hex
        self._displayed = False
        self._charts = ChartPictures()
        #: Whether the page can make the saved form live again, as JupyterLab can.
        self._revives = False
        self._saved: dict[str, Any] | None = None
        #: The number of the picture that was saved last.
        self._saved_number = 0 if settled else None
        #: The request during which that was sent, if nbclient may have discarded it.
        self._saved_during: str | None = None

    def display(self, subject: Subject | None) -> None:
        kind = self._kind
        bundle = {"text/plain": _UNFINISHED, **self._reference()}
        if subject is None:
            bundle = self._saved or bundle
        elif kind.ongoing or kind.settled(subject):
            # The frame thread may be using the view's own renderer.
            renderer = Renderer(live=False, prompts=kind.prompts)
            renderer.hurried = kind.ongoing
            saved = self._saved_form(subject, renderer)
            bundle = bundle | saved if kind.ongoing else saved
        display(bundle, raw=True, display_id=self._display_id)  # type: ignore[no-untyped-call]
        self._displayed = True
        if WIDGET in bundle:
            self._saved = self._saved_number = None
        else:
            self._saved = bundle

    def take_report(self, *, revives: bool, stuck: bool) -> None:
        """Take a page's report. `stuck` means that it has been quiet a while, and still shows a widget."""
        self._revives |= revives
        if stuck and revives and self._displayed:
            self._saved = self._saved_number = None

    def take_picture(self, chart: str, png: str) -> None:
        """Take the page's picture of a chart, which stands in for it in the saved form."""
        self._charts.take(chart, png, self._sender.picture.to_html())
        self._saved_number = None

    def save(self, subject: Subject, renderer: Renderer, *, flushing: bool) -> bool:
        """Leave the settled picture where the notebook will keep it. Returns whether that took a message."""
        number = self._sender.number
        if number == self._saved_number or (self._kind.ongoing and not self._is_time(flushing)):
            return self.save_again(flushing=flushing)
        self._saved_number = number
        if self._displayed:
            saved = self._saved_form(subject, renderer.for_saving())
            if self._kind.ongoing and not self._revives:
                saved |= self._reference()
            if saved == self._saved:
                return self.save_again(flushing=flushing)
            self._saved = saved
        self._publish(flushing)
        return True

    def save_again(self, *, flushing: bool) -> bool:
        """nbclient discards what comes between two cells, so where there is no page a flush repeats it."""
        if self._saved_during is None or PictureSender.page_seen:
            return False
        if not flushing:
            FRAMES.draw_at_flush(self._view)
            return False
        during, self._saved_during = self._saved_during, None
        if discarded := during != _current_request():
            self._publish(flushing)
        return discarded

    def _is_time(self, flushing: bool) -> bool:
        """Whether the board or the chat should save itself now.

        The chat is large: on a page it waits for quiet, and where there is none, for a flush.
        """
        large = self._kind.prompts
        if (large and not self._displayed) or (PictureSender.page_seen and not self._revives):
            return False
        if large and not PictureSender.page_seen:
            if not flushing:
                FRAMES.draw_at_flush(self._view)
            return flushing
        due = self._sender.changed_at + SAVE_DELAY
        if time.monotonic() >= due or (flushing and not large):
            return True
        FRAMES.schedule(self._view, due)
        if not large:
            FRAMES.draw_at_flush(self._view)
        return False

    def _publish(self, flushing: bool) -> None:
        self._saved_during = None if flushing or PictureSender.page_seen else _current_request()
        if self._saved_during is not None:
            FRAMES.draw_at_flush(self._view)
        if self._saved is None:
            self._sender.send_whole()
        else:
            display(self._saved, raw=True, display_id=self._display_id, update=True)  # type: ignore[no-untyped-call]

    def _reference(self) -> dict[str, Any]:
        return {WIDGET: {"version_major": 2, "version_minor": 0, "model_id": self._sender.view_id}}

    def _saved_form(self, subject: Subject, renderer: Renderer) -> dict[str, Any]:
        view = self._charts.put_in(
            self._kind.draw(renderer, subject).to_html(), has_page=PictureSender.page_seen
        )
        html = _SAVED.format(self._sender.view_id, view)
        text = self._kind.text(subject).encode(errors="replace").decode()
        return {"text/html": str(with_style(html)), "text/plain": text}


def _current_request() -> str:
    publisher = getattr(get_ipython(), "display_pub", None)
    return str(getattr(publisher, "parent_header", {}).get("msg_id"))
