"""One live view: when it is drawn, and what it does with the messages of its pages."""

from __future__ import annotations

import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, Generic

from ..patches import control_channel
from ..patches.switch_interval import shorten_switch_interval
from ..render.html.renderer import Renderer
from ..render.rate_limits import URGENT_MESSAGES, RateLimit
from ..render.view_kinds import Subject, ViewKind
from ..transcript.call import Call
from ..transcript.watched import Watched
from .channel import PictureSender, PlainViewWidget, ViewWidget, retire
from .clicks import Clicks
from .displayed import DISPLAYED
from .frames import FRAMES
from .front_ends import front_end
from .home import Home
from .pages import PAGES
from .saved_output import SavedOutput

#: Frames a second. A few may come closer together, so that an update seldom waits for its frame.
FRAME_RATE, FRAME_BURST = 50, 2
#: Seconds after a call's end in which nothing is drawn, since that would delay the turn that it wakes.
WAKE_SECONDS = 0.008
#: Frames a second once a reply has streamed for a while, since a message's header outweighs a few words.
REPLY_RATE, REPLY_BURST = 15, 15
#: Bytes a second for one view. Only figures and fast logs reach it, and are then drawn less often.
BYTE_RATE = 500_000
#: Seconds after which a view that no page has answered is sent again, to a window that was still loading.
INTRODUCTIONS = 3.0, 10.0

_views: list[weakref.ref[LiveView[Any]]] = []


def live_views() -> list[LiveView[Any]]:
    return [view for reference in _views.copy() if (view := reference())]


class LiveView(Generic[Subject]):
    """Keeps a widget in step with a record.

    The frame thread draws. Other threads only leave it a request and wake it.
    """

    def __init__(
        self,
        subject: Subject,
        kind: ViewKind[Subject],
        *,
        own_layout: bool,
        make_widget: Callable[..., ViewWidget] = ViewWidget,
    ) -> None:
        self._kind = kind
        self._subject = weakref.ref(subject)
        #: The subject, for as long as the view must keep it alive.
        self._held: Subject | None = subject
        self._renderer = Renderer(live=True, prompts=kind.prompts)
        self._bytes = RateLimit(BYTE_RATE, burst=BYTE_RATE)
        self._frames = RateLimit(FRAME_RATE, FRAME_BURST)
        self._reply_frames = RateLimit(REPLY_RATE, REPLY_BURST)
        self._next_frame = 0.0
        self._dirty = True
        self._wants_whole = False
        self._on_page = True
        self._is_displayed = False
        self._introductions: list[float] = []
        self._place = Home()
        self._receiving = threading.Lock()
        #: For each page, the number of its last message.
        self._received: dict[str, int] = {}
        #: The pictures of charts that pages have sent, for the frame thread.
        self._pictures: deque[tuple[str, str]] = deque()

        URGENT_MESSAGES.wait()
        URGENT_MESSAGES.spend(3)
        subject.watch(self.wake)
        settled = kind.settled(subject)
        self._renderer.defers_slow_work = True
        picture = kind.draw(self._renderer, subject)
        self._sender = PictureSender(picture, self, make_widget if own_layout else PlainViewWidget)
        self.id, self.widget = self._sender.view_id, self._sender.widget
        self._made_in = front_end().cell_run()
        self._clicks = Clicks(self._renderer, self.widget, self._subject, self._draw_now)
        self.widget.on_msg(self._receive_on_comm)
        self._output = SavedOutput(self, self._sender, kind, settled=settled)
        _views.append(weakref.ref(self, _views.remove))
        self._listen()
        self._schedule()
        if own_layout:  # The user places it, or never does. It is freed with the cell that made it.
            DISPLAYED.add(self)

    @property
    def subject(self) -> Subject | None:
        return self._subject()

    @property
    def is_finished(self) -> bool:
        """Whether it has settled for good."""
        subject = self._subject()
        return subject is None or (not self._kind.ongoing and self._kind.settled(subject))

    @property
    def is_abandoned(self) -> bool:
        """Whether what it shows no longer exists, and no page needs it."""
        is_seen = PAGES.seen and self._on_page
        return self._subject() is None and not is_seen and not self._output.is_awaited and self.home() is None

    def home(self) -> object:
        """Where the output belongs, until a page has its final form. Only a page reads it."""
        return self._place.known if self._place.known and not self._output.is_delivered else None

    def retire(self) -> None:
        retire(self.widget)
        self.wake()

    def resume(self) -> None:
        if (subject := self._subject()) is not None:
            subject.unwatch(self.wake)
            subject.watch(self.wake)
        self._place = Home()
        self._listen()
        self.wake()

    def display(self) -> None:
        run = front_end().cell_run()
        if run != self._made_in and not front_end().restores_widgets:
            self.introduce()
        self._output.display(self._subject(), run)
        self._is_displayed = True
        if not front_end().restores_widgets and not self._received:
            self._introductions = [time.monotonic() + delay for delay in INTRODUCTIONS]
        if run and front_end().has_document:
            self._place.displayed_in(run)
        DISPLAYED.add(self)
        self.wake()

    def offers(self, record: Watched) -> bool:
        """Whether it is somewhere in the notebook, and shows that record's buttons."""
        is_placed = self._is_displayed or self.widget._is_in_box
        button = f'data-record="{record.number}"'
        return is_placed and self.widget.comm is not None and button in self._sender.picture.to_html()

    def introduce(self) -> None:
        self._sender.introduce()

    def _listen(self) -> None:
        control_channel.listen(self.id, lambda message, _: self._receive_on_control_channel(message))

    def wake(self) -> None:
        if not self._dirty:
            self._dirty = True
            self._held = self._subject()
            self._schedule()

    def _schedule(self) -> None:
        FRAMES.draw_at_flush(self)
        FRAMES.schedule(self, max(self._next_frame, time.monotonic(), Call.last_ending + WAKE_SECONDS))

    def _draw_now(self) -> None:
        self._next_frame = 0.0
        FRAMES.draw_next(self)

    def _receive_on_control_channel(self, message: dict[str, Any]) -> None:
        PAGES.has_control_channel = True
        self._take(message)
        self._clicks.start()

    def _receive_on_comm(self, _: object, message: dict[str, Any], buffers: object) -> None:
        self._take(message)
        self._clicks.finish(message)
        if self._subject() is None:
            self.widget.send({"gone": True})
        if front_end().loses_frames:
            FRAMES.flush()
            if message.get("has") != self._sender.number:
                self._sender.send_whole()
                if "has" in message:
                    self._output.repeat()

    def _take(self, message: dict[str, Any]) -> None:
        """Of the two copies of a message, only the first counts."""
        PAGES.seen = True
        with self._receiving:
            if serial := message.get("serial"):
                page, number = serial
                if number <= self._received.get(page, 0):
                    return
                self._received[page] = number
            match message:
                case {"has": int()}:
                    self._take_report(message)
                case {"hello": True}:
                    front_end().hear_hello()
                case {"figure": str(chart), "png": str(png)}:
                    self._pictures.append((chart, png))
                case _:
                    shorten_switch_interval()  # The frame thread restores it.
                    PAGES.active = message.get("client")
                    self._clicks.take(message)
        self.wake()

    def _take_report(self, report: dict[str, Any]) -> None:
        # A chat keeps its agent for as long as it is in the notebook, in sight or not.
        self._on_page = report["shown"] or (self._kind.prompts and "home" in report)
        PAGES.reach_document = PAGES.reach_document or report.get("document")
        self._place.take_report(report)
        is_behind = report["has"] != self._sender.number
        # When a page first shows a view, the patches that it lacks are still on their way.
        self._wants_whole |= is_behind and not report.get("greeting")
        holds = None if is_behind else report.get("holds")
        revives = report["revives"] or "holds" in report
        self._output.take_report(revives=revives, stuck=report["stuck"], holds=holds)

    def _introduce_if_unanswered(self) -> None:
        if self._introductions and not self._received and time.monotonic() >= self._introductions[0]:
            del self._introductions[0]
            self.introduce()
        if self._introductions and not self._received:
            FRAMES.schedule(self, self._introductions[0])

    def _offer_to_other_pages(self) -> None:
        if (due := self._place.unclaimed_at) is None:
            return
        if time.monotonic() < due:
            FRAMES.schedule(self, due)
        else:
            self._place.unclaimed_at = None
            self.widget.send({"home": self.home()})

    def draw(self, *, flushing: bool) -> int:
        self._dirty = False
        whole, self._wants_whole = self._wants_whole, False
        subject = self._subject()
        if self.widget.comm is None:
            if subject is not None:
                subject.unwatch(self.wake)
            control_channel.stop_listening(self.id)
            self._held = None
            return 0
        self._offer_to_other_pages()
        self._introduce_if_unanswered()
        while self._pictures:
            self._output.take_picture(*self._pictures.popleft())
        if subject is None:
            size = self._sender.send_whole() if whole else 0
            return bool(size) + self._output.save_again(flushing=flushing)

        started = time.monotonic()
        settled = self._kind.settled(subject)
        self._renderer.defers_slow_work = not flushing
        picture = self._kind.draw(self._renderer, subject)
        size = self._sender.send(picture, whole=whole)
        if size:
            self._bytes.spend(min(size, BYTE_RATE / 2))
            self._reply_frames.spend(picture.refresh == math.inf)
            self._frames.spend()
            self._next_frame = max(self._frames.ready, self._bytes.ready, self._reply_frames.ready)
        if picture.refresh != math.inf and settled and size:  # Only a table's summaries are left to do.
            FRAMES.draw_at_flush(self)
            FRAMES.draw_next(self)
        elif picture.refresh != math.inf:
            if settled:
                FRAMES.draw_at_flush(self)
            FRAMES.schedule(self, max(started + picture.refresh, self._next_frame))
        elif settled:
            if not self._dirty and not (self._kind.prompts and self._on_page):
                self._held = None
            return bool(size) + self._output.save(subject, self._renderer, flushing=flushing)
        return bool(size) + self._output.save_unfinished(subject, self._renderer, flushing=flushing)
