"""The widget that carries a view's picture to the page, as numbered patches."""

from __future__ import annotations

import json
import time
import uuid
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from ..render.fragments import Fragment, changes
from ..render.html.assets import asset

#: A page that misses a patch cannot ask for it while a cell blocks, so now and then it gets the whole
#: picture unasked: after this many seconds, once the patches have outweighed it this many times.
WHOLE_INTERVAL = 5.0
WHOLE_RATIO = 8


class _Script(anywidget.AnyWidget):
    """Holds the page's script, which anywidget would otherwise send with every view."""

    _esm = "export default {};"
    source = traitlets.Unicode().tag(sync=True)

    _shared: _Script | None = None

    @classmethod
    def shared(cls) -> _Script:
        if cls._shared is None or cls._shared.comm is None:
            cls._shared = cls(source=asset("views.js"))
        return cls._shared


class Channel(anywidget.AnyWidget):
    """A live view. Users hold it, so all that it adds is private. Only the frame thread sends pictures."""

    _esm = asset("loader.js")
    _script = traitlets.Unicode().tag(sync=True)
    _view_id = traitlets.Unicode().tag(sync=True)
    # Worked out when asked for, so that a page that reloads gets the newest.
    _picture = traitlets.Any().tag(sync=True, to_json=lambda _, channel: channel._whole())

    #: Whether a page has ever answered a view in this kernel.
    _page_seen = False

    def __init__(self, picture: Fragment, on_display: Callable[[], None], *, own_layout: bool) -> None:
        self._latest = (0, picture)
        self._on_display = on_display
        self._changed_at = 0.0
        self._whole_time, self._patch_bytes = time.monotonic(), 0
        script = _Script.shared()
        # Each layout is a widget, and costs a message.
        layout = {} if own_layout else {"layout": script.layout}
        view_id = uuid.uuid4().hex
        super().__init__(model_id=view_id, _view_id=view_id, _script=script.model_id, **layout)

    def __repr__(self) -> str:
        return "<nbtools view>"

    def _ipython_display_(self) -> None:
        self._on_display()

    @property
    def _number(self) -> int:
        return self._latest[0]

    def _whole(self) -> list[Any]:
        number, picture = self._latest
        return [number, picture.to_wire()]

    def _update(self, picture: Fragment, *, whole: bool) -> int:
        """Send what differs, or with `whole` all of it. Returns about how many bytes that took."""
        number, old = self._latest
        patch = list(changes(old, picture))
        self._latest = (number + bool(patch), picture)
        now = time.monotonic()
        if patch:
            self._changed_at = now
        overdue = now - self._whole_time > WHOLE_INTERVAL and self._patch_bytes > WHOLE_RATIO * picture.size
        if whole or (patch and overdue):
            self._whole_time, self._patch_bytes = now, 0
            self.send_state("_picture")
            return picture.size
        if not patch:
            return 0
        self.send([number + 1, patch])
        size = len(json.dumps(patch))
        self._patch_bytes += size
        return size
