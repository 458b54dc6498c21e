"""Pictures of a matplotlib figure that a tool keeps redrawing.

A figure is whole only at the moment when it is sent, and matplotlib is not safe across threads. So the
picture is taken there and then, on the sender's thread, as often as a fifth of that thread's time allows.
"""

from __future__ import annotations

import copy
import io
import threading
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..context import current_sink
from ..imported import imported, is_instance
from .failures import describe

if TYPE_CHECKING:
    from .call import Call

#: Picture pixels for each pixel of the page, so that lines stay sharp on a dense screen.
DENSITY = 1.5
_MAX_PIXELS = 2400
_SHARE_OF_TIME = 0.2
_LEAST_INTERVAL = 0.1
_QUIET = 0.25

# matplotlib has one parser for the maths in all labels.
_drawing = threading.RLock()
_cameras: weakref.WeakKeyDictionary[Call, _Camera] = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Still:
    png: bytes = b""
    error: str = ""

    @staticmethod
    def of(figure: Any) -> Still:
        _leave_pyplot(figure)
        try:
            dpi = min(figure.dpi * DENSITY, _MAX_PIXELS / max(figure.get_size_inches()))
            with _drawing:
                figure.savefig(buffer := io.BytesIO(), format="png", dpi=dpi, bbox_inches="tight")
        except Exception as error:
            return Still(error=describe(error))
        return Still(buffer.getvalue())


def figure_of(value: Any) -> Any:
    """The figure that `value` is, or that an Axes or a seaborn grid draws on; else None."""
    if is_instance(value, "matplotlib.figure", "Figure"):
        return value
    if is_instance(value, "matplotlib.axes", "Axes") or type(value).__module__ == "seaborn.axisgrid":
        return value.figure.figure
    return None


def sent(call: Call, value: object) -> None:
    """Note a partial, on the thread that sends it."""
    if (figure := figure_of(value)) is not None:
        _camera(call).sent(figure)


def ended(call: Call, result: object, *, finished: bool) -> None:
    if (figure := figure_of(result) or figure_of(call.partial)) is not None:
        _camera(call).ended(figure, finished=finished)


def still_of(call: Call) -> Still | None:
    camera = _cameras.get(call)
    return camera.still if camera else None


def _camera(call: Call) -> _Camera:
    return _cameras.get(call) or _cameras.setdefault(call, _Camera(call))


class _Camera:
    """Holds the newest picture of one call's figure. The call's writer uses it; anybody reads `still`."""

    def __init__(self, call: Call) -> None:
        self.still: Still | None = None
        self._call = weakref.ref(call)
        self._lock = threading.Lock()
        self._ready = 0.0
        #: A figure that was sent too soon after the last picture, with a token for that sending.
        self._owed: tuple[Any, object] | None = None
        self._timer: threading.Timer | None = None

    def sent(self, figure: Any) -> None:
        _leave_pyplot(figure)
        began = time.monotonic()
        if began >= self._ready:
            self._take(figure)
            rest = max((time.monotonic() - began) / _SHARE_OF_TIME, _LEAST_INTERVAL)
            self._ready = began + min(rest, 30)
            return
        figure.stale = False  # matplotlib sets this again when anything in the figure changes.
        with self._lock:
            self._owed = (figure, object())
            if self._timer is None:
                self._timer = threading.Timer(self._ready - began + _QUIET, self._catch_up)
                self._timer.name, self._timer.daemon = "nbtools-still", True
                self._timer.start()

    def ended(self, figure: Any, *, finished: bool) -> None:
        """Take the last picture. A tool that did not finish may have left its figure half drawn."""
        is_whole = finished or (self._owed is not None and not figure.stale)
        # A tool may clear its figure on the way out.
        if is_whole and (figure.axes or self.still is None):
            self._take(figure)

    def _take(self, figure: Any) -> None:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
            self._owed = self._timer = None
        self.still = Still.of(figure)

    def _catch_up(self) -> None:
        """The tool has gone quiet after a burst: draw a copy, unless it has touched the figure since."""
        with self._lock:
            owed, self._timer = self._owed, None
        if owed is None or owed[0].stale:
            return
        with suppress(Exception):
            twin = copy.deepcopy(owed[0])
            _leave_pyplot(twin)
            if owed[0].stale:
                return
            still = Still.of(twin)
            with self._lock:
                if self._owed is not owed or still.error:
                    return
                self.still, self._owed = still, None
            if call := self._call():
                call.touch()


def _leave_pyplot(figure: Any) -> None:
    """A figure that is copied, or comes from another process, would be shown at the end of some cell."""
    close = imported("matplotlib.pyplot", "close")
    if close and current_sink.get() is None and type(figure.canvas).__name__ == "FigureCanvasAgg":
        close(figure)
