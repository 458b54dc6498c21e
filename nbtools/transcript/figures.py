"""Images of a matplotlib figure that a tool keeps redrawing.

A figure is whole only at the moment when it is sent, and matplotlib is not safe across threads. So it is
drawn or pickled there and then, on the sender's thread, as often as a share of that thread's time allows.
"""

from __future__ import annotations

import copy
import io
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..context import Displayed, OutputSink, current_sink
from ..imported import imported, is_instance
from ..patches.pyplot import backing_of, note_shown, take_open_figures
from .failures import describe
from .watched import Watched

#: Image pixels for each pixel of the page, so that lines stay sharp on a dense screen.
DENSITY = 1.5
_MAX_PIXELS = 2400
#: Pictures take a fifth of the tool's time, or up to a third where that would leave them too far apart.
_SHARE_OF_TIME, _LARGEST_SHARE, _WANTED_INTERVAL = 1 / 5, 1 / 3, 0.4
_LEAST_INTERVAL, _LONGEST_INTERVAL = 0.1, 30
#: Seconds past the interval after which a tool that has sent nothing more is taken to have gone quiet.
_QUIET = 0.25

# matplotlib has one parser for the maths in all labels.
_drawing = threading.RLock()


@dataclass(frozen=True, eq=False)
class FigureImage:
    png: bytes = b""
    error: str = ""
    #: See `backing_of`.
    backing: str = "light"

    @property
    def width(self) -> float:
        """In pixels of the page."""
        return int.from_bytes(self.png[16:20]) / DENSITY


def draw_figure(figure: Any) -> FigureImage:
    _leave_pyplot(figure)
    try:
        dpi = min(figure.dpi * DENSITY, _MAX_PIXELS / max(figure.get_size_inches()))
        with _drawing:
            # "tight" draws it all once more first, which only a layout engine or a 3D view needs.
            is_flat = figure.get_layout_engine() is None and all(axes.name != "3d" for axes in figure.axes)
            box = figure.get_tightbbox().padded(0.1) if is_flat else "tight"
            figure.savefig(buffer := io.BytesIO(), format="png", dpi=dpi, bbox_inches=box)
        return FigureImage(buffer.getvalue(), backing=backing_of(figure))
    except Exception as error:
        return FigureImage(error=describe(error))


def show_open_figures(sink: OutputSink, but: object) -> None:
    """As at the end of a cell, close the running tool's pyplot figures, and log those that its card lacks."""
    with suppress(Exception):  # A worker's pipe may have closed, and that must not replace the tool's result.
        for figure in take_open_figures():
            if sink.is_open and figure.axes and figure is not figure_of(but):
                sink.write(as_display(figure))


def as_display(figure: Any) -> Displayed:
    if (image := draw_figure(figure)).error:
        return Displayed({"text/plain": f"This figure cannot be drawn. {image.error}"})
    about = {"width": image.width, "needs_background": image.backing}
    return Displayed({"image/png": image.png}, {"image/png": about})


def figure_of(value: Any) -> Any:
    """The figure that `value` is, or that an Axes or a seaborn grid draws on; else None."""
    if is_instance(value, "matplotlib.figure", "Figure"):
        return value
    if is_instance(value, "matplotlib.axes", "Axes") or type(value).__module__ == "seaborn.axisgrid":
        return value.figure.figure
    return None


class FigureThrottle:
    """Skips figures that come too soon, and sends the last of them once the tool has gone quiet.

    `send` runs on the tool's thread. `copy` runs on a timer's, and returns a function that sends its copy.
    Both run under `lock`, which the owner holds while it calls any method.
    """

    def __init__(
        self,
        send: Callable[[Any], object],
        copy: Callable[[Any], Callable[[], object]],
        lock: threading.RLock,
    ) -> None:
        self._send, self._copy, self._lock = send, copy, lock
        self._ready = 0.0
        self._costs = (_LEAST_INTERVAL, _LEAST_INTERVAL)
        self._skipped: object = None
        self._timer: threading.Timer | None = None

    def offer(self, value: object) -> None:
        began = time.monotonic()
        note_shown(figure_of(value))
        if began >= self._ready:
            self.discard()
            # Not the clock's time, which includes waiting for other threads.
            before = time.thread_time()
            self._send(value)
            # One slow picture, such as the first with its fonts, says little about the next.
            self._costs = (self._costs[1], time.thread_time() - before)
            cost = min(self._costs)
            interval = max(min(cost / _SHARE_OF_TIME, _WANTED_INTERVAL), cost / _LARGEST_SHARE)
            self._ready = began + min(max(interval, _LEAST_INTERVAL), _LONGEST_INTERVAL)
            return
        self._skipped = value
        figure_of(value).stale = False  # matplotlib sets this again when anything in the figure changes.
        if self._timer is None:
            self._timer = threading.Timer(self._ready - began + _QUIET, self._send_copy)
            self._timer.name, self._timer.daemon = "nbtools-figure", True
            self._timer.start()

    def flush(self, *, if_unchanged: bool = False) -> None:
        """Send the skipped figure now, unless the tool has cleared it since."""
        figure = figure_of(value := self._skipped)
        self.discard()
        if figure is not None and figure.axes and not (if_unchanged and figure.stale):
            self._send(value)

    def discard(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._skipped = self._timer = None

    def _send_copy(self) -> None:
        # The tool may change its figure at any moment, which spoils the copy or makes copying fail.
        with self._lock, suppress(Exception):
            if self._timer is not threading.current_thread():
                return
            self._timer, figure = None, figure_of(self._skipped)
            if not figure.stale:
                send = self._copy(self._skipped)
                if not figure.stale:
                    send()
                    self._skipped = None


class LiveFigure:
    """The newest image of one call's figure. The call's writer updates it; any thread may read `image`."""

    def __init__(self, call: Watched) -> None:
        self.image: FigureImage | None = None
        self._call = weakref.ref(call)
        self._lock = threading.RLock()
        self._throttle = FigureThrottle(self._draw, self._copy, self._lock)

    def update(self, figure: Any) -> None:
        _leave_pyplot(figure)
        with self._lock:
            self._throttle.offer(figure)

    def end(self, figure: Any, *, finished: bool) -> None:
        """Draw the last image. A tool that did not finish may have left its figure half drawn."""
        with self._lock:
            if not finished:
                self._throttle.flush(if_unchanged=True)
                return
            self._throttle.discard()
            if figure.axes or self.image is None:  # A tool may clear its figure on the way out.
                self._draw(figure)

    def _draw(self, figure: Any) -> None:
        self.image = draw_figure(figure)

    def _copy(self, figure: Any) -> Callable[[], None]:
        _leave_pyplot(copied := copy.deepcopy(figure))

        def draw() -> None:
            if not (image := draw_figure(copied)).error and (call := self._call()):
                self.image = image
                call.touch()

        return draw


def _leave_pyplot(figure: Any) -> None:
    """A figure that is copied, or comes from another process, would be shown at the end of some cell."""
    close = imported("matplotlib.pyplot", "close")
    if close and current_sink.get() is None and type(figure.canvas).__name__ == "FigureCanvasAgg":
        close(figure)
