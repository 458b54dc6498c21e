"""A view's place in the notebook: the output that displays it, and the form in which that is saved."""

from __future__ import annotations

import time
import uuid
from typing import Any, Generic

from IPython.core.getipython import get_ipython
from IPython.display import display
from markupsafe import Markup

from ..render.fragments import box
from ..render.html.assets import with_style
from ..render.html.bundles import WIDGET
from ..render.html.library_charts import ChartPictures
from ..render.html.renderer import Renderer
from ..render.html.templating import note_fragment
from ..render.html.view_kinds import Subject, ViewKind
from ..transcript.conversation import Conversation
from .channel import PictureSender
from .frames import FRAMES, Drawable
from .run_log import log_text

#: Seconds of quiet before the board or the chat saves itself again.
SAVE_DELAY = 1.0

#: The number is the version of the saved form.
_SAVED = Markup('<nbt-view data-format="1" data-view="{}">{}</nbt-view>')
_UNFINISHED = "[At work. The result follows here when it has ended.]"


class SavedOutput(Generic[Subject]):
    """Swaps a settled view for plain HTML and text. The frame thread saves; any thread may do the rest.

    A view in a user's box has no output of its own, and leaves its last picture in the widget's state.
    Until a view settles, the page keeps its output up to date: see js/src/saved_output.ts.
    """

    #: False while cells come from a program, such as nbclient.
    has_user = True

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
        self._edition = 0
        self._is_logged = False
        #: Whether a page has said that its notebook lacks the saved form; and that it has the final one.
        self._is_missed = False
        self.is_delivered = False

    @property
    def is_awaited(self) -> bool:
        """Whether the saved form has yet to be sent again."""
        return self._is_missed or self._saved_during is not None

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
        self._send(bundle, update=False)
        self._displayed = True
        if WIDGET in bundle:
            self._saved = self._saved_number = None
        else:
            self._saved = bundle

    def take_report(self, *, revives: bool, stuck: bool, holds: int | None) -> None:
        """`stuck` means that the page has been quiet a while, and still shows a widget.

        A page that can read its notebook says instead which picture's saved form that `holds`.
        """
        self._revives |= revives
        lacks = stuck and revives if holds is None else holds != self._sender.number
        self._is_missed |= lacks and self._displayed
        self.is_delivered |= holds is not None and not lacks and not self._kind.ongoing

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
                self._sender.widget.send({"kept": number})
                self.save_again(flushing=flushing)
                return True
            self._saved = saved
        self._publish(flushing)
        return True

    def save_unfinished(self, subject: Subject, renderer: Renderer, *, flushing: bool) -> bool:
        """With no page to do it, save a view that is still at work as each cell ends. Any may be the last."""
        if self.has_user or PictureSender.page_seen or not self._displayed:
            return False
        FRAMES.draw_at_flush(self._view)
        if flushing:
            self._saved = self._saved_number = None
            self._send(self._saved_form(subject, renderer.for_saving()) | self._reference(), update=True)
            self._sender.send_whole()
        return flushing

    def save_again(self, *, flushing: bool) -> bool:
        """nbclient discards what comes between two cells, so where there is no page a flush repeats it."""
        if self._is_missed and self._saved and self._saved_number == self._sender.number:
            self._publish(flushing)
            return True
        if self._saved_during is None or PictureSender.page_seen:
            return False
        if not flushing:
            FRAMES.draw_at_flush(self._view)
            return False
        during, self._saved_during = self._saved_during, None
        if discarded := during != _current_request():
            self._publish(flushing)
        self._log()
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
        self._is_missed = False
        if self._saved is None:
            self._sender.send_whole()
            return
        self._send(self._saved, update=True)
        self._log()

    def _log(self) -> None:
        if self._saved and not (self.has_user or self._kind.ongoing or self._is_logged or self._saved_during):
            self._is_logged = True
            log_text(self._saved["text/plain"])

    def _send(self, bundle: dict[str, Any], *, update: bool) -> None:
        self._edition += 1
        label = {"view": self._sender.view_id, "edition": self._edition}
        if WIDGET not in bundle:
            label["picture"] = self._sender.number
        display(bundle, raw=True, metadata={"nbtools": label}, display_id=self._display_id, update=update)  # type: ignore[no-untyped-call]

    def _reference(self) -> dict[str, Any]:
        return {WIDGET: {"version_major": 2, "version_minor": 0, "model_id": self._sender.view_id}}

    def _saved_form(self, subject: Subject, renderer: Renderer) -> dict[str, Any]:
        drawn, settled = self._kind.draw(renderer, subject), self._kind.settled(subject)
        if not settled or isinstance(subject, Conversation):
            moment = time.strftime("As of %d %b %Y, %H:%M:%S %Z.")
            drawn = box("view", "nbt", [note_fragment("moment", moment), *(drawn.children or ())])
        view = self._charts.put_in(drawn.to_html(), has_page=PictureSender.page_seen)
        html = _SAVED.format(self._sender.view_id, view)
        text = self._kind.text(subject).encode(errors="replace").decode()
        return {"text/html": str(with_style(html)), "text/plain": text}


def _current_request() -> str:
    publisher = getattr(get_ipython(), "display_pub", None)
    return str(getattr(publisher, "parent_header", {}).get("msg_id"))
