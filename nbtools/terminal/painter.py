"""The one thread that draws in a terminal."""

from __future__ import annotations

import atexit
import logging
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from contextvars import Context

from ..render.turn_parts import Note
from ..transcript.call import Call
from ..transcript.failures import describe
from ..transcript.turn import TurnRecord
from .feed import CallEnded, CallRunning, Feed, FeedEntry
from .screen import Screen, StandardOutput

logger = logging.getLogger("nbtools")

_FRAME = 0.08
#: Seconds between the lines that tell a pipe how far a call has come.
REPORT_EVERY = 10.0
#: Seconds that the last frame gets at exit, in case nobody reads the pipe.
_LAST_FRAME = 5.0
_FOOTER_LINES = 16


class Painter:
    """Samples the records that it follows, and sleeps while none changes. Any thread may use it."""

    def __init__(self) -> None:
        self.screen: Screen = StandardOutput()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._new: deque[TurnRecord | Call] = deque()
        self._flushes: set[futures.Future[None]] = set()
        self._changed, self._urgent = threading.Event(), threading.Event()
        self._pauses: deque[tuple[futures.Future[None], futures.Future[None]]] = deque()
        self._exiting: futures.Future[None] = futures.Future()
        #: Whether the last entry was a call's one line; None before the first entry.
        self._listing: bool | None = None

    def follow(self, record: TurnRecord | Call) -> None:
        self._new.append(record)
        with self._lock:
            if self._thread is None:
                self._thread = threading.Thread(
                    target=Context().run, args=[self._run], name="nbtools-terminal", daemon=True
                )
                self._thread.start()
                atexit.register(self._exit)
        self._wake()

    def flush(self) -> futures.Future[None]:
        """Resolves once all that has happened so far is written."""
        done: futures.Future[None] = futures.Future()
        self._flushes.add(done)
        if self._is_drawing() and self._thread is not threading.current_thread():
            self._wake(urgent=True)
        else:
            self._resolve([done])
        return done

    def pause(self, until: futures.Future[None]) -> futures.Future[None]:
        """Write what there is, clear the footer, and draw nothing until `until` is done.

        Resolves when the screen is free.
        """
        free: futures.Future[None] = futures.Future()
        if not self._is_drawing():
            free.set_result(None)
        else:
            self._pauses.append((free, until))
            self._wake(urgent=True)
        return free

    def _is_drawing(self) -> bool:
        return self._thread is not None and self._thread.is_alive() and not self._exiting.done()

    def _wake(self, *, urgent: bool = False) -> None:
        if urgent:
            self._urgent.set()
        if not self._changed.is_set():
            self._changed.set()

    def _run(self) -> None:
        try:
            self._draw_frames()
        finally:
            # However this thread ends, nobody is left waiting for it.
            self._stop()
            self._resolve(list(self._flushes))

    def _draw_frames(self) -> None:
        feed, rest = Feed(self._wake), None
        while True:
            self._changed.wait(rest)
            self._changed.clear()
            self._urgent.clear()
            flushes, exiting = list(self._flushes), self._exiting.done()
            pause = self._pauses.popleft() if self._pauses else None
            try:
                rest = self._frame(feed, at_once=bool(flushes), no_footer=exiting or pause is not None)
            except BaseException:  # Even `sys.exit` in a user's repr must not end this thread.
                rest = None
                logger.exception("Drawing in the terminal failed.")
            self._resolve(flushes)
            if exiting:
                return
            if pause:
                pause[0].set_result(None)
                futures.wait([pause[1], self._exiting], return_when=futures.FIRST_COMPLETED)
                self._wake()
            self._urgent.wait(_FRAME)

    def _frame(self, feed: Feed, *, at_once: bool, no_footer: bool) -> float | None:
        """Draw once. Returns the seconds after which to draw again, even if nothing is touched."""
        while self._new:
            feed.follow(self._new.popleft())
        screen = self.screen
        size, footer = screen.size(), []
        if size:
            from .rich_drawing import RichDrawing

            drawing = RichDrawing(size.columns - 1, colour=not os.environ.get("NO_COLOR"))
            text = "".join(self._spaced(entry, drawing.entry) for entry in feed.take(None))
            if not no_footer:
                try:
                    footer = drawing.footer(feed, max(min(size.lines - 4, _FOOTER_LINES), 1))
                except BaseException:  # A tool may be changing a value that it sent.
                    logger.debug("The footer cannot be drawn.", exc_info=True)
        else:
            from .plain_drawing import plain

            text = "".join(self._spaced(entry, plain) for entry in feed.take(REPORT_EVERY))
        busy = bool(feed.turns or feed.calls)
        screen.paint(text, footer, busy=busy and not no_footer, at_once=at_once or no_footer)
        if screen.is_behind:
            return 0
        if "running" in {cursor.turn.status for cursor in feed.turns} | {call.status for call in feed.calls}:
            return 0 if size else REPORT_EVERY / 10
        return None

    def _spaced(self, entry: FeedEntry, draw: Callable[[FeedEntry], str]) -> str:
        """An entry, with an empty line before it unless it goes on a list of calls."""
        from .plain_drawing import plain

        try:
            text = draw(entry)
        except BaseException as error:
            text = plain(Note(f"This cannot be drawn. {describe(error)}"))
        listed = isinstance(entry, CallRunning | CallEnded)
        gap = "" if self._listing is None or (listed and self._listing) else "\n"
        self._listing = listed and text.count("\n") == 1
        return gap + text

    def _resolve(self, flushes: list[futures.Future[None]]) -> None:
        for done in flushes:
            self._flushes.discard(done)
            with suppress(futures.InvalidStateError):
                done.set_result(None)

    def _stop(self) -> None:
        with suppress(futures.InvalidStateError):
            self._exiting.set_result(None)
        self._wake(urgent=True)

    def _exit(self) -> None:
        if self._thread:
            self._stop()
            self._thread.join(_LAST_FRAME)
            self._resolve(list(self._flushes))
