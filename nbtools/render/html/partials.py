"""A call's newest partial, or its result where that is something to look at."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from markupsafe import Markup

from ...bounded_repr import BoundedRepr
from ...transcript.call import Call
from ...transcript.failures import describe
from ...transcript.figures import FigureImage, draw_figure, figure_of
from ..custom_renderers import renderer_for
from ..safe_html import sanitise
from ..tables.table import is_tabular
from .bundles import render_rich
from .pieces import MAX_SIZE, MAX_TEXT, note_html, render_image, render_text

#: A partial that is slow or large is redrawn less often: a quarter of the time, and this many bytes a second.
_BYTES_A_SECOND = 2_000_000
_LEAST_REST = 0.1


@dataclass
class _Drawn:
    stamp: tuple[object, ...]
    html: Markup
    is_result: bool
    rest_until: float


_drawn: WeakKeyDictionary[Call, _Drawn] = WeakKeyDictionary()


def render_partial(call: Call) -> Markup:
    """Empty if there is nothing to draw, or if it is a table. Never raises.

    While the call runs, a costly partial may be out of date; the card asks again at its next refresh.
    """
    stamp = (call.partial_count, call.settled, call.figure and call.figure.image)
    if call.partial is None and call.value is None:
        return Markup()
    drawn = _drawn.get(call)
    if drawn and (drawn.stamp == stamp or (not call.settled and time.monotonic() < drawn.rest_until)):
        return drawn.html
    began = time.thread_time()
    result = _render(call, call.value, is_result=True)
    html = result or _render(call, call.partial, is_result=False)
    # The first drawing pays for imports, and says little about the next.
    rest = max(3 * (time.thread_time() - began) if drawn else 0, len(html) / _BYTES_A_SECOND)
    _drawn[call] = _Drawn(stamp, html, bool(result), time.monotonic() + rest if rest > _LEAST_REST else 0)
    return html


def draws_result(call: Call) -> bool:
    """Whether what `render_partial` gives is the call's result."""
    return bool(render_partial(call)) and (_drawn[call].is_result or call.partial is call.value)


def _render(call: Call, value: Any, *, is_result: bool) -> Markup:
    if value is None:
        return Markup()
    try:
        if renderer := renderer_for(value):
            return _render_registered(renderer(value))
        if is_tabular(value):
            return Markup()
        if figure_of(value) is not None and call.figure and (image := call.figure.image):
            return _render_figure(image)
        return render_rich(value) or (Markup() if is_result else _render_plain(value))
    except BaseException as error:  # Even a `sys.exit` in a repr must not end the frame thread.
        return note_html(f"This {type(value).__name__} cannot be drawn. {describe(error)}"[:500])


def _render_registered(shown: Any) -> Markup:
    if isinstance(shown, str) and len(shown) <= MAX_SIZE:
        return Markup('<div class="nbt-html" tabindex="0">{}</div>').format(sanitise(shown))
    if (figure := figure_of(shown)) is not None:
        return _render_figure(draw_figure(figure))
    return Markup() if shown is None else render_rich(shown) or _render_plain(shown)


def _render_figure(image: FigureImage) -> Markup:
    if image.error:
        return note_html(f"This figure cannot be drawn. {image.error}"[:500])
    return render_image("image/png", image.png, image.width, image.backing)


def _render_plain(value: object) -> Markup:
    from IPython.lib.pretty import pretty

    if isinstance(value, str):
        return render_text(value)
    if len(start := BoundedRepr(MAX_TEXT, items=200)(value)) > MAX_TEXT:
        return render_text(start, is_whole=False)  # To lay it out would mean writing all of it.
    return render_text(pretty(value, max_width=100, max_seq_length=200))  # type: ignore[no-untyped-call]
