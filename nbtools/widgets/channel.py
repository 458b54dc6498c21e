"""The widget that carries a view's picture to the page, as numbered patches."""

from __future__ import annotations

import json
import time
import uuid
from collections.abc import Callable
from typing import Any, Protocol

import anywidget
import ipywidgets
import traitlets

from ..render.fragments import Fragment, changes
from ..render.html.assets import asset
from .front_ends import front_end

#: A page that misses a patch cannot ask for it while a cell blocks, so now and then it gets the whole
#: picture unasked: after this many seconds, once the patches add up to this many times its size.
WHOLE_INTERVAL = 5.0
WHOLE_RATIO = 8
#: A page runs the script once for each kernel.
_KERNEL = uuid.uuid4().hex[:8]


class WidgetOwner(Protocol):
    """What a widget needs of its `LiveView`."""

    def display(self) -> None: ...

    def wake(self) -> None:
        """Ask for a frame."""

    def resume(self) -> None:
        """The widget was retired, and has opened again."""

    def home(self) -> object:
        """Where the output belongs, for the page."""


class _Script(anywidget.AnyWidget):
    """Holds the page's script, which anywidget would otherwise send with every view."""

    _esm = "export default {};"
    source = traitlets.Unicode().tag(sync=True)
    layout = None


def _script() -> _Script:
    holder: _Script = front_end().script_holder(lambda: _Script(source=asset("views.js")))
    return holder


class ViewWidget(anywidget.AnyWidget):
    """The widget that users hold. Its traits are for the page, so they are private."""

    _esm = asset("loader.js")
    # This kernel's name for the script, and the id of its holder.
    _script = traitlets.Any().tag(sync=True)
    _front_end = traitlets.Unicode().tag(sync=True)
    # The page counts changes of a table's rows here, for a front end that reacts to a widget's state.
    _changes = traitlets.Int().tag(sync=True)
    _view_id = traitlets.Unicode().tag(sync=True)
    # A function, called whenever the state is sent, so that a page that reloads gets the newest picture.
    _picture = traitlets.Any().tag(sync=True, to_json=lambda whole, _: whole())
    # Likewise: the cell that it belongs in, in case the notebook's file lacks its output.
    _home = traitlets.Any().tag(sync=True, to_json=lambda home, _: home())
    _is_retired = _is_in_box = False

    def __init__(self, view: WidgetOwner, **traits: Any) -> None:
        self._view = view
        super().__init__(**traits)
        self._is_in_box = False

    @property
    def model_id(self) -> str:
        """An ipywidgets box reads this to show its child, so a read means that the view may be in one."""
        self._reopen()
        self._is_in_box = True
        return str(super().model_id)

    def _reopen(self) -> None:
        if self._is_retired:
            self._is_retired = False
            self._script = [_KERNEL, _script().model_id]
            if self.layout is not None:
                self.layout.open()
            self.open()
            self._is_in_box = False
            self._view.resume()

    def close(self) -> None:
        if self.comm is not None:
            super().close()
            self._view.wake()  # So that it lets go of what it shows.

    def __repr__(self) -> str:
        return "<nbtools view>"

    def _ipython_display_(self) -> None:
        self._reopen()
        self._view.display()


class PlainViewWidget(ViewWidget):
    """For a view that the user never holds. A layout is a widget too, and would cost a message."""

    layout = None


def retire(widget: ViewWidget) -> None:
    """Close, unless a box may show it. If the user still has it, it opens again when it is next used."""
    if widget.comm is not None and not widget._is_in_box:
        anywidget.AnyWidget.close(widget)
        if widget.layout is not None:
            widget.layout.close()
        widget._is_retired = True


class PictureSender:
    """Sends a view's pictures through its widget. Only the frame thread sends; any thread may read."""

    def __init__(self, picture: Fragment, view: WidgetOwner, make_widget: Callable[..., ViewWidget]) -> None:
        self.view_id = uuid.uuid4().hex
        self.changed_at = 0.0
        self._latest = (0, picture)
        self._whole_time, self._patch_bytes = time.monotonic(), 0
        self.widget = make_widget(
            view,
            model_id=self.view_id,
            _view_id=self.view_id,
            _script=[_KERNEL, _script().model_id],
            _front_end=front_end().name,
            _picture=self._whole,
            _home=view.home,
        )
        front_end().made(self.widget)

    def introduce(self) -> None:
        """Send the widget as if it were new, for a page that came later and has not restored it."""
        script = _script()
        self.widget._script = [_KERNEL, script.model_id]
        for widget in (script, self.widget.layout, self.widget):
            if widget is not None and widget.comm is not None:
                data = {"state": widget.get_state(), "buffer_paths": []}
                widget.comm.open(data, {"version": ipywidgets.__protocol_version__})

    @property
    def number(self) -> int:
        """Rises with each picture that differs from the last."""
        return self._latest[0]

    @property
    def picture(self) -> Fragment:
        return self._latest[1]

    def send_whole(self) -> int:
        """Send the last picture again. Returns about how many bytes that took."""
        self._whole_time, self._patch_bytes = time.monotonic(), 0
        self.widget.send_state("_picture")
        return self._latest[1].size

    def _whole(self) -> list[Any]:
        number, picture = self._latest
        return [number, picture.to_wire()]

    def send(self, picture: Fragment, *, whole: bool) -> int:
        """Send what differs, or with `whole` all of it. Returns about how many bytes that took."""
        number, old = self._latest
        patch = list(changes(old, picture))
        self._latest = (number + bool(patch), picture)
        now = time.monotonic()
        if patch:
            self.changed_at = now
        overdue = now - self._whole_time > WHOLE_INTERVAL and self._patch_bytes > WHOLE_RATIO * picture.size
        if whole or (patch and overdue):
            return self.send_whole()
        if not patch:
            return 0
        self.widget.send([number + 1, patch])
        size = len(json.dumps(patch))
        self._patch_bytes += size
        return size
