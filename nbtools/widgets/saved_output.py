"""A view's place in the notebook: the output that displays it, and the form in which that is saved."""

from __future__ import annotations

import time
import uuid
from typing import Any, Generic

from IPython.core.getipython import get_ipython
from markupsafe import Markup

from ..render.fragments import box
from ..render.html.assets import with_style
from ..render.html.bundles import WIDGET
from ..render.html.library_charts import ChartPictures
from ..render.html.renderer import Renderer
from ..render.templating import note_fragment
from ..render.view_kinds import Subject, ViewKind
from ..transcript.conversation import Conversation
from .channel import PictureSender
from .frames import FRAMES, Drawable
from .front_ends import front_end
from .front_ends.jupyter import CellRun
from .pages import PAGES
from .run_log import log_text

#: Seconds of quiet before the board or the chat saves itself again.
SAVE_DELAY = 1.0
#: Seconds between two saved forms of a view that is at work, where the kernel makes those.
SNAPSHOT_INTERVAL = 10.0

#: The number is the version of the saved form.
_SAVED = Markup('<nbt-view data-format="1" data-view="{}">{}</nbt-view>')
_UNFINISHED = "[At work. The result follows here when it has ended.]"


class SavedOutput(Generic[Subject]):
    """Swaps a settled view for plain HTML and text. The frame thread saves; any thread may do the rest.

    A view in a user's box has no output of its own, and leaves its last picture in the widget's state.
    Until a view settles, the page keeps its output up to date: see js/src/saved_output.ts.
    """

    def __init__(
        self, view: Drawable, sender: PictureSender, kind: ViewKind[Subject], *, settled: bool
    ) -> None:
        self._view = view
        self._sender = sender
        self._kind = kind
        self._display_id = uuid.uuid4().hex
        self._displayed = False
        #: The run of the cell that displayed it, and who asked for that.
        self._run: dict[str, str] = {}
        self._charts = ChartPictures()
        #: Whether the page can make the saved form live again, as JupyterLab can.
        self._revives = False
        self._saved: dict[str, Any] | None = None
        #: The number of the picture that was saved last.
        self._saved_number = 0 if settled else None
        #: The request during which that was sent, if nbclient may have discarded it.
        self._saved_during: str | None = None
        #: When the output was last given a picture of work in progress, and its number.
        self._snapshot = 0.0, 0
        self._edition = 0
        self._is_logged = False
        #: Whether a page has said that its notebook lacks the saved form; and that it has the final one.
        self._is_missed = False
        self.is_delivered = False

    @property
    def is_awaited(self) -> bool:
        """Whether the saved form has yet to be sent again."""
        return self._is_missed or self._saved_during is not None

    def display(self, subject: Subject | None, run: CellRun | None) -> None:
        kind, self._run = self._kind, {"run": run["run"], "client": run["client"]} if run else {}
        front, bundle = front_end(), {"text/plain": _UNFINISHED, **self._reference()}
        is_final = False
        if subject is None:
            bundle, is_final = self._saved or bundle, self._saved is not None
        elif front.updates_outputs and (
            (settled := kind.settled(subject)) or kind.ongoing or front.starts_saved
        ):
            # The frame thread may be using the view's own renderer.
            renderer = Renderer(live=False, prompts=kind.prompts)
            renderer.defers_slow_work = kind.ongoing
            saved, is_final = self._saved_form(subject, renderer), settled and not kind.ongoing
            bundle = saved if is_final or front.starts_saved else bundle | saved
        self._send(bundle, update=False)
        self._displayed = front.updates_outputs
        self._revives |= front.starts_saved
        self._snapshot = time.monotonic(), self._sender.number
        if is_final:
            self._saved = bundle
        else:
            self._saved = self._saved_number = None

    def take_report(self, *, revives: bool, stuck: bool, holds: int | None) -> None:
        """`stuck` means that the page has been quiet a while, and still shows a widget.

        A page that can read its notebook says instead which picture's saved form that `holds`.
        """
        if revives and not self._revives and self._saved and WIDGET in self._saved:
            self._saved = self._saved_number = None  # It was saved before any page had answered.
        self._revives |= revives
        lacks = stuck and revives if holds is None else holds != self._sender.number
        self._is_missed |= lacks and self._displayed
        self.is_delivered |= holds is not None and not lacks and not self._kind.ongoing

    def repeat(self) -> None:
        """Send the saved form again, from the calling thread, if it is up to date."""
        if self._saved and self._saved_number == self._sender.number:
            self._send(self._saved, update=True)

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
        """Where no page does it, save a view that is still at work.

        With no user that is as each cell ends, since any may be the last.
        """
        if self._displayed and front_end().starts_saved:
            return self._save_now_and_then(subject, renderer)
        if PAGES.has_user or not self._displayed:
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
        if self._saved_during is None or PAGES.seen:
            return False
        if not flushing:
            FRAMES.draw_at_flush(self._view)
            return False
        during, self._saved_during = self._saved_during, None
        if discarded := during != _current_request():
            self._publish(flushing)
        self._log()
        return discarded

    def _save_now_and_then(self, subject: Subject, renderer: Renderer) -> bool:
        then, number = self._snapshot
        if number == self._sender.number:
            return False
        if time.monotonic() < then + SNAPSHOT_INTERVAL:
            FRAMES.schedule(self._view, then + SNAPSHOT_INTERVAL)
            return False
        self._snapshot, self._saved, self._saved_number = (time.monotonic(), self._sender.number), None, None
        self._send(self._saved_form(subject, renderer.for_saving()), update=True)
        return True

    def _is_time(self, flushing: bool) -> bool:
        """Whether the board or the chat should save itself now.

        The chat is large: on a page it waits for quiet, and where there is none, for a flush.
        """
        large = self._kind.prompts
        if (large and not self._displayed) or (PAGES.seen and not self._revives):
            return False
        if large and not PAGES.seen:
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
        self._saved_during = None if flushing or PAGES.seen else _current_request()
        if self._saved_during is not None:
            FRAMES.draw_at_flush(self._view)
        self._is_missed = False
        if self._saved is None:
            self._sender.send_whole()
            return
        self._send(self._saved, update=True)
        self._log()

    def _log(self) -> None:
        if self._saved and not (
            PAGES.has_stdin or self._kind.ongoing or self._is_logged or self._saved_during
        ):
            self._is_logged = True
            log_text(self._saved["text/plain"])

    def _send(self, bundle: dict[str, Any], *, update: bool) -> None:
        self._edition += 1
        label = {"view": self._sender.view_id, "edition": self._edition, **self._run}
        if WIDGET not in bundle:
            label["picture"] = self._sender.number
        if front_end().keeps_widget:
            bundle = bundle | self._reference()
        send = front_end().update if update else front_end().show
        send(self._sender.widget, bundle, label, self._display_id)

    def _reference(self) -> dict[str, Any]:
        return {WIDGET: {"version_major": 2, "version_minor": 0, "model_id": self._sender.view_id}}

    def _saved_form(self, subject: Subject, renderer: Renderer) -> dict[str, Any]:
        drawn, settled = self._kind.draw(renderer, subject), self._kind.settled(subject)
        if not settled or isinstance(subject, Conversation):
            moment = time.strftime("As of %d %b %Y, %H:%M:%S %Z.")
            drawn = box("view", "nbt", [note_fragment("moment", moment), *(drawn.children or ())])
        view = self._charts.put_in(drawn.to_html(), has_page=PAGES.seen, expects_page=bool(self._run))
        html = _SAVED.format(self._sender.view_id, view)
        text = self._kind.text(subject).encode(errors="replace").decode()
        return {"text/html": str(with_style(html)), "text/plain": text}


def _current_request() -> str:
    publisher = getattr(get_ipython(), "display_pub", None)
    return str(getattr(publisher, "parent_header", {}).get("msg_id"))
